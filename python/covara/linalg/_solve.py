"""Linear systems and quadratic forms."""

from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray
from ._options import OnError, Out, per_matrix, settings, with_sides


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
    return _core.linalg.solve(*with_sides(cov, x, ("cov", "x")), settings(on_error, rtol), out)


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
    arrays = with_sides(cov, b, ("cov", "b"), by_rows=True)
    return _core.linalg.solve_matrix(*arrays, settings(on_error, rtol), out)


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
    arrays = with_sides(cov, x, ("cov", "x"))
    return per_matrix(_core.linalg.squared_mahalanobis(*arrays, settings(on_error, rtol), out), out)
