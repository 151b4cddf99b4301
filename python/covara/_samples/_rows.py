"""Observations in rows: converting them, and finding what is missing or infinite."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import RealArray, at_index, choice, epsilon_of, first_index, real_array
from .._inputs._frames import (
    as_frame,
    frame_values,
    holds_frames,
    is_series,
    series_values,
    stacked_by_name,
)
from .._inputs._names import Names, column_label, order_by_name
from .._inputs._points import point_names, read_points
from .._inputs._shortcuts import plain_frame
from .._inputs._variables import Variables, positions

NanPolicy: TypeAlias = Literal["raise", "omit"]

# Scans take this many numbers at a time, so that a memory-mapped array is never copied whole.
_CHUNK = 1 << 20


class Rows(NamedTuple):
    """Numbers of shape ``(..., n, p)``, not yet known to be finite."""

    values: RealArray
    names: Names
    #: How messages refer to them.
    argument: str
    #: The relative rounding error that they came with.
    epsilon: float

    def chunks(self) -> Iterator[tuple[int, RealArray]]:
        """Runs of rows, each with the number of its first."""
        *batch, n, p = self.values.shape
        step = max(_CHUNK // max(math.prod(batch) * p, 1), 1)
        for first in range(0, n, step):
            yield first, self.values[..., first : first + step, :]

    def require_finite(self, *, allow_nan: bool = False) -> None:
        """Refuses infinity, and NaN unless it is allowed, by column and row."""
        if _core.data.is_finite(self.values):
            return
        for first, chunk in self.chunks():
            fine = ~np.isinf(chunk) if allow_nan else np.isfinite(chunk)
            if not fine.all():
                *index, row, column = place = first_index(~fine)
                found, remedy = str(chunk[place]), "every value must be finite"
                if np.isnan(chunk[place]):
                    found = "a missing value (NaN)"
                    remedy = (
                        remedy if index else 'fill it, or drop such rows with nan_policy="omit"'
                    )
                raise ValueError(
                    f"{self.argument}{at_index(tuple(index))} has {found} in "
                    f"{column_label(self.names, column)}, row {first + row}; {remedy}"
                )

    def complete(self) -> NDArray[np.bool_]:
        """Which rows have no NaN. Infinity is refused."""
        kept = np.ones(len(self.values), bool)
        for first, chunk in self.chunks():
            if not _core.data.is_finite(chunk):
                if np.isinf(chunk).any():
                    self.require_finite(allow_nan=True)
                # A sum along short rows is several times quicker than `any`.
                kept[first : first + len(chunk)] = np.einsum("ij->i", np.isnan(chunk)) == 0
        return kept

    def require_some(self, count: int) -> None:
        """Refuses to go on when `count`, the number of complete rows, is zero."""
        if count == 0:
            raise ValueError(f"{self.argument} has a missing value in every row")


def rows_with_columns(x: Any, columns: Variables | None, argument: str) -> Any:
    """An array or a frame with only these `columns`."""
    if columns is None:
        return x
    frame = as_frame(x, argument)
    if frame is not None and not is_series(frame):
        return frame[:, positions(columns, frame.shape[1], "columns", frame.columns)].to_native()
    rows = as_rows(x, argument)
    return rows.values[..., positions(columns, rows.values.shape[-1], "columns", rows.names)]


def as_rows(x: Any, argument: str) -> Rows:
    """An array, a frame or a series as rows. One axis is one variable."""
    if type(x) is np.ndarray:
        values, names = real_array(x, argument), None
        epsilon = epsilon_of(values)
    else:
        values, epsilon, names = _converted(x, argument)
    if values.ndim == 1:
        values = values[:, None]
    if not values.ndim or (not values.size and 0 in values.shape[-2:]):
        raise ValueError(
            f"{argument} must have shape (..., n, p) with at least one row and one column, "
            f"but has shape {values.shape}"
        )
    return tuple.__new__(Rows, (values, names, argument, epsilon))


def _converted(x: Any, argument: str) -> tuple[RealArray, float, Names]:
    """The numbers in `x`, their rounding error, and their names."""
    if plain := plain_frame(x):
        return plain
    frame = as_frame(x, argument)
    names: Names = None
    if frame is not None and not is_series(frame):
        return *frame_values(frame, argument), tuple(frame.columns)
    if frame is not None:
        names = None if frame.name in (None, "") else (frame.name,)
        values = series_values(frame, f"{column_label(names, 0)} of {argument}")
    elif holds_frames(x, argument):
        values, names = stacked_by_name(x, None, argument, _item)
    else:
        values = real_array(x, argument)
    return values, epsilon_of(values), names


def _item(x: Any, names: Names, argument: str) -> tuple[RealArray, Names]:
    """One item of a list of data: a sample of a stack, or if it has one axis a row."""
    if isinstance(x, Mapping) or np.ndim(x) < 2:
        names = names or point_names(x, argument)
        return read_points(x, None, names, argument, extra=False, finite=False), names
    rows = as_rows(x, argument)
    order = order_by_name(rows.names, names, argument)
    return rows.values if order is None else rows.values[..., order], names or rows.names


def omits(nan_policy: NanPolicy, rows: Rows | None = None) -> bool:
    """Whether `nan_policy` asks to drop incomplete rows, which a stack cannot do."""
    if nan_policy == "raise" or choice(nan_policy, "nan_policy", ("raise", "omit")) == "raise":
        return False
    if rows is not None and rows.values.ndim > 2:
        raise ValueError(
            f'nan_policy="omit" does not apply to stacks, and {rows.argument} has shape '
            f"{rows.values.shape}; pass the samples one at a time"
        )
    return True
