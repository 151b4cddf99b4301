"""Points and matrices whose variables may come with names."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from .. import _core
from ._arguments import RealArray, at_index, epsilon_of, first_index, real_array
from ._frames import (
    as_frame,
    frame_values,
    holds_frames,
    is_series,
    require_same_row_order,
    row_labels,
    series_values,
    stacked_by_name,
)
from ._names import Names, checked_names, column_label, order_by_name
from ._shortcuts import plain_frame


def index_names(frame: Any, argument: str) -> Names:
    """The names in a pandas index. Integers there number the rows, and are not names."""
    index = row_labels(frame)
    if index is None or index.dtype.kind in "iu":
        return None
    return checked_names(index, len(index), f"the index of {argument}")


def point_names(x: Any, argument: str, names: Names = None) -> Names:
    """The names that points carry: a frame's columns, a series' index or a mapping's keys.

    Integers in an index count only where the variables' `names` are integers too, and no
    fewer: a longer series is likely a column.
    """
    if x is None or type(x) is np.ndarray:
        return None
    if isinstance(x, Mapping):
        return tuple(x)
    if holds_frames(x, argument):
        return next(filter(None, (point_names(item, argument, names) for item in x)), None)
    frame = as_frame(x, argument)
    if frame is None:
        return None
    if not is_series(frame):
        return tuple(frame.columns)
    own, index = index_names(frame, argument), row_labels(frame)
    if own is not None or index is None or names is None or len(index) > len(names):
        return own
    if all(isinstance(name, Integral) for name in names):
        numbered = tuple(index)
        # 0, 1, ... is also the index of a series that was given no labels.
        if numbered != tuple(range(len(names))) or set(numbered) == set(names):
            return checked_names(numbered, None, f"the index of {argument}")
    return None


def mapping_values(x: Mapping[Any, Any], keys: Iterable[Any], argument: str) -> RealArray:
    """The entries at `keys`, broadcast together, along a last axis."""
    columns, labelled = [], None
    for key in keys:
        series, label = as_frame(x[key], argument), f"{argument}[{key!r}]"
        if series is not None and is_series(series):
            labelled = (series, label) if labelled is None else labelled
            require_same_row_order(labelled[0], series, f"{labelled[1]} and {label}")
            columns.append(series_values(series, label))
        else:
            columns.append(real_array(x[key], label))
    try:
        if any(column.ndim for column in columns):
            return np.stack(np.broadcast_arrays(*columns), axis=-1)
        return np.array(columns)
    except ValueError:
        shapes = " and ".join(str(column.shape) for column in columns)
        raise ValueError(
            f"the entries of {argument} have shapes {shapes}, which do not broadcast together"
        ) from None


def read_points(
    x: Any,
    p: int | None,
    names: Names = None,
    argument: str = "x",
    *,
    scalar: bool = False,
    finite: bool = True,
    extra: bool = True,
) -> RealArray:
    """Points of shape ``(..., p)``, with their variables in the order of `names`.

    A frame holds one point per row, and with `extra` may have other columns too. A pandas series
    or a mapping is one point, by name. With `scalar`, one number stands for all `p` coordinates,
    as it always does if p = 1. NaN and infinity are refused if `finite` is set.
    """
    if type(x) is np.ndarray:
        values, own = real_array(x, argument), None
    else:
        values, own = _points_by_name(x, p, names, argument, extra)
    shape = values.shape
    if not shape and (scalar or p in (None, 1)):
        values = values.repeat(p or 1)
    elif not shape or (shape[-1] != p and p is not None):
        raise ValueError(f"{argument} must have shape (..., {p}), but has shape {shape}")
    if finite and not _core.data.is_finite(values):
        *index, column = place = first_index(~np.isfinite(values))
        raise ValueError(
            f"{argument}{at_index(tuple(index))} has {values[place]} in "
            f"{column_label(names or own, column)}; every value must be finite"
        )
    return values


def _points_by_name(
    x: Any, p: int | None, names: Names, argument: str, extra: bool
) -> tuple[RealArray, Names]:
    """The numbers in `x`, in the order of `names`, and the names that it carries."""
    if isinstance(x, (float, int)):
        return real_array(x, argument), None
    if plain := plain_frame(x, names):
        return plain[0], plain[2]
    frame = as_frame(x, argument)
    if frame is not None and is_series(frame) and names == (frame.name,):
        x = frame = frame.to_frame()  # The column of the only variable.
    own = point_names(x, argument, names)
    order = order_by_name(own, names, argument, extra=extra and not isinstance(x, Mapping))
    if holds_frames(x, argument):

        def read(item: Any, wanted: Names, label: str) -> tuple[RealArray, Names]:
            return read_points(item, p, wanted, label, extra=extra, finite=False), wanted

        return stacked_by_name(x, names or own, argument, read)[0], own
    if isinstance(x, Mapping):
        if names is None and p is not None:
            raise ValueError(f"{argument} is a mapping, but the variables have no names")
        if not (names or x):
            raise ValueError(f"{argument} must have at least one variable")
        return mapping_values(x, names or x, argument), own
    if frame is None:
        return real_array(x, argument), own
    if is_series(frame):
        return series_values(frame if order is None else frame[order], argument), own
    return frame_values(frame if order is None else frame[:, order], argument)[0], own


def read_matrix(matrix: Any, names: Names = None, argument: str = "cov") -> tuple[RealArray, Names]:
    """Matrices of shape ``(..., p, p)`` and their names, in the order of `names` if it is given.

    One number is a 1 x 1 matrix. A frame's rows are matched to its columns by its index.
    Finiteness, symmetry and definiteness are left to `covara.linalg`.
    """
    if type(matrix) is not np.ndarray:
        if holds_frames(matrix, argument) and np.ndim(matrix[0]) > 1:
            return stacked_by_name(matrix, names, argument, read_matrix)
        frame = as_frame(matrix, argument)
        if frame is not None and not is_series(frame):
            return _matrix_by_name(frame, names, argument)
    values = real_array(matrix, argument)
    shape = values.shape
    if not shape:
        values, shape = values.reshape(1, 1), (1, 1)
    if len(shape) < 2 or shape[-2] != shape[-1] or not shape[-1]:
        raise ValueError(
            f"{argument} must be square, with shape (..., p, p) and p > 0, but has shape {shape}"
        )
    if names is not None and len(names) != shape[-1]:
        raise ValueError(f"{argument} has shape {shape}, for {len(names)} named variables")
    return values, names


def matrix_values(matrix: Any, argument: str) -> RealArray:
    """As `read_matrix`, for a kernel that needs no names and checks an array's shape itself."""
    if type(matrix) is not np.ndarray and (
        as_frame(matrix, argument) is not None or holds_frames(matrix, argument)
    ):
        return read_matrix(matrix, None, argument)[0]
    return real_array(matrix, argument)


def _matrix_by_name(frame: Any, names: Names, argument: str) -> tuple[RealArray, Names]:
    own, index = tuple(frame.columns), row_labels(frame)
    values, epsilon = frame_values(frame, argument)
    if epsilon > epsilon_of(values):
        # Only its dtype tells the kernels at what precision to judge a matrix.
        values = values.astype(np.float32)
    values = read_matrix(values, None, argument)[0]
    if index is not None and tuple(index) != own and set(index) == set(own):
        values = values[order_by_name(tuple(index), own, argument)]
    order = order_by_name(own, names, argument)
    return values if order is None else values[np.ix_(order, order)], names or own
