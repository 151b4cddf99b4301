"""Shrinkage, against scikit-learn and the formulas of Ledoit and Wolf (2022)."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import covariance

from covara import Moments, shrink

METHODS = ["nonlinear", "ledoit-wolf", "oas"]
SHAPES = [(2, 3), (9, 1), (40, 3), (9, 8), (8, 8), (12, 17), (10, 45), (3000, 11)]


def rows(*shape):
    return np.random.default_rng(0).standard_normal(shape) * np.linspace(1, 3, shape[-1])


def quadratic_inverse(x):
    n, p = len(x) - 1, x.shape[1]
    values, vectors = np.linalg.eigh(np.atleast_2d(np.cov(x.T)))
    c, inverse = p / n, 1 / values[max(0, p - n) :]
    h = min(c**2, c**-2) ** 0.35 / p**0.35
    gaps = inverse - inverse[:, None]
    theta = np.mean(inverse * gaps / (gaps**2 + (h * inverse) ** 2), 1)
    squared = theta**2 + np.mean(h * inverse**2 / (gaps**2 + (h * inverse) ** 2), 1) ** 2
    if p <= n:
        shrunk = 1 / (inverse * ((1 - c) ** 2 + 2 * c * (1 - c) * theta + c**2 * squared))
    else:
        shrunk = np.r_[np.full(p - n, 1 / ((c - 1) * inverse.mean())), 1 / (inverse * squared)]
    return vectors * shrunk * (values.sum() / shrunk.sum()) @ vectors.T


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "method, peer", [("ledoit-wolf", covariance.ledoit_wolf), ("oas", covariance.oas)]
)
def test_linear_methods_equal_scikit_learn(shape, method, peer):
    x = rows(5, *shape)
    result = shrink(x, method)
    covs, shares = zip(*map(peer, x), strict=True)
    assert_allclose(result.cov, covs, atol=1e-12)
    assert_allclose(result.shrinkage, shares, atol=1e-12)


@pytest.mark.parametrize("shape", [(9, 1), (40, 3), (15, 8), (10, 18), (10, 45), (3000, 11)])
def test_nonlinear_follows_the_paper(shape):
    x = rows(5, *shape)
    result = shrink(x)
    assert_allclose(result.cov, [quadratic_inverse(own) for own in x], atol=1e-9)
    assert_array_equal(result.cov, result.cov.mT)
    assert_allclose(result.precision, np.linalg.inv(result.cov), rtol=1e-6, atol=1e-9)
    assert_allclose(shrink(Moments.from_data(x)).cov, result.cov, atol=1e-9)


@pytest.mark.parametrize("n", [50, 97, 100, 101, 102, 105, 300])
def test_nonlinear_beats_linear_on_a_spread_spectrum(n):
    variances = np.repeat([1.0, 3, 10, 100], [40, 30, 27, 3])
    x = np.random.default_rng(1).standard_normal((10, n, 100)) * np.sqrt(variances)

    def portfolio_loss(method):
        precision = shrink(x, method).precision
        return np.mean((precision**2 @ variances).sum(1) / np.trace(precision, 0, 1, 2) ** 2)

    assert portfolio_loss("nonlinear") < portfolio_loss("ledoit-wolf")


@pytest.mark.parametrize("n, p", [(2, 1), (2, 3), (9, 8), (8, 8), (40, 40), (41, 40), (42, 40)])
def test_nonlinear_stays_well_conditioned_with_as_many_rows_as_variables(n, p):
    x = np.random.default_rng(0).standard_normal((20, n, p))
    cov = shrink(x).cov
    assert np.linalg.cond(cov).max() < 30
    assert_allclose(np.trace(cov, 0, 1, 2), x.var(1, ddof=1).sum(1))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("shape", [(30, 5), (6, 20)])
def test_scale_offset_and_degenerate_stacks(method, shape):
    x = np.round(rows(*shape) * 64) / 64
    cov = shrink(x, method).cov
    for scale in (1e-120, 1e120):
        assert_allclose(shrink(x * scale, method).cov / scale**2, cov, atol=1e-11)
    assert_allclose(shrink(x + 2.0**40, method).cov, cov, atol=1e-11)
    assert shrink(x[None][:0], method).cov.shape == (0, *cov.shape)
    stack = np.stack([x, x * np.nan, 0 * x])
    with pytest.raises(ValueError, match="at index 1"):
        shrink(stack, method)
    result = shrink(stack, method, on_error="nan")
    assert_allclose(result.cov, [cov, cov * np.nan, 0 * cov], atol=1e-11)
    assert np.isnan(result.precision).all(axis=(1, 2)).tolist() == [False, True, True]


def test_nonlinear_with_constants_repeats_and_mixed_units():
    x = rows(50, 4)
    assert_allclose(
        shrink(np.insert(x, 1, 7, 1)).cov, np.insert(np.insert(shrink(x).cov, 1, 0, 0), 1, 0, 1)
    )
    mixed = shrink(x * [1e6, 1, 1, 1e-6]).cov
    assert_allclose(mixed.diagonal(), (x * [1e6, 1, 1, 1e-6]).var(0), rtol=0.3)
    wide = rows(8, 30)
    assert np.linalg.cond(shrink(wide[[0, 0, *range(8)]]).cov) < 100
    with pytest.raises(ValueError, match=r"column 1 of x .* standardise"):
        shrink(wide * np.r_[1e9, np.ones(29)])


def test_frames_and_refusals():
    frame = pd.DataFrame(rows(20, 2), columns=["a", "b"]).assign(text="t")
    frame.loc[3, "a"] = np.nan
    result = shrink(frame, "OAS", columns=["b", "a"], nan_policy="omit")
    assert (result.n, result.omitted, list(result.to_frame())) == (19, 1, ["b", "a"])
    with pytest.raises(TypeError, match="rows themselves"):
        shrink(Moments(9, [0, 0], np.eye(2)), "ledoit-wolf")
    with pytest.raises(ValueError, match="at least 2"):
        shrink([[1, 2]])
