"""Stacks of Gaussian laws in whole programs: mixtures, and banks of Kalman filters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian
from support import covariances


@pytest.mark.parametrize(("n", "m"), [(1, 1), (2, 1), (4, 2), (7, 9), (19, 3)])
@pytest.mark.parametrize("shared", [True, False])
def test_a_bank_of_filters_follows_the_textbook_equations(n, m, shared):
    rng, count = np.random.default_rng(n), 13
    own = () if shared else (count,)
    f, h = rng.normal(size=(*own, n, n)) / np.sqrt(n), rng.normal(size=(*own, m, n))
    shock, r = rng.normal(size=(*own, n, 1)), covariances(rng, m, own)
    q, drift = shock @ shock.mT + np.eye(n) * (n > 4), rng.normal(size=n)
    look = np.concatenate([np.broadcast_to(np.eye(n), (*own, n, n)), h], axis=-2)
    noise = np.zeros((*own, n + m, n + m))
    noise[..., n:, n:] = r
    mean, cov = rng.normal(size=(count, n)), covariances(rng, n, (count,))
    law = Gaussian(mean, cov)
    for y in rng.normal(size=(6, count, m)):
        law = Gaussian(drift, q) + law.transform(f, 1.0)
        law = (law.transform(look) + Gaussian(cov=noise)).condition(range(n, n + m), y)
        mean, cov = (f @ mean[..., None])[..., 0] + drift + 1, f @ cov @ f.mT + q
        gain = cov @ h.mT @ np.linalg.inv(h @ cov @ h.mT + r)
        mean = mean + (gain @ (y[..., None] - h @ mean[..., None]))[..., 0]
        cov = cov - gain @ h @ cov
    assert_allclose(law.mean, mean, atol=1e-9)
    assert_allclose(law.cov, cov, atol=1e-9)
    assert_array_equal(law.cov, law.cov.mT)


@pytest.mark.parametrize("n", [2, 11])
def test_a_vague_prior_among_others_keeps_its_digits(n):
    rng = np.random.default_rng(n)
    covs, y = covariances(rng, n, (27,)), rng.normal(size=(27, n))
    covs[10] *= 1e12
    noise = Gaussian(cov=np.diag(np.repeat([0.0, 1.0], n)))
    joint = Gaussian(np.zeros(n), covs).transform(np.tile(np.eye(n), (2, 1))) + noise
    law = joint.condition(range(n, 2 * n), y)
    expected = np.linalg.inv(np.linalg.inv(covs) + np.eye(n))
    assert_allclose(law.cov, expected, atol=1e-8)
    assert_allclose(law.mean, (expected @ y[..., None])[..., 0], atol=1e-8)


def test_a_stack_gives_what_each_law_gives_alone():
    rng = np.random.default_rng(0)
    means, covs = rng.normal(size=(9, 3)), covariances(rng, 3, (9,))
    covs[4] *= 1e22
    dependent = np.array([[1.0, 2, 0], [0, 1, 1], [1, 3, 1]])
    for b in rng.normal(size=(3, 3)), dependent, np.zeros((3, 3)), rng.normal(size=(4, 3)):
        for variance in 0, 1e-3:
            term = Gaussian(cov=np.diag(np.eye(len(b))[-1] * variance))
            stack = Gaussian(means, covs).transform(b) + term
            stack = pickle.loads(pickle.dumps(stack))
            values = stack.mean[:, -1:] + 0.01 * variance
            for i in range(9):
                alone = Gaussian(means[i], covs[i]).transform(b) + term
                assert stack.rank[i] == alone.rank
                ours, theirs = stack.condition([-1], values), alone.condition([-1], values[i])
                assert ours.rank[i] == theirs.rank
                assert_allclose(ours.var[i], theirs.var, rtol=1e-6)


def test_a_waiting_map_keeps_its_arguments_and_names():
    law = Gaussian(cov=np.eye(2) * np.arange(1.0, 6)[:, None, None], names=["a", "b"])
    b = np.array([[1.0, 1], [1, -1]])
    image = law.transform(b, names=["sum", "gap"])
    b[:] = 0
    total = image + Gaussian(cov=np.diag([1.0, 0]), names=["gap", "sum"])
    assert_allclose(total.var[0], [2, 3])
    assert image.condition({"sum": 1}).names == ("gap",)
    assert image.condition([0], np.zeros((3, 1, 1))).batch_shape == (3, 5)
    with pytest.raises(ValueError, match="values"):
        image.condition([0], [np.nan])


@pytest.mark.parametrize("p", [1, 3, 13, 41])
@pytest.mark.parametrize("given", ["cov", "precision"])
def test_every_point_under_every_component(p, given):
    rng = np.random.default_rng(p)
    means, covs = rng.normal(size=(3, p)), covariances(rng, p, (3,))
    matrices, x = covs if given == "cov" else np.linalg.inv(covs), rng.normal(size=(3011, p))
    expected = np.array(
        [stats.multivariate_normal(*pair).logpdf(x) for pair in zip(means, covs, strict=True)]
    )
    law = Gaussian(means, **{given: matrices})
    assert_allclose(law.logpdf(x[:, None]), expected.T, rtol=1e-9)
    assert_allclose(law.logpdf(x[:33, None][::-1]), expected.T[32::-1], rtol=1e-9)
    assert_allclose(law.loglik(x), expected.sum(1))
    column = Gaussian(means[:, None], **{given: matrices[:, None]})
    assert_allclose(column.logpdf(x), expected, rtol=1e-9)
    with covara.threads(1):
        alone = column.logpdf(x)
    assert_array_equal(alone, column.logpdf(x))
    x[7, 0] = np.inf
    assert np.isneginf(law.logpdf(x[:, None])).sum(0).tolist() == [1, 1, 1]
    x[9, 0] = np.nan
    with pytest.raises(ValueError, match="9"):
        law.logpdf(x[:, None])


def test_a_law_from_its_factor():
    factor = np.array([[2.0, 0, 0], [1, -1, 0], [0.5, 3, 0.25]])
    law, same = Gaussian([1, 2, 3], cholesky=factor), Gaussian([1, 2, 3], factor @ factor.T)
    for ask in (
        lambda law: law.rvs(3, rng=0),
        lambda law: law.logpdf(np.ones(3)),
        lambda law: law.precision,
        lambda law: law.condition([1], [0]).cov,
        lambda law: (law.marginal([2, 0]) + Gaussian([0, 0])).entropy,
    ):
        assert_allclose(ask(law), ask(same))
    frame = pd.DataFrame(factor, index=list("abc"), columns=list("abc"))
    assert Gaussian(cholesky=frame).names == ("a", "b", "c")
    assert Gaussian(cholesky=[factor, factor * [1, 0, 1]]).rank.tolist() == [3, 2]
    with pytest.raises(ValueError, match=r"lower triangular.*\(0, 1\)"):
        Gaussian(cholesky=factor.T)
    with pytest.raises(TypeError, match="neither with cholesky"):
        Gaussian(cov=np.eye(3), cholesky=factor)


def test_a_factor_holds_variances_that_its_covariance_cannot():
    law = Gaussian(cholesky=[[1, 0], [1, 1e-10]])
    assert law.rank == 2
    assert_allclose(law.condition([0], [1]).var, 1e-20, rtol=1e-4)
    assert_allclose(law.logpdf([0, 0]), -np.log(2 * np.pi * 1e-10))
