"""Repeated measures, wide or long, as one row for each subject."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import integer
from .._inputs._labels import Labels, labels_of_array
from .._inputs._names import checked_names
from .._inputs._variables import Variables
from .._samples import NanPolicy, with_columns
from .._samples._groups import variables_and_labels
from .._samples._rows import Rows, omits
from .._samples._table import Table
from ._columns import (
    Columns,
    cells_of,
    complete_rows,
    frame_table,
    occurring,
    read_columns,
    read_labels,
    read_numbers,
    taken,
)
from ._design import Design
from ._formula import Formula, crossed, parse

# Integers with more values than this, most of them rare, may well be a covariate.
_MOST_CODES = 6


class Subjects(NamedTuple):
    """The measures, with the last factor within subjects varying fastest along each row."""

    rows: Rows
    #: The number of levels of each factor within subjects.
    within: dict[str, int]
    between: Design
    omitted: int


def _listed(names: object) -> list[Hashable]:
    return list(names) if isinstance(names, list | tuple) else [names]


def _between(table: Table, between: object) -> tuple[Formula, Columns]:
    """A formula, or names of columns to cross; and the columns that it uses."""
    names = table.names or ()
    if between is None or isinstance(between, list | tuple) or between in names:
        formula = crossed([] if between is None else _listed(between))
    else:
        formula = parse(between, names, "between")
    if formula.responses or () not in formula.terms:
        raise ValueError('between must have an intercept and no left side, like "a * b + x"')
    columns = read_columns(table, formula.predictors)
    computed = {name for e in formula.predictors if e.code for name in e.columns}
    for name, column in columns.items():
        if isinstance(column, Rows) and name not in computed:
            values = column.values[:, 0]
            if (np.isnan(values) | (values == values.round(0))).all():
                columns[name] = labels_of_array(values, f"column {name!r} of data")
    return formula, columns


def _design(formula: Formula, columns: Columns, rows: NDArray[np.intp]) -> Design:
    columns = {name: taken(column, rows) for name, column in columns.items()}
    for expression in formula.predictors:
        column = columns[expression.columns[0]] if expression.columns else None
        if isinstance(column, Labels) and expression.coding is None and not column.categorical:
            count = len(np.unique(column.codes))
            if column.distinct.dtype.kind in "fiu" and count > max(_MOST_CODES, len(rows) / 10):
                raise ValueError(
                    f"{column.argument} holds {count} whole numbers; in between, wrap it in "
                    "I(...) for a covariate or in C(...) for a factor"
                )
    return Design(formula, columns, len(rows))


def from_wide(
    data: object, within: object, between: object, columns: Variables | None, nan_policy: NanPolicy
) -> Subjects:
    """From a row for each subject."""
    table = frame_table(data) if isinstance(data, Mapping) else with_columns(data, None, "data")
    if not isinstance(table, Table):
        raise TypeError(f"data must be rows of numbers, not {data!r:.60}")
    names_columns = isinstance(between, str) or (
        isinstance(between, list | tuple)
        and len(between) != table.n
        and all(isinstance(name, Hashable) for name in between)
    )
    if between is None or names_columns:
        formula, used = _between(frame_table(data) if names_columns else table, between)
        rest = [j for j in range(table.p) if not used or (table.names or ())[j] not in used]
        chosen = table.marginal(rest, vouched=False) if columns is None else table
        measures = with_columns(chosen, columns, "data")
    else:
        measures, labels = variables_and_labels(table, between, columns, "data")
        headings = getattr(between, "columns", [getattr(between, "name", None) or "group"])
        if len(headings) != len(labels):
            headings = [f"group{j + 1}" for j in range(len(labels))]
        if {len(own.codes) for own in labels} != {table.n}:
            raise ValueError(f"between must name columns, or have a label for all {table.n} rows")
        formula = crossed(list(headings))
        checked = (own.checked()._replace(argument="between", categorical=True) for own in labels)
        used = dict(zip(headings, checked, strict=True))
    counts = _counts(within, measures)
    y = measures.rows(True)[0]
    rows = complete_rows(table, [*used.values(), y], omits(nan_policy, y))
    return Subjects(taken(y, rows), counts, _design(formula, used, rows), table.n - len(rows))


def _counts(within: object, measures: Table) -> dict[str, int]:
    if isinstance(within, str) and within not in (measures.names or ()):
        within = {within: measures.p}
    if not isinstance(within, Mapping) or not within:
        raise TypeError(
            'within must map factors to their levels or counts, like {"time": 3}; for long data, '
            "also give subject= and value="
        )
    counts = {}
    for name, levels in within.items():
        argument = f"within[{name!r}]"
        if isinstance(levels, Integral | str) or not np.iterable(levels):
            counts[str(name)] = integer(levels, argument, minimum=2)
        else:
            count = len(checked_names(levels, None, argument) or ())
            counts[str(name)] = integer(count, f"the number of levels in {argument}", minimum=2)
    if math.prod(counts.values()) != measures.p:
        found = f" ({list(measures.names)!r:.200})" if measures.names else ""
        raise ValueError(
            f"within describes {math.prod(counts.values())} measures, but data has {measures.p}"
            f"{found}; choose them with columns="
        )
    return counts


def from_long(
    data: object,
    within: object,
    between: object,
    subject: object,
    value: Hashable,
    nan_policy: NanPolicy,
) -> Subjects:
    """From a row for each measurement."""
    table, omit = frame_table(data), omits(nan_policy)
    names = list(within) if isinstance(within, Mapping) else _listed(within)
    formula, used = _between(table, between)
    keys = [read_labels(table, name) for name in [*_listed(subject), *names]]
    if not names or len({*names, *_listed(subject), value}) <= len(keys) or {*names} & {*used}:
        raise ValueError("subject, value, within and between must name different columns")
    y = read_numbers(table, value)
    y.require_finite(allow_nan=True)
    rows = complete_rows(table, [*keys, *used.values()], omit)
    everyone = cells_of([key.codes for key in keys[: -len(names)]], table.n)[0]
    labelled = np.all([key.codes[everyone] >= 0 for key in keys[: -len(names)]], axis=0)
    keys = [taken(key, rows) for key in keys]
    who, factors = keys[: -len(names)], [occurring(key) for key in keys[-len(names) :]]
    first, subjects = cells_of([key.codes for key in who], len(rows))
    shape = [len(levels) for _, levels in factors]
    if 1 in shape or math.prod(shape) > len(rows):
        counts = dict(zip(names, shape, strict=True))
        raise ValueError(
            f"the factors in within have {counts} levels; each needs at least two, and each "
            "subject needs a row for every combination"
        )

    def named(person: int) -> str:
        label = tuple(key.label(first[person]) for key in who)
        return f"subject {label[0] if len(label) == 1 else label!r}"

    def cell_text(cell: int) -> str:
        codes = zip(names, factors, np.unravel_index(cell, shape), strict=True)
        return ", ".join(f"{name} = {levels[code]!r}" for name, (_, levels), code in codes)

    for name, column in used.items():
        own = column.codes[rows] if isinstance(column, Labels) else column.values[rows, 0]
        if (varies := own != own[first][subjects]).any():
            raise ValueError(
                f"{named(subjects[varies.argmax()])} has several values of {name!r}, which is "
                "between subjects; if subjects are numbered within its groups, pass "
                f"subject={[name, *_listed(subject)]}"
            )
    p, values = math.prod(shape), y.values[rows, 0]
    places = subjects * p + np.ravel_multi_index([codes for codes, _ in factors], shape)
    order = places.argsort(kind="stable")
    if (doubled := np.diff(places[order]) == 0).any():
        one, other = order[doubled.argmax() :][:2]
        raise ValueError(
            f"{named(subjects[one])} has two values for {cell_text(places[one] % p)}, in rows "
            f"{rows[one]} and {rows[other]}; average them, or add the factor that tells them apart"
        )
    present = ~np.isnan(values)
    whole = np.bincount(subjects[present], minlength=len(first)) == p
    if not (whole.any() if omit else whole.all()):
        person = int(whole.argmin())
        cell = np.setdiff1d(np.arange(p), places[present & (subjects == person)] % p)[0]
        remedy = 'drop such subjects with nan_policy="omit"' if whole.any() else "leave out a level"
        raise ValueError(
            f"{named(person)} has no value for {cell_text(cell)}; fill it, or {remedy}"
        )
    wide = values[order[whole[subjects[order]]]].reshape(-1, p)
    return Subjects(
        Rows(wide, None, "data", y.epsilon),
        dict(zip(map(str, names), shape, strict=True)),
        _design(formula, used, rows[first[whole]]),
        int(labelled.sum()) - len(wide),
    )
