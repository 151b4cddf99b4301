"""The result of `simulate_tail`."""

from __future__ import annotations

import math

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from .. import _core
from .._immutable import Immutable
from .._inputs._arguments import (
    FloatArray,
    at_first,
    at_index,
    first_index,
    float_array,
    probability,
)
from .._inputs._names import Tabular, to_frame
from .._inputs._types import DataFrame
from ._result import Interval

#: The lower tail is seen only through one small sample.
LARGEST_PROBABILITY = 0.9


def error_multiple(level: float) -> float:
    """How many standard errors of the runs' mean an interval spans on either side."""
    return -float(scipy.special.stdtrit(_core.tail.RUNS - 1, (1 - probability(level, "level")) / 2))


class SimulatedTail(Immutable, Tabular):
    """The upper tail of a statistic, as `covara.simulate_tail` returns it.

    Every method takes a number or an array, and refuses one beyond the explored tail.

    Attributes
    ----------
    down_to : float
        The least probability that `isf` takes.
    limit : float
        The greatest value that `sf` takes. It lies a little beyond ``isf(down_to)``.
    evaluations : int
        How many draws the statistic was given, checks included.
    seed : int
        Passing it as `rng` repeats the result.
    """

    down_to: float
    limit: float
    evaluations: int
    seed: int
    _subject: str
    #: The estimate is a step function: from each knot on, a tail and its relative standard error.
    _knots: FloatArray
    _tails: FloatArray
    _errors: FloatArray

    def _step_at(self, x: ArrayLike) -> NDArray[np.intp]:
        values = float_array(x, "x")
        if (outside := ~(values <= self.limit)).any():
            index = first_index(outside)
            if np.isnan(values[index]):
                raise ValueError(f"x is NaN{at_index(index)}")
            raise ValueError(
                f"x = {values[index]:.15g}{at_index(index)} is beyond the explored tail, which "
                f"ends at {self.limit:.15g} with a probability of about {self._tails[-1]:.1e}; "
                "pass a smaller down_to"
            )
        return np.searchsorted(self._knots, values, "right") - 1

    def _first_step_within(self, falling: FloatArray, q: ArrayLike) -> NDArray[np.intp]:
        """The first step at which a `falling` tail is at most `q`."""
        shares = float_array(q, "q")
        # A q that was computed may round to just below down_to.
        explored = (shares >= self.down_to * (1 - 1e-9)) & (shares <= LARGEST_PROBABILITY)
        if (~explored).any():
            index = first_index(~explored)
            value, place = shares[index], at_index(index)
            if not 0 < value < 1:
                raise ValueError(f"q must be strictly between 0 and 1, but is {value}{place}")
            remedy = "pass a smaller down_to" if value < self.down_to else "use covara.simulate"
            raise ValueError(
                f"q = {value:.15g}{place} is beyond the explored tail, which runs from "
                f"{LARGEST_PROBABILITY} down to {self.down_to:g}; {remedy}"
            )
        return np.minimum(np.searchsorted(-falling, -shares), len(falling))

    def _band(self, steps: NDArray[np.intp] | slice, level: float) -> Interval:
        factors = np.exp(np.minimum(error_multiple(level) * self._errors[steps], 700))
        return Interval(self._tails[steps] / factors, np.minimum(self._tails[steps] * factors, 1))

    def sf(self, x: ArrayLike) -> FloatArray:
        """The probability that the statistic is above `x`."""
        return self._tails[self._step_at(x)]

    def isf(self, q: ArrayLike) -> FloatArray:
        """The critical value: the least x with at most the probability `q` above it."""
        steps = self._first_step_within(self._tails, q)
        return self._knots.take(steps, mode="clip")

    def sf_interval(self, x: ArrayLike, level: float = 0.95) -> Interval:
        """An interval for the true probability above `x`, from the spread of independent runs.

        It is m exp(±t e/m), for their mean m, its standard error e, and Student's quantile t.
        """
        return self._band(self._step_at(x), level)

    def isf_interval(self, q: ArrayLike, level: float = 0.95) -> Interval:
        """An interval for the true critical value: the x whose `sf_interval` holds `q`."""
        low, high = self._band(slice(None), level)
        first = self._first_step_within(np.minimum.accumulate(low), q)
        last = self._first_step_within(np.maximum.accumulate(high[::-1])[::-1], q)
        if (open_ended := last == len(high)).any():
            raise ValueError(
                f"the interval for q{at_first(open_ended)} reaches beyond the "
                "explored tail; pass a smaller down_to, more evaluations or a lower level"
            )
        return Interval(self._knots[first], self._knots[last])

    def to_frame(self, level: float = 0.95) -> DataFrame:
        """A pandas frame with a row for each power of ten, and for `down_to`.

        The columns are that probability `q`, its critical value `x`, the estimate `sf` there,
        and the ends `sf_low` and `sf_high` of its interval.
        """
        decades = math.ceil(-math.log10(self.down_to) - 1e-9)
        q = np.array([*(float(f"1e-{power}") for power in range(1, decades)), self.down_to])
        x = self.isf(q)
        low, high = self.sf_interval(x, level)
        return to_frame({"q": q, "x": x, "sf": self.sf(x), "sf_low": low, "sf_high": high}, None)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, SimulatedTail):
            return NotImplemented
        return all(np.array_equal(value, vars(other)[name]) for name, value in vars(self).items())

    def __hash__(self) -> int:
        return hash((self.seed, self.down_to, self.limit))

    def __repr__(self) -> str:
        x = self.isf(self.down_to)
        low, high = self.sf_interval(x)
        return (
            f"Upper tail of {self._subject}, down to {self.down_to:g}\n"
            f"The probability above {x:.6g} is {self.sf(x):.2g} "
            f"(95% interval {low:.2g} to {high:.2g}).\n"
            f"Subset simulation: {self.evaluations:,} evaluations, seed {self.seed}"
        )
