"""Time covara beside its peers, and print the ratios."""

import argparse
import json
import os
import sys
from pathlib import Path

import numpy as np

from covara._bench._process import thread_variables


def peers_on_avx2() -> dict[str, str]:
    """The variables that hold the peers to AVX2. A CPU with nothing wider needs none."""
    found = np.show_config(mode="dicts")["SIMD Extensions"].get("found", [])
    wider = [name for name in found if name.startswith(("AVX512", "X86_V4"))]
    if not wider:
        return {}
    return {
        "NPY_DISABLE_CPU_FEATURES": " ".join(wider),
        "OPENBLAS_CORETYPE": "Haswell",
        "MKL_ENABLE_INSTRUCTIONS": "AVX2",
        # With the name alone, Numba would still add this CPU's features.
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
    }


def restart_with_environment(threads: int, simd: str | None) -> None:
    """The libraries read their variables when they load, so other values need a new process."""
    wanted = thread_variables(threads) | {
        "NUMBA_NUM_THREADS": str(threads),
        "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
        "JAX_ENABLE_X64": "1",
        "PJRT_NPROC": "1",
    }
    if simd:
        wanted["COVARA_SIMD"] = simd
    if simd == "avx2":
        wanted |= peers_on_avx2()
        wanted["XLA_FLAGS"] += " --xla_cpu_max_isa=AVX2"
    if any(os.environ.get(name) != value for name, value in wanted.items()):
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | wanted)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("filter", nargs="?", default="", help="a regular expression on the names")
    add("--sizes", type=int, nargs="+", help="in place of each benchmark's own")
    add("--seconds", type=float, default=0.2, help="timing budget of each row")
    add("--threads", type=int, default=1, help="for covara and for its peers")
    add(
        "--simd",
        choices=["baseline", "avx2", "avx512"],
        default=os.environ.get("COVARA_SIMD"),
        help="covara's widest instruction set; avx2 holds the peers to it too",
    )
    add("--check", action="store_true", help="only agreement, at a tiny size")
    add("--json", type=Path, help="write the results here")
    add("--load", type=Path, nargs="+", help="report on these runs side by side, and time nothing")
    add("--table", type=Path, help="write the ratios here, as Markdown")
    add("--chart", type=Path, help="draw the filter's rows here, or without one the main rows")
    options = parser.parse_args()

    if not options.load:
        restart_with_environment(options.threads, options.simd)
    # These take a second to load, so they wait for the restart.
    import report
    import timing

    if options.check:
        failed = timing.check_matching(options.filter, options.sizes)
        raise SystemExit(f"failed: {'; '.join(failed)}" if failed else 0)
    if options.load:
        rows = report.load(options.load, options.filter)
    else:
        rows = timing.time_matching(options.filter, options.sizes, options.seconds)
        if not (options.filter or options.sizes or options.simd or options.threads > 1):
            rows += timing.time_other_settings(rows[0]["run"], options.seconds)
    report.print_misses(rows)
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1))
    if options.table:
        options.table.write_text(report.table(rows), "utf-8")
    if options.chart:
        headlines = [row for row in rows if row["name"] in report.HEADLINES]
        report.draw_chart(rows if options.filter else headlines or rows, options.chart)


if __name__ == "__main__":
    main()
