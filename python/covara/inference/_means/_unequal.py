"""Tests of the means of groups whose covariances may differ."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ... import _core, linalg
from ..._immutable import cached_property
from ..._inputs._arguments import FloatArray, probability
from ..._inputs._parameters import symmetric_copy
from ..._inputs._types import DataFrame
from ..._inputs._variables import positions
from ..._samples import Data, Moments
from ...distributions._gaussian import Gaussian
from ...distributions._wishart import Wishart
from ...simulation._sources import Source
from .._adjust import adjust_pvalues
from .._calibration import Calibration, Plan, Simulated, refuse_exact
from .._checks import Spread, blank, combined, require_rows, spread_of, where_tested
from .._fitted import Numbers, ScaledF
from .._follow_up import GroupDifferences
from .._regions import MeanTestResult
from .._tables import table_frame
from ._permuted import RescaledWald, studentized

# The most draws of method="auto", unless `draws` is given.
_AUTO_DRAWS = 9999


def behrens_fisher(hypothesis: str, groups: Sequence[Data], wanted: Plan) -> MeanTestResult:
    """The test of two groups that have been read and checked against each other."""
    refuse_exact(wanted, "the test with unequal covariances")
    for group in groups:
        require_rows(group, group.p + 1)
    first, second = groups[0].moments, groups[1].moments
    spread, gap = combined(groups, (1 / first.n, 1 / second.n)), first.mean_minus(second)
    statistic, samples = (
        spread.squared_distance(gap),
        [(first.n, first.cov), (second.n, second.cov)],
    )
    total = spread
    if spread.on_error == "nan" and np.isnan(statistic).any():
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
        estimate=where_tested(gap, statistic, groups[0]),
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


def _wald(means: FloatArray, covs: FloatArray, sizes: FloatArray) -> FloatArray:
    """From means ``(..., k, p)`` and covariances ``(..., k, p, p)``."""
    groups = [(means[..., g, :], covs[..., g, :, :]) for g in range(len(sizes))]
    return _core.inference.wald(groups, (1 / sizes).tolist(), 0.0)


def _johansen(covs: FloatArray, sizes: FloatArray) -> ScaledF:
    """Johansen's (1980) law of Wald's statistic, which is Welch's for one variable."""
    k, p = covs.shape[-3:-1]
    weights = linalg.precision(covs, rtol=0.0) * sizes[..., None, None]
    shares = linalg.solve_matrix(weights.sum(axis=-3, keepdims=True), weights, rtol=0.0)
    rest, q = np.eye(p) - shares, p * (k - 1)
    traces = np.einsum("...ij,...ji->...", rest, rest) + np.einsum("...ii->...", rest) ** 2
    a = (traces / (2 * (sizes - 1))).sum(axis=-1)
    return ScaledF(q, q * (q + 2) / (3 * a), q + 2 * a - 6 * a / (q + 2))


class WaldManovaResult(GroupDifferences):
    """The result of `manova` for unequal covariances.

    Its regions and intervals have an axis for the `pairs`. They hold for all pairs at once, by
    Scheffé's argument, as far as the p-value holds.
    """

    #: Each group's covariance, of shape ``(..., k, p, p)``; the identity if there is no statistic.
    _covs: FloatArray

    @cached_property
    def _as_f(self) -> ScaledF:
        return _johansen(self._covs, self._sizes)

    @property
    def f(self) -> FloatArray:
        """The statistic as Johansen's F. Only ``method="approximation"`` rests on it."""
        return self.statistic / self._as_f.scale

    @property
    def df(self) -> tuple[float, FloatArray]:
        """The two degrees of freedom of `f`."""
        return self._as_f.df1, blank(np.asarray(self._as_f.df2), np.isnan(self.statistic))

    @property
    def effect_size(self) -> FloatArray:
        """Partial η², with the statistic over n - k in place of the Hotelling-Lawley trace."""
        k = len(self._samples)
        return self.statistic / (self.statistic + min(self.p, k - 1) * (self.n - k))

    def univariate(self) -> DataFrame:
        """A pandas frame of each variable's own Welch ANOVA. Its p-values are not adjusted."""
        covs = self._covs.diagonal(0, -2, -1).mT[..., None, None]
        statistics = _wald(self._means.mT[..., None], covs, self._sizes)
        law = _johansen(covs, self._sizes)
        columns: dict[str, Numbers] = {
            "F": statistics / law.scale,
            "df1": law.df1,
            "df2": np.where(np.isnan(statistics), np.nan, law.df2),
            "pvalue": law.sf(statistics),
        }
        labels = [(name,) for name in self.names or range(self.p)]
        return table_frame(columns, ["response"], labels, self._stack)

    def pairwise(self, response: Hashable = None) -> DataFrame:
        """A pandas frame that compares each pair of groups, with Holm's correction.

        The test is `two_sample_mean_test`'s for unequal covariances, or Welch's for one `response`.
        """
        (first, second), gaps, covs = self._pair_positions(), self.estimate, self._covs
        if response is not None:
            [j] = positions([response], self.p, "response", self.names, names_first=True)
            gaps, covs = gaps[..., j : j + 1], covs[..., j : j + 1, j : j + 1]
        sizes, p = self._sizes, gaps.shape[-1]
        totals = self._of_pairs(covs)
        squares = linalg.squared_mahalanobis(totals, np.nan_to_num(gaps), rtol=0.0)
        squares = blank(squares, np.isnan(self.statistic), 1)
        solved = linalg.solve_matrix(totals, covs[..., first, :, :], rtol=0.0)
        fits = [
            _core.inference.matched_f(solved[..., pair, :, :], sizes[a], sizes[b])
            for pair, (a, b) in enumerate(zip(first, second, strict=True))
        ]
        df, scale = np.moveaxis(np.array(fits), 0, -1)
        pvalues = ScaledF(p, df, scale).sf(squares)
        columns = {
            "T2": squares,
            "F": squares / scale,
            "df1": p,
            "df2": np.where(np.isnan(squares), np.nan, df),
            "unadjusted_pvalue": pvalues,
            "pvalue": adjust_pvalues(pvalues[..., None, :])[..., 0, :],
        }
        return table_frame(columns, ["first", "second"], self.pairs, self._stack)

    def _of_pairs(self, covs: FloatArray) -> FloatArray:
        """The covariance of each pair's difference."""
        (first, second), of_means = self._pair_positions(), covs / self._sizes[:, None, None]
        return np.asarray(of_means[..., first, :, :] + of_means[..., second, :, :])

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        bound = self._calibration.critical_value(1 - probability(level, "level"))
        return self._of_pairs(self._covs), np.asarray(bound)[..., None]

    def to_frame(self, level: float = 0.95) -> DataFrame:
        """A pandas frame of the test's F, df, partial η² and p-value, laid out as `manova`'s."""
        (df1, df2), frame = self.df, super().to_frame(level)
        columns: dict[str, Numbers] = {"statistic": self.statistic, "F": self.f, "df1": df1}
        columns |= {"df2": df2, "effect_size": self.effect_size, "pvalue": self.pvalue}
        return frame.assign(**{k: np.ravel(v) if np.ndim(v) else v for k, v in columns.items()})

    def _findings(self) -> list[str]:
        (statistic, *rest), (df1, df2) = super()._findings(), self.df
        quoted = f"Johansen's F({df1}, {df2:.2f}) = {self.f:.5g}"
        return [statistic, f"{quoted}, partial eta^2 = {self.effect_size:.4g}", *rest]


def wald_manova(groups: Sequence[Data], wanted: Plan) -> WaldManovaResult:
    """The test of groups that have been read and checked against each other."""
    refuse_exact(wanted, "MANOVA with unequal covariances")
    spreads, sizes = [spread_of(group) for group in groups], np.array([g.n for g in groups], float)
    failed = np.isnan(sum(spread.apply(linalg.logdet) for spread in spreads))
    covs = np.stack(np.broadcast_arrays(*(spread.cov for spread in spreads)), axis=-3)
    covs[failed] = np.eye(groups[0].p)
    gaps = [group.moments.mean_minus(groups[0].moments) for group in groups]
    means = np.stack(np.broadcast_arrays(*gaps), axis=-2)
    statistic = blank(_wald(means, covs, sizes), failed)
    if wanted.method == "auto" and not wanted.draws_given:
        wanted = replace(wanted, draws=_AUTO_DRAWS)
    law = partial(_johansen, covs, sizes)
    calibration: Calibration
    if wanted.method == "permutation":
        calibration = studentized(statistic, groups, wanted)
    elif wanted.method == "approximation":
        basis = "Johansen's approximation for Gaussian data"
        calibration = Calibration("approximation", law, statistic, basis)
    elif wanted.method == "auto" and all(group.has_rows for group in groups):
        calibration = studentized(statistic, groups, wanted, RescaledWald)
    else:
        basis = "by a parametric bootstrap for Gaussian data"
        calibration = Simulated(
            law, statistic, basis, wanted, partial(_bootstrap_of_groups, covs, sizes)
        )
    return WaldManovaResult(
        "One-way MANOVA for unequal covariances",
        f"the {len(groups)} groups have the same mean, whatever their covariances",
        "Wald's statistic",
        groups,
        calibration,
        _gaps=means[..., 1:, :],
        _covs=covs,
    )


def _bootstrap_of_groups(
    covs: FloatArray, sizes: FloatArray, index: tuple[int, ...]
) -> tuple[tuple[Source, ...], Callable[..., FloatArray]]:
    pairs = zip(covs[index], sizes, strict=True)
    return tuple(Gaussian(cov=cov).moments(int(n)) for cov, n in pairs), _drawn_wald


def _drawn_wald(*groups: Moments) -> FloatArray:
    moments, weights = [(g.mean, g.cov) for g in groups], [1 / group.n for group in groups]
    # A draw that is singular to rounding has a statistic beyond any observed.
    return np.nan_to_num(_core.inference.wald(moments, weights, 0.0), nan=1e100)
