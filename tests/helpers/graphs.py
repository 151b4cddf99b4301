"""Families of graphs for the tests of graphical models, as networkx graphs."""

import itertools

import networkx as nx
import numpy as np


def random_chordal(rng, p, largest=6):
    """Each new node joins part of an earlier clique, or all of it."""
    graph, cliques = nx.empty_graph(p), [[0]]
    for node in range(1, p):
        base = cliques[-1 if rng.random() < 0.5 else rng.integers(len(cliques))]
        joined = rng.permutation(base)[: rng.integers(1, largest)].tolist()
        graph.add_edges_from((node, other) for other in joined)
        cliques.append([*joined, node])
    return graph


def variable_band(rng, p, widest=7):
    reach = np.maximum.accumulate(np.arange(p) + rng.integers(1, widest, p)).clip(max=p - 1)
    return nx.Graph((i, j) for i in range(p) for j in range(i + 1, reach[i] + 1))


def clique_chain(count, size, overlap):
    starts = range(0, count * (size - overlap), size - overlap)
    return nx.Graph(e for s in starts for e in itertools.combinations(range(s, s + size), 2))


def shuffled(rng, graph):
    return nx.relabel_nodes(
        graph, dict(zip(graph, rng.permutation(len(graph)).tolist(), strict=True))
    )


CHORDAL = {
    "random chordal": lambda rng: random_chordal(rng, 60),
    "wide random chordal": lambda rng: random_chordal(rng, 150, largest=60),
    "variable band": lambda rng: variable_band(rng, 50),
    "clique chain": lambda rng: clique_chain(4, 23, 9),
    "large cliques": lambda rng: clique_chain(2, 150, 70),
    "tree": lambda rng: nx.random_labeled_tree(40, seed=1),
    "star": lambda rng: nx.star_graph(20),
    "complete": lambda rng: nx.complete_graph(9),
    "empty": lambda rng: nx.empty_graph(5),
    "one node": lambda rng: nx.empty_graph(1),
    "disconnected": lambda rng: nx.disjoint_union_all(
        [random_chordal(rng, 12), nx.empty_graph(2), nx.path_graph(5)]
    ),
}
NOT_CHORDAL = {
    "square": lambda rng: nx.cycle_graph(4),
    "cycle": lambda rng: nx.cycle_graph(23),
    "grid": lambda rng: nx.grid_2d_graph(6, 7),
    "wheel": lambda rng: nx.wheel_graph(8),
    "random sparse": lambda rng: nx.gnp_random_graph(50, 0.08, seed=2),
    "random dense": lambda rng: nx.gnp_random_graph(25, 0.7, seed=3),
    "disconnected cycles": lambda rng: nx.disjoint_union_all(
        [nx.cycle_graph(5), nx.empty_graph(1), random_chordal(rng, 9), nx.cycle_graph(4)]
    ),
}
FAMILIES = CHORDAL | NOT_CHORDAL


def example(family, seed=0):
    rng = np.random.default_rng(seed)
    return shuffled(rng, FAMILIES[family](rng))


def mask_of(graph):
    """True on the diagonal and at the edges."""
    p = len(graph)
    return nx.to_numpy_array(graph, nodelist=range(p), dtype=bool) | np.eye(p, dtype=bool)
