"""The likelihood ratio statistics of hypotheses on covariances."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from ._law import OneWishartLaw, ScalarLaw, count, counts
from ._stack import read_degrees


class Sphericity(OneWishartLaw, ScalarLaw):
    """-log of Mauchly's W, det S / (tr S / p)^p, when the covariance is a multiple of I.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int or array_like
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.
    """

    _make_sampler = _core.nulls.sphericity


class KnownCovariance(OneWishartLaw, ScalarLaw):
    """df (tr S - log det S - p), with S a standard Wishart matrix over df.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int or array_like
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.
    """

    _make_sampler = _core.nulls.known_covariance


class BoxM(ScalarLaw):
    """Box's M, uncorrected, when all groups have the same covariance.

    M = N log det S - Σ n_i log det S_i, where N = Σ n_i and S is the pooled covariance.

    Parameters
    ----------
    p : int
        The number of variables.
    dfs : sequence of int
        Each group's degrees of freedom n_i, at least `p`: its number of rows less one. In an array
        for a stack of laws, the groups are on the last axis.
    """

    p: int
    dfs: tuple[int, ...]

    def __init__(self, p: int, dfs: Iterable[int]) -> None:
        given = read_degrees(np.asarray(dfs), "dfs") if _is_table(dfs) else counts(dfs, "dfs")
        self._define(_core.nulls.box_m, p=count(p, "p"), dfs=given)


class Independence(ScalarLaw):
    """-log(det W / ∏ det W_kk), when the blocks of variables are independent.

    Parameters
    ----------
    sizes : sequence of int
        The number of variables in each block.
    df : int or array_like
        The degrees of freedom, at least their sum: n - 1 for one sample of n rows.
    """

    sizes: tuple[int, ...]
    df: int

    def __init__(self, sizes: Iterable[int], df: ArrayLike) -> None:
        self._define(
            _core.nulls.independence, sizes=counts(sizes, "sizes"), df=read_degrees(df, "df")
        )


def _is_table(values: object) -> bool:
    """Whether `values` has several axes."""
    if isinstance(values, (list, tuple)) and values:
        return not isinstance(values[0], int) and np.ndim(values[0]) > 0
    return getattr(values, "ndim", 1) > 1
