"""Kurtosis, and the large-sample laws of covariances and of smooth functions."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._inputs._arguments import (
    EPS,
    FloatArray,
    RealArray,
    any_of,
    at_first,
    finite_array,
    first_index,
    real_array,
)
from .._inputs._parameters import batch_shape
from .._inputs._points import point_names
from .._inputs._variables import Variables
from .._samples import Data, DataLike, NanPolicy, read
from ._derivative import derivatives
from ._gaussian import Gaussian
from ._geometry import Geometry


def kurtosis(
    x: DataLike, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
) -> FloatArray:
    """An estimate of κ, the kurtosis parameter of an elliptical law, from data ``(..., n, p)``.

    It is b (n + 1) / ((n - 1) p (p + 2)) - 1, where Mardia's b is the mean of the squared
    Mahalanobis distances squared, so its mean is exactly 0 for Gaussian data. If the variables
    are collinear, their rank stands for p.

    Examples
    --------
    >>> print(kurtosis([-1, -1, 1, 1]).round(3))
    -0.444
    """
    return _core.inference.kurtosis([squared_distances(read(x, "x", nan_policy, columns))])[0][()]


def squared_distances(data: Data) -> tuple[FloatArray, FloatArray]:
    """Each row's squared distance from the mean in the unbiased covariance, and its rank."""
    cov, rtol, mean, rows = data.moments.cov, data.moments.rtol, data.moments.mean, data.rows
    if data.batch_shape:
        # Each sample's geometry is spread along its rows.
        mean, cov = mean[..., None, :], cov[..., None, :, :]
    geometry = Geometry(mean, cov, None, rtol)
    rank = np.asarray(geometry.rank[..., 0] if data.batch_shape else geometry.rank)
    if geometry.singular:
        data.moments.require_varying(data.argument)
    if data.n <= data.p + 1 and (rank >= data.n - 1).any():
        raise ValueError(
            f"the kurtosis of {data.p} variables needs at least {data.p + 2} rows, "
            f"but {data.argument} has {data.n}"
        )
    return geometry.locate(rows, True)[0], rank


def cov_of_cov(cov: ArrayLike, kurtosis: ArrayLike = 0) -> FloatArray:
    """The covariance of vec(X Xᵀ) for a centered elliptical X, of shape ``(..., p², p²)``.

    Its entry (ij, kl) is (1 + κ)(Σ_ik Σ_jl + Σ_il Σ_jk) + κ Σ_ij Σ_kl. Divided by n, it is the
    large-sample covariance of a sample covariance.

    Examples
    --------
    >>> cov_of_cov([[2]], kurtosis=1)
    array([[20.]])
    """
    geometry = Geometry.read(None, cov, ("mean", "cov"))
    kappa = finite_array(kurtosis, "kurtosis")
    batch_shape(cov=geometry.batch_shape, kurtosis=kappa.shape)
    least = -2 / (geometry.rank + 2)
    if any_of(impossible := kappa[()] < least - 4 * EPS):
        limit = np.broadcast_to(least, impossible.shape)[first_index(impossible)]
        raise ValueError(
            f"kurtosis{at_first(impossible)} must be at least -2 / (rank + 2) = {limit:.6g}; "
            "no elliptical law has less"
        )
    return _core.laws.fourth_moments(geometry.matrix, np.asarray(1 + kappa[()]), kappa)


def delta_method(
    function: Callable[[FloatArray], ArrayLike],
    estimate: ArrayLike,
    cov: ArrayLike,
    *,
    jacobian: Callable[[FloatArray], ArrayLike] | None = None,
    names: Iterable[Hashable] | None = None,
) -> Gaussian:
    """The large-sample law N(f(estimate), J cov Jᵀ) of a smooth function of an estimate.

    Parameters
    ----------
    function : callable
        From one array of the estimate's shape to a number or an array, which is flattened.
    estimate : array_like, shape (p,)
        Or a matrix, if `cov` is the covariance of its entries, as `cov_of_cov` gives it.
    cov : array_like, shape (..., p, p)
    jacobian : callable, optional
        Gives J. By default it is found by extrapolating central differences.
    names : sequence, optional
        For the function's values.

    Examples
    --------
    >>> ratio = delta_method(lambda v: v[0] / v[1], [1, 2], [[0.04, 0], [0, 0.16]])
    >>> ratio.mean, ratio.cov.round(9)
    (array([0.5]), array([[0.02]]))
    """
    listed = isinstance(estimate, list | tuple)
    shape = np.shape(real_array(estimate, "estimate") if listed else estimate)
    if len(shape) == 2 and shape[0] == 1 and point_names(estimate, "estimate"):
        shape = ()  # A frame of one row is one point, by name.
    flat = finite_array(estimate, "estimate").ravel() if len(shape) > 1 else estimate
    geometry = Geometry.read(flat, cov, ("estimate", "cov"))
    point = geometry.center.reshape(-1)
    if point.size != geometry.p:
        raise ValueError(f"estimate must be one point of {geometry.p} variables, not a stack")
    shape = shape if len(shape) > 1 else point.shape

    def flattened(at: FloatArray) -> RealArray:
        argument = (at.reshape(shape) if len(shape) > 1 else at).copy()
        return real_array(function(argument), "the function's value").flatten()

    value = finite_array(flattened(point), "the function's value at the estimate")
    if jacobian is None:
        spreads = geometry.deviations.reshape(-1, geometry.p).max(axis=0, initial=0)
        slopes = derivatives(flattened, point, spreads)
    else:
        slopes = finite_array(jacobian(point.reshape(shape).copy()), "the Jacobian")
        if slopes.size != value.size * geometry.p or (
            len(shape) == 1 and slopes.ndim == 2 and len(slopes) != value.size
        ):
            wanted = (value.size, geometry.p)
            raise ValueError(f"the Jacobian must have shape {wanted}, but has shape {slopes.shape}")
    law = object.__new__(Gaussian)._place(geometry.centered)
    return law.transform(slopes.reshape(value.size, geometry.p), value, names=names)
