"""Eigendecompositions, and functions of the eigenvalues."""

from collections.abc import Callable
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, choice, integer, real_number
from .._inputs._points import matrix_values
from ._options import OnError, Out, matched, settings

Triangle: TypeAlias = Literal["L", "U"] | None
_Result = TypeVar("_Result")


class Eigendecomposition(NamedTuple):
    """Ascending eigenvalues, and their vectors as columns."""

    eigenvalues: FloatArray
    eigenvectors: FloatArray


def _mirrored(matrices: RealArray, triangle: str) -> RealArray:
    """One triangle of each matrix, and its mirror image."""
    upper = choice(triangle, "UPLO", ("l", "u")) == "u"
    if matrices.ndim < 2 or matrices.shape[-2] != matrices.shape[-1]:
        return matrices  # The kernel names the fault in the shape.
    lower = matrices.mT if upper else matrices
    return np.where(np.tri(lower.shape[-1], dtype=bool), lower, lower.mT)


def _of_symmetric(
    kernels: tuple[Callable[..., _Result], Callable[..., _Result]],
    a: ArrayLike,
    b: ArrayLike | None,
    triangle: str | None,
    *options: object,
) -> _Result:
    """The result of the ordinary kernel, or with `b` of the generalised one."""
    if isinstance(b, str) and triangle is None:
        b, triangle = None, b  # NumPy's second argument is the triangle.
    stacks = [matrix_values(a, "a")] if b is None else list(matched(a, b))
    if triangle is not None:
        stacks = [_mirrored(matrices, triangle) for matrices in stacks]
    try:
        return kernels[b is not None](*stacks, *options)
    except ValueError as error:
        if "not symmetric" in str(error):
            error.args = (f'{error}, or pass UPLO="L" or "U" to read one triangle',)
        raise


def eigh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    UPLO: Triangle = None,
    on_error: OnError = "raise",
    rtol: float | None = None,
) -> Eigendecomposition:
    """The eigenvalues, ascending, and the eigenvectors of each symmetric matrix.

    The values are accurate relative to the largest in magnitude. Each vector is a column whose
    largest entry is positive: the first, among near ties.

    Parameters
    ----------
    a : array_like, shape (..., p, p)
    b : array_like, shape (..., p, p), optional
        Positive definite matrices, for the generalised problem a v = λ b v. As in SciPy, the
        vectors are then scaled so that Vᵀ b V = I. Batch axes broadcast, and `rtol` judges `b`.
    UPLO : {"L", "U"}, optional
        Read only the lower or the upper triangle, as NumPy does. By default both are read, and
        an asymmetric matrix is refused. It may also stand in the place of `b`.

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
    kernels = _core.eigen.eigh, _core.eigen.generalized_eigh
    return Eigendecomposition(*_of_symmetric(kernels, a, b, UPLO, settings(on_error, rtol)))


def eigvalsh(
    a: ArrayLike,
    b: ArrayLike | None = None,
    *,
    UPLO: Triangle = None,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """The eigenvalues of each symmetric matrix, ascending. `b` and `UPLO` are as for `eigh`.

    Examples
    --------
    >>> eigvalsh([[0, 2], [2, 0]])
    array([-2.,  2.])
    >>> eigvalsh([[0, 2], [2, 0]], [[4, 0], [0, 1]])
    array([-1.,  1.])
    """
    kernels = _core.eigen.eigvalsh, _core.eigen.generalized_eigvalsh
    return _of_symmetric(kernels, a, b, UPLO, settings(on_error, rtol), out)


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
