"""Sources of numbered draws, and the checks on those that users write."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from typing import Protocol, TypeAlias, TypeGuard

import numpy as np

from .._inputs._arguments import FloatArray


class Source(Protocol):
    """Anything whose draws are numbered."""

    def rvs(self, size: int, /, *, rng: int, start: int) -> object: ...


#: The sources of a tuple are drawn independently.
Sources: TypeAlias = Source | tuple[Source, ...]


def as_tuple(source: Sources) -> tuple[Source, ...]:
    return source if isinstance(source, tuple) else (source,)


def power_of_two(limit: int) -> int:
    """The greatest that is at most `limit`, or 1."""
    return 1 << max(limit, 1).bit_length() - 1


def batch_around(draw: int, least: int, most: int) -> tuple[int, int]:
    """The start and stop of a draw's batch. Batches grow, so a short run overshoots by little."""
    size = min(max(power_of_two(draw) // 8, least), most)
    return draw - draw % size, draw - draw % size + size


def arrays_in(value: object) -> Iterator[np.ndarray]:
    """The numeric arrays in a batch of draws, which may be a tuple or an object."""
    if isinstance(value, np.ndarray):
        if value.dtype.kind in "biufc":
            yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from arrays_in(item)
    else:
        for item in getattr(value, "__dict__", {}).values():
            if not hasattr(item, "__dict__"):
                yield from arrays_in(item)


@np.errstate(all="ignore")
def sizes(source: Source, draw: object) -> FloatArray:
    """The size of each array in a draw, or NaN for a basis that rounding has chosen."""
    sums = np.array([np.abs(array).sum() for array in arrays_in([draw])], dtype=float)
    if getattr(source, "_ends_in_arbitrary_basis", False):
        sums[-1] = np.nan
    return sums


def is_ours(source: object) -> TypeGuard[Source]:
    method = None if isinstance(source, type) else getattr(source, "rvs", None)
    return str(getattr(method, "__module__", "")).startswith("covara.")


def check_source(source: Sources, name: str = "source") -> None:
    """Refuse a source of the wrong kind."""
    if not as_tuple(source):
        raise ValueError(f"{name} is an empty tuple")
    for one in as_tuple(source):
        if isinstance(one, type):
            raise TypeError(f"{name} must be an object: call {one.__name__} with its parameters")
        try:
            # Reading a signature takes as long as making a thousand draws.
            if not is_ours(one):
                inspect.signature(one.rvs).bind(1, rng=0, start=0)
        except (AttributeError, TypeError):
            raise TypeError(
                f"{name} must be a covara object with rvs(size, rng=, start=), or a tuple of them, "
                f"not {one!r:.60}; covara.source makes one from a NumPy sampler"
            ) from None


def same_arrays(first: list[np.ndarray], second: list[np.ndarray]) -> bool:
    return [array.tobytes() for array in first] == [array.tobytes() for array in second]


def check_numbered(source: Source, seed: int, largest_batch: int) -> None:
    """Refuse a source that gives the same batch wherever it is asked to start."""

    def numbers(size: int, start: int) -> list[np.ndarray]:
        batch = source.rvs(size, rng=seed, start=start)
        is_series = hasattr(batch, "__array__") or (type(batch) is list and np.isscalar(batch[0]))
        return [array.copy() for array in arrays_in(np.asarray(batch) if is_series else batch)]

    # A batch of equal draws shows nothing, so a larger one is tried.
    for size in () if is_ours(source) else sorted({2, max(largest_batch, 2)}):
        first = numbers(size, 0)
        if not all(same_arrays(first, numbers(size, start)) for start in (1, size)):
            return
        per_draw = [array for array in first if array.shape[:1] == (size,)]
        if size >= largest_batch and not same_arrays(
            [array[1:] for array in per_draw], [array[:-1] for array in per_draw]
        ):
            raise ValueError(
                f"the rvs of {type(source).__name__} ignores start, so the same draws would be "
                "counted again and again; draw number i must depend on rng and on i"
            )
