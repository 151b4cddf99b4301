"""Print how often tests reject at 5%: the tables of the manual's pages on tests."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm
from sklearn import datasets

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
    return textbook_size(test(*RNG.standard_normal((count, n, p)), assume="gaussian").null)


def manova(statistic, p, n):
    x = RNG.standard_normal((n, p))
    return textbook_size(covara.manova(x, by=np.arange(n) % 4, statistic=statistic, rng=0).null)


def behrens_fisher(variance, times, p, n):
    x = covara.Gaussian(cov=variance * np.eye(p)).moments(n).rvs(20_000, rng=RNG)
    y = covara.Gaussian(cov=np.eye(p)).moments(times * n).rvs(20_000, rng=RNG)
    return rejected(covara.two_sample_mean_test(x, y).pvalue)


def largest_t(draw, p, n):
    """By resampling, and then by Bonferroni's bound."""
    stacks = [draw((250, n, p)) for _ in range(4)]
    resampled = [covara.max_mean_test(x, draws=199, rng=RNG).pvalue for x in stacks]
    bounded = [covara.max_mean_test(x, method="approximation").pvalue for x in stacks]
    return f"{rejected(resampled)}, {rejected(bounded)}"


def approximate_tests():
    for name, test in COVARIANCE_TESTS.items():
        print_row(name, partial(covariance, *test))
    for name in ["wilks", "pillai", "hotelling-lawley", "roy"]:
        print_row(name, partial(manova, name))
    print_row("Behrens-Fisher, equal", partial(behrens_fisher, 1, 1))
    print_row("Behrens-Fisher, unequal", partial(behrens_fisher, 9, 3))
    wide = [(10, 20), (1000, 20), (100, 50), (1000, 100)]
    print_row("largest t, Gaussian", partial(largest_t, RNG.standard_normal), wide)
    print_row(
        "largest t, exponential",
        partial(largest_t, lambda size: RNG.exponential(size=size) - 1),
        wide,
    )


def likert(cuts, shape):
    shares, points = np.diff(norm.cdf([-np.inf, *cuts, np.inf])), np.arange(len(cuts) + 1)
    deviation = np.sqrt(shares @ points**2 - (shares @ points) ** 2)
    return np.searchsorted(cuts, RNG.standard_normal(shape)) / deviation


#: Rows whose covariance is the identity. Only those of t(8) have dependent columns.
LAWS = {
    "Gaussian": RNG.standard_normal,
    "t(8)": lambda shape: (
        RNG.standard_normal(shape) * np.sqrt(6 / RNG.chisquare(8, (*shape[:-1], 1)))
    ),
    "Exponential": lambda shape: RNG.exponential(size=shape),
    "Lognormal": lambda shape: RNG.lognormal(size=shape) / np.sqrt(np.e * (np.e - 1)),
    "Flat Likert": partial(likert, norm.ppf([0.2, 0.4, 0.6, 0.8])),
    "Skewed Likert": partial(likert, norm.ppf([0.05, 0.15, 0.3, 0.6])),
}
ONE_SAMPLE = [(2, [40]), (4, [20]), (4, [80]), (10, [50]), (10, [200])]
EXTREMES = [(1, 5), (1, 20), (2, 10), (3, 15), (3, 60), (20, 100), (20, 400)]
GROUPS = [(2, [12] * 8), (4, [20] * 3), (5, [15, 90]), (10, [14] * 3), (10, [100] * 2)]
SETS = 1000


def rates(test, groups, assumptions=("auto", "gaussian")):
    """Under each assumption, among the data sets that are not singular."""
    ranks = [covara.linalg.rank(covara.Moments.from_data(rows).cov) for rows in groups]
    regular = np.min(ranks, axis=0) == groups[0].shape[-1]
    groups = [rows[regular] for rows in groups]
    first, *others = [rejected(test(*groups, assume=a, draws=199).pvalue) for a in assumptions]
    return first + "".join(f" ({other})" for other in others)


def print_table(title, header, rows):
    print(f"\n| {title} | {' | '.join(header)} |\n|{'---|' * (len(header) + 1)}")
    for name, cells in rows:
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def simulated_data():
    for name, (test, count) in COVARIANCE_TESTS.items():
        shapes = GROUPS if count > 1 else ONE_SAMPLE
        header = [f"p = {p}, n = {' + '.join(map(str, sizes))}" for p, sizes in shapes]
        rows = [
            (law, [rates(test, [draw((SETS, n, p)) for n in sizes]) for p, sizes in shapes])
            for law, draw in LAWS.items()
        ]
        print_table(name, header, rows)


def extremes():
    """The default tests of one covariance, for the fewest and the most variables."""
    for name in "stated covariance", "sphericity":
        test, shapes = COVARIANCE_TESTS[name][0], EXTREMES[2 * (name == "sphericity") :]
        rows = [
            (law, [rates(test, [draw((SETS, n, p))], ["auto"]) for p, n in shapes])
            for law, draw in LAWS.items()
        ]
        print_table(name, [f"p = {p}, n = {n}" for p, n in shapes], rows)


def real_populations():
    arrests = Path(__file__).parents[1] / "tests/data/USArrests.csv"
    return {
        "Iris": datasets.load_iris().data,
        "US arrests": np.loadtxt(arrests, delimiter=",", skiprows=1, usecols=range(-4, 0)),
        "Wine": datasets.load_wine().data[:, :6],
        "Breast cancer": datasets.load_breast_cancer().data[:, :6],
    }


def real_data():
    """Samples with replacement from real rows, which are first whitened so that each null holds."""
    rows = []
    for name, x in real_populations().items():
        p, moments = x.shape[1], covara.Moments.from_data(x)
        white = (x - moments.mean) / x.std(axis=0) @ covara.linalg.power(moments.correlation, -0.5)
        cells = [
            rates(test, RNG.choice(white, (count, SETS, 20 * p)))
            for test, count in COVARIANCE_TESTS.values()
        ]
        rows.append((f"{name}, p = {p}", cells))
    print_table("Real rows", list(COVARIANCE_TESTS), rows)


def power():
    """For 80 rows of 4 variables: one spread is 1.5, or for independence one correlation is 0.4."""
    wider, linked = np.diag([1.5, 1, 1, 1]), np.eye(4)
    linked[:2, 1] = 0.4, np.sqrt(1 - 0.4**2)

    def cell(draw, name, test, count):
        groups = draw((count, SETS, 80, 4))
        groups[0] = groups[0] @ (linked if name == "independence" else wider)
        return rates(test, groups, ["auto"])

    rows = [
        (law, [cell(draw, name, *test) for name, test in COVARIANCE_TESTS.items()])
        for law, draw in LAWS.items()
    ]
    print_table("Power", list(COVARIANCE_TESTS), rows)


def elliptical():
    shapes = [(4, 20), (4, 100), (4, 500), (10, 100)]

    def cell(test, count, p, n):
        return rates(test, LAWS["t(8)"]((count, 4 * SETS, n, p)), ["elliptical"])

    rows = [(name, [cell(*t, *shape) for shape in shapes]) for name, t in COVARIANCE_TESTS.items()]
    print_table("Elliptical", [f"p = {p}, n = {n}" for p, n in shapes], rows)


def resampled_from(population, shape):
    return RNG.choice(population, shape[:-1])


def unequal_means():
    """Groups of 15, 30 and 60 rows with one mean, the first with 1.5 times the others' spread."""
    laws = [(name, p, LAWS[name]) for name in list(LAWS)[:4] for p in (4, 8)]
    laws += [(k, x.shape[1], partial(resampled_from, x)) for k, x in real_populations().items()]
    ways = {
        "Wilks, exact": {},
        "Johansen's F": {"equal_cov": False, "method": "approximation"},
        "Permutation": {"method": "permutation"},
        "`equal_cov=False`": {"equal_cov": False},
    }
    rows = []
    for name, p, draw in laws:
        x = draw((2 * SETS, 105, p))
        x -= x.mean(axis=(0, 1))
        x[:, :15] *= 1.5
        test = partial(covara.manova, *np.split(x, [15, 45], axis=1), draws=199, rng=RNG)
        rows.append((f"{name}, p = {p}", [rejected(test(**way).pvalue) for way in ways.values()]))
    print_table("MANOVA", list(ways), rows)


def two_wide_groups():
    """The largest t of 200 variables, of which some are spread 3 times as wide in group one."""
    designs = [(20, 20, 0), (20, 20, 200), (12, 38, 0), (12, 38, 100), (12, 38, 200)]

    def cell(draw, n, m, wider):
        x = draw((SETS, n + m, 200))
        x -= x.mean()
        x[:, :n, :wider] *= 3
        return rejected(covara.max_mean_test(x, by=np.arange(n + m) >= n, draws=99, rng=RNG).pvalue)

    laws = "Gaussian", "Exponential", "Skewed Likert"
    rows = [(law, [cell(LAWS[law], *design) for design in designs]) for law in laws]
    print_table("Largest t", [f"{n} + {m} rows, {wider} wider" for n, m, wider in designs], rows)


def correlations():
    """Permutation tests of the first pair of four variables, and in brackets Student's t."""

    def cell(draw, test, n):
        x = draw((SETS, n, 4))
        found = test(x, method="permutation", draws=199, rng=RNG), test(x)
        return "{} ({})".format(*(rejected(result.pvalue[:, 0, 1]) for result in found))

    tests = {
        "Correlation": covara.correlation_test,
        "Partial": partial(covara.partial_correlation_test, given=[2, 3]),
    }
    rows = [
        (law, [cell(LAWS[law], test, n) for test in tests.values() for n in (12, 100)])
        for law in ("Gaussian", "t(8)", "Lognormal")
    ]
    print_table("Pairs", [f"{name}, n = {n}" for name in tests for n in (12, 100)], rows)


if __name__ == "__main__":
    of_covariances = simulated_data, extremes, real_data, power, elliptical
    permuted = unequal_means, two_wide_groups, correlations
    tables = {f.__name__: f for f in (approximate_tests, *permuted, *of_covariances)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"some of {', '.join(tables)}")
    for name in parser.parse_args().tables or tables:
        tables[name]()
