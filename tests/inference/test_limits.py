"""Perfect correlations, missing p-values, default seeds and very many groups."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import graphical, spectral

X = np.random.default_rng(0).standard_normal((30, 5))


@pytest.mark.parametrize("method", ["auto", "simulation", "approximation"])
@pytest.mark.parametrize("slope", [1.8, -1e-7])
@pytest.mark.parametrize("given", [[], [4]])
def test_a_perfect_pair_leaves_the_others_as_they_are(given, slope, method):
    x = X.copy()
    x[:, 1] = slope * (x[:, 0] + 32 + x[:, given].sum(axis=1))
    result = covara.partial_correlation_test(x, given, method=method, draws=999)
    assert result.correlation[0, 1] == result.correlation[1, 0] == np.sign(slope)
    assert result.pvalue[0, 1] == (0.001 if method == "simulation" else 0)
    assert_allclose([end[0, 1] for end in result.intervals()], np.sign(slope))
    without = covara.partial_correlation_test(
        np.delete(x, 1, 1), [3] * len(given), method=method, draws=999
    )
    assert_allclose(result.pvalue[0, 2:], without.pvalue[0, 1:])
    assert "inf" in str(result) and not np.isnan(result.adjusted()[0, 1:]).any()


@pytest.mark.parametrize(("alternative", "pvalue"), [("greater", 0), ("less", 1)])
def test_a_perfect_pair_on_one_side(alternative, pvalue):
    for test in covara.correlation_test, covara.partial_correlation_test:
        result = test(X[:, [0, 0]], alternative=alternative)
        assert result.pvalue[0, 1] == pvalue and result.intervals().high[0, 1] == 1


@pytest.mark.parametrize("method", ["holm", "bonferroni", "bh", "by"])
def test_a_missing_pvalue_is_not_a_test(method):
    p = np.random.default_rng(0).uniform(0, 0.2, (3, 6))
    p[0, [1, 4]] = p[2] = np.nan
    for row, adjusted in zip(p, covara.adjust_pvalues(p, method), strict=True):
        known = ~np.isnan(row)
        assert_array_equal(np.isnan(adjusted), ~known)
        assert_allclose(adjusted[known], covara.adjust_pvalues(row[known], method))


def test_false_discoveries_with_a_missing_pvalue():
    adjusted = covara.adjust_pvalues([0.01, np.nan, 0.04, 0.03], "bh")
    assert_allclose(adjusted[[0, 2, 3]], stats.false_discovery_control([0.01, 0.04, 0.03]))


SIMULATED = {"method": "simulation", "draws": 2000}
CYCLE = graphical.Graph(5, [(i, (i + 1) % 5) for i in range(5)])


@pytest.mark.parametrize(
    "call",
    [
        lambda: covara.mean_test(X, **SIMULATED).pvalue,
        lambda: covara.two_sample_mean_test(X[:15], X[15:], **SIMULATED).pvalue,
        lambda: covara.max_mean_test(X, draws=2000).intervals(),
        lambda: covara.manova(X, by=np.arange(30) % 3, **SIMULATED).pvalue,
        lambda: covara.sphericity_test(X, **SIMULATED).pvalue,
        lambda: covara.correlation_test(X, **SIMULATED).pvalue,
        lambda: spectral.cca(X[:, :2], X[:, 2:]).test(**SIMULATED).pvalue,
        lambda: graphical.fit(X, CYCLE).test(draws=2000).pvalue,
        lambda: spectral.pca(X).choose_k("parallel").scores,
        lambda: spectral.pca(X).choose_k("cv").scores,
        lambda: graphical.lasso_path(X).cv(),
    ],
)
def test_without_rng_the_answer_is_always_the_same(call):
    assert_array_equal(call(), call())


def test_too_many_pairs_of_groups_are_refused():
    x = np.random.default_rng(0).standard_normal(10_000)
    result = covara.manova(x, by=np.arange(10_000) // 2)
    assert 0 < result.pvalue < 1
    for name in "intervals", "confidence_region", "to_frame", "pairs", "estimate":
        with pytest.raises(ValueError, match="5,000 groups make 12,497,500 pairs"):
            getattr(result, name)()


def test_the_largest_t_takes_no_rounding_for_variation():
    x = np.c_[X, [0.1 + 0.2] * 29 + [0.3]]
    with pytest.raises(ValueError, match="column 5 of x is constant"):
        covara.max_mean_test(x)
