"""Logarithms, exponentials, and the affine-invariant geometry of positive definite matrices."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, at_first, finite_array, refuse_first
from .._inputs._points import matrix_values
from ._options import OnError, Out, matched, per_matrix, settings


def log(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The matrix logarithm Σ log(λ) u uᵀ of each positive definite matrix.

    Eigenvalues that are tiny only because of the variables' units keep their digits.

    See Also
    --------
    exp : Its inverse.

    Examples
    --------
    >>> log([[2, 1], [1, 2]]).round(4)
    array([[0.5493, 0.5493],
           [0.5493, 0.5493]])
    """
    return _core.eigen.log(matrix_values(cov, "cov"), settings(on_error, rtol), out)


def exp(a: ArrayLike, *, on_error: OnError = "raise", out: Out = None) -> FloatArray:
    """The matrix exponential Σ exp(λ) u uᵀ of each symmetric matrix.

    Examples
    --------
    >>> exp([[0, 1], [1, 0]]).round(4)
    array([[1.5431, 1.1752],
           [1.1752, 1.5431]])
    """
    return _core.eigen.exp(matrix_values(a, "a"), settings(on_error), out)


def distance(
    a: ArrayLike,
    b: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The affine-invariant distance √Σ log² λ, over the eigenvalues λ of b⁻¹ a.

    It is symmetric, and no invertible linear map of the variables changes it (Bhatia, 2007).

    Parameters
    ----------
    a, b : array_like, shape (..., p, p)
        Positive definite matrices. Batch axes broadcast, so ``distance(x[:, None], x)`` gives
        every pair.

    Returns
    -------
    ndarray, shape (...)

    See Also
    --------
    geometric_mean : The matrix that is nearest to several.

    Examples
    --------
    >>> print(distance([[4, 0], [0, 1]], [[1, 0], [0, 1]]).round(4))
    1.3863
    """
    return per_matrix(_core.eigen.distance(*matched(a, b), settings(on_error, rtol), out), out)


def geometric_mean(
    stack: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The matrix with the least weighted sum of squared `distance` to those of a stack.

    This is the Riemannian or Karcher mean. It is found to a `distance` of 1e-10, or as closely as
    the rounding of ill-conditioned matrices allows.

    Parameters
    ----------
    stack : array_like, shape (..., n, p, p)
        Positive definite matrices. The mean is over the last batch axis.
    weights : array_like, shape (..., n), optional
        Not negative, and not all zero. A matrix of weight zero is ignored, whatever it holds.
        Batch axes broadcast, so k rows of weights give k means of one stack.

    Returns
    -------
    ndarray, shape (..., p, p)

    Raises
    ------
    ConvergenceError
        If rounding keeps the iteration from the answer.

    Examples
    --------
    >>> geometric_mean([[[1, 0], [0, 2]], [[4, 0], [0, 8]]])
    array([[2., 0.],
           [0., 4.]])
    """
    matrices = matrix_values(stack, "stack")
    if matrices.ndim < 3 or not matrices.shape[-3]:
        raise ValueError(
            f"stack must have shape (..., n, p, p) with n > 0, but has shape {matrices.shape}"
        )
    shares = _shares(weights, matrices.shape[-3])
    return _core.eigen.geometric_mean(matrices, shares, settings(on_error, rtol), out)


def _shares(weights: ArrayLike | None, n: int) -> FloatArray:
    """The weights of `n` matrices, scaled to sum to 1."""
    if weights is None:
        return np.broadcast_to(1 / n, n)
    values = finite_array(weights, "weights")
    if values.shape[-1:] != (n,):
        raise ValueError(
            f"weights must have shape (..., {n}), one for each matrix, but has shape {values.shape}"
        )
    refuse_first(values < 0, "weights must not be negative, but is", values)
    largest = values.max(-1, keepdims=True)
    if (empty := largest[..., 0] == 0).any():
        raise ValueError(
            f"weights{at_first(empty)} are all zero; give some matrix a positive weight"
        )
    values = values / largest
    return np.asarray(values / values.sum(-1, keepdims=True))
