"""The labels of a sample's rows, for results and figures that point at single rows."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs._variables import Variables
from ._data import Data, read
from ._rows import NanPolicy
from ._table import Table, with_columns


def labels_at(index: Any, rows: NDArray[np.intp]) -> list[Hashable]:
    """Some of the labels from `read_labelled`, as plain Python values."""
    return list(index[rows]) if hasattr(index, "take") else [index[row] for row in rows.tolist()]


def read_labelled(
    x: object, nan_policy: NanPolicy, columns: Variables | None
) -> tuple[Data, Sequence[Hashable], NDArray[np.intp]]:
    """The sample, the index or the numbers of all the rows of `x`, and the positions of its own."""
    table = with_columns(x, columns, "x")
    data = read(table, "x", nan_policy)
    if not isinstance(table, Table):
        data._rows()
    used = np.flatnonzero(table.rows(True)[0].complete()) if data.omitted else np.arange(data.n)
    index = None if table.frame is None else table.frame.index
    return data, range(table.n) if index is None else index, used
