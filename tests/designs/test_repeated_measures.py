"""Repeated measures against the textbook's sums of squares, and Mauchly's test within groups."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, stats

import covara
from covara import repeated_measures

RNG = np.random.default_rng(2)
GROUP = np.repeat(list("abc"), [5, 8, 6])
Y = RNG.standard_normal((19, 6)).cumsum(axis=1) + np.outer(GROUP == "b", np.arange(6))
WIDE = pd.DataFrame(Y, columns=list("uvwxyz")).assign(g=GROUP)
WITHIN = {"side": ["left", "right"], "time": 3}
LONG = pd.DataFrame(
    {"who": np.repeat(range(19), 6), "g": GROUP.repeat(6), "score": Y.ravel()}
    | {"side": np.tile(np.repeat(["left", "right"], 3), 19), "time": np.tile([1, 5, 9], 38)}
)


def from_long(data, **options):
    options = {"subject": "who", "value": "score"} | options
    return repeated_measures(data, ["side", "time"], "g", **options)


def pooled(values):
    residuals = values - pd.DataFrame(values).groupby(GROUP).transform("mean").to_numpy()
    return residuals.T @ residuals / 16


@pytest.mark.parametrize("kind", [2, 3])
def test_a_split_plot_has_the_textbooks_f_and_corrections(kind):
    result = repeated_measures(WIDE, WITHIN, "g", type=kind)
    assert list(result) == ["g", "side", "g:side", "time", "g:time", "side:time", "g:side:time"]
    z = (Y[:, :3] + Y[:, 3:]) @ linalg.null_space(np.ones((1, 3))) / np.sqrt(2)
    cov, means = pooled(z), pd.DataFrame(z).groupby(GROUP).mean().to_numpy()
    sizes = np.array([5, 8, 6])
    main = 19 * z.mean(0) ** 2 if kind == 2 else means.sum(0) ** 2 / (1 / sizes).sum()
    epsilon = np.trace(cov) ** 2 / (2 * np.trace(cov @ cov))
    feldt = min(1, (17 * 2 * epsilon - 2) / (2 * (16 - 2 * epsilon)))
    for name, squares, df in ("time", main, 2), ("g:time", sizes @ (means - z.mean(0)) ** 2, 4):
        term, f = result[name], squares.sum() / df / (np.trace(cov) / 2)
        assert term.df == (df, 32)
        assert_allclose([term.f, term.epsilon, term.huynh_feldt.epsilon], [f, epsilon, feldt])
        factors = np.array([1, epsilon, feldt])
        found = [term.uncorrected_pvalue, term.pvalue, term.huynh_feldt.pvalue]
        assert_allclose(found, stats.f.sf(f, df * factors, 32 * factors))
    assert_allclose(term.sphericity.ratio, np.linalg.det(cov) / (np.trace(cov) / 2) ** 2)
    assert_allclose(term.multivariate.pvalue, covara.manova(z, by=GROUP).pvalue)
    between = stats.f_oneway(*(Y[name == GROUP].sum(1) for name in "abc"))
    assert_allclose(result["g"].pvalue, between.pvalue)


def test_two_conditions_are_a_paired_t_test():
    assert_allclose(repeated_measures(Y[:, :2], "t")["t"].pvalue, stats.ttest_rel(*Y.T[:2]).pvalue)


def test_every_layout_gives_one_table():
    expected = repeated_measures(WIDE, WITHIN, "g").to_frame()
    renumbered = LONG.assign(who=LONG.who - LONG.groupby("g").who.transform("min"))
    for result in (
        from_long(LONG.sample(frac=1, random_state=0)),
        from_long(pl.from_pandas(LONG)),
        from_long(renumbered, subject=["g", "who"]),
        repeated_measures(WIDE.assign(g=np.unique(GROUP, return_inverse=True)[1]), WITHIN, ["g"]),
        repeated_measures(WIDE.rename(columns={"g": "a + `b"}), WITHIN, "a + `b"),
        repeated_measures(Y + 1e6, WITHIN, GROUP),
    ):
        assert_allclose(result.to_frame(), expected, rtol=1e-6)
    stack = repeated_measures(np.stack([Y * np.nan, Y]), WITHIN, list(GROUP), on_error="nan")
    assert_allclose(stack.to_frame().loc[1], expected)
    assert stack.to_frame().loc[0].pvalue.isna().all()


def test_few_subjects_still_get_the_univariate_tests():
    term = repeated_measures(Y[:4], "time")["time"]
    assert term.multivariate is term.sphericity is None and 0 < term.pvalue < 1
    assert_allclose(repeated_measures(Y[:2], "time")["time"].huynh_feldt.epsilon, 1 / 5)
    assert "time" in repr(term) and len(term.to_frame()) == 1


def test_a_missing_or_doubled_cell_is_named():
    for data in LONG.drop(index=16), LONG.assign(score=LONG.score.where(LONG.index != 16)):
        with pytest.raises(ValueError, match="subject 2 has no value for side = 'right', time = 5"):
            from_long(data)
        result = from_long(data, nan_policy="omit")
        assert "1 subject with missing" in repr(result)
        assert_allclose(result.to_frame(), from_long(LONG[LONG.who != 2]).to_frame())
    with pytest.raises(ValueError, match="subject 1 has two values for side = 'left', time = 5"):
        from_long(pd.concat([LONG, LONG[7:8]]))
    with pytest.raises(ValueError, match="subject 0 has several values of 'g'"):
        from_long(LONG.assign(who=LONG.who % 5))
    with pytest.raises(ValueError, match="within describes 4 measures, but data has 6"):
        repeated_measures(WIDE, {"time": 4}, "g")
    with pytest.raises(ValueError, match="'time' is the same for all subjects"):
        repeated_measures(Y[:, :1] + [0.1, 0.2, 0.7], "time")


def test_mauchlys_test_pools_within_groups():
    result, cov = covara.sphericity_test(WIDE, by="g", assume="gaussian"), pooled(Y)
    assert_allclose(result.ratio, np.linalg.det(cov) / (np.trace(cov) / 6) ** 6)
    assert (result.null.df, result.groups) == (16, {"a": 5, "b": 8, "c": 6})


@pytest.mark.parametrize(("assume", "df"), [("auto", 5), ("auto", 1e9), ("elliptical", 8)])
def test_it_holds_its_size_whatever_the_groups_means(assume, df):
    labels = np.arange(40) % 8
    rows = covara.StudentT(df, np.zeros(4)).rvs((400, 40), rng=0) + np.outer(labels, [9, 0, 3, 1])
    result = covara.sphericity_test(rows, by=labels, contrasts="repeated", assume=assume, draws=199)
    assert 0.02 < np.mean(result.pvalue <= 0.05) < 0.095
