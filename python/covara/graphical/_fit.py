"""Maximum likelihood fits of a given graph."""

from __future__ import annotations

import math
from typing import Any, ClassVar, Self

import numpy as np

from .. import _core, linalg
from .._errors import NoCompletionError, NotPositiveDefiniteError
from .._graphs._graph import Graph, checked_graph
from .._graphs._nodes import abridged
from .._graphs._sparse import Rows
from .._immutable import cached_property, read_only
from .._inputs._arguments import EPS, FloatArray, at_index
from .._inputs._names import column_label
from .._inputs._random import Rng
from .._inputs._variables import Variables
from .._samples import Data, Moments, NanPolicy, read
from .._samples._moments import require_ordinary
from .._samples._rounding import epsilon_of_offsets, rounding_shares, zero_constant_variances
from ._complete import CliqueError, completed
from ._deviance import DevianceResult, deviance_test
from ._model import GraphModel


def _by_entries(n: int, graph: Graph) -> bool:
    """Whether to compute only the graph's own covariances. That takes a copy of the `n` rows."""
    p = graph.p
    return p >= 96 and 50 * graph.edge_count < p**2 and n * p <= max(2**22, 64 * p**2)


class Sample:
    """What a fit keeps of its data: moments, or for many variables the centred columns."""

    def __init__(self, data: Data, graph: Graph) -> None:
        self.n, self.names, self.omitted = data.n, data.names, data.omitted
        self.columns: FloatArray | None = None
        self.mean: FloatArray
        if data.has_rows and not data.batch_shape and _by_entries(data.n, graph):
            self.columns, self.mean, variances = _core.graph.centre_variables(data.unchecked_rows)
            require_ordinary(data._rows(), variances)
            zero_constant_variances(data._rows(), self.mean, variances)
            self.columns[variances == 0] = 0
            epsilon = epsilon_of_offsets(data._rows(), self.mean, variances)
            self.epsilon = max(EPS, float(rounding_shares(self.mean, variances, epsilon).max()))
        else:
            self.moments = moments = data.moments
            self.mean = moments.mean if moments.has_mean else np.zeros(moments.cov.shape[:-1])
            self.epsilon = max(moments._epsilons[1], moments._rounding_of_rows / 4)

    @property
    def to_mle(self) -> float:
        """What turns the unbiased covariance into that with divisor n."""
        return (self.n - 1) / self.n

    @cached_property
    def moments(self) -> Moments:
        assert self.columns is not None
        cov = Moments.from_data(self.columns.T).cov
        return Moments._of(self.n, self.mean, cov, self.names, omitted=self.omitted)

    @cached_property
    def logdet(self) -> FloatArray:
        """That of the sample covariance, which must be nonsingular."""
        p = self.mean.shape[-1]
        if self.n <= p:
            raise ValueError(
                f"this needs the sample covariance to be nonsingular, and so more rows than the "
                f"{p} variables, but x has {self.n}"
            )
        try:
            unbiased = linalg.logdet(self.moments.cov, rtol=self.moments.rtol)
        except NotPositiveDefiniteError:
            # Fitting the full graph names the variables.
            return self.completed(Graph.banded(p, p)._named(self.names))["logdet"]  # type: ignore[no-any-return]
        logdet: FloatArray = unbiased + p * math.log(self.to_mle)
        return logdet

    def completed(self, graph: Graph) -> dict[str, Any]:
        """The completion of the sample covariance's entries on `graph`."""
        try:
            if self.columns is None:
                return completed(self.moments._spread, graph, self.epsilon, weight=self.to_mle)
            products = _core.graph.mean_products(graph._pattern, self.columns)
            return completed(Rows(*graph._pattern.rows(), products), graph, self.epsilon)
        except NoCompletionError as error:
            place, reason = at_index(error.index), self._reason(error, graph)
            error.args = (f"the maximum likelihood fit does not exist{place}: {reason}",)
            raise

    def _reason(self, error: NoCompletionError, graph: Graph) -> str:
        if not isinstance(error, CliqueError):
            return f"the {self.n} rows of x are too few, or too nearly collinear, for this graph"
        size, clique = len(error.variables), abridged(error.variables)
        if self.n <= size:
            return f"the clique {clique} needs at least {size + 1} rows, but x has {self.n}"
        if size == 1:
            label = column_label(self.names, graph._position(error.variables[0], "graph"))
            return f"{label} of x is constant, with zero variance; drop it"
        return f"the variables of the clique {clique} are collinear in x; drop one, or an edge"


class GraphFit(GraphModel):
    """What `fit` returns: the `GraphModel` of greatest likelihood.

    Attributes
    ----------
    n, omitted : int
        The rows used, and those dropped for a missing value.
    """

    #: Where a missing edge means a zero.
    _ZEROS_IN: ClassVar[str] = "precision"

    n: int
    omitted: int
    _sample: Sample

    @classmethod
    def _to(
        cls, x: Any, graph: Graph, nan_policy: NanPolicy = "raise", columns: Variables | None = None
    ) -> Self:
        """The fit, with its variables in the graph's order."""
        data = read(x, "x", nan_policy, columns)
        data = data.aligned(checked_graph(graph)._names_among(data.names), graph.p)
        model, sample = cls.__new__(cls), Sample(data, graph)
        model._set(**cls._estimate(sample, graph._named(data.names)), _sample=sample)
        model._set(mean=sample.mean, names=data.names, n=data.n, omitted=data.omitted)
        return model

    @staticmethod
    def _estimate(sample: Sample, graph: Graph) -> dict[str, Any]:
        return sample.completed(graph)

    @property
    def loglik(self) -> FloatArray:
        """The log-likelihood of the data."""
        return -self.n * self.entropy

    @property
    def df(self) -> int:
        """The number of missing edges, which is the degrees of freedom of `deviance`."""
        return math.comb(self.p, 2) - self.graph.edge_count

    @cached_property
    def deviance(self) -> FloatArray:
        """n (log det `cov` - log det S). It needs more rows than variables."""
        return read_only(self._deviance(None))

    def test(
        self,
        against: Graph | GraphModel | None = None,
        *,
        method: str = "auto",
        draws: int | None = None,
        rng: Rng = None,
    ) -> DevianceResult:
        """The likelihood ratio test of this graph against the full one, or against a larger one.

        The p-value is exact if both graphs are chordal and the zeros are in the precision.
        Otherwise it comes from a parametric bootstrap. It takes the graph as given in advance,
        and does not hold for one that was chosen on the same data.

        Parameters
        ----------
        against : Graph or GraphModel, optional
            A graph with all these edges. It is fitted to this model's data.
        method, draws, rng
            See `covara.inference`. A bootstrap makes from 100,000 draws for a few variables down
            to 1,000 for many.

        Examples
        --------
        >>> from covara import Moments
        >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]])
        >>> print(fit(sample, Graph.banded(3, 1)).test().pvalue.round(4))
        0.5217
        """
        return deviance_test(self, against, method, draws, rng)

    def _deviance(self, larger: Graph | None) -> FloatArray:
        if larger is None:
            logdet, added = self._sample.logdet, self.df
        else:
            logdet = self._estimate(self._sample, larger)["logdet"]
            added = larger.edge_count - self.graph.edge_count
        deviance: FloatArray = self.n * np.maximum(self.logdet - logdet, 0.0) * (added > 0)
        return deviance

    def _summary(self) -> dict[str, Any]:
        loglik = {} if self.batch_shape else {"loglik": self.loglik}
        return super()._summary() | {"n": self.n} | loglik


class CovarianceGraphFit(GraphFit):
    """What `fit_covariance_graph` returns. Its `cov`, not its precision, is zero off `graph`."""

    _ZEROS_IN = "covariance"

    _full: Graph

    @property
    def _support(self) -> _core.graph.Pattern:
        return self._full._pattern

    @staticmethod
    def _estimate(sample: Sample, graph: Graph) -> dict[str, Any]:
        # With a singular sample covariance the likelihood may have no maximum.
        _ = sample.logdet
        cov, residual = _core.graph.fit_covariance_graph(graph._pattern, sample.moments.cov_mle)
        full = Graph.banded(graph.p, graph.p)
        return completed(cov, full, EPS) | {
            "graph": graph,
            "residual": residual[()],
            "_full": full,
        }


def one_sample(data: Data, purpose: str) -> Data:
    if data.batch_shape:
        raise ValueError(
            f"{purpose} finds one graph and so takes one sample, but {data.argument} is a stack of "
            f"shape {data.batch_shape}; pass the samples one at a time"
        )
    return data


def fit(
    x: Any, graph: Graph, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
) -> GraphFit:
    """The Gaussian of greatest likelihood among those whose precision is zero off `graph`.

    It has the sample's mean, and its covariance (with divisor n) on the diagonal and the edges.
    On a chordal graph the rows need only outnumber the largest clique.

    Parameters
    ----------
    x : data
        An ``(..., n, p)`` array, a frame or a `Moments`. A frame is matched to the graph by name.
    graph : Graph
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}

    Returns
    -------
    GraphFit

    Raises
    ------
    NoCompletionError
        If the likelihood has no maximum, as happens with too few rows.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], ddof=0)
    >>> model = fit(sample, Graph.banded(3, 1))
    >>> print(model.cov[0].round(6), model.deviance.round(4), model.df)
    [1.   0.6  0.36] 0.4414 1
    """
    return GraphFit._to(x, graph, nan_policy, columns)


def fit_covariance_graph(
    x: Any, graph: Graph, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
) -> CovarianceGraphFit:
    """The Gaussian of greatest likelihood among those whose covariance is zero off `graph`.

    It is found by iterative conditional fitting, and needs more rows than variables. With few
    rows or a poor graph the likelihood can have several local maxima, of which this is one.

    Parameters
    ----------
    x, graph, columns, nan_policy
        As for `fit`.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], ddof=0)
    >>> print(fit_covariance_graph(sample, Graph.banded(3, 1)).cov[0].round(4))
    [1.     0.4615 0.    ]
    """
    return CovarianceGraphFit._to(x, graph, nan_policy, columns)
