import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from covara import linalg


def symmetric(rng, *shape):
    a = rng.standard_normal((*shape, shape[-1]))
    return a + a.mT


@pytest.mark.parametrize(
    ("k", "p"),
    [(1, 1), (2, 5), (20, 3), (8, 8), (13, 17), (20, 9), (25, 8), (3, 40), (33, 31), (110, 100)],
)
@pytest.mark.parametrize("batches", [((), (), ()), ((), (19,), ()), ((3, 1), (5,), (3, 5))])
def test_values(k, p, batches):
    rng = np.random.default_rng(0)
    b = rng.standard_normal((*batches[0], k, p))
    cov, add = symmetric(rng, *batches[1], p), symmetric(rng, *batches[2], k)
    result = linalg.congruence(b, cov, add)
    assert_array_equal(result, result.mT)
    assert_allclose(result, b @ cov @ b.mT + add, atol=1e-13 * p * p)
    assert_allclose(linalg.congruence(b, cov), b @ cov @ b.mT, atol=1e-13 * p * p)


def test_no_variables():
    assert_array_equal(linalg.congruence(np.empty((2, 0)), np.empty((0, 0)), np.eye(2)), np.eye(2))
    assert linalg.congruence(np.empty((3, 0, 2)), np.eye(2)).shape == (3, 0, 0)


@pytest.mark.parametrize("p", [2, 12, 40])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, r"b at index 9 has NaN"), (1e200, "range of float64")]
)
@pytest.mark.parametrize("count", [11, 19])
def test_a_bad_map_spares_the_others(p, value, message, count):
    b = np.tile(np.eye(p), (count, 1, 1))
    expected = b.copy()
    b[9, 1, 0], expected[9] = value, np.nan
    with pytest.raises(ValueError, match=message):
        linalg.congruence(b, np.eye(p))
    assert_array_equal(linalg.congruence(b, np.eye(p), on_error="nan"), expected)


def test_shapes_that_do_not_fit():
    with pytest.raises(ValueError, match=r"cov must have shape \(\.\.\., 3, 3\) to match b"):
        linalg.congruence(np.ones((2, 3)), np.eye(2))
    with pytest.raises(ValueError, match=r"add must have shape \(\.\.\., 2, 2\) to match b"):
        linalg.congruence(np.ones((2, 3)), np.eye(3), np.eye(3))


def test_frames_are_matched_by_name():
    rng = np.random.default_rng(0)
    b = pd.DataFrame(rng.standard_normal((2, 3)), list("uv"), list("xyz"))
    cov = pd.DataFrame(symmetric(rng, 3), list("xyz"), list("xyz"))
    add = pd.DataFrame(symmetric(rng, 2), list("uv"), list("uv"))
    result = linalg.congruence(b[list("zxy")], cov, add.iloc[::-1, ::-1])
    assert_allclose(result, b @ cov @ b.T + add)
    with pytest.raises(ValueError, match=r"b has the extra variables \['w'\]"):
        linalg.congruence(b.assign(w=1.0), cov)
