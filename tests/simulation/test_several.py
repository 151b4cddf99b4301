"""Several statistics in one pass, NaN values, and sources from NumPy samplers."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import covara
from covara import Simulation, Simulations
from covara._cli import main
from covara.simulation import _executors

SPECTRUM = covara.nulls.WishartEigenvalues(3, 9)
ALONE = {
    "largest": lambda x: x[:, 0],
    ("rounded", 1): lambda x: np.floor(x[:, 1]),
    0.5: lambda x: np.where(x[:, 0] > 25, np.nan, x[:, 2]),
}
CALL = {"source": SPECTRUM, "rng": 0, "nan_policy": "omit"}


def together(x):
    return {key: statistic(x) for key, statistic in ALONE.items()}


def several(draws, **options):
    return covara.simulate(**CALL | {"draws": draws, "statistic": together} | options)


@pytest.mark.parametrize("draws", [1, 3000, 600_000])
def test_each_statistic_is_what_it_would_be_alone(draws):
    runs = several(draws, at={"largest": [20, 30]})
    assert list(runs) == list(ALONE)
    for key, statistic in ALONE.items():
        assert runs[key] == several(draws, statistic=statistic, at=[20, 30] * (key == "largest"))
    assert pickle.loads(pickle.dumps(runs)) == runs


def test_the_columns_of_an_array_are_numbered():
    runs, draws = several(999, statistic=lambda x: x, at=5), SPECTRUM.rvs(999, rng=0)
    assert list(runs) == [0, 1, 2]
    assert [run.sf(5) for run in runs.values()] == list((draws > 5).mean(0))
    frame = runs.to_frame()
    np.testing.assert_allclose(frame[["mean", "sd"]].T, [draws.mean(0), draws.std(0)])
    np.testing.assert_array_equal(frame["50%"], np.median(draws, 0))


@pytest.mark.parametrize("draws", [5000, 400_000])
def test_nan_values_are_left_out_and_counted(draws):
    run, values = several(draws, at=2)[0.5], ALONE[0.5](SPECTRUM.rvs(draws, rng=0))
    kept = values[~np.isnan(values)]
    assert (run.draws, run.omitted) == (len(kept), draws - len(kept))
    assert (run.mean, run.var) == pytest.approx((kept.mean(), kept.var()), rel=1e-12)
    assert run.sf(2) == (kept > 2).mean()
    assert run.isf(0.1) == pytest.approx(np.quantile(kept, 0.9), rel=1e-3)


def test_nan_is_refused_by_default_and_omitting_goes_on_from_there(tmp_path):
    first = np.argmax(SPECTRUM.rvs(999, rng=0)[:, 0] > 25)
    with pytest.raises(ValueError, match=f"statistic 0.5 is NaN at draw {first};.*omit"):
        several(999, nan_policy="raise", checkpoint=tmp_path / "run")
    assert several(999, checkpoint=tmp_path / "run") == several(999)
    with pytest.raises(ValueError, match="left out NaN"):
        several(999, nan_policy="raise", checkpoint=tmp_path / "run")


def test_a_statistic_that_is_always_nan_answers_nothing():
    runs = several(99, statistic=lambda x: {"none": x[:, 0] * np.nan})
    assert (runs["none"].draws, runs["none"].omitted, runs.draws) == (0, 99, 99)
    assert runs.to_frame()["mean"].isna().all()
    for ask in (lambda run: run.mean, lambda run: run.var, lambda run: run.sf(1)):
        with pytest.raises(ValueError, match="NaN on all 99 draws"):
            ask(runs["none"])


@pytest.mark.parametrize("most_values", [0, 10**6])
def test_shards_and_executors_give_the_same_bits(monkeypatch, most_values):
    monkeypatch.setattr(_executors, "_MOST_VALUES", most_values)
    whole = several(500_000)
    assert sum([several(400_001, start=99_999), several(99_999)]) == whole
    with ThreadPoolExecutor(2) as pool:
        assert several(500_000, executor=pool) == whole


def test_a_stopped_run_resumes(tmp_path):
    calls = []

    def statistic(x):
        calls.append(1)
        if len(calls) == 20:
            raise KeyboardInterrupt
        return together(x)

    with pytest.raises(KeyboardInterrupt):
        several(10**5, statistic=statistic, checkpoint=tmp_path / "run")
    assert 0 < Simulations.load(tmp_path / "run").draws < 10**5
    assert several(10**5, statistic=statistic, checkpoint=tmp_path / "run") == several(10**5)


def test_files_and_the_merge_command(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    several(5000).save("a")
    several(5000, start=5000).save("b")
    several(5000)["largest"].save("one")
    assert main(["merge", "b", "a", "--save", "all", "--json"]) == 0
    printed, whole = json.loads(capsys.readouterr().out)["statistics"], several(10_000)
    assert Simulations.load("all") == whole
    assert [one["critical_values"][0]["value"] for one in printed] == [
        run.isf(0.05) for run in whole.values()
    ]
    assert main(["merge", "all"]) == 0
    assert "omitted" in capsys.readouterr().out
    assert main(["merge", "one", "b"]) == 2
    assert Simulation.load("one") == several(5000)["largest"]
    with pytest.raises(ValueError, match=r"use Simulations\.load"):
        Simulation.load("all")


def test_other_statistics_are_not_merged():
    with pytest.raises(ValueError, match="the statistics are"):
        several(9) + several(9, start=9, statistic=lambda x: x)
    with pytest.raises(ValueError, match="the statistics are 0 and 1"):
        several(9, statistic=np.sign)[0] + several(9, statistic=np.sign, start=9)[1]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"statistic": lambda x: {}}, "1 to 1000 numbers"),
        ({"statistic": lambda x: {"a": x}}, "'a' must be one number per draw"),
        ({"statistic": lambda x: {None: x[:, 0]}}, "key must be"),
        ({"statistic": lambda x: (x[:, 0], x[:, 1])}, "as a dict"),
        ({"statistic": lambda x: {len(x): x[:, 0]}}, "same keys"),
        ({"at": {"biggest": 1}}, "at has the key 'biggest'"),
        ({"nan_policy": "propagate"}, "nan_policy must be"),
    ],
)
def test_mistakes_are_named(change, message):
    with pytest.raises((ValueError, TypeError), match=message):
        several(50_000, **change)


def skewed(rng, size):
    return rng.exponential(size=(size, 5))


def test_a_samplers_draws_are_numbered_and_never_repeat():
    source = covara.source(skewed)
    whole = source.rvs(40_000, rng=3)
    for start, size in [(0, 1), (63, 2), (1000, 20_000), (39_999, 1), (5, 0)]:
        np.testing.assert_array_equal(source.rvs(size, rng=3, start=start), whole[start:][:size])
    assert (source.rvs(rng=3).shape, source.rvs((2, 3), rng=3).shape) == ((5,), (2, 3, 5))
    assert len(np.unique([whole, source.rvs(40_000, rng=4)])) == 2 * whole.size
    assert stats.kstest(whole.sum(1), stats.gamma(5).cdf).pvalue > 0.01
    run = covara.simulate(source, 40_000, statistic=lambda x: x[:, 0], rng=3, at=1)
    assert run.sf(1) == (whole[:, 0] > 1).mean()


def test_a_sampler_may_return_several_arrays_or_use_scipy():
    def draw(rng, size):
        x = stats.multivariate_normal(np.zeros(2)).rvs(size, random_state=rng)
        return {"x": x, "pair": (x[:, 0] > 0, x.sum(1))}

    batch = covara.source(draw).rvs(200, rng=0, start=50)
    np.testing.assert_array_equal(batch["pair"][0], batch["x"][:, 0] > 0)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (3, "must be a function"),
        (lambda rng, size: rng.normal(size=(5, size)), "along the first axis"),
        (lambda rng, size: rng.normal(size=(2, size)), "along the first axis"),
        (lambda rng, size: stats.norm.rvs(size=size), "from its argument rng"),
        (lambda rng, size: np.random.default_rng(0).normal(size=size), "from its argument rng"),
    ],
)
def test_a_wrong_sampler_is_refused(draw, message):
    with pytest.raises((ValueError, TypeError), match=message):
        covara.source(draw).rvs(100, rng=0)


def test_samplers_that_differ_on_rare_draws_are_told_apart():
    def run(share, start):
        source = covara.source(lambda rng, size: rng.random(size) + (rng.random(size) < share))
        return covara.simulate(source, 100, rng=0, start=start)

    assert (run(1e-9, 0) + run(1e-9, 100)).draws == 200
    with pytest.raises(ValueError, match="share differs"):
        run(1e-9, 0) + run(1e-8, 100)
