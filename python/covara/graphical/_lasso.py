"""The graphical lasso."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .. import _core, linalg
from .._errors import NoCompletionError
from .._graphs._graph import Graph
from .._immutable import cached_property, read_only
from .._inputs._arguments import (
    FloatArray,
    choice,
    finite_array,
    first_index,
    float_array,
    integer,
    real_array,
    real_number,
)
from .._inputs._names import first_column
from .._inputs._points import read_matrix
from .._inputs._variables import Variables
from .._samples import Data, DataLike, Moments, NanPolicy, read
from ..distributions._vector import LOG_TWO_PI
from ._fit import GraphFit, fit, one_sample
from ._model import GraphModel

TOLERANCE = 1e-6
_SCALES = ("correlation", "none", "partial")


class LassoFit(GraphModel):
    """What `lasso` returns: a `GraphModel` in the data's units, on the graph that it chose.

    Attributes
    ----------
    penalty : float or ndarray
    scale : str
    n, omitted : int
        The rows used, and those dropped for a missing value.
    loglik : float
        The log-likelihood, without the penalty.
    objective : float
        -log det Θ + tr(S Θ) + the penalty. S is the covariance with divisor n for
        ``scale="none"``, and the correlation matrix otherwise.
    duality_gap : float
        How far `objective` can be above its minimum, from a feasible dual point. For
        ``scale="partial"``, which is not convex, it is the gap with the diagonal of Θ held fixed.
    residual, stationarity : float
        The size of Θ W - I, where W meets the conditions for a stationary point exactly.
    iterations : int
        The sweeps over the variables.
    """

    penalty: float | FloatArray
    scale: str
    n: int
    omitted: int
    loglik: float
    objective: float
    duality_gap: float
    stationarity: float
    iterations: int
    _entries: FloatArray
    _moments: Moments

    @property
    def df(self) -> int:
        """The number of missing edges."""
        return math.comb(self.p, 2) - self.graph.edge_count

    def refit(self) -> GraphFit:
        """The maximum likelihood fit of the chosen graph, free of the penalty's shrinkage."""
        return fit(self._moments, self.graph)

    @cached_property
    def _factor(self) -> FloatArray:  # type: ignore[override]
        return read_only(_core.graph.factorize_precision(self._support, self._entries))

    def _precision_entries(self) -> FloatArray:
        return self._entries

    def _dense_cov(self) -> FloatArray:
        return linalg.precision(self.precision, rtol=0.0)

    def _dense_precision(self) -> FloatArray:
        return _core.graph.whole_precision(self._support, self._entries, False)

    def _summary(self) -> dict[str, object]:
        penalty = {"penalty": self.penalty} if np.ndim(self.penalty) == 0 else {}
        return super()._summary() | penalty | {"n": self.n, "duality_gap": self.duality_gap}


def lasso(
    x: DataLike,
    penalty: ArrayLike,
    *,
    n: int | None = None,
    scale: str = "correlation",
    tol: float = TOLERANCE,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> LassoFit:
    """A sparse precision Θ that minimises -log det Θ + tr(S Θ) + Σ τ_ij |Θ_ij| over i ≠ j.

    Parameters
    ----------
    x : data
        An ``(n, p)`` array, a frame or a `Moments`. There may be more variables than rows.
    penalty : float or array_like of shape (p, p)
        τ. In a matrix, zero leaves an entry free and infinity forbids it; the diagonal is ignored.
    n : int, optional
        With it, `x` is S itself: a covariance or correlation matrix from `n` rows. It may be
        indefinite, as pairwise, polychoric and rank-based estimates can be.
    scale : {"correlation", "none", "partial"}
        Where τ applies: to the precision of the standardised variables; to that of the data as
        they are, with S of divisor n; or to the partial correlations. The last problem is not
        convex, and the result is a stationary point.
    tol : float
        Each Θ_ij is proved to be within `tol` √(Θ_ii Θ_jj) of the optimum.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    LassoFit

    See Also
    --------
    lasso_path : Fits a range of penalties, and chooses among them.

    References
    ----------
    Friedman, Hastie and Tibshirani (2008), Biostatistics 9.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], names=list("abc"))
    >>> model = lasso(sample, 0.2)
    >>> model.graph.edges
    (('a', 'b'), ('b', 'c'))
    >>> print(model.partial_correlation[0].round(4))
    [1.     0.3714 0.    ]
    """
    problem = Problem.of(read_sample(x, n, nan_policy, columns), scale, tol, semidefinite=n is None)
    if real_array(penalty, "penalty").ndim == 0:
        return problem.fits([checked_penalty(penalty)])[0]
    return problem.fits([1.0], _checked_matrix(penalty, problem.moments))[0]


def read_sample(
    x: DataLike, n: int | None, nan_policy: NanPolicy, columns: Variables | None
) -> Data:
    """Data as `read` gives it; or with `n`, a symmetric matrix as the S of `n` rows."""
    if n is not None:
        if isinstance(x, Moments):
            raise TypeError("n goes with a matrix; Moments know their own number of rows")
        values, names = read_matrix(x, None, "x")
        matrix = finite_array(values, "x")
        if matrix.ndim != 2:
            raise ValueError(f"with n, x must be one square matrix, but has shape {matrix.shape}")
        if (empty := np.diagonal(matrix) <= 0).any():
            label = first_column(empty, names, "x")
            raise ValueError(f"the variance of {label} must be positive; drop the variable")
        deviations = np.sqrt(np.diagonal(matrix))
        if (uneven := abs(matrix - matrix.T) > 1e-6 * np.outer(deviations, deviations)).any():
            raise ValueError(f"x is not symmetric at entry {first_index(uneven)}")
        n = integer(n, "n", minimum=2)
        x = Moments._of(n, None, (matrix / 2 + matrix.T / 2) * (n / (n - 1)), names)
    return read(x, "x", nan_policy, columns)


def checked_penalty(penalty: object, name: str = "penalty") -> float:
    value = real_number(penalty, name)
    if value < 0:
        raise ValueError(f"{name} must not be negative, but is {value}")
    return value


def _checked_matrix(penalty: ArrayLike, moments: Moments) -> FloatArray:
    matrix = float_array(read_matrix(penalty, moments.names, "penalty")[0], "penalty").copy()
    if matrix.shape != (moments.p,) * 2:
        raise ValueError(
            f"penalty must be a number or of shape {(moments.p,) * 2}, not {matrix.shape}"
        )
    np.fill_diagonal(matrix, 0)
    if (negative := ~(matrix >= 0)).any():
        place = first_index(negative)
        raise ValueError(f"penalty must be zero or more, but entry {place} is {matrix[place]}")
    if (uneven := ~np.isclose(matrix, matrix.T, rtol=1e-6, atol=0)).any():
        raise ValueError(f"penalty is not symmetric at entry {first_index(uneven)}")
    return np.maximum(matrix, matrix.T)


class Problem(NamedTuple):
    """A sample on the correlation scale, where the core solves every kind of lasso."""

    moments: Moments
    correlation: FloatArray
    #: The standard deviations, with divisor n.
    deviations: FloatArray
    scale: str
    tol: float
    #: False for a matrix that was given directly, and may be indefinite.
    semidefinite: bool = True

    @classmethod
    def of(cls, data: Data, scale: str, tol: float, *, semidefinite: bool = True) -> Problem:
        scale = choice(scale, "scale", _SCALES)
        if not 0 < (tol := real_number(tol, "tol")) <= 0.1:
            raise ValueError(f"tol must be above 0 and at most 0.1, not {tol}")
        moments = one_sample(data, "the lasso").moments
        moments.require_varying(data.argument)
        deviations = np.sqrt(moments.cov.diagonal() * (1 - 1 / moments.n))
        if semidefinite:
            return cls(moments, moments.correlation, deviations, scale, tol)
        unbiased = np.sqrt(np.diagonal(moments.cov))
        correlation = moments.cov / np.outer(unbiased, unbiased)
        np.fill_diagonal(correlation, 1)
        if scale == "partial" and linalg.eigvalsh(correlation)[0] < -moments.rtol:
            raise ValueError(
                "x is indefinite, so a penalty on partial correlations leaves the objective "
                "without a minimum; use scale='correlation'"
            )
        return cls(moments, correlation, deviations, scale, tol, semidefinite=scale == "partial")

    def weights(self, matrix: FloatArray | None = None) -> FloatArray | None:
        """What a penalty is multiplied by to act on the correlation scale; None stands for 1."""
        if self.scale != "none":
            return matrix
        with np.errstate(over="ignore"):
            return (1.0 if matrix is None else matrix) / np.outer(self.deviations, self.deviations)

    def fits(
        self, penalties: Sequence[float], matrix: FloatArray | None = None, *, may_end: bool = False
    ) -> list[LassoFit]:
        """The solutions for these multiples of `matrix`, in their order.

        On the partial scale, or for an indefinite matrix, small penalties may have none. That is
        an error, except that with `may_end` they are left out.
        """
        weights, p = self.weights(matrix), self.moments.p
        descending = sorted({penalty for penalty in penalties if penalty > 0}, reverse=True)
        if matrix is not None and np.count_nonzero(matrix) < p * (p - 1):
            self._fit_free(Graph.from_adjacency(matrix == 0))
        flat = None if weights is None else weights.ravel()
        partial = self.scale == "partial"
        settings = self.moments.n - 1 if self.semidefinite else None, partial, self.tol
        may_end = may_end and (partial or not self.semidefinite)
        found = _core.graph.lasso(self.correlation.ravel(), flat, descending, settings, may_end)
        solutions = dict(zip(descending, found, strict=False))
        if 0 in penalties:
            solutions[0] = self._unpenalised()
        return [
            self._model(solutions[penalty], penalty if matrix is None else matrix, penalty, weights)
            for penalty in penalties
            if penalty in solutions
        ]

    def _fit_free(self, graph: Graph) -> GraphFit:
        """A solution exists exactly if the entries without a penalty can be fitted alone."""
        try:
            return fit(self.moments, graph)
        except NoCompletionError as error:
            reason = error if self.semidefinite else "x has no positive definite completion"
            error.args = (f"the lasso needs a positive penalty here: where it is zero, {reason}",)
            raise

    def _unpenalised(self) -> _core.graph._Solution:
        p = self.moments.p
        full = self._fit_free(Graph.banded(p, p))
        entries = (full.precision * np.outer(self.deviations, self.deviations)).ravel()
        logdet = 2 * np.log(self.deviations).sum() - float(full.logdet)
        return full.graph._pattern, entries, logdet, p, 0.0, 0.0, 0

    def _model(
        self,
        solution: _core.graph._Solution,
        given: float | FloatArray,
        penalty: float,
        weights: FloatArray | None,
    ) -> LassoFit:
        pattern, entries, logdet, alignment, gap, distance, sweeps = solution
        moments, (starts, columns) = self.moments, pattern.rows()
        rows, columns = (
            np.arange(moments.p).repeat(starts[1:] - starts[:-1]),
            columns.astype(np.intp),
        )
        off = rows != columns
        sizes = np.abs(entries[off])
        if self.scale == "partial":
            sizes /= np.sqrt(entries[~off][rows[off]] * entries[~off][columns[off]])
        if weights is not None:
            sizes *= weights[rows[off], columns[off]]
        units = 2 * float(np.log(self.deviations).sum())
        misfit = alignment - logdet
        return LassoFit()._set(
            graph=Graph._of(pattern, None)._named(moments.names),
            names=moments.names,
            mean=moments.mean if moments.has_mean else np.zeros(moments.p),
            logdet=units - logdet,
            loglik=-moments.n / 2 * (moments.p * LOG_TWO_PI + units + misfit),
            objective=misfit + penalty * float(sizes.sum()) + units * (self.scale == "none"),
            duality_gap=gap,
            residual=distance,
            stationarity=distance,
            iterations=sweeps,
            penalty=given,
            scale=self.scale,
            n=moments.n,
            omitted=moments.omitted,
            _entries=entries / (self.deviations[rows] * self.deviations[columns]),
            _moments=moments,
        )
