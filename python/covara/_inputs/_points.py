"""Points and matrices whose variables may come with names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from .. import _core
from ._arguments import RealArray, at_index, epsilon_of, first_index, real_array
from ._frames import (
    as_frame,
    holds_frames,
    index_names,
    require_same_rows,
    row_order,
    stacked_by_name,
)
from ._names import Names, column_label, order_by_name

if TYPE_CHECKING:
    from ._frame_class import Frame


def point_names(x: object, argument: str, among: Names = None) -> Names:
    """The names that points carry: a frame's columns, a series' index or a mapping's keys.

    `among` are the variables' names, which decide whether integers in an index count.
    """
    if isinstance(x, Mapping):
        return tuple(x)
    if holds_frames(x, argument):
        found = next(filter(None, (point_names(item, argument, among) for item in x)), None)
        return found or (None if among else _shared_index(x, argument))
    frame = as_frame(x, argument)
    return frame.names if frame and not frame.is_series else index_names(frame, among)


def _shared_index(items: Iterable[object], argument: str) -> Names:
    """The first of several integer indexes that hold the same labels in different orders."""
    frames = [as_frame(item, argument) for item in items]
    indexes = [tuple(frame.index) for frame in frames if frame and frame.index is not None]
    return indexes[0] if len(set(indexes)) > len(set(map(frozenset, indexes))) == 1 else None


def mapping_values(
    x: Mapping[Hashable, object], keys: Iterable[Hashable], argument: str
) -> RealArray:
    """The entries at `keys`, broadcast together, along a last axis."""
    columns, first = [], None
    for key in keys:
        label = f"{argument}[{key!r}]"
        series = as_frame(x[key], label)
        if series is not None and series.is_series:
            require_same_rows(first, series)
            first = first or series
            columns.append(series.numbers()[0][:, 0])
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
    x: object,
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
    if isinstance(x, (np.ndarray, float, int)):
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
            f"{argument}{at_index(index)} has {values[place]} in "
            f"{column_label(names or own, column)}; every value must be finite"
        )
    return values


def _points_by_name(
    x: object, p: int | None, names: Names, argument: str, extra: bool
) -> tuple[RealArray, Names]:
    """The numbers in `x`, in the order of `names`, and the names that it carries."""
    if frame := as_frame(x, argument):
        # A series is one point, unless it is the column of the only variable.
        if frame.is_series and names != (frame.series_name,):
            own = index_names(frame, names)
            if order := order_by_name(own, names, argument, extra=extra):
                # Only pandas has an index. The entries that are left out need not be numbers.
                frame = as_frame(x.iloc[order], argument) or frame  # type: ignore[attr-defined]
            return frame.numbers()[0][:, 0], own
        order = order_by_name(frame.names, names, argument, extra=extra)
        return frame.numbers(order)[0], frame.names
    own = point_names(x, argument, names)
    order_by_name(own, names, argument, extra=extra and not isinstance(x, Mapping))
    if holds_frames(x, argument):

        def read(item: object, wanted: Names, label: str) -> tuple[RealArray, Names]:
            return read_points(item, p, wanted, label, extra=extra, finite=False), wanted

        return stacked_by_name(x, names or own, argument, read)[0], own
    if isinstance(x, Mapping):
        if names is None and p is not None:
            raise ValueError(f"{argument} is a mapping, but the variables have no names")
        if not (names or x):
            raise ValueError(f"{argument} must have at least one variable")
        return mapping_values(x, names or x, argument), own
    return real_array(x, argument), own


def read_matrix(
    matrix: object, names: Names = None, argument: str = "cov"
) -> tuple[RealArray, Names]:
    """Matrices of shape ``(..., p, p)`` and their names, in the order of `names` if it is given.

    One number is a 1 x 1 matrix. A frame's rows are matched to its columns by its index.
    Finiteness, symmetry and definiteness are left to `covara.linalg`.
    """
    if not isinstance(matrix, np.ndarray):
        if holds_frames(matrix, argument) and np.ndim(matrix[0]) > 1:  # type: ignore[arg-type]
            return stacked_by_name(matrix, names, argument, read_matrix)
        if (frame := as_frame(matrix, argument)) and not frame.is_series:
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


def named_matrices(matrix: object, argument: str, names: Names = None) -> tuple[RealArray, Names]:
    """As `read_matrix`, for a kernel that checks an array's shape itself. Arrays have no names."""
    if isinstance(matrix, np.ndarray) or not (
        as_frame(matrix, argument) or holds_frames(matrix, argument)
    ):
        return real_array(matrix, argument), None
    return read_matrix(matrix, names, argument)


def matrix_values(matrix: object, argument: str) -> RealArray:
    """As `named_matrices`, where the names are not needed."""
    return named_matrices(matrix, argument)[0]


def _matrix_by_name(frame: Frame, names: Names, argument: str) -> tuple[RealArray, Names]:
    values, epsilon = frame.numbers()
    if epsilon > epsilon_of(values):
        # Only its dtype tells the kernels at what precision to judge a matrix.
        values = values.astype(np.float32)
    values = read_matrix(values, None, argument)[0]
    if (rows := row_order(frame)) and rows != sorted(rows):
        values = values[rows]
    order = order_by_name(frame.names, names, argument)
    return values if order is None else values[np.ix_(order, order)], names or frame.names
