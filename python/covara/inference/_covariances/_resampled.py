"""Resampling the data sets that did not pass for Gaussian."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ... import nulls
from ..._immutable import cached_property
from ..._inputs._arguments import FloatArray
from ..._samples import Data
from .._calibration import Calibration, Plan, Simulated
from .._resampling import (
    Budget,
    Permuted,
    Rearrangement,
    ResampledNull,
    rows_of,
)
from ._resampled_nulls import PermutedBlocks, PermutedGroups, WhitenedBootstrap
from ._screen import Findings, Verdict, can_screen, sample_of, screen

# By default, resampling ends when this many draws have reached the statistic (Besag and Clifford,
# 1991), or at a limit that falls as the data grow.
_ENOUGH_BEYOND = 200
_LEAST_DRAWS, _MOST_DRAWS, _MOST_WORK = 399, 4999, 3 * 10**9
# A draw that shuffles every block costs several times as much.
_MOST_BLOCK_DRAWS = 1999


class Resampled(Simulated):
    """Resamples the `chosen` data sets, and leaves the others to the calibration `rest`."""

    def __init__(
        self,
        law: nulls.ScalarLaw,
        rest: Calibration,
        samples: Sequence[Data],
        findings: Findings,
        chosen: NDArray[np.bool_],
        wanted: Plan,
    ) -> None:
        super().__init__(law, rest.statistic, "", wanted)
        self.rest, self.stops_early = rest, not wanted.draws_given
        work = sum(sample.n for sample in samples) * (samples[0].p + 4) ** 2
        most = _MOST_BLOCK_DRAWS if isinstance(law, nulls.Independence) else _MOST_DRAWS
        if self.stops_early:
            self.draws = min(max(_MOST_WORK // work, _LEAST_DRAWS), most)
        self.verdicts, self.jackknifed = findings.verdict[chosen], findings.jackknifed[chosen]
        # These are copies, so later changes to the user's arrays do not reach the p-value.
        self.groups = [
            np.broadcast_to(sample.centered(), (*chosen.shape, sample.n, sample.p))[chosen]
            for sample in samples
        ]
        places = np.where(chosen, np.cumsum(chosen).reshape(chosen.shape) - 1, -1)
        #: For each statistic, its data set's place among the chosen, or -1.
        self.places = np.broadcast_to(places, np.shape(rest.statistic))

    def _null_of(self, place: int) -> ResampledNull:
        groups = [rows[place] for rows in self.groups]
        if isinstance(self.law, nulls.BoxM):
            return PermutedGroups(groups, resistant=self.verdicts[place] != Verdict.LIGHT)
        if isinstance(self.law, nulls.Independence):
            return PermutedBlocks(groups[0], self.law.sizes)
        spherical = isinstance(self.law, nulls.Sphericity)
        # The residuals of several groups have fewer degrees of freedom than their resamples.
        n, p = groups[0].shape
        scale = self.law.mean / nulls.Sphericity(p, n - 1).mean if spherical else 1.0
        return WhitenedBootstrap(groups[0], self.jackknifed[place], spherical, float(scale))

    @property
    def null(self) -> nulls.ScalarLaw | ResampledNull:
        law: nulls.ScalarLaw = self.law
        return law if self.places.ndim else self._null_of(0)

    @cached_property
    def _counts(self) -> tuple[FloatArray, FloatArray]:
        """How many arrangements reach each statistic, and how many have one."""
        reached, counted = np.ones(self.places.shape), np.ones(self.places.shape)
        budget = Budget(self.draws, self.seed, _ENOUGH_BEYOND if self.stops_early else math.inf)
        for index in map(tuple, np.argwhere(self.places >= 0)):
            null = self._null_of(self.places[index])
            reached[index], counted[index] = null.count(float(self.statistic[index]), budget)
        return reached, counted

    @cached_property
    def _pvalue(self) -> FloatArray:
        reached, counted = self._counts
        return self._or_rest(reached / counted, "pvalue")

    def _or_rest(self, own: FloatArray, name: str) -> FloatArray:
        """`own` where a data set is resampled, and elsewhere what the other calibration gives."""
        other = None if (self.places >= 0).all() else getattr(self.rest, name)()
        return np.where(self.places >= 0, own, 0.0 if other is None else other)[()]

    def log_pvalue(self) -> FloatArray:
        reached, counted = self._counts
        return self._or_rest(np.log(reached / counted), "log_pvalue")

    def standard_error(self) -> FloatArray:
        variance = self._pvalue * (1 - self._pvalue) / np.maximum(self._counts[1] - 1, 1)
        return self._or_rest(np.sqrt(variance), "standard_error")

    def is_at_floor(self) -> bool:
        return bool(self._counts[0] == 1)

    def words(self) -> str:
        if self.places.ndim:
            share = f"{np.count_nonzero(self.places >= 0):,} of {math.prod(self.places.shape):,}"
            return f"resampled for {share} data sets; otherwise {self.rest.words()}"
        return f"simulated from {int(self._counts[1]) - 1:,} {self.null!r}"


def permuted(
    law: nulls.ScalarLaw, statistic: FloatArray, samples: Sequence[Data], wanted: Plan
) -> Permuted:
    """Box's M or the test of independence by permutations, whatever the rows look like."""
    centered = [sample_of(rows_of(sample)).centered() for sample in samples]
    sizes, work = [sample.n for sample in samples], (samples[0].p + 4) ** 2
    if isinstance(law, nulls.Independence):
        design = Rearrangement("block_permutations", sizes[0], law.sizes, 4 * work)
        make = partial(PermutedBlocks, sizes=law.sizes)
        return Permuted(statistic, wanted, design, make, *centered)
    design = Rearrangement("permutations", sum(sizes), sizes, work)
    return Permuted(statistic, wanted, design, _permuted_groups, *centered)


def _permuted_groups(*groups: FloatArray) -> PermutedGroups:
    samples = [sample_of(rows) for rows in groups]
    resistant = can_screen(samples, samples[0].p) and screen(samples).verdict >= Verdict.SKEWED
    return PermutedGroups(groups, bool(resistant))


class Either(Calibration):
    """For a stack: the calibration `second` where `mask` is true, and elsewhere `first`."""

    def __init__(self, first: Calibration, second: Calibration, mask: NDArray[np.bool_]) -> None:
        super().__init__(second.method, first.law, first.statistic, second.basis)
        self.first, self.second = first, second
        self.mask = np.broadcast_to(mask, np.shape(first.statistic))

    def pvalue(self) -> FloatArray:
        return np.where(self.mask, self.second.pvalue(), self.first.pvalue())

    def log_pvalue(self) -> FloatArray:
        return np.where(self.mask, self.second.log_pvalue(), self.first.log_pvalue())

    def standard_error(self) -> FloatArray | None:
        first, second = self.first.standard_error(), self.second.standard_error()
        if first is None and second is None:
            return None
        return np.where(self.mask, *(0.0 if own is None else own for own in (second, first)))

    def words(self) -> str:
        share = f"{np.count_nonzero(self.mask):,} of {self.mask.size:,}"
        return f"{self.basis} for {share} data sets; otherwise {self.first.words()}"
