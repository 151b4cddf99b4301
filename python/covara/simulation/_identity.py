"""What tells one run from another."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._inputs._arguments import FloatArray
from .._inputs._random import STREAM_VERSION
from ._native import Summary


class Identity(NamedTuple):
    """Everything that the shards of one run have in common."""

    seed: int
    #: The source and statistic in words.
    subject: str
    #: The statistic's first values. Two runs are compared on as many as both have.
    pilot: FloatArray
    #: The size of each array in the sources' first draw, or NaN where that is not repeatable.
    first_draw: FloatArray
    stream_version: int = STREAM_VERSION

    def informed_by(self, summary: Summary) -> Identity:
        """With as many of the first values as the run's `summary` holds, if those are more."""
        start, stop = next(iter(summary.ranges()), (0, 0))
        if start == 0 and stop > len(self.pilot):
            values = summary.sample()[:stop]
            return self._replace(pilot=max(self.pilot, values, key=len))
        return self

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
        own, theirs = self.first_draw, other.first_draw
        if own.shape != theirs.shape or not _agree(
            own[known := ~(np.isnan(own) | np.isnan(theirs))], theirs[known]
        ):
            return "the sources give different draws"
        shared = min(len(self.pilot), len(other.pilot))
        own, theirs = self.pilot[:shared], other.pilot[:shared]
        # Among many draws, some are so ill-conditioned that rounding shows.
        if not (_agree(own[:1024], theirs[:1024]) and _agree(own, theirs, 1e-4)):
            return "the statistic's values on the first draws differ"
        return None


def _agree(first: FloatArray, second: FloatArray, tolerance: float = 1e-10) -> bool:
    """Equal to within what another instruction set could change."""
    sizes = np.sort(np.abs(first[np.isfinite(first)]))
    typical = sizes[sizes.size // 2] if sizes.size else 0.0
    with np.errstate(all="ignore"):
        return first.shape == second.shape and np.allclose(
            first, second, rtol=tolerance, atol=tolerance * typical, equal_nan=True
        )
