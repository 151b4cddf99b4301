"""Noise that only shows in a combination of many variables."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_triangular

from covara import Gaussian, linalg


def with_null_contrast(p, count):
    """Covariances of highly correlated variables, of which one contrast of all is constant."""
    rng = np.random.default_rng(p)
    contrast = np.resize([1, -1], p) / np.sqrt(p)
    roots = rng.standard_normal((count, p, 2 * p)) * 0.3 / np.sqrt(2 * p)
    roots[..., 0] = 1
    roots -= contrast[:, None] * (contrast @ roots)[:, None]
    return roots @ roots.mT


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("p", "count"), [(60, 40), (300, 10)])
def test_a_constant_contrast_of_many_variables_is_singular(p, count, dtype):
    stack = with_null_contrast(p, count).astype(dtype)
    assert (linalg.rank(stack) == p - 1).all()
    for verb in linalg.precision, linalg.logdet:
        assert np.isnan(verb(stack, on_error="nan")).all()
        assert all(np.isnan(verb(matrix, on_error="nan")).all() for matrix in stack)


@pytest.mark.parametrize(("dtype", "jitter"), [(np.float64, 1e-13), (np.float32, 2e-6)])
def test_a_contrast_above_the_noise_is_inverted(dtype, jitter):
    stack = (with_null_contrast(60, 16) + jitter * np.eye(60)).astype(dtype)
    for cov in stack, stack[0]:
        assert np.all(linalg.rank(cov) == 60)
        assert_allclose(np.linalg.eigvalsh(linalg.precision(cov))[..., -1], 1 / jitter, rtol=0.1)


@pytest.mark.parametrize("nugget", [0, 1e-10, 1e-8, 1e-6])
def test_a_posterior_far_below_its_prior_is_a_covariance(nugget):
    rng = np.random.default_rng(0)
    for _ in range(20):
        t = np.r_[rng.uniform(0, 10, 30), np.linspace(0, 10, 40)]
        prior = np.exp(-((t[:, None] - t) ** 2) / (2 * rng.uniform(1, 3) ** 2))
        prior[:30, :30] += nugget * np.eye(30)
        posterior = Gaussian(cov=linalg.schur_complement(prior, range(30))).cov
        if nugget:
            factor = np.linalg.cholesky(prior[:30, :30])
            explained = solve_triangular(factor, prior[:30, 30:], lower=True)
            expected = prior[30:, 30:] - explained.T @ explained
            assert_allclose(posterior, expected, atol=1e-4 * expected.max())


def test_a_small_complement_that_is_really_indefinite_is_left_as_it_is():
    left = 1e-8 * np.array([[1, 2], [2, 1]])
    cov = np.ones((3, 3))
    cov[1:, 1:] += left
    assert_allclose(linalg.schur_complement(cov, [0]), left, rtol=1e-6)
