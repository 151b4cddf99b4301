"""Graphs, and Gaussian models whose precision is zero off a graph."""

from ._graph import CliqueTree, Graph

__all__ = [
    "CliqueTree",
    "Graph",
]
