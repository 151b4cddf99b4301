"""One law at one point and at many, and the draws and fits of the elliptical laws."""

import functools
from typing import Any

import numpy as np
from scipy import optimize, special, stats

from cases.distributions.laws import parameters, same_distances
from covara import Elliptical, Gaussian, ScaleMixture, StudentT
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close, same_shape
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one


def point_jobs(mean: Any, cov: Any) -> dict[str, tuple[Any, dict[str, Any]]]:
    """Our method and its peers, as functions of the points."""
    law, theirs, p = Gaussian(mean, cov), stats.multivariate_normal(mean, cov), len(mean)
    whitener = np.linalg.inv(np.linalg.cholesky(cov)).T.copy()
    line = Gaussian(*parameters(2 * p)[:2]).regression(range(p))
    root = np.linalg.cholesky(cov)[:, : p - p // 2]
    singular, across = Gaussian(mean, root @ root.T), np.linalg.svd(root)[0][:, p - p // 2 :]

    def distances(x: Any) -> Any:
        z = (x - mean) @ whitener
        return np.vecdot(z, z)

    def contained(x: Any) -> Any:
        return np.linalg.norm((x - mean) @ across, axis=-1) < 1e-7

    return {
        "pdf": (law.pdf, {"SciPy": theirs.pdf}),
        "whiten": (law.whiten, {"NumPy": lambda x: (x - mean) @ whitener}),
        "squared_mahalanobis": (law.squared_mahalanobis, {"NumPy": distances}),
        "log_mgf": (law.log_mgf, {"NumPy": lambda u: u @ mean + np.vecdot(u @ cov, u) / 2}),
        "contains": (singular.contains, {"NumPy": contained}),
        "regression.predict": (
            line.predict,
            {"NumPy": lambda x: x @ line.coefficients.T + line.intercept},
        ),
        "loglik": (
            lambda x: law.loglik(np.atleast_2d(x)),
            {"SciPy": lambda x: theirs.logpdf(x).sum()},
        ),
    }


def at_points(method: str, form: str, p: int) -> Contest:
    mean, cov, count = parameters(p)
    ours, peers = point_jobs(mean, cov)[method]
    root = np.linalg.cholesky(cov)[:, : p - p // 2]
    x = Gaussian(mean, root @ root.T).rvs(None if form == "one point" else count, rng=0)
    x = LAYOUTS.get(form, np.asarray)(x)
    peers = {name: functools.partial(peer, x) for name, peer in peers.items()}
    return Contest(lambda: ours(x), peers, close, x.size // p)


for method in point_jobs(*parameters(2)[:2]):
    forms = {"one point": [3, 181], "many points": [3, 23, 181]}
    if method == "squared_mahalanobis":
        forms |= {layout: [3, 45] for layout in LAYOUTS}
    for form, sizes in forms.items():
        build = functools.partial(at_points, method, form)
        benchmark(f"Gaussian.{method}, {form}", sizes, AT_LEAST_EVEN)(build)


@benchmark("Gaussian.samples(n).rvs", [3, 45], AT_LEAST_EVEN)
def samples(p: int) -> Contest:
    (mean, cov, count), rng = parameters(p), np.random.default_rng(0)
    law, shape = Gaussian(mean, cov), (count // 50, 50)
    peers = {"NumPy": lambda: rng.multivariate_normal(mean, cov, shape, method="cholesky")}
    source = law.samples(50)
    return Contest(lambda: source.rvs(shape[0], rng=rng), peers, same_distances(law), count)


def radial_draws(kind: Any, one: bool, p: int) -> Contest:
    (loc, scale, count), rng = parameters(p), np.random.default_rng(0)
    radial, factor, count = stats.gamma(3), np.linalg.cholesky(scale), 1 if one else count
    law = kind(loc, scale, radial)

    def by_hand() -> Any:
        z, r = rng.standard_normal((count, p)), radial.rvs(count, random_state=rng)
        z *= np.sqrt(r if kind is ScaleMixture else r * r / np.vecdot(z, z))[:, None]
        return z @ factor.T + loc

    agree = same_shape if one else same_distances(law)
    return Contest(lambda: law.rvs(count, rng=rng), {"NumPy and SciPy": by_hand}, agree, count)


def radial_density(kind: Any, one: bool, p: int) -> Contest:
    (loc, scale, count), radial = parameters(p), stats.gamma(3)
    law, whitener = kind(loc, scale, radial), np.linalg.inv(np.linalg.cholesky(scale))
    x, constant = law.rvs(1 if one else count // 10, rng=0), np.log(np.diag(whitener)).sum()

    def by_hand() -> Any:
        z = (x - loc) @ whitener.T
        r, h = np.sqrt(np.vecdot(z, z)), p / 2
        if kind is Elliptical:
            area = np.log(2) + h * np.log(np.pi) - special.gammaln(h)
            return radial.logpdf(r) - (p - 1) * np.log(r) + (constant - area)
        s = r * 2**0.5
        bessel = np.log(special.kve(3 - h, s)) - s + (3 - h) * np.log(s / 2)
        return bessel + (constant - h * np.log(2 * np.pi))

    return Contest(lambda: law.logpdf(x), {"NumPy and SciPy": by_hand}, close, len(x))


for kind in (ScaleMixture, Elliptical):
    for method, build in [("rvs", radial_draws), ("logpdf", radial_density)]:
        for form, one, sizes in [("one", True, [3]), ("many", False, [3, 45])]:
            benchmark(f"{kind.__name__}.{method}, {form}", sizes, AT_LEAST_EVEN)(
                functools.partial(build, kind, one)
            )


def numpy_student_fit(x: Any, df: float | None) -> Any:
    """EM with the sum of the weights as the divisor, and the likelihood itself solved for df."""
    p, free = x.shape[1], df is None
    loc, scale, df = x.mean(axis=0), np.cov(x.T), df or 4.0

    def score(log_df: float, d: Any) -> Any:
        v = np.exp(log_df)
        terms = (d - p) / (v + d) - np.log1p(d / v)
        return terms.mean() + special.digamma((v + p) / 2) - special.digamma(v / 2)

    while True:
        z = (x - loc) @ np.linalg.inv(np.linalg.cholesky(scale)).T
        d = np.einsum("ij,ij->i", z, z)
        if free:
            df = np.exp(optimize.newton(score, np.log(df), args=(d,), maxiter=2, disp=False))
        weights = 1 / (df + d)
        weights /= weights.sum()
        loc, before = weights @ x, scale
        gaps = x - loc
        scale = gaps.T * weights @ gaps
        if np.abs(scale - before).max() < 1e-11 * scale.max():
            return loc, scale


def student_fit(df: float | None, n: int, p: int) -> Contest:
    x = StudentT(5, *parameters(p)[:2]).rvs(n, rng=0)

    def ours() -> Any:
        law = StudentT.fit(x, df)
        return law.loc, law.scale

    peers = {"NumPy": lambda: numpy_student_fit(x, df)}
    return Contest(ours, peers, functools.partial(close, tolerance=1e-6))


for name, df, n, sizes in [
    ("100 rows", None, 100, [3]),
    ("10,000 rows", None, 10_000, [2, 11, 45]),
    ("given df", 5.0, 10_000, [3, 101]),
]:
    benchmark(f"StudentT.fit, {name}", sizes, AT_LEAST_EVEN)(functools.partial(student_fit, df, n))


@benchmark("StudentT.fit, scaling", [5], IN_PROPORTION)
def student_fit_scaling(p: int) -> Contest:
    x = StudentT(5, *parameters(p)[:2]).rvs(100_000, rng=0)
    return against_repeats(lambda: StudentT.fit(x), lambda: StudentT.fit(x[:10_000]))


@benchmark("Gaussian.logpdf, two threads", [3, 181], AT_LEAST_EVEN)
def density_threads(p: int) -> Contest:
    law = Gaussian(*parameters(p)[:2])
    x = law.rvs(4_000_000 // p, rng=0)
    return two_threads_against_one(lambda: law.logpdf(x), len(x))
