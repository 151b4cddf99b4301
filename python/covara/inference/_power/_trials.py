"""Runs of a test on simulated samples."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._inputs._arguments import FloatArray, float_array
from ..._inputs._parameters import batch_shape
from ..._inputs._random import spawn_seeds
from .._calibration import DRAWS, Simulated
from .._checks import stacked_rows
from .._correlations import CorrelationResult
from .._resampling import Permuted
from .._result import TestResult
from ._plan import PlannedTest, Sizes

# The numbers in a batch of samples, and the samples in one whose p-values are resampled.
_BATCH_NUMBERS, _RESAMPLED_BATCH = 1 << 19, 256
# The most numbers in the rows of one trial, unless a precision is asked for.
_MOST_NUMBERS = 10**7
# The resamples at each stage, in multiples of 1 / alpha.
_STAGES = (5, 40, 320)
# So few arrangements are all tried at once.
_MOST_ENUMERATED = 4096
# Resampling ends once the count is this many standard deviations from alpha's.
_CLEAR = 2.2
# The work that a resampled data set takes before its first resample.
_SETUP_WORK = 1.5e5


class Trials:
    """Numbered runs of a test at some sample sizes, on rows or on their `moments`.

    `work` counts their cost in rough nanoseconds. A clock would make results differ between runs.
    """

    def __init__(self, plan: PlannedTest, sizes: Sizes, seed: int, moments: bool) -> None:
        self.plan, self.sizes, self.moments, self.work = plan, sizes, moments, 0.0
        *self.seeds, self.resampling_seed = spawn_seeds(seed, len(sizes) + 1)
        shapes = [one.shape(n) for one, n in zip(plan.populations, sizes, strict=True)]
        self.batches = [shape[:-2] for shape in shapes]
        self.stack = batch_shape(**{f"laws[{i}]": batch for i, batch in enumerate(self.batches)})
        self.p = shapes[0][-1]
        if plan.joins and len(widths := {shape[-1] for shape in shapes}) > 1:
            raise ValueError(f"the laws must have the same variables, but have {sorted(widths)}")
        if not moments and self._numbers > _MOST_NUMBERS and plan.precision is None:
            gaussian = ', or assume="gaussian"' * (plan.screens_rows and plan.is_gaussian)
            raise ValueError(
                f"the power of {plan.name} needs simulated rows here, and {sum(sizes):,} of them "
                f"are too many (the limit is {_MOST_NUMBERS // self.p:,}); pass precision= to go "
                f"on all the same{gaussian}"
            )
        # A sample that happens to be singular is not rejected.
        tolerant = "on_error" in plan.parameters and "on_error" not in plan.options
        self.changes = {"on_error": "nan"} if tolerant else {}
        self.resamples = (self._probe() or plan.screens_rows) and not moments

    @property
    def _numbers(self) -> int:
        """How many make the samples of one run."""
        return self.p * (self.p * len(self.sizes) if self.moments else sum(self.sizes))

    @property
    def batch(self) -> int:
        """How many trials to run at once."""
        fitting = _BATCH_NUMBERS // (self._numbers * max(math.prod(self.stack), 1))
        return min(max(fitting, 1), _RESAMPLED_BATCH if self.resamples else 1 << 15)

    def _probe(self) -> bool:
        """Let the test refuse what it cannot take, and tell whether it resamples each data set."""
        result = self._run(self._samples(1, 0))
        shape = np.shape(result.statistic if self.plan.is_ours else _pvalues(result))
        expected = (1, *self.stack)
        pairs = 2 * isinstance(result, CorrelationResult) * self.plan.is_ours
        if shape[: len(shape) - pairs if self.plan.is_ours else len(expected)] != expected:
            raise ValueError(
                f"test must give a p-value for each data set, but for a stack of shape {expected} "
                f"gave shape {shape}; the laws may be stacks, but not the test's options"
            )
        if self.changes and np.isnan(result.statistic).all():
            # If every sample is singular, the test should say why.
            samples = self._samples(min(max(_BATCH_NUMBERS // self._numbers, 1), 256), 0)
            if np.isnan(self._run(samples).statistic).all():
                self._run(samples, on_error="raise")
        return self.plan.is_ours and is_resampled(result)

    def _samples(self, size: int, start: int) -> list[Any]:
        samples = []
        parts = zip(self.plan.populations, self.sizes, self.seeds, self.batches, strict=True)
        for population, n, seed, batch in parts:
            drawn = (population.moments if self.moments else population.rows)(n, size, seed, start)
            missing = len(self.stack) - len(batch)
            samples.append(drawn[:, *[None] * missing] if missing else drawn)
        if not self.moments:
            self.work += size * math.prod(self.stack) * self._numbers * (3 + self.p / 4)
        return samples

    def _run(self, samples: Sequence[Any], **changes: object) -> TestResult:
        if self.plan.joins:
            samples = [self.plan.populations[0].labelled(stacked_rows(samples))]
            changes["by"] = np.repeat(np.arange(len(self.sizes)), self.sizes)
        elif self.plan.is_ours and not self.moments:
            pairs = zip(self.plan.populations, samples, strict=True)
            samples = [population.labelled(rows) for population, rows in pairs]
        return self.plan.run(samples, **(self.changes | changes))

    def statistics(self, size: int, start: int) -> FloatArray:
        """Those of so many trials, from number `start` on."""
        return np.asarray(self._run(self._samples(size, start)).statistic)

    def rejections(self, size: int, start: int) -> tuple[FloatArray, TestResult]:
        """1 for each of these trials that rejects and 0 for the others, and the test's result."""
        samples = self._samples(size, start)
        result = self._run(samples)
        if self.resamples and is_resampled(result):
            pvalues = self._in_stages(samples, result, start)
        else:
            pvalues = _pvalues(result)
            if self.plan.is_ours and result.method == "simulation":
                self.work += (self.plan.option("draws") or DRAWS) * 10 * self.p
        rejected = (pvalues <= self.plan.alpha).astype(np.float64)
        if isinstance(result, CorrelationResult) and result.p > 2:
            np.einsum("...ii->...i", rejected)[...] = np.nan
        return rejected, result

    def _in_stages(self, samples: list[FloatArray], whole: TestResult, start: int) -> FloatArray:
        """The p-values of `whole`, from only as many draws as tell their side of alpha."""
        calibration = whole._calibration
        if isinstance(calibration, Permuted):
            permutes, (draws, seed, _) = True, calibration.budget
        else:
            assert isinstance(calibration, Simulated)
            permutes, draws, seed = False, calibration.draws, calibration.seed
        # An enumerated p-value is exact, and one near alpha would be misjudged from a few draws.
        is_short = seed is None and draws <= _MOST_ENUMERATED
        pairs = (whole.p, whole.p) if isinstance(whole, CorrelationResult) and whole.p > 2 else ()
        axes = tuple(range(1, 1 + len(pairs)))
        alpha, shape = self.plan.alpha, (len(samples[0]), *self.stack)
        flat = [
            np.broadcast_to(rows, shape + rows.shape[-2:]).reshape(-1, *rows.shape[-2:])
            for rows in samples
        ]
        pvalues, undecided = np.empty((len(flat[0]), *pairs)), np.arange(len(flat[0]))
        for stage, multiple in enumerate(_STAGES):
            count = draws if is_short else min(math.ceil(multiple / min(alpha, 0.05)) - 1, draws)
            # A seed for each batch keeps the luck of one short stream from adding up.
            seed = self.resampling_seed ^ (len(_STAGES) * start + stage)
            shortened = {"draws": count, "rng": seed} if count < draws else {}
            result = self._run([rows[undecided] for rows in flat], **shortened)
            pvalues[undecided] = found = _pvalues(result)
            errors = None if permutes else result.standard_error
            resampled = np.full(len(found), permutes) if errors is None else errors > 0
            each = _SETUP_WORK + count * self._numbers * (1 + self.p / 8)
            self.work += np.count_nonzero(resampled) * each
            excess = found * (count + 1) - 1 - alpha * count
            unclear = np.abs(excess) < _CLEAR * math.sqrt(count * alpha * (1 - alpha))
            undecided = undecided[resampled & unclear.any(axis=axes)]
            if count == draws or not undecided.size:
                break
        return pvalues.reshape(shape + pairs)


def is_resampled(result: TestResult) -> bool:
    """Whether data sets are resampled one by one, and not held against one simulated law."""
    calibration = result._calibration
    if type(calibration) is Simulated:
        return calibration.resampling is not None
    return isinstance(calibration, Simulated | Permuted)


def _pvalues(result: object) -> FloatArray:
    """Those of a test's result, or the result itself. One pair of variables has just one."""
    pvalues = float_array(getattr(result, "pvalue", result), "the p-values that test returns")
    if np.any(outside := (pvalues < 0) | (pvalues > 1)):
        raise ValueError(f"test must return p-values, from 0 to 1, but gave {pvalues[outside][0]}")
    is_one_pair = isinstance(result, CorrelationResult) and result.p == 2
    return pvalues[..., 0, 1] if is_one_pair else pvalues
