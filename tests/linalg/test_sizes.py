"""Every size around a change of tiles, engine or blocking, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import linalg
from support import covariances

SMALL = [(p, count) for p in range(1, 37) for count in (1, 19)]
LARGE = [(p, 1) for p in (47, 49, 97, 191, 192, 193, 199, 257, 391)]


@pytest.mark.parametrize("asymmetry", [0, 1e-9])
@pytest.mark.parametrize(("p", "count"), SMALL + LARGE)
def test_every_verb(p, count, asymmetry):
    rng = np.random.default_rng(p)
    cov, v = covariances(rng, p, (count,), condition=10), rng.standard_normal((count, p))
    noise = asymmetry * rng.standard_normal(cov.shape)
    given, inverse, half = cov + (noise - noise.mT), np.linalg.inv(cov), p // 2
    roots = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
    symmetric = [
        (linalg.precision(given), inverse),
        (linalg.schur_complement(given, range(half)), np.linalg.inv(inverse[:, half:, half:])),
        (linalg.block_precision(given, range(p)[::-2], "aa"), inverse[:, ::-2, ::-2]),
        (linalg.correlation(given), cov / roots[:, None] / roots[..., None]),
        (linalg.precision_update(given, v), np.linalg.inv(inverse + v[:, None] * v[..., None])),
    ]
    for result, expected in symmetric:
        assert_allclose(result, expected, atol=1e-11)
        assert_array_equal(result, result.mT)
    assert_allclose(linalg.cholesky(given), np.linalg.cholesky(cov), atol=1e-12)
    assert_allclose(linalg.solve(given, v), (inverse @ v[..., None])[..., 0], atol=1e-11)


@pytest.mark.parametrize("function", [linalg.cholesky, linalg.correlation])
@pytest.mark.parametrize("value", [0.5, np.nan])
@pytest.mark.parametrize(("p", "count"), [(9, 1), (13, 16), (19, 16), (27, 1)])
def test_no_entry_escapes_the_checks(function, value, p, count):
    for i, j in np.argwhere(~np.eye(p, dtype=bool)):
        cov = np.tile(np.eye(p), (count, 1, 1))
        cov[-1, i, j] = value
        assert np.isnan(function(cov, on_error="nan")[-1]).all(), (i, j)


@pytest.mark.parametrize("p", [2, 9, 20, 201])
@pytest.mark.parametrize("points", [4, 65, 217, 9001])
def test_points_that_share_matrices(p, points):
    rng = np.random.default_rng(p)
    cov, x = covariances(rng, p, (2, 1)), rng.standard_normal((2, points, p))
    expected = x @ np.linalg.inv(cov[:, 0])
    x[1, -1, -1], expected[1, -1] = np.inf, np.nan
    for order in (0, 1), (1, 0):
        arrays = cov.transpose(*order, 2, 3), x.transpose(*order, 2)
        solved = linalg.solve(*arrays, on_error="nan").transpose(*order, 2)
        assert_allclose(solved, expected, atol=1e-10)
        distances = linalg.squared_mahalanobis(*arrays, on_error="nan").transpose(order)
        assert_allclose(distances, np.sum(x * expected, -1))


def test_a_failed_call_leaves_nothing_behind():
    cov = covariances(np.random.default_rng(0), 45)
    expected = linalg.precision(cov)
    assert np.isnan(linalg.precision(np.full((99, 99), np.nan), on_error="nan")).all()
    assert_array_equal(linalg.precision(cov), expected)
