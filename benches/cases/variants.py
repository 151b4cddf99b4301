"""The kernels away from their best case: other layouts, short stacks and single calls."""

from collections.abc import Callable
from typing import Any

import numpy as np

from cases.linalg import numpy_regression, numpy_solve
from covara import linalg, spectral
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances


def numpy_function(cov: Any, transform: Callable[[Any], Any]) -> Any:
    values, vectors = np.linalg.eigh(cov)
    return vectors * transform(values)[..., None, :] @ vectors.mT


def first_row(cov: Any) -> Any:
    return cov[..., 0, :]


VERBS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    "precision": (linalg.precision, np.linalg.inv),
    "cholesky": (linalg.cholesky, np.linalg.cholesky),
    "solve": (lambda a: linalg.solve(a, first_row(a)), lambda a: numpy_solve(a, first_row(a))),
    "schur_complement": (
        lambda a: linalg.schur_complement(a, range(a.shape[-1] // 2)),
        lambda a: numpy_regression(a)[1],
    ),
    "eigvalsh": (linalg.eigvalsh, np.linalg.eigvalsh),
}


def long_stack(p: int) -> Any:
    return covariances(max(16, 200_000 // p**2), p)


INPUTS: dict[str, tuple[list[int], Callable[[int], Any]]] = {
    "Fortran": ([3, 11, 45], lambda p: np.asfortranarray(long_stack(p))),
    "float32": ([3, 11, 45], lambda p: long_stack(p).astype(np.float32)),
    "stack of 1": ([3, 11, 23, 45, 181], lambda p: covariances(1, p)),
    "stack of 3": ([3, 23, 67], lambda p: covariances(3, p)),
    "stack of 9": ([3, 23, 101], lambda p: covariances(9, p)),
}


def register(verb: str, form: str) -> None:
    (ours, peer), (sizes, make) = VERBS[verb], INPUTS[form]

    @benchmark(f"{verb}, {form}", sizes, AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        a = make(p)
        tolerance = 1e-3 if a.dtype == np.float32 else 1e-8
        return Contest(
            lambda: ours(a),
            {"NumPy": lambda: peer(a)},
            lambda *pair: close(*pair, tolerance),
            len(a),
        )


for verb in VERBS:
    for form in INPUTS:
        register(verb, form)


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
