"""Variation and independence below the data's own rounding are not real."""

import numpy as np
import pandas as pd
import pytest

import covara
from covara import graphical, inference, spectral

CALLS = {
    "mean": lambda x: inference.mean_test(x),
    "two samples": lambda x: inference.two_sample_mean_test(x[:100], x[100:]),
    "manova": lambda x: inference.manova(x[:70], x[70:140], x[140:]),
    "stacked manova": lambda x: inference.manova(np.stack([x[:99]] * 8), np.stack([x[99:]] * 8)),
    "sphericity": lambda x: inference.sphericity_test(x),
    "box": lambda x: inference.equal_covariance_test(x[:100], x[100:]),
    "partial": lambda x: inference.partial_correlation_test(x),
    "t": lambda x: covara.StudentT.fit(x),
    "kurtosis": lambda x: covara.kurtosis(x),
    "correlation": lambda x: covara.Moments.from_data(x).correlation,
    "max mean": lambda x: inference.max_mean_test(x, draws=100, rng=0),
    "cca": lambda x: spectral.cca(x[:, :2], x[:, 2:]),
    "lasso": lambda x: graphical.lasso(x, 0.1),
    "pca": lambda x: spectral.pca(x, standardize=True),
    "wide pca": lambda x: spectral.pca(np.tile(x[:20], 10), standardize=True),
    "graph": lambda x: graphical.fit(x, graphical.Graph.banded(x.shape[1], 2)),
    "large graph": lambda x: graphical.fit(np.tile(x, 50), graphical.Graph.banded(200, 1)),
}


def with_totals(dtype):
    rng = np.random.default_rng(0)
    parts = rng.random((200, 7)).astype(dtype)
    totals = (parts / parts.sum(1, keepdims=True)).sum(1)
    assert np.ptp(totals) > 0
    return np.c_[rng.normal(size=(200, 3)).astype(dtype), totals]


def with_times(dtype, start, spread=10):
    rng = np.random.default_rng(0)
    begin, duration = start + spread * rng.normal(size=200), rng.exponential(5, 200)
    return np.c_[begin, begin + duration, duration].astype(dtype)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", CALLS)
def test_row_totals_are_constant(name, dtype):
    with pytest.raises(ValueError, match="constant"):
        CALLS[name](with_totals(dtype))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("total", [1, 1.3, 100])
def test_a_total_of_hundreds_of_columns_is_constant(total, dtype):
    parts = np.random.default_rng(0).random((200, 500)).astype(dtype)
    # In this layout NumPy adds the columns one after another, which collects the most error.
    totals = np.asfortranarray(parts / parts.sum(1, keepdims=True) * total).sum(1)
    assert (totals - totals[0]).std() > 2 * np.finfo(dtype).eps * total
    assert covara.Moments.from_data(totals).cov == 0


def test_whole_numbers_at_a_large_offset_still_vary():
    assert covara.Moments.from_data(1e15 + np.arange(3)).cov == 1


def test_two_roundings_of_one_number_do_not_differ():
    with pytest.raises(ValueError, match="constant"):
        inference.two_sample_mean_test([0.1 + 0.2] * 9 + [0.3], [0.3] * 9 + [0.1 + 0.2])
    pooled = covara.Moments.from_data([0.3] * 5) + covara.Moments.from_data([0.1 + 0.2] * 5)
    assert pooled.cov == 0


@pytest.mark.parametrize(("dtype", "start"), [(float, 1e12), (float, 1e15), (np.float32, 1e6)])
def test_an_offset_does_not_hide_collinearity(dtype, start):
    x = with_times(dtype, start)
    law = covara.Gaussian.fit(x)
    assert law.rank == 2
    assert np.isfinite(law.logpdf(x)).all()
    for name in ("mean", "two samples", "manova", "stacked manova", "box", "t", "graph"):
        with pytest.raises(ValueError, match=r"collinear|combination|singular"):
            CALLS[name](x)


def test_an_offset_does_not_coarsen_other_columns():
    a, b, c = np.random.default_rng(0).normal(size=(3, 200))
    assert covara.Gaussian.fit(np.c_[1e14 + 10 * a, b, b + 1e-5 * c]).rank == 3
    frame = pd.DataFrame({"time": 1.7e9 + 10 * a, "level": b.astype(np.float32)})
    assert covara.Gaussian.fit(frame).rank == 2
    assert inference.mean_test(frame).pvalue == 0


@pytest.mark.parametrize("seed", range(4))
def test_a_contrast_of_many_correlated_columns_is_seen_to_be_constant(seed):
    rng, signs = np.random.default_rng(seed), np.resize([1, -1], 400)
    x = 10 * rng.normal(size=(1200, 1)) + rng.normal(size=(1200, 400))
    x -= np.outer(x @ signs / 400, signs)
    assert covara.Gaussian.fit(x).rank == 399
