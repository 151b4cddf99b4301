"""What a PCA result computes on request, against the same formulas in NumPy and SciPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cases.spectral.pca import factor_data, numpy_pca, tables
from covara import nulls, spectral
from harness import AT_LEAST_EVEN, Contest, benchmark, close

#: For p variables, the number of samples and of rows in each.
SHAPES = {4: (1, 150), 10: (300, 50), 30: (1, 30_000), 300: (1, 3000)}


def fitted(p: int) -> tuple[Any, spectral.PCA]:
    x = tables(*SHAPES.get(p, (1, 10 * p)), p)
    return x, spectral.pca(x, max(p // 3, 2))


@benchmark("PCA.scores", list(SHAPES), AT_LEAST_EVEN)
def scores(p: int) -> Contest:
    x, result = fitted(p)
    points, mean = np.moveaxis(x, -2, 0), result.mean[..., None, :]

    def numpy() -> Any:
        return ((np.asarray_chkfinite(x) - mean) @ result.vectors).swapaxes(0, -2)

    return Contest(partial(result.scores, points), {"NumPy": numpy}, close)


@benchmark("PCA.scores, one point for each", [3, 10, 45], AT_LEAST_EVEN)
def paired_scores(p: int) -> Contest:
    x = tables(10_000 // p, 2 * p, p)
    result, points = spectral.pca(x, max(p // 3, 2)), x[:, 0].copy()

    def numpy() -> Any:
        return ((np.asarray_chkfinite(points) - result.mean)[:, None] @ result.vectors)[:, 0]

    return Contest(partial(result.scores, points), {"NumPy": numpy}, close, len(x))


@benchmark("PCA.reconstruct", list(SHAPES), AT_LEAST_EVEN)
def reconstruct(p: int) -> Contest:
    x, result = fitted(p)
    given, mean = result.scores(np.moveaxis(x, -2, 0)), result.mean[..., None, :]

    def numpy() -> Any:
        points = np.asarray_chkfinite(given).swapaxes(0, -2) @ result.vectors.mT
        points += mean
        return points.swapaxes(0, -2)

    return Contest(partial(result.reconstruct, given), {"NumPy": numpy}, close)


@benchmark("PCA.spiked", [4, 10, 300], AT_LEAST_EVEN)
def spiked(p: int) -> Contest:
    """A law is ready for use, so the peer factorises its covariance too."""
    result = fitted(p)[1]

    def numpy() -> Any:
        noise = (result.total_variance - result.values.sum(axis=-1))[..., None] / (p - result.k)
        loadings = result.vectors * np.sqrt(result.values - noise)[..., None, :]
        cov = loadings @ loadings.mT + noise[..., None] * np.eye(p)
        return cov, np.linalg.cholesky(cov)

    return Contest(result.spiked, {"NumPy": numpy}, lambda law, pair: close(law.cov, pair[0]))


@benchmark("PCA.intervals", [4, 10, 300], AT_LEAST_EVEN)
def intervals(p: int) -> Contest:
    from scipy.special import gammainccinv, gammaincinv

    result = spectral.pca(fitted(p)[0])
    values, df = result.values, result.n - 1

    def numpy() -> Any:
        ratios = values[..., None, :] / values[..., None]
        gaps = 1 - ratios
        bias = 1 + np.sum(ratios * gaps / (df * gaps**2 + 2 * ratios), axis=-1)
        half = df * np.minimum(bias, 1) / 2
        low, high = (half / end(half, 0.025) / bias for end in (gammainccinv, gammaincinv))
        return values * np.minimum(low, 1), values * np.maximum(high, 1)

    return Contest(lambda: result.intervals(assume="gaussian"), {"NumPy": numpy}, close)


def spiked_logdets(values: Any) -> tuple[Any, Any]:
    left = np.arange(len(values), 0, -1)
    noise, logs = np.cumsum(values[::-1])[::-1] / left, np.log(values)
    return np.cumsum(logs) - logs + left * np.log(noise), noise


def by_criterion(x: Any, values: Any, price: Callable[[int], float]) -> int:
    (n, p), k = x.shape, np.arange(len(values))
    return np.argmin(n * spiked_logdets(values)[0] + price(n) * (p * k - k * (k - 1) / 2))


def by_test(x: Any, values: Any, exact: bool = True) -> int:
    """No peer has the exact laws, so these are ours. The alternative is Bartlett's χ²."""
    from scipy.special import chdtrc

    (n, p), k = x.shape, np.arange(len(values) - 1)
    left, statistics = p - k, spiked_logdets(values)[0][:-1] - np.log(values).sum()
    if exact:
        laws = (nulls.Sphericity(p - j, n - 1 - j) for j in range(p - 1))
        pvalues = np.array([law.sf(value) for law, value in zip(laws, statistics, strict=True)])
    else:
        factors = n - 1 - k - (2 * left**2 + left + 2) / (6 * left)
        pvalues = chdtrc(left * (left + 1) / 2 - 1, factors * statistics)
    order = np.argsort(pvalues)
    pvalues[order] = np.maximum.accumulate(pvalues[order] * (p - 1 - k))
    return np.logical_and.accumulate(pvalues <= 0.05).sum()


def by_cross_validation(x: Any, _: Any) -> int:
    deviance = 0
    for held in np.array_split(np.random.default_rng(0).permutation(len(x)), 10):
        training = np.delete(x, held, axis=0)
        values, _, vectors = numpy_pca(training)
        energy = np.sum(((x[held] - training.mean(axis=0)) @ vectors) ** 2, axis=0)
        logdets, noise = spiked_logdets(values)
        deviance += len(held) * logdets + np.cumsum(energy / values) - energy / values
        deviance += np.cumsum(energy[::-1])[::-1] / noise
    return np.argmin(deviance)


def by_shuffling(x: Any, values: Any) -> int:
    rng, columns = np.random.default_rng(0), np.ascontiguousarray((x - x.mean(axis=0)).T)
    draws = (rng.permuted(columns, axis=1) for _ in range(199))
    spectra = np.linalg.eigvalsh([draw @ draw.T for draw in draws]) / (len(x) - 1)
    return np.logical_and.accumulate(values > np.sort(spectra, axis=0)[-10, ::-1]).sum()


CHOICES: dict[str, Callable[[Any, Any], int]] = {
    "variance": lambda _, values: 1 + np.sum(np.cumsum(values) / values.sum() < 0.9),
    "condition": lambda _, values: np.sum(values[0] / values <= 10),
    "test": by_test,
    "aic": partial(by_criterion, price=lambda n: 2),
    "bic": partial(by_criterion, price=np.log),
    "cv": by_cross_validation,
    "parallel": by_shuffling,
}


def choose_k(method: str, p: int) -> Contest:
    """From the rows to the choice, since a result keeps what it has worked out."""
    x = factor_data(15 * p, p, rank=2)
    return Contest(
        lambda: spectral.pca(x).choose_k(method, rng=0).k,
        {"NumPy": lambda: CHOICES[method](x, numpy_pca(x)[0])},
        close,
        shown={"χ²": (lambda: by_test(x, numpy_pca(x)[0], False), 1)} if method == "test" else {},
    )


for method in CHOICES:
    benchmark(f"choose_k, {method}", [10, 50], AT_LEAST_EVEN)(partial(choose_k, method))
