"""P-values under the null hypothesis, the three methods, and confidence regions."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from designs import ALL, EXACT, P, normal, one, split


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("spare", [0, 20])
def test_exact_pvalues_are_uniform_down_to_the_fewest_rows(name, spare):
    test, fewest = EXACT[name]
    result = test(normal(20_000, fewest + spare, P, seed=fewest))
    assert result.method == "exact"
    assert stats.kstest(one(result), "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", EXACT)
def test_one_row_fewer_is_refused(name):
    test, fewest = EXACT[name]
    with pytest.raises(ValueError, match=r"too few rows.*needs at least"):
        test(normal(fewest - (2 if name == "paired" else 1), P))


@pytest.mark.parametrize("name", ["pillai", "hotelling-lawley"])
def test_traces_are_exact_up_to_fifty_roots_and_then_simulated(name):
    result = ALL[name](normal(5000, P + 4, P))
    assert result.method == "exact" and not result.pvalue_is_bound.any()
    assert stats.kstest(result.pvalue, "uniform").pvalue > 1e-3
    groups = normal(52, 3, 51)
    assert covara.manova(*groups[:51], statistic=name).method == "exact"
    assert covara.manova(*groups, statistic=name).method == "simulation"
    with pytest.raises(ValueError, match="no exact p-value"):
        covara.manova(*groups, statistic=name, method="exact")


def test_known_covariance_needs_one_row_only():
    cov = np.array([[2.0, 1], [1, 1]])
    x = normal(20_000, 4, 2) @ np.linalg.cholesky(cov).T
    for result in [
        covara.mean_test(x[:, :1], cov=cov),
        covara.two_sample_mean_test(x[:, :1], x[:, 1:], cov=cov),
        covara.two_sample_mean_test(x[:, :2], x[:, 2:], cov=2 * cov, paired=True),
    ]:
        assert stats.kstest(result.pvalue, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("name", EXACT)
def test_the_methods_agree(name):
    test, x = ALL[name], normal(120, P, seed=1)
    exact, simulated = test(x), test(x, method="simulation", draws=40_000, rng=0)
    assert (exact.standard_error, simulated.method) == (None, "simulation")
    assert abs(one(simulated) - one(exact)) < 4 * one(simulated, "standard_error")
    if name != "roy":
        assert_allclose(one(test(x, method="approximation")), one(exact), rtol=2e-3)
    if not hasattr(exact, "correlation"):
        assert exact.pvalue == exact.null.sf(exact.statistic)


def test_a_lazy_pvalue_takes_its_seed_and_data_at_the_call():
    for name in ["pillai", "max"]:
        test = partial(ALL[name], method="simulation", draws=2000)
        x, rng = normal(24, P), np.random.default_rng(0)
        first = test(x, rng=rng)
        again = test(x, rng=np.random.default_rng(0)).pvalue
        rng.random(), x.fill(0)
        assert first.pvalue == again


def test_behrens_fisher_is_welch_for_one_variable():
    x, y = normal(50, 7, 1), 3 * normal(50, 12, 1, seed=1)
    result, welch = (
        covara.two_sample_mean_test(x, y),
        stats.ttest_ind(x, y, axis=1, equal_var=False),
    )
    assert result.method == "approximation"
    assert_allclose(result.pvalue, welch.pvalue[:, 0], rtol=1e-10)
    assert_allclose(result.intervals(0.9), welch.confidence_interval(0.9), rtol=1e-9)


def test_behrens_fisher_follows_the_formula_and_keeps_its_size():
    x, y = normal(20_000, 10, P) * [5, 1, 0.2], normal(20_000, 30, P, seed=1)
    result = covara.two_sample_mean_test(x, y)
    assert 0.04 < (result.pvalue < 0.05).mean() < 0.06
    parts = [(np.cov(z[0].T) / len(z[0]), len(z[0]) - 1) for z in (x, y)]
    inverse = np.linalg.inv(parts[0][0] + parts[1][0])
    spread = sum(
        (np.trace(v @ inverse @ v @ inverse) + np.trace(v @ inverse) ** 2) / m for v, m in parts
    )
    df, gap = (P + P**2) / spread, x[0].mean(0) - y[0].mean(0)
    f = gap @ inverse @ gap * (df - P + 1) / (df * P)
    assert_allclose(result.pvalue[0], stats.f.sf(f, P, df - P + 1), rtol=1e-10)
    bootstrap = covara.two_sample_mean_test(x[:3], y[:3], method="simulation", draws=20_000, rng=0)
    assert_allclose(bootstrap.pvalue, result.pvalue[:3], atol=0.02)


@pytest.mark.parametrize("name", ["covariance", "sphericity", "repeated", "box", "independence"])
def test_heavy_tails_mislead_unless_they_are_allowed_for(name):
    # A scale mixture with unit variance, whose κ is 0.64.
    scales = np.sqrt(np.random.default_rng(1).choice([0.2, 1.8], (2000, 300, 1)))
    x = normal(2000, 300, P) * scales
    assert (ALL[name](x).pvalue < 0.05).mean() > 0.13
    robust = ALL[name](x, assume="elliptical")
    assert 0.03 < (robust.pvalue < 0.05).mean() < 0.07
    assert_allclose(robust.kurtosis.mean(), 0.64, atol=0.08)
    alone = ALL[name](x[0], assume="elliptical")
    assert_allclose([alone.pvalue, alone.null.sf(alone.statistic)], robust.pvalue[0], rtol=1e-9)
    simulated = ALL[name](x[0], assume="elliptical", method="simulation", draws=20_000, rng=0)
    assert abs(simulated.pvalue - alone.pvalue) < 4 * simulated.standard_error


@pytest.mark.parametrize("name", ["covariance", "sphericity", "box", "independence"])
def test_the_elliptical_tests_keep_their_size_on_few_rows(name):
    n, p, groups = 100, 10, 3 if name == "box" else 1
    gaussian = normal(1500, groups * n, p)
    student = gaussian * np.sqrt(6 / np.random.default_rng(1).chisquare(8, (1500, groups * n, 1)))
    test = partial(covara.covariance_test, cov=np.eye(p)) if name == "covariance" else ALL[name]
    for x in [gaussian, student]:
        result = test(x, assume="elliptical")
        assert 0.025 < (result.pvalue < 0.05).mean() < 0.075
    assert_allclose(result.kurtosis, np.mean([covara.kurtosis(z) for z in split(x, groups)], 0))


def test_fitted_laws_have_moments_and_draws():
    law = covara.two_sample_mean_test(normal(2, 14, P), 3 * normal(2, 30, P, seed=1)).null
    twin = stats.f(law.df1, law.df2, scale=law.scale)
    assert_allclose([law.mean, law.var], twin.stats())
    draws = law.rvs(5000, rng=0)
    assert (stats.kstest(twin.cdf(draws), "uniform").pvalue > 1e-3).all()
    assert_array_equal(law.rvs(rng=0, start=77, out=np.empty((9, 2))), draws[77:86])
    alone = covara.two_sample_mean_test(normal(4, P), 1e-3 * normal(30, P)).null
    assert covara.simulate(alone, 10**4, rng=0).sf(alone.isf(0.3)) == pytest.approx(0.3, abs=0.02)
    with pytest.raises(ValueError, match="mean does not exist"):
        _ = alone.mean
    mixture = ALL["elliptical"](normal(2, 40, P)).null
    draws = mixture.rvs(3000, rng=0)
    assert_allclose([draws.mean(0), draws.var(0)], [mixture.mean, mixture.var], rtol=0.12)


def test_resampling_matches_a_plain_bootstrap():
    x, rng = np.random.default_rng(0).exponential(size=(9, 150)), np.random.default_rng(1)
    resamples = (x - x.mean(0))[rng.integers(9, size=(4000, 9))]
    largest = np.abs(resamples.mean(1) / resamples.std(1, ddof=1) * 3).max(1)
    result = covara.max_mean_test(x, 1)
    assert_allclose(result.t, stats.ttest_1samp(x, 1).statistic)
    draws = result.null.rvs(20_000, rng=0)
    assert stats.ks_2samp(draws, largest).pvalue > 1e-3
    with covara.threads(1):
        assert_array_equal(result.null.rvs(300, rng=0, start=77), draws[77:377])


def test_max_mean_keeps_its_size_and_finds_a_sparse_signal():
    x = normal(100, 30, 300)
    assert (covara.max_mean_test(x, draws=300, rng=0).pvalue < 0.05).mean() < 0.08
    x[..., 5] += 1.3
    assert (covara.max_mean_test(x, draws=300, rng=0).pvalue < 0.05).mean() > 0.9
    bound = covara.max_mean_test(x[0], method="approximation")
    assert_allclose(bound.pvalue, 300 * stats.ttest_1samp(x[0], 0).pvalue.min())


@pytest.mark.parametrize("name", ["mean", "two means", "paired", "behrens-fisher", "max"])
def test_a_region_holds_what_the_test_accepts(name):
    method = "approximation" if name == "max" else "auto"
    result = ALL[name](normal(2000, 16, P) * [1e-6, 1, 1e6], method=method)
    covered = result.confidence_region(0.9).contains(np.zeros(P))
    assert_array_equal(covered, result.pvalue >= 0.1)
    low, high = result.intervals(0.9)
    assert ((low < 0) & (high > 0)).all(axis=-1)[covered].all()


def test_intervals_are_scheffes():
    x = normal(12, P)
    weights = np.array([[1, 0, 0], [1, -1, 0]])
    margin = np.sqrt(stats.f.isf(0.05, P, 9) * 11 * P / 9 * (x @ weights.T).var(0, ddof=1) / 12)
    low, high = covara.mean_test(x, 5).intervals(combinations=weights)
    assert_allclose([low, high], (x @ weights.T).mean(0) + np.array([-margin, margin]))
    assert_allclose(covara.mean_test(x).intervals().low[0], low[0])


def test_manova_regions_hold_for_all_pairs_at_once():
    x = normal(4000, 21, P)
    result = covara.manova(*split(x, 4), statistic="roy")
    assert result.pairs[1] == (0, 2)
    assert_allclose(result.estimate[:, 1], x[:, :6].mean(1) - x[:, 11:16].mean(1), atol=1e-14)
    covered = result.confidence_region(0.9).contains(np.zeros(P)).all(axis=-1)
    assert covered[result.pvalue > 0.1].all()
    assert not covered.all()
    two = split(x[0], 2)
    hotelling = covara.two_sample_mean_test(*two, equal_cov=True)
    assert_allclose(np.array(covara.manova(*two).intervals())[:, 0], hotelling.intervals())


@pytest.mark.parametrize("n", [9, 16, 45])
def test_elliptical_weights_follow_the_larger_estimate_of_kurtosis(n):
    x, p = np.random.default_rng(n).standard_t(3, (n, 3)), 3

    def distance(row, rows):
        gap = row - rows.mean(axis=0)
        return gap @ np.linalg.solve(np.cov(rows.T), gap)

    own = np.array([distance(row, x) for row in x])
    left_out = np.array([distance(x[i], np.delete(x, i, 0)) for i in range(n)])
    mardia = own @ own * n * (n + 1) / (n - 1) ** 3 / (p * (p + 2)) - 1
    jackknifed = own @ left_out * (n - p - 3) / (n * (n - 2) * p * (p + 2)) - 1
    result = covara.sphericity_test(x, assume="elliptical")
    expected = covara.nulls.Sphericity(p, n - 1).mean * (1 + max(mardia, jackknifed))
    np.testing.assert_allclose([result.kurtosis, result.null.mean], [mardia, expected], rtol=1e-10)


def test_intervals_follow_the_level_of_each_call():
    x = np.random.default_rng(0).normal(size=(12, 2))
    result = covara.mean_test(x)
    for level in 0.9, 0.5, 0.5, 0.9:
        np.testing.assert_array_equal(result.intervals(level), covara.mean_test(x).intervals(level))
