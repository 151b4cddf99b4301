"""The probabilities of rectangles under Gaussian and t laws."""

import numpy as np
import pytest
from numpy import inf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import covara
import one_factor
from covara import ConvergenceError, Gaussian, StudentT


def law_of(cov, df=inf):
    return Gaussian(cov=cov) if df == inf else StudentT(df, np.zeros(len(cov)), cov)


def problem(p, kind, seed=0):
    rng = np.random.default_rng([p, seed])
    loadings, spread = rng.uniform(-0.3, 0.9, p), rng.random(p)
    return loadings, *{
        "orthant": (np.full(p, -inf), 3 * spread),
        "box": (-1.5 * rng.random(p), spread + 0.5),
        "tail": (spread + 12 / p**0.5, np.full(p, inf)),
    }[kind]


@pytest.mark.parametrize("kind", ["orthant", "box", "tail"])
@pytest.mark.parametrize("df", [inf, 12])
@pytest.mark.parametrize("p", [1, 2, 3, 4, 12])
def test_matches_the_one_factor_integral(p, df, kind):
    loadings, lower, upper = problem(p, kind)
    value, error = law_of(one_factor.correlation(loadings), df).probability(lower, upper, rtol=1e-3)
    assert abs(value - np.exp(one_factor.log_inside(loadings, lower, upper, df))) <= error
    assert error <= value * (1e-3 if p > 3 else 2e-12)


def test_the_error_covers_the_truth():
    misses = 0
    for p, kind in [(4, "orthant"), (5, "box"), (6, "tail"), (10, "orthant")]:
        loadings, lower, upper = problem(p, kind, 1)
        law = law_of(one_factor.correlation(loadings))
        truth = np.exp(one_factor.log_inside(loadings, lower, upper))
        for seed in range(250):
            value, error = law.probability(lower, upper, rtol=5e-4, rng=seed)
            misses += abs(value - truth) > error
    assert misses <= 10


def test_the_error_covers_the_truth_where_the_weights_are_skewed():
    loadings, lower, upper = problem(4, "tail", 3)
    law = law_of(one_factor.correlation(loadings))
    values, errors = np.transpose([law.probability(lower, upper, rng=seed) for seed in range(2000)])
    misses = np.abs(values - np.exp(one_factor.log_inside(loadings, lower, upper))) > errors
    assert misses.mean() < 0.007


def test_matches_mvtnorm_on_the_correlations_of_iris():
    cov = np.eye(4) / 2
    cov[np.triu_indices(4, 1)] = [
        *(-0.11756978413300206, 0.8717537758865832, 0.8179411262715758),
        *(-0.4284401043305397, -0.3661259325364391, 0.962865431402796),
    ]
    found = Gaussian(cov=cov + cov.T).cdf([1, 0.5, 0, 1.5], rtol=1e-6)
    assert found == pytest.approx(0.283919594802192, 1e-6)


@pytest.mark.parametrize("df", [inf, 0.3, 4])
@pytest.mark.parametrize("rho", [-1 + 1e-10, -0.99, 0.3, 0.99, 0.9999, 1 - 1e-12, 1])
def test_quadrants_match_sheppards_formula(rho, df):
    found = law_of([[1, rho], [rho, 1]], df).cdf([0, 0])
    assert found == pytest.approx(np.arccos(-rho) / (2 * np.pi), 1e-10 if rho < -0.99 else 1e-12)


def test_bivariate_values_match_owens_formula_at_every_correlation():
    h, k = np.random.default_rng(0).uniform(0.01, 4, (2, 200))
    for rho in np.linspace(-0.99, 0.99, 199):
        slopes = (np.array([k / h, h / k]) - rho) / np.sqrt(1 - rho**2)
        expected = (special.ndtr([h, k]) / 2 - special.owens_t([h, k], slopes)).sum(0)
        found = Gaussian(cov=[[1, rho], [rho, 1]]).cdf(np.c_[h, k])
        assert_allclose(found, expected, rtol=0, atol=3e-15)


def test_bivariate_values_match_mpmath():
    mp = pytest.importorskip("mpmath")

    def exact(rho, h, k):
        spread = mp.sqrt(1 - mp.mpf(rho) ** 2)
        scale = mp.npdf(h) * mp.ncdf((k - mp.mpf(rho) * h) / spread)
        steps = [h - 2.0**power for power in range(4, -10, -1)]
        scaled = mp.quad(
            lambda z: mp.npdf(z) * mp.ncdf((k - rho * z) / spread) / scale, [*steps, h]
        )
        return float(mp.log(scaled * scale))

    for rho, h, k in [(0.99, -1, -0.7), (-0.99, 0.5, 0.1), (0.6, -15, -14), (-0.8, -5, -4)]:
        with mp.workdps(20):
            expected = exact(rho, h, k)
        assert law_of([[1, rho], [rho, 1]]).logcdf([h, k]) == pytest.approx(expected, abs=1e-12)


def test_one_variable_matches_scipy():
    x = np.array([-1e5, -40, -3, 0, 0.5, 7])
    assert_allclose(Gaussian([0]).logcdf(x[:, None]), special.log_ndtr(x), 1e-14, 1e-15)
    for df in [0.05, 1, 30, 1e7]:
        assert_allclose(law_of([[1]], df).cdf(x[:, None]), stats.t.cdf(x, df), 1e-10, 1e-300)


@pytest.mark.parametrize("p", [1, 2, 5])
@pytest.mark.parametrize("df", [1, 3])
def test_a_t_tail_falls_as_a_power_to_the_end_of_the_range(p, df):
    x = 10.0 ** np.array([10, 60, 100, 140, 200, 290])
    logs = law_of(1 + np.eye(p), df).logcdf(-x[:, None] * np.ones(p), rtol=1e-3) + df * np.log(x)
    assert_allclose(logs, logs[0], rtol=0, atol=1e-10 if p < 4 else 2e-3)


@pytest.mark.parametrize("nugget", [0, 1e-10, 1e-4])
def test_the_parts_of_a_far_rectangle_add_up_near_a_singular_law(nugget):
    rng = np.random.default_rng(0)
    for _ in range(10):
        root = rng.normal(size=(7, 4))
        law, point = Gaussian(cov=root @ root.T + nugget * np.eye(7)), root @ rng.normal(0, 5, 4)
        lower, upper = np.tile(point - 2, (3, 1)), np.tile(point + 2, (3, 1))
        upper[1, 0] = lower[2, 0] = point[0]
        whole, *parts = law.logcdf(upper, lower_limit=lower, rtol=1e-2)
        assert np.logaddexp(*parts) == pytest.approx(whole, abs=2e-2)


def test_logarithms_outlast_underflow():
    loadings = np.full(8, 0.5)
    found = law_of(one_factor.correlation(loadings)).logcdf(-24)
    assert found == pytest.approx(one_factor.log_inside(loadings, -inf, -24), abs=1e-4)
    assert found < -745


@pytest.mark.parametrize("p", [1, 2, 3, 6])
def test_a_tiny_box_has_the_density_times_its_volume(p):
    law, width = law_of(one_factor.correlation(np.full(p, 0.7))), 2.0**-40
    found = law.logcdf(1.25 + width, lower_limit=1.25)
    assert found == pytest.approx(law.logpdf(np.full(p, 1.25)) + p * np.log(width), abs=1e-8)


def test_more_variables_than_the_sequence_has_dimensions():
    found = Gaussian(cov=0.01 + 0.99 * np.eye(300)).logcdf(2, rtol=3e-3)
    assert found == pytest.approx(one_factor.log_inside(np.full(300, 0.1), -inf, 2), abs=3e-3)


@pytest.mark.parametrize(("groups", "tolerance"), [(3, 1e-11), (5, 1e-4)])
def test_a_singular_law_gives_the_range(groups, tolerance):
    first, second = np.triu_indices(groups, 1)
    law = Gaussian(np.zeros(groups)).transform(np.eye(groups)[first] - np.eye(groups)[second])
    for x in [0.01, 3]:
        expected = stats.studentized_range.cdf(x, groups, inf)
        assert law.cdf(x, lower_limit=-x) == pytest.approx(expected, tolerance)


@pytest.mark.parametrize("p", [2, 3, 5])
def test_a_rectangle_off_the_support_has_no_probability(p):
    assert Gaussian(cov=np.eye(p) - 1 / p).probability(lower=0.1) == (0, 0)


def test_a_constant_is_inside_or_outside():
    law = Gaussian([0, 2], np.diag([1.0, 0]))
    assert_allclose(law.cdf([[0, 1.9], [0, 2], [0, 3]]), [0, 0.5, 0.5])
    assert Gaussian([1, 2], np.zeros((2, 2))).cdf([[1, 2], [0, 2]]).tolist() == [1, 0]


def test_infinite_limits_leave_the_marginal():
    law = Gaussian(np.arange(6.0), 1 + np.eye(6))
    assert law.cdf([1, inf, inf, 2, inf, inf]) == pytest.approx(
        law.marginal([0, 3]).cdf([1, 2]), 1e-12
    )
    assert law.probability() == (1, 0)
    assert law.cdf([1, 1, -inf, 1, 1, 1]) == law.cdf(1, lower_limit=1) == 0


@pytest.mark.parametrize("p", [2, 5])
def test_stacks_broadcast_and_ignore_units_and_threads(p):
    rng, units = np.random.default_rng(0), 10.0 ** np.linspace(-8, 8, p)
    covs = np.array([one_factor.correlation(rng.uniform(-1, 1, p)) for _ in range(3)])
    means, x, dfs = rng.normal(size=(3, p)), rng.normal(size=(4, 1, p)), np.array([3, 20, inf])
    with covara.threads(3):
        found = StudentT(dfs, means, covs).cdf(x, rtol=1e-3)
    with covara.threads(1):
        laws = map(StudentT, dfs, means, covs)
        assert_array_equal(found.T, [law.cdf(x[:, 0], rtol=1e-3) for law in laws])
    rescaled = StudentT(dfs, means * units, covs * units * units[:, None])
    assert_allclose(rescaled.cdf(x * units, rtol=1e-3), found, 1e-6)
    assert rescaled.cdf(np.empty((0, 1, p))).shape == (0, 3)


def test_limits_are_matched_by_name():
    pd = pytest.importorskip("pandas")
    law = Gaussian([0, 5], [[1, 0.5], [0.5, 4]], names=["a", "b"])
    expected = law.cdf([1, 6], lower_limit=[-inf, 2])
    assert law.probability({"b": 2, "a": -inf}, pd.Series({"b": 6, "a": 1})).value == expected
    assert law.cdf(pd.DataFrame({"b": [6], "a": [1]}), lower_limit=[-inf, 2]) == [expected]


def test_bad_limits_are_refused_or_give_nan():
    law, x = Gaussian([0, 0], names=["a", "b"]), [[1, 1], [1, np.nan], [-2, 1]]
    with pytest.raises(ValueError, match=r"x has nan in column 'b' at index 1"):
        law.cdf(x)
    with pytest.raises(ValueError, match="lower must not exceed upper"):
        law.probability(-1, x[2])
    assert np.isnan(law.cdf(x, lower_limit=-1, on_error="nan")).tolist() == [False, True, True]
    with pytest.raises(ValueError, match="rtol must be from"):
        law.cdf(0, rtol=0)
    with pytest.raises(ValueError, match="at most 1000 variables"):
        Gaussian(np.zeros(1001)).cdf(0)


def test_an_accuracy_out_of_reach_is_an_error():
    law = Gaussian(cov=1 + np.eye(8))
    with pytest.raises(ConvergenceError, match="raise rtol"):
        law.cdf(0, rtol=1e-8)
