"""The deviance of a chordal graph."""

from __future__ import annotations

from numpy.typing import ArrayLike

from .. import _core
from .._graphs._graph import Graph, checked_graph
from ._law import ScalarLaw
from ._stack import read_degrees


class GraphDeviance(ScalarLaw):
    """The deviance n (log det fitted - log det S), when the precision is zero off the graph.

    Parameters
    ----------
    graph : covara.graphical.Graph
        A chordal graph. For others the law depends on the covariance.
    n : int or array_like
        The number of rows, which must exceed the number of nodes. The mean is estimated.
    against : covara.graphical.Graph, optional
        A chordal graph with all the edges of `graph`, whose fit takes the place of S. The rows
        need then only outnumber its largest clique.

    Examples
    --------
    >>> from covara import graphical, nulls
    >>> law = nulls.GraphDeviance(graphical.Graph.banded(4, 1), n=10)
    >>> print(law.sf(12.6668).round(4))
    0.05
    """

    graph: Graph
    n: int
    against: Graph | None = None

    def __init__(self, graph: Graph, n: ArrayLike, against: Graph | None = None) -> None:
        degrees = checked_graph(graph)._earlier_degrees("GraphDeviance").tolist()
        larger, extra = list(range(graph.p)), {}
        if against is not None:
            extra["against"] = graph._within(checked_graph(against, "against"))
            # The law depends only on how often each degree occurs, and sorting pairs them off.
            degrees, larger = sorted(degrees), sorted(against._earlier_degrees("against").tolist())
        parameters = {"graph": graph, "n": read_degrees(n, "n"), **extra}
        self._define(lambda n, **_: _core.nulls.graph_deviance(degrees, larger, n), **parameters)
