"""Principal components against scikit-learn and NumPy."""

from functools import partial
from typing import Any

import numpy as np

from covara import spectral
from covara._bench._timer import Disagreement
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one


def factor_data(n: int, p: int, rank: int = 5) -> Any:
    """A few strong factors in unit noise, around means of a few standard deviations."""
    rng = np.random.default_rng(0)
    loadings = rng.standard_normal((rank, p)) * np.geomspace(1, 0.3, rank)[:, None]
    return rng.standard_normal((n, rank)) @ loadings + rng.standard_normal((n, p)) + 3


def against_scikit_learn(x: Any, k: int | None, solvers: list[str]) -> Contest:
    """The peers are those of the `solvers` that give the same components to eight digits.

    scikit-learn computes float32 in float32, so there two digits are enough.
    """
    from sklearn.decomposition import PCA

    tolerance = 1e-2 if np.asarray(x).dtype == np.float32 else 1e-8

    def agree(ours: Any, theirs: Any) -> None:
        close(theirs.explained_variance_[: ours.k] / ours.values, np.ones(ours.k), tolerance)
        close(ours.vectors.T[:5], theirs.components_[:5], tolerance)

    def fit(solver: str) -> Any:
        return PCA(k, svd_solver=solver, random_state=0).fit(x)

    ours, peers = partial(spectral.pca, x, k), {}
    for solver in solvers:
        try:
            agree(ours(), fit(solver))
        except Disagreement:
            continue
        peers[f"scikit-learn {solver}"] = partial(fit, solver)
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


@benchmark("pca, tall, first 5", [600, 1500], {2000: 1.5}, tiny=40)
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


def as_frame(x: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(x).add_prefix("x")


def noise(p: int) -> Any:
    return np.random.default_rng(0).standard_normal((4000, p))


def graded(p: int) -> Any:
    """Variances over fourteen decades, along no variable's axis."""
    rotation = np.linalg.qr(noise(p)[:p])[0]
    return noise(p) * np.geomspace(1, 1e-7, p) @ rotation


@benchmark("pca, noise, first 5", [600], {2000: 1.5}, tiny=40)
def leading_noise(p: int) -> Contest:
    return against_scikit_learn(noise(p), 5, ["covariance_eigh", "arpack"])


@benchmark("pca, graded", [30, 300], {2000: 1.5})
def widely_graded(p: int) -> Contest:
    return against_scikit_learn(graded(p), None, ["covariance_eigh", "full"])


def register_layout(name: str, convert: Any) -> None:
    @benchmark(f"pca, tall, {name}", [11, 130], AT_LEAST_EVEN)
    def tall(p: int) -> Contest:
        x = convert(factor_data(1_000_000 // p, p))
        return against_scikit_learn(x, None, ["covariance_eigh"])

    @benchmark(f"pca, wide, first 5, {name}", [200], AT_LEAST_EVEN)
    def wide(n: int) -> Contest:
        x = convert(factor_data(n, 1_000_000 // n))
        return against_scikit_learn(x, 5, ["arpack", "randomized"])


for name, convert in (LAYOUTS | {"frame": as_frame}).items():
    register_layout(name, convert)


def numpy_pca(x: Any, standardize: bool = False) -> Any:
    """The eigenvalues, their shares and the vectors, with a check that the data is finite."""
    centred = x - x.mean(axis=-2, keepdims=True)
    cov = centred.mT @ centred / (x.shape[-2] - 1)
    if standardize:
        scales = np.sqrt(cov.diagonal(0, -2, -1))
        cov = cov / scales[..., None] / scales[..., None, :]
    values, vectors = np.linalg.eigh(np.asarray_chkfinite(cov))
    values = values[..., ::-1]
    return values, values / values.sum(axis=-1, keepdims=True), vectors[..., ::-1]


def numpy_svd(x: Any) -> Any:
    centred = np.asarray_chkfinite(x - x.mean(axis=-2, keepdims=True))
    vectors, roots, _ = np.linalg.svd(centred.mT, full_matrices=False)
    values = roots**2 / (x.shape[-2] - 1)
    return values, values / values.sum(axis=-1, keepdims=True), vectors


def tables(count: int, n: int, p: int) -> Any:
    """A stack of `count` samples, or for 1 a sample that stands alone."""
    return factor_data(count * n, p).reshape((count, n, p)[count == 1 :])


def register_tables(name: str, sizes: list[int], shape: Any, standardize: bool = False) -> None:
    @benchmark(f"pca, {name}", sizes, AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        count, n = shape(p)
        x = tables(count, n, p)

        def agree(ours: Any, theirs: Any) -> None:
            close((ours.values, ours.explained), tuple(part[..., : ours.k] for part in theirs[:2]))

        peers = {"NumPy": partial(numpy_pca, x, standardize)}
        if n < p:
            peers["NumPy's SVD"] = partial(numpy_svd, x)
        return Contest(partial(spectral.pca, x, standardize=standardize), peers, agree, count)


register_tables("150 rows", [4, 13, 45], lambda p: (1, 150))
register_tables("150 rows, standardized", [4, 45], lambda p: (1, 150), standardize=True)
register_tables("tall, standardized", [130], lambda p: (1, 8000), standardize=True)
register_tables("stack of 3", [5], lambda p: (3, 50))
register_tables("stack of 9", [23], lambda p: (9, 100))
register_tables("long stack", [3, 11, 45], lambda p: (30_000 // p**2, 4 * p))
register_tables("long stack, 8 rows", [11, 45], lambda p: (200, 8))
register_tables("20 rows", [31, 33, 200], lambda p: (1, 20))


def proportions(count: int, p: int) -> Contest:
    """Rows that sum to 1 leave a component without variance, which only the rows can show."""
    x = np.abs(tables(count, 10 * p, p))
    x /= x.sum(axis=-1, keepdims=True)
    peers = {"NumPy's SVD": partial(numpy_svd, x)}
    return Contest(lambda: spectral.pca(x).values, peers, lambda a, b: close(a, b[0]), count)


benchmark("pca, singular", [5, 45], AT_LEAST_EVEN)(partial(proportions, 1))
benchmark("pca, singular, long stack", [5], AT_LEAST_EVEN)(partial(proportions, 500))


@benchmark("pca, two threads", [500], AT_LEAST_EVEN)
def threaded(p: int) -> Contest:
    x = noise(p)
    return two_threads_against_one(lambda: spectral.pca(x).values, 1)


@benchmark("pca, ten times as wide", [50], IN_PROPORTION)
def wider(n: int) -> Contest:
    return against_repeats(*(partial(spectral.pca, factor_data(n, p)) for p in (50_000, 5000)))


@benchmark("sparse_pca", [10, 100, 500], AT_LEAST_EVEN)
def sparse(p: int) -> Contest:
    """scikit-learn's SparsePCA solves another problem, so NumPy takes the same steps as we do."""
    x = factor_data(200, p)

    def climb(cov: Any, u: Any) -> tuple[float, Any]:
        while True:
            slope = 2 * cov @ u
            last, u = u, slope - slope.clip(-1, 1)
            u /= np.linalg.norm(u)
            if np.linalg.norm(u - last) <= 1e-12:
                return u @ cov @ u - np.abs(u).sum(), u

    def numpy() -> Any:
        cov, found = np.cov(x.T), []
        for _ in range(3):
            starts = np.linalg.eigh(cov)[1][:, -1], np.eye(1, p, cov.diagonal().argmax())[0]
            found.append(u := max((climb(cov, u) for u in starts), key=lambda end: end[0])[1])
            image = cov @ u - (u @ cov @ u) / 2 * u
            cov -= np.outer(u, image) + np.outer(image, u)
        return np.transpose(found)

    def agree(ours: Any, theirs: Any) -> None:
        close(abs(ours.vectors), abs(theirs))

    return Contest(partial(spectral.sparse_pca, x, 3, 1.0), {"NumPy": numpy}, agree)
