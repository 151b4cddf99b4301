"""The covariance tests' default, which resamples rows that do not look Gaussian."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from designs import normal, split

TESTS = {
    "covariance": lambda x, **more: covara.covariance_test(x, np.eye(x.shape[-1]), **more),
    "sphericity": covara.sphericity_test,
    "repeated": lambda x, **more: covara.sphericity_test(x, contrasts="repeated", **more),
    "box": lambda x, **more: covara.equal_covariance_test(x[..., :25, :], x[..., 25:, :], **more),
    "independence": covara.independence_test,
    "blocks": lambda x, **more: covara.independence_test(x, [[3, 0], [1, 2]], **more),
}
#: Rows whose covariance is the identity.
LAWS = {
    "t(8)": lambda rng, shape: (
        rng.standard_normal(shape) * np.sqrt(6 / rng.chisquare(8, (*shape[:-1], 1)))
    ),
    "exponential": lambda rng, shape: rng.exponential(size=shape),
    "lognormal": lambda rng, shape: rng.lognormal(size=shape) / np.sqrt(np.e * (np.e - 1)),
    "likert": lambda rng, shape: rng.integers(5, size=shape) / np.sqrt(2),
}
every_test = pytest.mark.parametrize("test", TESTS.values(), ids=TESTS)


def draw(law, *shape):
    return LAWS[law](np.random.default_rng(0), shape)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("name", ["covariance", "sphericity", "box", "blocks"])
def test_the_size_holds(name, law):
    pvalues = TESTS[name](draw(law, 400, 80, 4), draws=99).pvalue
    assert 0.015 <= np.mean(pvalues <= 0.05) <= (0.08 if name == "box" else 0.1)


def test_box_m_holds_for_many_small_skewed_groups_with_their_own_means():
    groups = [rows + 5 * k for k, rows in enumerate(split(draw("lognormal", 400, 80, 2), 8))]
    assert 0.02 <= np.mean(covara.equal_covariance_test(*groups, draws=99).pvalue <= 0.05) <= 0.08


@every_test
def test_real_effects_are_found(test):
    x = draw("exponential", 40, 200, 4)
    x[:, 25:, 0] = 3 * (x[:, 25:, 0] + x[:, 25:, 1] - 2) + 1
    assert np.mean(test(x, draws=99).pvalue <= 0.05) > 0.7


@every_test
@pytest.mark.parametrize("column", [0, 3])
def test_a_sparse_column_does_not_hide_an_effect(test, column):
    x = normal(100, 4)
    x[:25, 1] *= 4
    x[:, 2] += x[:, 1]
    x[:, 3 - column] += 2 * x[:, 1]
    x[:, column] = np.isin(np.arange(100), [1, 70])
    assert test(x, draws=300).pvalue < 0.05


@every_test
def test_most_gaussian_samples_keep_the_exact_pvalue(test):
    x = normal(1000, 60, 4)
    result = test(x, draws=9)
    kept = result.assumed_gaussian
    assert 0.8 < kept.mean() < 0.92
    assert_array_equal(result.pvalue[kept], test(x, assume="gaussian").pvalue[kept])
    assert not result.standard_error[kept].any()
    alone = test(x[kept.argmax()])
    assert (alone.method, alone.standard_error) == ("exact", None)
    assert "consistent with Gaussian data" in str(alone)


@every_test
def test_a_stack_gives_what_each_data_set_would(test):
    x = np.stack([normal(80, 4), *(draw(law, 80, 4) for law in LAWS)])
    result = test(x[:, None], draws=300)
    assert_allclose(result.pvalue[:, 0], [test(rows, draws=300).pvalue for rows in x])
    assert_allclose(np.exp(result.log_pvalue), result.pvalue)
    assert "of 5 data sets" in str(result)
    assert test(x[:0]).pvalue.shape == (0,)


@every_test
def test_a_resampled_result_is_repeatable_and_explains_itself(test):
    x = draw("lognormal", 80, 4)
    result, expected, kurtosis = test(x), test(x).pvalue, test(x, assume="elliptical").kurtosis
    assert len({test(x, rng=seed, draws=300).pvalue for seed in range(4)}) > 1
    assert_allclose(test(x + 1e8).pvalue, expected, atol=0.01)
    x[:] = 0
    assert result.pvalue == pickle.loads(pickle.dumps(result)).pvalue == expected
    assert (result.method, result.assumed_gaussian) == ("simulation", False)
    assert_allclose(result.kurtosis, kurtosis)
    assert all(words in str(result) for words in ["too heavy", "standard error"])
    beyond = np.mean(result.null.rvs(4000, rng=5) >= result.statistic)
    assert abs(beyond - expected) < 5 * result.standard_error


@every_test
def test_exact_and_textbook_methods_mean_gaussian(test):
    x = draw("lognormal", 80, 4)
    for method in ["exact", "approximation"]:
        assert test(x, method=method).pvalue == test(x, method=method, assume="gaussian").pvalue


def test_moments_and_the_fewest_rows_mean_gaussian():
    x = draw("lognormal", 80, 4)
    assert covara.sphericity_test(covara.Moments.from_data(x)).method == "exact"
    assert covara.sphericity_test(x[:5]).method == "exact"
    assert 0 < covara.equal_covariance_test(x[:5], x[5:]).pvalue <= 1


def test_one_sample_is_held_against_a_stack_of_covariances():
    x, covs = draw("exponential", 80, 4), np.array([1, 5])[:, None, None] * np.eye(4)
    each = [covara.covariance_test(x, cov, draws=300).pvalue for cov in covs]
    assert_allclose(covara.covariance_test(x, covs, draws=300).pvalue, each)


@pytest.mark.parametrize("assume", ["auto", "gaussian", "elliptical"])
@pytest.mark.parametrize("n", [50, 30_000])
def test_the_kurtosis_is_that_of_the_tested_rows(n, assume):
    x = normal(n, 3)
    kurtosis, result = covara.kurtosis(x), covara.sphericity_test(x, assume=assume, draws=9)
    x **= 3
    if (n, assume) == (30_000, "gaussian"):
        with pytest.raises(ValueError, match="has changed since the test"):
            result.kurtosis  # noqa: B018
        assert "kappa" not in str(result)
        return
    assert_allclose(result.kurtosis, kurtosis)
    assert f"kappa = {kurtosis:.3g}" in str(result)


@pytest.mark.parametrize(("p", "n"), [(1, 5), (2, 10)])
def test_few_rows_that_miss_a_long_tail_do_not_reject_the_stated_covariance(p, n):
    x = np.exp(normal(1000, n, p, seed=1)) / np.sqrt(np.e * (np.e - 1))
    result = covara.covariance_test(x, np.eye(p), draws=39)
    assert np.mean(result.pvalue <= 0.05) < 0.15
    alone = [covara.covariance_test(rows, np.eye(p), draws=39) for rows in x[:20]]
    assert_allclose([one.pvalue for one in alone], result.pvalue[:20])
    assert any("missed a long tail" in str(one) for one in alone)
    assert covara.covariance_test(normal(2000, n, p), np.eye(p)).assumed_gaussian.mean() > 0.8
    assert covara.covariance_test(1e-3 * normal(n, p), np.eye(p)).pvalue < 1e-3


def test_the_bootstrap_has_the_spread_of_the_statistic_for_many_variables():
    x = np.random.default_rng(0).binomial(4, 0.8, (300, 200, 20)) / 0.8
    result = covara.sphericity_test(x)
    drawn = covara.sphericity_test(x[result.assumed_gaussian.argmin()]).null.rvs(1000, rng=0)
    assert 0.85 < drawn.std() / result.statistic.std() < 1.25
