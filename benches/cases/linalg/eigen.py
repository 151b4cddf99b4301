"""Eigendecompositions, and what stands on them, against NumPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import covara
from covara import linalg, spectral
from covara._bench import _kernels
from covara._bench._kernels import (
    eigen_stack,
    numpy_perturbation,
    same_perturbation,
    same_up_to_signs,
)
from forms import in_every_form, long_stack
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, same_law, same_shape
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one

SIZES = [2, 3, 4, 5, 8, 9, 14, 20, 21, 40, 64, 65, 130, 300, 700, 2000]
TARGETS = {4: 10, 8: 6, 20: 4, 64: 2, 2000: 1}
KERNEL_TARGETS = {20: 9, 64: 2, 2000: 1}


benchmark("eigh", SIZES, KERNEL_TARGETS)(_kernels.eigh)


@benchmark("eigvalsh", SIZES, TARGETS)
def eigvalsh(p: int) -> Contest:
    a = eigen_stack(p)
    return Contest(
        lambda: linalg.eigvalsh(a), {"NumPy": lambda: np.linalg.eigvalsh(a)}, close, len(a)
    )


in_every_form("eigh", linalg.eigh, {"NumPy": np.linalg.eigh}, agree=same_up_to_signs)
in_every_form("eigvalsh", linalg.eigvalsh, {"NumPy": np.linalg.eigvalsh})


@benchmark("eigh, two threads", [10, 1000], AT_LEAST_EVEN)
def threaded(p: int) -> Contest:
    a = eigen_stack(p)
    return two_threads_against_one(partial(linalg.eigh, a), len(a))


@benchmark("eigh, twice the rows", [500], IN_PROPORTION)
def doubled(p: int) -> Contest:
    large, small = (partial(linalg.eigh, eigen_stack(rows)) for rows in (2 * p, p))
    return against_repeats(large, small, 8)


benchmark("perturbation", SIZES[:-1], KERNEL_TARGETS)(_kernels.perturbation)


def with_change(cov: Any) -> tuple[Any, Any]:
    return cov, cov + 0.01 * cov[:, ::-1, ::-1]


def singular(cov: Any) -> tuple[Any]:
    loadings = cov[..., : (cov.shape[-1] + 1) // 2]
    return (loadings @ loadings.mT,)


@benchmark("pinv, singular", [3, 8, 20, 300], AT_LEAST_EVEN)
def pinv(p: int) -> Contest:
    (cov,) = singular(eigen_stack(p))
    return Contest(partial(linalg.pinv, cov), {"NumPy": partial(numpy_pinv, cov)}, close, len(cov))


def numpy_function(transform: Callable[[Any], Any], cov: Any) -> Any:
    values, vectors = np.linalg.eigh(cov)
    return vectors * transform(values)[..., None, :] @ vectors.mT


def numpy_pinv(cov: Any) -> Any:
    return numpy_function(lambda v: 1 / np.where(v > 1e-13 * v[:, -1:], v, np.inf), cov)


def numpy_expansion(cov: Any, direction: Any) -> Any:
    values, vectors = np.linalg.eigh(cov)
    rotated = vectors.mT @ direction @ vectors
    gaps = values[:, None, :] - values[:, :, None]
    np.einsum("nii->ni", gaps)[...] = np.inf
    coordinates = rotated / gaps
    return np.einsum("nij,nij->nj", rotated, coordinates), vectors @ coordinates


def same_expansion(ours: Any, theirs: Any) -> None:
    same_up_to_signs((ours.values2[:, ::-1], ours.vectors1[..., ::-1]), theirs)


def numpy_value_cov(cov: Any) -> Any:
    values = np.linalg.eigh(cov)[0][:, ::-1]
    return values[:, None] * values[..., None] * (3 * np.eye(cov.shape[-1]) + 0.5)


def in_mixed_units(cov: Any) -> tuple[Any]:
    units = np.random.default_rng(0).permutation(np.geomspace(1e-4, 1e4, cov.shape[-1]))
    return (cov * units * units[:, None],)


def root_by_jacobi(cov: Any) -> Any:
    """`eigh` loses the small eigenvalues of such matrices, and LAPACK's Jacobi SVD does not."""
    from scipy.linalg.lapack import dgejsv

    def root(factor: Any) -> Any:
        values, _, vectors, scales, *_ = dgejsv(factor.T, joba=0, jobu=3, jobv=0, jobr=0)
        return vectors * (values * scales[0] / scales[1]) @ vectors.T

    return np.array([root(factor) for factor in np.linalg.cholesky(cov)])


def same_in_each_unit(ours: Any, theirs: Any) -> None:
    scales = np.sqrt(np.einsum("nii->ni", theirs))
    close(*(root / scales[:, None] / scales[..., None] for root in (ours, theirs)))


def alone(cov: Any) -> tuple[Any]:
    return (cov,)


#: Ours, the peer, their arguments from a stack of covariances, and how the results must agree.
VERBS: dict[str, tuple[Any, Any, Any, Any]] = {
    "power": (lambda a: linalg.power(a, 0.5), partial(numpy_function, np.sqrt), alone, close),
    "power, mixed units": (
        lambda a: linalg.power(a, 0.5),
        root_by_jacobi,
        in_mixed_units,
        same_in_each_unit,
    ),
    "low_rank": (
        lambda a: linalg.low_rank(a, 1),
        partial(numpy_function, lambda v: v * (v == v[:, -1:])),
        alone,
        close,
    ),
    "projector": (
        linalg.projector,
        partial(numpy_function, lambda v: v > 1e-13 * v[:, -1:]),
        singular,
        close,
    ),
    "expansion": (spectral.expansion, numpy_expansion, with_change, same_expansion),
    "asymptotics": (
        lambda a: spectral.asymptotics(a, 0.5).value_cov,
        numpy_value_cov,
        alone,
        close,
    ),
}
SHORT_VERBS = VERBS | {
    "pinv, singular": (linalg.pinv, numpy_pinv, singular, close),
    "perturbation": (spectral.perturbation, numpy_perturbation, with_change, same_perturbation),
}


def register(name: str, sizes: list[int], count: int | None, verb: tuple[Any, ...]) -> None:
    ours, peer, arguments, agree = verb

    @benchmark(name, sizes, AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        given = arguments(covariances(count or 1, p) if count or p > 100 else long_stack(p))
        return Contest(
            partial(ours, *given), {"NumPy": partial(peer, *given)}, agree, len(given[0])
        )


for name, verb in VERBS.items():
    register(name, [3, 11, 45, 300], None, verb)
for name, verb in SHORT_VERBS.items():
    register(f"{name}, stack of 1", [3, 23], 1, verb)
    register(f"{name}, stack of 9", [11], 9, verb)


def some_matrices(p: int) -> Any:
    """A long stack of an even size, and one matrix of an odd size."""
    return covariances(1, p) if p % 2 else long_stack(p)


@benchmark("Perturbation.subspace", [4, 5, 20, 301], AT_LEAST_EVEN)
def subspace(p: int) -> Contest:
    pair, k = with_change(some_matrices(p)), p // 2
    moved = spectral.perturbation(*pair)
    frobenius = np.linalg.norm(pair[1] - pair[0], axis=(1, 2))

    def numpy() -> Any:
        outside = moved.vectors[..., k:].mT @ moved.perturbed_vectors[..., :k]
        size = 2 * np.minimum(k**0.5 * moved.value_bound, frobenius)
        gap = moved.values[:, k - 1] - moved.values[:, k]
        return np.sqrt(np.einsum("nij,nij->n", outside, outside)), size / gap

    return Contest(partial(moved.subspace, k), {"NumPy": numpy}, close, len(frobenius))


@benchmark("Asymptotics.vector_cov", [4, 5, 20, 301], AT_LEAST_EVEN)
def vector_cov(p: int) -> Contest:
    limits = spectral.asymptotics(some_matrices(p))

    def numpy() -> Any:
        own, others = limits.values[:, :1], limits.values[:, 1:]
        scaled = limits.vectors[..., 1:] * (np.sqrt(own * others) / (own - others))[:, None]
        return scaled @ scaled.mT

    return Contest(partial(limits.vector_cov, 0), {"NumPy": numpy}, close, len(limits.values))


def numpy_spectra(draws: Any, reference: Any) -> Any:
    values, vectors = np.linalg.eigh(draws)
    vectors *= np.sign(np.einsum("nij,ij->nj", vectors, reference))[:, None]
    return values[:, ::-1], vectors[..., ::-1]


def sample_spectrum(p: int, count: int) -> Contest:
    cov, df = covariances(1, p)[0], max(50, 2 * p)
    source, wishart = spectral.SampleSpectrum(cov, df), covara.Wishart(df, cov / df)

    def agree(ours: Any, theirs: Any) -> None:
        (same_law if count > 100 else same_shape)(ours[0][:, 0], theirs[0][:, 0])

    def numpy() -> Any:
        return numpy_spectra(wishart.rvs(count), source.vectors[:, ::-1])

    return Contest(partial(source.rvs, count), {"our draws, NumPy's eigh": numpy}, agree, count)


benchmark("SampleSpectrum.rvs", [3, 8, 20, 67, 300], TARGETS)(
    lambda p: sample_spectrum(p, 200_000 // p**2)
)
benchmark("SampleSpectrum.rvs, one draw", [3, 23, 101], AT_LEAST_EVEN)(
    lambda p: sample_spectrum(p, 1)
)
