"""Checks of the Gaussian assumption."""

import numpy as np

import covara
from harness import Contest, benchmark, library, workload

covariance = library("sklearn.covariance")


def contaminated(n, p):
    x = np.random.default_rng(0).standard_normal((n, p))
    x[: n // 10] += 8
    return x


def outlier_contest(n, p):
    x = contaminated(n, p)

    def same_worst_rows(ours, theirs):
        assert set(ours.argsort()[-n // 10 :]) == set(theirs.argsort()[-n // 10 :])

    peers = {"scikit-learn": lambda: covariance.MinCovDet(random_state=0).fit(x).dist_}
    return Contest(lambda: covara.outliers(x).squared_distances, peers, same_worst_rows)


@benchmark("outliers, 5 variables", sizes=[200, 500, 5000], targets={5000: 20})
def _(n):
    return outlier_contest(n, 5)


@benchmark("outliers, 20 variables", sizes=[200, 500, 5000], targets={5000: 20})
def _(n):
    return outlier_contest(n, 20)


def pairwise_henze_zirkler(x):
    n, p = x.shape[-2:]
    z = np.linalg.qr(x - x.mean(axis=-2, keepdims=True))[0] * n**0.5
    square, lengths = (n * (2 * p + 1) / 4) ** (2 / (p + 4)) / 2, np.vecdot(z, z)
    halves = np.exp(-square / 2 * lengths)
    pairs = np.vecdot(halves, (np.exp(square * z @ z.mT) @ halves[..., None])[..., 0]) / n
    singles = np.exp(-square / (2 + 2 * square) * lengths).sum(axis=-1)
    return pairs - 2 * singles / (1 + square) ** (p / 2) + n / (1 + 2 * square) ** (p / 2)


@benchmark("normality_test, 5 variables", sizes=[30, 100], targets={100: 2})
def _(n):
    x, draws = np.random.default_rng(0).standard_normal((n, 5)), max(workload(2000), 200)

    def simulated():
        batches = np.random.default_rng(1).standard_normal((draws // 20, 20, n, 5))
        return np.mean([*map(pairwise_henze_zirkler, batches)] >= pairwise_henze_zirkler(x))

    def nearly(ours, theirs):
        assert abs(ours - theirs) < 3 / draws**0.5

    return Contest(
        lambda: covara.normality_test(x, draws=draws).pvalue, {"numpy": simulated}, nearly, draws
    )
