"""Time covara beside its peers, one thread against one, and print the ratios."""

import argparse
import importlib
import json
import os
import platform
import re
from pathlib import Path

# The libraries read these when they load.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["COVARA_NUM_THREADS"] = os.environ["NUMBA_NUM_THREADS"] = "1"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
os.environ["JAX_ENABLE_X64"] = os.environ["PJRT_NPROC"] = "1"

import numpy as np
import threadpoolctl

import covara
from harness import BENCHMARKS, measure
from report import Row, draw_chart, misses, print_row, table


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


def time_all(options: argparse.Namespace) -> list[Row]:
    for path in sorted((Path(__file__).parent / "cases").glob("*.py")):
        importlib.import_module(f"cases.{path.stem}")
    chosen = [entry for entry in BENCHMARKS if re.search(options.filter, entry.name)]
    if not chosen:
        raise SystemExit(f"no benchmark matches; they are {'; '.join(b.name for b in BENCHMARKS)}")

    machine = describe_machine()
    print(*(f"{key}: {value}" for key, value in machine.items()), sep="\n")
    print(f"\n{'benchmark':32}{'size':>8}{'ratio':>9} {'target':12}time per item")
    rows = []
    for entry in chosen:
        for size in options.sizes or entry.sizes:
            contest = entry.build(size)
            times = measure(contest, options.seconds)
            peer = min(contest.peers, key=times.__getitem__)
            row = {"name": entry.name, "size": size, "peer": peer, "target": entry.target(size)}
            rows.append(row | {"ratio": times[peer] / times["covara"], "nanoseconds": times})
            print_row(rows[-1])
            if options.json:
                options.json.write_text(json.dumps({"machine": machine, "rows": rows}, indent=1))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on the names")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of each benchmark's own")
    parser.add_argument("--seconds", type=float, default=0.3, help="timing budget of each row")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--load", type=Path, help="report on these results, and time nothing")
    parser.add_argument("--table", type=Path, help="write the ratios here, as Markdown")
    parser.add_argument("--chart", type=Path, help="draw the ratios here")
    options = parser.parse_args()

    if options.load:
        saved = json.loads(options.load.read_text())["rows"]
        rows = [row for row in saved if re.search(options.filter, row["name"])]
    else:
        rows = time_all(options)
    missed = sorted(filter(misses, rows), key=lambda row: row["ratio"] / row["target"])
    print(f"\n{len(missed)} of {len(rows)} rows miss their targets")
    for row in missed:
        print_row(row)
    if options.table:
        options.table.write_text(table(rows))
    if options.chart:
        draw_chart(rows, options.chart)


if __name__ == "__main__":
    main()
