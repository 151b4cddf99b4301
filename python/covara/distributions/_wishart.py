"""The Wishart and inverse Wishart laws."""

from __future__ import annotations

from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError, refusing_overflow
from .._immutable import cached_property, read_only
from .._inputs._arguments import (
    EPS,
    FloatArray,
    RealArray,
    any_of,
    at_first,
    at_index,
    finite_array,
    first_index,
    refuse_first,
)
from .._inputs._names import Named, order_by_name
from .._inputs._parameters import batch_shape, default_rtol, describe, outer
from .._inputs._points import read_matrix
from .._inputs._random import Rng, Size, request
from ._geometry import Geometry, lower_triangular, read_map

# Above this many degrees of freedom, the trace and the log determinant cancel too many digits.
_LARGE_DF = 1e5


class _MatrixLaw(Named):
    """What the two laws share: their parameters, their draws, and the form of their density.

    With A = scale⁻¹ X / df, or scale X⁻¹ / df for the inverse law, the log density is
    -df/2 · (tr A - log det A - p) - (p + 1)/2 · log det X, less a constant.
    """

    _INVERSE: ClassVar[bool]

    df: FloatArray
    p: int
    batch_shape: tuple[int, ...]
    #: `df` as an array, which the kernels take.
    _df: FloatArray
    _geometry: Geometry

    def __init__(self, df: ArrayLike, scale: ArrayLike, *, rtol: float | None = None) -> None:
        if scale is None:
            raise TypeError("scale must be a matrix, not None")
        geometry = Geometry.read(None, scale, ("loc", "scale"), None, rtol, not self._INVERSE)
        self._define(finite_array(df, "df").copy(), geometry)

    def _define(self, df: FloatArray, geometry: Geometry) -> Self:
        shown = read_only(df)[()]
        batch = self._checked_batch_shape(shown, geometry.rank)
        p, names = geometry.p, geometry.names
        return self._set(df=shown, _df=df, p=p, names=names, batch_shape=batch, _geometry=geometry)

    @property
    def scale(self) -> FloatArray:
        """The scale matrix."""
        return read_only(self._geometry.matrix)

    def _table(self) -> FloatArray:
        return self.scale

    def _checked_batch_shape(self, df: FloatArray, rank: FloatArray) -> tuple[int, ...]:
        try:
            invalid = (df <= rank - 1) | (df <= 0)
        except ValueError:
            raise ValueError(
                f"df of shape {df.shape} does not broadcast with scale's batch shape {rank.shape}"
            ) from None
        if any_of(invalid) and not self._INVERSE:
            invalid &= (df <= 0) | (df != np.floor(df))
        if any_of(invalid):
            limit = max(np.broadcast_to(rank, invalid.shape)[first_index(invalid)] - 1, 0)
            rule = f"rank(scale) - 1 = {limit:g} or a positive integer"
            rule = f"p - 1 = {limit:g}" if self._INVERSE else rule
            refuse_first(invalid, f"df must be above {rule}, but is", df, "g")
        return invalid.shape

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
            self._df, self._geometry.factor, self._INVERSE, bool(cholesky), wanted, out
        )

    def logpdf(self, x: ArrayLike, *, cholesky: bool = False) -> FloatArray:
        """The log density at matrices of shape ``(..., p, p)``; -inf at indefinite ones.

        With `cholesky`, `x` holds their lower triangular factors, and the density is still that
        of the matrices. This reaches matrices that are too near singular to be stored.
        """
        self._require_density("density")
        matrices, names = read_matrix(x, None if cholesky else self.names, "x")
        order = order_by_name(self.names, names, "the law")
        if order is not None:
            # A factor is triangular only in its own order, so the law takes on that order.
            law = object.__new__(type(self))._define(self._df, self._geometry.marginal(order))
            return law.logpdf(matrices, cholesky=True)
        if matrices.shape[-1] != self.p:
            wanted = f"(..., {self.p}, {self.p})"
            raise ValueError(f"x must have shape {wanted}, but has shape {matrices.shape}")
        batch_shape(law=self.batch_shape, x=matrices.shape[:-2])
        if cholesky:
            return self._logpdf_of_factors(_checked_factors(matrices))[()]
        df, p = self.df, self.p
        # The density vanishes towards singular matrices only if df > p + 1. An inverse Wishart
        # draw can round to a singular matrix where the density is far from 0.
        vanishes = not (self._INVERSE or any_of(df <= p + 1))
        weights = self._geometry.matrix if self._INVERSE else self._geometry.precision
        as_given = (False, default_rtol(p, EPS))
        try:
            logdet, trace = _core.laws.logdet_and_trace(
                matrices, weights, self._INVERSE, vanishes, as_given
            )
        except NotPositiveDefiniteError as error:
            raise NotPositiveDefiniteError(
                f"x{at_index(error.index)} is singular to working precision, so its density "
                "cannot be found; pass its factor with cholesky=True, as rvs gives it",
                error.index,
            ) from None
        if any_of(df > _LARGE_DF):
            outside = trace == np.inf
            factors = linalg.cholesky(
                np.where(outside[..., None, None], np.eye(p), matrices), rtol=0.0
            )
            return np.where(outside, -np.inf, self._logpdf_of_factors(factors))[()]
        values, trace = logdet[()] * (((-df if self._INVERSE else df) - p - 1) / 2), trace[()]
        trace *= -0.5
        values += trace
        values += self._log_normalizer
        return values

    def pdf(self, x: ArrayLike, *, cholesky: bool = False) -> FloatArray:
        """The density at matrices of shape ``(..., p, p)``."""
        return np.exp(self.logpdf(x, cholesky=cholesky))

    def _logpdf_of_factors(self, factors: FloatArray) -> FloatArray:
        own, p, df = self._geometry.factor, self.p, self._df
        below, above = (factors, own) if self._INVERSE else (own, factors)
        # The rows of `quotient` are the columns of a lower triangular factor of df A.
        quotient = _core.laws.whiten(np.zeros(p), below[..., None, :, :], False, above.mT, False)[0]
        logs = [np.log(np.diagonal(f, axis1=-2, axis2=-1)) for f in (below, above)]
        diagonal = np.einsum("...ii->...i", quotient)
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            excess = diagonal**2 / df[..., None] - 1
            log_ratio = 2 * (logs[1] - logs[0]) - np.log(df)[..., None]
            log_ratio = np.where(np.abs(excess) < 0.5, np.log1p(excess), log_ratio)
            diagonal[...] = 0
            squares = np.einsum("...ij,...ij->...", quotient, quotient)
            misfit = squares + df * (excess - log_ratio).sum(axis=-1)
        logdet = 2 * logs[0 if self._INVERSE else 1].sum(axis=-1)
        values = -(np.where(np.isnan(misfit), np.inf, misfit) + (p + 1) * logdet) / 2
        return np.asarray(values - self._log_constant)

    def _require_density(self, wanted: str) -> None:
        if self._geometry.singular or any_of(self.df <= self.p - 1):
            singular = (self.df <= self.p - 1) | (self._geometry.rank < self.p)
            raise ValueError(
                f"the law{at_first(singular)} has no {wanted}: its draws are "
                f"singular, since scale is singular or df is at most p - 1 = {self.p - 1}"
            )

    @cached_property
    def _log_normalizer(self) -> FloatArray:
        """The terms of the log density that do not depend on X."""
        df, p, logdet = self.df, self.p, self._geometry.logdet
        terms: FloatArray = p - p * np.log(df) + (logdet if self._INVERSE else -logdet)
        return df / 2 * terms - self._log_constant

    @cached_property
    def _log_constant(self) -> FloatArray:
        """log Γ_p(a) - p a log a + p a, for a = df/2."""
        return _core.laws.wishart_constants(self._df, self.p)[0][()]

    @cached_property
    def entropy(self) -> FloatArray:
        """The differential entropy, in nats."""
        self._require_density("entropy")
        df, p = self.df, self.p
        constant, mean_logdet_a = (c[()] for c in _core.laws.wishart_constants(self._df, p))
        standard = mean_logdet_a + p * np.log(df)
        mean_logdet = self._geometry.logdet + (-standard if self._INVERSE else standard)
        return read_only(((p + 1) * mean_logdet - df * mean_logdet_a) / 2 + constant)  # type: ignore[no-any-return]

    def _require_df(self, short: NDArray[np.bool_], moment: str, rule: str) -> FloatArray:
        """df, with axes for a matrix, unless it is too `short` for the `moment` to exist."""
        message = f"the {moment} does not exist: it needs df {rule}, but df is"
        refuse_first(short, message, self.df, "g")
        return self._by_matrix(self.df)

    @staticmethod
    def _by_matrix(values: FloatArray) -> FloatArray:
        return values[..., None, None] if values.ndim else values

    @property
    def _diagonal_products(self) -> FloatArray:
        return outer(self.scale.diagonal(0, -2, -1))

    def __repr__(self) -> str:
        df = f"{self.df:g}" if self._df.ndim == 0 else f"<{self._df.size} values>"
        return f"{type(self).__name__}(df={df}, {describe(self.p, self.names, self.batch_shape)})"


def _checked_factors(x: RealArray) -> FloatArray:
    factors = np.require(lower_triangular(x, "x"), requirements=["C", "A"])
    bad = np.diagonal(factors, axis1=-2, axis2=-1) <= 0
    if bad.any():
        *index, j = first_index(bad)
        raise ValueError(
            f"x{at_index(index)} must have a positive diagonal to be a Cholesky factor, "
            f"but entry ({j}, {j}) is {factors[(*index, j, j)]:g}"
        )
    return factors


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

    See Also
    --------
    InverseWishart : The law of the inverse.
    Gaussian.moments : Sample means and covariances, drawn together.

    Examples
    --------
    >>> Wishart(5, [[2, 1], [1, 3]]).rvs(1000, rng=0).shape
    (1000, 2, 2)
    """

    _INVERSE = False

    @cached_property
    @refusing_overflow
    def mean(self) -> FloatArray:
        """df · scale."""
        return read_only(self._by_matrix(self.df) * self.scale)

    @cached_property
    @refusing_overflow
    def mode(self) -> FloatArray:
        """(df - p - 1) · scale."""
        self._require_density("mode")
        df = self._require_df(self.df < self.p + 1, "mode", f"≥ p + 1 = {self.p + 1}")
        return read_only((df - self.p - 1) * self.scale)

    @cached_property
    @refusing_overflow
    def var(self) -> FloatArray:
        """The variance of each entry."""
        return read_only(self._by_matrix(self.df) * (self.scale**2 + self._diagonal_products))

    @cached_property
    def cov(self) -> FloatArray:
        """The covariance of vec W, of shape ``(..., p², p²)``."""
        return read_only(_core.laws.fourth_moments(self.scale, self._df, np.zeros(())))

    def transform(self, b: ArrayLike) -> Wishart:
        """The law of B W Bᵀ, for `b` of shape ``(..., k, p)`` or ``(p,)``."""
        matrix, names = read_map(b, self._geometry, None)
        batch_shape(law=self.batch_shape, b=matrix.shape[:-2])
        geometry = self._geometry.transform(matrix, None, names)
        return object.__new__(Wishart)._define(self._df, geometry)

    def __add__(self, other: Wishart) -> Wishart:
        """The law of the sum of independent matrices. The scales must be equal."""
        if not isinstance(other, Wishart):
            return NotImplemented
        batch_shape(law=self.batch_shape, other=other.batch_shape)
        own, theirs = self._geometry, other._geometry.in_order_of(self._geometry)
        unequal = own.matrix != theirs.matrix
        if any_of(unequal):
            rtol = max(own.rtol, theirs.rtol, own.input_rtol, theirs.input_rtol)
            unequal = np.abs(own.matrix - theirs.matrix) > rtol * outer(own.deviations)
        if any_of(unequal):
            raise ValueError(
                f"the scales differ{at_index(first_index(unequal)[:-2])}, "
                "so the sum is not a Wishart law"
            )
        df = np.asarray(self.df + other.df)
        if unequal.shape[:-2] != own.batch_shape:
            df = df + np.zeros(unequal.shape[:-2])
        return object.__new__(Wishart)._define(df, own)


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

    @cached_property
    @refusing_overflow
    def mean(self) -> FloatArray:
        """scale / (df - p - 1)."""
        df = self._require_df(self.df <= self.p + 1, "mean", f"> p + 1 = {self.p + 1}")
        return read_only(self.scale / (df - self.p - 1))

    @cached_property
    @refusing_overflow
    def mode(self) -> FloatArray:
        """scale / (df + p + 1)."""
        return read_only(self.scale / (self._by_matrix(self.df) + self.p + 1))

    def _weights_of_products(self, moment: str) -> tuple[FloatArray, FloatArray]:
        """Those of Ψ_ik Ψ_jl + Ψ_il Ψ_jk and of Ψ_ij Ψ_kl in cov(X_ij, X_kl)."""
        self._require_df(self.df <= self.p + 3, moment, f"> p + 3 = {self.p + 3}")
        m = self.df - self.p
        paired = 1 / m / (m - 1) / (m - 3)
        return paired, 2 * paired / (m - 1)

    @cached_property
    @refusing_overflow
    def var(self) -> FloatArray:
        """The variance of each entry."""
        paired, plain = map(self._by_matrix, self._weights_of_products("variance"))
        return read_only((paired + plain) * self.scale**2 + paired * self._diagonal_products)

    @cached_property
    def cov(self) -> FloatArray:
        """The covariance of vec X, of shape ``(..., p², p²)``."""
        paired, plain = map(np.asarray, self._weights_of_products("covariance"))
        return read_only(_core.laws.fourth_moments(self.scale, paired, plain))
