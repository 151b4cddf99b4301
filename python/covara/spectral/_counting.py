"""Seven ways to choose the number of principal components."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg, nulls
from .._arguments import (
    FloatArray,
    at_index,
    choice,
    first_index,
    integer,
    probability,
    real_number,
)
from .._data import column_label, read
from .._random import Rng, resolve_seed
from ..distributions._wishart import Wishart
from ..inference import adjust_pvalues
from ._input import require_sample
from ._principal import component_count, principal_axes

if TYPE_CHECKING:
    from ._pca import PCA

_METHODS = ("variance", "condition", "test", "aic", "bic", "cv", "parallel")
_LOG_TWO_PI = math.log(2 * math.pi)
# A share or a ratio that meets its threshold exactly must not miss it by rounding.
_SLACK = 1e-12


class Choice(NamedTuple):
    """A number of components, and the evidence for it.

    Attributes
    ----------
    k : int or ndarray
    scores : ndarray, shape (..., m)
        By method: the cumulative share of variance; λ₁ / λₖ; the adjusted p-value; the criterion;
        the held-out log-likelihood per row; or the eigenvalue that shuffled data sets as the bar.
    candidates : ndarray, shape (m,)
        The k that each score belongs to.
    method : str
    """

    k: Any
    scores: FloatArray
    candidates: NDArray[np.intp]
    method: str


def choose(
    result: PCA,
    method: str,
    threshold: float | None,
    alpha: float,
    rng: Rng,
    folds: int,
    draws: int | None,
) -> Choice:
    """See `PCA.choose_k`."""
    choice(method, "method", _METHODS)
    alpha, purpose = probability(alpha, "alpha"), f"choose_k({method!r})"
    if threshold is not None and method not in ("variance", "condition"):
        raise ValueError(f"{purpose} takes no threshold; only 'variance' and 'condition' do")
    if method in ("test", "aic", "bic") and result.scale is not None:
        raise ValueError(
            f"{purpose} rests on the law of a covariance, which a correlation matrix does not "
            "follow; use 'parallel' or 'cv', or standardize=False"
        )
    values, p = result._whole.values, result.p
    if method in ("test", "aic", "bic", "cv"):
        varying = _varying(result, purpose)
        p = int(varying.sum())
        values = values[..., :p]
    if method == "variance":
        share = 0.9 if threshold is None else real_number(threshold, "threshold")
        if not 0 < share <= 1:
            raise ValueError(f"threshold must be a share above 0 and at most 1, not {share}")
        scores = np.cumsum(values, axis=-1) / result._whole.total[..., None]
        k = 1 + _leading_run(scores[..., :-1] < share - _SLACK)
    elif method == "condition":
        limit = 10.0 if threshold is None else real_number(threshold, "threshold")
        if limit < 1:
            raise ValueError(f"threshold bounds λ₁ / λₖ, so it must be at least 1, not {limit}")
        with np.errstate(divide="ignore", over="ignore"):
            scores = values[..., :1] / values
        k = _leading_run(scores <= limit * (1 + _SLACK))
    elif method == "test":
        scores = adjust_pvalues(_pvalues(values, require_sample(result.n, purpose), p))
        k = _leading_run(scores <= alpha)
    elif method == "cv":
        folds, rows = integer(folds, "folds", minimum=2), result._require_rows(purpose)
        scores = _cross_validated(rows[..., varying], values, folds, resolve_seed(rng))
        k = np.argmax(scores, axis=-1)
    elif method == "parallel":
        bars = _shuffled_bars(result, alpha, draws, resolve_seed(rng))
        scores, k = bars * result._factor, _leading_run(values > bars * (1 + _SLACK))
    else:
        scores = _criterion(values, require_sample(result.n, purpose), p, method)
        k = np.argmin(scores, axis=-1)
    candidates = np.arange(scores.shape[-1]) + (method in ("variance", "condition", "parallel"))
    return Choice(k if result.batch_shape else int(k), scores, candidates, method)


def _varying(result: PCA, purpose: str) -> NDArray[np.bool_]:
    """The variables that are not constant. One without noise would make all noise look real."""
    constant = result._centring.variances == 0
    always = constant.reshape(-1, result.p).all(axis=0) & constant.any()
    if (constant != always).any():
        *place, column = first_index(constant != always)
        raise ValueError(
            f"{purpose} leaves out constant columns, but {column_label(result.names, column)} is "
            f"constant{at_index(tuple(place))} and not in all samples; pass them one at a time"
        )
    return np.asarray(~always)


def _leading_run(flags: NDArray[np.bool_]) -> Any:
    """How many are true before the first that is false."""
    return np.logical_and.accumulate(flags, axis=-1).sum(axis=-1)


def _from_each_on(values: FloatArray) -> FloatArray:
    """The sum of each entry and those after it. The smallest eigenvalues go in first."""
    return np.cumsum(values[..., ::-1], axis=-1)[..., ::-1]


def _before_each(values: FloatArray) -> FloatArray:
    sums = np.zeros(values.shape)
    np.cumsum(values[..., :-1], axis=-1, out=sums[..., 1:])
    return sums


def _spiked_logdet(values: FloatArray, p: int) -> tuple[FloatArray, FloatArray]:
    """For k = 0, 1, ...: the log determinant of the spiked covariance, and its noise variance."""
    left = p - np.arange(values.shape[-1])
    noise = _from_each_on(values) / left
    with np.errstate(divide="ignore"):
        return _before_each(np.log(values)) + left * np.log(noise), noise


def _pvalues(values: FloatArray, n: int, p: int) -> FloatArray:
    """That the eigenvalues after the first k are equal, for k = 0, 1, ...

    The nonzero eigenvalues of a white Wishart matrix keep their law if p and df change places.
    """
    m, df = values.shape[-1], max(n - 1, p)
    relative, left = values / values[..., :1], np.arange(m, 0, -1)
    means = _from_each_on(relative) / left
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = left * np.log(means) - _from_each_on(np.log(relative))
    statistics = np.where(means > 0, statistics, 0.0)
    pvalues = np.empty((*values.shape[:-1], m - 1))
    for k in range(m - 1):
        pvalues[..., k] = nulls.Sphericity(m - k, df - k).sf(statistics[..., k])
    return pvalues


def _criterion(values: FloatArray, n: int, p: int, method: str) -> FloatArray:
    """With p ≥ n the likelihood has no useful maximum, so rows and variables change places."""
    m, rows = values.shape[-1], n if p < n else p
    logdet, _ = _spiked_logdet(values * ((n - 1) / rows), m)
    k = np.arange(m)
    parameters = m + m * k - k * (k - 1) / 2 + 1
    price = 2 if method == "aic" else math.log(rows)
    return np.asarray(rows * (logdet + m * (_LOG_TWO_PI + 1)) + price * parameters)


def _cross_validated(rows: FloatArray, spectrum: FloatArray, folds: int, seed: int) -> FloatArray:
    n, p = rows.shape[-2:]
    if n < 4:
        raise ValueError(f"choose_k('cv') needs at least 4 rows, but x has {n}")
    parts = np.array_split(np.random.default_rng(seed).permutation(n), min(folds, n))
    m = min(p, n - len(parts[0]) - 1)
    loglik = np.zeros((*rows.shape[:-2], m))
    for held in parts:
        training = read(np.delete(rows, held, axis=-2), "the rows outside one fold")
        axes = principal_axes(training, component_count(training), False)
        values = axes.values * ((training.n - 1) / training.n)
        deviations = rows[..., held, :] - np.asarray(axes.centring.mean)[..., None, :]
        scores = deviations @ axes.vectors
        energy = np.sum(scores**2, axis=-2)
        rest = _from_each_on(energy)
        if values.shape[-1] < p:
            rest += np.sum((deviations - scores @ axes.vectors.mT) ** 2, axis=(-2, -1))[..., None]
        logdet, noise = _spiked_logdet(values, p)
        with np.errstate(divide="ignore", invalid="ignore"):
            deviance = len(held) * logdet + _before_each(energy / values) + rest / noise
        loglik -= np.where(noise > 0, deviance, np.inf)[..., :m] / 2
    # Where no row at all leaves the span of k components, the likelihood has no bound.
    return np.where(spectrum[..., :m] > 0, loglik / n - p * _LOG_TWO_PI / 2, np.inf)


def _shuffled_bars(result: PCA, alpha: float, draws: int | None, seed: int) -> FloatArray:
    """What each eigenvalue must exceed for a Monte Carlo p-value of at most `alpha`."""
    df, m = require_sample(result.n, "choose_k('parallel')") - 1, result._whole.values.shape[-1]
    fewest = math.ceil(1 / alpha - 1 - _SLACK)
    count = round(10 / alpha) - 1 if draws is None else integer(draws, "draws", minimum=fewest)
    beyond = max(math.floor(alpha * (count + 1) + _SLACK), 1)
    bars = np.empty((*result.batch_shape, m))
    for index in np.ndindex(result.batch_shape):
        if result._rows is None:
            spectra = _independent_spectra(result, index, df, count, seed)
        else:
            spectra = _core.components.shuffled_spectra(result._rows[index], count, seed) / df
        bars[index] = np.sort(spectra, axis=0)[-beyond, ::-1][:m]
    return np.maximum(bars, 0)


def _independent_spectra(
    result: PCA, index: tuple[int, ...], df: int, count: int, seed: int
) -> FloatArray:
    """Without rows to shuffle, independent Gaussian variables of the same variances stand in."""
    law = Wishart(df, np.diag(result._centring.variances[index] / df))
    spectra, step = np.empty((count, result.p)), max(2**22 // result.p**2, 1)
    for first in range(0, count, step):
        matrices = law.rvs(min(step, count - first), rng=seed, start=first)
        matrices = matrices if result.scale is None else linalg.correlation(matrices)
        linalg.eigvalsh(matrices, out=spectra[first : first + step])
    return spectra
