"""Shortcuts for pandas and Polars, where narwhals would cost more than a whole test."""

from __future__ import annotations

import sys
from collections.abc import Hashable
from typing import Any

import numpy as np

from ._arguments import RealArray, epsilon_of
from ._names import Names

_EPSILONS = {np.dtype(code): epsilon_of(np.empty(0, code)) for code in "dfe?bhiqBHIQ"}
_SHORT = 1000


def pandas_columns(x: Any) -> tuple[Hashable, ...] | None:
    """The column names of a pandas frame in which they are distinct, else None."""
    if type(x) is not getattr(sys.modules.get("pandas"), "DataFrame", None):
        return None
    return tuple(x.columns.tolist()) if x.columns.is_unique else None


def plain_frame(x: Any, wanted: Names = None) -> tuple[RealArray, float, Names] | None:
    """The numbers, rounding error and names of a frame whose columns need no conversion.

    With `wanted` names, it must have just those, in that order.
    """
    if (names := pandas_columns(x)) is not None:
        found = _pandas_values(x) if wanted in (None, names) else None
        return found and (*found, names)
    polars: Any = sys.modules.get("polars")
    if type(x) is getattr(polars, "DataFrame", None):
        names, kinds = tuple(x.columns), set(map(type, x.dtypes))
        plain = kinds in ({polars.Float64}, {polars.Float32}, {polars.Int64})
        if plain and wanted in (None, names):
            values = x.to_numpy()
            return values, epsilon_of(values), names
    return None


def _pandas_values(x: Any) -> tuple[RealArray, float] | None:
    """As `frame_values`, for a pandas frame whose columns are all plain NumPy numbers."""
    if len(x) <= _SHORT:
        # Asking for the dtypes is the slow part. A locked view of several columns has only one.
        values = x.to_numpy()
        if not values.flags.writeable and values.shape[1] > 1 and values.dtype in _EPSILONS:
            return values, _EPSILONS[values.dtype]
    kinds = set(x.dtypes.tolist())
    if not kinds or not kinds <= _EPSILONS.keys():
        return None
    return x.to_numpy(None if len(kinds) == 1 else np.float64), max(
        map(_EPSILONS.__getitem__, kinds)
    )


def pandas_categories(labels: Any) -> list[Hashable] | None:
    """The categories of categorical pandas labels, in their order, else None."""
    kind = getattr(labels, "dtype", None)
    if type(kind) is not getattr(sys.modules.get("pandas"), "CategoricalDtype", None):
        return None
    return list(kind.categories)  # type: ignore[union-attr]
