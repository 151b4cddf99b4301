"""Corrections for many tests at once."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import (
    FloatArray,
    choice,
    float_array,
    integer,
    refuse_first,
)
from .._inputs._frames import as_frame, with_index_of
from .._inputs._names import to_frame
from .._inputs._types import DataFrame


def adjust_pvalues(p: ArrayLike, method: str = "holm", *, axis: int | None = -1) -> FloatArray:
    """Adjust a family of p-values, so that each can be compared with the level of the whole.

    Parameters
    ----------
    p : array_like, shape (..., m)
        A NaN stays NaN, and does not count as a test.
    method : {"holm", "bonferroni", "bh", "by"}
        Holm's and Bonferroni's bound the chance of any false rejection. Benjamini and Hochberg's
        bounds the false discovery rate of independent or positively dependent tests, and Benjamini
        and Yekutieli's that of any.
    axis : int or None
        The axis along which each family lies. With None, all of `p` is one family.

    Returns
    -------
    ndarray
        The adjusted p-values, in the shape of `p`.

    See Also
    --------
    adjusted_pvalues_frame : The same with the labels of the tests.
    covara.inference.CorrelationResult.adjusted : For a matrix of pairs, each counted once.

    Examples
    --------
    >>> adjust_pvalues([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    method = choice(method, "method", ("holm", "bonferroni", "bh", "by"))
    given = float_array(p, "p")
    refuse_first((given < 0) | (given > 1), "p must be from 0 to 1, but is", given)
    if _is_matrix_of_pairs(given):
        raise ValueError(
            "p is a symmetric matrix with NaN on its diagonal, which holds each pair twice; use "
            "the result's adjusted(), or pass one triangle"
        )
    if axis is None or given.ndim == 0:
        return _adjust(given.ravel(), method).reshape(given.shape)[()]
    axis = integer(axis, "axis", minimum=-given.ndim, maximum=given.ndim - 1)
    return _adjust(given.swapaxes(axis, -1), method).swapaxes(axis, -1)


def adjusted_pvalues_frame(p: ArrayLike | Mapping[Any, float], method: str = "holm") -> DataFrame:
    """One family of p-values beside its `adjust_pvalues`, as a pandas frame with their labels.

    Parameters
    ----------
    p : mapping, series or array_like of shape (m,)
    method : {"holm", "bonferroni", "bh", "by"}

    Examples
    --------
    >>> adjusted_pvalues_frame({"height": 0.01, "pulse": 0.04})
            pvalue  adjusted
    height    0.01      0.02
    pulse     0.04      0.04
    """
    if frame := as_frame(p, "p"):
        given = frame.numbers()[0][:, 0] if frame.is_series else frame.numbers()[0]
    else:
        given = float_array(list(p.values()) if isinstance(p, Mapping) else p, "p")
    if given.ndim != 1:
        raise ValueError(f"p must be one family, of shape (m,), but has shape {given.shape}")
    table, headings = np.stack([given, adjust_pvalues(given, method)], 1), ["pvalue", "adjusted"]
    if isinstance(p, Mapping):
        return to_frame(table, list(p), headings)
    return with_index_of(p, table, headings)


def _is_matrix_of_pairs(p: FloatArray) -> bool:
    if p.ndim < 2 or p.shape[-1] != p.shape[-2] or not np.isnan(p.diagonal(0, -2, -1)).all():
        return False
    return np.array_equal(p, p.mT, equal_nan=True) and not np.isnan(p).all()


def _adjust(p: FloatArray, method: str) -> FloatArray:
    length, missing = p.shape[-1], np.isnan(p)
    count = length - missing.sum(axis=-1, keepdims=True) if missing.any() else length
    if method == "bonferroni":
        return np.asarray(np.minimum(p * count, 1.0))
    order, ranks = p.argsort(), np.arange(1.0, length + 1)
    if p.ndim > 1 and p.size:
        # These become positions in the flattened array.
        order += np.arange(0, p.size, length).reshape(*p.shape[:-1], 1)
    # NaN sorts last, where a running maximum keeps it and a running `fmin` passes over it.
    ascending = p.take(order)
    if method == "holm":
        ascending = np.maximum.accumulate(ascending * (count + 1 - ranks), axis=-1)
    else:
        ascending *= count / ranks
        if method == "by":
            ascending *= np.sum((ranks <= count) / ranks, axis=-1, keepdims=True)
        ascending = np.fmin.accumulate(ascending[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty(p.shape)
    adjusted.ravel()[order] = np.minimum(ascending, 1.0)
    return adjusted
