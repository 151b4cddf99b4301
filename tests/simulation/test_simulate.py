"""The arguments of simulate: sources, statistics, seeds, merging and the bar."""

import io
import sys
import time
import types

import numpy as np
import pytest
from scipy import stats

import covara
from covara import nulls
from covara.simulation import _jobs
from support import run_python

LAW = nulls.Sphericity(3, 9)
SPECTRUM = nulls.WishartEigenvalues(3, 9)


def test_a_tuple_of_sources_draws_from_spawned_streams():
    run = covara.simulate((LAW, LAW), 5000, statistic=np.subtract, rng=4, start=77)
    a, b = (LAW.rvs(5000, rng=child, start=77) for child in np.random.SeedSequence(4).spawn(2))
    assert run.mean == pytest.approx((a - b).mean(), rel=1e-12)
    assert run.var == pytest.approx(2 * LAW.var, rel=0.1)


class Wrapped:
    """A source of p x p arrays inside some container, which notes its largest batch."""

    def __init__(self, wrap, p):
        self.wrap, self.p, self.largest = wrap, p, 0

    def rvs(self, size, *, rng, start):
        self.largest = max(self.largest, size)
        draws = LAW.rvs(size, rng=rng, start=start)
        return self.wrap(np.broadcast_to(draws[:, None, None], (size, self.p, self.p)))


@pytest.mark.parametrize(
    ("wrap", "unwrap"),
    [
        (lambda x: x, lambda x: x),
        (lambda x: (x[:, 0, 0], x), lambda pair: pair[1]),
        (lambda x: types.SimpleNamespace(n=5, cov=x), lambda moments: moments.cov),
    ],
)
def test_large_draws_come_in_small_batches(wrap, unwrap):
    source = Wrapped(wrap, 500)
    run = covara.simulate(source, 300, statistic=lambda x: unwrap(x)[:, 0, 0], rng=5)
    assert run.isf(0.5) == np.sort(LAW.rvs(300, rng=5))[149]
    assert source.largest == 2


def test_a_statistic_of_wishart_matrices_has_its_null_law():
    def mauchly(w):
        return 3 * np.log(np.linalg.trace(w) / 3) - np.linalg.slogdet(w)[1]

    run = covara.simulate(covara.Wishart(9, np.eye(3)), 200_000, statistic=mauchly, rng=0)
    low, high = run.isf_interval(0.05, level=0.999)
    assert low < LAW.isf(0.05) < high


def test_a_source_of_single_numbers_needs_no_statistic():
    assert (
        covara.simulate(Wrapped(np.array, 1), 99, rng=5).mean
        == covara.simulate(LAW, 99, rng=5).mean
    )


def test_a_statistic_that_depends_on_its_batch_still_merges_exactly():
    def shard(start, draws):
        return covara.simulate(LAW, draws, statistic=lambda x: x - x.mean(), rng=0, start=start)

    assert shard(0, 12_345) + shard(12_345, 87_655) == shard(0, 100_000)


def test_the_seed_repeats_the_run():
    generator = np.random.default_rng(0)
    runs = [covara.simulate(LAW, 100, rng=rng) for rng in [None, generator, generator, 2**200]]
    assert len({run.mean for run in runs}) == 4
    for run in runs:
        assert covara.simulate(LAW, 1e2, rng=run.seed) == run


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": 999}, "overlap: draws 999 to 999"),
        ({"rng": 1}, "seeds are 0 and 1"),
        ({"source": nulls.WishartEigenvalues(3, 10)}, "df=9.*df=10"),
        ({"statistic": lambda x: x[:, 0] + 1e-7}, "statistic's values"),
        ({"at": 3}, "`at`"),
    ],
)
def test_other_runs_are_not_merged(change, message):
    call = {"source": SPECTRUM, "draws": 1000, "statistic": lambda x: x[:, 0], "rng": 0}
    with pytest.raises(ValueError, match=message):
        covara.simulate(**call) + covara.simulate(**call | {"start": 1000} | change)


def test_statistics_that_differ_on_rare_draws_are_told_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(_jobs, "_KNOWN_SECONDS", np.inf)

    def run(threshold, **options):
        return covara.simulate(LAW, 2**20, statistic=lambda x: x > threshold, rng=0, **options)

    rare = LAW.rvs(4096, rng=0).max()
    first = run(rare, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="statistic's values"):
        run(2 * rare, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="statistic's values"):
        first + run(2 * rare, start=2**20)


def test_sources_are_told_apart_when_the_statistic_does_not_show_it():
    a, b = (
        covara.simulate(Wrapped(wrap, 1), 10, statistic=lambda x: x > 1e3, rng=0, start=start)
        for wrap, start in [(np.sqrt, 0), (np.square, 10)]
    )
    with pytest.raises(ValueError, match="sources give different draws"):
        a + b


def test_nan_is_refused_with_its_draw():
    first = np.argmax(LAW.rvs(100_000, rng=0) > 3)
    with pytest.raises(ValueError, match=f"NaN at draw {first};"):
        covara.simulate(LAW, 100_000, statistic=lambda x: np.where(x > 3, np.nan, x), rng=0)


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"source": nulls.Sphericity}, TypeError, "source must be"),
        ({"source": stats.norm()}, TypeError, "source must be a covara object"),
        ({"source": [LAW]}, TypeError, "source must be"),
        ({"source": ()}, ValueError, "empty"),
        ({"source": SPECTRUM}, TypeError, "pass statistic="),
        ({"source": (LAW, LAW)}, TypeError, "pass statistic="),
        ({"draws": 0}, ValueError, "draws must be at least 1"),
        ({"draws": 2.5}, ValueError, "whole number"),
        ({"start": -1}, ValueError, "start"),
        ({"at": [np.nan]}, ValueError, "at must not hold NaN"),
        ({"statistic": "mean"}, TypeError, "must be a function"),
        ({"statistic": np.mean}, ValueError, "one number per draw"),
        ({"statistic": lambda x: None}, TypeError, "statistic's result"),
        ({"statistic": lambda x: x + 1j}, TypeError, "complex"),
        ({"statistic": lambda x: np.ma.masked_greater(x, 1)}, ValueError, "masked"),
        ({"executor": 4}, TypeError, "executor must be"),
        ({"checkpoint": True}, TypeError, "checkpoint must be a file name"),
        ({"progress": "yes"}, TypeError, "progress must be"),
    ],
)
def test_bad_arguments_are_named(change, error, message):
    with pytest.raises(error, match=message):
        covara.simulate(**{"source": LAW, "draws": 100, "rng": 0} | change)


@pytest.mark.parametrize(
    ("progress", "terminal", "slow", "shown"),
    [
        (True, False, False, True),
        (False, True, True, False),
        (None, True, True, True),
        (None, True, False, False),
        (None, False, True, False),
    ],
)
def test_the_bar_shows_when_someone_waits(monkeypatch, progress, terminal, slow, shown):
    screen, late = io.StringIO(), []
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(time, "monotonic", lambda: 0.1 * slow * len(late))
    covara.simulate(LAW, 100_000, statistic=lambda x: late.append(1) or x, progress=progress)
    assert ("100%" in screen.getvalue()) if shown else not screen.getvalue()


def test_memory_does_not_grow_with_the_draws():
    growth = run_python(
        """
        import sys, psutil, covara
        law, process, sizes = covara.nulls.ChiSquare(2), psutil.Process(), []
        def watch(x):
            sizes.append(process.memory_info().rss)
            return x
        covara.simulate(law, 5e7, statistic=watch)
        print(max(sizes) - sizes[0])
        """
    )
    assert int(growth) < 60e6


def test_a_failing_statistic_is_told_where_its_batch_starts():
    with pytest.raises(covara.NotPositiveDefiniteError, match="starts at draw 0"):
        covara.simulate(covara.Wishart(1, np.eye(2)), 100, statistic=covara.linalg.logdet, rng=0)
