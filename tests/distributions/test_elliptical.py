import tracemalloc

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats

from covara import (
    ConvergenceError,
    Elliptical,
    Gaussian,
    NotPositiveDefiniteError,
    ScaleMixture,
    StudentT,
    mean_test,
)
from support import covariances, needs_scipy_1_16

SCALE = covariances(np.random.default_rng(0), 3, condition=10)
LOC = np.array([1.0, -2, 3])


@pytest.mark.parametrize("df", [0.3, 1, 7.5, 300])
def test_t_matches_scipy(df):
    law, theirs = StudentT(df, LOC, SCALE), stats.multivariate_t(LOC, SCALE, df)
    x = law.rvs(20_000, rng=0)
    assert_allclose(law.logpdf(x), theirs.logpdf(x), rtol=1e-10)
    assert law.entropy == pytest.approx(theirs.entropy(), rel=1e-9)
    assert stats.kstest(law.squared_mahalanobis(x) / 3, stats.f(3, df).cdf).pvalue > 1e-3


def test_a_stack_of_degrees_of_freedom():
    law = StudentT([1, 5, np.inf], LOC, SCALE)
    x = law.rvs(20_000, rng=1)
    for k, each in enumerate([stats.f(3, 1), stats.f(3, 5), stats.chi2(3, scale=1 / 3)]):
        assert stats.kstest(law.squared_mahalanobis(x)[:, k] / 3, each.cdf).pvalue > 1e-3
    assert law.logpdf(LOC + 1)[2] == pytest.approx(Gaussian(LOC, SCALE).logpdf(LOC + 1), rel=1e-14)
    assert law.condition([0], [[[1]], [[2]]]).df.tolist() == [[2, 6, np.inf]] * 2


def test_t_at_the_extremes():
    law = StudentT(1e15, scale=np.eye(2))
    assert law.logpdf([1, 1]) == pytest.approx(-1 - np.log(2 * np.pi), abs=1e-13)
    assert law.entropy == pytest.approx(Gaussian([0, 0]).entropy, abs=1e-13)
    assert StudentT(1, 0).logpdf([1e200]) == pytest.approx(-np.log(np.pi) - 400 * np.log(10))
    assert not np.isnan(StudentT(1e-3, scale=np.diag([1, 0])).rvs(1000, rng=0)).any()


@pytest.mark.parametrize(
    ("law", "missing", "present"),
    [
        (StudentT(1, LOC), "mean", "loc"),
        (StudentT(2, LOC), "cov", "mean"),
        (StudentT(4, LOC), "kurtosis", "cov"),
        (ScaleMixture(LOC, SCALE, stats.invgamma(0.5)), "mean", "loc"),
        (ScaleMixture(LOC, SCALE, stats.invgamma(1)), "cov", "mean"),
        (ScaleMixture(LOC, SCALE, stats.pareto(1.5)), "kurtosis", "cov"),
        (Elliptical(LOC, SCALE, stats.halfcauchy()), "mean", "loc"),
        (Elliptical(LOC, SCALE, stats.fisk(1.5)), "cov", "mean"),
        (Elliptical(LOC, SCALE, stats.invweibull(3)), "kurtosis", "cov"),
    ],
    ids=str,
)
def test_moments_that_do_not_exist(law, missing, present):
    assert np.isfinite(getattr(law, present)).all()
    with pytest.raises(ValueError, match="does not exist"):
        getattr(law, missing)


def test_a_lognormal_has_every_moment():
    assert ScaleMixture(LOC, SCALE, stats.lognorm(4)).kurtosis == pytest.approx(np.exp(16) - 1)


@pytest.mark.parametrize("frozen", [True, pytest.param(False, marks=needs_scipy_1_16)])
def test_a_chi_radius_gives_the_gaussian(frozen):
    radius = stats.chi(3) if frozen else stats.make_distribution(stats.chi)(df=3)
    law, gaussian = Elliptical(LOC, SCALE, radius), Gaussian(LOC, SCALE)
    x = np.vstack([LOC, law.rvs(5000, rng=2)])
    assert_allclose(law.logpdf(x), gaussian.logpdf(x), rtol=1e-10, atol=1e-12)
    assert_allclose(law.cov, SCALE)
    assert law.kurtosis == pytest.approx(0, abs=1e-9)
    assert stats.kstest(gaussian.whiten(x).ravel(), "norm").pvalue > 1e-3


def test_a_marginal_does_not_keep_the_generator():
    # Archimedes: one coordinate of a uniform point on a sphere is uniform.
    sphere = Elliptical(np.zeros(3), np.eye(3), stats.randint(1, 2))
    assert_allclose(np.linalg.norm(sphere.rvs(9, rng=0), axis=1), 1)
    assert stats.kstest(sphere.marginal(0).rvs(5000, rng=0)[:, 0], "uniform", (-1, 2)).pvalue > 1e-3
    with pytest.raises(ValueError, match="no density"):
        sphere.logpdf([1, 0, 0])
    ball = Elliptical(LOC, SCALE, stats.powerlaw(3))
    with pytest.raises(NotImplementedError, match="no closed form"):
        ball.marginal([0, 1]).logpdf([1, -2])
    assert ball.marginal([2, 1, 0]).logpdf(LOC[::-1]) == pytest.approx(ball.logpdf(LOC))
    assert Elliptical(LOC, SCALE, stats.expon()).logpdf(LOC) == np.inf
    assert Elliptical(LOC, SCALE, stats.chi(4)).logpdf(LOC) == -np.inf


@pytest.mark.parametrize(("p", "shape", "length"), [(600, 2, 3), (3, 400, 1), (20, 1, 1e-40)])
def test_a_gamma_mixture_where_bessel_functions_overflow(p, shape, length):
    x, order = np.eye(p)[0] * length, shape - p / 2
    integral = (
        2 * (mpmath.mpf(length) ** 2 / 2) ** (order / 2) * mpmath.besselk(order, 2**0.5 * length)
    )
    expected = mpmath.log(integral / mpmath.gamma(shape)) - p / 2 * np.log(2 * np.pi)
    law = ScaleMixture(np.zeros(p), None, stats.gamma(a=shape))
    assert law.logpdf(x) == pytest.approx(float(expected), rel=1e-11)


@pytest.mark.parametrize("df", [0.7, 3, 20])
def test_fit_maximises_over_the_degrees_of_freedom(df):
    x = StudentT(df, LOC, SCALE).rvs(1500, rng=3)
    law = StudentT.fit(x)
    profile = optimize.minimize_scalar(
        lambda log_df: -StudentT.fit(x, np.exp(log_df)).loglik(x), bounds=(-1, 5), method="bounded"
    )
    assert law.df == pytest.approx(np.exp(profile.x), rel=1e-4)
    units = np.array([1e8, 1, 1e-8])
    assert_allclose(StudentT.fit(x * units).scale, law.scale * np.outer(units, units), rtol=1e-7)


def test_fit_on_awkward_data():
    x = np.random.default_rng(4).uniform(size=(2, 200, 2))
    light = StudentT.fit(x)
    assert (light.df == np.inf).all()
    assert_allclose(light.cov, Gaussian.fit(x).cov)
    spoiled = np.vstack([x[0], [1e12, 1e12], [np.nan, 0]])
    robust = StudentT.fit(spoiled, 3, nan_policy="omit")
    assert (robust.n, robust.omitted) == (201, 1)
    assert_allclose(robust.loc, 0.5, atol=0.1)
    with pytest.raises(ConvergenceError, match="no maximum"):
        StudentT.fit(np.vstack([x[0, :20], np.zeros((80, 2))]), 1)
    with pytest.raises(NotPositiveDefiniteError, match="column 'c'"):
        StudentT.fit(pd.DataFrame(np.c_[x[0], x[0].sum(axis=1)], columns=list("abc")))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: StudentT(0, LOC), "df must be positive"),
        (lambda: StudentT([1, np.nan], LOC), "nan at index 1"),
        (lambda: StudentT([1, 2, 3], [LOC, LOC]), "do not broadcast"),
        (lambda: StudentT(3, LOC, -SCALE), "scale is not positive semidefinite"),
        (lambda: StudentT.fit(np.tri(3)), "at least 5 rows"),
        (lambda: ScaleMixture(LOC, SCALE, stats.norm()), "negative values"),
        (lambda: ScaleMixture(LOC, SCALE, stats.gamma), "needs its parameters"),
        (lambda: ScaleMixture(LOC, SCALE, stats.gamma(-1)), "outside their domain"),
        (lambda: ScaleMixture(LOC, SCALE, stats.gamma([1, 2])), "one distribution"),
        (lambda: ScaleMixture(LOC, SCALE, stats.lognorm(1)).logpdf(LOC), "closed form"),
        (lambda: ScaleMixture(LOC, SCALE, stats.bernoulli(0.5)).logpdf(LOC), "mass at 0"),
        (lambda: Elliptical(LOC, SCALE, 2.0), "SciPy distribution"),
        (lambda: Elliptical(LOC, SCALE, stats.chi(3)).condition(0, 1), "closed form"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((ValueError, TypeError, NotPositiveDefiniteError), match=message):
        build()


def test_infinite_df_is_gaussian_however_far_out():
    law = StudentT(np.inf, [0, 0])
    assert law.logpdf([1e20, 0]) == pytest.approx(-5e39)
    assert_allclose(law.condition([0], [1e16]).scale, [[1]])


def test_a_singular_t_has_a_density_where_distances_overflow():
    values = StudentT(2, [0, 0], np.ones((2, 2))).logpdf([[1e200, 1e200], [1e200, 0], [1, 0]])
    assert_allclose(values, [-600 * np.log(10) - np.log(2) / 2, -np.inf, -np.inf])


def test_heavy_discrete_tails_have_no_mean():
    for law in (
        Elliptical(LOC, SCALE, stats.zipf(2)),
        ScaleMixture(LOC, SCALE, stats.yulesimon(0.5)),
    ):
        with pytest.raises(ValueError, match="the mean does not exist"):
            _ = law.mean
    for radius in (stats.zipf(2.1), stats.poisson(3), stats.geom(1e-15)):
        assert_allclose(Elliptical(LOC, SCALE, radius).mean, LOC)


@pytest.mark.parametrize("size", [900, 1100, 1e7, 1e13])
@pytest.mark.parametrize(("order", "b"), [(1, 0), (0, 1), (-1, 0.5), (0.5, 1)])
def test_density_of_a_mixture_that_is_nearly_gaussian(size, order, b):
    order, b = order * size, b * size
    mixing = stats.geninvgauss(order, b) if b else stats.gamma(order, scale=1 / order)
    chi, psi = (b, b) if b else (0, 2 * order)

    def log_integral(order, chi):
        order, chi = mpmath.mpf(order), mpmath.mpf(chi)
        length = mpmath.sqrt(order**2 + chi * psi)
        mode, width = mpmath.log((order + length) / psi), 1 / mpmath.sqrt(length)
        logs = [
            order * t - (chi * mpmath.exp(-t) + psi * mpmath.exp(t)) / 2
            for t in mpmath.linspace(mode - 12 * width, mode + 12 * width, 97)
        ]
        return mpmath.log(mpmath.fsum(map(mpmath.exp, logs)) * width / 4)

    with mpmath.workdps(40):
        ratios = [log_integral(order - 1, chi + d) - log_integral(order, chi) for d in (0, 25)]
    values = ScaleMixture([0, 0], np.eye(2), mixing).logpdf([[0, 0], [3, 4]])
    assert_allclose(values, np.array(ratios, float) - np.log(2 * np.pi), atol=1e-10, rtol=0)


def test_conditional_means_of_a_t_law_need_no_matrix_for_each_point():
    law, values = StudentT(5, np.ones(40)), np.zeros((5000, 1))
    tracemalloc.start()
    mean = law.condition([0], values).mean
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * mean.nbytes
    assert_allclose(mean, np.ones((5000, 39)))


@pytest.mark.parametrize("n", [2, 30, 20_000])
def test_the_moments_of_t_rows_are_those_of_the_same_samples(n):
    law = StudentT([4, 9], [1, 2, 3], names=list("abc"))
    moments, rows = law.moments(n).rvs((2, 5), rng=0), law.samples(n).rvs((2, 5), rng=0)
    gaps = rows - rows.mean(-2, keepdims=True)
    assert (moments.n, moments.names) == (n, ("a", "b", "c"))
    np.testing.assert_allclose(moments.mean, rows.mean(-2))
    np.testing.assert_allclose(moments.cov, gaps.mT @ gaps / (n - 1), atol=1e-12)
    np.testing.assert_array_equal(law.moments(n).rvs(rng=0, start=7).cov, moments.cov[1, 2])


def test_the_moments_of_t_rows_tell_rounding_from_variation():
    law = StudentT(5, [1e12, 2], np.ones((2, 2)))
    moments, rows = law.moments(10).rvs(3, rng=0), law.samples(10).rvs(3, rng=0)
    assert_allclose(moments.mean_minus(law.loc), (rows - law.loc).mean(-2), atol=1e-12)
    with pytest.raises(NotPositiveDefiniteError):
        mean_test(moments)


def test_only_the_moments_asked_for_are_refused_when_they_overflow():
    law = StudentT(0.02, [0, 0])
    largest = abs(law.samples(3).rvs(5000, rng=0)).max((1, 2))
    mild, wild = int(largest.argmin()), int(largest.argmax())
    assert largest[wild] > 1e200
    rows = law.samples(3).rvs(rng=0, start=mild)
    assert_allclose(law.moments(3).rvs(rng=0, start=mild).cov, np.cov(rows.T))
    with pytest.raises(ValueError, match=f"moments of draw {wild} are beyond the range"):
        law.moments(3).rvs(rng=0, start=wild)
