"""The covariance of a linear map."""

from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, real_array
from .._inputs._frames import as_frame, own_index_names
from .._inputs._points import named_matrices, read_points
from ._options import OnError, Out, settings


def congruence(
    b: ArrayLike,
    cov: ArrayLike,
    add: ArrayLike | None = None,
    *,
    on_error: OnError = "raise",
    out: Out = None,
) -> FloatArray:
    """b cov bᵀ + add, exactly symmetric: the covariance of b X plus independent noise.

    Parameters
    ----------
    b : array_like, shape (..., k, p)
        A frame's columns are matched to the variables of `cov` by name, and its index to `add`.
    cov : array_like, shape (..., p, p)
    add : array_like, shape (..., k, k), optional
        Both must be symmetric, but need not be semidefinite. Batch axes broadcast.

    Returns
    -------
    ndarray, shape (..., k, k)

    See Also
    --------
    covara.Gaussian.transform : The whole law of b X.

    Examples
    --------
    >>> congruence([[1, 1], [0, 1]], [[2, 0], [0, 1]], add=[[0, 0], [0, 0.5]])
    array([[3. , 1. ],
           [1. , 1.5]])
    """
    matrices, names = named_matrices(cov, "cov")
    if names is None:
        maps = real_array(b, "b")
    else:
        maps = read_points(b, len(names), names, "b", finite=False, extra=False)
    if add is not None:
        add = named_matrices(add, "add", own_index_names(as_frame(b, "b")))[0]
    return _core.linalg.congruence(maps, matrices, add, settings(on_error), out)
