"""What tells one run from another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._arguments import FloatArray
from .._random import STREAM_VERSION


class Identity(NamedTuple):
    """Everything that the shards of one run have in common."""

    seed: int
    #: The source and statistic in words.
    subject: str
    #: The statistic's first values.
    pilot: FloatArray
    #: The size of each array in the sources' first draw.
    first_draw: FloatArray
    stream_version: int = STREAM_VERSION

    def difference(self, other: Identity) -> str | None:
        """Why draws of the two cannot be put together, if they cannot."""
        for version in (self.stream_version, other.stream_version):
            if version != STREAM_VERSION:
                return (
                    f"a run has stream version {version} and this covara has {STREAM_VERSION}, "
                    "so the same seed no longer gives the same draws"
                )
        if self.subject != other.subject:
            return f"one simulates {self.subject} and the other {other.subject}"
        if self.seed != other.seed:
            return f"the seeds are {self.seed} and {other.seed}"
        if not _agree(self.first_draw, other.first_draw):
            return "the sources give different draws"
        if not _agree(self.pilot, other.pilot):
            return "the statistic's values on the first draws differ"
        return None


def _agree(first: FloatArray, second: FloatArray) -> bool:
    """Equal to within what another instruction set could change."""
    sizes = np.sort(np.abs(first[np.isfinite(first)]))
    typical = sizes[sizes.size // 2] if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return first.shape == second.shape and np.allclose(
            first, second, rtol=1e-10, atol=1e-10 * typical, equal_nan=True
        )
