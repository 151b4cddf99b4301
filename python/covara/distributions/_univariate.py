"""SciPy's laws on the positive half-line, as the radii and mixing laws of elliptical ones."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from .. import _core
from .._immutable import Immutable, cached_property
from .._inputs._arguments import FloatArray
from .._inputs._random import Request
from .._inputs._types import ScipyLaw

# Blocks of draws double from the first size to the last, so that a short run wastes few.
_FIRST_BLOCK, _LAST_BLOCK = 64, 16_384
# From here on, four terms of Debye's expansion of a Bessel function are good to 1e-12.
_CONCENTRATED = 1000


class Univariate(Immutable):
    """A frozen SciPy distribution, or one of SciPy's newer random variables."""

    law: ScipyLaw
    argument: str

    def __init__(self, law: ScipyLaw, argument: str) -> None:
        if not (hasattr(law, "support") and (hasattr(law, "rvs") or hasattr(law, "sample"))):
            raise TypeError(f"{argument} must be a SciPy distribution, not {law!r:.60}")
        if isinstance(law, type) or getattr(law, "numargs", None):
            raise TypeError(f"{argument} needs its parameters, as in scipy.stats.gamma(2)")
        least = law.support()[0]
        if np.ndim(least):
            raise ValueError(f"{argument} must be one distribution, not an array of them")
        if np.isnan(least):
            raise ValueError(f"{argument} has parameters outside their domain")
        if least < 0:
            raise ValueError(f"{argument} must not take negative values, but starts at {least}")
        self._set(law=law, argument=argument)

    def moment(self, order: int, needed_for: str) -> float:
        """E X^order, which must be finite."""
        if (atoms := self.atoms()) is not None:
            values, chances = atoms
            value = float(chances @ values**order)
        elif (form := self.generalized_inverse_gaussian()) and form.chi > 0 and form.psi > 0:
            # SciPy's ratio of Bessel functions overflows at the orders that conditioning gives.
            value = float(np.exp(form.log_mixed(-2 * order, np.zeros(()), form.log_integral())))
        else:
            value = math.nan if order >= self.tail_index else self._moment_by_scipy(order)
        if not 0 <= value < math.inf:
            raise self.no_moment(order, needed_for)
        return value

    def _moment_by_scipy(self, order: int) -> float:
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            # SciPy integrates where it has no formula, and only warns if the integral diverges.
            warnings.simplefilter("error", scipy.integrate.IntegrationWarning)
            try:
                return float(self.law.moment(order))
            except scipy.integrate.IntegrationWarning:
                return math.nan

    def _arguments(self) -> dict[str, float]:
        """The parameters with which the law was frozen, by name: shapes first."""
        shapes = getattr(self.law, "dist", self.law).shapes or ""
        names = [*shapes.replace(",", " ").split(), "loc", "scale"]
        given = dict(zip(names, getattr(self.law, "args", ()), strict=False))
        given.update(getattr(self.law, "kwds", {}))
        return {name: given[name] for name in names if name in given}

    @cached_property
    def _unshifted(self) -> tuple[ScipyLaw, float]:
        """A discrete law without its `loc`, and that `loc`; any other law as it is, and 0.

        SciPy adds `loc` before it casts draws to integers, and finds no mass at 1.1 - 0.1.
        """
        if not (self.is_discrete and hasattr(self.law, "dist")):
            return self.law, 0.0
        arguments = self._arguments()
        loc = float(arguments.pop("loc", 0))
        return self.law.dist(**arguments) if loc else self.law, loc

    def no_moment(self, order: float, needed_for: str) -> ValueError:
        """The error that E X^order is infinite."""
        return ValueError(
            f"the {needed_for} does not exist: "
            f"{self.argument} has no finite moment of order {order}"
        )

    @cached_property
    def tail_index(self) -> float:
        """The a in a tail P(X > x) ∝ x^-a, or infinity if the tail is lighter than any power."""
        law = self._unshifted[0]
        least, most = law.support()
        form = self.generalized_inverse_gaussian()
        if most < math.inf or (form and form.psi > 0):
            return math.inf
        with np.errstate(all="ignore"):
            if self.is_discrete:
                logs = law.logpmf(least + np.array([1e7, 1e8, 1e9]))
            else:
                quartile = (law.isf if hasattr(law, "isf") else law.iccdf)(0.25)
                logs = law.logpdf(quartile * np.array([1e12, 1e13, 1e14]))
            near, far = -np.diff(logs) / math.log(10)
            is_power = abs(far - near) < 1e-3 and far > 1
        # The margin puts a tail of exactly order a on the side where the moment diverges.
        return float(far - 1 - 1e-5) if is_power else math.inf

    @cached_property
    def is_discrete(self) -> bool:
        """Whether it has masses in place of a density."""
        if hasattr(self.law, "rvs"):
            return hasattr(getattr(self.law, "dist", self.law), "pmf")
        return bool(np.isinf(self.law.pdf(self.law.median())))

    def draw(
        self,
        wanted: Request,
        each: tuple[int, ...],
        shortening: Callable[..., FloatArray] | None = None,
    ) -> FloatArray:
        """One value for each vector that is `wanted`, where a draw has `each` vectors.

        `shortening(generator, numbers)` gives a factor for the vectors with those numbers.
        """
        values = np.empty(math.prod(wanted.shape[:-1]))
        law, loc = self._unshifted
        first = done = wanted.start * math.prod(each)
        while done < first + len(values):
            size = min(max(1 << done.bit_length() >> 1, _FIRST_BLOCK), _LAST_BLOCK)
            top = done - done % size
            seed = np.random.SeedSequence(wanted.seed, spawn_key=(top, 0))
            generator = np.random.Generator(np.random.PCG64(seed))
            if hasattr(law, "rvs"):
                block = law.rvs(size=size, random_state=generator) + loc
            else:
                block = law.sample(size, rng=generator)
            if shortening is not None:
                block = block * shortening(generator, top % math.prod(each) + np.arange(size))
            part = block[done - top : first + len(values) - top]
            values[done - first : done - first + len(part)] = part
            done += len(part)
        return values if _core.data.is_finite(values) else np.minimum(values, sys.float_info.max)

    def atoms(self) -> tuple[FloatArray, FloatArray] | None:
        """The values and their probabilities, if there are at most ten thousand."""
        if not self.is_discrete:
            return None
        law, loc = self._unshifted
        least, most = law.support()
        family = getattr(law, "dist", law)
        if hasattr(family, "xk"):
            values, chances = family.xk, family.pk
        elif most - least <= 10_000:
            values = np.arange(least, most + 1)
            chances = law.pmf(values)
        else:
            return None
        return np.asarray(values, np.float64)[chances > 0] + loc, chances[chances > 0]

    def generalized_inverse_gaussian(self) -> GeneralizedInverseGaussian | None:
        """The same law as a member of that family, if it is known to be one."""
        family = getattr(self.law, "dist", self.law)
        convert = _FAMILIES.get(getattr(family, "name", ""))
        if convert is None or self.law.support()[0] != 0:
            return None
        arguments = self._arguments()
        arguments.pop("loc", None)
        scale = float(arguments.pop("scale", 1))
        order, chi, psi = convert(*map(float, arguments.values()))
        return GeneralizedInverseGaussian(order, chi * scale, psi / scale)

    def __repr__(self) -> str:
        family = getattr(self.law, "dist", self.law)
        return "discrete" if hasattr(family, "xk") else str(getattr(family, "name", family))


_FAMILIES: dict[str, Callable[..., tuple[float, float, float]]] = {
    "chi2": lambda df: (df / 2, 0, 1),
    "erlang": lambda a: (a, 0, 2),
    "expon": lambda: (1, 0, 2),
    "gamma": lambda a: (a, 0, 2),
    "geninvgauss": lambda p, b: (p, b, b),
    "invgamma": lambda a: (-a, 2, 0),
    "invgauss": lambda mu: (-0.5, 1, mu**-2),
    "levy": lambda: (-0.5, 1, 0),
    "wald": lambda: (-0.5, 1, 1),
}


class GeneralizedInverseGaussian(NamedTuple):
    """The law with density ∝ ζ^(order - 1) exp(-(chi / ζ + psi ζ) / 2)."""

    order: FloatArray | float
    chi: FloatArray | float
    psi: float

    def given(
        self, rank: FloatArray | float, distances: FloatArray | float
    ) -> GeneralizedInverseGaussian:
        """The law of ζ once √ζ Z is seen, at this squared distance in `rank` dimensions."""
        return GeneralizedInverseGaussian(self.order - rank / 2, self.chi + distances, self.psi)

    @np.errstate(all="ignore")
    def log_integral(self) -> FloatArray:
        """The logarithm of the integral of that expression, for positive `psi`."""
        x = np.sqrt(self.chi * self.psi)
        power = self.order / 2 * (np.log(self.chi) - math.log(self.psi)) + math.log(2)
        value: FloatArray = np.log(scipy.special.kve(abs(self.order), x)) - x + power
        if _core.data.is_finite(np.asarray(value)):
            return value
        value, lost = np.array(value), ~np.isfinite(value)
        order, chi, x, power = (
            np.broadcast_to(a, value.shape)[lost] for a in (*self[:2], x, power)
        )
        gamma = np.where(
            order > 0, scipy.special.gammaln(order) + order * math.log(2 / self.psi), np.inf
        )
        far = np.where(chi == np.inf, -np.inf, _log_bessel_k(np.abs(order), x) + power)
        value[lost] = np.where(chi == 0, gamma, far)
        return value[()]

    def log_mixed(
        self, rank: FloatArray | float, distances: FloatArray, own: FloatArray
    ) -> FloatArray:
        """log E ζ^(-rank / 2) exp(-distance / 2ζ), given this law's `own` `log_integral`."""
        after = self.given(rank, distances)
        plain = after.log_integral() - own
        length = math.hypot(self.order, math.sqrt(self.chi * self.psi))
        if length < _CONCENTRATED:
            return plain
        # The two integrals are huge and nearly equal, so their expansions are subtracted by hand.
        with np.errstate(all="ignore"):
            h, reached = rank / 2, np.hypot(after.order, np.sqrt(after.chi * self.psi))
            rise = (distances * self.psi - h * (self.order + after.order)) / (length + reached)
            if self.order >= 0:
                mode = (length + self.order) / self.psi
                shift = np.log1p((rise - h) / (length + self.order))
            else:
                mode = self.chi / (length - self.order)
                shift = np.log1p(distances / self.chi)
                shift = shift - np.log1p((rise + h) / (length - self.order))
            value = after.order * shift - rise - h * math.log(mode) - np.log1p(rise / length) / 2
            value += _debye_series(after.order, reached) - _debye_series(self.order, length)
        return np.where((reached > _CONCENTRATED / 2) & np.isfinite(value), value, plain)

    def frozen(self) -> ScipyLaw:
        """As a SciPy distribution, for positive `psi`."""
        if self.chi == 0:
            return scipy.stats.gamma(self.order, scale=2 / self.psi)  # type: ignore[no-any-return]
        b, scale = math.sqrt(self.chi * self.psi), math.sqrt(self.chi / self.psi)
        return scipy.stats.geninvgauss(self.order, b, scale=scale)  # type: ignore[no-any-return]


def _log_bessel_k(v: FloatArray, x: FloatArray) -> FloatArray:
    """log K_v(x), where K overflows or x is beyond SciPy's range."""
    # Debye's expansion (DLMF 10.41.4). A small order overflows only where x is tiny.
    length = np.hypot(v, x)
    debye = np.log(np.pi / (2 * length)) / 2 - length + v * np.arcsinh(v / x)
    debye += _debye_series(v, length)
    near: FloatArray = scipy.special.gammaln(v) + v * np.log(2 / x) - math.log(2)
    return np.where(length > 30, debye, near)


def _debye_series(order: FloatArray | float, length: FloatArray | float) -> FloatArray:
    """The logarithm of the series in that expansion, where `length` is √(order² + x²)."""
    t, u = (order / length) ** 2, 1 / length
    return np.log1p(
        (5 * t - 3) / 24 * u
        + (81 - 462 * t + 385 * t**2) / 1152 * u**2
        - (30375 - 369603 * t + 765765 * t**2 - 425425 * t**3) / 414720 * u**3
    )
