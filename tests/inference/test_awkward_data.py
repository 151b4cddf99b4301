"""Sizes that take other paths, huge samples, and columns of unusual types."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg

import covara
from covara import Moments
from designs import normal


def log_det(matrix):
    return np.linalg.slogdet(matrix)[1]


@pytest.mark.parametrize(("p", "count"), [(1, 3), (5, 19), (23, 1), (23, 11), (70, 2)])
def test_covariance_statistics_follow_their_definitions(p, count):
    x = normal(count, 2 * p + 3, p) @ (np.eye(p) + 0.2)
    sample, df = np.array([np.atleast_2d(np.cov(rows.T)) for rows in x]), 2 * p + 2
    for stated in [np.eye(p) + 0.5, np.eye(p) + np.arange(count)[:, None, None]]:
        ratio = np.linalg.solve(stated, sample)
        expected = df * (np.trace(ratio, axis1=1, axis2=2) - log_det(ratio) - p)
        assert_allclose(covara.covariance_test(x, stated).statistic, expected, rtol=1e-10)
    if p > 1:
        expected = log_det(sample[:, :2, :2]) + log_det(sample[:, 2:, 2:]) - log_det(sample)
        result = covara.independence_test(x, [range(2), range(2, p)])
        assert_allclose(result.statistic, expected, rtol=1e-10)


@pytest.mark.parametrize("p", [1, 2, 7, 13, 30])
@pytest.mark.parametrize("k", [2, 4, 9, 12])
def test_manova_roots_follow_their_definition(p, k):
    groups = [normal(9, p + 2 + 3 * i, p) + i / 7 for i in range(k)]
    last = [group[-1] for group in groups]
    error = sum((len(x) - 1) * np.atleast_2d(np.cov(x.T)) for x in last)
    rows = np.vstack(last)
    total = (len(rows) - 1) * np.atleast_2d(np.cov(rows.T))
    expected = linalg.eigvalsh(total - error, error)[::-1][: k - 1]
    assert_allclose(covara.manova(*groups).roots[-1], expected, atol=1e-11)
    assert_allclose(covara.manova(*last).roots, expected, atol=1e-11)


def test_units_cost_a_huge_sample_no_digits():
    n, cov = 10**10, np.eye(4) + 1e-5
    found = []
    for unit in [1.0, 2.0**200]:
        sample = Moments(n, cov=unit * cov)
        stated = covara.covariance_test(sample, unit * np.eye(4))
        found.append([stated.pvalue, covara.independence_test(sample, [[0, 1], [2, 3]]).pvalue])
    assert_allclose(*found, rtol=1e-12)


def test_a_statistic_that_overflows_is_refused():
    x = normal(12, 3)
    with pytest.raises(ValueError, match="beyond the range of float64"):
        covara.covariance_test(x * 1e140, np.eye(3) * 1e-140)
    with pytest.raises(ValueError, match="beyond the range of float64"):
        covara.manova(x * 1e-100, np.full((2, 3), 1e100), x[3:] * 1e-100)


def test_the_faulty_matrix_of_a_covariance_test_is_named():
    x, stated = normal(9, 12, 3), np.tile(np.eye(3), (9, 1, 1))
    stated[8] = 1
    with pytest.raises(covara.NotPositiveDefiniteError, match="cov at index 8"):
        covara.covariance_test(x, stated)
    with pytest.raises(ValueError, match="symmetric"):
        covara.covariance_test(x, np.tri(3))
    x[4, :, 2] = x[4, :, 0]
    with pytest.raises(covara.NotPositiveDefiniteError, match="column 2 of x at index 4"):
        covara.covariance_test(x, np.eye(3))
    with pytest.raises(covara.NotPositiveDefiniteError, match="column 2 of x at index 4"):
        covara.independence_test(x, [[0], [1, 2]])


def test_a_known_covariance_of_short_integers_does_not_wrap():
    x, cov, weights = normal(9, 2), np.eye(2, dtype="u1") * 200, np.array([2, 0], "u1")
    result = covara.mean_test(x, cov=cov)
    low, high = result.intervals(combinations=weights)
    assert_allclose((high - low) / 2, np.sqrt(800 / 9 * -2 * np.log(0.05)))
    assert result.confidence_region().shape.dtype == np.float64


def test_gaps_in_variables_outside_the_blocks_drop_no_rows():
    x = normal(20, 4)
    x[:9, 1] = x[0, 3] = np.nan
    result = covara.independence_test(x, [[3], [0, 2]], nan_policy="omit")
    assert (result.n, result.omitted) == (19, 1)
    assert_allclose(result.pvalue, covara.independence_test(x[1:, [3, 0, 2]], [[0], [1, 2]]).pvalue)
    with pytest.raises(ValueError, match="column 3, row 0"):
        covara.independence_test(x, [[3], [0, 2]])


@pytest.mark.parametrize("kind", [np.float64, np.float32])
def test_paired_differences_are_constant_only_within_rounding(kind):
    x = (normal(3, 40, 2) + np.array([0, 100])).astype(kind)
    y = x + normal(3, 40, 2, seed=1).astype(kind) * (100 * 100 * np.finfo(kind).eps)
    expected = covara.mean_test(x.astype(float) - y).statistic
    assert_allclose(covara.two_sample_mean_test(x, y, paired=True).statistic, expected)
    y[2, :, 0] = x[2, :, 0] + kind(0.1)
    with pytest.raises(ValueError, match="column 0 of x - y at index 2 is constant"):
        covara.two_sample_mean_test(x, y, paired=True)


def test_the_group_with_too_few_rows_is_named():
    with pytest.raises(ValueError, match=r"group 'b' has too few rows: 3, .* at least 4"):
        covara.equal_covariance_test(normal(12, 3), by=list("aaaaaaaaabbb"))


@pytest.mark.parametrize("library", [pd, pl])
def test_text_outside_the_blocks_is_left_out(library):
    x = normal(20, 3)
    frame = library.DataFrame({"a": x[:, 0], "id": list("ab" * 10), "b": x[:, 1], "c": x[:, 2]})
    expected = covara.independence_test(x, [[2], [0, 1]]).pvalue
    for blocks in [[["c"], ["a", "b"]], [[3], [0, 2]]]:
        result = covara.independence_test(frame, blocks)
        assert (result.pvalue, result.names) == (pytest.approx(expected), ("c", "a", "b"))
    with pytest.raises(TypeError, match="column 'id' of x must hold real numbers"):
        covara.independence_test(frame, [["a"], ["id"]])


@pytest.mark.parametrize("levels", [["pre", "unused", "post"], [9, 5, 1]])
def test_groups_come_in_the_order_of_their_categories(levels):
    x, labels = normal(12, 2), [levels[2], levels[0]] * 6
    when = pd.Categorical(labels, levels)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(when=when)
    calls = [(frame, "when"), (x, when), (x, frame["when"]), (x, frame[["when"]])]
    if isinstance(levels[0], str):
        calls.append(
            (pl.DataFrame(x).with_columns(when=pl.Series(labels, dtype=pl.Enum(levels))), "when")
        )
    for data, by in calls:
        result = covara.two_sample_mean_test(data, by=by)
        assert list(result.groups) == [levels[0], levels[2]]
        assert_allclose(result.estimate, x[1::2].mean(axis=0) - x[::2].mean(axis=0))


@pytest.mark.parametrize("kind", ["str", "string", "category", "Int64", "boolean", "datetime64[s]"])
def test_grouping_columns_of_any_pandas_type(kind):
    x = normal(12, 2)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(g=pd.Series([0, 1] * 6).astype(kind))
    assert_array_equal(covara.manova(frame, by="g").roots, covara.manova(x[::2], x[1::2]).roots)
    frame.loc[3, "g"] = None
    with pytest.raises(ValueError, match="'g' has a missing label in row 3"):
        covara.manova(frame, by="g")


@pytest.mark.parametrize(("p", "count"), [(2, 300), (3, 70), (8, 9), (9, 13), (25, 3)])
def test_correlation_statistics_follow_their_definition(p, count):
    x = normal(count, 7, p) * np.geomspace(1e-9, 1e9, p)
    r = np.array([np.corrcoef(rows.T) for rows in x])
    r[:, range(p), range(p)] = np.nan
    expected = r * np.sqrt(5 / (1 - r**2))
    assert_allclose(covara.correlation_test(x).statistic, expected, rtol=1e-11, atol=1e-14)
