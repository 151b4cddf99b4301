"""The power of the MANOVA tests and of T², given the noncentralities."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import nulls
from support import DATA

MANOVA = [nulls.Wilks, nulls.Pillai, nulls.HotellingLawley, nulls.Roy]


@pytest.mark.parametrize("case", json.loads((DATA / "power.json").read_text()), ids=str)
def test_stored_values(case):
    law = getattr(nulls, case["statistic"])(case["p"], case["df_error"], case["df_hyp"])
    value, error = law.power(case["noncentrality"], case["alpha"])
    assert 0 < error <= (1e-4 if len(case["noncentrality"]) == 1 else 5e-4)
    assert abs(value - case["power"]) < 4 * np.hypot(error, case["standard_error"])


@pytest.mark.parametrize(("p", "df"), [(1, 1), (3, 3), (4, 30), (200, 10**6)])
def test_one_root_is_the_noncentral_f(p, df):
    noncentrality, alpha = np.geomspace(1e-3, 1e6, 12)[:, None], np.array([[0.05], [1e-6]])
    critical = stats.f.isf(alpha, p, df - p + 1)
    # SciPy 1.13 divides by zero on its way to the right value.
    with np.errstate(divide="ignore"):
        expected = stats.ncf.sf(critical, p, df - p + 1, noncentrality.T)
    value, error = nulls.HotellingT2(p, df).power(noncentrality, alpha)
    assert_allclose(value, expected, rtol=1e-7)
    assert_array_equal(error, np.zeros((2, 12)))
    for kind in MANOVA:
        assert_allclose(kind(p, df, 1).power(noncentrality).value, expected[0], rtol=1e-7)


@pytest.mark.parametrize(
    ("p", "df_error", "df_hyp", "noncentrality"),
    [(2, 2, 5, [4000]), (6, 15, 5, [70]), (3, 9, 7, [30, 9]), (5, 8, 4, [90, 40, 9, 1])],
)
def test_against_raw_data(p, df_error, df_hyp, noncentrality):
    rng, draws = np.random.default_rng(1), 40_000
    errors, effects = (rng.standard_normal((draws, df, p)) for df in (df_error, df_hyp))
    for i, value in enumerate(noncentrality):
        effects[:, i, i] += np.sqrt(value)
    whitened = np.linalg.solve(np.linalg.cholesky(errors.mT @ errors), effects.mT)
    roots = np.maximum(np.linalg.eigvalsh(whitened @ whitened.mT), 0)
    sums = [np.log1p(roots), roots / (1 + roots), roots, roots[:, -1:]]
    for kind, terms in zip(MANOVA, sums, strict=True):
        law = kind(p, df_error, df_hyp)
        rate = np.mean(terms.sum(axis=1) > law.isf(0.05))
        assert abs(law.power(noncentrality).value - rate) < 4 * np.sqrt(rate * (1 - rate) / draws)


@pytest.mark.parametrize("kind", MANOVA)
def test_power_runs_from_alpha_to_one(kind):
    law = kind(4, 10**9, 3)
    assert law.power([0, 0], 0.01) == law.power([], 0.01) == (0.01, 0)
    for noncentrality in [[1e-9], [1e-9, 1e-9]]:
        value, error = law.power(noncentrality)
        assert abs(value - 0.05) < 4 * error
    assert_allclose(law.power([[1e300, 0], [1e300, 1e299]]).value, 1)
    # For so many degrees of freedom, all but Roy's root are χ².
    if kind is not nulls.Roy:
        expected = stats.ncx2.sf(stats.chi2.isf(0.05, 12), 12, 15)
        assert_allclose(law.power([[15, 0], [10, 5]]).value, expected, atol=2e-3)


def test_the_standard_error_is_that_of_the_value():
    runs = np.array([nulls.Pillai(3, 6, 2).power(60, precision=1e-3, rng=i) for i in range(40)])
    assert 0.6 < np.sqrt(np.mean((runs[:, 0] - 0.4168039) ** 2) / np.mean(runs[:, 1] ** 2)) < 1.5


def test_threads_do_not_change_the_power():
    law, alternatives = nulls.Roy(4, 16, 3), [[30, 0], [10, 10]]
    with covara.threads(1):
        alone = law.power(alternatives)
    with covara.threads(3):
        assert_array_equal(law.power(alternatives), alone)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"noncentrality": [5, -1]}, "must not be negative"),
        ({"noncentrality": [5, 4, 3]}, "at most 2 can be positive"),
        ({"noncentrality": np.nan}, "noncentrality"),
        ({"noncentrality": 5, "alpha": 5}, "alpha must be between 0 and 1"),
        ({"noncentrality": 5, "precision": 0}, "precision is a standard error"),
    ],
)
def test_refusals(arguments, message):
    with pytest.raises(ValueError, match=message):
        nulls.Wilks(3, 12, 2).power(**arguments)


def test_eigenvalues_that_are_rounding_count_as_zero():
    law = nulls.Wilks(3, 12, 2)
    assert law.power([-1e-15, 20, 2e-15]) == law.power(20)
