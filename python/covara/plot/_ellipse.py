"""Ellipses of Gaussian laws, of data and of confidence regions."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from .._inputs._arguments import FloatArray, RealArray, finite_array, probability
from .._inputs._names import Names
from .._inputs._variables import Grouping, Variables
from .._samples import DataLike, Moments, NanPolicy
from .._samples._groups import split, variables_and_labels
from ..distributions._gaussian import Gaussian
from ..graphical import GraphModel
from ..inference._regions import ConfidenceRegion, MeanTestResult
from ._axes import axes_or_new, legend, literal, require_single, scatter, two_of, variable_label

_STYLES = ("-", "--", ":", "-.")


def _outline(center: FloatArray, shape: FloatArray) -> FloatArray:
    """The points d from `center` with dᵀ shape⁻¹ d = 1, in any units and also if it is singular."""
    deviations = np.sqrt(np.diagonal(shape))
    correlation = shape[0, 1] / deviations[0] / deviations[1] if deviations.all() else 0.0
    angles, shift = np.linspace(0, 2 * np.pi, 241), np.arccos(np.clip(correlation, -1, 1))
    return np.asarray(center + deviations * np.cos(angles[:, None] + [0, shift]))


def ellipse(
    source: DataLike | Gaussian | GraphModel | MeanTestResult | ConfidenceRegion,
    variables: Variables = (0, 1),
    *,
    level: ArrayLike = 0.95,
    by: Grouping = None,
    label: str | None = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    ax: Axes | None = None,
) -> Axes:
    """The ellipse that holds a share `level` of a Gaussian law of two variables.

    Parameters
    ----------
    source : Gaussian, graphical model, data, or the result of a test of a mean
        Rows are shown too, under the ellipse of their mean and covariance. A test, or its
        ``confidence_region``, gives the projection of that region on the two variables.
    variables : pair of positions or names
    level : float or sequence of float
    by : column names or an array of labels, optional
        Splits rows into groups, each with its own ellipse.
    label : str, optional
        For the legend, when several calls share `ax`.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}
    ax : Axes, optional

    Examples
    --------
    >>> law = Gaussian([0, 1], [[4, 2], [2, 3]], names=["height", "weight"])
    >>> ellipse(law, level=[0.5, 0.95]).get_xlabel()
    'height'
    """
    levels = [probability(value, "level") for value in finite_array(level, "level").ravel()]
    levels.sort(reverse=True)
    if not levels:
        raise ValueError("level must hold at least one probability")
    # For each group: its label, its rows, its center, and a shape for each level.
    groups: list[tuple[Hashable, RealArray | None, FloatArray, list[FloatArray]]] = []
    names: Names
    if by is not None and isinstance(source, Gaussian | GraphModel | MeanTestResult):
        raise TypeError(f"by splits rows, but source is a {type(source).__name__}")
    if isinstance(source, MeanTestResult | ConfidenceRegion):
        given = isinstance(source, ConfidenceRegion)
        if isinstance(source, ConfidenceRegion):
            regions = [source]
        else:
            regions = [source.confidence_region(share) for share in levels]
        center, names = regions[0].center, regions[0].names
        require_single(center.shape[:-1], "region")
        pair = two_of(variables, len(center), "variables", names)
        shapes = [region.shape[np.ix_(pair, pair)] * region.squared_radius for region in regions]
        groups.append((label, None, center[pair], shapes))
        title = "Confidence region" if given else f"{_percentages(levels)} confidence region"
    else:
        is_law = isinstance(source, Gaussian | GraphModel)
        if isinstance(source, Gaussian | GraphModel):
            source = Moments._of(2, source.mean, source.cov, source.names)
        table, labels = variables_and_labels(source, by, columns, "source")
        names = table.names
        pair = two_of(variables, table.p, "variables", names)
        samples = split(table.marginal(pair), labels, nan_policy)
        require_single(samples[0].batch_shape, "source")
        for two in samples:
            if two.n < 2:
                raise ValueError(f"an ellipse needs at least 2 rows, but {two.argument} has 1")
            shapes = [-2 * np.log1p(-share) * two.moments.cov for share in levels]
            key = label if by is None else two.key
            groups.append((key, two.rows if two.has_rows else None, two.moments.mean, shapes))
        title = f"{_percentages(levels)} of the {'' if is_law else 'fitted '}Gaussian law"

    ax = axes_or_new(ax, (5.2, 4.4))
    for key, rows, center, shapes in groups:
        name = None if key is None else literal(key)
        color = ax.plot(*_outline(center, shapes[0]).T, label=name)[0].get_color()
        ax.fill(*_outline(center, shapes[0]).T, color=color, alpha=0.08, linewidth=0)
        for j, shape in enumerate(shapes[1:], 1):
            ax.plot(*_outline(center, shape).T, _STYLES[j % len(_STYLES)], color=color)
        if rows is not None:
            scatter(ax, rows, color=color)
        ax.plot(*center, "+", color=color, markersize=9)
    ax.set(xlabel=variable_label(names, pair[0]), ylabel=variable_label(names, pair[1]))
    ax.set_title(title)
    legend(ax)
    return ax


def _percentages(levels: list[float]) -> str:
    *others, last = (f"{100 * level:g}%" for level in reversed(levels))
    return f"{', '.join(others)} and {last}" if others else last
