"""The multivariate linear model."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, RealArray, choice
from .._inputs._names import Names, Tabular, to_frame
from .._inputs._random import Rng
from .._inputs._types import DataFrame
from .._inputs._variables import Variables
from .._samples import NanPolicy
from .._samples._rows import omits
from ..inference._calibration import DRAWS, plan
from ..inference._checks import blank, counted
from ..inference._follow_up import Means, pairwise_table, require_few_pairs, univariate_table
from ..inference._hypothesis import STATISTICS, HypothesisResult
from ..inference._result import abridged, data_line, variables_text
from ..inference._tables import printable, table_frame
from ..linalg._options import OnError
from ._anova import Anova
from ._coefficients import Coding, coding_of, read_hypothesis
from ._columns import complete_rows, frame_table, read_columns, taken
from ._design import Design, anova_type
from ._fit import Fit
from ._formula import parse
from ._responses import combinations_of, given_responses, with_computed

# A larger stack is not copied, since that would take longer than its fit.
_MOST_COPIED = 1 << 16
_GIVEN = {1: "the terms before it", 2: "the terms that do not contain it", 3: "all other terms"}
_METHODS = {
    "exact": "exact",
    "bound": "exact",
    "simulation": "simulated",
    "approximation": "from F",
}


class LinearModel(Immutable, Tabular):
    """A fitted model Y = X B + E, as `linear_model` returns it.

    Attributes
    ----------
    formula : str
    names : tuple or None
        Those of the responses.
    terms : tuple of str
        Those that `anova` tests: all but the intercept, unless it is alone.
    n, p, omitted : int
        The number of rows used, of responses, and of rows dropped for a missing value.
    df_error : int
        n less the rank of the design.
    batch_shape : tuple of int
    """

    formula: str
    names: Names
    terms: tuple[str, ...]
    n: int
    p: int
    omitted: int
    df_error: int
    batch_shape: tuple[int, ...]
    _fit: Fit
    _design: Design

    def __init__(self, formula: str, fit: Fit) -> None:
        sample, design = fit.sample, fit.design
        self._set(formula=formula, _fit=fit, _design=design, df_error=design.df_error)
        self._set(names=sample.names, n=sample.n, p=sample.p, omitted=sample.omitted)
        self._set(batch_shape=sample.batch_shape, terms=tuple(map(design.name, self._terms)))

    @property
    def _terms(self) -> list[tuple[int, ...]]:
        return [term for term in self._design.terms if term] or [()]

    @cached_property
    def _coding(self) -> Coding:
        return coding_of(self._design)

    @cached_property
    def _directions(self) -> FloatArray:
        """Those of the coefficients."""
        return self._design.directions(self._coding.weights @ self._design.uncentering())

    @property
    def coefficient_names(self) -> tuple[str, ...]:
        """Such as ``Intercept``, ``age`` and ``sex[T.male]``, which is male less female."""
        return self._coding.names

    @property
    def aliased(self) -> tuple[str, ...]:
        """The coefficients that are left out, since the other columns span theirs."""
        return self._coding.aliased

    @cached_property
    def coefficients(self) -> FloatArray:
        """B, of shape ``(..., len(coefficient_names), p)``."""
        return read_only(self._fit.estimates(self._directions))

    @cached_property
    def standard_errors(self) -> FloatArray:
        """Those of the `coefficients`."""
        lengths = np.hypot.reduce(np.abs(self._directions), axis=1)
        deviations = np.sqrt(self.residual_cov.diagonal(0, -2, -1))
        return read_only(np.asarray(lengths[:, None] * deviations[..., None, :]))

    @cached_property
    def residual_cov(self) -> FloatArray:
        """The unbiased covariance of the errors, of shape ``(..., p, p)``."""
        return read_only(blank(self._fit.error.cov, self._fit.failed, 2))

    def _responses(self) -> RealArray:
        """The rows that were fitted. A large stack is the user's own array, which can change."""
        fit = self._fit
        if self.batch_shape and fit.rows.values.size > _MOST_COPIED:
            again = Fit(self._design, fit.rows, 0, "nan")
            if (np.abs(again.effects - fit.effects) > 1e-9 * fit.sizes[..., None] * self.n).any():
                raise ValueError("responses has changed since the fit; fit a copy of it")
        return fit.rows.values

    @cached_property
    def residuals(self) -> FloatArray:
        """The responses less their fitted values, of shape ``(..., n, p)``."""
        rows, basis = blank(self._responses(), self._fit.failed, 2), self._design.basis
        rows = np.subtract(rows, rows[..., :1, :] * self._design.has_constant, dtype=np.float64)
        return read_only(rows - basis @ (basis.T @ rows))

    def predict(self, data: ArrayLike | Mapping[str, ArrayLike] | None = None) -> FloatArray:
        """The responses' means, of shape ``(..., m, p)``, for the m rows of a frame or a mapping.

        Without `data` they are the fitted values of the rows that were used.
        """
        design = self._design
        if data is None:
            return self._fit.estimates(design.basis)
        is_series = getattr(data, "ndim", 2) == 1 and hasattr(data, "keys")
        table = frame_table(dict(data) if is_series else data)  # type: ignore[arg-type]
        columns = read_columns(table, [variable.expression for variable in design.variables])
        rows = complete_rows(table, columns.values(), omit=False)
        columns = {name: taken(column, rows) for name, column in columns.items()}
        points = {v: x.at(columns, len(rows)) for v, x in enumerate(design.variables)}
        weights = design.matrix(points, len(rows))
        return self._fit.estimates(design.estimable(weights, "the mean of a row of data"))

    def anova(
        self,
        type: int = 2,
        statistic: str = "wilks",
        *,
        method: str = "auto",
        draws: int = DRAWS,
        rng: Rng = None,
    ) -> Anova:
        """Test each term. The answer does not depend on how the factors are coded.

        Parameters
        ----------
        type : {1, 2, 3}
            Type 1 tests a term given those before it, and type 2 given those that do not contain
            it. Type 3 tests it given all others, with each factor's levels weighted equally.
        statistic : {"wilks", "pillai", "hotelling-lawley", "roy"}
        method, draws, rng
            See `covara.inference`.

        Returns
        -------
        Anova
            A mapping from each of the `terms` to its `covara.inference.HypothesisResult`.
        """
        kind, wanted = anova_type(type), plan(method, draws, rng)
        statistic, title = choice(statistic, "statistic", STATISTICS), f"MANOVA of type {kind}"
        effects, sizes = self._effects(kind)
        words = [f"{name!r} has no effect, given {_GIVEN[kind]}" for name in self.terms]
        terms = dict(zip(words, sizes, strict=True))
        results = self._fit.tests(title, terms, effects, statistic, wanted)
        lines = dict(zip(self.terms, results, strict=True))
        ways = " or ".join(dict.fromkeys(_METHODS[line.method] for line in lines.values()))
        remarks = [f"P-values: {ways}, for Gaussian errors", *self._design.remarks(kind)]
        return Anova(lines, self._heading(title), remarks, self.batch_shape)

    def _effects(self, kind: int) -> tuple[FloatArray, list[int]]:
        """Those of each term in turn, from one pass over the stack, and how many each has."""
        directions = [self._design.hypothesis(term, kind) for term in self._terms]
        return self._fit.along(np.vstack(directions)), list(map(len, directions))

    def test(
        self,
        contrasts: object,
        responses: object = None,
        value: ArrayLike = 0,
        *,
        statistic: str = "wilks",
        method: str = "auto",
        draws: int = DRAWS,
        rng: Rng = None,
    ) -> HypothesisResult:
        """Test the linear hypothesis L B M = C.

        Parameters
        ----------
        contrasts : array_like of shape (q, len(coefficient_names)), or names
            L. A row can also be a coefficient's name, a mapping from names to weights, or an
            equation such as ``"g[T.b] = g[T.c]"``. A term's name stands for its type 3 hypothesis.
        responses : array_like of shape (p, r), or names, optional
            M, whose columns are combinations of the responses; or a mapping from responses to
            their weights in one combination; or the responses to test.
        value : array_like, broadcast to (q, r)
            C. Labels are matched by name. It must be 0 if `contrasts` names a term with a factor.
        statistic, method, draws, rng
            As in `anova`.
        """
        wanted, statistic = plan(method, draws, rng), choice(statistic, "statistic", STATISTICS)
        fit = self._fit
        if responses is not None:
            matrix, names = combinations_of(responses, self.p, self.names)
            with np.errstate(all="ignore"):
                fit = fit.combined(self._responses() @ matrix, matrix, names)
        sample = fit.sample
        directions, stated = read_hypothesis(
            contrasts, value, sample.p, sample.names, self._design, self._coding
        )
        effects = fit.along(directions) - stated
        words = f"L B M = C, for {counted(len(directions), 'contrast')} of the coefficients"
        terms = {words: len(directions)}
        return fit.tests("Linear hypothesis", terms, effects, statistic, wanted)[0]

    def univariate(self, type: int = 2) -> DataFrame:
        """A pandas frame of each term's F test in each response. Its p-values are not adjusted."""
        effects, sizes = self._effects(anova_type(type))
        squares = np.split(np.square(effects), np.cumsum(sizes)[:-1], axis=-2)
        terms = {
            name: (own.sum(axis=-2), own.shape[-2])
            for name, own in zip(self.terms, squares, strict=True)
        }
        return univariate_table(terms, self._fit.error, self.df_error)

    def pairwise(
        self, factor: str | Sequence[str], response: Hashable = None, *, level: float = 0.95
    ) -> DataFrame:
        """A pandas frame that compares each pair of a factor's marginal means.

        Those weight the other factors' levels equally, and hold the covariates at their means.

        Parameters
        ----------
        factor : str or sequence of str
            Several, or ``"a:b"``, give the combinations of their levels that occur.
        response : name or position, optional
            Without it the test is Hotelling's T², with Holm's correction. For one response it is
            Tukey's, with intervals for the first mean less the second.
        level : float
            The probability that all those intervals hold.
        """
        design = self._design
        bare = {v: x.expression for v, x in design.factors.items() if not x.expression.code}
        known = {str(expression.columns[0]): v for v, expression in bare.items()}
        known |= {design.name([v]): v for v in design.factors}
        if isinstance(factor, str):
            factor = [factor] if factor in known else factor.split(":")
        if not isinstance(factor, list | tuple) or not factor or not set(factor) <= set(known):
            raise ValueError(f"factor must be among the factors {list(known)}, not {factor!r:.80}")
        levels, weights = design.marginal_means([known[name] for name in factor])
        require_few_pairs(len(levels), self.p)
        subject = f"the marginal means of {':'.join(factor)!r}"
        directions = design.estimable(weights - weights[0], subject)
        if response is None and self.p > self.df_error:
            raise ValueError(f"T² needs {self.p} error degrees of freedom; choose one response")
        means = Means(levels, self._fit.along(directions), directions @ directions.T)
        return pairwise_table(means, self._fit.error, self.df_error, response, level)

    def to_frame(self) -> DataFrame:
        """The `coefficients` as a pandas frame, with a column for each response."""
        if not self.batch_shape:
            return to_frame(self.coefficients, self.coefficient_names, self.names)
        responses = np.moveaxis(self.coefficients, -1, 0)
        columns = dict(zip(self.names or range(self.p), responses, strict=True))
        labels = [(name,) for name in self.coefficient_names]
        return table_frame(columns, ["coefficient"], labels, self.batch_shape)

    def _notebook_frame(self) -> DataFrame | None:
        return None if self.batch_shape else self.to_frame()

    def _heading(self, title: str) -> list[str]:
        responses = variables_text(self.p, self.names, "response")
        text = f"{counted(self.n, 'row')}, {responses}, {self.df_error:,} error df"
        line = data_line(text, self.omitted, self.batch_shape)
        return [f"{title}: {printable(self.formula)}", line]

    def __repr__(self) -> str:
        design = self._design
        levels = {design.name([v]): len(x.levels) for v, x in design.factors.items()}
        factors = [f"{name!r} ({count} levels)" for name, count in levels.items()]
        covariates = [repr(design.name([v])) for v in design.covariates]
        lines = self._heading("Linear model")
        lines += [f"Factors: {abridged(factors)}"] * bool(factors)
        lines += [f"Covariates: {abridged(covariates)}"] * bool(covariates)
        return "\n  ".join(lines + design.remarks())


def linear_model(
    formula: str,
    data: ArrayLike,
    *,
    responses: object = None,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> LinearModel:
    """Fit several responses to factors and covariates, by least squares.

    The model is Y = X B + E, where the rows of E are independent Gaussians with one covariance.

    Parameters
    ----------
    formula : str
        Such as ``"height + pulse ~ age + sex * exercise"``, in formulaic's language. Text,
        categories and booleans are factors, and so is ``C(x)``. A formula can run Python, so take
        none from a source that you do not trust.
    data : frame
    responses : array_like of shape (..., n, p), or frame, optional
        The responses, if the formula has no left side. A whole stack shares the design.
    columns : names or positions, optional
        The responses to use, among `responses` or else among the columns of `data`.
    nan_policy, on_error
        See `covara.inference`.

    Returns
    -------
    LinearModel

    See Also
    --------
    manova : One factor, without a formula.
    repeated_measures : Responses that are one measure under several conditions.

    Examples
    --------
    >>> data = {"x": [1, 2, 3, 5, 7, 6, 2, 4, 3], "y": [2, 1, 5, 2, 3, 1, 7, 6, 9]}
    >>> model = linear_model("x + y ~ g", data | {"g": list("aaabbbccc")})
    >>> print(model.anova()["g"].pvalue.round(4))
    0.0018
    """
    on_error = choice(on_error, "on_error", ("raise", "nan"))  # type: ignore[assignment]
    table = frame_table(data)
    parsed = parse(formula, table.names or ())
    used = read_columns(table, parsed.predictors + [e for e in parsed.responses if e.code])
    given = given_responses(parsed, table, responses, columns)
    for name in given.names or () if responses is None else ():
        if any(e.code is None and e.columns == (name,) for e in parsed.predictors):
            raise ValueError(f"column {name!r} of data is both a response and a predictor")
    rows = complete_rows(table, [*used.values(), given], omits(nan_policy, given))
    used = {name: taken(column, rows) for name, column in used.items()}
    design = Design(parsed, used, len(rows))
    y = with_computed(parsed, taken(given, rows), used)
    if y.values.ndim == 2 or y.values.size <= _MOST_COPIED:
        y = y._replace(values=y.values.copy())
    return LinearModel(formula, Fit(design, y, table.n - len(rows), on_error))
