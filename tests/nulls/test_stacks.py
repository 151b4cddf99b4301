"""Arrays of degrees of freedom make stacks of null laws."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import graphical, nulls

MAKERS = [
    nulls.ChiSquare,
    lambda df: nulls.HotellingT2(3, df),
    lambda df: nulls.Sphericity(3, df),
    lambda df: nulls.KnownCovariance(3, df),
    lambda df: nulls.LargestEigenvalue(3, df),
    lambda df: nulls.Independence([1, 2], df),
    lambda df: nulls.GraphDeviance(graphical.Graph.banded(3, 1), df),
    lambda df: nulls.BoxM(3, np.stack([df, np.multiply(df, 2)], axis=-1)),
    lambda df: nulls.Wilks(3, df, 2),
    lambda df: nulls.Pillai(3, 12, df),
    lambda df: nulls.HotellingLawley(3, df, df),
    lambda df: nulls.Roy(3, df, 2),
]
DF = np.array([[9, 30], [12, 9]])


@pytest.mark.parametrize("make", MAKERS)
def test_each_law_of_a_stack_answers_as_it_does_alone(make):
    stack, shares = make(DF), np.array([0.5, 0.01, 1e-9])[:, None, None]
    points, draws = stack.isf(shares), stack.rvs(4000, rng=1)
    assert (stack.batch_shape, stack.exact, draws.shape) == ((2, 2), True, (4000, 2, 2))
    assert_allclose(stack.sf(points), np.broadcast_to(shares, points.shape), rtol=1e-7)
    for index in np.ndindex(2, 2):
        alone = make(int(DF[index]))
        assert_allclose(points[:, *index], alone.isf(shares.ravel()))
        assert (stack.mean[index], stack.var[index]) == (alone.mean, alone.var)
        assert stats.kstest(draws[:, *index], alone.cdf).pvalue > 1e-4
    correlations = stats.spearmanr(draws.reshape(-1, 4)).statistic
    assert np.abs(correlations - np.eye(4)).max() < 0.07
    assert_array_equal(stack.rvs(5, rng=1, start=70), draws[70:75])
    assert pickle.loads(pickle.dumps(stack)) == stack != make(DF.T)


def test_degrees_of_freedom_broadcast_together():
    law = nulls.Wilks(2, [[10], [20]], [1, 2, 3])
    assert repr(law) == "Wilks(p=2, df_error=[[10], [20]], df_hyp=[1, 2, 3])"
    assert law.sf(0.4)[1, 2] == nulls.Wilks(2, 20, 3).sf(0.4)
    assert law.power([9]).value[0, 1] == nulls.Wilks(2, 10, 2).power([9]).value
    assert_allclose(nulls.ChiSquare([1.0, 5.0]).sf([2, 3]), stats.chi2.sf([2, 3], [1, 5]))
    assert nulls.WishartEigenvalues(3, [4, 5]).rvs(6, rng=0).shape == (6, 2, 3)
    assert nulls.ChiSquare(np.zeros(0, int)).sf(1).shape == (0,)


def test_a_stack_is_a_source_for_a_statistic():
    run = covara.simulate(nulls.ChiSquare([2, 3]), 10**5, statistic=lambda x: x.sum(1), rng=0)
    assert run.sf(6) == pytest.approx(stats.chi2.sf(6, 5), abs=0.006)


def test_a_bad_number_is_named_by_its_place():
    with pytest.raises(ValueError, match=r"df must hold whole numbers.*2\.5 at index 1"):
        nulls.ChiSquare([2, 2.5])
    with pytest.raises(ValueError, match="the law at index 2"):
        nulls.Sphericity(5, [9, 8, 3])
    with pytest.raises(ValueError, match="do not broadcast"):
        nulls.Wilks(2, [9, 8, 7], [1, 2])
