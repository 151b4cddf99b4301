"""Handing ranges of draws to an executor. Scheduling and retries are the executor's."""

from __future__ import annotations

import os
import time
from collections.abc import Generator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from typing import Any

from .._config import threads
from .._inputs._random import STREAM_VERSION
from ._jobs import Job
from ._native import Summary, Tally

_TASKS_PER_WORKER = 2
#: A task lasts an eighth of the time so far, within these bounds.
_SHORTEST_TASK, _LONGEST_TASK = 0.25, 5.0


def summarise(
    job: Job, empty: dict[str, Any], start: int, stop: int, stream_version: int
) -> tuple[dict[str, Any], float]:
    """A worker's task. Returns the summary's parts, and the draws per second."""
    if stream_version != STREAM_VERSION:
        raise RuntimeError(
            f"a worker has stream version {STREAM_VERSION} and the caller {stream_version}; "
            "install the same covara on both"
        )
    began = time.perf_counter()
    tally = Tally(Summary.from_parts(empty))
    # The executor has a slot for each core that it means to use.
    with threads(1):
        draws = sum(job.run(tally, start, stop))
    return tally.summary().to_parts(), draws / (time.perf_counter() - began)


class Workers:
    """A `concurrent.futures.Executor` or a Dask client."""

    def __init__(self, given: Any) -> None:
        self.client = None if isinstance(given, Executor) else given
        if self.client is not None and (
            isinstance(given, type) or not hasattr(given, "get_executor")
        ):
            raise TypeError(
                f"executor must be a concurrent.futures.Executor or a Dask Client, not "
                f"{given!r:.60}"
            )
        self.executor: Executor = given if self.client is None else given.get_executor(pure=False)
        self.slots, self.counted = 1, -float("inf")

    def _count_slots(self) -> int:
        if self.client is None:
            # The interface has no worker count; the standard pools and loky keep it here.
            return getattr(self.executor, "_max_workers", None) or os.cpu_count() or 1
        if time.monotonic() - self.counted > 1:
            self.slots = max(sum(self.client.nthreads().values()), 1)
            self.counted = time.monotonic()
        return self.slots

    def run(
        self, job: Job, tally: Tally, empty: Summary, ranges: list[tuple[int, int]]
    ) -> Generator[int, None, None]:
        """Count the draws in `ranges`, and every so often yield how many more are done."""
        template, waiting = empty.to_parts(), ranges[::-1]
        unassigned = sum(stop - start for start, stop in ranges)
        running: set[Future[tuple[dict[str, Any], float]]] = set()
        began, rate = time.monotonic(), 0.0
        try:
            while waiting or running:
                most = _TASKS_PER_WORKER * self._count_slots()
                while waiting and len(running) < most:
                    # Tasks shrink again towards the end, so that the workers finish together.
                    size = rate * min((time.monotonic() - began) / 8, _LONGEST_TASK)
                    size = max(min(size, unassigned / most), rate * _SHORTEST_TASK, job.unit)
                    start, stop = waiting.pop()
                    end = min(stop, (start + int(size)) // job.unit * job.unit)
                    if end < stop:
                        waiting.append((end, stop))
                    unassigned -= end - start
                    task = (job, template, start, end, STREAM_VERSION)
                    running.add(self.executor.submit(summarise, *task))
                wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
                # `wait` does not report the futures that a pool cancels when it shuts down.
                for future in [future for future in running if future.done()]:
                    running.remove(future)
                    parts, rate = future.result()
                    summary = Summary.from_parts(parts)
                    tally.merge(summary)
                    yield summary.draws()
                yield 0
        finally:
            for future in running:
                future.cancel()
