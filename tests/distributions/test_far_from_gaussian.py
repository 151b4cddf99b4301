"""Likelihoods with several maxima, discrete mixing laws, and functions with a pole nearby."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from covara import Elliptical, ScaleMixture, StudentT, delta_method


def clustered(sizes, spreads, p=1):
    rng = np.random.default_rng(0)
    parts = enumerate(zip(sizes, spreads, strict=True))
    return np.concatenate([rng.normal(100 * k, sd, (n, p)) for k, (n, sd) in parts])


@pytest.mark.parametrize(
    "x",
    [
        np.array([0, 0.1, -0.1, 0.2, -0.2, 0.3, -0.3, 100, 100.1, 99.9]),
        clustered([20, 20], [0.1, 0.01]),
        clustered([12, 10, 12], [0.001, 5, 5]),
        clustered([900, 1400], [0.001, 20]),
    ],
)
def test_fit_finds_the_highest_of_several_maxima(x):
    x = x.ravel()

    def loss(point):
        return (
            -stats.t._logpdf((x - point[0]) / np.exp(point[1]), np.exp(point[2])).mean() + point[1]
        )

    ends = [optimize.minimize(loss, [at, -4, -1], method="Nelder-Mead") for at in (0, 100, 200)]
    best = min(ends, key=lambda end: end.fun)
    for df in None, np.exp(best.x[2]):
        assert StudentT.fit(x, df).loglik(x[:, None]) / len(x) >= -best.fun - 1e-6


@pytest.mark.parametrize(("sizes", "p"), [([35, 5], 2), ([80, 20], 2), ([2700, 300], 4)])
def test_no_fixed_df_fits_clustered_rows_better(sizes, p):
    x = clustered(sizes, [0.01, 0.01], p)
    fixed = [StudentT.fit(x, df).loglik(x) for df in (0.4, 0.7, 1, 2, 4, 30, np.inf)]
    assert StudentT.fit(x).loglik(x) >= max(fixed) - 1e-6


@pytest.mark.parametrize(
    ("law", "mean", "square"),
    [
        (stats.bernoulli(0.1, loc=0.5), 0.6, 0.45),
        (stats.binom(3, 0.5, 0.1), 1.6, 3.31),
        (stats.poisson(mu=2, loc=0.7), 2.7, 9.29),
        (stats.rv_discrete(values=([0.25, 1.5], [0.8, 0.2]))(loc=0.1), 0.6, 0.61),
    ],
)
def test_a_discrete_law_keeps_its_fractional_values(law, mean, square):
    for vectors, variance in (
        (ScaleMixture([0], [[1]], law), mean),
        (Elliptical([0], [[1]], law), square),
    ):
        assert_allclose(vectors.var, variance)
        assert_allclose(vectors.rvs(100_000, rng=0).var(), variance, rtol=0.03)


def test_the_density_of_a_mixture_over_shifted_counts():
    expected = stats.binom.pmf(range(5), 4, 0.3) @ stats.norm.pdf(1, 0, np.sqrt(np.arange(5) + 0.1))
    assert_allclose(ScaleMixture([0], [[1]], stats.binom(4, 0.3, loc=0.1)).pdf([1]), expected)


@pytest.mark.parametrize(("p", "value"), [(400, 0.1), (400, 30), (1200, 1e-3), (3, 1)])
def test_a_mixture_given_many_values(p, value):
    law = ScaleMixture(np.zeros(p), np.eye(p), stats.expon())
    given = law.condition(range(p - 1), np.full(p - 1, value))
    mixing = np.geomspace(1e-9, 1e4, 20_000)
    logs = (1 - (p - 1) / 2) * np.log(mixing) - (p - 1) * value**2 / (2 * mixing) - mixing
    mean, square = (np.average(mixing**k, weights=np.exp(logs - logs.max())) for k in (1, 2))
    assert_allclose([given.var[0], given.kurtosis], [mean, square / mean**2 - 1], rtol=1e-6)
    assert_allclose(given.rvs(20_000, rng=0).var(), mean, rtol=0.05)


@pytest.mark.parametrize("gap", [1e-3, 1e-5, 1e-6, 3e-8, -1e-11])
def test_the_delta_method_near_a_pole(gap):
    exact = (1 + gap) - 1
    cases = [
        (lambda v: v[0] / v[1], [1, gap], np.hypot(1 / gap, 1 / gap**2)),
        (lambda v: 1 / v[1] ** 2, [1, gap], 2 / abs(gap) ** 3),
        (lambda v: 1 / (v[1] - v[0]), [1, 1 + gap], np.sqrt(2) / exact**2),
        (lambda v: np.log(v[1]), [1, abs(gap)], 1 / abs(gap)),
        (lambda v: v[0] / v[1], [1, gap**9], 1 / gap**18 if abs(gap) > 1e-8 else None),
    ]
    for function, estimate, deviation in cases:
        if deviation is not None:
            found = delta_method(function, estimate, np.eye(2)).var ** 0.5
            assert_allclose(found, deviation, rtol=1e-3 if abs(gap) < 1e-8 else 1e-6)
