"""Instruction sets, thread controls and forks."""

import os
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import covara
from covara import nulls
from covara._inputs._random import STREAM_VERSION
from support import needs_fork, run_python

LAWS = [
    nulls.Wilks(5, 9, 3),
    nulls.Pillai(4, 5, 7),
    nulls.Roy(20, 20, 30),
    nulls.Sphericity(5, 6),
    nulls.BoxM(3, [4, 10**6]),
    nulls.QuadraticForm([1, 2, 2]),
    nulls.WishartEigenvalues(9, 9),
]


def test_draws_are_those_of_this_stream_version():
    # Saved runs rely on these. If they must change, raise STREAM_VERSION.
    assert STREAM_VERSION == 1
    pinned = [
        2.0993847248,
        2.33369252553,
        19050691.627,
        3.82708762115,
        8.83755930047,
        5.01700852193,
        8.9581506331,
    ]
    np.testing.assert_allclose([law.rvs(10_000, rng=0).mean() for law in LAWS], pinned, rtol=1e-10)

    small, large = np.eye(3) + 0.5, np.eye(150) + 0.5
    gaussian = covara.Gaussian(cov=small)
    for source, expected in [
        (covara.Wishart(4.5, small), -52.0609987212),
        (covara.Wishart(2, small), -21.0932006352),
        (covara.Wishart(200, large), -3801.50580304),
        (covara.InverseWishart(9, small), -1.24020648835),
        (gaussian, 2.37861407372),
        (covara.Gaussian(cov=large), 66.7436666086),
        (gaussian.samples(5), 18.6912930588),
        (covara.StudentT(5, np.zeros(3), small), -3.36693203643),
    ]:
        # Unequal weights also notice a change of order.
        draws = source.rvs(20, rng=0, start=9990).ravel()
        assert draws @ np.cos(np.arange(draws.size)) == pytest.approx(expected, rel=1e-9)
    assert gaussian.moments(9).rvs(20, rng=0).cov.sum() == pytest.approx(145.849641585, rel=1e-9)


#: Its values are ill-conditioned on some draws.
STATISTICS = """
SCATTER = covara.Wishart(5, np.eye(5))
corner = lambda w: covara.linalg.precision(w)[:, 0, 0]
"""


@pytest.mark.parametrize("level", ["baseline", "avx2", "avx512"])
def test_every_instruction_set_gives_the_same_run_to_rounding(level, tmp_path):
    path = tmp_path / "results"
    run_python(
        f"""
        import pickle, numpy as np, covara
        from covara.nulls import *
        laws = {LAWS}
        draws = [law.rvs(20_000, rng=1) for law in laws]
        shard = covara.simulate(laws[3], 300_000, rng=1, start=1000, at=2)
        custom = covara.simulate(laws[6], 1000, statistic=lambda x: x[:, 0], rng=1, start=1000)
        exec({STATISTICS!r})
        inverse = covara.simulate(SCATTER, 40_000, statistic=corner, rng=1, start=40_000)
        with open({str(path)!r}, "wb") as file:
            used = covara._core.runtime.instruction_set()
            pickle.dump((used, draws, shard, custom, inverse), file)
        """,
        COVARA_SIMD=level,
    )
    used, draws, shard, custom, inverse = pickle.loads(path.read_bytes())
    assert ["baseline", "avx2", "avx512"].index(used) <= ["baseline", "avx2", "avx512"].index(level)
    for law, theirs in zip(LAWS, draws, strict=True):
        np.testing.assert_allclose(theirs, law.rvs(20_000, rng=1), rtol=1e-10)
    joined = covara.simulate(LAWS[3], 1000, rng=1, at=2) + shard
    whole = covara.simulate(LAWS[3], 301_000, rng=1, at=2)
    assert joined.sf(2) == whole.sf(2)
    assert (joined.mean, joined.var) == pytest.approx((whole.mean, whole.var), rel=1e-13)
    assert joined.isf([0.5, 1e-5]) == pytest.approx(whole.isf([0.5, 1e-5]), rel=1e-13)
    assert (custom + covara.simulate(LAWS[6], 9, statistic=lambda x: x[:, 0], rng=1)).draws == 1009
    exec(STATISTICS, names := {"np": np, "covara": covara})
    own = covara.simulate(names["SCATTER"], 40_000, statistic=names["corner"], rng=1)
    assert (own + inverse).draws == 80_000


@pytest.mark.parametrize(
    ("own", "shared", "expected"), [("3", "5", 3), ("", "5,2", 5), ("", "many", None)]
)
def test_the_environment_sets_the_default_thread_count(own, shared, expected):
    printed = run_python(
        "import covara; covara.show_config()", COVARA_NUM_THREADS=own, OMP_NUM_THREADS=shared
    )
    count = int(printed.partition("threads: ")[2])
    assert count == expected if expected else 1 <= count <= os.cpu_count()


@pytest.mark.parametrize("name", ["COVARA_NUM_THREADS", "COVARA_SIMD"])
def test_a_misspelt_setting_is_named_at_import(name):
    with pytest.raises(AssertionError, match=f"ValueError: {name} must be"):
        run_python("import covara", **{name: "fast"})


def test_a_threads_block_is_local_and_ends():
    default, seen = covara.get_threads(), []
    with pytest.raises(KeyError), covara.threads(11):
        other = threading.Thread(target=lambda: seen.append(covara.get_threads()))
        other.start()
        other.join()
        covara.set_threads(12)
        seen.append(covara.get_threads())
        raise KeyError
    assert (seen, covara.get_threads()) == ([default, 12], default)
    with pytest.raises(ValueError, match="at least 1"):
        covara.set_threads(0)


def test_the_thread_count_is_obeyed():
    printed = run_python(
        """
        import psutil, covara
        before = psutil.Process().num_threads()
        for count in [1, 3]:
            covara.set_threads(count)
            covara.simulate(covara.nulls.Sphericity(5, 9), 10**6)
            print(psutil.Process().num_threads() - before)
        """
    )
    assert printed.split() == ["0", "3"]


def test_python_threads_may_simulate_at_once():
    def run(seed):
        return covara.simulate(LAWS[0], 300_000, rng=seed)

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, range(8))) == [run(seed) for seed in range(8)]


@needs_fork
def test_a_forked_child_makes_the_same_draws():
    run_python(
        """
        import os, signal, covara
        law = covara.nulls.Roy(5, 9, 5)
        def work():
            return law.rvs(10**6, rng=0).sum(), covara.simulate(law, 10**6, rng=0)
        expected = work()
        if (child := os.fork()) == 0:
            signal.alarm(1800)
            os._exit(work() != expected)
        assert os.waitpid(child, 0)[1] == 0
        """,
        COVARA_NUM_THREADS="2",
    )
