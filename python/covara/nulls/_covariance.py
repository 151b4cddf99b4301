"""The likelihood ratio statistics of hypotheses on covariances."""

from collections.abc import Iterable

from .. import _core
from ._law import ScalarLaw, count, counts


class Sphericity(ScalarLaw):
    """-log of Mauchly's W, det S / (tr S / p)^p, when the covariance is a multiple of I.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.Sphericity(p=3, df=19).rvs(5, rng=0).shape
    (5,)
    """

    p: int
    df: int
    _make_exact = _core.exact.sphericity

    def __init__(self, p: int, df: int) -> None:
        self._define(_core.nulls.sphericity, p=count(p, "p"), df=count(df, "df"))


class KnownCovariance(ScalarLaw):
    """df (tr S - log det S - p), with S a standard Wishart matrix over df.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.KnownCovariance(p=3, df=19).rvs(5, rng=0).shape
    (5,)
    """

    p: int
    df: int
    _make_exact = _core.exact.known_covariance

    def __init__(self, p: int, df: int) -> None:
        self._define(_core.nulls.known_covariance, p=count(p, "p"), df=count(df, "df"))


class BoxM(ScalarLaw):
    """Box's M, uncorrected, when all groups have the same covariance.

    M = N log det S - Σ n_i log det S_i, where N = Σ n_i and S is the pooled covariance.

    Parameters
    ----------
    p : int
        The number of variables.
    dfs : sequence of int
        Each group's degrees of freedom n_i, at least `p`: its number of rows less one.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.BoxM(p=4, dfs=[49, 49, 49]).rvs(5, rng=0).shape
    (5,)
    """

    p: int
    dfs: tuple[int, ...]
    _make_exact = _core.exact.box_m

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

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.Independence(sizes=[2, 3], df=19).rvs(5, rng=0).shape
    (5,)
    """

    sizes: tuple[int, ...]
    df: int
    _make_exact = _core.exact.independence

    def __init__(self, sizes: Iterable[int], df: int) -> None:
        self._define(_core.nulls.independence, sizes=counts(sizes, "sizes"), df=count(df, "df"))
