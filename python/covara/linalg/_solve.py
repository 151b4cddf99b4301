"""Linear systems and quadratic forms."""

from numpy.typing import ArrayLike

from .. import _core
from .._arguments import FloatArray, real_array
from ._options import OnError, Out, per_matrix, settings


def solve(
    cov: ArrayLike,
    x: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """cov⁻¹ x for points `x` of shape ``(..., p)``. Batch axes broadcast.

    Examples
    --------
    >>> solve([[2, 1], [1, 1]], [[3, 2], [1, 0]])
    array([[ 1.,  1.],
           [ 1., -1.]])
    """
    return _core.linalg.solve(
        real_array(cov, "cov"), real_array(x, "x"), settings(on_error, rtol), out
    )


def solve_matrix(
    cov: ArrayLike,
    b: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """cov⁻¹ b for matrices `b` of shape ``(..., p, k)``. Batch axes broadcast.

    Examples
    --------
    >>> solve_matrix([[2, 1], [1, 1]], [[3], [2]])
    array([[1.],
           [1.]])
    """
    return _core.linalg.solve_matrix(
        real_array(cov, "cov"), real_array(b, "b"), settings(on_error, rtol), out
    )


def squared_mahalanobis(
    cov: ArrayLike,
    x: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """xᵀ cov⁻¹ x for points `x` of shape ``(..., p)``. Batch axes broadcast.

    Examples
    --------
    >>> squared_mahalanobis([[4, 0], [0, 1]], [[2, 0], [2, 3]])
    array([ 1., 10.])
    """
    arrays = real_array(cov, "cov"), real_array(x, "x")
    return per_matrix(_core.linalg.squared_mahalanobis(*arrays, settings(on_error, rtol), out), out)
