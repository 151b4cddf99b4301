"""Turning a range of draw numbers into counted values."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import FloatArray, float_array
from .._inputs._random import spawn_seeds
from ..nulls import NullLaw, ScalarLaw
from ._native import Tally
from ._sources import (
    Sources,
    arrays_in,
    as_tuple,
    batch_around,
    check_numbered,
    power_of_two,
    sizes,
)

_BATCH_BYTES = 4 << 20
_MOST_IN_BATCH = 1 << 16
#: Each has a summary of some megabytes.
_MOST_STATISTICS = 1000
#: The bounds on how many first draws fix a statistic's bins.
_LEAST_PILOT, _MOST_PILOT = 64, 1024
#: Shards are compared on up to so many values, as far as they take no more than this share of
#: the run and this time.
_MOST_KNOWN, _KNOWN_SHARE, _KNOWN_SECONDS = 1 << 18, 1 / 32, 0.25
#: How long the core runs before the bar and the checkpoint get a turn.
_SLICE_SECONDS = 0.1

Statistic: TypeAlias = Callable[..., ArrayLike | Mapping[Any, ArrayLike]]
#: Each statistic's values on the same draws. The key of a single statistic is None.
Values: TypeAlias = dict[Hashable, FloatArray]


class Pilot(NamedTuple):
    """The values on a run's first draws."""

    values: Values
    seconds_per_draw: float


class Job:
    """What to draw, and how to turn the draws into numbers."""

    #: Whether the values are known to have a smooth density.
    smooth: bool
    #: How many first values fix the bins.
    pilot_size: int
    subject: str
    first_draw: FloatArray

    def __init__(self, seed: int, omits_nan: bool, cell: str) -> None:
        self.seed, self.omits_nan, self.cell = seed, omits_nan, cell
        self.place = f" of the cell {cell}" if cell else ""

    def batch(self, draw: int) -> tuple[int, int]:
        """The start and stop of the draws that are made together with this one."""
        raise NotImplementedError

    def values(self, start: int, stop: int) -> Iterator[Values]:
        """The values of the draws, batch by batch."""
        raise NotImplementedError

    def pilot(self, draws: int = 0) -> Pilot:
        """The first values. Statistics may differ only on rare `draws`, so many call for more."""
        wanted = 0 if self.smooth else min(int(draws * _KNOWN_SHARE), _MOST_KNOWN)
        began = time.perf_counter()

        def in_time() -> Iterator[Values]:
            done = 0
            for values in self.values(0, power_of_two(max(wanted, self.pilot_size))):
                yield values
                done += _length(values)
                if done >= self.pilot_size and time.perf_counter() - began > _KNOWN_SECONDS:
                    return

        values = joined(in_time())
        return Pilot(values, (time.perf_counter() - began) / _length(values))

    def run(self, tally: Tally, keys: list[Hashable], start: int, stop: int) -> Iterator[int]:
        """Count the draws, and every so often yield how many more are done."""
        for values in self.values(start, stop):
            start += (count := self.count(tally, keys, start, values))
            yield count

    def count(self, tally: Tally, keys: list[Hashable], first: int, values: Values) -> int:
        """Add the values of the draws from `first` on, and say how many they are."""
        _require_same_keys(keys, values)
        for key, column in () if self.omits_nan else values.items():
            if not _core.data.is_finite(column) and np.isnan(column).any():
                raise ValueError(
                    f"{_named(key)} is NaN at draw {first + np.isnan(column).argmax()}"
                    f'{self.place}; pass nan_policy="omit" to leave such draws out and count them'
                )
        tally.add(first, [values[key] for key in keys])
        return _length(values)


class LawJob(Job):
    """A scalar null law, drawn and counted without leaving the core."""

    smooth = True
    pilot_size = 4096

    def __init__(self, law: ScalarLaw, seed: int, omits_nan: bool, cell: str) -> None:
        super().__init__(seed, omits_nan, cell)
        self.law, self.subject, self.first_draw = law, repr(law), np.empty(0)
        self.block = law._sampler.block_draws()

    def batch(self, draw: int) -> tuple[int, int]:
        return batch_around(draw, self.block, self.block)

    def values(self, start: int, stop: int) -> Iterator[Values]:
        yield {None: self.law.rvs(stop - start, rng=self.seed, start=start)}

    def run(self, tally: Tally, keys: list[Hashable], start: int, stop: int) -> Iterator[int]:
        size = 256 * self.block
        while start < stop:
            end = min(stop, start - start % self.block + size)
            began = time.perf_counter()
            tally.add_draws(self.law._sampler, self.seed, start, end)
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
        self, source: Sources, statistic: Statistic | None, seed: int, omits_nan: bool, cell: str
    ) -> None:
        super().__init__(seed, omits_nan, cell)
        self.sources, self.statistic = as_tuple(source), statistic
        self.seeds = spawn_seeds(seed, len(source)) if isinstance(source, tuple) else [seed]
        first = self._draw(0, 1)
        is_array = len(first) == 1 and isinstance(first[0], np.ndarray)
        check_statistic(statistic, is_array and np.size(first[0]) == 1)  # type: ignore[arg-type]
        names = ", ".join(
            repr(one) if isinstance(one, NullLaw) else type(one).__name__ for one in self.sources
        )
        self.subject = names if statistic is None else f"a statistic of {names}"
        self.first_draw = np.concatenate([[], *map(sizes, self.sources, first)])
        fitting = _BATCH_BYTES // max(sum(array.nbytes for array in arrays_in(first)), 1)
        self.largest_batch = power_of_two(min(fitting, _MOST_IN_BATCH))
        self.pilot_size = min(max(self.largest_batch, _LEAST_PILOT), _MOST_PILOT)
        for one, own_seed in zip(self.sources, self.seeds, strict=True):
            check_numbered(one, own_seed, self.largest_batch)

    def batch(self, draw: int) -> tuple[int, int]:
        return batch_around(draw, self.pilot_size, self.largest_batch)

    def values(self, start: int, stop: int) -> Iterator[Values]:
        while start < stop:
            first, end = self.batch(start)
            values = self._evaluate(first, end - first)
            yield {key: column[start - first : stop - first] for key, column in values.items()}
            start = end

    def _draw(self, start: int, size: int) -> list[object]:
        pairs = zip(self.sources, self.seeds, strict=True)
        return [source.rvs(size, rng=seed, start=start) for source, seed in pairs]

    def _evaluate(self, start: int, size: int) -> Values:
        draws = self._draw(start, size)
        try:
            result = draws[0] if self.statistic is None else self.statistic(*draws)
        except Exception as error:
            error.add_note(
                f"The statistic was given a batch of draws that starts at draw {start}{self.place}."
            )
            raise
        return read_result(result, size)


def check_statistic(statistic: Statistic | None, draws_numbers: bool) -> None:
    """Refuse one that is no function, or its lack unless the source `draws_numbers`."""
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic must be a function, not {statistic!r:.60}")
    if statistic is None and not draws_numbers:
        raise TypeError(
            "a draw of this source is not one number, so pass statistic=, a function from a "
            "batch of draws to one number for each"
        )


def read_result(result: Any, size: int) -> Values:
    if isinstance(result, Mapping) or hasattr(result, "columns"):
        keys = result if isinstance(result, Mapping) else result.columns
        columns = {_plain_key(key): result[key] for key in keys}
    else:
        array = float_array(result, "the statistic's result")
        is_table = array.ndim == 2 and len(array) == size and array.shape[1] > 1
        is_table &= not isinstance(result, tuple)
        columns = dict(enumerate(array.T)) if is_table else {None: array}
    if not 0 < len(columns) <= _MOST_STATISTICS:
        raise ValueError(
            f"statistic must return 1 to {_MOST_STATISTICS} numbers per draw, not {len(columns)}"
        )
    values: Values = {}
    for key, column in columns.items():
        array = float_array(column, _named(key))
        if array.shape[:1] != (size,) or array.size != size:
            raise ValueError(
                f"{_named(key)} must be one number per draw, but has shape {array.shape} for a "
                f"batch of {size}; the draws run along the first axis, so reduce the others, and "
                "return several statistics as a dict"
            )
        values[key] = np.require(array.reshape(size), requirements=["C", "A"])
    return values


def _plain_key(key: object) -> Hashable:
    """A key that a file can hold."""
    key = key.item() if isinstance(key, np.generic) else key
    if isinstance(key, tuple):
        return tuple(map(_plain_key, key))
    if type(key) in (str, int, bool) or (type(key) is float and math.isfinite(key)):
        return key
    raise TypeError(f"a statistic's key must be text, a number or a tuple, not {key!r:.60}")


def _named(key: Hashable) -> str:
    return "the statistic" if key is None else f"the statistic {key!r}"


def _length(values: Values) -> int:
    return len(next(iter(values.values())))


def _require_same_keys(keys: Iterable[Hashable], values: Values) -> None:
    if values.keys() != set(keys):
        raise ValueError(
            f"statistic must give the same keys for every batch, but gave {list(keys)} and then "
            f"{list(values)}"
        )


def joined(batches: Iterable[Values]) -> Values:
    """The values of consecutive batches. A statistic may reuse its array, so each is copied."""
    copies = [{key: column.copy() for key, column in values.items()} for values in batches]
    for values in copies:
        _require_same_keys(copies[0], values)
    return {key: np.concatenate([values[key] for values in copies]) for key in copies[0]}


def stays_in_core(source: Sources, statistic: Statistic | None) -> TypeGuard[ScalarLaw]:
    """Whether the run is of one null law, with none of the user's code."""
    is_plain = statistic is None and getattr(type(source), "rvs", None) is NullLaw.rvs
    return is_plain and isinstance(source, ScalarLaw) and not source.batch_shape


def make_job(
    source: Sources, statistic: Statistic | None, seed: int, omits_nan: bool = False, cell: str = ""
) -> Job:
    if stays_in_core(source, statistic):
        return LawJob(source, seed, omits_nan, cell)
    return StatisticJob(source, statistic, seed, omits_nan, cell)
