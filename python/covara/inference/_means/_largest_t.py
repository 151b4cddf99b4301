"""A test of the mean for far more variables than rows."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _core, nulls
from ..._immutable import Immutable, cached_property
from ..._inputs._arguments import FloatArray, any_of, first_index, probability
from ..._inputs._names import Named, Names, first_column
from ..._inputs._parameters import batch_shape
from ..._inputs._points import read_points
from ..._inputs._random import Rng, Size, request
from ..._inputs._variables import Grouping, Variables
from ..._samples import Data, DataLike, NanPolicy, read
from ..._samples._rounding import zero_constant_variances
from ...linalg._options import OnError
from ...nulls._stack import written
from ...simulation._result import Interval
from ...simulation._simulate import summarize
from .._calibration import (
    DRAWS,
    Calibration,
    FromLogarithm,
    Plan,
    Simulated,
    law_of,
    plan,
    refuse_exact,
)
from .._checks import blank, defined, require_rows, tolerate
from .._regions import MeanTestResult
from .._resampling import joined
from ._hotelling import hypothesized_mean, two_groups
from ._largest_difference import BonferroniWelch, PermutedWelch
from ._sparse_columns import Columns, split_columns

# By default, the draws times the entries of the data.
_WORK = 10**10


class ResampledMaximum(Immutable):
    """The law of the largest |t| in resamples of centered rows. It has `rvs` only."""

    exact = False
    _centered: FloatArray
    _errors: FloatArray

    def __init__(self, centered: FloatArray, errors: FloatArray) -> None:
        self._set(_centered=centered, _errors=errors)

    @cached_property
    def _resamplers(self) -> list[_core.inference.Resampler]:
        indices = np.ndindex(self._errors.shape[:-1])
        return [_core.inference.Resampler(self._centered[i] / self._errors[i]) for i in indices]

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Draw from the law of each data set; the arguments are those of every ``rvs``."""
        batch = self._errors.shape[:-1]
        shape, seed, start = request(size, rng, start, batch, out)
        draws, sizes = np.empty(shape), shape[: len(shape) - len(batch)]
        for index, resampler in zip(np.ndindex(batch), self._resamplers, strict=True):
            draws[..., *index] = resampler.draw(sizes, seed, start)
        return written(draws[()], out)

    def __reduce__(self) -> tuple[object, ...]:
        return ResampledMaximum, (self._centered, self._errors)

    def __repr__(self) -> str:
        n, p = self._centered.shape[-2:]
        return f"<the largest |t| of {p} variables in resamples of {n} rows>"


def _law_of_data_set(
    law: ResampledMaximum, batch: tuple[int, ...], index: tuple[int, ...]
) -> tuple[ResampledMaximum, None]:
    """The law of one data set of a stack."""
    if not batch:
        return law, None
    centered = np.broadcast_to(law._centered, batch + law._centered.shape[-2:])
    errors = np.broadcast_to(law._errors, batch + law._errors.shape[-1:])
    return ResampledMaximum(centered[index], errors[index]), None


class _Resampled(Simulated):
    """The bootstrap, with sparse columns and the others each held against their own largest |t|.

    The two sets of columns share the level, by Bonferroni's inequality.
    """

    def __init__(self, law: ResampledMaximum, t: FloatArray, wanted: Plan) -> None:
        basis = "by resampling the centered rows, which is approximate"
        members = partial(_law_of_data_set, law, t.shape[:-1])
        super().__init__(law, np.abs(t).max(axis=-1), basis, wanted, members)
        self.t = t

    def _sets(self) -> Iterator[tuple[tuple[int, ...], Columns, ResampledMaximum]]:
        """Each data set's sets of columns, with their laws."""
        for index in defined(self.statistic):
            whole, _ = _law_of_data_set(self.law, self.t.shape[:-1], index)
            centered, errors = whole._centered, whole._errors
            for columns in split_columns(centered, errors):
                law = ResampledMaximum(centered[:, columns.chosen], errors[columns.chosen])
                yield index, columns, law

    @cached_property
    def _pvalue(self) -> FloatArray:
        tails = np.where(np.isnan(self.statistic), np.nan, 1.0)
        for index, columns, law in self._sets():
            point = columns.largest(self.t[index])
            tail = summarize(law, self.draws, None, self.seed, point).pvalue(point)
            reaching = (round(float(tail) * (self.draws + 1)) - 1) / self.draws
            tails[index] = min(tails[index], columns.pvalue(point, reaching))
        return np.asarray((tails * self.draws + 1) / (self.draws + 1))[()]

    def reach(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """How many standard errors each interval extends below and above its estimate."""
        below, above = np.full((2, *self.t.shape), np.nan)
        for index, columns, law in self._sets():
            critical = summarize(law, self.draws, None, self.seed).isf(alpha * columns.share)
            ends = columns.reach(float(critical), alpha)
            below[index][columns.chosen], above[index][columns.chosen] = ends
        return below, above


class _Bonferroni(FromLogarithm):
    """The number of variables times the p-value of Student's t."""

    def log_pvalue(self) -> FloatArray:
        n, p = self.law._centered.shape[-2:]
        least = law_of(nulls.HotellingT2, 1, n - 1).logsf(self.statistic**2)
        return np.minimum(least + math.log(p), 0.0)

    def critical_value(self, alpha: float) -> FloatArray:
        n, p = self.law._centered.shape[-2:]
        return np.sqrt(law_of(nulls.HotellingT2, 1, n - 1).isf(alpha / p))

    def words(self) -> str:
        return self.basis


class Box(Named):
    """The points whose every coordinate lies between `low` and `high`."""

    low: FloatArray
    high: FloatArray

    def __init__(self, ends: Interval, names: Names) -> None:
        self._set(low=ends.low, high=ends.high, names=names)

    def contains(self, x: ArrayLike) -> NDArray[np.bool_] | np.bool_:
        """Whether each point, of shape ``(..., p)``, is inside."""
        points = read_points(x, self.low.shape[-1], self.names, scalar=True)
        batch_shape(x=points.shape[:-1], region=self.low.shape[:-1])
        return ((self.low <= points) & (points <= self.high)).all(axis=-1)

    def _table(self) -> dict[str, FloatArray]:
        return {"low": self.low, "high": self.high}

    def __repr__(self) -> str:
        return f"Box(low={self.low}, high={self.high})"


class MaxMeanResult(MeanTestResult):
    """A `MeanTestResult` whose region is a box.

    Attributes
    ----------
    t : ndarray, shape (..., p)
        Each variable's t statistic.
    """

    t: FloatArray
    #: For two groups, the standard error of each difference.
    _errors: FloatArray

    def intervals(self, level: float = 0.95, combinations: ArrayLike | None = None) -> Interval:
        """Intervals for the variables, which all hold at once with probability near `level`."""
        if combinations is not None:
            raise ValueError("the largest |t| gives intervals for the variables, not combinations")
        alpha = 1 - probability(level, "level")
        errors = self._errors if self.groups else self.null._errors
        if isinstance(self._calibration, _Resampled | PermutedWelch | BonferroniWelch):
            below, above = self._calibration.reach(alpha)
        else:
            below = above = np.asarray(self._calibration.critical_value(alpha))[..., None]
        return Interval(self.estimate - below * errors, self.estimate + above * errors)

    def confidence_region(self, level: float = 0.95) -> Box:
        """The box of the `intervals`."""
        return Box(self.intervals(level), self.names)

    def _findings(self) -> list[str]:
        value, pvalue = super()._findings()
        if np.isnan(self.statistic):
            return [value, pvalue]
        largest = int(np.abs(self.t).argmax())
        return [f"{value}, in column {self.names[largest] if self.names else largest!r}", pvalue]


def max_mean_test(
    x: DataLike,
    mean: ArrayLike = 0,
    *,
    by: Grouping = None,
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> MaxMeanResult:
    """Test that the mean is `mean`, by the largest |t| over the variables.

    It forms no p × p matrix, so there may be far more variables than rows. The p-value comes from
    resampling the centered rows, with each resample studentised anew. It does not assume Gaussian
    data, and is conservative when rows are few. Sparse columns, such as rare counts, are resampled
    apart from the others, so that they cost those little power.

    Parameters
    ----------
    x : data
        Rows, not `Moments`.
    mean : float or array_like, shape (..., p)
        With `by`, the first group's mean less the second's.
    by : column names or positions, or an array of labels, optional
        Splits `x` into two groups, which are compared by Welch's t. The p-value then comes from
        permuting the rows, or from a bootstrap within the groups if those plainly differ in spread.
        ``method="permutation"`` always permutes.
    draws : int, optional
        By default a million. Each costs n p, so once that passes 10,000 there are fewer, down to
        10,000 draws. With `by`, as for any permutation test.
    method, rng, columns, nan_policy, on_error
        See `covara.inference`. The "approximation" is Bonferroni's bound on Student's t.

    Returns
    -------
    MeanTestResult
        With each variable's ``t``, and intervals that hold for all variables at once.

    See Also
    --------
    mean_test : Exact, with more rows than variables.

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((40, 500))
    >>> x[:, 7] += 1.5
    >>> result = max_mean_test(x, draws=2000, rng=0)
    >>> print(result.t.argmax(), result.pvalue < 0.01)
    7 True
    """
    if by is not None:
        groups = two_groups([x], by, nan_policy, columns)
        return _two_groups(groups, mean, plan(method, draws, rng, permutes=True), on_error)
    data = read(x, "x", nan_policy, columns)
    affordable = min(max(_WORK // (data.n * data.p), 10**4), DRAWS)
    wanted = plan(method, affordable if draws is None else draws, rng)
    refuse_exact(wanted, "the largest |t|")
    require_rows(data, 3)
    point, hypothesis = hypothesized_mean(mean, data)
    (data,) = tolerate([data], on_error)
    (centered, errors), _ = _core.inference.center_columns(data.unchecked_rows)
    origin, offset = data.unchecked_rows[..., 0, :].astype(np.float64), centered[..., 0, :]
    estimate = origin - offset
    ordinary = _is_ordinary(data, estimate, errors)
    estimate, errors = _where_ordinary(data, data.argument, ordinary, estimate, errors)
    t = (estimate if point is None else origin - point - offset) / errors
    law = ResampledMaximum(centered, errors)
    calibration: Calibration
    if wanted.method == "approximation":
        basis = "Bonferroni's bound on Student's t, for Gaussian data"
        calibration = _Bonferroni("approximation", law, np.abs(t).max(axis=-1), basis)
    else:
        calibration = _Resampled(law, t, wanted)
    title = "Largest-t test of the mean"
    return MaxMeanResult(title, hypothesis, "max |t|", [data], calibration, estimate=estimate, t=t)


def _two_groups(
    given: list[Data], mean: ArrayLike, wanted: Plan, on_error: OnError
) -> MaxMeanResult:
    refuse_exact(wanted, "the largest |t|")
    for group in given:
        require_rows(group, 2)
    point, hypothesis = hypothesized_mean(mean, given[0])
    groups = tolerate(given, on_error)
    sizes, rows = [group.n for group in groups], joined(groups)
    sides = np.split(rows, sizes[:1], axis=-2)
    first, second = (_core.inference.center_columns(side)[0][1] for side in sides)
    estimate, errors = sides[0].mean(axis=-2) - sides[1].mean(axis=-2), np.hypot(first, second)
    origins = [group.rows[..., 0, :].astype(np.float64) for group in groups]
    one, other = map(_is_ordinary, groups, origins, (first, second))
    ordinary = (one | other) & (errors < np.inf)
    estimate, errors = _where_ordinary(groups[0], "every group", ordinary, estimate, errors)
    t = (estimate if point is None else estimate - point) / errors
    df = 1 / ((first / errors) ** 4 / (sizes[0] - 1) + (second / errors) ** 4 / (sizes[1] - 1))
    if point is not None:
        shares = np.repeat([sizes[1], -sizes[0]], sizes) / sum(sizes)
        rows = rows - shares[:, None] * point[..., None, :]
        # A power of two changes no digit, and keeps the squares of a far `mean` in range.
        rows = np.ldexp(rows, -np.frexp(np.abs(rows).max(axis=-2, keepdims=True))[1])
    return MaxMeanResult(
        "Largest-t test of two means",
        hypothesis.replace("the mean", "the difference between the two groups' means"),
        "max |t|",
        groups,
        BonferroniWelch(t, df)
        if wanted.method == "approximation"
        else PermutedWelch(t, df, wanted, sizes, rows),
        estimate=estimate,
        t=t,
        _errors=errors,
    )


@np.errstate(over="ignore")
def _is_ordinary(data: Data, mean: FloatArray, errors: FloatArray) -> NDArray[np.bool_]:
    """Which columns are finite, and vary by more than their rounding."""
    variances = errors**2 * data.n
    zero_constant_variances(data._rows(), mean, variances)
    return (variances >= 1e-290 * data.n) & (errors < np.inf)


def _where_ordinary(
    data: Data, source: str, ordinary: NDArray[np.bool_], estimate: FloatArray, errors: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """The `estimate` and its `errors`. A column that is not `ordinary` is refused, or gives NaN."""
    if not any_of(~ordinary):
        return estimate, errors
    if data.on_error == "nan":
        failed = ~ordinary.all(axis=-1)
        return blank(estimate, failed, 1), blank(errors, failed, 1)
    *index, column = place = first_index(~ordinary)
    values = data.rows[tuple(index)][:, column]
    fault = "has a variance beyond the range of float64; rescale it"
    if (values == values[0]).all() or 1e-145 <= errors[place] < np.inf:
        fault = "is constant, with zero variance; drop it"
    raise ValueError(f"{first_column(~ordinary, data.names, source)} {fault}")
