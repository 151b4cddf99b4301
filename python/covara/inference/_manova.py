"""One-way multivariate analysis of variance."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from .. import _core, linalg, nulls
from .._arguments import FloatArray, choice, probability
from .._data import Data, NanPolicy
from .._immutable import cached_property, read_only
from .._random import Rng
from ._calibration import DRAWS, Plan, gaussian, plan
from ._checks import Spread, pooled, several_groups
from ._parts import in_parts
from ._regions import MeanTestResult

_STATISTICS = {
    "wilks": (nulls.Wilks, "-log lambda"),
    "pillai": (nulls.Pillai, "Pillai's trace"),
    "hotelling-lawley": (nulls.HotellingLawley, "Hotelling-Lawley trace"),
    "roy": (nulls.Roy, "Roy's largest root"),
}
# Beyond this, the rounding of the largest root would show in the others.
_WIDEST_ROOT = 1e5
# With more groups than this beside the first, matrix products are quicker than the kernel.
_FEW = 8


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
        return tuple(combinations(self.groups, 2))

    @cached_property
    def estimate(self) -> FloatArray:  # type: ignore[override]
        """The first mean of each pair less the second, of shape ``(..., pairs, p)``."""
        means = np.insert(self._gaps, 0, 0.0, axis=-2)
        first, second = np.triu_indices(len(self.groups), 1)
        return read_only(means[..., first, :] - means[..., second, :])

    def _shape_and_bound(self, level: float) -> tuple[FloatArray, FloatArray]:
        law, alpha = self.null, 1 - probability(level, "level")
        roy = nulls.Roy(law.p, law.df_error, law.df_hyp)
        critical = gaussian(roy, np.zeros(()), Plan("auto", DRAWS, 0)).critical_value(alpha)
        weights = [1 / n + 1 / m for n, m in combinations(self.groups.values(), 2)]
        return self._cov[..., None, :, :], law.df_error * critical * np.array(weights)

    def _row_labels(self) -> Any:
        return [(*pair, name) for pair in self.pairs for name in self.names or range(self.p)]


def manova(
    *groups: Any,
    by: Any = None,
    statistic: str = "wilks",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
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
    method, draws, rng, nan_policy
        See `covara.inference`.

    Examples
    --------
    >>> x = [[1, 2], [2, 1], [3, 5], [5, 2], [7, 3], [6, 1], [2, 7], [4, 6], [3, 9]]
    >>> result = manova(x, by=list("aaabbbccc"))
    >>> print(result.ratio.round(4), result.pvalue.round(4))
    0.0417 0.0018
    """
    wanted = plan(method, draws, rng)
    law, symbol = _STATISTICS[choice(statistic, "statistic", _STATISTICS)]
    samples = several_groups(groups, by, nan_policy)
    within, df, gaps = pooled(samples)
    roots = in_parts(
        lambda part: _roots(within._replace(cov=within.cov[part]), samples, gaps[part], df),
        gaps.shape[:-2],
        4 * len(samples) * samples[0].p,
    )
    if statistic == "roy":
        value = roots[..., 0][()]
    else:
        terms = (
            np.log1p(roots)
            if statistic == "wilks"
            else roots / (1 + roots)
            if statistic == "pillai"
            else roots
        )
        value = terms @ np.ones(roots.shape[-1])
    return ManovaResult(
        "One-way MANOVA",
        f"the {len(samples)} groups have the same mean, given that they have the same covariance",
        symbol,
        samples,
        gaussian(law(samples[0].p, df, len(samples) - 1), value, wanted),
        roots=roots,
        _gaps=gaps,
        _cov=within.cov,
        _ratio="Wilks' lambda" if statistic == "wilks" else None,
    )


def _contrasts(samples: Sequence[Data], gaps: FloatArray, df: int) -> FloatArray:
    """Rows D with Dᵀ D = H / df."""
    # H = Gᵀ (N - n nᵀ / total) G for the later groups' sizes n, and this is a root of the middle.
    sizes = np.array([sample.n for sample in samples[1:]], dtype=np.float64)
    total = samples[0].n + sizes.sum()
    center = sizes / (total + math.sqrt(samples[0].n * total))
    return (gaps - (center @ gaps)[..., None, :]) * np.sqrt(sizes / df)[:, None]  # type: ignore[no-any-return]


def _roots(within: Spread, samples: Sequence[Data], gaps: FloatArray, df: int) -> FloatArray:
    """The nonzero eigenvalues of E⁻¹H, descending."""
    q, p = gaps.shape[-2:]
    if q <= _FEW:
        mixing = _contrasts(samples, np.eye(q), df).ravel().tolist()
        gram = within.apply(_core.inference.hypothesis, gaps, mixing)
    else:
        whitened = _whitened(within, _contrasts(samples, gaps, df))
        gram = whitened @ whitened.mT if q <= p else whitened.mT @ whitened
    if min(p, q) == 1:
        return gram[..., 0]
    roots = np.maximum(linalg.eigvalsh(gram)[..., ::-1], 0.0)
    wide = roots[..., 0] > _WIDEST_ROOT
    if wide.any():
        whitened = _whitened(within, _contrasts(samples, gaps, df))
        roots[wide] = np.linalg.svdvals(whitened[wide]) ** 2
    return roots


def _whitened(within: Spread, rows: FloatArray) -> FloatArray:
    return rows @ linalg.cholesky(within.apply(linalg.precision), rtol=0.0)
