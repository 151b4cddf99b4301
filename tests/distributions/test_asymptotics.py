import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from covara import cov_of_cov, delta_method, kurtosis

COV = np.array([[2.0, 0.6], [0.6, 1]])


def test_kurtosis_is_mardias():
    x = np.random.default_rng(0).standard_t(6, (40, 3))
    d = x - x.mean(axis=0)
    b = np.mean(np.sum(d @ np.linalg.inv(d.T @ d / 40) * d, axis=1) ** 2)
    expected = b * 41 / 39 / 15 - 1
    for same in (x, x * [1e9, 1, 1e-9], np.c_[x, x.sum(axis=1)]):
        assert kurtosis(same) == pytest.approx(expected)
    with pytest.raises(ValueError, match="at least 5 rows"):
        kurtosis(x[:4])
    with pytest.raises(ValueError, match=r"column 3 .* constant"):
        kurtosis(np.c_[x, np.ones(40)])


def test_kurtosis_is_unbiased_for_small_gaussian_samples():
    values = kurtosis(np.random.default_rng(1).standard_normal((20_000, 8, 2)))
    assert abs(values.mean()) < 4 * values.std() / 20_000**0.5


def test_cov_of_cov_matches_draws():
    rng = np.random.default_rng(2)
    x = rng.multivariate_normal([0, 0], COV, 400_000) * rng.choice([0.2, 1.8], (400_000, 1)) ** 0.5
    products = (x[:, :, None] * x[:, None, :]).reshape(-1, 4)
    assert_allclose(cov_of_cov(COV, 0.64), np.cov(products.T), rtol=0.04)
    assert cov_of_cov([COV] * 3, [[0], [1]]).shape == (2, 3, 4, 4)
    with pytest.raises(ValueError, match="at least"):
        cov_of_cov(COV, -0.6)


@pytest.mark.parametrize(
    ("function", "estimate", "sd", "slope"),
    [
        (np.exp, 0, 1, 1),
        (np.exp, 1e-17, 1e-3, 1),
        (np.exp, 3, 1e-9, math.exp(3)),
        (np.log, 1e-9, 1e-10, 1e9),
        (lambda v: math.log(v[0]), 0.01, 1, 100),
        (lambda v: 1 / v, 0.01, 1, -1e4),
        (np.sin, 1e6, 0.1, math.cos(1e6)),
        (lambda v: (v - 1e9) ** 2, 1e9 + 2, 1, 4),
        (lambda v: v**2 - 1, 1, 1e-12, 2),
        (lambda v: 1e6 + v, 0, 1e-3, 1),
        (lambda v: np.exp(v) - 1, 0, 1e-3, 1),
        (np.arctanh, 0.999, 0.01, 1 / (1 - 0.999**2)),
        (lambda v: v**3, 0, 1, 0),
        (np.cos, 0, 1, 0),
    ],
)
def test_delta_method_finds_slopes_on_any_scale(function, estimate, sd, slope):
    law = delta_method(function, estimate, sd**2)
    assert law.cov[0, 0] ** 0.5 == pytest.approx(abs(slope) * sd, rel=1e-7, abs=1e-30)


def test_delta_method_on_a_covariance():
    def correlation(s):
        return s[0, 1] / np.sqrt(s[0, 0] * s[1, 1])

    law = delta_method(correlation, COV, cov_of_cov(COV, 0.5))
    assert law.cov[0, 0] == pytest.approx(1.5 * (1 - correlation(COV) ** 2) ** 2, rel=1e-9)


def test_delta_method_with_several_values():
    slopes = np.array([[2, 1], [1, 1], [1, 0]])
    for jacobian in (None, lambda _: slopes):
        law = delta_method(lambda v: [v[0] * v[1], v.sum(), v[0]], [1, 2], COV, jacobian=jacobian)
        assert_allclose(law.cov, slopes @ COV @ slopes.T)
        assert law.rank == 2
    for function in (np.sqrt, np.sign, np.abs):
        with pytest.raises(ValueError, match="no derivative"):
            delta_method(function, 0, 1)


def test_delta_method_on_a_covariance_in_a_frame():
    estimate = pd.DataFrame(COV, index=["a", "b"], columns=["a", "b"])
    law = delta_method(lambda s: s[0, 1], estimate, cov_of_cov(estimate))
    assert_allclose([law.mean, law.var], [[0.6], [2 + 0.6**2]])


@pytest.mark.parametrize(
    "function",
    [
        lambda v: (1e9 + np.exp(v[0])) - 1e9,
        lambda v: float(np.exp(np.float32(v[0]))),
        lambda v: np.exp(float(np.float32(v[0]))),
        lambda v: round(float(np.exp(v[0])), 8),
    ],
)
def test_delta_method_of_a_function_that_moves_in_jumps(function):
    rng = np.random.default_rng(0)
    for x, error in zip(rng.uniform(0.1, 3, 30), 10 ** rng.uniform(-5, 0, 30), strict=True):
        law = delta_method(function, [x, 1], error**2 * np.eye(2))
        assert_allclose(law.cov, (error * np.exp(x)) ** 2, rtol=1e-3)
