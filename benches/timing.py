"""Finding the benchmarks, and timing them in this process."""

import contextlib
import importlib
import platform
import re
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import threadpoolctl

import covara
import harness
from harness import BENCHMARKS, Benchmark, check_agreement, measure
from report import Row, print_row

SLOWEST = 8


def print_machine() -> None:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    kernels = {
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}"
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    }
    print(f"CPU: {model[1] if model else platform.processor()}")
    print(f"covara: {covara.__version__}, {covara._core.runtime.instruction_set()}")
    print(f"NumPy: {np.__version__}")
    print(f"BLAS: {'; '.join(sorted(kernels))}")


def all_benchmarks() -> list[Benchmark]:
    root = Path(__file__).parent
    for path in sorted((root / "cases").rglob("*.py")):
        importlib.import_module(".".join(path.relative_to(root).with_suffix("").parts))
    return BENCHMARKS


def matching(pattern: str) -> list[Benchmark]:
    chosen = [entry for entry in all_benchmarks() if re.search(pattern, entry.name)]
    if not chosen:
        raise SystemExit(f"no benchmark matches; they are {'; '.join(b.name for b in BENCHMARKS)}")
    return chosen


@contextlib.contextmanager
def skipping_without_peer(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        if (error.name or "").startswith(("covara", "cases")):
            raise
        print(f"{name}: skipped, as {error.name} is not installed", flush=True)


def check_matching(pattern: str, sizes: Sequence[int] | None) -> list[str]:
    """Run each benchmark once at a tiny size, and return the names of those that fail."""
    harness.is_checking = True
    failed, seconds = [], {}
    for entry in matching(pattern):
        began = time.perf_counter()
        try:
            with skipping_without_peer(entry.name):
                for size in sizes or [entry.tiny or min(entry.sizes)]:
                    with contextlib.suppress(harness.NoSuchSize):
                        check_agreement(entry.build(size))
                seconds[entry.name] = time.perf_counter() - began
        except Exception:
            print(f"{entry.name}: FAILED\n{traceback.format_exc()}", flush=True)
            failed.append(entry.name)
    slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:SLOWEST]
    print(f"{len(seconds)} benchmarks agree with their peers, in {sum(seconds.values()):.0f} s")
    print("The slowest:", "; ".join(f"{name} {seconds[name]:.1f} s" for name in slowest))
    return failed


def time_matching(
    pattern: str, sizes: Sequence[int] | None, seconds: float, threads: int, simd: str | None
) -> list[Row]:
    chosen = matching(pattern)
    print_machine()
    print(f"\n{'benchmark':44}{'size':>8}{'ratio':>9} {'target':13}time per item")
    setting = (f", {simd}" if simd else "") + (f", {threads} threads each" if threads > 1 else "")
    rows = []
    for entry in chosen:
        with skipping_without_peer(entry.name):
            for size in sizes or entry.sizes:
                try:
                    contest = entry.build(size)
                except harness.NoSuchSize:
                    continue
                times = measure(contest, seconds)
                peer, target = min(contest.peers, key=times.__getitem__), entry.target(size)
                if target and (threads > 1 or simd == "baseline"):
                    # The targets are for one thread, with AVX2 or wider vectors.
                    target = min(target, 1)
                row = {"name": entry.name + setting, "size": size, "peer": peer, "target": target}
                rows.append(row | {"ratio": times[peer] / times["covara"], "nanoseconds": times})
                print_row(rows[-1])
    return rows
