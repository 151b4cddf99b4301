"""Turning a range of draw numbers into counted values."""

from __future__ import annotations

import time
from collections.abc import Callable, Hashable, Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._inputs._arguments import FloatArray, float_array
from .._inputs._random import spawn_seeds
from ..nulls import NullLaw, ScalarLaw
from ._native import Tally
from ._sources import Source, arrays_in, batch_around, check_numbered, power_of_two, sizes

_BATCH_BYTES = 4 << 20
_MOST_IN_BATCH = 1 << 16
#: The bounds on how many first draws fix a statistic's bins.
_LEAST_PILOT, _MOST_PILOT = 64, 1024
#: Shards are compared on up to so many values, as far as they take no more than this share of
#: the run and this time.
_MOST_KNOWN, _KNOWN_SHARE, _KNOWN_SECONDS = 1 << 18, 1 / 32, 0.25
#: How long the core runs before the bar and the checkpoint get a turn.
_SLICE_SECONDS = 0.1

Statistic: TypeAlias = Callable[..., Any]
#: Each statistic's values on the same draws.
Values: TypeAlias = list[FloatArray]


class Pilot(NamedTuple):
    """The values on a run's first draws."""

    #: The name of each statistic; None if there is only one.
    keys: list[Hashable]
    values: Values
    seconds_per_draw: float


class Job:
    """What to draw, and how to turn the draws into numbers."""

    #: Whether the values are known to have a smooth density.
    smooth: bool
    #: How many first values fix the bins.
    pilot_size: int
    seed: int
    subject: str
    first_draw: FloatArray

    def pilot(self, draws: int) -> Pilot:
        """The first values; for a run of many `draws`, perhaps more than `pilot_size`."""
        raise NotImplementedError

    def batch(self, draw: int) -> tuple[int, int]:
        """The start and stop of the draws that are made together with this one."""
        raise NotImplementedError

    def run(self, tallies: list[Tally], start: int, stop: int) -> Iterator[int]:
        """Count the draws, and every so often yield how many more are done."""
        raise NotImplementedError

    def count(self, tallies: list[Tally], first: int, values: Values) -> None:
        for tally, column in zip(tallies, values, strict=True):
            tally.add(first, column)


class LawJob(Job):
    """A scalar null law, drawn and counted without leaving the core."""

    smooth = True
    pilot_size = 4096

    def __init__(self, law: ScalarLaw, seed: int) -> None:
        self.law, self.seed, self.subject, self.first_draw = law, seed, repr(law), np.empty(0)
        self.block = law._sampler.block_draws()

    def pilot(self, draws: int) -> Pilot:
        began = time.perf_counter()
        values = self.law.rvs(self.pilot_size, rng=self.seed)
        return Pilot([None], [values], (time.perf_counter() - began) / self.pilot_size)

    def batch(self, draw: int) -> tuple[int, int]:
        return batch_around(draw, self.block, self.block)

    def run(self, tallies: list[Tally], start: int, stop: int) -> Iterator[int]:
        size = 256 * self.block
        while start < stop:
            end = min(stop, start - start % self.block + size)
            began = time.perf_counter()
            tallies[0].add_draws(self.law._sampler, self.seed, start, end)
            if time.perf_counter() - began < _SLICE_SECONDS:
                size *= 4
            yield end - start
            start = end


class StatisticJob(Job):
    """A Python function of batches of draws.

    A draw is always in the same batch, however the run is cut, because a function's rounding
    can depend on the batch's size and on the place in it.
    """

    smooth = False

    def __init__(
        self, source: Source | tuple[Source, ...], statistic: Statistic | None, seed: int
    ) -> None:
        self.sources = source if isinstance(source, tuple) else (source,)
        self.seeds = spawn_seeds(seed, len(source)) if isinstance(source, tuple) else [seed]
        self.statistic, self.seed = statistic, seed
        first = self._draw(0, 1)
        if statistic is None and not (
            len(first) == 1 and isinstance(first[0], np.ndarray) and first[0].size == 1
        ):
            raise TypeError(
                "a draw of this source is not one number, so pass statistic=, a function from a "
                "batch of draws to one number for each"
            )
        names = ", ".join(
            repr(one) if isinstance(one, NullLaw) else type(one).__name__ for one in self.sources
        )
        self.subject = names if statistic is None else f"a statistic of {names}"
        self.first_draw = np.concatenate([[], *map(sizes, self.sources, first)])
        fitting = _BATCH_BYTES // max(sum(array.nbytes for array in arrays_in(first)), 1)
        self.largest_batch = power_of_two(min(fitting, _MOST_IN_BATCH))
        self.pilot_size = min(max(self.largest_batch, _LEAST_PILOT), _MOST_PILOT)

    def pilot(self, draws: int) -> Pilot:
        for source, seed in zip(self.sources, self.seeds, strict=True):
            check_numbered(source, seed, self.largest_batch)
        # Statistics may differ only on rare draws, so a longer run looks at more of them.
        wanted = power_of_two(max(min(int(draws * _KNOWN_SHARE), _MOST_KNOWN), self.pilot_size))
        batches, done, began = [], 0, time.perf_counter()
        for values in self.values(0, wanted):
            batches.append([column.copy() for column in values])
            done += len(values[0])
            if done >= self.pilot_size and time.perf_counter() - began > _KNOWN_SECONDS:
                break
        columns = [np.concatenate(pieces) for pieces in zip(*batches, strict=True)]
        return Pilot([None], columns, (time.perf_counter() - began) / done)

    def batch(self, draw: int) -> tuple[int, int]:
        return batch_around(draw, self.pilot_size, self.largest_batch)

    def run(self, tallies: list[Tally], start: int, stop: int) -> Iterator[int]:
        for values in self.values(start, stop):
            self.count(tallies, start, values)
            start += len(values[0])
            yield len(values[0])

    def values(self, start: int, stop: int) -> Iterator[Values]:
        """The values of the draws, batch by batch."""
        while start < stop:
            first, end = self.batch(start)
            yield [column[start - first : stop - first] for column in self._evaluate(first, end)]
            start = end

    def _draw(self, start: int, size: int) -> list[object]:
        pairs = zip(self.sources, self.seeds, strict=True)
        return [source.rvs(size, rng=seed, start=start) for source, seed in pairs]

    def _evaluate(self, start: int, stop: int) -> Values:
        size = stop - start
        draws = self._draw(start, size)
        try:
            result: Any = draws[0] if self.statistic is None else self.statistic(*draws)
        except Exception as error:
            error.add_note(f"The statistic was given a batch of draws that starts at draw {start}.")
            raise
        values = float_array(result, "the statistic's result")
        if values.shape[:1] != (size,) or values.size != size:
            raise ValueError(
                f"statistic must return one number per draw, but gave shape {values.shape} for a "
                f"batch of {size}; the draws run along the first axis, so reduce the others"
            )
        return [np.require(values.reshape(size), requirements=["C", "A"])]


def make_job(source: Source | tuple[Source, ...], statistic: Statistic | None, seed: int) -> Job:
    if statistic is None and isinstance(source, ScalarLaw) and type(source).rvs is NullLaw.rvs:
        return LawJob(source, seed)
    return StatisticJob(source, statistic, seed)
