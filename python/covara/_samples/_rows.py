"""Observations in rows: converting them, and finding what is missing or infinite."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Literal, NamedTuple, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .. import _core
from .._inputs._arguments import RealArray, at_index, choice, first_index
from .._inputs._names import Names, column_label

NanPolicy: TypeAlias = Literal["raise", "omit"]

# Scans take this many numbers at a time, so that a memory-mapped array is never copied whole.
_CHUNK = 1 << 20


class Rows(NamedTuple):
    """Numbers of shape ``(..., n, p)``, not yet known to be finite."""

    values: RealArray
    names: Names
    #: How messages refer to them.
    argument: str
    #: The relative rounding error that they came with.
    epsilon: float
    #: The rows that these were taken from, where a bad value has the place that the user knows.
    origin: Rows | None = None

    def head(self, n: int) -> Rows:
        """The first `n` rows."""
        return self if n == self.values.shape[-2] else self._replace(values=self.values[..., :n, :])

    def chunks(self) -> Iterator[tuple[int, RealArray]]:
        """Runs of rows, each with the number of its first."""
        *batch, n, p = self.values.shape
        step = max(_CHUNK // max(math.prod(batch) * p, 1), 1)
        for first in range(0, n, step):
            yield first, self.values[..., first : first + step, :]

    def require_finite(self, *, allow_nan: bool = False) -> None:
        """Refuses infinity, and NaN unless it is allowed, by column and row."""
        if _core.data.is_finite(self.values):
            return
        if self.origin is not None:
            self.origin.require_finite(allow_nan=allow_nan)
        for first, chunk in self.chunks():
            fine = ~np.isinf(chunk) if allow_nan else np.isfinite(chunk)
            if not fine.all():
                *index, row, column = place = first_index(~fine)
                found, remedy = str(chunk[place]), "every value must be finite"
                if np.isnan(chunk[place]):
                    self.refuse_empty_column()
                    found = "a missing value (NaN)"
                    if not index:
                        remedy = 'fill it, or drop such rows with nan_policy="omit"'
                raise ValueError(
                    f"{self.argument}{at_index(index)} has {found} in "
                    f"{column_label(self.names, column)}, row {first + row}; {remedy}"
                )

    def refuse_empty_column(self) -> None:
        """Refuses a column without a single value, which omitting rows cannot mend."""
        if self.origin is not None:
            self.origin.refuse_empty_column()
        if self.values.ndim == 2 and min(self.values.shape) > 1:
            for j in np.flatnonzero(np.isnan(self.values[0])).tolist():
                if np.isnan(self.values[:, j]).all():
                    self.refuse_as_empty(j)

    def refuse_as_empty(self, column: int) -> NoReturn:
        """Says that this column has no value."""
        raise ValueError(
            f"{column_label(self.names, column)} of {self.argument} is empty, with a missing value "
            "in every row; drop it, or choose the variables with columns="
        )

    def complete(self) -> NDArray[np.bool_]:
        """Which rows have no NaN. Infinity is refused."""
        kept = np.ones(len(self.values), bool)
        for first, chunk in self.chunks():
            if not _core.data.is_finite(chunk):
                if np.isinf(chunk).any():
                    self.require_finite(allow_nan=True)
                # A sum along short rows is several times quicker than `any`.
                kept[first : first + len(chunk)] = np.einsum("ij->i", np.isnan(chunk)) == 0
        return kept

    def refuse_all_incomplete(self) -> NoReturn:
        """Says that no row is complete, or which column is the cause."""
        self.refuse_empty_column()
        raise ValueError(f"{self.argument} has a missing value in every row")


def omits(nan_policy: NanPolicy, rows: Rows | None = None) -> bool:
    """Whether `nan_policy` asks to drop incomplete rows, which a stack cannot do."""
    if choice(nan_policy, "nan_policy", ("raise", "omit")) == "raise":
        return False
    if rows is not None and rows.values.ndim > 2:
        raise ValueError(
            f'nan_policy="omit" does not apply to stacks, and {rows.argument} has shape '
            f"{rows.values.shape}; pass the samples one at a time"
        )
    return True
