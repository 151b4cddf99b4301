"""Inverses and Schur complements."""

from typing import Literal, NamedTuple, overload

from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, choice
from .._inputs._points import matrix_values
from .._inputs._variables import Variables
from ._options import OnError, Out, settings, with_block


class BlockPrecision(NamedTuple):
    """The blocks of an inverse; block ba is the transpose of `ab`."""

    aa: FloatArray
    ab: FloatArray
    bb: FloatArray


class Regression(NamedTuple):
    """The best linear predictor of some variables from the others."""

    coefficients: FloatArray
    residual_cov: FloatArray


def precision(
    cov: ArrayLike, *, on_error: OnError = "raise", rtol: float | None = None, out: Out = None
) -> FloatArray:
    """The inverse of each positive definite matrix, exactly symmetric.

    Raises
    ------
    NotPositiveDefiniteError
        If a matrix is singular or indefinite. `pinv` takes singular ones.

    See Also
    --------
    solve : cov⁻¹ x, without the inverse.

    Examples
    --------
    >>> precision([[2, 1], [1, 1]])
    array([[ 1., -1.],
           [-1.,  2.]])
    """
    return _core.linalg.precision(matrix_values(cov, "cov"), settings(on_error, rtol), out)


def schur_complement(
    cov: ArrayLike,
    given: Variables,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> FloatArray:
    """Σ_aa - Σ_ab Σ_bb⁺ Σ_ba: the covariance of the other variables, in their order, given b.

    The given block may be singular. A variable that it determines gets a row of exact zeros.
    The given block and the result's diagonal are checked for definiteness. With the default
    `rtol`, negative eigenvalues that come from rounding are removed where a law would refuse them.
    Positive ones stay, so for the rank of a singular conditional law use `Gaussian.condition`.

    Parameters
    ----------
    cov : array_like, shape (..., p, p)
    given : positions in any order, a slice, a mask, or names if `cov` is a frame

    Returns
    -------
    ndarray, shape (..., rest, rest)

    See Also
    --------
    regression : The coefficients too.
    covara.Gaussian.condition : The whole conditional law.

    Examples
    --------
    >>> schur_complement([[2, 1, 1], [1, 1, 1], [1, 1, 1]], given=[1, 2])
    array([[1.]])
    """
    return _core.linalg.schur_complement(
        *with_block(cov, given, "given"), settings(on_error, rtol), out
    )


def regression(
    cov: ArrayLike, given: Variables, *, on_error: OnError = "raise", rtol: float | None = None
) -> Regression:
    """The coefficients Σ_ab Σ_bb⁺ of the other variables on those given, and what is left.

    With a singular given block the pseudoinverse is taken on the correlation scale, so that the
    coefficients follow the variables' units.

    Returns
    -------
    coefficients : ndarray, shape (..., rest, given)
        The columns are in the order of `given`.
    residual_cov : ndarray, shape (..., rest, rest)
        The `schur_complement`.

    Examples
    --------
    >>> regression([[4, 2], [2, 3]], given=[0])
    Regression(coefficients=array([[0.5]]), residual_cov=array([[2.]]))
    """
    return Regression(
        *_core.linalg.regression(*with_block(cov, given, "given"), settings(on_error, rtol))
    )


@overload
def block_precision(
    cov: ArrayLike,
    block: Variables,
    which: Literal["all"] = ...,
    *,
    on_error: OnError = ...,
    rtol: float | None = ...,
) -> BlockPrecision: ...
@overload
def block_precision(
    cov: ArrayLike,
    block: Variables,
    which: Literal["aa", "ab", "bb"],
    *,
    on_error: OnError = ...,
    rtol: float | None = ...,
    out: Out = ...,
) -> FloatArray: ...
def block_precision(
    cov: ArrayLike,
    block: Variables,
    which: str = "all",
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
    out: Out = None,
) -> BlockPrecision | FloatArray:
    """Blocks of the inverse, where a is `block` in the order given and b is the rest.

    Parameters
    ----------
    cov : array_like, shape (..., p, p)
    block : positions in any order, a slice, a mask, or names if `cov` is a frame
    which : {"all", "aa", "ab", "bb"}
        All three blocks as a named tuple, or one as an array. "aa" and "bb" do only their own
        share of the work.

    Examples
    --------
    >>> block_precision([[2, 1], [1, 1]], [1], which="aa")
    array([[2.]])
    """
    matrices, a = with_block(cov, block, "block")
    options = settings(on_error, rtol)
    which = choice(which, "which", ("all", "aa", "ab", "bb"))
    if which != "all":
        return _core.linalg.precision_block(matrices, a, which, options, out)
    if out is not None:
        raise TypeError('out takes one array, so which must be "aa", "ab" or "bb"')
    return BlockPrecision(*_core.linalg.block_precision(matrices, a, options))
