"""Studies over a grid."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import special, stats

import covara
from covara import plot
from support import needs_posix, run_python

GRID = {"n": [4, 16], "shift": [0, 0.3, 0.6]}


def rows(n, shift):
    return covara.Gaussian([shift]).samples(n)


def z(x):
    return x.sum(axis=(1, 2)) / np.sqrt(x.shape[1])


def pvalues(x):
    return {"one-sided": special.ndtr(-z(x)), "two-sided": 2 * special.ndtr(-abs(z(x)))}


def run(draws=20_000, grid=GRID, **options):
    return covara.study(rows, grid, draws, **{"statistic": pvalues, "rng": 0} | options)


def test_rates_are_the_known_power():
    for frame in [
        run().rejections(0.1).query("statistic == 'one-sided'"),
        run(statistic=z).rejections(0.1, null={"shift": 0}),
    ]:
        assert list(frame) == ["n", "shift", "statistic", "rate", "standard_error"]
        power = stats.norm.sf(stats.norm.isf(0.1) - frame["shift"] * np.sqrt(frame["n"]))
        assert (abs(frame["rate"] - power) < 3.5 * frame["standard_error"]).all()
        assert (frame["standard_error"] < 0.007).all()


def test_the_error_includes_that_of_the_critical_value():
    grid = {"n": [4], "shift": [0, 0.8], "repeat": range(150)}
    table = covara.study(lambda n, shift, repeat: rows(n, shift), grid, 2000, statistic=z, rng=0)
    frame = table.rejections(0.05, null={"shift": 0}).query("shift > 0")
    assert frame["rate"].std() == pytest.approx(frame["standard_error"].mean(), rel=0.2)
    assert frame["rate"].std() > 1.5 * np.sqrt(0.25 / 2000)


def test_a_cell_depends_on_its_values_alone():
    table = run(500)
    other = run(500, {"shift": [9, 0.3], "n": np.array([16.0])})
    cell = table.cell(n=16, shift=0.3)
    assert other.cell(shift=0.1 + 0.2) == cell
    assert cell == covara.simulate(rows(16, 0.3), 500, statistic=pvalues, rng=cell.seed)
    assert len({table.cell(n=n, shift=s).seed for n in GRID["n"] for s in GRID["shift"]}) == 6
    assert run(500, rng=1) != table == pickle.loads(pickle.dumps(table))
    assert table.to_frame()["mean"].iloc[8] == cell["one-sided"].mean


@pytest.mark.parametrize("draws", [100, 30_000])
def test_an_executor_gives_the_same_bits(draws):
    with ThreadPoolExecutor(2) as pool:
        assert run(draws, executor=pool) == run(draws)


@pytest.mark.parametrize("draws", [1000, 3000])
@pytest.mark.parametrize("workers", [0, 2])
def test_a_stopped_study_resumes_without_repeating_its_cells(tmp_path, draws, workers):
    calls, path = [], tmp_path / "study"

    def statistic(x):
        calls.append(1)
        if len(calls) == 5:
            raise KeyboardInterrupt
        return pvalues(x)

    with pytest.raises(KeyboardInterrupt):
        run(draws, statistic=statistic, checkpoint=path, rng=None)
    with ThreadPoolExecutor(2) as pool:
        options = {"checkpoint": path, "rng": None, "executor": pool if workers else None}
        resumed = run(draws, statistic=statistic, **options)
    assert resumed == run(draws, rng=resumed.seed)
    assert len(calls) <= 6 * draws // 1000 + 3
    for change, message in [
        ({"grid": GRID | {"n": [4]}}, "has the cell n=16"),
        ({"draws": 5}, "draws="),
        ({"statistic": lambda x: pvalues(x)}, "code differs"),
    ]:
        with pytest.raises(ValueError, match=f"different call.*{message}"):
            run(**{"draws": draws, "statistic": statistic} | change, checkpoint=path, rng=None)


def test_a_changed_source_is_refused_in_a_finished_cell(tmp_path):
    def call(scale):
        def source(n, shift):
            return rows(n, scale * shift)

        return covara.study(source, GRID, 50, statistic=z, rng=0, checkpoint=tmp_path / "study")

    assert call(1) == call(1)
    with pytest.raises(ValueError, match=r"in the cell n=4, shift=0\.3"):
        call(2)


@needs_posix
def test_a_killed_study_resumes_in_another_process(tmp_path):
    code = f"""
        import os, signal, covara
        from covara.simulation import _checkpoint
        _checkpoint._LEAST_INTERVAL, _checkpoint._WRITING_SHARE, calls = 0, 1e99, 0
        def statistic(x):
            global calls
            calls += 1
            if calls == int(os.environ["LAST"]):
                signal.raise_signal(signal.SIGKILL)
            return {{"x": x, "square": x * x}}
        call = covara.nulls.ChiSquare, {{"df": [1, 2, 3]}}, 4000
        resumed = covara.study(*call, statistic=statistic, checkpoint={str(tmp_path / "study")!r})
        print(calls, resumed == covara.study(*call, statistic=statistic, rng=resumed.seed))
    """
    with pytest.raises(AssertionError):
        run_python(code, LAST="7")
    assert run_python(code, LAST="0").split() == ["8", "True"]


def test_one_bar_covers_all_cells(capsys):
    run(1000, progress=True)
    assert "6.00k/6.00k" in capsys.readouterr().err


def test_settings_may_be_names_tuples_and_named_like_a_column():
    grid = {"rate": [1, 2], "sizes": [(3, 4), (5, 6)], "kind": ["a"]}
    source = covara.source(lambda rng, size: rng.random(size))
    table = covara.study(lambda rate, sizes, kind: source, grid, 100, rng=0)
    assert table.cell(rate=2, sizes=[5, 6]).draws == 100
    assert list(table.rejections())[:3] == ["grid_rate", "sizes", "kind"]
    assert table.to_frame()["sizes"][1] == (5, 6)
    assert len(plot.power(table, "sizes", ax=Figure().subplots()).get_xticklabels()) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: run(9, {}), "grid is empty"),
        (lambda: run(9, {"n": 4}), "must be a list"),
        (lambda: run(9, {"n": []}), "is empty"),
        (lambda: run(9, {"n": [4, 4.0]}), "has 4, twice"),
        (lambda: run(9, {"n": [object()]}), "from one process to the next"),
        (lambda: run(9, {"n": range(10**9)}), "100,000 cells"),
        (lambda: run(9, {"n": [0], "shift": [0]}), "cell n=0, shift=0"),
        (lambda: covara.study(rows(4, 0), GRID, 9), "must be a function"),
        (lambda: covara.study(dict, GRID, 9), r"source\(n=4, shift=0\) must be"),
        (lambda: run(9).cell(n=4), "needs a value of shift"),
        (lambda: run(9).cell(n=5, shift=0), r"n=5, but the grid has \(4, 16\)"),
        (lambda: run(99, statistic=z).rejections(), "no p-value.*null="),
        (lambda: run(99, statistic=lambda x: z(x) > 2).rejections(), "only ever 0 or 1"),
        (lambda: run(99).rejections(null={"rho": 0}), "null has 'rho'"),
        (lambda: plot.power(run(9), "rho"), "x must be one of"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_the_figure_shows_the_table():
    table = run(2000, GRID | {"shift": [0.6, 0, 0.3]})
    assert len(plot.power(table, "shift", ax=Figure().subplots()).containers) == 4
    ax = plot.power(table, "shift", where={"n": 16}, alpha=0.1, ax=Figure().subplots())
    frame = table.rejections(0.1).query("n == 16 and statistic == 'two-sided'").sort_values("shift")
    assert [line.get_label() for line in ax.containers] == ["one-sided", "two-sided"]
    np.testing.assert_array_equal(ax.containers[1][0].get_xydata(), frame[["shift", "rate"]])


def any_setting(setting):
    return covara.nulls.ChiSquare(1)


@pytest.mark.parametrize("other", [1.5, "none"])
def test_a_setting_of_none_stays_none_in_the_table(other):
    frame = covara.study(any_setting, {"setting": [None, other]}, 20, rng=0).to_frame()
    assert frame["setting"].tolist() == [None, other]
    assert frame["mean"].dtype == float


def test_series_in_a_grid_go_by_their_values_and_not_their_print():
    means = [pd.Series([0.0, 1.0]), pd.Series([0.0, 1 + 1e-9])]
    table = covara.study(any_setting, {"setting": means}, 20, rng=0)
    assert table == covara.study(any_setting, {"setting": [m.tolist() for m in means]}, 20, rng=0)


@pytest.mark.parametrize(
    "make",
    [
        lambda k: covara.Gaussian([k]),
        lambda k: covara.Gaussian(cov=[[k]]),
        lambda k: covara.Gaussian(cov=[[2.0]]) if k == 1 else covara.Gaussian(precision=[[2.0]]),
        lambda k: (3, {"law": covara.Wishart(5, [[k]])}),
        lambda k: lambda x: x + k,
    ],
)
def test_a_cell_is_not_taken_for_another_that_prints_alike(make):
    table = covara.study(lambda v: covara.nulls.ChiSquare(1), {"v": [make(1.0)]}, 9, rng=0)
    assert table.cell(v=make(1.0)).draws == 9
    with pytest.raises(ValueError, match="the grid has another"):
        table.cell(v=make(2.0))
