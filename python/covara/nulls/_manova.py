"""The four statistics of MANOVA."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._immutable import cached_property
from .._inputs._arguments import FloatArray
from ._law import count
from ._power import HasPower
from ._stack import read_degrees


class _ManovaLaw(HasPower):
    """A function of the roots of E⁻¹H, for independent standard Wishart matrices E and H."""

    p: int
    df_error: int
    df_hyp: int
    _statistic: ClassVar[str]
    _make_sampler: ClassVar[Callable[..., _core.nulls.Sampler]]

    def __init__(self, p: int, df_error: ArrayLike, df_hyp: ArrayLike) -> None:
        self._define(
            type(self)._make_sampler,
            p=count(p, "p"),
            df_error=read_degrees(df_error, "df_error"),
            df_hyp=read_degrees(df_hyp, "df_hyp"),
        )

    @property
    def _design(self) -> _core.exact.Design:
        return _core.exact.Design(self._statistic, self.p, self.df_error, self.df_hyp)


class Wilks(_ManovaLaw):
    """-log of Wilks' lambda, det E / det(E + H).

    Parameters
    ----------
    p : int
        The number of variables.
    df_error : int or array_like
        The degrees of freedom of the error matrix E, at least `p`.
    df_hyp : int or array_like
        Those of the hypothesis matrix H: k - 1 for k groups.
    """

    _statistic = "wilks"
    _make_sampler = _core.nulls.wilks


class TraceLaw(_ManovaLaw):
    """A law that is read from a table, whose verified range ends far out in the upper tail."""

    @cached_property
    def _exact(self) -> _core.exact.Law:
        return _table(self)

    def _beyond(self, x: FloatArray) -> NDArray[np.bool_]:
        """Which of `x` lie past the verified range."""
        return np.greater(x, self._exact.reach(np.fmax.reduce(x, axis=None, initial=0.0)))

    def _logsf_or_bound(self, x: FloatArray) -> FloatArray:
        """`logsf`, and past the verified range an upper bound on it."""
        beyond = self._beyond(x)
        logs = np.array(self.logsf(np.where(beyond, self._exact.reach(np.inf), x)))
        wilks = Wilks(self.p, self.df_error, self.df_hyp)
        bounds = wilks.logsf(self._least_wilks(np.asarray(x)[beyond]))
        logs[beyond] = np.minimum(logs[beyond], bounds)
        return logs[()]

    def _least_wilks(self, x: FloatArray) -> FloatArray:
        """The least -log lambda of any roots with this trace."""
        raise NotImplementedError


@lru_cache(maxsize=256)
def _table(law: TraceLaw) -> _core.exact.Law:
    """Equal laws share one, which takes milliseconds to build and some 20 kB to keep."""
    return law._sampler.exact()


class Pillai(TraceLaw):
    """Pillai's trace, tr H(E + H)⁻¹.

    The parameters are those of `Wilks`. The law is exact for min(p, df_hyp) up to 50.
    """

    _statistic = "pillai"
    _make_sampler = _core.nulls.pillai

    @np.errstate(divide="ignore")
    def _least_wilks(self, x: FloatArray) -> FloatArray:
        roots = min(self.p, self.df_hyp)
        return -roots * np.log1p(-np.minimum(x / roots, 1))


class HotellingLawley(TraceLaw):
    """The Hotelling-Lawley trace, tr E⁻¹H.

    The parameters are those of `Wilks`. The law is exact for min(p, df_hyp) up to 50. Above 5 its
    upper tail may end below 1e-30, and points beyond that end are refused.
    """

    _statistic = "hotelling-lawley"
    _make_sampler = _core.nulls.hotelling_lawley

    def _least_wilks(self, x: FloatArray) -> FloatArray:
        return np.log1p(x)


class Roy(_ManovaLaw):
    """Roy's largest root, the largest eigenvalue of E⁻¹H.

    The parameters are those of `Wilks`.
    """

    _statistic = "roy"
    _make_sampler = _core.nulls.roy


def is_bounded(law: object, x: FloatArray | float) -> bool:
    """Whether an exact `law` has only a bound on the upper tail at some of `x`."""
    return isinstance(law, TraceLaw) and law.exact and bool(law._beyond(np.asarray(x)).any())
