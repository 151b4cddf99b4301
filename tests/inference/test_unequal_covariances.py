"""MANOVA and the largest t for groups whose covariances differ."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import covara
from designs import normal, split
from support import needs_scipy_1_16

UNEQUAL = {"equal_cov": False}


def groups_of(x):
    return np.split(x * np.repeat([1.5, 1], [15, 90])[:, None], [15, 45], axis=-2)


def test_walds_statistic_and_johansens_f():
    groups = [*groups_of(normal(105, 3)), normal(9, 3) @ np.tri(3)]
    weights = [len(g) * np.linalg.inv(np.cov(g.T)) for g in groups]
    means = [g.mean(0) for g in groups]
    center = np.linalg.solve(sum(weights), sum(map(np.dot, weights, means)))
    wald = sum((m - center) @ w @ (m - center) for w, m in zip(weights, means, strict=True))
    rests = [np.eye(3) - np.linalg.solve(sum(weights), w) for w in weights]
    terms = [np.trace(r @ r) + np.trace(r) ** 2 for r in rests]
    a = np.sum(terms / (2 * np.array([14, 29, 59, 8])))
    result = covara.manova(*[g + 1e6 for g in groups], method="approximation", **UNEQUAL)
    assert_allclose([result.statistic, *result.df], [wald, 9, 33 / a])
    assert_allclose(result.pvalue, stats.f.sf(wald / (9 + 2 * a - 6 * a / 11), 9, 33 / a))
    assert "Johansen's F(9, " in str(result) and len(result.to_frame()) == 18


def test_a_group_of_far_wider_spread_costs_no_digits():
    groups = [1e9 * normal(8, 2), *normal(2, 8, 2, seed=1)]
    assert_allclose(
        covara.manova(*groups, **UNEQUAL).statistic,
        covara.manova(*groups[::-1], **UNEQUAL).statistic,
        rtol=1e-6,
    )


@needs_scipy_1_16
def test_the_follow_ups_are_welchs_and_behrens_fishers():
    groups = groups_of(normal(2, 105, 3))
    result = covara.manova(*groups, **UNEQUAL)
    welch = stats.f_oneway(*groups, axis=1, equal_var=False)
    assert_allclose(result.univariate().pvalue, welch.pvalue.ravel())
    expected = covara.two_sample_mean_test(*groups[1:]).pvalue
    assert_allclose(result.pairwise().unadjusted_pvalue.iloc[2::3], expected)
    expected = stats.ttest_ind(*groups[:2], axis=1, equal_var=False).pvalue[:, 1]
    assert_allclose(result.pairwise(1).unadjusted_pvalue.iloc[::3], expected)
    assert result.intervals().low.shape == (2, 3, 3) and len(result.to_frame()) == 2


def test_moments_get_a_parametric_bootstrap():
    moments = [covara.Moments.from_data(rows) for rows in split(normal(300, 2), 3)]
    result = covara.manova(*moments, **UNEQUAL)
    expected = covara.manova(*moments, method="approximation", **UNEQUAL).pvalue
    assert abs(result.pvalue - expected) < 4 * result.standard_error


@pytest.mark.parametrize("law", ["standard_normal", "standard_exponential"])
def test_the_size_holds_when_the_smallest_group_is_the_widest(law):
    x = getattr(np.random.default_rng(0), law)((1500, 105, 5)) - (law != "standard_normal")
    groups = groups_of(x)
    assert np.mean(covara.manova(*groups).pvalue <= 0.05) > 0.12
    assert 0.03 < np.mean(covara.manova(*groups, draws=99, **UNEQUAL).pvalue <= 0.05) < 0.08


def test_refusals():
    groups = split(normal(30, 3), 3)
    with pytest.raises(ValueError, match="needs equal covariances"):
        covara.manova(*groups, statistic="roy", **UNEQUAL)
    with pytest.raises(ValueError, match="no exact p-value"):
        covara.manova(*groups, method="exact", **UNEQUAL)
    with pytest.raises(ValueError, match="group 3 has too few rows"):
        covara.manova(*groups, normal(3, 3), **UNEQUAL)
    with pytest.raises(ValueError, match="by must give two groups"):
        covara.max_mean_test(normal(30, 3), by=np.arange(30) % 3)
    with pytest.raises(ValueError, match="column 1 of every group is constant"):
        covara.max_mean_test(np.c_[normal(30), np.arange(30) % 2], by=np.arange(30) % 2)


def test_the_largest_t_of_two_groups_finds_one_shift_among_many():
    x, labels = normal(40, 700), np.arange(40) >= 15
    x[:15, 600] += 2.5
    x[:, 3] = np.arange(40) == 20
    welch = stats.ttest_ind(x[:15], x[15:], equal_var=False)
    result = covara.max_mean_test(x + 1e6, by=labels, draws=999)
    assert_allclose(result.t, welch.statistic, atol=1e-7)
    assert result.pvalue < 0.01 and "in column 600" in str(result)
    assert np.flatnonzero(result.intervals().low > 0).tolist() == [600]
    bound = covara.max_mean_test(x, by=labels, method="approximation")
    assert_allclose(bound.pvalue, 700 * welch.pvalue.min())
    assert np.flatnonzero(bound.intervals().low > 0).tolist() == [600]
    assert covara.max_mean_test(x, 2.5 * (np.arange(700) == 600), by=labels).pvalue > 0.05


def test_the_size_of_the_largest_t_of_two_groups():
    x, labels = np.random.default_rng(0).exponential(size=(400, 50, 100)) - 1, np.arange(50) >= 20
    assert 0.02 < np.mean(covara.max_mean_test(x, by=labels, draws=99).pvalue <= 0.05) < 0.09
    x[:, :20] *= 3
    assert np.mean(covara.max_mean_test(x, by=labels, draws=99).pvalue <= 0.05) < 0.09
    x[0, :20, 7] += 20
    x[0, :, 8] = np.arange(50) == 3
    result = covara.max_mean_test(x[0], by=labels, draws=999)
    assert result.pvalue < 0.02 and "bootstrap" in str(result)
