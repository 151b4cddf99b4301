"""Null laws and p-values from the rearrangements of each data set's own rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._immutable import cached_property
from .._inputs._arguments import FloatArray
from .._inputs._random import Request, Rng, Size, request, resolve_seed
from .._samples import Data
from ._calibration import Calibration, Plan
from ._checks import defined, stacked_rows

Scheme: TypeAlias = Literal["bootstrap", "permutations", "sign_flips", "block_permutations"]

# The most numbers in the moments of one batch of draws.
_BATCH_NUMBERS = 1 << 17
_PILOT_DRAWS, _PILOT_SEED = 128, 2**127
# Tied rows give draws that equal the statistic but for rounding.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-8, 1e-13
# Without `draws`: the draws that must reach the statistic, the fewest that the work may limit them
# to, and that limit, which is in multiplications.
_ENOUGH, _LEAST_DRAWS, _MOST_WORK = 1000, 999, 10**10
# The most draws behind a critical value, without and with `draws`.
_QUANTILE_DRAWS, _MOST_QUANTILE_DRAWS = 19_999, 10**7


class Budget(NamedTuple):
    """Which draws to make."""

    draws: int
    #: None for the arrangements in order, of which the first is the data as given.
    seed: int | None
    #: They end early once this many have reached the statistic (Besag and Clifford, 1991).
    enough: float = math.inf


class ResampledNull:
    """A source of a statistic's values in resamples for which the null hypothesis holds."""

    #: What the draws are, for the summary.
    words: ClassVar[str]
    #: What the statistic needs of each resample.
    needs: ClassVar[Literal["moments", "means", "cross_products"]] = "moments"

    def __init__(self, rows: FloatArray, scheme: Scheme, sizes: Sequence[int]) -> None:
        self.rows, self.scheme, self.sizes = rows, scheme, sizes
        self.n, self._groups = len(rows), 1 if scheme == "block_permutations" else len(sizes)
        self._kernels: dict[bool, _core.resampling.Resampler] = {}

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_kernels": {}}

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        """From moments whose leading axes are the draws and the groups."""
        raise NotImplementedError

    def _shape_of_draw(self) -> tuple[int, ...]:
        p = self.rows.shape[1]
        return self._groups, p + 2 if self.needs == "moments" else 1, p

    def _evaluate(self, draws: FloatArray) -> FloatArray:
        """The statistic, from what the kernel gives."""
        return self._statistic(draws[:, :, 0], draws[:, :, 2:])

    def _as_given(self) -> FloatArray:
        """The statistic of the rows in their own order, with the rounding that the draws have."""
        groups = np.split(self.rows, np.cumsum(self.sizes[: self._groups - 1], dtype=int))
        means, covs = np.array([[group.mean(axis=0) for group in groups]]), np.empty(0)
        if self.needs == "moments":
            covs = np.array([[_core.data.moments(group)[0][2] for group in groups]])
        return np.asarray(self._statistic(means, covs)[0])

    def threshold(self, statistic: float) -> ArrayLike:
        """What a draw must reach, given the test's statistic."""
        return statistic

    def draw(self, count: int, seed: int | None, start: int) -> FloatArray:
        """The statistic of each draw, or NaN where it has none. See `Budget` for the seed."""
        enumerated = seed is None
        if enumerated not in self._kernels:
            arguments = self.rows, self.scheme, self.sizes, enumerated
            self._kernels[enumerated] = _core.resampling.Resampler(*arguments)
        kernel, each = getattr(self._kernels[enumerated], self.needs), self._shape_of_draw()
        step, parts = 8 * max(_BATCH_NUMBERS // (8 * math.prod(each)), 1), []
        for first in range(0, count, step):
            wanted = Request((min(step, count - first), *each), seed or 0, start + first)
            with np.errstate(divide="ignore", invalid="ignore"):
                parts.append(self._evaluate(kernel(wanted)))
        return np.concatenate(parts) if parts else np.empty(0)

    def count(self, statistic: float, budget: Budget) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """How many arrangements reach the statistic, and how many have one.

        The data as given count in both. Singular resamples are left out, as the test itself
        refuses singular data.
        """
        threshold = np.asarray(self.threshold(statistic))
        threshold = threshold * (1 - _RELATIVE_TIE * np.sign(threshold)) - _ABSOLUTE_TIE
        reached = counted = np.ones(threshold.shape, np.intp)
        start = 0
        while start < budget.draws and reached.min() <= budget.enough:
            size = min(max(start, 512), 1 << 15, budget.draws - start)
            values = self.draw(size, budget.seed, start)[budget.seed is None and start == 0 :]
            reached = reached + np.count_nonzero(values >= threshold, axis=0)
            counted = counted + len(values) - np.count_nonzero(np.isnan(values), axis=0)
            start += size
        return reached, counted

    def _pilot(self) -> FloatArray:
        """Some values of the statistic, from a stream of their own."""
        values = self.draw(_PILOT_DRAWS, _PILOT_SEED, 0)
        return values[np.isfinite(values)]

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> FloatArray:
        """Draw the statistic. A singular resample is replaced by one that is not."""
        shape, seed, start = request(size, rng, start, ())
        values = self.draw(math.prod(shape), seed, start)
        singular = np.flatnonzero(np.isnan(values))
        if singular.size and (spare := self._pilot()).size:
            values[singular] = spare[(start % spare.size + singular) % spare.size]
        return values.reshape(shape)[()]

    def __repr__(self) -> str:
        return self.words


def whitened(centered: FloatArray) -> FloatArray:
    """The rows after a linear map that makes their sum of squares n - 1 times the identity."""
    return np.asarray(np.linalg.qr(centered)[0] * math.sqrt(len(centered) - 1))


def squared_lengths(rows: FloatArray) -> FloatArray:
    """Of each row."""
    return np.asarray(np.vecdot(rows, rows))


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


def joined(groups: Sequence[Data]) -> FloatArray:
    """A new array of the groups' rows one below the other, less the mean of all."""
    rows = stacked_rows([rows_of(group) for group in groups])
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
        self.make, self.arrays = make, arrays
        draws, seed, enough = wanted.draws, resolve_seed(wanted.rng), math.inf
        if not wanted.draws_given:
            draws = min(max(_MOST_WORK // (design.n * design.work), _LEAST_DRAWS), draws)
            enough = _ENOUGH
        # All the arrangements are tried if they are no more than the draws.
        count = design.arrangements(draws)
        self.budget = Budget(count, None) if count else Budget(draws, seed, enough)

    @property
    def _stack(self) -> tuple[int, ...]:
        return np.shape(self.statistic)

    def _matrices(self, index: tuple[int, ...]) -> list[FloatArray]:
        return [np.broadcast_to(a, self._stack + a.shape[-2:])[index] for a in self.arrays]

    def _nulls(self) -> Iterator[tuple[tuple[int, ...], ResampledNull]]:
        """The law of each data set that has a statistic."""
        for index in defined(self.statistic):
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
