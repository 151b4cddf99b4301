"""Tables with a test for each term."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from .._immutable import Immutable
from .._inputs._names import Tabular
from .._inputs._types import DataFrame
from .._pvalue_text import pvalue_text
from ..inference._hypothesis import HypothesisResult
from ..inference._tables import aligned, printable, table_frame

_Line = TypeVar("_Line")


def df_text(df: float) -> str:
    """Degrees of freedom, to two decimals if they are not whole."""
    return f"{round(float(df), 2):.10g}"


class TermTable(Immutable, Tabular, Mapping[str, _Line]):
    """A mapping from terms to their tests, which prints as a table."""

    _lines: dict[str, _Line]
    #: What the summary says above the table, and below it.
    _heading: Sequence[str]
    _remarks: Sequence[str]
    _stack: tuple[int, ...]

    def __init__(
        self,
        lines: dict[str, _Line],
        heading: Sequence[str],
        remarks: Sequence[str],
        stack: tuple[int, ...],
    ) -> None:
        self._set(_lines=lines, _heading=heading, _remarks=remarks, _stack=stack)

    def __getitem__(self, term: str) -> _Line:
        if term not in self._lines:
            raise KeyError(f"there is no term {term!r}; the terms are {list(self)!r:.400}")
        return self._lines[term]

    def __iter__(self) -> Iterator[str]:
        return iter(self._lines)

    def __len__(self) -> int:
        return len(self._lines)

    def _columns(self, line: _Line) -> Mapping[str, ArrayLike]:
        raise NotImplementedError

    def _cells(self, line: _Line) -> dict[str, str]:
        raise NotImplementedError

    def to_frame(self) -> DataFrame:
        """A pandas frame with a row for each term; for a stack, for each data set and term."""
        lines = [self._columns(line) for line in self.values()]
        columns = {
            name: np.stack(
                [np.broadcast_to(line.get(name, np.nan), self._stack) for line in lines], -1
            )
            for name in dict.fromkeys(name for line in lines for name in line)
        }
        return table_frame(columns, ["term"], [(term,) for term in self], self._stack)

    def _notebook_frame(self) -> DataFrame | None:
        return None if self._stack else self.to_frame()

    def __repr__(self) -> str:
        if self._stack:
            table = [f"Terms: {', '.join(map(printable, self))}; see to_frame()"]
        else:
            rows = [{"term": printable(term)} | self._cells(line) for term, line in self.items()]
            table = aligned([list(rows[0]), *(list(row.values()) for row in rows)])
        return "\n  ".join([*self._heading, *table, *self._remarks])


class Anova(TermTable[HypothesisResult]):
    """A mapping from each term of a linear model to its multivariate test.

    Each is a `covara.inference.HypothesisResult`. Printing the mapping gives the table.
    """

    def _columns(self, line: HypothesisResult) -> Mapping[str, ArrayLike]:
        columns: dict[str, ArrayLike] = {"df_hyp": line.df_hyp, **line._columns()}
        if line.standard_error is not None:
            columns["standard_error"] = line.standard_error
        if line.method == "bound":
            columns["pvalue_is_bound"] = line.pvalue_is_bound
        return columns

    def _cells(self, line: HypothesisResult) -> dict[str, str]:
        columns = line._columns()
        return {
            "df": str(line.df_hyp),
            line._ratio or line._symbol: f"{columns.get('ratio', line.statistic):.4g}",
            "F": f"{columns['F']:.4g}",
            "df1": df_text(columns["df1"]),  # type: ignore[arg-type]
            "df2": df_text(columns["df2"]),  # type: ignore[arg-type]
            "partial eta^2": f"{line.effect_size:.3f}",
            "p-value": "< " * (line.method == "bound") + pvalue_text(float(line.log_pvalue)),
        }
