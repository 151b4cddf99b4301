"""One-way multivariate analysis of variance."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import nulls
from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, choice, probability
from .._inputs._random import Rng
from .._inputs._variables import Variables
from .._samples import NanPolicy
from ..linalg._options import OnError
from ._calibration import DRAWS, Plan, gaussian, law_of, plan
from ._checks import blank, pooled, several_groups, tolerate
from ._hypothesis import STATISTICS, Hypothesis
from ._regions import MeanTestResult

# The most pairs of groups, and the most pairs times variables, that a result will list.
_MOST_PAIRS, _MOST_DIFFERENCES = 10**7, 10**8


class ManovaResult(MeanTestResult):
    """A `MeanTestResult` for the difference between each pair of groups.

    Its regions and intervals have an axis for the `pairs`. They hold for all pairs at once, by
    Roy's largest root, whichever statistic the test used.

    Attributes
    ----------
    roots : ndarray, shape (..., min(p, k - 1))
        The eigenvalues of E⁻¹H, descending.
    """

    roots: FloatArray
    #: Each later group's mean less the first's.
    _gaps: FloatArray

    @property
    def pairs(self) -> tuple[tuple[Hashable, Hashable], ...]:
        """The labels of each pair of groups."""
        self._require_few_pairs()
        return tuple(combinations(self.groups, 2))

    def _require_few_pairs(self) -> None:
        pairs = math.comb(len(self._samples), 2)
        if pairs > _MOST_PAIRS or pairs * self.p > _MOST_DIFFERENCES:
            raise ValueError(
                f"{len(self._samples):,} groups make {pairs:,} pairs, too many to list (the limit "
                f"is {min(_MOST_PAIRS, _MOST_DIFFERENCES // self.p):,}); test the groups that "
                "you want to compare"
            )

    def _pair_positions(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        self._require_few_pairs()
        return np.triu_indices(len(self._samples), 1)

    @cached_property
    def estimate(self) -> FloatArray:  # type: ignore[override]
        """The first mean of each pair less the second, of shape ``(..., pairs, p)``."""
        means = np.insert(self._gaps, 0, 0.0, axis=-2)
        first, second = self._pair_positions()
        differences = means[..., first, :] - means[..., second, :]
        return read_only(blank(differences, np.isnan(self.statistic), 2))

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        first, second = self._pair_positions()
        law, alpha = self.null, 1 - probability(level, "level")
        roy = law_of(nulls.Roy, law.p, law.df_error, law.df_hyp)
        critical = gaussian(roy, np.zeros(()), Plan("auto", DRAWS, 0)).critical_value(alpha)
        sizes = np.array(list(self.groups.values()))
        weights = 1 / sizes[first] + 1 / sizes[second]
        return self._cov[..., None, :, :], law.df_error * critical * weights

    def _row_labels(self) -> Sequence[Hashable]:
        return [(*pair, name) for pair in self.pairs for name in self.names or range(self.p)]


def manova(
    *groups: Any,
    by: Any = None,
    statistic: str = "wilks",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> ManovaResult:
    """Test that groups with the same covariance have the same mean.

    Parameters
    ----------
    *groups : data
        Two or more samples, or one with `by`.
    by : column names or positions, or an array of labels, optional
        Several columns give a group for each combination that occurs.
    statistic : {"wilks", "pillai", "hotelling-lawley", "roy"}
        For Wilks', ``.statistic`` is -log lambda and ``.ratio`` is lambda. Pillai's and the
        Hotelling-Lawley trace are simulated, unless there are two groups or one variable.
    method, draws, rng, columns, nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    ManovaResult
        The statistic and p-value, and simultaneous intervals for each pair of groups.

    See Also
    --------
    two_sample_mean_test : Two groups, whose covariances may differ.
    equal_covariance_test : Checks the assumption of equal covariances.

    Examples
    --------
    >>> x = [[1, 2], [2, 1], [3, 5], [5, 2], [7, 3], [6, 1], [2, 7], [4, 6], [3, 9]]
    >>> result = manova(x, by=list("aaabbbccc"))
    >>> print(result.ratio.round(4), result.pvalue.round(4))
    0.0417 0.0018
    """
    wanted = plan(method, draws, rng)
    statistic = choice(statistic, "statistic", STATISTICS)
    samples = tolerate(several_groups(groups, by, nan_policy, columns), on_error)
    within, df, gaps = pooled(samples)
    first, *sizes = (sample.n for sample in samples)
    # The scatter of the k means about the grand mean equals that of the k - 1 gaps about this one.
    total = first + sum(sizes)
    center = [n / (total + math.sqrt(first * total)) for n in sizes]
    hypothesis = Hypothesis.of_effects(within, df, gaps, sizes, center)
    return ManovaResult(
        "One-way MANOVA",
        f"the {len(samples)} groups have the same mean, given that they have the same covariance",
        STATISTICS[statistic].symbol,
        samples,
        hypothesis.test(statistic, wanted),
        roots=hypothesis.roots,
        _gaps=gaps,
        _cov=within.cov,
        _ratio=STATISTICS[statistic].ratio,
    )
