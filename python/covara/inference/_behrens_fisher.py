"""The test of two means whose covariances may differ."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from .. import _core, linalg
from .._inputs._arguments import FloatArray
from .._inputs._parameters import symmetric_copy
from .._samples import Data
from ..distributions._gaussian import Gaussian
from ..distributions._wishart import Wishart
from ._calibration import Calibration, Plan, Simulated, refuse_exact
from ._checks import Spread, combined, require_rows, where_tested
from ._fitted import ScaledF
from ._permuted_means import studentized
from ._regions import MeanTestResult


def behrens_fisher(hypothesis: str, groups: Sequence[Data], wanted: Plan) -> MeanTestResult:
    """The test of two groups that have been read and checked against each other."""
    refuse_exact(wanted, "the test with unequal covariances")
    for group in groups:
        if group.n <= group.p:
            require_rows(group, group.p + 1)
    first, second = groups
    spread, gap = (
        combined(groups, (1 / first.n, 1 / second.n)),
        first.moments.mean_minus(second.moments),
    )
    statistic = spread.squared_distance(gap)
    samples = [(first.n, first.moments.cov), (second.n, second.moments.cov)]
    total = spread
    if first.on_error == "nan" and np.isnan(statistic).any():
        # Any law will do for a data set that has no statistic.
        total, failed = spread.regular()
        samples = [(n, np.where(failed[..., None, None], total.cov, cov)) for n, cov in samples]
    law = partial(_krishnamoorthy_yu, total, samples)
    calibration: Calibration
    if wanted.method == "permutation":
        calibration = studentized(statistic, groups, wanted)
    elif wanted.method == "simulation":
        basis = "by a parametric bootstrap for Gaussian data"
        calibration = Simulated(law, statistic, basis, wanted, partial(_bootstrap, samples))
    else:
        basis = "Krishnamoorthy and Yu's approximation for Gaussian data"
        calibration = Calibration("approximation", law, statistic, basis)
    return MeanTestResult(
        "Behrens-Fisher test",
        hypothesis + ", whatever their covariances",
        "T2",
        groups,
        calibration,
        estimate=where_tested(gap, statistic, first),
        _cov=spread.cov,
        _weight=1.0,
    )


def _krishnamoorthy_yu(total: Spread, samples: list[tuple[int, FloatArray]]) -> ScaledF:
    """T² with the degrees of freedom that match the variability of the estimated covariance."""
    (n, cov), (m, _) = samples
    # The statistic has shown that the total is regular.
    solved = _core.linalg.solve_matrix(total.cov, cov, (False, 0.0), None)
    df, scale = _core.inference.matched_f(solved, n, m)
    return ScaledF(cov.shape[-1], df[()], scale[()])


def _bootstrap(
    samples: list[tuple[int, FloatArray]], index: tuple[int, ...]
) -> tuple[tuple[Wishart | Gaussian, ...], Callable[..., FloatArray]]:
    covs = np.broadcast_arrays(*(cov / n for n, cov in samples))
    parts = [(n - 1, cov[index]) for (n, _), cov in zip(samples, covs, strict=True)]
    # The statistic is invariant to linear maps, and whitening keeps the draws well conditioned.
    total = parts[0][1] + parts[1][1]
    whiten = linalg.cholesky(linalg.precision(total, rtol=0.0), rtol=0.0)
    shares = np.clip(linalg.eigvalsh(symmetric_copy(whiten.T @ parts[0][1] @ whiten)), 0, 1)
    estimates = (
        Wishart(df, np.diag(share / df))
        for (df, _), share in zip(parts, (shares, 1 - shares), strict=True)
    )
    return (*estimates, Gaussian(cov=np.eye(len(total)))), _drawn_statistic


def _drawn_statistic(first: FloatArray, second: FloatArray, gap: FloatArray) -> FloatArray:
    distances = linalg.squared_mahalanobis(first + second, gap, on_error="nan", rtol=0.0)
    # A draw that is singular to rounding has a statistic beyond any observed.
    return np.nan_to_num(distances, nan=1e100)
