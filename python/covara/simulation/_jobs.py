"""Turning a range of draw numbers into counted values."""

from __future__ import annotations

import inspect
import time
from collections.abc import Callable, Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._inputs._arguments import FloatArray, float_array
from .._inputs._random import spawn_seeds
from ..nulls import NullLaw, ScalarLaw
from ._identity import Identity
from ._native import Tally

_BATCH_BYTES = 4 << 20
_MOST_IN_BATCH = 1 << 16
#: The bounds on how many first draws fix a statistic's bins.
_LEAST_PILOT, _MOST_PILOT = 64, 1024
#: A statistic is known by up to so many values, as far as they take no more than this share of
#: the run and this time.
_MOST_KNOWN, _KNOWN_SHARE, _KNOWN_SECONDS = 1 << 18, 1 / 32, 0.25
#: How long the core runs before the bar and the checkpoint get a turn.
_SLICE_SECONDS = 0.1

Statistic: TypeAlias = Callable[..., ArrayLike]


class Source(Protocol):
    """Anything whose draws are numbered."""

    def rvs(self, size: Any, /, *, rng: Any, start: int) -> Any: ...


class LawJob:
    """A scalar null law, drawn and counted without leaving the core."""

    smooth = True
    pilot_size = 4096

    def __init__(self, law: ScalarLaw, seed: int) -> None:
        self.law, self.seed = law, seed
        #: Ranges are cheapest when cut at multiples of this.
        self.unit = law._sampler.block_draws()

    def identify(self, draws: int) -> Identity:
        pilot = self.law.rvs(self.pilot_size, rng=self.seed)
        return Identity(self.seed, repr(self.law), pilot, np.empty(0))

    def run(self, tally: Tally, start: int, stop: int) -> Iterator[int]:
        """Count the draws, and every so often yield how many more are done."""
        size = 256 * self.unit
        while start < stop:
            end = min(stop, start - start % self.unit + size)
            began = time.perf_counter()
            tally.add_draws(self.law._sampler, self.seed, start, end)
            if time.perf_counter() - began < _SLICE_SECONDS:
                size *= 4
            yield end - start
            start = end


class StatisticJob:
    """A Python function of batches of draws.

    A draw is always in the same batch, however the run is cut, because a function's rounding
    can depend on the batch's size and on the place in it.
    """

    smooth = False

    def __init__(self, source: Any, statistic: Statistic | None, seed: int) -> None:
        self.sources: tuple[Source, ...] = source if isinstance(source, tuple) else (source,)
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
        self.first_draw = np.concatenate([[], *map(_sizes, self.sources, first)])
        fitting = _BATCH_BYTES // max(sum(array.nbytes for array in _arrays_in(first)), 1)
        self.unit = 1 << min(max(fitting, 1), _MOST_IN_BATCH).bit_length() - 1
        self.pilot_size = min(max(self.unit, _LEAST_PILOT), _MOST_PILOT)

    def identify(self, draws: int) -> Identity:
        """Statistics may differ only on rare draws, so a longer run looks at more of them."""
        names = ", ".join(
            repr(source) if isinstance(source, NullLaw) else type(source).__name__
            for source in self.sources
        )
        wanted = max(min(int(draws * _KNOWN_SHARE), _MOST_KNOWN), self.pilot_size)
        batches, deadline = [], time.monotonic() + _KNOWN_SECONDS
        for first, values in self._batches(0, 1 << wanted.bit_length() - 1):
            batches.append(values.copy())
            if first + len(values) >= self.pilot_size and time.monotonic() > deadline:
                break
        subject = names if self.statistic is None else f"a statistic of {names}"
        return Identity(self.seed, subject, np.concatenate(batches), self.first_draw)

    def run(self, tally: Tally, start: int, stop: int) -> Iterator[int]:
        """Count the draws, and every so often yield how many more are done."""
        for first, values in self._batches(start, stop):
            tally.add(first, values)
            yield len(values)

    def _batches(self, start: int, stop: int) -> Iterator[tuple[int, FloatArray]]:
        while start < stop:
            # Batches grow with the draw number, so that a short run overshoots by little.
            size = min(max(1 << start.bit_length() >> 4, self.pilot_size), self.unit)
            first = start - start % size
            yield start, self._evaluate(first, size)[start - first : stop - first]
            start = first + size

    def _draw(self, start: int, size: int) -> list[Any]:
        pairs = zip(self.sources, self.seeds, strict=True)
        return [source.rvs(size, rng=seed, start=start) for source, seed in pairs]

    def _evaluate(self, start: int, size: int) -> FloatArray:
        draws = self._draw(start, size)
        try:
            result = draws[0] if self.statistic is None else self.statistic(*draws)
        except Exception as error:
            error.add_note(f"The statistic was given a batch of draws that starts at draw {start}.")
            raise
        values = float_array(result, "the statistic's result")
        if values.shape[:1] != (size,) or values.size != size:
            raise ValueError(
                f"statistic must return one number per draw, but gave shape {values.shape} for a "
                f"batch of {size}; the draws run along the first axis, so reduce the others"
            )
        return np.require(values.reshape(size), requirements=["C", "A"])


Job: TypeAlias = LawJob | StatisticJob


@np.errstate(all="ignore")
def _sizes(source: Source, draw: Any) -> FloatArray:
    """The size of each array in a draw, or NaN for a basis that rounding has chosen."""
    sizes = np.array([np.abs(array).sum() for array in _arrays_in([draw])], dtype=float)
    if getattr(source, "_ends_in_arbitrary_basis", False):
        sizes[-1] = np.nan
    return sizes


def _arrays_in(value: Any) -> Iterator[NDArray[Any]]:
    """The numeric arrays in a batch of draws, which may be a tuple or an object."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biufc":
            yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _arrays_in(item)
    else:
        for item in getattr(value, "__dict__", {}).values():
            if not hasattr(item, "__dict__"):
                yield from _arrays_in(item)


def check_job(source: Any, statistic: Any) -> None:
    """Refuse a source or statistic of the wrong kind."""
    sources = source if isinstance(source, tuple) else (source,)
    if not sources:
        raise ValueError("source is an empty tuple")
    for one in sources:
        if isinstance(one, type):
            raise TypeError(f"source must be an object: call {one.__name__} with its parameters")
        try:
            # Reading a signature takes as long as making a thousand draws.
            if getattr(one.rvs, "__func__", None) is not NullLaw.rvs:
                inspect.signature(one.rvs).bind(1, rng=0, start=0)
        except (AttributeError, TypeError):
            raise TypeError(
                "source must be a covara object with rvs(size, rng=, start=), or a tuple of them, "
                f"not {one!r:.60}"
            ) from None
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic must be a function, not {statistic!r:.60}")


def make_job(source: Any, statistic: Statistic | None, seed: int) -> Job:
    if statistic is None and isinstance(source, ScalarLaw) and type(source).rvs is NullLaw.rvs:
        return LawJob(source, seed)
    return StatisticJob(source, statistic, seed)
