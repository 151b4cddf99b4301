import itertools
import pickle

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

from covara.graphical import Graph
from graphs import FAMILIES, example, mask_of


def check_against_networkx(reference):
    graph = Graph.from_networkx(reference)
    assert graph.edges == tuple(sorted(tuple(sorted(edge)) for edge in reference.edges))
    assert graph.is_chordal == nx.is_chordal(reference)
    if not graph.is_chordal:
        cycle = graph.chordless_cycle
        assert len(set(cycle)) == len(cycle) == reference.subgraph(cycle).size() >= 4
        assert all(reference.has_edge(*edge) for edge in itertools.pairwise(cycle + cycle[:1]))
        filled = graph.triangulate()
        assert set(graph.edges) < set(filled.edges)
        assert nx.is_chordal(filled.to_networkx())
        return
    assert graph.chordless_cycle is None
    assert graph.triangulate() is graph
    assert sorted(graph.cliques) == sorted(tuple(sorted(c)) for c in nx.find_cliques(reference))
    cliques, edges, separators = graph.clique_tree
    assert len(edges) == len(cliques) - nx.number_connected_components(reference)
    for (parent, child), separator in zip(edges, separators, strict=True):
        earlier = set().union(*cliques[:child])
        assert set(separator) == earlier & set(cliques[child]) <= set(cliques[parent])
    remaining = reference.copy()
    for node, degree in zip(graph.elimination_order, graph._earlier_degrees("")[::-1], strict=True):
        assert remaining.degree(node) == degree
        assert all(remaining.has_edge(*e) for e in itertools.combinations(remaining[node], 2))
        remaining.remove_node(node)


@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "large cliques"])
def test_families(family):
    check_against_networkx(example(family))


def test_random_graphs_on_both_sides_of_chordality():
    rng = np.random.default_rng(0)
    for seed in range(500):
        check_against_networkx(nx.gnp_random_graph(rng.integers(1, 12), rng.random(), seed=seed))
    for seed in range(40):
        nearly = example("random chordal", seed)
        nearly.remove_edge(*list(nearly.edges)[rng.integers(nearly.size())])
        check_against_networkx(nearly)


def test_separation_agrees_with_paths():
    rng = np.random.default_rng(1)
    reference = example("random sparse")
    graph, answers = Graph.from_networkx(reference), set()
    for _ in range(100):
        a, b, given = np.split(rng.permutation(50)[: rng.integers(3, 40)], [1, 3])
        rest = nx.restricted_view(reference, given, [])
        expected = not any(nx.has_path(rest, a[0], node) for node in b)
        assert graph.separates(a[0], b, given) == expected
        answers.add(expected)
    assert answers == {True, False}


def test_long_graphs_need_no_recursion():
    p = 200_000
    ring = Graph(p, np.column_stack([np.arange(p), (np.arange(p) + 1) % p]))
    assert len(ring.chordless_cycle) == p
    assert ring.triangulate().edge_count == 2 * p - 3
    assert not ring.separates(0, p // 2, given=1)
    assert Graph(p, [(0, leaf) for leaf in range(1, p)]).is_chordal


def test_triangulation_adds_far_fewer_edges_than_a_band():
    grid = Graph.from_networkx(nx.grid_2d_graph(40, 40))
    assert grid.triangulate().edge_count < Graph.banded(1600, 40).edge_count / 2.5


@pytest.mark.parametrize(
    "convert", [np.array, sparse.csr_array, sparse.coo_matrix, sparse.dia_array]
)
@pytest.mark.parametrize("part", [np.array, np.triu, lambda mask: np.tril(mask, -1)])
def test_adjacency_in_any_form(convert, part):
    reference = example("grid")
    graph = Graph.from_adjacency(convert(part(mask_of(reference)) * 0.5))
    assert graph == Graph.from_networkx(reference) == Graph.from_adjacency(graph.adjacency)


def test_a_diagonal_is_not_loops_and_a_stored_zero_is_no_edge():
    tridiagonal = sparse.csr_array(np.eye(5) * 2 - np.eye(5, k=1) - np.eye(5, k=-1))
    assert Graph.from_adjacency(tridiagonal) == Graph.banded(5, 1)
    assert Graph.from_adjacency(tridiagonal).is_chordal
    tridiagonal.data[1:3] = 0
    assert Graph.from_adjacency(tridiagonal).edges == ((1, 2), (2, 3), (3, 4))


def test_names_and_positions():
    graph = Graph(["x", "y", "z"], [("y", "x"), (1, "z"), (0, 1)])
    assert graph.edges == graph.cliques == (("x", "y"), ("y", "z"))
    assert graph.neighbors(1) == graph.neighbors("y") == ("x", "z")
    assert graph == Graph.from_cliques(graph.cliques) == Graph.from_networkx(graph.to_networkx())
    assert graph == pickle.loads(pickle.dumps(graph)) == eval(repr(graph))
    assert graph != Graph.banded(3, 1)
    assert len({graph, Graph.banded(list("xyz"), 1)}) == 1


def test_smallest_and_fullest():
    assert Graph(0).cliques == Graph.banded(0, 3).edges == ()
    assert Graph.banded(4, 99) == Graph.from_cliques([range(4)])
    assert Graph.from_cliques([[1, 2]], 4).cliques == ((0,), (1, 2), (3,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Graph(3, [(0, 3)]), "at most 2, not 3"),
        (lambda: Graph(3, np.array([(0, 2**32)])), "at most 2"),
        (lambda: Graph(3, [(0, -1)]), "at least 0"),
        (lambda: Graph(3, [(0, 1.5)]), "whole number"),
        (lambda: Graph(3, [(1, 1)]), "node 1 to itself"),
        (lambda: Graph(3, [(0, 1, 2)]), "pair of nodes"),
        (lambda: Graph(3, np.eye(3)), "from_adjacency"),
        (lambda: Graph(["a", "b"], [("a", "c")]), "'c', which is not in the graph"),
        (lambda: Graph(["a", "a"]), "repeats the name 'a'"),
        (lambda: Graph([1, 2]), "names are strings"),
        (lambda: Graph.banded(10**6, 10**5), "at most"),
        (lambda: Graph.from_adjacency(np.ones((2, 3))), "square"),
        (lambda: Graph.from_adjacency([[0, np.nan], [np.nan, 0]]), "finite"),
        (lambda: Graph.from_adjacency([[0, 1, 1], [1, 0, 0], [0, 0, 0]]), r"not entry \(2, 0\)"),
        (lambda: Graph.from_networkx(nx.DiGraph([(0, 1)])), "directed"),
        (lambda: Graph.from_networkx(nx.cycle_graph(4)).cliques, "has no chord; triangulate"),
        (lambda: Graph(3).separates(0, 1, given=[1]), "node 1 is in both b and given"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


@pytest.mark.parametrize(("p", "width"), [(1, 0), (5, 0), (5, 1), (9, 3), (6, 5), (6, 9)])
def test_a_band_is_analysed_as_any_graph_is(p, width):
    band = Graph.banded(p, width)
    plain = Graph(p, band.edges)
    assert (band.clique_tree, band.elimination_order) == (
        plain.clique_tree,
        plain.elimination_order,
    )


def test_cliques_may_overlap_repeat_and_be_in_any_order():
    rng = np.random.default_rng(0)
    cliques = [rng.integers(0, 40, size) for size in rng.integers(0, 9, 30)]
    pairs = [(a, b) for clique in cliques for a in clique for b in clique if a != b]
    assert Graph.from_cliques(cliques, 40) == Graph(40, pairs)
    with pytest.raises(TypeError, match="must be an integer"):
        Graph.from_cliques([[0, True]], 2)
