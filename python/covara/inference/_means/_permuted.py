"""The permutation laws of statistics that compare means."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from itertools import accumulate

import numpy as np

from ... import _core, linalg
from ..._inputs._arguments import FloatArray, RealArray
from ..._samples import Data
from .._calibration import Plan
from .._hypothesis import Hypothesis
from .._resampling import (
    Permuted,
    Rearrangement,
    ResampledNull,
    Scheme,
    joined,
    rows_of,
    squared_lengths,
    whitened,
)

# Beyond this ratio of effect to error, rounding would decide between arrangements that tie.
_LARGEST_ROOT = 1e6


class _OfMeans(ResampledNull):
    """Permutations of groups, or sign flips of one sample, that keep the total scatter."""

    needs = "means"

    def __init__(self, sizes: Sequence[int], rows: FloatArray) -> None:
        super().__init__(rows, _scheme(sizes), sizes)

    def threshold(self, statistic: float) -> FloatArray:
        return self._as_given()

    def _effects(self, means: FloatArray) -> FloatArray:
        """Vectors whose scatter is the hypothesis matrix, of shape ``(df_hyp, p, draws)``."""
        effects, (*others, last) = means.transpose(1, 2, 0).copy(), self.sizes
        if others:
            # The weighted means add up to 0, so the last can be shared out among the others.
            effects[:-1] += effects[-1] * (last - math.sqrt(last * self.n)) / (self.n - last)
            effects = effects[:-1]
        effects *= np.sqrt(others or [last])[:, None, None]
        return effects

    def __repr__(self) -> str:
        return f"{'sign flips' if self.scheme == 'sign_flips' else 'permutations'} of the rows"


def _scheme(sizes: Sequence[int]) -> Scheme:
    return "permutations" if len(sizes) > 1 else "sign_flips"


class RearrangedChiSquare(_OfMeans):
    """The statistic for a known covariance."""

    def __init__(self, sizes: Sequence[int], rows: FloatArray, cov: FloatArray) -> None:
        white = np.linalg.solve(linalg.cholesky(cov, rtol=0.0), rows.T).T
        super().__init__(sizes, np.asarray(white, np.float64))

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        return np.asarray(np.square(self._effects(means)).sum(axis=(0, 1)))


class RearrangedRoots(_OfMeans):
    """One of MANOVA's statistics, or "T2". With the total scatter fixed, the means decide it."""

    def __init__(self, name: str, sizes: Sequence[int], rows: FloatArray) -> None:
        super().__init__(sizes, whitened(rows) / math.sqrt(len(rows) - 1))
        self.name = name

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        effects, df = self._effects(means), self.n - len(self.sizes)
        q, p, _ = effects.shape
        gram = np.einsum("apn,bpn->nab" if q <= p else "qan,qbn->nab", effects, effects)
        shares = gram[:, 0] if min(p, q) == 1 else linalg.eigvalsh(gram)[:, ::-1]
        shares = np.minimum(shares, _LARGEST_ROOT / (1 + _LARGEST_ROOT))
        roots = shares / (1 - shares)
        if self.name == "T2":
            return df * roots[:, 0]
        return Hypothesis(roots, p, df, q).statistic(self.name)


class PermutedWald(ResampledNull):
    """Wald's statistic, in which each group has its own covariance in each permutation.

    It is exact for exchangeable rows, and holds in large samples for any covariances (Chung and
    Romano, 2016).
    """

    words = "studentized permutations of the rows"

    def __init__(self, sizes: Sequence[int], centered: FloatArray) -> None:
        super().__init__(whitened(centered), "permutations", sizes)
        self._scales = np.ones(len(sizes))

    def threshold(self, statistic: float) -> FloatArray | float:
        return self._as_given()

    def _statistic(self, means: FloatArray, covs: FloatArray) -> FloatArray:
        groups = [(means[:, g] * scale, covs[:, g]) for g, scale in enumerate(self._scales)]
        weights = (self._scales**2 / self.sizes).tolist()
        # A singular arrangement separates the groups perfectly.
        return np.fmin(_core.inference.wald(groups, weights, 1e-11), _LARGEST_ROOT * self.n / 10)


class RescaledWald(PermutedWald):
    """The same, with each row brought to the overall spread of the group that it is dealt to.

    Plain permutations give the law for equal spreads. That is too short-tailed if a small group is
    the widest, the more so for skewed rows. This one is not exact, but stays nearer its level.
    """

    words = "studentized permutations of the rows, rescaled to each group's spread"

    def __init__(self, sizes: Sequence[int], centered: FloatArray) -> None:
        rows, starts = whitened(centered), [0, *accumulate(sizes[:-1])]
        # A low power of the lengths depends little on whether a group has caught the far tail.
        scales = (np.add.reduceat(squared_lengths(rows) ** 0.25, starts) / sizes) ** 2
        rows /= np.repeat(scales, sizes)[:, None]
        super().__init__(sizes, rows - rows.mean(axis=0))
        self._scales = scales

    def threshold(self, statistic: float) -> float:
        return min(statistic, _LARGEST_ROOT * self.n / 10)


def rearranged(
    statistic: FloatArray,
    name: str | FloatArray,
    samples: Sequence[Data],
    wanted: Plan,
    point: RealArray | None = None,
) -> Permuted:
    """Permutations of groups with one covariance, or sign flips of one sample about `point`.

    `name` is the statistic's, or for χ² a copy of the known covariance.
    """
    sizes, p = [sample.n for sample in samples], samples[0].p
    if len(samples) > 1:
        rows = joined(samples)
    else:
        rows = rows_of(samples[0]) - (0.0 if point is None else point[..., None, :])
    design = Rearrangement(_scheme(sizes), sum(sizes), sizes, p + 30)
    if isinstance(name, str):
        return Permuted(statistic, wanted, design, partial(RearrangedRoots, name, sizes), rows)
    make = partial(RearrangedChiSquare, sizes)
    return Permuted(statistic, wanted, design, make, rows, name)


def studentized(
    statistic: FloatArray,
    groups: Sequence[Data],
    wanted: Plan,
    kind: type[PermutedWald] = PermutedWald,
) -> Permuted:
    """Permutations of groups whose covariances may differ."""
    sizes = [group.n for group in groups]
    design = Rearrangement("permutations", sum(sizes), sizes, (groups[0].p + 4) ** 2)
    return Permuted(statistic, wanted, design, partial(kind, sizes), joined(groups))
