"""What all null laws share."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable, cached_property
from .._inputs._arguments import FloatArray, RealArray, integer, real_array
from .._inputs._random import Request, Rng, Size, request
from ._stack import LawStack, read_degrees


class NullLaw(Immutable):
    """A law that is fixed by a few parameters and drawn without forming a matrix.

    Arrays of degrees of freedom broadcast together, and make a stack of laws.

    Attributes
    ----------
    batch_shape : tuple of int
    """

    batch_shape: tuple[int, ...] = ()
    _stack: LawStack[Self] | None = None
    _parameters: dict[str, object]
    _sampler: _core.nulls.Sampler

    def _define(self, sampler: Callable[..., _core.nulls.Sampler], **parameters: object) -> None:
        """Keep the `parameters`, given in the constructor's order. `sampler` checks them."""
        if np.ndarray in map(type, parameters.values()):
            stack = LawStack(type(self), parameters)
            self._set(**parameters, _stack=stack, batch_shape=stack.shape, _parameters=parameters)
        else:
            self._set(**parameters, _sampler=sampler(**parameters), _parameters=parameters)

    @property
    def _draw_shape(self) -> tuple[int, ...]:
        return ()

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Draw from the law.

        Parameters
        ----------
        size : int or tuple of int, optional
            How many draws to make. By default, one.
        rng : int, SeedSequence or Generator, optional
            The seed. Draw number i depends only on it, the parameters and i.
        start : int
            The number of the first draw.
        out : ndarray, optional
            A float64 array to fill and return.

        Examples
        --------
        >>> from covara import nulls
        >>> law = nulls.Sphericity(p=10, df=19)
        >>> bool(law.rvs(100, rng=0)[70] == law.rvs(rng=0, start=70))
        True
        """
        wanted = request(size, rng, start, self.batch_shape + self._draw_shape, out)
        if self._stack:
            return self._stack.draw(wanted, self._draw_shape, out)
        draws = self._draw(wanted, out)
        return draws if draws.ndim or out is not None else draws[()]

    def _draw(self, wanted: Request, out: FloatArray | None) -> FloatArray:
        return self._sampler.draw(*wanted, out)

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={brief(value)}" for name, value in self._parameters.items())
        return f"{type(self).__name__}({listed})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, NullLaw):
            return NotImplemented
        return self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self._identity())

    def _identity(self) -> tuple[object, ...]:
        return type(self), *(
            (x.shape, x.tobytes()) if isinstance(x, np.ndarray) else x
            for x in self._parameters.values()
        )

    def __reduce__(self) -> tuple[type[NullLaw], tuple[object, ...]]:
        return type(self), tuple(self._parameters.values())


class OneWishartLaw(NullLaw):
    """The law of a function of one standard Wishart matrix, with `p` rows and `df` degrees."""

    p: int
    df: int
    _make_sampler: ClassVar[Callable[..., _core.nulls.Sampler]]

    def __init__(self, p: int, df: ArrayLike) -> None:
        self._define(type(self)._make_sampler, p=count(p, "p"), df=read_degrees(df, "df"))


class DistributionFunctions:
    """The tails and quantiles of a law, under SciPy's names."""

    def _evaluate(self, method: str, x: RealArray) -> FloatArray:
        raise NotImplementedError

    def sf(self, x: ArrayLike) -> FloatArray:
        """The probability of `x` or more: the p-value of a statistic."""
        return self._evaluate("sf", real_array(x, "x"))[()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The probability of `x` or less."""
        return self._evaluate("cdf", real_array(x, "x"))[()]

    def logsf(self, x: ArrayLike) -> FloatArray:
        """The natural logarithm of `sf`, which stays finite where that underflows."""
        return self._evaluate("logsf", real_array(x, "x"))[()]

    def logcdf(self, x: ArrayLike) -> FloatArray:
        """The natural logarithm of `cdf`, which stays finite where that underflows."""
        return self._evaluate("logcdf", real_array(x, "x"))[()]

    def isf(self, q: ArrayLike) -> FloatArray:
        """The point with probability `q` above it: the critical value at level `q`."""
        return self._evaluate("isf", real_array(q, "q"))[()]

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The point with probability `q` below it."""
        return self._evaluate("ppf", real_array(q, "q"))[()]


class ScalarLaw(NullLaw, DistributionFunctions):
    """The null law of one number.

    Where `exact` is true, the distribution functions keep nine digits in both tails. They take
    arrays of any shape, and NaN gives NaN. Elsewhere they raise a ValueError, and
    `covara.simulate` is the way.

    Examples
    --------
    >>> from covara import nulls
    >>> law = nulls.Sphericity(p=10, df=19)
    >>> print(law.sf(4.2).round(6), law.isf([0.05, 0.001]).round(4))
    0.186857 [4.8194 6.1736]
    """

    @cached_property
    def _exact(self) -> _core.exact.Law:
        return self._sampler.exact()

    @cached_property
    def exact(self) -> bool:
        """Whether the law has exact distribution functions, verified for these parameters."""
        if self._stack:
            return all(law.exact for law in self._stack.laws)
        try:
            self._exact  # noqa: B018
        except ValueError:
            return False
        return True

    def _evaluate(self, method: str, x: RealArray) -> FloatArray:
        return (self._stack or self._exact).evaluate(method, x)

    @cached_property
    def mean(self) -> FloatArray | float:
        """The mean. It is a ValueError if there is none."""
        return self._stack.each("mean") if self._stack else np.float64(self._exact.mean())

    @cached_property
    def var(self) -> FloatArray | float:
        """The variance. It is a ValueError if there is none."""
        return self._stack.each("var") if self._stack else np.float64(self._exact.variance())


def brief(value: object) -> str:
    """A parameter on one line."""
    if isinstance(value, np.ndarray):
        return " ".join(np.array2string(value, separator=", ", threshold=20).split())
    if isinstance(value, tuple) and len(value) > 20:
        return f"({', '.join(map(repr, value[:3]))}, ... {len(value) - 4} more, {value[-1]!r})"
    return repr(value)


def count(value: object, name: str) -> int:
    """`value` as a positive int."""
    return integer(value, name, minimum=1)


def counts(values: Iterable[int], name: str) -> tuple[int, ...]:
    """`values` as a tuple of positive ints."""
    if isinstance(values, (str, bytes, dict, set)) or not hasattr(values, "__iter__"):
        raise TypeError(f"{name} must be a sequence of integers, not {values!r:.60}")
    given = tuple(values)
    # Checking a hundred thousand blocks one by one would take longer than the test.
    if set(map(type, given)) == {int} and min(given) >= 1 and max(given) < 2**63:
        return given
    return tuple(count(value, f"{name}[{index}]") for index, value in enumerate(given))
