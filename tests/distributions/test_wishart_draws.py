import itertools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import covara
from covara import InverseWishart, NotPositiveDefiniteError, Wishart
from support import covariances

both_laws = pytest.mark.parametrize("law", [Wishart, InverseWishart])


def scale_of(p, batch=()):
    return covariances(np.random.default_rng(p), p, batch, condition=20)


def assert_follows(sample, distribution):
    assert stats.kstest(np.ravel(sample), distribution.cdf).pvalue > 1e-4


@pytest.mark.parametrize(("p", "df"), [(1, 1), (2, 2), (3, 7), (5, 2), (9, 12), (14, 5)])
def test_draws_agree_with_raw_gaussian_data(p, df):
    rng, scale = np.random.default_rng(1), scale_of(p)
    rows = rng.multivariate_normal(np.zeros(p), scale, (10_000, df))
    summaries = [
        lambda w: w[:, -1, 0],
        lambda w: w[:, -1, -1],
        lambda w: np.linalg.eigvalsh(w)[:, -1],
        lambda w: np.linalg.eigvalsh(w)[:, -min(p, df)],
    ]
    ours, raw = Wishart(df, scale).rvs(10_000, rng=2), rows.mT @ rows
    for summary in summaries:
        assert stats.ks_2samp(summary(ours), summary(raw), "two-sided", "asymp").pvalue > 1e-4
    # The same test sees one degree of freedom too many.
    wrong = Wishart(df + 1, scale).rvs(10_000, rng=2)
    assert stats.ks_2samp(wrong[:, -1, -1], raw[:, -1, -1], "two-sided", "asymp").pvalue < 1e-12


@both_laws
@pytest.mark.parametrize(
    ("p", "excess"), [(2, 0.3), (7, 2.5), (30, 1), (104, 3.7), (105, 1.5), (530, 9)]
)
def test_whitened_factors_are_bartletts_triangle(law, p, excess):
    df, scale = p - 1 + excess, scale_of(p)
    factors = law(df, scale).rvs(max(1, 300_000 // p**2), rng=0, cholesky=True)
    assert not np.triu(factors, 1).any()
    triangle, dfs = np.linalg.solve(np.linalg.cholesky(scale), factors), df - np.arange(p)
    if law is InverseWishart:
        triangle, dfs = np.linalg.inv(triangle), dfs[::-1]
    assert_follows(stats.chi2.cdf(np.diagonal(triangle, axis1=1, axis2=2) ** 2, dfs), stats.uniform)
    assert_follows(triangle[:, *np.tril_indices(p, -1)], stats.norm)
    matrices = law(df, scale).rvs(min(len(factors), 20), rng=0)
    assert_array_equal(matrices, matrices.mT)
    for matrix, factor in zip(matrices, factors, strict=False):
        assert_allclose(matrix, factor @ factor.T, atol=1e-13 * matrix.max())


def test_inverse_draws_have_the_law_of_inverted_wisharts():
    scale = scale_of(4)
    inverses = np.linalg.inv(InverseWishart(6.5, scale).rvs(20_000, rng=0))
    direction = np.array([1, -2, 0.5, 1])
    assert_follows(
        direction @ inverses @ direction / (direction @ np.linalg.solve(scale, direction)),
        stats.chi2(6.5),
    )


@pytest.mark.parametrize(
    ("p", "rank", "df"),
    [(4, 2, 1.5), (9, 5, 3), (9, 9, 2), (120, 120, 3), (120, 120, 80), (120, 10, 9.5), (3, 0, 1)],
)
def test_singular_scales_and_degrees_of_freedom(p, rank, df):
    loadings = np.random.default_rng(0).standard_normal((p, rank))
    loadings[1] = loadings[0] if rank < p else loadings[1]
    scale = loadings @ loadings.T
    law = Wishart(df, scale)
    draws, factors = law.rvs(2000 // p * 4, rng=1), law.rvs(3, rng=1, cholesky=True)
    assert_allclose(factors @ factors.mT, draws[:3], atol=1e-9)
    assert not np.triu(factors, 1).any()
    assert_array_equal(np.linalg.matrix_rank(factors), min(rank, np.ceil(df)))
    projector = loadings @ np.linalg.pinv(loadings)
    assert_allclose(projector @ draws, draws, atol=1e-7)
    if rank:
        traces = np.sum(draws * np.linalg.pinv(scale, rtol=1e-11, hermitian=True), (1, 2))
        assert_follows(traces, stats.chi2(df * rank))


def test_df_just_above_its_limit():
    factors = Wishart(2.05, np.eye(3)).rvs(400_000, rng=0, cholesky=True)
    logdets = 2 * np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(1)
    expected = np.sum(special.digamma((2.05 - np.arange(3)) / 2) + np.log(2))
    assert abs(logdets.mean() - expected) < 4 * stats.sem(logdets)
    for p in 3, 110:
        assert not np.isnan(InverseWishart(p - 1 + 1e-3, scale_of(p)).rvs(30, rng=0)).any()


@both_laws
@pytest.mark.parametrize("p", [1, 3, 110])
def test_stacks_of_parameters(law, p):
    df, scale = p + np.array([[2.0], [40.5]]), scale_of(p, (3,)) * [[[1]], [[1e-9]], [[1e9]]]
    draws = law(df, scale).rvs((2, max(2, 1500 // p**2)), rng=0)
    assert draws.shape[2:] == (2, 3, p, p)
    ratio = np.linalg.solve(*((scale, draws) if law is Wishart else (draws, scale)))
    assert_follows(stats.chi2.cdf(np.trace(ratio, axis1=-2, axis2=-1), df * p), stats.uniform)


@both_laws
@pytest.mark.parametrize(
    ("p", "batch", "count"), [(2, (), 9000), (5, (3,), 900), (33, (), 70), (500, (), 3)]
)
def test_draws_do_not_depend_on_threads_or_shards(law, p, batch, count):
    distribution = law(p + 1 + np.arange(np.prod(batch)).reshape(batch), scale_of(p, batch))
    whole = distribution.rvs(count, rng=7)
    cuts = [0, 1, count // 3 + 1, count]
    for threads in 1, 2, 7:
        with covara.threads(threads):
            shards = [distribution.rvs(b - a, rng=7, start=a) for a, b in itertools.pairwise(cuts)]
        assert_array_equal(np.concatenate(shards), whole)
    assert_array_equal(pickle.loads(pickle.dumps(distribution)).rvs(rng=7), whole[0])
    assert len(np.unique(whole[..., 0, 0])) == whole[..., 0, 0].size


def test_draws_follow_the_scale_continuously():
    first, second = (Wishart(4, np.diag(1 + 1e-12 * row)).rvs(100, rng=0) for row in np.eye(2))
    assert_allclose(first, second, atol=1e-10)
    loadings = np.array([[1, 0], [1, 0], [0.6, 0.8], [0.6, -0.8]])
    nudges = 1e-12 * np.random.default_rng(0).standard_normal((20, 4, 2))
    nudges[:, 1] = nudges[:, 0]
    draws = [Wishart(4, b @ b.T).rvs(5, rng=0) for b in loadings + nudges]
    assert np.ptp(draws, axis=0).max() < 1e-9


def test_shapes_and_out():
    assert Wishart(3, [[2]]).rvs(5).shape == Wishart(3, 2).rvs(5).shape == (5, 1, 1)
    law = Wishart(3, np.eye(3))
    assert [law.rvs(size).shape for size in [None, (1,), 0]] == [(3, 3), (1, 3, 3), (0, 3, 3)]
    assert Wishart([], np.eye(3)).rvs(2).shape == (2, 0, 3, 3)
    for out in np.empty((11, 3, 3)), np.empty((11, 3, 3), order="F"):
        assert law.rvs(11, rng=1, out=out) is out
        assert_array_equal(out, law.rvs(11, rng=np.random.SeedSequence(1)))
    generator = np.random.default_rng(0)
    assert not np.array_equal(law.rvs(rng=generator), law.rvs(rng=generator))


def test_a_law_is_immutable():
    scale = np.eye(2)
    law = Wishart(3, scale)
    scale[0, 0] = 9
    assert law.scale[0, 0] == 1 and not law.scale.flags.writeable
    with pytest.raises(AttributeError, match="immutable"):
        law.df = 4


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: Wishart(1.5, np.eye(3)), ValueError, "df must be above rank.* = 2 or a positive"),
        (lambda: Wishart([3, 0], np.eye(3)), ValueError, "is 0 at index 1"),
        (lambda: InverseWishart(2, np.eye(3)), ValueError, "df must be above p - 1 = 2"),
        (lambda: Wishart(np.nan, np.eye(3)), ValueError, "df must be finite"),
        (lambda: Wishart(3, [[2, 9], [1, 2]]), ValueError, r"scale is not symmetric.*\(0, 1\)"),
        (lambda: Wishart(3, [[1, np.nan], [0, 1]]), ValueError, "scale has NaN"),
        (
            lambda: Wishart(3, [[1e-9, 2e-9], [2e-9, 1e-9]]),
            NotPositiveDefiniteError,
            "semidefinite",
        ),
        (lambda: InverseWishart(3, [[1, 2], [2, 4]]), NotPositiveDefiniteError, "singular"),
        (lambda: Wishart([3, 4], [np.eye(2)] * 3), ValueError, "broadcast"),
        (lambda: Wishart(3, np.eye(2)).rvs(10**13), MemoryError, "allocate"),
        (lambda: Wishart(3, np.eye(2)).rvs(10**30), MemoryError, "cannot fit"),
        (lambda: Wishart(3, np.eye(2)).rvs(-1), ValueError, "size must be at least 0"),
        (lambda: Wishart(3, np.eye(2)).rvs(2.5), ValueError, "size must be a whole number"),
        (
            lambda: Wishart([3] * 3, np.eye(2)).rvs(start=2**63 - 1),
            ValueError,
            "start is too large",
        ),
    ],
)
def test_bad_parameters(make, error, message):
    with pytest.raises(error, match=message):
        make()
