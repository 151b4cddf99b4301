"""Each way that a law's computations take, by size and by stack, against the textbook formula."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, NotPositiveDefiniteError, StudentT
from support import covariances


@pytest.mark.parametrize("p", [1, 2, 5, 18, 37, 70])
@pytest.mark.parametrize("batch", [(), (3,)])
def test_a_precision_gives_the_law_of_its_inverse(p, batch):
    rng = np.random.default_rng(p)
    mean, precision = rng.standard_normal((*batch, p)), covariances(rng, p, batch)
    law, same = Gaussian(mean, precision=precision), Gaussian(mean, np.linalg.inv(precision))
    x = law.rvs(50, rng=1)
    assert_allclose(x, same.rvs(50, rng=1), atol=1e-11)
    assert_array_equal(law.rvs(rng=1, start=33), x[33])
    for points in (x, x[0]):
        assert_allclose(law.whiten(points), same.whiten(points), atol=1e-11)
        assert_allclose(law.logpdf(points), same.logpdf(points), atol=1e-10)
    assert_allclose(law.cov, same.cov, atol=1e-11)
    assert_array_equal(law.precision, precision)


def test_a_bad_precision_names_its_own_variables():
    with pytest.raises(ValueError, match=r"precision.*\(0, 1\)"):
        Gaussian(precision=[[2, 9, 0], [1, 2, 0], [0, 0, 1]])
    with pytest.raises(NotPositiveDefiniteError, match=r"precision.*variable 0"):
        Gaussian(precision=np.diag([0.0, 1, 1]))


@pytest.mark.parametrize(("p", "ranks"), [(4, [0]), (9, [2, 9, 0]), (70, [33]), (101, [70, 3])])
def test_singular_laws_match_their_eigenvalues(p, ranks):
    rng = np.random.default_rng(p)
    roots = [rng.standard_normal((p, rank)) for rank in ranks]
    cov = np.stack([root @ root.T for root in roots])
    for law, chosen in [(Gaussian(cov=cov), slice(None)), (Gaussian(cov=cov[:1]), slice(1))]:
        x, (values, vectors) = law.rvs(rng=0), law.karhunen_loeve
        assert_allclose(vectors * values[:, None] @ vectors.mT, cov[chosen], atol=1e-10)
        for k, rank in enumerate(ranks[chosen]):
            positive = np.linalg.eigvalsh(cov[k])[::-1][:rank]
            assert_allclose(values[k], np.pad(positive, (0, values.shape[1] - rank)), rtol=1e-10)
            distance = x[k] @ np.linalg.pinv(cov[k], 1e-12) @ x[k]
            expected = -(np.log(2 * np.pi * positive).sum() + distance) / 2
            assert_allclose(law.logpdf(x)[k], expected, atol=1e-9)
            assert_allclose(Gaussian(cov=cov[k]).logpdf(x[k]), expected, atol=1e-9)


@pytest.mark.parametrize("rank", [3, 4])
def test_axes_keep_their_digits_in_any_units(rank):
    root = np.random.default_rng(0).integers(-9, 9, (4, rank)) * 2.0 ** np.c_[[-30, 20, 0, -50]]
    with mpmath.workdps(80):
        exact = sorted(map(float, mpmath.eigsy(mpmath.matrix(root @ root.T))[0]), reverse=True)
    law = Gaussian(cov=[root @ root.T, np.diag(np.arange(4) < rank)])
    assert_allclose(law.karhunen_loeve.values, [exact[:rank], np.ones(rank)], rtol=1e-10)


@pytest.mark.parametrize(("p", "batch", "count"), [(5, (), 300), (50, (), 300), (50, (3,), 1)])
def test_conditional_means_of_many_values(p, batch, count):
    rng, k = np.random.default_rng(0), p // 2
    mean, cov = rng.standard_normal((*batch, p)), covariances(rng, p, batch)
    law, values = Gaussian(mean, cov), rng.standard_normal((count, *batch, k))
    slopes = np.linalg.solve(cov[..., :k, :k], cov[..., :k, k:]).mT
    expected = mean[..., k:] + np.vecdot(slopes, (values - mean[..., :k])[..., None, :])
    line = law.regression(range(k, p))
    assert_allclose(law.condition(range(k), values).mean, expected, atol=1e-11)
    assert_allclose(line.predict(np.asfortranarray(values)), expected, atol=1e-11)
    values[-1, ..., 1] = np.nan
    for call in (line.predict, lambda x: law.condition(range(k), x)):
        with pytest.raises(ValueError, match="nan in column 1"):
            call(values)


@pytest.mark.parametrize("p", [2, 6])
def test_a_conditional_mean_that_overflows_is_refused(p):
    law = Gaussian(cov=(np.eye(p) + 1) * np.outer(*[np.geomspace(1e-100, 1e100, p)] * 2))
    with pytest.raises(ValueError, match="beyond the range"):
        law.condition([0], [1e200])


@pytest.mark.parametrize(("p", "k"), [(3, 5), (20, 7), (120, 100)])
def test_images_match_the_products(p, k):
    rng = np.random.default_rng(0)
    mean, cov, b = rng.standard_normal((2, 1, p)), covariances(rng, p), rng.normal(size=(3, k, p))
    image = Gaussian(mean, cov).transform(np.asfortranarray(b), 1)
    assert_allclose(image.mean, np.vecdot(b, mean[..., None, :]) + 1, atol=1e-11)
    assert_allclose(image.cov[1], b @ cov @ b.mT, atol=1e-11)
    assert_array_equal(image.cov, image.cov.mT)
    assert_array_equal(image.rank, min(p, k))


@pytest.mark.parametrize("laws", [3, 12, 40, 101])
def test_long_runs_from_a_stack_repeat_the_short_ones(laws):
    rng = np.random.default_rng(0)
    law = StudentT(np.arange(laws) + 1, rng.normal(size=(laws, 5)), covariances(rng, 5, (laws,)))
    assert_array_equal(law.rvs(500, rng=0)[498:], law.rvs(2, rng=0, start=498))


def test_the_asymmetry_that_float32_allows_does_not_come_back():
    cov = covariances(np.random.default_rng(0), 20, condition=2).astype(np.float32)
    cov[0, 1] += 4e-6
    law = Gaussian(cov=cov)
    assert_allclose(law.precision, np.linalg.inv(cov), atol=1e-4)
    assert law.condition([0, 1], [1, 1]).rank == 18


def test_a_t_fit_in_blocks_solves_its_equations():
    x = stats.multivariate_t([1e6, 0, 0], df=3, seed=0).rvs(2003).astype(np.float32)
    law = StudentT.fit(np.asfortranarray(x))
    gaps = x - law.loc
    weights = (law.df + 3) / (law.df + np.vecdot(gaps @ np.linalg.inv(law.scale), gaps))
    assert_allclose(weights @ gaps / len(x), 0, atol=1e-8)
    assert_allclose(gaps.T * weights @ gaps / len(x), law.scale, atol=1e-8)


def test_each_variable_of_the_delta_method_has_its_own_steps():
    def function(v):
        if v[1] <= 0:
            raise ValueError("outside the domain")
        return [np.log(v[1]) + v[2], np.sin(v[0] / 1e6)]

    law = covara.delta_method(function, [1e6, 1e-3, 5], np.diag([1e8, 1e-4, 0]))
    assert_allclose(law.var, [100, (np.cos(1) / 100) ** 2], rtol=1e-8)


def test_rounding_in_a_constant_does_not_reach_the_distance():
    law = Gaussian([0, 0.3, 0], [[2, 0, 1], [0, 0, 0], [1, 0, 1]])
    assert_allclose(law.squared_mahalanobis([[1, 0.1 + 0.2, 1], [1, 0.31, 1]]), [1, np.inf])


@pytest.mark.parametrize("p", [33, 40, 47])
def test_one_point_of_a_large_law(p):
    rng = np.random.default_rng(p)
    cov, (mean, x) = covariances(rng, p), rng.standard_normal((2, p))
    law, white = Gaussian(mean, cov), np.linalg.solve(np.linalg.cholesky(cov), x - mean)
    assert_allclose(law.whiten(x), white, atol=1e-11)
    assert_allclose(law.squared_mahalanobis([x, mean]), [white @ white, 0])
    assert_allclose(law.log_mgf(x), x @ mean + x @ cov @ x / 2)
    assert law.squared_mahalanobis(x * 1e200) == np.inf
    with pytest.raises(ValueError, match="finite"):
        law.whiten(x * np.nan)
    given = np.arange(p)[::-3]
    rest = np.setdiff1d(np.arange(p), given)
    weights = np.linalg.solve(cov[np.ix_(given, given)], (x - mean)[given])
    expected = mean[rest] + cov[np.ix_(rest, given)] @ weights
    assert_allclose(law.regression(rest, given).predict(x[given]), expected, atol=1e-11)
