"""Partial correlations of chosen pairs, and the nearest correlation matrix."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import hadamard

from covara import ConvergenceError, NotPositiveDefiniteError, linalg


@pytest.mark.parametrize(("k", "m"), [(0, 5), (1, 2500), (4, 700), (28, 19)])
def test_pairs_against_the_inverse_of_each_block(k, m):
    rng = np.random.default_rng(k)
    data = rng.standard_normal((3, 30, 50)) + rng.standard_normal(50)
    cov = data @ data.mT
    sets = rng.random((m, 30)).argsort()[:, : k + 2]
    inverse = np.linalg.inv(cov[:, sets[:, :, None], sets[:, None]])
    expected = -inverse[..., 0, 1] / np.sqrt(inverse[..., 0, 0] * inverse[..., 1, 1])
    scales = 10 ** rng.uniform(-100, 100, 30)
    for matrices, chosen in (cov, sets), (cov * np.outer(scales, scales), (sets - 30).astype("i1")):
        result = linalg.partial_correlation(matrices, pairs=chosen[:, :2], given=chosen[:, 2:])
        assert_allclose(result, expected, atol=1e-13)


def test_degenerate_sets():
    h = hadamard(8)
    cov = np.cov([h[1] + h[2] + h[3], h[1] + h[2] + h[4], h[1], 2 * h[1], 2 * h[1] + 1, h[5]])
    pairs, given = [[0, 1], [2, 3], [0, 4]], [[2, 3], [0, 5], [2, 5]]
    result = linalg.partial_correlation(cov, pairs=pairs, given=given, on_error="nan")
    assert_allclose(result, [0.5, 1, np.nan])
    with pytest.raises(NotPositiveDefiniteError, match="pair 2 needs it: variable 4 is"):
        linalg.partial_correlation(cov, pairs=pairs, given=given)
    contradictory = [[1, 0.8, 0.8], [0.8, 1, -0.8], [0.8, -0.8, 1]]
    with pytest.raises(NotPositiveDefiniteError, match=r"not positive semidefinite .* pair 0"):
        linalg.partial_correlation(contradictory, pairs=[[0, 1]], given=[2])


@pytest.mark.parametrize("names", [list("abc"), [2001, 2002, 2003]])
def test_pairs_by_name(names):
    cov = pd.DataFrame([[1, 1, 1], [1, 2, 2], [1, 2, 3]], names, names)
    a, b, c = names
    result = linalg.partial_correlation(cov, pairs=[(a, b), (c, 0)], given=[[c], [b]])
    assert_allclose(result, [0.5, 0], atol=1e-15)
    assert linalg.partial_correlation(cov, pairs=[], given=[]).shape == (0,)


@pytest.mark.parametrize(
    ("pairs", "given", "error", "message"),
    [
        ([[0, 1], [0, 4]], [2], ValueError, "pairs has position 4 in row 1"),
        ([[0, 1]], [-5], ValueError, "given has position -5 in row 0"),
        ([[0, 1], [3, -1]], [2], ValueError, "variable 3 twice in row 1"),
        ([[0, 1], [0, 2]], [2], ValueError, r"own pair, \(0, 2\), in row 1"),
        ([[0, 1], [0, 1]], [[2], [2, 3]], ValueError, "one length"),
        ([[0, 1]], [[2], [3]], ValueError, r"given must have shape \(1, k\)"),
        ([0, 1], [2], ValueError, r"pairs must have shape \(m, 2\)"),
        ([[0, 1.5]], [2], TypeError, "integer positions"),
        ([[0, 1]], [False, True], TypeError, "integer positions"),
        ([[0, 1]], None, TypeError, "go together"),
    ],
)
def test_bad_sets(pairs, given, error, message):
    with pytest.raises(error, match=message):
        linalg.partial_correlation(np.eye(4), pairs=pairs, given=given, on_error="nan")


def test_highams_example():
    a = 2 * np.eye(4) - np.eye(4, k=1) - np.eye(4, k=-1)
    upper = linalg.nearest_correlation(a)[np.triu_indices(4, 1)]
    assert_allclose(upper, [-0.8084, 0.1916, 0.1068, -0.6562, 0.1916, -0.8084], atol=5e-5)


@pytest.mark.parametrize(("p", "count"), [(2, 9), (3, 40), (10, 9), (60, 1)])
@pytest.mark.parametrize("size", [0.2, 1, 30, 1e4])
@pytest.mark.parametrize("floor", [0, 0.1])
def test_the_nearest_correlation_meets_the_conditions_for_a_minimum(p, count, size, floor):
    a = np.random.default_rng(p).uniform(-size, size, (count, p, p))
    a = a + a.mT
    nearest = linalg.nearest_correlation(a, min_eigenvalue=floor)
    assert_array_equal(nearest, nearest.mT)
    assert_array_equal(nearest.diagonal(0, 1, 2), 1)
    excess = nearest - floor * np.eye(p)
    assert np.linalg.eigvalsh(excess).min() > -1e-13
    # With some diagonal, the change is semidefinite and orthogonal to the answer.
    change = (nearest - a) * (1 - np.eye(p))
    change -= np.eye(p) * (change * excess).sum(-1, keepdims=True) / (1 - floor)
    allowed = 1e-13 * p * p * max(1, size) ** 2
    assert np.abs(change @ excess).max() < allowed
    assert np.linalg.eigvalsh(change).min() > -allowed


def test_a_correlation_matrix_is_its_own_nearest():
    for rows in 3, 50:
        valid = np.corrcoef(np.random.default_rng(0).standard_normal((12, rows)))
        valid = np.where(np.eye(12), 1, (valid + valid.T) / 2)
        assert_array_equal(linalg.nearest_correlation(valid), valid)


@pytest.mark.parametrize("size", [1e14, 1e300])
def test_huge_entries_get_no_unconverged_answer(size):
    a = np.random.default_rng(0).uniform(-size, size, (6, 6))
    with pytest.raises(ConvergenceError, match="unit variances"):
        linalg.nearest_correlation(a + a.T)
