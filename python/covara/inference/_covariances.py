"""Likelihood ratio tests of a stated covariance, of equal ones, and of independent blocks."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg, nulls
from .._inputs._arguments import FloatArray, RealArray
from .._inputs._names import Names
from .._inputs._parameters import batch_shape
from .._inputs._random import Rng
from .._inputs._variables import Grouping, Variables
from .._samples import Data, Moments, NanPolicy, read, with_columns
from ..linalg._options import OnError
from ._blocks import read_blocks
from ._calibration import law_of
from ._checks import blank, combined, several_groups, spread_of, tolerate
from ._means import known_covariance
from ._parts import in_parts
from ._tails import Assume, CovarianceResult, Options, Words, conclude


def covariance_test(
    x: ArrayLike | Moments,
    cov: ArrayLike,
    *,
    assume: Assume = "auto",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CovarianceResult:
    """Test that the covariance is `cov`, by (n - 1) (tr A - log det A - p), with A = cov⁻¹ S.

    Parameters
    ----------
    x : data
        More rows than variables.
    cov : array_like, shape (..., p, p)
        Positive definite. A frame is matched by name.
    assume : {"auto", "gaussian", "elliptical"}
        Heavy tails make the Gaussian test reject too often, at any n. "auto" keeps its exact
        p-value unless the rows' kurtosis or skewness speaks against it, and then resamples them.
        For up to 40 rows it also allows for a missed tail, if their spread is far below `cov`.
        `Moments`, and the methods "exact" and "approximation", make "auto" mean "gaussian".
        "elliptical" allows for the sample's kurtosis, in a large-sample approximation.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. Resampling makes at most 4,999 draws, unless `draws` is given.

    Returns
    -------
    TestResult
        With ``.kurtosis``, and ``.assumed_gaussian`` for whether the Gaussian law was used.

    Examples
    --------
    >>> from covara import Moments
    >>> print(covariance_test(Moments(20, cov=[[2, 1], [1, 1]]), np.eye(2)).pvalue.round(5))
    0.00039
    """
    options = Options(assume, method, draws, rng)
    [data] = tolerate([read(x, "x", nan_policy, columns)], on_error)
    stated = known_covariance(cov, data)
    if stated.ndim > 2:
        batch_shape(x=data.batch_shape, cov=stated.shape[:-2])
    function = partial(_divergence, stated)
    statistic = function(data) if stated.ndim > 2 else in_parts(function, data.p**2, data)
    title = "Likelihood ratio test of a covariance matrix"
    words = Words(title, "the covariance matrix is the one given", "statistic")
    law = law_of(nulls.KnownCovariance, data.p, data.n - 1)
    return conclude(words, [data], law, statistic, options, stated=stated)


def _divergence(stated: RealArray, data: Data) -> FloatArray:
    spread, failed = spread_of(data), None
    if data.on_error == "nan":
        spread, failed = spread.regular()
    try:
        values = _core.inference.divergence(spread.cov, stated, data.n - 1, spread.rtol)
        return values if failed is None else blank(values, failed)
    except ValueError as error:
        overflow = error
    # The kernel does not say which matrix is at fault.
    linalg.precision(stated)
    spread.apply(linalg.logdet)
    raise overflow


def equal_covariance_test(
    *groups: ArrayLike | Moments,
    by: Grouping = None,
    assume: Assume = "auto",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CovarianceResult:
    """Test that groups have the same covariance, by Box's M, uncorrected.

    Parameters
    ----------
    *groups : data
        Two or more samples, or one with `by`. Each group needs more rows than variables.
    by : column names or positions, or an array of labels, optional
        Several columns give a group for each combination that occurs.
    assume : {"auto", "gaussian", "elliptical"}
        As in `covariance_test`. "auto" permutes the centered rows among the groups, which are
        taken to have distributions of the same shape. ``method="permutation"`` always does.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. Resampling makes at most 4,999 draws, unless `draws` is given.

    Returns
    -------
    TestResult
        With ``.kurtosis``, and ``.assumed_gaussian`` for whether the Gaussian law was used.

    Examples
    --------
    >>> from covara import Moments
    >>> first, second = Moments(20, cov=[[2, 1], [1, 1]]), Moments(15, cov=np.eye(2))
    >>> print(equal_covariance_test(first, second).pvalue.round(4))
    0.0813
    """
    options = Options(assume, method, draws, rng, permutes=True)
    samples = tolerate(several_groups(groups, by, nan_policy, columns), on_error)
    # Moments are read where they lie, but those of rows should stay in the cache.
    each = sum(sample.p**2 for sample in samples if sample.has_rows)
    statistic = in_parts(_box_m, each, *samples)
    law = law_of(nulls.BoxM, samples[0].p, tuple([sample.n - 1 for sample in samples]))
    words = Words("Box's M test", f"the {len(samples)} groups have the same covariance matrix", "M")
    return conclude(words, samples, law, statistic, options)


def _box_m(*samples: Data) -> FloatArray:
    spreads, dfs = [spread_of(sample) for sample in samples], [s.n - 1.0 for s in samples]
    rtol = max(spread.rtol for spread in spreads)
    values = _core.inference.box_m([spread.cov for spread in spreads], dfs, rtol)
    if not np.isnan(values).any():
        return values
    # The kernel leaves out what is nearly singular or extremely scaled, and names no fault.
    own, total = [spread.apply(linalg.logdet) for spread in spreads], sum(dfs)
    common = combined(samples, [df / total for df in dfs]).apply(linalg.logdet)
    terms = (df * (common - logdet) for df, logdet in zip(dfs, own, strict=True))
    return np.where(np.isnan(values), np.maximum(sum(terms), 0.0), values)


def independence_test(
    x: ArrayLike | Moments,
    blocks: Iterable[Variables] | None = None,
    *,
    assume: Assume = "auto",
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CovarianceResult:
    """Test that blocks of variables are independent, by -log(det S / ∏ det S_kk).

    Parameters
    ----------
    x : data
        More rows than variables.
    blocks : sequence of blocks, optional
        Each block lists names or positions. Variables in no block are left out. By default each
        variable is a block, which is Bartlett's test that the correlation matrix is the identity.
    assume : {"auto", "gaussian", "elliptical"}
        As in `covariance_test`. "auto" permutes the blocks against each other, as
        ``method="permutation"`` always does. The test looks for correlation, and not for other
        kinds of dependence.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`. Resampling makes at most 4,999 draws, unless `draws` is given.

    Returns
    -------
    TestResult
        With ``.kurtosis``, and ``.assumed_gaussian`` for whether the Gaussian law was used.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(30, cov=[[2, 1, 0.5], [1, 1, 0], [0.5, 0, 1]], names=["a", "b", "c"])
    >>> print(independence_test(sample, [["a", "b"], ["c"]]).pvalue.round(4))
    0.0206
    """
    options = Options(assume, method, draws, rng, permutes=True)
    relation = "uncorrelated" if str(assume).lower() == "elliptical" else "independent"
    if blocks is None:
        [data] = tolerate([read(x, "x", nan_policy, columns)], on_error)
        if data.p < 2:
            raise ValueError("x must have at least two variables to test their independence")
        sizes, hypothesis = (1,) * data.p, f"the variables are all {relation}"
        statistic = in_parts(_bartlett, data.p**2, data)
    else:
        data, labels, sizes, listed = read_blocks(with_columns(x, columns, "x"), blocks, nan_policy)
        [data] = tolerate([data], on_error)
        hypothesis = f"the blocks {listed} are {relation}"
        statistic = in_parts(partial(_between_blocks, sizes, labels), data.p**2, data)
    words = Words(
        "Likelihood ratio test of independence", hypothesis, "-log lambda", "Wilks' lambda"
    )
    law = law_of(nulls.Independence, sizes, data.n - 1)
    return conclude(words, [data], law, statistic, options)


def _bartlett(data: Data) -> FloatArray:
    return spread_of(data).apply(_core.inference.independence)


def _between_blocks(sizes: tuple[int, ...], labels: Names, data: Data) -> FloatArray:
    """The difference of two statistics of correlations, in which no units are left to cancel."""
    spread, block = spread_of(data, labels), np.repeat(np.arange(len(sizes)), sizes)
    within = replace(spread, cov=spread.cov * (block[:, None] == block))
    bartlett = _core.inference.independence
    return np.maximum(spread.apply(bartlett) - within.apply(bartlett), 0.0)
