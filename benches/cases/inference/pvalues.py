"""Each test with its p-value, on data of every form, against NumPy and `scipy.special`.

The peers use the textbook's χ² or F, so only the statistics are compared where ours are exact.
"""

import functools

import numpy as np
from scipy import special, stats

import covara
from cases.inference.tests import (
    bartlett,
    box,
    hotelling,
    known_covariance,
    long_frame,
    mauchly,
    moments,
    student,
    wilks,
)
from cases.nulls.samplers import trace
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close, differ_by_less_than, library, normal
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one

multitest = library("statsmodels.stats.multitest")
pd = library("pandas")

RNG = np.random.default_rng(0)


def solved(matrices, vectors):
    return np.vecdot(vectors, np.linalg.solve(matrices, vectors[..., None])[..., 0])


def with_f(t2, p, df):
    return t2, special.fdtrc(p, df - p + 1, t2 * (df - p + 1) / (df * p))


def with_chi2(statistic, scale=lambda n: 1, constraints=lambda p: p * (p + 1) / 2):
    def peer(*samples):
        value, (n, p) = statistic(*samples), samples[0].shape[-2:]
        return value, special.chdtrc(constraints(p), scale(n * len(samples)) * value)

    return peer


def one_mean(x):
    return with_f(hotelling(x), x.shape[-1], x.shape[-2] - 1)


def behrens_fisher(x, y):
    (a, first), (b, second), (n, p) = moments(x), moments(y), x.shape[-2:]
    inverse = np.linalg.inv(first + second)
    share, t2 = inverse @ first, n * (n - 1) * np.vecdot(a - b, np.matvec(inverse, a - b))
    trace, square = np.einsum("...ii", share), np.einsum("...ij,...ji", share, share)
    spread = 2 * square + trace**2 + p - 2 * trace + (p - trace) ** 2
    return with_f(t2, p, (p + p * p) * (n - 1) / spread)


def roy(*samples):
    means, scatters = zip(*map(moments, samples), strict=True)
    gaps, (n, p) = np.stack(means, axis=-2), samples[0].shape[-2:]
    gaps -= (sum(means) / len(means))[..., None, :]
    root = n * np.linalg.eigvalsh(gaps @ np.linalg.solve(sum(scatters), gaps.mT))[..., -1]
    return root, special.fdtrc(p, 3 * n - p - 1, root * (3 * n - p - 1) / p)


def with_student(t, df):
    rows, columns = np.triu_indices(t.shape[-1], 1)
    pvalues = np.full(t.shape, np.nan)
    pairs = 2 * special.stdtr(df, -np.abs(t[..., rows, columns]))
    pvalues[..., rows, columns] = pvalues[..., columns, rows] = pairs
    return t, pvalues


def partial(x):
    inverse, (n, p) = np.linalg.inv(moments(x)[1]), x.shape[-2:]
    scale = np.einsum("...ii->...i", inverse) ** -0.5
    r = inverse * -scale[..., None] * scale[..., None, :]
    r.reshape(-1, p * p)[:, :: p + 1] = np.nan
    return with_student(r * np.sqrt((n - p) / (1 - r * r)), n - p)


def elliptical(x):
    (mean, scatter), (n, p) = moments(x), x.shape[-2:]
    centered = x - mean[..., None, :]
    distances = np.vecdot(centered @ np.linalg.inv(scatter), centered)
    excess = n * np.vecdot(distances, distances) / (p * (p + 2))
    value = p * np.log(np.einsum("...ii", scatter) / p) - np.linalg.slogdet(scatter)[1]
    return value, special.chdtrc(p * (p + 1) / 2 - 1, n * value / excess)


#: Our test, its peer and its number of samples.
TESTS = {
    "mean": (covara.mean_test, one_mean, 1),
    "paired": (
        lambda x, y: covara.two_sample_mean_test(x, y, paired=True),
        lambda x, y: one_mean(x - y),
        2,
    ),
    "Behrens-Fisher": (covara.two_sample_mean_test, behrens_fisher, 2),
    "Wilks": (covara.manova, with_chi2(wilks, float, lambda p: 2 * p), 3),
    "Roy": (lambda *samples: covara.manova(*samples, statistic="roy"), roy, 3),
    "covariance": (
        lambda x: covara.covariance_test(x, np.eye(x.shape[-1]), assume="gaussian"),
        with_chi2(known_covariance),
        1,
    ),
    "sphericity": (
        functools.partial(covara.sphericity_test, assume="gaussian"),
        with_chi2(mauchly, float),
        1,
    ),
    "elliptical": (lambda x: covara.sphericity_test(x, assume="elliptical"), elliptical, 1),
    "box m": (
        functools.partial(covara.equal_covariance_test, assume="gaussian"),
        with_chi2(box),
        3,
    ),
    "independence": (
        functools.partial(covara.independence_test, assume="gaussian"),
        with_chi2(bartlett, float),
        1,
    ),
    "correlation": (
        covara.correlation_test,
        lambda x: with_student(student(x), x.shape[-2] - 2),
        1,
    ),
    "partial correlation": (covara.partial_correlation_test, partial, 1),
}
#: The sizes of each form, and the shape of its samples.
FORMS = {
    "one": ([3, 23, 301], lambda p: (2 * p + 9, p)),
    "tall": ([9], lambda p: (10**6 // p, p)),
    "stack of 3": ([7], lambda p: (3, 2 * p + 9, p)),
    "stack of 9": ([23], lambda p: (9, 2 * p + 9, p)),
    "long stack": ([3, 14], lambda p: (10**5 // p**2, 2 * p + 9, p)),
}


def outcome(result):
    return result.statistic, result.pvalue


def same_statistic(ours, theirs, tolerance=1e-8):
    close(np.nan_to_num(ours[0]), np.nan_to_num(theirs[0]), tolerance)


def register(name, form, sizes, shape, convert=np.asarray):
    test, peer, count = TESTS[name]

    @benchmark(f"p-value {name}, {form}", sizes, AT_LEAST_EVEN)
    def contest(p):
        samples = [convert(x) for x in normal(count, *shape(p))]
        tolerance = 1e-3 if samples[0].dtype == np.float32 else 1e-8
        return Contest(
            lambda: outcome(test(*samples)),
            {"NumPy": lambda: peer(*samples)},
            lambda *pair: same_statistic(*pair, tolerance),
        )


for name in TESTS:
    for form, (sizes, shape) in FORMS.items():
        register(name, form, sizes, shape)
for name in ["mean", "Wilks", "correlation"]:
    for layout, convert in LAYOUTS.items():
        register(name, f"tall {layout}", [9], FORMS["tall"][1], convert)
        register(name, f"long stack {layout}", [7], FORMS["long stack"][1], convert)


def by_group(name):
    test, peer, _ = TESTS[name]

    @benchmark(f"p-value {name}, frame by rows", [150, 300_000], AT_LEAST_EVEN)
    def contest(n):
        frame = long_frame(*normal(3, n // 3, 5)).sample(frac=1, random_state=0)

        def pandas():
            codes, labels = pd.factorize(frame["group"], sort=True)
            values = frame.drop(columns="group").to_numpy()
            return peer(*(values[codes == code] for code in range(len(labels))))

        return Contest(lambda: outcome(test(frame, by="group")), {"pandas": pandas}, same_statistic)


by_group("Wilks")
by_group("box m")


nearly = differ_by_less_than(0.05)


@benchmark("p-value Pillai, simulated", [4, 20], AT_LEAST_EVEN)
def pillai(p):
    samples, draws = normal(4, p + 5, p), 10**4
    statistic = covara.manova(*samples, statistic="pillai").statistic

    def numpy():
        return np.mean(trace(covara.nulls.Pillai(p, 4 * p + 16, 3), draws) >= statistic)

    return Contest(
        lambda: (
            covara.manova(
                *samples, statistic="pillai", method="simulation", draws=draws, rng=0
            ).pvalue
        ),
        {"NumPy": numpy},
        nearly,
    )


@benchmark("p-value Behrens-Fisher, bootstrap", [3, 14], AT_LEAST_EVEN)
def bootstrap(p):
    (x, y), draws, n = normal(2, 2 * p + 9, p), 10**4, 2 * p + 9

    def numpy():
        covs = [np.cov(z.T) / n for z in (x, y)]
        total = 0
        for cov in covs:
            factors = np.zeros((draws, p, p))
            factors[:, *np.tril_indices(p, -1)] = RNG.standard_normal((draws, p * (p - 1) // 2))
            factors[:, range(p), range(p)] = RNG.chisquare(n - 1 - np.arange(p), (draws, p)) ** 0.5
            factors = np.linalg.cholesky(cov / (n - 1)) @ factors
            total = total + factors @ factors.mT
        gaps = RNG.standard_normal((draws, p)) @ np.linalg.cholesky(sum(covs)).T
        return np.mean(solved(total, gaps) >= solved(sum(covs), x.mean(0) - y.mean(0)))

    return Contest(
        lambda: covara.two_sample_mean_test(x, y, method="simulation", draws=draws, rng=0).pvalue,
        {"NumPy": numpy},
        nearly,
    )


@benchmark("p-value largest t", [10, 300, 5000], AT_LEAST_EVEN)
def largest_t(p):
    x, draws, n = normal(40, p), 2000, 40

    def numpy():
        centered = x - x.mean(0)
        powers = np.hstack([centered, centered**2])
        observed, reaching = np.abs(x.mean(0) / x.std(0, ddof=1)).max() ** 2 * n, 0
        picks = RNG.integers(n, size=(draws, n)) + n * np.arange(draws)[:, None]
        counts = np.bincount(picks.ravel(), minlength=draws * n).reshape(draws, n).astype(float)
        for block in np.array_split(counts, max(draws * p // 50_000, 1)):
            sums = block @ powers
            share = (sums[:, :p] ** 2 / sums[:, p:]).max(axis=1)
            reaching += np.sum((n - 1) * share / (n - share) >= observed)
        return reaching / draws

    return Contest(
        lambda: covara.max_mean_test(x, draws=draws, rng=0).pvalue, {"NumPy": numpy}, nearly
    )


@benchmark("largest t, Bonferroni", [10, 50_000], AT_LEAST_EVEN)
def bonferroni(p):
    x = normal(40, p)

    def numpy():
        t = np.abs(x.mean(0) / x.std(0, ddof=1)).max() * 40**0.5
        return t, min(2 * p * special.stdtr(39, -t), 1)

    return Contest(
        lambda: outcome(covara.max_mean_test(x, method="approximation")), {"NumPy": numpy}, close
    )


@benchmark("two threads, largest t", [1000], AT_LEAST_EVEN)
def threaded_largest_t(p):
    x = normal(40, p)
    return two_threads_against_one(lambda: covara.max_mean_test(x, draws=10**4, rng=0).pvalue, 1)


def with_intervals(name, shape):
    @benchmark(f"mean intervals and region, {name}", [3, 23], AT_LEAST_EVEN)
    def contest(p):
        x = normal(*shape(p))

        def ours():
            result = covara.mean_test(x)
            return *result.intervals(), result.confidence_region().contains(0.1) + 1.0

        def numpy():
            (mean, scatter), n = moments(x), x.shape[-2]
            bound = special.fdtri(p, n - p, 0.95) * p / (n * (n - p))
            margin = np.sqrt(np.einsum("...ii->...i", scatter) * bound)
            return mean - margin, mean + margin, (solved(scatter, mean - 0.1) <= bound) + 1.0

        return Contest(ours, {"NumPy": numpy}, close)


with_intervals("one", FORMS["one"][1])
with_intervals("long stack", FORMS["long stack"][1])


@benchmark("correlation intervals", [3, 301], AT_LEAST_EVEN)
def fisher(p):
    x = normal(50, p)

    def numpy():
        r = np.corrcoef(x.T)
        np.fill_diagonal(r, np.nan)
        z, margin = np.arctanh(r), special.ndtri(0.975) / 47**0.5
        return np.tanh(z - margin), np.tanh(z + margin)

    return Contest(
        lambda: covara.correlation_test(x).intervals(),
        {"NumPy": numpy},
        lambda *pair: close(*map(np.nan_to_num, pair)),
    )


def adjusting(method, their_name, sizes):
    @benchmark(f"adjust_pvalues {method}", sizes, AT_LEAST_EVEN)
    def contest(count):
        p = RNG.random(count) ** 8
        peers = {
            "statsmodels": lambda: multitest.multipletests(p, method=their_name)[1],
            "SciPy": lambda: stats.false_discovery_control(p, method=method),
        }
        return Contest(lambda: covara.adjust_pvalues(p, method), peers, close)


adjusting("bh", "fdr_bh", [10, 10**6])
adjusting("by", "fdr_by", [3000])


@benchmark("manova, ten times the groups", [2000], IN_PROPORTION)
def many_groups(count):
    x, labels = normal(5 * count, 4), np.arange(5 * count) // 5
    return against_repeats(
        lambda: covara.manova(x, by=labels).pvalue,
        lambda: covara.manova(x[: count // 2], by=labels[: count // 2]).pvalue,
    )
