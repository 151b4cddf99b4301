"""Recognising frames and series, and matching the labels of their rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from numbers import Integral, Number
from typing import TYPE_CHECKING, TypeGuard

import numpy as np

from .. import _inputs
from ._arguments import RealArray
from ._names import Names, checked_names, to_frame
from ._types import DataFrame

if TYPE_CHECKING:
    from ._frame_class import Frame

_NO_FRAMES = (np.ndarray, list, tuple, int, float, np.generic, dict, str, range, type(None))


def as_frame(value: object, argument: str) -> Frame | None:
    """A frame or a series of any library as a `Frame`; None for anything else."""
    return None if isinstance(value, _NO_FRAMES) else _inputs._frame_class.wrap(value, argument)


def with_index_of(x: object, values: RealArray, columns: Sequence[Hashable] | None) -> DataFrame:
    """`values` as a pandas frame, whose rows are labelled as those of `x` if it is a frame."""
    result, frame = to_frame(np.atleast_2d(values), None, columns), as_frame(x, "x")
    if frame is not None and frame.index is not None and frame.n == len(result):
        result.index = frame.index
    return result


def require_same_rows(first: Frame | None, second: Frame | None, n: int | None = None) -> None:
    """Refuses to pair the first `n` rows by position if their indexes say otherwise."""
    if first is None or second is None:
        return
    a, b = first.index, second.index
    if a is None or b is None or (not isinstance(a, list) and a.equals(b)):
        return
    a, b = list(a[:n]), list(b[:n])
    if a == b or set(a).isdisjoint(b):
        return
    row = next((i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), None)
    fault = "the same index in different orders"
    if set(a) != set(b):
        fault = "indexes that overlap but differ"
    place = "" if row is None else f" (row {row} is {a[row]!r} in one and {b[row]!r} in the other)"
    raise ValueError(
        f"{first.argument} and {second.argument} have {fault}{place}; align or join them to match "
        "rows by index, or pass an array to match them by position"
    )


def index_names(frame: Frame | None, among: Names) -> Names:
    """The index of a frame or a series, if it names variables and does not just number rows.

    Integers are names only where the variables' names, `among`, are integers too, and no fewer:
    a longer series is likely a column.
    """
    if frame is None or (index := frame.index) is None:
        return None
    if all(isinstance(label, Integral) for label in index):
        if among is None or frame.n > len(among):
            return None
        labels = list(index)
        # 0, 1, ... is also the index of a series that was given no labels.
        unlabelled = labels == list(range(len(among)))
        comparable = all(isinstance(name, Integral) for name in among)
        if set(labels) != set(among) and (unlabelled or not comparable):
            return None
    return checked_names(index, None, f"the index of {frame.argument}")


def own_index_names(frame: Frame | None) -> Names:
    """As `index_names` where there are no names to compare with: all but 0, 1, ... are names."""
    if frame is None or frame.index is None:
        return None
    labels = tuple(frame.index)
    named = labels != tuple(range(frame.n)) and len(set(labels)) == frame.n
    return index_names(frame, labels if named else None)


def row_order(frame: Frame) -> list[int] | None:
    """For each column of a square frame, the row with its label; None if the labels differ."""
    if frame.index is None or frame.n != len(frame.names):
        return None
    labels = list(frame.index)
    # Read from a file, the columns' labels are text even where the rows' are numbers or dates.
    for key in (lambda label: label, str):
        places = {key(label): row for row, label in enumerate(labels)}
        if len(places) == frame.n and places.keys() == set(map(key, frame.names)):
            return [places[key(name)] for name in frame.names]
    return None


def holds_frames(value: object, argument: str) -> TypeGuard[Sequence[object]]:
    """Whether `value` is a list that has frames, series or mappings in it, at any depth."""
    if not isinstance(value, (list, tuple)) or not value or isinstance(value[0], (float, Number)):
        return False
    return any(
        isinstance(item, Mapping) or holds_frames(item, argument) or as_frame(item, argument)
        for item in value
    )


def stacked_by_name(
    items: Sequence[object],
    names: Names,
    argument: str,
    read: Callable[[object, Names, str], tuple[RealArray, Names]],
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
