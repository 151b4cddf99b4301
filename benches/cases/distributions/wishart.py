"""Wishart draws against Bartlett's decomposition in NumPy, SciPy and Numba."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.stats

import covara
from covara._bench import _kernels
from covara._bench._kernels import numpy_bartlett
from harness import AT_LEAST_EVEN, Contest, benchmark, covariances, same_law, same_shape, workload
from scaling import two_threads_against_one


@functools.cache
def numba_bartlett() -> Callable[..., Any]:
    import numba

    @numba.njit(fastmath=True)
    def draw(rng: np.random.Generator, df: float, factor: Any, count: int) -> Any:
        p = len(factor)
        out, root = np.empty((count, p, p)), np.empty((p, p))
        for n in range(count):
            root[:] = 0.0
            for k in range(p):
                for j in range(k + 1):
                    entry = np.sqrt(rng.chisquare(df - j)) if j == k else rng.standard_normal()
                    for i in range(k, p):
                        root[i, j] += factor[i, k] * entry
            for i in range(p):
                for j in range(i + 1):
                    total = 0.0
                    for k in range(j + 1):
                        total += root[i, k] * root[j, k]
                    out[n, i, j] = out[n, j, i] = total
        return out

    return draw


@benchmark(
    "Wishart.rvs",
    [2, 3, 4, 5, 7, 10, 13, 14, 17, 18, 20, 21, 50, 100, 105, 200, 500, 2000],
    {20: 10, 100: 3, 2000: 2.5},
)
def wishart(p: int) -> Contest:
    contest = _kernels.wishart(p)
    if p <= 20:
        (df, scale), count = _kernels.wishart_parameters(p), contest.items
        theirs, rng = scipy.stats.wishart(df, scale), np.random.default_rng(0)
        factor = np.linalg.cholesky(scale)
        contest.shown = {
            "SciPy": (lambda: theirs.rvs(500, rng), 500),
            "Numba": (lambda: numba_bartlett()(rng, df, factor, count), count),
        }
    return contest


@benchmark("Wishart.rvs, two threads", [3, 10, 50, 500], {2000: 1.8})
def wishart_threads(p: int) -> Contest:
    law, count = covara.Wishart(p + 9, covariances(1, p)[0]), workload(20_000_000) // p**2
    return two_threads_against_one(lambda: law.rvs(count, rng=0), count)


@benchmark("Wishart, built for one draw", [3, 11, 45, 103, 181], AT_LEAST_EVEN)
def one_wishart_draw(p: int) -> Contest:
    scale, rng = covariances(1, p)[0], np.random.default_rng(0)
    peers = {
        "NumPy": lambda: numpy_bartlett(rng, p + 3, np.linalg.cholesky(scale), 1),
        "SciPy": lambda: scipy.stats.wishart.rvs(p + 3, scale, random_state=rng),
    }
    return Contest(lambda: covara.Wishart(p + 3, scale).rvs(rng=rng), peers, same_shape)


@benchmark("Gaussian, built for one draw", [3, 11, 45, 181], AT_LEAST_EVEN)
def one_gaussian_draw(p: int) -> Contest:
    mean, cov, rng = np.ones(p), covariances(1, p)[0], np.random.default_rng(0)
    peers = {"NumPy": lambda: rng.multivariate_normal(mean, cov, method="cholesky")}
    return Contest(lambda: covara.Gaussian(mean, cov).rvs(rng=rng), peers, same_shape)


@benchmark("InverseWishart.rvs", [3, 11, 45, 300], AT_LEAST_EVEN)
def inverse_wishart(p: int) -> Contest:
    scale, count = covariances(1, p)[0], max(2, 100_000 // p**2)
    ours, theirs = covara.InverseWishart(p + 9, scale), scipy.stats.invwishart(p + 9, scale)

    def agree(*samples: Any) -> None:
        same_law(
            *(
                np.diagonal(np.linalg.inv(x), 0, 1, 2) / np.diag(np.linalg.inv(scale))
                for x in samples
            )
        )

    return Contest(lambda: ours.rvs(count), {"SciPy": lambda: theirs.rvs(count)}, agree, count)
