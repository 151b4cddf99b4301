"""The search for a route to the tail that the chains have missed.

Chains follow the draws that lead at moderate levels, and can lose those that lead further out.
So this starts far out, along many directions of the scores, and turns the best of them to where
the last level is nearest (Hasofer and Lind, 1974). Importance sampling around those points is
unbiased whatever they are. If it finds much more probability there than the chains did, they have
missed a route. A poor point can only make it find too little.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy

from .. import _core
from .._inputs._arguments import FloatArray
from ..distributions._gaussian import Gaussian
from ._scores import FARTHEST_SCORE, ScoredStatistic

_BISECTIONS = 7
_MOST_ROUTES = 24
#: How often the starts are turned, and the weights of the gradient that each turn tries.
_TURNS, _BLENDS = 4, np.array([0, 0.25, 0.5, 1])
#: A route's region is the half-space beyond this share of the way to its nearest point.
_REGION = 0.6
#: The shares of the budget for each step.
_FOR_STARTS, _FOR_TURNS, _FOR_TRIALS, _FOR_VERDICT = 0.3, 0.3, 0.1, 0.2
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


class RouteSearch:
    """Looks above one `level`, whose tail the runs put at `weights`, within a `budget`."""

    def __init__(
        self, statistic: ScoredStatistic, level: float, weights: FloatArray, budget: int, seed: int
    ) -> None:
        self.statistic, self.level, self.weights, self.budget = statistic, level, weights, budget
        self.dimension, self.limit = statistic.dimension, statistic.evaluations + budget
        self.generator, self.normal = np.random.default_rng(seed), Gaussian([0.0])
        self.reach = min(4 - 3 * float(scipy.special.ndtri(weights.mean())), FARTHEST_SCORE)
        self.origin = self._noise(1)[0] * statistic.is_frame

    # The statistic meets draws that are far stranger than any that it was written for.
    @np.errstate(all="ignore")
    def missed(self, chains: _core.tail.Chains, count: int) -> float:
        """A cautious estimate of the probability above the level that `count` chains miss."""
        directions, radii = self._nearest_points()
        if not len(radii):
            return 0.0
        trials = min(int(_FOR_TRIALS * self.budget) // len(radii), 256)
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
        each = min(int(_FOR_VERDICT * self.budget), 20_000) // int(suspect.sum())
        terms = np.sort(self._importance(directions[suspect], radii[suspect], each), axis=None)
        terms = np.minimum(terms, terms[-5]) / self.weights.mean()
        least = (terms.mean() - 3 * terms.std() / len(terms) ** 0.5) * self.weights.mean()
        return float(least - masses @ inside[:, suspect].any(axis=1))

    def _noise(self, count: int) -> FloatArray:
        return self.normal.rvs((count, self.dimension), rng=self.generator)[..., 0]

    def _values(self, points: FloatArray, splits: int = 2) -> FloatArray:
        """The statistic, or NaN where it fails or the budget has run out."""
        if self.statistic.evaluations + len(points) <= self.limit:
            try:
                return self.statistic.at(points)
            except (ArithmeticError, ValueError, RuntimeError, Warning):
                # One singular matrix must not blind the search to the rest of its batch.
                if splits and len(points) > 1:
                    pieces = np.array_split(points, min(len(points), 16))
                    return np.concatenate([self._values(piece, splits - 1) for piece in pieces])
        return np.full(len(points), np.nan)

    def _at_shifts(self, count: int, shifts: Callable[[Any], FloatArray]) -> FloatArray:
        """The values at `count` points, whose offsets are made batch by batch from their numbers."""
        numbers = (np.arange(rows.start, rows.stop) for rows in self.statistic.batches(count))
        return np.concatenate([self._values(shifts(batch) + self.origin) for batch in numbers])

    def _along(self, directions: FloatArray, radii: FloatArray) -> FloatArray:
        return self._at_shifts(len(radii), lambda k: directions[k] * radii[k, None])

    def _crossings(self, directions: FloatArray) -> FloatArray:
        """How far along each direction the level is passed; `reach` if it is not."""
        far, width = np.full(len(directions), self.reach), self.reach
        for _ in range(_BISECTIONS):
            width /= 2
            # The statistic is taken to fail only beyond the level, which is then sought nearer in.
            far -= width * ~(self._along(directions, far - width) <= self.level)
        return far

    def _starts(self) -> FloatArray:
        """Axes, then directions that involve from two scores to all of them."""
        dimension, generator = self.dimension, self.generator
        affordable = int(_FOR_STARTS * self.budget) // _BISECTIONS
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

        def nudged(numbers: Any) -> FloatArray:
            shifts = np.pad(points, ((0, 0), (0, 1)))[numbers // size]
            shifts[np.arange(len(numbers)), numbers % size] += 0.02
            return shifts[:, :-1]

        values = self._at_shifts(count * size, nudged).reshape(count, size)
        slopes = np.nan_to_num(values[:, :-1] - values[:, -1:], nan=0, posinf=0, neginf=0)
        gradients = _unit(slopes / np.maximum(np.abs(slopes).max(axis=1, keepdims=True), 1e-300))
        tried = _unit(directions[:, None] + _BLENDS[:, None] * (gradients - directions)[:, None])
        values = self._along(tried.reshape(-1, self.dimension), np.repeat(radii, len(_BLENDS)))
        best = np.fmax(values, -np.inf).reshape(count, -1).argmax(axis=1)
        return tried[np.arange(count), best]  # type: ignore[no-any-return]

    def _nearest_points(self) -> tuple[FloatArray, FloatArray]:
        """The directions and distances of distinct points where the level is locally nearest."""
        starts = self._starts()
        radii = self._crossings(starts)
        order = np.argsort(radii, kind="stable")[: np.count_nonzero(radii < self.reach)]
        if not len(order):
            return starts[:0], radii[:0]
        chosen = order[_distinct(starts[order], _MOST_ROUTES // 2, 0.7)]
        # A route that lies along no start shows only far out, so some starts are taken blindly.
        chosen = np.append(chosen, self.generator.permutation(order)[: _MOST_ROUTES - len(chosen)])
        directions, radii = starts[chosen], radii[chosen]
        cost = _TURNS * (self.dimension + 1 + len(_BLENDS) + _BISECTIONS)
        if turned := int(_FOR_TURNS * self.budget) // cost:
            for turn in range(_TURNS):
                directions[:turned] = self._turned(directions[:turned], radii[:turned])
                if turn % 2:
                    radii[:turned] = self._crossings(directions[:turned])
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
