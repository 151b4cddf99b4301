"""Maps and sums of stacks of Gaussian laws, which wait so as to be done in one pass."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from .. import _core
from .._inputs._arguments import FloatArray, RealArray
from .._inputs._names import Names, names_at
from ._geometry import Geometry

# Shorter stacks leave lanes empty, and larger laws are quicker on blocked products.
_FEWEST_LAWS, _MOST_VARIABLES = 4, 96


@dataclass(frozen=True)
class Image:
    """The law of B X + shift + E, for X of full rank and an independent Gaussian term E.

    A bank of Kalman filters makes two of these in each step. Its factors are carried from one to
    the next, and no covariance is formed unless it is asked for.
    """

    source: Geometry
    b: FloatArray
    shift: FloatArray
    names: Names
    term: Geometry | None = None

    @staticmethod
    def of(source: Geometry, b: RealArray, shift: RealArray | None, names: Names) -> Image | None:
        """None unless `source` is a stack that gains by waiting, with a matrix for each result."""
        batch = source.batch_shape
        if not batch or math.prod(batch) < _FEWEST_LAWS or max(b.shape[-2:]) > _MOST_VARIABLES:
            return None
        offset = np.zeros(b.shape[-2]) if shift is None else np.array(shift, float)
        if source.matrix_batch != batch or not _fit(batch, b.shape[:-2], offset.shape[:-1]):
            return None
        return None if source.singular else Image(source, np.array(b, float), offset, names)

    def plus(self, term: Geometry) -> Image | None:
        """With a `term` in the same variables. None if that sum cannot wait."""
        matches = term.p == self.p and term.names in (self.names, None)
        if self.term or not (matches and _fit(self.source.batch_shape, term.batch_shape)):
            return None
        return None if term.singular and term.prefers_matrix else replace(self, term=term)

    @property
    def p(self) -> int:
        return int(self.b.shape[-2])

    def geometry(self) -> Geometry:
        """The law itself."""
        if found := self.given([], np.zeros(0)):
            return found
        image = self.source.transform(self.b, self.shift, self.names)
        return image if self.term is None else image.plus(self.term)

    def given(self, given: list[int], values: RealArray) -> Geometry | None:
        """The conditional law. None unless it is clearly of full rank throughout the stack."""
        source, term, p = self.source, self.term, self.p
        if term is None:
            added = (self.shift, np.zeros((p, p)), np.zeros((p, 0)), np.zeros(p))
        else:
            with np.errstate(over="ignore"):
                added = (self.shift + term.center, term.matrix, term.columns, term._row_errors)
        if p > source.p + added[2].shape[-1] or not _fit(source.batch_shape, values.shape[:-1]):
            return None
        law = (source.center, source.factor)
        (center, factor), clear = _core.laws.propagate(self.b, law, added, values, given)
        if not clear:
            return None
        names = names_at(self.names, [i for i in range(self.p) if i not in given])
        return source.from_factor(center, factor, names, term)


def _fit(batch: tuple[int, ...], *shapes: tuple[int, ...]) -> bool:
    """Whether the `shapes` broadcast to `batch`."""
    return all(
        len(shape) <= len(batch)
        and all(own in (1, size) for own, size in zip(shape[::-1], batch[::-1], strict=False))
        for shape in shapes
    )
