"""A source of numbered draws from any sampler."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._immutable import Immutable
from .._inputs._random import Rng, Size, request
from ._sources import (
    arrays_in,
    batch_around,
    power_of_two,
    same_arrays,
)

# These fix which generator makes which draw. Changing one changes the stream version.
_LEAST_BLOCK, _MOST_BLOCK, _BLOCK_BYTES = 64, 1 << 14, 1 << 20

Sampler: TypeAlias = Callable[[np.random.Generator, int], object]


class FunctionSource(Immutable):
    """The source that `covara.source` returns."""

    draw: Sampler
    _largest_block: int

    def __init__(self, draw: Sampler) -> None:
        if not callable(draw):
            raise TypeError(f"draw must be a function of rng and size, not {draw!r:.60}")
        self._set(draw=draw)
        # SciPy's samplers drop the first axis of a single draw, so a block has two or more.
        pair = sum(array.nbytes for array in arrays_in(self._block(0, 0, 2)))
        fitting = min(2 * _BLOCK_BYTES // max(pair, 1), _MOST_BLOCK)
        self._set(_largest_block=max(power_of_two(fitting), 2))

    def _block(self, seed: int, first: int, size: int) -> object:
        def checked(part: ArrayLike) -> np.ndarray:
            if np.ma.is_masked(part):
                raise ValueError("draw returned masked entries; use NaN for missing values")
            if np.shape(part)[:1] != (size,):
                raise ValueError(
                    "draw(rng, size) must return arrays with the draws along the first axis, but "
                    f"gave shape {np.shape(part)} for size={size}"
                )
            return np.asarray(part)

        sequence = np.random.SeedSequence(seed, spawn_key=(first,))
        return _each_array(checked, self.draw(np.random.Generator(np.random.PCG64(sequence)), size))

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> Any:
        """Draws from number `start` on. Draw i depends only on the seed and on i."""
        shape, seed, start = request(size, rng, start, ())
        count, first, whole = math.prod(shape), start, None
        while whole is None or first < start + count:
            low, high = batch_around(first, _LEAST_BLOCK, self._largest_block)
            block, end = self._block(seed, low, high - low), min(high, start + count)
            if whole is None:
                whole = _each_array(lambda a: np.empty((count, *a.shape[1:]), a.dtype), block)
            places = slice(first - start, end - start), slice(first - low, end - low)
            _each_array(lambda own, new, at=places: _copy(own[at[0]], new[at[1]]), whole, block)
            first = end
        return _each_array(lambda array: array.reshape(shape + array.shape[1:])[()], whole)

    def __repr__(self) -> str:
        return f"source({getattr(self.draw, '__name__', type(self.draw).__name__)})"


def _copy(target: np.ndarray, values: np.ndarray) -> None:
    if target.shape != values.shape or not np.can_cast(values.dtype, target.dtype):
        raise ValueError(
            f"draw must always return the same shape and type, but gave {target.dtype} of shape "
            f"{target.shape[1:]} and then {values.dtype} of shape {values.shape[1:]}"
        )
    target[...] = values


def _each_array(function: Callable[..., object], *batches: Any) -> Any:
    """`function` of corresponding arrays, in the tuples and mappings that hold them."""
    first = batches[0]
    if isinstance(first, Mapping):
        return {key: _each_array(function, *(one[key] for one in batches)) for key in first}
    if isinstance(first, tuple):
        parts = [_each_array(function, *items) for items in zip(*batches, strict=True)]
        return getattr(first, "_make", tuple)(parts)
    return function(*batches)


def source(draw: Sampler) -> FunctionSource:
    """Make any NumPy sampler a source for `simulate` and `study`.

    Each block of draws gets a generator of its own, from the seed and the block's place. So a run
    is the same for any threads, shards and executor.

    Parameters
    ----------
    draw : callable
        ``draw(rng, size)`` returns `size` independent draws along the first axis of an array, or
        of each array in a tuple or a dict. It must take all its random numbers from `rng`, a
        `numpy.random.Generator`.

    Returns
    -------
    object with ``rvs(size, rng=, start=)``

    See Also
    --------
    simulate, study

    Examples
    --------
    >>> import covara
    >>> skewed = covara.source(lambda rng, size: rng.exponential(size=(size, 30, 2)))
    >>> run = covara.simulate(skewed, 10**4, statistic=lambda x: x.mean(axis=(1, 2)), rng=0)
    >>> print(f"{run.mean:.1f}")
    1.0
    """
    made = FunctionSource(draw)
    size = min(made._largest_block, _LEAST_BLOCK)
    first, again, other = (
        [array.copy() for array in arrays_in(made._block(seed, 0, size))] for seed in (0, 0, 1)
    )
    # Rare events can make two blocks equal by chance, but then hardly any of their draws differ.
    is_varied = any(np.sum(array[1:] != array[:-1]) > array.size / 3 > 5 for array in first)
    if not same_arrays(first, again) or (is_varied and same_arrays(first, other)):
        raise ValueError(
            "draw must take all random numbers from its argument rng, and not from np.random or "
            "a generator of its own"
        )
    return made
