"""Mauchly's test."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike

from ... import _core, nulls
from ..._immutable import read_only
from ..._inputs._arguments import FloatArray, choice, epsilon_of, first_index
from ..._inputs._points import read_points
from ..._inputs._random import Rng
from ..._inputs._variables import Grouping, Variables
from ..._samples import Data, Moments, NanPolicy, read, read_groups
from ...linalg._options import OnError
from .._calibration import law_of, plan
from .._checks import Spread, require_pooled_rows, require_rows, spread_of, tolerate
from ._parts import in_parts
from ._screen import residuals, sample_of
from ._tails import Assume, CovarianceResult, calibrate

# Contrasts that keep less than this share of the variance are taken of the rows themselves.
_LEAST_SHARE = 1e-4
MAUCHLY = "Mauchly's test of sphericity"


def sphericity_test(
    x: ArrayLike | Moments,
    *,
    by: Grouping = None,
    contrasts: str | ArrayLike | None = None,
    assume: Assume = "auto",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CovarianceResult:
    """Test that the covariance is a multiple of the identity, by Mauchly's W.

    ``.ratio`` is W = det S / (tr S / p)^p, and ``.statistic`` is -log W. One variable, or one
    contrast, is always spherical and gets the p-value 1.

    Parameters
    ----------
    x : data
        More rows than variables, or than contrasts.
    by : column names or positions, or an array of labels, optional
        Test the covariance pooled within these groups, as a design with factors between subjects
        needs. Each group after the first takes one more row.
    contrasts : "repeated" or array_like of shape (k, p), optional
        Test these combinations of the variables, once they are made orthonormal. "repeated" spans
        all their differences, as repeated-measures ANOVA needs.
    assume : {"auto", "gaussian", "elliptical"}
        As in `covariance_test`.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. Resampling makes at most 4,999 draws, unless `draws` is given.

    Returns
    -------
    TestResult
        With ``.kurtosis``, and ``.assumed_gaussian`` for whether the Gaussian law was used.

    Examples
    --------
    >>> x = [[1, 2, 4], [2, 2, 7], [3, 5, 5], [4, 4, 9], [2, 4, 3], [5, 6, 6]]
    >>> result = sphericity_test(x, contrasts="repeated")
    >>> print(result.ratio.round(4), result.pvalue.round(4))
    0.071 0.005
    """
    wanted = plan(method, draws, rng)
    if by is None:
        groups = tolerate([read(x, "x", nan_policy, columns)], on_error)
    else:
        groups = tolerate(read_groups([x], by, nan_policy, columns), on_error)
    data = groups[0]
    basis = None if contrasts is None else _orthonormal(contrasts, data)
    subject = "" if basis is None else " of the orthonormal contrasts"
    hypothesis = f"the covariance matrix{subject} is a multiple of the identity"
    if isinstance(contrasts, str):
        hypothesis = "all differences between the variables have the same variance"
    p = data.p if basis is None else len(basis)
    if len(groups) == 1:
        statistic, df = in_parts(partial(_mauchly, basis), data.p**2, data), data.n - 1
    else:
        df = require_pooled_rows(groups, p)
        statistic = _mauchly(basis, _within(groups))
        hypothesis += " within the groups"
        data = sample_of(residuals([group.centered() for group in groups if group.n > 1]))
    law = law_of(nulls.Sphericity, p, df)
    calibration, tails = calibrate([data], law, statistic, wanted, assume, basis)
    return CovarianceResult(
        MAUCHLY, hypothesis, "-log W", groups, calibration, _tails=tails, _ratio="W"
    )


def _within(groups: Sequence[Data]) -> Data:
    """The groups moved to one mean: their largest, so that the rows' rounding is judged alike."""
    means = np.abs([group.moments.mean for group in groups]).max(axis=0)[..., None, :]
    rows = np.concatenate([group.centered() for group in groups], axis=-2) + means
    within = Data(groups[0]._rows()._replace(values=rows, argument="every group"), "every group")
    within.on_error = groups[0].on_error
    return within


def _mauchly(basis: FloatArray | None, data: Data) -> FloatArray:
    spread = spread_of(data) if basis is None else _contrast_spread(data, basis)
    return spread.apply(_core.inference.sphericity)


def _orthonormal(contrasts: str | ArrayLike, data: Data) -> FloatArray:
    """Orthonormal rows with the span of the contrasts."""
    if isinstance(contrasts, str):
        choice(contrasts, "contrasts", ("repeated",))
        if data.p < 2:
            raise ValueError('contrasts="repeated" needs at least two variables')
        return helmert(data.p)
    given = np.atleast_2d(read_points(contrasts, data.p, data.names, "contrasts"))
    if given.ndim > 2 or not given.any():
        raise ValueError(f"contrasts must be a nonzero matrix of shape (k, {data.p})")
    rows = given[given.any(axis=1)].astype(np.float64)
    _, lengths, basis = np.linalg.svd(
        rows / np.abs(rows).max(axis=1, keepdims=True), full_matrices=False
    )
    epsilon = min(epsilon_of(given), 2.0**-23)
    return np.asarray(basis[lengths > 16 * data.p * epsilon * lengths[0]])


@lru_cache(maxsize=1)
def helmert(p: int) -> FloatArray:
    """Each variable against the mean of those before it."""
    count = np.arange(1.0, p)[:, None]
    rows: FloatArray = np.tri(p - 1, p) - count * np.eye(p - 1, p, 1)
    rows /= np.sqrt(count * (count + 1))
    return read_only(rows)


def _contrast_spread(data: Data, basis: FloatArray) -> Spread:
    require_rows(data, len(basis) + 1, len(basis))
    moments = data.moments
    # Rounding is relative to the variables, which can vary far more than their contrasts.
    reach = moments.cov.diagonal(0, -2, -1) @ np.square(basis.T)
    cov, noise = basis @ moments.cov @ basis.T, moments.rtol * reach
    if data.has_rows and (cov.diagonal(0, -2, -1) < _LEAST_SHARE * reach).any():
        cov = sample_of(data.centered() @ basis.T).moments.cov
        squares = data.p * reach + np.square(moments.mean) @ np.square(basis.T)
        noise = (2 * data.epsilon) ** 2 * squares
    variances = cov.diagonal(0, -2, -1)
    spread = Spread(cov, moments.rtol, data.names, data.argument, basis, data.on_error)
    lost = variances <= 2 * noise
    if lost.any() and data.on_error == "raise":
        *index, contrast = first_index(lost)
        spread.refuse(tuple(index), contrast)
    kept = np.asarray(~lost.any(axis=-1))
    spread.cov = cov if kept.all() else cov * kept[..., None, None]
    spread.rtol = float((noise[kept] / variances[kept]).max(initial=moments.rtol))
    return spread
