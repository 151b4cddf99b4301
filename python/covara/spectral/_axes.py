"""The principal axes of a sample, from its covariance or its rows, whichever is quicker."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .. import _core, linalg
from .._inputs._arguments import FloatArray, any_of, at_index, first_index
from .._inputs._names import first_column
from .._samples import Data
from .._samples._rounding import require_ordinary, zero_constant_variances

# With so few variables, the covariance is the quickest route whatever the number of rows.
_FEW_ALONE, _FEW_IN_STACKS = 24, 32
# From here on, iterating for a few components can be quicker than forming the covariance.
_MANY_VARIABLES = 512


class Centering(NamedTuple):
    """Each variable's mean, the rounding error of that mean, and its unbiased variance."""

    mean: FloatArray | None
    remainder: FloatArray | None
    variances: FloatArray

    def known_mean(self) -> FloatArray:
        """The mean, which is refused if it is not known."""
        if self.mean is None:
            raise ValueError("this needs the mean, which the Moments lacked; give them mean=")
        return self.mean


class Axes(NamedTuple):
    """Leading eigenpairs of the unbiased covariance or the correlation, and its trace."""

    values: FloatArray
    vectors: FloatArray
    total: FloatArray
    centering: Centering


def component_count(data: Data) -> int:
    """How many components can have any variance."""
    if data.n < 2:
        omitted = f" after omitting {data.omitted}" if data.omitted else ""
        raise ValueError(f"components need at least 2 rows, but x has 1{omitted}")
    return min(data.p, data.n - 1)


def principal_axes(data: Data, k: int, standardize: bool) -> Axes:
    """The first `k` components of each sample."""
    wide = data.p > data.n and data.p > (_FEW_IN_STACKS if data.batch_shape else _FEW_ALONE)
    if data.has_rows and (wide or data.p >= max(_MANY_VARIABLES, 16 * k)):
        return _from_rows(data, k, standardize, wide)
    moments = data.moments
    matrices = moments.cov
    centering = Centering(moments._mean, moments._remainder, matrices.diagonal(0, -2, -1).copy())
    total = _total(data, centering.variances, standardize)
    if standardize:
        matrices = linalg.correlation(matrices, rtol=moments.rtol)
    if data.has_rows:
        rows = data.unchecked_rows, *centering, standardize, data.epsilon
        values, vectors = _core.components.axes_of_matrices(matrices, k, rows, 0.0)
    else:
        values, vectors = _core.components.axes_of_matrices(matrices, k, None, moments.rtol)
    return Axes(values if k == data.p else values[..., :k], vectors, total, centering)


def _from_rows(data: Data, k: int, standardize: bool, wide: bool) -> Axes:
    centering = Centering(*_core.components.column_moments(data.unchecked_rows))
    require_ordinary(data._rows(), centering.variances)
    zero_constant_variances(data._rows(), centering.known_mean(), centering.variances)
    total = _total(data, centering.variances, standardize)
    rows = data.unchecked_rows, *centering, standardize, data.epsilon
    shares, vectors = _core.components.axes_of_rows(rows, k, wide)
    return Axes(shares * total[..., None], vectors.mT, total, centering)


def _total(data: Data, variances: FloatArray, standardize: bool) -> FloatArray:
    if standardize:
        if not variances.all():
            column = first_column(variances == 0, data.names, data.argument)
            raise ValueError(f"{column} is constant, so it cannot be standardized; drop it")
        return np.zeros(data.batch_shape) + data.p
    total: FloatArray = np.einsum("...j->...", variances)
    if any_of(unusable := (total <= 0) | (total >= 1e300)):
        index = first_index(unusable)
        fault = "is beyond the range of float64; rescale it" if total[index] else "is zero"
        raise ValueError(f"the total variance of {data.argument}{at_index(index)} {fault}")
    return total
