"""Laws whose parameters are real numbers, which may differ between the data sets of a stack."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._arguments import FloatArray, RealArray
from .._immutable import Immutable
from ..nulls import QuadraticForm
from ..nulls._law import DistributionFunctions


class _FittedLaw(Immutable, DistributionFunctions):
    """Its functions broadcast their argument against the parameters."""

    exact = True
    _is_mixture = False
    _vectors: FloatArray

    def _evaluate(self, method: str, x: RealArray) -> FloatArray:
        return _core.exact.evaluate_family(self._is_mixture, self._vectors, method, x)


def _vectors(*parameters: ArrayLike) -> FloatArray:
    vectors = np.empty((*np.broadcast(*parameters).shape, len(parameters)))
    for position, parameter in enumerate(parameters):
        vectors[..., position] = parameter
    return vectors


def _shown(values: ArrayLike) -> str:
    return f"{values:.6g}" if np.ndim(values) == 0 else f"<{np.size(values)} values>"  # type: ignore[str-bytes-safe]


class ScaledF(_FittedLaw):
    """`scale` times Snedecor's F with `df1` and `df2` degrees of freedom."""

    df1: ArrayLike
    df2: ArrayLike
    scale: ArrayLike

    def __init__(self, df1: ArrayLike, df2: ArrayLike, scale: ArrayLike = 1.0) -> None:
        vectors = _vectors(df1, df2, np.multiply(scale, df2) / df1)
        self._set(df1=df1, df2=df2, scale=scale, _vectors=vectors)

    def __repr__(self) -> str:
        return f"{_shown(self.scale)} F({_shown(self.df1)}, {_shown(self.df2)})"


class ChiSquareMixture(_FittedLaw):
    """The sum of weight × χ²(df) over independent terms, each given as (weight, df)."""

    _is_mixture = True
    terms: tuple[tuple[ArrayLike, int], ...]

    def __init__(self, *terms: tuple[ArrayLike, int]) -> None:
        terms = tuple(term for term in terms if term[1])
        self._set(terms=terms, _vectors=_vectors(*(part for term in terms for part in term)))

    def member(self, index: tuple[int, ...]) -> QuadraticForm:
        """The law of one data set, which can be sampled."""
        vector = self._vectors[index]
        return QuadraticForm(np.repeat(vector[::2], vector[1::2].astype(np.intp)))

    def __repr__(self) -> str:
        return " + ".join(f"{_shown(weight)} chi2({df})" for weight, df in self.terms)
