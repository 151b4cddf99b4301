"""The responses of a linear model: the left side of its formula, or what is passed instead."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._inputs._arguments import FloatArray, finite_array
from .._inputs._frames import as_frame, index_names, require_same_rows
from .._inputs._labels import Labels
from .._inputs._names import Names, checked_names, names_at, order_by_name
from .._inputs._points import read_points
from .._inputs._variables import Variables, positions
from .._samples import with_columns
from .._samples._rows import Rows
from .._samples._table import Table
from ._columns import Columns
from ._formula import Formula
from ._variables import evaluate


def given_responses(
    parsed: Formula, table: Table, responses: object, columns: Variables | None
) -> Rows:
    """The responses that are not computed by the formula."""
    if bool(parsed.responses) == (responses is not None or columns is not None):
        raise ValueError(
            'name the responses once: on the left of the formula, as in "y1 + y2 ~ a", or by '
            "responses= or columns="
        )
    if parsed.responses:
        names = [e.columns[0] for e in parsed.responses if e.code is None]
        if not names:
            return Rows(np.empty((table.n, 0)), (), "data", 0.0)
        return table.marginal([(table.names or ()).index(name) for name in names]).rows(True)[0]
    source = with_columns(table if responses is None else responses, columns, "responses")
    if not isinstance(source, Table):
        raise TypeError(f"responses must be rows of numbers, not {responses!r:.60}")
    if source.n != table.n:
        raise ValueError(f"responses has {source.n} rows, but data has {table.n}")
    require_same_rows(table.frame, source.frame)
    return source.rows(True)[0]


def with_computed(parsed: Formula, given: Rows, used: Columns) -> Rows:
    """All the responses, in the formula's order."""
    if not any(expression.code for expression in parsed.responses):
        return given
    parts, n = [], len(given.values)
    for expression in parsed.responses:
        if expression.code is None:
            j = (given.names or ()).index(expression.columns[0])
            part = given._replace(values=given.values[:, [j]], names=expression.columns)
        else:
            part = evaluate(expression, used, n, {})  # type: ignore[assignment]
        if isinstance(part, Labels):
            raise TypeError(f"the response {expression.name!r} must be numbers")
        parts.append(part)
    names = checked_names([name for part in parts for name in part.names or ()], None, "formula")
    epsilon = max(part.epsilon for part in parts)
    return Rows(np.hstack([part.values for part in parts]), names, "data", epsilon)


def combinations_of(responses: Any, p: int, known: Names) -> tuple[FloatArray, Names]:
    """The M of a hypothesis on `p` responses with the `known` names, and its columns' names."""
    items = [responses] if isinstance(responses, str | int) else responses
    kinds = set(map(type, items)) if isinstance(items, list | tuple | range) else set()
    if kinds == {int} and sorted(items) == list(range(p)) and p > 1:
        raise ValueError(
            f"responses={items} could be positions or weights; pass names, or a column of "
            f"weights of shape ({p}, 1)"
        )
    if kinds == {str} or (kinds == {int} and (len(items) < p or p == 1)):
        chosen = positions(items, p, "responses", known)
        matrix, names = np.eye(p)[:, chosen], names_at(known, chosen)
    elif isinstance(responses, Mapping):
        weights = dict.fromkeys(known or (), 0.0) | dict(responses)
        row = read_points(weights, p, known, "responses")
        matrix, names = np.array(row, float, ndmin=2).T, None
    else:
        matrix, frame = finite_array(responses, "responses"), as_frame(responses, "responses")
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        order = order_by_name(index_names(frame, known), known, "responses")
        matrix = matrix if order is None else matrix[order]
        names = frame.names if frame and not frame.is_series else None
    if matrix.ndim != 2 or len(matrix) != p or not matrix.size:
        raise ValueError(f"responses must have shape ({p}, r), but has {matrix.shape}")
    return matrix, names
