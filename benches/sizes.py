"""Print how often the approximate tests reject a true null hypothesis at 5%, for docs/tests.md."""

from functools import partial

import numpy as np
from scipy.optimize import brentq

import covara
from covara.inference._approximations import approximate

RNG = np.random.default_rng(0)
SHAPES = [(4, 10), (4, 50), (10, 20), (20, 30), (10, 100)]
#: Each test of covariances takes this many samples.
COVARIANCE_TESTS = {
    "stated covariance": (
        lambda x, **more: covara.covariance_test(x, np.eye(x.shape[-1]), **more),
        1,
    ),
    "sphericity": (covara.sphericity_test, 1),
    "Box's M": (covara.equal_covariance_test, 3),
    "independence": (covara.independence_test, 1),
}


def print_row(name, cell, shapes=SHAPES):
    print(f"| {name} | {' | '.join(cell(p, n) for p, n in shapes)} |", flush=True)


def rejected(pvalues):
    return f"{100 * np.mean(np.asarray(pvalues) <= 0.05):.1f}"


def textbook_size(law):
    if not law.exact:
        return rejected(np.exp(approximate(law, law.rvs(400_000, rng=0)).log_pvalue))
    critical = brentq(
        lambda x: approximate(law, x).log_pvalue - np.log(0.05), *law.isf([0.9999, 1e-9])
    )
    return f"{100 * law.sf(critical):.1f}"


def covariance(test, count, p, n):
    return textbook_size(test(*RNG.standard_normal((count, n, p))).null)


def manova(statistic, p, n):
    x = RNG.standard_normal((n, p))
    return textbook_size(covara.manova(x, by=np.arange(n) % 4, statistic=statistic, rng=0).null)


def behrens_fisher(variance, times, p, n):
    x = covara.Gaussian(cov=variance * np.eye(p)).moments(n).rvs(20_000, rng=RNG)
    y = covara.Gaussian(cov=np.eye(p)).moments(times * n).rvs(20_000, rng=RNG)
    return rejected(covara.two_sample_mean_test(x, y).pvalue)


def heavy_tails(test, count, p, n):
    """Student's t(8) under each assumption, and then Gaussian data taken as elliptical."""
    gaussian = RNG.standard_normal((count, 4000, n, p))
    student = gaussian * np.sqrt(6 / RNG.chisquare(8, (count, 4000, n, 1)))
    runs = [(student, "gaussian"), (student, "elliptical"), (gaussian, "elliptical")]
    return ", ".join(rejected(test(*x, assume=assume).pvalue) for x, assume in runs)


def largest_t(draw, p, n):
    """By resampling, and then by Bonferroni's bound."""
    stacks = [draw((250, n, p)) for _ in range(4)]
    resampled = [covara.max_mean_test(x, draws=199, rng=RNG).pvalue for x in stacks]
    bounded = [covara.max_mean_test(x, method="approximation").pvalue for x in stacks]
    return f"{rejected(resampled)}, {rejected(bounded)}"


if __name__ == "__main__":
    for name, test in COVARIANCE_TESTS.items():
        print_row(name, partial(covariance, *test))
    for name in ["wilks", "pillai", "hotelling-lawley", "roy"]:
        print_row(name, partial(manova, name))
    print_row("Behrens-Fisher, equal", partial(behrens_fisher, 1, 1))
    print_row("Behrens-Fisher, unequal", partial(behrens_fisher, 9, 3))
    for name, test in COVARIANCE_TESTS.items():
        print_row(name, partial(heavy_tails, *test), [(4, 20), (4, 100), (4, 500), (10, 100)])
    wide = [(10, 20), (1000, 20), (100, 50), (1000, 100)]
    print_row("largest t, Gaussian", partial(largest_t, RNG.standard_normal), wide)
    print_row(
        "largest t, exponential",
        partial(largest_t, lambda size: RNG.exponential(size=size) - 1),
        wide,
    )
