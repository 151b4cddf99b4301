"""Triangular factors, what they reveal, and rank-one updates."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, real_array
from .._inputs._points import matrix_values
from ._options import OnError, Out, per_matrix, per_matrix_as, settings, with_sides


def cholesky(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The lower triangular L with L Lᵀ = `cov`, for positive definite matrices.

    Examples
    --------
    >>> cholesky([[4, 2], [2, 10]])
    array([[2., 0.],
           [1., 3.]])
    """
    return _core.linalg.cholesky(matrix_values(cov, "cov"), settings(on_error, rtol), out)


def logdet(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The logarithm of the determinant, for positive definite matrices.

    Examples
    --------
    >>> print(logdet([[2, 1], [1, 1]]).round(12))
    0.0
    """
    return per_matrix(
        _core.linalg.logdet(matrix_values(cov, "cov"), settings(on_error, rtol), out), out
    )


def rank(
    cov: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: NDArray[np.generic] | None = None,
) -> RealArray:
    """The number of linearly independent variables, for semidefinite matrices.

    The result is an integer, or a float with ``on_error="nan"``.

    Examples
    --------
    >>> rank([[[1e12, 0], [0, 1e-12]], [[1, 2], [2, 4]]])
    array([2, 1])
    """
    options = settings(on_error, rtol)
    return per_matrix_as(
        np.intp, _core.linalg.rank(matrix_values(cov, "cov"), options, None), options[0], out
    )


def is_psd(
    a: ArrayLike,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: NDArray[np.generic] | None = None,
) -> RealArray:
    """Whether each symmetric matrix is positive semidefinite, up to rounding.

    A matrix that is not finite or not symmetric is an error. The result is a boolean, or with
    ``on_error="nan"`` a float: 1, 0 or NaN.

    Examples
    --------
    >>> is_psd([[[1, 2], [2, 4]], [[1, 2], [2, 3]]])
    array([ True, False])
    """
    options = settings(on_error, rtol)
    return per_matrix_as(
        np.bool_, _core.linalg.is_psd(matrix_values(a, "a"), options, None), options[0], out
    )


def cholesky_update(
    factor: ArrayLike,
    v: ArrayLike,
    weight: ArrayLike = 1,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The lower factor of Σ + weight·v vᵀ from that of Σ, in O(p²).

    Parameters
    ----------
    factor : array_like, shape (..., p, p)
        Lower triangular, with zeros above the diagonal.
    v : array_like, shape (..., p)
    weight : array_like, shape (...)
        May be negative, as long as the result is positive definite.

    Examples
    --------
    >>> cholesky_update([[1, 0], [0, 1]], [1, 0], weight=3)
    array([[2., 0.],
           [0., 1.]])
    """
    arrays = *with_sides(factor, v, ("factor", "v")), real_array(weight, "weight")
    return _core.linalg.cholesky_update(*arrays, settings(on_error, rtol), out)


def precision_update(
    precision: ArrayLike,
    v: ArrayLike,
    weight: ArrayLike = 1,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The inverse of Σ + weight·v vᵀ from that of Σ, in O(p²).

    It is Θ - w Θv vᵀΘ / (1 + w vᵀΘv). The arguments broadcast as in `cholesky_update`.

    Examples
    --------
    >>> precision_update([[1, 0], [0, 1]], [1, 0], weight=3)
    array([[0.25, 0.  ],
           [0.  , 1.  ]])
    """
    arrays = *with_sides(precision, v, ("precision", "v")), real_array(weight, "weight")
    return _core.linalg.precision_update(*arrays, settings(on_error, rtol), out)
