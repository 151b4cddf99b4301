"""Tests of one mean, and of the difference between two."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from ... import _core, linalg, nulls
from ..._inputs._arguments import RealArray
from ..._inputs._frames import as_frame
from ..._inputs._names import Names
from ..._inputs._parameters import batch_shape, symmetric_copy
from ..._inputs._points import read_points
from ..._inputs._random import Rng
from ..._inputs._variables import Grouping, Variables
from ..._samples import Data, DataLike, NanPolicy, read, read_groups
from ..._samples._data import rows_side_by_side
from ..._samples._rows import Rows
from ...linalg._options import OnError, gives_nan
from .._calibration import Plan, gaussian, law_of, plan
from .._checks import (
    Spread,
    blank,
    known_covariance,
    not_finite,
    pooled,
    spread_of,
    tolerate,
    where_tested,
)
from .._regions import MeanTestResult
from .._result import abridged
from ._permuted import rearranged
from ._unequal import behrens_fisher


def mean_test(
    x: DataLike,
    mean: ArrayLike = 0,
    *,
    cov: ArrayLike | None = None,
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> MeanTestResult:
    """Test that the mean is `mean`, by Hotelling's T² = n dᵀ S⁻¹ d.

    Parameters
    ----------
    x : data
        More rows than variables, unless `cov` is given. See `max_mean_test` for fewer.
    mean : float or array_like, shape (..., p)
        A pandas series or a mapping is matched by name.
    cov : array_like, shape (..., p, p), optional
        The covariance of one row, if it is known. The statistic is then χ².
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. ``method="permutation"`` flips the signs of the rows less `mean`,
        which is exact for rows that are symmetric about it.

    Returns
    -------
    MeanTestResult
        The statistic and p-value, with the estimate, its region and simultaneous intervals.

    See Also
    --------
    two_sample_mean_test : Two samples, or paired rows.
    max_mean_test : More variables than rows.

    Examples
    --------
    >>> result = mean_test([[1, 2], [2, 1], [3, 5], [4, 3], [2, 4]], mean=[2, 2])
    >>> print(result.statistic.round(3), result.pvalue.round(3))
    2.047 0.538
    """
    wanted, data = plan(method, draws, rng, permutes=True), read(x, "x", nan_policy, columns)
    point, hypothesis = hypothesized_mean(mean, data)
    return _hotelling("one-sample", hypothesis, [data], point, cov, wanted, on_error)


def hypothesized_mean(mean: ArrayLike, data: Data) -> tuple[RealArray | None, str]:
    """The mean under the null hypothesis, or None for 0, and that hypothesis in words."""
    if type(mean) is int and mean == 0:
        return None, "the mean is 0"
    point = read_points(mean, data.p, data.names, "mean", scalar=True)
    if point.ndim > 1 and len(point) > 1 and as_frame(mean, "mean"):
        raise ValueError(
            f"mean must be one point, but is a frame or a column of {len(point)} rows; compare two "
            "samples with two_sample_mean_test(x, y), or pass an array to test several means"
        )
    batch_shape(x=data.batch_shape, mean=point.shape[:-1])
    shown = point.ndim == 1 and data.p <= 8
    return point, f"the mean is {point.tolist() if shown else 'the one given'}"


def two_sample_mean_test(
    x: DataLike,
    y: DataLike | None = None,
    *,
    by: Grouping = None,
    cov: ArrayLike | None = None,
    equal_cov: bool = False,
    paired: bool = False,
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> MeanTestResult:
    """Test that two samples have the same mean. Estimates are of the first less the second.

    By default the covariances may differ. No exact law is known then: the p-value is Krishnamoorthy
    and Yu's approximation, which is Welch's test for one variable, or with ``method="simulation"``
    a parametric bootstrap.

    Parameters
    ----------
    x, y : data
    by : column names or positions, or an array of labels, optional
        Splits `x` into two groups, in the order of their labels, in place of `y`.
    cov : array_like, shape (..., p, p), optional
        The known covariance of one row of either sample; if `paired`, of one difference.
    equal_cov : bool
        Whether to pool the covariances, for Hotelling's exact test.
    paired : bool
        Whether row i of `x` and of `y` belong together. Frames are matched by name, or by position
        if they share no name.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. ``method="permutation"`` permutes the rows between the samples, or
        if `paired` flips the differences' signs. By default each permutation is studentized by
        its own two covariances, so the test also holds in large samples if those differ.

    Returns
    -------
    MeanTestResult
        The statistic and p-value, with the difference, its region and simultaneous intervals.

    See Also
    --------
    manova : More than two groups.

    Examples
    --------
    >>> x, y = [[1, 2], [2, 1], [3, 5], [4, 3]], [[5, 2], [7, 3], [6, 1], [9, 4], [7, 2]]
    >>> print(two_sample_mean_test(x, y, equal_cov=True).pvalue.round(4))
    0.0035
    """
    wanted = plan(method, draws, rng, permutes=True)
    if (y is None) == (by is None):
        raise TypeError("pass either a second sample y, or by= to split x in two")
    if paired:
        if by is not None:
            raise TypeError("by does not say which rows are paired; pass x and y, row for row")
        data = _differences(x, y, nan_policy, columns, on_error, varying=cov is None)
        hypothesis = "the mean of the paired differences is 0"
        return _hotelling("paired", hypothesis, [data], None, cov, wanted, on_error)

    groups = two_groups([x] if y is None else [x, y], by, nan_policy, columns)
    first, second = groups
    if by is None:
        first.key, second.key = "x", "y"
    if first.batch_shape != second.batch_shape:
        batch_shape(x=first.batch_shape, y=second.batch_shape)
    hypothesis = "the two groups have the same mean"
    if cov is None and not equal_cov:
        return behrens_fisher(hypothesis, tolerate(groups, on_error), wanted)
    hypothesis += ", given that they have the same covariance" * (cov is None)
    return _hotelling("two-sample", hypothesis, groups, None, cov, wanted, on_error)


def two_groups(
    samples: Sequence[object], by: Grouping, nan_policy: NanPolicy, columns: Variables | None
) -> list[Data]:
    """The samples x and y, or the two groups into which `by` splits x."""
    groups = read_groups(samples, by, nan_policy, columns, ("x", "y"))
    if len(groups) != 2:
        raise ValueError(
            f"by must give two groups, but gives {len(groups)}: "
            f"{abridged([repr(group.key) for group in groups])}; manova compares more"
        )
    return groups


def _differences(
    x: object,
    y: object,
    nan_policy: NanPolicy,
    columns: Variables | None,
    on_error: OnError,
    varying: bool,
) -> Data:
    first, second, omitted = rows_side_by_side(x, y, nan_policy, columns)
    names = first.names or second.names
    if names or first.values.shape != second.values.shape:
        names, second = _matched(first, second)
    epsilon = max(first.epsilon, second.epsilon)
    values, finite, constant = _core.inference.differences(first.values, second.values, epsilon)
    data = Data(Rows(values, names, "x - y", epsilon), "x - y", omitted)
    if gives_nan(on_error):
        if varying and (constant or not finite):
            # The kernel stops at the first difference that varies by no more than rounding.
            sizes = np.maximum(np.abs(first.values), np.abs(second.values)).max(axis=-2)
            with np.errstate(invalid="ignore"):
                values[(np.ptp(values, axis=-2) <= 4 * epsilon * sizes).any(axis=-1)] = 0
        return data
    if not finite:
        first.require_finite()
        second.require_finite()
    if constant and varying and data.n > 1:
        index = tuple(map(int, np.unravel_index(constant[0], data.batch_shape)))
        Spread(data.moments.cov, 0.0, names, "x - y").refuse(index, constant[1])
    return data


def _matched(first: Rows, second: Rows) -> tuple[Names, Rows]:
    """The names of the differences, and `second` with its variables in their order."""
    names, others, p = first.names, second.names, first.values.shape[-1]
    if names and others and p == len(others) and set(names).isdisjoint(others):
        names = tuple(f"{a} - {b}" for a, b in zip(names, others, strict=True))
    else:
        names = names or others
        second = Data(second, "y").aligned(names, p)._rows()
    batch_shape(x=first.values.shape[:-2], y=second.values.shape[:-2])
    return names, second


def _hotelling(
    design: str,
    hypothesis: str,
    given: list[Data],
    point: RealArray | None,
    cov: ArrayLike | None,
    wanted: Plan,
    on_error: OnError,
) -> MeanTestResult:
    """T² of one sample's mean against `point`, or of two means. With a known `cov` it is χ²."""
    first, *second = samples = tolerate(given, on_error)
    weight = 1 / first.n + (1 / second[0].n if second else 0)
    if cov is None and second:
        spread, df, gaps = pooled(samples)
        estimate = -gaps[..., 0, :]
    else:
        if cov is None:
            spread, df = spread_of(first), first.n - 1
        estimate = first.moments.mean_minus(second[0].moments) if second else first.moments.mean
    gap = estimate if point is None else first.moments.mean_minus(point)
    if cov is None:
        statistic, shape = spread.squared_distance(gap) / weight, spread.cov
        title, symbol = f"Hotelling's {design} test", "T2"
        law = law_of(nulls.HotellingT2, first.p, df)
    else:
        stated = known_covariance(cov, first)
        batch_shape(x=gap.shape[:-1], cov=stated.shape[:-2])
        gap = blank(gap, not_finite(given), 1) if first.on_error == "nan" else gap
        statistic = linalg.squared_mahalanobis(stated, gap, on_error=first.on_error) / weight
        title, symbol = f"{design.capitalize()} test of the mean, with known covariance", "chi2"
        shape, law = symmetric_copy(stated), law_of(nulls.ChiSquare, first.p)
    calibration = (
        rearranged(statistic, symbol if cov is None else shape, samples, wanted, point)
        if wanted.method == "permutation"
        else gaussian(law, statistic, wanted)
    )
    mean = where_tested(estimate, statistic, first)
    return MeanTestResult(
        title, hypothesis, symbol, samples, calibration, estimate=mean, _cov=shape, _weight=weight
    )
