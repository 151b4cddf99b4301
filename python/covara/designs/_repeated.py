"""Analysis of variance for repeated measures."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, nulls
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, at_first, choice
from .._inputs._names import Tabular
from .._inputs._random import Rng
from .._inputs._types import DataFrame
from .._inputs._variables import Variables
from .._pvalue_text import pvalue_text
from .._samples import NanPolicy
from ..inference import TestResult
from ..inference._calibration import DRAWS, Plan, gaussian, law_of, plan
from ..inference._checks import counted
from ..inference._covariances._sphericity import MAUCHLY, helmert
from ..inference._fitted import ScaledF
from ..inference._hypothesis import STATISTICS, HypothesisResult
from ..inference._result import data_line
from ..inference._tables import printable
from ..linalg._options import OnError
from ._anova import TermTable, df_text
from ._design import anova_type
from ._fit import Fit
from ._formula import subsets
from ._subjects import from_long, from_wide


class Correction(NamedTuple):
    """A factor on both degrees of freedom of F, and the p-value with it."""

    epsilon: FloatArray
    pvalue: FloatArray


class RepeatedTerm(Immutable, Tabular):
    """The tests of one term of a design with repeated measures.

    Attributes
    ----------
    f : float or ndarray
    df : tuple of int
        Its two degrees of freedom, before any correction.
    sum_sq, error_sum_sq : float or ndarray
    epsilon : float or ndarray
        Greenhouse and Geisser's factor on both. It is 1 for a term with one contrast.
    sphericity : TestResult or None
        Mauchly's test, for Gaussian data.
    multivariate : HypothesisResult or None
        The test that needs no sphericity. Both are None if the contrasts' covariance is singular,
        as it is with too few subjects, and `sphericity` is None for a term between subjects.
    """

    f: FloatArray
    df: tuple[int, int]
    sum_sq: FloatArray
    error_sum_sq: FloatArray
    epsilon: FloatArray
    sphericity: TestResult | None
    multivariate: HypothesisResult | None
    _name: str
    _huynh_feldt: FloatArray

    def _log_pvalue(self, epsilon: FloatArray | float) -> FloatArray:
        # Only rounding takes a corrected df below 1, and `fmax` passes over an untested NaN.
        df1, df2 = (np.fmax(df * epsilon, 1.0) for df in self.df)
        return ScaledF(df1, df2).logsf(self.f)  # type: ignore[arg-type]

    @cached_property
    def log_pvalue(self) -> FloatArray:
        """The natural logarithm of `pvalue`, which does not underflow."""
        return read_only(self._log_pvalue(self.epsilon))

    @property
    def pvalue(self) -> FloatArray:
        """The p-value with Greenhouse and Geisser's correction."""
        return np.exp(self.log_pvalue)

    @property
    def uncorrected_pvalue(self) -> FloatArray:
        """The p-value that is exact under sphericity."""
        return np.exp(self._log_pvalue(1.0))

    @property
    def huynh_feldt(self) -> Correction:
        """Huynh and Feldt's ε, as Lecoutre corrected it and at most 1, and its p-value."""
        return Correction(self._huynh_feldt, np.exp(self._log_pvalue(self._huynh_feldt)))

    @property
    def effect_size(self) -> FloatArray:
        """Partial η²."""
        return self.sum_sq / (self.sum_sq + self.error_sum_sq)

    def _alone(self) -> RepeatedMeasures:
        return RepeatedMeasures({self._name: self}, ["Repeated measures"], [_NOTE], self.f.shape)

    def to_frame(self) -> DataFrame:
        """This term's row of `RepeatedMeasures.to_frame`."""
        return self._alone().to_frame()

    def __repr__(self) -> str:
        return repr(self._alone())


_NOTE = "P-values: both df are multiplied by Greenhouse and Geisser's epsilon"


class RepeatedMeasures(TermTable[RepeatedTerm]):
    """A mapping from each term to its `RepeatedTerm`. Printing it gives the table."""

    def _columns(self, line: RepeatedTerm) -> Mapping[str, ArrayLike]:
        corrected, mauchly, joint = line.huynh_feldt, line.sphericity, line.multivariate
        return {
            "sum_sq": line.sum_sq,
            "error_sum_sq": line.error_sum_sq,
            "F": line.f,
            "df1": line.df[0],
            "df2": line.df[1],
            "effect_size": line.effect_size,
            "epsilon": line.epsilon,
            "pvalue": line.pvalue,
            "uncorrected_pvalue": line.uncorrected_pvalue,
            "huynh_feldt_epsilon": corrected.epsilon,
            "huynh_feldt_pvalue": corrected.pvalue,
            "mauchly_w": np.nan if mauchly is None else np.exp(-mauchly.statistic),
            "mauchly_pvalue": np.nan if mauchly is None else mauchly.pvalue,
            "multivariate_pvalue": np.nan if joint is None else joint.pvalue,
        }

    def _cells(self, line: RepeatedTerm) -> dict[str, str]:
        mauchly = line.sphericity if line.sphericity and line.sphericity.p > 1 else None
        return {
            "F": f"{line.f:.4g}",
            "df1": df_text(line.df[0]),
            "df2": df_text(line.df[1]),
            "partial eta^2": f"{line.effect_size:.3f}",
            "epsilon": f"{line.epsilon:.3f}",
            "p-value": pvalue_text(float(line.log_pvalue)),
            "Mauchly's p": "" if mauchly is None else pvalue_text(float(mauchly.log_pvalue)),
        }


def repeated_measures(
    data: ArrayLike,
    within: object,
    between: object = None,
    *,
    columns: Variables | None = None,
    subject: object = None,
    value: Hashable = None,
    type: int = 3,
    statistic: str = "wilks",
    method: str = "auto",
    draws: int = DRAWS,
    rng: Rng = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> RepeatedMeasures:
    """Test factors within subjects, factors between them, and their interactions.

    Parameters
    ----------
    data : frame, or array_like of shape (..., n, p)
        Wide, with a row for each subject; or a long frame, with a row for each measurement.
    within : mapping, or column names
        For wide data, each factor's levels or their number, with the last factor varying fastest
        along the columns. For long data, the columns that hold the levels.
    between : str, list of str, or labels, optional
        A formula without a left side, or columns to cross, or for wide data a label for each row.
        A column of whole numbers is a factor, unless it is written ``I(x)``.
    columns : names or positions, optional
        The measures of wide data. By default, all columns that `between` does not use.
    subject, value : column names, optional
        For long data: the column or columns that identify a subject, and the measurements.
    type : {1, 2, 3}
        As in `LinearModel.anova`.
    statistic, method, draws, rng
        For the multivariate tests, as in `LinearModel.anova`.
    nan_policy : {"raise", "omit"}
        Whether a subject that lacks a measurement is refused, or dropped and counted.
    on_error
        See `covara.inference`.

    Returns
    -------
    RepeatedMeasures
        A mapping from terms, named as ``between:within``, to their `RepeatedTerm`.

    Examples
    --------
    >>> x = [[1, 2, 4], [2, 2, 7], [3, 5, 5], [4, 4, 9], [2, 4, 3], [5, 6, 6]]
    >>> time = repeated_measures(x, {"time": 3})["time"]
    >>> print(time.f.round(3), time.df, time.pvalue.round(4))
    6.677 (2, 10) 0.047
    """
    kind, wanted = anova_type(type), plan(method, draws, rng)
    statistic = choice(statistic, "statistic", STATISTICS)
    on_error = choice(on_error, "on_error", ("raise", "nan"))  # type: ignore[assignment]
    if subject is None and value is None:
        subjects = from_wide(data, within, between, columns, nan_policy)
    elif subject is None or value is None or columns is not None:
        raise TypeError("long data needs both subject= and value=, and takes no columns=")
    else:
        subjects = from_long(data, within, between, subject, value, nan_policy)
    design, factors, y = subjects.between, subjects.within, subjects.rows.values
    if shared := factors.keys() & {design.name(term) for term in design.terms}:
        raise ValueError(f"{shared.pop()!r} is in both within and between; rename one")
    whole, lines = Fit(design, subjects.rows, subjects.omitted, on_error), {}
    hypotheses = {term: design.hypothesis(term, kind) for term in design.terms}
    for chosen in subsets(list(factors))[not design.variables :]:
        blocks = (
            helmert(k).T if f in chosen else np.full((k, 1), k**-0.5) for f, k in factors.items()
        )
        weights = reduce(np.kron, blocks)
        with np.errstate(all="ignore"):
            # Contrasts do not see a subject's own level, so it need not cost them digits.
            values = np.subtract(y, y[..., :1] if chosen else 0, dtype=np.float64) @ weights
        stratum = _Stratum(whole.combined(values, weights, None), chosen, statistic, wanted)
        for term, directions in hypotheses.items():
            if name := ":".join([design.name(term)] * bool(term) + list(chosen)):
                lines[name] = stratum.test(name, directions)
    shown = ", ".join(f"{printable(name)} ({k} levels)" for name, k in factors.items())
    size, stack = f"{counted(design.n, 'subject')}, measured at {shown}", y.shape[:-2]
    remarks = [_NOTE, *design.remarks()]
    if kind == 3 and design.covariates:
        names = ", ".join(repr(design.name([v])) for v in design.covariates)
        remarks.append(f"Terms within subjects are tested where {names} = 0; see center(...)")
    heading = [
        f"Repeated-measures ANOVA of type {kind}",
        data_line(size, subjects.omitted, stack, "subject"),
    ]
    return RepeatedMeasures(lines, heading, remarks, stack)


class _Stratum:
    """The orthonormal contrasts of one term within subjects, whose error its tests share."""

    def __init__(self, fit: Fit, within: tuple[str, ...], statistic: str, wanted: Plan) -> None:
        self.fit, self.statistic, self.wanted = fit, statistic, wanted
        cov, df = fit.error.cov, fit.design.df_error
        size, total = cov.shape[-1], np.trace(cov, axis1=-2, axis2=-1)
        if fit.error.on_error == "raise" and not total.all():
            subject = f"effect of {':'.join(within)!r}" if within else "mean of the measures"
            raise ValueError(
                f"the {subject}{at_first(total == 0)} is the same for all subjects of "
                "a group, so there is no error to test against"
            )
        self.total = np.where(total > 0, total, np.nan)[()]
        self.epsilon = 1 / (size * np.square(cov / self.total[..., None, None]).sum(axis=(-2, -1)))
        self.epsilon = np.minimum(self.epsilon, 1.0)
        gained, spare = (df + 1) * size * self.epsilon - 2, size * (df - size * self.epsilon)
        # With one error df the ratio is 0/0, and nothing can be added to the first ε.
        ratio = gained / np.maximum(spare, math.ulp(1.0)) if df > 1 else self.epsilon
        self.huynh_feldt = np.minimum(ratio, 1.0)
        fit.error = replace(fit.error, on_error="nan")
        self.is_regular, self.sphericity = False, None
        if df < size:
            return
        statistics = fit.error.apply(_core.inference.sphericity)[()]
        self.is_regular = bool(np.ndim(statistics) or not np.isnan(statistics))
        if within and self.is_regular:
            words = f"the orthonormal contrasts of {':'.join(within)!r} are spherical"
            calibration = gaussian(law_of(nulls.Sphericity, size, df), statistics, wanted)
            arguments = MAUCHLY, words, "-log W", [fit.sample], calibration
            self.sphericity = TestResult(*arguments, _ratio="W")

    def test(self, name: str, directions: FloatArray) -> RepeatedTerm:
        """The tests of a term, whose part between subjects has these `directions`."""
        effects, df = self.fit.along(directions), self.fit.design.df_error
        (q, size), squares = effects.shape[-2:], np.square(effects).sum(axis=(-2, -1))
        multivariate = None
        if self.is_regular:
            title, words = "Multivariate test of repeated measures", f"{name!r} has no effect"
            terms = {words: effects.shape[-2]}
            [multivariate] = self.fit.tests(title, terms, effects, self.statistic, self.wanted)
        return RepeatedTerm()._set(
            f=squares / q / self.total,
            df=(q * size, df * size),
            sum_sq=squares,
            error_sum_sq=df * self.total,
            epsilon=self.epsilon,
            sphericity=self.sphericity,
            multivariate=multivariate,
            _name=name,
            _huynh_feldt=self.huynh_feldt,
        )
