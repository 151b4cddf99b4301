"""Confidence intervals for the eigenvalues of a covariance or a correlation matrix."""

from __future__ import annotations

import numpy as np
import scipy
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import FloatArray
from ..distributions._asymptotics import kurtosis
from ._axes import Axes

_LEAST_ROWS = 8
_MOST_POOLED = 10


def value_intervals(
    axes: Axes,
    shape: tuple[int, int],
    standardized: bool,
    level: float,
    assume: str,
    rows: FloatArray | None,
) -> tuple[FloatArray, FloatArray]:
    """The ends for the first k of all the `axes` of n rows, where `shape` is (n, k).

    A sample eigenvalue over the population's is taken as a scaled χ² with the right mean and
    variance, to order 1 / n. For one Gaussian variable that is exact.
    """
    (n, k), tail = shape, (1 - level) / 2
    values = axes.values[..., :k]
    if rows is not None and n < _LEAST_ROWS:
        raise ValueError(f"assume={assume!r} needs at least {_LEAST_ROWS} rows, but x has {n}")
    # The mean of z_j² z_m² for standardised scores z, and n times the variance of log λ_j.
    if assume == "none":
        assert rows is not None
        moments, variance = _from_scores(axes, rows, k, standardized, tail)
    else:
        ratio = np.ones(1) if rows is None else 1 + _kurtosis(axes, rows)[..., None]
        variance = 2 * ratio * _correlation_share(axes, k) if standardized else 3 * ratio - 1
        moments = ratio[..., None]

    if standardized:
        moments = moments * _repulsion_share(axes, k)
    bias = _core.eigen.repulsion(axes.values, moments, k, n - 1)
    half = np.minimum(bias, 1.0) * ((n - 1) / np.maximum(variance, 1e-20))
    low, high = _quantile_ratios(half, bias, tail)
    return values * np.minimum(low, 1.0), values * np.where(values > 0, np.maximum(high, 1.0), 0)


@np.errstate(divide="ignore", over="ignore")
def _quantile_ratios(
    half: FloatArray, bias: FloatArray, tail: float
) -> tuple[FloatArray, FloatArray]:
    """For a χ² of 2 `half` degrees of freedom: its mean, over `bias` and over each quantile."""
    # The quantiles are most of a large call, and many of its eigenvalues share them.
    distinct, places = np.unique(half, return_inverse=True) if half.size > 64 else (half, ...)
    upper = scipy.special.gammainccinv(distinct, tail)
    lower = scipy.special.gammaincinv(distinct, tail)
    mean = half / bias
    return mean / upper[places], mean / lower[places]


def heavy_tailed(axes: Axes, rows: FloatArray, k: int) -> NDArray[np.bool_]:
    """For the first `k` components, whether the kurtosis is too high for Gaussian data.

    Each component's own kurtosis is tested, and so is the mean over the leading components, which
    has more power. The null mean and variance of each are exact.
    """
    n = rows.shape[-2]
    if n < _LEAST_ROWS:
        return np.zeros((*rows.shape[:-2], k), bool)
    values = axes.values[..., : max(k, _MOST_POOLED)]
    squares = (rows @ axes.vectors[..., : values.shape[-1]]) ** 2 / _positive(values)[..., None, :]
    excess = np.sum(squares**2, axis=-2) * n / (n - 1) ** 2 - 3 * (n - 1) / (n + 1)
    spread = (24 * n * (n - 2) * (n - 3) / ((n + 1) ** 2 * (n + 3) * (n + 5))) ** 0.5
    z = np.where(values > 0, excess / spread, 0)
    leading = z[..., :_MOST_POOLED]
    pooled = leading.sum(axis=-1, keepdims=True) / leading.shape[-1] ** 0.5
    return np.asarray((z[..., :k] > 3) | (pooled > 2.5))


def _positive(values: FloatArray) -> FloatArray:
    """A divisor that is harmless where a component has no variance."""
    return np.where(values > 0, values, 1.0)


def _kurtosis(axes: Axes, rows: FloatArray) -> FloatArray:
    """κ is the same in every subspace, so few rows estimate it from few components."""
    rank = int(np.count_nonzero(axes.values, axis=-1).min(initial=rows.shape[-1]))
    count = min(rank, max(rows.shape[-2] // 10, 1))
    return np.maximum(kurtosis(rows @ axes.vectors[..., :count]), -2 / (count + 2))


def _correlation_share(axes: Axes, k: int) -> FloatArray:
    """How much of the variance 2 λ² is left when the variables are standardized.

    It is 1 - 2 λ Σ u_i⁴ + Σ u_i² u_m² r_im², for the eigenvector u and the correlations r.
    """
    weights = axes.vectors[..., :k] ** 2
    factor = axes.vectors * np.sqrt(axes.values)[..., None, :]
    p, rank = factor.shape[-2:]
    if p * (rank + k) <= k * rank**2 or p == rank:
        last = np.sum(weights * ((factor @ factor.mT) ** 2 @ weights), axis=-2)
    else:
        blocks = (factor.mT @ (factor * weights[..., j, None]) for j in range(k))
        last = np.stack([np.sum(block**2, axis=(-2, -1)) for block in blocks], axis=-1)
    return np.asarray(1 - 2 * axes.values[..., :k] * np.sum(weights**2, axis=-2) + last)


def _repulsion_share(axes: Axes, k: int) -> FloatArray:
    """How much of each pair's repulsion is left when the variables are standardized.

    With w = u_j ∘ u_m it is 1 - 2 (λ_j + λ_m) ‖w‖² + 2 Σ w_i w_l r_il². The squared correlations
    are replaced by their mean, since otherwise this would cost p⁴.
    """
    weights, values, p = axes.vectors**2, axes.values[..., None, :], axes.vectors.shape[-2]
    mean_square = (np.sum(values**2, axis=-1, keepdims=True) - p) / max(p * (p - 1), 1)
    pairs = values[..., :k].mT + values
    share: FloatArray = 1 - 2 * (weights[..., :k].mT @ weights) * (pairs - 1 + mean_square)
    return np.maximum(share, 0)


def _from_scores(
    axes: Axes, rows: FloatArray, k: int, standardized: bool, tail: float
) -> tuple[FloatArray, FloatArray]:
    n = rows.shape[-2]
    squares = (rows @ axes.vectors / np.sqrt(_positive(axes.values))[..., None, :]) ** 2
    influence = squares[..., :k]
    if standardized:
        influence = influence - rows**2 @ axes.vectors[..., :k] ** 2
    spread = (influence - influence.mean(axis=-2, keepdims=True)) ** 2
    variance = spread.mean(axis=-2)
    # This variance is itself uncertain, which widens the interval as Student's t does.
    df = 2 * n / np.maximum(np.var(spread / _positive(variance)[..., None, :], axis=-2), 2)
    tail = min(tail, 0.499)  # Both quantiles vanish at one half, where their ratio is flat.
    widening = (scipy.special.stdtrit(df, tail) / scipy.special.ndtri(tail)) ** 2
    return squares[..., :k].mT @ squares / n, variance * widening
