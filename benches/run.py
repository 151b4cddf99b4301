"""Time covara beside its peers, and print the ratios."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from report import Row, draw_chart, misses, print_row, table

#: A whole run times these again in each of the other settings.
KERNELS = (
    "^(Wishart.rvs|null sphericity|precision|schur_complement|perturbation|Gaussian.logpdf"
    "|complete.stack.precision)$"
)
OTHER_SETTINGS = ["--simd=avx2", "--simd=baseline", "--threads=2"]


def set_environment(options: argparse.Namespace) -> None:
    """The libraries read these variables when they load, so this comes before their imports."""
    for library in "OMP", "OPENBLAS", "COVARA", "NUMBA":
        os.environ[f"{library}_NUM_THREADS"] = str(options.threads)
    os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false"
    os.environ["JAX_ENABLE_X64"] = os.environ["PJRT_NPROC"] = "1"
    # Idle BLAS threads would spin through the next contestant's turn.
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "20"
    if options.simd:
        os.environ["COVARA_SIMD"] = options.simd


def check_here(options: argparse.Namespace) -> None:
    set_environment(options)
    from timing import check_matching

    if failed := check_matching(options.filter, options.sizes):
        raise SystemExit(f"failed: {'; '.join(failed)}")


def time_here(options: argparse.Namespace) -> list[Row]:
    set_environment(options)
    from timing import time_matching

    return time_matching(
        options.filter, options.sizes, options.seconds, options.threads, options.simd
    )


def time_kernels(setting: str, seconds: float) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.json")
        arguments = [KERNELS, setting, "--sizes", "3", "10", "20", f"--seconds={seconds}"]
        subprocess.run([sys.executable, __file__, *arguments, f"--json={path}"], check=True)
        return json.loads(path.read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression on the names")
    parser.add_argument("--sizes", type=int, nargs="+", help="in place of each benchmark's own")
    parser.add_argument("--seconds", type=float, default=0.2, help="timing budget of each row")
    parser.add_argument("--threads", type=int, default=1, help="for covara and for its peers")
    parser.add_argument("--simd", choices=["baseline", "avx2", "avx512"], help="for covara alone")
    parser.add_argument("--check", action="store_true", help="only agreement, at a tiny size")
    parser.add_argument("--json", type=Path, help="write the results here")
    parser.add_argument("--load", type=Path, help="report on these results, and time nothing")
    parser.add_argument("--table", type=Path, help="write the ratios here, as Markdown")
    parser.add_argument("--chart", type=Path, help="draw the ratios here")
    options = parser.parse_args()

    if options.check:
        return check_here(options)
    if options.load:
        saved = json.loads(options.load.read_text())
        rows = [row for row in saved if re.search(options.filter, row["name"])]
    else:
        rows = time_here(options)
        if not (options.filter or options.sizes or options.simd or options.threads > 1):
            for setting in OTHER_SETTINGS:
                rows += time_kernels(setting, options.seconds)
    missed = sorted(filter(misses, rows), key=lambda row: row["ratio"])
    print(f"\n{len(missed)} of {len(rows)} rows miss their targets")
    for row in missed:
        print_row(row)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if options.table:
        options.table.write_text(table(rows))
    if options.chart:
        draw_chart(rows, options.chart)


if __name__ == "__main__":
    main()
