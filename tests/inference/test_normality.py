import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import normality_test
from support import DATA

IRIS = pd.read_csv(DATA / "iris.csv")
STATISTICS = "henze-zirkler", "skewness", "kurtosis"


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def textbook(x, statistic):
    n, p = x.shape[-2:]
    x = x - x.mean(axis=-2, keepdims=True)
    products = x @ np.linalg.solve(x.mT @ x / n, x.mT)
    own = products.diagonal(0, -2, -1)
    if statistic == "skewness":
        return (products**3).mean(axis=(-2, -1))
    if statistic == "kurtosis":
        return (own**2).mean(axis=-1)
    square = (n * (2 * p + 1) / 4) ** (2 / (p + 4)) / 2
    pairs = np.exp(-square / 2 * (own[..., None] + own[..., None, :] - 2 * products))
    singles = np.exp(-square / (2 + 2 * square) * own).mean(axis=-1) / (1 + square) ** (p / 2)
    return n * (pairs.mean(axis=(-2, -1)) - 2 * singles + (1 + 2 * square) ** (-p / 2))


def test_setosa_agrees_with_r():
    found = [normality_test(IRIS.iloc[:50, :4], name).statistic for name in STATISTICS]
    assert_allclose(found, [0.9488453160016581, 3.079721342355574, 26.5376561614397], rtol=1e-12)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(("n", "p"), [(3, 1), (32, 2), (33, 12), (97, 5), (70, 30)])
def test_the_statistics_follow_their_formulas_in_any_units(statistic, n, p):
    x = normal(2, n, p) ** 3
    moved = (x @ (np.eye(p) + 0.5) + 100) * np.geomspace(1e-90, 1e90, p)
    assert_allclose(normality_test(moved, statistic).statistic, textbook(x, statistic), rtol=1e-9)


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize("sizes", [(9,), (2, 3, 2, 7)])
def test_the_null_law_is_that_of_gaussian_residuals(statistic, sizes):
    x, by = normal(4000, sum(sizes), 3), np.repeat(range(len(sizes)), sizes)
    result = normality_test(x + by[:, None], statistic, by, draws=19_999)
    residuals = [
        part - part.mean(1, keepdims=True) for part in np.split(x, np.cumsum(sizes)[:-1], 1)
    ]
    assert_allclose(result.statistic, textbook(np.hstack(residuals), statistic), rtol=1e-8)
    assert stats.kstest(result.pvalue, "uniform").pvalue > 1e-4


def test_kurtosis_is_two_sided():
    rng = np.random.default_rng(0)
    for x in rng.uniform(size=(200, 3)), rng.standard_t(3, (200, 3)):
        result = normality_test(x, "kurtosis", draws=999)
        assert_allclose(result.pvalue, 0.002)
        assert "no draw reached" in repr(result)


def test_the_pvalue_is_repeatable_and_shows_its_error():
    x = normal(30, 3)
    result = normality_test(x, draws=999)
    assert "standard error" in repr(result)
    with covara.threads(1):
        assert normality_test(x, draws=999).pvalue == result.pvalue
    assert_array_equal(result.null.rvs(9, rng=1)[4:], result.null.rvs(5, rng=1, start=4))


def test_large_samples_take_fewer_draws():
    assert "199 draws of 5000 rows" in normality_test(normal(6000, 2))._calibration.words()


def test_bad_data_is_named_or_gives_nan():
    x = normal(3, 20, 3)
    x[1, :, 2], x[2, 0, 0] = x[1, :, 0], np.nan
    with pytest.raises(ValueError, match=r"column 2 .* collinear with column 0"):
        normality_test(x[:2])
    pvalue = normality_test(x, draws=99, on_error="nan").pvalue
    assert_array_equal(pvalue, [normality_test(x[0], draws=99).pvalue, np.nan, np.nan])
    with pytest.raises(ValueError, match="at least 5"):
        normality_test(x[0, :4])
    with pytest.raises(ValueError, match="at most 80 variables"):
        normality_test(normal(200, 81))
    with pytest.raises(TypeError, match="rows themselves"):
        normality_test(covara.Moments.from_data(x[0]))
