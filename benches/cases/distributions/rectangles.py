"""Rectangle probabilities and the largest statistic, with the law built anew for each call.

SciPy is asked for the absolute error that our relative one amounts to. Both mean three standard
errors by it.
"""

import numpy as np
from scipy import stats

import covara
from covara import nulls
from harness import Contest, benchmark, covariances, within

TARGETS = {10**9: 10}


def correlation(p):
    return covara.linalg.correlation(covariances(1, p)[0])


def register(name, limits, rtol, sizes):
    @benchmark(f"rectangle {name}", sizes, TARGETS)
    def contest(p):
        cov, (lower, upper) = correlation(p), limits(np.random.default_rng(p).random(p))

        def ours():
            return covara.Gaussian(cov=cov).cdf(upper, lower_limit=lower, rtol=rtol)

        allowed = rtol * ours()

        def scipy():
            law = stats.multivariate_normal(cov=cov, seed=0, abseps=allowed, maxpts=10**9)
            return law.cdf(upper, lower_limit=lower)

        return Contest(ours, {"scipy": scipy}, within(3 * rtol))


register("orthant", lambda u: (None, 1 + 1.5 * u), 1e-4, [4, 6, 10])
register("box", lambda u: (-1.5 - u, 2 + u), 1e-4, [4, 6, 10])
register("orthant, rtol 1e-3", lambda u: (None, 1 + 1.5 * u), 1e-3, [4, 10, 20, 50])
register("small probability", lambda u: (None, -1 - u), 1e-3, [4, 10, 20])


@benchmark("rectangle stack", [2, 3], {10**9: 20})
def stack(p):
    cov, x = correlation(p), np.random.default_rng(0).normal(size=(1000 if p == 2 else 30, p))
    peers = {"scipy": lambda: stats.multivariate_normal(cov=cov, seed=0).cdf(x)}
    return Contest(lambda: covara.Gaussian(cov=cov).cdf(x), peers, within(3 * 1e-4), len(x))


@benchmark("rectangle t", [2, 3, 5, 20], {10**9: 2})
def student(p):
    cov, x = correlation(p), 1 + np.random.default_rng(p).random(p)
    # SciPy takes no tolerance here, and its default points give about this error.
    return Contest(
        lambda: covara.StudentT(8, np.zeros(p), cov).cdf(x, rtol=1e-3),
        {"scipy": lambda: stats.multivariate_t(shape=cov, df=8, seed=0).cdf(x)},
        within(3 * 1e-3),
    )


@benchmark("MaxT, Tukey's table", [3, 5, 10], {10**9: 2})
def tukey(groups):
    first, second = np.triu_indices(groups, 1)
    contrasts = np.eye(groups)[first] - np.eye(groups)[second]
    t = np.linspace(0.5, 4, len(first))
    return Contest(
        lambda: nulls.MaxT(contrasts @ contrasts.T, 30).sf(t),
        {"scipy studentized_range": lambda: stats.studentized_range.sf(t * 2**0.5, groups, 30)},
        within(3 * 1e-3),
    )


@benchmark("MaxT, threshold at 5e-8", [10, 30], {})
def threshold(m):
    """SciPy cannot reach this tail. The yardstick is its one probability in the bulk."""
    cov = 0.9 ** np.abs(np.arange(m) - np.arange(m)[:, None])
    law = stats.multivariate_normal(cov=cov, seed=0, abseps=1e-3)
    peers = {"scipy cdf at 2": lambda: law.cdf(np.full(m, 2))}
    return Contest(lambda: nulls.MaxT(cov).isf(5e-8), peers, agree=None)
