"""With ``on_error="nan"``, a bad data set gets NaN and the others get their own results."""

import pickle
from functools import partial

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import Gaussian, Moments, graphical

X = np.random.default_rng(0).standard_normal((9, 30, 3))
BAD = np.arange(9) % 4 == 1
MEAN = np.where(BAD[:, None], np.nan, X.mean(1))
COV = np.where(BAD[:, None, None], np.nan, [np.cov(x.T) for x in X])


def spoilt(value=np.nan):
    x = X.copy()
    x[BAD, 7, 1] = value
    return x


@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
@pytest.mark.parametrize("weights", [None, np.ones(30)])
@pytest.mark.parametrize("kind", [np.asarray, lambda x: da.from_array(x, (9, 6, 3))])
def test_moments(value, weights, kind):
    moments = Moments.from_data(kind(spoilt(value)), weights=weights, on_error="nan")
    assert_allclose(moments.mean, MEAN)
    assert_allclose(moments.cov, COV)
    assert_allclose(
        moments.correlation[:, 0, 1], COV[:, 0, 1] / np.sqrt(COV[:, 0, 0] * COV[:, 1, 1])
    )
    assert_allclose((moments + moments).cov, COV * 58 / 59)
    assert_allclose(moments.scatter_about(0)[~BAD], (X.mT @ X)[~BAD])
    assert moments.rtol < 1e-13


def test_underflow_and_single_precision():
    x = X.copy()
    x[BAD] *= 1e-170
    assert_allclose(Moments.from_data(x, on_error="nan").cov, COV)
    assert_allclose(Moments.from_data(np.float32(spoilt()), on_error="nan").cov, COV, atol=1e-6)


@pytest.mark.parametrize("weight", [0, -1, np.nan, np.inf])
def test_bad_weights(weight):
    weights = np.where(BAD[:, None], weight, np.ones(30))
    assert_allclose(Moments.from_data(X, weights=weights, on_error="nan").cov, COV)


@pytest.mark.parametrize(("window", "step"), [(5, 1), (50, 1), (3, 7)])
@pytest.mark.parametrize("value", [np.nan, -np.inf])
def test_only_the_windows_with_a_bad_value_fail(window, step, value):
    x = X.reshape(-1, 3).copy()
    x[[0, 100, 269], 1] = value
    runs = [x[first : first + window] for first in range(0, 271 - window, step)]
    expected = [np.cov(run.T) if np.isfinite(run).all() else COV[1] for run in runs]
    assert_allclose(Moments.rolling(x, window, step, on_error="nan").cov, expected)


@pytest.mark.parametrize(
    "call",
    [covara.mean_test, covara.correlation_test, covara.spectral.pca, covara.shrink, Gaussian.fit],
)
def test_failed_moments_are_refused_by_place_until_they_are_left_out(call):
    moments = Moments.from_data(spoilt(), on_error="nan")
    with pytest.raises(ValueError, match="x at index 1 has NaN for its moments"):
        call(moments)
    assert repr(call(moments[~BAD])) == repr(call(X[~BAD]))


OTHER, CHAIN = Moments.from_data(X[0] ** 3), graphical.Graph.banded(3, 1)
TESTS = [
    covara.mean_test,
    partial(covara.mean_test, mean=0.1, cov=np.eye(3)),
    partial(covara.two_sample_mean_test, OTHER),
    partial(covara.two_sample_mean_test, X[0], equal_cov=True),
    partial(covara.two_sample_mean_test, OTHER, cov=np.eye(3)),
    partial(covara.manova, OTHER, X[2]),
    partial(covara.manova, OTHER, equal_cov=False, draws=99),
    partial(covara.covariance_test, cov=np.eye(3)),
    covara.sphericity_test,
    partial(covara.sphericity_test, contrasts="repeated"),
    partial(covara.equal_covariance_test, OTHER),
    covara.independence_test,
    partial(covara.independence_test, blocks=[[2], [1]]),
    covara.correlation_test,
    covara.partial_correlation_test,
    partial(covara.partial_correlation_test, given=[0]),
]


@pytest.mark.parametrize(
    ("call", "field"),
    [
        *((test, "pvalue") for test in TESTS),
        (covara.prediction_region, "center"),
        (partial(graphical.fit, graph=CHAIN), "cov"),
        (partial(graphical.fit_covariance_graph, graph=CHAIN), "cov"),
    ],
)
def test_failed_moments_give_nan_wherever_that_is_asked_for(call, field):
    moments = Moments.from_data(spoilt(), on_error="nan")
    values = getattr(call(moments, on_error="nan"), field)
    assert np.isnan(values[BAD]).all()
    assert_allclose(values[~BAD], getattr(call(moments[~BAD]), field))
    assert np.isnan(getattr(call(moments[1], on_error="nan"), field)).all()


def test_shrinking_failed_moments():
    cov = covara.shrink(Moments.from_data(spoilt(), on_error="nan"), "oas", on_error="nan").cov
    assert np.isnan(cov[BAD]).all()
    assert_allclose(cov[~BAD], covara.shrink(X[~BAD], "oas").cov)


@pytest.mark.parametrize("mean", [None, 0])
@pytest.mark.parametrize("source", ["rows", "moments", "em"])
def test_fits(source, mean):
    x, policy = (spoilt(np.inf), "em") if source == "em" else (spoilt(), "raise")
    x = Moments.from_data(x, on_error="nan") if source == "moments" else x
    law = pickle.loads(pickle.dumps(Gaussian.fit(x, mean, nan_policy=policy, on_error="nan")))
    gaps = X - (X.mean(1, keepdims=True) if mean is None else 0)
    assert_allclose(law.cov[~BAD], (gaps.mT @ gaps / 30)[~BAD], atol=1e-9)
    clean, point = Gaussian.fit(X, mean), np.ones(3)
    for ask in (
        lambda law: law.mean,
        lambda law: law.var,
        lambda law: law.precision,
        lambda law: law.entropy,
        lambda law: law.pdf(point),
        lambda law: law.squared_mahalanobis(point),
        lambda law: law.loglik(X),
        lambda law: law.rvs(rng=0),
        lambda law: law.samples(9).rvs(rng=0),
    ):
        assert np.isnan(ask(law)[BAD]).all()
        assert_allclose(ask(law)[~BAD], ask(clean)[~BAD], atol=1e-8)
    assert "NaN for 2" in repr(law)
    for ask in (
        lambda: law.marginal(0),
        lambda: law.cdf(point),
        lambda: clean.kl(law),
        lambda: law + law,
    ):
        with pytest.raises(ValueError, match="index 1 has no fit"):
            ask()


def test_a_stack_without_failures_is_an_ordinary_law():
    law = Gaussian.fit(X, on_error="nan")
    assert_array_equal(law.marginal(0).cov, Gaussian.fit(X).marginal(0).cov)


def test_a_stack_with_failures_can_fit_again():
    law = Gaussian.fit(spoilt(), on_error="nan").fit(X)
    assert_allclose(law.mean, X.mean(1))


@pytest.mark.parametrize(
    "region_of",
    [
        covara.prediction_region,
        lambda x, **options: covara.mean_test(x, **options).confidence_region(),
        lambda x, **options: covara.mean_test(x, cov=COV[0], **options).confidence_region(),
        lambda x, **options: covara.manova(x, X[0], X[2], **options).confidence_region(),
        lambda x, **options: covara.manova(
            x, X[0], X[2], equal_cov=False, draws=99, **options
        ).confidence_region(),
    ],
)
def test_a_failed_data_set_has_no_region(region_of):
    region, clean = region_of(spoilt(), on_error="nan"), region_of(X[~BAD])
    for field in ("center", "shape", "axes", "half_axes"):
        values = getattr(region, field)
        assert np.isnan(values[BAD]).all()
        assert_allclose(*np.broadcast_arrays(values[~BAD], getattr(clean, field)), atol=1e-12)
    assert not region.contains(np.zeros(3))[BAD].any()
