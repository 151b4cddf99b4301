"""Every kind of kernel in forked and spawned children, joblib workers and Python threads."""

import pytest

from support import needs_fork, run_python


def run(code, threads="2"):
    run_python(code, COVARA_NUM_THREADS=threads, OPENBLAS_NUM_THREADS="1")


@pytest.mark.parametrize("method", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_children_give_the_parents_bits(method):
    run(
        f"""
        import multiprocessing, workloads
        expected = workloads.digests()
        with multiprocessing.get_context({method!r}).Pool(2) as pool:
            assert pool.map(workloads.digests, [0, 7]) == [expected] * 2
        assert workloads.digests() == expected
        """
    )


@needs_fork
def test_a_fork_in_the_middle_of_another_threads_call_is_harmless():
    run(
        """
        import os, signal, threading, covara, workloads
        expected, started = workloads.digests(), threading.Event()
        def work():
            started.set()
            covara.linalg.logdet(workloads.repeated(workloads.equicorrelated(500), 10**6))
        threading.Thread(target=work, daemon=True).start()
        started.wait()
        workloads.KERNELS["large eigh"]()
        if (child := os.fork()) == 0:
            signal.alarm(1800)
            os._exit(workloads.digests() != expected)
        os._exit(os.waitpid(child, 0)[1] != 0)
        """
    )


def test_joblib_workers_share_the_cpus_and_give_the_same_bits():
    run(
        """
        import os
        os.environ.pop("OMP_NUM_THREADS", None)
        import joblib, covara, workloads
        def work(first):
            return covara.get_threads(), workloads.digests(first)
        results = joblib.Parallel(2)(map(joblib.delayed(work), [0, 7]))
        assert results == [(max(joblib.cpu_count() // 2, 1), workloads.digests())] * 2
        """,
        threads="",
    )


def test_eight_threads_share_one_pool_from_the_first_call():
    run(
        """
        from concurrent.futures import ThreadPoolExecutor
        import threading, time, psutil, covara, workloads
        before, together = psutil.Process().num_threads(), threading.Barrier(8)
        def work(first):
            together.wait()
            return workloads.digests(first)
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(work, range(0, 16, 2)))
        with covara.threads(1):
            assert results == [workloads.digests()] * 8
        # Threads that have been joined take a moment to leave the system's count.
        while psutil.Process().num_threads() > before + 3:
            time.sleep(0.01)
        """,
        threads="3",
    )


def test_the_interpreter_may_end_while_a_daemon_thread_works():
    run(
        """
        import threading, time, psutil, covara
        before = psutil.Process().num_threads()
        law = covara.nulls.Sphericity(5, 9)
        threading.Thread(target=covara.simulate, args=(law, 1e12), daemon=True).start()
        while psutil.Process().num_threads() <= before + 1:
            time.sleep(0.01)
        """
    )
