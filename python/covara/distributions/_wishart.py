"""The Wishart and inverse Wishart laws."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import FloatArray, at_index, finite_array, first_index, real_array
from .._immutable import Immutable
from .._random import Rng, Size, request
from ..linalg._options import settings


class _MatrixLaw(Immutable):
    """What the two laws share: their parameters, and drawing by Bartlett's decomposition."""

    _INVERSE: ClassVar[bool]

    df: FloatArray
    scale: FloatArray
    p: int
    batch_shape: tuple[int, ...]
    _df: FloatArray
    _factor: FloatArray
    _rank: FloatArray

    def __init__(self, df: ArrayLike, scale: ArrayLike, *, rtol: float | None = None) -> None:
        dfs = finite_array(df, "df").copy()
        matrices = real_array(scale, "scale")
        if matrices.ndim == 0:
            matrices = matrices.reshape(1, 1)
        options = settings("raise", rtol)
        factor, rank = _core.linalg.factor_and_rank(matrices, "scale", not self._INVERSE, options)
        if factor.shape[-1] == 0:
            raise ValueError("scale must have at least one row")
        self._set(
            df=dfs[()],
            scale=np.array(matrices, dtype=np.float64),
            p=factor.shape[-1],
            batch_shape=self._checked_batch_shape(dfs, rank),
            _df=dfs,
            _factor=factor,
            _rank=rank,
        )

    def _checked_batch_shape(self, df: FloatArray, rank: FloatArray) -> tuple[int, ...]:
        try:
            invalid = (df <= rank - 1) | (df <= 0)
        except ValueError:
            raise ValueError(
                f"df of shape {df.shape} does not broadcast with scale's batch shape {rank.shape}"
            ) from None
        if invalid.any() and not self._INVERSE:
            invalid &= (df <= 0) | (df != np.floor(df))
        if invalid.any():
            index = first_index(invalid)
            value, limit = (np.broadcast_to(a, invalid.shape)[index] for a in (df, rank - 1))
            rule = "p - 1" if self._INVERSE else "rank(scale) - 1"
            alternative = "" if self._INVERSE else " or a positive integer"
            raise ValueError(
                f"df must be above {rule} = {max(limit, 0):g}{alternative}, "
                f"but is {value:g}{at_index(index)}"
            )
        return tuple(invalid.shape)

    def rvs(
        self,
        size: Size = None,
        *,
        rng: Rng = None,
        start: int = 0,
        out: FloatArray | None = None,
        cholesky: bool = False,
    ) -> FloatArray:
        """Random matrices, of shape ``size + batch_shape + (p, p)``.

        Parameters
        ----------
        size : int or tuple of int, optional
        rng : int, SeedSequence or Generator, optional
        start : int
            The number of the first draw. A draw depends only on the seed, the parameters and its
            number, so shards of one run can be drawn anywhere.
        out : ndarray, optional
            A float64 array of the result's shape, which is filled and returned.
        cholesky : bool
            Give each draw's lower triangular factor in its place. Near ``df = p - 1`` the factor
            holds a last pivot that rounding would erase from the matrix.
        """
        wanted = request(size, rng, start, (*self.batch_shape, self.p, self.p), out)
        return _core.wishart.sample(
            self._df, self._factor, self._INVERSE, bool(cholesky), wanted, out
        )

    def __repr__(self) -> str:
        df = f"{self.df:g}" if self._df.ndim == 0 else f"<{self._df.size} values>"
        batch = f", batch_shape={self.batch_shape}" if self.batch_shape else ""
        return f"{type(self).__name__}(df={df}, p={self.p}{batch})"


class Wishart(_MatrixLaw):
    """The law of XᵀX for `df` independent Gaussian rows with covariance `scale`.

    Parameters
    ----------
    df : array_like, shape (...)
        Any real number above rank(scale) - 1, or a smaller positive integer, which gives
        singular draws.
    scale : array_like, shape (..., p, p)
        Positive semidefinite. The mean is ``df * scale``.
    rtol : float, optional
        When `scale` counts as singular; see `covara.linalg`.

    Examples
    --------
    >>> Wishart(5, [[2, 1], [1, 3]]).rvs(1000, rng=0).shape
    (1000, 2, 2)
    """

    _INVERSE = False


class InverseWishart(_MatrixLaw):
    """The law of the inverse of a Wishart(df, scale⁻¹) matrix.

    Parameters
    ----------
    df : array_like, shape (...)
        Any real number above p - 1.
    scale : array_like, shape (..., p, p)
        Positive definite.
    rtol : float, optional
        When `scale` counts as singular; see `covara.linalg`.

    Examples
    --------
    >>> InverseWishart([4, 9], [[2, 1], [1, 3]]).rvs(10, rng=0).shape
    (10, 2, 2, 2)
    """

    _INVERSE = True
