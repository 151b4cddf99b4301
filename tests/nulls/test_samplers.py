"""The samplers against raw Gaussian data, closed forms and reference tail probabilities."""

import json

import numpy as np
import pytest
from scipy import special, stats

import covara
from covara import nulls
from support import DATA

RAW_DRAWS = 20_000


def scatter(rng, p, df):
    data = rng.standard_normal((RAW_DRAWS, df, p))
    return data.mT @ data


def logdet(matrices):
    return np.linalg.slogdet(matrices)[1]


def from_raw_data(law, rng):
    """The textbook statistic of simulated data."""
    match law:
        case nulls.Wilks() | nulls.Pillai() | nulls.HotellingLawley() | nulls.Roy():
            error, hypothesis = scatter(rng, law.p, law.df_error), scatter(rng, law.p, law.df_hyp)
            whiten = np.linalg.inv(np.linalg.cholesky(error))
            roots = np.linalg.eigvalsh(whiten @ hypothesis @ whiten.mT)[:, -law.df_hyp :]
            return {
                nulls.Wilks: logdet(error + hypothesis) - logdet(error),
                nulls.Pillai: np.linalg.trace(np.linalg.solve(error + hypothesis, hypothesis)),
                nulls.HotellingLawley: roots.sum(axis=1),
                nulls.Roy: roots[:, -1],
            }[type(law)]
        case nulls.HotellingT2(p=p, df=df):
            z = rng.standard_normal((RAW_DRAWS, p, 1))
            return df * (z.mT @ np.linalg.solve(scatter(rng, p, df), z)).ravel()
        case nulls.Sphericity(p=p, df=df):
            w = scatter(rng, p, df)
            return p * np.log(np.linalg.trace(w) / p) - logdet(w)
        case nulls.KnownCovariance(p=p, df=df):
            s = scatter(rng, p, df) / df
            return df * (np.linalg.trace(s) - logdet(s) - p)
        case nulls.BoxM(p=p, dfs=dfs):
            groups = [scatter(rng, p, df) for df in dfs]
            apart = sum(df * logdet(w / df) for w, df in zip(groups, dfs, strict=True))
            return sum(dfs) * logdet(sum(groups) / sum(dfs)) - apart
        case nulls.Independence(sizes=sizes, df=df):
            w = scatter(rng, sum(sizes), df)
            ends = zip(np.cumsum(sizes) - sizes, np.cumsum(sizes), strict=True)
            return sum(logdet(w[:, a:b, a:b]) for a, b in ends) - logdet(w)
        case nulls.LargestEigenvalue(p=p, df=df):
            return np.linalg.eigvalsh(scatter(rng, p, df))[:, -1]
        case nulls.QuadraticForm(weights=weights):
            return rng.standard_normal((RAW_DRAWS, len(weights))) ** 2 @ weights


def agreement(draws, reference):
    return stats.ks_2samp(draws, reference, method="asymp").pvalue


MANOVA = [nulls.Wilks, nulls.Pillai, nulls.HotellingLawley, nulls.Roy]
DESIGNS = [(1, 4, 3), (2, 2, 2), (3, 7, 6), (5, 6, 2), (4, 9, 1), (5, 11, 5)]
SMALL_LAWS = [
    *(law(*design) for law in MANOVA for design in DESIGNS),
    *(nulls.Sphericity(*design) for design in [(2, 2), (2, 6), (3, 3), (4, 7), (7, 9)]),
    *(nulls.KnownCovariance(*design) for design in [(1, 1), (2, 2), (3, 4), (6, 8)]),
    *(nulls.BoxM(*design) for design in [(1, [1, 1]), (2, [2, 9]), (5, [5, 7, 12])]),
    *(nulls.Independence(*design) for design in [([1] * 4, 4), ([2, 4, 3], 11), ([1, 3], 6)]),
    *(nulls.LargestEigenvalue(*design) for design in [(1, 3), (2, 2), (6, 3), (9, 12)]),
    nulls.HotellingT2(3, 3),
    nulls.HotellingT2(4, 9),
    nulls.QuadraticForm([3, 0, 1, 1, 0.2, 1]),
]


@pytest.mark.parametrize("law", SMALL_LAWS, ids=repr)
def test_draws_match_raw_data(law):
    raw = from_raw_data(law, np.random.default_rng(1))
    assert agreement(law.rvs(100_000, rng=2), raw) > 1e-4


@pytest.mark.parametrize("law", [*MANOVA, nulls.Sphericity, nulls.LargestEigenvalue])
def test_the_comparison_sees_one_degree_of_freedom(law):
    extra = (5,) if law in MANOVA else ()
    raw = from_raw_data(law(5, 11, *extra), np.random.default_rng(1))
    assert agreement(law(5, 12, *extra).rvs(100_000, rng=2), raw) < 1e-20


@pytest.mark.parametrize(("p", "df"), [(1, 1), (2, 2), (5, 3), (6, 9)])
def test_each_eigenvalue_matches_raw_data(p, df):
    raw = np.linalg.eigvalsh(scatter(np.random.default_rng(3), p, df))[:, ::-1]
    draws = nulls.WishartEigenvalues(p, df).rvs(50_000, rng=4)
    assert (np.diff(draws) <= 0).all()
    assert (draws[:, df:] == 0).all()
    for rank in range(min(p, df)):
        assert agreement(draws[:, rank], raw[:, rank]) > 1e-4


@pytest.mark.parametrize(("p", "df", "size"), [(30, 30, 4000), (40, 10**6, 2000), (1000, 1000, 16)])
def test_large_spectra_have_the_right_trace_and_determinant(p, df, size):
    draws = nulls.WishartEigenvalues(p, df).rvs(size, rng=5)
    assert stats.kstest(draws.sum(axis=1), stats.chi2(p * df).cdf).pvalue > 1e-4
    halves = (df - np.arange(p)) / 2
    error = np.log(draws / 2).sum(axis=1).mean() - special.digamma(halves).sum()
    assert abs(error) < 4 * np.sqrt(special.polygamma(1, halves).sum() / size)


REFERENCE_LAWS = {
    "wilks": nulls.Wilks,
    "sphericity": nulls.Sphericity,
    "covariance": nulls.KnownCovariance,
    "box_m": nulls.BoxM,
    "independence": nulls.Independence,
    "roy": nulls.Roy,
    "largest_eigenvalue": nulls.LargestEigenvalue,
}
REFERENCE = [
    (REFERENCE_LAWS[case["law"]](**case["params"]), case["x"], case["sf"])
    for case in json.loads((DATA / "null-laws.json").read_text())
    if case["law"] in REFERENCE_LAWS
]


@pytest.mark.parametrize(("law", "x", "sf"), REFERENCE, ids=str)
def test_tails_match_the_reference(law, x, sf):
    size = 2_000_000 // getattr(law, "p", 20)
    draws = law.rvs(size, rng=6)
    assert np.isfinite(draws).all()
    assert stats.binomtest(int((draws > x).sum()), size, sf).pvalue > 1e-4


@pytest.mark.parametrize(
    ("law", "factor", "df"),
    [
        (nulls.Wilks(3, 10**12, 2), 1e12, 6),
        (nulls.Pillai(3, 10**12, 2), 1e12, 6),
        (nulls.HotellingLawley(3, 10**12, 2), 1e12, 6),
        (nulls.Sphericity(2, 10**12), 1e12, 2),
        (nulls.Sphericity(5, 10**12), 1e12, 14),
        (nulls.KnownCovariance(1, 10**12), 1, 1),
        (nulls.BoxM(1, [10**12, 10**11]), 1, 1),
        (nulls.Independence([1, 1], 10**12), 1e12, 1),
        (nulls.KnownCovariance(1000, 10**12), 1, 500_500),
    ],
    ids=str,
)
def test_tiny_statistics_keep_their_digits(law, factor, df):
    draws = law.rvs(5000 if df > 100 else 300_000, rng=7)
    assert draws.min() > 0
    assert stats.kstest(draws * factor, stats.chi2(df).cdf).pvalue > 1e-4


@pytest.mark.parametrize(("p", "df_error", "df_hyp"), [(1000, 1100, 1000), (1000, 10**6, 30)])
def test_traces_have_the_right_mean_in_high_dimension(p, df_error, df_hyp):
    for law, mean in [
        (nulls.Pillai, p * df_hyp / (df_error + df_hyp)),
        (nulls.HotellingLawley, p * df_hyp / (df_error - p - 1)),
    ]:
        assert stats.ttest_1samp(law(p, df_error, df_hyp).rvs(4000, rng=8), mean).pvalue > 1e-4


def test_roys_root_keeps_its_heavy_tail():
    # With p = df_error = df_hyp = 2, sf(x) tends to π / (2√x).
    draws = nulls.Roy(2, 2, 2).rvs(4_000_000, rng=9)
    assert stats.binomtest(int((draws > 1e9).sum()), draws.size, np.pi / 2 / 1e9**0.5).pvalue > 1e-4


@pytest.mark.parametrize(
    "law",
    [
        nulls.Sphericity(1, 5),
        nulls.BoxM(3, [9]),
        nulls.Independence([4], 9),
        nulls.QuadraticForm([0, 0]),
    ],
    ids=repr,
)
def test_a_hypothesis_that_always_holds_gives_zero(law):
    assert (law.rvs(1000, rng=0) == 0).all()


@pytest.mark.parametrize("df", range(1, 8))
def test_both_tails_of_small_chi_squares(df):
    size, law, tails = 10**7, stats.chi2(df), np.geomspace(1e-6, 0.5, 7)
    at = np.concatenate([law.ppf(tails), law.isf(tails)])
    low, high = covara.simulate(nulls.ChiSquare(df), size, rng=df, at=at).sf_interval(at, 1 - 1e-4)
    assert ((low < law.sf(at)) & (law.sf(at) < high)).all()


def test_the_spectrum_of_a_huge_matrix_converges():
    p, df = 6000, 10**12
    values = nulls.WishartEigenvalues(p, df).rvs(rng=0)
    edges = (df**0.5 + np.array([1, -1]) * p**0.5) ** 2
    assert np.abs(values[[0, -1]] - edges).max() < 0.01 * (edges[0] - edges[1])
    assert abs(values.sum() - p * df) < 5 * (2 * p * df) ** 0.5
