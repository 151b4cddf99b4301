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
    """

    _make_sampler = _core.nulls.wilks


class Pillai(_ManovaLaw):
    """Pillai's trace, tr H(E + H)⁻¹.

    The parameters are those of `Wilks`.
    """

    _make_sampler = _core.nulls.pillai


class HotellingLawley(_ManovaLaw):
    """The Hotelling-Lawley trace, tr E⁻¹H.

    The parameters are those of `Wilks`.
    """

    _make_sampler = _core.nulls.hotelling_lawley


class Roy(_ManovaLaw):
    """Roy's largest root, the largest eigenvalue of E⁻¹H.

    The parameters are those of `Wilks`.
    """

    _make_sampler = _core.nulls.roy
