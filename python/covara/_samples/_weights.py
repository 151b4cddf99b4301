"""Weights on the rows of a sample."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._inputs._arguments import FloatArray, RealArray, at_first, at_index, first_index, real_array
from .._inputs._frames import as_frame, require_same_rows
from .._inputs._parameters import batch_shape
from ._rounding import Suspects, settle
from ._rows import Rows
from ._table import Table

#: Deviations below this have squares that underflow.
_LEAST_DEVIATION = 1e-140


def read_weights(weights: ArrayLike, table: Table, argument: str = "weights") -> RealArray:
    """Weights of shape ``(..., n)`` for the rows of `table`. Their values are not checked."""
    frame = as_frame(weights, argument)
    if frame is not None and frame.is_series:
        require_same_rows(table.frame, frame)
        values = frame.numbers()[0][:, 0]
    else:
        values = real_array(weights, argument)
    require_one_per_row(values.shape, table.n, argument)
    return values


def require_one_per_row(shape: tuple[int, ...], n: int, argument: str = "weights") -> None:
    """Refuses weights of a shape that does not suit `n` rows."""
    if shape[-1:] != (n,):
        raise ValueError(
            f"{argument} must have shape (..., {n}), with one weight for each row, but has shape "
            f"{shape}{'; transpose it' if shape[-2:-1] == (n,) else ''}"
        )


def require_valid(weights: RealArray, argument: str) -> None:
    """Refuses a weight that is negative or not finite, by its place."""
    if weights.size and not (weights.min() >= 0 and weights.max() < np.inf):
        *index, row = place = first_index(~((weights >= 0) & (weights < np.inf)))
        raise ValueError(
            f"{argument}{at_index(index)} has {weights[place]} in row {row}; every weight "
            "must be finite and not negative"
        )


def require_some_weight(totals: FloatArray, omitted: int) -> None:
    """Refuses a sample whose weights sum to zero."""
    if not totals.all():
        raise ValueError(
            f"weights{at_first(totals == 0)} are all zero"
            f"{' in the complete rows' if omitted else ''}; at least one must be positive"
        )


def weighted_sums(
    rows: Rows, weights: RealArray, argument: str, tolerant: bool
) -> tuple[list[FloatArray], bool]:
    """What the kernel returns. Bad rows and weights are refused, unless `tolerant`."""
    batch = batch_shape(x=rows.values.shape[:-2], weights=weights.shape[:-1])
    sums, regular = _core.data.weighted(rows.values, weights)
    if regular:
        return sums, regular
    weight, mean, _, cov = sums
    if tolerant:
        cov[~np.isfinite(weight).all(-1)] = np.nan
    elif not np.isfinite(weight).all():
        require_valid(weights, argument)
        raise ValueError(f"the sum of {argument} is beyond the range of float64; rescale them")

    def underflowed(suspects: Suspects) -> NDArray[np.bool_]:
        # Tiny weights may rightly give a tiny variance, so the deviations themselves decide.
        largest = np.zeros(len(suspects[-1]))
        for first, chunk in rows.chunks():
            own = weights[..., first : first + chunk.shape[-2]]
            counted = np.broadcast_to(own, batch + own.shape[-1:])[suspects[:-1]] > 0
            columns = np.broadcast_to(chunk, batch + chunk.shape[-2:]).mT[suspects]
            deviations = abs(columns - mean[suspects][:, None])
            largest = np.maximum(largest, deviations.max(-1, where=counted, initial=0))
        return (largest > 0) & (largest < _LEAST_DEVIATION)

    settle(rows, sums, tolerant, underflowed)
    return sums, regular
