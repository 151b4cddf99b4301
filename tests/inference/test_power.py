"""`power_of`, `sample_size` and `prediction_region`."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, StudentT, power_of, sample_size
from covara.inference._resampling import ResampledNull

COV = np.array([[2.0, 0.6, 0.2], [0.6, 1, 0.3], [0.2, 0.3, 1.5]])
SHIFT = np.array([0.6, -0.2, 0.4])
DISTANCE = SHIFT @ np.linalg.solve(COV, SHIFT)
NULL, SHIFTED = Gaussian(cov=COV), Gaussian(SHIFT, COV)
THIRD = Gaussian([0, 0.7, 0], COV)


def f_power(p, df, noncentrality, alpha=0.05):
    return stats.ncf.sf(stats.f.isf(alpha, p, df - p + 1), p, df - p + 1, noncentrality)


def rows(law, n, trials, rng):
    """Samples drawn by NumPy alone."""
    if isinstance(law, Gaussian):
        return rng.multivariate_normal(law.mean, law.cov, (trials, n))
    frozen = stats.multivariate_t(law.mean, law.cov * (law.df - 2) / law.df, float(law.df))
    return frozen.rvs((trials, n), random_state=rng)


def test_t2_and_chi_square_are_exact():
    found = power_of(covara.mean_test, SHIFTED, n=20, alpha=0.01)
    assert (found.method, found.standard_error) == ("exact", 0)
    assert_allclose(found.value, f_power(3, 19, 20 * DISTANCE, 0.01), rtol=1e-9)
    assert_allclose(
        power_of(covara.mean_test, NULL, n=20, alpha=0.01, mean=SHIFT).value, found.value
    )
    pooled = power_of(covara.two_sample_mean_test, NULL, SHIFTED, n=[10, 30], equal_cov=True)
    assert_allclose(pooled.value, f_power(3, 38, 7.5 * DISTANCE), rtol=1e-9)
    assert_allclose(power_of(covara.manova, NULL, SHIFTED, n=[10, 30]).value, pooled.value)
    known = power_of(partial(covara.mean_test, cov=COV), SHIFTED, n=2)
    assert_allclose(known.value, stats.ncx2.sf(stats.chi2.isf(0.05, 3), 3, 2 * DISTANCE), rtol=1e-9)


@pytest.mark.parametrize(
    ("test", "laws", "n", "options"),
    [
        (covara.manova, [NULL, SHIFTED, THIRD], [9, 14, 20], {"statistic": "pillai"}),
        (
            covara.manova,
            [NULL, NULL, SHIFTED],
            [12] * 3,
            {"statistic": "roy", "method": "approximation"},
        ),
        (covara.manova, [NULL, NULL, SHIFTED], [20] * 3, {"method": "simulation", "draws": 39}),
        (covara.manova, [Gaussian(cov=4 * COV), SHIFTED, THIRD], [6, 20, 20], {}),
        (covara.mean_test, [SHIFTED], [12], {"cov": np.eye(3)}),
        (covara.mean_test, [StudentT(4, SHIFT, COV)], [25], {}),
        (covara.two_sample_mean_test, [Gaussian(cov=3 * COV), SHIFTED], [30, 50], {}),
        (covara.two_sample_mean_test, [NULL, SHIFTED], [30, 30], {"paired": True}),
        (covara.sphericity_test, [NULL], [25], {"assume": "gaussian"}),
        (covara.covariance_test, [NULL], [15], {"cov": np.eye(3), "assume": "elliptical"}),
        (covara.max_mean_test, [SHIFTED], [25], {"method": "approximation"}),
    ],
)
def test_power_is_the_rate_on_raw_data(test, laws, n, options):
    rng, trials = np.random.default_rng(0), 10_000
    samples = [rows(law, size, trials, rng) for law, size in zip(laws, n, strict=True)]
    rate = np.mean(test(*samples, **options).pvalue <= 0.05)
    found = power_of(test, *laws, n=n, precision=3e-3, **options)
    assert found.standard_error <= 3e-3 and 0.1 < rate < 0.95
    assert abs(found.value - rate) < 4 * np.hypot(3e-3, np.sqrt(rate * (1 - rate) / trials))


@pytest.mark.parametrize(
    ("test", "laws", "options"),
    [
        (covara.sphericity_test, [NULL], {}),
        (covara.equal_covariance_test, [StudentT(5, scale=COV), StudentT(5, scale=3 * COV)], {}),
        (covara.max_mean_test, [SHIFTED], {"draws": 499}),
    ],
)
def test_resampled_tests_are_run_as_they_would_be(test, laws, options):
    rng, trials = np.random.default_rng(0), 300
    samples = [rows(law, 25, trials, rng) for law in laws]
    rate = np.mean(test(*samples, **options).pvalue <= 0.05)
    found = power_of(test, *laws, n=25, precision=0.03, **options)
    assert "rows" in str(found)
    assert abs(found.value - rate) < 3 * np.hypot(0.03, np.sqrt(rate * (1 - rate) / trials))


def test_the_screen_of_the_rows_costs_some_power():
    law = Gaussian(cov=0.6 ** np.abs(np.subtract.outer(range(4), range(4))))
    default = power_of(covara.sphericity_test, law, n=15, precision=0.008)
    assumed = power_of(covara.sphericity_test, law, n=15, precision=0.002, assume="gaussian")
    assert 0.03 < assumed.value - default.value < 0.11


def test_the_default_precision():
    found = power_of(covara.independence_test, NULL, n=60, assume="gaussian")
    assert found.method == "simulation" and 4e-4 < found.standard_error <= 5e-4
    assert "moments" in str(found)
    assert power_of(covara.manova, NULL, NULL, SHIFTED, n=20).standard_error <= 1e-4


def test_correlations_have_a_power_for_each_pair():
    law = Gaussian(cov=[[1, 0.3, 0], [0.3, 1, 0], [0, 0, 1]], names=["a", "b", "c"])
    found = power_of(covara.correlation_test, law, n=84, precision=3e-3)
    # Cohen's tables give 84 pairs for a power of 0.8.
    expected = [[np.nan, 0.8, 0.05], [0.8, np.nan, 0.05], [0.05, 0.05, np.nan]]
    assert_allclose(found.value, expected, atol=0.012)
    one = sample_size(covara.partial_correlation_test, law, given=["c"], precision=3e-3)
    assert 83 <= one.n <= 87
    with pytest.raises(TypeError, match="choose one pair"):
        sample_size(covara.correlation_test, law)


def test_names_reach_the_options():
    names, mean = ["a", "b", "c"], pd.Series({"c": 0.4, "a": 0.6})
    for law in Gaussian(SHIFT, COV, names=names), StudentT(9, SHIFT, COV, names=names):
        found = power_of(covara.mean_test, law, n=30, columns=["a", "c"], mean=mean, precision=5e-3)
        assert abs(found.value - 0.05) < 0.02
    other = Gaussian(SHIFT[::-1], COV[::-1, ::-1], names=names[::-1])
    found = power_of(covara.manova, Gaussian(cov=COV, names=names), other, n=20)
    assert_allclose(found.value, f_power(3, 38, 10 * DISTANCE), rtol=1e-9)


def test_a_stack_of_laws_gives_a_curve():
    scales = np.array([0, 0.5, 1])
    curve = Gaussian(scales[:, None] * SHIFT, COV)
    expected = [0.05, *f_power(3, 58, 15 * DISTANCE * scales[1:] ** 2)]
    assert_allclose(power_of(covara.manova, NULL, curve, n=30).value, expected, rtol=1e-9)
    welch = power_of(covara.two_sample_mean_test, NULL, curve, n=30, precision=4e-3)
    assert_allclose(welch.value, expected, atol=0.02)
    assert list(welch.to_frame()) == ["n", "alpha", "power", "standard_error"]


class NumberedRows:
    def rvs(self, size, *, rng, start):
        return SHIFTED.rvs(size, rng=rng, start=start)


def test_any_source_of_rows_and_any_test():
    expected = f_power(3, 19, 20 * DISTANCE)
    pilot = NULL.rvs(400, rng=0)
    pilot = (pilot - pilot.mean(axis=0)) @ np.linalg.inv(np.linalg.cholesky(np.cov(pilot.T))).T
    pilot = covara.resample.bootstrap(pilot @ np.linalg.cholesky(COV).T + SHIFT)
    for source in NumberedRows(), SHIFTED.samples, SHIFTED.samples(7), pilot:
        found = power_of(covara.mean_test, source, n=20, precision=5e-3)
        assert abs(found.value - expected) < 0.02
    own = power_of(lambda x: stats.ttest_1samp(x[..., 0], 0, axis=1), SHIFTED, n=20, precision=5e-3)
    assert abs(own.value - f_power(1, 19, 20 * 0.18)) < 0.02


def test_results_repeat_and_travel():
    def run(**options):
        return power_of(covara.mean_test, StudentT(5, SHIFT, COV), n=20, precision=0.01, **options)

    with covara.threads(1):
        first = run()
    assert first.value == run().value != run(rng=1).value
    assert str(pickle.loads(pickle.dumps(first))) == str(first)
    with pytest.raises(AttributeError):
        first.value = 1


@pytest.mark.parametrize("scale", [1e-3, 0.3, 1, 30])
def test_the_sample_size_is_the_least(scale):
    found = sample_size(covara.mean_test, Gaussian(scale * SHIFT, COV), power=0.9)
    below, there = (f_power(3, n - 1, n * scale**2 * DISTANCE) for n in (found.n - 1, found.n))
    assert not below >= 0.9 and there >= 0.9
    assert_allclose(found.power, there, rtol=1e-8)


@pytest.mark.parametrize("statistic", ["wilks", "pillai", "hotelling-lawley", "roy"])
def test_manova_sample_sizes(statistic):
    laws, test = [NULL, SHIFTED, THIRD, NULL], partial(covara.manova, statistic=statistic)
    found = sample_size(test, *laws)
    assert power_of(test, *laws, n=found.n - 1).value < 0.8 <= found.power
    assert found.power == power_of(test, *laws, n=found.n).value


def test_a_ratio_sets_each_size():
    found = sample_size(covara.two_sample_mean_test, NULL, SHIFTED, ratio=2, equal_cov=True)
    n = found.n[0]
    assert found.n == (n, 2 * n) and f_power(3, 3 * n - 5, (n - 1) * DISTANCE * 2 / 3) < 0.8
    assert sample_size(covara.manova, NULL, SHIFTED, ratio=[1, 0.5]).n == (2 * n, n)
    assert sample_size(covara.mean_test, Gaussian(9 * SHIFT, COV), cov=COV).n == 1


@pytest.mark.parametrize(
    ("test", "laws", "options"),
    [
        (covara.mean_test, [NULL], {}),
        (covara.mean_test, [SHIFTED], {"power": 1}),
        (covara.manova, [NULL] * 3, {"statistic": "roy"}),
        (covara.correlation_test, [NULL], {"columns": [0, 1], "alternative": "less"}),
        (covara.sphericity_test, [Gaussian(cov=np.eye(2))], {}),
    ],
)
def test_a_power_that_cannot_be_reached_says_so(test, laws, options):
    with pytest.raises(ValueError, match="cannot be reached"):
        sample_size(test, *laws, **options)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (("manova", NULL), {}, "test must be a function"),
        ((covara.mean_test,), {}, "pass a law"),
        ((covara.mean_test, np.ones((9, 2))), {}, "for pilot data"),
        ((covara.mean_test, NULL, NULL), {}, "needs 1 law"),
        ((covara.mean_test, NULL), {"n": 3}, "too few rows"),
        ((covara.sphericity_test, NULL), {"n": 10**8}, 'too many.*assume="gaussian"'),
        ((covara.mean_test, NULL), {"n": [10, 20]}, "one for each"),
        ((covara.mean_test, NULL), {"alpha": 5}, "alpha"),
        ((covara.mean_test, NULL), {"means": 0}, "means"),
        ((covara.mean_test, StudentT(5, scale=COV)), {"mean": np.eye(3)}, "not the test's options"),
        ((covara.mean_test, StudentT(5, scale=np.ones((2, 2)))), {}, "collinear"),
        ((covara.mean_test, covara.resample.sign_flips(np.eye(3, 2))), {}, "data sets of 3 rows"),
        ((lambda x: 0.5, NULL), {}, "a p-value for each data set"),
        ((lambda x: x.sum(axis=(1, 2)), NULL), {}, "from 0 to 1"),
    ],
)
def test_refusals(arguments, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        power_of(*arguments, **{"n": 20} | options)


def test_a_prediction_region_holds_new_rows_at_its_level():
    x = np.random.default_rng(0).standard_normal((20_000, 13, 8))
    region = covara.prediction_region(x[:, :12], 0.9)
    assert abs(region.contains(x[:, 12]).mean() - 0.9) < 0.008
    assert_allclose(region.squared_radius, 13 / 12 * 11 * 8 / 4 * stats.f.ppf(0.9, 8, 4))


def test_a_prediction_region_takes_data_like_a_test():
    frame = pd.DataFrame(NULL.rvs(20, rng=0), columns=["a", "b", "c"]).assign(d=1.0)
    region = covara.prediction_region(frame, columns=["a", "b"])
    assert_array_equal(region.contains(pd.DataFrame({"b": [0, 4], "a": [3, 0]})), [True, False])
    assert "PredictionRegion" in repr(pickle.loads(pickle.dumps(region)))
    with pytest.raises(ValueError, match=r"'d'.* is constant"):
        covara.prediction_region(frame)
    stack = np.stack([frame[["a", "b"]], frame[["a", "d"]]])
    assert_array_equal(
        covara.prediction_region(stack, on_error="nan").contains([0, 1]), [True, False]
    )


def test_a_prediction_region_tabulates_its_extent():
    x = np.random.default_rng(0).normal(size=(12, 1))
    low, high = stats.t(11, x.mean(), x.std(ddof=1) * (13 / 12) ** 0.5).interval(0.9)
    row = covara.prediction_region(x, 0.9).to_frame().loc[0]
    assert row.tolist() == pytest.approx([x.mean(), low, high])
    stack = covara.prediction_region(np.stack([x, 0 * x]), on_error="nan")
    assert np.isnan(stack.half_axes).tolist() == [[False], [True]]


def test_the_power_of_a_permutation_test_takes_few_rearrangements(monkeypatch):
    made, count = [], ResampledNull.count

    def counting(null, statistic, budget):
        made.append(budget.draws)
        return count(null, statistic, budget)

    monkeypatch.setattr(ResampledNull, "count", counting)
    laws = covara.Gaussian([0.0]), covara.Gaussian([0.8])
    found = covara.power_of(covara.manova, *laws, n=20, method="permutation", precision=0.02)
    # For Gaussian rows it is nearly Student's test.
    expected = stats.ncf.sf(stats.f.isf(0.05, 1, 38), 1, 38, 6.4)
    assert found.value == pytest.approx(expected, abs=0.06)
    assert np.mean(made) < 1000


@pytest.mark.parametrize("p", [2, 3])
def test_permuted_correlations_have_a_power_for_each_pair(p):
    law, options = covara.Gaussian(cov=0.5 + 0.5 * np.eye(p)), {"n": 25, "precision": 0.03}
    found = covara.power_of(covara.correlation_test, law, method="permutation", **options)
    expected = covara.power_of(covara.correlation_test, law, n=25, precision=0.005).value
    np.testing.assert_allclose(found.value, expected, atol=0.1)


def test_several_laws_are_the_groups_of_a_test_that_needs_by():
    laws = covara.Gaussian([0.0], names=["a"]), covara.Gaussian([0.8], names=["a"])
    found = covara.power_of(covara.max_mean_test, *laws, n=20, precision=0.02)
    expected = stats.ncf.sf(stats.f.isf(0.05, 1, 38), 1, 38, 6.4)
    assert found.value == pytest.approx(expected, abs=0.06)
