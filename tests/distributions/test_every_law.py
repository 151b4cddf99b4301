"""The suite that every distribution passes."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import covara
from covara import Elliptical, Gaussian, InverseWishart, ScaleMixture, StudentT, Wishart
from support import covariances, run_python

TWO_VALUES = stats.rv_discrete(values=([0.5, 3], [0.8, 0.2]))
VECTOR_LAWS = {
    "gaussian": Gaussian,
    "t": lambda loc, scale: StudentT(12, loc, scale),
    "gamma mixture": lambda loc, scale: ScaleMixture(loc, scale, stats.gamma(4, scale=0.5)),
    "finite mixture": lambda loc, scale: ScaleMixture(loc, scale, TWO_VALUES),
    "elliptical": lambda loc, scale: Elliptical(loc, scale, stats.gamma(7, scale=0.3)),
}
LAWS = VECTOR_LAWS | {
    "wishart": lambda _, scale: Wishart(np.shape(scale)[-1] + 6.5, scale),
    "inverse wishart": lambda _, scale: InverseWishart(np.shape(scale)[-1] + 16.5, scale),
}
every_law = pytest.mark.parametrize("kind", LAWS)
every_vector_law = pytest.mark.parametrize("kind", VECTOR_LAWS)


def make(kind, p, batch=()):
    rng = np.random.default_rng(p)
    return LAWS[kind](rng.standard_normal((*batch, p)), covariances(rng, p, batch, condition=10))


def event_shape(kind, p):
    return (p,) if kind in VECTOR_LAWS else (p, p)


def assert_mean(values, expected):
    """The mean along the first axis is within 4.5 standard errors of `expected`."""
    error = values.std(axis=0) / np.sqrt(len(values))
    assert (np.abs(values.mean(axis=0) - expected) <= 4.5 * error + 1e-12).all()


@every_law
@pytest.mark.parametrize("p", [1, 3])
@pytest.mark.parametrize("batch", [(), (1,), (0,), (2, 3)])
def test_shapes(kind, p, batch):
    law, event = make(kind, p, batch), event_shape(kind, p)
    assert law.batch_shape == batch
    assert law.mean.shape == law.var.shape == batch + event
    assert law.cov.shape == (*batch, np.prod(event), np.prod(event))
    for size, leading in [(None, ()), (1, (1,)), (0, (0,)), ((4, 1), (4, 1))]:
        x = law.rvs(size, rng=0)
        assert (x.shape, x.dtype) == (leading + batch + event, np.float64)
        assert np.shape(law.logpdf(x)) == leading + batch
    assert type(law).__name__ in repr(law)


@pytest.mark.parametrize(
    ("law", "same"),
    [
        (Gaussian(1, 4), stats.norm(1, 2)),
        (StudentT(5, 1, 4), stats.t(5, 1, 2)),
        (ScaleMixture(1, 4, stats.expon(scale=2)), stats.laplace(1, 2)),
        (ScaleMixture(1, 4, stats.invgamma(2.5, scale=2.5)), stats.t(5, 1, 2)),
        (ScaleMixture(0, 1, stats.invgauss(0.5)), stats.norminvgauss(2, 0)),
        (Elliptical(1, 4, stats.halflogistic()), stats.logistic(1, 2)),
        (Wishart(3.5, 4), stats.chi2(3.5, scale=4)),
        (InverseWishart(9, 4), stats.invgamma(4.5, scale=2)),
    ],
    ids=lambda law: type(law).__name__,
)
def test_one_dimension(law, same):
    x = law.rvs(5000, rng=0)
    assert stats.kstest(x.ravel()[:500], same.cdf).pvalue > 1e-3
    assert_allclose(law.logpdf(x), same.logpdf(x.ravel()), rtol=1e-10, atol=1e-12)
    assert_allclose([law.mean.item(), law.var.item()], same.stats("mv"), rtol=1e-8)
    if hasattr(law, "entropy"):
        assert law.entropy == pytest.approx(same.entropy())
    if hasattr(law, "kurtosis"):
        assert law.kurtosis == pytest.approx(same.stats("k") / 3, abs=1e-8)


@every_law
@pytest.mark.parametrize("batch", [(), (3,)])
def test_moments_match_draws(kind, batch):
    law = make(kind, 3, batch)
    x = law.rvs(40_000, rng=1)
    gaps = (x - law.mean).reshape(len(x), *batch, -1)
    assert_mean(gaps, 0)
    assert_mean(gaps[..., :, None] * gaps[..., None, :], law.cov)
    assert_allclose(law.var.reshape(*batch, -1), np.diagonal(law.cov, axis1=-2, axis2=-1))
    if hasattr(law, "entropy"):
        assert_mean(-law.logpdf(x), law.entropy)
    if kind in VECTOR_LAWS:
        assert_mean(gaps**4, 3 * (1 + np.asarray(law.kurtosis)[..., None]) * law.var**2)


@every_law
def test_draws_follow_the_density(kind):
    # Under g, a lighter-tailed density from SciPy, over the law's own has mean 1 only if the
    # density is normalised and is that of the draws.
    law = make(kind, 3)
    x = law.rvs(20_000 if kind in VECTOR_LAWS else 4000, rng=2)
    if kind in VECTOR_LAWS:
        log_g = stats.multivariate_normal(law.mean + 0.05, law.cov / 1.5).logpdf(x)
    else:
        log_g = stats.wishart(22, law.mean / 23).logpdf(x.T)
    ratios = np.exp(log_g - law.logpdf(x))
    assert ratios.std() / len(x) ** 0.5 < 0.06
    assert_mean(ratios, 1)


@every_law
@pytest.mark.parametrize(("p", "batch"), [(2, ()), (5, (3,)), (40, ()), (35, (3,))])
def test_a_draw_depends_only_on_its_number(kind, p, batch):
    law, count = make(kind, p, batch), 9000 if p < 9 else 700 if kind in VECTOR_LAWS else 40
    with covara.threads(1):
        whole = law.rvs(count, rng=3)
    with covara.threads(3):
        assert_array_equal(law.rvs(count, rng=3), whole)
    for start, size in [(0, 1), (5, 2), (count // 3, count // 2), (count - 1, 1)]:
        assert_array_equal(law.rvs(size, rng=3, start=start), whole[start : start + size])
    out = np.empty_like(whole[:7], order="F")
    assert law.rvs(7, rng=3, out=out) is out
    assert_array_equal(out, whole[:7])
    assert len(np.unique(whole.reshape(count, -1)[:, 0])) == count


@every_law
def test_pickles_and_never_changes(kind):
    scale = np.array([[2.0, 1], [1, 3]])
    law = LAWS[kind](np.zeros(2), scale)
    scale[...] = 0
    x, cov = law.rvs(5, rng=4), law.cov
    copy = pickle.loads(pickle.dumps(law))
    assert_array_equal(copy.rvs(5, rng=4), x)
    assert_array_equal(copy.logpdf(x), law.logpdf(x))
    assert cov.all()
    for array in (cov, law.mean, copy.cov):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0
    with pytest.raises(AttributeError):
        law.mean = 0


@every_vector_law
@pytest.mark.parametrize("batch", [(), (2,)])
def test_samples(kind, batch):
    law = make(kind, 3, batch)
    source = pickle.loads(pickle.dumps(law.samples(50)))
    x = source.rvs(400, rng=5)
    assert x.shape == (400, *batch, 50, 3)
    assert_array_equal(source.rvs(3, rng=5, start=11), x[11:14])
    assert_mean(covara.Moments.from_data(x).cov, law.cov)
    assert_mean(x.mean(axis=-2), law.mean)


@every_vector_law
def test_images_have_the_law_of_the_draws_images(kind):
    law, b = make(kind, 4), np.random.default_rng(6).standard_normal((6, 4))
    x = law.rvs(20_000, rng=6)
    for image, mapped in [
        (law.marginal([3, 1]), x[:, [3, 1]]),
        (law.transform(b[0], 2), x @ b[:1].T + 2),
        (law.transform(b), x @ b.T),
        (law.marginal([3, 1]).transform(b[:, :2]), x[:, [3, 1]] @ b[:, :2].T),
    ]:
        own = image.samples(100).rvs(200, rng=7).reshape(20_000, -1)
        assert stats.ks_2samp(own[:, -1], mapped[:, -1]).pvalue > 1e-3
        assert_mean((mapped - image.mean) ** 2, image.var)
        assert image.kurtosis == pytest.approx(law.kurtosis)
        assert image.contains(mapped).all()


@pytest.mark.parametrize("kind", [kind for kind in VECTOR_LAWS if kind != "elliptical"])
@pytest.mark.parametrize("rank", [5, 3])
def test_the_density_factorises_into_marginal_and_conditional(kind, rank):
    root = np.random.default_rng(8).standard_normal((5, rank))
    law = LAWS[kind](np.arange(5), root @ root.T)
    gaps = []
    for x in law.rvs(4, rng=8):
        parts = law.marginal([3, 0]).logpdf(x[[3, 0]])
        gaps.append(law.logpdf(x) - parts - law.condition([3, 0], x[[3, 0]]).logpdf(x[[1, 2, 4]]))
    # On a subspace the two sides differ by the constant Jacobian of a projection.
    assert_allclose(gaps, 0 if rank == 5 else gaps[0], atol=1e-9)


def test_instruction_sets_agree_to_rounding():
    code = """
        import numpy as np, covara
        for p, batch in [(3, ()), (15, ()), (7, (5,)), (40, (2,))]:
            scale = np.eye(p) + np.ones((*batch, p, p)).cumsum(0)[..., :1, :1]
            for law in covara.StudentT(3, 1, scale), covara.InverseWishart(p + 3, scale):
                x = law.rvs(50, rng=0)
                print(x.sum(), law.logpdf(x).sum())
    """
    levels = ("avx512", "avx2", "baseline")
    widest, *others = (
        np.array(run_python(code, COVARA_SIMD=level).split(), float) for level in levels
    )
    for other in others:
        assert_allclose(other, widest, rtol=1e-10)
