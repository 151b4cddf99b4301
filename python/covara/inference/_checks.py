"""Data on which a statistic is undefined: refusing it by group and column, or giving NaN.

For ``on_error="nan"`` a test passes its samples through `tolerate`. The `Spread` of such samples
then gives NaN for each singular data set of a stack, and the calibrations pass NaN on.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import compress, product
from typing import NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError
from .._inputs._arguments import EPS, FloatArray, RealArray, at_index
from .._inputs._names import Names, column_label
from .._inputs._parameters import batch_shape
from .._inputs._points import read_matrix
from .._inputs._variables import Grouping, Variables
from .._samples import Data, NanPolicy, read_groups
from .._samples._rounding import least_rtol
from ..linalg._options import OnError, gives_nan

#: For each data set of a stack, or for all.
Mask: TypeAlias = NDArray[np.bool_] | np.bool_ | bool


def require_rows(data: Data, needed: int, variables: int | None = None) -> None:
    """Refuse a sample with fewer than the `needed` rows."""
    if data.n < needed:
        omitted = f" after omitting {data.omitted}" if data.omitted else ""
        raise ValueError(
            f"{data.argument} has too few rows: {data.n}{omitted}, but this test needs at least "
            f"{needed} for {counted(variables or data.p, 'variable')}"
        )


def require_pooled_rows(groups: Sequence[Data], p: int, spare: int = 0) -> int:
    """The degrees of freedom within the groups: enough for `p` variables, and some to `spare`."""
    rows, needed = sum(group.n for group in groups), p + len(groups) + spare
    if len(groups) == 1:
        require_rows(groups[0], needed, p)
    elif rows < needed:
        raise ValueError(
            f"the groups have too few rows: {rows} in all, but this test needs at least "
            f"{needed} for {counted(p, 'variable')} and {len(groups)} groups"
        )
    return rows - len(groups)


def counted(count: int, noun: str) -> str:
    """Such as ``1 row`` or ``2,000 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def several_groups(
    samples: Sequence[object], by: Grouping, nan_policy: NanPolicy, columns: Variables | None
) -> list[Data]:
    """Two or more samples of the same variables."""
    groups = read_groups(samples, by, nan_policy, columns) if samples else []
    if len(groups) < 2:
        found = f"by gives only {groups[0].argument}" if by is not None and groups else None
        raise ValueError(
            "the test needs at least two groups, but "
            + (found or f"got {len(groups)}; pass each as its own argument, or split one with by=")
        )
    if any(group.batch_shape for group in groups):
        batch_shape(**{group.argument: group.batch_shape for group in groups})
    return groups


def tolerate(samples: list[Data], on_error: OnError) -> list[Data]:
    """The samples, marked with `on_error`.

    For "nan", a data set that is not finite in any sample becomes zeros in all, and so singular.
    """
    if not gives_nan(on_error):
        return samples
    failed = not_finite(samples)
    return [sample.tolerating(failed) for sample in samples]


def not_finite(samples: Sequence[Data]) -> NDArray[np.bool_]:
    """Which data sets have a NaN or an infinity in any of the samples."""
    return reduce(np.logical_or, map(Data.not_finite, samples))


def blank(values: FloatArray, failed: Mask, axes: int = 0) -> FloatArray:
    """`values` with NaN for the `failed` data sets. Each data set has that many `axes`."""
    return np.where(np.asarray(failed)[..., *[None] * axes], np.nan, values)[()]


def defined(statistics: FloatArray) -> list[tuple[int, ...]]:
    """The index of each data set that has a statistic."""
    indices = product(*map(range, statistics.shape))
    return list(compress(indices, ~np.isnan(statistics).ravel()))


def where_tested(estimate: FloatArray, statistic: FloatArray, sample: Data) -> FloatArray:
    """The estimate, with NaN for the data sets that have no statistic."""
    if sample.on_error == "raise" or not (failed := np.isnan(statistic)).any():
        return estimate
    return blank(estimate, failed, 1)


@dataclass(slots=True)
class Spread:
    """A covariance from data, and what it takes to say why it is singular."""

    cov: FloatArray
    rtol: float
    names: Names
    #: Where it comes from, such as ``x`` or ``every group``.
    source: str
    #: Its variables as combinations of the named ones, if they are not the same.
    basis: FloatArray | None = None
    on_error: OnError = "raise"

    def apply(self, function: Callable[..., FloatArray], *others: object) -> FloatArray:
        """``function(cov, *others, rtol=rtol)``, whose result has the batch axes of `cov`.

        A singular matrix is refused by column, or gives NaN.
        """
        try:
            return function(self.cov, *others, rtol=self.rtol)
        except NotPositiveDefiniteError as error:
            index = error.index
        if self.on_error == "raise":
            self.refuse(index)
        regular, failed = self.regular()
        values = regular.apply(function, *others)
        return blank(values, failed, np.ndim(values) - failed.ndim)

    def regular(self) -> tuple[Spread, NDArray[np.bool_]]:
        """The same with the identity in place of each singular matrix, and where those are."""
        failed = np.asarray(np.isnan(linalg.logdet(self.cov, on_error="nan", rtol=self.rtol)))
        cov = self.cov.copy()
        cov[failed] = np.eye(cov.shape[-1])
        return replace(self, cov=cov, on_error="raise"), failed

    def squared_distance(self, gap: FloatArray) -> FloatArray:
        """gapᵀ cov⁻¹ gap, for an array that needs no checks."""
        options = self.on_error == "nan", self.rtol
        try:
            return _core.linalg.squared_mahalanobis(self.cov, gap, options, None)[()]
        except NotPositiveDefiniteError as error:
            index = error.index
        self.refuse(index)

    def refuse(self, index: tuple[int, ...], constant: int | None = None) -> NoReturn:
        """Name the columns that make matrix `index` singular."""
        cov = self.cov[index]
        deviations = np.sqrt(np.maximum(np.diagonal(cov), 0))
        if constant is None and not deviations.all():
            constant = int(deviations.argmin())
        if constant is None:
            weights = linalg.eigh(cov / deviations / deviations[:, None])[1][:, 0]
        else:
            weights = np.eye(1, len(cov), constant)[0]
        if self.basis is not None:
            weights = weights / np.where(deviations > 0, deviations, 1) @ self.basis
        *others, last = np.flatnonzero(np.abs(weights) > 1e-5 * np.abs(weights).max()).tolist()
        fault = "is constant, with zero variance"
        if others:
            listed = ", ".join(column_label(self.names, other) for other in others[:8])
            fault = f"is collinear with {listed}{' and others' * (len(others) > 8)}"
        raise NotPositiveDefiniteError(
            f"{column_label(self.names, last)} of {self.source}{at_index(index)} {fault}, so the "
            "covariance is singular; drop the column",
            index,
        )


def spread_of(data: Data, labels: Names = None) -> Spread:
    """The unbiased covariance of a sample with more rows than variables."""
    require_rows(data, data.p + 1)
    moments, names = data.moments, labels or data.names
    return Spread(moments.cov, moments.rtol, names, data.argument, on_error=data.on_error)


def combined(groups: Sequence[Data], weights: Sequence[float]) -> Spread:
    """A weighted sum of the groups' covariances."""
    used = [(g.moments, weight) for g, weight in zip(groups, weights, strict=True) if weight]
    cov = reduce(np.add, [moments.cov * weight for moments, weight in used])
    rtol = max([moments.rtol for moments, _ in used])
    return Spread(cov, rtol, groups[0].names, "every group", on_error=groups[0].on_error)


def pooled(groups: Sequence[Data]) -> tuple[Spread, int, FloatArray]:
    """The covariance within the groups, its df, and each later group's mean less the first's."""
    first, p = groups[0], groups[0].p
    df = require_pooled_rows(groups, p)
    if all(g.has_rows and g.epsilon == EPS and g.batch_shape == first.batch_shape for g in groups):
        later = [group.unchecked_rows for group in groups[1:]]
        (gaps, cov), regular = _core.inference.pooled_moments(first.unchecked_rows, later)
        if regular:
            rtol = least_rtol(p)
            return Spread(cov, rtol, first.names, "every group", on_error=first.on_error), df, gaps
    # The slower way handles Moments, unequal batch shapes and coarse dtypes, and names any fault.
    each = np.broadcast_arrays(*(group.moments.mean_minus(first.moments) for group in groups[1:]))
    return combined(groups, [(group.n - 1) / df for group in groups]), df, np.stack(each, axis=-2)


def stacked_rows(arrays: Sequence[RealArray]) -> FloatArray:
    """A new array of the rows of all, one below the other. Their batch axes broadcast."""
    batch = np.broadcast_shapes(*(rows.shape[:-2] for rows in arrays))
    parts = [np.broadcast_to(rows, batch + rows.shape[-2:]) for rows in arrays]
    return np.concatenate(parts, axis=-2, dtype=np.float64)


def known_covariance(cov: ArrayLike, data: Data) -> RealArray:
    """A covariance that the caller states for the variables of `data`, in their order."""
    matrix = read_matrix(cov, data.names)[0]
    if matrix.shape[-1] != data.p:
        raise ValueError(
            f"cov must have shape (..., {data.p}, {data.p}) to match {data.argument}, "
            f"but has shape {np.shape(cov)}"
        )
    return matrix
