"""The evidence on which to choose the number of principal components."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg, nulls
from .._inputs._arguments import FloatArray, at_index, first_index, integer
from .._inputs._names import Names, column_label
from ..distributions._vector import LOG_TWO_PI
from ..distributions._wishart import Wishart
from ._axes import Axes
from ._spiked import from_each_on, spiked_logdet

# A share or a ratio that meets its threshold exactly must not miss it by rounding.
SLACK = 1e-12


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


@np.errstate(divide="ignore", over="ignore")
def condition_indices(values: FloatArray) -> FloatArray:
    """λ₁ / λⱼ, which is infinite for a component without variance."""
    return values[..., :1] / values


def varying_columns(variances: FloatArray, names: Names, purpose: str) -> NDArray[np.bool_]:
    """The variables that are not constant. A constant would pull the noise variance to zero."""
    constant = variances == 0
    always = constant.reshape(-1, variances.shape[-1]).all(axis=0)
    if (constant != always).any():
        *place, column = first_index(constant != always)
        raise ValueError(
            f"{purpose} leaves out constant columns, but {column_label(names, column)} is "
            f"constant{at_index(place)} and not in all samples; pass them one at a time"
        )
    return np.asarray(~always)


def leading_run(flags: NDArray[np.bool_]) -> NDArray[np.intp]:
    """How many are true before the first that is false."""
    return np.asarray(np.logical_and.accumulate(flags, -1).sum(axis=-1))


def equality_pvalues(values: FloatArray, n: int, p: int) -> FloatArray:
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


def information_criterion(values: FloatArray, n: int, p: int, method: str) -> FloatArray:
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


def shuffled_bars(
    axes: Axes,
    rows: FloatArray | None,
    df: int,
    standardized: bool,
    alpha: float,
    draws: int | None,
    seed: int,
) -> FloatArray:
    """What each eigenvalue must exceed for a Monte Carlo p-value of at most `alpha`."""
    fewest = math.ceil(1 / alpha - 1 - SLACK)
    count = round(10 / alpha) - 1 if draws is None else integer(draws, "draws", minimum=fewest)
    beyond = max(math.floor(alpha * (count + 1) + SLACK), 1)
    bars = np.empty(axes.values.shape)
    for index in np.ndindex(bars.shape[:-1]):
        if rows is None:
            variances = axes.centering.variances[index]
            spectra = _independent_spectra(variances, standardized, df, count, seed)
        else:
            spectra = _core.components.shuffled_spectra(rows[index], count, seed) / df
        bars[index] = np.sort(spectra, axis=0)[-beyond, ::-1][: axes.values.shape[-1]]
    return np.maximum(bars, 0)


def _independent_spectra(
    variances: FloatArray, standardized: bool, df: int, count: int, seed: int
) -> FloatArray:
    """Without rows to shuffle, independent Gaussian variables of the same variances stand in."""
    law = Wishart(df, np.diag(variances / df))
    spectra, step = np.empty((count, law.p)), max(2**22 // law.p**2, 1)
    for first in range(0, count, step):
        matrices = law.rvs(min(step, count - first), rng=seed, start=first)
        matrices = linalg.correlation(matrices) if standardized else matrices
        linalg.eigvalsh(matrices, out=spectra[first : first + step])
    return spectra
