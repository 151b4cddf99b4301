"""Undirected graphs on variables."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import RealArray, finite_array, integer, real_array
from .._inputs._extras import import_extra
from .._inputs._frames import as_frame
from .._inputs._names import Names, order_by_name
from .._inputs._points import read_matrix
from .._inputs._types import CsrArray, NetworkxGraph, SparseMatrix
from ._nodes import (
    Node,
    NodeNames,
    Nodes,
    abridged,
    count_and_names,
    edge_ends,
    listed,
    node_lists,
    node_position,
    node_positions,
    numbered,
)
from ._sparse import (
    MAX_ENTRIES,
    indices,
    is_sparse,
    marked_rows,
    require_square,
    sparse_array,
    stored_rows,
)


class CliqueTree(NamedTuple):
    """A forest on the maximal cliques, in which those that hold any one node are connected.

    Attributes
    ----------
    cliques : tuple of tuples of nodes
    edges : tuple of (int, int)
        The numbers of a parent and its child in `cliques`. A parent comes before its child.
    separators : tuple of tuples of nodes
        The nodes that the two cliques of each edge share.
    """

    cliques: tuple[tuple[Node, ...], ...]
    edges: tuple[tuple[int, int], ...]
    separators: tuple[tuple[Node, ...], ...]


class Graph(Immutable):
    """An undirected graph on variables.

    Where nodes are chosen, integers are positions and strings are names. Where they are returned,
    they are names if the graph has names, and positions otherwise.

    Parameters
    ----------
    nodes : int or sequence of str
        The number of nodes, or their names.
    edges : iterable of pairs of nodes
        The direction of an edge does not matter, and repeats count once.

    Attributes
    ----------
    names : tuple of str, or None

    Examples
    --------
    >>> from covara.graphical import Graph
    >>> square = Graph(list("abcd"), [("a", "b"), ("b", "c"), ("c", "d"), ("d", "a")])
    >>> square.is_chordal
    False
    >>> square.separates("a", "c", given=["b", "d"])
    True
    >>> len(square.triangulate().cliques)
    2
    """

    names: NodeNames
    _pattern: _core.graph.Pattern

    def __init__(self, nodes: int | Iterable[str], edges: Iterable[Iterable[Node]] = ()) -> None:
        count, names = count_and_names(nodes)
        pattern, loop = _core.graph.Pattern.from_edges(
            count, edge_ends(edges, count, numbered(names))
        )
        self._set(names=names, _pattern=pattern)
        if loop is not None:
            node = self.nodes[loop]
            raise ValueError(f"edges joins node {node!r} to itself; leave out the diagonal")

    @classmethod
    def _of(cls, pattern: _core.graph.Pattern, names: Iterable[str] | None) -> Graph:
        if names is not None:
            count, names = count_and_names(names)
            if count != pattern.nodes:
                raise ValueError(f"there are {count} names for {pattern.nodes} nodes")
        return object.__new__(cls)._set(names=names, _pattern=pattern)

    @classmethod
    def from_adjacency(
        cls, adjacency: ArrayLike | SparseMatrix, names: Iterable[str] | None = None
    ) -> Graph:
        """The graph with an edge at each nonzero entry off the diagonal.

        `adjacency` is a dense or sparse square matrix. One triangle is enough. A frame's rows are
        matched to its columns by label, and the labels name the nodes, as `str` writes them,
        unless they are just 0, 1, ... `names` reorders the nodes if it holds the same labels, and
        otherwise renames them.

        Examples
        --------
        >>> Graph.from_adjacency([[2, -1, 0], [-1, 2, -1], [0, -1, 2]]).edges
        ((0, 1), (1, 2))
        """
        if is_sparse(adjacency):
            starts, columns, values = stored_rows(adjacency, "adjacency")
            present = finite_array(values, "the stored entries of adjacency") != 0
            kept_before = np.concatenate([[0], np.cumsum(present)])
            starts, columns = indices(kept_before[starts]), columns[present]
        else:
            if as_frame(adjacency, "adjacency") is not None:
                adjacency, names = _labelled(adjacency, names)
            matrix = real_array(adjacency, "adjacency")
            require_square(matrix.shape, "adjacency")
            if matrix.dtype.kind == "f":
                finite_array(np.where(np.eye(len(matrix), dtype=bool), 0, matrix), "adjacency")
            starts, columns = marked_rows(matrix != 0)
        return cls._of(_core.graph.Pattern.from_rows("adjacency", starts, columns), names)

    @classmethod
    def from_cliques(
        cls, cliques: Iterable[Iterable[Node]], nodes: int | Iterable[str] | None = None
    ) -> Graph:
        """The graph in which the nodes of each clique are all joined.

        Without `nodes`, they are the names in the order of their first mention, or the positions
        up to the largest.

        Examples
        --------
        >>> Graph.from_cliques([["x", "y"], ["y", "z"]]).neighbors("y")
        ('x', 'z')
        """
        groups = node_lists(cliques, "cliques", "each clique")
        members = list(itertools.chain.from_iterable(groups))
        if nodes is None and any(issubclass(kind, str) for kind in set(map(type, members))):
            nodes = cast("list[str]", list(dict.fromkeys(members)))
        elif nodes is None:
            numbers = node_positions(members, MAX_ENTRIES, {}, "cliques")
            nodes = int(numbers.max()) + 1 if members else 0
        count, names = count_and_names(nodes)
        starts = indices([0, *itertools.accumulate(map(len, groups))])
        chosen = node_positions(members, count, numbered(names), "cliques")
        return cls._of(_core.graph.Pattern.from_cliques(count, starts, chosen), names)

    @classmethod
    def banded(cls, p: int | Iterable[str], width: int) -> Graph:
        """The graph that joins nodes whose positions differ by at most `width`.

        Examples
        --------
        >>> Graph.banded(4, 2).cliques
        ((0, 1, 2), (1, 2, 3))
        """
        count, names = count_and_names(p, "p")
        return cls._of(_core.graph.Pattern.banded(count, integer(width, "width")), names)

    @classmethod
    def from_networkx(cls, graph: NetworkxGraph) -> Graph:
        """A networkx graph, without its loops and weights.

        Nodes that are the integers 0 to p - 1, in any order, are positions. Any others become
        names, as `str` writes them, in the graph's order.
        """
        if not isinstance(graph, import_extra("networkx").Graph):
            raise TypeError(f"graph must be a networkx graph, not {type(graph).__name__}")
        if graph.is_directed():
            raise ValueError("graph is directed; pass graph.to_undirected() or its moral graph")
        p, adjacency = len(graph), dict(graph.adjacency())
        names = None if adjacency.keys() == set(range(p)) else [str(node) for node in adjacency]
        place = {node: k for k, node in enumerate(range(p) if names is None else adjacency)}
        neighbors = itertools.chain.from_iterable(adjacency.values())
        others = np.fromiter(map(place.__getitem__, neighbors), np.uint32)
        degrees = np.fromiter(map(len, adjacency.values()), np.intp)
        own = indices([place[node] for node in adjacency]).repeat(degrees)
        ends = np.column_stack([own, others]).ravel()
        return cls._of(_core.graph.Pattern.from_edges(p, ends)[0], names)

    def to_networkx(self) -> NetworkxGraph:
        """The same nodes and edges as a ``networkx.Graph``."""
        graph = import_extra("networkx").Graph()
        graph.add_nodes_from(self.nodes)
        graph.add_edges_from(self.edges)
        return graph

    @property
    def p(self) -> int:
        """The number of nodes."""
        return self._pattern.nodes

    @property
    def nodes(self) -> Sequence[Node]:
        """The names, or the positions if there are none."""
        return range(self.p) if self.names is None else self.names

    @property
    def edge_count(self) -> int:
        """The number of edges."""
        return self._pattern.edge_count

    @cached_property
    def edge_array(self) -> NDArray[np.intp]:
        """The edges as positions, of shape ``(edge_count, 2)``, in the order of `edges`."""
        return read_only(self._pattern.edge_ends().astype(np.intp).reshape(-1, 2))

    @cached_property
    def edges(self) -> tuple[tuple[Node, Node], ...]:
        """Each edge once, ordered by the positions of its first node and then its second."""
        first, second = self.edge_array.T.tolist()
        return tuple(zip(self._labels(first), self._labels(second), strict=True))

    @property
    def adjacency(self) -> CsrArray:
        """A symmetric ``scipy.sparse.csr_array`` that is true at the edges."""
        starts, columns = self._pattern.rows()
        matrix = sparse_array(starts, columns, columns != np.arange(self.p).repeat(np.diff(starts)))
        matrix.eliminate_zeros()
        return matrix

    def neighbors(self, v: Node) -> tuple[Node, ...]:
        """The nodes joined to `v`."""
        own = self._position(v, "v")
        row = self._pattern.row(own).tolist()
        row.remove(own)
        return self._labels(row)

    @property
    def is_chordal(self) -> bool:
        """Whether every cycle of four or more nodes has a chord."""
        return self._pattern.is_chordal()

    @cached_property
    def chordless_cycle(self) -> tuple[Node, ...] | None:
        """The nodes along a cycle of four or more without a chord. None for a chordal graph."""
        cycle = self._pattern.chordless_cycle()
        return None if cycle is None else self._labels(cycle.tolist())

    @cached_property
    def cliques(self) -> tuple[tuple[Node, ...], ...]:
        """The maximal cliques of a chordal graph, in running intersection order."""
        self._require_chordal("cliques")
        return self._groups(self._pattern.cliques())

    @cached_property
    def clique_tree(self) -> CliqueTree:
        """The clique tree of a chordal graph, with one root in each connected component."""
        self._require_chordal("clique_tree")
        ends, separators = self._pattern.clique_tree()
        edges = tuple(zip(ends[::2].tolist(), ends[1::2].tolist(), strict=True))
        return CliqueTree(self.cliques, edges, self._groups(separators))

    @cached_property
    def elimination_order(self) -> tuple[Node, ...]:
        """An order of a chordal graph's nodes in which each one's later neighbours are a clique."""
        self._require_chordal("elimination_order")
        return self._labels(self._pattern.order()[0][::-1].tolist())

    def _earlier_degrees(self, purpose: str) -> NDArray[np.intp]:
        """How many earlier neighbours each node has, along `elimination_order` backwards."""
        self._require_chordal(purpose)
        return self._pattern.order()[1].astype(np.intp)

    def triangulate(self) -> Graph:
        """A chordal graph with these edges and few others. A chordal graph is returned as it is."""
        return self if self.is_chordal else Graph._of(self._pattern.triangulate(), self.names)

    def separates(self, a: Nodes, b: Nodes, given: Nodes = ()) -> bool:
        """Whether every path from `a` to `b` passes through `given`.

        Each is a node or several, and no node may be in two of them. Separated variables are
        independent given `given` in every Gaussian model on the graph.
        """
        sets, owners = [], dict[int, str]()
        for name, nodes in {"a": a, "b": b, "given": given}.items():
            several = listed([nodes] if np.isscalar(nodes) else nodes, name)
            sets.append(node_positions(several, self.p, self._by_name, name))
            for node in sets[-1].tolist():
                if (owner := owners.setdefault(node, name)) != name:
                    raise ValueError(f"node {self.nodes[node]!r} is in both {owner} and {name}")
        return self._pattern.separates(*sets)

    def _named(self, names: Names) -> Graph:
        """This graph, with the names of its variables if it has none and they are strings."""
        if self.names is not None or names is None or not all(isinstance(n, str) for n in names):
            return self
        return Graph._of(self._pattern, map(str, names))

    def _names_among(self, labels: Names) -> Names:
        """The names as a frame has them: here they are strings, also for its integers or dates."""
        if self.names is None or labels is None:
            return self.names
        by_text = {str(label): label for label in labels}
        return tuple(by_text.get(name, name) for name in self.names)

    def _within(self, against: Graph) -> Graph:
        """`against` with its nodes in the order of this graph, all of whose edges it must have."""
        if against.p != self.p:
            raise ValueError(f"against has {against.p} nodes, but the graph has {self.p}")
        order = order_by_name(against.names, self.names, "against")
        if order is not None:
            against = Graph(self.p, np.argsort(order)[against.edge_array])
        absent = ~np.isin(self.edge_array @ [self.p, 1], against.edge_array @ [self.p, 1])
        if absent.any():
            edge = self._labels(self.edge_array[absent.argmax()].tolist())
            raise ValueError(f"against must have all the graph's edges, but lacks {edge!r}")
        return Graph._of(against._pattern, self.names)

    def _require_chordal(self, purpose: str) -> None:
        if self.chordless_cycle is not None:
            raise ValueError(
                f"{purpose} needs a chordal graph, but the cycle {abridged(self.chordless_cycle)} "
                "has no chord; triangulate() adds the edges that make it chordal"
            )

    def _labels(self, chosen: Iterable[int]) -> tuple[Node, ...]:
        return tuple(chosen if self.names is None else map(self.names.__getitem__, chosen))

    def _groups(self, runs: NDArray[np.uint32]) -> tuple[tuple[Node, ...], ...]:
        """The sets of nodes in `runs`, where each comes after its size."""
        stream, labels = iter(runs.tolist()), tuple if self.names is None else self._labels
        return tuple([labels(itertools.islice(stream, size)) for size in stream])

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return numbered(self.names)

    def _position(self, node: object, argument: str) -> int:
        return node_position(node, self.p, self._by_name, argument)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self.nodes == other.nodes and np.array_equal(self.edge_array, other.edge_array)

    def __hash__(self) -> int:
        return hash((self.nodes, self.edge_array.tobytes()))

    def __reduce__(self) -> tuple[object, ...]:
        nodes = self.p if self.names is None else self.names
        return Graph, (nodes, self._pattern.edge_ends().reshape(-1, 2))

    def __repr__(self) -> str:
        if self.p > 12 or self.edge_count > 12:
            return f"<Graph with {self.p} nodes and {self.edge_count} edges>"
        return f"Graph({self.p if self.names is None else list(self.names)}, {list(self.edges)})"


def _labelled(frame: object, names: Iterable[str] | None) -> tuple[RealArray, list[str] | None]:
    """A frame's matrix, with its rows and columns in the order of the names that it returns."""
    matrix, own = read_matrix(frame, None, "adjacency")
    if isinstance(names, set | frozenset):
        count_and_names(names, "names")
    wanted = None if names is None else listed(names, "names")
    if own is None or own == tuple(range(len(own))):
        return matrix, wanted
    by_text = {str(label): label for label in own}
    if wanted is None or set(map(str, wanted)) != by_text.keys():
        return matrix, wanted or list(map(str, own))
    labels = tuple(by_text[str(name)] for name in wanted)
    return read_matrix(frame, labels, "adjacency")[0], list(map(str, wanted))


def checked_graph(graph: object, name: str = "graph") -> Graph:
    """`graph`, if it is a `Graph`."""
    if not isinstance(graph, Graph):
        raise TypeError(
            f"{name} must be a covara.graphical.Graph, not {type(graph).__name__}; build one with "
            "Graph(nodes, edges), Graph.from_adjacency or Graph.from_networkx"
        )
    return graph
