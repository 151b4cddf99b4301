"""The results as lines of text, a table and a chart."""

from pathlib import Path
from typing import Any

Row = dict[str, Any]


def duration(nanoseconds: float) -> str:
    for unit, size in [("s", 1e9), ("ms", 1e6), ("µs", 1e3)]:
        if nanoseconds >= size:
            return f"{nanoseconds / size:.3g} {unit}"
    return f"{nanoseconds:.3g} ns"


def print_row(row: Row) -> None:
    target = row["target"]
    verdict = "" if target is None else f"{'MISSES' if misses(row) else '≥'} {target:.3g}"
    times = "  ".join(f"{name} {duration(time)}" for name, time in row["nanoseconds"].items())
    print(f"{row['name']:44}{row['size']:>8}{row['ratio']:8.2f}x {verdict:13}{times}", flush=True)


def misses(row: Row) -> bool:
    return row["target"] is not None and row["ratio"] < row["target"]


def table(rows: list[Row]) -> str:
    """Markdown with one line for each benchmark. A ratio below its target is bold."""
    lines = ["# Every benchmark", "", "[Benchmarks](benchmarks.md) has the method.", ""]
    lines += ["| Benchmark | Peer | Target | Size: ratio |", "|---|---|---|---|"]
    for name in sorted({row["name"] for row in rows}, key=str.lower):
        own = [row for row in rows if row["name"] == name]
        peers = dict.fromkeys(row["peer"] for row in own)
        targets = dict.fromkeys(f"{row['target']:.3g}" for row in own if row["target"])
        ratios = []
        for row in own:
            ratio = f"{row['ratio']:.{2 if row['ratio'] < 3 else 1 if row['ratio'] < 30 else 0}f}"
            ratios.append(f"{row['size']}: " + (f"**{ratio}**" if misses(row) else ratio))
        lines.append(
            f"| {name} | {', '.join(peers)} | {', '.join(targets)} | {', '.join(ratios)} |"
        )
    return "\n".join(lines) + "\n"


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
