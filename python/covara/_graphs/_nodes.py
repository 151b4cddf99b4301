"""Nodes as users give them, where integers are positions and strings are names."""

from __future__ import annotations

import itertools
import numbers
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from .. import _core
from .._inputs._arguments import integer
from ._sparse import MAX_ENTRIES, Indices, indices

Node: TypeAlias = int | str
Nodes: TypeAlias = Node | Iterable[Node]
NodeNames: TypeAlias = tuple[str, ...] | None


def abridged(nodes: Sequence[Node]) -> str:
    """Nodes for a message, of which a long list shows only the start."""
    more = f", and {len(nodes) - 20} more" if len(nodes) > 20 else ""
    return f"({', '.join(map(repr, nodes[:20]))}{more})"


def listed(values: object, name: str) -> list[Any]:
    if isinstance(values, str | bytes) or not np.iterable(values):
        raise TypeError(f"{name} must be a collection of nodes, not {values!r:.60}")
    return list(values)


def node_lists(values: object, name: str, each: str) -> list[Sequence[Node]]:
    """A list of tuples or lists of nodes."""
    groups = listed(values, name)
    plain = set(map(type, groups)) <= {tuple, list}
    return groups if plain else [listed(group, each) for group in groups]


def count_and_names(nodes: object, name: str = "nodes") -> tuple[int, NodeNames]:
    if isinstance(nodes, numbers.Number) or getattr(nodes, "ndim", None) == 0:
        return integer(nodes, name, maximum=MAX_ENTRIES), None
    if isinstance(nodes, set | frozenset):
        raise TypeError(f"{name} must be in an order, which a set has not; pass sorted({name})")
    names = listed(nodes, name)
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


def numbered(names: NodeNames) -> dict[str, int]:
    return {} if names is None else dict(zip(names, itertools.count()))


def node_position(node: object, p: int, by_name: dict[str, int], argument: str) -> int:
    if not isinstance(node, str):
        return integer(node, f"a node of {argument}", maximum=p - 1)
    if node not in by_name:
        known = f"the names are {abridged(list(by_name))}" if by_name else "it has no names"
        raise ValueError(f"{argument} names {node!r}, which is not in the graph; {known}")
    return by_name[node]


def node_positions(nodes: list[Node], p: int, by_name: dict[str, int], argument: str) -> Indices:
    found = _core.graph.positions(nodes, p, by_name)
    if found is None:
        return indices([node_position(node, p, by_name, argument) for node in nodes])
    return found


def edge_ends(edges: object, p: int, by_name: dict[str, int]) -> Indices:
    """The positions of the two ends of each edge, one edge after another."""
    if not hasattr(edges, "__array__"):
        pairs = node_lists(edges, "edges", "each edge")
        if set(map(len, pairs)) - {2}:
            pair = next(pair for pair in pairs if len(pair) != 2)
            raise ValueError(f"each edge must be a pair of nodes, not {pair!r:.60}")
        return node_positions(list(itertools.chain.from_iterable(pairs)), p, by_name, "edges")
    array = np.asarray(edges)
    if array.size and array.shape[1:] != (2,):
        raise ValueError(
            f"edges must have shape (m, 2), not {array.shape}; "
            "for a matrix, use Graph.from_adjacency"
        )
    if array.size < 64 or array.dtype.kind not in "iu":
        return node_positions(array.ravel().tolist(), p, by_name, "edges")
    node_positions([array.min(), array.max()], p, by_name, "edges")
    return indices(array).ravel()
