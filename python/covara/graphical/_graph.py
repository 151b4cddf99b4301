"""Undirected graphs on variables."""

from __future__ import annotations

import itertools
import numbers
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import RealArray, finite_array, integer, real_array
from .._data import order_by_name, read_matrix
from .._data._frames import as_frame
from .._immutable import Immutable, cached_property, read_only
from ._sparse import (
    MAX_ENTRIES,
    Indices,
    indices,
    is_sparse,
    marked_rows,
    require_square,
    sparse_array,
    stored_rows,
)

Node: TypeAlias = int | str
Nodes: TypeAlias = Node | Iterable[Node]
Names: TypeAlias = tuple[str, ...] | None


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

    names: Names
    _pattern: _core.graph.Pattern

    def __init__(self, nodes: int | Iterable[str], edges: Iterable[Iterable[Node]] = ()) -> None:
        count, names = _count_and_names(nodes)
        self._set(names=names, _pattern=_core.graph.Pattern.banded(count, 0))
        ends = self._ends(edges)
        loops = ends[::2] == ends[1::2]
        if loops.any():
            node = self.nodes[ends[2 * loops.argmax()]]
            raise ValueError(f"edges joins node {node!r} to itself; leave out the diagonal")
        self._set(_pattern=_core.graph.Pattern.from_edges(count, ends))

    @classmethod
    def _of(cls, pattern: _core.graph.Pattern, names: Iterable[str] | None) -> Graph:
        graph = cls.__new__(cls)
        if names is not None:
            count, names = _count_and_names(names)
            if count != pattern.nodes:
                raise ValueError(f"there are {count} names for {pattern.nodes} nodes")
        graph._set(names=names, _pattern=pattern)
        return graph

    @classmethod
    def from_adjacency(cls, adjacency: Any, names: Iterable[str] | None = None) -> Graph:
        """The graph with an edge at each nonzero entry off the diagonal.

        `adjacency` is a dense or sparse square matrix. One triangle is enough. A frame's rows are
        matched to its columns by label, and columns that are strings name the nodes, in the order
        of `names` if those are the same ones.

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
        groups = [_listed(clique, "each clique") for clique in _listed(cliques, "cliques")]
        if nodes is None:
            mentioned: list[Any] = list(dict.fromkeys(itertools.chain.from_iterable(groups)))
            if any(isinstance(node, str) for node in mentioned):
                nodes = mentioned
            else:
                nodes = 1 + max((integer(node, "a node") for node in mentioned), default=-1)
        empty = cls(nodes)
        by_size: dict[int, list[Node]] = {}
        for group in groups:
            by_size.setdefault(len(group), []).extend(group)
        ends = [indices([])]
        for size, members in by_size.items():
            if size > 1:
                pairs = np.column_stack(np.triu_indices(size, 1)).ravel()
                ends.append(
                    empty._positions(members, "cliques").reshape(-1, size)[:, pairs].ravel()
                )
        pattern = _core.graph.Pattern.from_edges(empty.p, np.concatenate(ends))
        return cls._of(pattern, empty.names)

    @classmethod
    def banded(cls, p: int | Iterable[str], width: int) -> Graph:
        """The graph that joins nodes whose positions differ by at most `width`.

        Examples
        --------
        >>> Graph.banded(4, 2).cliques
        ((0, 1, 2), (1, 2, 3))
        """
        count, names = _count_and_names(p, "p")
        return cls._of(_core.graph.Pattern.banded(count, integer(width, "width")), names)

    @classmethod
    def from_networkx(cls, graph: Any) -> Graph:
        """A networkx graph, without its loops and weights.

        Nodes that are the integers 0 to p - 1, in any order, are positions. Any others become
        names, as `str` writes them, in the graph's order.
        """
        if not isinstance(graph, _networkx().Graph):
            raise TypeError(f"graph must be a networkx graph, not {type(graph).__name__}")
        if graph.is_directed():
            raise ValueError("graph is directed; pass graph.to_undirected() or its moral graph")
        edges = [(a, b) for a, b in graph.edges() if a != b]
        if set(graph) == set(range(len(graph))):
            return cls(len(graph), edges)
        position = {node: index for index, node in enumerate(graph)}
        return cls([str(node) for node in graph], [(position[a], position[b]) for a, b in edges])

    def to_networkx(self) -> Any:
        """The same nodes and edges as a ``networkx.Graph``."""
        graph = _networkx().Graph()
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
    def adjacency(self) -> Any:
        """A symmetric ``scipy.sparse.csr_array`` that is true at the edges."""
        starts, columns = self._pattern.rows()
        matrix = sparse_array(starts, columns, columns != np.arange(self.p).repeat(np.diff(starts)))
        matrix.eliminate_zeros()
        return matrix

    def neighbors(self, v: Node) -> tuple[Node, ...]:
        """The nodes joined to `v`."""
        position = self._position(v, "v")
        row = self._pattern.row(position).tolist()
        return self._labels(other for other in row if other != position)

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
        sets = {
            name: self._positions([nodes] if np.isscalar(nodes) else _listed(nodes, name), name)
            for name, nodes in {"a": a, "b": b, "given": given}.items()
        }
        for first, second in itertools.combinations(sets, 2):
            for shared in np.intersect1d(sets[first], sets[second])[:1]:
                raise ValueError(f"node {self.nodes[shared]!r} is in both {first} and {second}")
        return self._pattern.separates(*sets.values())

    def _named(self, names: tuple[Hashable, ...] | None) -> Graph:
        """This graph, with the names of its variables if it has none and they are strings."""
        if self.names is not None or names is None or not all(isinstance(n, str) for n in names):
            return self
        return Graph._of(self._pattern, map(str, names))

    def _names_among(self, labels: tuple[Hashable, ...] | None) -> tuple[Hashable, ...] | None:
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

    def _labels(self, positions: Iterable[int]) -> tuple[Node, ...]:
        return tuple(positions if self.names is None else map(self.names.__getitem__, positions))

    def _groups(self, runs: NDArray[np.uint32]) -> tuple[tuple[Node, ...], ...]:
        """The sets of nodes in `runs`, where each comes after its size."""
        stream = iter(runs.tolist())
        return tuple(self._labels(itertools.islice(stream, size)) for size in stream)

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names or ())}

    def _position(self, node: Any, argument: str) -> int:
        if not isinstance(node, str):
            return integer(node, f"a node of {argument}", maximum=self.p - 1)
        if node not in self._by_name:
            known = f"the names are {abridged(self.names)}" if self.names else "it has no names"
            raise ValueError(f"{argument} names {node!r}, which is not in the graph; {known}")
        return self._by_name[node]

    def _positions(self, nodes: Any, argument: str) -> Indices:
        whole = isinstance(nodes, np.ndarray) and nodes.dtype.kind in "iu"
        if len(nodes) and (whole or set(map(type, nodes)) == {int}):
            nodes = np.asarray(nodes)
            self._position(nodes.min(), argument)
            self._position(nodes.max(), argument)
            return indices(nodes)
        return indices([self._position(node, argument) for node in nodes])

    def _ends(self, edges: Any) -> Indices:
        """The positions of the two ends of each edge, one edge after another."""
        if hasattr(edges, "__array__"):
            edges = np.asarray(edges)
            if edges.size and edges.shape[1:] != (2,):
                raise ValueError(
                    f"edges must have shape (m, 2), not {edges.shape}; "
                    "for a matrix, use Graph.from_adjacency"
                )
            return self._positions(edges.ravel(), "edges")
        pairs = [
            e if type(e) is tuple else _listed(e, "each edge") for e in _listed(edges, "edges")
        ]
        for pair in pairs:
            if len(pair) != 2:
                raise ValueError(f"each edge must be a pair of nodes, not {pair!r:.60}")
        return self._positions(list(itertools.chain.from_iterable(pairs)), "edges")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Graph):
            return NotImplemented
        return self.nodes == other.nodes and np.array_equal(self.edge_array, other.edge_array)

    def __hash__(self) -> int:
        return hash((self.nodes, self.edge_array.tobytes()))

    def __reduce__(self) -> tuple[Any, ...]:
        nodes = self.p if self.names is None else self.names
        return Graph, (nodes, self._pattern.edge_ends().reshape(-1, 2))

    def __repr__(self) -> str:
        if self.p > 12 or self.edge_count > 12:
            return f"<Graph with {self.p} nodes and {self.edge_count} edges>"
        return f"Graph({self.p if self.names is None else list(self.names)}, {list(self.edges)})"


def abridged(nodes: Sequence[Node]) -> str:
    """Nodes for a message, of which a long list shows only the start."""
    more = f", and {len(nodes) - 20} more" if len(nodes) > 20 else ""
    return f"({', '.join(map(repr, nodes[:20]))}{more})"


def _listed(values: Any, name: str) -> list[Any]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a collection of nodes, not {values!r:.60}")
    return list(values)


def _count_and_names(nodes: Any, name: str = "nodes") -> tuple[int, Names]:
    if isinstance(nodes, numbers.Number) or getattr(nodes, "ndim", None) == 0:
        return integer(nodes, name, maximum=MAX_ENTRIES), None
    if isinstance(nodes, set | frozenset):
        raise TypeError(f"{name} must be in an order, which a set has not; pass sorted({name})")
    names = _listed(nodes, name)
    if names == list(range(len(names))):
        return len(names), None
    for label in names:
        if not isinstance(label, str):
            raise TypeError(
                f"{name} must be a count or names, but holds {label!r:.60}; "
                "names are strings, since integers are positions"
            )
    if len(set(names)) < len(names):
        raise ValueError(f"{name} repeats the name {Counter(names).most_common(1)[0][0]!r}")
    return len(names), tuple(map(str, names))


def _labelled(frame: Any, names: Iterable[str] | None) -> tuple[RealArray, Names]:
    """A frame's matrix, with its rows and columns in the order of the names that it returns."""
    matrix, own = read_matrix(frame, None, "adjacency")
    wanted = None if names is None else _count_and_names(names, "names")[1]
    if own is None or not all(isinstance(label, str) for label in own):
        return matrix, wanted
    if wanted is not None and set(wanted) == set(own):
        return read_matrix(frame, wanted, "adjacency")[0], wanted
    return matrix, wanted or tuple(map(str, own))


def _networkx() -> Any:
    try:
        import networkx
    except ImportError as error:
        raise ImportError("this needs networkx: pip install 'covara[networkx]'") from error
    return networkx


def checked_graph(graph: Any, name: str = "graph") -> Graph:
    if not isinstance(graph, Graph):
        raise TypeError(
            f"{name} must be a covara.graphical.Graph, not {type(graph).__name__}; build one with "
            "Graph(nodes, edges), Graph.from_adjacency or Graph.from_networkx"
        )
    return graph
