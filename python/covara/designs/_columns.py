"""The columns of a frame that a formula uses, as numbers or as labels."""

from __future__ import annotations

import re
from collections.abc import Hashable, Iterable, Mapping
from numbers import Number
from typing import TypeAlias, TypeVar

import narwhals
import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import RealArray
from .._inputs._extras import import_extra
from .._inputs._frames import as_frame
from .._inputs._labels import Labels
from .._samples._rows import Rows
from .._samples._table import Table
from ._formula import Expression

Column: TypeAlias = Labels | Rows
Columns: TypeAlias = dict[Hashable, Column]
_Column = TypeVar("_Column", Labels, Rows, Column)

_NUMBER = re.compile(r"\W*\d[\d\s.,'’]*([eE][-+]?\d+)?\W*")
# Text with more distinct values than this, most of them numbers, is a measurement that was misread.
_MOST_NUMBERED_LEVELS = 8


def frame_table(data: object) -> Table:
    """A frame, or a mapping from names to columns."""
    if isinstance(data, Mapping):
        try:
            is_one_row = not any(map(np.ndim, data.values()))
            data = import_extra("pandas").DataFrame([dict(data)] if is_one_row else dict(data))
        except (TypeError, ValueError) as error:
            raise ValueError(f"data must map names to equal columns: {error}") from None
    if as_frame(data, "data") is None:
        raise TypeError("data must be a frame, so that its columns can be named")
    return Table(data, "data")


def read_numbers(table: Table, name: Hashable) -> Rows:
    """One column, with NaN for its gaps."""
    return table.marginal([_position(table, name)]).rows(omit=True)[0]


def read_labels(table: Table, name: Hashable) -> Labels:
    """One column, with the code -1 for its gaps."""
    assert table.frame is not None
    name = table.frame.names[_position(table, name)]
    return table.frame.labels(name, f"column {name!r} of {table.argument}").checked()


def _position(table: Table, name: Hashable) -> int:
    names = table.names or ()
    if name not in names:
        raise ValueError(f"data has no column {name!r}; it has {list(names)!r:.300}")
    return names.index(name)


def read_columns(table: Table, expressions: Iterable[Expression]) -> Columns:
    """The columns that the `expressions` use. Text, categories and booleans are labels."""
    declared: dict[Hashable, bool] = {}
    for expression in expressions:
        for name in expression.columns:
            is_factor = expression.coding is not None and expression.code is None
            declared[name] = declared.get(name, True) and is_factor
    return {name: _read(table, name, is_factor) for name, is_factor in declared.items()}


def _read(table: Table, name: Hashable, is_factor: bool) -> Column:
    assert table.frame is not None
    dtype = table.frame.dtype(table.frame.names[_position(table, name)])
    if dtype.is_numeric() and not is_factor:
        return read_numbers(table, name)
    labels = read_labels(table, name)
    if is_factor or labels.categorical or dtype == narwhals.Boolean:
        return labels
    values = labels.distinct.tolist()
    if dtype.is_temporal():
        raise TypeError(
            f"{labels.argument} holds dates or times; convert them to numbers for a covariate, or "
            "wrap the column in C(...) for a factor"
        )
    if all(isinstance(value, Number) and not isinstance(value, bool) for value in values):
        return read_numbers(table, name)
    texts = [str(value) for value in values]
    numbers = sum(bool(_NUMBER.fullmatch(text)) for text in texts)
    are_codes = all(map(str.isdigit, texts)) and 2 * len(texts) <= table.n
    if len(texts) > _MOST_NUMBERED_LEVELS and 2 * numbers > len(texts) and not are_codes:
        odd = next((text for text in texts if not re.fullmatch(r"-?[\d.]+", text)), texts[0])
        raise TypeError(
            f"{labels.argument} holds numbers as text, such as {odd!r:.40}; convert it for a "
            "covariate, or wrap the column in C(...) for a factor"
        )
    return labels


def complete_rows(table: Table, columns: Iterable[Column], omit: bool) -> NDArray[np.intp]:
    """The rows to use. Gaps are refused unless they are to be omitted, or end the whole frame."""
    columns, kept = list(columns), np.ones(table.n, bool)
    for column in columns:
        if isinstance(column, Labels):
            kept &= column.codes >= 0
        elif column.values.ndim == 2:  # The fit itself finds the gaps in a stack.
            kept &= column.complete()
    if kept.all():
        return np.arange(table.n)
    filled = table.frame.filled_rows() if table.frame else table.n
    for column in columns:
        if isinstance(column, Rows):
            if column.names and column.values.ndim == 2 and np.isnan(column.values).all():
                raise ValueError(f"column {column.names[0]!r} of {column.argument} is empty")
            column.head(filled or table.n).require_finite(allow_nan=omit)
            column.refuse_empty_column()
        elif (column.codes < 0).all():
            raise ValueError(f"{column.argument} is empty, with a missing label in every row")
        elif not omit and (column.codes[:filled] < 0).any():
            raise ValueError(
                f"{column.argument} has a missing label in row {column.codes.argmin()}; label that "
                'row, or drop such rows with nan_policy="omit". Note that pandas reads the text '
                '"None" and "NA" as missing, unless keep_default_na=False'
            )
    if not kept.any():
        raise ValueError(f"{table.argument} has a missing value in every row")
    return np.flatnonzero(kept)


def taken(column: _Column, rows: NDArray[np.intp]) -> _Column:
    """These `rows` of a `Column`."""
    if isinstance(column, Labels):
        return column._replace(codes=column.codes[rows])
    n = column.values.shape[-2]
    whole = len(rows) == n and np.array_equal(rows, np.arange(n))
    return column if whole else column._replace(values=column.values[..., rows, :])


def occurring(labels: Labels) -> tuple[NDArray[np.intp], tuple[Hashable, ...]]:
    """Each row's position among the labels that occur, and those labels in order."""
    first, codes = cells_of([labels.codes], len(labels.codes))
    return codes, tuple(map(labels.label, first.tolist()))


def cells_of(codes: Iterable[RealArray], n: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first row of each combination of `codes` that occurs, and each row's combination."""
    first, cells = np.zeros(1, np.intp), np.zeros(n, np.intp)
    for own in codes:
        joint = cells * (int(own.max()) + 2) + own + 1
        # NumPy sorts short integers by radix, in linear time.
        joint = joint.astype(np.min_scalar_type(joint.max()))
        _, first, cells = np.unique(joint, return_index=True, return_inverse=True)
    return first, cells
