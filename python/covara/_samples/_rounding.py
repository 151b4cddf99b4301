"""Data carry rounding in proportion to their size. Variation below that is not real."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import EPS, FloatArray, any_of, epsilon_of
from .._inputs._names import first_column
from ..linalg._rounding import is_definite, tolerances
from ._rows import Rows

#: A tolerance so small that it is not worth a factorisation to avoid it.
_HARMLESS = 1e-11
_LEAST_VARIANCE = 1e-290

#: The places of some variances, as `numpy.nonzero` gives them.
Suspects: TypeAlias = tuple[NDArray[np.intp], ...]
#: Tells which tiny variances are not those of constants, where they are not of whole columns.
Underflowed: TypeAlias = Callable[[Suspects], NDArray[np.bool_]]


def least_rtol(p: int) -> float:
    """The tolerance for a covariance summed from float64 rows.

    A contrast of many highly correlated columns collects the error of every entry.
    """
    return tolerances(p).rounding


def _constant_share(epsilon: float) -> float:
    """The standard deviation, over the mean, up to which a column is constant.

    A total of k terms is off by about √k / 8 epsilons, so this allows for several hundred terms.
    Half precision has no digits to spare.
    """
    return tolerances(1, epsilon).of_data * (2 if epsilon < 1e-4 else 1)


def is_constant(mean: FloatArray, variances: FloatArray, epsilon: float) -> NDArray[np.bool_]:
    """Which columns vary by no more than their rounding."""
    return np.sqrt(variances) <= _constant_share(epsilon) * np.abs(mean)


def rounding_shares(mean: FloatArray, variances: FloatArray, epsilon: float) -> FloatArray:
    """A bound on the share of each column's variance that comes from its rounding."""
    offsets = mean / np.sqrt(np.where(variances > 0, variances, np.inf))
    return (tolerances(1, epsilon).of_data / 2) ** 2 * (1 + offsets**2)


def clear_constants(mean: FloatArray, cov: FloatArray, epsilon: float) -> None:
    """Sets the variances and covariances of the columns that are constant to zero."""
    if _core.data.largest_offset(mean, cov) * _constant_share(epsilon) >= 1:
        constant = is_constant(mean, cov.diagonal(0, -2, -1), epsilon)
        cov[constant] = cov.mT[constant] = 0


def zero_constant_variances(rows: Rows, mean: FloatArray, variances: FloatArray) -> None:
    """As `clear_constants`, where the covariances are not computed."""
    if any_of(is_constant(mean, variances, rows.epsilon)):
        variances[is_constant(mean, variances, epsilon_of_offsets(rows, mean, variances))] = 0


def epsilon_of_offsets(rows: Rows, mean: FloatArray, variances: FloatArray) -> float:
    """One relative error that gives the noisiest column its noise, if their dtypes differed.

    A float32 column in a frame must not make a float64 column of timestamps look constant.
    """
    if rows.epsilon == epsilon_of(rows.values):
        return rows.epsilon
    sample = rows.values[..., :: max(1, rows.values.shape[-2] // 256), :]
    with np.errstate(over="ignore"):
        rounded = sample.astype(np.float16 if rows.epsilon > 1e-4 else np.float32)
    coarse = (sample == rounded).all(-2)
    sizes = np.nan_to_num(np.sqrt(rounding_shares(mean, variances, EPS)) / EPS, nan=1)
    return max(EPS, rows.epsilon * float(sizes.max(where=coarse, initial=1) / sizes.max()))


def dependence_within_rounding(mean: FloatArray, cov: FloatArray, epsilon: float) -> float:
    """The tolerance at which to judge `cov`, if the rows are collinear up to their rounding.

    Otherwise it is about `least_rtol`, so that an offset in one column does not coarsen the others.
    """
    p, offset = cov.shape[-1], _core.data.largest_offset(mean, cov)
    if (bound := p * epsilon**2 * (1 + offset * offset)) <= _HARMLESS:
        return max(float(bound), least_rtol(p))
    variances = cov.diagonal(0, -2, -1)
    shares = rounding_shares(mean, variances, epsilon)
    change = np.where(variances > 0, -shares * variances, 1.0)
    collinear = ~is_definite(cov + change[..., None] * np.eye(p), 0.0)
    return min(0.5, float(shares.sum(-1).max(where=collinear, initial=least_rtol(p))))


def require_ordinary(
    rows: Rows, variances: FloatArray, underflowed: Underflowed | None = None
) -> None:
    """Passes if the only variances that are not ordinary numbers are those of constants."""
    if variances.size and variances.min() >= _LEAST_VARIANCE and variances.max() < np.inf:
        return
    wrong = ~np.isfinite(variances)
    if wrong.any():
        rows.require_finite()
    else:
        wrong = _has_underflowed(rows, variances, underflowed)
    if wrong.any():
        column = first_column(wrong, rows.names, rows.argument)
        raise ValueError(f"the variance of {column} is beyond the range of float64; rescale it")


def settle(
    rows: Rows, sums: list[FloatArray], tolerant: bool, underflowed: Underflowed | None = None
) -> None:
    """As `require_ordinary` for a kernel's `sums`; or if `tolerant`, sets the bad ones to NaN."""
    variances = sums[-1].diagonal(0, -2, -1)
    if not tolerant:
        return require_ordinary(rows, variances, underflowed)
    failed = ~np.isfinite(variances) | _has_underflowed(rows, variances, underflowed)
    for array in sums:
        array[failed.any(-1)] = np.nan


def _has_underflowed(
    rows: Rows, variances: FloatArray, underflowed: Underflowed | None
) -> NDArray[np.bool_]:
    tiny = variances < _LEAST_VARIANCE
    if tiny.any():
        suspects = np.nonzero(tiny)
        tiny[suspects] = underflowed(suspects) if underflowed else _varies(rows, suspects)
    return tiny


def _varies(rows: Rows, suspects: Suspects) -> NDArray[np.bool_]:
    """Only the suspect columns are read again, each from its own data set."""
    *sets, columns = suspects
    first, varies = rows.values[*sets, 0, columns], np.zeros(len(columns), bool)
    for _, chunk in rows.chunks():
        varies |= (chunk.mT[suspects] != first[:, None]).any(axis=-1)
    return varies
