"""One-way multivariate analysis of variance."""

from __future__ import annotations

import math
from collections.abc import Hashable

import numpy as np

from ... import nulls
from ..._inputs._arguments import FloatArray, choice, probability
from ..._inputs._random import Rng
from ..._inputs._types import DataFrame
from ..._inputs._variables import Grouping, Variables
from ..._samples import DataLike, NanPolicy
from ...linalg._options import OnError
from .._calibration import DRAWS, Plan, gaussian, law_of, plan
from .._checks import Spread, blank, pooled, several_groups, tolerate
from .._follow_up import GroupDifferences, Means, pairwise_table, univariate_table
from .._hypothesis import STATISTICS, Hypothesis, HypothesisResult
from ._permuted import rearranged
from ._unequal import WaldManovaResult, wald_manova


class ManovaResult(GroupDifferences, HypothesisResult):
    """A `HypothesisResult`, and a `MeanTestResult` for the difference between each pair of groups.

    Its regions and intervals have an axis for the `pairs`. They hold for all pairs at once, by
    Roy's largest root, whichever statistic the test used.
    """

    @property
    def df_hyp(self) -> int:  # type: ignore[override]
        """One less than the number of groups."""
        return len(self._samples) - 1

    @property
    def df_error(self) -> int:  # type: ignore[override]
        """The number of rows less the number of groups."""
        return self.n - len(self._samples)

    @property
    def _error(self) -> Spread:
        # The test has already judged which of the covariances are singular.
        cov = blank(self._cov, np.isnan(self.statistic), 2)
        return Spread(cov, 0.0, self.names, "every group", on_error="nan")

    def univariate(self) -> DataFrame:
        """A pandas frame of each variable's own one-way ANOVA. Its p-values are not adjusted."""
        means, sizes = self._means, self._sizes
        squares = sizes @ np.square(means - (sizes @ means)[..., None, :] / self.n)
        terms = {"group": (squares, self.df_hyp)}
        return univariate_table(terms, self._error, self.df_error).droplevel("term")

    def pairwise(self, response: Hashable = None, *, level: float = 0.95) -> DataFrame:
        """A pandas frame that compares each pair of groups, with the covariance pooled over all.

        The test is Hotelling's T² with Holm's correction. For one `response` it is Tukey's, with
        intervals for the first mean less the second that all hold with probability `level`.
        """
        means = Means(list(self.groups), self._means, 1 / self._sizes)
        return pairwise_table(means, self._error, self.df_error, response, level)

    def to_frame(self, level: float = 0.95) -> DataFrame:
        """A pandas frame of the test's F, df, partial η² and p-value.

        A stack has a row for each data set. One data set has a row for each pair and variable,
        which starts with the estimate and its interval.
        """
        if self._stack:
            return HypothesisResult.to_frame(self)
        return super().to_frame(level).assign(**self._columns())

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        first, second = self._pair_positions()
        alpha = 1 - probability(level, "level")
        roy = law_of(nulls.Roy, self.p, self.df_error, self.df_hyp)
        critical = gaussian(roy, np.zeros(()), Plan("auto", DRAWS, 0)).critical_value(alpha)
        weights = 1 / self._sizes[first] + 1 / self._sizes[second]
        return self._cov[..., None, :, :], self.df_error * critical * weights


def manova(
    *groups: DataLike,
    by: Grouping = None,
    statistic: str | None = None,
    equal_cov: bool | None = None,
    method: str = "auto",
    draws: int | None = None,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> ManovaResult | WaldManovaResult:
    """Test that groups have the same mean.

    Parameters
    ----------
    *groups : data
        Two or more samples, or one with `by`.
    by : column names or positions, or an array of labels, optional
        Several columns give a group for each combination that occurs.
    statistic : {"wilks", "pillai", "hotelling-lawley", "roy"}, optional
        For equal covariances. For Wilks', the default, ``.statistic`` is -log lambda and ``.ratio``
        is lambda. Pillai's and the Hotelling-Lawley trace are exact up to 50 roots, min(p, k - 1),
        and simulated beyond.
    equal_cov : bool, optional
        Whether the groups are taken to have one covariance. By default they are, except in a
        permutation test that names no `statistic`. If not, each needs more rows than variables, and
        the statistic is Wald's, Σ n (m - c)ᵀ S⁻¹ (m - c) with the c that makes it least. "auto"
        then permutes the rows, rescaled to each group's spread, or for `Moments` is a parametric
        bootstrap, with at most 9,999 draws by default. "approximation" is Johansen's (1980) F.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    ManovaResult or WaldManovaResult
        The statistic and p-value, ``.f``, ``.df`` and ``.effect_size``, the follow-ups
        ``.univariate()`` and ``.pairwise()``, and simultaneous intervals for each pair of groups.

    See Also
    --------
    linear_model : Several factors, and covariates.
    two_sample_mean_test : Two groups, whose covariances may differ.
    equal_covariance_test : Checks the assumption of equal covariances.

    Examples
    --------
    >>> x = [[1, 2], [2, 1], [3, 5], [5, 2], [7, 3], [6, 1], [2, 7], [4, 6], [3, 9]]
    >>> result = manova(x, by=list("aaabbbccc"))
    >>> print(result.ratio.round(4), result.pvalue.round(4))
    0.0417 0.0018
    """
    wanted = plan(method, draws, rng, permutes=True)
    if equal_cov is None:
        equal_cov = wanted.method != "permutation" or statistic is not None
    if not equal_cov and statistic is not None:
        raise ValueError(
            f"statistic={statistic!r:.60} needs equal covariances; leave it out for equal_cov=False"
        )
    statistic = "wilks" if statistic is None else choice(statistic, "statistic", STATISTICS)
    samples = tolerate(several_groups(groups, by, nan_policy, columns), on_error)
    if not equal_cov:
        return wald_manova(samples, wanted)
    within, df, gaps = pooled(samples)
    first, *sizes = (sample.n for sample in samples)
    # The scatter of the k means about the grand mean equals that of the k - 1 gaps about this one.
    total = first + sum(sizes)
    center = [n / (total + math.sqrt(first * total)) for n in sizes]
    [hypothesis] = Hypothesis.of_effects(within, df, gaps, [len(sizes)], sizes, center)
    calibration = (
        rearranged(hypothesis.statistic(statistic), statistic, samples, wanted)
        if wanted.method == "permutation"
        else hypothesis.test(statistic, wanted)
    )
    return ManovaResult(
        "One-way MANOVA",
        f"the {len(samples)} groups have the same mean, given that they have the same covariance",
        STATISTICS[statistic].symbol,
        samples,
        calibration,
        roots=hypothesis.roots,
        _gaps=gaps,
        _cov=within.cov,
        _ratio=STATISTICS[statistic].ratio,
    )
