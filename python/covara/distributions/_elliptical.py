"""Elliptical laws whose spread along a ray is any SciPy distribution."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable
from typing import cast

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._immutable import cached_property
from .._inputs._arguments import FloatArray, RealArray
from .._inputs._random import Request
from .._inputs._types import ScipyLaw
from ._geometry import Geometry
from ._student import StudentT
from ._univariate import GeneralizedInverseGaussian, Univariate
from ._vector import LOG_TWO_PI, ScaledLaw, VectorLaw


class NoClosedFormError(NotImplementedError, ValueError):
    """The density or the conditional law that was asked for has no formula."""


class ScaleMixture(ScaledLaw):
    """The law of loc + √ζ Z, where Z is Gaussian with covariance `scale`, and ζ ~ `mixing`.

    `logpdf` and `condition` need a `mixing` with finitely many values, or one of the generalised
    inverse Gaussian family: ``gamma``, ``expon``, ``chi2``, ``invgamma``, ``invgauss``, ``levy``
    or ``geninvgauss``.

    Parameters
    ----------
    loc : array_like, shape (..., p)
    scale : array_like, shape (..., p, p)
    mixing : SciPy distribution
        With no negative values.
    names, rtol
        As for `Gaussian`.

    Examples
    --------
    >>> from scipy import stats
    >>> laplace = ScaleMixture([0, 0], [[2, 1], [1, 2]], stats.expon())
    >>> laplace.var, float(laplace.kurtosis)
    (array([2., 2.]), 1.0)
    """

    _mixing: Univariate
    _PARAMETERS = ("_mixing",)

    def __init__(
        self,
        loc: ArrayLike | None,
        scale: ArrayLike | None,
        mixing: ScipyLaw,
        *,
        names: Iterable[Hashable] | None = None,
        rtol: float | None = None,
    ) -> None:
        geometry = Geometry.read(loc, scale, ("loc", "scale"), names, rtol)
        self._place(geometry, _mixing=Univariate(mixing, "mixing"))

    @property
    def mixing(self) -> ScipyLaw:
        """The law of ζ."""
        return self._mixing.law

    def _require_mean(self) -> None:
        if self._mixing.tail_index <= 0.5:
            raise self._mixing.no_moment(0.5, "mean")

    def _inflation(self) -> float:
        return self._mixing.moment(1, "covariance")

    @cached_property
    def kurtosis(self) -> FloatArray:
        """κ = E ζ² / (E ζ)² - 1."""
        return self._stacked(_relative_square(self._mixing, 1) - 1)

    def _radial(self, wanted: Request, each: tuple[int, ...]) -> tuple[None, FloatArray]:
        return None, np.sqrt(self._mixing.draw(wanted, each))

    @cached_property
    def _form(self) -> GeneralizedInverseGaussian | tuple[FloatArray, FloatArray]:
        """The mixing law in the form that has formulas: that family's, or values and chances."""
        form = self._mixing.generalized_inverse_gaussian() or self._mixing.atoms()
        if form is None:
            raise NoClosedFormError(
                f"a mixture over {self._mixing!r} has no density or conditional law in closed "
                "form; use a mixing law with finitely many values, or a frozen gamma, invgamma, "
                "invgauss or geninvgauss"
            )
        if len(form) == 2 and form[0].min() == 0:
            raise ValueError("mixing has mass at 0, so the law has mass at loc, and no density")
        return form

    @cached_property
    def _student(self) -> StudentT | None:
        """The same law as a t law, if it is one."""
        if len(self._form) == 2 or self._form.psi > 0:
            return None
        df = np.multiply(-2.0, self._form.order)
        geometry = self._geometry.scaled(self._form.chi / df)
        return object.__new__(StudentT)._place(geometry, _df=df)

    @cached_property
    def _log_integral(self) -> FloatArray:
        return cast("GeneralizedInverseGaussian", self._form).log_integral()

    def _logpdf(self, points: RealArray) -> FloatArray:
        return super()._logpdf(points) if self._student is None else self._student._logpdf(points)

    def _log_generator(self, distances: FloatArray) -> FloatArray:
        form, rank = self._form, self._geometry.dimension
        if len(form) == 2:
            total = np.full(distances.shape, -np.inf)
            for value, chance in zip(*form, strict=True):
                total = np.logaddexp(total, _log_weights(value, chance, rank, distances))
        else:
            total = form.log_mixed(rank, distances, self._log_integral)
        return total - rank / 2 * LOG_TWO_PI  # type: ignore[no-any-return]

    def _conditional(self, given: list[int], values: RealArray) -> VectorLaw:
        if self._student is not None:
            return self._student._conditional(given, values)
        rest, known = self._geometry.condition(given, values), self._geometry.marginal(given)
        form, distance = self._form, known.distances(values)
        if distance.ndim:
            raise ValueError(
                "the mixing law changes with the values, so condition one law on one point"
            )
        if len(form) == 2:
            chances = scipy.special.softmax(_log_weights(form[0], form[1], known.rank, distance))
            mixing = scipy.stats.rv_discrete(values=(form[0], chances))
        else:
            after = form.given(float(known.rank), float(distance))
            if after.chi == 0 and after.order <= 0:
                raise ValueError("the density is infinite at these values, so they give no law")
            mixing = after.frozen()
        return self._like(rest, _mixing=Univariate(mixing, "mixing"))

    def _summary(self) -> str:
        return f"mixing={self._mixing!r}, "


def _log_weights(
    value: FloatArray | float,
    chance: FloatArray | float,
    rank: FloatArray | float,
    distances: FloatArray,
) -> FloatArray:
    return np.log(chance) - (rank * np.log(value) + distances / value) / 2


def _relative_square(law: Univariate, order: int) -> float:
    """E Y² / (E Y)² for Y = X^order."""
    square, mean = law.moment(2 * order, "kurtosis"), law.moment(order, "kurtosis")
    if square < np.finfo(float).tiny:
        raise ValueError(
            f"the kurtosis does not exist: {law.argument} is always 0, or too small for float64"
        )
    return square / mean**2


class Elliptical(ScaledLaw):
    """The law of loc + R A U, with U uniform on a sphere, A Aᵀ = `scale`, and R ~ `radius`.

    A marginal, or an image of lower rank, keeps the `radius` and `dimension` of the law that it
    came from. It has draws and moments, but no `logpdf`.

    Parameters
    ----------
    loc : array_like, shape (..., p)
    scale : array_like, shape (..., p, p)
    radius : SciPy distribution
        With no negative values. ``scipy.stats.chi(p)`` gives the Gaussian.
    names, rtol
        As for `Gaussian`.

    Attributes
    ----------
    dimension : int
        The number of coordinates of U.

    Examples
    --------
    >>> from scipy import stats
    >>> disc = Elliptical([0, 0], [[1, 0], [0, 1]], stats.powerlaw(2))
    >>> disc.var, disc.pdf([[0.5, 0.5], [1, 1]]).round(4)
    (array([0.25, 0.25]), array([0.3183, 0.    ]))
    """

    dimension: int
    _radius: Univariate
    _PARAMETERS = ("_radius", "dimension")

    def __init__(
        self,
        loc: ArrayLike | None,
        scale: ArrayLike | None,
        radius: ScipyLaw,
        *,
        names: Iterable[Hashable] | None = None,
        rtol: float | None = None,
    ) -> None:
        geometry = Geometry.read(loc, scale, ("loc", "scale"), names, rtol)
        self._place(geometry, _radius=Univariate(radius, "radius"), dimension=geometry.p)

    @property
    def radius(self) -> ScipyLaw:
        """The law of R."""
        return self._radius.law

    def _require_mean(self) -> None:
        if self._radius.tail_index <= 1:
            raise self._radius.no_moment(1, "mean")

    def _inflation(self) -> float:
        return self._radius.moment(2, "covariance") / self.dimension

    @cached_property
    def kurtosis(self) -> FloatArray:
        """κ = d E R⁴ / ((d + 2) (E R²)²) - 1, with d the `dimension`."""
        share = self.dimension / (self.dimension + 2)
        return self._stacked(share * _relative_square(self._radius, 2) - 1)

    @cached_property
    def _is_projection(self) -> bool:
        return bool((self._geometry.rank < self.dimension).any())

    def _radial(self, wanted: Request, each: tuple[int, ...]) -> tuple[FloatArray, FloatArray]:
        rank = np.asarray(self._geometry.rank)
        if not self._is_projection:
            return rank, self._radius.draw(wanted, each)
        rows = (None,) * (len(each) - len(self.batch_shape))
        ranks = np.broadcast_to(rank[(..., *rows)], each).ravel()

        def shortening(generator: np.random.Generator, numbers: NDArray[np.intp]) -> FloatArray:
            # The length of the part of U that the factor's nonzero columns see.
            seen = ranks[numbers % len(ranks)]
            part = generator.standard_gamma(seen / 2)
            return np.sqrt(part / (part + generator.standard_gamma((self.dimension - seen) / 2)))

        return rank, self._radius.draw(wanted, each, shortening)

    def _log_generator(self, distances: FloatArray) -> FloatArray:
        d = self.dimension
        if self._radius.is_discrete:
            raise ValueError("radius is discrete, so the law lives on shells, and has no density")
        if self._is_projection:
            raise NoClosedFormError(
                f"this law is a projection of one in {d} dimensions, and its density has no closed "
                "form; only a scale mixture keeps its form, so use ScaleMixture if it is one"
            )
        values = self._along_ray(np.sqrt(distances))
        if not _core.data.is_finite(np.asarray(values)):
            values = np.where(distances == np.inf, -np.inf, values)
            if (distances == 0).any():
                values = np.where(distances == 0, self._limit_at_zero(), values)
        return values + (math.lgamma(d / 2) - d / 2 * math.log(math.pi) - math.log(2))

    @np.errstate(all="ignore")
    def _along_ray(self, r: FloatArray) -> FloatArray:
        """The log density at these radii, but for a constant. It is not finite at 0 or infinity."""
        return self.radius.logpdf(r) - (self.dimension - 1.0) * np.log(r)  # type: ignore[no-any-return]

    def _limit_at_zero(self) -> float:
        values = self._along_ray(self.radius.median() * np.geomspace(1e-40, 1e-1, 40))
        # SciPy's log densities may underflow, so the nearest two that have not are compared.
        nearest = values[np.isfinite(values)][:2]
        if len(nearest) < 2 or self.radius.support()[0] > 0:
            return -math.inf
        rise = nearest[0] - nearest[1]
        return float(nearest[0]) if abs(rise) < 1e-4 else math.copysign(math.inf, rise)

    def _conditional(self, given: list[int], values: RealArray) -> VectorLaw:
        raise NoClosedFormError(
            "a general elliptical law has no conditional law in closed form; "
            "Gaussian, StudentT and ScaleMixture have"
        )

    def _summary(self) -> str:
        dimension = f"dimension={self.dimension}, " if self.dimension != self.p else ""
        return f"radius={self._radius!r}, {dimension}"
