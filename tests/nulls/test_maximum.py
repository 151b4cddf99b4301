"""The law of the largest of correlated statistics."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
import one_factor
from covara.nulls import MaxT

LOADINGS = np.array([0.9, -0.4, 0.7, 0.2, 0.8, 0.6])
SIX = one_factor.correlation(LOADINGS)


def pairwise(groups):
    first, second = np.triu_indices(groups, 1)
    contrasts = np.eye(groups)[first] - np.eye(groups)[second]
    return contrasts @ contrasts.T / 2


@pytest.mark.parametrize(("m", "tolerance"), [(1, 1e-10), (2, 1e-10), (3, 1e-10), (6, 1e-3)])
@pytest.mark.parametrize("df", [np.inf, 12])
@pytest.mark.parametrize("two_sided", [True, False])
def test_both_tails_match_the_one_factor_integral(m, tolerance, df, two_sided):
    law = MaxT(SIX[:m, :m], df, two_sided, rtol=1e-3)
    for x in [0.01, 2.5, 15] if two_sided else [-4, 0.4, 15]:
        limits = LOADINGS[:m], -x if two_sided else -np.inf, x, df
        assert law.logsf(x) == pytest.approx(one_factor.log_outside(*limits), abs=tolerance)
        assert law.logcdf(x) == pytest.approx(one_factor.log_inside(*limits), abs=tolerance)


@pytest.mark.parametrize(("groups", "tolerance"), [(2, 1e-9), (3, 1e-9), (4, 1e-3), (6, 1e-3)])
def test_all_pairwise_differences_give_the_studentised_range(groups, tolerance):
    law, x = MaxT(pairwise(groups), 12, rtol=1e-3), np.array([0.3, 1.5, 3, 6])
    expected = stats.studentized_range(groups, 12)
    assert_allclose(law.sf(x), expected.sf(x * 2**0.5), tolerance)
    assert_allclose(law.cdf(x), expected.cdf(x * 2**0.5), tolerance)


def test_dunnett_matches_mvtnorm():
    # multcomp's recovery data; R's pmvt with TVPACK.
    a, b = 0.13043478260869557, 0.23643312187173002
    law = MaxT([[1, a, b], [a, 1, b], [b, b, 1]], 37, two_sided=False)
    statistics = [1.330185109359704, 4.655647882758966, 1.8837228686676277]
    expected = [0.24117910868716186, 6.0786663179990263e-05, 0.09243856390860028]
    assert_allclose(law.sf(statistics), expected, 1e-9)
    assert law.isf(0.05) == pytest.approx(2.1826835967541354, 1e-8)


def test_a_genome_wide_threshold():
    loadings = np.linspace(0.5, 0.99, 30)
    x = MaxT(one_factor.correlation(loadings)).isf(5e-8)
    assert np.exp(one_factor.log_outside(loadings, -x, x)) == pytest.approx(5e-8, 5e-3)


@pytest.mark.parametrize("law", [MaxT(SIX[:2, :2], 3), MaxT(SIX), MaxT(SIX, 9, False)], ids=repr)
def test_quantiles_invert_the_tails(law):
    q = np.array([1e-100, 1e-6, 0.05, 0.5])
    assert_allclose(law.sf(law.isf(q)), q, 1e-9)
    assert_allclose(law.cdf(law.ppf(q[1:])), q[1:], 1e-3)
    least = 0 if law.two_sided else -np.inf
    assert_array_equal(law.isf([0, 1, np.nan]), [np.inf, least, np.nan])
    assert_array_equal(law.sf([least, np.inf, np.nan]), [1, 0, np.nan])
    assert_array_equal(law.cdf([-np.inf, np.inf]), [0, 1])


def test_repeated_and_opposite_statistics_count_once():
    signs = np.array([1, 1, -1, 1, -1])
    assert MaxT(np.outer(signs, signs), 5).sf(2) == pytest.approx(2 * stats.t.sf(2, 5), 1e-11)
    one_sided = MaxT(np.outer(signs, signs), 5, two_sided=False)
    assert one_sided.sf(2) == pytest.approx(2 * stats.t.sf(2, 5), 1e-11)
    assert one_sided.cdf(-0.1) == 0


def test_a_tail_depends_on_neither_other_points_nor_threads():
    x = np.linspace(2, 9, 50)
    with covara.threads(1):
        alone = MaxT(SIX, 8).sf(x[20])
    with covara.threads(3):
        together = MaxT(SIX, 8).sf(x)
    assert together[20] == alone
    assert (np.diff(together) < 0).all()


def test_draws_follow_the_law_and_are_numbered():
    law = MaxT(pairwise(4), 6)
    assert covara.simulate(law, 200_000, rng=0).sf(3) == pytest.approx(law.sf(3), 0.03)
    assert law.rvs(50_000, rng=1)[49_000] == law.rvs(rng=1, start=49_000)
    out = np.empty((2, 3))
    assert law.rvs(rng=1, out=out) is out
    assert_array_equal(out.ravel(), law.rvs(6, rng=1))


def test_it_is_a_value_that_ignores_units():
    law, scales = MaxT(SIX, 9), 4.0 ** np.arange(-9, 9, 3)
    assert law == MaxT(SIX * scales * scales[:, None], 9) != MaxT(SIX, 10)
    copy = pickle.loads(pickle.dumps((law.sf(3), law)))
    assert copy == (copy[1].sf(3), law)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[1, 2], [2, 1]],), "correlation is not positive semidefinite"),
        (([[1, 0], [0, 0]],), "0 on its diagonal, in row 1"),
        ((np.ones((3, 1, 1)),), "one matrix"),
        ((SIX, 0), "df must be positive"),
        ((SIX, [3, np.nan]), "not nan at index 1"),
        ((SIX, 5, "no"), "two_sided must be True or False"),
    ],
)
def test_bad_parameters_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError, np.linalg.LinAlgError), match=message):
        MaxT(*arguments)


def test_an_array_of_df_makes_a_stack():
    df = np.array([[4.5], [np.inf], [4.5]])
    law = MaxT([[1.0]], df)
    assert_allclose(law.sf([1, 3]), 2 * stats.t.sf([1, 3], df), 1e-9)
    assert_allclose(law.isf(0.05), stats.t.isf(0.025, df), 1e-9)
    draws = law.rvs(4000, rng=0)
    assert_allclose((draws > 2).mean(axis=0), law.sf(2), atol=0.02)
    assert_array_equal(law.rvs(rng=0, start=7), draws[7])
    assert {law, pickle.loads(pickle.dumps(law))} == {law} != {MaxT([[1.0]], df.ravel())}
    assert MaxT(SIX, []).sf(1).shape == (0,)
    assert "df=[[4.5], [inf], [4.5]]" in repr(law)
