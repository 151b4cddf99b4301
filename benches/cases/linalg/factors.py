"""covara.linalg against NumPy and LAPACK."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from covara import linalg
from covara._bench import _kernels
from covara._bench._kernels import numpy_regression
from harness import Contest, benchmark, close
from scaling import two_threads_against_one

SMALL = [2, 3, 5, 9, 13, 20]
STACKS = [2, 3, 4, 5, 7, 9, 13, 17, 20, 21, 33, 64, 65, 128]
LARGE = [500, 1000, 2000, 4000]


stack = functools.lru_cache(maxsize=16)(_kernels.stack)


def contest(ours: Callable[..., Any], peer: Callable[..., Any], *arrays: Any) -> Contest:
    return Contest(lambda: ours(*arrays), {"NumPy": lambda: peer(*arrays)}, close, len(arrays[0]))


@functools.lru_cache(1)
def jax_inverse(p: int) -> Callable[[], Any]:
    import jax

    invert, on_device = jax.jit(jax.numpy.linalg.inv), jax.device_put(stack(p))
    return lambda: invert(on_device).block_until_ready()


@benchmark("precision", STACKS, {20: 13, 64: 4, 128: 3})
def precision(p: int) -> Contest:
    result = _kernels.precision(p)
    if p <= 20:
        result.shown = {"JAX": (lambda: jax_inverse(p)(), len(stack(p)))}
    result.shown = {**result.shown, "copying": (stack(p).copy, len(stack(p)))}
    return result


@benchmark("block_precision", [*SMALL, 21, 64, 128], {20: 10, 64: 4, 128: 3})
def block_precision(p: int) -> Contest:
    def numpy(cov: Any) -> Any:
        inverse = np.linalg.inv(cov)
        return inverse[:, ::2, ::2], inverse[:, ::2, 1::2], inverse[:, 1::2, 1::2]

    return contest(lambda cov: linalg.block_precision(cov, range(0, p, 2)), numpy, stack(p))


benchmark("schur_complement", STACKS, {20: 11, 64: 3, 128: 2})(_kernels.schur_complement)


@benchmark("regression", [*SMALL, 21, 64, 128], {20: 8, 64: 3, 128: 2})
def regression(p: int) -> Contest:
    return contest(lambda cov: linalg.regression(cov, range(p // 2)), numpy_regression, stack(p))


def to_unit_diagonal(matrices: Any, sign: float = 1) -> Any:
    factors = np.diagonal(matrices, axis1=1, axis2=2) ** -0.5
    scaled = np.einsum("ni,nj->nij", factors, sign * factors)
    scaled *= matrices
    np.einsum("nii->ni", scaled)[...] = 1
    return scaled


def numpy_solve(cov: Any, x: Any) -> Any:
    return np.linalg.solve(cov, x[..., None])[..., 0]


def numpy_mahalanobis(cov: Any, x: Any) -> Any:
    return np.einsum("ni,ni->n", x, numpy_solve(cov, x))


def numpy_precision_update(inverse: Any, v: Any) -> Any:
    image = np.einsum("nij,nj->ni", inverse, v)
    growth = 1 + np.einsum("ni,ni->n", image, v)
    updated = np.einsum("ni,nj->nij", image, image / -growth[:, None])
    updated += inverse
    return updated


def numpy_cholesky_update(factor: Any, v: Any) -> Any:
    """Givens rotations, each on the whole stack."""
    columns, rest = factor.T.copy(), v.T.copy()
    for j, column in enumerate(columns):
        a, b = column[j:], rest[j:]
        radius = np.sqrt(a[0] ** 2 + b[0] ** 2)
        cosine, sine = a[0] / radius, b[0] / radius
        a[...], b[...] = cosine * a + sine * b, cosine * b - sine * a
    return columns.T


def points(p: int, *columns: int) -> Any:
    return np.random.default_rng(1).standard_normal((len(stack(p)), p, *columns))


def singular(p: int) -> Any:
    loadings = points(p, (p + 1) // 2)
    return loadings @ loadings.mT


def numpy_is_psd(a: Any) -> Any:
    values = np.linalg.eigvalsh(a)
    return values[:, 0] >= -1e-13 * values[:, -1]


def register(name: str, peer: Callable[..., Any], *makers: Callable[[int], Any]) -> None:
    ours = getattr(linalg, name.partition(",")[0])
    benchmark(name, SMALL, {20: 4})(lambda p: contest(ours, peer, *(make(p) for make in makers)))


numpy_rank = functools.partial(np.linalg.matrix_rank, hermitian=True, rtol=1e-14)
register("cholesky", np.linalg.cholesky, stack)
register("logdet", lambda cov: np.linalg.slogdet(cov)[1], stack)
register("solve", numpy_solve, stack, points)
register("solve_matrix", np.linalg.solve, stack, lambda p: points(p, 3))
register("squared_mahalanobis", numpy_mahalanobis, stack, points)
register("cholesky_update", numpy_cholesky_update, lambda p: linalg.cholesky(stack(p)), points)
register("precision_update", numpy_precision_update, stack, points)
register("correlation", to_unit_diagonal, stack)
register("partial_correlation", lambda cov: to_unit_diagonal(np.linalg.inv(cov), -1), stack)
register("rank", numpy_rank, stack)
register("rank, singular", numpy_rank, singular)
register("is_psd", numpy_is_psd, stack)


@benchmark("precision, one matrix", [6, 20, 50, 150, *LARGE], {6: 2, 499: 1, 4000: 2.5})
def one_precision(p: int) -> Contest:
    cov = stack(p)[0]
    return Contest(lambda: linalg.precision(cov), {"NumPy": lambda: np.linalg.inv(cov)}, close)


benchmark("precision, against LAPACK", sorted([*LARGE, 1500]), {4000: 1.2})(
    _kernels.precision_against_lapack
)


@benchmark("schur_complement, one matrix", LARGE, {4000: 1.2})
def one_schur_complement(p: int) -> Contest:
    cov, half = stack(p)[0], p // 2
    peers = {"SciPy": lambda: _kernels.lapack_schur_complement(cov)}
    return Contest(lambda: linalg.schur_complement(cov, range(half)), peers, close)


@benchmark("precision, two threads", [5, 20, 100, 2000], {4000: 1.8}, tiny=2)
def precision_threads(p: int) -> Contest:
    cov = np.concatenate([stack(p)] * (1 if p > 500 else 8))
    return two_threads_against_one(lambda: linalg.precision(cov), len(cov))
