"""The exact laws of the two traces, power and sample size, against simulating them in NumPy."""

import numpy as np
from scipy import special

import covara
from cases.nulls.samplers import trace
from covara import nulls
from harness import AT_LEAST_EVEN, Contest, benchmark, close, within

TRACES = {"Pillai": nulls.Pillai, "Hotelling-Lawley": nulls.HotellingLawley}
# These give a p-value of 0.05 to two digits, where the exact law gives nine.
DRAWS = 10**5


def f_approximation(law, x):
    """The tail of the F that R and SAS print."""
    s, a, b = min(law.p, law.df_hyp), abs(law.p - law.df_hyp), law.df_error - law.p
    if isinstance(law, nulls.Pillai):
        return special.betainc(s * (b + s) / 2, s * (a + s) / 2, 1 - x / s)
    return special.betainc(s * (b - 1) / 2 + 1, s * (a + s) / 2, s / (s + x))


def register(name, kind):
    @benchmark(f"exact {name}, built for one tail", [2, 10, 50], AT_LEAST_EVEN)
    def built(roots):
        law = kind(roots, 4 * roots + 6, roots + 2)
        x = np.asarray(law.isf(0.05))
        return Contest(
            # The sampler builds a new table, where the law would find the one that is kept.
            lambda: law._sampler.exact().evaluate("sf", x),
            {"NumPy, simulated": lambda: np.mean(trace(law, DRAWS) >= x)},
            within(0.1),
        )

    @benchmark(f"exact {name}, many tails", [3, 20], AT_LEAST_EVEN)
    def many(roots):
        law = kind(roots, 40 * roots, roots + 2)
        x = law.rvs(10**4, rng=0)

        def simulated():
            return 1 - np.searchsorted(np.sort(trace(law, DRAWS)), x) / DRAWS

        peers = {"SciPy's F": lambda: f_approximation(law, x), "NumPy, simulated": simulated}
        return Contest(lambda: law.sf(x), peers, within(0.02), len(x))


for name, kind in TRACES.items():
    register(name, kind)


def simulated_power(law, noncentrality, draws):
    """Wilks' test on Bartlett factors of E, and on the rows of H."""
    rng, p = np.random.default_rng(0), law.p
    factors = np.tril(rng.standard_normal((draws, p, p)), -1)
    pivots = rng.chisquare(law.df_error - np.arange(p), (draws, p))
    factors[:, np.arange(p), np.arange(p)] = np.sqrt(pivots)
    rows = rng.standard_normal((draws, law.df_hyp, p))
    own = np.arange(len(noncentrality))
    rows[:, own, own] += np.sqrt(noncentrality)
    total = np.linalg.slogdet(factors @ factors.mT + rows.mT @ rows)[1]
    return np.mean(total - np.log(pivots).sum(axis=1) > law.isf(0.05))


def power_contest(p, noncentrality):
    law, precision = nulls.Wilks(p, 40, 3), 2e-3
    value = law.power(noncentrality).value
    draws = int(value * (1 - value) / precision**2)
    return Contest(
        lambda: law.power(noncentrality, precision=precision).value,
        {"NumPy": lambda: simulated_power(law, noncentrality, draws)},
        within(0.02),
    )


@benchmark("MANOVA power, rank one", [3, 12], AT_LEAST_EVEN)
def rank_one(p):
    return power_contest(p, [15 + 2 * p])


@benchmark("MANOVA power, rank three", [3, 12], AT_LEAST_EVEN)
def rank_three(p):
    return power_contest(p, [8 + p, 4 + p, 3])


@benchmark("MANOVA sample size", [5], AT_LEAST_EVEN)
def sample_size(p):
    means, precision = 0.45 * np.eye(4, p), 2e-3
    laws, centered = [covara.Gaussian(mean) for mean in means], means - means.mean(axis=0)
    each = np.linalg.svdvals(centered)[:3] ** 2

    def bisection():
        low, high = p, 128
        while high - low > 1:
            n = (low + high) // 2
            power = simulated_power(
                nulls.Wilks(p, 4 * n - 4, 3), n * each, int(0.16 / precision**2)
            )
            low, high = (low, n) if power >= 0.8 else (n, high)
        return high

    return Contest(
        lambda: covara.sample_size(covara.manova, *laws, precision=precision).n,
        {"NumPy": bisection},
        within(0.05),
    )


@benchmark("prediction region, stack", [4, 16], AT_LEAST_EVEN)
def prediction_region(p):
    n, rng = 3 * p, np.random.default_rng(0)
    x, new = rng.standard_normal((2000, n, p)), rng.standard_normal((2000, p))

    def numpy():
        mean = x.mean(axis=1)
        centered, gap = x - mean[:, None], new - mean
        solved = np.linalg.solve(centered.mT @ centered, gap[..., None])[..., 0]
        return np.vecdot(gap, solved) <= (1 + 1 / n) * p / (n - p) * special.fdtri(p, n - p, 0.95)

    return Contest(
        lambda: covara.prediction_region(x).contains(new), {"NumPy": numpy}, close, len(x)
    )
