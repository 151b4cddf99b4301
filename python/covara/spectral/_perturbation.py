"""How eigenvalues and eigenvectors move when the matrix does."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable
from .._inputs._arguments import FloatArray, RealArray, integer
from ..linalg._options import OnError, matched, settings


class SubspaceError(NamedTuple):
    """‖sin Θ‖_F between two subspaces, and its bound."""

    error: FloatArray
    bound: FloatArray


class Perturbation(Immutable):
    """Two eigendecompositions side by side. E is the perturbed matrix less the original.

    The bounds hold for the exact decompositions, so the computed ones keep them up to rounding.

    Attributes
    ----------
    values, perturbed_values : ndarray, shape (..., p)
    vectors, perturbed_vectors : ndarray, shape (..., p, p)
        Each perturbed vector has the sign that brings it nearest to the original.
    value_bound : ndarray, shape (...)
        ‖E‖₂. No eigenvalue moves further (Weyl).
    vector_error : ndarray, shape (..., p)
        The distance that each vector moved.
    vector_bound : ndarray, shape (..., p)
        2√2 ‖E‖₂ over the gap to the nearest other eigenvalue; infinite at a tie.
    """

    values: FloatArray
    perturbed_values: FloatArray
    vectors: FloatArray
    perturbed_vectors: FloatArray
    value_bound: FloatArray
    vector_error: FloatArray
    vector_bound: FloatArray
    _frobenius: FloatArray
    _gaps: FloatArray

    def __init__(self, results: list[FloatArray]) -> None:
        values, new_values, vectors, new_vectors, norm, frobenius, error, bound, gaps = results
        self._set(
            values=values,
            perturbed_values=new_values,
            vectors=vectors,
            perturbed_vectors=new_vectors,
            value_bound=norm[()],
            vector_error=error,
            vector_bound=bound,
            _frobenius=frobenius,
            _gaps=gaps,
        )

    def subspace(self, k: int) -> SubspaceError:
        """How far the span of the first `k` vectors moved, as ‖sin Θ‖_F.

        The bound is 2 min(√k ‖E‖₂, ‖E‖_F) over the gap after eigenvalue `k` (Yu, Wang and
        Samworth, 2015). Ties among the first `k` do no harm; one at the cut makes it infinite.
        """
        k = integer(k, "k", minimum=1, maximum=self.values.shape[-1])
        # The part outside the span keeps its relative accuracy, unlike k less the part inside.
        outside = self.vectors[..., k:].mT @ self.perturbed_vectors[..., :k]
        sizes = np.asarray(self.value_bound), self._frobenius, self._gaps[..., k - 1]
        error, bound = _core.eigen.subspace_error((outside, *sizes))
        return SubspaceError(error[()], bound[()])

    def __repr__(self) -> str:
        if self.values.ndim > 1:
            return f"Perturbation(p={self.values.shape[-1]}, batch_shape={self.values.shape[:-1]})"
        with np.printoptions(precision=4, threshold=8):
            return (
                f"Perturbation(values={self.values}, value_bound={self.value_bound:.4g}, "
                f"vector_error={self.vector_error}, vector_bound={self.vector_bound})"
            )


def perturbation(
    cov: ArrayLike, perturbed: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None
) -> Perturbation:
    """Decompose two symmetric matrices, or broadcast stacks of them, and compare the results.

    Eigenvalues closer than `rtol` times the largest are tied; it defaults as in `covara.linalg`.

    Returns
    -------
    Perturbation

    See Also
    --------
    expansion : The derivatives in one direction.

    References
    ----------
    Yu, Wang and Samworth (2015), Biometrika 102.

    Examples
    --------
    >>> moved = perturbation([[3, 0], [0, 1]], [[3, 0.1], [0.1, 1]])
    >>> moved.vector_error.round(3), moved.vector_bound.round(3)
    (array([0.05, 0.05]), array([0.141, 0.141]))
    """
    arrays = matched(cov, perturbed, ("cov", "perturbed"))
    return Perturbation(_core.eigen.perturbation(*arrays, settings(on_error, rtol)))


class Expansion(NamedTuple):
    """Taylor coefficients in t: the eigenvalues are ``values + t values1 + t² values2 + ...``, and
    the eigenvectors ``vectors + t vectors1 + ...``."""

    values: FloatArray
    values1: FloatArray
    values2: FloatArray
    vectors: FloatArray
    vectors1: FloatArray


def expansion(
    cov: ArrayLike,
    direction: ArrayLike,
    k: int | None = None,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
) -> Expansion:
    """Expand the first `k` eigenpairs of ``cov + t * direction`` around t = 0.

    With Q = Uᵀ direction U, eigenvalue j has the coefficients Q_jj and Σ Q_ij² / (λ_j - λ_i), and
    its vector has Σ u_i Q_ij / (λ_j - λ_i). A tie that involves one of the first `k` eigenvalues
    (all, by default) is an error that names the pair.

    Returns
    -------
    Expansion

    See Also
    --------
    perturbation : The change between two given matrices, and its bounds.

    Examples
    --------
    >>> expansion([[3, 0], [0, 1]], [[0, 1], [1, 0]]).values2
    array([ 0.5, -0.5])
    """
    matrices, change = matched(cov, direction, ("cov", "direction"))
    count = leading_count(k, matrices)
    return Expansion(*_core.eigen.expansion(matrices, change, count, settings(on_error, rtol)))


def leading_count(k: int | None, matrices: RealArray) -> int:
    """How many eigenpairs `k` asks for."""
    p = matrices.shape[-1] if matrices.ndim else 1
    return p if k is None else integer(k, "k", minimum=1, maximum=p)
