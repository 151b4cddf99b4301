"""What tells one run from another."""

from __future__ import annotations

from collections.abc import Hashable
from typing import NamedTuple

import numpy as np

from .._inputs._arguments import FloatArray
from .._inputs._random import STREAM_VERSION
from ._fingerprint import Fingerprint, first_difference
from ._native import Summary


class Identity(NamedTuple):
    """Everything that the shards of one statistic's run have in common."""

    seed: int
    #: The source and statistic in words.
    subject: str
    #: The statistic's first values. Two runs are compared on as many as both have.
    pilot: FloatArray
    #: The size of each array in the sources' first draw, or NaN where that is not repeatable.
    first_draw: FloatArray
    stream_version: int = STREAM_VERSION
    #: The code of the sources and the statistic, and the values that it refers to.
    fingerprint: Fingerprint | None = None
    #: The user's name for them, which stands in for the fingerprint.
    name: str | None = None
    #: Which of several statistics it is.
    key: Hashable = None
    #: Its cell of a study, in words.
    cell: str = ""

    def informed_by(self, summary: Summary) -> Identity:
        """With as many of the first values as the run's `summary` holds, if those are more."""
        start, stop = next(iter(summary.ranges()), (0, 0))
        if start == 0 and stop > len(self.pilot):
            values = summary.sample()[:stop]
            return self._replace(pilot=max(self.pilot, values, key=len))
        return self

    @np.errstate(invalid="ignore")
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
        if None not in (self.key, other.key) and self.key != other.key:
            return f"the statistics are {self.key!r} and {other.key!r}"
        own, theirs = self.first_draw, other.first_draw
        if own.shape != theirs.shape or np.any(abs(own - theirs) > 1e-9 * abs(own)):
            return "the sources give different draws"
        shared = min(len(self.pilot), len(other.pilot))
        if not _equal_to_rounding(self.pilot[:shared], other.pilot[:shared]):
            return "the statistic's values on the first draws differ"
        if self.name is not None and other.name is not None:
            if self.name != other.name:
                return f"the names are {self.name!r} and {other.name!r}"
        elif changed := first_difference(self.fingerprint or {}, other.fingerprint or {}):
            return f"{changed} (if that changes no value, vouch for it with name=)"
        return None


@np.errstate(all="ignore")
def _equal_to_rounding(first: FloatArray, second: FloatArray) -> bool:
    """Whether another instruction set could explain the differences.

    It changes most values in their last digits, and more of them on ill-conditioned draws. At
    worst, the share of draws with a relative error above t falls like 1 / √t.
    """
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    if not differ.any():
        return True
    sizes = np.abs(first[np.isfinite(first)])
    typical = np.median(sizes) if sizes.size else 0.0
    errors = abs(first - second)[differ] / (abs(first[differ]) + typical)
    return bool(np.all(errors < 0.1)) and all(
        np.count_nonzero(errors > limit) <= 3 + len(first) * np.sqrt(1e-11 / limit)
        for limit in (1e-10, 1e-8, 1e-6, 1e-4)
    )
