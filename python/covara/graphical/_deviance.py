"""The likelihood ratio test of a graph against a larger one."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from .. import nulls
from .._errors import NoCompletionError
from .._graphs._graph import Graph, checked_graph
from .._immutable import Immutable
from .._inputs._arguments import FloatArray
from .._inputs._random import Rng, Size
from .._samples import Data, Moments
from ..distributions._wishart import Wishart
from ..inference._calibration import DRAWS, Calibration, Simulated, gaussian, plan, refuse_exact
from ..inference._checks import counted
from ..inference._result import TestResult
from ._model import GraphModel

if TYPE_CHECKING:
    from ._fit import GraphFit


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
        return statistic(source.rvs(size, rng=rng, start=start))  # type: ignore[no-any-return]

    def resampling(self, index: tuple[int, ...]) -> tuple[Wishart, Any]:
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


def deviance_test(
    model: GraphFit, against: Any, method: str, draws: int | None, rng: Rng
) -> DevianceResult:
    graph, n, p = model.graph, model.n, model.p
    against = against.graph if isinstance(against, GraphModel) else against
    larger = None if against is None else graph._within(checked_graph(against, "against"))
    df = model.df if larger is None else larger.edge_count - graph.edge_count
    statistic = model._deviance(larger)
    chordal = graph.is_chordal and (larger is None or larger.is_chordal)
    free_of_cov = chordal and model._ZEROS_IN == "precision"
    if draws is None:
        draws = DRAWS if free_of_cov else _bootstrap_draws(p, model._ZEROS_IN)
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
        law = BootstrapDeviance(model, larger)
        basis = "by a parametric bootstrap from the fitted model, which is approximate"
        calibration = Simulated(law, statistic, basis, wanted, law.resampling)
    where = "that the graph lacks" if larger is None else "that the larger graph adds"
    sample = Data(Moments._of(n, model.mean, None, model.names, omitted=model.omitted), "x")
    return DevianceResult(
        "Deviance test of a graph",
        f"the {model._ZEROS_IN} is zero at the {counted(df, 'edge')} {where}",
        "deviance",
        [sample],
        calibration,
        df=df,
    )


def _bootstrap_draws(p: int, zeros_in: str) -> int:
    """Each draw is an iterative fit, so larger models get fewer."""
    size = p if zeros_in == "precision" else 2 * p + 8
    return 100_000 if size <= 12 else 10_000 if size <= 40 else 1000
