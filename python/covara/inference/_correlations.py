"""Tests of each pair's correlation, or partial correlation."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg, nulls
from .._errors import NotPositiveDefiniteError
from .._immutable import cached_property, read_only
from .._inputs._arguments import EPS, FloatArray, at_index, choice, first_index, probability
from .._inputs._names import names_at, to_frame
from .._inputs._random import Rng, resolve_seed
from .._inputs._types import DataFrame
from .._inputs._variables import Variables, positions
from .._pvalue_text import pvalue_text
from .._samples import Data, DataLike, NanPolicy, read
from ..linalg._options import OnError
from ..nulls._stack import Degrees
from ..simulation._result import Interval
from ._adjust import adjust_pvalues
from ._calibration import Calibration, Plan, Simulated, law_of, plan
from ._checks import require_rows, spread_of, tolerate
from ._fitted import Numbers, ScaledF
from ._permuted_pairs import PermutedPairs
from ._result import TestResult, abridged

_MOST_PRINTED = 15
_pairs, _matrices = _core.inference.pairs_of, _core.inference.matrices_of


class _Pairs(Calibration):
    """P-values of matrices of t statistics, from the law of t²."""

    def __init__(self, t: FloatArray, df: Degrees, alternative: str, wanted: Plan) -> None:
        law = law_of(nulls.HotellingT2, 1, df) if isinstance(df, int) else ScaledF(1, df[..., None])
        method = "exact" if wanted.method == "auto" else wanted.method
        super().__init__(method, law, t, "exact for Gaussian data")
        self.df, self.alternative = df, alternative
        self.plan = (
            replace(wanted, rng=resolve_seed(wanted.rng)) if method == "simulation" else None
        )

    def _member(self, index: tuple[int, ...]) -> tuple[nulls.HotellingT2, None]:
        return nulls.HotellingT2(1, np.asarray(self.df)[index[:-1]]), None

    @cached_property
    def _squares(self) -> Calibration:
        squares = _pairs(self.statistic) ** 2
        if self.plan is None:
            return Calibration(self.method, self.law, squares, self.basis)
        members = self._member if np.ndim(self.df) else None
        return Simulated(self.law, squares, "for Gaussian data", self.plan, members)

    def _toward(self) -> NDArray[np.bool_]:
        """Whether each pair's t has the sign of the alternative."""
        return np.asarray((_pairs(self.statistic) > 0) == (self.alternative == "greater"))

    def pvalue(self) -> FloatArray:
        pvalues = self._squares.pvalue()
        if self.alternative != "two-sided":
            pvalues = np.where(self._toward(), pvalues / 2, 1 - pvalues / 2)
        return _matrices(pvalues, self.statistic.shape[-1])

    def log_pvalue(self) -> FloatArray:
        logs = self._squares.log_pvalue()
        if self.alternative != "two-sided":
            half = logs - math.log(2)
            logs = np.where(self._toward(), half, np.log1p(-np.exp(half)))
        return _matrices(logs, self.statistic.shape[-1])

    def standard_error(self) -> FloatArray | None:
        errors = self._squares.standard_error()
        sides = 1 if self.alternative == "two-sided" else 2
        return None if errors is None else _matrices(errors / sides, self.statistic.shape[-1])

    def words(self) -> str:
        if self.plan is not None:
            return self._squares.words()
        return f"{self.basis}, from Student's t" + f" with {self.df} df" * (np.ndim(self.df) == 0)


class CorrelationResult(TestResult):
    """A `TestResult` whose numbers are matrices over the variables, with NaN on the diagonal.

    ``statistic`` is Student's t, and ``null`` is the law of its square. ``pvalue`` holds each
    pair's own p-value: see `adjusted`. A perfect correlation has an infinite t.

    Attributes
    ----------
    df : int or ndarray
        n - 2, less the rank of the variables given.
    alternative : str
    """

    df: Degrees
    alternative: str
    _labels: Sequence[Hashable]

    def _off_diagonal(self) -> tuple[FloatArray, Numbers]:
        """Each pair's correlation, and the df in a shape that goes with them."""
        t, df = _pairs(self.statistic), self.df if isinstance(self.df, int) else self.df[..., None]
        with np.errstate(invalid="ignore"):
            return np.where(np.isinf(t), np.sign(t), t / np.sqrt(t * t + df)), df

    @cached_property
    def correlation(self) -> FloatArray:
        """The correlations, with unit diagonal."""
        r = _matrices(self._off_diagonal()[0], self.p)
        np.einsum("...ii->...i", r)[...] = 1.0
        return read_only(r)

    def adjusted(self, method: str = "holm") -> FloatArray:
        """The p-values adjusted for all pairs, each counted once. See `adjust_pvalues`."""
        return _matrices(adjust_pvalues(_pairs(self.pvalue), method), self.p)

    def intervals(self, level: float = 0.95) -> Interval:
        """Each correlation's own approximate interval, by Fisher's z. One-sided if the test is."""
        r, df = self._off_diagonal()
        if np.count_nonzero(df < 2):
            raise ValueError("Fisher's interval needs one more row than the test")
        tail = (1 - probability(level, "level")) / (2 if self.alternative == "two-sided" else 1)
        # This is tanh(atanh(r) ± margin), by the addition formula.
        reach = np.tanh(-NormalDist().inv_cdf(tail) / (df - 1) ** 0.5)
        low, high = (r - reach) / (1 - r * reach), (r + reach) / (1 + r * reach)
        if self.alternative == "less":
            low = np.where(np.isnan(r), r, -1.0)
        elif self.alternative == "greater":
            high = np.where(np.isnan(r), r, 1.0)
        return Interval(_matrices(low, self.p), _matrices(high, self.p))

    def to_frame(self, field: str = "pvalue", *, adjust: str | None = None) -> DataFrame:
        """One of the matrices as a pandas frame. With `adjust`, the p-values are `adjusted`."""
        field = choice(field, "field", ("pvalue", "log_pvalue", "correlation", "statistic"))
        if adjust is not None and field != "pvalue":
            raise ValueError(f'adjust applies to the field "pvalue", not to {field!r}')
        values = getattr(self, field) if adjust is None else self.adjusted(adjust)
        return to_frame(values, self._labels, self._labels)

    def _notebook_frame(self) -> DataFrame | None:
        return None if self._stack else self.to_frame()

    @property
    def _stack(self) -> tuple[int, ...]:
        return self.statistic.shape[:-2]

    def _findings(self) -> list[str]:
        first, second = np.triu_indices(self.p, 1)
        order = np.argsort(self.log_pvalue[first, second], kind="stable")
        rows = [("pair", "r", "t", "p-value")]
        for pair in zip(first[order[:_MOST_PRINTED]], second[order[:_MOST_PRINTED]], strict=True):
            label = ", ".join(repr(self._labels[i]) for i in pair)
            numbers = f"{self.correlation[pair]:.4f}", f"{self.statistic[pair]:.4g}"
            rows.append((label, *numbers, pvalue_text(self.log_pvalue[pair])))
        width = max(len(row[0]) for row in rows)
        lines = [f"{label:{width}} {r:>8} {t:>10} {pvalue:>11}" for label, r, t, pvalue in rows]
        if len(order) > _MOST_PRINTED:
            lines.append(f"and {len(order) - _MOST_PRINTED:,} more pairs, with larger p-values")
        return [f"Alternative: {self.alternative}", *lines]

    def _remarks(self) -> list[str]:
        remark = "The p-values are not adjusted for the number of pairs; see adjusted()"
        return [remark] if self.p > 2 else []


def correlation_test(
    x: DataLike,
    *,
    alternative: str = "two-sided",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CorrelationResult:
    """Test that each pair of variables is uncorrelated, by t = r √((n - 2) / (1 - r²)).

    Parameters
    ----------
    x : data
        At least three rows. There may be more variables than rows.
    alternative : {"two-sided", "less", "greater"}
        The sign of the correlation under the alternative.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. ``method="permutation"`` permutes one variable against the other.
        It is studentized, so it also holds in large samples for dependent but uncorrelated ones.

    Returns
    -------
    CorrelationResult
        Matrices of correlations, t statistics and unadjusted p-values.

    See Also
    --------
    partial_correlation_test : The same, given other variables.
    independence_test : One test of all the correlations together.

    Examples
    --------
    >>> result = correlation_test([[1, 2], [2, 1], [3, 5], [4, 6], [5, 5]])
    >>> print(result.correlation[0, 1].round(4), result.pvalue[0, 1].round(4))
    0.8023 0.1024
    """
    return partial_correlation_test(
        x,
        [],
        alternative=alternative,
        method=method,
        draws=draws,
        rng=rng,
        columns=columns,
        nan_policy=nan_policy,
        on_error=on_error,
    )


def partial_correlation_test(
    x: DataLike,
    given: Variables | None = None,
    *,
    alternative: str = "two-sided",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CorrelationResult:
    """Test that each pair of variables is uncorrelated given others.

    Parameters
    ----------
    x : data
    given : names or positions, optional
        The variables to adjust for, which may be collinear. The result covers the others. By
        default each pair is adjusted for all the rest, which needs more rows than variables.
    alternative : {"two-sided", "less", "greater"}
        The sign of the correlation under the alternative.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. ``method="permutation"`` permutes residuals, which is approximate.

    Returns
    -------
    CorrelationResult
        Matrices over the variables that are not `given`.

    See Also
    --------
    covara.linalg.partial_correlation : The partial correlations of a covariance matrix.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(30, cov=[[3, 2, 1], [2, 3, 1], [1, 1, 1]], names=["a", "b", "c"])
    >>> result = partial_correlation_test(sample, given="c")
    >>> print(result.names, result.correlation[0, 1].round(4), result.pvalue[0, 1].round(4))
    ('a', 'b') 0.5 0.0057
    """
    wanted, data = plan(method, draws, rng, permutes=True), read(x, "x", nan_policy, columns)
    alternative = choice(alternative, "alternative", ("two-sided", "less", "greater"))
    (data,) = tolerate([data], on_error)
    fixed = [] if given is None else positions(given, data.p, "given", data.names)
    kept = sorted(set(range(data.p)).difference(fixed)) if fixed else list(range(data.p))
    if len(kept) < 2:
        raise ValueError(
            f"x must have at least two variables{' besides those given' * bool(fixed)}"
        )
    title, hypothesis = "Tests of partial correlation", "each pair of variables is uncorrelated"
    df: Degrees
    noise: Numbers
    if given is None and data.p > 2:
        cov, df = spread_of(data).apply(linalg.partial_correlation), data.n - data.p
        hypothesis, noise = hypothesis + " given all the others", 0.0
    elif fixed:
        cov, df, noise = _adjusted_for(data, fixed, kept)
        hypothesis += " given " + abridged([repr(v) for v in names_at(data.names, fixed) or fixed])
    else:
        require_rows(data, 3)
        noise = max(32 * EPS, data.moments.rtol * 2 / data.p if data.epsilon > EPS else 0.0)
        cov, df, title = data.scratch_cov(), data.n - 2, "Tests of correlation"

    # From here on the matrices hold t.
    least = _core.inference.correlation_statistics(
        cov, [df] if isinstance(df, int) else df.ravel().tolist()
    )
    if least <= (noise if isinstance(noise, float) else noise.max(initial=0)):
        if not fixed and data.on_error == "raise":
            data.moments.require_varying(data.argument)
        elif not fixed:
            cov[(data.moments.cov.diagonal(0, -2, -1) == 0).any(axis=-1)] = np.nan
        _mark_perfect(cov, df, noise)
    calibration: Calibration
    if wanted.method == "permutation":
        variables = kept, None if given is None and data.p > 2 else fixed
        calibration = PermutedPairs(cov, df, alternative, wanted, data, variables)
    else:
        calibration = _Pairs(cov, df, alternative, wanted)
    names = names_at(data.names, kept)
    return CorrelationResult(title, hypothesis, "t", [data], calibration)._set(
        df=df, alternative=alternative, p=len(kept), names=names, _labels=names or kept
    )


def _adjusted_for(
    data: Data, fixed: list[int], kept: list[int]
) -> tuple[FloatArray, Degrees, FloatArray]:
    """The residual covariance, its df, and the share of each variance in it that is noise."""
    require_rows(data, 4)
    cov, rtol = data.moments.cov, data.moments.rtol
    ranks = linalg.rank(cov[..., fixed, :][..., fixed], rtol=rtol)
    most = int(np.max(ranks, initial=0))
    require_rows(data, (len(fixed) if most == data.n - 1 else most) + 3)
    residual = linalg.schur_complement(cov, fixed, rtol=rtol)
    left, whole = residual.diagonal(0, -2, -1), cov.diagonal(0, -2, -1)[..., kept]
    if data.on_error == "nan":
        # `left` is a view of the diagonal, so it becomes NaN too.
        residual[(left == 0).any(axis=-1)] = np.nan
    elif not left.all():
        *index, column = place = first_index(left == 0)
        fault = "is constant" + " given the others: it is collinear with them" * bool(whole[place])
        raise NotPositiveDefiniteError(
            f"{data.label(kept[column])}{at_index(tuple(index))} {fault}; drop it", tuple(index)
        )
    df = data.n - 2 - (most if np.all(ranks == most) else ranks)
    return residual, df, np.fmax(rtol * whole / left, 32 * EPS)[..., None]


def _mark_perfect(t: FloatArray, df: Numbers, noise: Numbers) -> None:
    """Make t infinite where 1 - r² is within the rounding `noise` of either variable."""
    odds = t**2 / np.reshape(df, (*np.shape(df), 1, 1))
    perfect = (1 + odds) * np.maximum(noise, 1e-50) >= 1
    np.copysign(np.inf, t, out=t, where=perfect | perfect.mT)
