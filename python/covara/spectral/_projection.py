"""Points times the weights of a result, which may be a stack."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, real_array
from .._inputs._names import Names
from .._inputs._parameters import batch_shape, require_in_range
from .._inputs._points import read_points
from ._axes import Centering

_REMEDY = (
    "{0} is read as points, whose last batch axes pair with the stack's. Pass each sample's rows "
    "as np.moveaxis({0}, -2, 0), or the same points for all samples as {0}[:, None]"
)


def mapped(
    points: RealArray, weights: FloatArray, terms: tuple[FloatArray | None, ...]
) -> tuple[FloatArray, bool]:
    """(points - mean - remainder) @ weights + shift, and whether all of that is finite.

    `terms` are those three vectors, or None for zero.
    """
    if points.ndim == weights.ndim == 2:
        return _core.components.project(points, weights, terms)
    # The kernel takes a matrix of points for each matrix of weights.
    axis = points.ndim - weights.ndim
    if axis < 0:
        result, finite = _core.components.project(points[..., None, :], weights, terms)
        return result[..., 0, :], finite
    axis = int(np.argmax(points.shape[: axis + 1]))
    result, finite = _core.components.project(np.moveaxis(points, axis, -2), weights, terms)
    return np.moveaxis(result, -2, axis), finite


def require_pairing(batch: tuple[int, ...], points: RealArray, argument: str) -> None:
    """Refuses points whose batch axes do not broadcast with those of a stack."""
    try:
        batch_shape(result=batch, **{argument: points.shape[:-1]})
    except ValueError as error:
        raise ValueError(f"{error}; {_REMEDY.format(argument)}") from None


def centered_scores(
    given: ArrayLike,
    argument: str,
    names: Names,
    sample: tuple[int | None, Centering],
    weights: FloatArray,
) -> FloatArray:
    """The deviations of points from the mean of a `sample` of n rows, times `weights`."""
    (n, centering), p = sample, weights.shape[-2]
    if p == 1 and np.ndim(given) == 1 and np.size(given) != 1:
        # As in the data itself, one axis is one variable.
        given = real_array(given, argument)[:, None]
    points = read_points(given, p, names, argument, finite=False)
    if weights.ndim > 2:
        require_pairing(weights.shape[:-2], points, argument)
        # The shape alone hides this mistake when there are as many samples as rows.
        if _are_own_rows(points, -2, n, centering) and not (
            points.ndim == weights.ndim and _are_own_rows(points, 0, n, centering)
        ):
            raise ValueError(
                f"{argument} holds the stack's own rows, and each would be paired with another "
                f"sample; {_REMEDY.format(argument)}"
            )
    scores, finite = mapped(points, weights, (centering.known_mean(), centering.remainder, None))
    if not finite:
        read_points(given, p, names, argument)
        require_in_range("a score", scores)
    return scores


def _are_own_rows(points: RealArray, axis: int, n: int | None, centering: Centering) -> bool:
    """Whether `points`, with rows along `axis`, have each of several samples' moments."""
    mean, variances = centering.known_mean(), centering.variances
    if points.ndim < 2 or points.shape[axis] != n or math.prod(mean.shape[:-1]) < 2:
        return False
    rows = np.moveaxis(points, axis, 0)
    sizes = zip(rows.shape[:0:-1], mean.shape[::-1], strict=False)
    if rows.ndim > mean.ndim + 1 or any(own not in (1, size) for own, size in sizes):
        return False
    with np.errstate(all="ignore"):
        slack = 1e-6 * np.sqrt(variances) + 1e-12 * np.abs(mean)
        return bool(
            np.all(np.abs(rows.mean(axis=0, dtype=float) - mean) <= slack)
            and np.all(np.abs(rows.std(axis=0, dtype=float, ddof=1) - np.sqrt(variances)) <= slack)
        )
