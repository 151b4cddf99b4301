"""One-way multivariate analysis of variance."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import _core, linalg, nulls
from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, choice, probability
from .._inputs._random import Rng
from .._inputs._variables import Variables
from .._samples import Data, NanPolicy
from ._calibration import DRAWS, Plan, gaussian, law_of, plan
from ._checks import Spread, pooled, several_groups
from ._parts import in_parts
from ._regions import MeanTestResult

_STATISTICS = {
    "wilks": (nulls.Wilks, "-log lambda"),
    "pillai": (nulls.Pillai, "Pillai's trace"),
    "hotelling-lawley": (nulls.HotellingLawley, "Hotelling-Lawley trace"),
    "roy": (nulls.Roy, "Roy's largest root"),
}
#: What each root adds to a statistic.
_TERMS: dict[str, Callable[[FloatArray], FloatArray]] = {
    "wilks": np.log1p,
    "pillai": lambda roots: roots / (1 + roots),
    "hotelling-lawley": lambda roots: roots,
}
# Beyond this, the rounding of the largest root would show in the others.
_WIDEST_ROOT = 1e5
# With more groups than this beside the first, matrix products are quicker than the kernel.
_FEW = 8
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
        return read_only(means[..., first, :] - means[..., second, :])

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        first, second = self._pair_positions()
        law, alpha = self.null, 1 - probability(level, "level")
        roy = law_of(nulls.Roy, law.p, law.df_error, law.df_hyp)
        critical = gaussian(roy, np.zeros(()), Plan("auto", DRAWS, 0)).critical_value(alpha)
        sizes = np.array(list(self.groups.values()))
        weights = 1 / sizes[first] + 1 / sizes[second]
        return self._cov[..., None, :, :], law.df_error * critical * weights

    def _row_labels(self) -> Any:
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
    method, draws, rng, columns, nan_policy
        See `covara.inference`.

    Examples
    --------
    >>> x = [[1, 2], [2, 1], [3, 5], [5, 2], [7, 3], [6, 1], [2, 7], [4, 6], [3, 9]]
    >>> result = manova(x, by=list("aaabbbccc"))
    >>> print(result.ratio.round(4), result.pvalue.round(4))
    0.0417 0.0018
    """
    wanted = plan(method, draws, rng)
    statistic = choice(statistic, "statistic", _STATISTICS)
    law, symbol = _STATISTICS[statistic]
    samples = several_groups(groups, by, nan_policy, columns)
    within, df, gaps = pooled(samples)
    hypothesis = _Hypothesis(within, gaps, *_weights(samples, df), gaps.shape[:-2])
    roots = in_parts(_Hypothesis.roots, 4 * len(samples) * samples[0].p, hypothesis)
    if statistic == "roy":
        value = roots[..., 0][()]
    else:
        # A product sums a short axis several times faster than a reduction.
        value = _TERMS[statistic](roots) @ np.array([1.0] * roots.shape[-1])
    return ManovaResult(
        "One-way MANOVA",
        f"the {len(samples)} groups have the same mean, given that they have the same covariance",
        symbol,
        samples,
        gaussian(law_of(law, samples[0].p, df, len(samples) - 1), value, wanted),
        roots=roots,
        _gaps=gaps,
        _cov=within.cov,
        _ratio="Wilks' lambda" if statistic == "wilks" else None,
    )


def _weights(samples: Sequence[Data], df: int) -> tuple[list[float], list[float]]:
    """The `center` and `scales` of a `_Hypothesis`."""
    # H = Gᵀ (N - n nᵀ / total) G for the later groups' sizes n, and these give the middle's root.
    first, *sizes = [sample.n for sample in samples]
    total = first + sum(sizes)
    divisor = total + math.sqrt(first * total)
    return [n / divisor for n in sizes], [math.sqrt(n / df) for n in sizes]


class _Hypothesis(NamedTuple):
    """H / df is Dᵀ D, for the rows D = (`gaps` - `center` @ `gaps`) × `scales`."""

    within: Spread
    gaps: FloatArray
    center: list[float]
    scales: list[float]
    batch_shape: tuple[int, ...]

    def part(self, index: slice) -> _Hypothesis:
        within, gaps = replace(self.within, cov=self.within.cov[index]), self.gaps[index]
        return self._replace(within=within, gaps=gaps, batch_shape=gaps.shape[:-2])

    def roots(self) -> FloatArray:
        """The nonzero eigenvalues of E⁻¹H, descending."""
        q, p = self.gaps.shape[-2:]
        if q <= _FEW:
            gram = self.within.apply(
                _core.inference.hypothesis, self.gaps, self.center, self.scales
            )
        else:
            whitened = self._whitened()
            gram = whitened @ whitened.mT if q <= p else whitened.mT @ whitened
        if min(p, q) == 1:
            return gram[..., 0]
        roots = np.maximum(linalg.eigvalsh(gram)[..., ::-1], 0.0)
        wide = roots[..., 0] > _WIDEST_ROOT
        if np.count_nonzero(wide):
            roots[wide] = np.linalg.svdvals(self._whitened()[wide]) ** 2
        return roots

    def _whitened(self) -> FloatArray:
        rows = (self.gaps - (self.center @ self.gaps)[..., None, :]) * np.array(self.scales)[
            :, None
        ]
        return rows @ linalg.cholesky(self.within.apply(linalg.precision), rtol=0.0)  # type: ignore[no-any-return]
