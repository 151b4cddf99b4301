"""``covara bench``: its checks of the options, and what it prints."""

import json
import re
import sys
from collections.abc import Sequence
from contextlib import closing

from .._bench._process import results
from .._inputs._arguments import integer
from ._report import Facts

#: At this size a row works on single matrices of 128 MB.
LARGEST_SIZE = 4000
_COLUMNS = "{:32}{:>5}{:>10}{:>10}{:>9}  {}"


def duration(nanoseconds: float) -> str:
    for unit, size in [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]:
        # What would round to 1,000 of the next unit belongs to this one.
        if nanoseconds >= 0.9995 * size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


def instruction_set(machine: Facts) -> str:
    is_arm = re.search("arm|aarch", machine["system"], re.IGNORECASE)
    names = {"avx512": "AVX-512", "avx2": "AVX2", "baseline": "NEON" if is_arm else "baseline"}
    return names[machine["instruction_set"]]


def _threads(count: int | None) -> str:
    return f", {count} thread{'s' * (count > 1)}" if count else ""


def _blas(library: Facts) -> str:
    kernel = f", {library['kernel']} kernel" if library["kernel"] else ""
    name = f"{library['name']} {library['version'] or ''}".strip()
    return name + kernel + _threads(library["threads"])


def describe(machine: Facts) -> str:
    lines = [
        f"CPU     {machine['cpu']} ({machine['system']})",
        f"covara  {machine['covara']}, {instruction_set(machine)}{_threads(machine['threads'])}",
        f"Peers   NumPy {machine['numpy']}, SciPy {machine['scipy']}",
        *(f"BLAS    {_blas(library)}" for library in machine["blas"]),
    ]
    for name, value in machine["limits"].items():
        side = "covara" if name.startswith("COVARA") else "NumPy"
        lines.append(f"Note    {name}={value} may hold {side} below its best on this CPU")
    return "\n".join(lines)


def _line(row: Facts) -> str:
    if row["status"] != "agrees":
        status = "DISAGREES" if row["status"] == "disagrees" else row["status"]
        return f"{row['title']:32}{row['size']:>5}   {status}: {row['reason']}"
    times = [duration(row["nanoseconds"][side]) for side in ("covara", row["peer"])]
    ratio = f"{row['ratio']:.{2 if row['ratio'] < 3 else 1}f}x"
    return _COLUMNS.format(row["title"], row["size"], *times, ratio, row["peer"])


def bench(pattern: str, sizes: Sequence[int], seconds: float, threads: int, as_json: bool) -> int:
    """Time the matching benchmarks, print them, and return the exit status."""
    try:
        re.compile(pattern)
    except (re.error, OverflowError) as error:
        raise ValueError(f"the filter {pattern!r} is not a regular expression: {error}") from None
    sizes = [integer(size, "--sizes", minimum=2, maximum=LARGEST_SIZE) for size in sizes]
    if not 0 <= seconds <= 3600:
        raise ValueError(f"--seconds must be from 0 to 3600, not {seconds:g}")
    threads = integer(threads, "--threads", minimum=1, maximum=4096)

    def show(text: str) -> None:
        if not as_json:
            print(text, flush=True)

    rows = []
    with closing(results(pattern, sizes, seconds, threads)) as timed:
        machine = next(timed)
        show(describe(machine))
        show(
            "\n"
            + _COLUMNS.format(
                "Time per matrix or draw", "p", "covara", "peer", "ratio", "fastest peer"
            )
        )
        for row in timed:
            rows.append(row)
            show(_line(row))
    if as_json:
        print(json.dumps({"machine": machine, "rows": rows}, indent=1))
    statuses = [row["status"] for row in rows]
    if wrong := statuses.count("disagrees"):
        print(f"covara: the results disagree in {wrong} of {len(rows)} rows", file=sys.stderr)
        return 1
    if "agrees" not in statuses:
        raise ValueError(f"nothing was timed: {rows[0]['reason']}")
    show("\nThe results agree. A ratio is the peer's time over covara's.")
    return 0
