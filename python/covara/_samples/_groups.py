"""Several samples of the same variables."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import RealArray
from .._inputs._frames import as_frame, require_same_rows
from .._inputs._labels import Labels, labels_of_array
from .._inputs._variables import Variables, positions
from ._data import Data, keeping, read
from ._rows import NanPolicy, Rows, omits
from ._table import Table, column_positions, with_columns


def read_groups(
    samples: Sequence[object],
    by: object = None,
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
        return split(*variables_and_labels(samples[0], by, columns, "x"), nan_policy)
    groups = []
    for key, sample in enumerate(samples):
        group = read(sample, arguments[key] if arguments else f"group {key}", nan_policy, columns)
        group.key = key
        groups.append(group)
    if len({(group.p, group.names) for group in groups}) <= 1:
        return groups
    if all(group.p == 1 and group.has_rows and group.names for group in groups):
        # Single columns, such as two of one frame, are one variable whatever their names.
        return [Data(g._rows()._replace(names=None), g.argument, g.omitted, g.key) for g in groups]
    names = next((group.names for group in groups if group.names is not None), None)
    return [group.aligned(names, groups[0].p if names is None else len(names)) for group in groups]


def variables_and_labels(
    x: object, by: Any, columns: Variables | None, argument: str
) -> tuple[Any, list[Labels]]:
    """The variables of `x`, as `with_columns` gives them, and each column of labels in `by`."""
    if by is None:
        return with_columns(x, columns, argument), []
    table = with_columns(x, None, argument)
    if not isinstance(table, Table):
        raise TypeError("by needs rows to split, not a Moments; pass one Moments for each group")
    frame = None if table.frame is None or table.frame.is_series else table.frame
    if frame is not None and isinstance(by, str) and by in frame.index_columns:
        return with_columns(table, columns, argument), [frame.labels(by, f"the index {by!r}")]
    if not _chooses_columns(by, table):
        return with_columns(table, columns, argument), _given_labels(by, table)

    grouping = positions(by, table.p, "by", table.names)
    wanted = range(table.p) if columns is None else column_positions(columns, table)
    rest = [j for j in wanted if j not in grouping]
    if not grouping or not rest:
        raise ValueError("by must choose at least one column, and leave at least one variable")
    if frame is not None:
        names = [frame.names[j] for j in grouping]
        labels = [frame.labels(name, f"the grouping column {name!r}") for name in names]
    else:
        values = table.rows()[0].values
        if values.ndim > 2:
            raise ValueError("by cannot choose a column of a stack; pass one label for each row")
        labels = [labels_of_array(values[:, j], f"column {j} of {argument}") for j in grouping]
    return table.marginal(rest, vouched=columns is not None), labels


def split(table: Table, labels: list[Labels], nan_policy: NanPolicy) -> list[Data]:
    """A sample for each combination of `labels`. The first counts the rows that have none."""
    if not labels:
        return [read(table, getattr(table, "argument", "x"), nan_policy)]
    rows, filled = table.rows(omits(nan_policy))
    omit = omits(nan_policy, rows)
    labels = [column.checked() for column in labels]
    for column in labels:
        if len(column.codes) not in (filled, table.n):
            raise ValueError(
                f"{column.argument} has {len(column.codes)} labels, for {table.n} rows"
            )
    rows = rows.head(filled)
    if omit:
        rows.require_finite(allow_nan=True)
        rows.refuse_empty_column()
    order, sizes = _grouped(labels, filled, omit)
    values, start = _taken(rows.values, order), 0
    groups: list[Data] = []
    for size in sizes:
        keys = [column.label(order[start]) for column in labels]
        key = keys[0] if len(keys) == 1 else tuple(keys)
        own = values[..., start : start + size, :]
        group = Rows(own, rows.names, f"group {key!r}", rows.epsilon, origin=rows)
        dropped = 0 if groups else table.n - len(order)
        groups.append(keeping(group, group.complete() if omit else None, dropped, key))
        start += size
    return groups


def _grouped(labels: list[Labels], n: int, omit: bool) -> tuple[NDArray[np.intp], list[int]]:
    """Those of the first `n` rows that have labels, group by group, and the groups' sizes."""
    # Code 0 stands for a row that lacks a label.
    codes = None
    for column in labels:
        own = np.add(column.codes[:n], 1, dtype=np.intp)
        labelled = np.count_nonzero(own)
        if not labelled:
            raise ValueError(f"{column.argument} is empty, with a missing label in every row")
        if labelled < n and not omit:
            raise ValueError(
                f"{column.argument} has a missing label in row {own.argmin()}; label that row, or "
                'drop such rows with nan_policy="omit"'
            )
        if codes is not None:
            ranks = np.unique(codes * (own.max() + 1) + own, return_inverse=True)[1]
            own = np.where((codes > 0) & (own > 0), ranks + 1, 0)
        codes = own
    assert codes is not None
    unlabelled, *sizes = np.bincount(codes).tolist()
    if unlabelled == n:
        raise ValueError("by has a missing label in every row")
    # NumPy sorts short integers by radix, in linear time.
    order = codes.astype(np.min_scalar_type(len(sizes))).argsort(kind="stable")
    return order[unlabelled:], [size for size in sizes if size]


def _taken(values: RealArray, order: NDArray[np.intp]) -> RealArray:
    """The rows in this order. `take` is quicker than indexing, but copies what is not packed."""
    if values.flags.c_contiguous:
        return values.take(order, -2)
    return values.mT.take(order, -1).mT if values.mT.flags.c_contiguous else values[..., order, :]


def _chooses_columns(by: object, table: Table) -> bool:
    """Whether `by` selects columns of the data, rather than holding labels."""
    names = table.names or ()
    if isinstance(by, str | Integral):
        return True
    if not isinstance(by, list | tuple):
        return not hasattr(by, "__len__") and by in names
    kinds = (str, Integral, *set(map(type, names)))
    if len(by) > table.p or not all(isinstance(item, kinds) for item in by):
        return False
    if all(isinstance(item, str) for item in by):
        return bool(names) and (len(by) != table.n or set(by) <= set(names))
    return bool(len(by) != table.n)


def _given_labels(by: Any, table: Table) -> list[Labels]:
    """The columns of labels in a series, a frame, an array, or a list of those."""
    if getattr(getattr(by, "dtype", None), "name", None) == "category" and not hasattr(by, "index"):
        # A Categorical or a CategoricalIndex, whose rows have no labels of their own.
        frame = as_frame(sys.modules["pandas"].Series(by), "by")
    elif frame := as_frame(by, "by"):
        require_same_rows(table.frame, frame, min(frame.n, table.n))
    if frame is not None:
        return [
            frame.labels(name, "by" if frame.is_series else f"the grouping column {name!r}")
            for name in frame.names
        ]
    listed = isinstance(by, list | tuple)
    if listed and 0 < len(by) != table.n and all(np.ndim(item) == 1 for item in by):
        return [column for item in by for column in _given_labels(item, table)]
    if np.ma.isMaskedArray(by):
        by = np.where(np.ma.getmaskarray(by), None, by.data)  # type: ignore[call-overload]
    # A list goes by way of objects, or a NaN among strings would become the label "nan".
    array = np.asarray(by, dtype=object if listed else None)
    if array.ndim not in (1, 2):
        raise ValueError(f"by must name columns or hold one label for each row, not {by!r:.60}")
    found = [labels_of_array(column, "by") for column in np.atleast_2d(array.T)]
    return [labels.sorted() for labels in found] if array.dtype == object else found
