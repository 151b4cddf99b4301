"""Points and matrices whose variables may come with names."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._arguments import RealArray, at_index, first_index, real_array
from ._frames import as_frame, frame_values, is_series, row_labels, series_values
from ._names import Names, checked_names, column_label, order_by_name


def index_names(frame: Any, argument: str) -> Names:
    """The names in a pandas index. Integers there number the rows, and are not names."""
    index = row_labels(frame)
    if index is None or index.dtype.kind in "iu":
        return None
    return checked_names(index, len(index), f"the index of {argument}")


def point_names(x: Any, argument: str) -> Names:
    """The names that points carry: a frame's columns, a series' index or a mapping's keys."""
    if isinstance(x, Mapping):
        return tuple(x)
    frame = as_frame(x, argument)
    if frame is None:
        return None
    return index_names(frame, argument) if is_series(frame) else tuple(frame.columns)


def read_points(
    x: Any,
    p: int | None,
    names: Names = None,
    argument: str = "x",
    *,
    scalar: bool = False,
    finite: bool = True,
) -> RealArray:
    """Points of shape ``(..., p)``, with their variables in the order of `names`.

    A frame holds one point per row, and may have other columns too. A pandas series or a mapping
    is one point, by name. With `scalar`, one number stands for all `p` coordinates, as it always
    does if p = 1. NaN and infinity are refused if `finite` is set.
    """
    frame = as_frame(x, argument)
    if frame is not None and is_series(frame) and names == (frame.name,):
        x = frame = frame.to_frame()  # The column of the only variable.
    own = point_names(x, argument)
    if frame is not None and own is None and names is not None and row_labels(frame) is not None:
        numbered = tuple(row_labels(frame))
        own = numbered if set(numbered) == set(names) else None
    order = order_by_name(own, names, argument, extra=not isinstance(x, Mapping))
    if isinstance(x, Mapping):
        if names is None and p is not None:
            raise ValueError(f"{argument} is a mapping, but the variables have no names")
        columns = [real_array(x[name], f"{argument}[{name!r}]") for name in names or x]
        values = np.stack(np.broadcast_arrays(*columns), axis=-1)
    elif frame is None:
        values = real_array(x, argument)
    elif is_series(frame):
        values = series_values(frame if order is None else frame[order], argument)
    else:
        values = frame_values(frame if order is None else frame[:, order], argument)[0]
    if values.ndim == 0 and (scalar or p in (None, 1)):
        values = np.broadcast_to(values, (p or 1,))
    if values.ndim == 0 or p not in (None, values.shape[-1]):
        raise ValueError(f"{argument} must have shape (..., {p}), but has shape {values.shape}")
    if finite and not np.isfinite(values).all():
        *index, column = place = first_index(~np.isfinite(values))
        raise ValueError(
            f"{argument}{at_index(tuple(index))} has {values[place]} in "
            f"{column_label(names or own, column)}; every value must be finite"
        )
    return values


def read_matrix(matrix: Any, names: Names = None, argument: str = "cov") -> tuple[RealArray, Names]:
    """Matrices of shape ``(..., p, p)`` and their names, in the order of `names` if it is given.

    One number is a 1 x 1 matrix. A frame's rows are matched to its columns by its index.
    Finiteness, symmetry and definiteness are left to `covara.linalg`.
    """
    frame = as_frame(matrix, argument)
    own: Names = None
    if frame is None or is_series(frame):
        values = real_array(matrix, argument)
    else:
        own = tuple(frame.columns)
        values, single = frame_values(frame, argument)
        values = values.astype(np.float32, copy=False) if single else values
    if values.ndim == 0:
        values = values.reshape(1, 1)
    if values.ndim < 2 or values.shape[-2] != values.shape[-1] or values.shape[-1] == 0:
        raise ValueError(
            f"{argument} must be square, with shape (..., p, p) and p > 0, "
            f"but has shape {values.shape}"
        )
    if own is not None and row_labels(frame) is not None:
        index = tuple(row_labels(frame))
        if index != own and set(index) == set(own):
            values = values[order_by_name(index, own, argument)]
    order = order_by_name(own, names, argument)
    if order is not None:
        values = values[np.ix_(order, order)]
    if names is not None and len(names) != values.shape[-1]:
        raise ValueError(f"{argument} has shape {values.shape}, for {len(names)} named variables")
    return values, names or own
