"""The one view that the package has of a data frame or a series, whatever its library."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import narwhals
import numpy as np
from narwhals.dependencies import get_pandas, get_polars, get_pyarrow
from narwhals.typing import IntoSeries
from numpy.typing import NDArray

from ._arguments import EPS, RealArray, epsilon_of, real_array
from ._labels import Labels, labels_of_array

_NUMPY_NUMBERS = {np.dtype(code): epsilon_of(np.empty(0, code)) for code in "dfe?bhiqBHIQ"}
_LONG_INTEGERS = (narwhals.Int128, narwhals.UInt128)
_CATEGORICAL = (narwhals.Categorical, narwhals.Enum)
_Series: TypeAlias = narwhals.Series[Any]


def wrap(value: object, argument: str) -> Frame | None:
    """`value` as a `Frame`, or None if it is no frame or series."""
    pandas = get_pandas()
    if pandas and isinstance(value, pandas.DataFrame):
        return _PandasFrame(value, argument)
    if pandas and isinstance(value, pandas.Series):
        return _PandasFrame(value.to_frame(), argument).as_series(value.name)
    polars, arrow = get_polars(), get_pyarrow()
    if polars and isinstance(value, polars.DataFrame):
        return _PolarsFrame(value, argument)
    if arrow and isinstance(value, arrow.RecordBatch):
        value = arrow.Table.from_batches([value])
    try:
        wrapped = narwhals.from_native(value, pass_through=True, allow_series=True)
    except narwhals.exceptions.DuplicateError as error:
        raise ValueError(f"{argument} has repeated column names; rename them. {error}") from None
    if isinstance(wrapped, narwhals.LazyFrame):
        raise TypeError(f"{argument} is a lazy frame; collect it first")
    if isinstance(wrapped, narwhals.Series):
        return Frame(wrapped.to_frame(), argument).as_series(wrapped.name)
    return Frame(wrapped, argument) if isinstance(wrapped, narwhals.DataFrame) else None


class Frame:
    """Named columns, read through narwhals. A series is a frame of one column.

    A call to narwhals takes longer than a small test, so the subclasses for pandas and Polars
    fetch names and plain numbers themselves. Every conversion and check is here.

    Attributes
    ----------
    names : tuple
        Those of the columns. An index that pandas stored as columns is not among them.
    n : int
        The number of rows.
    is_series : bool
    series_name : hashable or None
    """

    is_series = False
    series_name: Hashable = None
    #: The columns in which Arrow or Parquet holds a pandas index.
    index_columns: Sequence[str] = ()

    def __init__(self, table: Any, argument: str) -> None:
        self._table, self.argument, self.n = table, argument, len(table)
        self.names = self._read_names()

    def _read_names(self) -> tuple[Hashable, ...]:
        schema = getattr(self._table.to_native(), "schema", None)
        stored = (getattr(schema, "pandas_metadata", None) or {}).get("index_columns", [])
        return self._without_index(self._table.columns, stored)

    def _without_index(self, columns: list[str], stored: list[str]) -> tuple[Hashable, ...]:
        found = [name for name in (*stored, "__index_level_0__") if name in columns]
        self.index_columns = list(dict.fromkeys(found))
        return tuple(name for name in columns if name not in found) if found else tuple(columns)

    def as_series(self, name: Hashable) -> Frame:
        """This frame, marked as having come with one axis."""
        self.is_series, self.series_name = True, None if name == "" else name
        return self

    @property
    def index(self) -> Any:
        """The labels of the rows, as a pandas index or a list, or None if there are none."""
        levels = [self._column(name).to_list() for name in self.index_columns]
        return list(zip(*levels, strict=True)) if len(levels) > 1 else next(iter(levels), None)

    def _column(self, name: Hashable) -> _Series:
        return _series(self._table[name])

    def _plain_numbers(self, chosen: Sequence[int] | None) -> tuple[RealArray, float] | None:
        """As `numbers`, in one call to the library, if the columns need no conversion."""
        table = self._table if chosen is None else self._table[:, list(chosen)]
        kinds = set(table.schema.values())
        if kinds not in ({narwhals.Float64()}, {narwhals.Float32()}):
            return None
        values = table.to_numpy()
        return (values, epsilon_of(values)) if values.dtype.kind == "f" else None

    def numbers(self, chosen: Sequence[int] | None = None) -> tuple[RealArray, float]:
        """The columns at these positions, with NaN for gaps, and their coarsest rounding error."""
        if not self.index_columns and (plain := self._plain_numbers(chosen)):
            return plain
        names = self.names if chosen is None else [self.names[j] for j in chosen]
        values, epsilon = np.empty((self.n, len(names)), order="F"), EPS
        for j, name in enumerate(names):
            column = self._converted(name)
            values[:, j], epsilon = column, max(epsilon, epsilon_of(column))
        return values, epsilon

    def _converted(self, name: Hashable) -> RealArray:
        series, label = self._column(name), f"column {name!r} of {self.argument}"
        if self.is_series and self.series_name is None:
            label = self.argument
        kind = series.dtype
        if not (kind.is_numeric() or kind in (narwhals.Object, narwhals.Unknown, narwhals.Boolean)):
            if series.null_count() == len(series):
                return np.full(self.n, np.nan)
            raise TypeError(
                f"{label} must hold real numbers, not {_contents(series)}; convert it, or choose "
                "the variables with columns="
            )
        if kind.is_integer() and (series.null_count() or kind in _LONG_INTEGERS):
            # Polars would give short integers with gaps as float32, and its longest not at all.
            series = series.cast(narwhals.Float64)
        values = series.to_numpy()
        if values.dtype.kind == "O":
            values = np.where(series.is_null().to_numpy(), np.nan, values)
        return real_array(values, label)

    def epsilon(self) -> float:
        """The coarsest rounding error of the columns, for numbers that another library converts."""
        kinds = narwhals.from_native(self._table).schema.values()
        return 2.0**-23 if narwhals.Float32 in kinds else EPS

    def dtype(self, name: Hashable) -> narwhals.dtypes.DType:
        """That of one column."""
        return self._column(name).dtype

    def labels(self, name: Hashable, argument: str) -> Labels:
        """A column as labels of groups. Messages call it `argument`."""
        series = self._column(name)
        present = ~series.is_null().to_numpy()
        labels = labels_of_array(series.drop_nulls().to_numpy(), argument)
        codes = np.full(self.n, -1)
        codes[present] = labels.codes
        labels = labels._replace(codes=codes, categorical=series.dtype in _CATEGORICAL)
        if isinstance(series.dtype, narwhals.Enum):
            return labels.sorted(series.dtype.categories.index)
        return labels.sorted()

    def filled_rows(self) -> int:
        """The number of rows without the wholly empty ones at the end."""
        filled = np.zeros(self.n, bool)
        for name in self.names:
            filled |= ~_gaps(self._column(name))
            if filled[-1]:
                break
        return int(np.flatnonzero(filled).max(initial=-1)) + 1


class _PandasFrame(Frame):
    def _read_names(self) -> tuple[Hashable, ...]:
        columns = self._table.columns
        if not columns.is_unique:
            raise ValueError(
                f"{self.argument} has repeated column names, such as "
                f"{columns[columns.duplicated()][0]!r}; rename them"
            )
        return tuple(columns.tolist())

    @property
    def index(self) -> Any:
        return self._table.index

    def _column(self, name: Hashable) -> _Series:
        return _series(self._table.iloc[:, self.names.index(name)])

    def dtype(self, name: Hashable) -> narwhals.dtypes.DType:
        native = self._table.dtypes.iloc[self.names.index(name)]
        # Objects are told apart by their values, and categories are too large to keep.
        return super().dtype(name) if native.name in ("object", "category") else _dtype_of(native)

    def _plain_numbers(self, chosen: Sequence[int] | None) -> tuple[RealArray, float] | None:
        table = self._table if chosen is None else self._table.take(chosen, axis=1)
        if self.n <= 1000:
            # For a short frame, the dtypes take longer to list than the moments to compute.
            # pandas gives a read-only view of several columns only if they have one dtype.
            values = table.to_numpy()
            is_view = values.shape[1] > 1 and not values.flags.writeable
            if is_view and values.dtype in _NUMPY_NUMBERS:
                return values, _NUMPY_NUMBERS[values.dtype]
        kinds = set(table.dtypes.tolist())
        if not kinds or not kinds <= _NUMPY_NUMBERS.keys():
            return None
        values = table.to_numpy(None if len(kinds) == 1 else np.float64)
        return values, max(_NUMPY_NUMBERS[kind] for kind in kinds)

    def labels(self, name: Hashable, argument: str) -> Labels:
        column = self._table[name].array
        if column.dtype.name == "category":
            return Labels(argument, column.codes, np.asarray(column.categories), categorical=True)
        if not getattr(self._table[name].dtype, "isnative", True):
            # pandas cannot group the big-endian numbers of a FITS file.
            return labels_of_array(np.asarray(column), argument)
        codes, distinct = column.factorize()
        return Labels(argument, codes, np.asarray(distinct)).sorted()


class _PolarsFrame(Frame):
    def _read_names(self) -> tuple[Hashable, ...]:
        return self._without_index(self._table.columns, [])

    def _plain_numbers(self, chosen: Sequence[int] | None) -> tuple[RealArray, float] | None:
        table, polars = self._table if chosen is None else self._table[:, chosen], get_polars()
        kinds = set(map(type, table.dtypes))
        if kinds == {polars.Float32} or (kinds and kinds <= {polars.Float64, polars.Int64}):
            values = table.to_numpy()
            return values, epsilon_of(values)
        return None


def _series(column: IntoSeries) -> _Series:
    return narwhals.from_native(column, series_only=True)


@lru_cache(maxsize=64)
def _dtype_of(native: Hashable) -> narwhals.dtypes.DType:
    """What narwhals calls a dtype of pandas."""
    return _series(get_pandas().Series([], dtype=native)).dtype


def _gaps(series: _Series) -> NDArray[np.bool_]:
    """Where a column is empty. Readers of CSV differ in what they make of an empty cell."""
    values = series.to_numpy()
    gaps: NDArray[np.bool_] = series.is_null().to_numpy()
    if values.dtype.kind == "f":
        gaps = gaps | np.isnan(values)
    elif values.dtype.kind in "OU":
        gaps = gaps | np.array([isinstance(cell, str) and not cell.strip() for cell in values])
    return gaps


def _contents(series: _Series) -> str:
    """What a column holds in place of numbers, in the words of its own library."""
    if series.dtype == narwhals.String:
        for row, cell in enumerate(series.to_list()):
            try:
                float(cell if isinstance(cell, str) else 0)
            except ValueError:
                return f"text such as {cell!r:.40} in row {row}"
        return "text"
    native = series.to_native()
    dtype = f"dtype {native.dtype if hasattr(native, 'dtype') else native.type!s:.60}"
    return f"categorical values ({dtype})" if series.dtype in _CATEGORICAL else f"values of {dtype}"
