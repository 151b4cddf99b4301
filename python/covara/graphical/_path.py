"""The graphical lasso along a range of penalties, and the choice among them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._errors import NoCompletionError, refusing_overflow
from .._immutable import Immutable
from .._inputs._arguments import FloatArray, RealArray, choice, finite_array, integer
from .._inputs._names import Names
from .._inputs._random import Rng, resolve_seed
from .._inputs._variables import Variables
from .._samples import DataLike, Moments, NanPolicy, read
from ..distributions._vector import LOG_TWO_PI
from ._lasso import TOLERANCE, LassoFit, Problem, checked_penalty, read_sample

_STEPS = 30


class LassoPath(Immutable):
    """What `lasso_path` returns. Indexing it, or iterating over it, gives the `models`.

    Attributes
    ----------
    penalties : ndarray
    models : tuple of LassoFit
        One for each penalty.
    edge_counts : ndarray
    names : tuple or None
    """

    penalties: FloatArray
    models: tuple[LassoFit, ...]
    edge_counts: NDArray[np.intp]
    names: Names
    _problem: Problem
    _rows: RealArray | None

    @refusing_overflow
    def ebic(self, gamma: float = 0.5, *, refit: bool = False) -> FloatArray:
        """The extended BIC at each penalty: -2 loglik + edges (log n + 4 γ log p).

        With `refit`, loglik is that of each graph's maximum likelihood fit, which costs more and
        admits fewer false edges. The value is infinite for a graph that cannot be fitted.
        """
        moments, gamma = self._problem.moments, checked_penalty(gamma, "gamma")
        per_edge = math.log(moments.n) + 4 * np.log(moments.p) * gamma
        logliks = [_refitted(model) if refit else model.loglik for model in self.models]
        scores: FloatArray = per_edge * self.edge_counts - 2 * np.array(logliks)
        return scores

    def cv(self, folds: int = 5, *, rng: Rng = None) -> FloatArray:
        """The negative log-likelihood of a held-out row at each penalty, averaged over all rows.

        Row i is in fold i mod `folds`, unless `rng` is given to shuffle the rows first. On the
        partial scale, the value is infinite where some fold has no solution.
        """
        if self._rows is None:
            raise TypeError(
                "cross-validation needs the rows, but x did not hold them; use the EBIC"
            )
        n = len(self._rows)
        folds = integer(folds, "folds", minimum=2, maximum=max(n, 2))
        if n - math.ceil(n / folds) < 2:
            raise ValueError(f"{n} rows are too few for {folds} folds")
        order = np.arange(n)
        if rng is not None:
            np.random.default_rng(resolve_seed(rng)).shuffle(order)
        losses, penalties = np.zeros(len(self)), self.penalties.tolist()
        for fold in range(folds):
            held_out = order % folds == fold
            trained, rows = self._trained_on(self._rows[~held_out]), self._rows[held_out]
            found = {fit.penalty: _loss(fit, rows) for fit in trained.fits(penalties, may_end=True)}
            losses += [found.get(penalty, math.inf) for penalty in penalties]
        return losses / n

    def best(
        self,
        criterion: str = "ebic",
        *,
        gamma: float = 0.5,
        refit: bool = False,
        folds: int = 5,
        rng: Rng = None,
    ) -> LassoFit:
        """The model with the least `ebic`, for finding the graph, or `cv`, for prediction."""
        by_ebic = choice(criterion, "criterion", ("ebic", "cv")) == "ebic"
        scores = self.ebic(gamma, refit=refit) if by_ebic else self.cv(folds, rng=rng)
        # Equal graphs tie once they are refitted. Of those, take the least shrunk.
        tied = scores == scores.min()
        return self.models[np.argmin(np.where(tied, self.penalties, np.inf))]

    def _trained_on(self, rows: RealArray) -> Problem:
        whole, part = self._problem, Moments.from_data(rows)
        cov = part.cov.copy()
        # A column that varies only in the held-out rows is made independent, at every penalty.
        constant = np.flatnonzero(np.diagonal(cov) == 0)
        cov[constant, constant] = whole.deviations[constant] ** 2
        return Problem.of(
            read(Moments._of(part.n, part.mean, cov, self.names)), whole.scale, whole.tol
        )

    def __len__(self) -> int:
        return len(self.models)

    def __getitem__(self, index: int) -> LassoFit:
        return self.models[index]

    def __iter__(self) -> Iterator[LassoFit]:
        return iter(self.models)

    def __repr__(self) -> str:
        return (
            f"LassoPath({len(self)} penalties from {self.penalties[0]:.4g} to "
            f"{self.penalties[-1]:.4g}, with {self.edge_counts[0]} to {self.edge_counts[-1]} edges)"
        )


def _refitted(model: LassoFit) -> float:
    try:
        return float(model.refit().loglik)
    except NoCompletionError:
        return -math.inf


def _loss(model: LassoFit, rows: RealArray) -> float:
    """The negative log-likelihood, without the factor that `logpdf` would have to build."""
    centered = rows - model.mean
    distance = np.vdot(centered @ model.precision, centered)
    return float(len(rows) * (model.p * LOG_TWO_PI + model.logdet) + distance) / 2


def lasso_path(
    x: DataLike,
    penalties: ArrayLike | None = None,
    *,
    n: int | None = None,
    scale: str = "correlation",
    tol: float = TOLERANCE,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> LassoPath:
    """The `lasso` at many penalties, each started from the solution at the next larger.

    Parameters
    ----------
    x : data
    penalties : array_like of shape (k,), optional
        By default 30, descending evenly in the logarithm from the least that gives no edges to a
        hundredth of that, or to a tenth if there are no more rows than variables. On the partial
        scale, or for an indefinite matrix, they end early if there is no solution further down.
    n, scale, tol, columns, nan_policy
        As for `lasso`.

    Returns
    -------
    LassoPath

    See Also
    --------
    LassoPath.best : Chooses a model by the extended BIC or by cross-validation.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(500, cov=[[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    >>> lasso_path(sample).best("ebic").graph.edges
    ((0, 1),)
    """
    data = read_sample(x, n, nan_policy, columns)
    problem = Problem.of(data, scale, tol, semidefinite=n is None)
    if penalties is None:
        weights = problem.weights()
        sizes = np.abs(np.triu(problem.correlation, 1)) / (1 if weights is None else weights)
        largest = float(sizes.max()) * (1 + 1e-15) or 1.0
        values = largest * np.geomspace(1, 0.01 if data.n > data.p else 0.1, _STEPS)
    else:
        values = np.array(finite_array(penalties, "penalties"), ndmin=1)
        if values.ndim > 1 or values.size == 0:
            raise ValueError(f"penalties must be one or more numbers, but has shape {values.shape}")
        checked_penalty(values.min(), "penalties")
    models = tuple(problem.fits(values.tolist(), may_end=penalties is None))
    return LassoPath()._set(
        penalties=values[: len(models)],
        models=models,
        edge_counts=np.array([model.graph.edge_count for model in models]),
        names=data.names,
        _problem=problem,
        _rows=data.rows.copy() if data.has_rows else None,
    )
