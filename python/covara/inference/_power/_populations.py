"""Where each sample of a planned study comes from."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from ..._inputs._arguments import EPS, FloatArray, float_array
from ..._inputs._names import Names
from ..._samples import Moments
from ..._samples._rows import Rows
from ..._samples._table import Table
from ...distributions._gaussian import Gaussian
from ...distributions._vector import Samples, VectorLaw
from ...resample import Resamples
from ...simulation._sources import Source, check_source

Law: TypeAlias = VectorLaw | Source | Callable[[int], Source]


def _has_independent_rows(source: Source) -> bool:
    """Whether the rows of a source's data sets can be regrouped into samples of any size."""
    return isinstance(source, Resamples) and source._scheme == "bootstrap"


class Population:
    """A law of rows, a source of rows or of data sets, or a function from n to such a source."""

    def __init__(self, law: Law, argument: str) -> None:
        self.law, self.argument = law.law if isinstance(law, Samples) else law, argument
        self.names: Names = getattr(self.law, "names", None)
        if isinstance(law, type) or not (callable(law) or hasattr(law, "rvs")):
            raise TypeError(
                f"{argument} must be a law such as covara.Gaussian(mean, cov), a source of rows, "
                f"or a function from n to a source of data sets, not {law!r:.60}; for pilot data, "
                "use covara.Gaussian.fit(x) or covara.resample.bootstrap(x)"
            )
        self.source = lru_cache(maxsize=1)(self._source)

    @property
    def gaussian(self) -> Gaussian | None:
        """The law, if it is Gaussian."""
        return self.law if isinstance(self.law, Gaussian) else None

    def _source(self, n: int) -> tuple[Any, tuple[int, ...]]:
        """What samples of `n` rows are drawn from, and the shape of one of its draws."""
        source: Any = self.law
        if isinstance(source, VectorLaw):
            return source.samples(n), (*source.batch_shape, n, source.p)
        if not hasattr(source, "rvs"):
            source = source(n)
        check_source(source, self.argument)
        if isinstance(source, Resamples) and source.groups:
            raise ValueError(f"{self.argument} has several groups; pass one source for each")
        shape = float_array(source.rvs(1, rng=0, start=0), f"a draw of {self.argument}").shape[1:]
        if len(shape) > 1 and shape[-2] != n and not _has_independent_rows(source):
            raise ValueError(
                f"{self.argument} draws data sets of {shape[-2]} rows, but n is {n}; pass a source "
                "of single rows, or a function from n to a source of data sets"
            )
        return source, shape

    def shape(self, n: int) -> tuple[int, ...]:
        """That of one sample of `n` rows."""
        shape = self.source(n)[1]
        return (*shape[:-2], n, shape[-1] if shape else 1)

    def rows(self, n: int, size: int, seed: int, start: int) -> FloatArray:
        """The samples of `n` rows from number `start` on."""
        source, shape = self.source(n)
        # A sample is a run of draws, of which the last may have rows to spare.
        each = -(-n // shape[-2]) if len(shape) > 1 else n
        draws = np.asarray(source.rvs(size * each, rng=seed, start=start * each), dtype=np.float64)
        *batch, _, p = self.shape(n)
        return draws.reshape(size, *batch, -1, p)[..., :n, :]

    def labelled(self, rows: FloatArray) -> FloatArray | Table:
        """The rows with the law's names, by which the options of one of our tests may go."""
        if self.names is None:
            return rows
        return Table(Rows(rows, self.names, self.argument, EPS), self.argument)

    def expected(self, n: int) -> Moments:
        """A sample of `n` rows whose moments are those of the Gaussian law."""
        assert self.gaussian is not None
        cov = self.gaussian.cov * (n > 1)
        return Moments(n, mean=self.gaussian.mean, cov=cov, ddof=int(n > 1), names=self.names)

    def moments(self, n: int, size: int, seed: int, start: int) -> Moments:
        """Those of Gaussian samples of `n` rows from number `start` on, drawn without the rows."""
        assert self.gaussian is not None
        return self.gaussian.moments(n).rvs(size, rng=seed, start=start)
