import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, Moments
from covara.spectral import pca
from spectral_cases import planted

METHODS = ["variance", "condition", "test", "aic", "bic", "cv", "parallel"]
VALUES = np.array([16.0, 8, 4, 2, 1])


def samples(tails, n, count=1500):
    """Data sets with the eigenvalues VALUES, and their covariance."""
    rng = np.random.default_rng(0)
    root = np.linalg.qr(rng.standard_normal((5, 5)))[0] * np.sqrt(VALUES)
    z = rng.standard_normal((count, n, 5))
    if tails == "t":
        z *= np.sqrt(8 / rng.chisquare(10, (count, n, 1)))
    elif tails == "skewed":
        z[..., ::2] = rng.standard_exponential((count, n, 3))
    return z @ root.T, root @ root.T


def coverage(interval, truth):
    return np.mean((interval.low <= truth) & (truth <= interval.high), axis=0)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("tails", "assume", "n"),
    [("gaussian", "gaussian", 100), ("t", "elliptical", 400), ("skewed", "none", 600)],
)
def test_intervals_cover_at_their_level(tails, assume, n, standardize):
    x, cov = samples(tails, n)
    scale = np.sqrt(np.diag(cov)) if standardize else np.ones(5)
    truth = np.linalg.eigvalsh(cov / scale / scale[:, None])[::-1]
    result = pca(x, standardize=standardize)
    assert_allclose(coverage(result.intervals(0.95, assume), truth), 0.95, atol=0.025)
    if tails != "gaussian":
        assert coverage(result.intervals(0.95, "gaussian"), truth).min() < 0.92
        assert coverage(result.intervals(0.95), truth).min() > 0.92


def test_an_interval_covers_a_spike_among_more_variables_than_rows():
    x = np.random.default_rng(0).standard_normal((400, 40, 400))
    x[..., 0] *= 6
    result = pca(x, 1)
    assert result.values.mean() > 44
    assert 0.92 <= coverage(result.intervals(), 36)[0] <= 0.99


def test_the_interval_for_one_variable_is_the_exact_one():
    low, high = pca(Moments(8, cov=[[3.0]])).intervals(0.9)
    assert_allclose([low[0], high[0]], 21 / stats.chi2(7).ppf([0.95, 0.05]))
    assert_allclose(pca([1, 2, 4], standardize=True).intervals(), 1, rtol=1e-8)


def test_standardized_intervals_of_wide_data_agree_by_either_formula():
    x = planted(np.random.default_rng(0), 12, 100, 2)
    few, all_ = (pca(x, k, standardize=True).intervals() for k in (1, None))
    assert_allclose(np.array(few), np.array(all_)[:, :1])


@pytest.mark.parametrize(("n", "p"), [(400, 20), (60, 300)])
@pytest.mark.parametrize("method", METHODS)
def test_every_method_finds_a_planted_rank(method, n, p):
    x = planted(np.random.default_rng(0), n, p, 3, batch=(12,))
    options = {"threshold": 0.8} if method == "variance" else {"draws": 39}
    chosen = pca(x, 1).choose_k(method, rng=0, **options)
    assert np.sum(chosen.k == 3) >= 9
    assert chosen.scores.shape == (12, len(chosen.candidates))
    alone = pca(x[5]).choose_k(method, rng=0, **options)
    assert type(alone.k) is int and alone.k == chosen.k[5]
    assert_allclose(alone.scores, chosen.scores[5], rtol=1e-7)


@pytest.mark.parametrize("method", METHODS[1:])
def test_data_without_noise_gives_its_rank(method):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((200, 2)) @ np.linalg.qr(rng.standard_normal((9, 2)))[0].T
    assert pca(x).choose_k(method, rng=0).k == 2


@pytest.mark.parametrize(("n", "p"), [(12, 4), (5, 12)])
def test_the_first_test_is_exact(n, p):
    x = np.random.default_rng(0).standard_normal((4000, n, p))
    chosen = pca(x).choose_k("test", alpha=0.3)
    # Holm's first step asks for alpha over the 3 tests, and later ones for at most alpha.
    assert 0.085 < np.mean(chosen.k > 0) < 0.115


def test_the_test_follows_its_definition():
    x = planted(np.random.default_rng(1), 30, 5, 1)
    values = np.linalg.eigvalsh(np.cov(x.T))[::-1]
    pvalues = [
        covara.sphericity_test(Moments(30 - k, cov=np.diag(values[k:]))).pvalue for k in range(4)
    ]
    assert_allclose(pca(x).choose_k("test").scores, covara.adjust_pvalues(pvalues), rtol=1e-8)


def test_the_criteria_are_those_of_the_spiked_likelihood():
    x = planted(np.random.default_rng(0), 40, 4, 1)
    result = pca(x, ddof=0)
    laws = [stats.multivariate_normal(x.mean(axis=0), result.spiked(k).cov) for k in range(4)]
    deviance = np.array([-2 * law.logpdf(x).sum() for law in laws])
    parameters = 4 + np.array([1, 5, 8, 10])
    assert_allclose(result.choose_k("aic").scores, deviance + 2 * parameters)
    assert_allclose(result.choose_k("bic").scores, deviance + np.log(40) * parameters)


@pytest.mark.parametrize(("n", "p"), [(12, 3), (7, 40)])
def test_cross_validation_is_the_held_out_likelihood(n, p):
    x = planted(np.random.default_rng(0), n, p, 1)
    chosen = pca(x).choose_k("cv", folds=n)
    fits = [pca(np.delete(x, i, axis=0), ddof=0) for i in range(n)]
    for k, score in zip(chosen.candidates, chosen.scores, strict=True):
        laws = [stats.multivariate_normal(fit.mean, fit.spiked(k).cov) for fit in fits]
        assert_allclose(score, np.mean([law.logpdf(row) for law, row in zip(laws, x, strict=True)]))


@pytest.mark.parametrize(
    ("n", "p", "rank"), [(2000, 6, 1), (500, 12, 2), (400, 40, 3), (50, 120, 3)]
)
def test_standardizing_does_not_make_cross_validation_keep_more(n, p, rank):
    x = planted(np.random.default_rng(0), n, p, rank, batch=(6,)) * np.geomspace(1e-3, 1e3, p)
    chosen = pca(x, standardize=True).choose_k("cv", rng=0)
    assert np.sum(chosen.k == rank) >= 5
    alone = pca(x[2], standardize=True).choose_k("cv", rng=0)
    assert_allclose(alone.scores, chosen.scores[2], rtol=1e-7)


def test_standardized_cross_validation_scores_the_factor_model():
    from sklearn.decomposition import FactorAnalysis

    x = planted(np.random.default_rng(0), 5000, 8, 2)
    x = (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)
    chosen = pca(x, standardize=True).choose_k("cv", rng=0)
    assert chosen.k == 2
    assert_allclose(chosen.scores[2], FactorAnalysis(2, tol=1e-4).fit(x).score(x), atol=0.02)


@pytest.mark.parametrize("as_moments", [False, True])
def test_parallel_analysis_keeps_its_level(as_moments):
    rng, shape = np.random.default_rng(0), (30, 4)
    found = []
    for _ in range(500):
        x = Moments.from_data(rng.normal(size=shape)) if as_moments else rng.exponential(size=shape)
        result = pca(x, standardize=True)
        found.append(result.choose_k("parallel", alpha=0.2, draws=9, rng=rng).k > 0)
    assert 0.15 < np.mean(found) < 0.25


def test_shuffles_depend_on_the_seed_alone():
    result = pca(planted(np.random.default_rng(0), 50, 6, 2))
    with covara.threads(1):
        first = result.choose_k("parallel", rng=1).scores
    with covara.threads(3):
        assert_array_equal(result.choose_k("parallel", rng=1).scores, first)
    assert (result.choose_k("parallel", rng=2).scores != first).all()


def test_thresholds_that_are_met_exactly():
    result = pca(Gaussian(cov=np.diag([0.7, 0.2, 0.07, 0.03])))
    assert [result.choose_k("variance", threshold=t).k for t in (0.7, 0.9, 0.91, 1)] == [1, 2, 3, 4]
    assert [result.choose_k("condition", threshold=t).k for t in (1, 9.9, 10)] == [1, 2, 3]


@pytest.mark.parametrize("method", METHODS)
def test_one_variable(method):
    assert pca([1, 2, 4, 8, 9]).choose_k(method).k == (method in ("variance", "condition"))


def test_refusals():
    x = planted(np.random.default_rng(0), 20, 3, 1)
    for method in "test", "aic", "bic":
        with pytest.raises(ValueError, match="correlation matrix"):
            pca(x, standardize=True).choose_k(method)
    for result, method, options, message in [
        (pca(x), "elbow", {}, "must be one of"),
        (pca(x), "variance", {"threshold": 90}, "at most 1"),
        (pca(x), "condition", {"threshold": 0.1}, "at least 1"),
        (pca(x), "bic", {"threshold": 0.5}, "no threshold"),
        (pca(x), "parallel", {"draws": 5}, "at least 19"),
        (pca(x[:3]), "cv", {}, "at least 4 rows"),
        (pca([0, 0, 0, 0, 1]), "cv", {}, "outside the fold at index . is zero"),
        (pca(Moments.from_data(x)), "cv", {}, "needs the rows"),
        (pca(Gaussian.fit(x)), "aic", {}, "needs a sample"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.choose_k(method, **options)


@pytest.mark.parametrize("method", ["test", "aic", "bic", "cv"])
@pytest.mark.parametrize(("n", "p"), [(200, 9), (20, 15), (20, 50)])
def test_constant_columns_do_not_change_the_choice(method, n, p):
    x = planted(np.random.default_rng(0), n, p, 2)
    padded = np.c_[np.full((n, 8), 0.1), x]
    found, expected = (pca(rows).choose_k(method, rng=0) for rows in (padded, x))
    assert found.k == expected.k
    assert_allclose(found.scores, expected.scores, rtol=1e-7)
    with pytest.raises(ValueError, match="column 0 is constant at index 1"):
        pca(np.stack([padded + np.eye(n, p + 8), padded])).choose_k(method)


def test_default_intervals_widen_for_heavy_tails_only():
    rng, scales = np.random.default_rng(0), np.array([6, 3, 1.5, 0.7])
    low, high = pca(rng.laplace(size=(400, 400, 4)) * scales / 2**0.5).intervals()
    assert np.mean((low < scales**2) & (scales**2 < high)) > 0.92
    gaussian = pca(rng.normal(size=(400, 400, 4)) * scales)
    assert np.mean(gaussian.intervals().high == gaussian.intervals(assume="gaussian").high) > 0.95


@pytest.mark.parametrize("n", [29, 31, 32])
def test_aic_does_not_fit_the_smallest_eigenvalues_of_square_data(n):
    x = np.random.default_rng(0).normal(size=(200, n, 30)) * np.r_[8, 5, np.ones(28)]
    chosen = pca(x).choose_k("aic").k
    assert np.median(chosen) == 2 and chosen.max() < 15
