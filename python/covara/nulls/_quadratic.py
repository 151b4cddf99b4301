"""Quadratic forms in Gaussian vectors."""

from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import any_of, epsilon_of, real_array
from ..linalg._rounding import tolerances
from ._law import OneWishartLaw, ScalarLaw
from ._power import HasPower
from ._stack import read_degrees


class ChiSquare(ScalarLaw):
    """The sum of squares of independent standard normals.

    Parameters
    ----------
    df : int or array_like
        How many they are.
    """

    df: int

    def __init__(self, df: ArrayLike) -> None:
        self._define(_core.nulls.chi_square, df=read_degrees(df, "df"))


class HotellingT2(OneWishartLaw, HasPower):
    """Hotelling's T², which is df p / (df - p + 1) times F(p, df - p + 1).

    Parameters
    ----------
    p : int
        The number of variables.
    df : int or array_like
        The degrees of freedom, at least `p`: n - 1 for one sample of n rows.
    """

    _make_sampler = _core.nulls.hotelling_t2

    @property
    def _design(self) -> _core.exact.Design:
        return _core.exact.Design("hotelling-lawley", self.p, self.df, 1)

    def _power_at(
        self, noncentrality: list[float], critical: float, precision: float, seed: int
    ) -> tuple[float, float]:
        return super()._power_at(noncentrality, critical / self.df, precision, seed)


class QuadraticForm(ScalarLaw):
    """A weighted sum of independent χ²(1) variables.

    Parameters
    ----------
    weights : (k,) array_like
        The weights, none of them negative. One that is negative only by the rounding of the
        largest, as a computed eigenvalue can be, counts as 0.

    Examples
    --------
    >>> from covara import nulls
    >>> nulls.QuadraticForm([3.0, 1.0, 0.5]).rvs(5, rng=0).shape
    (5,)
    """

    weights: tuple[float, ...]

    def __init__(self, weights: ArrayLike) -> None:
        given = real_array(weights, "weights")
        array = given.astype(float)
        if array.ndim != 1:
            raise ValueError(f"weights must be one-dimensional, but has shape {array.shape}")
        if any_of(negative := array < 0):
            noise = tolerances(len(array), epsilon_of(given)).rounding * array.max()
            array[negative & (array >= -noise)] = 0
        self._define(_core.nulls.quadratic_form, weights=tuple(array.tolist()))
