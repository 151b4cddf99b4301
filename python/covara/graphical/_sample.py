"""What a graphical model keeps of its data."""

from __future__ import annotations

import copy
import math

import numpy as np

from .. import _core
from .._errors import NoCompletionError, NotPositiveDefiniteError
from .._graphs._graph import Graph
from .._graphs._nodes import abridged
from .._graphs._sparse import SparseRows
from .._immutable import Attributes, cached_property
from .._inputs._arguments import EPS, FloatArray, at_index
from .._inputs._names import column_label
from .._samples import Data, Moments
from .._samples._rounding import (
    epsilon_of_offsets,
    require_ordinary,
    rounding_shares,
    zero_constant_variances,
)
from ._complete import CliqueError, completed


def _by_entries(n: int, graph: Graph) -> bool:
    """Whether to compute only the graph's own covariances. That takes a copy of the `n` rows."""
    p = graph.p
    return p >= 96 and 50 * graph.edge_count < p**2 and n * p <= max(2**22, 64 * p**2)


class Sample:
    """What a fit keeps of its data: moments, or for many variables the centered columns."""

    #: Whether a data set without a fit gets NaN, and is not refused.
    tolerant = False

    def __init__(self, data: Data, graph: Graph) -> None:
        self.n, self.names, self.omitted = data.n, data.names, data.omitted
        self.tolerant = data.on_error == "nan"
        self.columns: FloatArray | None = None
        self.mean: FloatArray
        # Only the completion of dense matrices can give NaN.
        is_one = data.has_rows and not data.batch_shape and not self.tolerant
        if is_one and _by_entries(data.n, graph):
            self.columns, self.mean, variances = _core.graph.center_variables(data.unchecked_rows)
            require_ordinary(data._rows(), variances)
            zero_constant_variances(data._rows(), self.mean, variances)
            self.columns[variances == 0] = 0
            epsilon = epsilon_of_offsets(data._rows(), self.mean, variances)
            self.epsilon = max(EPS, float(rounding_shares(self.mean, variances, epsilon).max()))
        else:
            self.moments = moments = data.moments
            self.mean = moments.mean if moments.has_mean else np.zeros(moments.cov.shape[:-1])
            self.epsilon = max(moments._epsilons[1], moments._rounding_of_rows / 4)

    def tolerating(self) -> Sample:
        """The same sample, with NaN for the data sets that have no fit."""
        twin = copy.copy(self)
        twin.moments, twin.columns, twin.tolerant = self.moments, None, True
        return twin

    @property
    def to_mle(self) -> float:
        """What turns the unbiased covariance into that with divisor n."""
        return (self.n - 1) / self.n

    @cached_property
    def moments(self) -> Moments:
        assert self.columns is not None
        cov = Moments.from_data(self.columns.T).cov
        return Moments._of(self.n, self.mean, cov, self.names)._set(omitted=self.omitted)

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
            unbiased = _core.linalg.logdet(self.moments.cov, (False, self.moments.rtol), None)[()]
        except NotPositiveDefiniteError:
            # Fitting the full graph names the variables.
            return np.asarray(self.completed(Graph.banded(p, p)._named(self.names))["logdet"])
        logdet: FloatArray = unbiased + p * math.log(self.to_mle)
        return logdet

    def completed(self, graph: Graph) -> Attributes:
        """The completion of the sample covariance's entries on `graph`."""
        try:
            if self.columns is None:
                return completed(
                    self.moments._spread, graph, self.epsilon, self.tolerant, self.to_mle
                )
            products = _core.graph.mean_products(graph._pattern, self.columns)
            return completed(SparseRows(*graph._pattern.rows(), products), graph, self.epsilon)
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
