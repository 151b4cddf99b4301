"""Laws whose parameters are real numbers, which may differ between the data sets of a stack."""

from __future__ import annotations

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable
from .._inputs._arguments import FloatArray, RealArray
from .._inputs._random import Rng, Size, request
from ..nulls import ChiSquare, QuadraticForm
from ..nulls._law import DistributionFunctions
from ..nulls._stack import written

#: One number for all data sets, or one for each.
Numbers: TypeAlias = float | RealArray


class _FittedLaw(Immutable, DistributionFunctions):
    """Its functions broadcast their argument against the parameters."""

    exact = True
    _is_mixture = False

    @property
    def _parameters(self) -> list[ArrayLike]:
        raise NotImplementedError

    def _evaluate(self, method: str, x: RealArray) -> FloatArray:
        parameters = [*map(np.asarray, self._parameters)]
        return _core.exact.evaluate_family(self._is_mixture, parameters, method, x)

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Draw from the law of each data set; the arguments are those of every ``rvs``."""
        batch = np.broadcast_shapes(*map(np.shape, self._parameters))
        shape, seed, start = request(size, rng, start, batch, out)
        # χ²(2) is -2 log of a uniform variable, and keeps its digits far out in the tail.
        draws = ChiSquare(2).rvs(shape, rng=seed, start=start * math.prod(batch))
        return written(self.isf(np.exp(draws / -2)), out)


def _shown(values: ArrayLike) -> str:
    return f"{values:.6g}" if np.ndim(values) == 0 else f"<{np.size(values)} values>"  # type: ignore[str-bytes-safe]


class ScaledF(_FittedLaw):
    """`scale` times Snedecor's F with `df1` and `df2` degrees of freedom."""

    df1: float
    df2: Numbers
    scale: Numbers

    def __init__(self, df1: float, df2: Numbers, scale: Numbers = 1.0) -> None:
        self._set(df1=df1, df2=df2, scale=scale)

    @property
    def _parameters(self) -> list[ArrayLike]:
        return [self.df1, self.df2, self.scale * self.df2 / self.df1]

    def _spare(self, moment: str, needed: int) -> FloatArray:
        if np.any(self.df2 <= needed):
            raise ValueError(
                f"the {moment} does not exist: F has one only if its second degrees of freedom "
                f"exceed {needed}"
            )
        return np.subtract(self.df2, needed, dtype=np.float64)

    @property
    def mean(self) -> FloatArray:
        """The mean. It is a ValueError if there is none."""
        return self.scale * self.df2 / self._spare("mean", 2)

    @property
    def var(self) -> FloatArray:
        """The variance. It is a ValueError if there is none."""
        spread = 2 * (self.df1 + self.df2 - 2) / (self.df1 * self._spare("variance", 4))
        return spread * self.mean**2

    def __repr__(self) -> str:
        return f"{_shown(self.scale)} F({_shown(self.df1)}, {_shown(self.df2)})"


class ChiSquareMixture(_FittedLaw):
    """The sum of weight × χ²(df) over independent terms, each given as (weight, df)."""

    _is_mixture = True
    terms: tuple[tuple[FloatArray, int], ...]

    def __init__(self, *terms: tuple[FloatArray, int]) -> None:
        self._set(terms=tuple((weight, df) for weight, df in terms if df))

    @property
    def _parameters(self) -> list[ArrayLike]:
        return [number for term in self.terms for number in term]

    @property
    def mean(self) -> FloatArray:
        """The mean."""
        return sum(weight * df for weight, df in self.terms)  # type: ignore[return-value]

    @property
    def var(self) -> FloatArray:
        """The variance."""
        return sum(2 * weight**2 * df for weight, df in self.terms)  # type: ignore[return-value]

    def member(self, index: tuple[int, ...]) -> QuadraticForm:
        """The law of one data set, which is quicker to sample."""
        weights, dfs = zip(*((weight[index], df) for weight, df in self.terms), strict=True)
        return QuadraticForm(np.repeat(weights, dfs))

    def __repr__(self) -> str:
        return " + ".join(f"{_shown(weight)} chi2({df})" for weight, df in self.terms)
