"""Correlations and partial correlations."""

from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray
from .._inputs._points import matrix_values
from ._options import OnError, Out, settings


def correlation(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """Σ_ij / √(Σ_ii Σ_jj). Variances must be positive, and correlations within ±1.

    Examples
    --------
    >>> correlation([[4, 1], [1, 1]])
    array([[1. , 0.5],
           [0.5, 1. ]])
    """
    return _core.linalg.correlation(matrix_values(cov, "cov"), settings(on_error, rtol), out)


def partial_correlation(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """-Θ_ij / √(Θ_ii Θ_jj): each pair's correlation given the rest, with unit diagonal.

    Examples
    --------
    >>> partial_correlation([[1, 1, 1], [1, 2, 2], [1, 2, 3]]).round(3)
    array([[1.   , 0.5  , 0.   ],
           [0.5  , 1.   , 0.707],
           [0.   , 0.707, 1.   ]])
    """
    return _core.linalg.partial_correlation(
        matrix_values(cov, "cov"), settings(on_error, rtol), out
    )
