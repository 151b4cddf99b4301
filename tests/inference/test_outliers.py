import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import outliers


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def correlated(x, rho=0.9):
    lags = np.arange(x.shape[-1])
    return x @ np.linalg.cholesky(rho ** abs(lags - lags[:, None])).T


@pytest.mark.parametrize(("n", "p"), [(12, 3), (40, 5), (110, 5), (200, 20), (1000, 2)])
def test_a_gaussian_row_is_flagged_with_probability_alpha(n, p):
    result = outliers(correlated(normal(60_000 // n, n, p, seed=n)))
    for alpha in 0.2, 0.025, 0.005:
        rates = (result.pvalue <= alpha).mean(axis=1)
        assert abs(rates.mean() - alpha) < 4 * rates.std() / len(rates) ** 0.5 + 0.05 * alpha


@pytest.mark.parametrize(("n", "p", "bad"), [(40, 5, 8), (200, 3, 80), (600, 20, 150)])
def test_a_cluster_that_hides_from_the_classical_fit_is_found(n, p, bad):
    x = normal(n, p)
    x[:bad, -1] += 25
    result = outliers(correlated(x))
    assert result.flagged[:bad].all() and result.flagged[bad:].mean() < 0.08


@pytest.mark.parametrize("p", [5, 20])
def test_a_tight_cluster_is_found_although_it_has_the_least_determinant(p):
    x = normal(200, p)
    x[:60] = x[:60] / 10 + 25 * np.eye(p)[0]
    result = outliers(x)
    assert result.flagged[:60].all() and result.flagged[60:].mean() < 0.08


def test_the_estimates_are_consistent_and_give_the_distances():
    x = normal(20_000, 3) * [1, 2, 3] + 5
    x[:2000] += 30
    result = outliers(x)
    assert_allclose(result.mean, x[2000:].mean(axis=0), atol=0.03)
    assert_allclose(result.cov.diagonal(), x[2000:].var(axis=0), rtol=0.015)
    gaps = x - result.mean
    assert_allclose(result.squared_distances, np.vecdot(gaps @ np.linalg.inv(result.cov), gaps))


def test_units_order_and_threads_do_not_matter():
    x = np.random.default_rng(0).standard_t(3, (900, 5))
    with covara.threads(1):
        expected = outliers(x).pvalue
    with covara.threads(3):
        assert_array_equal(outliers(x).pvalue, expected)
    assert_allclose(outliers(x[::-1]).pvalue[::-1], expected)
    assert_allclose(outliers((x + 1e3) * [1e-100, -1, 1e9, 3, 1e100]).pvalue, expected, rtol=1e-6)


@pytest.mark.parametrize("size", [1e6, 1e12, 1e100])
def test_a_wild_row_is_an_outlier_and_no_singularity(size):
    x = normal(200, 4)
    x[7] = size
    result = outliers(x, 1e-5)
    assert result.labels == [7] and abs(result.mean).max() < 0.3


def test_rows_keep_their_labels_past_missing_values():
    frame = pd.DataFrame(normal(150, 2), [f"<{i}>" for i in range(150)], ["a", "b"])
    frame.iloc[2, 0], frame.iloc[9] = np.nan, 12
    result = outliers(frame, 1e-5, nan_policy="omit")
    assert result.labels == ["<9>"] and (result.n, result.omitted) == (149, 1)
    assert frame[result.flagged].index.tolist() == ["<9>"] and np.isnan(result.pvalue[2])
    assert result.to_frame().index.equals(frame.index)
    assert "'<9>'" in repr(result) and "<9>" not in result._repr_html_()


def test_exact_fits_and_discrete_columns_are_named():
    frame = pd.DataFrame(normal(400, 3), columns=list("abc"))
    partly = frame.c.where(frame.index >= 300, frame.a - frame.b)
    for column, message in (
        (1.0, "'c' of x is constant"),
        (frame.a + frame.b, "'c' of x is collinear"),
        (partly, "'c' of at least 202 of the 400 rows of x is collinear with column 'a'"),
        (frame.c.clip(lower=0.5), "'c' of x has the value 0.5 in"),
        (frame.index % 2, "'c' of x has the value [01] in 200 of 400 rows"),
    ):
        with pytest.raises(covara.NotPositiveDefiniteError, match=message):
            outliers(frame.assign(c=column))


def test_ratings_on_a_short_scale_get_an_answer():
    assert outliers(np.random.default_rng(0).binomial(4, 0.5, (500, 4))).flagged.mean() < 0.04


def test_stacks():
    x = normal(3, 150, 2)
    x[1, :100, 0], x[2, 0, 0] = 0, np.inf
    result = outliers(x, on_error="nan")
    assert_array_equal(result.pvalue[0], outliers(x[0]).pvalue)
    assert np.isnan(result.pvalue[1:]).all() and result.labels[1:] == [[], []]
    assert outliers(x[:0]).flagged.shape == (0, 150)
    with pytest.raises(ValueError, match="at least 5"):
        outliers(x[0, :4])


def test_a_stack_gives_a_frame_with_a_row_for_each_row_of_each_sample():
    stack = np.random.default_rng(5).standard_normal((3, 30, 2))
    found = outliers(stack)
    pd.testing.assert_frame_equal(
        found.to_frame().loc[2], outliers(stack[2]).to_frame(), check_names=False
    )
    assert "<table" not in found._repr_html_()
    assert outliers(stack[:0]).to_frame().shape == (0, 3)
