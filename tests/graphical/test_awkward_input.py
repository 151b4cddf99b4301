"""Kinds of input that break other libraries, in every function here that they can reach."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from covara import NoCompletionError
from covara.graphical import (
    AR1,
    Graph,
    complete,
    fit,
    fit_covariance_graph,
    lasso,
    lasso_path,
    select,
)
from support import layouts

NAMES = list("abcd")
RING = Graph(NAMES, [(0, 1), (1, 2), (2, 3), (3, 0)])
CHAIN = Graph.banded(NAMES, 1)
# On a grid of 2^-10, so that an offset of 1e9 changes no digit.
ROWS = np.round(AR1(0.6, 1, 4).rvs(60, rng=0) * 1024) / 1024
FITS = {
    "chordal": lambda x: fit(x, CHAIN),
    "not chordal": lambda x: fit(x, RING),
    "covariance graph": lambda x: fit_covariance_graph(x, CHAIN),
    "select": select,
    "lasso": lambda x: lasso(x, 0.1, tol=1e-10),
    "partial lasso": lambda x: lasso(x, 0.1, scale="partial", tol=1e-10),
    "path": lambda x: lasso_path(x, [0.3, 0.1], tol=1e-10).best("cv"),
}
WITH_AR1 = FITS | {"AR1": lambda x: AR1.fit(x, mean=None)}


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("units", [[1e6, 1e-6, 1, 1e12], [1e-90] * 4])
def test_units_do_not_matter(name, units):
    plain, scaled = FITS[name](ROWS), FITS[name](ROWS * units)
    np.testing.assert_allclose(scaled.cov / np.outer(units, units), plain.cov, atol=1e-8)
    np.testing.assert_allclose(scaled.partial_correlation, plain.partial_correlation, atol=1e-8)
    assert scaled.logdet - 2 * np.log(units).sum() == pytest.approx(plain.logdet)
    if name == "chordal":
        assert scaled.test().pvalue == pytest.approx(plain.test().pvalue)


@pytest.mark.parametrize("name", WITH_AR1)
def test_a_large_offset_costs_no_digits(name):
    np.testing.assert_allclose(WITH_AR1[name](ROWS + 1e9).cov, WITH_AR1[name](ROWS).cov, atol=1e-9)


@pytest.mark.parametrize("name", WITH_AR1)
def test_memory_layout_does_not_matter(name):
    expected = WITH_AR1[name](ROWS).cov
    for x in [*layouts(ROWS).values(), ROWS.astype(np.float32)]:
        np.testing.assert_allclose(WITH_AR1[name](x).cov, expected, atol=1e-9)


@pytest.mark.parametrize("name", WITH_AR1)
def test_frames(name):
    call, frame = WITH_AR1[name], pd.DataFrame(ROWS, columns=NAMES)
    if name in FITS:
        turned = call(frame[list("cadb")]).to_frame().loc[NAMES, NAMES]
        pd.testing.assert_frame_equal(turned, call(frame).to_frame(), atol=1e-8)
    with pytest.raises((TypeError, ValueError), match="'c'"):
        call(frame.assign(c="text"))
    with pytest.raises(ValueError, match=r"NaN\) in column 'c', row 7"):
        call(frame.assign(c=frame.c.mask(frame.index == 7)))


def test_a_completion_is_judged_on_unit_diagonal():
    assert complete(np.diag([1e6, 1e-6])).logpdf([0, 0]) == pytest.approx(-1.837877, abs=1e-6)
    indefinite = np.array([[1, 0.8, 0.8], [0.8, 1, -0.8], [0.8, -0.8, 1]])
    for scale in [1, 1e-9]:
        with pytest.raises(NoCompletionError, match="indefinite"):
            complete(scale * indefinite)


def test_draws_do_not_jump_with_the_covariance():
    first, second = (complete(np.diag(d)).rvs(9, rng=0) for d in [(1 + 1e-12, 1), (1, 1 + 1e-12)])
    np.testing.assert_allclose(first, second, rtol=0, atol=1e-11)


def test_no_axis_is_squeezed():
    for model in [complete([[[2.0]]]), AR1([0.5], 1, 1), fit(ROWS[None, :, :1], Graph(1))]:
        assert model.cov.shape == model.partial_correlation.shape == (1, 1, 1)
        assert model.rvs((5,)).shape == (5, 1, 1)
        assert model.logpdf(np.ones((5, 1, 1))).shape == (5, 1)


def test_a_bad_matrix_is_named_by_its_index():
    stack = [2 * np.eye(2), np.ones((2, 2)), 4 * np.eye(2)]
    with pytest.raises(NoCompletionError, match="index 1"):
        complete(stack)
    model = complete(stack, on_error="nan")
    np.testing.assert_allclose(model.precision[:, 0, 0], [0.5, np.nan, 0.25])
    np.testing.assert_equal(model.partial_correlation[:, 0], [[1, 0], [np.nan] * 2, [1, 0]])


@pytest.mark.parametrize("n", [3, 8, 21])
def test_a_sparse_fit_reads_any_layout(n):
    graph = Graph(530, [(i, (7 * i + 1) % 530) for i in range(0, 530, 5)])
    x = np.random.default_rng(0).integers(-(2**20), 2**20, (n, 530)).astype(float)
    mask = graph.adjacency.toarray() | np.eye(530, dtype=bool)
    for given in [*layouts(x).values(), x.astype(np.float32), x.astype(int) + 10**15]:
        np.testing.assert_allclose(
            fit(given, graph).cov[mask], np.cov(x.T, ddof=0)[mask], atol=1e-3, rtol=1e-12
        )
    x[2, 300] = np.nan
    with pytest.raises(ValueError, match="column 300, row 2"):
        fit(x, graph)


def test_sparse_indices_of_either_width():
    narrow = sparse.diags_array([0.5, 1, 0.5], offsets=[-1, 0, 1], shape=(4, 4)).tocsr()
    wide = narrow.copy()
    wide.indices, wide.indptr = narrow.indices.astype(np.int64), narrow.indptr.astype(np.int64)
    for graph in [None, CHAIN, Graph(4, [(1, 2)])]:
        assert np.array_equal(complete(wide, graph).cov, complete(narrow, graph).cov)
    wide.indices[-1] += 2**32
    with pytest.raises(ValueError, match="out of range"):
        complete(wide, CHAIN)
