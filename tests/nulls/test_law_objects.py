"""The laws as objects: parameters, printing, pickling and the arguments of rvs."""

import pickle

import numpy as np
import pytest

import covara
from covara import nulls

LAWS = [
    nulls.Wilks(4, 46, 3),
    nulls.Pillai(4, 46, 3),
    nulls.HotellingLawley(4, 46, 3),
    nulls.Roy(4, 46, 3),
    nulls.HotellingT2(3, 9),
    nulls.ChiSquare(7),
    nulls.Sphericity(10, 19),
    nulls.KnownCovariance(10, 19),
    nulls.BoxM(3, [5, 9]),
    nulls.Independence([2, 3], 9),
    nulls.LargestEigenvalue(12, 7),
    nulls.QuadraticForm([2.5, 1]),
    nulls.WishartEigenvalues(4, 3),
]


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_a_law_is_a_value(law):
    for copy in [pickle.loads(pickle.dumps(law)), eval(repr(law), vars(nulls))]:
        assert copy == law
        assert hash(copy) == hash(law)
        np.testing.assert_array_equal(copy.rvs(9, rng=0), law.rvs(9, rng=0))
    assert sum(law == other for other in LAWS) == 1
    with pytest.raises(AttributeError, match="immutable"):
        law.df = 3


@pytest.mark.parametrize("law", LAWS, ids=repr)
def test_draws_do_not_depend_on_threads_or_shards(law):
    with covara.threads(1):
        whole = law.rvs(40_000, rng=3)
    assert len(np.unique(whole, axis=0)) == len(whole)
    for count in [2, 7]:
        with covara.threads(count):
            np.testing.assert_array_equal(law.rvs(40_000, rng=3), whole)
    cuts = [0, 1, 8, 511, 513, 8192, 20_001, 40_000]
    shards = [law.rvs(n, rng=3, start=a) for a, n in zip(cuts, np.diff(cuts), strict=False)]
    np.testing.assert_array_equal(np.concatenate(shards), whole)


def test_shapes_and_out():
    law, spectrum = nulls.ChiSquare(3), nulls.WishartEigenvalues(1, 3)
    assert isinstance(law.rvs(rng=0), float)
    assert [law.rvs(size).shape for size in [0, 1, (2, 0), 1e2]] == [(0,), (1,), (2, 0), (100,)]
    assert [spectrum.rvs(size).shape for size in [None, 1, (2, 3)]] == [(1,), (1, 1), (2, 3, 1)]
    out = np.empty((4, 6))[:, ::2]
    assert law.rvs(rng=1, out=out) is out
    np.testing.assert_array_equal(out, law.rvs((4, 3), rng=1))
    with pytest.raises(MemoryError):
        law.rvs(10**17)


def test_parameters_come_as_users_hold_them():
    assert nulls.BoxM(np.int8(3), np.array([5.0, 9.0])) == nulls.BoxM(p=3, dfs=(5, 9))
    assert nulls.Sphericity(2, 1e6).df == 10**6


@pytest.mark.parametrize(
    ("law", "arguments", "error", "message"),
    [
        (nulls.Wilks, (4, 3, 2), ValueError, "df_error must be at least .* 4, not 3"),
        (nulls.Roy, (4, 9, 0), ValueError, "df_hyp must be at least 1"),
        (nulls.Sphericity, (0, 3), ValueError, "p must be at least 1"),
        (nulls.Sphericity, (3, 4.5), ValueError, "df must be a whole number"),
        (nulls.Sphericity, (3, np.nan), ValueError, "df must be a whole number"),
        (nulls.Sphericity, ("3", 4), TypeError, "p must be an integer"),
        (nulls.Sphericity, (10**9, 10**10), ValueError, "p must be from 1 to 100000"),
        (nulls.ChiSquare, (10**13,), ValueError, "df must be from 1 to"),
        (nulls.BoxM, (3, [5, 2]), ValueError, r"dfs\[1\] must be at least"),
        (nulls.BoxM, (3, 5), TypeError, "dfs must be a sequence"),
        (nulls.BoxM, (3, []), ValueError, "at least one group"),
        (nulls.Independence, ([2, 3], 4), ValueError, "df must be at least .* 5"),
        (nulls.Independence, ([], 4), ValueError, "sizes"),
        (nulls.QuadraticForm, ([1, -1],), ValueError, "-1 at index 1"),
        (nulls.QuadraticForm, ([np.nan],), ValueError, "NaN at index 0"),
        (nulls.QuadraticForm, ([[1.0]],), ValueError, "one-dimensional"),
    ],
)
def test_bad_parameters_are_named(law, arguments, error, message):
    with pytest.raises(error, match=message):
        law(*arguments)
