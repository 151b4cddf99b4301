"""Reading counts, order statistics and moments off a summary."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arguments import FloatArray
from ._native import Summary


class Counts:
    """The draws as a staircase. Within a bin they are taken to be evenly spread."""

    def __init__(self, summary: Summary) -> None:
        parts = summary.to_parts()
        # An empty bin at infinity gives every x a bin at or after it.
        self.lows, self.highs = (np.append(ends, np.inf) for ends in summary.bounds())
        self.counts = np.append(parts["counts"].astype(np.int64), 0)
        self.before = np.cumsum(self.counts) - self.counts
        self.points = parts["points"]
        self.before_class = np.append(0, np.cumsum(parts["point_counts"].astype(np.int64)))
        self.draws = summary.draws()
        self.least, self.greatest = float(self.lows[0]), float(self.highs[-2])
        self.centre = Fraction(parts["centre"])
        self.sums = [
            Fraction(sum(digit << 32 * place for place, digit in enumerate(digits)), 2**1074)
            for digits in parts["sums"].reshape(2, -1).tolist()
        ]

    def _classify(self, x: FloatArray) -> NDArray[np.intp]:
        """Even for x between the exact points, and odd at one."""
        return np.searchsorted(self.points, x, "left") + np.searchsorted(self.points, x, "right")

    def _bin(self, x: FloatArray) -> Any:
        return np.searchsorted(self.highs[:-1], x, "right")

    def _within_points(self, count: Any, x: FloatArray) -> Any:
        kind = self._classify(x)
        return np.clip(count, self.before_class[kind + kind % 2], self.before_class[kind + 1])

    def up_to(self, x: FloatArray) -> Any:
        """How many draws are at or below `x`."""
        index = self._bin(x)
        low, high = self.lows[index], self.highs[index]
        with np.errstate(all="ignore"):
            share = np.where(low < x, (x - low) / (high - low), 0.0)
        return self._within_points(self.before[index] + share * self.counts[index], x)

    def up_to_bounds(self, x: FloatArray) -> tuple[Any, Any]:
        """Whole numbers about `up_to`. They span a bin that stands out, as it may hide an atom."""
        index, estimate = self._bin(x), self.up_to(x)
        count, before = self.counts[index], self.before[index]
        beside = np.maximum(self.counts[index - 1], self.counts.take(index + 1, mode="clip"))
        lumpy = (self.lows[index] <= x) & (count > 4 * beside + 30)
        fewest = np.where(lumpy, before, np.floor(estimate))
        most = np.where(lumpy, before + count, np.ceil(estimate))
        return self._within_points(fewest, x), self._within_points(most, x)

    def surely_below(self, x: FloatArray) -> Any:
        """How many draws are known to be below `x`."""
        in_bins = self.before[np.searchsorted(self.highs, x, "left")]
        return np.maximum(in_bins, self.before_class[self._classify(x)])

    def order_statistic(self, rank: Any) -> Any:
        """The draw of this rank, where the smallest has rank 1."""
        index = np.searchsorted(self.before, rank, "left") - 1
        low, high = self.lows[index], self.highs[index]
        share = (rank - self.before[index] - 0.5) / self.counts[index]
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
