"""The null laws of the covariance tests, by permutation and by the bootstrap."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ... import _core, linalg
from ..._inputs._arguments import FloatArray
from .._resampling import (
    ResampledNull,
    squared_lengths,
    whitened,
)
from ._screen import residuals

# In resamples of whitened rows, a smaller variance or share of one can only be rounding.
_LEAST_VARIANCE, _RTOL = 1e-26, 1e-11
# One row that alone moves a column would raise the jackknife without limit, and leave no power.
_MOST_RAISED = 4.0
# The stretch was chosen for covariances with up to so many entries.
_FEW_ENTRIES = 10
# A column is sparse if more than this share of it is one value.
_SPARSE = 0.75


def _logdet(covs: FloatArray) -> FloatArray:
    return _where_varying(linalg.logdet(covs, on_error="nan", rtol=_RTOL), covs)


def _where_varying(values: FloatArray, covs: FloatArray) -> FloatArray:
    """The draws' `values`, with NaN for those that have a constant column."""
    constant = covs.diagonal(0, -2, -1) < _LEAST_VARIANCE
    if np.count_nonzero(constant):
        values[constant.reshape(len(values), -1).any(axis=1)] = np.nan
    return values


class PermutedGroups(ResampledNull):
    """Box's M, when the centered rows are dealt out afresh to the groups."""

    words = "permutations of the centered rows"

    def __init__(self, groups: Sequence[FloatArray], resistant: bool) -> None:
        sizes, rows = [len(group) for group in groups], residuals(groups)
        if resistant:
            rows = _recentered(rows, sizes)
        # A sparse column keeps its ties. Otherwise a group that is dealt only those would be
        # nearly singular instead of singular, and its huge statistic would hide every effect.
        from_medians = np.concatenate([group - np.median(group, axis=0) for group in groups])
        rows = np.where(np.mean(from_medians == 0, axis=0) > _SPARSE, from_medians, rows)
        self._dfs = [size - 1.0 for size in sizes]
        super().__init__(whitened(rows), "permutations", sizes)

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        values = _core.inference.box_m(list(covs.swapaxes(0, 1)), self._dfs, _RTOL)
        return _where_varying(values, covs)


def _recentered(rows: FloatArray, sizes: list[int]) -> FloatArray:
    """Residuals about centers that far rows do not pull: two steps of fitting a t law.

    A far row drags its group's mean, and so shifts all the group's other residuals. Dealt out to
    other groups, those shifts would hide how small a variance can be by chance.
    """
    starts, standard = [0, *accumulate(sizes[:-1])], whitened(rows)
    for _ in range(2):
        weights = 1 / (3 + squared_lengths(standard))[:, None]
        centers = np.add.reduceat(weights * rows, starts) / np.add.reduceat(weights, starts)
        rows = rows - np.repeat(centers, sizes, axis=0)
        roots = np.sqrt(weights / weights.sum())
        standard = np.linalg.qr(rows * roots)[0] / roots
    return rows


class WhitenedBootstrap(ResampledNull):
    """The statistic of a stated covariance, or Mauchly's, in resamples of the whitened rows.

    This is Beran and Srivastava's (1985) bootstrap, with two guards for a sample that has missed
    its population's far tail. Each draw is studentized by its own fourth moment, and the upper half
    of the draws is stretched as far as the jackknife raises that moment. The exponents were
    chosen by simulation, to hold the size for lognormal data without losing it for t(8).

    Noise in the fourth moments raises the draws' variance by about the covariance's entries over n,
    so with many variables they are narrowed by as much; by less for heavy tails, which need it.
    """

    words = "studentized bootstrap resamples of the whitened rows"

    def __init__(
        self, centered: FloatArray, jackknifed: float, spherical: bool, scale: float = 1.0
    ) -> None:
        n, p = centered.shape
        rows = whitened(centered) * math.sqrt(n / (n - 1))
        lengths = squared_lengths(rows)
        # The lengths ride along as a last column, whose moments are the rows' fourth moments.
        super().__init__(np.column_stack([rows, lengths]), "bootstrap", [n])
        self._spherical, self._scale = spherical, scale
        self._fourth = float(np.mean(lengths**2)) / p**2
        mardia = self._fourth * p * (n + 1) / ((n - 1) * (p + 2))
        # A test of the overall size, which sphericity is not, feels the tails most.
        self._exponent: float = 1.0 if spherical else 1 + 2 / p
        stretch = 1.5 if spherical else 2.0
        self._center, self._spread, self._narrowing = 0.0, 1.0, 1.0
        pilot = self._pilot()
        self._center = float(np.median(pilot)) if pilot.size else 0.0
        self._spread = min((1 + jackknifed) / mardia, _MOST_RAISED) ** stretch
        excess = max(p * (p + 1) / 2 - _FEW_ENTRIES, 0) / n
        self._narrowing = (1 + excess / max(mardia, 1) ** 3) ** -0.5

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        n, cov = self.n, covs[:, 0, :-1, :-1]
        p, trace = cov.shape[-1], np.einsum("nii->n", cov)
        values = p * np.log(trace / p) if self._spherical else trace - p
        values = (values - _logdet(cov)) * (self._scale if self._spherical else n - 1)
        fourth = 1 + covs[:, 0, -1, -1] * ((n - 1) / n) / means[:, 0, -1] ** 2
        values *= (self._fourth / fourth) ** self._exponent
        gaps = (values - self._center) * self._narrowing
        return np.asarray(self._center + gaps + (self._spread - 1) * np.maximum(gaps, 0))


class PermutedBlocks(ResampledNull):
    """The statistic of independence, when each block's rows are put in an order of their own.

    Each draw is studentized by the mean product of two blocks' squared lengths. The test is then
    exact for independent blocks, and holds in large samples for uncorrelated elliptical ones.
    """

    words = "studentized permutations of the blocks against each other"

    def __init__(self, centered: FloatArray, sizes: Sequence[int]) -> None:
        blocks = [whitened(block) for block in np.split(centered, np.cumsum(sizes[:-1]), axis=1)]
        lengths = [squared_lengths(block) for block in blocks]
        # Each block's lengths ride along as its last column.
        rows = np.column_stack(
            [part for pair in zip(blocks, lengths, strict=True) for part in pair]
        )
        super().__init__(rows, "block_permutations", [size + 1 for size in sizes])
        is_length = np.zeros(rows.shape[1], bool)
        is_length[np.cumsum(np.add(sizes, 1)) - 1] = True
        self._variables = np.flatnonzero(~is_length).tolist()
        self._pairs = np.triu(np.outer(is_length, is_length), 1).ravel().astype(float)
        self._product = float(self._mean_product(rows.mean(axis=0), np.cov(rows.T)[None])[0])

    def _mean_product(self, mean: FloatArray, covs: FloatArray) -> FloatArray:
        of_means = np.outer(mean, mean).ravel() @ self._pairs
        of_covs = covs.reshape(len(covs), -1) @ self._pairs
        return np.asarray(of_means + of_covs * ((self.n - 1) / self.n))

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        values = -_logdet(_core.data.submatrices(covs[:, 0], self._variables))
        return np.asarray(values * self._product / self._mean_product(means[0, 0], covs[:, 0]))
