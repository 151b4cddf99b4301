"""Resampled rows, and their moments, against NumPy on the same rows."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import _core
from covara.resample import bootstrap, permutations, sign_flips

SOURCES = {
    "bootstrap": bootstrap,
    "bootstrap by": lambda x: bootstrap(x, np.arange(len(x)) % 3),
    "two groups": lambda x: permutations(x, np.arange(len(x)) % 4 > 0),
    "three groups": lambda x: permutations(x, np.arange(len(x)) % 3),
    "nine groups": lambda x: permutations(x, np.arange(len(x)) % 9),
    "sign flips": sign_flips,
}
every_source = pytest.mark.parametrize("make", SOURCES.values(), ids=SOURCES)


def groups_of(draws):
    return draws if isinstance(draws, tuple) else (draws,)


def assert_moments_are_those_of_the_rows(source, size=21):
    rows = groups_of(source.rvs(size, rng=3, start=5))
    moments = groups_of(source.moments().rvs(size, rng=3, start=5))
    for own, found in zip(rows, moments, strict=True):
        gaps = own - own[:, :1]
        deviations = gaps - gaps.mean(1, keepdims=True)
        cov = deviations.mT @ deviations / (own.shape[1] - 1)
        scale = np.sqrt(np.diagonal(cov, axis1=1, axis2=2))
        assert found.n == own.shape[1]
        assert (abs(found.cov - cov) <= 2e-13 * scale[:, None] * scale[..., None]).all()
        assert (abs(found.mean_minus(own[:, 0]) - gaps.mean(1)) <= 2e-13 * scale).all()


@every_source
@pytest.mark.parametrize(
    ("n", "p"), [(19, 1), (30, 4), (150, 9), (700, 13), (5000, 3), (40, 45), (9000, 33), (20, 70)]
)
def test_moments_are_those_of_the_rows(make, n, p):
    x = np.random.default_rng(n).exponential(size=(n, p))
    assert_moments_are_those_of_the_rows(make(x), 21 if n < 1000 else 4)


@every_source
def test_moments_keep_their_digits_beside_offsets_outliers_and_constants(make):
    x = np.random.default_rng(0).standard_normal((27, 4))
    assert_moments_are_those_of_the_rows(make(x + 1e9))
    x[5, 0], x[:, 1], x[:, 2] = 1e12, 0.1 * (np.arange(27) == 3), 0.3
    assert_moments_are_those_of_the_rows(make(x))


def test_many_small_groups_keep_their_digits():
    x = np.random.default_rng(0).lognormal(size=(120, 5)) ** 3
    assert_moments_are_those_of_the_rows(permutations(x, np.arange(120) % 40))


@every_source
def test_a_draw_depends_only_on_the_seed_and_its_number(make):
    x = np.random.default_rng(0).lognormal(size=(31, 3))
    source = make(x).moments()
    with covara.threads(1):
        whole = groups_of(source.rvs(300, rng=1))
    x[:] = 0
    for copy, start, size in [(source, 3, 2), (pickle.loads(pickle.dumps(source)), 13, 287)]:
        with covara.threads(3):
            part = groups_of(copy.rvs(size, rng=1, start=start))
        for one, other in zip(whole, part, strict=True):
            assert_array_equal(one.cov[start : start + size], other.cov)
            assert_array_equal(one.mean[start : start + size], other.mean)
    assert not np.array_equal(groups_of(source.rvs(300, rng=2))[0].mean, whole[0].mean)


@pytest.mark.parametrize(
    "source",
    [bootstrap(np.arange(3)), bootstrap(np.arange(5), list("aabbb")), sign_flips(1 + np.arange(5))],
    ids=repr,
)
def test_every_draw_is_equally_likely(source):
    rows = np.concatenate(groups_of(source.rvs(20_000, rng=0)), axis=1)[..., 0]
    counts = np.unique(rows, axis=0, return_counts=True)[1]
    assert len(counts) == source.arrangements
    assert stats.chisquare(counts).pvalue > 1e-3


def test_every_permutation_is_equally_likely():
    rows = np.concatenate(permutations(np.arange(5), list("aabbb")).rvs(20_000, rng=0), axis=1)
    counts = np.unique(rows[..., 0], axis=0, return_counts=True)[1]
    assert len(counts) == 120
    assert stats.chisquare(counts).pvalue > 1e-3


def test_flips_of_many_rows_are_independent():
    signs = sign_flips(np.ones(130)).rvs(4000, rng=0)[..., 0]
    assert abs(signs.T @ signs / 4000 - np.eye(130)).max() < 0.08


def test_enumeration_lists_each_arrangement_once():
    source = permutations(np.arange(6), list("aabbbc")).enumerated()
    groups = source.rvs(61)
    labels = np.empty((61, 6), int)
    for label, rows in enumerate(groups):
        np.put_along_axis(labels, rows[..., 0].astype(int), label, axis=1)
    expected = sorted(set(itertools.permutations([0, 0, 1, 1, 1, 2])))
    assert source.arrangements == 60
    assert_array_equal(labels, [*expected, expected[0]])
    signs = sign_flips(np.ones(4)).enumerated().rvs(16)[..., ::-1, 0]
    assert_array_equal(signs, list(itertools.product([1, -1], repeat=4)))


def test_an_enumerated_run_gives_the_exact_permutation_pvalue():
    x, labels = np.random.default_rng(1).standard_normal(11), np.arange(11) > 4
    source = permutations(x, labels).enumerated()
    exact = stats.permutation_test((x[:5], x[5:]), lambda a, _: a.mean(), alternative="greater")
    point = exact.statistic - 1e-12
    run = covara.simulate(
        source.moments(), source.arrangements, statistic=lambda groups: groups[0].mean, at=point
    )
    assert_allclose(run.sf(point), exact.pvalue)


def test_blocks_of_columns_are_permuted_against_each_other():
    x = np.arange(12.0).reshape(3, 4)
    for enumerated, size in [(True, 36), (False, 800)]:
        kernel = _core.resampling.Resampler(x, "block_permutations", [1, 2, 1], enumerated)
        rows = kernel.rows(([size, 3, 4], 0, 0), None)
        assert len(np.unique(rows, axis=0)) == 36
        assert (np.sort(rows, axis=1) == x).all()
        assert (rows[..., 2] == rows[..., 1] + 1).all()
        covs = kernel.moments(([size, 6, 4], 0, 0))[:, 2:]
        assert_allclose(covs, [np.cov(draw.T) for draw in rows], atol=1e-12)


def test_frames_keep_their_labels():
    frame = pd.DataFrame({"a": [1, 2, 4, 8, np.nan], "b": 1.0, "site": list("ynyny")})
    source = permutations(frame, "site", columns=["a"], nan_policy="omit")
    assert (source.groups, source.omitted) == ({"n": 2, "y": 2}, 1)
    first, _ = source.moments().rvs((2, 3), rng=0)
    assert (first.names, first.batch_shape) == (("a",), (2, 3))
    assert source.rvs(rng=0)[0].shape == (2, 1)
    assert source.moments().rvs(0)[0].cov.shape == (0, 1, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bootstrap(np.ones((2, 3, 2))), "one data set"),
        (lambda: bootstrap([1, np.nan]), "nan_policy"),
        (lambda: bootstrap([1, 2]).enumerated(), "cannot be enumerated"),
        (lambda: permutations([1, 2, 3], ["a"] * 3), "two groups"),
        (lambda: permutations(np.ones(99), np.arange(99) % 2).enumerated(), "at random"),
        (lambda: sign_flips(np.ones(64)).enumerated(), "at random"),
        (lambda: sign_flips([1e200, 1e200]).moments(), "rescale"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()
