"""Whole permutation tests, against vectorised NumPy with the same reductions."""

import numpy as np

import covara
from harness import Contest, benchmark, normal, workload

#: NumPy is fastest with batches that stay in cache.
BATCH = 200
N, GROUPS = 150, 3
LABELS = np.arange(N) // (N // GROUPS)


def rows(p, n=N):
    return normal(n, p, seed=p)


def whitened(x):
    return np.linalg.qr(x - x.mean(0))[0]


def contest(ours, statistic, draws, n=N, batch=BATCH):
    """`statistic()` gives a function of a batch of orders of the rows."""
    rng, draws = np.random.default_rng(0), max(workload(draws), batch)

    def numpy():
        function, orders = statistic(), np.broadcast_to(np.arange(n), (batch, n))
        observed = function(orders[:1])
        batches = (function(rng.permuted(orders, axis=1)) for _ in range(draws // batch))
        return sum((values >= observed).sum(0) for values in batches) / draws

    def agree(ours, theirs):
        assert np.abs(ours - theirs).max() < 4 / draws**0.5

    return Contest(lambda: ours(method="permutation", draws=draws), {"NumPy": numpy}, agree, draws)


@benchmark("permutation MANOVA, Wilks", [3, 5, 13], {13: 8})
def wilks(p):
    x, members = rows(p), np.eye(GROUPS)[:, LABELS] / np.sqrt(N // GROUPS)

    def statistic():
        white = whitened(x)

        def function(orders):
            effects = members @ white.take(orders, axis=0)
            return -np.linalg.det(np.eye(GROUPS) - effects @ effects.mT)

        return function

    def ours(**options):
        return covara.manova(x, by=LABELS, statistic="wilks", **options).pvalue

    return contest(ours, statistic, 10**5)


@benchmark("permutation MANOVA, studentized", [3, 5, 13], {13: 8})
def wald(p):
    x, n = rows(p), N // GROUPS

    def function(orders):
        groups = x.take(orders, axis=0).reshape(-1, GROUPS, n, p)
        means = (np.ones(n) / n @ groups)[..., None]
        weights = np.linalg.inv(groups.mT @ groups - n * means * means.mT)
        weighted = weights @ means
        total = weighted.sum(1)
        common = total * np.linalg.solve(weights.sum(1), total)
        return (weighted * means).sum((1, 2, 3)) - common.sum((1, 2))

    def ours(**options):
        return covara.manova(x, by=LABELS, **options).pvalue

    return contest(ours, lambda: function, 10**5)


@benchmark("permutation tests of correlations", [2, 5, 13], {13: 2})
def correlations(p):
    x, pairs = rows(p), np.triu_indices(p, 1)

    def statistic():
        z = (x - x.mean(0)) / x.std(0)
        squares = z * z

        def function(orders):
            r = (z.T @ z.take(orders, axis=0))[:, *pairs] ** 2 / N**2
            fourth = (squares.T @ squares.take(orders, axis=0))[:, *pairs]
            return r * (1 + 2 * r) / ((1 - r) * fourth)

        return function

    def ours(**options):
        return covara.correlation_test(x, **options).pvalue[pairs]

    return contest(ours, statistic, 20_000)


@benchmark("permutation test of the largest t", [100, 5000], {5000: 2})
def largest_t(p):
    x, first = rows(p, 60), np.arange(60) < 30

    def statistic():
        powers = np.hstack([x, x * x]) / 30
        total = powers.sum(0)

        def function(orders):
            one = first.astype(float)[orders] @ powers
            other = total - one
            u, v = (both[:, p:] - both[:, :p] ** 2 for both in (one, other))
            variance = u + v
            df = 29 * variance**2 / (u * u + v * v)
            squares = 29 * (one[:, :p] - other[:, :p]) ** 2 / variance
            return ((df - 0.5) * np.log1p(squares / df)).max(1)

        return function

    def ours(**options):
        return covara.max_mean_test(x, by=~first, **options).pvalue

    return contest(ours, statistic, 2000, n=60, batch=max(20_000 // p, 8))
