"""The region in which a new row will fall."""

from __future__ import annotations

import numpy as np

from .. import linalg, nulls
from .._inputs._arguments import probability
from .._inputs._variables import Variables
from .._samples import DataLike, NanPolicy, read
from ..linalg._options import OnError
from ._calibration import law_of
from ._checks import blank, spread_of, tolerate
from ._regions import ConfidenceRegion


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
