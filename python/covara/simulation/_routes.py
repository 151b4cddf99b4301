"""The search for a route to the tail that the chains have missed.

Chains follow the draws that lead at moderate levels, and can lose those that lead further out.
So this starts far out, along many directions of the scores, and turns the best of them to where
the last level is nearest (Hasofer and Lind, 1974). Importance sampling around those points is
unbiased whatever they are. If it finds much more probability there than the chains did, they have
missed a route. A poor point can only make it find too little.

A route along which many scores grow, as in a sum of squares, has no one nearest point. For it,
a wide normal law is fitted to the tail by cross-entropy (Rubinstein, 1997), and sampled likewise.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import FloatArray
from ..distributions._gaussian import Gaussian
from ._scores import FARTHEST_SCORE, ScoredStatistic

#: The distances at which the starts are tried, over that of a plane with the level's tail.
_LADDER = np.array([0.8, 1, 1.2, 1.5, 2, 2.6, 3.4])
_BISECTIONS = 6
#: How many more calls each step may make, to get round the draws on which the statistic fails.
_RETRIES = 64
_MOST_ROUTES = 24
#: How often the starts are turned, and the weights of the gradient that each turn tries.
_TURNS, _BLENDS = 4, np.array([0, 0.25, 0.5, 1])
#: A route's region is the half-space beyond this share of the way to its nearest point.
_REGION = 0.6
#: The shares of the budget for each step.
_FOR_STARTS, _FOR_TURNS, _FOR_TRIALS, _FOR_VERDICT, _FOR_WIDE_LAW = 0.2, 0.25, 0.1, 0.15, 0.25
#: The rounds that fit the wide law. With fewer scores, the nearest points cover every route.
_FITS, _LEAST_FOR_WIDE_LAW = 6, 4
_MOST_NUMBERS = 1 << 21


def _unit(vectors: FloatArray) -> FloatArray:
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors))[..., None]
    return vectors / np.maximum(lengths, 1e-300)  # type: ignore[no-any-return]


def _distinct(directions: FloatArray, most: int, cosine: float) -> list[int]:
    """The first directions that are not within this `cosine` of an earlier choice."""
    chosen: list[int] = []
    is_open = np.ones(len(directions), dtype=bool)
    while len(chosen) < most and is_open.any():
        chosen.append(int(is_open.argmax()))
        is_open &= directions @ directions[chosen[-1]] < cosine
        is_open[chosen[-1]] = False
    return chosen


def _cautious_mean(terms: FloatArray) -> float:
    """A lower bound for the expectation of importance weights, which no lucky few can raise."""
    cap = np.partition(terms, -5, axis=None)[-5]
    if not 0 < cap < np.inf:
        return 0.0
    shares = np.minimum(terms / cap, 1)
    return float(cap * (shares.mean() - 3 * shares.std() / shares.size**0.5))


class RouteSearch:
    """Looks above one `level`, whose tail the runs put at `weights`, within a `budget`."""

    def __init__(
        self, statistic: ScoredStatistic, level: float, weights: FloatArray, budget: int, seed: int
    ) -> None:
        self.statistic, self.level, self.weights, self.budget = statistic, level, weights, budget
        self.dimension, self.limit = statistic.dimension, statistic.evaluations + budget
        self.generator, self.normal = np.random.default_rng(seed), Gaussian([0.0])
        self.ladder = np.minimum(-scipy.special.ndtri(weights.mean()) * _LADDER, FARTHEST_SCORE)
        self.retries = _RETRIES
        self.origin = self._noise(1)[0] * statistic.is_frame

    # The statistic meets draws that are far stranger than any that it was written for.
    @np.errstate(all="ignore")
    def missed(self, chains: _core.tail.Chains, count: int) -> float:
        """A cautious estimate of the probability above the level that `count` chains miss."""
        starts, radii = self._passing(self._starts())
        if not len(radii):
            return 0.0
        self.retries = _RETRIES
        directions, radii = self._nearest_points(starts, radii)
        near_points = self._missed_near(directions, radii, chains, count)
        if self.dimension < _LEAST_FOR_WIDE_LAW:
            return near_points
        # This estimate is of the whole tail, so the chains' own error must be allowed for.
        widely = self._wide_estimate(directions * radii[:, None]) - 1.4 * float(self.weights.mean())
        return max(near_points, widely)

    def _missed_near(
        self, directions: FloatArray, radii: FloatArray, chains: _core.tail.Chains, count: int
    ) -> float:
        trials = min(max(int(_FOR_TRIALS * self.budget) // len(radii), 1), 256)
        found = self._importance(directions, radii, trials, mixed=False).mean(axis=0)
        notable = found > 0.02 * self.weights.mean()
        if not notable.any():
            return 0.0
        directions, radii = directions[notable], radii[notable]
        batches = self.statistic.batches(count)
        along = np.vstack([chains.points(rows.start, len(rows)) @ directions.T for rows in batches])
        inside = along > _REGION * radii
        masses = np.tile(self.weights / count, count // len(self.weights))
        suspect = found[notable] > 1.5 * (masses @ inside)
        if not suspect.any():
            return 0.0
        # The verdict has fresh draws, since the suspects were chosen for their luck.
        each = max(min(int(_FOR_VERDICT * self.budget), 20_000) // int(suspect.sum()), 5)
        least = _cautious_mean(self._importance(directions[suspect], radii[suspect], each))
        return float(least - masses @ inside[:, suspect].any(axis=1))

    def _wide_estimate(self, points: FloatArray) -> float:
        """A cautious estimate of the tail, from a normal law that starts as wide as `points`."""
        affordable = int(_FOR_WIDE_LAW * self.budget) // (_FITS + 1)
        size = max(min(affordable, _MOST_NUMBERS // self.dimension, 50 * self.dimension), 5)
        means = np.zeros(self.dimension)
        spreads = np.sqrt(1 + (points**2).mean(axis=0))
        for _ in range(_FITS):
            hits, logs = self._wide_hits(means, spreads, size)
            if len(hits) < 5:
                return 0.0
            # Tempered, so that many hits have a say while the law is still far off.
            weights = np.exp((logs - logs.max()) / max(logs.std(), 1))
            weights /= weights.sum()
            noise = 2.5 * float(weights @ weights) ** 0.5
            means, squares = weights @ hits, weights @ hits**2
            means *= means**2 > noise**2 * squares
            variances = squares - means**2
            spreads = np.sqrt(np.where(variances > 1 + noise, variances, 1))
        logs = self._wide_hits(means, spreads, size)[1]
        return _cautious_mean(np.pad(np.exp(logs), (0, size - len(logs))))

    def _wide_hits(
        self, means: FloatArray, spreads: FloatArray, size: int
    ) -> tuple[FloatArray, FloatArray]:
        """Those of `size` draws that are above the level, and the logarithms of their weights."""
        points = self._noise(size)
        logs = np.einsum("ij,ij->i", points, points) / 2 + np.log(spreads).sum()
        points *= spreads
        points += means
        above = self._values(points) > self.level
        hits = points[above]
        return hits, logs[above] - np.einsum("ij,ij->i", hits, hits) / 2

    def _noise(self, count: int) -> FloatArray:
        return self.normal.rvs((count, self.dimension), rng=self.generator)[..., 0]

    def _values(self, points: FloatArray) -> FloatArray:
        """The statistic, or NaN where it fails or the budget has run out."""
        if self.statistic.evaluations + len(points) <= self.limit:
            try:
                return self.statistic.at(points)
            except Exception:
                # One singular matrix must not blind the search to the rest of its batch.
                if self.retries >= 8 and len(points) >= 8:
                    self.retries -= 8
                    pieces = np.array_split(points, 8)
                    return np.concatenate([self._values(piece) for piece in pieces])
        return np.full(len(points), np.nan)

    def _at_shifts(
        self, count: int, shifts: Callable[[NDArray[np.intp]], FloatArray]
    ) -> FloatArray:
        """The values at `count` points, whose offsets are made in batches from their numbers."""
        numbers = (np.arange(rows.start, rows.stop) for rows in self.statistic.batches(count))
        return np.concatenate([self._values(shifts(batch) + self.origin) for batch in numbers])

    def _along(self, directions: FloatArray, radii: FloatArray) -> FloatArray:
        points = directions * radii[:, None]
        return self._at_shifts(len(points), lambda rows: points[rows])

    def _passing(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The directions that pass the level, nearest first, and a distance at which each has."""
        passed, radii = [directions[:0]], [np.empty(0)]
        for radius in self.ladder:
            if len(directions):
                values = self._along(directions, np.array([radius]))
                above = np.flatnonzero(values > self.level)
                passed.append(directions[above[np.argsort(-values[above], kind="stable")]])
                radii.append(np.full(len(above), radius))
                directions = directions[values <= self.level]
        return np.concatenate(passed), np.concatenate(radii)

    def _crossings(self, directions: FloatArray, beyond: FloatArray) -> FloatArray:
        """Where each direction passes the level, given distances that are `beyond` it."""
        width = beyond
        for _ in range(_BISECTIONS):
            width = width / 2
            beyond = beyond - width * (self._along(directions, beyond - width) > self.level)
        return beyond

    def _starts(self) -> FloatArray:
        """Axes, then directions that involve from two scores to all of them."""
        dimension, generator = self.dimension, self.generator
        affordable = int(_FOR_STARTS * self.budget) // len(_LADDER)
        count = max(min(affordable, _MOST_NUMBERS // dimension, 2 * dimension**3, 1200), 2)
        # The frames' many axes come last, where they are the first to be left out.
        order = np.lexsort([generator.random(dimension), self.statistic.is_frame])
        axes = np.repeat(order[: max(count // 3, 1)], 2)
        starts = np.zeros((count, dimension))
        starts[np.arange(len(axes)), axes] = np.tile([1, -1], len(axes) // 2)
        others = self._noise(count - len(axes))
        shares = (min(2 / dimension, 1) ** generator.random(len(others)))[:, None]
        others *= generator.random(others.shape, np.float32) < shares
        starts[len(axes) :] = _unit(others)
        return starts

    def _turned(self, directions: FloatArray, radii: FloatArray) -> FloatArray:
        """The directions, moved towards the gradient as far as that raises the statistic."""
        count, size = len(radii), self.dimension + 1
        points = directions * radii[:, None]

        def nudged(numbers: NDArray[np.intp]) -> FloatArray:
            shifts: FloatArray = np.pad(points, ((0, 0), (0, 1)))[numbers // size]
            shifts[np.arange(len(numbers)), numbers % size] += 0.02
            return shifts[:, :-1]

        values = self._at_shifts(count * size, nudged).reshape(count, size)
        slopes = np.nan_to_num(values[:, :-1] - values[:, -1:], nan=0, posinf=0, neginf=0)
        gradients = _unit(slopes / np.maximum(np.abs(slopes).max(axis=1, keepdims=True), 1e-300))
        tried = _unit(directions[:, None] + _BLENDS[:, None] * (gradients - directions)[:, None])
        values = self._along(tried.reshape(-1, self.dimension), np.repeat(radii, len(_BLENDS)))
        best = np.fmax(values, -np.inf).reshape(count, -1).argmax(axis=1)
        return tried[np.arange(count), best]  # type: ignore[no-any-return]

    def _nearest_points(
        self, starts: FloatArray, radii: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """The directions and distances of distinct points where the level is locally nearest."""
        best = _distinct(starts, _MOST_ROUTES // 2, 0.7)
        # A route that lies along no start shows only far out, so some starts are taken blindly.
        chosen = np.append(best, self.generator.permutation(len(radii))[: _MOST_ROUTES - len(best)])
        directions, radii = starts[chosen], radii[chosen]
        cost = _TURNS * (self.dimension + 1 + len(_BLENDS) + _BISECTIONS)
        turned = int(_FOR_TURNS * self.budget) // cost
        for turn in range(_TURNS):
            if turned:
                directions[:turned] = self._turned(directions[:turned], radii[:turned])
            if turn % 2:
                radii = self._crossings(directions, radii)
        order = np.argsort(radii, kind="stable")
        chosen = order[_distinct(directions[order], _MOST_ROUTES, 0.95)]
        return directions[chosen], radii[chosen]

    def _importance(
        self, directions: FloatArray, radii: FloatArray, each: int, *, mixed: bool = True
    ) -> FloatArray:
        """Weighted hits of `each` draws around each point, with a column for each point.

        Their mean estimates the probability above the level in the union of the regions. Unless
        `mixed`, each column's mean estimates that in its own region.
        """
        terms = []
        for rows in self.statistic.batches(each * len(radii)):
            own = np.arange(rows.start, rows.stop) % len(radii)
            points = self._noise(len(own))
            points += (directions * radii[:, None])[own]
            if mixed:
                along = directions @ points.T
                inside = (along > _REGION * radii[:, None]).any(axis=0)
                ratios = np.exp(radii[:, None] * (along - radii[:, None] / 2)).mean(axis=0)
            else:
                along = np.einsum("ij,ij->i", points, directions[own])
                inside = along > _REGION * radii[own]
                ratios = np.exp(radii[own] * (along - radii[own] / 2))
            terms.append(np.where(inside & (self._values(points) > self.level), 1 / ratios, 0))
        return np.concatenate(terms).reshape(each, len(radii))
