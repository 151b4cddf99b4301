"""What follows a multivariate test: each response on its own, and the pairs of levels."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import nulls
from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray, first_index, probability
from .._inputs._types import DataFrame
from .._inputs._variables import positions
from ._adjust import adjust_pvalues
from ._checks import Spread, blank
from ._fitted import ScaledF
from ._regions import MeanTestResult
from ._tables import table_frame

# The most pairs, and the most pairs times variables, that a result will list.
_MOST_PAIRS, _MOST_DIFFERENCES = 10**7, 10**8
# Their pairs are about as many as `nulls.MaxT` takes.
_MOST_TUKEY_LEVELS = 63


def require_few_pairs(groups: int, p: int) -> None:
    """Refuse to list the differences in `p` variables between too many groups."""
    pairs, most = math.comb(groups, 2), min(_MOST_PAIRS, _MOST_DIFFERENCES // p)
    if pairs > most:
        raise ValueError(
            f"{groups:,} groups make {pairs:,} pairs, too many to list (the limit is {most:,}); "
            "test the groups that you want to compare"
        )


def variances_of(error: Spread, chosen: Sequence[int] | None = None) -> FloatArray:
    """The error variances of the `chosen` responses, or of all. A zero is refused, or is NaN."""
    chosen = range(error.cov.shape[-1]) if chosen is None else chosen
    variances = error.cov.diagonal(0, -2, -1)[..., list(chosen)]
    if error.on_error == "raise" and not variances.all():
        *index, column = first_index(variances == 0)
        error.refuse(tuple(index), chosen[column])
    return np.where(variances > 0, variances, np.nan)


def univariate_table(
    terms: Mapping[str, tuple[FloatArray, int]], error: Spread, df_error: int
) -> DataFrame:
    """An ANOVA of each response, from each term's sums of squares ``(..., p)`` and their df."""
    variances = variances_of(error)
    *batch, p = variances.shape
    sums = np.concatenate([squares for squares, _ in terms.values()], axis=-1)
    errors = np.tile(variances * df_error, len(terms))
    ratios = [(squares / df / variances, df) for squares, df in terms.values()]
    columns = {
        "sum_sq": sums,
        "error_sum_sq": errors,
        "F": np.concatenate([f for f, _ in ratios], axis=-1),
        "df1": np.repeat([df for _, df in ratios], p),
        "df2": df_error,
        "effect_size": sums / (sums + errors),
        "pvalue": np.concatenate([ScaledF(df, df_error).sf(f) for f, df in ratios], axis=-1),
    }
    labels = [(term, name) for term in terms for name in error.names or range(p)]
    return table_frame(columns, ["term", "response"], labels, tuple(batch))


class Means(NamedTuple):
    """The estimated means of k levels, up to a common shift."""

    levels: Sequence[Hashable]
    #: Of shape ``(..., k, p)``.
    values: FloatArray
    #: Their k × k covariance in units of the error variance, or its diagonal if that is all.
    unscaled_cov: FloatArray


def pairwise_table(
    means: Means, error: Spread, df_error: int, response: Hashable, level: float
) -> DataFrame:
    """Each pair of levels, by T² and Holm's correction, or in one `response` by Tukey's method."""
    level, (*batch, k, p) = probability(level, "level"), means.values.shape
    require_few_pairs(k, p)
    first, second = np.triu_indices(k, 1)
    gaps, cov = means.values[..., first, :] - means.values[..., second, :], means.unscaled_cov
    own = cov if cov.ndim == 1 else cov.diagonal()
    weights = own[first] + own[second] - (0 if cov.ndim == 1 else 2 * cov[first, second])
    if response is None and p > 1:
        columns = _hotelling(gaps, weights, error, df_error)
    else:
        chosen = [0] if response is None else [response]
        [j] = positions(chosen, p, "response", error.names, names_first=True)
        errors = np.sqrt(variances_of(error, [j]) * weights)
        columns = _tukey(gaps[..., j], errors, _largest_t(cov, df_error), df_error, level)
    pairs = list(combinations(means.levels, 2))
    return table_frame(columns, ["first", "second"], pairs, tuple(batch))


def _hotelling(
    gaps: FloatArray, weights: FloatArray, error: Spread, df: int
) -> dict[str, FloatArray | int]:
    p = gaps.shape[-1]
    squares = np.moveaxis(error.squared_distance(np.moveaxis(gaps, -2, 0)), 0, -1) / weights
    pvalues = nulls.HotellingT2(p, df).sf(squares)
    return {
        "T2": squares,
        "F": squares * (df - p + 1) / (df * p),
        "df1": p,
        "df2": df - p + 1,
        "effect_size": squares / (squares + df),
        "unadjusted_pvalue": pvalues,
        "pvalue": adjust_pvalues(pvalues[..., None, :])[..., 0, :],
    }


def _largest_t(cov: FloatArray, df: int) -> nulls.MaxT:
    """The law of the largest |t| among all pairs of means with this covariance."""
    if len(cov) > _MOST_TUKEY_LEVELS:
        raise ValueError(
            f"Tukey's method takes at most {_MOST_TUKEY_LEVELS} levels, not {len(cov):,}; test the "
            "levels that you want to compare"
        )
    first, second = np.triu_indices(len(cov), 1)
    square = np.diag(cov) if cov.ndim == 1 else cov
    rows = square[first] - square[second]
    of_pairs = rows[:, first] - rows[:, second]
    return nulls.MaxT((of_pairs + of_pairs.T) / 2, df)


def _tukey(
    gaps: FloatArray, errors: FloatArray, law: nulls.MaxT, df: int, level: float
) -> dict[str, FloatArray | int]:
    t, margins = gaps / errors, law.isf(1 - level) * errors
    return {
        "estimate": gaps,
        "standard_error": errors,
        "low": gaps - margins,
        "high": gaps + margins,
        "t": t,
        "df": df,
        "unadjusted_pvalue": ScaledF(1, df).sf(t * t),
        "pvalue": law.sf(np.abs(t)),
    }


class GroupDifferences(MeanTestResult):
    """A `MeanTestResult` whose estimate, regions and intervals have an axis for the `pairs`."""

    #: Each later group's mean less the first's.
    _gaps: FloatArray

    @property
    def _sizes(self) -> FloatArray:
        return np.array(list(self.groups.values()), float)

    @property
    def _means(self) -> FloatArray:
        """Each group's mean less the first's."""
        return blank(np.insert(self._gaps, 0, 0.0, axis=-2), np.isnan(self.statistic), 2)

    @property
    def pairs(self) -> tuple[tuple[Hashable, Hashable], ...]:
        """The labels of each pair of groups."""
        require_few_pairs(len(self._samples), self.p)
        return tuple(combinations(self.groups, 2))

    def _pair_positions(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        require_few_pairs(len(self._samples), self.p)
        return np.triu_indices(len(self._samples), 1)

    @cached_property
    def estimate(self) -> FloatArray:  # type: ignore[override]
        """The first mean of each pair less the second, of shape ``(..., pairs, p)``."""
        means, (first, second) = self._means, self._pair_positions()
        return read_only(means[..., first, :] - means[..., second, :])

    def _row_labels(self) -> Sequence[Hashable]:
        return [(*pair, name) for pair in self.pairs for name in self.names or range(self.p)]
