"""The subspace on which a singular law lives."""

from __future__ import annotations

from collections.abc import Callable
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._errors import refusing_overflow
from .._immutable import cached_property
from .._inputs._arguments import EPS, FloatArray, RealArray, at_first, epsilon_of

#: Which points lie on the support. For a regular law it is just True.
Inside: TypeAlias = NDArray[np.bool_] | Literal[True]


class Support:
    """The span of a factor's `columns`, judged after its rows are scaled to length 1."""

    def __init__(
        self, columns: FloatArray, deviations: FloatArray, rtol: float, slack: FloatArray | None
    ) -> None:
        self.deviations, self.rtol, self.slack = deviations, rtol, 0.0 if slack is None else slack
        self.inverse = np.divide(1, deviations, np.zeros(deviations.shape), where=deviations > 0)
        self.along = columns * self.inverse[..., None]
        self.is_one = columns.ndim == 2 and (slack is None or slack.ndim == 1)

    def _screening_pays(self, center: FloatArray, points: RealArray, small: int) -> bool:
        """Whether it pays to set up `_off_support`, as it does for up to `small` variables."""
        p = len(self.along)
        return self.is_one and center.ndim == 1 and (p <= small or points.size > 2 * p * p)

    def locate(
        self, center: FloatArray, points: RealArray, squared: bool
    ) -> tuple[FloatArray, NDArray[np.bool_]]:
        """The whitened points or their squared lengths, and which points lie on the support."""
        if not (squared and self._screening_pays(center, points, 32)):
            return self._project(center, points, squared)
        distances, finite = _core.laws.whiten(center, self._on_support, True, points, True)
        if not finite:
            distances[np.isnan(distances)] = np.inf
        return distances, self.contains(center, points)

    def contains(self, center: FloatArray, points: RealArray) -> NDArray[np.bool_]:
        """Which points lie on the support."""
        if self._screening_pays(center, points, 256):
            # This test is much quicker than `_project`'s, and passes nearly all that it would.
            misses = _core.laws.whiten(center, self._off_support, True, points, True)[0]
            inside = misses[()] <= 16 * self.rtol
            if not (doubtful := ~inside).any():
                return inside
            if points.ndim > 1:
                inside[doubtful] = self._project(center, points[doubtful], True)[1]
                return inside
        return self._project(center, points, True)[1]

    @cached_property
    def _basis(self) -> tuple[FloatArray, FloatArray]:
        """Qᵀ and R⁻¹, where `along` is Q R."""
        rank = self.along.shape[-1]
        basis, triangle = _core.laws.orthonormalize(self.along, rank)
        if not rank:
            return basis, triangle
        stacked = padded(triangle)[..., None, :, :]
        return basis, _core.laws.whiten(np.zeros(rank), stacked, False, np.eye(rank), False)[0]

    @cached_property
    def whitener(self) -> FloatArray:
        """Its product with a gap on the support gives the coordinates along the columns."""
        basis, solver = self._basis
        return solver @ basis * self.inverse[..., None, :]

    @cached_property
    def condition(self) -> FloatArray:
        """About one over the root of the correlations' least positive eigenvalue."""
        return np.sqrt(np.square(self._basis[1]).sum((-2, -1)))  # type: ignore[no-any-return]

    @refusing_overflow
    def _project(
        self, center: FloatArray, points: RealArray, squared: bool
    ) -> tuple[FloatArray, NDArray[np.bool_]]:
        (basis, solver), gaps = self._basis, points - center
        coordinates = times(basis, gaps * self.inverse)
        missed = np.abs(gaps - times(basis.mT, coordinates) * self.deviations)
        whitened = times(solver, coordinates)
        error = 4 * epsilon_of(points)
        rounding = error * np.abs(points, dtype=float) + (error * np.abs(center) + self.slack)
        # A variance of up to rtol was dropped, and an error of that size tilts the support.
        tilt = np.abs(times(solver.mT, self.rtol * whitened)) + 4 * EPS * np.abs(coordinates)
        shared = 4 * self.rtol**0.5 + tilt.sum(-1, keepdims=True)
        shared = shared + (rounding * self.inverse).max(-1, keepdims=True)
        inside = (missed <= shared * self.deviations + rounding).all(axis=-1)
        with np.errstate(over="ignore"):
            return np.vecdot(whitened, whitened) if squared else whitened, inside

    @cached_property
    def _off_support(self) -> FloatArray:
        """Its product with a gap is as long as the gap's part across the support, in unit scale."""
        p, rank = self.along.shape
        across = _core.laws.orthonormalize(self.along, p)[0][rank:]
        return _as_triangle(across) / np.maximum(self.deviations, 1e-200)

    @cached_property
    def _on_support(self) -> FloatArray:
        """Its product with a gap is as long as the whitened gap."""
        basis, solver = self._basis
        return _as_triangle(solver @ basis) * self.inverse


def _as_triangle(rows: FloatArray) -> FloatArray:
    """A lower triangular M for which M x is as long as `rows` times x."""
    square = np.zeros((rows.shape[1],) * 2)
    square[: len(rows)] = rows[:, ::-1]
    return _core.laws.orthonormalize(square, 0)[1][::-1, ::-1].T.copy()


def padded(triangles: FloatArray) -> FloatArray:
    """With 1 on the diagonal for each column that a law lacks, where a stack's ranks differ."""
    if triangles.ndim > 2:
        diagonals = np.einsum("...ii->...i", triangles)
        diagonals[diagonals == 0] = 1
    return triangles


def times(matrices: FloatArray, vectors: RealArray) -> FloatArray:
    """Matrices times vectors, with batch axes broadcast."""
    if matrices.ndim == 2:
        return vectors @ matrices.T
    return np.vecdot(matrices, vectors[..., None, :])  # type: ignore[no-any-return]


def allowing_infinity(
    function: Callable[[RealArray], FloatArray], points: RealArray, limit: float
) -> FloatArray:
    """A `function` of finite points, with its `limit` at those that have an infinite coordinate."""
    try:
        return function(points)
    except ValueError:
        if not (infinite := np.isinf(points)).any():
            raise
    return np.where(infinite.any(-1), limit, function(np.where(infinite, 0, points)))[()]


def require_inside(inside: Inside, argument: str) -> None:
    """Refuses the first point that is off the support."""
    if inside is not True and (~inside).any():
        raise ValueError(
            f"{argument}{at_first(~inside)} is off the support of this singular law: "
            "it breaks a linear relation that the variables always satisfy"
        )
