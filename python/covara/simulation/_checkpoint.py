"""Keeping the progress of runs on disk."""

from __future__ import annotations

import time
from contextlib import ExitStack

from .._inputs._random import Rng, resolve_seed
from . import _files
from ._runs import Run

_LEAST_INTERVAL = 1.0
#: On a slow disk, writing is kept to this share of the time.
_WRITING_SHARE = 0.02


class Checkpoint:
    """A file that one call resumes from and keeps up to date. Without a path it does nothing."""

    def __init__(self, path: _files.PathLike | None, rng: Rng, stack: ExitStack) -> None:
        """No other call can use the file until `stack` closes, which writes it a last time."""
        self.path, self.found, self.stack = None, None, stack
        if path is not None:
            # The working directory may change during the run.
            self.path = _files.as_path(path, "checkpoint").absolute()
            stack.enter_context(_files.locked(self.path))
            self.found = _files.read_if_any(self.path)
        self.seed = self.found.seed if self.found and rng is None else resolve_seed(rng)

    def begin(self, runs: list[Run]) -> None:
        """Give the `runs` the draws that the file holds. Another call's file is refused."""
        self.runs, self.cells = runs, [run.job.cell for run in runs if run.job.cell]
        is_single = None in runs[0].first_values
        self.kind: _files.Kind = (
            "Study" if self.cells else "Simulation" if is_single else "Simulations"
        )
        if self.found:
            try:
                self._restore(self.found)
            except ValueError as reason:
                raise ValueError(
                    f"checkpoint {str(self.path)!r} belongs to a different call: {reason}; repeat "
                    "that call, or choose another path"
                ) from None
        self.written = self._done() if self.found else -1
        self.found, self.due = None, time.monotonic() + _LEAST_INTERVAL
        self.update(now=True)
        self.stack.callback(self.update, now=True)

    def _restore(self, found: _files.Record) -> None:
        if found.kind != self.kind:
            raise ValueError(f"it holds a {found.kind}, not a {self.kind}")
        if found.seed != self.seed:
            raise ValueError(f"the seeds are {found.seed} and {self.seed}")
        if unshared := set(found.cells) ^ set(self.cells):
            raise ValueError(f"only one of them has the cell {min(unshared)}")
        if found.request != self.runs[0].request:
            start, stop = found.request
            raise ValueError(f"it has start={start} and draws={stop - start}")
        stored: dict[str, list[_files.Entry]] = {}
        for entry in found.entries:
            stored.setdefault(entry.identity.cell, []).append(entry)
        for run in self.runs:
            if entries := stored.get(run.job.cell):
                # A cell's first values may be all its draws, so a finished one is not made again.
                if not run.first_values and entries[0].summary.ranges() != [found.request]:
                    run.begin(run.job.pilot())
                run.restore(entries)

    def record(self) -> _files.Record:
        entries = [entry for run in self.runs for entry in run.entries()]
        return _files.Record(self.kind, self.seed, self.runs[0].request, entries, self.cells)

    def _done(self) -> int:
        return sum(run.done for run in self.runs)

    def update(self, *, now: bool = False) -> None:
        began = time.monotonic()
        if self.path and (now or began >= self.due):
            record = self.record()
            if self._done() > self.written:
                _files.write(self.path, record)
                self.written = self._done()
            ended = time.monotonic()
            self.due = ended + max(_LEAST_INTERVAL, (ended - began) / _WRITING_SHARE)
