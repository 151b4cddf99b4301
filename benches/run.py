"""Time covara beside its peers, one thread against one, and print the ratios."""

import argparse
import importlib
import json
import os
import platform
import re
from pathlib import Path
from typing import Any

# The libraries read these when they load.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["COVARA_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["JAX_ENABLE_X64"] = os.environ["PJRT_NPROC"] = "1"

import numpy as np
import threadpoolctl

import covara
from harness import BENCHMARKS, measure

Row = dict[str, Any]


def describe_machine() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    model = cpuinfo.exists() and re.search(r"model name\s*: (.*)", cpuinfo.read_text())
    kernels = {
        f"{library['internal_api']} {library['version']} {library.get('architecture', '')}"
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    }
    return {
        "CPU": model[1] if model else platform.processor(),
        "covara": f"{covara.__version__}, {covara._core.runtime.instruction_set()}",
        "NumPy": np.__version__,
        "BLAS": "; ".join(sorted(kernels)),
    }


def duration(nanoseconds: float) -> str:
    for unit, size in [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]:
        if nanoseconds >= size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


def print_row(row: Row) -> None:
    target = row["target"]
    verdict = "" if target is None else f"{'≥' if row['ratio'] >= target else 'MISSES'} {target:g}"
    times = "  ".join(f"{name} {duration(time)}" for name, time in row["nanoseconds"].items())
    print(f"{row['name']:32}{row['size']:>8}{row['ratio']:8.2f}x {verdict:12}{times}", flush=True)


def draw_chart(rows: list[Row], path: Path) -> None:
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(row["name"] for row in rows))
    figure = Figure(figsize=(8, 1.2 + 0.25 * len(names)), layout="constrained")
    ax = figure.subplots()
    points = ax.scatter(
        [row["ratio"] for row in rows],
        [names.index(row["name"]) for row in rows],
        c=[row["size"] for row in rows],
        norm="log",
    )
    ax.axvline(1, color="black", linewidth=0.8)
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="speed relative to the fastest peer", ylim=(len(names), -1))
    ax.grid(alpha=0.3)
    figure.colorbar(points, label="size", shrink=0.6)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on the names")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of each benchmark's own")
    parser.add_argument("--seconds", type=float, default=0.3, help="timing budget of each row")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--chart", type=Path, help="draw the ratios here")
    options = parser.parse_args()

    for path in sorted((Path(__file__).parent / "cases").glob("*.py")):
        importlib.import_module(f"cases.{path.stem}")
    chosen = [entry for entry in BENCHMARKS if re.search(options.filter, entry.name)]
    if not chosen:
        parser.error(f"no benchmark matches; they are {', '.join(b.name for b in BENCHMARKS)}")

    machine = describe_machine()
    print(*(f"{key}: {value}" for key, value in machine.items()), sep="\n")
    print(f"\n{'benchmark':32}{'size':>8}{'ratio':>9} {'target':12}time per item")
    rows = []
    for entry in chosen:
        for size in options.sizes or entry.sizes:
            contest = entry.build(size)
            times = measure(contest, options.seconds)
            ratio = min(times[name] for name in contest.peers) / times["covara"]
            row = {"name": entry.name, "size": size, "ratio": ratio, "target": entry.target(size)}
            rows.append(row | {"nanoseconds": times})
            print_row(rows[-1])
    if options.json:
        options.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
    if options.chart:
        draw_chart(rows, options.chart)


if __name__ == "__main__":
    main()
