import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.linalg import hadamard, subspace_angles

from covara import Gaussian, Moments, nulls
from covara.spectral import cca
from spectral_cases import in_r, planted
from support import DATA


def sides(n=50, p=3, q=4):
    return np.hsplit(planted(np.random.default_rng(0), n, p + q, 2), [p])


def correlated(correlations, n, q, count=4000):
    rng, r = np.random.default_rng(0), np.array(correlations)
    x, y = rng.standard_normal((count, n, len(r))), rng.standard_normal((count, n, q))
    y[..., : len(r)] = r * x + np.sqrt(1 - r**2) * y[..., : len(r)]
    return x, y


@pytest.mark.parametrize("case", in_r("canonical_correlation"), ids=lambda case: case["id"])
def test_matches_r(case):
    frame, expected = pd.read_csv(DATA / case["data"]), case["expected"]
    a, b = blocks = case["args"]["x_columns"], case["args"]["y_columns"]
    moments = Moments.from_data(frame[b + a])
    for result in cca(frame[a], frame[b]), cca(frame, blocks=blocks), cca(moments, blocks=blocks):
        assert_allclose(result.correlations, expected["correlations"], rtol=1e-10)
        assert_allclose(result.x_weights.T, expected["x_coefficients"], rtol=1e-9)
        assert_allclose(result.y_weights.T, expected["y_coefficients"], rtol=1e-9)
        test = result.test()
        assert test.method == "exact"
        assert_allclose(test.ratio, expected["wilks"]["statistic"], rtol=1e-9)
        # With two roots, Rao's F is exact.
        assert_allclose(test.pvalue, expected["wilks"]["pvalue_approx"], rtol=1e-8)
        textbook = result.test(method="approximation").approximation
        assert_allclose(textbook.statistic, expected["wilks"]["f_approx"], rtol=1e-9)
        assert result.to_frame().loc[("y", b[1]), "CC2"] == result.y_weights[1, 1]
        assert_allclose(
            result.scores(frame, frame), result.scores(frame[a].values, frame[b].values)
        )


@pytest.mark.parametrize("scale", [1, 1e-9, 1e100])
def test_the_order_is_by_correlation(scale):
    h = hadamard(8).T
    y = np.c_[0.6 * h[1] + 0.8 * h[3], 0.8 * h[2] + 0.6 * h[4]]
    assert_allclose(cca(h[1:3].T * scale, y).correlations, [0.8, 0.6])


@pytest.mark.parametrize(("p", "q"), [(1, 1), (1, 4), (5, 2), (40, 70)])
def test_variates_are_white_and_paired(p, q):
    x, y = sides(200, p, q)
    result = cca(x + 1e6, y)
    angles = subspace_angles(x - x.mean(axis=0), y - y.mean(axis=0))
    assert_allclose(result.correlations, np.cos(angles)[::-1], atol=1e-9)
    eye, paired = np.eye(result.k), np.diag(result.correlations)
    variates = np.hstack(result.scores(x + 1e6, y))
    assert_allclose(np.cov(variates.T), np.block([[eye, paired], [paired, eye]]), atol=1e-9)
    assert_allclose(variates.mean(axis=0), 0, atol=1e-13)
    assert result.scores(y=y).x is None


SPECTRA = {
    "zero": np.zeros,
    "tied": lambda k: np.full(k, 0.5),
    "low rank": lambda k: np.linspace(0.9, 0.4, k) * (np.arange(k) < k / 3),
    "graded": lambda k: np.geomspace(0.9, 1e-15, k),
    "tiny after one": lambda k: np.r_[0.9, np.linspace(2e-9, 1e-9, k - 1)],
    "all tiny": lambda k: np.linspace(2e-200, 1e-200, k),
}


@pytest.mark.parametrize(("p", "q"), [(1, 3), (2, 2), (7, 4), (12, 13), (70, 45)])
def test_small_correlations_are_as_accurate_as_large_ones(p, q):
    rng, k = np.random.default_rng(0), min(p, q)
    spectra = np.array([spectrum(k) for spectrum in SPECTRA.values()])
    left, right = (np.linalg.qr(rng.standard_normal((6, size, k)))[0] for size in (p, q))
    cov = np.tile(np.eye(p + q), (6, 1, 1))
    cov[:, :p, p:] = cross = left * spectra[:, None] @ right.mT
    cov[:, p:, :p] = cross.mT
    for part in [slice(None), *range(6)]:
        result = cca(Gaussian(cov=cov[part]), blocks=(range(p), range(p, p + q)))
        found, u, v = result.correlations, result.x_weights, result.y_weights
        slack = 1e-13 * spectra[part][..., :1]
        assert (abs(found - spectra[part]) <= slack).all() and (np.diff(found) <= 0).all()
        assert (abs(u * found[..., None, :] @ v.mT - cross[part]) <= slack[..., None]).all()
        assert max(abs(side.mT @ side - np.eye(k)).max() for side in (u, v)) < 1e-13


def test_a_stacks_own_rows_are_never_paired_with_other_samples():
    x, y = correlated([0.5, 0.2], 20, 3, count=20)
    result, shared = cca(x, y), cca(x, y[0])
    for call in lambda: result.scores(x), lambda: result.scores(y=y), lambda: shared.scores(y=y[0]):
        with pytest.raises(ValueError, match=r"own rows.*moveaxis"):
            call()
    scores = result.scores(np.moveaxis(x, -2, 0), np.moveaxis(y, -2, 0))
    assert_allclose(np.array(scores)[:, :, 7], cca(x[7], y[7]).scores(x[7], y[7]))


def test_nearly_collinear_columns_cost_no_more_than_their_rounding():
    x, y = sides()
    mixed = x @ [[1, 1, 0], [0, 1e-6, 0], [0, 0, 1e9]]
    assert_allclose(cca(mixed, y).correlations, cca(x, y).correlations, atol=1e-9)
    assert_allclose(np.cov(cca(mixed, y).scores(mixed).x.T), np.eye(3), atol=1e-8)


def test_one_response_gives_the_regression_f_test():
    x, y = sides(q=1)
    result = cca(x, pd.Series(y[:, 0]))
    squared = result.correlations[0] ** 2
    assert_allclose(result.test().pvalue, stats.f(3, 46).sf(squared / (1 - squared) * 46 / 3))
    assert result.scores(y=y[:, 0]).y.shape == (50, 1)


def test_the_first_test_is_exact_with_few_rows():
    assert stats.kstest(cca(*correlated([0, 0, 0], 9, 4)).test().pvalue, "uniform").pvalue > 0.01


def test_later_tests_are_right_for_strong_correlations_and_cautious_for_weak_ones():
    strong = cca(*correlated([0.9999, 0, 0], 12, 4)).test(1)
    assert strong.method == "approximation" and strong.null == nulls.Wilks(2, 7, 3)
    assert stats.kstest(strong.pvalue, "uniform").pvalue > 0.01
    assert np.mean(cca(*correlated([0.4, 0, 0], 30, 4)).test(1).pvalue < 0.05) < 0.05


def test_a_simulated_test_agrees_with_the_law():
    result = cca(*(side[0] for side in correlated([0.9, 0], 30, 3, count=1)))
    simulated = result.test(1, method="simulation", draws=20_000, rng=0)
    assert abs(simulated.pvalue - result.test(1).pvalue) < 4 * simulated.standard_error


def test_standard_errors_match_the_spread():
    result = cca(*correlated([0.8, 0.4], 400, 2, count=1500))
    assert_allclose(result.standard_errors.mean(0), result.correlations.std(0), rtol=0.06)


def test_stacks_broadcast():
    x, y = correlated([0.5, 0.2], 20, 3, count=4)
    assert_allclose(cca(x, y[0]).y_weights[2], cca(x[2], y[0]).y_weights)
    assert cca(x[:0], y[:0]).correlations.shape == (0, 2)


def test_a_population():
    result = cca(Gaussian(cov=[[4, 1], [1, 1]], names=["a", "b"]), blocks=("b", "a"))
    assert_allclose([result.correlations[0], result.y_weights[0, 0]], 0.5)
    assert pickle.loads(pickle.dumps(result)).names == ("b", "a")
    with pytest.raises(ValueError, match="needs a sample"):
        result.test()


def test_missing_values():
    x, y = sides()
    x[0, 0] = y[1, 2] = np.nan
    expected = cca(x[2:], y[2:]).correlations
    whole = np.c_[x, y, np.full(50, np.nan)]
    blocks = range(3), range(3, 7)
    for result in cca(x, y, nan_policy="omit"), cca(whole, blocks=blocks, nan_policy="omit"):
        assert_allclose(result.correlations, expected)
        assert result.omitted == result.test().omitted == 2
    with pytest.raises(ValueError, match=r"y has a missing value \(NaN\) in column 2, row 0"):
        cca(x[1:], y[1:])


def test_refusals():
    x, y = sides()
    frame = pd.DataFrame(x, columns=list("abc"))
    for call, error, message in [
        (lambda: cca(x), TypeError, "either"),
        (lambda: cca(Moments.from_data(x), y), TypeError, "blocks="),
        (lambda: cca(x, blocks=[0, 1, 2]), TypeError, "two selections"),
        (lambda: cca(frame, blocks=(["a", "b"], "b")), ValueError, "'b' is in both"),
        (lambda: cca(x, y[1:]), ValueError, "same rows"),
        (lambda: cca(x[:7], y[:7]), ValueError, "at least 8 rows"),
        (lambda: cca(frame.assign(d=1.0), y), ValueError, "'d' of x is constant"),
        (lambda: cca([x, x[:, [0, 1, 1]]], y), ValueError, "of x at index 1 is collinear"),
        (lambda: cca(x, np.c_[y, x[:, 0]]).test(), ValueError, "correlation 1 is 1"),
        (lambda: cca(x, y).test(3), ValueError, "at most 2"),
        (lambda: cca(x, y).test(1, method="exact"), ValueError, "only the test with k = 0"),
    ]:
        with pytest.raises(error, match=message):
            call()


def test_a_side_of_indicators_counts_by_its_rank():
    x, levels = np.random.default_rng(0).normal(size=(30, 3)), np.eye(3)[np.arange(30) % 3]
    reduced = cca(x, levels[:, :2])
    joint = Moments.from_data(np.c_[x, levels])
    for result in (
        cca(x, levels),
        cca(x, levels * [1e-6, 1, 1e6]),
        cca(levels, x),
        cca(joint, blocks=(range(3), range(3, 6))),
    ):
        assert_allclose(result.correlations, [0.271567, 0.134986], atol=1e-6)
        assert sorted([result.x_rank, result.y_rank]) == [2, 3]
        for k in 0, 1:
            assert_allclose(result.test(k).pvalue, reduced.test(k).pvalue)
    assert_allclose(cca(x, levels).scores(x, levels), reduced.scores(x, levels[:, :2]), atol=1e-12)
    assert_allclose(cca([x, x], [levels, levels]).correlations[1], reduced.correlations)


def test_redundant_columns_need_no_rows_of_their_own():
    rng = np.random.default_rng(1)
    x, y = rng.normal(size=(2, 12, 2))
    wide = cca(x @ rng.normal(size=(2, 20)), y @ rng.normal(size=(2, 5)))
    assert_allclose(wide.correlations, cca(x, y).correlations)
