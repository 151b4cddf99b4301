"""Where the draws of a summary lie: in its bins, and within them as far as its sample tells."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np

from .._arguments import FloatArray

#: Two draws are as good as tied if they are closer than this share of their bin.
_NEAR = 1 / 256
#: Ties are looked for in so many stretches of the sample.
_STRETCHES = 64


class Bins:
    """Ascending closed intervals, and the number of draws in each."""

    def __init__(self, lows: FloatArray, highs: FloatArray, counts: Any) -> None:
        # An empty bin at infinity gives every x a bin at or after it.
        self.lows, self.highs = np.append(lows, np.inf), np.append(highs, np.inf)
        # No draw is -0, and a bin that ended there would seem to reach 0.
        self.highs[(self.highs == 0) & np.signbit(self.highs)] = np.nextafter(0, -1)
        self.counts = np.append(counts.astype(np.int64), 0)
        self.before = np.cumsum(self.counts) - self.counts

    def find(self, x: FloatArray) -> Any:
        """The first bin that reaches `x`."""
        return np.searchsorted(self.highs, x, "left")

    def share(self, index: Any, x: FloatArray) -> FloatArray:
        """How much of the bin's width lies below `x`."""
        low, high = self.lows[index], self.highs[index]
        with np.errstate(all="ignore"):
            return np.where(low < x, (x - low) / (high - low), 0.0)

    def up_to(self, x: FloatArray) -> Any:
        """How many draws are at or below `x`, if each bin is evenly filled."""
        index = np.searchsorted(self.highs[:-1], x, "right")
        return self.before[index] + self.share(index, x) * self.counts[index]

    @cached_property
    def floats(self) -> FloatArray:
        """About how many numbers each bin can hold."""
        with np.errstate(all="ignore"):
            count = (self.highs - self.lows) / np.abs(np.spacing(self.lows)) + 1
        return np.where(self.lows < self.highs, count, 1.0)

    @cached_property
    def expected(self) -> FloatArray:
        """Each bin's count at the density of the bin before it, and at that of the bin after."""
        guesses = np.tile(self.counts.astype(float), (2, 1))
        with np.errstate(all="ignore"):
            widths, counts = (self.highs - self.lows)[:-1], self.counts[:-1]
            guesses[0, 1:-1] = counts[:-1] * (widths[1:] / widths[:-1])
            guesses[1, :-2] = counts[1:] * (widths[:-1] / widths[1:])
        return np.where(np.isfinite(guesses) & (self.floats > 1), guesses, self.counts)

    @cached_property
    def lumps(self) -> Any:
        """The draws that a bin holds beyond its background, where chance cannot explain them."""
        excess = self.counts - self.expected.min(axis=0)
        plain = excess < np.maximum(6 * np.sqrt(2 * self.counts - excess), 0.1 * self.counts)
        return np.where(plain, 0, excess).astype(np.int64)

    def refined(self, sample: FloatArray) -> Bins:
        """The same draws, with each lump placed where the sorted `sample` shows it."""
        values, repeats = np.unique(sample[self.lumps[self.find(sample)] > 0], return_counts=True)
        owners = self.find(values)

        def per_bin(weights: Any) -> Any:
            return np.bincount(owners, weights, len(self.counts))[owners]

        # Beside an atom, about as many single draws as the background explains are just that.
        background = (self.counts - self.lumps)[owners] * (len(sample) / self.before[-1])
        alone = per_bin(repeats == 1) <= background + 4 * np.sqrt(background) + 1
        weights = np.where((repeats == 1) & alone, 0, repeats)
        masses = (self.lumps[owners] * (weights / per_bin(weights).clip(1))).astype(np.int64)
        values, owners, masses = (array[masses > 0] for array in (values, owners, masses))
        if not len(values):
            return self

        even = self.counts - np.bincount(owners, masses, len(self.counts)).astype(np.int64)
        after = np.nextafter(values, self.highs[owners])
        lows = np.unique(np.concatenate([self.lows[:-1], values, after]))
        index = self.find(lows)
        before = (
            (np.cumsum(even) - even)[index]
            + np.rint(even[index] * self.share(index, lows)).astype(np.int64)
            + np.append(0, np.cumsum(masses))[np.searchsorted(values, lows)]
        )
        highs = np.minimum(self.highs[index], np.append(np.nextafter(lows[1:], -np.inf), np.inf))
        counts = np.diff(before, append=self.before[-1])
        return Bins(lows[counts > 0], highs[counts > 0], counts[counts > 0])

    def hide_ties(self, sample: FloatArray) -> bool:
        """Whether the sorted `sample` has more near ties than evenly filled bins would give."""
        index = self.find(sample)
        pairs = (index[1:] == index[:-1]) & ((self.floats > 1) & (self.lumps == 0))[index[1:]]
        near = pairs & (np.diff(self.share(index, sample)) < _NEAR)
        chance = pairs * np.bincount(index)[index[1:]] * _NEAR
        stretch = np.arange(len(pairs)) * _STRETCHES // len(pairs)
        found, expected = np.bincount(stretch, near), np.bincount(stretch, chance)
        found, expected = np.append(found, found.sum()), np.append(expected, expected.sum())
        return bool((found > expected + 6 * np.sqrt(expected) + 3).any())
