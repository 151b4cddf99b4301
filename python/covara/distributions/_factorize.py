"""Factors of a law's matrices, which keep every direction that stands out from rounding."""

from typing import NamedTuple

import numpy as np

from .. import _core
from .._errors import NotPositiveDefiniteError
from .._inputs._arguments import EPS, FloatArray, RealArray, any_of, epsilon_of
from .._inputs._parameters import default_rtol, symmetric_copy
from ..linalg._rounding import clipped_root, is_rounded_difference

#: Where each variable keeps this share of its variance, a matrix says as much as its root.
_WELL_CONDITIONED = 1e-7


class Factored(NamedTuple):
    """Lower triangular factors, whose first `rank` columns are not zero."""

    factor: FloatArray
    rank: FloatArray
    #: How far each coordinate of the support may be off, where noise has been removed.
    slack: FloatArray | None = None


def excused(matrices: RealArray, name: str, rtol: float | None) -> tuple[FloatArray, Factored]:
    """A symmetric copy and the factors of a user's matrices, some of which need an excuse.

    Each matrix gets the first excuse that works: its dtype, and then that it is a difference.
    """
    p, symmetric = matrices.shape[-1], symmetric_copy(matrices)
    attempts = [(matrices, True, rtol)]
    if rtol is None and epsilon_of(matrices) > EPS:
        fine = default_rtol(p, EPS)
        attempts[:0] = [(matrices, False, fine), (matrices.astype(float), True, fine)]
    factor, rank = np.empty(matrices.shape), np.full(matrices.shape[:-2], np.nan)
    for source, singular, tolerance in attempts:
        left = np.isnan(rank)
        found = _core.linalg.factor_and_rank(source[left], name, singular, (True, tolerance))
        factor[left], rank[left] = found
    if not (left := np.isnan(rank)).any():
        return symmetric, Factored(factor, rank)

    refused = np.zeros(rank.shape, bool)
    refused[left] = ~is_rounded_difference(matrices[left], rtol)
    if refused.any():
        # The kernel names the first of them, and its fault.
        only_refused = np.where(refused[..., None, None], matrices, np.eye(p, dtype=matrices.dtype))
        try:
            _core.linalg.factor_and_rank(only_refused, name, True, (False, rtol))
        except NotPositiveDefiniteError as error:
            remedy = "if that is noise from a subtraction, condition the joint law, or raise rtol"
            raise NotPositiveDefiniteError(f"{error}; {remedy}", error.index) from None
    slack = np.zeros(matrices.shape[:-1])
    factor[left], rank[left], slack[left] = without_noise(symmetric[left])
    symmetric[left] = symmetric_copy(factor[left] @ factor[left].mT)
    return symmetric, Factored(factor, rank, slack)


def without_noise(
    matrices: FloatArray, scales: FloatArray | None = None, slopes: FloatArray | None = None
) -> Factored:
    """Those of matrices made by subtraction. The arguments are as for `clipped_root`."""
    root, lost = clipped_root(matrices, scales, slopes)
    factor, rank = _core.laws.factor_of_root(root, np.zeros(root.shape[-2]))
    return Factored(factor, rank, 4 * lost)


def of_matrix(matrices: FloatArray, rtol: float) -> Factored:
    """Those of computed matrices, which are semidefinite but for rounding."""
    factor, rank = _core.linalg.factor_and_rank(matrices, "cov", True, (True, rtol))
    return Factored(factor, rank) if _core.data.is_finite(rank) else without_noise(matrices)


def if_well_conditioned(matrices: FloatArray, noise: FloatArray) -> Factored | None:
    """Cholesky factors, unless the matrices' roots, which have this `noise`, say more."""
    if any_of(noise * noise > 1e-3 * _WELL_CONDITIONED * matrices.diagonal(0, -2, -1)):
        return None
    factor, rank = _core.linalg.factor_and_rank(matrices, "cov", False, (True, _WELL_CONDITIONED))
    return Factored(factor, rank) if _core.data.is_finite(rank) else None
