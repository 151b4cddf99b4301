"""Corrections for many tests."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

import covara
from designs import normal

PVALUES = np.round(np.random.default_rng(0).random((4, 9)) ** 4, 2)


def holm(p):
    return [min(1, max(np.sum(p >= q) * q for q in p if q <= own)) for own in p]


@pytest.mark.parametrize(
    ("method", "oracle"),
    [
        ("holm", holm),
        ("bonferroni", lambda p: np.minimum(9 * p, 1)),
        ("bh", false_discovery_control),
        ("by", lambda p: false_discovery_control(p, method="by")),
    ],
)
def test_each_family_is_adjusted_by_itself(method, oracle):
    expected = np.array([oracle(p) for p in PVALUES])
    assert_allclose(covara.adjust_pvalues(PVALUES, method), expected)
    assert_allclose(covara.adjust_pvalues(PVALUES.T, method, axis=0), expected.T)
    assert covara.adjust_pvalues(0.3, method) == 0.3
    assert covara.adjust_pvalues([], method).shape == (0,)


@pytest.mark.parametrize("bad", [np.inf, -0.1, 5])
def test_what_is_no_pvalue_is_refused(bad):
    with pytest.raises(ValueError, match="at index 1"):
        covara.adjust_pvalues([0.1, bad])


def test_each_pair_counts_once():
    result = covara.correlation_test(normal(12, 4) + normal(12, 1, seed=1))
    assert_allclose(result.adjusted("bonferroni"), np.minimum(6 * result.pvalue, 1))
    assert np.isnan(np.diag(result.adjusted())).all()
