"""The largest |t| when some columns owe their variance to a few rows."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import covara


def one_row(rng):
    return np.arange(100) == 0


SPARSE = {
    "one row": one_row,
    "two unequal rows": lambda rng: np.r_[5, 0.1, np.zeros(98)],
    "one far row": lambda rng: one_row(rng) + 1e-4 * rng.standard_normal(100),
    "counts": lambda rng: np.r_[1, rng.poisson(0.03, 99)],
}


@pytest.mark.parametrize("kind", SPARSE)
def test_a_sparse_column_hides_no_signal(kind):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((100, 50))
    x[:, -1] = SPARSE[kind](rng)
    assert covara.max_mean_test(x + 3 * np.eye(50)[0], draws=2000).pvalue == 1 / 2001
    weak = covara.max_mean_test(x + 0.5 * np.eye(50)[0], draws=2000)
    assert weak.pvalue < 0.01 and weak.intervals().low[0] > 0


def test_a_signal_among_rare_counts_is_found():
    x = np.random.default_rng(0).poisson(np.r_[0.6, np.full(49, 0.05)], (100, 50))
    assert covara.max_mean_test(x[:, x.any(axis=0)], 0.05, draws=2000).pvalue < 0.002


@pytest.mark.parametrize(("rate", "dense", "sparse"), [(0.02, 0, 30), (0.05, 0, 5), (0.04, 4, 1)])
def test_rare_counts_keep_the_size_and_the_coverage(rate, dense, sparse):
    rng, rejected, missed = np.random.default_rng(1), [], []
    for _ in range(250):
        x = np.c_[rng.normal(rate, 1, (100, dense)), rng.poisson(rate, (100, sparse))]
        if x.any():
            result = covara.max_mean_test(x[:, x.any(axis=0)], rate, draws=399)
            low, high = result.intervals()
            rejected.append(result.pvalue <= 0.05)
            missed.append(((low > rate) | (high < rate)).any())
    assert np.mean(rejected) < 0.075 and np.mean(missed) < 0.085


def test_each_data_set_of_a_stack_has_its_own_sparse_columns():
    x = np.random.default_rng(2).standard_normal((2, 100, 6))
    x[1, :, 2] = np.arange(100) < 2
    alone = [covara.max_mean_test(rows, draws=500) for rows in x]
    stacked = covara.max_mean_test(x, draws=500)
    assert_array_equal(stacked.pvalue, [result.pvalue for result in alone])
    assert_array_equal(stacked.intervals().high[1], alone[1].intervals().high)
