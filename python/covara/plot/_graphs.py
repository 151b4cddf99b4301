"""Figures of graphs and of the lasso's path."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import networkx
import numpy as np
import scipy
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter
from numpy.typing import ArrayLike, NDArray

from .. import linalg
from .._inputs._arguments import FloatArray, choice, finite_array, integer, real_number
from ..graphical import CovarianceGraphFit, Graph, GraphModel, LassoFit, LassoPath
from ..inference._checks import counted
from ._axes import ACCENT, FAINT, MAIN, Style, axes_or_new, legend, literal, require_kind, spaced

Layout: TypeAlias = str | Mapping[Any, ArrayLike] | ArrayLike | None

_MOST_LABELS = 60
# The stress layout takes seconds beyond the first size, and the springs beyond the second.
_MOST_STRESSED, _MOST_PLACED = 100, 500
# Pale, so that names can be read on them and the edges' colours stand out.
_GROUP_COLORS = "Set3"


def _partial_correlations(model: GraphModel, edges: NDArray[np.integer]) -> FloatArray:
    """Those of these pairs, without the dense precision."""
    precision = model.sparse_precision
    scales = np.sqrt(precision.diagonal())
    entries = precision[edges[:, 0], edges[:, 1]] if len(edges) else np.empty(0)
    return np.asarray(-entries / scales[edges[:, 0]] / scales[edges[:, 1]])


def _circle(p: int) -> FloatArray:
    """Clockwise from the top, in the nodes' order."""
    return np.reshape([*networkx.circular_layout(range(p)).values()], (p, 2))[:, ::-1]


def _stress(structure: Graph) -> FloatArray:
    """Kamada and Kawai's layout, with a finite distance between unconnected nodes."""
    if structure.p < 3:
        return _circle(structure.p)
    lengths = scipy.sparse.csgraph.shortest_path(structure.adjacency, unweighted=True)
    apart = np.isinf(lengths)
    lengths[apart] = 0.6 * lengths[~apart].max() + 1
    # A path drawn straight would leave its labels no room, so long ones count for a little less.
    wanted = {i: dict(enumerate(row)) for i, row in enumerate(lengths**0.85)}
    places = networkx.kamada_kawai_layout(networkx.empty_graph(structure.p), dist=wanted)
    return np.array([*places.values()])


def _springs(structure: Graph) -> FloatArray:
    """Fruchterman and Reingold's layout. It starts from the spectral one, which is not tangled."""
    if structure.p < 3:
        return _circle(structure.p)
    network = networkx.empty_graph(structure.p)
    network.add_edges_from(structure.edge_array.tolist())
    start = np.array([*networkx.spectral_layout(network).values()])
    # Nodes that start at one place would never part.
    start += 0.02 * np.random.default_rng(0).standard_normal(start.shape)
    return np.array([*networkx.spring_layout(network, pos=dict(enumerate(start))).values()])


def _places(
    structure: Graph, layout: Layout, codes: NDArray[np.intp], nodes: list[Hashable]
) -> FloatArray:
    p = structure.p
    if layout is None:
        layout = "stress" if p <= _MOST_STRESSED else "spring" if p <= _MOST_PLACED else "circle"
    if isinstance(layout, str):
        layout = choice(layout, "layout", ("stress", "spring", "circle"))
        if layout == "circle":
            return _circle(p)[codes.argsort(kind="stable").argsort()]
        if p > _MOST_PLACED:
            raise ValueError(f'layout="{layout}" takes at most {_MOST_PLACED} nodes; use "circle"')
        return _stress(structure) if layout == "stress" else _springs(structure)
    if isinstance(layout, Mapping):
        if missing := [node for node in nodes if node not in layout]:
            raise ValueError(f"layout lacks the nodes {missing!r:.200}")
        layout = np.array([layout[node] for node in nodes])
    places = finite_array(layout, "layout")
    if places.shape != (structure.p, 2):
        raise ValueError(f"layout must have shape {(structure.p, 2)}, not {places.shape}")
    return places


def _group_codes(groups: Any, nodes: list[Hashable]) -> tuple[list[Hashable], NDArray[np.intp]]:
    """The groups, in the order that they first occur, and each node's. It is -1 for none."""
    if groups is None:
        return [], np.full(len(nodes), -1)
    if hasattr(groups, "items"):
        of_node = dict(groups.items())
        if all(isinstance(part, list | range | set | np.ndarray) for part in of_node.values()):
            of_node = {node: group for group, part in of_node.items() for node in part}
        if unknown := [*of_node.keys() - set(nodes)]:
            raise ValueError(f"groups has nodes that the graph lacks: {unknown!r:.200}")
    elif np.ndim(groups) == 1 and len(groups) == len(nodes):
        of_node = dict(zip(nodes, groups, strict=True))
    else:
        raise ValueError(
            f"groups must be a mapping or hold a label for each of the {len(nodes):,} nodes, "
            f"not {groups!r:.60}"
        )
    codes = {group: code for code, group in enumerate(dict.fromkeys(of_node.values()))}
    return [*codes], np.array([codes[of_node[node]] if node in of_node else -1 for node in nodes])


def graph(
    source: Graph | GraphModel,
    *,
    groups: Mapping[Any, Any] | ArrayLike | None = None,
    threshold: float = 0.0,
    layout: Layout = None,
    ax: Axes | None = None,
) -> Axes:
    """A graph. For a model, each edge's colour and width show its partial correlation.

    Parameters
    ----------
    source : Graph or graphical model
        The edges of a covariance graph show plain correlations.
    groups : mapping, Series or one label for each node, optional
        Colours the nodes. A mapping goes from nodes to groups, or from groups to lists of nodes.
    threshold : float
        A model's edges that are weaker than this are not drawn, and do not shape the layout.
    layout : {"stress", "spring", "circle"}, array_like of shape (p, 2) or mapping, optional
        "stress", the default up to 100 nodes, keeps distances near those along the edges.
        "spring" is quicker, and the default up to 500. "circle" keeps each group together.
    ax : Axes, optional

    Examples
    --------
    >>> graph(Graph.banded(list("abcd"), 1)).get_title()
    '4 variables, 3 edges'
    """
    require_kind(source, Graph | GraphModel, "source", "a Graph or a graphical model")
    structure = source if isinstance(source, Graph) else source.graph
    edges, p, nodes = structure.edge_array, structure.p, list(source.names or range(structure.p))
    weights, meaning = None, "partial correlation"
    if isinstance(source, CovarianceGraphFit):
        weights, meaning = linalg.correlation(source.cov)[edges[:, 0], edges[:, 1]], "correlation"
    elif isinstance(source, GraphModel):
        weights = _partial_correlations(source, edges)
    title = f"{counted(p, 'variable')}, {counted(len(edges), 'edge')}"
    threshold = real_number(threshold, "threshold")
    if not 0 <= threshold <= 1:
        raise ValueError(f"threshold must be from 0 to 1, but is {threshold:g}")
    if threshold:
        if weights is None:
            raise ValueError("threshold needs a model, since a Graph's edges have no strength")
        strong = np.abs(weights) >= threshold
        edges, weights = edges[strong], weights[strong]
        structure = Graph(p, edges)
        title += f"; the {len(edges):,} of size {threshold:g} or more"
    group_names, codes = _group_codes(groups, nodes)
    places = _places(structure, layout, codes, nodes)
    palette = colormaps[_GROUP_COLORS]
    if len(group_names) > palette.N:
        palette = colormaps["rainbow"].resampled(len(group_names))
    colors = np.where(codes[:, None] < 0, 1.0, palette(codes))

    ax, widest = axes_or_new(ax, (5.6, 4.8)), float(np.clip(20 / np.sqrt(p + 1), 1, 4.5))
    lines = LineCollection(list(places[edges]), colors=FAINT, linewidths=widest / 3, zorder=1)
    keys = []
    if weights is not None and weights.any():
        largest = np.abs(weights).max()
        lines.set_linewidth(list(widest * (0.1 + 0.9 * np.abs(weights) / largest)))
        lines.set_color([MAIN if weight > 0 else ACCENT for weight in weights])
        keys = [
            Line2D([], [], color=color, linewidth=widest * (0.1 + 0.9 * size / largest), label=text)
            for color, size, text in (
                (MAIN, weights.max(), f"positive, up to {weights.max():.2g}"),
                (ACCENT, -weights.min(), f"negative, down to {weights.min():.2g}"),
            )
            if size > 0
        ]
    style: Style = {"fontsize": "small", "title_fontsize": "small", "frameon": False}
    if group_names:
        dot: Style = {"marker": "o", "linestyle": "", "markeredgecolor": "0.3"}
        dots = [Line2D([], [], color=palette(code), **dot) for code in range(len(group_names))]
        names = [literal(name) for name in group_names]
        key = ax.legend(dots, names, loc="center left", bbox_to_anchor=(1, 0.5), **style)
        if keys:
            # Axes keep only their last legend, unless the others are added as plain artists.
            ax.add_artist(key).set_clip_on(False)
    if keys:
        place: Style = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "ncols": 2}
        ax.legend(handles=keys, title=meaning, **place, **style)
    ax.add_collection(lines)
    look: Style = {"s": min(30, 3000 / max(p, 1)), "color": "0.2", "linewidths": 0}
    if group_names:
        look = {"s": 3 * look["s"], "c": colors, "edgecolors": "0.3", "linewidths": 0.4}
    ax.scatter(places[:, 0], places[:, 1], zorder=2, **look)
    if p <= _MOST_LABELS:
        box = {"boxstyle": "round,pad=0.3", "edgecolor": "0.3", "lw": 0.7}
        size = "small" if p <= 20 else "xx-small"
        for node, (x, y), color in zip(nodes, places, colors, strict=True):
            box["facecolor"] = color
            ax.text(x, y, literal(node), ha="center", va="center", fontsize=size, bbox=box)
    ax.set_aspect("equal", adjustable="datalim")
    ax.margins(0.12 if p <= _MOST_LABELS else 0.03)
    ax.set_axis_off()
    ax.set_title(title)
    return ax


def lasso_path(
    path: LassoPath, best: str | LassoFit | None = "ebic", *, most: int = 8, ax: Axes | None = None
) -> Axes:
    """Each pair's partial correlation as the penalty falls, with the number of edges on top.

    Parameters
    ----------
    path : LassoPath
    best : {"ebic", "cv"}, LassoFit or None
        The model whose penalty is marked.
    most : int
        How many of the strongest pairs get a colour and a label.
    ax : Axes, optional

    See Also
    --------
    covara.graphical.lasso_path

    Examples
    --------
    >>> from covara import Moments, graphical
    >>> sample = Moments(500, cov=[[1, 0.5, 0.1], [0.5, 1, 0.2], [0.1, 0.2, 1]])
    >>> lasso_path(graphical.lasso_path(sample)).get_ylabel()
    'partial correlation'
    """
    require_kind(path, LassoPath, "path", "what covara.graphical.lasso_path returns")
    most, order = integer(most, "most"), np.argsort(-path.penalties, kind="stable")
    chosen = path.best(best) if isinstance(best, str) else best
    if chosen is not None:
        require_kind(chosen, LassoFit, "best", "'ebic', 'cv', a model of the path or None")
    penalties, models = path.penalties[order], [path[i] for i in order]
    nodes = path.names or range(path[0].p)
    edges = np.unique(np.vstack([model.graph.edge_array for model in models]), axis=0)
    curves = np.column_stack([_partial_correlations(model, edges) for model in models])
    ranking = np.argsort(-np.abs(curves).max(axis=1), kind="stable")

    ax = axes_or_new(ax, (6.8, 4.2))
    others = [np.column_stack([penalties, curve]) for curve in curves[ranking[most:]]]
    faint = LineCollection(others, colors="0.75", linewidths=0.6, rasterized=len(others) > 500)
    ax.add_collection(faint)
    ax.axhline(0, color=FAINT, linewidth=0.6)
    ax.update_datalim(np.column_stack([penalties, 0 * penalties]))
    ends = curves[ranking[:most], -1]
    span = max(curves.max(initial=0) - curves.min(initial=0), 1e-12)
    heights = spaced(ends, 0.06 * span)
    for j, height in zip(ranking[:most], heights, strict=True):
        color = ax.plot(penalties, curves[j], marker="o" * (len(models) < 4))[0].get_color()
        text = " – ".join(literal(nodes[node]) for node in edges[j])
        beside = ax.get_yaxis_transform()
        ax.text(1.01, height, text, transform=beside, color=color, va="center", fontsize="small")
        ax.update_datalim([(penalties[-1], height)])
    if chosen is not None:
        name = best.upper() if isinstance(best, str) else "chosen"
        label = f"{name}: {chosen.penalty:.3g}, {counted(chosen.graph.edge_count, 'edge')}"
        ax.axvline(float(chosen.penalty), color="black", linestyle="--", linewidth=1, label=label)
    if penalties[-1] > 0:
        ax.set_xscale("log")
        decades = np.log10(penalties[0] / penalties[-1])
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.margins(x=0.01, y=0.08)
    ax.autoscale_view()
    ax.xaxis.set_inverted(True)
    marked = np.unique(np.linspace(0, len(models) - 1, 7).round().astype(np.intp))
    top = ax.secondary_xaxis("top")
    top.set_xticks(penalties[marked], [f"{models[i].graph.edge_count:,}" for i in marked])
    top.minorticks_off()
    top.set_xlabel("edges")
    ax.set(xlabel="penalty", ylabel="partial correlation")
    legend(ax, loc="lower left" if -curves.min(initial=0) > span / 2 else "upper left")
    return ax
