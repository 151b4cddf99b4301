"""Cutting runs into tasks for the workers of a pool."""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from ._jobs import Job
from ._native import Summary, Tally
from ._pools import Pool, Task
from ._runs import Run

_TASKS_PER_WORKER = 2
#: A task lasts an eighth of the time so far, within these bounds.
_SHORTEST_TASK, _LONGEST_TASK = 0.25, 5.0


class Outcome(NamedTuple):
    #: For each statistic, the parts of its summary.
    parts: list[dict[str, Any]]
    seconds: float


def summarise(job: Job, start: int, stop: int, empty: list[dict[str, Any]]) -> Outcome:
    """A worker's task."""
    began = time.perf_counter()
    tallies = [Tally(Summary.from_parts(parts)) for parts in empty]
    deque(job.run(tallies, start, stop), maxlen=0)
    return Outcome([tally.summary().to_parts() for tally in tallies], time.perf_counter() - began)


def complete_on(pool: Pool, runs: list[Run], seconds_per_draw: list[float]) -> Iterator[int]:
    """Count the missing draws, and every so often yield how many more are done."""
    waiting: deque[tuple[int, int, int]] = deque()
    for index, run in enumerate(runs):
        for start, stop in run.missing():
            known = run.count_pilot(start, stop)
            yield known
            if start + known < stop:
                waiting.append((index, start + known, stop))
    costs, began = [max(cost, 1e-10) for cost in seconds_per_draw], time.monotonic()
    while waiting or len(pool):
        most = _TASKS_PER_WORKER * pool.slots()
        while waiting and len(pool) < most:
            # Tasks shrink again towards the end, so that the workers finish together.
            left = sum((stop - start) * costs[index] for index, start, stop in waiting)
            seconds = min((time.monotonic() - began) / 8, _LONGEST_TASK, left / most)
            index, start, stop = waiting.popleft()
            job = runs[index].job
            size = int(max(seconds, _SHORTEST_TASK) / costs[index])
            end = min(stop, max(job.batch(start + size)[0], job.batch(start)[1]))
            if end < stop:
                waiting.appendleft((index, end, stop))
            empty = [summary.to_parts() for summary in runs[index].empty]
            pool.submit(Task(index, summarise, job, (start, end, empty)))
        if received := pool.receive():
            task, outcome = received
            summaries = [Summary.from_parts(parts) for parts in outcome.parts]
            for tally, summary in zip(runs[task.label].tallies, summaries, strict=True):
                tally.merge(summary)
            draws = sum(stop - start for start, stop in summaries[0].ranges())
            costs[task.label] = outcome.seconds / draws
        yield draws if received else 0
