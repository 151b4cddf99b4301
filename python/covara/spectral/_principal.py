"""The principal axes of a sample, by the quickest route that resolves them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._arguments import FloatArray, RealArray, at_index, first_index
from .._data import Data
from .._data._moments import require_ordinary
from ._refinement import EPS, Operator, descending, refine, straighten

# An eigenvalue keeps about nine digits down to this share of the largest.
_RESOLUTION = 1e-7
# Vectors that come from the rows' inner products lose orthogonality as their values lose digits.
_WIDE_RESOLUTION = 1e-5
# With so few variables, the covariance is the quickest route whatever the number of rows.
_FEW_VARIABLES = 32
# From here on, iterating for a few components can be quicker than forming the covariance.
_MANY_VARIABLES = 512


class Centring(NamedTuple):
    """Each variable's mean, what rounding took from that, and its unbiased variance."""

    mean: FloatArray | None
    remainder: FloatArray | None
    variances: FloatArray


class Axes(NamedTuple):
    """Leading eigenpairs of the unbiased covariance or the correlation, and its trace."""

    values: FloatArray
    vectors: FloatArray
    total: FloatArray
    centring: Centring


def component_count(data: Data) -> int:
    """How many components can have any variance."""
    if data.n < 2:
        omitted = f" after omitting {data.omitted}" if data.omitted else ""
        raise ValueError(f"components need at least 2 rows, but x has 1{omitted}")
    return min(data.p, data.n - 1)


def principal_axes(data: Data, k: int, standardize: bool) -> Axes:
    """The first `k` components of each sample."""
    wide = data.p > max(data.n, _FEW_VARIABLES)
    from_rows = data.has_rows and (wide or data.p >= max(_MANY_VARIABLES, 16 * k))
    if from_rows:
        centring = _column_moments(data)
    else:
        moments = data.moments
        variances = moments.cov.diagonal(0, -2, -1).copy()
        centring = Centring(moments._mean, moments._remainder, variances)
    total = _total(data, centring.variances, standardize)

    if from_rows:
        found = [
            _Rows(data, index, centring, standardize, wide).leading(k)
            for index in np.ndindex(data.batch_shape)
        ]
        values = np.reshape([pair[0] for pair in found], (*data.batch_shape, k)) * total[..., None]
        rows = found[0][1] if len(found) == 1 else np.array([pair[1] for pair in found])
        return Axes(values, rows.reshape(*data.batch_shape, k, data.p).mT, total, centring)

    matrices = moments.correlation if standardize else moments.cov
    values, vectors = descending(matrices)
    rough = values[..., k - 1] <= _RESOLUTION * values[..., 0]
    for index in map(tuple, np.argwhere(rough)) if rough.any() else ():
        matrix, unit = matrices[index] / total[index], total[index]
        if data.has_rows:
            operator = _Rows(data, index, centring, standardize, wide=False).operator()
        else:
            operator = _of_matrix(matrix, moments.rtol)
        shares, rows = _resolved(operator, matrix, (values[index] / unit, vectors[index]), k)
        values[index][:k], vectors[index][:, :k] = shares * unit, rows.T
    return Axes(values[..., :k], np.ascontiguousarray(vectors[..., :k]), total, centring)


def _column_moments(data: Data) -> Centring:
    rows = data._rows()
    found = np.empty((3, *data.batch_shape, data.p))
    for index in np.ndindex(data.batch_shape):
        found[:, *index] = _core.components.column_moments(rows.values[index])
    require_ordinary(rows, found[2])
    return Centring(*found)


def _total(data: Data, variances: FloatArray, standardize: bool) -> FloatArray:
    if standardize:
        if not variances.all():
            *place, column = first_index(variances == 0)
            raise ValueError(
                f"{data.label(column)}{at_index(tuple(place))} is constant, so it cannot be "
                "standardized; drop it"
            )
        return np.full(data.batch_shape, float(data.p))
    total: FloatArray = np.asarray(np.einsum("...j->...", variances))
    usable = (total > 0) & (total < 1e300)
    if not usable.all():
        index = first_index(~usable)
        fault = "is beyond the range of float64; rescale it" if total[index] else "is zero"
        raise ValueError(f"the total variance of {data.argument}{at_index(index)} {fault}")
    return total


def _of_matrix(matrix: FloatArray, rtol: float) -> Operator:
    """Without rows, what is tiny only because of its units can still be resolved."""

    def project(directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        image = directions @ matrix
        return image, image @ directions.T

    return Operator(project, rtol * np.diagonal(matrix), _RESOLUTION)


def _resolved(
    operator: Operator, matrix: FloatArray, rough: tuple[FloatArray, FloatArray], k: int
) -> tuple[FloatArray, FloatArray]:
    """The first `k` eigenvalues of a covariance, and their vectors as rows."""
    values, vectors = rough
    varying = np.diagonal(matrix) > 0
    if not varying.all():
        values, part = descending(matrix[np.ix_(varying, varying)])
        vectors = np.zeros((len(matrix), len(part)))
        vectors[varying] = part
    settled = int(np.sum(values > operator.resolution * values[0]))
    values, rows = refine(operator, values, vectors.T, k)
    straighten(rows, settled)
    # A constant variable is a component of its own.
    constants = np.flatnonzero(~varying)[: k - len(rows), None] == np.arange(len(matrix))
    return np.pad(values, (0, len(constants))), np.vstack([rows, constants])


class _Rows:
    """The deviations of one sample, weighted so that their total variance is 1."""

    def __init__(
        self, data: Data, index: tuple[int, ...], centring: Centring, standardize: bool, wide: bool
    ) -> None:
        mean, remainder, variances = (np.asarray(part)[index] for part in centring)
        units = variances * data.p if standardize else variances.sum()
        weights = (variances > 0) / np.sqrt(units)
        rows: RealArray = data._rows().values[index]
        self.centred = rows, np.array([mean, remainder, weights / np.sqrt(data.n - 1)]), wide
        self.wide, self.n = wide, data.n
        self.resolution = _WIDE_RESOLUTION if wide else _RESOLUTION
        shares = variances * weights**2
        # The variance that each variable gets from its own rounding, and from that of a score.
        self.input_noise = (data.epsilon * mean * weights) ** 2 + data.epsilon**2 * shares
        self.score_noise = 16 * data.p * EPS**2 * shares

    def operator(self) -> Operator:
        if self.wide:
            noise = np.full(self.n, self._most_along_rows(self.score_noise))
        else:
            noise = self.input_noise + self.score_noise
        return Operator(self._project, noise, self.resolution)

    def _most_along_rows(self, noise: FloatArray) -> float:
        """About the largest eigenvalue that independent noise of these variances can have."""
        return float(noise.max() + noise.sum() / self.n)

    def _is_input_noise(self, values: FloatArray, vectors: FloatArray) -> NDArray[np.bool_]:
        """A coarsely rounded variable explains only the components that load on it."""
        noise = self.input_noise
        along = np.einsum("ij,ij,j->i", vectors, vectors, noise) * (1 + len(noise) / self.n)
        return (values > 0) & (values <= np.minimum(along, self._most_along_rows(noise)))  # type: ignore[no-any-return,unused-ignore]

    def _project(self, directions: FloatArray) -> tuple[FloatArray, FloatArray]:
        both = _core.components.apply(self.centred, np.ascontiguousarray(directions))
        return both[:, : -len(both)], both[:, -len(both) :]

    def leading(self, k: int) -> tuple[FloatArray, FloatArray]:
        """The first `k` shares of the variance, and their vectors as rows."""
        values, rows = _core.components.leading_pairs(self.centred, k) or (np.zeros(1), np.zeros(0))
        if values[-1] <= self.resolution * values[0]:
            gram = _core.components.gram(self.centred)
            values, vectors = descending(gram)
            if values[k - 1] > self.resolution * values[0]:
                values, rows = values[:k], vectors.T[:k].copy()
            elif self.wide:
                values, rows = refine(self.operator(), values, vectors.T, k)
            else:
                return _resolved(self.operator(), gram, (values, vectors), k)
        if not self.wide:
            straighten(rows, k)
            return values, rows
        rows = _core.components.directions(self.centred, rows)
        settled, rank = (int(np.sum(values > bar * values[0])) for bar in (self.resolution, 0))
        if settled < k:
            # Any directions that the others leave free will do for the zeros.
            rows[rank:] = np.random.default_rng(0).standard_normal(rows[rank:].shape)
            straighten(rows, settled)
            noise = settled + np.flatnonzero(self._is_input_noise(values[settled:], rows[settled:]))
            if len(noise):
                values[noise] = 0
                if k < self.n - 1:
                    # A real component may come after these.
                    values, rows = self.leading(self.n - 1)
                order = np.argsort(-values, kind="stable")[:k]
                return values[order], rows[order]
        return values, rows
