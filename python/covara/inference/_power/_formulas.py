"""The power of the tests of Gaussian means, from their noncentral laws."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import _core, nulls
from ..._inputs._arguments import FloatArray
from ..._samples import read, read_groups
from ...nulls._power import HasPower
from .._calibration import DRAWS, gaussian
from .._calibration import plan as pvalue_plan
from .._manova import manova
from .._means import known_covariance, mean_test, two_sample_mean_test
from ._study import Estimate, PlannedTest

# Covariances are the same if they differ by this much, on the correlation scale.
_SAME = 1e-9


def by_formula(plan: PlannedTest, result: Any, precision: float | None) -> Estimate | None:
    """The power, or None if the statistic has no noncentral law for these populations.

    `result` is the test's on the populations' own moments, so its statistic is the noncentrality.
    """
    if plan.test not in (mean_test, two_sample_mean_test, manova):
        return None
    if result is None or not _share_covariance(plan):
        return None
    law = result.null
    if not isinstance(law, HasPower | nulls.ChiSquare) or np.isnan(result.statistic).any():
        return None
    if isinstance(law, HasPower) and plan.option("equal_cov") is False:
        return None
    if not law.exact and plan.method != "auto":
        return None
    size = plan.alpha if plan.method in ("auto", "exact") else _true_size(law, plan)
    if isinstance(law, nulls.ChiSquare):
        tail = np.vectorize(_core.exact.noncentral_chi_square, otypes=[float])
        value = tail(law.df, result.statistic, law.isf(size))
        return Estimate(value[()], np.zeros_like(value)[()], "exact", "from the noncentral χ²")
    if isinstance(law, nulls.HotellingT2):
        noncentrality = np.asarray(result.statistic)[..., None]
    else:
        noncentrality = result.roots * result.null.df_error
    value, error = law.power(noncentrality, size, precision=precision, rng=plan.seed)
    if not error.any():
        basis = "from the noncentral F" if noncentrality.any() else "since the means are equal"
        return Estimate(value, error, "exact", basis)
    return Estimate(value, error, "simulation", f"of the noncentral form of {law!r}")


def _share_covariance(plan: PlannedTest) -> bool:
    """Whether the tested variables have one covariance, which is the known one if that is given."""
    expected = [population.expected(2) for population in plan.populations]
    columns = plan.option("columns")
    if len(expected) == 1:
        samples = [read(expected[0], "x", "raise", columns)]
    else:
        samples = read_groups(expected, None, "raise", columns)
    covs: list[FloatArray] = [sample.moments.cov for sample in samples]
    if plan.option("cov") is not None:
        covs.append(np.asarray(known_covariance(plan.option("cov"), samples[0]), np.float64))
    deviations = np.sqrt(covs[0].diagonal(0, -2, -1))
    allowed = _SAME * deviations[..., None] * deviations[..., None, :]
    return all(np.all(np.abs(cov - covs[0]) <= allowed) for cov in covs[1:])


def _true_size(law: nulls.ScalarLaw, plan: PlannedTest) -> float:
    """How often an approximate or simulated p-value is at most alpha under the null hypothesis."""
    wanted = pvalue_plan(plan.method, plan.option("draws") or DRAWS, plan.seed)
    low, high = -60.0, 30.0
    for _ in range(6):
        logits = np.linspace(low, high, 65)
        levels = 1 / (1 + np.exp(-logits))
        rejected = gaussian(law, law.isf(levels[1:-1]), wanted).pvalue() <= plan.alpha
        low, high = logits[np.count_nonzero(rejected) :][:2]
    return 1 / (1 + math.exp(-low))
