"""The multivariate t law."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._errors import ConvergenceError, NotPositiveDefiniteError
from .._immutable import cached_property
from .._inputs._arguments import (
    FloatArray,
    RealArray,
    any_of,
    at_first,
    first_index,
    float_array,
    refuse_first,
)
from .._inputs._names import Names, first_column
from .._inputs._parameters import symmetric_copy
from .._inputs._random import Request
from .._inputs._variables import Variables
from .._samples import DataLike, NanPolicy, read
from ._geometry import Geometry
from ._rectangles import RectangleLaw
from ._vector import ScaledLaw

# With this many degrees of freedom the formulas give the Gaussian's values to the last digit,
# out to 1e90 standard deviations. Draws need far fewer.
_AS_GOOD_AS_INFINITE, _ENOUGH_FOR_DRAWS = 1e200, 1e30


class StudentT(ScaledLaw, RectangleLaw):
    """The law of loc + Z √(df / χ²(df)), where Z is Gaussian with covariance `scale`.

    Parameters
    ----------
    df : array_like, shape (...)
        Positive. Infinity gives the Gaussian.
    loc : array_like, shape (..., p), optional
    scale : array_like, shape (..., p, p), optional
        Positive semidefinite. The covariance is ``scale * df / (df - 2)``.
    names, rtol
        As for `Gaussian`.

    Examples
    --------
    >>> law = StudentT(6, [0, 0], [[2, 1], [1, 2]])
    >>> law.var, float(law.kurtosis)
    (array([3., 3.]), 1.0)
    >>> law.condition([0], [1.5])
    StudentT(df=7, p=1)
    """

    #: A NumPy scalar if there is only one.
    _df: FloatArray
    _PARAMETERS = ("_df",)

    def __init__(
        self,
        df: ArrayLike,
        loc: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        *,
        names: Iterable[Hashable] | None = None,
        rtol: float | None = None,
    ) -> None:
        dfs = _checked_df(df)
        self._place(Geometry.read(loc, scale, ("loc", "scale"), names, rtol), _df=dfs)

    @classmethod
    def fit(
        cls,
        x: DataLike,
        df: float | None = None,
        *,
        columns: Variables | None = None,
        nan_policy: NanPolicy = "raise",
    ) -> StudentT:
        """The maximum likelihood law for data of shape ``(..., n, p)``.

        Unless `df` is given it is estimated too, and is infinite if no t law fits better than
        the Gaussian.

        Raises
        ------
        ConvergenceError
            If the likelihood has no maximum, as when many rows are tied.

        Examples
        --------
        >>> x = StudentT(4, [0, 0]).rvs(20_000, rng=0)
        >>> print(StudentT.fit(x).df.round())
        4.0
        """
        fixed = None if df is None else _checked_df(df)
        if fixed is not None and fixed.ndim:
            raise TypeError(f"df must be one number, not an array of shape {fixed.shape}")
        data = read(x, "x", nan_policy, columns)
        moments, rows = data.moments, data.rows
        if data.n < data.p + 2:
            raise ValueError(
                f"a fit of {data.p} variables needs at least {data.p + 2} rows, but x has {data.n}"
            )
        moments.require_varying("x")
        if Geometry(moments.mean, moments.cov, None, moments.rtol).singular:
            _require_full_rank(np.asarray(rows, np.float64), data.names, moments.rtol)
        center, factor, dfs = _core.laws.fit_student(rows, None if fixed is None else float(fixed))
        if np.isnan(dfs).any():
            raise ConvergenceError(
                f"the likelihood of x{at_first(np.isnan(dfs))} has no maximum: "
                "too many rows are tied or lie in one subspace for so few degrees of freedom; "
                "fix a larger df"
            )
        geometry = Geometry(center, symmetric_copy(factor @ factor.mT), data.names, moments.rtol)
        law = object.__new__(cls)
        return law._place(geometry, _df=_checked_df(dfs), n=data.n, omitted=data.omitted)

    @cached_property
    def df(self) -> FloatArray:
        """The degrees of freedom."""
        return self._stacked(np.where(self._df < _AS_GOOD_AS_INFINITE, self._df, np.inf))

    def _require_df_above(self, limit: int, moment: str) -> None:
        message = f"the {moment} does not exist: it needs df > {limit}, but df is"
        refuse_first(self._df <= limit, message, self._df, "g")

    def _require_mean(self) -> None:
        self._require_df_above(1, "mean")

    def _inflation(self) -> FloatArray:
        self._require_df_above(2, "covariance")
        return self._df / (self._df - 2)

    @cached_property
    def kurtosis(self) -> FloatArray:
        """κ = 2 / (df - 4)."""
        self._require_df_above(4, "kurtosis")
        return self._stacked(2 / (self.df - 4))

    @cached_property
    def _peak_and_entropy(self) -> tuple[FloatArray, FloatArray]:
        rank, half = np.asarray(self._geometry.dimension), self._geometry.logdet / 2
        peak, entropy = _core.laws.student_constants(np.asarray(self._df), rank)
        return peak[()] - half, entropy[()] + half

    @cached_property
    def entropy(self) -> FloatArray:
        """The differential entropy on the support, in nats."""
        return self._stacked(self._peak_and_entropy[1])

    def _logpdf(self, points: RealArray) -> FloatArray:
        geometry = self._geometry
        distances, inside = geometry.locate(points, True)
        values, is_finite = _core.laws.student_decay(np.asarray(distances), np.asarray(self._df))
        if not is_finite:
            # Tails this heavy reach points whose squared distance overflows.
            gaps = (points - geometry.center) * 1e-200
            near = geometry.centered.locate(gaps, True)[0]
            with np.errstate(divide="ignore"):
                far = np.log(near) - np.log(self._df) + 400 * np.log(10)
            values = np.where(values == np.inf, far, values)
        values = values[()]
        values *= (self._df + geometry.rank) / -2
        values += self._peak_and_entropy[0]
        return values if inside is True else np.where(inside, values, -np.inf)[()]

    def _radial(self, wanted: Request, each: tuple[int, ...]) -> tuple[FloatArray, None]:
        return np.asarray(np.minimum(self._df, _ENOUGH_FOR_DRAWS)), None

    def _conditional(self, given: list[int], values: RealArray) -> StudentT:
        rest, known = self._geometry.condition(given, values), self._geometry.marginal(given)
        df = self._df + known.rank
        widening = (self._df + known.distances(values)) / df
        if any_of(widening == np.inf):
            raise ValueError("values are so far out that the scale is beyond the range of float64")
        return self._like(rest.scaled(widening), _df=df)

    def _summary(self) -> str:
        if self._df.ndim:
            return f"df=<{self._df.size} values>, "
        return f"df={self._df if self._df < _AS_GOOD_AS_INFINITE else np.inf:g}, "


def _checked_df(df: ArrayLike) -> FloatArray:
    dfs = float_array(df, "df")[()]
    refuse_first((dfs <= 0) | (dfs != dfs), "df must be positive, but is", dfs, "g")
    refuse_first(dfs < 1e-300, "df must be at least 1e-300, but is", dfs, "g")
    return np.minimum(dfs, _AS_GOOD_AS_INFINITE)


def _require_full_rank(rows: FloatArray, names: Names, rtol: float) -> None:
    """Refuses collinear variables. Rows are shortened first, so that no outlier fakes that."""
    deviations = rows - np.median(rows, axis=-2, keepdims=True)
    spread = np.median(np.abs(deviations), axis=-2, keepdims=True)
    standard = deviations / np.where(spread > 0, spread, np.abs(deviations).mean(-2, keepdims=True))
    gaps = standard - np.take_along_axis(
        standard, np.abs(standard).max(axis=-1, keepdims=True).argmin(axis=-2, keepdims=True), -2
    )
    gaps /= np.maximum(np.abs(gaps).max(axis=-1, keepdims=True), 1)
    geometry = Geometry(np.zeros(gaps.shape[-1]), gaps.mT @ gaps, names, rtol)
    if geometry.singular:
        dependent = geometry.factor.diagonal(0, -2, -1) == 0
        fault = "is a linear combination of the other columns; drop it"
        message = f"{first_column(dependent, names, 'x')} {fault}"
        raise NotPositiveDefiniteError(message, first_index(dependent)[:-1])
