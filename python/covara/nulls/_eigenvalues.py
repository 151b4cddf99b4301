"""The eigenvalues of a Wishart matrix with identity scale."""

from .. import _core
from ._law import OneWishartLaw, ScalarLaw


class LargestEigenvalue(OneWishartLaw, ScalarLaw):
    """The largest eigenvalue of a standard Wishart matrix.

    Parameters
    ----------
    p : int
        The number of variables.
    df : int
        The degrees of freedom, which may be below `p`.
    """

    _make_sampler = _core.nulls.largest_eigenvalue


class WishartEigenvalues(OneWishartLaw):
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

    _make_sampler = _core.nulls.wishart_eigenvalues

    @property
    def _draw_shape(self) -> tuple[int, ...]:
        return (self.p,)
