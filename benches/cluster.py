"""Time `simulate` on a local Dask cluster: one worker against two, and the cost of a task."""

import argparse
import time
from unittest import mock

from distributed import Client, LocalCluster

import covara
from covara.simulation import _executors

LAW = covara.nulls.Sphericity(10, 19)


def timed(client, draws):
    """Seconds on the clock, processor seconds of the caller and the scheduler, and tasks."""
    with mock.patch.object(client, "submit", wraps=client.submit) as submit:
        began = time.perf_counter(), time.process_time()
        covara.simulate(LAW, draws, rng=0, executor=client, progress=False)
        return time.perf_counter() - began[0], time.process_time() - began[1], submit.call_count


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=float, default=2.4e9, help="about 20 s on one core")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    options = parser.parse_args()
    for workers in options.workers:
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
        with cluster, Client(cluster) as client:
            timed(client, 10**6)
            seconds, _, tasks = timed(client, options.draws)
            print(f"{workers} workers: {seconds:.2f} s in {tasks} tasks")
            # Many short tasks, each with a summary of full size.
            with mock.patch.multiple(_executors, _SHORTEST_TASK=0.04, _LONGEST_TASK=0.04):
                _, busy, tasks = timed(client, options.draws / 10)
            print(f"  the coordinator spends {busy / tasks * 1e3:.1f} ms on each of {tasks} tasks")


if __name__ == "__main__":
    main()
