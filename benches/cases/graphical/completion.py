"""Maximum-entropy completion, against chompack and NumPy."""

import functools

import numpy as np
from scipy import sparse

from covara._bench import _kernels
from covara._bench._kernels import numpy_precision, stack_graph
from covara.graphical import Graph, complete
from forms import LAYOUTS
from harness import AT_LEAST_EVEN, Contest, benchmark, close, covariances, library, workload
from scaling import IN_PROPORTION, against_repeats, two_threads_against_one

chompack = library("chompack")
cvxopt = library("cvxopt")


def chain(p, size, step):
    """Cliques of `size` variables, each `step` further on. A step of 1 gives a band."""
    return Graph.from_cliques(
        (np.arange(0, p - size + 1, step)[:, None] + np.arange(size)).tolist()
    )


def branching(p, size):
    """Each new variable joins most of an earlier clique."""
    rng, cliques = np.random.default_rng(0), [[0]]
    for node in range(1, p):
        base = cliques[rng.integers(max(0, node - 3), node)]
        kept = min(size - 1, len(base)) if rng.random() < 0.99 else rng.integers(1, size)
        cliques.append([*rng.permutation(base)[:kept].tolist(), node])
    return Graph.from_cliques(cliques)


def ring(p):
    return Graph(p, [(i, (i + 1) % p) for i in range(p)])


def lattice(side):
    nodes = np.arange(side**2).reshape(side, side)
    edges = [np.column_stack([n[:-1].ravel(), n[1:].ravel()]) for n in (nodes, nodes.T)]
    return Graph(side**2, np.concatenate(edges))


SHAPES = {
    "band": lambda p, size: chain(p, size, 1),
    "blocks": lambda p, size: chain(p, size, size - size // 4),
    "branching": branching,
}


@functools.lru_cache(1)
def sparse_problem(shape, p, size):
    """A partial covariance with shuffled labels, for SciPy and for chompack."""
    rng, graph = np.random.default_rng(1), SHAPES[shape](p, size)
    ends = rng.permutation(graph.p)[graph.edge_array]
    half = sparse.coo_array(
        (0.3 + rng.uniform(-0.3, 0.3, len(ends)) / size, ends.T), (graph.p,) * 2
    )
    partial = (half + half.T + sparse.eye_array(graph.p)).tocsr()
    lower = sparse.tril(partial)
    return partial, cvxopt.spmatrix(lower.data, lower.row.tolist(), lower.col.tolist())


def chordal_matrix(partial):
    return (
        chompack.cspmatrix(chompack.symbolic(partial, p=chompack.maxcardsearch(partial))) + partial
    )


def whole(shape, p, size):
    partial, theirs = sparse_problem(shape, p, size)

    def peer():
        matrix = chordal_matrix(theirs)
        chompack.completion(matrix)
        chompack.llt(matrix)
        return matrix.spmatrix(reordered=False, symmetric=False)

    def agree(ours, lower):
        close(ours[np.ravel(lower.I), np.ravel(lower.J)], np.ravel(lower.V))

    return Contest(lambda: complete(partial).sparse_precision, {"chompack": peer}, agree)


def numeric(shape, p, size):
    """From an analysed pattern to the factor. Only our side still reads and checks its input."""
    partial, theirs = sparse_problem(shape, p, size)
    graph, given = complete(partial).graph, chordal_matrix(theirs)
    matrix = given.copy()

    def peer():
        cvxopt.blas.copy(given.blkval, matrix.blkval)
        matrix.is_factor = False
        chompack.completion(matrix)
        return matrix

    def agree(ours, factor):
        close(ours.logdet, -2 * np.log(np.ravel(factor.diag())).sum())

    return Contest(lambda: complete(partial, graph), {"chompack": peer}, agree)


for name in SHAPES:
    benchmark(f"complete.{name}", [3, 50], {50: 20})(functools.partial(whole, name, 2000))
    benchmark(f"complete.{name}.numeric", [3, 12, 50], {50: 2})(
        functools.partial(numeric, name, 5000)
    )


@benchmark("complete.variables", [2000, 20_000], {100_000: 20})
def variables(p):
    return whole("band", p, 5)


@benchmark("complete.blocks.numeric, p = 30,000", [12, 50], {50: 2})
def many_blocks(size):
    return numeric("blocks", workload(30_000), size)


def band(p, shuffled):
    """Width 4. A pattern is analysed anew in every call."""
    offsets = range(-4, 5)
    partial = sparse.diags_array([0.5 ** abs(k) for k in offsets], offsets=offsets, shape=(p, p))
    partial = partial.tocsr()
    if shuffled:
        order = np.random.default_rng(0).permutation(p)
        partial = partial[order][:, order].sorted_indices()
    return lambda: complete(partial).sparse_precision


for name, shuffled in [("in order", False), ("shuffled", True)]:
    benchmark(f"complete.band, scaling, {name}", [1_000_000], IN_PROPORTION, tiny=1000)(
        lambda p, shuffled=shuffled: against_repeats(band(p, shuffled), band(p // 10, shuffled))
    )


def numpy_cov(cov, graph):
    cliques, _, separators = graph.clique_tree
    # Like ours, the baseline finds any clique that is not positive definite.
    for clique in cliques:
        np.linalg.cholesky(cov[..., clique[0] : clique[-1] + 1, clique[0] : clique[-1] + 1])
    full = cov.copy()
    for clique, separator in zip(cliques[1:], separators, strict=True):
        start, middle, end = clique[0], separator[-1] + 1, clique[-1] + 1
        given, own = slice(start, middle), slice(middle, end)
        weights = np.linalg.solve(cov[..., given, given], cov[..., given, own])
        block = full[..., :start, given] @ weights
        full[..., :start, own], full[..., own, :start] = block, block.mT
    return full


def dense(field, count, layout, p):
    graph = stack_graph(p)
    cov = layout(covariances(count, p) if count else _kernels.completion_stack(p))
    count = len(cov)
    cov, peer = cov[0] if count == 1 else cov, {"precision": numpy_precision, "cov": numpy_cov}
    return Contest(
        lambda: getattr(complete(cov, graph), field),
        {"NumPy": lambda: peer[field](cov, graph)},
        functools.partial(close, tolerance=1e-4 if cov.dtype == np.float32 else 1e-8),
        count,
    )


benchmark("complete.stack.precision", [5, 12, 30], {30: 8})(_kernels.completion)
benchmark("complete.stack.cov", [5, 12, 30], {30: 8})(
    functools.partial(dense, "cov", None, np.asarray)
)
for field in ["precision", "cov"]:
    for name, count, layout, sizes in [
        (f"{field}, one matrix", 1, np.asarray, [4, 31, 181, 1200]),
        (f"{field}, stack of 3", 3, np.asarray, [5, 67]),
        (f"{field}, stack of 9", 9, np.asarray, [5, 139]),
        *((f"{field}, {form}", None, LAYOUTS[form], [7, 43]) for form in LAYOUTS),
    ]:
        benchmark(f"complete.{name}", sizes, AT_LEAST_EVEN)(
            functools.partial(dense, field, count, layout)
        )


@benchmark("complete.cov, from NaN", [4, 301], AT_LEAST_EVEN)
def from_nan(p):
    """Only our side has to find the graph."""
    graph = Graph.banded(p, 2)
    known = graph.adjacency.toarray() | np.eye(p, dtype=bool)
    partial = np.where(known, covariances(1, p)[0], np.nan)
    peers = {"NumPy": lambda: numpy_cov(partial, graph)}
    return Contest(lambda: complete(partial).cov, peers, close)


@benchmark("complete, two threads", [12, 30, 1200], AT_LEAST_EVEN)
def two_threads(p):
    graph, cov = stack_graph(p), covariances(max(1, 2_000_000 // p**2), p)
    return two_threads_against_one(lambda: complete(cov, graph).precision, len(cov))


def proportional_scaling(cov, cliques):
    """Fits each clique's margin in turn, until all are within 1e-10."""
    fitted = np.zeros_like(cov) + np.eye(cov.shape[-1])
    rows, columns = cliques[:, :, None], cliques[:, None, :]
    while np.abs(fitted[..., rows, columns] - cov[..., rows, columns]).max() > 1e-10:
        for clique in cliques:
            side = fitted[..., clique, :]
            margin = side[..., clique]
            weights = np.linalg.solve(margin, side)
            fitted += weights.mT @ ((cov[..., clique[:, None], clique] - margin) @ weights)
    return fitted


@benchmark("complete.stack.cycle", [5, 12, 67], {30: 8} | AT_LEAST_EVEN)
def stack_cycle(p):
    graph, cov = ring(p), covariances(max(9, 50_000 // p**2), p)
    peers = {"NumPy": lambda: proportional_scaling(cov, graph.edge_array)}
    return Contest(lambda: complete(cov, graph).cov, peers, close, len(cov))


@benchmark("complete.cycle, one matrix", [4, 23], AT_LEAST_EVEN)
def one_cycle(p):
    graph, cov = ring(p), covariances(1, p)[0]
    peers = {"NumPy": lambda: proportional_scaling(cov, graph.edge_array)}
    return Contest(lambda: complete(cov, graph).cov, peers, close)


@benchmark("complete.grid", [15], {30: 10})
def grid(side):
    graph = lattice(side)
    cov = 0.4 * graph.adjacency.toarray() + np.eye(graph.p)
    partial = np.where(cov == 0, np.nan, cov)
    peers = {"NumPy": lambda: proportional_scaling(cov, graph.edge_array)}
    return Contest(lambda: complete(partial).cov, peers, close)
