"""The subspace on which a singular law lives."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import EPS, FloatArray, RealArray, at_index, epsilon_of, first_index, some
from .._errors import refusing_overflow
from .._immutable import cached_property

_THIN = 1e-4


class Support:
    """The span of a factor's `columns`, judged after its rows are scaled to length 1."""

    def __init__(
        self, columns: FloatArray, deviations: FloatArray, rtol: float, slack: FloatArray | None
    ) -> None:
        self.deviations, self.rtol, self.slack = deviations, rtol, 0.0 if slack is None else slack
        self.inverse = np.divide(1, deviations, np.zeros(deviations.shape), where=deviations > 0)
        self.along = columns * self.inverse[..., None]
        self.is_one = columns.ndim == 2 and (slack is None or slack.ndim == 1)

    def locate(
        self, center: FloatArray, points: RealArray, squared: bool
    ) -> tuple[FloatArray, NDArray[np.bool_]]:
        """The whitened points or their squared lengths, and which points lie on the support."""
        p = len(self.along)
        if squared and self.is_one and center.ndim == 1 and (p <= 32 or points.size > 2 * p * p):
            return self._sift(center, points)
        return self._project(center, points, squared)

    @cached_property
    def _basis(self) -> tuple[FloatArray, FloatArray]:
        """Qᵀ and R⁻¹, where `along` is Q R."""
        rank = self.along.shape[-1]
        basis, triangle = _core.laws.orthonormalize(self.along, rank)
        if not rank:
            return basis, triangle
        stacked = triangle[..., None, :, :]
        return basis, _core.laws.whiten(np.zeros(rank), stacked, False, np.eye(rank), False)[0]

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
    def _thickened(self) -> list[FloatArray]:
        """Factors of two regular laws, which add deviations of 1 and of `_THIN` off the support."""
        p, rank = self.along.shape
        across = _core.laws.orthonormalize(self.along, p)[0][rank:]
        units = np.maximum(self.deviations, 1e-200)[:, None]
        roots = (np.concatenate([self.along.T, width * across]) for width in (1, _THIN))
        return [units * _core.laws.orthonormalize(root, 0)[1] for root in roots]

    @np.errstate(invalid="ignore")
    def _sift(self, center: FloatArray, points: RealArray) -> tuple[FloatArray, NDArray[np.bool_]]:
        """As `_project` with `squared`, which is left only the points that may be off the support.

        Distances under the two thickened laws tell the part along the support from that across.
        """
        wide, thin = self._thickened
        distances = _core.laws.whiten(center, wide, False, points, True)[0][()]
        across = _core.laws.whiten(center, thin, False, points, True)[0][()]
        across -= distances
        across *= _THIN**2 / (1 - _THIN**2)
        distances -= across
        inside = abs(across) + EPS * distances <= 16 * self.rtol
        if some(doubtful := ~inside):
            if points.ndim == 1:
                return self._project(center, points, True)
            distances[doubtful], inside[doubtful] = self._project(center, points[doubtful], True)
        return abs(distances), inside


def times(matrices: FloatArray, vectors: RealArray) -> FloatArray:
    """Matrices times vectors, with batch axes broadcast."""
    if matrices.ndim == 2:
        return vectors @ matrices.T
    return np.vecdot(matrices, vectors[..., None, :])  # type: ignore[no-any-return]


def require_inside(inside: Any, argument: str) -> None:
    """Refuses the first point that is off the support."""
    if inside is not True and some(~inside):
        raise ValueError(
            f"{argument}{at_index(first_index(~inside))} is off the support of this singular law: "
            "it breaks a linear relation that the variables always satisfy"
        )
