"""Several samples of the same variables."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import RealArray
from .._inputs._frames import as_frame, is_series, require_same_row_order
from .._inputs._shortcuts import pandas_categories, pandas_columns
from .._inputs._variables import Variables, positions
from ._data import Data, keeping, read
from ._moments import Moments
from ._rows import NanPolicy, Rows, as_rows, omits, rows_with_columns


class _Labels(NamedTuple):
    """One column of group labels."""

    #: How messages refer to it.
    name: str
    values: NDArray[Any]
    #: The order that a categorical column gives its labels.
    order: Sequence[Hashable] | None = None
    #: Which of the `values` each row has, if those are only the distinct labels.
    picks: NDArray[np.intp] | None = None

    def of_row(self, row: int) -> Hashable:
        return _plain(self.values[row if self.picks is None else self.picks[row]])


def read_groups(
    samples: Sequence[Any],
    by: Any = None,
    nan_policy: NanPolicy = "raise",
    columns: Variables | None = None,
    arguments: Sequence[str] | None = None,
) -> list[Data]:
    """The `samples`, aligned by name; or the one sample, split by `by`.

    `by` names grouping columns, which then leave the data, or holds one label for each row, or
    several columns of labels. Groups come in the order of their labels, or of their categories,
    and the labels become their ``.key``. `arguments` are the samples' names in messages. There may
    be any number of groups.
    """
    if by is not None:
        if len(samples) != 1:
            raise TypeError(f"by splits one sample, but {len(samples)} were given")
        return _split(samples[0], by, nan_policy, columns)
    groups, alike = [], True
    for key, sample in enumerate(samples):
        group = read(sample, arguments[key] if arguments else f"group {key}", nan_policy, columns)
        group.key = key
        groups.append(group)
        alike = alike and group.p == groups[0].p and group.names == groups[0].names
    if alike:
        return groups
    if all(group.p == 1 and group.has_rows and group.names for group in groups):
        # Single columns, such as two of one frame, are one variable whatever their names.
        return [Data(g._rows()._replace(names=None), g.argument, g.omitted, g.key) for g in groups]
    names = next((group.names for group in groups if group.names is not None), None)
    return [group.aligned(names, groups[0].p if names is None else len(names)) for group in groups]


def _split(x: Any, by: Any, nan_policy: NanPolicy, used: Variables | None) -> list[Data]:
    if isinstance(x, Moments):
        raise TypeError("by needs rows to split, not a Moments; pass one Moments for each group")
    rows, columns = _rows_and_labels(x, by, used)
    n = rows.values.shape[-2]
    omit = omits(nan_policy, rows)
    rows.require_finite(allow_nan=omit)
    codes: Any = None
    for label, column, declared, picks in columns:
        if picks is None and len(column) != n:
            raise ValueError(f"{label} has {len(column)} labels, for {n} rows")
        own = _codes(column, label, declared)[... if picks is None else picks]
        codes = own if codes is None else _codes(codes * (own.max() + 1) + own, label, None)
    sizes = np.bincount(codes)
    # Short integers are sorted by radix.
    order = codes.astype(np.min_scalar_type(len(sizes) - 1)).argsort(kind="stable")
    values, groups, start = _taken(rows.values, order), [], 0
    for size in filter(None, sizes.tolist()):
        keys = [column.of_row(order[start]) for column in columns]
        key = keys[0] if len(keys) == 1 else tuple(keys)
        members = values[..., start : (start := start + size), :]
        group = Rows(members, rows.names, f"group {key!r}", rows.epsilon)
        groups.append(
            keeping(group, group.complete(), key) if omit else Data(group, group.argument, 0, key)
        )
    return groups


def _taken(values: RealArray, order: NDArray[np.intp]) -> RealArray:
    """The rows in this order. `take` is quicker than indexing, but copies what is not packed."""
    if values.flags.c_contiguous:
        return values.take(order, -2)
    return values.mT.take(order, -1).mT if values.mT.flags.c_contiguous else values[..., order, :]


def _plain(label: Any) -> Hashable:
    plain = isinstance(label, np.generic) and label.dtype.kind not in "mM"
    return label.item() if plain else label  # type: ignore[no-any-return]


def _rows_and_labels(x: Any, by: Any, used: Variables | None) -> tuple[Rows, list[_Labels]]:
    """The variables, and each column of labels."""
    names = pandas_columns(x)
    frame: Any = as_frame(x, "x") if names is None else None
    if frame is not None and not is_series(frame):
        names = tuple(frame.columns)
    rows = as_rows(x, "x") if names is None else None
    n, p = (x if frame is None else frame).shape if rows is None else rows.values.shape[-2:]
    if not chooses_columns(by, n, p, names):
        labels = as_frame(by, "by")
        if labels is not None:
            require_same_row_order(as_frame(x, "x"), labels, "x and by")
        return as_rows(rows_with_columns(x, used, "x"), "x"), _label_columns(by, labels, n)

    chosen = positions(by, p, "by", names)
    rest = [j for j in range(p) if j not in chosen]
    if used is not None:
        rest = [j for j in positions(used, p, "columns", names) if j not in chosen]
    if not chosen or not rest:
        raise ValueError("by must choose at least one column, and leave at least one variable")
    if names is not None and frame is None:
        labels = [_pandas_labels(x[names[j]], f"the grouping column {names[j]!r}") for j in chosen]
        return as_rows(x.take(rest, axis=1), "x"), labels
    if rows is None:
        labels = [_series_labels(frame.get_column(frame.columns[j])) for j in chosen]
        return as_rows(frame[:, rest], "x"), labels
    if rows.values.ndim > 2:
        raise ValueError("by cannot choose a column of a stack; pass one label for each row")
    columns = [_Labels(f"column {j} of x", rows.values[:, j]) for j in chosen]
    return rows._replace(values=rows.values[:, rest]), columns


def chooses_columns(by: Any, n: int, p: int, names: tuple[Hashable, ...] | None) -> bool:
    """Whether `by` selects columns of the data, rather than holding labels."""
    if isinstance(by, str | numbers.Integral):
        return True
    if not isinstance(by, list | tuple) or len(by) > p:
        return False
    if all(isinstance(item, str) for item in by):
        return names is not None and (len(by) != n or set(by) <= set(names))
    return len(by) != n and all(isinstance(item, str | numbers.Integral) for item in by)


def _label_columns(by: Any, labels: Any, n: int) -> list[_Labels]:
    if labels is not None:
        if is_series(labels):
            return [_series_labels(labels, "by")]
        return [_series_labels(series) for series in labels.iter_columns()]
    if isinstance(by, list | tuple) and 0 < len(by) != n and all(np.ndim(item) == 1 for item in by):
        return [column for item in by for column in _label_columns(item, as_frame(item, "by"), n)]
    if np.ma.isMaskedArray(by):
        _require_present(np.ma.getmaskarray(by).reshape(len(by), -1).any(axis=1), "by")
    # A list goes by way of objects, or a NaN among strings would become the label "nan".
    array = np.asarray(by, dtype=object if isinstance(by, list | tuple) else None)
    if array.ndim not in (1, 2):
        raise ValueError(f"by must name columns or hold one label for each row, not {by!r:.60}")
    return [_Labels("by", column, pandas_categories(by)) for column in np.atleast_2d(array.T)]


def _series_labels(series: Any, label: str | None = None) -> _Labels:
    import narwhals

    label = label or f"the grouping column {series.name!r}"
    _require_present(series.is_null().to_numpy(), label)
    order = pandas_categories(series.to_native())
    if order is None and series.dtype == narwhals.Enum:
        order = series.dtype.categories
    return _Labels(label, series.to_numpy(), order)


def _pandas_labels(series: Any, label: str) -> _Labels:
    picks, distinct = series.array.factorize()
    _require_present(picks < 0, label)
    return _Labels(label, np.asarray(distinct), pandas_categories(series), picks)


def _require_present(missing: Any, label: str) -> None:
    if missing.any():
        raise ValueError(
            f"{label} has a missing label in row {np.argmax(missing)}; label that row or drop it"
        )


def _is_missing(label: Any) -> bool:
    # NaN and NaT differ from themselves, and pandas' NA gives no boolean at all.
    same = label == label
    return label is None or not isinstance(same, bool | np.bool_) or not same


def _codes(column: NDArray[Any], label: str, order: Sequence[Hashable] | None) -> NDArray[np.intp]:
    """For each row a number below the count of rows, which orders the labels."""
    if column.dtype.kind == "i" and order is None:
        least = int(column.min())
        if int(column.max()) - least < len(column):
            return column.astype(np.intp) - least
    if column.dtype.kind != "O" and (order is None or column.dtype.kind in "mM"):
        _require_present(column != column, label)
        return np.unique(column, return_inverse=True)[1]
    entries = column.tolist()
    distinct = list(dict.fromkeys(entries))
    if any(map(_is_missing, distinct)):
        _require_present(np.array([_is_missing(entry) for entry in entries]), label)
    # Labels that cannot be compared keep the order in which they appear.
    with contextlib.suppress(TypeError):
        distinct = sorted(distinct)
    if order is not None:
        places = {category: place for place, category in enumerate(order)}
        distinct.sort(key=lambda entry: places.get(entry, 0))
    ranks = {entry: rank for rank, entry in enumerate(distinct)}
    return np.fromiter(map(ranks.__getitem__, entries), np.intp, len(entries))
