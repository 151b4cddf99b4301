"""The factors and covariates of a formula, and their values on rows of data."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._immutable import Attributes
from .._inputs._arguments import EPS, FloatArray, first_index, float_array
from .._inputs._extras import import_extra
from .._inputs._labels import Labels, labels_of_array
from .._samples._rows import Rows
from ._columns import Column, Columns, occurring
from ._formula import Expression


def evaluate(expression: Expression, columns: Columns, n: int, state: Attributes) -> Column:
    """The value of `expression` on `n` complete rows."""
    used, name = [columns[name] for name in expression.columns], expression.name
    if expression.code is None:
        if expression.coding is None or isinstance(used[0], Labels):
            return used[0]
        return labels_of_array(used[0].values[:, 0], repr(name))
    pandas = import_extra("pandas")
    names = {
        f"_{j}": pandas.Series(
            c.distinct[c.codes] if isinstance(c, Labels) else c.values[:, 0].astype(np.float64)
        )
        for j, c in enumerate(used)
    }
    value = expression.evaluate(expression.code, names, state)
    headings = getattr(getattr(value, "__formulaic_metadata__", None), "column_names", None)
    value = getattr(value, "__wrapped__", value)
    if isinstance(value, dict):
        headings = [key for key in value if not str(key).startswith("__")]
        value = np.column_stack([value[key] for key in headings])
    array = np.asarray(value)
    if array.ndim not in (1, 2) or len(array) != n:
        raise ValueError(f"{name!r} in formula must give a value for each of the {n} rows")
    is_factor = array.ndim == 1 and (expression.coding is not None or array.dtype.kind in "bOU")
    absent = pandas.isna(array) if is_factor else ~np.isfinite(float_array(array, repr(name)))
    if absent.any():
        row = first_index(absent)[0]
        inputs = {c: names[f"_{j}"].tolist()[row] for j, c in enumerate(expression.columns)}
        raise ValueError(f"{name!r} in formula is not finite for {inputs}; drop or mend such rows")
    if is_factor:
        return labels_of_array(array, repr(name)).sorted()
    parts = [f"{name}[{j}]" for j in headings or range(array.size // n)]
    epsilon = max((column.epsilon for column in used if isinstance(column, Rows)), default=EPS)
    return Rows(array.reshape(n, -1), tuple(parts) if array.ndim > 1 else (name,), "data", epsilon)


@dataclass(frozen=True)
class Factor:
    """A variable whose values are the positions of its levels."""

    expression: Expression
    state: Attributes
    values: NDArray[np.intp]
    levels: tuple[Hashable, ...]
    #: What ``C(x, contrasts)`` was given.
    contrasts: object

    def at(self, columns: Columns, n: int) -> NDArray[np.intp]:
        """The values on new rows."""
        codes, levels = occurring(_labels(self, columns, n))
        places = {level: place for place, level in enumerate(self.levels)}
        if unknown := [level for level in levels if level not in places]:
            raise ValueError(
                f"data has the level {unknown[0]!r} of {self.expression.name!r}, but the model "
                f"was fitted to {list(self.levels)!r:.200}"
            )
        return np.array([places[level] for level in levels])[codes]


def _labels(factor: Factor, columns: Columns, n: int) -> Labels:
    column = evaluate(factor.expression, columns, n, copy.deepcopy(factor.state))
    return column if isinstance(column, Labels) else labels_of_array(column.values[:, 0], "data")


@dataclass(frozen=True)
class Covariate:
    """A variable whose values are one or more columns of numbers."""

    expression: Expression
    state: Attributes
    values: FloatArray
    headings: tuple[str, ...]
    epsilon: float

    def at(self, columns: Columns, n: int) -> FloatArray:
        """The values on new rows."""
        column = evaluate(self.expression, columns, n, copy.deepcopy(self.state))
        if isinstance(column, Labels):
            raise TypeError(f"{column.argument} must hold numbers, as when the model was fitted")
        return column.values.astype(np.float64)


Variable: TypeAlias = Factor | Covariate


def variable_of(expression: Expression, columns: Columns, n: int) -> Variable:
    """A predictor, with the levels that occur in the `n` rows of `columns`."""
    state: Attributes = {}
    column = evaluate(expression, columns, n, state)
    if isinstance(column, Rows):
        headings = tuple(map(str, column.names or ())) if expression.code else (expression.name,)
        values = column.values.astype(np.float64)
        return Covariate(expression, state, values, headings, column.epsilon)
    (codes, levels), contrasts, order = occurring(column), None, None
    if expression.coding is not None:
        contrasts, order = expression.evaluate(expression.coding, {"C": _coding}, {})
    if order is not None:
        if unlisted := [level for level in levels if level not in order]:
            raise ValueError(f"{expression.name!r} in formula lacks the level {unlisted[0]!r}")
        ranked = sorted(levels, key=list(order).index)
        codes, levels = np.array([ranked.index(level) for level in levels])[codes], tuple(ranked)
    if len(levels) == 1:
        raise ValueError(
            f"the factor {expression.name!r} has only the level {levels[0]!r}; leave it out"
        )
    if len(levels) == n:
        raise ValueError(
            f"the factor {expression.name!r} has another level in each of the {n} rows, such as "
            f"{levels[0]!r:.40}; leave it out, or convert it to numbers"
        )
    return Factor(expression, state, codes, levels, contrasts)


def _coding(contrasts: object = None, *, levels: object = None) -> tuple[object, object]:
    return contrasts, levels
