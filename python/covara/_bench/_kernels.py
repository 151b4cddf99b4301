"""The five kernels, each against the fastest NumPy or SciPy that a careful user would write."""

from functools import partial
from typing import Any

import numpy as np
from scipy import stats
from scipy.linalg import blas, lapack

from .. import linalg, spectral
from .._inputs._arguments import FloatArray, RealArray
from ..distributions._wishart import Wishart
from ..graphical import Graph, complete
from ._timer import Call, Contest, close, same_law


def covariances(count: int, p: int, seed: int = 0) -> FloatArray:
    """Sample covariances of 2p + 2 rows, with correlated variables."""
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((count, 2 * p + 2, p))
    data += 0.5 * rng.standard_normal((count, 2 * p + 2, 1))
    return data.mT @ data / (2 * p + 2)


def gram(x: Any, general: bool, out: FloatArray | None = None) -> Any:
    """xᵀx, by BLAS's symmetric product or its general one, which can be faster on few columns."""
    return np.matmul(x.mT, x.copy() if general else x, out=out)


def stack_length(p: int) -> int:
    """As many matrices as fit in 16 MB, and from 1 to 100,000."""
    return max(1, min(100_000, 2_000_000 // p**2))


def stack(p: int) -> FloatArray:
    return covariances(stack_length(p), p)


def numpy_bartlett(
    rng: np.random.Generator, df: float, factor: RealArray, count: int
) -> FloatArray:
    p = len(factor)
    triangle = np.zeros((count, p, p))
    rows, columns = np.tril_indices(p, -1)
    triangle[:, rows, columns] = rng.standard_normal((count, len(rows)))
    triangle[:, range(p), range(p)] = np.sqrt(rng.chisquare(df - np.arange(p), (count, p)))
    root = factor @ triangle
    return root @ root.mT


def block_length(p: int) -> int:
    """As many matrices as keep NumPy's intermediate results in the cache."""
    return max(1, 30_000 // p**2)


def blocked_bartlett(
    rng: np.random.Generator, df: float, factor: RealArray, count: int
) -> FloatArray:
    """For long stacks: in blocks, each with one product by the factor."""
    p, step = len(factor), block_length(len(factor))
    out, triangles = np.empty((count, p, p)), np.zeros((step, p, p))
    (rows, columns), diagonal = np.triu_indices(p, 1), np.arange(p)
    for start in range(0, count, step):
        size = min(step, count - start)
        triangles[:size, rows, columns] = rng.standard_normal((size, len(rows)))
        triangles[:size, diagonal, diagonal] = np.sqrt(rng.chisquare(df - diagonal, (size, p)))
        root = (triangles[:size].reshape(-1, p) @ factor.T).reshape(size, p, p)
        gram(root, general=p <= 20, out=out[start : start + size])
    return out


def triangular_bartlett(
    rng: np.random.Generator, df: float, factor: RealArray, count: int
) -> FloatArray:
    """For large matrices: row by row, and with BLAS's triangular product."""
    p = len(factor)
    out = np.empty((count, p, p))
    for draw in out:
        triangle = np.zeros((p, p))
        for i in range(1, p):
            rng.standard_normal(out=triangle[i, :i])
        np.fill_diagonal(triangle, np.sqrt(rng.chisquare(df - np.arange(p))))
        root = blas.dtrmm(1.0, factor.T, triangle.T, side=1, overwrite_b=True).T
        np.matmul(root, root.T, out=draw)
    return out


def wishart_parameters(p: int) -> tuple[int, FloatArray]:
    return p + 9, covariances(1, p)[0]


def wishart(p: int) -> Contest:
    df, scale = wishart_parameters(p)
    law, count = Wishart(df, scale), stack_length(p)
    rng, factor = np.random.default_rng(0), np.linalg.cholesky(scale)
    inverse = np.linalg.inv(factor)

    def agree(*samples: FloatArray) -> None:
        # Whitened diagonal entries are independent χ²(df).
        same_law(*(np.sum(inverse @ draws * inverse, axis=-1) for draws in samples))

    bartlett = blocked_bartlett if block_length(p) > 1 else numpy_bartlett
    peers: dict[str, Call] = {"NumPy": partial(bartlett, rng, df, factor, count)}
    if p > 20:
        peers["SciPy"] = partial(stats.wishart(df, scale).rvs, count, rng)
    if p >= 200:
        peers["NumPy with dtrmm"] = partial(triangular_bartlett, rng, df, factor, count)
    return Contest(lambda: law.rvs(count, rng=rng), peers, agree, count)


def lapack_triangle_of_inverse(cov: FloatArray) -> Any:
    """The lower one. The other is left for the caller to fill."""
    factor = lapack.dpotrf(cov.T, lower=True, clean=False)[0]
    return lapack.dpotri(factor, lower=True, overwrite_c=True)[0]


def lapack_inverses(cov: FloatArray) -> FloatArray:
    out, above = np.empty(cov.shape), ~np.tri(cov.shape[-1], dtype=bool)
    for matrix, inverse in zip(cov, out, strict=True):
        triangle = lapack_triangle_of_inverse(matrix)
        inverse[...] = triangle
        np.copyto(inverse, triangle.T, where=above)
    return out


def precision(p: int) -> Contest:
    cov = stack(p)
    peers: dict[str, Call] = {"NumPy": lambda: np.linalg.inv(cov)}
    if p > 20:
        peers["potrf + potri"] = lambda: lapack_inverses(cov)
    return Contest(lambda: linalg.precision(cov), peers, close, len(cov))


def precision_against_lapack(p: int) -> Contest:
    cov = covariances(1, p)[0]
    peers = {"potrf + potri": lambda: lapack_triangle_of_inverse(cov)}
    return Contest(lambda: linalg.precision(cov), peers, lambda a, b: close(np.tril(a), np.tril(b)))


def numpy_regression(cov: FloatArray) -> tuple[RealArray, RealArray]:
    """The coefficients and the Schur complement, given the first half of the variables."""
    half = cov.shape[-1] // 2
    across = cov[:, :half, half:]
    solved = np.linalg.solve(cov[:, :half, :half], across)
    return solved.mT, cov[:, half:, half:] - across.mT @ solved


def lapack_schur_complement(cov: FloatArray) -> Any:
    """Of one matrix."""
    half = len(cov) // 2
    factor = lapack.dpotrf(cov[:half, :half].T, lower=True, clean=False)[0]
    solved = blas.dtrsm(1.0, factor, cov[:half, half:].T, side=1, lower=True, trans_a=True)
    return cov[half:, half:] - solved @ solved.T


def schur_complement(p: int) -> Contest:
    cov, given, step = stack(p), range(p // 2), block_length(p)
    peers = {"NumPy": lambda: numpy_regression(cov)[1]}
    if step > 1:
        blocks = np.split(cov, range(step, len(cov), step))
        peers["NumPy in blocks"] = lambda: np.concatenate([numpy_regression(b)[1] for b in blocks])
    if p > 20:
        peers["potrf + trsm"] = lambda: np.array([lapack_schur_complement(one) for one in cov])
    return Contest(lambda: linalg.schur_complement(cov, given), peers, close, len(cov))


def eigen_stack(p: int, seed: int = 0) -> FloatArray:
    """Shorter than `stack`, as eigenpairs take longer."""
    return covariances(max(64, 100_000 // p**2) if p <= 64 else 1, p, seed)


def same_up_to_signs(ours: Any, theirs: Any, tolerance: float = 1e-8) -> None:
    close(tuple(map(np.abs, ours)), tuple(map(np.abs, theirs)), 100 * tolerance)


def eigh(p: int) -> Contest:
    a = eigen_stack(p)
    peers = {"NumPy": lambda: np.linalg.eigh(a)}
    return Contest(lambda: linalg.eigh(a), peers, same_up_to_signs, len(a))


def numpy_perturbation(cov: FloatArray, perturbed: FloatArray) -> tuple[FloatArray, FloatArray]:
    """How far each eigenvector moves, and the Davis-Kahan bound on that."""
    values, vectors = np.linalg.eigh(cov)
    moved = np.linalg.eigh(perturbed)[1]
    moved *= np.sign(np.einsum("nij,nij->nj", vectors, moved))[:, None]
    norm = np.abs(np.linalg.eigvalsh(perturbed - cov)).max(1, keepdims=True)
    gaps = np.diff(values, prepend=-np.inf, append=np.inf)
    bound = np.sqrt(8) * norm / np.minimum(gaps[:, 1:], gaps[:, :-1])
    return np.linalg.norm(moved - vectors, axis=1)[:, ::-1], bound[:, ::-1]


def same_perturbation(ours: spectral.Perturbation, theirs: tuple[FloatArray, FloatArray]) -> None:
    close((ours.vector_error, ours.vector_bound), theirs, 1e-6)


def perturbation(p: int) -> Contest:
    cov = eigen_stack(p)
    pair = cov, cov + 0.01 * eigen_stack(p, seed=1)
    peers = {"NumPy": lambda: numpy_perturbation(*pair)}
    return Contest(lambda: spectral.perturbation(*pair), peers, same_perturbation, len(cov))


def stack_graph(p: int) -> Graph:
    """A band, or from 16 variables a chain of cliques, each sharing half with the next."""
    if p < 16:
        return Graph.banded(p, 2)
    size = p // 3
    *starts, last = range(0, p - size + 1, p // 6)
    return Graph.from_cliques([*(range(start, start + size) for start in starts), range(last, p)])


def numpy_precision(cov: FloatArray, graph: Graph, invert: Any = np.linalg.inv) -> FloatArray:
    """The completion's inverse, for a chordal graph whose cliques are runs of variables."""
    tree: Any = graph.clique_tree
    precision = np.zeros_like(cov)
    for blocks, add in [(tree.cliques, np.add), (tree.separators, np.subtract)]:
        for block in blocks:
            run = slice(block[0], block[-1] + 1)
            at = ..., run, run
            add(precision[at], invert(cov[at]), out=precision[at])
    return precision


def completion_stack(p: int) -> FloatArray:
    return covariances(max(1, 400_000 // p**2), p)


def completion(p: int) -> Contest:
    cov, graph = completion_stack(p), stack_graph(p)
    peers = {"NumPy": lambda: numpy_precision(cov, graph)}
    if p > 60:
        peers["potrf + potri"] = lambda: numpy_precision(cov, graph, lapack_inverses)
    return Contest(lambda: complete(cov, graph).precision, peers, close, len(cov))
