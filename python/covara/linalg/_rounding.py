"""Matrices at the edge of rounding. The limits come from the core's `Tolerance`."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import EPS, FloatArray, RealArray, epsilon_of
from .._inputs._parameters import default_rtol, outer, symmetric_copy

#: No rounding makes valid correlations contradict each other by this much.
_CONTRADICTION = 0.01


class Tolerances(NamedTuple):
    """The limits beside `default_rtol`. The core's `Tolerance` describes each."""

    rounding: float
    asymmetry: float
    of_difference: float
    of_root: float
    of_data: float


@lru_cache
def tolerances(p: int, epsilon: float = EPS) -> Tolerances:
    """For `p` variables whose entries have a relative error of `epsilon`."""
    return Tolerances(*_core.data.tolerances(p, epsilon))


def is_definite(matrices: RealArray, rtol: float) -> NDArray[np.bool_]:
    """Which matrices are positive definite at this tolerance."""
    return ~np.isnan(_core.linalg.logdet(matrices, (True, rtol), None))


def is_rounded_difference(matrices: RealArray, rtol: float | None) -> NDArray[np.bool_]:
    """Which matrices miss symmetry and semidefiniteness only by their largest value's rounding."""
    p, epsilon = matrices.shape[-1], epsilon_of(matrices)
    limits = tolerances(p, epsilon)
    finite = np.asarray(np.isfinite(matrices).all((-2, -1)))
    given = np.where(finite[..., None, None], matrices, 0).astype(float)
    symmetric = symmetric_copy(given)
    values = _core.eigen.eigvalsh(symmetric, (True, None), None)
    scales = outer(np.sqrt(np.maximum(symmetric.diagonal(0, -2, -1), 0)))
    asymmetry = np.abs(given - symmetric) * 2

    # A table of valid correlations that contradict each other is a mistake, which variables in
    # large units must not hide. Noise from a subtraction seldom looks so orderly.
    valid = ((np.abs(symmetric) <= scales * (1 + limits.rounding)) & (scales > 0)).all((-2, -1))
    padded = symmetric + _CONTRADICTION * scales * np.eye(p)
    lopsided = (asymmetry > _CONTRADICTION * scales).any((-2, -1))
    # So is a negative variance whose covariances are all exactly zero.
    isolated = (symmetric.diagonal(0, -2, -1) < 0) & (np.count_nonzero(symmetric, axis=-1) == 1)
    mistaken = isolated.any(-1) | (valid & (lopsided | ~is_definite(padded, 0.0)))

    share = np.where(mistaken, default_rtol(p, epsilon), limits.of_difference)
    noise = values[..., -1] * np.maximum(share, rtol or 0.0)
    allowed = np.maximum(limits.asymmetry * scales, noise[..., None, None])
    return np.asarray(finite & (values[..., 0] >= -noise) & (asymmetry <= allowed).all((-2, -1)))


def clipped_root(
    matrices: FloatArray, scales: FloatArray | None = None, slopes: FloatArray | None = None
) -> tuple[FloatArray, FloatArray]:
    """A root of each matrix less its eigenvalues that are noise, and each variable's lost sd.

    The noise is judged by the negative eigenvalues. For a Schur complement it is known instead
    from the standard deviations before the subtraction, `scales`, and from the coefficients on the
    standardised variables given, `slopes`.
    """
    variances, options = matrices.diagonal(0, -2, -1), (False, None)
    if scales is None:
        # Variables far above the noise are scaled down, so that they add none of their own.
        least = _core.eigen.eigvalsh(matrices, options, None)[..., :1]
        largest = variances.max(-1, keepdims=True)
        scales = np.sqrt(np.maximum(variances, np.clip(-least / EPS, 1e-6 * largest, largest)))
    scales = np.where(scales > 0, scales, 1.0)
    values, vectors = _core.eigen.simple_spectrum(matrices / outer(scales), 0, options)
    of_entry = tolerances(1).rounding / 2
    noise = of_entry * np.maximum(values[..., :1], 1)
    if slopes is None:
        noise = np.maximum(noise, -2 * values[..., -1:])
    else:
        noise = noise + of_entry * np.square(vectors.mT @ (slopes / scales[..., None])).sum(-1)
    kept = values > noise
    lost = np.sqrt(np.vecdot(vectors**2, np.where(kept, 0, noise)[..., None, :])) * scales
    root = vectors * np.sqrt(values * kept)[..., None, :] * (scales * (variances > 0))[..., None]
    return root[..., kept.reshape(-1, kept.shape[-1]).any(0)], lost


def is_graded(
    values: FloatArray, variances: FloatArray, rank: FloatArray, share: float = 1e-6
) -> NDArray[np.bool_]:
    """Where units put some of the `rank` positive `values` below this `share` of the first."""
    least = values.min(-1, where=np.arange(values.shape[-1]) < rank[..., None], initial=np.inf)
    graded = least < share * values.max(-1, initial=0)
    if graded.any():
        graded &= variances.min(-1, where=variances > 0, initial=np.inf) < 1e-3 * variances.max(-1)
    return np.asarray(graded)


def graded_spectrum(matrices: RealArray, rtol: float | None) -> tuple[FloatArray, FloatArray]:
    """Descending eigenpairs by Jacobi rotations, which keep the digits of the small ones."""
    p = matrices.shape[-1]
    rtol = default_rtol(p, epsilon_of(matrices)) if rtol is None else rtol
    values, vectors = _core.laws.principal_axes(matrices, rtol)
    if not values.all():
        # The kernel leaves zeros for the null space, which a QR factorisation fills.
        vectors = np.where(values[..., None, :] > 0, vectors, np.linalg.qr(vectors)[0])
    return values, vectors
