"""Seeds, and the arguments that every ``rvs`` shares."""

from __future__ import annotations

import math
import numbers
import os
import sys
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ._arguments import integer

# Quoted, because NumPy imports its random module only when it is first used.
Rng: TypeAlias = "int | np.integer | np.random.SeedSequence | np.random.Generator | None"
Size: TypeAlias = int | Sequence[int] | None

#: Raised by every release that changes a draw, so that saved runs are not mixed across it.
STREAM_VERSION = 1
# A size that is too large is refused for its memory, and not as an integer.
_ANY_SIZE = 2**1023
_MOST_NUMBERS = sys.maxsize // 8


def resolve_seed(rng: Rng) -> int:
    """The 128-bit integer that `rng` stands for. Passing it as `rng` gives the same draws."""
    if rng is None:
        return int.from_bytes(os.urandom(16))
    # Integers come first, since naming np.random imports it.
    if isinstance(rng, (int, np.integer)) and not isinstance(rng, bool):
        seed = int(rng)
        if seed < 0:
            raise ValueError(f"rng must not be negative, but is {seed}")
        return seed if seed >> 128 == 0 else _hashed(np.random.SeedSequence(seed))
    if isinstance(rng, np.random.Generator):
        # Each raw word holds at least 32 random bits, whatever the bit generator.
        a, b, c, d = rng.bit_generator.random_raw(4).tolist()
        return a ^ b << 32 ^ (c ^ (d & 0xFFFFFFFF) << 32) << 64  # type: ignore[no-any-return]
    if isinstance(rng, np.random.SeedSequence):
        # As in NumPy, SeedSequence(5) and 5 are the same seed.
        if isinstance(rng.entropy, numbers.Integral) and not rng.spawn_key:
            return resolve_seed(int(rng.entropy))
        return _hashed(rng)
    raise TypeError(
        f"rng must be None, an int, a SeedSequence or a Generator, not {type(rng).__name__}"
    )


def spawn_seeds(seed: int, count: int) -> list[int]:
    """The seeds of ``SeedSequence(seed).spawn(count)``: streams independent of `seed`'s own."""
    return [_hashed(np.random.SeedSequence(seed, spawn_key=(k,))) for k in range(count)]


def _hashed(sequence: np.random.SeedSequence) -> int:
    low, high = sequence.generate_state(2, np.uint64).tolist()
    return int(high << 64 | low)


class Request(NamedTuple):
    """Which draws an ``rvs`` call wants."""

    shape: tuple[int, ...]
    seed: int
    start: int


def request(size: Size, rng: Rng, start: int, each: tuple[int, ...], out: object = None) -> Request:
    """Check the arguments of an ``rvs`` whose single draw has shape `each`.

    Without a `size`, an `out` with leading axes says how many draws to make.
    """
    if size is None:
        given = getattr(out, "shape", ())
        shape = (*given[: max(len(given) - len(each), 0)], *each) if given else each
    elif isinstance(size, (tuple, list, range)) or getattr(size, "ndim", 0) == 1:
        shape = (*[integer(n, "size", maximum=_ANY_SIZE) for n in size], *each)  # type: ignore[union-attr]
    else:
        shape = (integer(size, "size", maximum=_ANY_SIZE), *each)
    if math.prod(filter(None, shape)) > _MOST_NUMBERS:
        raise MemoryError(f"draws of shape {shape} cannot fit in memory; use covara.simulate")
    first = integer(start, "start")
    return Request(shape, resolve_seed(rng), first)
