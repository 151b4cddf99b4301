"""Derivatives of a user's function, whatever the scale on which it varies."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from .._arguments import FloatArray, RealArray

Function = Callable[[FloatArray], RealArray]


def derivative(function: Function, point: FloatArray, j: int, spread: float) -> FloatArray:
    """The derivative in variable `j`, whose standard error is `spread`.

    No one step suits every function. Central differences with growing steps are extrapolated by
    Richardson's rule, and the surest is taken of those that agree with the finer ones.
    """
    best, error, agreeing = np.array(np.nan), np.array(np.inf), np.array(True)
    finest: list[tuple[FloatArray, FloatArray]] = []
    previous: list[tuple[FloatArray, FloatArray]] = []
    for slope, rounding in _differences(function, point, j, spread):
        row = [(slope, rounding)]
        finest = (finest + row)[:3]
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
    if len(finest) < 3 or not np.isfinite(best).all() or _diverges(finest):
        raise ValueError(
            f"the function has no derivative that can be found in variable {j} at the estimate; "
            "if it has one, pass jacobian="
        )
    return np.where(abs(best) > error, best, 0.0)


def _differences(
    function: Function, point: FloatArray, j: int, spread: float
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Central differences and their rounding errors, with each step four times the last."""
    size, offset = abs(point[j]), np.zeros(point.shape)
    # Powers of two are added to the point with little or no rounding.
    offset[j] = 2.0 ** np.ceil(np.log2(max(1e-6 * spread, 1e-13 * size)))
    while offset[j] <= 16 * max(size, spread):
        with np.errstate(all="ignore"):
            try:
                above, below = function(point + offset), function(point - offset)
            except (ValueError, ArithmeticError):
                return  # The step has left the function's domain.
            eps = 2.0**-23 if above.dtype == np.float32 else 2.0**-52
            slope = np.subtract(above, below, dtype=np.float64) / (2 * offset[j])
            rounding = 4 * eps * (np.maximum(abs(above), abs(below)) + size * abs(slope))
        yield slope, rounding / offset[j]
        offset[j] *= 4


def _diverges(finest: list[tuple[FloatArray, FloatArray]]) -> bool:
    """Whether slopes keep growing as the step shrinks, as they do at a jump or a pole."""
    (a, noise), (b, _), (c, _) = ((abs(slope), noise) for slope, noise in finest)
    return bool(((a > 1.5 * b) & (b > 1.5 * c) & (a > 1000 * noise)).any())
