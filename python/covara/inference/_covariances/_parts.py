"""Long stacks, a part at a time."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import suppress

import numpy as np

from ... import _core
from ..._inputs._arguments import FloatArray
from ..._samples import Data

# The numbers in one part's matrices, for each thread.
_PART = 1 << 17
# The fewest data sets in a part.
_LEAST = 16


def in_parts(function: Callable[..., FloatArray], each: int, *stacks: Data) -> FloatArray:
    """``function(*stacks)``, joined from its values on slices of the first batch axis.

    What it makes on the way, `each` numbers for a data set, then stays in the cache. The batch
    axes of its values come last.
    """
    batch = stacks[0].batch_shape
    if batch and batch[0] > _LEAST and all(stack.batch_shape == batch for stack in stacks):
        numbers = max(math.prod(batch[1:]) * each, 1)
        step = max(_PART * _core.runtime.get_threads() // numbers, _LEAST)
        if step < batch[0]:
            parts = (slice(start, start + step) for start in range(0, batch[0], step))
            # After a fault, the whole stack gives the error again, with the right index.
            with suppress(ValueError):
                values = [function(*[stack.part(part) for stack in stacks]) for part in parts]
                return np.concatenate(values, axis=-len(batch))
    return function(*stacks)
