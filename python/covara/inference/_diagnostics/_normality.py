"""Tests of multivariate normality."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ... import _core, linalg
from ..._immutable import cached_property
from ..._inputs._arguments import FloatArray, choice
from ..._inputs._random import Rng, Size, request
from ..._inputs._variables import Grouping, Variables
from ..._samples import DataLike, NanPolicy, read_groups
from ...linalg._options import OnError
from .._calibration import Simulated, plan
from .._checks import blank, counted, pooled, require_pooled_rows, spread_of, tolerate
from .._result import TestResult, abridged

_TITLES_AND_SYMBOLS = {
    "henze-zirkler": ("Henze and Zirkler's test of normality", "HZ"),
    "skewness": ("Mardia's test of skewness", "b1"),
    "kurtosis": ("Mardia's test of kurtosis, two-sided", "b2"),
}
# With one less than a round number of draws, the usual levels are attained exactly.
_DRAWS = (19_999, 9_999, 4_999, 1_999, 999, 399, 199)
_NANOSECONDS, _BATCH = 2e9, 1 << 20
# Henze and Zirkler's statistic costs n² a draw, and by this size its law depends only on β.
_MOST_SIMULATED_ROWS, _LARGE_GROUP = 5000, 500
# With more variables that statistic differs from 1 by little more than rounding.
_MOST_SMOOTHED_VARIABLES = 80


@dataclass(frozen=True, repr=False)
class NormalityNull:
    """The law of a statistic of normality for Gaussian rows, each less its group's mean."""

    statistic: str
    sizes: tuple[int, ...]
    p: int
    #: Henze and Zirkler's β.
    smoothing: float

    @property
    def _kernel(self) -> _core.diagnostics.NormalityStatistic:
        return _core.diagnostics.NormalityStatistic(self.statistic, self.smoothing)

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> FloatArray:
        """Draw the statistic."""
        return self._kernel.sample(self.sizes, self.p, request(size, rng, start, ()))[()]

    def __repr__(self) -> str:
        return f"{abridged(self.sizes)} rows of {counted(self.p, 'variable')}"


class UpperTail(Simulated):
    """Counts the draws itself, since the pilot run of `simulate` can outlast them all."""

    def _upper_tail(self) -> FloatArray:
        reached = np.ones(np.shape(self.statistic))
        for start in range(0, self.draws, _BATCH):
            count = min(_BATCH, self.draws - start)
            values = np.sort(self.law.rvs(count, rng=self.seed, start=start))
            reached += count - values.searchsorted(self.statistic)
        return blank(reached / (self.draws + 1), np.isnan(self.statistic))

    @cached_property
    def _pvalue(self) -> FloatArray:
        return self._upper_tail()


class TwoSided(UpperTail):
    """Twice the smaller of the two tails."""

    @cached_property
    def _pvalue(self) -> FloatArray:
        upper = self._upper_tail()
        lower = 1 - upper + 1 / (self.draws + 1)
        return np.asarray(np.minimum(2 * np.minimum(upper, lower), 1))[()]

    def standard_error(self) -> FloatArray:
        return np.sqrt(self._pvalue * (2 - self._pvalue) / self.draws)

    def is_at_floor(self) -> bool:
        return bool(self._pvalue * (self.draws + 1) < 3)


def normality_test(
    x: DataLike,
    statistic: str = "henze-zirkler",
    by: Grouping = None,
    *,
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> TestResult:
    """Test whether the rows come from a Gaussian law, of any mean and covariance.

    Let zᵢ be the rows, whitened by their mean and their covariance with divisor n. Mardia's (1970)
    skewness is b₁ = Σᵢⱼ (zᵢᵀzⱼ)³ / n², and his kurtosis is b₂ = Σᵢ |zᵢ|⁴ / n. Henze and Zirkler's
    (1990) statistic is a distance between the characteristic functions of the zᵢ and of the
    standard Gaussian. The law of each depends only on the numbers of rows and variables, and is
    simulated, so the test keeps its level in small samples.

    Parameters
    ----------
    x : data
        Rows, at least two more than variables.
    statistic : {"henze-zirkler", "skewness", "kurtosis"}
        The first detects any departure, given enough rows, and takes up to 80 variables. The
        kurtosis test is two-sided.
    by : column names of `x`, or an array of labels, optional
        Tests the residuals from the groups' means, which are taken to share one covariance.
    draws : int, optional
        By default from 19,999 for a small sample down to 199 for a large one. Fewer draws keep
        the level, but make the p-value coarser.
    rng, columns, nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    TestResult
        Its ``standard_error`` is the Monte Carlo error of the p-value.

    See Also
    --------
    outliers : Which rows do not fit.
    covara.plot.qq

    Examples
    --------
    >>> import covara
    >>> skewed = np.random.default_rng(0).exponential(size=(40, 3))
    >>> print(covara.normality_test(skewed).pvalue < 0.001)
    True
    """
    statistic = choice(statistic, "statistic", tuple(_TITLES_AND_SYMBOLS))
    groups = tolerate(read_groups([x], by, nan_policy, columns, ["x"]), on_error)
    sizes, p = tuple(group.n for group in groups), groups[0].p
    # With one row fewer, every sample has the same whitened rows, up to a rotation.
    require_pooled_rows(groups, p, spare=1)
    spread = spread_of(groups[0]) if len(groups) == 1 else pooled(groups)[0]
    failed = np.isnan(spread.apply(linalg.logdet))
    n, basis = sum(sizes), "for Gaussian data"
    law = NormalityNull(statistic, sizes, p, (n * (2 * p + 1) / 4) ** (1 / (p + 4)) / 2**0.5)
    if statistic == "henze-zirkler" and p > _MOST_SMOOTHED_VARIABLES:
        raise ValueError(
            f"Henze and Zirkler's statistic takes at most {_MOST_SMOOTHED_VARIABLES} variables, "
            f'but x has {p}; use statistic="skewness" or "kurtosis"'
        )
    if statistic == "henze-zirkler" and n > max(_MOST_SIMULATED_ROWS, _LARGE_GROUP * len(sizes)):
        law = replace(law, sizes=(_MOST_SIMULATED_ROWS,))
        basis += f", with the smoothing of {n:,} rows"
    if draws is None:
        affordable = _NANOSECONDS / law._kernel.cost(sum(law.sizes), p)
        draws = next((count for count in _DRAWS if count <= affordable), _DRAWS[-1])
    wanted = plan("simulation", draws, rng)

    residuals = np.concatenate([group.centered() for group in groups], axis=-2)
    values = blank(law._kernel.of(residuals), failed)
    calibration = (TwoSided if statistic == "kurtosis" else UpperTail)(law, values, basis, wanted)
    hypothesis = "the rows are Gaussian"
    if len(groups) > 1:
        hypothesis += " within each group, with one covariance matrix"
    title, symbol = _TITLES_AND_SYMBOLS[statistic]
    return TestResult(title, hypothesis, symbol, groups, calibration)
