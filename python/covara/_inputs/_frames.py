"""Data frames and series of any library, through narwhals."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from ._arguments import EPS, RealArray, epsilon_of, real_array
from ._names import Names

_PLAIN = (np.ndarray, list, tuple, int, float, np.generic, dict, str, range, type(None))
_NUMBER = (float, int, np.generic, Number)


def as_frame(value: Any, argument: str) -> Any:
    """`value` as a narwhals frame or series, or None if it is neither."""
    if isinstance(value, _PLAIN):
        return None
    import narwhals

    # narwhals knows Arrow's tables but not its batches, which would lose their names.
    arrow = narwhals.dependencies.get_pyarrow()
    if arrow is not None and isinstance(value, arrow.RecordBatch):
        value = arrow.Table.from_batches([value])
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
    if series.dtype.is_integer() and (series.null_count() or _is_long(series.dtype)):
        # Polars would give short integers with gaps as float32, and its longest not at all.
        series = series.cast(narwhals.Float64)
    values = series.to_numpy()
    if values.dtype.kind == "O":
        values = np.where(series.is_null().to_numpy(), np.nan, values)
    return real_array(values, label)


def _is_long(kind: Any) -> bool:
    import narwhals

    return kind in (narwhals.Int128, narwhals.UInt128)


def frame_values(frame: Any, argument: str) -> tuple[RealArray, float]:
    """The numbers of a frame, and the rounding error of its coarsest column."""
    kinds = set(frame.schema.values())
    kind = kinds.pop() if len(kinds) == 1 else None
    if kind is not None and (kind.is_float() or kind.is_integer()) and not _is_long(kind):
        values = frame.to_numpy()
        if values.dtype.kind != "O":
            values = real_array(values, argument)
            return values, epsilon_of(values) if kind.is_float() else EPS
    values, epsilon = np.empty(frame.shape, order="F"), EPS
    for j, series in enumerate(frame.iter_columns()):
        column = series_values(series, f"column {series.name!r} of {argument}")
        values[:, j], epsilon = column, max(epsilon, epsilon_of(column))
    return values, epsilon


def holds_frames(value: Any, argument: str) -> bool:
    """Whether `value` is a list that has frames or series in it, at any depth."""
    if not isinstance(value, (list, tuple)) or not value or isinstance(value[0], _NUMBER):
        return False
    return any(
        isinstance(item, Mapping)
        or holds_frames(item, argument)
        or as_frame(item, argument) is not None
        for item in value
    )


def stacked_by_name(
    items: Sequence[Any],
    names: Names,
    argument: str,
    read: Callable[[Any, Names, str], tuple[RealArray, Names]],
) -> tuple[RealArray, Names]:
    """The `items` as a stack, in the order of `names` or else of the first names among them."""
    parts = []
    for k, item in enumerate(items):
        values, names = read(item, names, f"{argument}[{k}]")
        parts.append(values)
        if values.shape != parts[0].shape:
            raise ValueError(
                f"a stack needs one shape, but {argument}[0] has {parts[0].shape} "
                f"and {argument}[{k}] has {values.shape}"
            )
    return np.stack(parts), names
