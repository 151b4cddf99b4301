"""Columns whose variance rests on a few rows, in the bootstrap of the largest |t|.

A resample that misses those rows has almost no variance and so a huge t, which would hide any
signal in the other columns. The observed t of such a column is unreliable for the same reason.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from ..._inputs._arguments import FloatArray, any_of

# Fewer than one resample in a million misses more rows than this altogether.
_FEW_ROWS = 14
# A column is sparse if those rows leave less than this share of its sum of squares to the rest.
_LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Columns:
    """A set of columns that is tested by its own largest |t|, at a `share` of the level."""

    chosen: NDArray[np.bool_]
    share: float

    def largest(self, t: FloatArray) -> float:
        """The statistic of this set, from the t of all columns."""
        return float(np.abs(t[self.chosen]).max())

    def pvalue(self, statistic: float, reaching: float) -> float:
        """The least level that rejects, if the fraction `reaching` of resamples is as large."""
        return reaching / self.share

    def reach(self, critical: float, alpha: float) -> FloatArray:
        """How many standard errors below and above its estimate each mean is not rejected."""
        return np.full((2, 1), critical)


@dataclass(frozen=True)
class SparseColumns(Columns):
    """Their t takes the variance that the null mean implies, where that is the larger.

    Moving the mean by u standard errors, by reweighting the rows, multiplies the variance by about
    1 + u `skew`. For counts this gives the score test, and Wilson's bound.
    """

    #: The skewness of each column's mean.
    skew: FloatArray

    def largest(self, t: FloatArray) -> float:
        own = t[self.chosen]
        return float((np.abs(own) / np.sqrt(np.maximum(1 - own * self.skew, 1))).max())

    def pvalue(self, statistic: float, reaching: float) -> float:
        # So few rows have a short-tailed bootstrap law, which the normal law backs up.
        return max(reaching, math.erfc(statistic / math.sqrt(2))) / self.share

    def reach(self, critical: float, alpha: float) -> FloatArray:
        critical = max(critical, -NormalDist().inv_cdf(alpha * self.share / 2))
        half = critical * np.maximum([-self.skew, self.skew], 0) / 2
        return np.asarray(critical * (half + np.hypot(half, 1)))


def is_sparse(rows: FloatArray) -> NDArray[np.bool_]:
    """Which columns owe their variance to a few rows."""
    # Sorting is several times quicker than `np.median`.
    n, ordered = len(rows), np.sort(rows, axis=0)
    squares = np.sort((ordered - (ordered[(n - 1) // 2] + ordered[n // 2]) / 2) ** 2, axis=0)
    rest = squares[: n - min(n // 4, _FEW_ROWS)].sum(axis=0)
    mostly_tied = squares[max(n // 2, n - _FEW_ROWS - 1)] == 0
    return np.asarray(mostly_tied | (rest < _LEAST_SHARE * squares.sum(axis=0)))


def split_columns(centered: FloatArray, errors: FloatArray) -> list[Columns]:
    """The ordinary and the sparse columns of one data set. An empty set is left out."""
    n, standard = len(centered), centered / errors
    sparse = is_sparse(standard)
    if not any_of(sparse):
        return [Columns(~sparse, 1.0)]
    skew = (standard[:, sparse] ** 3).sum(axis=0) / (n * (n - 1)) ** 1.5
    if sparse.all():
        return [SparseColumns(sparse, 1.0, skew)]
    share = float(np.clip(sparse.mean(), 0.1, 0.5))
    return [Columns(~sparse, 1 - share), SparseColumns(sparse, share, skew)]
