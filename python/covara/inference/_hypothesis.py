"""A linear hypothesis on multivariate means, and its four classical tests."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _core, linalg, nulls
from .._immutable import cached_property
from .._inputs._arguments import FloatArray, any_of
from .._inputs._types import DataFrame
from ._approximations import Approximation, approximate
from ._calibration import Calibration, Plan, gaussian, law_of
from ._checks import Spread
from ._result import TestResult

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
        terms: Sequence[int],
        weights: Sequence[float] | None = None,
        center: Sequence[float] | None = None,
    ) -> list[Hypothesis]:
        """One for each term, from ``error.cov``, which is E / `df_error`.

        `effects` has shape ``(..., sum(terms), p)``: the df_hyp rows of each term in turn.
        H is effectsᵀ effects. In a linear model the effects are Qᵀ Y, for an orthonormal basis Q
        of what the term adds to the design. With `weights` and `center`, H is the weighted scatter
        of the rows about ``center @ effects``.
        """
        rows, p = effects.shape[-2:]
        scales = [math.sqrt(weight / df_error) for weight in weights or [1.0] * rows]
        arguments = effects, terms, center or [0.0] * rows, scales
        grams = error.apply(_core.inference.hypothesis, *arguments, False)
        found: list[Hypothesis] = []
        for q in terms:
            side = min(p, q)
            roots, grams = grams[..., : side**2], grams[..., side**2 :]
            if side > 1:
                gram = roots.reshape(*roots.shape[:-1], side, side)
                roots = np.maximum(linalg.eigvalsh(gram, on_error="nan")[..., ::-1], 0.0)
                if any_of(wide := roots[..., 0] > _WIDEST_ROOT):
                    whitened = error.apply(_core.inference.hypothesis, *arguments, True)[wide]
                    own = whitened[:, p * sum(terms[: len(found)]) :][:, : p * q]
                    roots[wide] = np.linalg.svdvals(own.reshape(-1, p, q)) ** 2
            found.append(cls(np.ascontiguousarray(roots), p, df_error, q))
        return found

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
        return gaussian(self._law(name), self.statistic(name), wanted)

    def _law(self, name: str) -> nulls.ScalarLaw:
        return law_of(STATISTICS[name].law, self.p, self.df_error, self.df_hyp)

    def as_f(self, name: str) -> Approximation | None:
        """One of the `STATISTICS` as the F of published tables, if the error df allow one."""
        if name == "hotelling-lawley" and self.df_error == self.p and self.roots.shape[-1] > 1:
            return None
        return approximate(self._law(name), self.statistic(name))

    def effect_size(self, name: str) -> FloatArray:
        """The partial η² that goes with one of the `STATISTICS`."""
        value = self.statistic(name) / (1 if name == "roy" else self.roots.shape[-1])
        if name == "wilks":
            return -np.expm1(-value)
        return value if name == "pillai" else value / (1 + value)


class HypothesisResult(TestResult):
    """A `TestResult` for a linear hypothesis on means, with what a paper reports of it.

    Attributes
    ----------
    roots : ndarray, shape (..., min(p, df_hyp))
        The eigenvalues of E⁻¹H, descending.
    df_hyp, df_error : int
        The degrees of freedom of H and of E.
    """

    roots: FloatArray
    df_hyp: int
    df_error: int

    @property
    def _hypothesis(self) -> Hypothesis:
        return Hypothesis(self.roots, self.p, self.df_error, self.df_hyp)

    @property
    def _name(self) -> str:
        return next(name for name, kind in STATISTICS.items() if kind.symbol == self._symbol)

    @cached_property
    def _as_f(self) -> Approximation | None:
        return self._hypothesis.as_f(self._name)

    @property
    def f(self) -> FloatArray | None:
        """The statistic as the F that R, SAS and SPSS print. The p-value does not rest on it.

        It is None for a Hotelling-Lawley trace of several roots with only p error df.
        """
        return None if self._as_f is None else self._as_f.statistic.copy()

    @property
    def df(self) -> tuple[float, ...] | None:
        """The two degrees of freedom of `f`."""
        if self._as_f is None:
            return None
        return tuple(int(df) if df == int(df) else df for df in self._as_f.df)

    @property
    def effect_size(self) -> FloatArray:
        """Partial η², from the statistic that was tested.

        With s roots it is 1 - Λ^(1/s) for Wilks' Λ, V/s for Pillai's V, U/(s + U) for the
        Hotelling-Lawley U, and λ/(1 + λ) for Roy's λ.
        """
        return self._hypothesis.effect_size(self._name)

    def _columns(self) -> dict[str, FloatArray | float]:
        """The numbers of this test's line in a table."""
        df1, df2 = self.df or (math.nan, math.nan)
        columns = {
            "statistic": self.statistic,
            "ratio": self.ratio,
            "F": math.nan if self.f is None else self.f,
            "df1": df1,
            "df2": df2,
            "effect_size": self.effect_size,
            "pvalue": self.pvalue,
        }
        return {name: values for name, values in columns.items() if values is not None}

    def to_frame(self) -> DataFrame:
        """A pandas frame of the statistic, F, its df, partial η² and p-value of each data set."""
        frame = TestResult.to_frame(self)
        for place, (name, values) in enumerate(self._columns().items()):
            if name not in frame:
                frame.insert(place, name, np.broadcast_to(values, self._stack).flatten())
        return frame

    def _notebook_frame(self) -> DataFrame | None:
        return None if super()._notebook_frame() is None else HypothesisResult.to_frame(self)

    def _findings(self) -> list[str]:
        statistic, *rest = super()._findings()
        quoted = f"partial eta^2 = {self.effect_size:.4g}"
        if self._as_f is not None:
            df1, df2 = self._as_f.df
            quoted = f"F({df1:.10g}, {round(df2, 2):.10g}) = {self.f:.5g}, {quoted}"
        return [statistic, quoted, *rest]
