"""The results as lines of text, a table and a chart. Each run has a column or a panel."""

import json
import re
from pathlib import Path
from typing import Any

from covara._bench._suite import SUITE
from covara._cli._benchmarks import duration

Row = dict[str, Any]

#: The chart's rows, in its order, with their titles. The size of each is a number of variables.
HEADLINES = {name: entry.title for name, entry in SUITE.items()} | {
    "complete.band": "Sparse completion, by clique size",
    "Gaussian.rvs": "Gaussian draws",
    "Gaussian.logpdf": "Gaussian log densities",
    "cholesky": "Cholesky factors",
    "pca, tall": "Principal components",
    "lasso.dense": "Graphical lasso",
    "test manova": "One MANOVA",
    "test box m, default assume": "One Box's M test",
    "job: mixture EM step": "EM step of a mixture",
}


def load(paths: list[Path], pattern: str) -> list[Row]:
    """The matching rows. A later file's row replaces the same row of an earlier one."""
    saved = [{"run": path.stem} | row for path in paths for row in json.loads(path.read_text())]
    latest = {(row["run"], row["name"], row["size"]): row for row in saved}
    return [row for row in latest.values() if re.search(pattern, row["name"])]


def print_row(row: Row) -> None:
    target = row["target"]
    verdict = "" if target is None else f"{'MISSES' if misses(row) else '≥'} {target:.3g}"
    times = "  ".join(f"{name} {duration(time)}" for name, time in row["nanoseconds"].items())
    print(f"{row['name']:44}{row['size']:>8}{row['ratio']:8.2f}x {verdict:13}{times}", flush=True)


def misses(row: Row) -> bool:
    return row["target"] is not None and row["ratio"] < row["target"]


def print_misses(rows: list[Row]) -> None:
    missed = sorted(filter(misses, rows), key=lambda row: (row["run"], row["ratio"]))
    print(f"\n{len(missed)} of {len(rows)} rows miss their targets")
    has_several_runs = len(distinct(rows, "run")) > 1
    for row in missed:
        print_row(row | {"name": f"{row['name']}, {row['run']}"} if has_several_runs else row)


def distinct(rows: list[Row], key: str) -> list[Any]:
    return list(dict.fromkeys(row[key] for row in rows))


def size_and_ratio(row: Row) -> str:
    ratio = row["ratio"]
    return f"{row['size']}: {ratio:.{2 if ratio < 3 else 1 if ratio < 30 else 0}f}"


def table(rows: list[Row]) -> str:
    """Markdown with one line for each benchmark."""
    runs = distinct(rows, "run")
    lines = [["Benchmark", "Peer", *runs]]
    for name in sorted(distinct(rows, "name"), key=str.lower):
        own = sorted((row for row in rows if row["name"] == name), key=lambda row: row["size"])
        ratios = ([size_and_ratio(row) for row in own if row["run"] == run] for run in runs)
        lines.append([name, *map(", ".join, [distinct(own, "peer"), *ratios])])
    header, *body = (f"| {' | '.join(cells)} |\n" for cells in lines)
    return (
        "# Every benchmark\n\n"
        "Each entry is a size, and then the fastest peer's time over covara's at that size.\n"
        "[Benchmarks](benchmarks.md) has the method.\n\n"
        f"{header}{'|---' * len(lines[0])}|\n{''.join(body)}"
    )


def draw_chart(rows: list[Row], path: Path) -> None:
    from matplotlib.colors import LogNorm
    from matplotlib.figure import Figure

    runs, present = distinct(rows, "run"), distinct(rows, "name")
    names = [name for name in HEADLINES | dict.fromkeys(present) if name in present]
    labels = []
    for name in names:
        peers = [row["peer"] for row in rows if row["name"] == name]
        labels.append(f"{HEADLINES.get(name, name)} ({max(peers, key=peers.count)})")
    sizes = distinct(rows, "size")
    colors = LogNorm(min(sizes), max(sizes))

    figure = Figure(figsize=(4.5 + 3.2 * len(runs), 1.4 + 0.26 * len(names)), layout="constrained")
    (panels,) = figure.subplots(1, len(runs), sharex=True, sharey=True, squeeze=False)
    for run, ax in zip(runs, panels, strict=True):
        own = [row for row in rows if row["run"] == run]
        points = ax.scatter(
            [row["ratio"] for row in own],
            [names.index(row["name"]) for row in own],
            c=[row["size"] for row in own],
            norm=colors,
            zorder=3,
        )
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set(title=run, xscale="log", xlabel="times as fast as the peer")
        ax.xaxis.set_major_formatter("{x:g}×")
        ax.grid(alpha=0.3)
    panels[0].set_yticks(range(len(names)), labels)
    panels[0].set_ylim(len(names) - 0.4, -0.6)
    label = "number of variables" if HEADLINES.keys() >= set(names) else "size"
    figure.colorbar(points, ax=panels, label=label, format="{x:,g}", shrink=0.6)
    figure.savefig(path, dpi=110)
