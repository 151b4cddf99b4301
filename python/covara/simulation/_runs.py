"""A run in the making."""

from __future__ import annotations

from collections.abc import Iterator

from .._inputs._arguments import FloatArray
from ._files import Entry
from ._identity import Identity
from ._jobs import Job, Values
from ._native import Summary, Tally


class Run:
    """The draws of one job that are asked for, and the summaries of those that are counted.

    Parameters
    ----------
    identities : list of Identity
        One for each statistic.
    points : list of ndarray
        For each statistic, where its counts are exact.
    request : (start, stop)
    """

    def __init__(
        self,
        job: Job,
        identities: list[Identity],
        points: list[FloatArray],
        request: tuple[int, int],
    ) -> None:
        self.job, self.identities, self.request = job, identities, request
        self.cell = identities[0].cell
        self.empty = [
            Summary(identity.pilot[: job.pilot_size], job.smooth, at)
            for identity, at in zip(identities, points, strict=True)
        ]
        self._summaries = self.empty
        self._tallies: list[Tally] | None = None

    def restore(self, entries: list[Entry]) -> None:
        """Go on from stored `entries`. A ValueError says why they are another run's."""
        stored = {entry.identity.key: entry for entry in entries}
        keys = [identity.key for identity in self.identities]
        if stored.keys() != set(keys):
            raise ValueError(f"the statistics are {list(stored)} and {keys}")
        self._summaries = []
        for identity, empty in zip(self.identities, self.empty, strict=True):
            known, summary = stored[identity.key]
            # A name vouches for a file that has none.
            known = known._replace(name=known.name or identity.name)
            if difference := known.informed_by(summary).difference(identity):
                raise ValueError(f"in the cell {self.cell}, " * bool(self.cell) + difference)
            self._summaries.append(summary.merged(empty))

    @property
    def tallies(self) -> list[Tally]:
        """Where draws are added."""
        if self._tallies is None:
            self._tallies = [Tally(summary) for summary in self._summaries]
        return self._tallies

    def entries(self) -> list[Entry]:
        """All that is counted so far."""
        if self._tallies is not None:
            self._summaries = [tally.summary() for tally in self._tallies]
            if not self.missing():
                self._tallies = None
        return list(map(Entry, self.identities, self._summaries))

    def missing(self) -> list[tuple[int, int]]:
        """The ranges that were missing at the last call of `entries`."""
        gaps, (start, stop) = [], self.request
        for low, high in [*self._summaries[0].ranges(), (stop, stop)]:
            if start < low:
                gaps.append((start, low))
            start = high
        return gaps

    @property
    def done(self) -> int:
        return sum(stop - start for start, stop in self._summaries[0].ranges())

    def count_pilot(self, start: int, stop: int) -> int:
        """Count the draws from `start` on whose values are known already, and say how many."""
        known: Values = [identity.pilot[start:stop] for identity in self.identities]
        if len(known[0]):
            self.job.count(self.tallies, start, known)
        return len(known[0])

    def complete_here(self) -> Iterator[int]:
        """Count the missing draws, and every so often yield how many more are done."""
        for start, stop in self.missing():
            known = self.count_pilot(start, stop)
            yield known
            yield from self.job.run(self.tallies, start + known, stop)
        self.entries()
