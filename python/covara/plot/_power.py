"""The rejection rates of a study."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Hashable, Mapping

import numpy as np
from matplotlib.axes import Axes

from ..simulation import Study
from ..simulation._grid import label
from ..simulation._study import Row
from ._axes import FAINT, axes_or_new, legend, literal, require_kind

_STYLES = [("-", "o"), ("--", "s"), (":", "^"), ("-.", "D")]
_MOST_LINES = 40


def power(
    study: Study,
    x: str,
    *,
    alpha: float = 0.05,
    null: Mapping[str, object] | None = None,
    where: Mapping[str, object] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Rejection rates against one setting, with bars of two standard errors.

    Each statistic has a color, and each combination of the other settings a style of line.

    Parameters
    ----------
    study : Study
    x : str
        The setting on the horizontal axis.
    alpha, null
        As for `Study.rejections`.
    where : dict, optional
        Show only the cells with these settings.
    ax : Axes, optional

    Returns
    -------
    Axes

    See Also
    --------
    covara.study
    """
    require_kind(study, Study, "study", "what covara.study returns")
    if not isinstance(x, str) or x not in study.grid:
        raise ValueError(f"x must be one of the grid's names, {list(study.grid)}, not {x!r:.60}")
    if not isinstance(where, Mapping | None):
        raise TypeError(f"where must be a dict such as {{'n': 20}}, not {where!r:.60}")
    where = where or {}
    study._require_in_grid(where, "where")
    others = [name for name, values in study.grid.items() if len(values) > 1 and name != x]
    lines: dict[tuple[Hashable, str], list[Row]] = {}
    for row in study._rejections(alpha, null):
        if all(label(row.cell[name]) == label(value) for name, value in where.items()):
            rest = ", ".join(_setting(name, row.cell[name]) for name in others if name not in where)
            lines.setdefault((row.statistic, rest), []).append(row)
    if len(lines) > _MOST_LINES:
        raise ValueError(f"the figure would have {len(lines)} lines; fix some settings with where=")

    values = study.grid[x]
    is_numeric = all(isinstance(v, numbers.Real) and np.isfinite(float(v)) for v in values)
    places = dict(
        zip(map(label, values), values if is_numeric else itertools.count(), strict=False)
    )
    colors = list(dict.fromkeys(statistic for statistic, _ in lines))
    styles = list(dict.fromkeys(rest for _, rest in lines))
    ax = axes_or_new(ax)
    for (statistic, rest), rows in lines.items():
        points = sorted((places[label(row.cell[x])], *row.numbers.values()) for row in rows)
        at, rates, errors = np.array(points, float).T
        line, marker = _STYLES[styles.index(rest) % len(_STYLES)]
        color = colors.index(statistic) if len(colors) > 1 else styles.index(rest)
        look = {"color": f"C{color}", "linestyle": line, "marker": marker, "markersize": 4}
        words = ", ".join(filter(None, [literal(statistic), rest]))
        ax.errorbar(at, rates, 2 * errors, capsize=2, label=words, **look)  # type: ignore[arg-type]
    ax.axhline(alpha, color=FAINT, linewidth=0.8, zorder=0)
    if not is_numeric:
        ax.set_xticks(range(len(values)), [_text(value) for value in values])
    title = ", ".join(_setting(name, value) for name, value in where.items())
    ax.set(xlabel=literal(x), ylabel=f"rejection rate at level {alpha:g}", title=title)
    ax.set_ylim(bottom=0)
    legend(ax)
    return ax


def _text(value: object) -> str:
    return literal(value if isinstance(value, str) else label(value))


def _setting(name: str, value: object) -> str:
    return f"{literal(name)} = {_text(value)}"
