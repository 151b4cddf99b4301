"""Derivatives of a user's function, whatever the scale on which it varies."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .._arguments import FloatArray, RealArray, epsilon_of

Function = Callable[[FloatArray], RealArray]


class _Difference(NamedTuple):
    slope: FloatArray
    #: How far the slopes on the two sides differ.
    bend: FloatArray
    rounding: FloatArray


def derivative(function: Function, point: FloatArray, j: int, spread: float) -> FloatArray:
    """The derivative in variable `j`, whose standard error is `spread`.

    No one step suits every function. Central differences with growing steps are extrapolated by
    Richardson's rule, and the surest is taken of those that agree with the finer ones.
    """
    best, error, agreeing = np.array(np.nan), np.array(np.inf), np.array(True)
    finest: list[_Difference] = []
    previous: list[tuple[FloatArray, FloatArray]] = []
    for difference in _differences(function, point, j, spread):
        slope, finest = difference.slope, [*finest, difference][:3]
        row = [(slope, difference.rounding)]
        with np.errstate(all="ignore"):
            for order, (finer, noise) in enumerate(previous[:3], start=1):
                gap = finer - row[-1][0]
                guess, doubt = finer + gap / (16**order - 1), abs(gap) + noise
                row.append((guess, noise))
                fits = ~(abs(guess - best) > 8 * error + 1e-4 * abs(best))
                better = agreeing & fits & (doubt < error)
                best, error = np.where(better, guess, best), np.where(better, doubt, error)
            agreeing = agreeing & ~(abs(slope - best) > 100 * error + abs(best))
        if not agreeing.any():
            break
        previous = row
    if len(finest) < 3 or not np.isfinite(best).all() or _is_rough(*finest):
        raise ValueError(
            f"the function has no derivative that can be found in variable {j} at the estimate; "
            "if it has one, pass jacobian="
        )
    return np.where(abs(best) > error, best, 0.0)


def _differences(
    function: Function, point: FloatArray, j: int, spread: float
) -> Iterator[_Difference]:
    """Central differences, with each step four times the last."""
    size, offset, middle = abs(point[j]), np.zeros(point.shape), function(point)
    # Powers of two are added to the point with little or no rounding.
    offset[j] = 2.0 ** np.ceil(np.log2(max(1e-6 * spread, 1e-13 * size)))
    while offset[j] / 16 <= min(max(size, spread), 1e300):
        with np.errstate(all="ignore"):
            try:
                above, below = function(point + offset), function(point - offset)
            except (ValueError, ArithmeticError):
                return  # The step has left the function's domain.
            eps = epsilon_of(above)
            slope = np.subtract(above, below, dtype=np.float64) / (2 * offset[j])
            rounding = 4 * eps * (np.maximum(abs(above), abs(below)) + size * abs(slope))
            bend = abs(np.add(above, below, dtype=np.float64) - 2.0 * middle)
        yield _Difference(slope, bend / offset[j], rounding / offset[j])
        offset[j] *= 4


def _is_rough(a: _Difference, b: _Difference, c: _Difference) -> bool:
    """Whether, as steps shrink from `c` to `a`, slopes grow as at a jump or bend as at a corner."""
    jump = (abs(a.slope) > 1.5 * abs(b.slope)) & (abs(b.slope) > 1.5 * abs(c.slope))
    corner = np.isclose(a.bend, b.bend, 0.1, 0) & np.isclose(b.bend, c.bend, 0.1, 0)
    return bool((jump * abs(a.slope) + corner * a.bend > 1000 * a.rounding).any())
