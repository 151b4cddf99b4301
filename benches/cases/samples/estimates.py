"""Weighted and rolling moments, shrinkage and missing cells, each as a whole job."""

from functools import partial
from typing import Any

import numpy as np

import covara
from covara import Gaussian, Moments, linalg
from harness import Contest, benchmark, close, library

covariance = library("sklearn.covariance")


def rows(*shape: int) -> Any:
    """Rows with one common factor."""
    rng = np.random.default_rng(0)
    return rng.standard_normal(shape) + rng.standard_normal((*shape[:-1], 1))


@benchmark("Moments with 8 rows of weights", [3, 10, 40, 150], {10**9: 2})
def weighted(p: int) -> Contest:
    x = rows(200_000 // p, p)
    weights = np.random.default_rng(1).random((8, len(x)))

    def ours() -> Any:
        moments = Moments.from_data(x, weights=weights)
        return moments.mean, moments.cov_mle

    def numpy() -> Any:
        shares = weights / weights.sum(1, keepdims=True)
        means, covs, columns = shares @ x, np.empty((8, p, p)), np.ascontiguousarray(x.T)
        for mean, roots, cov in zip(means, np.sqrt(shares), covs, strict=True):
            scaled = columns - mean[:, None]
            scaled *= roots
            np.matmul(scaled, scaled.T, out=cov)
        return means, covs

    return Contest(ours, {"NumPy": numpy}, close, 8)


@benchmark("Rolling minimum-variance portfolios", [10, 25, 50], {10: 8, 50: 4})
def portfolios(p: int) -> Contest:
    window, ones = 250, np.ones(p)
    x = rows(2520, p) / 100

    def ours() -> Any:
        weights = linalg.solve(Moments.rolling(x, window).cov, ones)
        return weights / (weights @ ones)[:, None]

    def over_windows(terms: Any) -> Any:
        totals = np.cumsum(terms, axis=0, out=terms)
        return totals[window:] - totals[:-window]

    def numpy() -> Any:
        padded = np.vstack([np.zeros(p), x])
        scatters = over_windows(np.einsum("ni,nj->nij", padded, padded))
        sums = over_windows(padded)
        scatters -= np.einsum("ni,nj->nij", sums, sums / window)
        weights = np.linalg.solve(scatters, ones)
        return weights / (weights @ ones)[:, None]

    return Contest(ours, {"NumPy, cumulative sums": numpy}, close, len(x) - window + 1)


def linear_shrinkage(method: str, p: int) -> Contest:
    x = rows(max(20, 2000 // p), 100, p)
    peer = covariance.oas if method == "oas" else covariance.ledoit_wolf
    peers = {"scikit-learn": lambda: np.array([peer(own)[0] for own in x])}
    return Contest(lambda: covara.shrink(x, method).cov, peers, close, len(x))


for name in ("ledoit-wolf", "oas"):
    benchmark(f"shrink a stack, {name}", [5, 20, 50], {50: 20}, tiny=50)(
        partial(linear_shrinkage, name)
    )


@benchmark("shrink a stack, nonlinear", [5, 20, 50], {10**9: 2})
def nonlinear_shrinkage(p: int) -> Contest:
    x = rows(max(20, 2000 // p), 2 * p + 20, p)

    def numpy() -> Any:
        deviations, df = x - x.mean(1, keepdims=True), x.shape[1] - 1
        values, vectors = np.linalg.eigh(deviations.mT @ deviations / df)
        c, gaps = p / df, 1 - values[:, None, :] / values[..., None]
        h = (c * c / p) ** 0.35
        kernel = 1 / (gaps * gaps + h * h)
        theta, conjugate = np.vecdot(gaps, kernel) / p, kernel.sum(-1) * (h / p)
        shrunk = values / ((1 - c + c * theta) ** 2 + (c * conjugate) ** 2)
        shrunk *= values.sum(1, keepdims=True) / shrunk.sum(1, keepdims=True)
        return vectors * shrunk[:, None] @ vectors.mT

    return Contest(lambda: covara.shrink(x).cov, {"NumPy": numpy}, close, len(x))


def em_by_pattern(x: Any) -> Any:
    """Plain EM on the precision, with the patterns that lack equally many cells in one batch."""
    (n, p), missing = x.shape, np.isnan(x)
    patterns, pattern_of, counts = np.unique(
        missing, axis=0, return_inverse=True, return_counts=True
    )
    batches, sizes = [], patterns.sum(1)
    for size in np.unique(sizes[sizes > 0]):
        own, members = np.flatnonzero(sizes == size), np.flatnonzero(sizes[pattern_of] == size)
        gaps = np.nonzero(patterns[own])[1].reshape(-1, size)
        place = np.searchsorted(own, pattern_of[members])
        cells = members[:, None] * p + gaps[place]
        batches.append((gaps[:, None] + p * gaps[..., None], counts[own, None, None], place, cells))
    mean, cov = np.nanmean(x, 0), np.diag(np.nanvar(x, 0))
    while True:
        precision, deviations = np.linalg.inv(cov), np.where(missing, 0, x - mean)
        sides, extra = deviations @ precision, np.zeros(p * p)
        for entries, weights, place, cells in batches:
            covs = np.linalg.inv(precision.take(entries))
            deviations.put(cells, -np.einsum("nij,nj->ni", covs[place], sides.take(cells)))
            extra += np.bincount(entries.ravel(), (covs * weights).ravel(), p * p)
        shift, last = deviations.mean(0), cov
        mean = mean + shift
        cov = (deviations.T @ deviations + extra.reshape(p, p)) / n - np.outer(shift, shift)
        if max(abs(cov - last).max(), abs(shift).max()) < 1e-10:
            return mean, cov


@benchmark("Gaussian.fit with a fifth of the cells missing", [5, 20, 50], {5: 2, 20: 5, 50: 2})
def missing_cells(p: int) -> Contest:
    x = rows(2000, p)
    x[:, 1:][np.random.default_rng(1).random((2000, p - 1)) < 0.2 * p / (p - 1)] = np.nan

    def ours() -> Any:
        law = Gaussian.fit(x, nan_policy="em")
        return law.mean, law.cov

    return Contest(ours, {"NumPy, by pattern": lambda: em_by_pattern(x)}, close)
