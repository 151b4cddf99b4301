"""Keeping a run's progress on disk."""

from __future__ import annotations

import time

from . import _files
from ._identity import Identity
from ._native import Summary, Tally

_LEAST_INTERVAL = 1.0
#: On a slow disk, writing is kept to this share of the time.
_WRITING_SHARE = 0.02


class Checkpoint:
    """A file that one call of `simulate` resumes from and keeps up to date."""

    def __init__(self, path: _files.PathLike) -> None:
        # The working directory may change during the run.
        self.path = _files.as_path(path, "checkpoint").absolute()
        self.found = _files.read(self.path) if self.path.exists() else None

    def begin(self, identity: Identity, empty: Summary, request: tuple[int, int]) -> Summary:
        """The summary to go on from. Another call's file is refused."""
        self.identity, self.request = identity, request
        if self.found is None:
            _files.check_replaceable(self.path)
            self._write(empty)
            return empty
        try:
            if difference := self.found.identity.informed_by(self.found.summary).difference(
                identity
            ):
                raise ValueError(difference)
            if self.found.request != request:
                start, stop = self.found.request
                raise ValueError(f"it has start={start} and draws={stop - start}")
            summary = self.found.summary.merged(empty)
        except ValueError as reason:
            raise ValueError(
                f"checkpoint {str(self.path)!r} belongs to a different call: {reason}; repeat that "
                "call, or choose another path"
            ) from None
        self.written, self.due = summary.draws(), time.monotonic() + _LEAST_INTERVAL
        return summary

    def update(self, tally: Tally, *, now: bool = False) -> None:
        if now or time.monotonic() >= self.due:
            summary = tally.summary()
            if summary.draws() > self.written:
                self._write(summary)
            else:
                self.due = time.monotonic() + _LEAST_INTERVAL

    def _write(self, summary: Summary) -> None:
        began = time.monotonic()
        _files.write(self.path, _files.Record(self.identity, summary, self.request))
        ended = time.monotonic()
        self.written = summary.draws()
        self.due = ended + max(_LEAST_INTERVAL, (ended - began) / _WRITING_SHARE)
