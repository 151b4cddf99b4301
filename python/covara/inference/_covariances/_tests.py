"""Likelihood ratio tests of a stated covariance, of equal ones, and of independent blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ... import _core, linalg, nulls
from ..._inputs._arguments import FloatArray, RealArray
from ..._inputs._names import Names, column_label, names_at
from ..._inputs._parameters import batch_shape
from ..._inputs._random import Rng
from ..._inputs._variables import Grouping, Variables, positions
from ..._samples import Data, DataLike, Moments, NanPolicy, read, with_columns
from ...linalg._options import OnError
from .._calibration import law_of, plan
from .._checks import blank, combined, known_covariance, several_groups, spread_of, tolerate
from .._result import abridged
from ._parts import in_parts
from ._tails import Assume, CovarianceResult, calibrate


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
    wanted = plan(method, draws, rng)
    [data] = tolerate([read(x, "x", nan_policy, columns)], on_error)
    stated = known_covariance(cov, data)
    if stated.ndim > 2:
        batch_shape(x=data.batch_shape, cov=stated.shape[:-2])
    function = partial(_divergence, stated)
    statistic = function(data) if stated.ndim > 2 else in_parts(function, data.p**2, data)
    law = law_of(nulls.KnownCovariance, data.p, data.n - 1)
    calibration, tails = calibrate([data], law, statistic, wanted, assume, stated=stated)
    title = "Likelihood ratio test of a covariance matrix"
    hypothesis = "the covariance matrix is the one given"
    return CovarianceResult(title, hypothesis, "statistic", [data], calibration, _tails=tails)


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
    wanted = plan(method, draws, rng, permutes=True)
    samples = tolerate(several_groups(groups, by, nan_policy, columns), on_error)
    # Moments are read where they lie, but those of rows should stay in the cache.
    each = sum(sample.p**2 for sample in samples if sample.has_rows)
    statistic = in_parts(_box_m, each, *samples)
    law = law_of(nulls.BoxM, samples[0].p, tuple([sample.n - 1 for sample in samples]))
    calibration, tails = calibrate(samples, law, statistic, wanted, assume)
    hypothesis = f"the {len(samples)} groups have the same covariance matrix"
    return CovarianceResult("Box's M test", hypothesis, "M", samples, calibration, _tails=tails)


def _box_m(*samples: Data) -> FloatArray:
    spreads, dfs = [spread_of(sample) for sample in samples], [s.n - 1.0 for s in samples]
    rtol = max(spread.rtol for spread in spreads)
    values = _core.inference.box_m([spread.cov for spread in spreads], dfs, rtol)
    if _core.data.is_finite(values):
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
    wanted = plan(method, draws, rng, permutes=True)
    relation = "uncorrelated" if str(assume).lower() == "elliptical" else "independent"
    if blocks is None:
        [data] = tolerate([read(x, "x", nan_policy, columns)], on_error)
        if data.p < 2:
            raise ValueError("x must have at least two variables to test their independence")
        sizes, hypothesis = (1,) * data.p, f"the variables are all {relation}"
        statistic = in_parts(_bartlett, data.p**2, data)
    else:
        data, labels, sizes, listed = _read_blocks(x, blocks, columns, nan_policy)
        [data] = tolerate([data], on_error)
        hypothesis = f"the blocks {listed} are {relation}"
        statistic = in_parts(partial(_between_blocks, sizes, labels), data.p**2, data)
    law = law_of(nulls.Independence, sizes, data.n - 1)
    calibration, tails = calibrate([data], law, statistic, wanted, assume)
    words = "Likelihood ratio test of independence", hypothesis, "-log lambda"
    return CovarianceResult(*words, [data], calibration, _tails=tails, _ratio="Wilks' lambda")


def _bartlett(data: Data) -> FloatArray:
    return spread_of(data).apply(_core.inference.independence)


def _between_blocks(sizes: tuple[int, ...], labels: Names, data: Data) -> FloatArray:
    """The difference of two statistics of correlations, in which no units are left to cancel."""
    spread, bartlett = spread_of(data, labels), _core.inference.independence
    whole = spread.apply(bartlett)
    spread.cov = spread.cov * _same_block(sizes)
    return np.maximum(whole - spread.apply(bartlett), 0.0)


@lru_cache(maxsize=1)
def _same_block(sizes: tuple[int, ...]) -> NDArray[np.bool_]:
    block = np.arange(len(sizes)).repeat(sizes)
    return np.equal.outer(block, block)


def _read_blocks(
    x: DataLike, blocks: Iterable[Variables], columns: Variables | None, nan_policy: NanPolicy
) -> tuple[Data, Names, tuple[int, ...], str]:
    """The blocks' variables in order, their labels, the blocks' sizes, and the blocks in words."""
    whole = with_columns(x, columns, "x")
    p, names = whole.p, whole.names
    chosen = _positions(blocks, p, names)
    sizes, order = tuple(map(len, chosen)), list(chain.from_iterable(chosen))
    if len(set(order)) < len(order):
        repeated = Counter(order).most_common(1)[0][0]
        raise ValueError(f"{column_label(names, repeated)} of x is in two blocks")
    if len(order) > 12:
        listed = f"of sizes {abridged(sizes)}"
    else:
        named = chosen if names is None else [[names[i] for i in block] for block in chosen]
        listed = str(named)[1:-1]
    data = read(whole.marginal(order), "x", nan_policy)
    return data, names_at(names, order) or tuple(order), sizes, listed


def _positions(blocks: object, p: int, names: Names) -> list[list[int]]:
    if isinstance(blocks, str) or not hasattr(blocks, "__iter__"):
        raise TypeError(f"blocks must be a sequence of lists of variables, not {blocks!r:.60}")
    given = list(blocks.values() if isinstance(blocks, dict) else blocks)
    flat = len(given) > 1 and not isinstance(given[0], (list, range))
    flat = flat and all(isinstance(block, (int, np.integer)) for block in given)
    if flat and min(given) > 0 and sum(given) == p:
        raise ValueError(
            f"blocks={given!r:.60} could be sizes or positions; list each block's variables, as in "
            "[[0, 1], [2, 3]]"
        )
    chosen = [positions(block, p, f"blocks[{i}]", names) for i, block in enumerate(given)]
    if len(chosen) < 2 or not all(chosen):
        raise ValueError("blocks must have at least two blocks, and none may be empty")
    return chosen
