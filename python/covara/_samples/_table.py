"""Data as the user passed it, whose columns can be chosen before they are converted."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from .._inputs._arguments import RealArray, epsilon_of, real_array
from .._inputs._frames import as_frame, holds_frames, row_order, stacked_by_name
from .._inputs._names import Names, column_label, names_at, order_by_name
from .._inputs._points import point_names, read_points
from .._inputs._variables import Variables, positions
from ._rows import Rows

# What pandas, R and databases call a column of row numbers.
INDEX_HEADINGS = frozenset(
    ["Unnamed: 0", "Unnamed: 0.1", "", "index", "level_0", "rownames", "id", "Id", "ID"]
)
# In fewer rows, honest measurements can count 1, 2, 3, ... by chance.
_FEWEST_NUMBERED_ROWS = 10
_LARGEST_EXACT = 2**53


class Table:
    """An array, a stack, a frame, a series or a list of those, with `n` rows and `p` columns."""

    names: Names
    #: The positions in `x` of the columns that are left, or None for all.
    _chosen: list[int] | None = None
    #: Whether the user chose them, and so vouches that they are variables.
    _vouched = False

    def __init__(self, x: object, argument: str) -> None:
        self.argument, self.frame = argument, as_frame(x, argument)
        #: The first row, if the rows came as mappings.
        self._record = x[0] if isinstance(x, list) and x and isinstance(x[0], Mapping) else None
        if self.frame is None:
            self._array = x if isinstance(x, Rows) else _array_rows(x, argument)
            self.names = self._array.names
            shape = self._array.values.shape
        else:
            self.names, shape = self.frame.names, (self.frame.n, len(self.frame.names))
            if self.frame.is_series and self.frame.series_name is None:
                self.names = None
        if not shape or 0 in shape[-2:]:
            raise ValueError(
                f"{argument} must have shape (..., n, p) with at least one row and one column, "
                f"but has shape {shape}"
            )
        self.n, self.p = shape[-2:]
        self._width = self.p

    def marginal(self, chosen: Sequence[int], *, vouched: bool = True) -> Table:
        """The columns at these positions."""
        table = Table.__new__(Table)
        vars(table).update(vars(self))
        if list(chosen) != list(range(self.p)):
            table._chosen = [j if self._chosen is None else self._chosen[j] for j in chosen]
        table.names, table.p, table._vouched = names_at(self.names, chosen), len(chosen), vouched
        return table

    def rows(self, omit: bool = False) -> tuple[Rows, int]:
        """The numbers, and how many rows there are before any wholly empty ones at the end."""
        if self.frame is None:
            rows = self._array
            if self._chosen is not None:
                rows = rows._replace(values=rows.values[..., self._chosen], names=self.names)
                if self.names is None:
                    rows = rows._replace(origin=rows._replace(names=tuple(self._chosen)))
            if rows.values.dtype.kind in "iu" and rows.values.itemsize == 8:
                self._refuse_long_integers(rows.values)
            if self._record is not None:
                self._refuse_row_numbers(rows.values)
            return rows, self.n
        values, epsilon = self.frame.numbers(self._chosen)
        filled, last = self.n, values[-1].tolist()
        if math.isnan(last[0]) and not self.frame.is_series:
            filled = self.frame.filled_rows() or self.n
            last = values[filled - 1].tolist()
        if not max(map(abs, last)) <= _LARGEST_EXACT:
            self._refuse_long_integers(values[:filled])
        # The last row and the headings clear nearly every frame.
        if filled in last or filled - 1 in last or INDEX_HEADINGS.intersection(self.frame.names):
            self._refuse_row_numbers(values[:filled])
        return Rows(values, self.names, self.argument, epsilon), filled

    def _holds_integers(self, j: int) -> bool:
        """Whether the user's column, before any conversion, is one of integers."""
        if self.frame is not None:
            return self.frame.dtype((self.names or self.frame.names)[j]).is_integer()
        if self._record is not None and self.names is not None:
            return isinstance(self._record[self.names[j]], Integral)
        return self._array.values.dtype.kind in "iu"

    def _refuse_long_integers(self, values: RealArray) -> None:
        """Refuses integers whose differences float64 would round by a millionth or more."""
        sizes = np.abs(values[..., -1, :], dtype=np.float64)
        for *index, j in np.argwhere((sizes > _LARGEST_EXACT) & (sizes < np.inf)).tolist():
            column = values[tuple(index)][:, j].astype(np.float64)
            close = np.nanmax(column) - np.nanmin(column) < 1e-10 * sizes[*index, j]
            if close and self.n > 1 and self._holds_integers(j):
                raise ValueError(
                    f"{column_label(self.names, j)} of {self.argument} holds integers beyond 2**53 "
                    "that differ too little for float64; subtract an offset from it first"
                )

    def _refuse_row_numbers(self, values: RealArray) -> None:
        n = len(values)
        if self._vouched or self._width == 1 or n < _FEWEST_NUMBERED_ROWS or values.ndim > 2:
            return
        for j, name in enumerate(self.names or ()):
            column, end = values[:, j], values.item(-1, j)
            if name in INDEX_HEADINGS:
                # Sorting or filtering a frame leaves its row numbers distinct, and no more.
                numbers = len(np.unique(column)) == n and np.array_equal(column, column.round())
            else:
                numbers = end in (n - 1, n) and np.array_equal(column, np.arange(n) + end + 1 - n)
            # Empty rows turn a column of integers into floats.
            if numbers and (n < self.n or self._holds_integers(j)):
                raise ValueError(
                    f"column {name!r} of {self.argument} only numbers the rows; drop it, or choose "
                    "the variables with columns=, where you may name it if it is one"
                )

    def refuse_covariance(self, rows: Rows) -> None:
        """Refuses `rows` that are a covariance or correlation matrix, or some columns of one."""
        if self.n < 3 or self.n not in (self.p, self._width):
            return
        # The rows that would belong to the same variables as the columns.
        own = np.arange(self.n)
        order = None if self.frame is None else row_order(self.frame)
        if self.n == self._width:
            own = (own if order is None else np.array(order))[self._chosen or own]
        labelled = order is not None and self.frame is not None and self.frame.names[0] != 0
        if len(own) < (2 if labelled else 3):
            return
        # A corner settles it for nearly all data.
        if all(_is_covariance(rows.values[..., own[:k], :k], rows.epsilon) for k in (3, None)):
            raise ValueError(
                f"{self.argument} is symmetric with a positive diagonal, like a covariance or "
                f"correlation matrix, but rows of data are expected; pass Moments(n, cov="
                f"{self.argument}) with its sample size n, or Moments.from_data({self.argument}) "
                "if it really is rows. The lasso also takes such a matrix directly, with n="
            )


def plain_rows(x: object, columns: Variables | None, argument: str) -> Rows | None:
    """The rows of a tall array of floats, which need none of a `Table`'s checks and conversions."""
    if columns is not None or type(x) is not np.ndarray or x.dtype.char not in "df" or x.ndim < 2:
        return None
    return Rows(x, None, argument, epsilon_of(x)) if x.shape[-2] > x.shape[-1] > 0 else None


def with_columns(x: Any, columns: Variables | None, argument: str) -> Any:
    """Only these `columns` of data, as a `Table`; or of a `Moments` or a law, as one of those.

    Each has `p`, `names` and `marginal`.
    """
    if columns is not None and isinstance(x, list | tuple) and x and not _is_row(x[0], argument):
        # A stack of frames, each of which may have other columns, in an order of its own.
        tables = [Table(item, f"{argument}[{k}]") for k, item in enumerate(x)]
        if all(table.frame for table in tables):
            first = with_columns(tables[0], columns, argument)
            return Table([with_columns(table, first.names, argument) for table in tables], argument)
    whole = (
        Table(x, argument) if isinstance(x, np.ndarray) or not hasattr(type(x), "marginal") else x
    )
    return whole if columns is None else whole.marginal(column_positions(columns, whole))


def column_positions(columns: Variables, whole: Table) -> list[int]:
    """Where the variables that ``columns=`` chooses are."""
    chosen = positions(columns, whole.p, "columns", whole.names, names_first=True)
    if not chosen:
        raise ValueError("columns must choose at least one variable")
    return chosen


@np.errstate(invalid="ignore", over="ignore")
def _is_covariance(squares: RealArray, epsilon: float) -> bool:
    """Whether all are symmetric to rounding, with a positive diagonal. Pairs may be missing."""
    squares = squares.astype(np.float64)
    variances = squares.diagonal(0, -2, -1)
    if not (variances.size and (variances > 0).all()):
        return False
    sds = np.sqrt(variances)
    close = (
        abs(squares - squares.mT) <= max(4 * epsilon, 1e-13) * sds[..., None] * sds[..., None, :]
    )
    return bool((close | (np.isnan(squares) & np.isnan(squares.mT))).all())


def _array_rows(x: object, argument: str) -> Rows:
    """Anything but a frame as numbers. One axis is one variable."""
    names = None
    if isinstance(x, np.ndarray):
        values = real_array(x, argument)
    elif isinstance(x, Mapping):
        raise TypeError(f"{argument} is a mapping; make a frame of it, as by pandas.DataFrame")
    elif holds_frames(x, argument) or (isinstance(x, list) and x and isinstance(x[0], Table)):
        shared = point_names(x, argument) if _is_row(x[0], argument) else None
        values, names = stacked_by_name(x, shared, argument, _item)
    else:
        values = real_array(x, argument)
    values = values[:, None] if values.ndim == 1 else values
    return Rows(values, names, argument, epsilon_of(values))


def _is_row(x: object, argument: str) -> bool:
    if isinstance(x, Table):
        return False
    frame = as_frame(x, argument)
    return frame.is_series if frame else isinstance(x, Mapping) or np.ndim(x) < 2  # type: ignore[arg-type]


def _item(x: object, names: Names, argument: str) -> tuple[RealArray, Names]:
    """One item of a list of data: a sample of a stack, or if it has one axis a row."""
    if _is_row(x, argument):
        return read_points(x, None, names, argument, extra=False, finite=False), names
    table = with_columns(x, None, argument)
    order = order_by_name(table.names, names, argument)
    values = table.rows()[0].values
    return values if order is None else values[..., order], names or table.names
