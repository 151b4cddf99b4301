"""The likelihood ratio statistics of hypotheses on covariances."""

from collections.abc import Iterable

from .. import _core
from ._law import OneWishartLaw, ScalarLaw, count, counts


class Sphericity(OneWishartLaw, ScalarLaw):
    """-log of Mauchly's W, det S / (tr S / p)^p, when the covariance is a multiple of I.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.
    """

    _make_sampler = _core.nulls.sphericity


class KnownCovariance(OneWishartLaw, ScalarLaw):
    """df (tr S - log det S - p), with S a standard Wishart matrix over df.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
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
        Each group's degrees of freedom n_i, at least `p`: its number of rows less one.
    """

    p: int
    dfs: tuple[int, ...]

    def __init__(self, p: int, dfs: Iterable[int]) -> None:
        self._define(_core.nulls.box_m, p=count(p, "p"), dfs=counts(dfs, "dfs"))


class Independence(ScalarLaw):
    """-log(det W / ∏ det W_kk), when the blocks of variables are independent.

    Parameters
    ----------
    sizes : sequence of int
        The number of variables in each block.
    df : int
        The degrees of freedom, at least their sum: n - 1 for one sample of n rows.
    """

    sizes: tuple[int, ...]
    df: int

    def __init__(self, sizes: Iterable[int], df: int) -> None:
        self._define(_core.nulls.independence, sizes=counts(sizes, "sizes"), df=count(df, "df"))
