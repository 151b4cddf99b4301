"""The precision that numbers come in, and the search for those that are not finite."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from covara import Gaussian, Moments, NotPositiveDefiniteError, linalg, mean_test
from covara._inputs._arguments import finite_array
from covara._inputs._points import read_points
from support import layouts


@pytest.mark.parametrize("order", "<>")
def test_every_half_precision_number_is_read_exactly(order):
    numbers = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = numbers[np.isfinite(numbers)].astype(f"{order}f2")
    assert_array_equal(Moments.from_data(finite[:, None, None]).mean[:, 0], finite)
    for bad in (np.nan, np.inf, -np.inf):
        with pytest.raises(ValueError, match="row 1"):
            Moments.from_data(np.array([1, bad], f"{order}f2"))


@pytest.mark.parametrize(("p", "rank"), [(2, 1), (3, 2), (10, 3), (100, 10)])
def test_half_precision_matrices_are_judged_at_their_own_precision(p, rank):
    root = np.random.default_rng(p).standard_normal((10, p, rank))
    cov = (root @ root.mT).astype(np.float16)
    assert_array_equal(linalg.rank(cov), rank)
    # A law keeps every direction of a matrix that is definite as given.
    kept = np.where(np.linalg.eigvalsh(cov.astype(float))[:, 0] > 1e-12, p, rank)
    assert_array_equal(Gaussian(cov=cov).rank, kept)
    assert Gaussian(cov=pd.DataFrame(cov[0])).rank == kept[0]
    assert linalg.rank(np.eye(3 * p, dtype=np.float16)) == 3 * p


def test_half_precision_columns_that_add_up_are_collinear():
    x = np.random.default_rng(0).standard_normal((40, 2))
    x = np.column_stack([x, x.sum(axis=1)]).astype(np.float16)
    assert Gaussian.fit(x).rank == 2
    assert Gaussian.fit(x[:, :2]).rank == 2
    with pytest.raises(NotPositiveDefiniteError):
        mean_test(x)


@pytest.mark.parametrize("shape", [(1,), (700,), (5, 1, 3), (3, 4, 300)])
def test_one_bad_number_is_found_in_any_layout(shape):
    rng = np.random.default_rng(0)
    for place in [0, -1, *rng.integers(np.prod(shape), size=3)]:
        x = np.ones(shape)
        x.flat[place] = np.nan
        forms = layouts(x) | {"repeated": np.broadcast_to(x, (2, *shape)), "single": x.astype("f4")}
        for form in forms.values():
            with pytest.raises(ValueError, match="finite"):
                read_points(form, None)


def test_bad_numbers_between_the_entries_of_a_view_do_not_count():
    whole = np.full((4, 6, 8), np.nan)
    view = whole[::-2, 1:5, ::2]
    view[...] = 1
    assert_array_equal(finite_array(view, "x"), 1)


def test_half_precision_keeps_a_variance_well_above_its_rounding():
    assert Gaussian(cov=np.float16(0.98 + 0.02 * np.eye(40))).rank == 40
