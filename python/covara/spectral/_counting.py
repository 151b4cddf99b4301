"""Seven ways to choose the number of principal components."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg, nulls
from .._inputs._arguments import (
    FloatArray,
    at_index,
    choice,
    first_index,
    integer,
    probability,
    real_number,
)
from .._inputs._names import Names, column_label
from .._inputs._random import Rng, resolve_seed
from ..distributions._vector import LOG_TWO_PI
from ..distributions._wishart import Wishart
from ..inference import adjust_pvalues
from ._axes import Axes
from ._held_out import held_out_loglik
from ._input import require_observations, require_sample
from ._spiked import from_each_on, spiked_logdet

_METHODS = ("variance", "condition", "test", "aic", "bic", "cv", "parallel")
# A share or a ratio that meets its threshold exactly must not miss it by rounding.
_SLACK = 1e-12


class Choice(NamedTuple):
    """A number of components, and the evidence for it.

    Attributes
    ----------
    k : int or ndarray
    scores : ndarray, shape (..., m)
        By method: the cumulative share of variance; λ₁ / λₖ; the adjusted p-value; the criterion;
        the held-out log-likelihood per row; or the critical eigenvalue from shuffled data.
    candidates : ndarray, shape (m,)
        The k that each score belongs to.
    method : str
    """

    k: int | NDArray[np.intp]
    scores: FloatArray
    candidates: NDArray[np.intp]
    method: str


class SampleAxes(NamedTuple):
    """What the rules need to know of a principal component analysis."""

    #: All the components.
    axes: Axes
    n: int | None
    names: Names
    standardized: bool
    #: What takes the eigenvalues of `axes` to the divisor that the user chose.
    factor: float
    #: Gives the centered rows, if there are any. Most rules never need them.
    rows: Callable[[], FloatArray | None]

    @property
    def p(self) -> int:
        return int(self.axes.vectors.shape[-2])

    @property
    def batch_shape(self) -> tuple[int, ...]:
        return self.axes.values.shape[:-1]


def choose(
    result: SampleAxes,
    method: str,
    threshold: float | None,
    alpha: float,
    rng: Rng,
    folds: int,
    draws: int | None,
) -> Choice:
    """See `PCA.choose_k`."""
    method = choice(method, "method", _METHODS)
    alpha, purpose = probability(alpha, "alpha"), f"choose_k({method!r})"
    if threshold is not None and method not in ("variance", "condition"):
        raise ValueError(f"{purpose} takes no threshold; only 'variance' and 'condition' do")
    if method in ("test", "aic", "bic") and result.standardized:
        raise ValueError(
            f"{purpose} assumes the law of a covariance, which a correlation matrix does not "
            "follow; use 'parallel' or 'cv', or standardize=False"
        )
    seed = resolve_seed(0 if rng is None else rng) if method in ("cv", "parallel") else 0
    values, p, varying = result.axes.values, result.p, None
    variances = result.axes.centering.variances
    if method in ("test", "aic", "bic", "cv") and not variances.all():
        varying = _varying(result, purpose)
        p = int(varying.sum())
        values = values[..., :p]
    if method == "variance":
        share = 0.9 if threshold is None else real_number(threshold, "threshold")
        if not 0 < share <= 1:
            raise ValueError(f"threshold must be a share above 0 and at most 1, not {share}")
        scores = values.cumsum(axis=-1) / result.axes.total[..., None]
        k = 1 + _leading_run(scores[..., :-1] < share - _SLACK)
    elif method == "condition":
        limit = 10.0 if threshold is None else real_number(threshold, "threshold")
        if limit < 1:
            raise ValueError(f"threshold bounds λ₁ / λₖ, so it must be at least 1, not {limit}")
        scores = condition_indices(values)
        k = _leading_run(scores <= limit * (1 + _SLACK))
    elif method == "test":
        scores = adjust_pvalues(_pvalues(values, require_sample(result.n, purpose), p))
        k = _leading_run(scores <= alpha)
    elif method == "cv":
        require_sample(result.n, purpose)
        folds, rows = (
            integer(folds, "folds", minimum=2),
            require_observations(result.rows(), purpose),
        )
        rows = rows if varying is None else rows[..., varying]
        scores = held_out_loglik(rows, values, result.standardized, folds, seed)
        k = scores.argmax(-1)
    elif method == "parallel":
        bars = _shuffled_bars(result, alpha, draws, seed)
        scores, k = bars * result.factor, _leading_run(values > bars * (1 + _SLACK))
    else:
        scores = _criterion(values, require_sample(result.n, purpose), p, method)
        k = scores.argmin(-1)
    first = int(method in ("variance", "condition", "parallel"))
    candidates = np.arange(first, first + scores.shape[-1])
    return Choice(k if result.batch_shape else int(k), scores, candidates, method)


@np.errstate(divide="ignore", over="ignore")
def condition_indices(values: FloatArray) -> FloatArray:
    """λ₁ / λⱼ, which is infinite for a component without variance."""
    return values[..., :1] / values


def _varying(result: SampleAxes, purpose: str) -> NDArray[np.bool_]:
    """The variables that are not constant. A constant would pull the noise variance to zero."""
    constant = result.axes.centering.variances == 0
    always = constant.reshape(-1, result.p).all(axis=0)
    if (constant != always).any():
        *place, column = first_index(constant != always)
        raise ValueError(
            f"{purpose} leaves out constant columns, but {column_label(result.names, column)} is "
            f"constant{at_index(tuple(place))} and not in all samples; pass them one at a time"
        )
    return np.asarray(~always)


def _leading_run(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """How many are true before the first that is false."""
    return np.asarray(np.logical_and.accumulate(flags, -1).sum(axis=-1))


def _pvalues(values: FloatArray, n: int, p: int) -> FloatArray:
    """That the eigenvalues after the first k are equal, for k = 0, 1, ...

    The nonzero eigenvalues of a white Wishart matrix keep their law if p and df change places.
    """
    m, df = values.shape[-1], max(n - 1, p)
    relative, left = values / values[..., :1], np.arange(m, 0, -1)
    means = from_each_on(relative) / left
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = left * np.log(means) - from_each_on(np.log(relative))
    statistics = np.where(means > 0, statistics, 0.0)
    pvalues = np.empty((*values.shape[:-1], m - 1))
    for k in range(m - 1):
        pvalues[..., k] = nulls.Sphericity(m - k, df - k).sf(statistics[..., k])
    return pvalues


def _criterion(values: FloatArray, n: int, p: int, method: str) -> FloatArray:
    """With p ≥ n the likelihood has no useful maximum, so rows and variables change places."""
    m, rows = values.shape[-1], n if p < n else p
    price, k = 2 if method == "aic" else math.log(rows), np.arange(m, dtype=float)
    # There are m + 1 + m k - k (k - 1) / 2 parameters.
    common = rows * m * (LOG_TWO_PI + 1 + math.log((n - 1) / rows)) + price * (m + 1)
    penalty: FloatArray = k * (price * (m + 0.5) - price / 2 * k) + common
    scores = rows * spiked_logdet(values, m)[0] + penalty
    if rows < 1.25 * m + 3:
        # The last noise eigenvalues of nearly square data are close to zero, and fitting them makes
        # the criterion fall again. Models past its peak in between are not candidates.
        rising = np.diff(scores, prepend=np.inf) > 0
        after_minimum = np.logical_or.accumulate(rising, -1)
        peak = np.where(after_minimum, scores, -np.inf).argmax(-1, keepdims=True)
        scores[after_minimum & (k > peak) & np.isfinite(scores)] = np.inf
    return scores


def _shuffled_bars(result: SampleAxes, alpha: float, draws: int | None, seed: int) -> FloatArray:
    """What each eigenvalue must exceed for a Monte Carlo p-value of at most `alpha`."""
    df, m = require_sample(result.n, "choose_k('parallel')") - 1, result.axes.values.shape[-1]
    fewest = math.ceil(1 / alpha - 1 - _SLACK)
    count = round(10 / alpha) - 1 if draws is None else integer(draws, "draws", minimum=fewest)
    beyond = max(math.floor(alpha * (count + 1) + _SLACK), 1)
    bars, rows = np.empty((*result.batch_shape, m)), result.rows()
    for index in np.ndindex(result.batch_shape):
        if rows is None:
            spectra = _independent_spectra(result, index, df, count, seed)
        else:
            spectra = _core.components.shuffled_spectra(rows[index], count, seed) / df
        bars[index] = np.sort(spectra, axis=0)[-beyond, ::-1][:m]
    return np.maximum(bars, 0)


def _independent_spectra(
    result: SampleAxes, index: tuple[int, ...], df: int, count: int, seed: int
) -> FloatArray:
    """Without rows to shuffle, independent Gaussian variables of the same variances stand in."""
    law = Wishart(df, np.diag(result.axes.centering.variances[index] / df))
    spectra, step = np.empty((count, result.p)), max(2**22 // result.p**2, 1)
    for first in range(0, count, step):
        matrices = law.rvs(min(step, count - first), rng=seed, start=first)
        matrices = linalg.correlation(matrices) if result.standardized else matrices
        linalg.eigvalsh(matrices, out=spectra[first : first + step])
    return spectra
