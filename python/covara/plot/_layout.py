"""Where to put a graph's nodes."""

from __future__ import annotations

import numpy as np

from .. import linalg
from .._inputs._arguments import FloatArray
from ..graphical import Graph


def circle(graph: Graph) -> FloatArray:
    """Clockwise from the top, in the nodes' order."""
    angles = 2 * np.pi * np.arange(graph.p) / max(graph.p, 1)
    return np.column_stack([np.sin(angles), np.cos(angles)])


def stress(graph: Graph) -> FloatArray:
    """Places whose distances are near the graph's, by Kamada and Kawai's criterion."""
    from scipy.optimize import minimize
    from scipy.sparse.csgraph import shortest_path

    p = graph.p
    if p < 3:
        return circle(graph)
    lengths = shortest_path(graph.adjacency, directed=False, unweighted=True)
    apart = np.isinf(lengths)
    lengths[apart] = 0.6 * lengths[~apart].max() + 1
    # A path drawn straight would leave its labels no room, so long ways count for a little less.
    lengths = lengths**0.85
    weights = (1 - np.eye(p)) / (lengths + np.eye(p)) ** 2

    def strain(flat: FloatArray) -> tuple[float, FloatArray]:
        places = flat[:p] + 1j * flat[p:]
        distances = np.maximum(np.abs(places[:, None] - places), 1e-9)
        pulls = weights * (distances - lengths)
        shares = pulls / distances
        slope = 4 * (shares.sum(axis=1) * flat.reshape(2, p) - flat.reshape(2, p) @ shares)
        return float(np.sum(pulls * (distances - lengths))), slope.ravel()

    # Classical scaling gives the start. The circle parts nodes that it would put in one place.
    squares = lengths**2 - np.mean(lengths**2, axis=0)
    squares -= squares.mean(axis=1, keepdims=True)
    values, vectors = linalg.eigh(-(squares + squares.T) / 4)
    start = vectors[:, :-3:-1] * np.sqrt(np.maximum(values[:-3:-1], 0)) + 0.1 * circle(graph)
    found = minimize(strain, start.T.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 300})
    return found.x.reshape(2, p).T  # type: ignore[no-any-return]
