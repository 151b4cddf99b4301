"""Finding the benchmarks, and timing them."""

import contextlib
import importlib
import json
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path

import harness
from covara._bench._machine import machine
from covara._bench._timer import NoSuchSize, check_agreement, measure
from covara._cli._benchmarks import describe, instruction_set
from harness import BENCHMARKS, Benchmark
from report import Row, print_row

SLOWEST = 8
#: A whole run times these again with the baseline's vectors, and on two threads.
KERNELS = (
    "^(Wishart.rvs|null sphericity|precision|schur_complement|perturbation|Gaussian.logpdf"
    "|complete.stack.precision)$"
)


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
def skipping(name: str) -> Iterator[None]:
    """Go on without a row whose peer is not installed, or that has no such size."""
    try:
        yield
    except NoSuchSize as reason:
        print(f"{name}: skipped, as {reason}", flush=True)
    except ImportError as error:
        # covara reports a missing extra with an error of its own.
        cause = error.__cause__ or error
        if not isinstance(cause, ModuleNotFoundError) or str(cause.name).startswith(
            ("covara", "cases")
        ):
            raise
        print(f"{name}: skipped, as {cause.name} is not installed", flush=True)


def check_matching(pattern: str, sizes: Sequence[int] | None) -> list[str]:
    """Run each benchmark once at a tiny size, and return the names of those that fail."""
    harness.is_checking = True
    failed, seconds = [], {}
    for entry in matching(pattern):
        began = time.perf_counter()
        try:
            with skipping(entry.name):
                for size in sizes or [entry.tiny or min(entry.sizes)]:
                    check_agreement(entry.build(size))
                seconds[entry.name] = time.perf_counter() - began
        except Exception:
            print(f"{entry.name}: FAILED\n{traceback.format_exc()}", flush=True)
            failed.append(entry.name)
    slowest = sorted(seconds, key=seconds.__getitem__, reverse=True)[:SLOWEST]
    print(f"{len(seconds)} benchmarks agree with their peers, in {sum(seconds.values()):.0f} s")
    print("The slowest:", "; ".join(f"{name} {seconds[name]:.1f} s" for name in slowest))
    return failed


def time_matching(pattern: str, sizes: Sequence[int] | None, seconds: float) -> list[Row]:
    chosen, here = matching(pattern), machine()
    print(describe(here))
    print(f"\n{'benchmark':44}{'size':>8}{'ratio':>9} {'target':13}time per item")
    threads = here["threads"]
    setting = f", {threads} threads each" if threads > 1 else ""
    # NumPy is held back only on a CPU that has more than the run may use.
    run = instruction_set(here) + " (emulated)" * ("NPY_DISABLE_CPU_FEATURES" in here["limits"])
    rows = []
    for entry in chosen:
        for size in sizes or entry.sizes:
            target = entry.target(size)
            if target and (threads > 1 or here["instruction_set"] == "baseline"):
                # The targets are for one thread, with AVX2 or wider vectors.
                target = min(target, 1)
            with skipping(f"{entry.name}, {size}"):
                row = {"name": entry.name + setting, "size": size, "run": run, "target": target}
                rows.append(row | measure(entry.build(size), seconds))
                print_row(rows[-1])
    return rows


def time_kernels(setting: str, seconds: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.json")
        arguments = [KERNELS, setting, "--sizes", "3", "10", "20", f"--seconds={seconds}"]
        runner = Path(__file__).with_name("run.py")
        subprocess.run([sys.executable, runner, *arguments, f"--json={path}"], check=True)
        return json.loads(path.read_text())


def time_other_settings(run: str, seconds: float) -> list[Row]:
    """These few rows get names of their own, in the column of the whole `run`."""
    baseline = time_kernels("--simd=baseline", seconds)
    renamed = [row | {"name": f"{row['name']}, baseline", "run": run} for row in baseline]
    return renamed + time_kernels("--threads=2", seconds)
