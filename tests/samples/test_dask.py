"""Moments of Dask collections. The manual's example runs them on a cluster with a memory cap."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from covara import Moments

X = np.random.default_rng(0).standard_normal((200, 4)) + 1e6


@pytest.fixture(autouse=True)
def _never_gathered(monkeypatch):
    for kind in (da.Array, dd.DataFrame, dd.Series):
        monkeypatch.setattr(kind, "__array__", lambda *_, **__: pytest.fail("it was gathered"))
    with dask.config.set(scheduler="synchronous"):
        yield


@pytest.mark.parametrize("chunks", [-1, (7, 4), (50, 3), ((1, 0, 199), 4)])
def test_any_chunks(chunks):
    moments = Moments.from_data(da.from_array(X, chunks), columns=[3, 1])
    assert moments.n == 200
    assert_allclose(moments.cov, np.cov(X[:, [3, 1]].T), atol=1e-13)


def test_stacks_one_variable_and_unknown_lengths():
    x = da.from_array(X, (30, 2))
    assert_allclose(Moments.from_data(da.stack([x, 2 * x])).cov[1], 4 * np.cov(X.T))
    assert_allclose(Moments.from_data(x[:, 0]).cov, np.cov(X[:, 0]))
    assert_allclose(Moments.from_data(x[x[:, 0] > 1e6]).cov, np.cov(X[X[:, 0] > 1e6].T))


def test_weights_may_vanish_on_a_chunk():
    weights = np.stack([np.arange(200) > 70, np.arange(200.0)])
    for given in (weights, da.from_array(weights, (1, 33))):
        moments = Moments.from_data(da.from_array(X, (50, 4)), weights=given)
        assert_allclose(moments.cov, [np.cov(X.T, aweights=own) for own in weights])
    with pytest.raises(ValueError, match="all zero"):
        Moments.from_data(da.from_array(X, (50, 4)), weights=np.zeros(200))


def test_frames_with_missing_values():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(text="t")
    frame.loc[99] = frame.loc[100:149, "b"] = np.nan
    lazy = dd.from_pandas(frame, npartitions=4)
    with pytest.raises(ValueError, match=r"chunk 1 of x has .* in column 'a', row 49"):
        Moments.from_data(lazy, columns=["a", "c"])
    moments = Moments.from_data(lazy, columns=["b", "a"], nan_policy="omit")
    assert (moments.names, moments.n, moments.omitted) == (("b", "a"), 149, 51)
    assert_allclose(moments.cov, frame[["b", "a"]].dropna().cov())
    weighted = Moments.from_data(lazy.a.dropna(), weights=lazy.c.dropna() > 1e6)
    assert_allclose(weighted.cov, frame.a[frame.c > 1e6].var())
    with pytest.raises(ValueError, match="no rows"):
        Moments.from_data(lazy[lazy.a < 0], columns=["a"])
