"""Whether rows speak against Gaussian tails, by their kurtosis and their skewness.

Both are unchanged by affine maps, so for Gaussian data they are independent of the sample
covariance (Basu's theorem): a data set that passes still has an exact p-value.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import _core, linalg, nulls
from ..._inputs._arguments import EPS, FloatArray, RealArray, any_of
from ..._samples import Data
from ..._samples._rows import Rows
from .._checks import spread_of, stacked_rows
from ._parts import in_parts

# The shares of Gaussian data sets that each check turns away.
_HEAVY_LEVEL, _LIGHT_LEVEL, _SKEWED_LEVEL = 0.06, 0.02, 0.07


class Verdict:
    """What the rows look like. These are plain integers, for arrays to hold."""

    GAUSSIAN = 0
    LIGHT = 1
    SKEWED = 2
    HEAVY = 3
    #: Too few to rule out a long tail. It is not the screen that finds this.
    FEW = 4


class Findings(NamedTuple):
    """What the screen finds in each data set."""

    verdict: NDArray[np.intp]
    #: Mardia's κ within the groups, unless one has too few rows.
    kurtosis: FloatArray | None
    #: The larger of Mardia's κ and a jackknifed one, for the rows that the verdict is on.
    jackknifed: FloatArray


def can_screen(samples: Sequence[Data], p: int) -> bool:
    """Whether the rows of `p` variables are known, and more than their covariance accounts for."""
    dfs = [sample.n - 1 for sample in samples if sample.has_rows]
    return len(dfs) == len(samples) and sum(dfs) > p + 1


def screen(samples: Sequence[Data]) -> Findings:
    """Judge samples whose covariances are positive definite."""
    p, sizes = samples[0].p, tuple([sample.n for sample in samples])
    rows, fewest, within = sum(sizes), min(sizes), None
    if fewest > p + 1:
        measures = in_parts(_measures, rows * p, *samples)
        within = measures[0]
    # In its own covariance, a small group's rows look alike whatever their law.
    small = len(sizes) > 1 and (fewest < p + 4 or sum(n * n for n in sizes) < (3 * p + 15) * rows)
    if within is None or small:
        measures, sizes = in_parts(_pooled_measures, rows * p, *samples), (rows,)
    low, high, most = _limits(p, sizes)
    light, heavy, skewed = measures[0] < low, measures[0] > high, measures[2] > most
    verdict = np.zeros(light.shape, np.intp)
    if any_of(light | skewed | heavy):
        verdict = np.select([heavy, skewed, light], [Verdict.HEAVY, Verdict.SKEWED, Verdict.LIGHT])
    return Findings(verdict, within, measures[1])


def sample_of(rows: RealArray) -> Data:
    """Rows that were computed here, and so need none of the checks on a user's data."""
    return Data(Rows(rows, None, "x", EPS), "x")


def residuals(groups: Sequence[FloatArray]) -> FloatArray:
    """The centered groups one below the other, each rescaled to its population's covariance."""
    return stacked_rows([x * math.sqrt(x.shape[-2] / (x.shape[-2] - 1)) for x in groups])


def _pooled_measures(*samples: Data) -> FloatArray:
    return _measures(sample_of(residuals([sample.centered() for sample in samples])))


def _measures(*samples: Data) -> FloatArray:
    """Along a first axis: Mardia's κ, the jackknifed κ, and a χ² statistic of skewness."""
    ranked, skewnesses = [], []
    for sample in samples:
        n, p, mean, rows = sample.n, sample.p, sample.moments.mean[..., None, :], sample.rows
        factor = spread_of(sample).apply(linalg.cholesky)[..., None, :, :]
        distances = _core.laws.whiten(mean, factor, False, rows, True)[0]
        ranked.append((distances, np.array(p, float)))
        weights = distances[..., None, :] - p * (n - 1) / n
        center = np.add.reduce(weights, -1, keepdims=True) * mean
        lean = _core.laws.whiten(center, factor, False, weights @ rows, True)[0][..., 0][()]
        # Móri, Rohatgi and Székely's skewness, scaled to have the mean p for Gaussian data.
        scale = n * (n + 1) * (n + 3) / (2 * (n - 1) ** 3 * (p + 2) * (n - p - 1))
        skewnesses.append(scale * lean)
    return np.array([*_core.inference.kurtosis(ranked), sum(skewnesses)])


@lru_cache(maxsize=8)
def _limits(p: int, sizes: tuple[int, ...]) -> tuple[float, float, float]:
    """The least and the greatest κ that pass, and the greatest skewness."""
    variance = third = 0.0
    for n in sizes:
        weight = (n - 1) / (sum(sizes) - len(sizes))
        # Mardia's (1974) exact variance.
        own = 8 * (n - 3) * (n - p - 1) * (n - p + 1) / (n - 1) ** 2 / (n + 3) / (n + 5)
        own *= weight**2 / (p * (p + 2))
        # The large-sample skewness, with the small-sample factor that is exact for one variable.
        shrinkage = max(n * n - 5 * n + 2, 0) / ((n + 7) * (n + 9))
        shrinkage *= math.sqrt((n + 3) * (n + 5) / ((n - 2) * (n - 3)))
        variance += own
        third += own**1.5 * shrinkage * (p + 8) * math.sqrt(8 / (p * (p + 2) * n))
    # The coefficient of variation of the lognormal law that has this skewness.
    variation = max(2 * math.sinh(math.asinh(third / variance**1.5 / 2) / 3), 1e-6)
    sigma = math.sqrt(math.log1p(variation**2))

    def quantile(level: float) -> float:
        z = NormalDist().inv_cdf(level)
        return math.sqrt(variance) * math.expm1(sigma * z - sigma**2 / 2) / variation

    skewed = float(nulls.ChiSquare(p * len(sizes)).isf(_SKEWED_LEVEL))
    return quantile(_LIGHT_LEVEL), quantile(1 - _HEAVY_LEVEL), skewed
