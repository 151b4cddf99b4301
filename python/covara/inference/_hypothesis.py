"""A linear hypothesis on multivariate means, and its four classical tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core, linalg, nulls
from .._inputs._arguments import FloatArray
from ._calibration import Calibration, Plan, gaussian, law_of
from ._checks import Spread

# Beyond this, the rounding of the largest root would show in the others.
_WIDEST_ROOT = 1e5


class Statistic(NamedTuple):
    """A statistic's null law, its name in print, and that of exp(-statistic) if it has one."""

    law: Callable[[int, int, int], nulls.ScalarLaw]
    symbol: str
    ratio: str | None = None


STATISTICS = {
    "wilks": Statistic(nulls.Wilks, "-log lambda", "Wilks' lambda"),
    "pillai": Statistic(nulls.Pillai, "Pillai's trace"),
    "hotelling-lawley": Statistic(nulls.HotellingLawley, "Hotelling-Lawley trace"),
    "roy": Statistic(nulls.Roy, "Roy's largest root"),
}


@dataclass(frozen=True)
class Hypothesis:
    """Hypothesis and error matrices H and E of `p` variables, with their degrees of freedom.

    Every invariant test depends on the two matrices only through the `roots`, the
    min(p, df_hyp) nonzero eigenvalues of E⁻¹H in descending order, so those are what is kept.
    """

    roots: FloatArray
    p: int
    df_error: int
    df_hyp: int

    @classmethod
    def of_effects(
        cls,
        error: Spread,
        df_error: int,
        effects: FloatArray,
        weights: Sequence[float] | None = None,
        center: Sequence[float] | None = None,
    ) -> Hypothesis:
        """From ``error.cov``, which is E / `df_error`, and `effects` of shape ``(..., df_hyp, p)``.

        H is effectsᵀ effects. In a linear model the effects are Qᵀ Y, for an orthonormal basis Q
        of what the term adds to the design. With `weights` and `center`, H is the weighted scatter
        of the rows about ``center @ effects``.
        """
        q, p = effects.shape[-2:]
        scales = [math.sqrt(weight / df_error) for weight in weights or [1.0] * q]
        arguments = effects, center or [0.0] * q, scales
        gram = error.apply(_core.inference.hypothesis, *arguments, False)
        if min(p, q) == 1:
            return cls(gram[..., 0], p, df_error, q)
        roots = np.maximum(linalg.eigvalsh(gram, on_error="nan")[..., ::-1], 0.0)
        wide = roots[..., 0] > _WIDEST_ROOT
        if wide.any():
            whitened = error.apply(_core.inference.hypothesis, *arguments, True)
            roots[wide] = np.linalg.svdvals(whitened[wide]) ** 2
        return cls(roots, p, df_error, q)

    @classmethod
    def of_correlations(cls, correlations: FloatArray, p: int, q: int, df: int) -> Hypothesis:
        """The regression of `p` variables on `q` others, from their canonical `correlations`.

        `df` is that of their joint covariance.
        """
        squares = correlations**2
        return cls(squares / (1 - squares), p, df - q, q)

    def statistic(self, name: str) -> FloatArray:
        """One of the `STATISTICS`."""
        if name == "roy":
            return self.roots[..., 0][()]
        terms = self.roots
        if name == "wilks":
            terms = np.log1p(terms)
        elif name == "pillai":
            terms = terms / (1 + terms)
        # On a stack, a product sums a short axis several times faster than `sum`.
        return terms @ np.ones(terms.shape[-1])

    def test(self, name: str, wanted: Plan) -> Calibration:
        """One of the `STATISTICS`, with the way to its p-value for Gaussian data."""
        law = law_of(STATISTICS[name].law, self.p, self.df_error, self.df_hyp)
        return gaussian(law, self.statistic(name), wanted)
