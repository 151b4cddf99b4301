"""Graphs, and Gaussian models whose precision is zero off a graph."""

# Threads can deadlock if one enters a package by a private module, so the packages come first.
from .. import _samples, inference, linalg  # noqa: F401
from .._graphs._graph import CliqueTree, Graph
from ._ar1 import AR1
from ._complete import CliqueError, Completion, complete
from ._fit import CovarianceGraphFit, DevianceResult, GraphFit, fit, fit_covariance_graph
from ._lasso import LassoFit, lasso
from ._model import GraphModel
from ._path import LassoPath, lasso_path
from ._select import Selection, select

__all__ = [
    "AR1",
    "CliqueError",
    "CliqueTree",
    "Completion",
    "CovarianceGraphFit",
    "DevianceResult",
    "Graph",
    "GraphFit",
    "GraphModel",
    "LassoFit",
    "LassoPath",
    "Selection",
    "complete",
    "fit",
    "fit_covariance_graph",
    "lasso",
    "lasso_path",
    "select",
]
