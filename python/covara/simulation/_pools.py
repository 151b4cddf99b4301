"""Running tasks on a `concurrent.futures.Executor` or a Dask cluster."""

from __future__ import annotations

import os
import pickle
import sys
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._config import threads
from .._inputs._random import STREAM_VERSION
from ._jobs import Job

if TYPE_CHECKING:
    from distributed import Client

#: How long to wait for a result before the bar and the checkpoint get a turn.
_TURN_SECONDS = 0.1
#: How long a result may take to arrive, or the scheduler to hear of a task. It doubles each time.
_PATIENCE = 15.0
_MOST_TRIES = 5

#: A future of `concurrent.futures` or of Dask, which share `done`, `result` and callbacks.
Pending: TypeAlias = Any
#: What ``executor=`` takes.
Workers: TypeAlias = "Executor | Client | None"


class Task(NamedTuple):
    """A call of ``function(job, *arguments)``, and a `label` that stays with the caller."""

    label: int
    function: Callable[..., object]
    job: Job
    arguments: tuple[object, ...]


def perform(stream_version: int, function: Callable[..., object], *arguments: object) -> object:
    """What a worker runs."""
    if stream_version != STREAM_VERSION:
        raise RuntimeError(
            f"a worker has stream version {STREAM_VERSION} and the caller {stream_version}; "
            "install the same covara on both"
        )
    # The executor has a slot for each core that it means to use.
    with threads(1):
        return function(*arguments)


class Pool:
    """Tasks in flight on a `concurrent.futures.Executor`."""

    def __init__(self, executor: Executor) -> None:
        self.executor = executor
        self.running: dict[Pending, Task] = {}
        self.woken = threading.Event()

    def __len__(self) -> int:
        return len(self.running)

    def slots(self) -> int:
        # The interface has no worker count; the standard pools and loky keep it here.
        return getattr(self.executor, "_max_workers", None) or os.cpu_count() or 1

    def submit(self, task: Task) -> None:
        call = (task.job, *task.arguments)
        self._watch(self.executor.submit(perform, STREAM_VERSION, task.function, *call), task)

    def _watch(self, future: Pending, task: Task) -> None:
        self.running[future] = task
        future.add_done_callback(lambda _: self.woken.set())

    def _next_done(self) -> Pending | None:
        """A future that is done, or None after a short wait."""
        self.woken.clear()
        done = next((future for future in self.running if future.done()), None)
        if done is None:
            self.woken.wait(_TURN_SECONDS)
        return done

    def receive(self) -> tuple[Task, Any] | None:
        """A finished task with its result, or None after a short wait."""
        future = self._next_done()
        return None if future is None else (self.running.pop(future), future.result())

    def close(self) -> None:
        for future in self.running:
            future.cancel()


class DaskPool(Pool):
    """Tasks in flight on a Dask cluster. Those that it loses are submitted again.

    Dask's adapter to `concurrent.futures` takes a lost result for an error, so this uses the
    client's own futures.
    """

    def __init__(self, client: Any, options: dict[str, object]) -> None:
        self.client = client
        self.options = options | {"pure": False}
        self.running, self.woken = {}, threading.Event()
        self.lost: list[Task] = []
        self.tries: Counter[int] = Counter()
        self.jobs: dict[Job, Pending] = {}
        self.places: dict[Pending, str] = {}
        self.unheard_since: dict[Pending, float] = {}
        self.workers: dict[str, int] = {}
        self.surveyed = -float("inf")
        try:
            self.client.run_on_scheduler(lambda: __import__("covara").__version__)
        except ImportError as error:
            raise ImportError(
                f"the Dask scheduler cannot import covara ({error}); install it there, as on the "
                "workers"
            ) from None

    def __len__(self) -> int:
        return len(self.running) + len(self.lost)

    def slots(self) -> int:
        self._survey()
        return max(sum(self.workers.values()), 1)

    def _survey(self) -> None:
        """Once a second, count the workers and look for tasks that will never be reported."""
        now = time.monotonic()
        if self.client.status not in ("running", "connecting"):
            raise ConnectionError("the Dask client is closed, or has lost its scheduler for good")
        if now - self.surveyed < 1 or self.client.status != "running":
            return
        self.surveyed = now
        scheduler, keys = self.client.scheduler, [future.key for future in self.running]
        try:
            self.workers = self.client.sync(scheduler.ncores, callback_timeout=_PATIENCE)
            states = self.client.sync(
                scheduler.get_task_status, keys=keys, callback_timeout=_PATIENCE
            )
        except OSError:
            return
        self.unheard_since = {
            future: self.unheard_since.get(future, now)
            for future in self.running
            if states[future.key] in (None, "memory", "erred") and not future.done()
        }
        for future, since in self.unheard_since.items():
            if now - since > self._patience(self.running[future]):
                self._give_up(future, TimeoutError("the scheduler did not report on it"))

    def _patience(self, task: Task) -> float:
        return _PATIENCE * (1 << self.tries[id(task)])

    def submit(self, task: Task) -> None:
        if self.client.status != "running":
            return self.lost.append(task)
        options = self.options
        # Left to itself, Dask would queue every task on the worker that holds the job.
        if self.workers and not {"workers", "resources"} & options.keys():
            loads = Counter(self.places.values())
            place = min(self.workers, key=lambda worker: loads[worker] / self.workers[worker])
            options = options | {"workers": [place], "allow_other_workers": True}
        try:
            call = (STREAM_VERSION, task.function, self._sent(task.job), *task.arguments)
            future = self.client.submit(perform, *call, **options)
        except CancelledError:
            return self.lost.append(task)
        if options is not self.options:
            self.places[future] = place
        self._watch(future, task)

    def _sent(self, job: Job) -> Pending:
        """The job as a future. Unlike scattered data, it outlives the workers that hold it."""
        if job not in self.jobs or self.jobs[job].cancelled():
            pickled = sys.modules["distributed"].protocol.pickle.dumps(job)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                self.jobs[job] = self.client.submit(pickle.loads, pickled, **self.options)
        return self.jobs[job]

    def receive(self) -> tuple[Task, Any] | None:
        self._survey()
        waiting, self.lost = self.lost, []
        for task in waiting:
            self.submit(task)
        if (future := self._next_done()) is None:
            return None
        try:
            result = future.result(timeout=self._patience(self.running[future]))
        except (CancelledError, OSError) as error:
            if future.status == "error":
                raise
            self._give_up(future, error)
            return None
        except ImportError as error:
            error.add_note("Dask's workers need covara, and the modules that the statistic uses.")
            raise
        self.places.pop(future, None)
        self.tries.pop(id(self.running[future]), None)
        return self.running.pop(future), result

    def _give_up(self, future: Pending, reason: BaseException) -> None:
        task = self.running.pop(future)
        self.places.pop(future, None)
        if not future.cancelled():
            self.jobs.pop(task.job, None)
        future.release()
        self.tries[id(task)] += 1
        if self.tries[id(task)] == _MOST_TRIES:
            raise ConnectionError(
                f"Dask lost the same task {_MOST_TRIES} times; check the connection to the cluster"
            ) from reason
        self.lost.append(task)

    def close(self) -> None:
        # Dask drops the tasks whose futures are released, and this needs no answer from it.
        for future in [*self.running, *self.jobs.values()]:
            future.release()


def make_pool(executor: Executor | Client) -> Pool:
    distributed = sys.modules.get("distributed")
    if distributed and isinstance(executor, distributed.Client):
        return DaskPool(executor, {})
    if distributed and isinstance(executor, distributed.cfexecutor.ClientExecutor):
        return DaskPool(executor._client, executor._kwargs)
    if isinstance(executor, Executor):
        return Pool(executor)
    raise TypeError(
        f"executor must be a concurrent.futures.Executor or a Dask Client, not {executor!r:.60}"
    )
