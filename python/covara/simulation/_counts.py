"""Reading counts, order statistics and moments off a summary."""

from __future__ import annotations

from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import FloatArray
from ._bins import Bins
from ._native import Summary


class Counts:
    """The draws as a staircase."""

    def __init__(self, summary: Summary) -> None:
        parts = summary.to_parts()
        self.draws, self.smooth = summary.draws(), parts["smooth"]
        self.sample = np.sort(parts["sample"])
        if len(self.sample) == self.draws:
            values, counts = np.unique(self.sample, return_counts=True)
            self.bins = Bins(values, values, counts)
        else:
            self.bins = Bins(*summary.bounds(), parts["counts"])
        self.points = parts["points"]
        self.before_class = np.append(0, np.cumsum(parts["point_counts"].astype(np.int64)))
        self.least, self.greatest = float(self.bins.lows[0]), float(self.bins.highs[-2])
        self.centre = Fraction(parts["centre"])
        self.sums = [
            Fraction(sum(digit << 32 * place for place, digit in enumerate(digits)), 2**1074)
            for digits in parts["sums"].reshape(2, -1).tolist()
        ]

    @cached_property
    def refined(self) -> Bins:
        return self.bins if self.smooth else self.bins.refined(self.sample)

    @cached_property
    def evenly_filled(self) -> bool:
        return self.smooth or not self.bins.hide_ties(self.sample)

    def _classify(self, x: FloatArray) -> NDArray[np.intp]:
        """Even for x between the exact points, and odd at one."""
        return np.searchsorted(self.points, x, "left") + np.searchsorted(self.points, x, "right")

    def _within_points(self, count: Any, x: FloatArray) -> Any:
        kind = self._classify(x)
        return np.clip(count, self.before_class[kind + kind % 2], self.before_class[kind + 1])

    def up_to(self, x: FloatArray) -> Any:
        """How many draws are at or below `x`."""
        return self._within_points(self.refined.up_to(x), x)

    def up_to_bounds(self, x: FloatArray) -> tuple[Any, Any]:
        """Whole numbers about `up_to`. They span a bin that holds a lump."""
        bins, estimate = self.bins, self.up_to(x)
        index = bins.find(x)
        lumpy = not self.smooth and (bins.lows[index] <= x) & (bins.lumps[index] > 0)
        fewest = np.where(lumpy, bins.before[index], np.floor(estimate))
        most = np.where(lumpy, bins.before[index] + bins.counts[index], np.ceil(estimate))
        return self._within_points(fewest, x), self._within_points(most, x)

    def surely_below(self, x: FloatArray) -> Any:
        """A lower bound on how many draws are below `x`."""
        bins, index = self.bins, self.bins.find(x)
        before, count, share = bins.before[index], bins.counts[index], bins.share(index, x)
        error = np.sqrt((before + count) * (1 - before / self.draws))
        # In a long run one bin outweighs a fifth of a standard error. If it is evenly filled, the
        # count below x misses its mean by 3.5 √count with a chance under 1e-10 (Hoeffding).
        heavy = (count > 0.19 * error) & (count > 16) & (share > 0)
        if heavy.any() and self.evenly_filled:
            margin = np.maximum(3.5 * np.sqrt(count), 0.125 * error)
            if not self.smooth:
                excess = count - bins.expected[:, index].mean(axis=0)
                margin = np.maximum(margin, excess * share + 2.5 * np.sqrt(count))
                heavy &= bins.lumps[index] == 0
            inside = np.floor(count * (share - 2 / bins.floats[index]) - margin)
            before = before + np.where(heavy, np.maximum(inside, 0), 0)
        return np.maximum(before, self.before_class[self._classify(x)])

    def order_statistic(self, rank: Any) -> Any:
        """The draw of this rank, where the smallest has rank 1."""
        bins = self.refined
        index = np.searchsorted(bins.before, rank, "left") - 1
        low, high = bins.lows[index], bins.highs[index]
        share = (rank - bins.before[index] - 0.5) / bins.counts[index]
        with np.errstate(all="ignore"):
            value = np.where(low < high, low + share * (high - low), low)
        kind = np.searchsorted(self.before_class, rank, "left") - 1
        fences = np.concatenate([[-np.inf], self.points, [np.inf]])
        return np.clip(value, fences[(kind + 1) // 2], fences[kind // 2 + 1])

    def mean(self) -> float:
        if self.least == -np.inf and self.greatest == np.inf:
            raise ValueError("the mean does not exist: the statistic was both inf and -inf")
        infinite = [end for end in (self.least, self.greatest) if np.isinf(end)]
        return infinite[0] if infinite else float(self.sums[0] / self.draws)

    def variance(self) -> float:
        if np.isinf([self.least, self.greatest]).any():
            raise ValueError("the variance does not exist: the statistic was infinite")
        if self.least == self.greatest:
            return 0.0
        exact = self.sums[1] / self.draws - (self.sums[0] / self.draws - self.centre) ** 2
        try:
            return max(float(exact), 0.0)
        except OverflowError:
            return np.inf
