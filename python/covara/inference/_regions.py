"""Confidence regions for means, and the region in which a new row will fall."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, linalg, nulls
from .._errors import refuse_overflow, refusing_overflow
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, RealArray, any_of, probability
from .._inputs._names import Names, Tabular, to_frame
from .._inputs._parameters import batch_shape
from .._inputs._points import read_points
from .._inputs._types import DataFrame
from .._inputs._variables import Variables
from .._samples import DataLike, NanPolicy, read
from ..distributions._gaussian import Gaussian
from ..linalg._options import OnError
from ..simulation._result import Interval
from ._calibration import law_of
from ._checks import blank, spread_of, tolerate
from ._result import TestResult


class ConfidenceRegion(Immutable, Tabular):
    """An ellipsoid: the points d from its `center` with dᵀ `shape`⁻¹ d at most `squared_radius`."""

    center: FloatArray
    shape: FloatArray
    squared_radius: FloatArray
    names: Names

    def __init__(
        self, center: FloatArray, shape: FloatArray, squared_radius: FloatArray, names: Names
    ) -> None:
        if any_of(untested := np.isnan(center[..., 0])):
            shape = blank(shape, untested, 2)
        self._set(center=center, shape=shape, squared_radius=squared_radius[()], names=names)

    def contains(self, x: ArrayLike) -> NDArray[np.bool_]:
        """Whether each point, of shape ``(..., p)``, is inside."""
        points = read_points(x, self.center.shape[-1], self.names, scalar=True)
        if points.ndim > 1:
            batch_shape(x=points.shape[:-1], region=self.center.shape[:-1])
        gaps = points - self.center
        # A data set that was not tested has a center of NaN, and contains nothing.
        options = bool(np.isnan(self.center).any()), None
        distances = _core.linalg.squared_mahalanobis(self.shape, gaps, options, None)
        return distances[()] <= self.squared_radius

    @cached_property
    def _spectrum(self) -> tuple[FloatArray, FloatArray]:
        untested = np.isnan(self.shape[..., 0, 0])
        values, vectors = Gaussian(cov=np.nan_to_num(self.shape)).karhunen_loeve
        return blank(values, untested, 1), read_only(blank(vectors, untested, 2))

    @property
    def axes(self) -> FloatArray:
        """The directions of the axes, in columns, longest first."""
        return self._spectrum[1]

    @cached_property
    def half_axes(self) -> FloatArray:
        """Half of each axis's length."""
        squares: FloatArray = self._spectrum[0] * self.squared_radius[..., None]
        return read_only(np.where(np.isnan(self.center), np.nan, np.sqrt(squares)))

    def to_frame(self) -> DataFrame:
        """A pandas frame of each variable's `center`, and its least and greatest value inside."""
        reach = np.sqrt(self.shape.diagonal(0, -2, -1) * self.squared_radius[..., None])
        columns = {"center": self.center, "low": self.center - reach, "high": self.center + reach}
        return to_frame(columns, self.names)

    def __repr__(self) -> str:
        return f"{type(self).__name__}(center={self.center}, squared_radius={self.squared_radius})"


@refusing_overflow
def _combined(weights: RealArray, center: FloatArray, shape: FloatArray) -> list[FloatArray]:
    """The centers and variances of the combinations in the rows of `weights`."""
    return [center @ weights.T, np.vecdot(weights @ shape, weights)]


class MeanTestResult(TestResult):
    """A `TestResult` with the values that the test would not reject.

    Attributes
    ----------
    estimate : ndarray, shape (..., p)
        The mean, or the first sample's mean less the second's.

    Examples
    --------
    >>> import covara
    >>> result = covara.mean_test(covara.Moments(25, mean=[1, 0], cov=[[4, 0], [0, 1]]))
    >>> low, high = result.intervals(0.95)
    >>> low.round(2), high.round(2)
    (array([-0.07, -0.53]), array([2.07, 0.53]))
    >>> result.confidence_region(0.95).contains([[0, 0], [0, 0.5]])
    array([ True, False])
    """

    estimate: FloatArray
    #: The estimate's covariance is this matrix times this number.
    _cov: FloatArray
    _weight: float

    @cached_property
    def _critical_values(self) -> dict[float, FloatArray]:
        """Those found so far, by level. Each may take a simulation."""
        return {}

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        """The region holds the points whose squared distance in this shape is within the bound."""
        level = probability(level, "level")
        if level not in self._critical_values:
            self._critical_values[level] = self._calibration.critical_value(1 - level)
        return self._cov, np.asarray(self._weight * self._critical_values[level])

    def confidence_region(self, level: float = 0.95) -> Any:
        """The ellipsoid that covers the true value with probability `level`."""
        return ConfidenceRegion(self.estimate, *self._shape_and_bound(level), self.names)

    def intervals(self, level: float = 0.95, combinations: ArrayLike | None = None) -> Interval:
        """Intervals for the variables, which all hold at once with probability `level` or more.

        They are projections of the `confidence_region`, so the guarantee extends to any linear
        `combinations` of the variables, of shape ``(m, p)``, even ones chosen after the fact.
        """
        (shape, bound), center = self._shape_and_bound(level), self.estimate
        if combinations is None:
            variances = shape.diagonal(0, -2, -1)
        else:
            weights = np.atleast_2d(read_points(combinations, self.p, self.names, "combinations"))
            if weights.ndim > 2:
                raise ValueError(f"combinations must have shape (m, p), not {weights.shape}")
            center, variances = _combined(weights, center, shape)
        ends, in_range = _core.inference.intervals(center, variances, bound)
        # The NaN of a data set that was not tested is no overflow.
        return Interval(*ends) if in_range or not np.isinf(ends).any() else refuse_overflow()

    def to_frame(self, level: float = 0.95) -> DataFrame:
        """A pandas frame of each variable's estimate and interval; for a stack, of the p-values."""
        if self._stack:
            return super().to_frame()
        low, high = self.intervals(level)
        columns = {"estimate": self.estimate.ravel(), "low": low.ravel(), "high": high.ravel()}
        return to_frame(columns, self._row_labels())

    def _row_labels(self) -> Sequence[Hashable] | None:
        return self.names


class PredictionRegion(ConfidenceRegion):
    """The ellipsoid for one new row, about a sample's mean and in the shape of its covariance."""


def prediction_region(
    x: DataLike,
    level: float = 0.95,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> PredictionRegion:
    """The ellipsoid that holds one new row from the same Gaussian law with probability `level`.

    It allows for the error in the sample's mean and covariance S: the new row's squared distance
    dᵀ S⁻¹ d from the mean is (1 + 1/n) times Hotelling's T² with n - 1 degrees of freedom
    (Chew, 1966). The probability is over the sample and the new row together.

    Parameters
    ----------
    x : data
        More rows than variables.
    level : float
    columns, nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    PredictionRegion
        With ``contains(points)``, ``center``, ``shape``, ``squared_radius``, ``axes`` and
        ``half_axes``.

    See Also
    --------
    covara.Gaussian.ellipsoid : The same for a law that is known.
    mean_test : Its result has the confidence region for the mean.

    Examples
    --------
    >>> import covara
    >>> region = covara.prediction_region(covara.Moments(20, mean=[0, 0], cov=[[1, 0], [0, 4]]))
    >>> print(region.squared_radius.round(2), region.contains([[2.7, 0], [0, 6]]))
    7.88 [ True False]
    """
    level = probability(level, "level")
    (data,) = tolerate([read(x, "x", nan_policy, columns)], on_error)
    spread = spread_of(data)
    # A singular covariance is refused here, by name, and not at the first call of `contains`.
    failed = np.isnan(spread.apply(linalg.logdet))
    squared_radius = (1 + 1 / data.n) * law_of(nulls.HotellingT2, data.p, data.n - 1).ppf(level)
    center = blank(data.moments.mean, failed, 1)
    return PredictionRegion(center, spread.cov, np.asarray(squared_radius), data.names)
