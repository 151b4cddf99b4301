"""Corrections for many tests at once."""

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import FloatArray, at_index, choice, first_index, float_array, integer


def adjust_pvalues(p: ArrayLike, method: str = "holm", *, axis: int | None = -1) -> FloatArray:
    """Adjust a family of p-values, so that each can be compared with the level of the whole.

    Parameters
    ----------
    p : array_like, shape (..., m)
    method : {"holm", "bonferroni", "bh", "by"}
        Holm's and Bonferroni's bound the chance of any false rejection. Benjamini and Hochberg's
        bounds the false discovery rate of independent or positively dependent tests, and Benjamini
        and Yekutieli's that of any.
    axis : int or None
        The axis along which each family lies. With None, all of `p` is one family.

    Examples
    --------
    >>> adjust_pvalues([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    method = choice(method, "method", ("holm", "bonferroni", "bh", "by"))
    given = float_array(p, "p")
    valid = (given >= 0) & (given <= 1)
    if np.count_nonzero(valid) < valid.size:
        index = first_index(~valid)
        remedy = "; for a matrix of pairs, use the result's adjusted()" * (given.ndim > 1)
        raise ValueError(f"p must be from 0 to 1, but is {given[index]}{at_index(index)}{remedy}")
    if axis is None or given.ndim == 0:
        return _adjust(given.ravel(), method).reshape(given.shape)[()]
    axis = integer(axis, "axis", minimum=-given.ndim, maximum=given.ndim - 1)
    return _adjust(given.swapaxes(axis, -1), method).swapaxes(axis, -1)


def _adjust(p: FloatArray, method: str) -> FloatArray:
    count = p.shape[-1]
    if method == "bonferroni":
        return np.asarray(np.minimum(p * count, 1.0))
    order, ranks = p.argsort(), np.arange(1.0, count + 1)
    if p.ndim > 1 and p.size:
        # These become positions in the flattened array.
        order += np.arange(0, p.size, count).reshape(*p.shape[:-1], 1)
    ascending = p.take(order)
    if method == "holm":
        ascending = np.maximum.accumulate(ascending * ranks[::-1], axis=-1)
    else:
        ascending *= count / ranks * (np.sum(1 / ranks) if method == "by" else 1)
        ascending = np.minimum.accumulate(ascending[..., ::-1], axis=-1)[..., ::-1]
    adjusted = np.empty(p.shape)
    adjusted.ravel()[order] = np.minimum(ascending, 1.0)
    return adjusted
