import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import NotPositiveDefiniteError, linalg
from support import EPS, covariances


def with_values(rng, values):
    vectors = np.linalg.qr(rng.standard_normal((len(values),) * 2))[0]
    return vectors * values @ vectors.T


def tridiagonal(diagonal, off):
    return np.diag(diagonal) + np.diag(off, 1) + np.diag(off, -1)


def hard_matrices(p):
    rng, steps = np.random.default_rng(p), np.arange(p)
    noise = rng.standard_normal((p, p))
    grades = np.geomspace(1, 1e-100, p)
    glue = np.where(steps[1:] % 7 == 0, 1e-9, 1.0)
    matrices = [
        noise + noise.T,
        (noise + noise.T) * (1 - np.eye(p)),
        np.zeros((p, p)),
        np.eye(p),
        np.ones((p, p)),
        np.eye(p)[::-1],
        np.diag(noise[0]),
        with_values(rng, np.ones(p)),
        with_values(rng, steps // 3 - 1.0),
        with_values(rng, 1 + 1e-14 * steps),
        with_values(rng, (steps % 2) + 1e-9 * noise[0]),
        with_values(rng, np.geomspace(1, 1e-30, p)),
        covariances(rng, p) * np.outer(grades, grades),
        covariances(rng, p) * np.outer(grades[::-1], grades[::-1]),
        covariances(rng, p) * np.outer(*[rng.permutation(grades) ** 0.1] * 2),
        tridiagonal(np.abs(steps - (p - 1) / 2), np.ones(p - 1)),
        tridiagonal(np.abs(steps % 7 - 3.0), glue),
        tridiagonal(np.zeros(p), np.ones(p - 1)),
        tridiagonal(np.zeros(p), grades[1:] ** 0.3),
        tridiagonal(np.zeros(p), grades[:0:-1] ** 0.3),
        tridiagonal(np.ones(p), np.full(p - 1, 1e-170)),
        tridiagonal(np.full(p, 2.0), np.full(p - 1, -1.0)),
    ]
    return np.array(matrices)


def assert_decomposes(a, values, vectors):
    p = a.shape[-1]
    allowed = 8 * p * EPS
    size = np.linalg.norm(a, 2, axis=(-2, -1))[..., None]
    assert (np.diff(values) >= 0).all()
    assert (np.abs(a @ vectors - vectors * values[..., None, :]).max(-1) <= allowed * size).all()
    assert np.abs(vectors.mT @ vectors - np.eye(p)).max() <= allowed
    assert (vectors.max(-2) >= -vectors.min(-2) * (1 - 1e-6)).all()


@pytest.mark.parametrize("p", [1, 2, 3, 4, 5, 8, 13, 21, 40, 64, 131])
@pytest.mark.parametrize("scale", [1, 1e-150, 1e150])
def test_hard_matrices_in_stacks_and_alone(p, scale):
    stack = hard_matrices(p)
    expected = np.linalg.eigvalsh(stack)
    allowed = 8 * p * EPS * np.abs(expected).max(-1, keepdims=True)
    alone = [linalg.eigh(matrix) for matrix in stack * scale]
    for values, vectors in linalg.eigh(stack * scale), map(np.array, zip(*alone, strict=True)):
        assert_decomposes(stack, values / scale, vectors)
    for values in linalg.eigvalsh(stack * scale), [linalg.eigvalsh(a) for a in stack * scale]:
        assert (np.abs(np.divide(values, scale) - expected) <= allowed).all()


def test_a_large_matrix_on_one_and_two_threads():
    noise = np.random.default_rng(0).standard_normal((700, 700))
    results = []
    for threads in 1, 2:
        with covara.threads(threads):
            results.append(linalg.eigh(noise + noise.T))
    assert_decomposes(noise + noise.T, *results[0])
    assert_array_equal(results[0].eigenvectors, results[1].eigenvectors)


@pytest.mark.parametrize("p", [4, 150])
def test_a_diagonal_matrix_is_exact(p):
    diagonal = np.geomspace(1e-100, 1e100, p)
    values, vectors = linalg.eigh(np.diag(diagonal[::-1]))
    assert_array_equal(values, diagonal)
    assert_array_equal(vectors, np.eye(p)[::-1])


def test_a_result_does_not_depend_on_its_neighbours():
    stack = hard_matrices(7)
    for matrix, *results in zip(stack, *linalg.eigh(stack), strict=True):
        for alone, stacked in zip(linalg.eigh(matrix), results, strict=True):
            assert_array_equal(alone, stacked)


@pytest.mark.parametrize("p", [8, 11, 33, 56])
def test_sweeps_of_right_angles_keep_their_accuracy_in_any_order(p):
    # A zero diagonal makes cosines vanish, and with them the scales of fast rotations.
    rng = np.random.default_rng(p)
    links = [*10 ** rng.uniform(-35, 0, (200, p - 1)), *rng.integers(3, size=(40, p - 1))]
    stack = np.array([tridiagonal(np.zeros(p), off) for off in links])
    results, order = linalg.eigh(stack), rng.permutation(len(stack))
    assert_decomposes(stack, *results)
    for shuffled, result in zip(linalg.eigh(stack[order]), results, strict=True):
        assert_array_equal(shuffled, result[order])


def test_noise_beside_a_zero_diagonal_is_not_asymmetry():
    assert_allclose(linalg.eigvalsh([[0, 1, 1e-17], [1, 0, 0], [0, 0, 0]]), [-1, 0, 1], atol=1e-15)
    with pytest.raises(ValueError, match="not symmetric"):
        linalg.eigvalsh([[1e20, 0, 0], [0, 1e-20, 1e-21], [0, 0, 1e-20]])


def test_overflow_is_an_error():
    with pytest.raises(ValueError, match="range of float64"):
        linalg.eigvalsh(np.full((3, 3), 1e308))
    with pytest.raises(ValueError, match="range of float64"):
        linalg.power(1e200 * np.eye(2), 2)


@pytest.mark.parametrize(
    ("p", "rank", "count"), [(1, 1, 3), (3, 0, 2), (4, 2, 30), (9, 9, 20), (20, 7, 9), (150, 60, 1)]
)
def test_functions_of_the_spectrum(p, rank, count):
    rng = np.random.default_rng(p)
    vectors = np.linalg.qr(rng.standard_normal((count, p, p)))[0][..., :rank]
    values = np.geomspace(50, 0.1, rank)

    def build(weights):
        return vectors * weights @ vectors.mT

    cov = build(values)
    assert_allclose(linalg.pinv(cov), build(1 / values), atol=1e-10)
    assert_allclose(linalg.projector(cov), build(1), atol=1e-11)
    for t in 0.5, -0.5, 1, 1.7:
        result = linalg.power(cov, t)
        assert_allclose(result, build(values**t), atol=1e-10)
        assert_array_equal(result, result.mT)
    for k in 0, p // 3, p:
        assert_allclose(linalg.low_rank(cov, k), build(values * (np.arange(rank) < k)), atol=1e-11)


@pytest.mark.parametrize("rank", [6, 4])
@pytest.mark.parametrize("t", [-1, -0.5, 0.5])
def test_powers_keep_variables_in_tiny_units(rank, t):
    rng = np.random.default_rng(rank)
    loadings = rng.standard_normal((6, rank)) * 2.0 ** np.array(
        [[30], [-30], [0], [12], [-20], [3]]
    )
    with mpmath.workdps(120):
        exact = mpmath.matrix(loadings.tolist())
        values, vectors = mpmath.eigsy(exact * exact.T)
        weights = [value**t if i >= 6 - rank else 0 for i, value in enumerate(values)]
        expected = np.array((vectors * mpmath.diag(weights) * vectors.T).tolist(), float)
    roots = np.sqrt(np.diag(expected))
    error = (linalg.power(loadings @ loadings.T, t) - expected) / np.outer(roots, roots)
    assert np.abs(error).max() < 1e-9


@pytest.mark.parametrize("t", [-1, -0.5, 0.5])
def test_powers_at_the_most_extreme_units(t):
    units = 10.0 ** np.array([-140, 140, 0, -60, 75])
    cov = covariances(np.random.default_rng(0), 5) * np.outer(units, units)
    with mpmath.workdps(700):
        values, vectors = mpmath.eigsy(mpmath.matrix(cov.tolist()))
        weights = mpmath.diag([value**t for value in values])
        expected = np.array((vectors * weights * vectors.T).tolist(), float)
    roots = np.sqrt(np.diag(expected))
    assert np.abs((linalg.power(cov, t) - expected) / np.outer(roots, roots)).max() < 1e-12


@pytest.mark.parametrize(("p", "rank"), [(4, 2), (9, 5), (14, 14), (40, 27)])
def test_a_root_squares_back_in_every_variables_own_units(p, rank):
    rng = np.random.default_rng(p)
    loadings = rng.standard_normal((100, p, rank)) * 10 ** rng.uniform(-9, 9, (100, p, 1))
    cov, deviations = loadings @ loadings.mT, np.linalg.norm(loadings, axis=-1)
    root = linalg.power(cov, 0.5)
    error = (root @ root - cov) / deviations[:, None] / deviations[..., None]
    assert np.abs(error).max() < 1e-7


@pytest.mark.parametrize(("p", "count"), [(3, 41), (30, 11), (120, 4)])
def test_pinv_of_definite_singular_and_bad_matrices_together(p, count):
    rng = np.random.default_rng(p)
    stack = covariances(rng, p, (count,))
    loadings = rng.standard_normal((p, p // 2))
    stack[1::3] = loadings @ loadings.T
    expected = np.linalg.pinv(stack, rtol=1e-10, hermitian=True)
    stack[2, 0, 0] = expected[2] = np.nan
    result = linalg.pinv(stack, on_error="nan")
    assert_allclose(result, expected, atol=1e-10)
    assert_array_equal(result[::3], linalg.precision(stack, on_error="nan")[::3])
    with pytest.raises(ValueError, match="at index 2 has NaN"):
        linalg.pinv(stack)


@pytest.mark.parametrize("p", [2, 3, 12])
@pytest.mark.parametrize("scale", [1e-309, 1e-315])
def test_subnormal_matrices_do_not_fail_their_stack(p, scale):
    cov = covariances(np.random.default_rng(p), p, (50,))
    stack = np.concatenate([(cov + cov.mT) * scale, cov])
    assert_allclose(linalg.pinv(stack, on_error="nan")[50:], np.linalg.inv(cov), atol=1e-9)
    roots = linalg.power(stack, 0.5)[:50] / np.sqrt(scale)
    assert_allclose(roots @ roots, cov + cov.mT, atol=1e-5)


def test_an_eigenvalue_that_overflows_is_not_taken_for_zero():
    for function in (linalg.projector, linalg.pinv):
        with pytest.raises(ValueError, match="beyond the range"):
            function(np.full((2, 2), 1e308))


def test_projector_of_a_definite_matrix_in_mixed_units():
    assert_array_equal(linalg.projector([[2e-18, 1], [1, 3e18]]), np.eye(2))


def test_pinv_does_not_drop_a_small_variance():
    assert_allclose(linalg.pinv(np.diag([1e12, 0, 1e-12])), np.diag([1e-12, 0, 1e12]))
    duplicated = np.array([[1e18, 1e18, 0.5], [1e18, 1e18, 0.5], [0.5, 0.5, 1e-18]])
    with pytest.raises(ValueError, match="scales differ too much"):
        linalg.pinv(duplicated)


@pytest.mark.parametrize(
    "function", [linalg.pinv, linalg.projector, lambda a: linalg.low_rank(a, 1)]
)
def test_indefinite_matrices_are_refused(function):
    with pytest.raises(NotPositiveDefiniteError, match="at index 1 is not positive semidefinite"):
        function([np.eye(2), np.diag([1, -1e-30])])
