"""What can be computed from a law, for one law and for stacks, against NumPy and SciPy.

A job whose name says "built" includes making the law, on both sides. Otherwise the law exists, and
the peer has worked out beforehand whatever depends only on the parameters.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
from scipy import special, stats

import covara
from covara import Gaussian, InverseWishart, StudentT, Wishart
from covara._bench._kernels import numpy_bartlett
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, same_law, same_shape

LOG_TWO_PI = np.log(2 * np.pi)
#: The sizes of each form, and its count of laws: None for one law alone, 0 for a long stack.
FORMS = {"one law": ([3, 45, 401], None), "stack of 9": ([7], 9), "long stack": ([3, 21], 0)}
FEWER = {"one law": ([3, 401], None), "long stack": ([7], 0)}


class Setting:
    """Two laws, a point and a map for each, and a split into a first and a second half."""

    def __init__(self, p: int, count: int | None) -> None:
        self.p, self.k, self.rng = p, p - p // 2, np.random.default_rng(0)
        self.one, self.count = count is None, 1 if count is None else count or 200_000 // p**2
        covs = covariances(2 * self.count, p).reshape(2, *[self.count][self.one :], p, p)
        self.cov, self.other_cov = covs
        self.mean, self.other_mean, self.x = self.rng.standard_normal((3, *covs.shape[1:-1]))
        self.x = self.mean + self.x / p
        self.b = self.rng.standard_normal((self.k, p))
        self.law = Gaussian(self.mean, self.cov)
        self.other = Gaussian(self.other_mean, self.other_cov)
        self.given, self.values = list(range(self.k, p)), self.x[..., self.k :].copy()
        self.df = p + 9

    @functools.cached_property
    def whitener(self) -> Any:
        return np.linalg.inv(np.linalg.cholesky(self.cov))

    def scipy(self, call: Callable[[], Any]) -> dict[str, Any]:
        """SciPy's laws take no stacks."""
        return {"SciPy": call} if self.one else {}


def job(name: str, forms: dict[str, Any] = FORMS) -> Any:
    """Register a function that gives our call, the peers, and perhaps how they must agree."""

    def contest(make: Any, count: int | None, p: int) -> Contest:
        setting = Setting(p, count)
        ours, peers, *agree = make(setting)
        return Contest(ours, peers, agree[0] if agree else close, setting.count)

    def register(make: Any) -> None:
        for form, (sizes, count) in forms.items():
            build = functools.partial(contest, make, count)
            benchmark(f"{name}, {form}", sizes, AT_LEAST_EVEN)(build)

    return register


def anew(law: Any, attribute: str) -> Callable[[], Any]:
    """Computes a lazy attribute again."""
    return functools.partial(getattr(type(law), attribute).func, law)


def times(matrices: Any, vectors: Any) -> Any:
    return vectors @ matrices.T if matrices.ndim == 2 else np.matvec(matrices, vectors)


def solve_lower(factor: Any, vectors: Any) -> Any:
    if factor.ndim == 2:
        return scipy.linalg.blas.dtrsv(factor.T, vectors, trans=1)
    return np.linalg.solve(factor, vectors[..., None])[..., 0]


def logdet_of(factor: Any) -> Any:
    return 2 * np.log(factor.diagonal(0, -2, -1)).sum(-1)


def numpy_logpdf(mean: Any, cov: Any, x: Any) -> Any:
    factor = np.linalg.cholesky(cov)
    z = solve_lower(factor, x - mean)
    return -(np.vecdot(z, z) + logdet_of(factor) + x.shape[-1] * LOG_TWO_PI) / 2


def numpy_regression(s: Setting) -> Any:
    cross = s.cov[..., s.k :, : s.k]
    slopes = np.linalg.solve(s.cov[..., s.k :, s.k :], cross).mT
    return slopes, s.cov[..., : s.k, : s.k] - slopes @ cross


def numpy_condition(s: Setting) -> Any:
    slopes, residual = numpy_regression(s)
    return s.mean[..., : s.k] + times(slopes, s.values - s.mean[..., s.k :]), residual


def numpy_draw(rng: Any, mean: Any, cov: Any) -> Any:
    return mean + times(np.linalg.cholesky(cov), rng.standard_normal(mean.shape))


@job("Gaussian, built for logpdf")
def _(s: Setting) -> Any:
    peers = {"NumPy": lambda: numpy_logpdf(s.mean, s.cov, s.x)}
    return lambda: Gaussian(s.mean, s.cov).logpdf(s.x), peers


@job("Gaussian, built from a precision for one draw")
def _(s: Setting) -> Any:
    def numpy() -> Any:
        factor, z = np.linalg.cholesky(s.cov), s.rng.standard_normal(s.mean.shape)
        if s.one:
            return s.mean + scipy.linalg.blas.dtrsv(factor.T, z)
        return s.mean + solve_lower(factor.mT, z)

    return lambda: Gaussian(s.mean, precision=s.cov).rvs(rng=s.rng), {"NumPy": numpy}, same_shape


@job("Gaussian.condition for one draw")
def _(s: Setting) -> Any:
    peers = {"NumPy": lambda: numpy_draw(s.rng, *numpy_condition(s))}
    return lambda: s.law.condition(s.given, s.values).rvs(rng=s.rng), peers, same_shape


@job("Gaussian.marginal for logpdf", FEWER)
def _(s: Setting) -> Any:
    keep = np.arange(0, s.p, 2)
    x, block = s.x[..., keep], (..., keep[:, None], keep)
    peers = {"NumPy": lambda: numpy_logpdf(s.mean[..., keep], s.cov[block], x)}
    return lambda: s.law.marginal(keep).logpdf(x), peers


@job("Gaussian.transform for logpdf")
def _(s: Setting) -> Any:
    y = times(s.b, s.x)
    peers = {"NumPy": lambda: numpy_logpdf(times(s.b, s.mean), s.b @ s.cov @ s.b.T, y)}
    return lambda: s.law.transform(s.b).logpdf(y), peers


@job("Gaussian sum for logpdf", FEWER)
def _(s: Setting) -> Any:
    peers = {"NumPy": lambda: numpy_logpdf(s.mean + s.other_mean, s.cov + s.other_cov, s.x)}
    return lambda: (s.law + s.other).logpdf(s.x), peers


@job("Gaussian, built for its entropy", FEWER)
def _(s: Setting) -> Any:
    peers = {"NumPy": lambda: (s.p * (1 + LOG_TWO_PI) + logdet_of(np.linalg.cholesky(s.cov))) / 2}
    return lambda: Gaussian(s.mean, s.cov).entropy, peers


@job("Gaussian.kl")
def _(s: Setting) -> Any:
    factor = np.linalg.cholesky(s.other_cov)
    logdets = logdet_of(factor), logdet_of(np.linalg.cholesky(s.cov))
    own = np.linalg.cholesky(s.cov)

    def numpy() -> Any:
        sides = np.concatenate([factor, (s.mean - s.other_mean)[..., None]], axis=-1)
        if s.one:
            z = scipy.linalg.blas.dtrsm(1.0, own.T, sides.T, side=1)
        else:
            z = np.linalg.solve(own, sides)
        return (np.einsum("...ij,...ij", z, z) - s.p + logdets[1] - logdets[0]) / 2

    return lambda: s.other.kl(s.law), {"NumPy": numpy}


@job("Gaussian.regression", FEWER)
def _(s: Setting) -> Any:
    def ours() -> Any:
        line = s.law.regression(range(s.k), s.given)
        return line.intercept, *line

    def numpy() -> Any:
        slopes, residual = numpy_regression(s)
        return s.mean[..., : s.k] - times(slopes, s.mean[..., s.k :]), slopes, residual

    return ours, {"NumPy": numpy}


@job("Gaussian.independent", FORMS | {"long stack": ([7], 0)})
def _(s: Setting) -> Any:
    def numpy() -> Any:
        cross = s.cov[..., 2:, :2]
        left = s.cov[..., :2, :2] - cross.mT @ np.linalg.solve(s.cov[..., 2:, 2:], cross)
        return left[..., 0, 1] ** 2 <= 1e-24 * left[..., 0, 0] * left[..., 1, 1]

    return lambda: s.law.independent(0, 1, range(2, s.p)), {"NumPy": numpy}


@job("Gaussian, built for an ellipsoid", FEWER)
def _(s: Setting) -> Any:
    def numpy() -> Any:
        values, vectors = np.linalg.eigh(s.cov)
        return vectors[..., ::-1], np.sqrt(values[..., ::-1] * special.chdtri(s.p, 0.05))

    def agree(ours: Any, theirs: Any) -> None:
        close((abs(ours.axes), ours.half_axes), (abs(theirs[0]), theirs[1]), 1e-6)

    return lambda: Gaussian(s.mean, s.cov).ellipsoid(0.95), {"NumPy": numpy}, agree


@job("Gaussian.karhunen_loeve", FEWER)
def _(s: Setting) -> Any:
    peers = {"NumPy": lambda: np.linalg.eigh(s.cov)}
    return anew(s.law, "karhunen_loeve"), peers, lambda a, b: close(a[0], b[0][..., ::-1])


@job("Gaussian.concentration", {"one law": ([3], None)})
def _(s: Setting) -> Any:
    def scipy() -> Any:
        exact = stats.chi2.sf(1.3 * s.p, s.p) + stats.chi2.cdf(0.7 * s.p, s.p)
        return exact, 2 * np.exp(-s.p * 0.09 / 8)

    return lambda: s.law.concentration(0.3), {"SciPy": scipy}


@job("Gaussian, singular, built for logpdf", {"one law": ([3, 45, 401], None)})
def _(s: Setting) -> Any:
    root = np.linalg.cholesky(s.cov)[:, : s.k]
    cov, x = root @ root.T, s.mean + root @ s.x[: s.k]
    peers = s.scipy(lambda: stats.multivariate_normal(s.mean, cov, allow_singular=True).logpdf(x))
    return lambda: Gaussian(s.mean, cov).logpdf(x), peers


@job("Gaussian.moments(n).rvs", {"one law": ([3], None)})
def _(s: Setting) -> Any:
    source, means = s.law.moments(1000), stats.multivariate_normal(s.mean, s.cov / 1000)
    covs = stats.wishart(999, s.cov / 999)
    peers = s.scipy(lambda: (means.rvs(random_state=s.rng), covs.rvs(random_state=s.rng))[1])
    return lambda: source.rvs(rng=s.rng).cov, peers, same_shape


@job("Gaussian.moments(n).rvs(1000)", {"one law": ([3, 21], None)})
def _(s: Setting) -> Any:
    source, factor = s.law.moments(1000), np.linalg.cholesky(s.cov)

    def numpy() -> Any:
        means = s.mean + s.rng.standard_normal((1000, s.p)) @ (factor.T / 1000**0.5)
        return means, numpy_bartlett(s.rng, 999, factor / 999**0.5, 1000)

    def agree(ours: Any, theirs: Any) -> None:
        same_law(ours.mean[:, -1], theirs[0][:, -1])
        same_law(ours.cov[:, -1, 0], theirs[1][:, -1, 0])

    return lambda: source.rvs(1000, rng=s.rng), {"NumPy": numpy}, agree


@job("StudentT.condition", {"one law": ([3, 181], None), "long stack": ([7], 0)})
def _(s: Setting) -> Any:
    law = StudentT(s.df, s.mean, s.cov)

    def ours() -> Any:
        rest = law.condition(s.given, s.values)
        return rest.loc, rest.scale

    def numpy() -> Any:
        (loc, scale), gap = numpy_condition(s), s.values - s.mean[..., s.k :]
        distance = np.vecdot(gap, np.linalg.solve(s.cov[..., s.k :, s.k :], gap[..., None])[..., 0])
        return loc, scale * ((s.df + distance) / (s.df + s.p - s.k))[..., None, None]

    return ours, {"NumPy": numpy}


@job("StudentT, built for its entropy", {"one law": ([3, 181], None)})
def _(s: Setting) -> Any:
    peers = s.scipy(lambda: stats.multivariate_t.entropy(s.mean, s.cov, s.df))
    return lambda: StudentT(s.df, s.mean, s.cov).entropy, peers


@job("cov_of_cov", {"one law": ([3, 37], None), "stack of 9": ([7], 9), "long stack": ([3], 0)})
def _(s: Setting) -> Any:
    def numpy() -> Any:
        products = s.cov[..., :, None, :, None] * (1.5 * s.cov)[..., None, :, None, :]
        total = products + products.mT
        total += s.cov[..., None, None] * (0.5 * s.cov)[..., None, None, :, :]
        return total.reshape(*s.cov.shape[:-2], s.p**2, s.p**2)

    return lambda: covara.cov_of_cov(s.cov, 0.5), {"NumPy": numpy}


@job("delta_method", {"one law": ([3, 45], None)})
def _(s: Setting) -> Any:
    from scipy.differentiate import jacobian

    def function(v: Any) -> Any:
        return np.exp(v[:2]) / (1 + v @ v)

    def scipy() -> Any:
        slopes = jacobian(lambda v: np.apply_along_axis(function, 0, v), s.mean).df
        return slopes @ s.cov @ slopes.T

    peers = s.scipy(scipy)
    agree = functools.partial(close, tolerance=1e-6)
    return lambda: covara.delta_method(function, s.mean, s.cov).cov, peers, agree


def numpy_wishart_logpdf(s: Setting, inverse: bool) -> Callable[[], Any]:
    sign, weights = (-1, s.cov) if inverse else (1, np.linalg.inv(s.cov))
    logdet = np.linalg.slogdet(s.cov)[1]
    constant = s.df / 2 * (sign * logdet + s.p * np.log(2)) + special.multigammaln(s.df / 2, s.p)

    def numpy() -> Any:
        x = s.other_cov
        trace = np.einsum("...ij,...ij", weights, np.linalg.inv(x) if inverse else x)
        return ((sign * s.df - s.p - 1) * logdet_of(np.linalg.cholesky(x)) - trace) / 2 - constant

    return numpy


for kind, theirs in [(Wishart, stats.wishart), (InverseWishart, stats.invwishart)]:

    @job(f"{kind.__name__}.logpdf")
    def _(s: Setting, kind: Any = kind, theirs: Any = theirs) -> Any:
        law, peers = kind(s.df, s.cov), {"NumPy": numpy_wishart_logpdf(s, kind is InverseWishart)}
        if s.one:
            peers["SciPy"] = functools.partial(theirs(s.df, s.cov).logpdf, s.other_cov)
        return lambda: law.logpdf(s.other_cov), peers

    @job(f"{kind.__name__}, built for its moments", {"one law": ([3, 181], None)})
    def _(s: Setting, kind: Any = kind, theirs: Any = theirs) -> Any:
        def ours() -> Any:
            law = kind(s.df, s.cov)
            return law.mean, law.var, law.mode

        def scipy() -> Any:
            law = theirs(s.df, s.cov)
            return law.mean(), law.var(), law.mode()

        return ours, s.scipy(scipy)


@job("Wishart, built for its entropy", {"one law": ([3, 181], None)})
def _(s: Setting) -> Any:
    return lambda: Wishart(s.df, s.cov).entropy, s.scipy(lambda: stats.wishart.entropy(s.df, s.cov))


@job("InverseWishart, built for one draw", {"one law": ([3, 45, 103, 181], None)})
def _(s: Setting) -> Any:
    peers = s.scipy(lambda: stats.invwishart.rvs(s.df, s.cov, random_state=s.rng))
    return lambda: InverseWishart(s.df, s.cov).rvs(rng=s.rng), peers, same_shape


@job("Wishart.transform and +", {"one law": ([3, 181], None)})
def _(s: Setting) -> Any:
    law = Wishart(s.df, s.cov)
    peers = s.scipy(lambda: stats.wishart(2 * s.df, s.b @ s.cov @ s.b.T).mean())
    return lambda: (law + law).transform(s.b).mean, peers
