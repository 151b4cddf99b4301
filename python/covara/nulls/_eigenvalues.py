"""The eigenvalues of a Wishart matrix with identity scale."""

from .. import _core
from ._law import NullLaw, ScalarLaw, count


class LargestEigenvalue(ScalarLaw):
    """The largest eigenvalue of a standard Wishart matrix.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, which may be below `p`.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.LargestEigenvalue(p=3, df=19).rvs(5, rng=0).shape
    (5,)
    """

    p: int
    df: int
    _make_exact = _core.exact.largest_eigenvalue

    def __init__(self, p: int, df: int) -> None:
        self._define(_core.nulls.largest_eigenvalue, p=count(p, "p"), df=count(df, "df"))


class WishartEigenvalues(NullLaw):
    """All eigenvalues of a standard Wishart matrix, in descending order.

    Each is accurate relative to itself. Beyond the first `df` they are exactly zero.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, which may be below `p`.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.WishartEigenvalues(p=3, df=19).rvs(5, rng=0).shape
    (5, 3)
    """

    p: int
    df: int

    def __init__(self, p: int, df: int) -> None:
        self._define(_core.nulls.wishart_eigenvalues, p=count(p, "p"), df=count(df, "df"))

    @property
    def _draw_shape(self) -> tuple[int, ...]:
        return (self.p,)
