"""Derivatives of a user's function, whatever the scale on which it varies."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import FloatArray, RealArray, epsilon_of

Function = Callable[[FloatArray], RealArray]


_NODES = np.array([0.5, 0.571, 0.663, 0.739, 0.838, 0.907, 1.0])
#: Takes values at the nodes to their residuals about the best cubic.
_CURVE_REMOVED = np.eye(7) - np.vander(_NODES, 4) @ np.linalg.pinv(np.vander(_NODES, 4))


class _Origin(NamedTuple):
    """The function, the point at which it is differentiated, and its value there."""

    function: Function
    point: FloatArray
    middle: RealArray


class _Difference(NamedTuple):
    """Each has a row for each variable, and a column for each of the function's values."""

    slope: FloatArray
    #: How far the slopes on the two sides differ.
    bend: FloatArray
    rounding: FloatArray


@np.errstate(all="ignore")
def derivatives(function: Function, point: FloatArray, spreads: FloatArray) -> FloatArray:
    """The Jacobian, with zeros for the variables whose standard error in `spreads` is zero.

    No one step suits every function. Central differences with growing steps are extrapolated by
    Richardson's rule, and the surest is taken of those that agree with the finer ones.
    """
    middle, sizes, going = function(point), np.abs(point), spreads > 0
    origin = _Origin(function, point, middle)
    # Powers of two are added to the point with little or no rounding.
    usual = 2.0 ** np.ceil(np.log2(np.maximum(1e-6 * spreads, 1e-13 * sizes)))
    steps = _short_of_poles(origin, usual, going)
    shortened, first_steps = steps < usual, steps[:, None]
    longest, taken = 16 * np.minimum(np.maximum(sizes, spreads), 1e300), np.zeros(len(point))
    best = np.full((len(point), len(middle)), np.nan)
    error, agreeing = np.full(best.shape, np.inf), np.full(best.shape, True)
    noise_level = _noise(origin, steps * going, longest / 16)
    finest: list[_Difference] = []
    previous: list[tuple[FloatArray, FloatArray]] = []
    while len(finest) < 3 or going.any():
        difference = _difference(origin, noise_level, steps, going)
        slope, finest, taken = difference.slope, [*finest, difference][:3], taken + going
        row = [(slope, difference.rounding)]
        for order, (finer, noise) in enumerate(previous[:3], start=1):
            gap = finer - row[-1][0]
            guess, doubt = finer + gap / (16**order - 1), abs(gap) + noise
            row.append((guess, noise))
            fits = ~(abs(guess - best) > 8 * error + 1e-4 * abs(best))
            better = agreeing & fits & (doubt < error)
            best, error = np.where(better, guess, best), np.where(better, doubt, error)
        agreeing &= ~(abs(slope - best) > 100 * error + abs(best))
        previous, steps = row, 4 * steps
        going &= agreeing.any(axis=1) & (steps <= longest)
    failed = (spreads > 0) & ((taken < 3) | (~np.isfinite(best) | _is_rough(*finest)).any(axis=1))
    # A pole within a few roundings of the point leaves a slope that is unknown, not zero.
    moved = (abs(finest[0].slope) + finest[0].bend) * first_steps > 1e-5 * abs(middle)
    unknown = (abs(best) <= error) & moved & (middle != 0)
    failed |= shortened & unknown.any(axis=1)
    if failed.any():
        raise ValueError(
            f"the function has no derivative that can be found in variable {failed.argmax()} at "
            "the estimate; if it has one, pass jacobian="
        )
    return np.where(abs(best) > error, best, 0.0).T


def _short_of_poles(origin: _Origin, steps: FloatArray, varying: NDArray[np.bool_]) -> FloatArray:
    """The `steps`, shortened until none comes near a pole or the edge of the function's domain.

    A step is short enough if the function is nearly straight over it, or, as at a smooth
    extremum, if the bend shrinks in proportion to the step.
    """
    _, point, middle = origin
    least = np.where(point == 0, 1e-30 * steps, np.maximum(4 * np.spacing(abs(point)), 1e-300))
    no_noise, doubtful = np.zeros(len(middle)), varying.copy()
    rounding = 1000 * epsilon_of(middle) * abs(middle)
    here = _difference(origin, no_noise, steps, doubtful.copy())
    while True:
        curved = ~(here.bend <= 1e-3 * abs(here.slope) + rounding / steps[:, None])
        curved |= np.isinf(here.bend)
        doubtful &= curved.any(axis=1) & (steps / 16 >= least)
        if not doubtful.any():
            return steps
        finer = _difference(origin, no_noise, steps / 16, doubtful.copy())
        smooth = abs(here.bend - 16 * finer.bend) < 1e-6 * here.bend + rounding / steps[:, None]
        doubtful &= (curved & ~smooth).any(axis=1)
        here, steps = finer, np.where(doubtful, steps / 16, steps)


def _noise(origin: _Origin, finest: FloatArray, longest: FloatArray) -> FloatArray:
    """The rounding error of each value, which can be far greater than its type suggests.

    A function that cancels, rounds or works in single precision moves in jumps, and short steps
    then agree on a wrong slope. The jumps show in the scatter about a smooth curve, on both sides.
    """
    function, point, middle = origin
    reach = finest * (1 + np.sin(np.arange(len(point))) / 2)
    noise, unknown = np.zeros(len(middle)), np.full(len(middle), True)
    # The points spread out until the value changes at each, as it does at once in most functions.
    while unknown.any() and reach.any():
        try:
            sides = [list(map(function, point + np.outer(way * _NODES, reach))) for way in (1, -1)]
        except (ValueError, ArithmeticError):
            break
        values = np.array(sides, float) - middle
        moving = unknown & (values[:, 1:] != values[:, :-1]).all(axis=(0, 1))
        scatter = np.abs(_CURVE_REMOVED @ values).max(axis=1)
        noise = np.where(moving & np.isfinite(scatter).all(axis=0), scatter.max(axis=0), noise)
        unknown &= ~moving
        reach = np.where(16 * reach <= longest, 16 * reach, 0)
    return noise


def _difference(
    origin: _Origin, noise: FloatArray, steps: FloatArray, going: NDArray[np.bool_]
) -> _Difference:
    """Central differences in the variables that are `going`, and NaN in the others.

    A variable whose step leaves the function's domain stops going.
    """
    function, point, middle = origin
    above, below = np.full((2, len(point), len(middle)), np.nan)
    moved, places = point.copy(), np.array([point + steps, point - steps, point]).T.tolist()
    for j in np.flatnonzero(going).tolist():
        forward, back, own = places[j]
        try:
            moved[j] = forward
            ahead = function(moved)
            moved[j] = back
            below[j], above[j] = function(moved), ahead
        except (ValueError, ArithmeticError):
            going[j] = False
        moved[j] = own
    step = steps[:, None]
    slope = (above - below) / (2 * step)
    reach = np.maximum(abs(above), abs(below)) + abs(point[:, None] * slope)
    bend = abs(above + below - 2.0 * middle.astype(np.float64))
    return _Difference(slope, bend / step, 4 * (epsilon_of(middle) * reach + noise) / step)


def _is_rough(a: _Difference, b: _Difference, c: _Difference) -> NDArray[np.bool_]:
    """Whether, as steps shrink from `c` to `a`, slopes grow as at a jump or bend as at a corner."""
    jump = (abs(a.slope) > 1.5 * abs(b.slope)) & (abs(b.slope) > 1.5 * abs(c.slope))
    corner = (abs(a.bend - b.bend) <= 0.1 * b.bend) & (abs(b.bend - c.bend) <= 0.1 * c.bend)
    return jump * abs(a.slope) + corner * a.bend > 1000 * a.rounding
