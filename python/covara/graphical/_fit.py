"""Maximum likelihood fits of a given graph, and their likelihood ratio tests."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import ClassVar, Self

import numpy as np

from .. import _core, nulls
from .._errors import NoCompletionError
from .._graphs._graph import Graph, checked_graph
from .._immutable import Attributes, Immutable, cached_property, read_only
from .._inputs._arguments import EPS, FloatArray, any_of
from .._inputs._random import Rng, Size
from .._inputs._variables import Variables
from .._samples import Data, DataLike, Moments, NanPolicy, read
from ..distributions._wishart import Wishart
from ..inference._calibration import DRAWS, Calibration, Simulated, gaussian, plan, refuse_exact
from ..inference._checks import blank, counted, tolerate
from ..inference._result import TestResult
from ..linalg._options import OnError, gives_nan
from ._complete import completed
from ._model import GraphModel
from ._sample import Sample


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
        cls,
        x: DataLike,
        graph: Graph,
        nan_policy: NanPolicy = "raise",
        columns: Variables | None = None,
        on_error: OnError = "raise",
    ) -> Self:
        """The fit, with its variables in the graph's order."""
        data = read(x, "x", nan_policy, columns)
        data = data.aligned(checked_graph(graph)._names_among(data.names), graph.p)
        sample = Sample(tolerate([data], on_error)[0], graph)
        fields, mean = cls._estimate(sample, graph._named(data.names)), sample.mean
        if sample.tolerant:
            mean = blank(mean, np.isnan(fields["logdet"]), 1)
        return cls()._set(
            **fields, _sample=sample, mean=mean, names=data.names, n=data.n, omitted=data.omitted
        )

    @staticmethod
    def _estimate(sample: Sample, graph: Graph) -> Attributes:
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
        on_error: OnError = "raise",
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
        on_error : {"raise", "nan"}
            With "nan", a data set that has no fit on the larger graph gets NaN. That is always so
            for a model that was fitted with ``on_error="nan"``.

        Examples
        --------
        >>> from covara import Moments
        >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]])
        >>> print(fit(sample, Graph.banded(3, 1)).test().pvalue.round(4))
        0.5217
        """
        graph, n, p = self.graph, self.n, self.p
        against = against.graph if isinstance(against, GraphModel) else against
        larger = None if against is None else graph._within(checked_graph(against, "against"))
        df = self.df if larger is None else larger.edge_count - graph.edge_count
        statistic = self._deviance(larger, on_error)
        chordal = graph.is_chordal and (larger is None or larger.is_chordal)
        free_of_cov = chordal and self._ZEROS_IN == "precision"
        if draws is None:
            draws = DRAWS if free_of_cov else _bootstrap_draws(p, self._ZEROS_IN)
        wanted = plan(method, draws, rng)
        if df == 0:
            nothing = nulls.GraphDeviance(Graph(1), n)
            calibration = Calibration("exact", nothing, statistic, "exact, as no edge is tested")
        elif wanted.method == "approximation":
            calibration = gaussian(nulls.ChiSquare(df), statistic, wanted)
        elif free_of_cov:
            calibration = gaussian(nulls.GraphDeviance(graph, n, against=larger), statistic, wanted)
        else:
            refuse_exact(wanted, "a covariance graph" if chordal else "a graph that is not chordal")
            law = BootstrapDeviance(self, larger)
            basis = "by a parametric bootstrap from the fitted model, which is approximate"
            calibration = Simulated(law, statistic, basis, wanted, law.resampling)
        where = "that the graph lacks" if larger is None else "that the larger graph adds"
        sample = Data(Moments._of(n, self.mean, None, self.names)._set(omitted=self.omitted), "x")
        return DevianceResult(
            "Deviance test of a graph",
            f"the {self._ZEROS_IN} is zero at the {counted(df, 'edge')} {where}",
            "deviance",
            [sample],
            calibration,
            df=df,
        )

    def _deviance(self, larger: Graph | None, on_error: OnError = "raise") -> FloatArray:
        sample = self._sample.tolerating() if gives_nan(on_error) else self._sample
        if larger is None:
            logdet, added = sample.logdet, self.df
        else:
            logdet = self._estimate(sample, larger)["logdet"]
            added = larger.edge_count - self.graph.edge_count
        deviance: FloatArray = self.n * np.maximum(self.logdet - logdet, 0.0) * (added > 0)
        return deviance

    def _summary(self) -> dict[str, object]:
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
    def _estimate(sample: Sample, graph: Graph) -> Attributes:
        # With a singular sample covariance the likelihood may have no maximum.
        failed, regular = np.isnan(sample.logdet), sample.moments.cov_mle
        if any_of(failed):
            regular = np.where(failed[..., None, None], np.eye(graph.p), regular)
        cov, residual = _core.graph.fit_covariance_graph(graph._pattern, regular)
        if any_of(failed):
            cov[failed], residual[failed] = 0, np.nan
        full = Graph.banded(graph.p, graph.p)
        fields = {"graph": graph, "residual": residual[()], "_full": full}
        return completed(cov, full, EPS, sample.tolerant) | fields


def one_sample(data: Data, purpose: str) -> Data:
    if data.batch_shape:
        raise ValueError(
            f"{purpose} finds one graph and so takes one sample, but {data.argument} is a stack of "
            f"shape {data.batch_shape}; pass the samples one at a time"
        )
    return data


def fit(
    x: DataLike,
    graph: Graph,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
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
    on_error : {"raise", "nan"}
        With "nan", a data set of a stack that has no fit, or is not finite, gets NaN.

    Returns
    -------
    GraphFit

    Raises
    ------
    NoCompletionError
        If the likelihood has no maximum, as happens with too few rows.

    See Also
    --------
    select, lasso : Find the graph from the data.

    References
    ----------
    Dempster (1972), Biometrics 28.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], ddof=0)
    >>> model = fit(sample, Graph.banded(3, 1))
    >>> print(model.cov[0].round(6), model.deviance.round(4), model.df)
    [1.   0.6  0.36] 0.4414 1
    """
    return GraphFit._to(x, graph, nan_policy, columns, on_error)


def fit_covariance_graph(
    x: DataLike,
    graph: Graph,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
    on_error: OnError = "raise",
) -> CovarianceGraphFit:
    """The Gaussian of greatest likelihood among those whose covariance is zero off `graph`.

    It is found by iterative conditional fitting, and needs more rows than variables. With few
    rows or a poor graph the likelihood can have several local maxima, of which this is one.

    Parameters
    ----------
    x, graph, columns, nan_policy, on_error
        As for `fit`.

    Returns
    -------
    CovarianceGraphFit

    See Also
    --------
    fit : Zeros in the precision.

    References
    ----------
    Chaudhuri, Drton and Richardson (2007), Biometrika 94.

    Examples
    --------
    >>> from covara import Moments
    >>> sample = Moments(50, cov=[[1, 0.6, 0.3], [0.6, 1, 0.6], [0.3, 0.6, 1]], ddof=0)
    >>> print(fit_covariance_graph(sample, Graph.banded(3, 1)).cov[0].round(4))
    [1.     0.4615 0.    ]
    """
    return CovarianceGraphFit._to(x, graph, nan_policy, columns, on_error)


class DevianceResult(TestResult):
    """A `TestResult` with ``df``, the number of edges that the larger graph adds."""

    df: int


class BootstrapDeviance(Immutable):
    """The law of the deviance for data from a fitted model. It can only be sampled."""

    exact = False
    _model: GraphFit
    _larger: Graph | None

    def __init__(self, model: GraphFit, larger: Graph | None) -> None:
        self._set(_model=model, _larger=larger)

    def rvs(self, size: Size = None, *, rng: Rng = None, start: int = 0) -> FloatArray:
        """Deviances of new samples, of shape ``size + batch_shape``."""
        source, statistic = self.resampling(())
        return statistic(source.rvs(size, rng=rng, start=start))

    def resampling(
        self, index: tuple[int, ...]
    ) -> tuple[Wishart, Callable[[FloatArray], FloatArray]]:
        model = self._model
        statistic = partial(_refitted, type(model), model.graph, self._larger, model.n)
        return Wishart(model.n - 1, model.cov[index]), statistic

    def __repr__(self) -> str:
        return f"BootstrapDeviance({self._model!r})"


def _refitted(
    kind: type[GraphFit], graph: Graph, larger: Graph | None, n: int, scatters: FloatArray
) -> FloatArray:
    try:
        return kind._to(Moments._of(n, None, scatters, None), graph)._deviance(larger)
    except NoCompletionError as error:
        raise ValueError(
            f"the bootstrap needs more rows: some samples of {n} rows from the fitted model have "
            "no maximum likelihood fit, and so no deviance"
        ) from error


def _bootstrap_draws(p: int, zeros_in: str) -> int:
    """Each draw is an iterative fit, so larger models get fewer."""
    size = p if zeros_in == "precision" else 2 * p + 8
    return 100_000 if size <= 12 else 10_000 if size <= 40 else 1000
