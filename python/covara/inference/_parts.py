"""Long stacks, a part at a time."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .. import _core
from .._arguments import FloatArray
from .._data import Data

# The numbers in one part's matrices, for each thread.
_PART = 1 << 17


def in_parts(
    function: Callable[[Any], FloatArray], batch: tuple[int, ...], each: int
) -> FloatArray:
    """``function(...)``, joined from its values on slices of the first batch axis.

    What it makes on the way, `each` numbers for a data set, then stays in the cache.
    """
    if batch:
        step = max(_PART * _core.runtime.get_threads() // max(math.prod(batch[1:]) * each, 1), 16)
        try:
            if step < batch[0]:
                starts = range(0, batch[0], step)
                return np.concatenate([function(slice(start, start + step)) for start in starts])
        except ValueError:
            pass  # The whole stack gives the error again, with the right index.
    return function(...)


def of_samples(function: Callable[..., FloatArray], samples: Sequence[Data]) -> FloatArray:
    """``function(*samples)``, in parts if they are stacks of one shape."""
    batch = samples[0].batch_shape
    if not batch or any(sample.batch_shape != batch for sample in samples):
        return function(*samples)
    each = len(samples) * samples[0].p ** 2
    return in_parts(lambda part: function(*(sample.part(part) for sample in samples)), batch, each)
