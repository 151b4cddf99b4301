from itertools import permutations

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import lapack

import covara
from covara import NotPositiveDefiniteError, linalg
from support import EPS, covariances


@pytest.fixture(params=[*range(1, 25), 33, 70, 190] * 2)
def problem(request):
    """A stack, units for its variables, and the positions of a block and of the rest."""
    p, rng = request.param, np.random.default_rng(request.param_index)
    batch = [(), (3,), (2, 5)][rng.integers(3)] if p < 100 else ()
    block = rng.permutation(p)[: rng.integers(p + 1)]
    rest = np.setdiff1d(np.arange(p), block)
    return covariances(rng, p, batch), 10 ** rng.uniform(-9, 9, p), block, rest


def part(matrices, rows, columns):
    return matrices[..., rows[:, None], columns]


def test_blocks_of_the_inverse_in_any_units(problem):
    cov, units, a, b = problem
    outer, inverse = np.outer(units, units), np.linalg.inv(cov)
    whole = linalg.precision(cov * outer)
    assert_array_equal(whole, whole.mT)
    assert_allclose(whole * outer, inverse, atol=1e-10)
    blocks = linalg.block_precision(cov * outer, a)
    for which, place in {"aa": (a, a), "ab": (a, b), "bb": (b, b)}.items():
        for result in getattr(blocks, which), linalg.block_precision(cov * outer, a, which):
            assert_allclose(result * part(outer, *place), part(inverse, *place), atol=1e-10)


def test_regression_in_any_units(problem):
    cov, units, b, a = problem
    outer = np.outer(units, units)
    expected = np.linalg.solve(part(cov, b, b), part(cov, b, a)).mT
    coefficients, residual = linalg.regression(cov * outer, b)
    assert_allclose(coefficients * units[b] / units[a, None], expected, atol=1e-11)
    left = part(cov, a, a) - expected @ part(cov, b, a)
    assert_allclose(residual / part(outer, a, a), left, atol=1e-12)
    assert_array_equal(residual, linalg.schur_complement(cov * outer, b))
    assert_array_equal(residual, residual.mT)


@pytest.mark.parametrize("p", [2, 3, 4])
@pytest.mark.parametrize("order", "CF")
def test_every_block_of_tiny_matrices(p, order):
    cov = covariances(np.random.default_rng(p), p, (19,))
    cov = np.asarray(cov + cov.mT, order=order)
    inverse = np.linalg.inv(cov)
    assert_allclose(linalg.precision(cov), inverse, atol=1e-12)
    for count in range(1, p):
        for given in map(np.array, permutations(range(p), count)):
            rest = np.setdiff1d(np.arange(p), given)
            slopes = np.linalg.solve(part(cov, given, given), part(cov, given, rest)).mT
            residual = np.linalg.inv(part(inverse, rest, rest))
            assert_allclose(linalg.schur_complement(cov, given), residual, atol=1e-12)
            for ours, theirs in zip(linalg.regression(cov, given), (slopes, residual), strict=True):
                assert_allclose(ours, theirs, atol=1e-12)


def test_block_identities(problem):
    cov, _, b, a = problem
    slopes, residual = linalg.regression(cov, b)
    aa, ab, bb = linalg.block_precision(cov, a)
    given_block = part(cov, np.sort(b), np.sort(b))
    slopes = slopes[..., np.argsort(b)]
    assert_allclose(aa, linalg.precision(residual), atol=1e-10)
    assert_allclose(ab, -aa @ slopes, atol=1e-10)
    assert_allclose(bb, linalg.precision(given_block) + slopes.mT @ aa @ slopes, atol=1e-10)
    split = linalg.logdet(given_block) + linalg.logdet(residual)
    assert_allclose(linalg.logdet(cov), split, atol=1e-10)


@pytest.mark.parametrize(
    ("p", "given_count", "rank"), [(3, 2, 1), (6, 4, 2), (12, 7, 4), (30, 20, 11), (260, 200, 120)]
)
def test_singular_given_block(p, given_count, rank):
    rng = np.random.default_rng(p)
    loadings = rng.standard_normal((20 if p < 100 else 1, p, rank + 2))
    loadings[:, :given_count, rank:] = 0
    loadings /= np.linalg.norm(loadings, axis=-1, keepdims=True)
    cov, units = loadings @ loadings.mT, 10 ** rng.uniform(-9, 9, p)
    b, a = rng.permutation(given_count), np.arange(given_count, p)
    slopes, residual = linalg.regression(cov * np.outer(units, units), b)
    expected = part(cov, a, b) @ np.linalg.pinv(part(cov, b, b), rtol=1e-12, hermitian=True)
    assert_allclose(slopes * units[b] / units[a, None], expected, atol=1e-9)
    free = loadings[:, a, rank:]
    assert_allclose(residual / np.outer(units[a], units[a]), free @ free.mT, atol=1e-10)


@pytest.mark.parametrize(("p", "rank"), [(4, 2), (3, 1), (12, 5), (40, 25)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_determined_variables_keep_exactly_no_variance(p, rank, dtype):
    loadings = np.random.default_rng(0).standard_normal((2000 // p, p, rank)).astype(dtype)
    cov = loadings @ loadings.mT
    # Rounding to float32 makes a few of the given blocks singular, and then variance is left.
    regular = linalg.rank(cov[:, :rank, :rank], rtol=16 * p * np.finfo(dtype).eps) == rank
    assert regular.mean() > 0.4
    assert not linalg.schur_complement(cov, range(rank))[regular].any()


def test_a_constant_is_a_valid_given_or_kept_variable():
    cov = [[2, 0, 1], [0, 0, 0], [1, 0, 1]]
    assert_allclose(linalg.regression(cov, [1, 2]).coefficients, [[0, 1]])
    assert_allclose(linalg.schur_complement(cov, [2]), [[1, 0], [0, 0]])


@pytest.mark.parametrize(
    ("cov", "chosen"),
    [
        ([[1, 2], [2, 1]], [0]),
        ([[1, 2, 0], [2, 1, 0], [0, 0, 1]], [0, 1]),
        ([[1, 1, 0.5], [1, 1, -0.5], [0.5, -0.5, 1]], [0, 1]),
        ([[0, 1], [1, 5]], [0]),
        ([[1, 1, 0], [1, 1, 0.5], [0, 0.5, 1]], [0]),
    ],
)
def test_conditioning_refuses_what_is_not_a_covariance(cov, chosen):
    with pytest.raises(NotPositiveDefiniteError, match="not positive semidefinite"):
        linalg.schur_complement(cov, chosen)


def test_ways_to_choose_variables():
    cov = covariances(np.random.default_rng(0), 4)
    expected = linalg.schur_complement(cov, [1, 3])
    frame = pd.DataFrame(cov, columns=list("abcd"))
    for chosen in (-3, -1), slice(1, None, 2), np.array([1, 3]), {3, 1}, [False, True] * 2:
        assert_array_equal(linalg.schur_complement(cov, chosen), expected)
    assert_array_equal(linalg.schur_complement(frame, ["b", "d"]), expected)
    for chosen, message in ([4], "out of range"), ([1, -3], "twice"), (["b"], "unknown name"):
        with pytest.raises(ValueError, match=message):
            linalg.schur_complement(cov, chosen)
    with pytest.raises(TypeError, match="integer positions"):
        linalg.schur_complement(cov, [0.5])


@pytest.mark.parametrize("condition", [1, 1e3, 1e6, 1e9, 1e12])
@pytest.mark.parametrize(("p", "count"), [(4, 40), (10, 16), (26, 1)])
def test_accuracy_is_lapacks(p, count, condition):
    cov = covariances(np.random.default_rng(p), p, (count,), condition)
    with mpmath.workdps(40):
        exact = np.array([(mpmath.matrix(matrix.tolist()) ** -1).tolist() for matrix in cov], float)
    potri = np.array([lapack.dpotri(lapack.dpotrf(matrix)[0])[0] for matrix in cov])

    def error(inverse):
        return np.mean(np.abs(np.triu(inverse - exact)).max((1, 2)) / np.abs(exact).max((1, 2)))

    # One matrix's error varies much more than the mean of many.
    allowed = max(error(potri), error(np.linalg.inv(cov)), EPS) * (1.5 if count > 1 else 4)
    assert error(linalg.precision(cov)) <= allowed


@pytest.mark.parametrize("p", [700, 1400, 1540])
def test_large_residuals_on_one_and_two_threads(p):
    rng = np.random.default_rng(p)
    loadings, probe = rng.standard_normal((p, 40)), rng.standard_normal((p, 3))
    cov = loadings @ loadings.T / p + np.diag(rng.uniform(1, 2, p))
    results = []
    for threads in 1, 2:
        with covara.threads(threads):
            results.append((linalg.precision(cov), *linalg.regression(cov, range(0, p, 2))))
    inverse, slopes, residual = results[0]
    assert_allclose(inverse @ (cov @ probe), probe, atol=1e-12)
    assert_allclose(slopes @ cov[::2, ::2], cov[1::2, ::2], atol=1e-13)
    assert_allclose(residual @ inverse[1::2, 1::2], np.eye(p // 2), atol=1e-12)
    for one, two in zip(*results, strict=True):
        assert_array_equal(one, two)
