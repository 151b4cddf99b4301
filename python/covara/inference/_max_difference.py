"""The largest of many two-sample t statistics, and the ways to its p-value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from .. import _core
from .._inputs._arguments import FloatArray
from ._calibration import Calibration, Plan
from ._fitted import ScaledF
from ._permutation import Design, Permuted
from ._resampled import ResampledNull

# The variables that are permuted together, so that their sums stay in the cache.
_TILE = 256
# Spreads plainly differ beyond so many standard errors.
_PLAINLY = 4.0


class _Tile(ResampledNull):
    """The largest squared normal score of Welch's t, in permutations of a few variables."""

    needs_covs = False

    def __init__(self, sizes: Sequence[int], centered: FloatArray) -> None:
        n, p = centered.shape
        powers = np.zeros((n, 2, p + -p % 8))
        powers[:, 0, :p] = centered / centered.std(axis=0)
        powers[:, 1] = powers[:, 0] ** 2
        super().__init__(powers.reshape(n, -1), "permutations", sizes)

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        return _core.inference.largest_welch(means, self.sizes)


def _tiles(sizes: Sequence[int], centered: FloatArray) -> list[_Tile]:
    starts = range(0, centered.shape[1], _TILE)
    return [_Tile(sizes, centered[:, start : start + _TILE]) for start in starts]


def _evened(sizes: Sequence[int], centered: FloatArray) -> FloatArray | None:
    """The rows with both groups at one overall spread, or None unless they plainly differ in it.

    A mixture of two spreads has heavy tails, which shorten the tails of its t.
    """
    gaps = (centered - np.median(centered, axis=0)) / centered.std(axis=0)
    first, second = np.split(np.abs(gaps).mean(axis=1), sizes[:1])
    error = math.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    spreads = first.mean(), second.mean()
    if abs(spreads[0] - spreads[1]) <= _PLAINLY * error or not min(spreads):
        return None
    gaps /= np.repeat(spreads, sizes)[:, None]
    return np.asarray(gaps - gaps.mean(axis=0))


class PermutedMaximum(ResampledNull):
    """The largest squared normal score of Welch's t, when the rows are dealt out afresh.

    Permutations even out the groups' variances, and so raise Welch's degrees of freedom. The score
    allows for that, where the largest t itself would be compared with too short a tail.
    """

    words = "permutations of the rows, with each t on the normal scale"

    def __init__(self, sizes: Sequence[int], centered: FloatArray) -> None:
        self._tiles = _tiles(sizes, centered)
        self._observed = max(float(tile._as_given()) for tile in self._tiles)
        if (evened := _evened(sizes, centered)) is not None:
            self._tiles = _tiles(sizes, evened)

    def threshold(self, statistic: float) -> float:
        return self._observed

    def draw(self, count: int, seed: int | None, start: int) -> FloatArray:
        largest = np.zeros(count)
        for tile in self._tiles:
            np.maximum(largest, tile.draw(count, seed, start), out=largest)
        return largest


class PermutedWelch(Permuted):
    """By permuting the `rows`, of two groups of these `sizes`."""

    def __init__(
        self, t: FloatArray, df: FloatArray, wanted: Plan, sizes: Sequence[int], rows: FloatArray
    ) -> None:
        design = Design("permutations", sum(sizes), sizes, 3 * t.shape[-1] + 30)
        statistic = np.abs(t).max(axis=-1)
        super().__init__(statistic, wanted, design, partial(PermutedMaximum, sizes), rows)
        self.df = df

    def reach(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """How many standard errors each interval extends below and above its estimate."""
        score = np.asarray(self.critical_value(alpha))[..., None]
        with np.errstate(over="ignore"):
            t = np.sqrt(self.df * np.expm1(score / (self.df - 0.5)))
        return t, t


class BonferroniWelch(Calibration):
    """The number of variables times the least p-value of Welch's test."""

    def __init__(self, t: FloatArray, df: FloatArray) -> None:
        basis = "Bonferroni's bound on Welch's t, for Gaussian data"
        law = ScaledF(1, np.nan_to_num(df, nan=1.0))
        super().__init__("approximation", law, np.abs(t).max(axis=-1), basis)
        self.t = t

    def log_pvalue(self) -> FloatArray:
        least = self.law.logsf(self.t**2).min(axis=-1)
        return np.minimum(least + math.log(self.t.shape[-1]), 0.0)  # type: ignore[no-any-return]

    def pvalue(self) -> FloatArray:
        return np.exp(self.log_pvalue())

    def reach(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """How many standard errors each interval extends below and above its estimate."""
        t = np.sqrt(self.law.isf(alpha / self.t.shape[-1]))
        return t, t

    def words(self) -> str:
        return self.basis
