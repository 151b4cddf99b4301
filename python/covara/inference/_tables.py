"""Tables of tests, as frames and in print."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._extras import import_extra
from .._inputs._types import DataFrame

_Heading = TypeVar("_Heading", bound=Hashable)


def table_frame(
    columns: Mapping[_Heading, ArrayLike],
    levels: Sequence[str],
    labels: Sequence[tuple[Hashable, ...]],
    batch: tuple[int, ...] = (),
) -> DataFrame:
    """A frame with a row for each of the `labels`, whose parts are named by `levels`.

    The `columns` broadcast to ``(*batch, len(labels))``. A stack's axes lead the index.
    """
    pandas, shape = import_extra("pandas"), (*batch, len(labels))
    *places, rows = np.indices(shape).reshape(len(shape), math.prod(shape))
    axes = ["sample"] if len(batch) == 1 else [f"sample_{axis}" for axis in range(len(batch))]
    parts = [pandas.Index(part, tupleize_cols=False)[rows] for part in zip(*labels, strict=True)]
    index = pandas.MultiIndex.from_arrays([*places, *parts], names=[*axes, *levels])
    values = {name: np.broadcast_to(column, shape).flatten() for name, column in columns.items()}
    return pandas.DataFrame(values, index if index.nlevels > 1 else index.get_level_values(0))


def printable(label: object) -> str:
    """A user's label on one line, with any control characters spelled out."""
    text = str(label)
    return text if text.isprintable() else repr(text)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "  ".join([label.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for label, *cells in rows
    ]
