"""Permutation tests of each pair's correlation."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from .. import linalg
from .._immutable import cached_property
from .._inputs._arguments import FloatArray
from .._samples import Data
from ._calibration import Plan
from ._checks import defined
from ._fitted import Numbers
from ._resampling import Permuted, Rearrangement, ResampledNull, joined

# So many variables are permuted together against as many others.
_TILE = 16
# Below this, rounding would decide between arrangements that tie.
_LEAST_VARIANCE = 1e-6


class PermutedCorrelations(ResampledNull):
    """Studentized correlations of some columns with others, whose rows are permuted.

    For uncorrelated variables √n r has the variance E x²y² (DiCiccio and Romano, 2017). Its
    estimate is divided by 1 + 2r², as for elliptical data, so that a strong correlation does not
    raise its own standard error.
    """

    words = "studentized permutations of one variable against the other"
    needs = "cross_products"

    def __init__(
        self,
        sides: tuple[FloatArray, FloatArray],
        pairs: tuple[NDArray[np.intp], NDArray[np.intp]],
        alternative: str,
        df: float,
    ) -> None:
        rows = np.hstack(sides)
        rows /= np.sqrt(np.mean(rows**2, axis=0))
        super().__init__(rows, "block_permutations", [side.shape[1] for side in sides])
        self._places = pairs[0] * self.sizes[1] + pairs[1]
        self.alternative, self.df = alternative, df

    def threshold(self, statistic: float) -> FloatArray:
        x, y = np.split(self.rows, self.sizes[:1], axis=1)
        as_given = self._evaluate(np.array([[x.T @ y, np.square(x.T) @ np.square(y)]]))[0]
        # Residuals correlate by chance more than their permutations do.
        return np.asarray(as_given * self.df / (self.n - 2))

    def _shape_of_draw(self) -> tuple[int, ...]:
        return 2, *self.sizes

    def _evaluate(self, draws: FloatArray) -> FloatArray:
        """The studentized correlation's square, signed for a one-sided test."""
        sums, fourth = draws.reshape(len(draws), 2, -1).take(self._places, -1).swapaxes(0, 1)
        squares = np.square(sums / self.n)
        errors = np.maximum((1 - squares) * fourth, _LEAST_VARIANCE * self.n) / self.n
        values = squares * (1 + 2 * squares) / errors
        if self.alternative == "two-sided":
            return np.asarray(values)
        return np.asarray(np.copysign(values, sums if self.alternative == "greater" else -sums))


class PermutedPairs(Permuted):
    """P-values for matrices `t`, of the variables `kept` given those `fixed`, or given all."""

    def __init__(
        self,
        t: FloatArray,
        df: Numbers,
        alternative: str,
        wanted: Plan,
        data: Data,
        variables: tuple[Sequence[int], Sequence[int] | None],
    ) -> None:
        (self.kept, self.fixed), self.df, self.alternative = variables, df, alternative
        pairs = len(self.kept) * (len(self.kept) - 1) // 2
        work = 64 * pairs if self.fixed is None else 64 + 4 * pairs
        design = Rearrangement("block_permutations", data.n, [1, 1], work)
        super().__init__(t, wanted, design, partial(PermutedCorrelations), joined([data]))

    @property
    def _stack(self) -> tuple[int, ...]:
        return self.statistic.shape[:-2]

    @property
    def null(self) -> None:
        """Each pair has its own."""

    def _rearrangements(self) -> str:
        return PermutedCorrelations.words

    def _tiles(
        self, centered: FloatArray, df: float
    ) -> Iterator[tuple[NDArray[np.intp], NDArray[np.intp], tuple[FloatArray, FloatArray]]]:
        """Runs of the variables to pair off, with their residuals."""
        lengths, places = np.linalg.norm(centered, axis=0), np.arange(len(self.kept))
        rows = centered / np.where(lengths > 0, lengths, 1)
        if self.fixed is None:
            precision = linalg.precision(rows.T @ rows, rtol=0.0)
            for pair in np.transpose(np.triu_indices(len(places), 1)):
                both = np.linalg.solve(precision[pair][:, pair], precision[pair] @ rows.T).T
                yield pair[:1], pair[1:], (both[:, :1], both[:, 1:])
            return
        rank = round(len(rows) - 2 - df)
        basis = np.linalg.svd(rows[:, self.fixed], full_matrices=False)[0][:, :rank]
        rows = rows[:, self.kept] - basis @ (basis.T @ rows[:, self.kept])
        for a, b in combinations_with_replacement(range(0, len(places) - 1, _TILE), 2):
            first, second = places[:-1][a : a + _TILE], places[1:][b : b + _TILE]
            yield first, second, (rows[:, first], rows[:, second])

    @cached_property
    def _counts(self) -> tuple[FloatArray, FloatArray]:
        reached, counted = np.full((2, *self.statistic.shape), np.nan)
        for index in defined(self.statistic[..., 0, 1]):
            df = float(np.broadcast_to(self.df, self._stack)[index])
            for first, second, sides in self._tiles(self._matrices(index)[0], df):
                i, j = np.nonzero(first[:, None] < second)
                null = PermutedCorrelations(sides, (i, j), self.alternative, df)
                a, b, found = first[i], second[j], null.count(np.nan, self.budget)
                for matrix, counts in zip((reached[index], counted[index]), found, strict=True):
                    matrix[a, b] = matrix[b, a] = counts
        return reached, counted
