"""The principal axes of a law."""

from __future__ import annotations

import numpy as np

from .. import _core
from .._errors import refusing_overflow
from .._inputs._arguments import FloatArray, any_of
from .._inputs._parameters import symmetric_copy
from ..linalg._rounding import is_graded
from ._geometry import Geometry


def principal_axes(geometry: Geometry) -> tuple[FloatArray, FloatArray]:
    """The positive eigenvalues, descending, and their vectors. Zeros pad the lower ranks."""
    if geometry.singular:
        values, vectors = _within_support(geometry.columns)
        kept = np.arange(values.shape[-1]) < geometry.rank[..., None]
        values *= kept
    else:
        values, vectors = _core.eigen.simple_spectrum(geometry.matrix, 0, (False, None))
    if not any_of(values[..., -1:] <= 1e-6 * values[..., :1]):
        return values, vectors
    if (graded := is_graded(values, geometry.deviations**2, geometry.rank)).any():
        columns, k = geometry.columns[graded], values.shape[-1]
        found = _core.laws.principal_axes(symmetric_copy(columns @ columns.mT), geometry.rtol)
        values[graded], vectors[graded] = found[0][..., :k], found[1][..., :k]
    if not geometry.prefers_matrix and (tiny := ~graded & (geometry.rank > 1)).any():
        # The factor resolves variances that its square has lost.
        axes, roots, _ = np.linalg.svd(geometry.columns[tiny], full_matrices=False)
        kept = np.arange(roots.shape[-1]) < geometry.rank[tiny][..., None]
        signs = _core.components.leading_signs(axes.mT)[..., None, :]
        values[tiny], vectors[tiny] = roots**2 * kept, axes * signs * kept[..., None, :] + 0.0
    np.abs(values, out=values)
    return values, vectors


@refusing_overflow
def _within_support(columns: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The eigenpairs of F Fᵀ, from those of a matrix with one row for each column of F."""
    basis, triangle = _core.laws.orthonormalize(columns, columns.shape[-1])
    small = symmetric_copy(triangle.mT @ triangle)
    values, rotation = _core.eigen.simple_spectrum(small, 0, (False, None))
    vectors = rotation.mT @ basis
    return values, (vectors * _core.components.leading_signs(vectors)[..., None] + 0.0).mT
