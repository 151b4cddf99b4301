"""One bad data set in a stack, and results in a notebook."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import covara
from designs import ALL, P, normal, one, split

TESTS = ALL | {
    "auto box": lambda x, **more: covara.equal_covariance_test(*split(x**3, 2), **more),
    "auto sphericity": lambda x, **more: covara.sphericity_test(x**3, **more),
}


def spoiled(fault):
    x = normal(2, 3, 24, P)
    if fault == "constant":
        x[1, 1] = x[0, 2] = 0.1
    elif fault == "collinear":
        x[1, 1, :, 2], x[0, 2, :, 0] = x[1, 1, :, 1] + 1, x[0, 2, :, 1] - 2
    else:
        x[1, 1, 3, 0], x[0, 2, 20, 2] = np.nan, np.inf
    return x


BAD = np.array([[False, False, True], [False, True, False]])


@pytest.mark.parametrize("method", ["auto", "simulation", "approximation"])
@pytest.mark.parametrize("fault", ["constant", "collinear", "not finite"])
@pytest.mark.parametrize("name", TESTS)
def test_only_the_bad_data_sets_give_nan(name, fault, method):
    if fault == "collinear" and name in ("max", "correlation", "auto box", "auto sphericity"):
        return
    x, options = spoiled(fault), {"method": method, "draws": 200}
    with pytest.raises(ValueError):
        TESTS[name](x, **options)
    result, good = TESTS[name](x, on_error="nan", **options), TESTS[name](x[~BAD], **options)
    for field in "statistic", "pvalue", "log_pvalue":
        assert np.isnan(one(result, field)[BAD]).all()
        assert_allclose(one(result, field)[~BAD], one(good, field))
    if hasattr(result, "intervals"):
        assert np.isnan(result.intervals().low[BAD]).all()
        assert_allclose(result.intervals().high[~BAD], good.intervals().high)
    if hasattr(result, "confidence_region"):
        assert not result.confidence_region().contains(0)[BAD].any()
    assert "nan" in str(TESTS[name](x[1, 1], on_error="nan", **options))


@pytest.mark.parametrize(
    "test", [covara.manova, covara.equal_covariance_test, covara.max_mean_test]
)
def test_chosen_columns_and_labelled_groups_may_hold_what_is_not_finite(test):
    x, options = spoiled("not finite"), {"by": np.arange(24) % 2, "columns": [2, 0], "draws": 99}
    assert (np.isnan(test(x, on_error="nan", **options).pvalue) == BAD).all()
    assert np.isnan(test(x[0, 2], on_error="nan", **options).pvalue)
    with pytest.raises(ValueError, match="x has inf in column 2, row 20"):
        test(x[0, 2], **options)


def test_a_known_covariance_needs_only_finite_rows():
    x, options = spoiled("not finite"), {"cov": np.eye(P), "on_error": "nan"}
    for result in (
        covara.mean_test(x, 1, **options),
        covara.two_sample_mean_test(*split(x, 2), **options),
        covara.two_sample_mean_test(*split(x, 2), paired=True, **options),
    ):
        assert (np.isnan(result.pvalue) == BAD).all()
    assert not np.isnan(covara.mean_test(spoiled("constant"), **options).pvalue).any()


def test_sides_that_share_a_variable():
    x, y = normal(3, 20, 2), normal(3, 20, 2, seed=1)
    y[1, :, 0] = x[1, :, 1]
    pvalues = covara.spectral.cca(x, y).test(on_error="nan").pvalue
    assert np.isnan(pvalues[1])
    assert_allclose(pvalues[::2], covara.spectral.cca(x[::2], y[::2]).test().pvalue)


def test_a_wrong_call_is_still_refused():
    with pytest.raises(ValueError, match="too few rows"):
        covara.mean_test(normal(5, 2, P), on_error="nan")
    with pytest.raises(ValueError, match="on_error"):
        covara.mean_test(normal(9, P), on_error="ignore")


@pytest.mark.parametrize(
    "test", [covara.mean_test, covara.correlation_test, covara.sphericity_test]
)
def test_a_notebook_shows_a_table_with_names_as_text(test):
    page = test(pd.DataFrame(normal(20, 2), columns=["<script>", "a & b"]))._repr_html_()
    assert "<table" in page and "&lt;script&gt;" in page and "<script" not in page
    assert "<pre>" in test(normal(3, 20, 2))._repr_html_()
