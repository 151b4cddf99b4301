"""Permutation tests, against every arrangement listed by hand and against SciPy."""

import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from designs import normal, one, split
from support import needs_scipy_1_16

PERMUTE = {"method": "permutation"}


def tied(*shape, seed=0):
    """Rows of few values, so that many arrangements tie."""
    return np.random.default_rng(seed).integers(0, 4, shape) * 0.1


def share_reaching(values):
    """The first value is the data's own."""
    values = np.array(values)
    return np.mean(values >= values[0] - 1e-9 * abs(values[0]))


def dealt(x, sizes):
    """Every way to deal the rows to groups, starting with the order given."""
    if len(sizes) == 1:
        yield [x]
        return
    for chosen in map(list, itertools.combinations(range(len(x)), sizes[0])):
        for rest in dealt(np.delete(x, chosen, 0), sizes[1:]):
            yield [x[chosen], *rest]


def scatter(x):
    return (x - x.mean(0)).T @ (x - x.mean(0))


def roots(groups):
    within = sum(map(scatter, groups))
    return np.linalg.eigvals(np.linalg.solve(within, scatter(np.vstack(groups)) - within)).real


def wald(groups):
    gaps = np.concatenate([group.mean(0) - groups[0].mean(0) for group in groups[1:]])
    first, *others = (scatter(group) / len(group) / (len(group) - 1) for group in groups)
    cov = np.kron(np.ones((len(others),) * 2), first)
    for g, other in enumerate(others):
        cov += np.kron(np.diag(np.arange(len(others)) == g), other)
    if np.linalg.eigvalsh(cov)[0] < 1e-13:
        return np.inf
    return gaps @ np.linalg.solve(cov, gaps)


def box_m(groups):
    dfs = np.array([len(group) - 1 for group in groups])
    own = [np.linalg.slogdet(scatter(group) / (len(group) - 1))[1] for group in groups]
    return dfs.sum() * np.linalg.slogdet(sum(map(scatter, groups)) / dfs.sum())[1] - dfs @ own


def studentized_r(x, y):
    x, y = stats.zscore(x), stats.zscore(y)
    r = np.mean(x * y)
    return r * np.sqrt((1 + 2 * r * r) / (1 - r * r) / np.mean(x * x * y * y))


KNOWN = np.array([[2.0, 1], [1, 3]])


def known(groups):
    gap = groups[0].mean(0) - groups[1].mean(0)
    return gap @ np.linalg.solve(KNOWN, gap)


def largest_score(groups):
    t = stats.ttest_ind(*groups, equal_var=False)
    return np.max((t.df - 0.5) * np.log1p(t.statistic**2 / t.df))


def max_test(x, y, **more):
    labels = np.repeat([0, 1], [x.shape[-2], y.shape[-2]])
    return covara.max_mean_test(np.concatenate([x, y], axis=-2), by=labels, **more)


def manova(name):
    return partial(covara.manova, statistic=name)


GROUPED = {
    "two samples": (covara.two_sample_mean_test, wald, [5, 5]),
    "pooled": (
        partial(covara.two_sample_mean_test, equal_cov=True),
        lambda g: roots(g).sum(),
        [4, 6],
    ),
    "known": (partial(covara.two_sample_mean_test, cov=KNOWN), known, [5, 5]),
    "wald": (covara.manova, wald, [3, 3, 3]),
    "wilks": (manova("wilks"), lambda g: np.log1p(roots(g)).sum(), [2, 3, 3]),
    "pillai": (manova("pillai"), lambda g: (1 - 1 / (1 + roots(g))).sum(), [1, 2, 2, 2]),
    "lawley": (manova("hotelling-lawley"), lambda g: roots(g).sum(), [4, 2, 2]),
    "roy": (manova("roy"), lambda g: roots(g).max(), [3, 2, 3]),
    "largest t": (max_test, largest_score, [5, 5]),
}


@pytest.mark.filterwarnings("ignore:Precision loss")
@pytest.mark.parametrize("rows", [normal, tied])
@pytest.mark.parametrize("name", GROUPED)
def test_enumeration_counts_every_arrangement(name, rows):
    test, statistic, sizes = GROUPED[name]
    x = rows(sum(sizes), 2, seed=4)
    if name in ("wald", "pillai"):
        # No group may be singular.
        x[:, 0] = normal(len(x))
    values = [statistic(groups) for groups in dealt(x, sizes)]
    result = test(*next(dealt(x, sizes)), **PERMUTE)
    assert_allclose(result.pvalue, share_reaching(values), rtol=1e-12)
    assert (result.method, result.standard_error) == ("permutation", 0)
    assert f"all {len(values):,} " in str(result)


@pytest.mark.parametrize("rows", [normal, tied])
def test_sign_flips_count_every_arrangement(rows):
    x, y = rows(2, 8, 2)
    flipped = [(x - y) * np.c_[list(signs)] for signs in itertools.product([1, -1], repeat=8)]
    t2 = [z.mean(0) @ np.linalg.solve(np.cov(z.T), z.mean(0)) for z in flipped]
    paired = covara.two_sample_mean_test(x, y, paired=True, **PERMUTE)
    shifted = covara.mean_test(x - y + [3, 5], [3, 5], **PERMUTE)
    assert_allclose([paired.pvalue, shifted.pvalue], share_reaching(t2))
    squares = [known([z, 0 * z]) for z in flipped]
    assert_allclose(covara.mean_test(x - y, cov=KNOWN, **PERMUTE).pvalue, share_reaching(squares))


def test_box_m_permutes_the_centered_rows():
    groups = [rows - rows.mean(0) for rows in normal(2, 5, 2)]
    expected = share_reaching([box_m(each) for each in dealt(np.vstack(groups), [5, 5])])
    result = covara.equal_covariance_test(groups[0] + 7, groups[1], **PERMUTE)
    assert_allclose(result.pvalue, expected)
    assert not result.assumed_gaussian


@pytest.mark.parametrize("alternative", ["two-sided", "less", "greater"])
def test_each_pair_has_scipys_exact_pvalue(alternative):
    x = np.hstack([normal(5, 7), tied(5, 2)])
    found = covara.correlation_test(x, alternative=alternative, **PERMUTE).pvalue
    assert_array_equal(found, found.T)
    for i, j in (0, 1), (0, 8), (5, 6), (6, 7), (7, 8):
        side = abs if alternative == "two-sided" else float
        expected = stats.permutation_test(
            (x[:, j],),
            lambda y, i=i, side=side: round(side(studentized_r(x[:, i], y)), 9),
            permutation_type="pairings",
            alternative="less" if alternative == "less" else "greater",
        )
        assert_allclose(found[i, j], expected.pvalue)


def test_partial_correlations_permute_the_residuals():
    x = normal(6, 4)
    design = np.column_stack([np.ones(6), x[:, 2:]])
    first, second = (x[:, :2] - design @ np.linalg.lstsq(design, x[:, :2])[0]).T
    values = [abs(studentized_r(first, np.array(y))) for y in itertools.permutations(second)]
    values[0] *= np.sqrt(2 / 4)
    for given in None, [2, 3]:
        found = covara.partial_correlation_test(x, given, **PERMUTE).pvalue[0, 1]
        assert_allclose(found, share_reaching(values))


def test_independence_permutes_the_blocks():
    def statistic(x):
        lengths = [(np.linalg.qr(b - b.mean(0))[0] ** 2).sum(1) for b in (x[:, :2], x[:, 2:])]
        ratio = np.linalg.det(scatter(x)) / np.linalg.det(scatter(x[:, :2])) / scatter(x)[2, 2]
        return -np.log(ratio) / (lengths[0] @ lengths[1])

    x = normal(6, 3)
    values = [statistic(np.c_[x[:, :2], list(y)]) for y in itertools.permutations(x[:, 2])]
    found = covara.independence_test(x, [[0, 1], [2]], **PERMUTE).pvalue
    assert_allclose(found, share_reaching(values))


@needs_scipy_1_16
def test_random_permutations_agree_with_scipy():
    x, y = normal(25) * 2 + 0.6, normal(40, seed=1)

    def welch(x, y, axis):
        return abs(stats.ttest_ind(x, y, axis=axis, equal_var=False).statistic)

    expected = stats.permutation_test((x, y), welch, alternative="greater", rng=0).pvalue
    result = covara.two_sample_mean_test(x, y, draws=10**5, **PERMUTE)
    assert abs(result.pvalue - expected) < 4 * np.sqrt(expected / 9999)
    assert_allclose(result.standard_error**2, result.pvalue * (1 - result.pvalue) / 10**5)
    assert covara.two_sample_mean_test(x, y, draws=10**5, **PERMUTE).pvalue == result.pvalue
    assert covara.two_sample_mean_test(x, y, draws=10**5, rng=1, **PERMUTE).pvalue != result.pvalue


def test_enumeration_needs_as_many_draws():
    x, y = normal(2, 5, 2)
    assert covara.manova(x, y, draws=252, **PERMUTE).standard_error == 0
    assert covara.manova(x, y, draws=251, **PERMUTE).standard_error > 0


@pytest.mark.parametrize("shift", [30, 1e4, 1e9])
@pytest.mark.parametrize("name", ["two samples", "pooled", "known", "wilks", "largest t"])
def test_separated_groups_have_the_least_pvalue(name, shift):
    x, y = normal(2, 6, 2)
    assert_allclose(GROUPED[name][0](x + shift, y, **PERMUTE).pvalue, 2 / 924)
    assert_allclose(covara.mean_test(normal(10, 2) + shift, **PERMUTE).pvalue, 2 / 1024)


def test_a_perfect_correlation_has_the_least_pvalue():
    x = normal(7) ** 3
    assert_allclose(covara.correlation_test(np.c_[x, 2 * x], **PERMUTE).pvalue[0, 1], 1 / 5040)


def in_groups(test, count):
    return lambda x, **more: test(*split(x, count), **more)


ALL = {name: in_groups(test, len(sizes)) for name, (test, _, sizes) in GROUPED.items()} | {
    "mean": covara.mean_test,
    "box": in_groups(covara.equal_covariance_test, 2),
    "independence": covara.independence_test,
    "correlation": covara.correlation_test,
    "partial": partial(covara.partial_correlation_test, given=[2]),
    "all others": covara.partial_correlation_test,
}
del ALL["known"]


@pytest.mark.parametrize("name", ALL)
def test_stacks_units_copies_and_bad_data_sets(name):
    test, x = partial(ALL[name], draws=300, **PERMUTE), normal(2, 2, 24, 3)
    alone = test(x[1, 0])
    assert one(test(x[1, 0] * [1e-80, 1, 1e80])) == one(alone)
    x[0, 0, 3, 1], x[1, 1] = np.nan, 0.1
    result = test(x, on_error="nan")
    assert "stack" in str(result) and "<pre>" in result._repr_html_()
    assert "nan" in str(test(x[1, 1], on_error="nan"))
    with pytest.raises(ValueError):
        test(x)
    x[:] = 0
    pvalues = one(pickle.loads(pickle.dumps(result)))
    assert_array_equal(np.isnan(pvalues), np.eye(2))
    assert pvalues[1, 0] == one(alone) == one(pickle.loads(pickle.dumps(alone)))
    assert one(test(x[:0])).shape == (0, 2)
    assert len(alone.to_frame())


@pytest.mark.parametrize("name", ["two samples", "pooled", "mean"])
def test_the_region_leaves_out_zero_when_the_test_rejects(name):
    result = ALL[name](normal(10, 2) + 0.3, **PERMUTE)
    assert result.confidence_region(1 - result.pvalue + 0.01).contains(0)
    assert not result.confidence_region(1 - result.pvalue - 0.01).contains(0)


def test_refusals():
    with pytest.raises(TypeError, match="is a Moments"):
        covara.mean_test(covara.Moments.from_data(normal(9, 2)), **PERMUTE)
    with pytest.raises(ValueError, match="method must be"):
        covara.sphericity_test(normal(9, 2), **PERMUTE)
