"""Responses on a design: their effects and their error covariance."""

from __future__ import annotations

import math

import numpy as np

from .. import _core
from .._inputs._arguments import EPS, FloatArray
from .._inputs._names import Names
from .._samples import Data
from .._samples._rounding import (
    clear_constants,
    dependence_within_rounding,
    least_rtol,
    require_ordinary,
)
from .._samples._rows import Rows
from ..inference._calibration import Plan
from ..inference._checks import Spread, blank, counted
from ..inference._hypothesis import STATISTICS, Hypothesis, HypothesisResult
from ..linalg._options import OnError
from ._design import Design

# Residuals below this share of a response's range are the rounding of a perfect fit.
_PERFECT = 1e-12
# The squares of a smaller range underflow.
_LEAST_RANGE = 1e-140


class Fit:
    """The least-squares fit of `rows`, one response matrix or a stack, which it does not copy.

    If the rows were computed from larger numbers, whose rounding they carry, `sizes` are those.
    """

    def __init__(
        self,
        design: Design,
        rows: Rows,
        omitted: int,
        on_error: OnError,
        sizes: FloatArray | None = None,
    ) -> None:
        self.design, self.rows, self.omitted = design, rows, omitted
        (effects, cov, self._reach), regular = _core.inference.least_squares(
            design.basis, rows.values, design.has_constant
        )
        #: Of shape (..., p, rank).
        self.effects, self._origins = effects, sizes
        self.failed, rtol = np.zeros(cov.shape[:-2], bool), least_rtol(cov.shape[-1])
        if not regular or rows.epsilon > EPS or sizes is not None:
            self._set_aside(cov, on_error)
            noisy = self.sizes + self._reach * (_PERFECT / rows.epsilon / 4)
            clear_constants(noisy, cov, rows.epsilon)
            rtol = dependence_within_rounding(noisy, cov, rows.epsilon)
        self.error = Spread(cov, rtol, rows.names, "the residuals", on_error=on_error)

    def _set_aside(self, cov: FloatArray, on_error: OnError) -> None:
        """Refuse the responses that are not finite or out of range, or make them `failed`."""
        tiny = (self._reach > 0) & (self._reach < _LEAST_RANGE)
        variances = np.where(tiny, 0.0, 1 + cov.diagonal(0, -2, -1))
        if on_error == "raise":
            require_ordinary(self.rows, variances)
        self.failed = np.asarray((tiny | ~np.isfinite(variances)).any(axis=-1))
        for values in self.effects, cov, self._reach:
            values[self.failed] = 0.0

    @property
    def sizes(self) -> FloatArray:
        """How large the numbers behind each response are, and so their rounding."""
        origins = self.rows.values[..., 0, :] if self._origins is None else self._origins
        sizes = np.abs(origins, dtype=np.float64) + self._reach
        return np.where(self.failed[..., None], 0.0, sizes)

    @property
    def sample(self) -> Data:
        """The responses, as a result describes them."""
        return Data(self.rows, self.rows.argument, self.omitted)

    def combined(self, values: FloatArray, weights: FloatArray, names: Names) -> Fit:
        """The fit of `values`, which are the responses times `weights`."""
        rows, sizes = self.rows._replace(values=values, names=names), self.sizes @ np.abs(weights)
        return Fit(self.design, rows, self.omitted, self.error.on_error, sizes)

    def along(self, directions: FloatArray) -> FloatArray:
        """``directions @ effects``, of shape ``(..., len(directions), p)``."""
        *leading, rank = self.effects.shape
        flat = self.effects.reshape(math.prod(leading), rank) @ directions.T
        return flat.reshape(*leading, len(directions)).mT

    def estimates(self, directions: FloatArray) -> FloatArray:
        """As `along`, with NaN for the responses that could not be fitted."""
        return blank(self.along(directions), self.failed, 2)

    def tests(
        self, title: str, terms: dict[str, int], effects: FloatArray, statistic: str, wanted: Plan
    ) -> list[HypothesisResult]:
        """The tests whose H is effectsᵀ effects. `terms` has each one's words and df."""
        p, df, kind = effects.shape[-1], self.design.df_error, STATISTICS[statistic]
        if df < p:
            raise ValueError(
                f"data has too few rows: {self.design.n}, but a multivariate test needs at least "
                f"{p + self.design.rank} for {counted(p, 'response')} and "
                f"{counted(self.design.rank, 'parameter')}; univariate() needs fewer"
            )
        each = Hypothesis.of_effects(self.error, df, effects, list(terms.values()))
        return [
            HypothesisResult(
                title,
                words,
                kind.symbol,
                [self.sample],
                found.test(statistic, wanted),
                roots=found.roots,
                df_hyp=found.df_hyp,
                df_error=df,
                _ratio=kind.ratio,
            )
            for words, found in zip(terms, each, strict=True)
        ]
