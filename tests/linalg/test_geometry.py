"""Logarithms, exponentials, generalised eigenpairs, distances and geometric means."""

import mpmath
import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import NotPositiveDefiniteError, linalg

# Eight lanes, sixteen with a short last group, eight again, and one matrix at a time.
every_engine = pytest.mark.parametrize(
    ("p", "count"), [(1, 20), (3, 5), (2, 41), (7, 27), (22, 17), (30, 9), (13, 1), (100, 2)]
)


def sample(p, count, seed=0):
    data = np.random.default_rng(seed).standard_normal((count, p, 2 * p + 2))
    return data @ data.mT


def of_values(function, a):
    values, vectors = np.linalg.eigh(a)
    return vectors * function(values)[..., None, :] @ vectors.mT


def conditioned(p, digits, seed):
    vectors = np.linalg.qr(np.random.default_rng(seed).standard_normal((p, p)))[0]
    cov = vectors * np.logspace(0, -digits, p) @ vectors.T
    return (cov + cov.T) / 2


def in_units(cov, digits, seed):
    scales = 10 ** np.random.default_rng(seed).uniform(-digits, digits, cov.shape[-1])
    return cov * np.outer(scales, scales)


def exact_log(a, b):
    """log(L⁻¹ a L⁻ᵀ) for b = L Lᵀ."""
    with mpmath.workdps(200):
        inverse = mpmath.cholesky(mpmath.matrix(b), tol=0) ** -1
        values, vectors = mpmath.eigsy(inverse * mpmath.matrix(a) * inverse.T)
        result = vectors * mpmath.diag([mpmath.log(value) for value in values]) * vectors.T
        return np.array(result.tolist(), dtype=float)


@every_engine
def test_log_and_exp(p, count):
    cov = sample(p, count)
    logs = linalg.log(cov)
    assert_array_equal(logs, logs.mT)
    assert_allclose(logs, of_values(np.log, cov), atol=1e-12)
    assert_allclose(linalg.exp(logs), cov, atol=1e-12 * cov.max())
    assert_allclose(linalg.exp(-logs[0]), scipy.linalg.expm(-logs[0]), atol=1e-12)


def test_exp_refuses_overflow():
    with pytest.raises(ValueError, match=r"a at index 1 .*range of float64"):
        linalg.exp([np.eye(2), 710 * np.eye(2)])


@every_engine
@pytest.mark.parametrize("shared", [False, True])
def test_generalised_eigenpairs_and_distances(p, count, shared):
    a, b = sample(p, count), sample(p, 1 if shared else count, seed=1)
    pairs = list(zip(*np.broadcast_arrays(a, b), strict=True))
    expected = np.array([scipy.linalg.eigvalsh(*pair) for pair in pairs])
    assert_allclose(linalg.distance(a, b), np.linalg.norm(np.log(expected), axis=1), rtol=1e-11)
    assert_allclose(linalg.distance(b, a), linalg.distance(a, b), rtol=1e-11)
    assert linalg.distance(a, a).max() < 1e-13

    indefinite = a - 2 * b
    values, vectors = linalg.eigh(indefinite, b)
    assert_allclose(values, expected - 2, atol=1e-11)
    assert_allclose(linalg.eigvalsh(indefinite, b), values, atol=1e-11)
    assert_allclose(vectors.mT @ b @ vectors, [np.eye(p)] * count, atol=1e-12)
    assert_allclose(indefinite @ vectors, b @ vectors * values[:, None], atol=1e-10)
    assert (vectors.max(1) >= -vectors.min(1)).all()


def test_triangles_and_sizes():
    a, b = sample(3, 2)
    assert_allclose(linalg.eigvalsh(np.triu(a), np.triu(b), UPLO="U"), linalg.eigvalsh(a, b))
    assert_array_equal(linalg.eigvalsh(np.tril(a), "L"), linalg.eigvalsh(a))
    for function in linalg.eigh, linalg.distance:
        with pytest.raises(ValueError, match=r"b must have shape \(\.\.\., 3, 3\)"):
            function(a, np.eye(2))
        with pytest.raises(NotPositiveDefiniteError, match="b at index 1 is singular"):
            function(a, [b, np.ones((3, 3))])


@pytest.mark.parametrize("count", [1, 9])
@pytest.mark.parametrize("digits", [2, 5, 20])
def test_units_cost_no_digits(count, digits):
    a, b = (in_units(cov, digits, seed) for seed, cov in enumerate(sample(6, 2)))
    assert_allclose(linalg.log([a] * count)[0], exact_log(a, np.eye(6)), atol=1e-10)
    assert_allclose(linalg.distance([a] * count, b), np.linalg.norm(exact_log(a, b)), rtol=1e-11)
    a, b = sample(6, 2)
    scaled = in_units(a, digits, 0), in_units(b, digits, 0)
    assert_allclose(linalg.distance(*scaled), linalg.distance(a, b), rtol=1e-13)
    assert_allclose(linalg.eigvalsh(*scaled), linalg.eigvalsh(a, b), rtol=1e-12)


@pytest.mark.parametrize("digits", [4, 8, 12])
def test_distance_of_ill_conditioned_matrices(digits):
    a, b = conditioned(6, digits, 0), conditioned(6, digits, 1)
    expected = np.linalg.norm(exact_log(a, b))
    assert_allclose(linalg.distance(a, b), expected, rtol=0, atol=10.0 ** (digits - 14))


def test_extreme_scales():
    a, b = sample(3, 2)
    gaps = np.log(scipy.linalg.eigvalsh(a, b)) + 580 * np.log(10)
    assert_allclose(linalg.distance(a * 1e290, b * 1e-290), np.linalg.norm(gaps))
    assert_allclose(linalg.log(np.diag([1e-200, 1e200])), np.diag(np.log([1e-200, 1e200])))
    assert_allclose(linalg.geometric_mean([a * 1e290, b * 1e-290]), linalg.geometric_mean([a, b]))


@every_engine
def test_the_logarithms_about_the_mean_sum_to_zero(p, count):
    stack, weights = sample(p, count), np.random.default_rng(0).random(count)
    mean = linalg.geometric_mean(stack, weights)
    assert_array_equal(mean, mean.T)
    whitener = of_values(lambda values: values**-0.5, mean)
    logs = of_values(np.log, whitener @ stack @ whitener)
    assert np.linalg.norm(np.average(logs, 0, weights)) < 1e-10


def test_the_mean_of_two_lies_on_their_geodesic():
    a, b = sample(4, 2)
    shares = np.array([0, 0.1, 0.5, 1])
    expected = [a @ scipy.linalg.fractional_matrix_power(np.linalg.solve(a, b), t) for t in shares]
    weights = 1e308 * np.stack([1 - shares, shares], axis=1)
    assert_allclose(linalg.geometric_mean([a, b], weights), expected, atol=1e-9)


@pytest.mark.parametrize(
    ("stack", "accuracy"),
    [
        ([conditioned(5, 6, seed) for seed in range(4)], 1e-9),
        ([conditioned(5, 12, seed) for seed in range(3)], 1e-3),
        ([in_units(cov, 8, seed) for seed, cov in enumerate(sample(5, 3))], 1e-8),
        ([in_units(cov, 30, 0) for cov in sample(5, 3)], 1e-10),
        (linalg.congruence(conditioned(5, 5, 0), sample(5, 4)), 1e-4),
    ],
)
def test_means_of_ill_conditioned_matrices(stack, accuracy):
    mean = linalg.geometric_mean(stack)
    assert np.linalg.norm(np.mean([exact_log(cov, mean) for cov in stack], 0)) < accuracy


def test_means_do_not_depend_on_threads():
    for stack in sample(9, 600), sample(3, 600).reshape(60, 10, 3, 3):
        with covara.threads(1):
            expected = linalg.geometric_mean(stack)
        with covara.threads(3):
            assert_array_equal(linalg.geometric_mean(stack), expected)


def test_a_matrix_of_zero_weight_is_ignored():
    stack = sample(3, 4)
    expected = linalg.geometric_mean(stack[[0, 3]])
    stack[1], stack[2] = np.nan, 1
    assert_array_equal(linalg.geometric_mean(stack, [True, False, False, True]), expected)
    weights = [[1, 0, 0, 1], [1, 0, 1, 1]]
    with pytest.raises(NotPositiveDefiniteError, match="stack at index 2 is singular"):
        linalg.geometric_mean(stack, weights)
    means = linalg.geometric_mean(stack, weights, on_error="nan")
    assert_array_equal(means, [expected, expected * np.nan])


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -2, 1], r"not be negative, but is -2.0 at index 1"),
        ([[1, 1, 1], [1, 1, np.nan]], r"finite, but is nan at index \(1, 2\)"),
        ([0, 0, 0], "weights are all zero"),
        ([[1, 0, 0], [0, 0, 0]], "weights at index 1 are all zero"),
        ([1], r"shape \(\.\.\., 3\)"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        linalg.geometric_mean(sample(2, 3), weights)


@pytest.mark.parametrize("shape", [(2, 2), (0, 2, 2)])
def test_a_mean_needs_a_stack(shape):
    with pytest.raises(ValueError, match="n > 0"):
        linalg.geometric_mean(np.ones(shape))


def test_frames_are_matched_by_name():
    a, b = sample(3, 2)
    first, second = (pd.DataFrame(cov, list("xyz"), list("xyz")) for cov in (a, b))
    second = second.loc[list("yxz"), list("zxy")]
    assert_allclose(linalg.distance(first, second), linalg.distance(a, b))
    assert_allclose(linalg.eigh(first, [second])[1][0], linalg.eigh(a, b)[1])
    assert_allclose(linalg.geometric_mean([first, second]), linalg.geometric_mean([a, b]))
