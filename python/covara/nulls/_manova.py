"""The four statistics of MANOVA."""

from collections.abc import Callable
from typing import ClassVar

from .. import _core
from ._law import ScalarLaw, count


class _ManovaLaw(ScalarLaw):
    """A function of the roots of E⁻¹H, for independent standard Wishart matrices E and H."""

    p: int
    df_error: int
    df_hyp: int
    _make_sampler: ClassVar[Callable[..., _core.nulls.Sampler]]

    def __init__(self, p: int, df_error: int, df_hyp: int) -> None:
        self._define(
            type(self)._make_sampler,
            p=count(p, "p"),
            df_error=count(df_error, "df_error"),
            df_hyp=count(df_hyp, "df_hyp"),
        )


class Wilks(_ManovaLaw):
    """-log of Wilks' lambda, det E / det(E + H).

    Parameters
    ----------
    p : int
        The number of variables.
    df_error : int
        The degrees of freedom of the error matrix E, at least `p`.
    df_hyp : int
        Those of the hypothesis matrix H: k - 1 for k groups.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.Wilks(p=4, df_error=46, df_hyp=3).rvs(5, rng=0).shape
    (5,)
    """

    _make_sampler = _core.nulls.wilks
    _make_exact = _core.exact.wilks


class Pillai(_ManovaLaw):
    """Pillai's trace, tr H(E + H)⁻¹.

    Parameters
    ----------
    p : int
        The number of variables.
    df_error : int
        The degrees of freedom of the error matrix E, at least `p`.
    df_hyp : int
        Those of the hypothesis matrix H: k - 1 for k groups.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.Pillai(p=4, df_error=46, df_hyp=3).rvs(5, rng=0).shape
    (5,)
    """

    _make_sampler = _core.nulls.pillai
    _make_exact = _core.exact.pillai


class HotellingLawley(_ManovaLaw):
    """The Hotelling-Lawley trace, tr E⁻¹H.

    Parameters
    ----------
    p : int
        The number of variables.
    df_error : int
        The degrees of freedom of the error matrix E, at least `p`.
    df_hyp : int
        Those of the hypothesis matrix H: k - 1 for k groups.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.HotellingLawley(p=4, df_error=46, df_hyp=3).rvs(5, rng=0).shape
    (5,)
    """

    _make_sampler = _core.nulls.hotelling_lawley
    _make_exact = _core.exact.hotelling_lawley


class Roy(_ManovaLaw):
    """Roy's largest root, the largest eigenvalue of E⁻¹H.

    Parameters
    ----------
    p : int
        The number of variables.
    df_error : int
        The degrees of freedom of the error matrix E, at least `p`.
    df_hyp : int
        Those of the hypothesis matrix H: k - 1 for k groups.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.Roy(p=4, df_error=46, df_hyp=3).rvs(5, rng=0).shape
    (5,)
    """

    _make_sampler = _core.nulls.roy
    _make_exact = _core.exact.roy
