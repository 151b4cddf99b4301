"""A Gaussian model whose precision is zero off a graph."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._graphs._graph import Graph
from .._graphs._sparse import sparse_array
from .._immutable import Immutable, cached_property, read_only
from .._inputs._arguments import FloatArray, choice
from .._inputs._names import MOST_SHOWN, Names, Tabular, to_frame
from .._inputs._points import read_points
from .._inputs._random import Rng, Size, request
from .._inputs._types import CsrArray, DataFrame
from ..distributions._gaussian import Gaussian
from ..distributions._support import allowing_infinity
from ..distributions._vector import LOG_TWO_PI


class GraphModel(Immutable, Tabular):
    """A Gaussian law, or a stack of them, with a precision that is zero off a graph.

    It is held as a sparse triangular factor, so only `cov`, `precision` and what is built on them
    take memory of order p².

    Attributes
    ----------
    graph : Graph
    names : tuple or None
    mean : ndarray, shape (..., p)
    logdet : float or ndarray, shape (...)
        The log determinant of `cov`.
    residual : float or ndarray, shape (...)
        The error that an iteration left in the model's equations, on the correlation scale.
        It is zero where there is a closed form.
    """

    graph: Graph
    names: Names
    mean: FloatArray
    logdet: FloatArray
    residual: FloatArray
    #: The lower triangular U with Uᵀ U equal to the precision, in the core's layout.
    _factor: FloatArray
    #: The entries of `cov` in the same layout.
    _known: FloatArray

    @property
    def p(self) -> int:
        """The number of variables."""
        return self.graph.p

    @property
    def _support(self) -> _core.graph.Pattern:
        """Where the precision may be nonzero."""
        return self.graph._pattern

    @property
    def batch_shape(self) -> tuple[int, ...]:
        """The shape of the stack."""
        return self.mean.shape[:-1]

    @cached_property
    def cov(self) -> FloatArray:
        """The dense covariance, of shape ``(..., p, p)``."""
        return self._dense("cov", self._dense_cov)

    @cached_property
    def precision(self) -> FloatArray:
        """The dense inverse of `cov`, exactly zero off the graph."""
        return self._dense("precision", self._dense_precision)

    @cached_property
    def sparse_precision(self) -> CsrArray:
        """The precision as a ``scipy.sparse.csr_array``; for a stack, an object array of them."""
        starts, columns = map(read_only, self._support.rows())
        entries = read_only(self._precision_entries())
        if entries.ndim == 1:
            return sparse_array(starts, columns, entries)
        matrices = np.empty(self.batch_shape, dtype=object)
        for index in np.ndindex(self.batch_shape):
            matrices[index] = sparse_array(starts, columns, entries[index])
        return read_only(matrices)

    @cached_property
    def partial_correlation(self) -> FloatArray:
        """The dense correlations of each pair given all the others, with ones on the diagonal."""
        return self._dense(
            "partial_correlation",
            lambda: _core.graph.whole_precision(self._support, self._precision_entries(), True),
        )

    @property
    def entropy(self) -> FloatArray:
        """The differential entropy, in nats."""
        return (self.p * math.log(2 * math.pi * math.e) + self.logdet) / 2

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0, out: FloatArray | None = None
    ) -> FloatArray:
        """Random vectors, of shape ``size + batch_shape + (p,)``.

        Parameters
        ----------
        size : int or tuple of int, optional
        rng : int, SeedSequence or Generator, optional
        start : int
            The number of the first draw, so that shards of one run can be drawn anywhere.
        out : ndarray, optional
            A float64 array of the result's shape, which is filled and returned.
        """
        wanted = request(size, rng, start, self.mean.shape, out)
        return _core.graph.draw(*self._sampler, self.mean, wanted, out)

    @property
    def _sampler(self) -> tuple[_core.graph.Pattern | None, FloatArray]:
        return self._support, self._factor

    def squared_mahalanobis(self, x: ArrayLike) -> FloatArray:
        """(x - mean)ᵀ precision (x - mean) for points of shape ``(..., p)``."""
        distances = partial(_core.graph.squared_distances, self._support, self._factor, self.mean)
        points = read_points(x, self.p, self.names, finite=False)
        return allowing_infinity(distances, points, np.inf)[()]

    def logpdf(self, x: ArrayLike) -> FloatArray:
        """The log density at points of shape ``(..., p)``."""
        densities = self.squared_mahalanobis(x)
        densities += self._log_normalizer
        densities *= -0.5
        return densities

    @cached_property
    def _log_normalizer(self) -> FloatArray:
        return self.p * LOG_TWO_PI + self.logdet

    def to_gaussian(self) -> Gaussian:
        """The same law as a dense `covara.Gaussian`, which has marginals and conditionals."""
        # It is known to be nonsingular, however nearly.
        return Gaussian(self.mean, self.cov, names=self.names, rtol=0.0)

    def to_frame(self, field: str = "cov") -> DataFrame:
        """`cov`, `precision` or `partial_correlation` as a pandas frame."""
        field = choice(field, "field", ("cov", "precision", "partial_correlation"))
        return to_frame(getattr(self, field), self.names, self.names)

    def _notebook_frame(self) -> DataFrame:
        return None if self.batch_shape or self.p > MOST_SHOWN else self.to_frame()

    def _precision_entries(self) -> FloatArray:
        return _core.graph.precision(self._support, self._factor, False)

    def _dense_cov(self) -> FloatArray:
        return _core.graph.covariance(self._support, self._factor, self._known)

    def _dense_precision(self) -> FloatArray:
        return _core.graph.precision(self._support, self._factor, True)

    def _dense(self, name: str, build: Callable[[], FloatArray]) -> FloatArray:
        try:
            return read_only(build())
        except MemoryError:
            shape = (*self.batch_shape, self.p, self.p)
            raise MemoryError(
                f"{name} is dense, and shape {shape} takes {math.prod(shape) / 2**27:,.1f} GiB; "
                "sparse_precision, logdet, rvs and logpdf work without it"
            ) from None

    def _summary(self) -> dict[str, object]:
        shown: dict[str, object] = {"p": self.p, "edges": self.graph.edge_count}
        return shown | ({"batch_shape": self.batch_shape} if self.batch_shape else {})

    def __repr__(self) -> str:
        fields = ", ".join(
            f"{name}={value:.6g}" if isinstance(value, float) else f"{name}={value!r}"
            for name, value in self._summary().items()
        )
        return f"{type(self).__name__}({fields})"
