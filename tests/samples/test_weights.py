"""Weighted moments, against NumPy and exact fractions."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import Moments, graphical, spectral


def sample(n, p, k=3):
    rng = np.random.default_rng(n + p)
    return rng.standard_normal((n, p)) + 3, rng.random((k, n)) ** 4 * (np.arange(n) % 3 != 1)


def check(moments, x, weights):
    for k, w in enumerate(weights):
        own = moments[k]
        assert_allclose(own.total_weight, w.sum(), rtol=1e-13)
        assert_allclose(own.mean, np.average(x, 0, w), rtol=1e-13)
        assert_allclose(own.cov, np.cov(x.T, aweights=w), atol=1e-11)
        assert_allclose(own.cov_mle, np.cov(x.T, aweights=w, ddof=0), atol=1e-13)
        assert_array_equal(own.cov, own.cov.T)


@pytest.mark.parametrize(
    "n, p, k",
    [
        (9, 1, 1),
        (13, 2, 70),
        (1031, 3, 4),
        (30_001, 5, 2),
        (700, 17, 3),
        (5000, 41, 2),
        (530, 259, 2),
    ],
)
@pytest.mark.parametrize("layout", [np.asarray, np.asfortranarray, lambda a: a[::-1].copy()[::-1]])
def test_rows_of_weights_match_numpy(n, p, k, layout):
    x, weights = sample(n, p, k)
    check(Moments.from_data(layout(x), weights=layout(weights)), x, weights)


def test_weights_broadcast_against_a_stack():
    x, weights = sample(40, 3)
    stack = np.stack([x, x**2])
    moments = Moments.from_data(stack[:, None], weights=weights)
    assert moments.batch_shape == (2, 3)
    check(moments[1], x**2, weights)
    assert_array_equal(Moments.from_data(stack, weights=weights[0]).cov, moments.cov[:, 0])
    assert Moments.from_data(x, weights=weights[:0]).cov.shape == (0, 3, 3)


def test_threads_change_no_bit():
    x, weights = sample(50_000, 4)
    results = []
    for count in (1, 3):
        with covara.threads(count):
            results.append(Moments.from_data(x, weights=weights).cov)
    assert_array_equal(*results)


def test_offsets_and_distant_rows_of_no_weight_cost_no_digits():
    x, weights = sample(2000, 1, 1)
    x += 1e12
    x[:600], weights[0, :600] = 1e150, 0
    values, shares = ([Fraction(v) for v in a] for a in (x[:, 0], weights[0]))
    mean = sum(w * v for w, v in zip(shares, values, strict=True)) / sum(shares)
    squares = sum(w * (v - mean) ** 2 for w, v in zip(shares, values, strict=True))
    moments = Moments.from_data(x, weights=weights[0])
    assert_allclose(moments.scatter, float(squares), rtol=1e-14)
    assert_allclose(moments.mean_minus(1e12), float(mean - 10**12), rtol=1e-14)


def test_extreme_weights():
    x, weights = sample(300, 2)
    for scale in (1e-305, 1e300):
        assert_allclose(
            Moments.from_data(x, weights=weights * scale).cov[0], np.cov(x.T, aweights=weights[0])
        )
    assert_allclose(Moments.from_data([5, 7], weights=[1, 1e-300]).cov, 2)
    alone = Moments.from_data([5, 2], weights=[[1, 1], [0, 3]])
    assert_array_equal(alone.cov_mle[1], 0)
    with pytest.raises(ValueError, match="2 rows, but the sample at index 1"):
        _ = alone.cov


def test_a_column_that_is_constant_where_there_is_weight():
    x, weights = sample(700, 2)
    x[weights[0] > 0, 0] = 0.1
    assert_array_equal(Moments.from_data(x, weights=weights).cov[:, 0], 0)
    with pytest.raises(ValueError, match=r"column 1 .* beyond the range"):
        Moments.from_data(x * [1, 1e-170], weights=weights)


@pytest.mark.parametrize("bad", [-1e-9, np.nan, np.inf])
@pytest.mark.parametrize("nan_policy", ["raise", "omit"])
def test_bad_weights_are_refused_by_place(bad, nan_policy):
    x, weights = sample(700, 2)
    weights[2, 611] = bad
    with pytest.raises(ValueError, match=f"weights at index 2 has {bad} in row 611"):
        Moments.from_data(x, weights=weights, nan_policy=nan_policy)


def test_other_refusals():
    x, weights = sample(30, 2)
    with pytest.raises(ValueError, match="weights at index 1 are all zero"):
        Moments.from_data(x, weights=weights * [[1], [0], [1]])
    with pytest.raises(ValueError, match=r"shape \(\.\.\., 30\).*transpose it"):
        Moments.from_data(x, weights=weights.T)
    with pytest.raises(TypeError, match="rows of data"):
        Moments.from_data(Moments.from_data(x), weights=weights)
    with pytest.raises(ValueError, match="different orders"):
        Moments.from_data(pd.DataFrame(x), weights=pd.Series(weights[0])[::-1])
    x[1, 1] = np.nan
    with pytest.raises(ValueError, match="column 1, row 1"):
        Moments.from_data(x, weights=weights)
    omitted = Moments.from_data(x, weights=weights, nan_policy="omit")
    assert (omitted.n, omitted.omitted) == (29, 1)
    check(omitted, np.delete(x, 1, 0), np.delete(weights, 1, 1))


def test_sums_pickles_and_methods():
    x, weights = sample(90, 3)
    first = Moments.from_data(x[:50], weights=weights[:, :50])
    moments = pickle.loads(pickle.dumps(first + Moments.from_data(x[50:], weights=weights[:, 50:])))
    assert repr(moments) == "Moments(n=90, p=3, batch_shape=(3,), weighted)"
    check(moments, x, weights)
    check(moments.marginal([2, 0]), x[:, [2, 0]], weights)
    assert_allclose(moments.scatter_about(0), np.einsum("kn,ni,nj->kij", weights, x, x))
    deviations = np.sqrt(moments.cov.diagonal(0, 1, 2))
    assert_allclose(moments.correlation, moments.cov / deviations[:, None] / deviations[..., None])
    weights[:, 50:] = 1
    check(Moments.from_data(x[50:]) + first, x, weights)


@pytest.mark.parametrize(
    "call",
    [
        covara.mean_test,
        covara.sphericity_test,
        covara.correlation_test,
        covara.prediction_region,
        lambda m: covara.independence_test(m, blocks=[[0], [1, 2]]),
        lambda m: covara.two_sample_mean_test(m, m),
        lambda m: covara.manova(m, m),
        lambda m: graphical.lasso(m, 0.1),
        lambda m: spectral.cca(m, blocks=[[0], [1, 2]]),
        spectral.pca,
    ],
)
def test_whatever_needs_a_sample_size_refuses_weights(call):
    x, weights = sample(30, 3)
    with pytest.raises(TypeError, match="weighted moments"):
        call(Moments.from_data(x, weights=weights[0]))
