"""Data frames and series of any library, through narwhals."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._arguments import RealArray, real_array

_PLAIN = (np.ndarray, list, tuple, int, float, np.generic, dict, str, range, type(None))


def as_frame(value: Any, argument: str) -> Any:
    """`value` as a narwhals frame or series, or None if it is neither."""
    if isinstance(value, _PLAIN):
        return None
    import narwhals

    try:
        wrapped = narwhals.from_native(value, pass_through=True, allow_series=True)
    except narwhals.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} has repeated column names; rename them. {error}") from None
    if isinstance(wrapped, narwhals.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; collect it first")
    return wrapped if isinstance(wrapped, narwhals.DataFrame | narwhals.Series) else None


def is_series(frame: Any) -> bool:
    """Whether what `as_frame` gave has one axis."""
    return len(frame.shape) == 1


def row_labels(frame: Any) -> Any:
    """The index of a pandas frame or series, else None."""
    if frame is None:
        return None
    import narwhals

    return narwhals.maybe_get_index(frame)


def require_same_row_order(first: Any, second: Any, arguments: str) -> None:
    """Refuses two pandas objects that hold the same rows in different orders."""
    a, b = row_labels(first), row_labels(second)
    if a is not None and b is not None and not a.equals(b) and set(a) == set(b):
        raise ValueError(
            f"{arguments} have the same index in different orders; reindex one to match rows by "
            "index, or pass an array to match them by position"
        )


def series_values(series: Any, label: str) -> RealArray:
    """The numbers of one column, with NaN where they are missing."""
    import narwhals

    opaque = series.dtype in (narwhals.Object, narwhals.Unknown, narwhals.Boolean)
    if not (opaque or series.dtype.is_numeric() or series.null_count() == len(series)):
        kind = (
            "text"
            if series.dtype == narwhals.String
            else f"{series.dtype.base_type().__name__} values"
        )
        raise TypeError(f"{label} must hold real numbers, not {kind}; drop or convert it")
    values = series.to_numpy()
    if values.dtype.kind == "O":
        values = np.where(series.is_null().to_numpy(), np.nan, values)
    return real_array(values, label)


def frame_values(frame: Any, argument: str) -> tuple[RealArray, bool]:
    """The numbers of a frame, and whether any column came in less than double precision."""
    kinds = set(frame.schema.values())
    if len(kinds) == 1 and all(kind.is_float() or kind.is_integer() for kind in kinds):
        values = frame.to_numpy()
        if values.dtype.kind != "O":
            values = real_array(values, argument)
            return values, is_single(values)
    values, single = np.empty(frame.shape, order="F"), False
    for j, series in enumerate(frame.iter_columns()):
        column = series_values(series, f"column {series.name!r} of {argument}")
        values[:, j], single = column, single or is_single(column)
    return values, single


def is_single(values: RealArray) -> bool:
    """Whether an array that `real_array` gave is in single precision."""
    return values.dtype.char == "f"
