"""Building and analysing graphs, against networkx, chompack and SciPy.

A `Graph` keeps what it has worked out, so our side of an analysis also builds the graph anew.
"""

import functools
import itertools

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cases.graphical.completion import branching, lattice
from covara.graphical import Graph
from harness import AT_LEAST_EVEN, Contest, benchmark, library

amd = library("cvxopt.amd")
chompack = library("chompack")
cvxopt = library("cvxopt")
nx = library("networkx")


class Forms:
    """One graph, as each library holds it."""

    def __init__(self, chordal, p):
        self.graph = graph = branching(p, 4) if chordal else lattice(round(p**0.5))
        self.named = [(f"x{a}", f"x{b}") for a, b in graph.edges]
        self.names = [f"x{node}" for node in graph.nodes]
        self.sparse = graph.adjacency
        self.dense = graph.adjacency.toarray()
        self.middle = graph.neighbors(graph.p // 2)

    def fresh(self):
        return Graph(self.graph.p, self.graph.edge_array)

    @functools.cached_property
    def networkx(self):
        return self.graph.to_networkx()

    @functools.cached_property
    def chompack(self):
        lower = sparse.tril(self.sparse + sparse.eye_array(self.graph.p))
        return cvxopt.spmatrix(1.0, lower.row.tolist(), lower.col.tolist())


forms = functools.cache(Forms)


def joining(cliques):
    return nx.Graph(pair for clique in cliques for pair in itertools.combinations(clique, 2))


def symbolic(g):
    return chompack.symbolic(g.chompack, p=chompack.maxcardsearch(g.chompack))


def chompack_tree(g):
    tree = symbolic(g)
    return tree.cliques(reordered=False), tree.parent(), tree.separators(reordered=False)


def scipy_separates(g):
    kept = np.ones(g.graph.p, bool)
    kept[list(g.middle)] = False
    labels = connected_components(g.sparse[kept][:, kept], directed=False)[1]
    return labels[0] != labels[-1]


def same_edges(ours, theirs):
    assert ours.edge_count == theirs.number_of_edges()


def same_count(ours, theirs):
    assert len(ours) == len(theirs)


def same(ours, theirs):
    assert ours == theirs


# Each job: whether its graph is chordal, our call, the peers' calls, and how they must agree.
JOBS = {
    "Graph": (
        True,
        lambda g: Graph(g.graph.p, g.graph.edges),
        {"networkx": lambda g: nx.from_edgelist(g.graph.edges)},
        same_edges,
    ),
    "Graph, names": (
        True,
        lambda g: Graph(g.names, g.named),
        {"networkx": lambda g: nx.from_edgelist(g.named)},
        same_edges,
    ),
    "Graph.from_adjacency": (
        True,
        lambda g: Graph.from_adjacency(g.dense),
        {"networkx": lambda g: nx.from_numpy_array(g.dense, edge_attr=None)},
        same_edges,
    ),
    "Graph.from_adjacency, sparse": (
        True,
        lambda g: Graph.from_adjacency(g.sparse),
        {"networkx": lambda g: nx.from_scipy_sparse_array(g.sparse)},
        same_edges,
    ),
    "Graph.from_cliques": (
        True,
        lambda g: Graph.from_cliques(g.graph.cliques),
        {"networkx": lambda g: joining(g.graph.cliques)},
        same_edges,
    ),
    "Graph.banded": (
        True,
        lambda g: Graph.banded(g.graph.p, 1),
        {"networkx": lambda g: nx.path_graph(g.graph.p)},
        same_edges,
    ),
    "Graph.from_networkx": (
        True,
        lambda g: Graph.from_networkx(g.networkx),
        {"networkx": lambda g: nx.to_scipy_sparse_array(g.networkx, weight=None)},
        lambda ours, theirs: same(2 * ours.edge_count, theirs.nnz),
    ),
    "Graph.to_networkx": (
        True,
        lambda g: g.fresh().to_networkx(),
        {"networkx": lambda g: nx.from_scipy_sparse_array(g.sparse)},
        lambda ours, theirs: same(set(ours.edges), set(theirs.edges)),
    ),
    "Graph.adjacency": (
        True,
        lambda g: g.graph.adjacency,
        {"networkx": lambda g: nx.to_scipy_sparse_array(g.networkx, weight=None)},
        lambda ours, theirs: same((ours != theirs).nnz, 0),
    ),
    "Graph.is_chordal": (
        True,
        lambda g: g.fresh().is_chordal,
        {"chompack": lambda g: chompack.peo(g.chompack, chompack.maxcardsearch(g.chompack))},
        same,
    ),
    "Graph.elimination_order": (
        True,
        lambda g: g.fresh().elimination_order,
        {"chompack": lambda g: chompack.maxcardsearch(g.chompack)},
        same_count,
    ),
    "Graph.cliques": (
        True,
        lambda g: g.fresh().cliques,
        {
            "chompack": lambda g: symbolic(g).cliques(reordered=False),
            "networkx": lambda g: list(nx.find_cliques(g.networkx)),
        },
        same_count,
    ),
    "Graph.clique_tree": (
        True,
        lambda g: g.fresh().clique_tree,
        {"chompack": chompack_tree},
        lambda ours, theirs: same_count(ours.cliques, theirs[0]),
    ),
    "Graph.chordless_cycle": (
        False,
        lambda g: g.fresh().chordless_cycle,
        {"networkx": lambda g: next(nx.chordless_cycles(g.networkx, length_bound=4))},
        same_count,
    ),
    "Graph.triangulate": (
        False,
        lambda g: g.fresh().triangulate(),
        {"chompack": lambda g: chompack.symbolic(g.chompack, p=amd.order)},
        lambda ours, theirs: same(ours.p + ours.edge_count <= 1.1 * theirs.nnz, True),
    ),
    "Graph.separates": (
        False,
        lambda g: g.graph.separates(0, g.graph.p - 1, g.middle),
        {
            "networkx": lambda g: (
                not nx.has_path(nx.restricted_view(g.networkx, g.middle, []), 0, g.graph.p - 1)
            ),
            "SciPy": scipy_separates,
        },
        same,
    ),
}


def contest(chordal, ours, peers, agree, p):
    g = forms(chordal, p)
    peers = {name: functools.partial(peer, g) for name, peer in peers.items()}
    return Contest(functools.partial(ours, g), peers, agree)


for name, job in JOBS.items():
    benchmark(name, [9, 2025], AT_LEAST_EVEN)(functools.partial(contest, *job))
