"""Cutting runs into tasks for the workers of a pool."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Hashable, Iterator
from operator import methodcaller
from typing import NamedTuple

from ._jobs import Job, Pilot, Values, joined
from ._native import Parts, Summary, Tally
from ._pools import Pool, Task
from ._runs import Run

_TASKS_PER_WORKER = 2
#: A task lasts an eighth of the time so far, within these bounds.
_SHORTEST_TASK, _LONGEST_TASK = 0.25, 5.0
#: Towards the end tasks shrink, so that the workers finish together, to this share of the shortest.
_LAST_TASK_SHARE = 0.1
#: Up to so many values are smaller than their summary, and quicker to count than it is to merge.
_MOST_VALUES = 1 << 18


class Outcome(NamedTuple):
    """A task's draws: their values, or else the parts of each statistic's summary."""

    start: int
    stop: int
    values: Values
    parts: list[Parts]
    seconds: float


def work(job: Job, start: int, stop: int, empty: dict[Hashable, Parts]) -> Outcome:
    """A worker's task."""
    began = time.perf_counter()
    if stop - start <= _MOST_VALUES:
        values = joined(job.values(start, stop))
        return Outcome(start, stop, values, [], time.perf_counter() - began)
    tally = Tally([Summary.from_parts(parts) for parts in empty.values()])
    deque(job.run(tally, list(empty), start, stop), maxlen=0)
    parts = [summary.to_parts() for summary in tally.summaries()]
    return Outcome(start, stop, {}, parts, time.perf_counter() - began)


class Schedule:
    """Hands the missing draws of `runs` to a pool, one run after another."""

    def __init__(self, pool: Pool, runs: list[Run]) -> None:
        self.pool, self.runs, self.began = pool, runs, time.monotonic()
        #: The runs that lack their first values, and the ranges of the others that no task has.
        self.fresh = deque(index for index, run in enumerate(runs) if not run.first_values)
        self.waiting: deque[tuple[int, int, int]] = deque()
        self.uncounted = [run.request[1] - run.request[0] - run.done for run in runs]

    def steps(self) -> Iterator[int]:
        """Count the missing draws, and every so often yield how many more are done."""
        for index, run in enumerate(self.runs):
            if run.first_values:
                yield self._enlist(index)
        while self.fresh or self.waiting or len(self.pool):
            most = _TASKS_PER_WORKER * self.pool.slots()
            while (self.fresh or self.waiting) and len(self.pool) < most:
                self.pool.submit(self._next_task(most))
            received = self.pool.receive()
            yield self._take(received[0].label, received[1]) if received else 0

    def _enlist(self, index: int) -> int:
        known = 0
        for start, stop in self.runs[index].missing():
            known += (count := self.runs[index].count_known(start, stop))
            if start + count < stop:
                self.waiting.append((index, start + count, stop))
        return self._note(index, known)

    def _next_task(self, most: int) -> Task:
        if not self.waiting:
            index = self.fresh.popleft()
            return Task(index, methodcaller("pilot"), self.runs[index].job, ())
        seconds = min(max((time.monotonic() - self.began) / 8, _SHORTEST_TASK), _LONGEST_TASK)
        if not self.fresh:
            left = sum((b - a) * self.runs[k].seconds_per_draw for k, a, b in self.waiting)
            seconds = min(seconds, max(left / most, _LAST_TASK_SHARE * _SHORTEST_TASK))
        index, start, stop = self.waiting.popleft()
        run = self.runs[index]
        size = int(seconds / max(run.seconds_per_draw, 1e-10))
        end = min(stop, max(run.job.batch(start + size)[0], run.job.batch(start)[1]))
        if end < stop:
            self.waiting.appendleft((index, end, stop))
        empty = dict(zip(run.first_values, map(Summary.to_parts, run.empty), strict=True))
        return Task(index, work, run.job, (start, end, empty))

    def _take(self, index: int, outcome: Outcome | Pilot) -> int:
        run = self.runs[index]
        if isinstance(outcome, Pilot):
            run.begin(outcome)
            return self._enlist(index)
        if outcome.values:
            run.count(outcome.start, outcome.values)
        else:
            run.tally.merge([Summary.from_parts(parts) for parts in outcome.parts])
        run.seconds_per_draw = outcome.seconds / (outcome.stop - outcome.start)
        return self._note(index, outcome.stop - outcome.start)

    def _note(self, index: int, draws: int) -> int:
        self.uncounted[index] -= draws
        if not self.uncounted[index]:
            self.runs[index].settle()
        return draws
