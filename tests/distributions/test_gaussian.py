import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Gaussian, Moments, NotPositiveDefiniteError
from support import covariances, layouts

C = np.array([[1.0, 2], [2, 4]])


def random_law(seed, p, batch=(), **options):
    rng = np.random.default_rng(seed)
    return Gaussian(rng.standard_normal((*batch, p)), covariances(rng, p, batch), **options)


def low_rank(seed, p, rank, units=1.0):
    rng = np.random.default_rng(seed)
    root = rng.standard_normal((p, rank)) * np.reshape(units, (-1, 1))
    return Gaussian(rng.standard_normal(p) * units, root @ root.T), root


@pytest.mark.parametrize("p", [1, 2, 3, 7, 8, 13, 33, 101])
@pytest.mark.parametrize("count", [1, 3, 77])
def test_density_matches_scipy(p, count):
    law = random_law(p, p)
    x, theirs = law.rvs(count, rng=0) * 2, stats.multivariate_normal(law.mean, law.cov)
    assert_allclose(law.logpdf(x), np.reshape(theirs.logpdf(x), count), rtol=1e-11)
    assert_allclose(law.entropy, theirs.entropy(), rtol=1e-11)
    assert_allclose(law.whiten(x) @ np.linalg.cholesky(law.cov).T + law.mean, x, atol=1e-11)


@pytest.mark.parametrize("p", [2, 9, 40])
@pytest.mark.parametrize("count", [41, 150])
def test_stacks_broadcast_against_points(p, count):
    law = random_law(0, p, (3,))
    x = np.random.default_rng(1).standard_normal((count, p))
    each = [Gaussian(law.mean[k], law.cov[k]) for k in range(3)]
    assert_allclose(law.logpdf(x[:, None]), np.transpose([one.logpdf(x) for one in each]))
    assert_allclose(law.whiten(x[:, None, None])[:, 0, 2], each[2].whiten(x))
    assert_allclose(law.loglik(x), [one.logpdf(x).sum() for one in each])
    assert_allclose(law.loglik(Moments.from_data(x)), law.loglik(x))
    outer = Gaussian(law.mean[:, None], law.cov[:, None])
    assert_allclose(outer.logpdf(x), [one.logpdf(x) for one in each])


def test_points_in_any_layout():
    law, x = random_law(0, 3), np.arange(60.0).reshape(20, 3)
    for given in [*layouts(x).values(), x.astype("f4"), x.astype(int)]:
        assert_array_equal(law.logpdf(given), law.logpdf(x))
    for given in layouts(law.cov).values():
        assert_array_equal(Gaussian(law.mean, given).rvs(9, rng=0), law.rvs(9, rng=0))
    x[4, 1] = np.nan
    with pytest.raises(ValueError, match="index 4 has nan in column 1"):
        law.logpdf(x)
    assert law.logpdf([1e308, -1e308, 1e308]) == -np.inf


def test_rank_does_not_depend_on_units():
    assert Gaussian(cov=np.diag([1e6, 1e-6])).logpdf([0, 0]) == pytest.approx(-1.837877, abs=1e-6)
    law = Gaussian(cov=np.diag([1e-12, 0, 1e12]))
    assert law.rank == 2
    assert law.logpdf([0, 0, 0]) == pytest.approx(-np.log(2 * np.pi), abs=1e-12)


def test_support_of_a_singular_law():
    assert_allclose(Gaussian(cov=C).logpdf([[1, 2], [2, -1]]), [-2.223657, -np.inf], atol=1e-6)
    assert Gaussian(cov=C).contains([[1, 2], [1, 2.00001]]).tolist() == [True, False]
    for law in (Gaussian(cov=1e-6 * C), Gaussian([1e9, -3e9], 1e-6 * C), Gaussian([0.1, 5], 0 * C)):
        assert np.isfinite(law.logpdf(law.rvs(1000, rng=0))).all()
    for call in (Gaussian(cov=C).whiten, Gaussian(cov=np.ones((3, 3))).marginal([0, 1]).whiten):
        with pytest.raises(ValueError, match="off the support"):
            call([2, -1])
    with pytest.raises(NotPositiveDefiniteError):
        _ = Gaussian(cov=C).precision


def test_singular_density_matches_scipy():
    law, _ = low_rank(0, 6, 3)
    x, theirs = law.rvs(20, rng=0), stats.multivariate_normal(law.mean, law.cov, True)
    assert_allclose(law.logpdf(x), theirs.logpdf(x), rtol=1e-10)
    assert_allclose(law.entropy, theirs.entropy(), rtol=1e-10)
    assert_allclose(np.cov(law.whiten(law.rvs(40_000, rng=1)).T), np.eye(3), atol=0.03)
    mixed = Gaussian(law.mean, [law.cov, np.eye(6)])
    assert mixed.rank.tolist() == [3, 6]
    assert_allclose(mixed.logpdf(x[:, None])[:, 0], law.logpdf(x))
    assert_allclose(mixed.logpdf(x[:, None])[:, 1], Gaussian(law.mean).logpdf(x))


@pytest.mark.parametrize("seed", range(40))
def test_rank_and_support_carry_forward(seed):
    units = 10.0 ** np.random.default_rng(seed).uniform(-6, 6, 7)
    law, root = low_rank(seed, 7, 4, units)
    x = law.rvs(5, rng=seed)
    assert law.marginal([6, 0, 2, 3, 1]).rank == 4
    for known in range(1, 7):
        rest = law.condition(range(known), x[:, :known])
        assert (rest.rank == max(4 - known, 0)).all()
        assert np.isfinite(rest.logpdf(x[:, known:])).all()
        assert rest.cov.any() == (known < 4)
    null = np.linalg.svd(root / units[:, None])[0][:, 4:].T / units
    constant = law.transform(null)
    assert constant.rank == 0
    assert not constant.cov.any()
    assert constant.contains(x @ null.T).all()
    assert (law + law).rank == 4
    assert law.kl(law) == pytest.approx(0, abs=1e-9)


def test_float32_is_judged_at_its_own_precision():
    b = np.array([[0.1, 0.7], [0.3, 0.2], [0.9, 0.4]], "f4")
    law = Gaussian(cov=b @ b.T)
    assert (law.rank, law.marginal([2, 1, 0]).rank) == (2, 2)
    assert law.contains(b[:, 0])
    assert law.condition([0, 1], [1, 1]).rank == 0
    assert Gaussian(cov=[[1, 1 - 1e-6], [1 - 1e-6, 1]], rtol=1e-4).rank == 1


def test_draws_are_continuous_in_the_covariance():
    a, b = (Gaussian(cov=np.diag(d)).rvs(100, rng=0) for d in ([1 + 1e-12, 1], [1, 1 + 1e-12]))
    assert_allclose(a, b, rtol=0, atol=1e-11)


@pytest.mark.parametrize("batch", [(), (11,)])
def test_conditioning_adds_the_regression(batch):
    law, a, b = random_law(2, 5, batch), [0, 2, 4], [3, 1]
    values = np.random.default_rng(3).standard_normal((4, *batch, 2))
    slopes = law.cov[..., a, :][..., b] @ np.linalg.inv(law.cov[..., b, :][..., b])
    mean = law.mean[..., a] + (slopes @ (values - law.mean[..., b])[..., None])[..., 0]
    cov = np.linalg.inv(law.precision[..., a, :][..., a])
    rest, line = law.condition(b, values), law.regression(a, b)
    assert rest.batch_shape == (4, *batch)
    assert_allclose(rest.mean, mean)
    assert_allclose(rest.cov[0], cov)
    assert_allclose(line.predict(values), mean)
    assert_allclose(line.predict([0, 0]), line.intercept)
    assert_allclose(line.coefficients, slopes)
    assert_allclose(pickle.loads(pickle.dumps(line)).predict(values), mean)
    assert isinstance(line, covara.linalg.Regression)


@pytest.mark.parametrize(("p", "given"), [(2, 0), (3, 1), (4, 3), (5, 2)])
def test_conditioning_a_stack_on_one_variable(p, given):
    law, values = random_law(3, p, (19,)), np.linspace(-2, 2, 19)[:, None]
    rest = np.delete(np.arange(p), given)
    cov = np.linalg.inv(law.precision[:, rest][..., rest])
    slopes = -(cov @ law.precision[:, rest, given, None])[..., 0]
    found = law.condition(given, values)
    assert_allclose(found.cov, cov)
    assert_allclose(found.mean, law.mean[:, rest] + slopes * (values - law.mean[:, [given]]))


def test_conditioning_on_a_singular_block():
    law = Gaussian(cov=[[2, 1, 1], [1, 1, 1], [1, 1, 1]])
    rest = law.condition([1, 2], [3, 3])
    assert_allclose([rest.mean[0], rest.cov[0, 0]], [3, 1])
    with pytest.raises(ValueError, match="values at index 1 is off the support"):
        law.condition([1, 2], [[3, 3], [3, 4]])


def test_names():
    law = random_law(4, 3, names=["a", "b", "c"])
    x = law.rvs(6, rng=0)
    columns = {"c": x[:, 2], "a": x[:, 0], "b": x[:, 1]}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        assert_allclose(law.logpdf(frame), law.logpdf(x))
        assert_allclose(law.loglik(frame), law.loglik(x))
        assert_allclose(law.condition(frame[["c", "a"]]).mean, law.regression("b").predict(frame))
    assert law.condition({"c": 1, 0: [2, 3]}).mean.shape == (2, 1)
    assert law.condition({"b": 1}).names == ("a", "c")
    shuffled = law.marginal(["c", "a", "b"])
    assert law.kl(shuffled) == pytest.approx(0, abs=1e-12)
    assert_allclose((law + shuffled).cov, 2 * law.cov)
    assert_allclose(Gaussian(law.mean, shuffled.to_frame(), names=law.names).cov, law.cov)
    b = pd.DataFrame({"b": [1], "c": [0], "a": [-1]}, index=["gap"])
    assert law.transform(b).names == ("gap",)
    assert_allclose(law.transform(b).mean, law.mean[1] - law.mean[0])
    assert list(law.regression("b").to_frame().columns) == ["intercept", "a", "c"]


def test_algebra():
    law, other = random_law(5, 4), random_law(6, 4)
    b, u = np.random.default_rng(7).standard_normal((2, 6, 4))
    image = law.transform(b, shift=1)
    assert_allclose(image.mean, b @ law.mean + 1)
    assert_allclose(image.cov, b @ law.cov @ b.T)
    assert image.rank == 4
    assert_allclose((law + other).cov, law.cov + other.cov)
    assert_allclose((u[0] + law).mean, law.mean + u[0])
    assert_allclose(law.log_mgf(u), u @ law.mean + np.sum(u @ law.cov * u, axis=1) / 2)
    ratio, gap = np.linalg.solve(other.cov, law.cov), law.mean - other.mean
    twice = np.trace(ratio) - 4 - np.linalg.slogdet(ratio)[1] + gap @ other.precision @ gap
    assert law.kl(other) == pytest.approx(twice / 2)
    assert_allclose(Gaussian(law.mean, precision=law.precision).logpdf(u), law.logpdf(u))


def test_divergence_between_singular_laws():
    line = Gaussian(cov=C)
    assert line.kl(Gaussian([1, 2], 2 * C)) == pytest.approx(Gaussian(0).kl(Gaussian(1, 2)))
    for other in (Gaussian([1, 0], C), Gaussian(cov=np.ones((2, 2))), Gaussian([0, 0])):
        assert line.kl(other) == other.kl(line) == np.inf


def test_independence():
    precision = np.diag([2.0, 3, 2, 4]) + np.diag([1.0, -1, 1], 1) + np.diag([1.0, -1, 1], -1)
    units = np.array([1e6, 1, 1e-6, 1e3])
    law = Gaussian(precision=precision * np.outer(units, units))
    assert law.independent(0, [2, 3], given=1)
    assert not law.independent(0, 3)
    assert not Gaussian(cov=[[1, 1e-9], [1e-9, 1]]).independent(0, 1)
    assert Gaussian(cov=np.ones((3, 3))).independent(0, 1, given=2)


def test_axes_grow_with_the_eigenvalues():
    law, _ = low_rank(8, 4, 3)
    values, vectors = law.karhunen_loeve
    assert_allclose(vectors * values @ vectors.T, law.cov)
    assert (np.diff(values) < 0).all()
    assert (vectors.max(axis=0) > -vectors.min(axis=0)).all()
    region = law.ellipsoid(0.9)
    tips = region.center + (region.axes * region.half_axes).T
    assert_allclose(law.squared_mahalanobis(tips), stats.chi2(3).ppf(0.9))
    exact, bound = law.concentration([0.5, 3])
    distances = law.squared_mahalanobis(law.rvs(50_000, rng=0))
    assert_allclose(exact, (np.abs(distances[:, None] / 3 - 1) > [0.5, 3]).mean(axis=0), atol=0.007)
    assert bound[0] == pytest.approx(2 * np.exp(-3 / 32))


def test_fit():
    x = random_law(9, 3).rvs((2, 30), rng=0)
    law = Gaussian.fit(x)
    assert_allclose(law.cov[1], np.cov(x[1].T, ddof=0))
    assert_allclose(Gaussian.fit(x[0], mean=1).cov, (x[0] - 1).T @ (x[0] - 1) / 30)
    assert (law.n, law.note) == (30, "")
    few = random_law(9, 12).rvs(5, rng=0) + 1e6
    for rows in (few, few.astype("f4") - np.float32(1e6)):
        law = Gaussian.fit(rows)
        assert law.rank == 4
        assert "only among laws with the same support" in repr(law)
        assert law.loglik(Moments.from_data(rows)) == pytest.approx(law.loglik(rows))
        assert np.isfinite(law.loglik(rows))


def test_moments_have_the_law_of_a_samples():
    law = random_law(10, 3)
    direct = law.moments(5).rvs(30_000, rng=0)
    raw = Moments.from_data(law.samples(5).rvs(30_000, rng=1))
    for statistic in (
        lambda m: m.cov[:, 0, 2],
        lambda m: np.linalg.slogdet(m.cov)[1],
        lambda m: covara.linalg.squared_mahalanobis(m.cov, m.mean - law.mean),
    ):
        assert stats.ks_2samp(statistic(direct), statistic(raw)).pvalue > 1e-3
    assert_array_equal(law.moments(5).rvs(9, rng=0, start=70).cov, direct[70:79].cov)
    assert not law.moments(1).rvs(rng=0).scatter.any()
    stacked = Gaussian(np.zeros((2, 3)), law.cov).moments(9).rvs(4, rng=0)
    assert (stacked.cov[:, 0] != stacked.cov[:, 1]).all()
    run = covara.simulate(law.moments(5), 20_000, statistic=lambda m: m.cov[:, 0, 0], rng=0)
    assert run.mean == pytest.approx(direct.cov[:20_000, 0, 0].mean())


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Gaussian(), "give mean or cov"),
        (lambda: Gaussian(cov=1, precision=1), "not both"),
        (lambda: Gaussian(cov=[[2, 9], [1, 2]]), r"entry \(0, 1\)"),
        (
            lambda: Gaussian(cov=1e-9 * np.array([[5, 4, 4], [4, 5, -4], [4, -4, 5]])),
            "semidefinite",
        ),
        (lambda: Gaussian(precision=C), "precision is singular"),
        (lambda: Gaussian([0, 0, 0], C), r"mean must have shape \(..., 2\)"),
        (lambda: Gaussian(np.zeros((3, 2)), [C, C]), "do not broadcast"),
        (lambda: Gaussian([0, 0]).logpdf([1, 2, 3]), r"x must have shape \(..., 2\)"),
        (lambda: Gaussian([0, 0]).condition([0, 1], [1, 1]), "leave at least one"),
        (lambda: Gaussian([0, 0]).condition([0]), "their values"),
        (lambda: Gaussian([0, 0]).regression(0, 0), "overlap"),
        (lambda: Gaussian([0, 0]).marginal("x"), "unknown name"),
        (lambda: Gaussian([0, 0]) + Gaussian([0]), "2 variables"),
    ],
)
def test_refusals(build, message):
    with pytest.raises((ValueError, TypeError, NotPositiveDefiniteError), match=message):
        build()


@pytest.mark.parametrize(("p", "rank"), [(2, 0), (2, 1), (5, 3), (12, 11), (40, 6)])
def test_many_points_of_a_singular_law(p, rank):
    rng = np.random.default_rng(p)
    units = 10.0 ** rng.integers(-9, 9, p)
    law, root = low_rank(p, p, rank, units)
    z = rng.standard_normal((2, 600, rank)) * np.geomspace(1e-3, 1e5, 600)[:, None]
    x = law.mean + z @ root.T
    x[1, ::3] += 1e-3 * units * rng.standard_normal(p)
    expected = np.sum(z**2, axis=-1)
    expected[1, ::3] = np.inf
    assert_allclose(law.squared_mahalanobis(x), expected, rtol=1e-8)
    assert_array_equal(law.contains(x), np.isfinite(expected))
    with_constant = law.transform(np.eye(p + 1, p), np.eye(p + 1)[p])
    for last, distances in [(1, expected), (1 + 1e-9, np.inf)]:
        points = np.concatenate([x, np.full((2, 600, 1), last)], axis=-1)
        assert_allclose(with_constant.squared_mahalanobis(points), distances, rtol=1e-8)
