"""Refusing data on which a statistic is undefined, by group and column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NoReturn

import numpy as np

from .. import _core, linalg
from .._errors import NotPositiveDefiniteError
from .._inputs._arguments import EPS, FloatArray, at_index
from .._inputs._names import Names, column_label
from .._inputs._parameters import batch_shape, default_rtol
from .._inputs._variables import Variables
from .._samples import Data, NanPolicy, read_groups


def require_rows(data: Data, needed: int, variables: int | None = None) -> None:
    """Refuse a sample with fewer than the `needed` rows."""
    if data.n < needed:
        omitted = f" after omitting {data.omitted}" if data.omitted else ""
        raise ValueError(
            f"{data.argument} has too few rows: {data.n}{omitted}, but this test needs at least "
            f"{needed} for {counted(variables or data.p, 'variable')}"
        )


def counted(count: int, noun: str) -> str:
    """Such as ``1 row`` or ``2,000 rows``."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def several_groups(
    samples: Sequence[Any], by: Any, nan_policy: NanPolicy, columns: Variables | None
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

    def apply(self, function: Callable[..., FloatArray], *others: object) -> FloatArray:
        """``function(cov, *others, rtol=rtol)``, with a singular matrix explained by column."""
        try:
            return function(self.cov, *others, rtol=self.rtol)
        except NotPositiveDefiniteError as error:
            index = error.index
        self.refuse(index)

    def squared_distance(self, gap: FloatArray) -> FloatArray:
        """gapᵀ cov⁻¹ gap, for an array that needs no checks."""
        try:
            return _core.linalg.squared_mahalanobis(self.cov, gap, (False, self.rtol), None)[()]
        except NotPositiveDefiniteError as error:
            index = error.index
        self.refuse(index)

    def refuse(self, index: tuple[int, ...], constant: int | None = None) -> NoReturn:
        """Name the columns that make matrix `index` singular."""
        cov = self.cov[index]
        deviations = np.sqrt(np.maximum(np.diagonal(cov), 0))
        if constant is None and deviations.all():
            weights = linalg.eigh(cov / deviations / deviations[:, None])[1][:, 0]
        else:
            weights = np.eye(
                1, len(cov), int(deviations.argmin()) if constant is None else constant
            )[0]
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
    if data.n <= data.p:
        require_rows(data, data.p + 1)
    cov, rtol = data.cov_and_rtol()
    return Spread(cov, rtol, labels or data.names, data.argument)


def combined(groups: Sequence[Data], weights: Sequence[float]) -> Spread:
    """A weighted sum of the groups' covariances."""
    terms = [
        (*g.cov_and_rtol(), weight) for g, weight in zip(groups, weights, strict=True) if weight
    ]
    total = reduce(np.add, (cov * weight for cov, _, weight in terms))
    rtol = max(rtol for _, rtol, _ in terms)
    return Spread(total, rtol, groups[0].names, "every group")


def pooled(groups: Sequence[Data]) -> tuple[Spread, int, FloatArray]:
    """The covariance within the groups, its df, and each later group's mean less the first's."""
    first, rows = groups[0], sum(group.n for group in groups)
    p, df = first.p, rows - len(groups)
    if df < p:
        raise ValueError(
            f"the groups have too few rows: {rows} in all, but this test needs at least "
            f"{p + len(groups)} for {counted(p, 'variable')} and {len(groups)} groups"
        )
    if all(g.has_rows and g.epsilon == EPS and g.batch_shape == first.batch_shape for g in groups):
        later = [group.unchecked_rows for group in groups[1:]]
        (gaps, cov), regular = _core.inference.pooled_moments(first.unchecked_rows, later)
        if regular:
            return Spread(cov, default_rtol(p, EPS), first.names, "every group"), df, gaps
    # The slower way handles Moments, unequal batch shapes and coarse dtypes, and names any fault.
    each = np.broadcast_arrays(*(group.moments.mean_minus(first.moments) for group in groups[1:]))
    return combined(groups, [(group.n - 1) / df for group in groups]), df, np.stack(each, axis=-2)
