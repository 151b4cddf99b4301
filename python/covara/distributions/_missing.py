"""Rows with missing cells: the Gaussian of greatest likelihood, and the cells' expected values."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._errors import ConvergenceError
from .._inputs._arguments import FloatArray, RealArray, at_index, first_index
from .._inputs._names import column_label
from .._inputs._parameters import batch_shape, require_in_range
from .._inputs._points import read_points
from .._samples import Data
from .._samples._rounding import require_ordinary, zero_constant_variances
from .._samples._rows import Rows
from ._geometry import Geometry
from ._support import require_inside

#: Beyond this inflation of a variance, conditioning by the precision would lose digits.
_MOST_INFLATED = 1e6


def is_incomplete(data: Data) -> bool:
    """Whether any cell is missing or infinite."""
    return data.has_rows and not _core.data.is_finite(data.unchecked_rows)


def fit_incomplete(
    data: Data, mean: ArrayLike | None, tolerant: bool
) -> tuple[FloatArray, FloatArray, int]:
    """The mean and covariance of greatest likelihood, and how many rows have a value somewhere.

    If `tolerant`, a data set without a fit gets NaN.
    """
    if not tolerant:
        data._rows().require_finite(allow_nan=True)
    rows, p, batch, known = data._rows(), data.p, data.batch_shape, None
    if mean is not None:
        known = read_points(mean, p, data.names, "mean", scalar=True)
        batch = batch_shape(x=batch, mean=known.shape[:-1])
        known = np.broadcast_to(known, (*batch, p))
    values = np.broadcast_to(rows.values, (*batch, data.n, p))
    center, cov = np.empty((*batch, p)), np.empty((*batch, p, p))
    for index in np.ndindex(batch):
        sample = rows._replace(values=values[index], argument=rows.argument + at_index(index))
        try:
            center[index], cov[index] = _fit_one(sample, None if known is None else known[index])
        except (ValueError, ConvergenceError):
            if not tolerant:
                raise
            center[index] = cov[index] = np.nan
    empty = np.isnan(rows.values).all(axis=-1).reshape(-1, data.n).all(axis=0)
    return center, cov, data.n - int(np.count_nonzero(empty))


def _fit_one(rows: Rows, known: RealArray | None) -> tuple[FloatArray, FloatArray]:
    missing = np.isnan(rows.values)
    _require_every_pair(rows, missing)
    order = _by_pattern(missing)
    order = order[~missing[order].all(axis=1)]
    missing = missing[order]
    z, center, variances = _deviations(rows._replace(values=rows.values[order]), missing, known)
    cov, varying = np.zeros((len(center), len(center))), np.flatnonzero(variances)
    if not len(varying):
        return center, cov
    scale = np.sqrt(variances[varying])
    z = z.take(varying, axis=1) / scale
    fit, collinear, steps = _core.estimation.fit_incomplete(z, known is not None)
    if collinear is not None:
        raise ConvergenceError(
            f"the likelihood of {rows.argument} has no maximum: the fit tends to make "
            f"{column_label(rows.names, int(varying[collinear]))} an exact combination of the "
            "others. Drop it if it is one; otherwise too few rows are complete, so use "
            "fewer variables"
        )
    if steps is not None:
        raise ConvergenceError(
            f"EM did not converge for {rows.argument} in {steps} steps, since the observed cells "
            "say too little about the missing ones; drop the variables that are missing most"
        )
    center[varying] += fit[0] * scale
    cov[np.ix_(varying, varying)] = fit[1:] * np.outer(scale, scale)
    return center, cov


def _require_every_pair(rows: Rows, missing: NDArray[np.bool_]) -> None:
    seen = (~missing).astype(np.float32)
    apart = seen.T @ seen == 0
    if apart.diagonal().any():
        rows.refuse_as_empty(int(apart.diagonal().argmax()))
    if apart.any():
        first, second = (column_label(rows.names, j) for j in first_index(apart))
        raise ValueError(
            f"{first} and {second} of {rows.argument} are never observed in the same row, so the "
            "data do not determine their covariance; drop one of them"
        )


def _by_pattern(missing: NDArray[np.bool_]) -> NDArray[np.intp]:
    """An order of the rows in which those that lack the same cells lie together.

    It goes by the number of gaps first, which keeps the kernel's branches predictable.
    """
    return np.lexsort([*np.packbits(missing, axis=1).T, np.count_nonzero(missing, axis=1)])


@np.errstate(over="ignore", invalid="ignore")
def _deviations(
    rows: Rows, missing: NDArray[np.bool_], known: RealArray | None
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """The rows less a center, that center, and the mean squares, which are zero for a constant."""
    counts = len(missing) - missing.sum(axis=0)
    if known is None:
        center = rows.values[missing.argmin(axis=0), np.arange(len(counts))].astype(np.float64)
        center += np.where(missing, 0, rows.values - center).sum(axis=0) / counts
    else:
        center = known.astype(np.float64)
    deviations = rows.values - center
    observed = np.where(missing, 0, deviations)
    variances = np.einsum("ij,ij->j", observed, observed) / counts
    require_ordinary(rows._replace(values=observed), variances)
    zero_constant_variances(rows, center, variances)
    return deviations, center, variances


def impute(geometry: Geometry, x: ArrayLike) -> FloatArray:
    """The points, with each NaN replaced by its conditional mean."""
    points = read_points(x, geometry.p, geometry.names, finite=False)
    batch = batch_shape(law=geometry.batch_shape, x=points.shape[:-1])
    if np.isinf(points).any():
        read_points(np.where(np.isnan(points), 0, points), geometry.p, geometry.names)
    if geometry.singular or np.any(
        geometry.precision.diagonal(0, -2, -1) * geometry.matrix.diagonal(0, -2, -1)
        > _MOST_INFLATED
    ):
        return _impute_carefully(geometry, np.broadcast_to(points, (*batch, geometry.p)))
    filled = _core.estimation.impute(points, geometry.center, geometry.precision)
    require_in_range("the result", filled[..., None])
    return filled


def _impute_carefully(geometry: Geometry, points: RealArray) -> FloatArray:
    """By conditioning once for each pattern, which singular laws allow too."""
    p, filled = geometry.p, points.astype(np.float64, order="C")
    laws = np.arange(np.prod(geometry.batch_shape, dtype=int)).reshape(geometry.batch_shape)
    centers = np.broadcast_to(geometry.center, (*laws.shape, p)).reshape(-1, p)
    covs = np.broadcast_to(geometry.matrix, (*laws.shape, p, p)).reshape(-1, p, p)
    law_of, flat = np.broadcast_to(laws, points.shape[:-1]).ravel(), filled.reshape(-1, p)
    missing = np.isnan(flat)
    order = _by_pattern(missing)
    starts = np.flatnonzero((missing[order[1:]] != missing[order[:-1]]).any(axis=1)) + 1
    for members in np.split(order, starts):
        gaps = missing[members[:1]].any(axis=0)
        if gaps.all():
            flat[members] = centers[law_of[members]]
        elif gaps.any():
            own = law_of[members]
            law = geometry
            if geometry.batch_shape:
                law = geometry._derived(centers[own], covs[own], geometry.names)
            given = np.flatnonzero(~gaps).tolist()
            values = flat[members][:, given].astype(points.dtype)
            if law.singular and not np.all(found := law.marginal(given).contains(values)):
                inside = np.ones(points.shape[:-1], bool)
                inside.flat[members] = found
                require_inside(inside, "x")
            flat[np.ix_(members, gaps)] = law.condition(given, values).center
    return filled
