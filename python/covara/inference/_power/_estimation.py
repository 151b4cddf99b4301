"""The power at one set of sample sizes: by formula, or simulated as precisely as is asked for."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ... import _core, nulls
from ..._immutable import cached_property
from ..._inputs._arguments import FloatArray
from ..._inputs._random import spawn_seeds
from ..._samples import read_groups
from ...nulls._power import PRECISION, HasPower
from .._calibration import DRAWS, gaussian
from .._calibration import plan as pvalue_plan
from .._checks import known_covariance
from .._hypothesis import HypothesisResult
from .._means._hotelling import mean_test, two_sample_mean_test
from .._means._manova import manova
from .._result import TestResult
from ._plan import Estimate, PlannedTest, Sizes
from ._trials import Trials, is_resampled

# Covariances are the same if they differ by this much, on the correlation scale.
_SAME = 1e-9
# Unless a precision is asked for, trials on rows end after this much of `Trials.work`.
_MOST_WORK = 3e10
_FEWEST_TRIALS = 256
# The share of the standard error that is left to a control variate's mean.
_CONTROL_SHARE = 0.6


def by_formula(
    plan: PlannedTest, result: TestResult | None, precision: float | None
) -> Estimate | None:
    """The power, or None if the statistic has no noncentral law for these populations.

    `result` is the test's on the populations' own moments, so its statistic is the noncentrality.
    """
    if plan.test not in (mean_test, two_sample_mean_test, manova):
        return None
    if result is None or not _share_covariance(plan):
        return None
    law = result.null
    if not isinstance(law, HasPower | nulls.ChiSquare) or np.isnan(result.statistic).any():
        return None
    if isinstance(law, HasPower) and plan.option("equal_cov") is False:
        return None
    if not law.exact and plan.method != "auto":
        return None
    size = plan.alpha if plan.method in ("auto", "exact") else _true_size(law, plan)
    if isinstance(law, nulls.ChiSquare):
        tail = np.vectorize(_core.exact.noncentral_chi_square, otypes=[float])
        value = tail(law.df, result.statistic, law.isf(size))
        return Estimate(value[()], np.zeros_like(value)[()], "exact", "from the noncentral χ²")
    if isinstance(result, HypothesisResult):
        noncentrality = result.roots * result.df_error
    else:
        noncentrality = np.asarray(result.statistic)[..., None]
    value, error = law.power(noncentrality, size, precision=precision, rng=plan.seed)
    if not error.any():
        basis = "from the noncentral F" if noncentrality.any() else "since the means are equal"
        return Estimate(value, error, "exact", basis)
    return Estimate(value, error, "simulation", f"of the noncentral form of {law!r}")


def _share_covariance(plan: PlannedTest) -> bool:
    """Whether the tested variables have one covariance, which is the known one if that is given."""
    expected = [population.expected(2) for population in plan.populations]
    samples = read_groups(expected, None, "raise", plan.option("columns"))
    covs: list[FloatArray] = [sample.moments.cov for sample in samples]
    if plan.option("cov") is not None:
        covs.append(np.asarray(known_covariance(plan.option("cov"), samples[0]), np.float64))
    deviations = np.sqrt(covs[0].diagonal(0, -2, -1))
    allowed = _SAME * deviations[..., None] * deviations[..., None, :]
    return all(np.all(np.abs(cov - covs[0]) <= allowed) for cov in covs[1:])


def _true_size(law: nulls.ScalarLaw, plan: PlannedTest) -> float:
    """How often an approximate or simulated p-value is at most alpha under the null hypothesis."""
    wanted = pvalue_plan(plan.method, plan.option("draws") or DRAWS, plan.seed)
    low, high = -60.0, 30.0
    for _ in range(6):
        logits = np.linspace(low, high, 65)
        levels = 1 / (1 + np.exp(-logits))
        rejected = gaussian(law, law.isf(levels[1:-1]), wanted).pvalue() <= plan.alpha
        low, high = logits[np.count_nonzero(rejected) :][:2]
    return 1 / (1 + math.exp(-low))


@dataclass
class Tally:
    """The mean of independent trials, which come in batches."""

    count: int = 0
    total: FloatArray | float = 0.0
    squares: FloatArray | float = 0.0

    @property
    def mean(self) -> FloatArray:
        return np.asarray(self.total / self.count)

    @property
    def variance(self) -> FloatArray:
        """That of the mean. Trials that all agree still leave the doubt of one that might not."""
        return np.asarray(np.maximum(self.squares - self.total * self.mean, 1.0) / self.count**2)

    def extend(
        self,
        outcomes: Callable[[int, int], FloatArray],
        batch: int,
        precision: float,
        affordable: Callable[[], bool] = lambda: True,
    ) -> None:
        """Add ``outcomes(size, start)`` until the mean has this standard error."""
        while self.count < _FEWEST_TRIALS or (
            np.any(self.variance > precision**2) and affordable()
        ):
            values = outcomes(min(batch, max(self.count, _FEWEST_TRIALS)), self.count)
            self.count += len(values)
            self.total = self.total + values.sum(axis=0)
            self.squares = self.squares + np.square(values).sum(axis=0)


class Estimator:
    """Finds the power at these `sizes`. A finer estimate goes on from the trials of a coarser."""

    def __init__(self, plan: PlannedTest, sizes: Sizes) -> None:
        self.plan, self.sizes = plan, sizes
        self.expected = plan.on_expected(sizes)
        self.tally, self.control_tally = Tally(), Tally()

    @property
    def draws_rows(self) -> bool:
        """Whether the cost of a trial grows with the sample sizes."""
        return self.expected is None or self.plan.screens_rows or is_resampled(self.expected)

    @cached_property
    def trials(self) -> Trials:
        return Trials(self.plan, self.sizes, self.plan.seed, moments=not self.draws_rows)

    @cached_property
    def _cutoff(self) -> FloatArray | None:
        """The Gaussian critical value, if the test screens Gaussian rows and so mostly uses it."""
        if self.expected is None or not self.plan.screens_rows or not self.expected.null.exact:
            return None
        return np.asarray(self.expected.null.isf(self.plan.alpha))

    @cached_property
    def _control(self) -> Trials:
        seed = spawn_seeds(self.plan.seed, len(self.sizes) + 2)[-1]
        return Trials(self.plan, self.sizes, seed, moments=True)

    def estimate(self, coarse: float | None = None) -> Estimate:
        """The power to the plan's precision, or to a `coarse` one."""
        precision = coarse or self.plan.precision
        formula = by_formula(self.plan, self.expected, precision)
        return formula or self._simulate(precision or PRECISION)

    def _simulate(self, precision: float) -> Estimate:
        trials, tally, control = self.trials, self.tally, self.control_tally
        mean, variance, own_precision = np.zeros(()), np.zeros(()), precision
        if self._cutoff is not None:
            # The Gaussian test's power is cheap to find from moments. Costly trials on rows then
            # need only measure how often the real test decides otherwise.
            control.extend(self._beyond_cutoff, self._control.batch, _CONTROL_SHARE * precision)
            mean, variance = control.mean, control.variance
            own_precision = math.sqrt(precision**2 - np.max(variance, initial=0.0))

        def affordable() -> bool:
            return self.plan.precision is not None or trials.work < _MOST_WORK

        tally.extend(self._outcomes, trials.batch, own_precision, affordable)
        value, error = np.clip(mean + tally.mean, 0, 1), np.sqrt(variance + tally.variance)
        basis = f"of {tally.count:,} studies, drawn as {'moments' if trials.moments else 'rows'}"
        if control.count:
            basis += f", and {control.count:,} as moments for a control variate"
        if np.any(tally.variance > own_precision**2):
            basis += "; they are costly, so pass precision= for more"
        return Estimate(value[()], error[()], "simulation", basis)

    def _beyond_cutoff(self, size: int, start: int) -> FloatArray:
        assert self._cutoff is not None
        return np.asarray(self._control.statistics(size, start) > self._cutoff, np.float64)

    def _outcomes(self, size: int, start: int) -> FloatArray:
        rejections, result = self.trials.rejections(size, start)
        return (
            rejections if self._cutoff is None else rejections - (result.statistic > self._cutoff)
        )
