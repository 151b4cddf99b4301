"""The deviance of a chordal graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import _core
from .._immutable import cached_property
from ._law import ScalarLaw, count

if TYPE_CHECKING:
    from ..graphical import Graph


class GraphDeviance(ScalarLaw):
    """The deviance n (log det fitted - log det S), when the precision is zero off the graph.

    Parameters
    ----------
    graph : covara.graphical.Graph
        A chordal graph. For others the law depends on the covariance.
    n : int
        The number of rows, which must exceed the number of nodes. The mean is estimated.

    Examples
    --------
    >>> from covara import graphical, nulls
    >>> law = nulls.GraphDeviance(graphical.Graph.banded(4, 1), n=10)
    >>> print(law.sf(12.6668).round(4))
    0.05
    """

    graph: Graph
    n: int
    _degrees: list[int]

    def __init__(self, graph: Graph, n: int) -> None:
        # The models in `graphical` import this package.
        from ..graphical import Graph

        if not isinstance(graph, Graph):
            raise TypeError(f"graph must be a covara.graphical.Graph, not {type(graph).__name__}")
        self._set(_degrees=graph._earlier_degrees("GraphDeviance").tolist())
        self._define(
            lambda graph, n: _core.nulls.graph_deviance(self._degrees, n),
            graph=graph,
            n=count(n, "n"),
        )

    @cached_property
    def _exact(self) -> _core.exact.Law:
        return _core.exact.graph_deviance(self._degrees, self.n)
