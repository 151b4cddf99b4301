import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, InverseWishart, Moments, ScaleMixture, StudentT, Wishart
from support import covariances

COV = np.array([[4.0, 2, 1], [2, 3, 1], [1, 1, 5]])
KINDS = {
    "gaussian": Gaussian,
    "t": lambda loc, scale: StudentT(3, loc, scale),
    "mixture": lambda loc, scale: ScaleMixture(loc, scale, stats.expon()),
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
@pytest.mark.parametrize(("p", "laws"), [(8, 40), (9, 9), (24, 3), (33, 7), (40, 2), (75, 5)])
def test_each_law_of_a_stack_draws_with_its_own_factor(kind, p, laws):
    rng = np.random.default_rng(p)
    loc, scale = rng.standard_normal((laws, p)), covariances(rng, p, (laws,))
    law, standard = kind(loc, scale), kind(np.zeros((laws, p)), np.eye(p))
    factors, draws = np.linalg.cholesky(scale), law.rvs(141, rng=0)
    expected = loc + np.einsum("lij,nlj->nli", factors, standard.rvs(141, rng=0))
    assert_allclose(draws, expected, atol=1e-10)
    for threads, start, size in [(1, 0, 141), (2, 0, 1), (2, 77, 1), (1, 30, 13), (2, 9, 100)]:
        with covara.threads(threads):
            assert_array_equal(law.rvs(size, rng=0, start=start), draws[start : start + size])
    rows = standard.samples(3).rvs(4, rng=1)
    assert_allclose(law.samples(3).rvs(4, rng=1), loc[:, None] + rows @ factors.mT, atol=1e-10)
    assert law.rvs(0).shape == (0, laws, p)


@pytest.mark.parametrize("p", [2, 3, 4])
@pytest.mark.parametrize("batches", [[(515,)] * 2, [(), ()], [(5, 1), (103,)]])
def test_conditioning_tiny_stacks_on_each_variable(p, batches):
    rng = np.random.default_rng(p)
    cov = covariances(rng, p, np.broadcast_shapes(*batches, (1,) if batches[0] else (515,)))
    mean, values = rng.standard_normal((*batches[0], p)), rng.integers(9, size=(*batches[1], 1))
    precision = np.linalg.inv(cov)
    for j in range(p):
        rest = np.delete(np.arange(p), j)
        law = Gaussian(mean, cov).condition([j], values)
        residual = np.linalg.inv(precision[..., rest[:, None], rest])
        slopes = -np.einsum("...ij,...j->...i", residual, precision[..., rest, j])
        assert_allclose(law.cov, residual, atol=1e-10)
        assert_allclose(law.mean, mean[..., rest] + slopes * (values - mean[..., [j]]), atol=1e-10)


def test_singular_laws_that_differ_only_in_their_means():
    cov = np.array([[1.0, 2, 0], [2, 4, 0], [0, 0, 1]])
    means = np.arange(600.0)[:, None] * [1, 2, 0]
    one, many = (Gaussian(mean, cov).condition([2], [1]) for mean in (np.zeros(3), means))
    assert_allclose(one.kl(many), np.arange(600) ** 2 / 2, atol=1e-12)
    assert_array_equal(Gaussian(cov=np.diag([1, 0]) * np.ones((600, 1, 1))).kl(many), np.inf)
    assert_allclose(many.kl(many), 0, atol=1e-12)
    x = np.array([[1.0, 2], [3, 6], [-1, -2]])
    assert_allclose(many.loglik(Moments.from_data(x)), many.loglik(x))


def test_a_stack_of_df_alone_gives_its_axes_to_every_result():
    law = StudentT([3, 4, 5], [0, 0])
    assert law.squared_mahalanobis([1, 1]).tolist() == [2, 2, 2]
    assert (law.whiten([1, 1]).shape, law.contains([1, 1]).shape) == ((3, 2), (3,))
    with pytest.raises(ValueError, match="batch axes of the law"):
        law.logpdf(np.ones((4, 2)))


@pytest.mark.parametrize("names", [[2, 0, 1], [10, 20, 30], [("u", 1), ("u", 2), ("v", 1)]])
def test_a_frame_conditions_by_its_labels_whatever_their_type(names):
    law, frame = Gaussian(cov=COV, names=names), pd.DataFrame([[3.0]], columns=[names[1]])
    for given in (frame, frame.iloc[0]):
        rest = law.condition(given)
        assert rest.names == (names[0], names[2])
        assert_allclose(rest.mean.ravel(), [2, 1])


def test_a_series_shifts_a_law_from_the_left():
    law = pd.Series({"b": 1, "a": 2}) + Gaussian(names=["a", "b"])
    assert_array_equal(law.mean, [2, 1])


@pytest.mark.parametrize("kind", [Wishart, InverseWishart])
def test_a_factor_in_a_frame_is_matched_by_name(kind):
    law, x = kind(7, pd.DataFrame(COV, columns=list("abc"))), COV + np.diag([1, 5, 20])
    order = [2, 0, 1]
    factor = pd.DataFrame(np.linalg.cholesky(x[np.ix_(order, order)]), columns=list("cab"))
    assert law.logpdf(factor, cholesky=True) == pytest.approx(law.logpdf(x))


def test_units_at_the_ends_of_the_range():
    assert Gaussian(cov=np.diag([1e-200, 0])).transform([1e200, 0]).var == pytest.approx(1e200)
    with pytest.raises(ValueError, match="beyond the range"):
        Gaussian(0, 1e308) + Gaussian(0, 1e308)
