"""The held-out likelihood of the spiked models."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import FloatArray
from .._samples import read
from ..distributions._vector import LOG_TWO_PI
from ._axes import Axes, component_count, principal_axes
from ._spiked import before_each, from_each_on, spiked_logdet

# Folds are fitted as one stack while that has no more numbers than this.
_MOST_STACKED = 1 << 19
_MOST_NOISE_STEPS = 30


def held_out_loglik(
    rows: FloatArray, spectrum: FloatArray, standardized: bool, folds: int, seed: int
) -> FloatArray:
    """Per row, for k = 0, 1, ... The `rows` are centered, and `spectrum` is theirs."""
    n, p = rows.shape[-2:]
    if n < 4:
        raise ValueError(f"choose_k('cv') needs at least 4 rows, but x has {n}")
    order, folds = np.random.default_rng(seed).permutation(n), min(folds, n)
    length, longer = divmod(n, folds)
    split, step = longer * (length + 1), max(_MOST_STACKED // max(rows.size, 1), 1)
    runs = order[:split].reshape(-1, length + 1), order[split:].reshape(-1, length)
    parts = [run[first : first + step] for run in runs for first in range(0, len(run), step)]
    # If all the rows lie in the span of k components, the likelihood is unbounded.
    bounded = spectrum[..., : min(p, n - parts[0].shape[1] - 1)] > 0
    loglik = np.where(bounded, _summed(rows, parts, bounded.shape[-1]), np.inf)
    if standardized:
        for index in np.ndindex(rows.shape[:-2]):
            if bounded[index].all():
                loglik[index] = _with_own_noises(rows[index], parts, loglik[index])
    return loglik


def _fit(rows: FloatArray, argument: str = "x") -> Axes:
    data = read(rows, argument)
    return principal_axes(data, component_count(data), False)


def _summed(rows: FloatArray, parts: list[NDArray[np.intp]], count: int) -> FloatArray:
    """For the first `count` models. Each of the `parts` has one fold in each row."""
    (n, p), loglik = rows.shape[-2:], np.zeros((*rows.shape[:-2], count))
    for held in parts:
        (folds, length), kept = held.shape, np.ones((len(held), n), bool)
        kept[np.arange(folds)[:, None], held] = False
        training = rows.take(kept.nonzero()[1].reshape(folds, -1), axis=-2)
        axes = _fit(training, "the rows outside the fold")
        values = axes.values * (1 - 1 / (n - length))
        deviations = rows.take(held, axis=-2) - axes.centering.known_mean()[..., None, :]
        scores = deviations @ axes.vectors
        energy = np.einsum("...ij,...ij->...j", scores, scores)
        rest = from_each_on(energy)
        if values.shape[-1] < p:
            rest += np.sum((deviations - scores @ axes.vectors.mT) ** 2, axis=(-2, -1))[..., None]
        logdet, noise = spiked_logdet(values, p)
        with np.errstate(divide="ignore", invalid="ignore"):
            deviance = length * logdet + before_each(energy / values) + rest / noise
        loglik -= np.where(noise > 0, deviance, np.inf)[..., :count].sum(axis=-2) / 2
    return np.asarray(loglik / n - p * LOG_TWO_PI / 2)


def _with_own_noises(
    rows: FloatArray, parts: list[NDArray[np.intp]], loglik: FloatArray
) -> FloatArray:
    """The likelihoods of one sample, after rescaling its variables to equal noise variances.

    Standardizing leaves more noise in the variables that the components explain less, which alone
    would favour further components. The noise variances come from a factor model. Bisection finds
    the fewest factors m for which cross-validation then chooses at most m components.
    """
    too_few, weights = 0, np.ones(rows.shape[-1])
    enough = len(loglik) if loglik.argmax() else 0
    while enough > too_few + 1:
        k = min(too_few + 1 + len(weights) // 16, (too_few + enough) // 2)
        trial = _noise_weights(rows, k, weights)
        found = _summed(rows * trial, parts, len(loglik)) + np.log(trial).sum()
        if found.argmax() > k:
            too_few, weights = k, trial
        else:
            enough, loglik = int(found.argmax()), found
    return loglik


def _noise_weights(rows: FloatArray, k: int, weights: FloatArray) -> FloatArray:
    """One over each variable's noise deviation beside `k` factors, improved from `weights`.

    At the likelihood's maximum, each variable has unit variance outside the first k components.
    """
    for _ in range(_MOST_NOISE_STEPS):
        axes = _fit(rows * weights)
        squares = axes.vectors**2
        outside = np.maximum(1 - squares[:, :k].sum(axis=1), 1e-12)
        noise = np.maximum(squares[:, k:] @ axes.values[k:] / outside, 1e-12)
        # A variable with high leverage converges slowly, so it gets a longer step.
        weights = np.minimum(weights / noise ** np.minimum(0.5 / outside, 0.95), 1e12)
        if math.isclose(noise.min(), noise.max(), rel_tol=0.3 / math.sqrt(len(rows))):
            break
    return weights
