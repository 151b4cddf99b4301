"""Eigendecompositions, and functions of the eigenvalues."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, choice, integer, real_number
from .._inputs._points import matrix_values
from ._options import OnError, Out, settings

Triangle: TypeAlias = Literal["L", "U"] | None
_Result = TypeVar("_Result")


class Eigendecomposition(NamedTuple):
    """Ascending eigenvalues, and their unit vectors as columns."""

    eigenvalues: FloatArray
    eigenvectors: FloatArray


def _of_symmetric(
    kernel: Callable[[RealArray], _Result], a: ArrayLike, triangle: Triangle
) -> _Result:
    """A kernel's result for the matrices, or for one of their triangles and its mirror image."""
    matrices = matrix_values(a, "a")
    if triangle is not None:
        upper = choice(triangle, "UPLO", ("l", "u")) == "u"
        if matrices.ndim >= 2 and matrices.shape[-2] == matrices.shape[-1]:
            lower = matrices.mT if upper else matrices
            matrices = np.where(np.tri(lower.shape[-1], dtype=bool), lower, lower.mT)
    try:
        return kernel(matrices)
    except ValueError as error:
        if "not symmetric" in str(error):
            error.args = (f'{error}, or pass UPLO="L" or "U" to read one triangle',)
        raise


def eigh(a: ArrayLike, UPLO: Triangle = None, *, on_error: OnError = "raise") -> Eigendecomposition:
    """The eigenvalues, ascending, and the eigenvectors of each symmetric matrix.

    The values are accurate relative to the largest in magnitude. Each vector is a column whose
    largest entry is positive: the first, among near ties.

    Parameters
    ----------
    a : array_like, shape (..., p, p)
    UPLO : {"L", "U"}, optional
        Read only the lower or the upper triangle, as NumPy does. By default both are read, and
        an asymmetric matrix is refused.

    Returns
    -------
    eigenvalues : ndarray, shape (..., p)
    eigenvectors : ndarray, shape (..., p, p)

    See Also
    --------
    eigvalsh : The values alone, which is quicker.

    Examples
    --------
    >>> values, vectors = eigh([[2, 1], [1, 2]])
    >>> values
    array([1., 3.])
    >>> vectors.round(3)
    array([[ 0.707,  0.707],
           [-0.707,  0.707]])
    """
    options = settings(on_error)
    return Eigendecomposition(*_of_symmetric(lambda a: _core.eigen.eigh(a, options), a, UPLO))


def eigvalsh(
    a: ArrayLike, UPLO: Triangle = None, *, on_error: OnError = "raise", out: Out = None
) -> FloatArray:
    """The eigenvalues of each symmetric matrix, ascending. `UPLO` is as for `eigh`.

    Examples
    --------
    >>> eigvalsh([[0, 2], [2, 0]])
    array([-2.,  2.])
    """
    options = settings(on_error)
    return _of_symmetric(lambda a: _core.eigen.eigvalsh(a, options, out), a, UPLO)


def power(
    cov: ArrayLike,
    t: float,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """Σ λ^t u uᵀ over the positive eigenvalues of each semidefinite matrix.

    How many are positive is the `rank`, which does not depend on units. Eigenvalues that are
    tiny only because of the variables' units are found to full relative accuracy.

    Examples
    --------
    >>> power([[5, 4], [4, 5]], 0.5)
    array([[2., 1.],
           [1., 2.]])
    """
    options = settings(on_error, rtol)
    return _core.eigen.power(matrix_values(cov, "cov"), real_number(t, "t"), options, out)


def pinv(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The Moore-Penrose pseudoinverse of each semidefinite matrix: its `power` -1.

    Examples
    --------
    >>> pinv([[1, 2], [2, 4]])
    array([[0.04, 0.08],
           [0.08, 0.16]])
    """
    return _core.eigen.power(matrix_values(cov, "cov"), -1.0, settings(on_error, rtol), out)


def projector(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The orthogonal projector onto the range of each semidefinite matrix: its `power` 0.

    Examples
    --------
    >>> projector([[1, 2], [2, 4]])
    array([[0.2, 0.4],
           [0.4, 0.8]])
    """
    return _core.eigen.power(matrix_values(cov, "cov"), 0.0, settings(on_error, rtol), out)


def low_rank(
    cov: ArrayLike,
    k: int,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The nearest matrix of rank at most `k`: each semidefinite matrix's `k` largest components.

    If eigenvalue `k` is tied with the next, it is one of several that are equally near.

    Examples
    --------
    >>> low_rank([[2, 1], [1, 2]], 1)
    array([[1.5, 1.5],
           [1.5, 1.5]])
    """
    return _core.eigen.low_rank(
        matrix_values(cov, "cov"), integer(k, "k"), settings(on_error, rtol), out
    )
