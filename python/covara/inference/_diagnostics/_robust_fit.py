"""The reweighted minimum covariance determinant, and the law of the distances from it."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import NDArray

from ... import _core
from ..._inputs._arguments import FloatArray, RealArray
from ...distributions._gaussian import Gaussian

#: The share of a large Gaussian sample that the reweighting leaves out.
_TRIMMED = 0.01
#: The least share of a variance that the search can tell from none.
_LEAST_RTOL = 1e-12
_SIMULATED_ROWS = 200_000
_KNOTS = 12


class RobustFit(NamedTuple):
    """It is NaN if the `kept` rows lie on a hyperplane."""

    mean: FloatArray
    cov: FloatArray
    squared_distances: FloatArray
    kept: NDArray[np.bool_]


def _ratio_limit(p: int, df: FloatArray | float, share: float) -> FloatArray:
    """What the ratio of a χ² with `p` to one with `df` degrees of freedom exceeds so often."""
    return np.asarray(1 / scipy.special.betaincinv(df / 2, p / 2, share) - 1)


def _trimmed(n: int, p: int) -> float:
    """With few rows per variable, leaving one out pushes out others, so fewer are left out."""
    return _TRIMMED * (1 - p / n) ** 6


def _consistency(n: int, p: int) -> float:
    """The factor that makes up for the variance of the Gaussian rows that are trimmed."""
    df, share = n - p - 1, _trimmed(n, p)
    trimmed_variance = scipy.special.betainc(
        df / 2, p / 2 + 1, 1 / (1 + _ratio_limit(p, df, share))
    )
    return float((1 - share) / (1 - trimmed_variance))


def _first_limit(n: int, p: int) -> float:
    """The limit against the h rows of least determinant.

    They are the central ones, so their covariance is too small (Croux and Haesbroeck, 1999). They
    are also the flattest of very many subsets, so it is as erratic as one from half the rows
    (Hardin and Rocke, 2005).
    """
    h = (n + p + 1) // 2
    central = scipy.special.chdtr(p + 2, scipy.special.chdtri(p, 1 - h / n))
    return float(h / n / central * _ratio_limit(p, (h - p) / 2, _TRIMMED) / 2)


def robust_fit(rows: RealArray, rtol: float = 0.0) -> RobustFit:
    """The fit of each sample of finite rows."""
    n, p = rows.shape[-2:]
    factor = _consistency(n, p)
    # The limits are nearly a power of the degrees of freedom, so a few give all the others.
    knots = np.linspace(np.log(max((n - p) // 2 - 1, 1)), np.log(n - p), _KNOTS)
    dfs = np.maximum(np.arange(n + 1) - p, 1)
    at_knots = _ratio_limit(p, np.exp(knots), _trimmed(n, p))
    limits = factor * np.exp(np.interp(np.log(dfs), knots, np.log(at_knots)))
    mean, cov, distances, kept = _core.diagnostics.reweighted_mcd(
        rows, _first_limit(n, p), limits, max(rtol, _LEAST_RTOL)
    )
    return RobustFit(mean, cov * factor, distances / factor, kept > 0)


def _nominal_pvalues(fit: RobustFit) -> FloatArray:
    """From each row's distance to the other kept rows, as if those were a Gaussian sample."""
    n, p = fit.kept.shape[-1], fit.mean.shape[-1]
    factor, m = _consistency(n, p), fit.kept.sum(axis=-1, keepdims=True)
    scaled = fit.squared_distances * (factor * m / (m - 1))
    with np.errstate(divide="ignore"):
        ratios = scaled / np.where(fit.kept, np.maximum(m - 1 - scaled, 0), m + 1) / factor
    return np.asarray(scipy.special.betainc((m - fit.kept - p) / 2, p / 2, 1 / (1 + ratios)))


def is_small(n: int, p: int) -> bool:
    """Whether the fit of Gaussian rows can leave out so many that small nominal p-values fail."""
    return n < 100 and p <= 10


def _log(pvalues: FloatArray) -> FloatArray:
    return np.log(np.maximum(pvalues, np.finfo(float).tiny))


@lru_cache(maxsize=64)
def _simulated_law(n: int, p: int) -> tuple[FloatArray, FloatArray]:
    """Logarithms of nominal p-values, and of the chance that a Gaussian row has one as small."""
    samples = Gaussian(cov=np.eye(p)).rvs((_SIMULATED_ROWS // n, n), rng=0)
    nominal = _log(_nominal_pvalues(robust_fit(samples)))
    nominal = np.sort(nominal[~np.isnan(nominal)])
    ranks = np.geomspace(100, len(nominal), 40).astype(np.intp)
    points, chances = nominal[ranks - 1], np.log(ranks / len(nominal))
    # Further out the law goes on as the power that its last decade shows.
    power = min((chances[12] - chances[0]) / (points[12] - points[0]), 1)
    least = _log(np.zeros(()))
    return np.r_[least, points], np.r_[chances[0] + power * (least - points[0]), chances]


def pvalues(fit: RobustFit) -> FloatArray:
    """The chance that a row of a Gaussian sample lies as far out as each row."""
    n, p = fit.kept.shape[-1], fit.mean.shape[-1]
    nominal = _nominal_pvalues(fit)
    if not is_small(n, p) or not nominal.size:
        return nominal
    return np.exp(np.interp(_log(nominal), *_simulated_law(n, p)))
