"""Vector draws, densities, conditioning and sample moments against NumPy and SciPy."""

from typing import Any

import numpy as np
import scipy.stats
from scipy.special import multigammaln

import covara
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, same_law, workload
from scaling import two_threads_against_one

VECTOR_SIZES = [2, 3, 5, 10, 20, 21, 50, 128, 500]
STACK_SIZES = [2, 3, 5, 7, 10, 13, 20]
DF = 7


def parameters(p: int) -> tuple[Any, Any, int]:
    """A centre, a scale, and how many vectors one call handles."""
    return np.arange(p, dtype=float), covariances(1, p)[0], max(2000, 500_000 // p)


def stack_count(p: int) -> int:
    return min(50_000, 1_000_000 // p**2)


def same_distances(law: Any) -> Any:
    return lambda *samples: same_law(*map(law.squared_mahalanobis, samples))


@benchmark("Gaussian.rvs", VECTOR_SIZES, {20: 4, 500: 2})
def gaussian_draws(p: int) -> Contest:
    (mean, cov, count), rng = parameters(p), np.random.default_rng(0)
    law, factor = covara.Gaussian(mean, cov), np.linalg.cholesky(cov)

    def by_hand() -> Any:
        draws = rng.standard_normal((count, p)) @ factor.T
        draws += mean
        return draws

    peers = {
        "NumPy": lambda: rng.multivariate_normal(mean, cov, count, method="cholesky"),
        "NumPy by hand": by_hand,
    }
    return Contest(lambda: law.rvs(count, rng=rng), peers, same_distances(law), count)


@benchmark("StudentT.rvs", VECTOR_SIZES, {20: 4, 500: 2})
def student_draws(p: int) -> Contest:
    (loc, scale, count), rng = parameters(p), np.random.default_rng(0)
    law, theirs = covara.StudentT(DF, loc, scale), scipy.stats.multivariate_t(loc, scale, DF)
    factor = np.linalg.cholesky(scale)

    def by_hand() -> Any:
        draws = rng.standard_normal((count, p)) @ factor.T
        draws *= np.sqrt(DF / rng.chisquare(DF, (count, 1)))
        draws += loc
        return draws

    peers = {"SciPy": lambda: theirs.rvs(count, rng), "NumPy by hand": by_hand}
    return Contest(lambda: law.rvs(count, rng=rng), peers, same_distances(law), count)


@benchmark("Gaussian.rvs, stacks", [3, 5, 8, 20, 33, 128, 500], {20: 4, 500: 2})
def stacked_draws(p: int) -> Contest:
    laws, rng = max(3, 1000 // p), np.random.default_rng(0)
    mean, cov, count = rng.standard_normal((laws, p)), covariances(laws, p), 700
    law, factor = covara.Gaussian(mean, cov), np.linalg.cholesky(cov)

    def by_hand() -> Any:
        draws = rng.standard_normal((laws, count, p)) @ factor.mT
        draws += mean[:, None]
        return draws.swapaxes(0, 1)

    peers = {"NumPy by hand": by_hand}
    return Contest(lambda: law.rvs(count, rng=rng), peers, same_distances(law), count * laws)


def density_contest(law: Any, theirs: Any, count: int) -> Contest:
    x = law.rvs(count, rng=0)
    return Contest(lambda: law.logpdf(x), {"SciPy": lambda: theirs.logpdf(x)}, close, count)


@benchmark("Gaussian.logpdf", VECTOR_SIZES, {20: 3, 500: 1.5})
def gaussian_density(p: int) -> Contest:
    mean, cov, count = parameters(p)
    return density_contest(
        covara.Gaussian(mean, cov), scipy.stats.multivariate_normal(mean, cov), count
    )


@benchmark("Gaussian.logpdf, singular", [3, 10, 20, 128, 500], {20: 3, 500: 1.5})
def singular_density(p: int) -> Contest:
    mean, cov, count = parameters(p)
    root = np.linalg.cholesky(cov)[:, : p - 1 - p // 4]
    theirs = scipy.stats.multivariate_normal(mean, root @ root.T, allow_singular=True)
    return density_contest(covara.Gaussian(mean, root @ root.T), theirs, count)


@benchmark("StudentT.logpdf", VECTOR_SIZES, {20: 3, 500: 1.5})
def student_density(p: int) -> Contest:
    loc, scale, count = parameters(p)
    return density_contest(
        covara.StudentT(DF, loc, scale), scipy.stats.multivariate_t(loc, scale, DF), count
    )


@benchmark("Wishart.logpdf", STACK_SIZES, {20: 5})
def wishart_density(p: int) -> Contest:
    df, scale, count = p + 9, covariances(1, p)[0], stack_count(p)
    law, inverse = covara.Wishart(df, scale), np.linalg.inv(scale).ravel()
    x = law.rvs(count, rng=0)
    constant = df / 2 * np.linalg.slogdet(2 * scale)[1] + multigammaln(df / 2, p)

    def density(logdet: Any) -> Any:
        return ((df - p - 1) * logdet - x.reshape(count, -1) @ inverse) / 2 - constant

    def by_cholesky() -> Any:
        return density(2 * np.log(np.einsum("nii->ni", np.linalg.cholesky(x))).sum(axis=1))

    peers = {
        "NumPy slogdet": lambda: density(np.linalg.slogdet(x)[1]),
        "NumPy cholesky": by_cholesky,
    }
    return Contest(lambda: law.logpdf(x), peers, close, count)


@benchmark("Gaussian.condition", STACK_SIZES, {20: 5})
def conditioning(p: int) -> Contest:
    count, rng, k = stack_count(p), np.random.default_rng(0), p - p // 2
    mean, cov = rng.standard_normal((count, p)), covariances(count, p)
    law, values = covara.Gaussian(mean, cov), rng.standard_normal((count, p - k))

    def ours() -> Any:
        rest = law.condition(range(k, p), values)
        return rest.mean, rest.cov

    def numpy(elementwise: bool) -> Any:
        block, cross = cov[:, k:, k:], cov[:, k:, :k]
        slopes = (cross / block if elementwise else np.linalg.solve(block, cross)).mT
        shift = np.einsum("nij,nj->ni", slopes, values - mean[:, k:])
        explained = slopes * cross if elementwise else slopes @ cross
        return mean[:, :k] + shift, cov[:, :k, :k] - explained

    peers = {"NumPy": lambda: numpy(False)}
    if p - k == 1:
        peers["NumPy by division"] = lambda: numpy(True)
    return Contest(ours, peers, close, count)


def tall_contest(p: int, order: Any) -> Contest:
    n = max(4000, 2_000_000 // p)
    x = np.asarray(np.random.default_rng(0).standard_normal((n, p)), order=order)
    peers = {"np.cov": lambda: np.cov(x, rowvar=False)}
    return Contest(lambda: covara.Moments.from_data(x).cov, peers, close, n)


@benchmark("Moments, tall", [2, 5, 10, 20, 48, 49, 100, 200, 500], {500: 1.5})
def tall_moments(p: int) -> Contest:
    return tall_contest(p, "C")


@benchmark("Moments, tall by columns", [2, 5, 20, 48, 49, 100, 500], {500: 1.5})
def column_moments(p: int) -> Contest:
    return tall_contest(p, "F")


@benchmark("Moments, stacks", STACK_SIZES, {20: 3})
def stacked_moments(p: int) -> Contest:
    n = 2 * p + 10
    x = np.random.default_rng(0).standard_normal((1_000_000 // (n * p), n, p))
    ones = np.full((1, n), 1 / n)

    def numpy() -> Any:
        deviations = x - ones @ x
        cov = deviations.mT @ deviations
        cov /= n - 1
        return cov

    return Contest(lambda: covara.Moments.from_data(x).cov, {"NumPy": numpy}, close, len(x))


@benchmark("Gaussian.rvs, two threads", [3, 20, 500], {500: 1.8})
def gaussian_threads(p: int) -> Contest:
    law, count = covara.Gaussian(*parameters(p)[:2]), workload(10_000_000) // p
    return two_threads_against_one(lambda: law.rvs(count, rng=0), count)


@benchmark("Gaussian.precision", [3, 45, 401], AT_LEAST_EVEN)
def gaussian_precision(p: int) -> Contest:
    cov = covariances(1, p)[0]
    peers = {"NumPy": lambda: np.linalg.inv(cov)}
    return Contest(lambda: covara.Gaussian(cov=cov).precision, peers, close)


@benchmark("Wishart.cov", [3, 23], AT_LEAST_EVEN)
def wishart_cov(p: int) -> Contest:
    scale = covariances(1, p)[0]

    def numpy() -> Any:
        products = np.einsum("ik,jl->ijkl", (p + DF) * scale, scale)
        return (products + products.mT).reshape(p * p, p * p)

    return Contest(lambda: covara.Wishart(p + DF, scale).cov, {"NumPy": numpy}, close)
