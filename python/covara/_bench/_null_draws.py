"""Draws from null laws, against NumPy with the reductions that covara uses.

Those are pivots drawn in pairs, and bidiagonal models. NumPy works on blocks that stay in cache,
and takes one logarithm of a product where it can.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .. import nulls
from .._inputs._arguments import FloatArray, RealArray
from ._timer import Contest, NoSuchSize, same_law

RNG = np.random.default_rng(0)


def chi_square(df: float, size: int) -> FloatArray:
    """Halved, since gamma variates are what NumPy draws."""
    return RNG.standard_normal(size) ** 2 / 2 if df == 1 else RNG.standard_gamma(df / 2, size)


def pivots(p: int) -> list[tuple[int, int]]:
    """For each pair of Bartlett pivots, and the odd one: how many, and the df they lose."""
    return [(2, 2 * j + 2) if j + 1 < p else (1, j) for j in range(0, p, 2)]


def determinant_and_trace(law: Any, size: int) -> tuple[FloatArray, FloatArray]:
    """Of the Wishart matrix over its degrees of freedom."""
    trace = chi_square(sum(lost for _, lost in pivots(law.p)), size)
    determinant: Any = 1.0
    for count, lost in pivots(law.p):
        pivot = chi_square(count * law.df - lost, size)
        trace += pivot
        pivot *= 2 / (count * law.df)
        determinant *= pivot * pivot if count == 2 else pivot
    return determinant, trace * (2 / law.df)


def sphericity(law: nulls.Sphericity, size: int) -> Any:
    determinant, trace = determinant_and_trace(law, size)
    return law.p * np.log(trace / law.p) - np.log(determinant)


def bidiagonal(law: Any, size: int) -> Iterator[FloatArray]:
    """The squared entries, along the diagonal and the line beside it in turn."""
    wishart = isinstance(law, nulls.LargestEigenvalue | nulls.WishartEigenvalues)
    df = law.df if wishart else law.df_hyp
    order, a = min(law.p, df), abs(law.p - df)
    carried: FloatArray | float = 1.0
    for index in range(2 * order - 1):
        k, beside = order - (index + 1) // 2, index % 2
        square = chi_square(k if beside else k + a, size)
        if wishart:
            yield 2 * square
        elif isinstance(law, nulls.Pillai):
            square /= square + chi_square(law.df_error - law.p + k + beside * (a + 1), size)
            yield square * carried
            carried = 1 - square
        else:
            square /= chi_square(law.df_error - law.p + 1 + index, size)
            yield square * carried
            carried = 1 + square


def spectrum(law: Any, size: int) -> RealArray:
    squares = np.array(list(bidiagonal(law, size))).T
    own, beside = squares[:, ::2], squares[:, 1::2]
    index = np.arange(own.shape[1])
    matrices = np.zeros((size, len(index), len(index)))
    matrices[:, index[1:], index[:-1]] = np.sqrt(own[:, :-1] * beside)
    own[:, 1:] += beside
    matrices[:, index, index] = own
    return np.linalg.eigvalsh(matrices)[:, ::-1]


def laguerre_step(x: Any, diagonal: FloatArray, squared_links: FloatArray) -> Any:
    """How far to go down from `x` towards the largest eigenvalue of each tridiagonal matrix T."""
    # The pivots of x - T multiply to its determinant. Slopes and curvatures are relative to them.
    pivot = x - diagonal[0]
    slope, curvature = 1 / pivot, 0.0
    square = slope * slope
    first, second = slope.copy(), square.copy()
    for entry, link in zip(diagonal[1:], squared_links, strict=True):
        lost = link / pivot
        pivot = x - entry - lost
        curvature = lost * (curvature - 2 * square) / pivot
        slope = (1 + lost * slope) / pivot
        square = slope * slope
        first += slope
        second += square - curvature
    order = len(diagonal)
    return order / (first + np.sqrt((order - 1) * np.abs(order * second - first * first)))


def largest_root(law: Any, size: int) -> Any:
    """By Laguerre's method on all draws at once, unless they are too few to repay its calls."""
    if size < 300:
        return spectrum(law, size)[:, 0]
    squares = np.array(list(bidiagonal(law, size)))
    diagonal, beside = squares[::2], squares[1::2]
    squared_links = diagonal[:-1] * beside
    diagonal[1:] += beside
    links, row_sums = np.sqrt(squared_links), diagonal.copy()
    row_sums[1:] += links
    row_sums[:-1] += links
    root = row_sums.max(0)
    while True:
        # Draws that have converged must stay above their root, where no pivot is zero.
        root *= 1 + 1e-12
        step = laguerre_step(root, diagonal, squared_links)
        root -= step
        if not np.any(step > 1e-6 * root):
            return root


def against_numpy(law: Any, peer: Callable[[Any, int], FloatArray], p: int) -> Contest:
    block = 512 if peer is spectrum else 4096
    blocks = max(2, 120 // p)
    peers = {"NumPy": lambda: np.concatenate([peer(law, block) for _ in range(blocks)])}
    return Contest(lambda: law.rvs(blocks * block, rng=1), peers, same_law, blocks * block)


def sphericity_draws(p: int) -> Contest:
    if p > 2000:
        raise NoSuchSize("NumPy's determinant underflows beyond p = 2,000")
    return against_numpy(nulls.Sphericity(p, 2 * p), sphericity, p)


def roy_draws(p: int) -> Contest:
    if p > 200:
        raise NoSuchSize("NumPy takes too long beyond p = 200")
    return against_numpy(nulls.Roy(p, 3 * p, p), largest_root, p)
