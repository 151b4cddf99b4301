"""A covariance far below the stated one, in rows too few to show whether their tails are long.

A small sample of a skewed population often misses the far tail. It then looks Gaussian and has too
little variance, so no check of its shape can protect the test.
"""

from __future__ import annotations

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ... import _core, linalg, nulls
from ..._inputs._arguments import FloatArray, RealArray, any_of
from ..._samples import Data
from ...distributions._gaussian import Gaussian
from .._calibration import Calibration
from ._screen import Findings, Verdict, sample_of, screen

# With more rows, or more numbers, hardly any lognormal sample passes for Gaussian.
_MOST_ROWS, _MOST_NUMBERS = 40, 80
# A Gaussian p-value above this stands, since it rejects nothing.
_LEVEL = 0.1
_DRAWS = 8000


def _falls_short(sample: Data, stated: RealArray) -> NDArray[np.bool_]:
    traces = np.einsum("...ij,...ij->...", linalg.precision(stated), sample.moments.cov)
    return np.asarray(traces < sample.p)


@lru_cache(maxsize=8)
def _deceptive_statistics(n: int, p: int) -> FloatArray:
    """In order, those of the lognormal samples that pass for Gaussian and fall short."""
    logs = Gaussian(cov=np.eye(p)).rvs((_DRAWS, n), rng=0)
    sample = sample_of(np.exp(logs) / math.sqrt(math.e * (math.e - 1)))
    deceptive = (screen([sample]).verdict == Verdict.GAUSSIAN) & _falls_short(sample, np.eye(p))
    cov, rtol = sample.moments.cov, sample.moments.rtol
    return np.sort(_core.inference.divergence(cov[deceptive], np.eye(p), n - 1, rtol))


@lru_cache(maxsize=8)
def _critical_value(n: int, p: int) -> float:
    return float(nulls.KnownCovariance(p, n - 1).isf(_LEVEL))


class MissedTail(Calibration):
    """The share of lognormal samples that pass for Gaussian and fall as far short."""

    def __init__(self, statistic: FloatArray, sample: Data) -> None:
        basis = f"simulated from {_DRAWS:,} lognormal samples"
        super().__init__("simulation", None, statistic, basis)
        deceptive = _deceptive_statistics(sample.n, sample.p)
        self._pvalue = (len(deceptive) - np.searchsorted(deceptive, statistic)) / _DRAWS

    def pvalue(self) -> FloatArray:
        return np.asarray(self._pvalue)[()]

    @np.errstate(divide="ignore")
    def log_pvalue(self) -> FloatArray:
        return np.log(self.pvalue())

    def standard_error(self) -> FloatArray:
        return np.sqrt(self.pvalue() * (1 - self.pvalue()) / _DRAWS)

    def words(self) -> str:
        return self.basis


def missed_tail(
    law: nulls.ScalarLaw, statistic: FloatArray, sample: Data, stated: RealArray, found: Findings
) -> tuple[MissedTail, NDArray[np.bool_]] | None:
    """The calibration, and where it raises a small p-value of rows that passed the screen."""
    if sample.n > _MOST_ROWS or sample.n * sample.p > _MOST_NUMBERS:
        return None
    passed = found.verdict == Verdict.GAUSSIAN
    suspect = passed & (statistic > _critical_value(sample.n, sample.p))
    if not (any_of(suspect) and any_of(suspect := suspect & _falls_short(sample, stated))):
        return None
    calibration = MissedTail(statistic, sample)
    raised = suspect & (calibration.pvalue() > law.sf(statistic))
    return (calibration, raised) if raised.any() else None
