"""Correlations, partial correlations, and the repair of a correlation matrix."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, real_number
from .._inputs._names import Names
from .._inputs._points import matrix_values, named_matrices
from .._inputs._variables import positions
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
    cov: ArrayLike,
    *,
    pairs: ArrayLike | None = None,
    given: ArrayLike | None = None,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """Each pair's correlation given the rest, -Θ_ij / √(Θ_ii Θ_jj); or given sets of your choice.

    Parameters
    ----------
    cov : array_like, shape (..., p, p)
    pairs : array_like, shape (m, 2), optional
        Positions, or names if `cov` is a frame. Without it `cov` must be positive definite.
    given : array_like, shape (m, k) or (k,)
        The variables to condition on, for each pair or for all. They may be collinear, but must
        not determine either of the pair. With ``on_error="nan"`` only that pair gets NaN.

    Returns
    -------
    ndarray, shape (..., p, p) with unit diagonal, or (..., m) for `pairs`

    Examples
    --------
    >>> cov = [[1, 1, 1], [1, 2, 2], [1, 2, 3]]
    >>> partial_correlation(cov).round(3)
    array([[1.   , 0.5  , 0.   ],
           [0.5  , 1.   , 0.707],
           [0.   , 0.707, 1.   ]])
    >>> partial_correlation(cov, pairs=[[0, 1], [0, 2]], given=[[2], [1]]).round(3)
    array([0.5, 0. ])
    """
    options = settings(on_error, rtol)
    if pairs is None and given is None:
        return _core.linalg.partial_correlation(matrix_values(cov, "cov"), options, out)
    if pairs is None or given is None:
        raise TypeError("pairs and given go together; use given=[] to condition on nothing")
    matrices, names = named_matrices(cov, "cov")
    pairs, given = _position_array(pairs, names, "pairs"), _position_array(given, names, "given")
    if pairs.shape == (0,):
        pairs = pairs.reshape(0, 2)
    if pairs.ndim != 2 or pairs.shape[1] != 2:
        raise ValueError(f"pairs must have shape (m, 2), but has shape {pairs.shape}")
    m = len(pairs)
    if given.ndim == 1:
        given = np.broadcast_to(given, (m, len(given)))
    if given.ndim != 2 or len(given) != m:
        raise ValueError(f"given must have shape ({m}, k) or (k,), but has shape {given.shape}")
    return _core.linalg.partial_correlation_of_pairs(matrices, pairs, given, options, out)


def _position_array(variables: ArrayLike, names: Names, argument: str) -> RealArray:
    """An array of positions or names, as positions. The kernel checks their range."""
    if np.ma.is_masked(variables):
        raise ValueError(f"{argument} has masked entries; make one call for each size of set")
    try:
        array = np.asarray(variables)
    except ValueError:
        raise ValueError(
            f"the rows of {argument} must have one length; make one call for each size of set"
        ) from None
    if array.dtype == object and names is None:
        array = np.array(array.tolist())
    if not array.size:
        return np.empty(array.shape, int)
    if array.dtype.kind == "f" and np.all(array == np.rint(array.astype(float)).clip(-1e15, 1e15)):
        array = array.astype(int)
    if array.dtype.kind in "iu" and (names is None or 0 <= array.min() <= array.max() < len(names)):
        return array
    if names is None or array.dtype == bool:
        raise TypeError(
            f"{argument} must hold integer positions, or names if cov is a frame, "
            f"not {array.flat[0]!r:.60}"
        )
    # NumPy turns a mixture of positions and names into text.
    items = np.asarray(variables if array.dtype.kind == "U" else array, object).ravel().tolist()
    found = {item: positions([item], len(names), argument, names)[0] for item in set(items)}
    return np.reshape([found[item] for item in items], array.shape)


def nearest_correlation(
    a: ArrayLike, *, min_eigenvalue: float = 0.0, on_error: OnError = "raise", out: Out = None
) -> FloatArray:
    """The correlation matrix nearest to each symmetric matrix, in the Frobenius norm.

    It repairs correlations that contradict each other, as those from pairwise complete rows can.
    The diagonal of `a` has no effect, and a valid correlation matrix is returned as it is. The
    method is Newton's, on the dual problem (Qi and Sun, 2006).

    Parameters
    ----------
    a : array_like, shape (..., p, p)
    min_eigenvalue : float
        The least eigenvalue of the result. With 0 a repaired matrix is singular, so ask for a
        little more if you will invert it.

    Raises
    ------
    ConvergenceError
        If entries of many millions leave too few digits for the answer.

    Examples
    --------
    >>> nearest_correlation([[1, 1, 0], [1, 1, 1], [0, 1, 1]]).round(4)
    array([[1.    , 0.7607, 0.1573],
           [0.7607, 1.    , 0.7607],
           [0.1573, 0.7607, 1.    ]])
    """
    floor = real_number(min_eigenvalue, "min_eigenvalue")
    return _core.linalg.nearest_correlation(matrix_values(a, "a"), floor, settings(on_error), out)
