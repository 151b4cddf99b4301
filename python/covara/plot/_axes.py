"""What all the figures share: their axes, their colours and their labels."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from types import UnionType
from typing import Any, Literal, TypeAlias

import numpy as np
import scipy
from matplotlib import pyplot, rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from .._inputs._arguments import FloatArray
from .._inputs._names import Names
from .._inputs._variables import Variables, positions

#: The first is for the data and the second for what it is compared with.
MAIN, ACCENT, FAINT = "C0", "C3", "0.45"
#: A figure with more points than this holds them as an image, so that a PDF stays small.
MOST_VECTOR_POINTS = 5000
_LONGEST_LABEL = 28
# Invisible, but part of the spelling in Persian and Indic scripts.
_JOINERS = "\u200c\u200d"
_TEX_ESCAPES = {ord(c): rf"\texttt{{\symbol{{{ord(c)}}}}}" for c in "#$%&\\^_{}~<>|"}

#: Keywords for Matplotlib.
Style: TypeAlias = dict[str, Any]
_Corner: TypeAlias = Literal["upper left", "upper right", "lower left", "lower right"]


def axes_or_new(ax: Axes | None, size: tuple[float, float] = (6.0, 4.0)) -> Axes:
    """`ax`, or the axes of a new pyplot figure. Call it last, so that an error leaves no figure."""
    if ax is None:
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
        ax.spines[["top", "right"]].set_visible(False)
    elif not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax


def plain_text(text: str) -> str:
    """`text` in the form that makes Matplotlib show it as it is, and never as markup.

    Characters that cannot be printed, and would corrupt an SVG file, become escapes such as \\x07.
    """
    text = "".join(c if c.isprintable() or c in _JOINERS else ascii(c)[1:-1] for c in text)
    if rcParams["text.usetex"]:
        return text.translate(_TEX_ESCAPES)
    return text.replace("$", r"\$") if rcParams["text.parse_math"] else text


def literal(name: Hashable) -> str:
    """A user's name as a short label on one line."""
    text = " ".join(str(name).split())
    if len(text) > _LONGEST_LABEL:
        text = f"{text[: _LONGEST_LABEL - 10]}…{text[-9:]}"
    # A legend leaves out labels that are empty or start with an underscore.
    return " " * (text[:1] in ("", "_")) + plain_text(text)


def variable_label(names: Names, position: int) -> str:
    """The variable's name, or else its position."""
    return f"variable {position}" if names is None else literal(names[position])


def require_kind(value: object, kind: type | UnionType, argument: str, wanted: str) -> None:
    """Refuses a value of another type, and a stack."""
    if not isinstance(value, kind):
        raise TypeError(f"{argument} must be {wanted}, not {type(value).__name__}")
    require_single(getattr(value, "batch_shape", ()), argument)


def require_single(batch: tuple[int, ...], argument: str) -> None:
    """Refuses a stack."""
    if batch:
        raise ValueError(f"a figure shows one {argument}, not a stack of shape {batch}")


def two_of(selection: Variables, count: int, argument: str, names: Names = None) -> list[int]:
    """The positions of the two things on the axes."""
    if count < 2:
        raise ValueError(f"this figure needs two {argument}, but there is only one")
    chosen = positions(selection, count, argument, names)
    if len(chosen) != 2:
        raise ValueError(f"{argument} must choose two, but chooses {len(chosen)}")
    return chosen


def scatter(ax: Axes, points: FloatArray, **style: object) -> Artist:
    """Points of shape (n, 2), smaller and fainter as they grow in number."""
    n = max(len(points), 1)
    look: Style = {"s": np.clip(400 / n**0.6, 2, 22), "linewidths": 0}
    look |= {"alpha": np.clip(12 / n**0.5, 0.15, 0.8), "rasterized": n > MOST_VECTOR_POINTS}
    look |= style
    return ax.scatter(points[:, 0], points[:, 1], **look)


def legend(ax: Axes, loc: _Corner | None = None) -> None:
    """A legend, if anything has a label."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(fontsize="small", framealpha=0.85, edgecolor="none", loc=loc)


def spaced(wanted: Sequence[float] | FloatArray, gap: float) -> FloatArray:
    """The nearest positions to those `wanted` that are at least `gap` apart."""
    order, steps = np.argsort(wanted), gap * np.arange(len(wanted))
    placed = np.empty(len(wanted))
    if len(wanted):
        fit = scipy.optimize.isotonic_regression(np.asarray(wanted)[order] - steps)
        placed[order] = fit.x + steps
    return placed
