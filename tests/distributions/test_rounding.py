"""Laws keep what stands out from rounding, and forgive what does not."""

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import covara
from covara import Gaussian, linalg, nulls, spectral


def rbf(t, length=1.0):
    return np.exp(-(np.subtract.outer(t, t) ** 2) / (2 * length**2))


def matern(t, length=1.0):
    r = np.sqrt(5) * np.abs(np.subtract.outer(t, t)) / length
    return (1 + r + r**2 / 3) * np.exp(-r)


@pytest.mark.parametrize("points", [11, 51, 251])
@pytest.mark.parametrize("route", ["direct", "marginal", "map", "sum"])
def test_a_posterior_does_not_depend_on_the_grid(points, route):
    t = np.r_[np.linspace(0, 1, 8), np.linspace(0, 10, points)]
    law = Gaussian(cov=rbf(t))
    if route == "marginal":
        law = law.marginal(range(len(t) - 1))
    elif route == "map":
        law = law.transform(np.eye(len(t)))
    elif route == "sum":
        law += Gaussian(cov=np.zeros((len(t),) * 2))
    posterior, at_two = law.condition(range(8), np.sin(t[:8])), (points - 1) // 5
    assert_allclose(posterior.var[at_two] ** 0.5, 0.039396, rtol=3e-4)
    draws = posterior.rvs(4000, rng=0)
    assert_allclose(draws[:, at_two].std(), 0.039396, rtol=0.05)
    assert np.isfinite(posterior.logpdf(draws)).all()


@pytest.mark.parametrize("kernel", [rbf, matern])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(("seen", "points"), [(5, 50), (5, 11), (9, 101)])
def test_a_posterior_made_by_subtraction_samples(kernel, dtype, seen, points):
    k = kernel(np.r_[np.arange(1.0, seen + 1), np.linspace(0, 10, points)]).astype(dtype)
    by_hand = k[seen:, seen:] - k[seen:, :seen] @ np.linalg.solve(k[:seen, :seen], k[:seen, seen:])
    for cov in [by_hand] + [linalg.schur_complement(k, range(seen))] * (dtype == np.float64):
        for law in (Gaussian(cov=cov), covara.StudentT(5, None, cov)):
            assert np.isfinite(law.logpdf(law.rvs(50, rng=0))).all()
        axes = Gaussian(cov=cov).karhunen_loeve
        error = 1e4 * np.finfo(dtype).eps
        assert_allclose(axes.vectors * axes.values @ axes.vectors.T, cov, atol=error)


@pytest.mark.parametrize("units", [(1, 1, 1), (1e3, 1, 1e-3), (1e-9, 1e-9, 1e-9)])
def test_contradictory_correlations_are_refused_in_any_units(units):
    cov = np.array([[1, 0.8, 0.8], [0.8, 1, -0.8], [0.8, -0.8, 1]]) * np.outer(units, units)
    with pytest.raises(covara.NotPositiveDefiniteError, match="index 1"):
        Gaussian(cov=[np.diag([1, 1, -1e-17]), cov])


@pytest.mark.parametrize("prior", [1e8, 1e12, 1e18])
def test_a_diffuse_prior_keeps_the_noise(prior):
    joint = Gaussian(cov=[[prior]]).transform([[1], [1]]) + Gaussian(cov=np.diag([0, 1e-3]))
    assert joint.rank == 2
    assert_allclose(joint.condition([1], [5.0]).var, 1e-3, rtol=1e-5)
    assert_allclose(joint.transform([1, -1]).var, 1e-3, rtol=1e-5)
    assert_allclose(joint.karhunen_loeve.values[1], 5e-4, rtol=1e-4)
    assert not joint.independent(0, 1)
    assert_allclose(joint.precision[1, 1], 1e3, rtol=1e-4)


@pytest.mark.parametrize("known_state", [False, True])
def test_a_diffuse_kalman_filter_matches_exact_arithmetic(known_state):
    step, look = np.array([[1.0, 1, 0], [0, 1, 1], [0, 0, 1]]), np.array([[1.0, 0, 0]])
    start, shocks = np.diag([1e12, 1e12, 0 if known_state else 1e12]), np.diag([0, 1e-4, 0])
    law = Gaussian(cov=start)
    with mpmath.workdps(60):
        f, h, q, cov = (mpmath.matrix(a.tolist()) for a in (step, look, shocks, start))
        mean = mpmath.zeros(3, 1)
        for y in np.random.default_rng(0).normal(size=60):
            law = law.transform(step) + Gaussian(cov=shocks)
            joint = law.transform(np.r_[np.eye(3), look]) + Gaussian(cov=np.diag([0, 0, 0, 1e-3]))
            law = joint.condition([3], [y])
            mean, cov = f * mean, f * cov * f.T + q
            gain = cov * h.T / (cov[0, 0] + 1e-3)
            mean, cov = mean + gain * (float(y) - mean[0]), cov - gain * h * cov
            assert_allclose(law.var, [float(cov[i, i]) for i in range(3)], rtol=1e-6)
            assert_allclose(law.mean, [float(value) for value in mean], atol=1e-6)


@pytest.mark.parametrize(
    ("dtype", "p", "jitter"),
    [(np.float32, 100, 1e-5), (np.float32, 300, 3e-6), (np.float16, 40, 1e-2), (float, 600, 1e-12)],
)
def test_definite_as_given_means_full_rank(dtype, p, jitter):
    cov = (rbf(np.linspace(0, 1, p), 0.3) + jitter * np.eye(p)).astype(dtype)
    logdet = 2 * np.log(np.linalg.cholesky(cov.astype(float)).diagonal()).sum()
    law = Gaussian(cov=cov)
    assert law.rank == Gaussian(precision=cov).rank == covara.StudentT(4, None, cov).rank == p
    assert_allclose(law.logpdf(np.zeros(p)), -(logdet + p * np.log(2 * np.pi)) / 2, rtol=1e-4)
    assert law.condition(range(p // 2), np.zeros(p // 2)).rank == p - p // 2
    assert np.isfinite(covara.Wishart(p + 5, cov).logpdf(cov))
    assert Gaussian.fit(covara.Moments(10**6, np.zeros(p), cov)).rank == p
    stack = Gaussian(cov=np.stack([cov, np.ones_like(cov)]))
    assert stack.rank.tolist() == [p, 1]
    assert stack.marginal(range(p - 1)).rank.tolist() == [p - 1, 1]


def test_float32_is_judged_at_the_root_of_p():
    plain = np.corrcoef(np.random.default_rng(0).normal(size=(512, 100)))
    cov = (plain + 1e-4 * np.eye(512)).astype(np.float32)
    assert_allclose(Gaussian(cov=cov).logpdf(np.zeros(512)), 1355.03, atol=0.01)
    assert_allclose(linalg.logdet(cov), np.linalg.slogdet(cov.astype(float))[1])
    assert linalg.rank(plain.astype(np.float32)) == 99


def test_float32_mixture_components_have_densities():
    datasets, mixture = (pytest.importorskip(f"sklearn.{name}") for name in ("datasets", "mixture"))
    x = stats.zscore(datasets.load_breast_cancer().data).astype(np.float32)
    fit = mixture.GaussianMixture(10, random_state=0).fit(x)
    assert np.isfinite(Gaussian(fit.means_, fit.covariances_).logpdf(x[:, None])).all()


def test_infinite_points_have_no_density():
    cov, points = np.array([[2.0, 1], [1, 2]]), [[np.inf, 0], [np.inf, -np.inf], [1, 1]]
    for law in (
        Gaussian(cov=cov),
        Gaussian(cov=np.ones((2, 2))),
        Gaussian(precision=cov),
        covara.StudentT(3, None, cov),
        covara.ScaleMixture(None, cov, stats.expon()),
        covara.Elliptical(None, cov, stats.chi(3)),
        covara.graphical.complete(cov),
    ):
        assert law.logpdf(points).tolist() == [-np.inf, -np.inf, law.logpdf([1, 1])]
        assert law.squared_mahalanobis(points[0]) == np.inf
        with pytest.raises(ValueError, match=r"(?i)nan"):
            law.logpdf([np.inf, np.nan])


def test_a_sample_spectrum_keeps_small_units():
    sds = np.array([1e8, 1, 3])
    cov = np.array([[1, 0.5, 0.3], [0.5, 1, 0.4], [0.3, 0.4, 1]]) * np.outer(sds, sds)
    source = spectral.SampleSpectrum(cov, 50)
    assert_allclose(source.values[1:], [8.2649, 0.67515], rtol=1e-4)
    values, vectors = source.rvs(5, rng=0)
    with mpmath.workdps(50):
        for found, draw in zip(values, covara.Wishart(50, cov).rvs(5, rng=0) / 50, strict=True):
            exact = mpmath.eigsy(mpmath.matrix(draw.tolist()), eigvals_only=True)
            assert_allclose(found, sorted(map(float, exact), reverse=True), rtol=1e-10)
    assert (np.vecdot(vectors, source.vectors, axis=-2) > 0).all()


def test_a_weight_that_is_negative_by_rounding_is_zero():
    assert nulls.QuadraticForm([-5e-16, 1, 3]).weights == (0, 1, 3)
    with pytest.raises(ValueError, match="weights"):
        nulls.QuadraticForm([-1e-9, 1, 3])


@pytest.mark.parametrize("triangle", ["L", "U"])
def test_eigh_reads_one_triangle_on_request(triangle):
    a = 1e-12 * np.array([[2, 1], [1, 3]]) + [[0, 1e-16], [0, 0]]
    with pytest.raises(ValueError, match="UPLO"):
        linalg.eigh(a)
    expected = np.linalg.eigvalsh(a, triangle)
    assert_allclose(linalg.eigh(a, UPLO=triangle)[0], expected, rtol=1e-12)
    assert_allclose(linalg.eigvalsh([a], UPLO=triangle)[0], expected, rtol=1e-12)


def test_large_units_do_not_hide_a_negative_variance():
    with pytest.raises(np.linalg.LinAlgError, match="negative"):
        Gaussian(cov=np.diag([1e12, -1]))
