"""Results with the difference between each pair of groups."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from .._immutable import cached_property, read_only
from .._inputs._arguments import FloatArray
from ._checks import blank
from ._follow_up import require_few_pairs
from ._regions import MeanTestResult


class GroupDifferences(MeanTestResult):
    """A `MeanTestResult` whose estimate, regions and intervals have an axis for the `pairs`."""

    #: Each later group's mean less the first's.
    _gaps: FloatArray

    @property
    def _sizes(self) -> FloatArray:
        return np.array(list(self.groups.values()), float)

    @property
    def _means(self) -> FloatArray:
        """Each group's mean less the first's."""
        return blank(np.insert(self._gaps, 0, 0.0, axis=-2), np.isnan(self.statistic), 2)

    @property
    def pairs(self) -> tuple[tuple[Hashable, Hashable], ...]:
        """The labels of each pair of groups."""
        require_few_pairs(len(self._samples), self.p)
        return tuple(combinations(self.groups, 2))

    def _pair_positions(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        require_few_pairs(len(self._samples), self.p)
        return np.triu_indices(len(self._samples), 1)

    @cached_property
    def estimate(self) -> FloatArray:  # type: ignore[override]
        """The first mean of each pair less the second, of shape ``(..., pairs, p)``."""
        means, (first, second) = self._means, self._pair_positions()
        return read_only(means[..., first, :] - means[..., second, :])

    def _row_labels(self) -> Sequence[Hashable]:
        return [(*pair, name) for pair in self.pairs for name in self.names or range(self.p)]
