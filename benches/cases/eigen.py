"""Eigendecompositions and perturbation against NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

import covara
from covara import linalg, spectral
from forms import in_every_form, long_stack
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, same_law

SIZES = [2, 3, 4, 5, 8, 9, 14, 20, 21, 40, 64, 65, 130, 300, 700, 2000]
TARGETS = {4: 10, 8: 6, 20: 4, 64: 2, 2000: 1}


def matrices(p: int, seed: int = 0) -> Any:
    return covariances(max(64, 100_000 // p**2) if p <= 64 else 1, p, seed)


def same_up_to_signs(ours: Any, theirs: Any) -> None:
    close(tuple(map(np.abs, ours)), tuple(map(np.abs, theirs)), 1e-6)


@benchmark("eigh", SIZES, TARGETS)
def eigh(p: int) -> Contest:
    a = matrices(p)
    return Contest(
        lambda: linalg.eigh(a), {"NumPy": lambda: np.linalg.eigh(a)}, same_up_to_signs, len(a)
    )


@benchmark("eigvalsh", SIZES, TARGETS)
def eigvalsh(p: int) -> Contest:
    a = matrices(p)
    return Contest(
        lambda: linalg.eigvalsh(a), {"NumPy": lambda: np.linalg.eigvalsh(a)}, close, len(a)
    )


@benchmark("perturbation", SIZES[:-1], TARGETS)
def perturbation(p: int) -> Contest:
    cov = matrices(p)
    perturbed = cov + 0.01 * matrices(p, seed=1)

    def numpy() -> Any:
        values, vectors = np.linalg.eigh(cov)
        moved = np.linalg.eigh(perturbed)[1]
        moved *= np.sign(np.einsum("nij,nij->nj", vectors, moved))[:, None]
        norm = np.abs(np.linalg.eigvalsh(perturbed - cov)).max(1, keepdims=True)
        gaps = np.diff(values, prepend=-np.inf, append=np.inf)
        bound = np.sqrt(8) * norm / np.minimum(gaps[:, 1:], gaps[:, :-1])
        return np.linalg.norm(moved - vectors, axis=1)[:, ::-1], bound[:, ::-1]

    def agree(ours: Any, theirs: Any) -> None:
        close((ours.vector_error, ours.vector_bound), theirs, 1e-6)

    return Contest(lambda: spectral.perturbation(cov, perturbed), {"NumPy": numpy}, agree, len(cov))


@benchmark("pinv, singular", [3, 8, 20, 300], {2000: 1})
def pinv(p: int) -> Contest:
    loadings = matrices(p)[..., : (p + 1) // 2]
    cov = loadings @ loadings.mT
    peers = {"NumPy": lambda: np.linalg.pinv(cov, rtol=1e-13, hermitian=True)}
    return Contest(lambda: linalg.pinv(cov), peers, close, len(cov))


@benchmark("SampleSpectrum.rvs", [3, 8, 20], TARGETS)
def sample_spectrum(p: int) -> Contest:
    cov, count = matrices(p)[0], 200_000 // p**2
    source, wishart = spectral.SampleSpectrum(cov, 50), covara.Wishart(50, cov / 50)

    def numpy() -> Any:
        values, vectors = np.linalg.eigh(wishart.rvs(count))
        vectors *= np.sign(np.einsum("nij,ij->nj", vectors, source.vectors[:, ::-1]))[:, None]
        return values[:, ::-1], vectors[..., ::-1]

    def agree(ours: Any, theirs: Any) -> None:
        same_law(ours[0][:, 0], theirs[0][:, 0])

    return Contest(lambda: source.rvs(count), {"our draws, NumPy's eigh": numpy}, agree, count)


in_every_form("eigvalsh", linalg.eigvalsh, {"NumPy": np.linalg.eigvalsh})


def numpy_function(cov: Any, transform: Callable[[Any], Any]) -> Any:
    values, vectors = np.linalg.eigh(cov)
    return vectors * transform(values)[..., None, :] @ vectors.mT


def numpy_expansion(cov: Any, direction: Any) -> Any:
    values, vectors = np.linalg.eigh(cov)
    rotated = vectors.mT @ direction @ vectors
    gaps = values[:, None, :] - values[:, :, None]
    np.einsum("nii->ni", gaps)[...] = np.inf
    coordinates = rotated / gaps
    return np.einsum("nij,nij->nj", rotated, coordinates)[:, ::-1], np.abs(vectors @ coordinates)[
        ..., ::-1
    ]


def our_expansion(cov: Any) -> Any:
    taylor = spectral.expansion(cov, cov[:, ::-1, ::-1])
    return taylor.values2, np.abs(taylor.vectors1)


def register_spectral(name: str, ours: Callable[[Any], Any], peer: Callable[[Any], Any]) -> None:
    @benchmark(name, [3, 11, 45, 300], AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        a = long_stack(p) if p < 100 else covariances(1, p)
        return Contest(
            lambda: ours(a), {"NumPy": lambda: peer(a)}, lambda *pair: close(*pair, 1e-6), len(a)
        )


register_spectral("power", lambda a: linalg.power(a, 0.5), lambda a: numpy_function(a, np.sqrt))
register_spectral(
    "low_rank",
    lambda a: linalg.low_rank(a, 1),
    lambda a: numpy_function(a, lambda v: v * (v == v[:, -1:])),
)
register_spectral("expansion", our_expansion, lambda a: numpy_expansion(a, a[:, ::-1, ::-1]))
