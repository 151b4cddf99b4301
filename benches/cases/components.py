"""Principal components against scikit-learn, and canonical correlations against statsmodels."""

from functools import partial
from typing import Any

import numpy as np

from covara import spectral
from harness import Contest, benchmark, close


def factor_data(n: int, p: int, rank: int = 5) -> Any:
    """A few strong factors in unit noise, around means of a few standard deviations."""
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((rank, p)) * np.geomspace(1, 0.3, rank)[:, None]
    return rng.standard_normal((n, rank)) @ loadings + rng.standard_normal((n, p)) + 3


def against_scikit_learn(x: Any, k: int | None, solvers: list[str]) -> Contest:
    """The peers are those of the `solvers` that give the same components to eight digits."""
    from sklearn.decomposition import PCA

    def agree(ours: Any, theirs: Any) -> None:
        close(theirs.explained_variance_[: ours.k] / ours.values, np.ones(ours.k))
        close(ours.vectors.T[:5], theirs.components_[:5])

    def fit(solver: str) -> Any:
        return PCA(k, svd_solver=solver, random_state=0).fit(x)

    ours, peers = partial(spectral.pca, x, k), {}
    for solver in solvers:
        try:
            agree(ours(), fit(solver))
        except AssertionError:
            continue
        peers[solver] = partial(fit, solver)
    return Contest(ours, peers, agree)


@benchmark("pca, tall", [4, 10, 30, 100, 300, 1000], {2000: 1.5})
def tall(p: int) -> Contest:
    return against_scikit_learn(
        factor_data(max(2_000_000 // p, 5 * p), p), None, ["covariance_eigh"]
    )


@benchmark("pca, tall, offset 1e6", [10, 100], {2000: 1.5})
def offset(p: int) -> Contest:
    x = factor_data(2_000_000 // p, p) + 1e6
    return against_scikit_learn(x, None, ["covariance_eigh", "full"])


@benchmark("pca, tall, first 5", [600, 1500], {2000: 1.5})
def tall_leading(p: int) -> Contest:
    return against_scikit_learn(
        factor_data(4000, p), 5, ["covariance_eigh", "arpack", "randomized"]
    )


@benchmark("pca, wide", [20, 100, 500], {2000: 1.5})
def wide(n: int) -> Contest:
    return against_scikit_learn(factor_data(n, 1_000_000 // n), None, ["full"])


@benchmark("pca, wide, first 5", [50, 300, 1000], {2000: 1.5})
def wide_leading(n: int) -> Contest:
    return against_scikit_learn(factor_data(n, 5_000_000 // n), 5, ["arpack", "randomized"])


def against_statsmodels(n: int, p: int) -> Contest:
    from statsmodels.multivariate.cancorr import CanCorr

    x, y = map(np.ascontiguousarray, np.hsplit(factor_data(n, 2 * p), 2))

    def agree(ours: Any, theirs: Any) -> None:
        close(ours.correlations, theirs.cancorr)
        close(abs(ours.x_weights), abs(theirs.x_cancoef) * np.sqrt(n - 1), 1e-6)

    return Contest(lambda: spectral.cca(x, y), {"statsmodels": lambda: CanCorr(y, x)}, agree)


@benchmark("cca, 20 p rows", [3, 10, 30, 100, 300], {2000: 2})
def cca(p: int) -> Contest:
    return against_statsmodels(20 * p, p)


@benchmark("cca, 20,000 rows", [3, 30], {2000: 2})
def long_cca(p: int) -> Contest:
    return against_statsmodels(20_000, p)
