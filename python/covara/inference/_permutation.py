"""P-values from the rearrangements of each data set's own rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._immutable import cached_property
from .._inputs._arguments import FloatArray
from .._inputs._random import resolve_seed
from .._samples import Data
from ._calibration import Calibration, Plan
from ._resampled import Budget, ResampledNull, Scheme

# Without `draws`: the draws that must reach the statistic, the fewest that the work may limit them
# to, and that limit, which is in multiplications.
_ENOUGH, _LEAST_DRAWS, _MOST_WORK = 1000, 999, 10**10
# The most draws behind a critical value, without and with `draws`.
_QUANTILE_DRAWS, _MOST_QUANTILE_DRAWS = 19_999, 10**7


class Rearrangement(NamedTuple):
    """How the rows are rearranged."""

    scheme: Scheme
    n: int
    #: The rows of each group, or the variables of each block.
    sizes: Sequence[int]
    #: About how many multiplications each row costs in a draw.
    work: int

    def arrangements(self, most: int) -> int | None:
        """How many there are, unless that is more than `most`."""
        count, n = 1, 0
        if self.scheme == "sign_flips":
            return 1 << self.n if self.n < most.bit_length() else None
        by_blocks = self.scheme == "block_permutations"
        for size in range(1, min(self.n, 21) + 1) if by_blocks else sorted(self.sizes)[::-1]:
            if by_blocks:
                count *= size ** min(len(self.sizes) - 1, 64)
            else:
                # A group of 64 after a larger one already has more than 2**64.
                count *= math.comb(n + size, min(size, 64)) if n else 1
                n += size
            if count > most:
                return None
        return count


def budget_of(design: Rearrangement, wanted: Plan) -> Budget:
    """All the arrangements if they are no more than the draws, and otherwise random ones."""
    draws = wanted.draws
    if not wanted.draws_given:
        draws = min(max(_MOST_WORK // (design.n * design.work), _LEAST_DRAWS), draws)
    seed = resolve_seed(wanted.rng)
    if count := design.arrangements(draws):
        return Budget(count, None)
    return Budget(draws, seed, math.inf if wanted.draws_given else _ENOUGH)


def joined(groups: Sequence[Data]) -> FloatArray:
    """A new array of the groups' rows one below the other, less the mean of all."""
    batch = np.broadcast_shapes(*(group.batch_shape for group in groups))
    parts = [np.broadcast_to(rows_of(group), (*batch, group.n, group.p)) for group in groups]
    rows = np.concatenate(parts, axis=-2, dtype=np.float64)
    rows -= rows[..., :1, :].copy()
    rows -= rows.mean(axis=-2, keepdims=True)
    return rows


def rows_of(sample: Data) -> FloatArray:
    """The rows that a permutation test rearranges, which may be the user's own array."""
    if not sample.has_rows:
        raise TypeError(
            f'method="permutation" rearranges the rows, but {sample.argument} is a Moments; pass '
            "the rows, or choose another method"
        )
    return np.asarray(sample.rows, np.float64)


class Permuted(Calibration):
    """The share of arrangements whose statistic reaches the data's.

    `make` gives one data set's null law from its matrices in the stacks `arrays`, which must not
    be the user's own.
    """

    def __init__(
        self,
        statistic: FloatArray,
        wanted: Plan,
        design: Rearrangement,
        make: Callable[..., ResampledNull],
        *arrays: FloatArray,
    ) -> None:
        super().__init__("permutation", None, statistic, "")
        self.budget, self.make, self.arrays = budget_of(design, wanted), make, arrays

    @property
    def _stack(self) -> tuple[int, ...]:
        return np.shape(self.statistic)

    def _matrices(self, index: tuple[int, ...]) -> list[FloatArray]:
        return [np.broadcast_to(a, self._stack + a.shape[-2:])[index] for a in self.arrays]

    def _nulls(self) -> Iterator[tuple[tuple[int, ...], ResampledNull]]:
        """The law of each data set that has a statistic."""
        for index in map(tuple, np.argwhere(~np.isnan(self.statistic)).tolist()):
            yield index, self.make(*self._matrices(index))

    @property
    def null(self) -> ResampledNull | None:
        """Each data set of a stack has its own, so a stack has none."""
        return None if self._stack else next((null for _, null in self._nulls()), None)

    @cached_property
    def _counts(self) -> tuple[FloatArray, FloatArray]:
        reached, counted = np.full(self._stack, np.nan), np.full(self._stack, np.nan)
        for index, null in self._nulls():
            reached[index], counted[index] = null.count(float(self.statistic[index]), self.budget)
        return reached, counted

    def pvalue(self) -> FloatArray:
        reached, counted = self._counts
        return reached / counted

    def log_pvalue(self) -> FloatArray:
        return np.log(self.pvalue())

    def standard_error(self) -> FloatArray:
        pvalue, is_random = self.pvalue(), self.budget.seed is not None
        return np.sqrt(pvalue * (1 - pvalue) / np.maximum(self._counts[1] - 1, 1)) * is_random

    def is_at_floor(self) -> bool:
        return self.budget.seed is not None and bool(self._counts[0] == 1)

    def critical_value(self, alpha: float) -> FloatArray:
        """The greatest statistic whose p-value is above `alpha`."""
        (draws, seed, enough), found = self.budget, np.full(self._stack, np.nan)
        if seed is not None:
            most = _MOST_QUANTILE_DRAWS if enough == math.inf else _QUANTILE_DRAWS
            draws = min(draws, max(most, min(int(_ENOUGH / alpha), _MOST_QUANTILE_DRAWS)))
        for index, null in self._nulls():
            values = null.draw(draws, seed, 0)
            # Beside random draws, the data count as one more that reaches any value.
            values = np.append(values[~np.isnan(values)], [] if seed is None else np.inf)
            place = max(len(values) - 1 - int(alpha * len(values) * (1 + 1e-12)), 0)
            found[index] = np.partition(values, place)[place]
        return found[()]

    def _rearrangements(self) -> str:
        null = self.null
        return "rearrangements of each data set's rows" if null is None else repr(null)

    def words(self) -> str:
        if self.budget.seed is None:
            return f"enumerated from all {self.budget.draws:,} {self._rearrangements()}"
        most = self.budget.draws
        if self._stack or np.isnan(self.statistic).all():
            count = "at most " * (self.budget.enough < math.inf) + f"{most:,}"
        else:
            count = f"{int(np.nanmax(self._counts[1])) - 1:,}"
        return f"simulated from {count} {self._rearrangements()}"
