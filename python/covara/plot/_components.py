"""Figures of principal components."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from .._inputs._arguments import FloatArray, integer
from .._inputs._labels import Labels
from .._inputs._names import order_by_name
from .._inputs._variables import Grouping, Variables
from .._samples import Data, NanPolicy
from .._samples._groups import split, variables_and_labels
from .._samples._row_labels import read_labelled
from .._samples._rows import Rows
from .._samples._table import Table
from ..spectral import PCA, Choice, Components
from ._axes import (
    ACCENT,
    FAINT,
    MAIN,
    axes_or_new,
    legend,
    literal,
    require_kind,
    require_single,
    scatter,
    spaced,
    two_of,
)
from ._row_labels import RowLabels, chosen_rows, label_beside

_USUAL_LABELS = 60
_WANTED = "what covara.spectral.pca returns"


def scree(
    result: PCA,
    choice: Choice | None = None,
    *,
    level: float | None = 0.95,
    assume: str = "auto",
    most: int = 30,
    log: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The eigenvalues in order, with their confidence intervals and their share of the variance.

    Parameters
    ----------
    result : PCA
    choice : Choice, optional
        From ``result.choose_k``. Its k is marked, with the critical eigenvalues of "parallel".
    level : float or None
    assume : str
        As for ``result.intervals``. A population has no intervals.
    most : int
        How many components to show at most.
    log : bool
        Whether the variance is on a logarithmic scale.
    ax : Axes, optional

    See Also
    --------
    covara.spectral.PCA.choose_k

    Examples
    --------
    >>> from covara.spectral import pca
    >>> result = pca(np.random.default_rng(0).standard_normal((200, 5)) * [4, 3, 1, 1, 1])
    >>> scree(result, result.choose_k("bic")).get_xlabel()
    'component'
    """
    require_kind(result, PCA, "result", _WANTED)
    if choice is not None:
        require_kind(choice, Choice, "choice", "what result.choose_k returns")
    count = min(result.k, integer(most, "most", minimum=1))
    numbers, values = np.arange(1, count + 1), result.values[:count]
    ends = None if level is None or result.n is None else result.intervals(level, assume)

    ax = axes_or_new(ax)
    ax.plot(numbers, values, "o-", color=MAIN, markersize=4, linewidth=1, label="eigenvalue")
    if ends is not None and level is not None:
        low, high = ends.low[:count], np.minimum(ends.high[:count], 3 * values[0])
        label = f"{100 * level:g}% interval"
        ax.vlines(numbers, low, high, color=MAIN, alpha=0.35, linewidth=4, label=label)
    if choice is not None:
        if choice.method == "parallel":
            ax.plot(numbers, choice.scores[:count], "--", color=FAINT, label="shuffled data")
        label = f"k = {choice.k}, by {choice.method!r}"
        ax.axvline(int(choice.k) + 0.5, color=ACCENT, linewidth=1, label=label)
    if log:
        ax.set_yscale("log", nonpositive="mask")
    else:
        ax.set_ylim(bottom=0)
    total = float(result.total_variance)
    conversions: tuple[Any, Any] = (lambda value: value / total, lambda share: share * total)
    shares = ax.secondary_yaxis("right", functions=conversions)
    shares.set_ylabel("share of the total")
    shares.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.3g}%")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    matrix = "covariance" if result.scale is None else "correlation"
    shown = f"First {count} eigenvalues" if count < result.p else "Eigenvalues"
    ax.set(xlabel="component", ylabel="variance", title=f"{shown} of the {matrix} matrix")
    legend(ax, loc="upper right")
    return ax


def biplot(
    result: Components,
    x: ArrayLike | None = None,
    *,
    components: Variables = (0, 1),
    by: Grouping = None,
    labels: RowLabels = None,
    most: int = 12,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    ax: Axes | None = None,
) -> Axes:
    """The rows' scores on two components, and an arrow for each variable's loadings.

    Both axes have the same scale, so distances are those of the projected data. The arrows are
    stretched by one common factor.

    Parameters
    ----------
    result : PCA or SparsePCA
    x : data, optional
        The rows to show. By default those that `pca` was given, if it was given rows.
    components : pair of int
        Counted from 0.
    by : column names of `x`, or an array of labels, optional
        Colours the rows by group.
    labels : bool, int or one label for each row, optional
        Names the rows farthest from the origin, by a frame's index or by position: so many, or
        else up to 60.
    most : int
        Only so many of the longest arrows are drawn.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}
    ax : Axes, optional

    See Also
    --------
    covara.spectral.pca

    Examples
    --------
    >>> from covara.spectral import pca
    >>> biplot(pca([[2, 0], [-2, 0], [0, 1], [0, -1]])).get_xlabel()
    'PC1 (80.0% of the variance)'
    """
    require_kind(result, Components, "result", _WANTED)
    pair, most = two_of(components, result.k, "components"), integer(most, "most")
    clouds: list[tuple[Hashable, FloatArray]] = []
    named, texts = np.empty((0, 2)), list[str]()
    if x is None and isinstance(result, PCA) and isinstance(result._source, Rows):
        x = result._unchanged_rows().values
    if x is not None:
        table, grouping = _variables(result, x, by, columns)
        samples = split(table, grouping, nan_policy)
        require_single(samples[0].batch_shape, "sample")
        clouds = [(data.key, _scores(result, data)[:, pair]) for data in samples]
        if labels is not None:
            data, index, used = read_labelled(table, nan_policy, None)
            shown = np.all([used >= 0, *(column.codes[used] >= 0 for column in grouping)], axis=0)
            named = _scores(result, data)[shown][:, pair]
            rows, texts = chosen_rows(labels, index, used[shown], np.hypot(*named.T), _USUAL_LABELS)
            named = named[rows]
    elif by is not None:
        raise ValueError("by needs rows to split; pass them as x")
    elif labels is not None:
        raise ValueError("labels needs rows to name; pass them as x")
    loadings = result.vectors[:, pair]
    lengths = np.hypot(*loadings.T)
    drawn = np.argsort(-lengths, kind="stable")[: min(most, np.count_nonzero(lengths))]
    tips = loadings[drawn] * (2 * np.sqrt(result.values[pair].max()) or 1) / lengths.max()
    points = np.vstack([tips, np.zeros(2), *(scores for _, scores in clouds)])

    ax = axes_or_new(ax, (6.0, 4.8))
    ax.axhline(0, color=FAINT, linewidth=0.4)
    ax.axvline(0, color=FAINT, linewidth=0.4)
    for key, scores in clouds:
        scatter(ax, scores, label=None if key is None else literal(key))
    label_beside(ax, named, texts)
    names = [literal(j if result.names is None else result.names[j]) for j in drawn]
    _arrows(ax, tips, names, float(np.ptp(points, axis=0).max()))
    ax.set_aspect("equal", adjustable="datalim")
    ax.autoscale_view()
    titles = [f"PC{j + 1} ({result.explained[j]:.1%} of the variance)" for j in pair]
    some = f"the {len(drawn)} largest " if 0 < len(drawn) < np.count_nonzero(lengths) else ""
    ax.set(xlabel=titles[0], ylabel=titles[1])
    ax.set_title(f"{'Scores and ' * bool(clouds)}{some}loadings".capitalize())
    legend(ax)
    return ax


def _variables(
    result: Components, x: ArrayLike, by: Grouping, columns: Variables | None
) -> tuple[Table, list[Labels]]:
    """The columns of `x` that the components are made of, and those that group its rows."""
    table, grouping = variables_and_labels(x, by, columns, "x")
    if table.names and result.names:
        # Other columns, such as the rows' names, are no reason to refuse the frame.
        order = order_by_name(table.names, result.names, "x", extra=True)
        table = table.marginal(order or range(table.p))
    return table, grouping


def _scores(result: Components, data: Data) -> FloatArray:
    return np.asarray(result.scores(data.aligned(result.names, result.p).rows))


def _arrows(ax: Axes, tips: FloatArray, names: list[str], extent: float) -> None:
    """Arrows from the origin. On each side, their labels are moved apart until all can be read."""
    arrow = {"arrowstyle": "-|>", "color": "0.15", "shrinkA": 0, "shrinkB": 0, "linewidth": 0.9}
    box = {"facecolor": "white", "alpha": 0.7, "edgecolor": "none", "pad": 0.5}
    for side in 1, -1:
        chosen = np.flatnonzero((tips[:, 0] >= 0) == (side > 0))
        heights = spaced(tips[chosen, 1], 0.055 * extent)
        for j, height in zip(chosen, heights, strict=True):
            ax.annotate("", tuple(tips[j]), (0, 0), arrowprops=arrow)
            left = tips[j, 0] + 0.02 * side * extent
            ax.plot([tips[j, 0], left], [tips[j, 1], height], color=FAINT, linewidth=0.4)
            align = "left" if side > 0 else "right"
            ax.text(left, height, names[j], ha=align, va="center", fontsize="small", bbox=box)
            ax.update_datalim([(left + 0.02 * side * extent * len(names[j]), height)])
