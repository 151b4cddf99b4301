"""A run in the making."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from .._inputs._arguments import FloatArray
from .._inputs._random import STREAM_VERSION
from ._files import Entry
from ._fingerprint import Fingerprint
from ._identity import Identity
from ._jobs import Job, Pilot, Values
from ._native import Summary, Tally

#: Where counts are exact: for all statistics, or for each by its key.
Points: TypeAlias = FloatArray | Mapping[Hashable, FloatArray]


class Run:
    """The draws of one job that are asked for, and the summaries of those that are counted.

    It has no summaries until it is begun with its first values, or restored from a file.
    """

    def __init__(self, job: Job, request: tuple[int, int], at: Points, name: str | None) -> None:
        self.job, self.request, self.at, self.name = job, request, at, name
        self.fingerprint: Fingerprint = {}
        self._summaries: list[Summary] = []
        self._tally: Tally | None = None
        self.first_values: Values = {}

    def begin(self, pilot: Pilot) -> None:
        self.first_values, self.seconds_per_draw = pilot
        keys = list(pilot.values)
        points = self.at if isinstance(self.at, Mapping) else dict.fromkeys(keys, self.at)
        if unknown := [key for key in points if key not in keys]:
            known = "is a single one" if keys == [None] else f"gives {keys}"
            raise ValueError(f"at has the key {unknown[0]!r}, but the statistic {known}")
        self.empty = self._summaries = [
            Summary(values[: self.job.pilot_size], self.job.smooth, points.get(key, np.empty(0)))
            for key, values in pilot.values.items()
        ]

    def _identity(self, key: Hashable, pilot: FloatArray) -> Identity:
        job, code = self.job, (STREAM_VERSION, self.fingerprint, self.name)
        return Identity(job.seed, job.subject, pilot, job.first_draw, *code, key, job.cell)

    def restore(self, entries: list[Entry]) -> None:
        """Go on from stored `entries`. A ValueError says why they are another run's.

        A run that is not begun takes its first values from them, and so must be complete.
        """
        stored, is_begun = {entry.identity.key: entry for entry in entries}, bool(self.first_values)
        if not is_begun:
            self.first_values = {key: entry.identity.pilot for key, entry in stored.items()}
        if stored.keys() != self.first_values.keys():
            raise ValueError(f"the statistics are {list(stored)} and {list(self.first_values)}")
        for key, (known, summary) in stored.items():
            # A name vouches for a file that has none.
            known = known._replace(name=known.name or self.name).informed_by(summary)
            if difference := known.difference(self._identity(key, self.first_values[key])):
                raise ValueError(f"in the cell {known.cell}, " * bool(known.cell) + difference)
            if summary.omitted() and not self.job.omits_nan:
                raise ValueError('it has left out NaN values, under nan_policy="omit"')
        self._summaries = [stored[key].summary for key in self.first_values]
        if is_begun:
            self._summaries = list(map(Summary.merged, self._summaries, self.empty))

    @property
    def tally(self) -> Tally:
        """Where draws are added."""
        if self._tally is None:
            self._tally = Tally(self._summaries)
        return self._tally

    def settle(self) -> None:
        """Bring the summaries up to date. A complete run gives up its tally's memory."""
        if self._tally is not None:
            self._summaries = self._tally.summaries()
            if not self.missing():
                self._tally = None

    def entries(self) -> list[Entry]:
        """All that is counted so far."""
        self.settle()
        identities = map(self._identity, self.first_values, self.first_values.values())
        return list(map(Entry, identities, self._summaries))

    def missing(self) -> list[tuple[int, int]]:
        """The ranges that were missing at the last call of `settle`."""
        gaps, (start, stop) = [], self.request
        for low, high in [*(self._summaries[0].ranges() if self._summaries else []), (stop, stop)]:
            if start < low:
                gaps.append((start, low))
            start = high
        return gaps

    @property
    def done(self) -> int:
        return self.request[1] - self.request[0] - sum(b - a for a, b in self.missing())

    def count(self, first: int, values: Values) -> int:
        """Add the values of the draws from `first` on, and say how many they are."""
        return self.job.count(self.tally, list(self.first_values), first, values)

    def count_known(self, start: int, stop: int) -> int:
        """Count those of the draws that are among the first values."""
        known = {key: values[start:stop] for key, values in self.first_values.items()}
        return self.count(start, known) if all(map(len, known.values())) else 0

    def complete_here(self) -> Iterator[int]:
        """Count the missing draws, and every so often yield how many more are done."""
        if not self.first_values:
            self.begin(self.job.pilot())
        for start, stop in self.missing():
            known = self.count_known(start, stop)
            yield known
            yield from self.job.run(self.tally, list(self.first_values), start + known, stop)
        self.settle()
