"""The textbooks' χ² and F approximations to the null laws."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .. import nulls
from .._inputs._arguments import FloatArray
from ._fitted import ScaledF


class Approximation(NamedTuple):
    """A statistic in the form that published tables use.

    Attributes
    ----------
    statistic : float or ndarray
        χ² if there is one number of degrees of freedom, and F if there are two.
    df : tuple of float
    second_order : float
        The weight that is moved to χ² with 4 more degrees of freedom, as in Mauchly's test.
    """

    statistic: FloatArray
    df: tuple[float, ...]
    second_order: float = 0.0

    @property
    def law_name(self) -> str:
        """Such as ``F(4, 46)``."""
        return f"{('chi2', 'F')[len(self.df) - 1]}({', '.join(f'{df:.10g}' for df in self.df)})"

    @property
    def log_pvalue(self) -> FloatArray:
        """The logarithm of the approximate p-value."""
        if len(self.df) == 2:
            return ScaledF(*self.df).logsf(self.statistic)
        df = int(self.df[0])
        if df == 0:
            return np.zeros_like(self.statistic)[()]
        first = nulls.ChiSquare(df).logsf(self.statistic)
        if not self.second_order:
            return first
        growth = np.expm1(nulls.ChiSquare(df + 4).logsf(self.statistic) - first)
        return np.minimum(first + np.log1p(self.second_order * growth), 0.0)


def constraints(law: nulls.ScalarLaw) -> int:
    """The degrees of freedom of the χ² limit of a covariance test."""
    if isinstance(law, nulls.Independence):
        return (sum(law.sizes) ** 2 - sum(size**2 for size in law.sizes)) // 2
    assert isinstance(law, (nulls.Sphericity, nulls.BoxM, nulls.KnownCovariance))
    entries = law.p * (law.p + 1) // 2
    if isinstance(law, nulls.BoxM):
        return (len(law.dfs) - 1) * entries
    return entries - isinstance(law, nulls.Sphericity)


def approximate(law: nulls.ScalarLaw, statistic: FloatArray) -> Approximation:
    """`statistic`, whose null law is `law`, as χ² or F."""
    match law:
        case nulls.ChiSquare(df=df):
            return Approximation(statistic, (df,))
        case nulls.HotellingT2(p=p, df=df):
            return _as_f(statistic / df, p, df - p + 1)
        case nulls.Wilks() | nulls.Pillai() | nulls.HotellingLawley() | nulls.Roy():
            return _manova(law, statistic)
        case nulls.Sphericity(p=p, df=df):
            # Bartlett's factor, and the next term of Box's series.
            factor = df - (2 * p**2 + p + 2) / (6 * p)
            weight = (p + 2) * (p - 1) * (p - 2) * (2 * p**3 + 6 * p**2 + 3 * p + 2) / 288
            return Approximation(
                factor * statistic, (constraints(law),), weight / (p * factor) ** 2
            )
        case nulls.KnownCovariance(p=p, df=df):
            factor = 1 - (2 * p + 1 - 2 / (p + 1)) / (6 * df - 1)
        case nulls.BoxM(p=p, dfs=dfs):
            spread = (sum(1 / df for df in dfs) - 1 / sum(dfs)) / (len(dfs) - 1)
            factor = 1 - spread * (2 * p**2 + 3 * p - 1) / (6 * (p + 1))
        case nulls.Independence(sizes=sizes, df=df):
            cubes = sum(sizes) ** 3 - sum(size**3 for size in sizes)
            factor = df - 0.5 - cubes / (6 * constraints(law))
        case _:
            raise ValueError(f"{law} has no textbook approximation")
    return Approximation(factor * statistic, (constraints(law),))


def _as_f(odds: FloatArray, df1: float, df2: float) -> Approximation:
    return Approximation(odds * (df2 / df1), (df1, df2))


def _manova(
    law: nulls.Wilks | nulls.Pillai | nulls.HotellingLawley | nulls.Roy, statistic: FloatArray
) -> Approximation:
    p, q, spare = law.p, law.df_hyp, law.df_error - law.p
    roots = min(p, q)
    if isinstance(law, nulls.Wilks):
        # Rao's F, which is exact for up to two roots.
        power = math.sqrt(((p * q) ** 2 - 4) / (p**2 + q**2 - 5)) if roots > 2 else roots
        df2 = (spare + (p + q - 1) / 2) * power - p * q / 2 + 1
        return _as_f(np.expm1(statistic / power), p * q, df2)
    if isinstance(law, nulls.Pillai):
        odds = statistic / np.maximum(roots - statistic, roots * np.finfo(float).eps)
        return _as_f(odds, p * q, roots * (spare + roots))
    if isinstance(law, nulls.Roy):
        # This F is only an upper bound.
        return _as_f(statistic, max(p, q), law.df_error - max(p, q) + q)
    df2 = roots * (spare - 1) + 2
    if df2 < 1:
        raise ValueError(
            "the F approximation to the Hotelling-Lawley trace needs more error degrees of freedom "
            'than variables; use method="auto"'
        )
    return _as_f(statistic / roots, p * q, df2)
