"""Eigendecompositions and perturbation against NumPy."""

from typing import Any

import numpy as np

import covara
from covara import linalg, spectral
from harness import Contest, benchmark, close, covariances, same_law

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
