"""Reducing a Dask array or frame where its chunks lie."""

from __future__ import annotations

import math
from functools import partial, reduce
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from .._inputs._arguments import RealArray, real_array
from .._inputs._extras import import_extra
from .._inputs._names import checked_names
from .._inputs._variables import Variables, positions
from ._chunks import Sum, Summarize, plus, sum_over_rows
from ._table import with_columns
from ._weights import require_one_per_row

#: A Dask array, frame or series. They share no typed base.
Collection: TypeAlias = Any

#: How many results one task adds up.
_FAN_IN = 8


def is_dask(x: object) -> bool:
    """Whether `x` is a Dask collection, or an xarray that holds one."""
    return hasattr(type(x), "__dask_graph__") and x.__dask_graph__() is not None  # type: ignore[attr-defined]


def sum_over_chunks(
    summarize: Summarize[Sum],
    x: Collection,
    weights: ArrayLike | None,
    omit: bool,
    columns: Variables | None,
) -> tuple[Sum | None, int]:
    """As `sum_over_rows`, on Dask's current scheduler; and the number of all the rows.

    The order of the additions is fixed, so the result does not depend on the workers.
    """
    delayed = import_extra("dask").delayed
    if not hasattr(x, "to_delayed"):
        x = x.data
    if _is_frame(x):
        x, columns = _chosen(x, columns)
    else:
        x = _in_whole_rows(x[:, None] if x.ndim == 1 else x)
    blocks = _blocks(x)
    each = [None] * len(blocks) if weights is None else _weights_like(weights, x)
    if len(each) != len(blocks):
        raise ValueError(
            f"weights must be chunked like the rows of x, but has {len(each)} chunks for "
            f"{len(blocks)}; derive it from x, or rechunk it"
        )
    reducer = partial(_sum_of_chunk, summarize, omit, columns, len(blocks))
    parts = [delayed(reducer)(k, *pair) for k, pair in enumerate(zip(blocks, each, strict=True))]
    while len(parts) > 1:
        parts = [delayed(_added)(parts[k : k + _FAN_IN]) for k in range(0, len(parts), _FAN_IN)]
    return parts[0].compute()  # type: ignore[no-any-return]


def _sum_of_chunk(
    summarize: Summarize[Sum],
    omit: bool,
    columns: Variables | None,
    count: int,
    k: int,
    x: RealArray,
    weights: ArrayLike | None,
) -> tuple[Sum | None, int]:
    """For number `k` of `count` chunks."""
    if not x.shape[max(x.ndim - 2, 0)]:
        return None, 0
    table = with_columns(x, columns, f"chunk {k} of x")
    return sum_over_rows(summarize, table, weights, omit, f"chunk {k} of ", k == count - 1), table.n


def _added(parts: list[tuple[Sum | None, int]]) -> tuple[Sum | None, int]:
    totals, counts = zip(*parts, strict=True)
    return reduce(plus, totals), sum(counts)


def _is_frame(x: Collection) -> bool:
    return not hasattr(x, "chunks")


def _blocks(x: Collection) -> list[object]:
    return list(x.to_delayed() if _is_frame(x) else x.to_delayed().ravel())


def _chosen(frame: Collection, columns: Variables | None) -> tuple[Collection, Variables | None]:
    """Only these columns, so that Dask need not load the others."""
    if columns is None or frame.ndim == 1:
        return frame, columns
    names = checked_names(frame.columns, argument="x") or ()
    chosen = [names[j] for j in positions(columns, len(names), "columns", names, names_first=True)]
    return frame[chosen], chosen


def _in_whole_rows(x: Collection) -> Collection:
    """The array, cut only along its rows, in chunks that are no larger than they were."""
    if x.ndim == 0 or 0 in x.shape[-2:]:
        raise ValueError(
            f"x must have shape (..., n, p) with at least one row and one column, not {x.shape}"
        )
    pieces, sizes = x.npartitions // x.numblocks[-2], x.chunks[-2]
    if pieces == 1:
        return x
    chunks: dict[int, int | None] = dict.fromkeys(range(x.ndim), -1)
    chunks[x.ndim - 2] = None if math.isnan(x.shape[-2]) else math.ceil(max(sizes) / pieces)
    return x.rechunk(chunks)


def _weights_like(weights: Collection, x: Collection) -> list[object]:
    """The weights for each chunk of `x`."""
    known = not _is_frame(x) and not math.isnan(x.shape[-2])
    if not is_dask(weights):
        if not known:
            raise TypeError(
                "weights must be a Dask series or array that is chunked like the rows of x, "
                "since the lengths of those chunks are not known"
            )
        weights = import_extra("dask.array", "dask").asarray(real_array(weights, "weights"))
    if _is_frame(weights):
        return _blocks(weights)
    chunks: dict[int, int | None] = dict.fromkeys(range(weights.ndim - 1), -1)
    if known:
        require_one_per_row(weights.shape, x.shape[-2])
        chunks[weights.ndim - 1] = x.chunks[-2]
    return _blocks(weights.rechunk(chunks))
