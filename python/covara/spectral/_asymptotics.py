"""The large-sample covariances of a sample covariance's eigenvalues and eigenvectors."""

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, RealArray, any_of, integer, real_number
from .._inputs._points import matrix_values
from ..linalg._options import OnError, settings
from ..linalg._rounding import graded_spectrum, is_graded
from ._perturbation import leading_count


class Asymptotics(Immutable):
    """Limits of n times the covariances, for n rows of elliptical data. Divide them by n.

    Attributes
    ----------
    values : ndarray, shape (..., k)
    vectors : ndarray, shape (..., p, k)
    kurtosis : float
    """

    values: FloatArray
    vectors: FloatArray
    kurtosis: float
    _values: FloatArray
    _vectors: FloatArray

    def __init__(self, values: FloatArray, vectors: FloatArray, kurtosis: float, k: int) -> None:
        self._set(_values=values, _vectors=vectors, kurtosis=kurtosis)
        self._set(values=values[..., :k], vectors=vectors[..., :k])

    @cached_property
    def value_cov(self) -> FloatArray:
        """2 (1 + κ) λ_i² δ_ij + κ λ_i λ_j, of shape ``(..., k, k)``."""
        cov, overflows = _core.eigen.value_cov(self.values, self.kurtosis)
        if overflows:
            raise ValueError("value_cov is beyond the range of float64; rescale the variables")
        return read_only(cov)

    def vector_cov(self, i: int, j: int | None = None) -> FloatArray:
        """The covariance of vector `i` (rows) with vector `j` (columns), by default with itself.

        With w_ij = (1 + κ) λ_i λ_j / (λ_i - λ_j)², it is the sum of w_im u_m u_mᵀ over m ≠ i for
        one vector, and -w_ij u_j u_iᵀ for two.
        """
        k = self.values.shape[-1]
        i = integer(i, "i", minimum=-k, maximum=k - 1) % k
        j = i if j is None else integer(j, "j", minimum=-k, maximum=k - 1) % k
        return _core.eigen.vector_cov(self._values, self._vectors, (i, j), 1 + self.kurtosis)

    def __repr__(self) -> str:
        *batch, p, k = self.vectors.shape
        stack = f", batch_shape={tuple(batch)}" if batch else ""
        return f"Asymptotics(p={p}, k={k}, kurtosis={self.kurtosis:g}{stack})"


def asymptotics(
    cov: ArrayLike,
    kurtosis: float = 0,
    k: int | None = None,
    *,
    on_error: OnError = "raise",
    rtol: float | None = None,
) -> Asymptotics:
    """How the eigenpairs of a sample covariance vary around those of `cov`, for many rows.

    They do not describe a sample *correlation* matrix.

    Parameters
    ----------
    cov : array_like, shape (..., p, p)
        Positive semidefinite.
    kurtosis : float
        κ of the elliptical law: 0 for the Gaussian, 2 / (df - 4) for Student's t. The
        eigenvalues are independent only if it is 0.
    k : int, optional
        How many eigenpairs to describe. Only those need be free of ties.

    Returns
    -------
    Asymptotics

    See Also
    --------
    SampleSpectrum : Simulates the eigenpairs at a finite sample size.

    References
    ----------
    Anderson (1963), Annals of Mathematical Statistics 34.

    Examples
    --------
    >>> asymptotics([[3, 0], [0, 1]], kurtosis=0.5).value_cov
    array([[31.5,  1.5],
           [ 1.5,  3.5]])
    """
    matrices, kappa = matrix_values(cov, "cov"), real_number(kurtosis, "kurtosis")
    count = leading_count(k, matrices)
    values, vectors = semidefinite_spectrum(matrices, count, settings(on_error, rtol))
    if kappa < (least := -2 / (values.shape[-1] + 2)):
        raise ValueError(f"kurtosis must be at least -2 / (p + 2) = {least:.4g}, not {kappa}")
    return Asymptotics(values, vectors, kappa, count)


def semidefinite_spectrum(
    matrices: RealArray, simple: int, options: tuple[bool, float | None]
) -> tuple[FloatArray, FloatArray]:
    """Descending eigenpairs, with zeros beyond the rank. The first `simple` must not be tied."""
    rank = _core.linalg.rank(matrices, options, None)
    values, vectors = _core.eigen.simple_spectrum(matrices, simple, options)
    np.maximum(values, 0.0, out=values)
    if any_of(rank[()] != values.shape[-1]):
        values *= np.arange(values.shape[-1]) < rank[..., None]
        values[np.isnan(rank)] = vectors[np.isnan(rank)] = np.nan
    if any_of(values[..., -1:] <= 1e-6 * values[..., :1]):
        graded = is_graded(values, matrices.diagonal(0, -2, -1).astype(float), rank)
        if graded.any():
            values[graded], vectors[graded] = graded_spectrum(matrices[graded], options[1])
    return values, vectors
