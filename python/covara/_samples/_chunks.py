"""Sums over rows that are taken a run at a time: to leave rows out, or because Dask holds them."""

from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import RealArray
from ._rows import Rows, omits
from ._table import Table
from ._weights import read_weights, require_valid

#: What is added up, which is `Moments`. None stands for the sum over no rows.
Sum = TypeVar("Sum")
#: From complete rows, their weights if they have any, and how messages refer to those.
Summarize: TypeAlias = Callable[[Rows, RealArray | None, str], Sum]


def plus(first: Sum | None, second: Sum | None) -> Sum | None:
    """The sum over both runs of rows."""
    return second if first is None else first if second is None else first + second  # type: ignore[operator]


def sum_over_rows(
    summarize: Summarize[Sum],
    table: Table,
    weights: ArrayLike | None,
    omit: bool,
    prefix: str = "",
    is_last: bool = True,
) -> Sum | None:
    """Over a table's rows, or with `omit` the complete ones. Messages put `prefix` before names."""
    (rows, filled), argument = table.rows(omit), prefix + "weights"
    # Only at the very end are empty rows not missing values.
    rows = rows.head(filled) if is_last else rows
    if weights is not None:
        weights = read_weights(weights, table, argument)[..., : rows.values.shape[-2]]
    if not (omit and omits("omit", rows)):
        return summarize(rows, weights, argument)
    if weights is not None:
        require_valid(weights, argument)
    complete, total = rows.complete(), None
    for first, chunk in rows.chunks():
        wanted = complete[first : first + len(chunk)]
        kept = chunk if wanted.all() else chunk.compress(wanted, axis=0)
        if len(kept):
            own = None if weights is None else weights[..., first + np.flatnonzero(wanted)]
            total = plus(total, summarize(rows._replace(values=kept), own, argument))
    return total
