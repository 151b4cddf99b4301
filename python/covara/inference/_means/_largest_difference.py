"""The largest of many two-sample t statistics, and the ways to its p-value."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from ... import _core
from ..._inputs._arguments import FloatArray
from .._calibration import DRAWS, FromLogarithm, Plan
from .._fitted import ScaledF
from .._resampling import Permuted, Rearrangement, ResampledNull, Scheme
from ._sparse_columns import is_sparse

# The variables that are permuted together, so that their sums stay in the cache.
_TILE = 256
# Spreads plainly differ beyond so many standard errors.
_PLAINLY = 3.0


class _Tile(ResampledNull):
    """The largest squared normal score of Welch's t, in resamples of a few variables."""

    needs = "means"

    def __init__(self, scheme: Scheme, sizes: Sequence[int], standard: FloatArray) -> None:
        n, p = standard.shape
        powers = np.zeros((n, 2, p + -p % 8))
        powers[:, 0, :p] = standard
        powers[:, 1] = powers[:, 0] ** 2
        super().__init__(powers.reshape(n, -1), scheme, sizes)

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        return _core.inference.largest_welch(means, self.sizes)


def _tiles(scheme: Scheme, sizes: Sequence[int], rows: FloatArray) -> list[_Tile]:
    starts = range(0, rows.shape[1], _TILE)
    return [_Tile(scheme, sizes, rows[:, start : start + _TILE]) for start in starts]


def _spreads_differ(sizes: Sequence[int], standard: FloatArray) -> bool:
    """Whether the groups plainly differ in spread, over all the variables together."""
    first, second = np.split(np.abs(standard).mean(axis=1), sizes[:1])
    error = math.sqrt(first.var(ddof=1) / len(first) + second.var(ddof=1) / len(second))
    return bool(abs(first.mean() - second.mean()) > _PLAINLY * error)


class PermutedMaximum(ResampledNull):
    """The largest squared normal score of Welch's t, when the rows are dealt out afresh.

    Permutations even out the groups' variances, and so raise Welch's degrees of freedom. The score
    allows for that. But they also even out skewness, which in the wider group biases t. So if it
    `may_bootstrap`, and the spreads differ, each group is resampled from its own centered rows.
    Sparse columns are still permuted, since a resample can miss all their variance.
    """

    def __init__(self, may_bootstrap: bool, sizes: Sequence[int], centered: FloatArray) -> None:
        standard = centered / centered.std(axis=0)
        self._tiles = _tiles("permutations", sizes, standard)
        self._observed = max(float(tile._as_given()) for tile in self._tiles)
        self._bootstraps = may_bootstrap and _spreads_differ(sizes, standard)
        if self._bootstraps:
            own = np.vstack([rows - rows.mean(axis=0) for rows in np.split(standard, sizes[:1])])
            sparse = is_sparse(standard)
            self._tiles = _tiles("permutations", sizes, standard[:, sparse])
            self._tiles += _tiles("bootstrap", sizes, own[:, ~sparse])

    def threshold(self, statistic: float) -> float:
        return self._observed

    def draw(self, count: int, seed: int | None, start: int) -> FloatArray:
        largest = np.zeros(count)
        for tile in self._tiles:
            np.maximum(largest, tile.draw(count, seed, start), out=largest)
        return largest

    def __repr__(self) -> str:
        if self._bootstraps:
            return "bootstrap resamples within the groups, since their spreads differ"
        return "permutations of the rows, with each t on the normal scale"


class PermutedWelch(Permuted):
    """By permuting the `rows`, of two groups of these `sizes`."""

    def __init__(
        self, t: FloatArray, df: FloatArray, wanted: Plan, sizes: Sequence[int], rows: FloatArray
    ) -> None:
        design = Rearrangement("permutations", sum(sizes), sizes, 3 * t.shape[-1] + 30)
        statistic = np.abs(t).max(axis=-1)
        # Groups so small that they can be enumerated are too small for a bootstrap.
        may_bootstrap = wanted.method != "permutation" and not design.arrangements(DRAWS)
        make = partial(PermutedMaximum, may_bootstrap, sizes)
        super().__init__(statistic, wanted, design, make, rows)
        self.df = df

    def reach(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """How many standard errors each interval extends below and above its estimate."""
        score = np.asarray(self.critical_value(alpha))[..., None]
        with np.errstate(over="ignore"):
            t = np.sqrt(self.df * np.expm1(score / (self.df - 0.5)))
        return t, t


class BonferroniWelch(FromLogarithm):
    """The number of variables times the least p-value of Welch's test."""

    def __init__(self, t: FloatArray, df: FloatArray) -> None:
        basis = "Bonferroni's bound on Welch's t, for Gaussian data"
        law = ScaledF(1, np.nan_to_num(df, nan=1.0))
        super().__init__("approximation", law, np.abs(t).max(axis=-1), basis)
        self.t = t

    def log_pvalue(self) -> FloatArray:
        least = self.law.logsf(self.t**2).min(axis=-1)
        return np.minimum(least + math.log(self.t.shape[-1]), 0.0)  # type: ignore[no-any-return]

    def reach(self, alpha: float) -> tuple[FloatArray, FloatArray]:
        """How many standard errors each interval extends below and above its estimate."""
        t = np.sqrt(self.law.isf(alpha / self.t.shape[-1]))
        return t, t

    def words(self) -> str:
        return self.basis
