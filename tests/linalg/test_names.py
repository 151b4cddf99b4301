import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from covara import linalg

NAMES = list("abc")
COV = np.array([[4.0, 2, 1], [2, 3, 1], [1, 1, 2]])
X = np.array([1.0, -2, 5])
GROWN = COV + np.outer(X, X)


def labelled(matrix):
    return pd.DataFrame(matrix, index=NAMES, columns=NAMES)


@pytest.mark.parametrize(
    ("function", "matrix", "expected"),
    [
        (linalg.solve, COV, np.linalg.solve(COV, X)),
        (linalg.squared_mahalanobis, COV, X @ np.linalg.solve(COV, X)),
        (linalg.precision_update, np.linalg.inv(COV), np.linalg.inv(GROWN)),
        (linalg.cholesky_update, np.linalg.cholesky(COV), np.linalg.cholesky(GROWN)),
    ],
)
def test_points_are_matched_to_a_frame_by_name(function, matrix, expected):
    point = pd.Series(X, NAMES)[["c", "a", "b"]]
    for form in point, X, pd.Series(X):
        assert_allclose(function(labelled(matrix), form), expected)
    assert_allclose(function(labelled(matrix), pd.DataFrame([point] * 2)), [expected] * 2)
    with pytest.raises(ValueError, match=r"lacks the variables \['a'\]"):
        function(labelled(matrix), point.rename({"a": "z"}))


def test_rows_are_matched_to_a_frame_by_name():
    for b in labelled(GROWN).loc[["c", "a", "b"]], GROWN, pd.DataFrame(GROWN):
        assert_allclose(linalg.solve_matrix(labelled(COV), b), np.linalg.solve(COV, GROWN))
