"""Fits to incomplete rows, and imputation, against closed forms and the likelihood's gradient."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import ConvergenceError, Gaussian


def incomplete(n, p, share, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) + 2
    return np.where(rng.random((n, p)) < share, np.nan, x)


def scores(x, law):
    """The gradients of the mean log-likelihood in the mean and in the covariance."""
    by_mean, by_cov = np.zeros(law.p), np.zeros((law.p, law.p))
    for row in x:
        seen = ~np.isnan(row)
        inverse = np.linalg.inv(law.cov[np.ix_(seen, seen)])
        z = inverse @ (row - law.mean)[seen]
        by_mean[seen] += z
        by_cov[np.ix_(seen, seen)] += np.outer(z, z) - inverse
    return by_mean / len(x), by_cov / len(x)


@pytest.mark.parametrize(
    "n, p, share", [(30, 1, 0.3), (60, 3, 0.3), (1500, 20, 0.2), (900, 4, 0.7)]
)
def test_the_fit_solves_the_likelihood_equations(n, p, share):
    x = incomplete(n, p, share)
    law = Gaussian.fit(x, nan_policy="em")
    empty = np.isnan(x).all(1).sum()
    assert (law.n, law.omitted) == (n - empty, empty)
    assert max(abs(score).max() for score in scores(x, law)) < 1e-9
    known = Gaussian.fit(x, np.full(p, 2.5), nan_policy="em")
    assert_array_equal(known.mean, 2.5)
    assert abs(scores(x, known)[1]).max() < 1e-9


@pytest.mark.parametrize("seen", [1000, 12])
def test_a_monotone_pattern_has_andersons_closed_form(seen):
    x = incomplete(3000, 2, 0)
    x[seen:, 1] = np.nan
    (slope, intercept), variance = np.polyfit(*x[:seen].T, 1), x[:, 0].var()
    residual = np.var(x[:seen, 1] - slope * x[:seen, 0])
    law = Gaussian.fit(x, nan_policy="em")
    assert_allclose(law.mean, [x[:, 0].mean(), intercept + slope * x[:, 0].mean()], rtol=1e-9)
    assert_allclose(law.cov[1], [slope * variance, residual + slope**2 * variance], rtol=1e-9)


def test_air_quality_agrees_with_r():
    frame = pd.read_csv(Path(__file__).parents[1] / "data" / "airquality.csv")
    law = Gaussian.fit(frame, columns=["Ozone", "Solar.R", "Wind", "Temp"], nan_policy="em")
    # From 500 steps of EM in R 4.2.2, with which lavaan agrees.
    assert_allclose(law.mean, [41.8711730196, 184.84680625, 9.95751633987, 77.8823529412], 1e-10)
    assert_allclose(
        law.cov[0], [1044.01864306, 942.529841813, -64.6359276937, 209.563502826], 1e-10
    )


def test_units_offsets_constants_stacks_and_threads():
    x = np.round(incomplete(2000, 3, 0.2) * 256) / 256
    law, units = Gaussian.fit(x, nan_policy="em"), np.array([2.0**-200, 1, 2.0**200])
    moved = Gaussian.fit((x + 2.0**40) * units, nan_policy="em")
    assert_allclose(moved.cov / np.outer(units, units), law.cov, rtol=1e-9)
    constant = Gaussian.fit(np.c_[x, 0.1 + 0 * x[:, 0]], nan_policy="em")
    assert_allclose(constant.cov, np.pad(law.cov, (0, 1)), rtol=1e-9)
    with covara.threads(3):
        assert_array_equal(Gaussian.fit([x, 2 * x], nan_policy="em").cov, [law.cov, 4 * law.cov])
    assert_allclose(Gaussian.fit(x, columns=[2, 1, 0], nan_policy="em").cov, law.cov[::-1, ::-1])
    complete = x[~np.isnan(x).any(1)]
    assert_array_equal(Gaussian.fit(complete, nan_policy="em").cov, Gaussian.fit(complete).cov)


def test_refusals_name_the_variables():
    frame = pd.DataFrame(incomplete(100, 3, 0.1), columns=["a", "b", "c"])
    apart = frame.assign(a=frame.a[:50], c=frame.c[50:])
    with pytest.raises(ValueError, match="'a' and column 'c' of x are never observed in the same"):
        Gaussian.fit(apart, nan_policy="em")
    with pytest.raises(ValueError, match="'b' of x is empty"):
        Gaussian.fit(frame.assign(b=np.nan), nan_policy="em")
    with pytest.raises(ValueError, match="inf in column 'b'"):
        Gaussian.fit(frame.assign(b=frame.b.fillna(np.inf)), nan_policy="em")
    with pytest.raises(ConvergenceError, match=r"no maximum.*column '[acd]'"):
        Gaussian.fit(frame.assign(d=frame.a + frame.c), nan_policy="em")
    for n, p in [(5, 8), (12, 8), (25, 20)]:
        with pytest.raises(ConvergenceError):
            Gaussian.fit(incomplete(n, p, 0.1), nan_policy="em")


@pytest.mark.parametrize("rank, noise", [(6, 1), (4, 1e-8), (4, 0)])
def test_imputed_values_are_conditional_means(rank, noise):
    rng = np.random.default_rng(0)
    factors, means = rng.standard_normal((2, 6, rank)), rng.standard_normal((2, 6))
    covs = factors @ factors.mT + noise * np.eye(6)
    x = means + (factors @ rng.standard_normal((30, 2, rank, 1)))[..., 0]
    x[rng.random(x.shape) < 0.4] = x[0] = np.nan
    expected = x.copy()
    for i, k in np.ndindex(30, 2):
        gap = np.isnan(x[i, k])
        slopes = covs[k][np.ix_(gap, ~gap)] @ np.linalg.pinv(covs[k][np.ix_(~gap, ~gap)], 1e-12)
        expected[i, k, gap] = means[k, gap] + slopes @ (x[i, k] - means[k])[~gap]
    filled = Gaussian(means, covs).impute(x)
    assert_allclose(filled, expected, atol=1e-6 if noise == 1e-8 else 1e-9)
    assert_array_equal(filled[~np.isnan(x)], x[~np.isnan(x)])
    assert_allclose(Gaussian(means[1], covs[1]).impute(x[:, 1]), filled[:, 1], atol=1e-6)
    assert Gaussian(means, covs).impute(x[:0]).shape == (0, 2, 6)


def test_impute_matches_names_and_refuses_infinity():
    law = Gaussian([0, 1], [[4, 2], [2, 3]], names=["x", "y"])
    assert_allclose(law.impute(pd.DataFrame({"y": [None], "x": [2.0]}, dtype=float)), [[2, 2]])
    with pytest.raises(ValueError, match="inf in column 'y'"):
        law.impute([np.nan, np.inf])
    with pytest.raises(ValueError, match="x at index 2 is off the support"):
        Gaussian(cov=np.ones((3, 3))).impute([[1, 1, np.nan], [np.nan, 1, 1], [1, np.nan, 2]])


def test_a_fit_to_weighted_moments():
    x, counts = incomplete(20, 2, 0), np.arange(20) % 4
    law = Gaussian.fit(covara.Moments.from_data(x, weights=counts), [1, 2])
    assert_allclose(law.cov, Gaussian.fit(x.repeat(counts, 0), [1, 2]).cov)
