"""A statistic's null law for one data set, by resampling its own rows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._inputs._arguments import FloatArray
from .._inputs._random import Request, Rng, Size, request

Scheme: TypeAlias = Literal["bootstrap", "permutations", "sign_flips", "block_permutations"]

# The most numbers in the moments of one batch of draws.
_BATCH_NUMBERS = 1 << 17
_PILOT_DRAWS, _PILOT_SEED = 128, 2**127
# Tied rows give draws that equal the statistic but for rounding.
_RELATIVE_TIE, _ABSOLUTE_TIE = 1e-8, 1e-13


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

    def batches(self, budget: Budget) -> Iterator[FloatArray]:
        """All the draws, in batches that grow."""
        start = 0
        while start < budget.draws:
            size = min(max(start, 512), 1 << 15, budget.draws - start)
            yield self.draw(size, budget.seed, start)
            start += size

    def count(self, statistic: float, budget: Budget) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """How many arrangements reach the statistic, and how many have one.

        The data as given count in both. Singular resamples are left out, as the test itself
        refuses singular data.
        """
        threshold = np.asarray(self.threshold(statistic))
        threshold = threshold * (1 - _RELATIVE_TIE * np.sign(threshold)) - _ABSOLUTE_TIE
        reached = counted = np.ones(threshold.shape, np.intp)
        for index, batch in enumerate(self.batches(budget)):
            values = batch[1:] if budget.seed is None and index == 0 else batch
            reached = reached + np.count_nonzero(values >= threshold, axis=0)
            counted = counted + len(values) - np.count_nonzero(np.isnan(values), axis=0)
            if reached.min() > budget.enough:
                break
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
