"""Runs on thread pools, process pools and a Dask cluster."""

import concurrent.futures
import itertools
import json
import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor
from unittest import mock

import dask
import numpy as np
import pytest
from distributed import Client, Future, LocalCluster

import covara
from covara import nulls
from covara._cli import main
from covara.simulation import _executors, _pools
from support import needs_posix

LAW = nulls.Sphericity(3, 9)
CALLS = [
    {"source": LAW, "draws": 3_000_001, "start": 77, "rng": 0, "at": [1, 2]},
    {"source": (LAW, LAW), "draws": 700_001, "statistic": np.subtract, "rng": 1},
    {"source": LAW, "draws": 1, "rng": 2},
]


@pytest.fixture
def smallest_tasks(monkeypatch):
    monkeypatch.setattr(_executors, "_SHORTEST_TASK", 0)
    monkeypatch.setattr(_executors, "_LONGEST_TASK", 0)


@pytest.fixture(scope="module")
def client():
    loopback = "127.0.0.1:0"
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "600s"}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=loopback,
            scheduler_kwargs={"dashboard": False},
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Watched(ThreadPoolExecutor):
    """Notes its futures, and the most that were unfinished at once."""

    def __init__(self, workers):
        super().__init__(workers)
        self.futures, self.most = [], 0

    def submit(self, *task):
        self.futures.append(super().submit(*task))
        self.most = max(self.most, sum(not future.done() for future in self.futures))
        return self.futures[-1]


@pytest.mark.parametrize(
    "make",
    [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))],
)
def test_a_pool_gives_the_local_result(make):
    with make(2) as pool:
        for call in CALLS:
            assert covara.simulate(**call, executor=pool) == covara.simulate(**call)


def test_tasks_in_flight_are_bounded_and_use_one_thread(smallest_tasks):
    counts = []

    def statistic(x):
        counts.append(covara.get_threads())
        return x

    with Watched(3) as pool:
        covara.simulate(LAW, 2_000_000, statistic=statistic, executor=pool)
    assert len(pool.futures) > 6 >= pool.most
    assert set(counts[1:]) == {1}


def failing_statistic():
    """A closure, which Dask sends by value."""

    def fragile(x):
        if len(x) > 1024:
            raise ArithmeticError("no such luck")
        return x

    return fragile


def test_an_error_cancels_the_rest(smallest_tasks):
    with Watched(1) as pool, pytest.raises(ArithmeticError, match="no such luck"):
        covara.simulate(LAW, 1e14, statistic=failing_statistic(), executor=pool)
    assert len(pool.futures) < 20


def test_a_pool_that_shuts_down_ends_the_run(smallest_tasks):
    class Closing(ThreadPoolExecutor):
        def submit(self, *task):
            future = concurrent.futures.Future()
            future.cancel()
            return future

    with Closing(1) as pool, pytest.raises(CancelledError):
        covara.simulate(LAW, 70_000, statistic=abs, executor=pool)


def test_a_checkpoint_moves_between_executors(tmp_path, smallest_tasks):
    call = {"source": LAW, "draws": 1_000_000, "rng": 0, "checkpoint": tmp_path / "run.npz"}
    spoilt, last = (LAW.rvs(rng=0, start=start) for start in (10_000, 100_000))
    passed = threading.Event()

    def statistic(x):
        if last in x:
            passed.set()
        if spoilt in x:
            passed.wait()
            raise KeyboardInterrupt
        return x

    with ThreadPoolExecutor(2) as pool, pytest.raises(KeyboardInterrupt):
        covara.simulate(**call, statistic=statistic, executor=pool)
    assert len(covara.Simulation.load(call["checkpoint"]).ranges) > 1
    resumed = covara.simulate(**call, statistic=abs, name="the same values")
    assert resumed == covara.simulate(LAW, 1e6, statistic=abs, rng=0)


def test_a_worker_with_other_streams_is_refused():
    with pytest.raises(RuntimeError, match="same covara on both"):
        _pools.perform(0, print)


def test_dask_gives_the_local_result(client):
    for call in [*CALLS, {"source": LAW, "draws": 10**5, "statistic": lambda x: x > 1, "rng": 3}]:
        assert covara.simulate(**call, executor=client) == covara.simulate(**call)


def test_dask_delivers_an_error_with_its_traceback_and_drops_the_rest(client):
    with pytest.raises(ArithmeticError, match="no such luck") as caught:
        covara.simulate(LAW, 1e14, statistic=failing_statistic(), executor=client)
    assert "in fragile" in "".join(traceback.format_exception(caught.value))
    while any(client.processing().values()):
        time.sleep(0.02)


def test_the_command_runs_on_a_scheduler(client, capsys):
    command = ["null", "sphericity", "--p=3", "--df=9", "--draws=1e6", "--json"]
    results = []
    for extra in [[], ["--scheduler", client.scheduler.address]]:
        assert main(command + extra) == 0
        results.append(json.loads(capsys.readouterr().out))
    assert results[0]["critical_values"] == results[1]["critical_values"]
    assert "threads" not in results[1]


@needs_posix
def test_dask_survives_a_killed_worker(client, tmp_path):
    caller, marker, fatal = os.getpid(), tmp_path / "killed", LAW.rvs(rng=0, start=1_500_000)

    def statistic(x):
        if os.getpid() != caller and fatal in x and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.log(x)

    call = {"source": LAW, "draws": 3_000_000, "statistic": statistic, "rng": 0}
    assert covara.simulate(**call, executor=client) == covara.simulate(**call)
    assert marker.exists()
    client.wait_for_workers(2)


SHORT = {"source": LAW, "draws": 9000, "statistic": np.log, "rng": 0}


def before_each_result(monkeypatch, action):
    result, count = Future.result, itertools.count()

    def preceded(future, timeout=None):
        action(future, next(count))
        return result(future, timeout)

    monkeypatch.setattr(Future, "result", preceded)


@needs_posix
@pytest.mark.parametrize("adapted", [False, True])
def test_a_worker_may_die_while_its_result_is_on_the_way(client, monkeypatch, adapted):
    def kill_holder(future, count):
        if count == 0:
            holder = client.who_has([future])[future.key][0]
            os.kill(client.run(os.getpid, workers=[holder])[holder], signal.SIGKILL)

    before_each_result(monkeypatch, kill_holder)
    executor = client.get_executor() if adapted else client
    assert covara.simulate(**SHORT, executor=executor) == covara.simulate(**SHORT)
    client.wait_for_workers(2)


def test_the_connection_may_drop_during_a_result(client, monkeypatch, smallest_tasks):
    with Client(client.scheduler.address, set_as_default=False) as own:

        def drop(future, count):
            if count == 1:
                own.loop.add_callback(own.scheduler_comm.comm.abort)
            if count == 4:
                raise OSError("the stream is closed")

        before_each_result(monkeypatch, drop)
        assert covara.simulate(**SHORT, executor=own) == covara.simulate(**SHORT)


def test_a_cluster_that_is_lost_for_good_leaves_the_checkpoint(client, monkeypatch, tmp_path):
    def fail(future, count):
        raise TimeoutError

    before_each_result(monkeypatch, fail)
    with pytest.raises(ConnectionError, match="lost the same task"):
        covara.simulate(**SHORT, executor=client, checkpoint=tmp_path / "run")
    assert covara.Simulation.load(tmp_path / "run").draws == 1024


def test_dasks_executor_feeds_all_workers_and_sends_the_job_once(
    client, monkeypatch, smallest_tasks
):
    table = np.random.default_rng(0).random(2_000_000)
    call = SHORT | {"statistic": lambda x: table[(1e3 * x).astype(int)]}
    monkeypatch.setattr(os, "cpu_count", lambda: 1)
    with mock.patch.object(client, "submit", wraps=client.submit) as submit:
        run = covara.simulate(**call, executor=client.get_executor(retries=1))
    assert run == covara.simulate(**call)
    job, *tasks = submit.call_args_list
    assert len(job.args[1]) > table.nbytes
    assert all(isinstance(task.args[3], Future) and task.kwargs["retries"] for task in tasks)
    assert {task.kwargs["workers"][0] for task in tasks[:2]} == set(client.nthreads())


def test_a_scheduler_without_covara_is_named(client, monkeypatch):
    # This scheduler lives in this process.
    monkeypatch.setitem(sys.modules, "covara", None)
    with pytest.raises(ImportError, match="the Dask scheduler cannot import covara"):
        covara.simulate(**SHORT, executor=client)


def test_dask_runs_a_study_of_several_statistics(client):
    def source(shape):
        return covara.source(lambda rng, size: rng.gamma(shape, size=(size, 2)))

    call = {"source": source, "grid": {"shape": [1, 2, 3]}, "draws": 5000, "statistic": np.log}
    assert covara.study(**call, rng=0, executor=client) == covara.study(**call, rng=0)
