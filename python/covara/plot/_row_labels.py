"""Names beside the points of single rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike, NDArray

from .._inputs._arguments import FloatArray, integer
from .._samples._row_labels import labels_at
from ._axes import FAINT, literal, spaced

RowLabels: TypeAlias = bool | int | ArrayLike | None

#: No more than this can be read in one column.
MOST_IN_COLUMN = 25


def chosen_rows(
    labels: RowLabels,
    index: Sequence[Hashable],
    used: NDArray[np.intp],
    extremeness: FloatArray,
    usual: int,
) -> tuple[NDArray[np.intp], list[str]]:
    """Which points get a label, the most extreme first, and their texts.

    The points are those of the `used` rows of `index`. Without a number, `usual` many are chosen.
    """
    if labels is None or isinstance(labels, bool | np.bool_):
        count = usual if labels else 0
    elif isinstance(labels, Integral):
        count = integer(labels, "labels")
    elif np.ndim(labels) == 1 and np.size(labels) == len(index):
        count, index = usual, np.asarray(labels, dtype=object).tolist()
    else:
        raise ValueError(
            f"labels must be True, a number of rows or a label for each of the {len(index):,} "
            f"rows, not {labels!r:.60}"
        )
    points = np.argsort(-extremeness, kind="stable")[:count]
    return points, [literal(label) for label in labels_at(index, used[points])]


def label_beside(ax: Axes, points: FloatArray, texts: list[str]) -> None:
    """Each text just above its point."""
    for point, text in zip(points, texts, strict=True):
        ax.annotate(
            text, point, (0, 3), textcoords="offset points", ha="center", fontsize="x-small"
        )


def label_in_column(ax: Axes, points: FloatArray, texts: list[str]) -> None:
    """The texts to the right of the axes, moved apart, each with a line to its point."""
    ax.autoscale_view()
    heights = (ax.transScale + ax.transLimits).transform(points)[:, 1]
    heights = spaced(heights, min(0.036, 1 / max(len(points), 1)))
    heights -= max(heights.max(initial=0) - 1, 0)
    line = {"arrowstyle": "-", "color": FAINT, "linewidth": 0.4, "relpos": (0, 0.5)}
    for point, height, text in zip(points, heights, texts, strict=True):
        ax.annotate(
            text,
            point,
            (1.03, height),
            textcoords="axes fraction",
            va="center",
            fontsize="x-small",
            arrowprops=line,
        )
