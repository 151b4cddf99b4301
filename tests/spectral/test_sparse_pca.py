import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import Gaussian, Moments
from covara.spectral import pca, sparse_pca
from spectral_cases import planted


@pytest.mark.parametrize(("n", "p"), [(200, 12), (25, 300), (2000, 60)])
@pytest.mark.parametrize("penalty", [1e-5, 0.02, 0.3, 2, 1e300])
def test_each_component_is_stationary(n, p, penalty):
    x = planted(np.random.default_rng(0), n, p, 1)
    result, cov = sparse_pca(x, 4, penalty), np.cov(x.T)
    assert_allclose(result.values, result.scores(x).var(axis=0, ddof=1))
    for u in result.vectors.T:
        slope, used = 2 * cov @ u, u != 0
        assert_allclose(u @ u, 1)
        assert u.max() >= -u.min()
        assert (abs(slope[~used]) <= penalty + 1e-9).all()
        pull = slope[used] - penalty * np.sign(u[used])
        assert_allclose(pull, (pull @ u[used]) * u[used], atol=1e-8)
        away = np.eye(p) - np.outer(u, u)
        cov = away @ cov @ away


def test_no_penalty_gives_the_principal_components():
    x = planted(np.random.default_rng(0), 60, 8, 2)
    for options in {}, {"standardize": True}, {"ddof": 0}:
        sparse, dense = sparse_pca(x, 5, 0, **options), pca(x, 5, **options)
        for field in "values", "vectors", "explained":
            assert_allclose(getattr(sparse, field), getattr(dense, field), atol=1e-9)


def test_a_planted_support_is_found_among_many_variables():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 1000))
    x[:, :5] += 3 * rng.standard_normal((100, 1))
    x[:, 5:10] += 2 * rng.standard_normal((100, 1))
    vectors = sparse_pca(x, 2, [6, 4]).vectors
    assert_array_equal(np.flatnonzero(vectors[:, 0]), range(5))
    assert_array_equal(np.flatnonzero(vectors[:, 1]), range(5, 10))


def test_the_best_point_on_a_circle_is_reached():
    cov, angles = np.array([[3, 1], [1, 2]]), np.linspace(0, np.pi, 20_001)
    grid = np.array([np.cos(angles), np.sin(angles)])
    for penalty in 0.5, 1.5, 1.9, 2.5:
        u = sparse_pca(Gaussian(cov=cov), 1, penalty).vectors[:, 0]
        best = np.max(np.sum(grid * (cov @ grid), axis=0) - penalty * abs(grid).sum(axis=0))
        assert_allclose(u @ cov @ u - penalty * abs(u).sum(), best, atol=1e-6)


def test_explained_variance_is_not_counted_twice():
    x = planted(np.random.default_rng(0), 80, 6, 1)
    result = sparse_pca(x, 3, 3.0)
    assert result.explained.sum() <= pca(x, 3).explained.sum()
    assert result.explained.sum() < result.values.sum() / result.total_variance
    scores = result.scores(x)
    assert_allclose(result.scores(result.reconstruct(scores)), scores, atol=1e-12)


def test_moments_stacks_and_units():
    x = planted(np.random.default_rng(0), 40, 5, 2, batch=(3,))
    expected = sparse_pca(x[1], 2, 1.0).vectors
    assert_allclose(sparse_pca(Moments.from_data(x), 2, 1.0).vectors[1], expected, atol=1e-9)
    assert_allclose(sparse_pca(x[1] * 1e-100, 2, 1e-200).vectors, expected, atol=1e-9)


def test_refusals():
    x = planted(np.random.default_rng(0), 40, 5, 2)
    for arguments, message in [
        ((x, 2, -1), "negative"),
        ((x, 2, [1, 2, 3]), "one number or k = 2"),
        ((x, 2, np.nan), "finite"),
        ((x, 6, 1), "at most 5"),
        ((x[:, [0, 0]], 2, 0), "no variance left after 1"),
    ]:
        with pytest.raises(ValueError, match=message):
            sparse_pca(*arguments)


@pytest.mark.parametrize("penalty", [0.5, 4])
def test_components_of_wide_data_are_stationary(penalty):
    x = np.random.default_rng(0).normal(size=(20, 5000))
    u, centered = sparse_pca(x, 1, penalty).vectors[:, 0], x - x.mean(axis=0)
    slope = 2 * centered.T @ (centered @ u) / 19
    shrunk = slope - slope.clip(-penalty, penalty)
    assert_allclose(u, shrunk / np.linalg.norm(shrunk), atol=1e-10)
