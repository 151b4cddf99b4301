"""Requests that cannot fit, memory that runs out midway, and leaks."""

from support import needs_linux, run_python

pytestmark = needs_linux

PRELUDE = """
import gc, os, resource, sys, psutil
from public_calls import *
from workloads import *
globals().update(NAMES)
digests()
def cap(megabytes):
    limit = psutil.Process().memory_info().vms + (megabytes << 20)
    resource.setrlimit(resource.RLIMIT_AS, (limit, resource.getrlimit(resource.RLIMIT_AS)[1]))
"""


def run(code):
    # With a fixed threshold, freed blocks go back to the system and leave no slack under a cap.
    settings = {"MALLOC_MMAP_THRESHOLD_": "131072", "OPENBLAS_NUM_THREADS": "1"}
    return run_python(PRELUDE + code, COVARA_NUM_THREADS="1", **settings)


OVERSIZED = [
    "linalg.precision(repeated(SMALL, 10**9))",
    "linalg.logdet(repeated(1.0, 10**5, 10**5))",
    "linalg.eigvalsh(repeated(1.0, 10**5, 10**5))",
    "linalg.rank(repeated(1.0, 10**5, 10**5))",
    "linalg.solve(SMALL, repeated(1.0, 10**9, 5))",
    "Sphericity(5, 9).rvs(10**9)",
    "Sphericity(5, 9).sf(repeated(1.0, 10**9))",
    "QuadraticForm(repeated(1.0, 10**9))",
    "simulate(ChiSquare(1), 10, at=repeated(1.0, 10**9))",
    "simulate(Gaussian(cov=SMALL).samples(10**9), 10, statistic=np.sum)",
    "Wishart(9, SMALL).rvs(10**9)",
    "Wishart(400, np.eye(300)).cov",
    "Gaussian(np.zeros(10**5)).cov",
    "Gaussian(cov=SMALL).moments(9).rvs(10**9)",
    "StudentT(3, [0, 0]).rvs(10**9)",
    "Moments.from_data(wide).cov",
    "correlation_test(wide)",
    "adjust_pvalues(repeated(0.5, 10**9))",
    "spectral.SampleSpectrum(SMALL, 9).rvs(10**9)",
    "spectral.perturbation(repeated(SMALL, 10**9), SMALL)",
    "spectral.pca(wide, 2).spiked().cov",
    "Graph(10**9)",
    "Graph.banded(10**6, 1000)",
    "Graph.from_cliques([range(30_000)])",
    "complete(repeated(SMALL, 10**9), ring(5)).cov",
    "AR1(0.5, 1, 10**5).cov",
    "lasso(wide, 0.5)",
]


def test_an_oversized_request_is_refused():
    run(f"""
wide = rows(5, 50_000)
cap(400)
for call in {OVERSIZED}:
    try:
        eval(call)
    except MemoryError:
        pass
    else:
        raise AssertionError(call)
digests()
""")


TIGHT = [
    "band.cliques, band.clique_tree",
    "band.edges, band.adjacency",
    "cycle.chordless_cycle, cycle.separates([0], [5], [1])",
    "complete(on_cycle)",
    "AR1(0.5, 1, 10**5).rvs(2)",
    "QuadraticForm(weights).rvs()",
    "QuadraticForm(weights).mean",
    "BoxM(2, [5] * 10**5).rvs()",
    "GraphDeviance(band, 10**6).rvs()",
    "simulate(ChiSquare(2), 100, at=weights)",
    "linalg.eigh(square)",
    "lasso(data, 0.3)",
]


def test_memory_may_run_out_at_any_stage():
    run(f"""
band, cycle, on_cycle = Graph.banded(10**5, 2), ring(300_000), on_graph(ring(20_000))
weights, square, data = np.arange(1.0, 200_000), equicorrelated(400), rows(50, 400)
for call in {TIGHT}:
    for megabytes in [2, 3, 5, 8, 12, 18, 27, 40, 60, 90, 400]:
        if (child := os.fork()) == 0:
            cap(megabytes)
            try:
                eval(call)
            except MemoryError:
                os._exit(77)
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != 77:
            break
    assert status == 0, (call, megabytes, status)
""")


REPEATED = [
    "linalg.precision(cov)",
    "linalg.eigh(cov)",
    "linalg.solve(cov, points, out=y[:2])",
    "linalg.cholesky(-cov)",
    "linalg.schur_complement(cov, [9])",
    "Wilks(3, 9, 2).rvs(rng=0), ChiSquare(2).sf(1)",
    "Wishart(9, cov).rvs(rng=0)",
    "Gaussian(vector, cov).logpdf(points)",
    "mean_test(x).pvalue",
    "Graph(p, edges).cliques",
    "complete(cov, RING).logdet",
    "lasso(x, 0.2)",
    "spectral.pca(x)",
]


def test_repeated_calls_leak_nothing():
    run(f"""
given = arguments(4)
globals().update(given)
def repeat(code, times):
    for _ in range(times):
        try:
            eval(code)
        except ValueError:
            pass
    gc.collect()
    held = sum(sys.getrefcount(array) for array in given.values() if type(array) is np.ndarray)
    return np.array([held, sys.getallocatedblocks(), psutil.Process().memory_info().rss])
gc.freeze()
for call in {REPEATED}:
    code = compile(call, "call", "eval")
    before = repeat(code, 500)
    growth = repeat(code, 2000) - before
    assert (growth <= [0, 500, 1 << 20]).all(), (call, growth)
""")


def test_the_first_large_product_of_a_thread_may_lack_room():
    run_python(
        """
import os, resource, numpy as np, psutil
from covara import linalg, set_threads
square = np.eye(400) + 0.5
linalg.precision(square[:3, :3])
for call, threads in [(linalg.precision, 1), (linalg.eigh, 1), (linalg.precision, 2)]:
    for megabytes in [20, 40, 70, 100, 140, 20_000]:
        if (child := os.fork()) == 0:
            set_threads(threads)
            limit = psutil.Process().memory_info().vms + (megabytes << 20)
            resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
            try:
                call(square)
            except MemoryError:
                os._exit(77)
            os._exit(0)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, 77), (call, threads, megabytes, status)
    assert status == 0
""",
        OPENBLAS_NUM_THREADS="1",
    )
