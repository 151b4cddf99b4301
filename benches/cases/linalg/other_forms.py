"""covara.linalg on other layouts, short stacks and single matrices, and with shared matrices."""

import functools
from typing import Any

import numpy as np
import scipy.linalg

from cases.linalg.factors import (
    numpy_cholesky_update,
    numpy_is_psd,
    numpy_mahalanobis,
    numpy_precision_update,
    numpy_solve,
    to_unit_diagonal,
)
from covara import linalg
from covara._bench._kernels import numpy_regression
from forms import in_every_form
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances
from scaling import IN_PROPORTION, against_repeats

scipy_inverse = functools.partial(scipy.linalg.inv, assume_a="pos", check_finite=False)
scipy_solve = functools.partial(scipy.linalg.solve, assume_a="pos", check_finite=False)


def with_points(cov: Any, *columns: int) -> tuple[Any, Any]:
    return cov, np.random.default_rng(1).standard_normal((*cov.shape[:-1], *columns))


def first_half(cov: Any) -> range:
    return range(cov.shape[-1] // 2)


def blocks_of(inverse: Any) -> Any:
    half = inverse.shape[-1] // 2
    return inverse[:, :half, :half], inverse[:, :half, half:], inverse[:, half:, half:]


def cholesky_logdet(cov: Any) -> Any:
    return 2 * np.log(np.diagonal(np.linalg.cholesky(cov), axis1=1, axis2=2)).sum(1)


def half_rank(cov: Any) -> tuple[Any]:
    loadings = np.random.default_rng(1).standard_normal(cov[..., ::2].shape)
    return (loadings @ loadings.mT,)


def register(name: str, peers: dict[str, Any], *more: Any, halves: bool = False) -> None:
    function = getattr(linalg, name.partition(",")[0])
    ours = (lambda cov: function(cov, first_half(cov))) if halves else function
    in_every_form(name, ours, peers, *more)


INVERSES = {"NumPy": np.linalg.inv, "SciPy": scipy_inverse}
register("precision", INVERSES)
register(
    "block_precision",
    {name: lambda cov, inv=inv: blocks_of(inv(cov)) for name, inv in INVERSES.items()},
    halves=True,
)
register(
    "partial_correlation",
    {name: lambda cov, inv=inv: to_unit_diagonal(inv(cov), -1) for name, inv in INVERSES.items()},
)
register("schur_complement", {"NumPy": lambda cov: numpy_regression(cov)[1]}, halves=True)
register("regression", {"NumPy": numpy_regression}, halves=True)
register("cholesky", {"NumPy": np.linalg.cholesky})
register(
    "logdet",
    {"NumPy slogdet": lambda cov: np.linalg.slogdet(cov)[1], "NumPy cholesky": cholesky_logdet},
)
register(
    "solve",
    {"NumPy": numpy_solve, "SciPy": lambda cov, x: scipy_solve(cov, x[..., None])[..., 0]},
    with_points,
)
register(
    "solve_matrix",
    {"NumPy": np.linalg.solve, "SciPy": scipy_solve},
    lambda cov: with_points(cov, 7),
)
register("squared_mahalanobis", {"NumPy": numpy_mahalanobis}, with_points)
register(
    "cholesky_update",
    {
        "NumPy": numpy_cholesky_update,
        "NumPy afresh": lambda factor, v: np.linalg.cholesky(
            factor @ factor.mT + v[:, :, None] * v[:, None]
        ),
    },
    lambda cov: with_points(np.linalg.cholesky(cov)),
)
register("precision_update", {"NumPy": numpy_precision_update}, with_points)
register("correlation", {"NumPy": to_unit_diagonal})
register(
    "rank, singular", {"NumPy": lambda cov: np.linalg.matrix_rank(cov, hermitian=True)}, half_rank
)
register("is_psd", {"NumPy": numpy_is_psd})


def register_shared(name: str, by_inverse: Any) -> None:
    @benchmark(f"{name}, one matrix for all", [3, 11, 33, 150, 700], AT_LEAST_EVEN)
    def build(p: int) -> Contest:
        cov, x = covariances(1, p)[0], np.random.default_rng(1).standard_normal((500_000 // p, p))
        ours, peers = getattr(linalg, name), {"NumPy": lambda: by_inverse(np.linalg.inv(cov), x)}
        return Contest(lambda: ours(cov, x), peers, close, len(x))


register_shared("solve", lambda inverse, x: x @ inverse)
register_shared("squared_mahalanobis", lambda inverse, x: np.einsum("ni,ni->n", x @ inverse, x))


@benchmark("precision, ten times the stack", [5, 45], IN_PROPORTION)
def longer_stack(p: int) -> Contest:
    short = covariances(500_000 // p**2, p)
    long = np.concatenate([short] * 10)
    return against_repeats(lambda: linalg.precision(long), lambda: linalg.precision(short))
