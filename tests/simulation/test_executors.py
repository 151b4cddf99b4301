"""Runs on thread pools, process pools and a Dask cluster."""

import json
import multiprocessing
import os
import signal
import threading
import time
import traceback
from concurrent.futures import CancelledError, ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest
from distributed import Client, LocalCluster

import covara
from covara import nulls
from covara._cli import main
from covara.simulation import _executors

LAW = nulls.Sphericity(3, 9)
CALLS = [
    {"source": LAW, "draws": 3_000_001, "start": 77, "rng": 0, "at": [1, 2]},
    {"source": (LAW, LAW), "draws": 700_001, "statistic": np.subtract, "rng": 1},
    {"source": LAW, "draws": 1, "rng": 2},
]


@pytest.fixture(scope="module")
def client():
    loopback = "127.0.0.1:0"
    with (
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


def test_tasks_in_flight_are_bounded_and_use_one_thread(monkeypatch):
    monkeypatch.setattr(_executors, "_SHORTEST_TASK", 0.001)
    counts = []

    def statistic(x):
        counts.append(covara.get_threads())
        return x

    with Watched(3) as pool:
        covara.simulate(LAW, 2_000_000, statistic=statistic, executor=pool)
    assert len(pool.futures) > 6 >= pool.most
    assert set(counts[16:]) == {1}


def failing_statistic():
    """A closure, which Dask sends by value."""

    def fragile(x):
        if len(x) > 1024:
            raise ArithmeticError("no such luck")
        return x

    return fragile


def test_an_error_cancels_the_rest():
    with Watched(1) as pool, pytest.raises(ArithmeticError, match="no such luck"):
        covara.simulate(LAW, 1e14, statistic=failing_statistic(), executor=pool)
    assert len(pool.futures) == 2


def test_a_pool_that_shuts_down_ends_the_run():
    pool = ThreadPoolExecutor(1)

    def statistic(x):
        if threading.current_thread() is not threading.main_thread():
            time.sleep(0.002)
            if len(x) > 4000:
                pool.shutdown(wait=False, cancel_futures=True)
        return x

    with pytest.raises(CancelledError):
        covara.simulate(LAW, 70_000, statistic=statistic, executor=pool)


def test_a_checkpoint_moves_between_executors(tmp_path):
    call = {"source": LAW, "draws": 1_000_000, "rng": 0, "checkpoint": tmp_path / "run.npz"}
    spoilt = LAW.rvs(rng=0, start=10_000)

    def statistic(x):
        if spoilt in x:
            time.sleep(0.5)
            raise KeyboardInterrupt
        return x

    with ThreadPoolExecutor(2) as pool, pytest.raises(KeyboardInterrupt):
        covara.simulate(**call, statistic=statistic, executor=pool)
    assert covara.Simulation.load(call["checkpoint"]).ranges[0][0] > 10_000
    assert covara.simulate(**call, statistic=abs) == covara.simulate(LAW, 1e6, statistic=abs, rng=0)


def test_a_worker_with_other_streams_is_refused():
    with pytest.raises(RuntimeError, match="same covara on both"):
        _executors.summarise(None, {}, 0, 1, stream_version=0)


def test_dask_gives_the_local_result(client):
    for call in [*CALLS, {"source": LAW, "draws": 10**5, "statistic": lambda x: x > 1, "rng": 3}]:
        assert covara.simulate(**call, executor=client) == covara.simulate(**call)


def test_dask_delivers_an_error_with_its_traceback_and_drops_the_rest(client):
    with pytest.raises(ArithmeticError, match="no such luck") as caught:
        covara.simulate(LAW, 1e14, statistic=failing_statistic(), executor=client)
    assert "in fragile" in "".join(traceback.format_exception(caught.value))
    deadline = time.monotonic() + 10
    while any(client.processing().values()):
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_the_command_runs_on_a_scheduler(client, capsys):
    command = ["null", "sphericity", "--p=3", "--df=9", "--draws=1e6", "--json"]
    results = []
    for extra in [[], ["--scheduler", client.scheduler.address]]:
        assert main(command + extra) == 0
        results.append(json.loads(capsys.readouterr().out))
    assert results[0]["critical_values"] == results[1]["critical_values"]
    assert "threads" not in results[1]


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
    client.wait_for_workers(2, timeout=60)
