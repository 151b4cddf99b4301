"""Likelihood ratio tests of a stated covariance, of equal ones, and of independent blocks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg, nulls
from .._arguments import FloatArray, RealArray
from .._data import Data, Names, NanPolicy, names_at, read
from .._data._parameters import batch_shape
from .._data._rows import Rows, omits
from .._data._samples import keeping
from .._errors import NotPositiveDefiniteError
from .._immutable import read_only
from .._random import Rng
from .._variables import Selection, positions
from ._calibration import DRAWS, plan
from ._checks import several_groups, spread_of
from ._means import known_covariance
from ._parts import of_samples
from ._result import abridged
from ._tails import CovarianceResult, conclude


def covariance_test(
    x: Any,
    cov: ArrayLike,
    *,
    assume: str = "gaussian",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
    nan_policy: NanPolicy = "raise",
) -> CovarianceResult:
    """Test that the covariance is `cov`, by (n - 1) (tr A - log det A - p), with A = cov⁻¹ S.

    Parameters
    ----------
    x : data
        More rows than variables.
    cov : array_like, shape (..., p, p)
        Positive definite. A frame is matched by name.
    assume : {"gaussian", "elliptical"}
        Heavy tails make the Gaussian test reject too often, at any n. "elliptical" allows for the
        sample's kurtosis, in a large-sample approximation.
    method, draws, rng, nan_policy
        See `covara.inference`.

    Examples
    --------
    >>> from covara import Moments
    >>> print(covariance_test(Moments(20, cov=[[2, 1], [1, 1]]), np.eye(2)).pvalue.round(5))
    0.00039
    """
    wanted, data = plan(method, draws, rng), read(x, "x", nan_policy)
    stated = known_covariance(cov, data)
    if stated.ndim > 2:
        batch_shape(x=data.batch_shape, cov=stated.shape[:-2])
    function = partial(_divergence, stated)
    statistic = function(data) if stated.ndim > 2 else of_samples(function, [data])
    title = "Likelihood ratio test of a covariance matrix"
    words = title, "the covariance matrix is the one given", "statistic", None
    return conclude(
        words, [data], nulls.KnownCovariance(data.p, data.n - 1), statistic, assume, wanted
    )


def _divergence(stated: RealArray, data: Data) -> FloatArray:
    spread = spread_of(data)
    try:
        return _core.inference.divergence(spread.cov, stated, data.n - 1, spread.rtol)
    except ValueError as error:
        overflow = error
    # The kernel does not say which matrix is at fault.
    linalg.precision(stated)
    spread.apply(linalg.logdet)
    raise overflow


def equal_covariance_test(
    *groups: Any,
    by: Any = None,
    assume: str = "gaussian",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
    nan_policy: NanPolicy = "raise",
) -> CovarianceResult:
    """Test that groups have the same covariance, by Box's M, uncorrected.

    Parameters
    ----------
    *groups : data
        Two or more samples, or one with `by`. Each group needs more rows than variables.
    by : column names or positions, or an array of labels, optional
        Several columns give a group for each combination that occurs.
    assume : {"gaussian", "elliptical"}
        As in `covariance_test`. The groups are taken to have the same kurtosis.
    method, draws, rng, nan_policy
        See `covara.inference`.

    Examples
    --------
    >>> from covara import Moments
    >>> first, second = Moments(20, cov=[[2, 1], [1, 1]]), Moments(15, cov=np.eye(2))
    >>> print(equal_covariance_test(first, second).pvalue.round(4))
    0.0813
    """
    wanted, samples = plan(method, draws, rng), several_groups(groups, by, nan_policy)
    statistic = of_samples(_box_m, samples)
    law = nulls.BoxM(samples[0].p, [sample.n - 1 for sample in samples])
    words = "Box's M test", f"the {len(samples)} groups have the same covariance matrix", "M", None
    return conclude(words, samples, law, statistic, assume, wanted)


def _box_m(*samples: Data) -> FloatArray:
    spreads, count = [spread_of(sample) for sample in samples], len(samples)
    shapes = {spread.cov.shape for spread in spreads}
    # The groups' matrices and the pooled one are factorised together.
    covs = np.empty(
        (count + 1, *(shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)))
    )
    for group, spread in enumerate(spreads):
        covs[group] = spread.cov
    dfs = [sample.n - 1.0 for sample in samples]
    total, rows = sum(dfs), covs.reshape(count + 1, -1)
    np.dot([df / total for df in dfs], rows[:count], out=rows[count])
    try:
        logdets = linalg.logdet(covs, rtol=max([spread.rtol for spread in spreads]))
    except NotPositiveDefiniteError as error:
        group, index = error.index[0], error.index[1:]
        spreads[min(group, count - 1)]._replace(cov=covs[group]).refuse(index)
    return np.dot((logdets[count] - logdets[:count]).T, dfs).T  # type: ignore[no-any-return]


def independence_test(
    x: Any,
    blocks: Iterable[Selection] | None = None,
    *,
    assume: str = "gaussian",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
    nan_policy: NanPolicy = "raise",
) -> CovarianceResult:
    """Test that blocks of variables are independent, by -log(det S / ∏ det S_kk).

    Parameters
    ----------
    x : data
        More rows than variables.
    blocks : sequence of blocks, optional
        Each block lists names or positions. Variables in no block are left out. By default each
        variable is a block, which is Bartlett's test that the correlation matrix is the identity.
    assume : {"gaussian", "elliptical"}
        As in `covariance_test`. For elliptical data the hypothesis is of zero correlations.
    method, draws, rng, nan_policy
        See `covara.inference`.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(30, cov=[[2, 1, 0.5], [1, 1, 0], [0.5, 0, 1]], names=["a", "b", "c"])
    >>> print(independence_test(sample, [["a", "b"], ["c"]]).pvalue.round(4))
    0.0206
    """
    wanted, data = plan(method, draws, rng), read(x, "x", nan_policy if blocks is None else "raise")
    relation = "uncorrelated" if assume == "elliptical" else "independent"
    if blocks is None:
        if data.p < 2:
            raise ValueError("x must have at least two variables to test their independence")
        sizes, hypothesis = [1] * data.p, f"the variables are all {relation}"
        statistic = of_samples(_bartlett, [data])
    else:
        chosen, labels = _blocks(blocks, data), data.names
        sizes, order = list(map(len, chosen)), list(chain.from_iterable(chosen))
        if len(set(order)) < len(order):
            raise ValueError(f"{data.label(Counter(order).most_common(1)[0][0])} is in two blocks")
        if len(order) > 12:
            listed = f"of sizes {abridged(sizes)}"
        else:
            named = chosen if labels is None else [[labels[i] for i in block] for block in chosen]
            listed = str(named)[1:-1]
        hypothesis = f"the blocks {listed} are {relation}"
        if omits(nan_policy) or order != list(range(data.p)):
            labels = names_at(labels, order) or tuple(order)
            data = _in_blocks(data.select(order), labels, nan_policy)
        statistic = of_samples(partial(_between_blocks, tuple(sizes), labels), [data])
    words = "Likelihood ratio test of independence", hypothesis, "-log lambda", "Wilks' lambda"
    return conclude(words, [data], nulls.Independence(sizes, data.n - 1), statistic, assume, wanted)


def _bartlett(data: Data) -> FloatArray:
    return spread_of(data).apply(_core.inference.independence)


def _in_blocks(data: Data, labels: Names, nan_policy: NanPolicy) -> Data:
    """The chosen variables, whose missing values are the only ones that count."""
    if not data.has_rows:
        return data
    rows = Rows(data.unchecked_rows, labels, data.argument, data.epsilon)
    if omits(nan_policy, rows):
        return keeping(rows._replace(names=data.names), rows.complete())
    rows.require_finite()
    return data


def _masks(sizes: tuple[int, ...]) -> FloatArray:
    """Ones at all entries, and at those within a block."""
    block = np.repeat(np.arange(len(sizes)), sizes)
    masks = np.ones((2, len(block), len(block)))
    np.equal(block[:, None], block, out=masks[1])
    return read_only(masks)


# For a few variables, making the masks would take a tenth of the test's time.
_few_masks = lru_cache(maxsize=8)(_masks)


def _between_blocks(sizes: tuple[int, ...], labels: Names, data: Data) -> FloatArray:
    spread, masks = spread_of(data, labels), (_few_masks if data.p <= 64 else _masks)(sizes)
    # The difference of two statistics of correlations, in which no units are left to cancel.
    try:
        both = _core.inference.independence(spread.cov[..., None, :, :] * masks, spread.rtol)
    except NotPositiveDefiniteError as error:
        index = error.index[:-1]
    else:
        return (both.T[0] - both.T[1]).T  # type: ignore[no-any-return]
    spread.refuse(index)


def _blocks(blocks: Any, data: Data) -> list[list[int]]:
    if isinstance(blocks, str) or not hasattr(blocks, "__iter__"):
        raise TypeError(f"blocks must be a sequence of lists of variables, not {blocks!r:.60}")
    given = list(blocks.values() if isinstance(blocks, dict) else blocks)
    flat = len(given) > 1 and not isinstance(given[0], (list, range))
    flat = flat and all(isinstance(block, (int, np.integer)) for block in given)
    if flat and min(given) > 0 and sum(given) == data.p:
        raise ValueError(
            f"blocks={given!r:.60} could be sizes or positions; list each block's variables, as in "
            "[[0, 1], [2, 3]]"
        )
    chosen = [positions(block, data.p, f"blocks[{i}]", data.names) for i, block in enumerate(given)]
    if len(chosen) < 2 or not all(chosen):
        raise ValueError("blocks must have at least two blocks, and none may be empty")
    return chosen
