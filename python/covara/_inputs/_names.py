"""Variables' names: checking them, matching them, and labelling results with them."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .._immutable import Immutable
from ._arguments import FloatArray, at_index, first_index
from ._extras import import_extra
from ._types import DataFrame

Names: TypeAlias = tuple[Hashable, ...] | None

#: A notebook shows no table for more variables than this, since it could take p² numbers.
MOST_SHOWN = 1000


def checked_names(
    names: Iterable[Hashable] | None, p: int | None = None, argument: str = "names"
) -> Names:
    """`names` as a tuple of `p` distinct names, or None."""
    if names is None:
        return None
    try:
        if isinstance(names, set | frozenset):
            raise TypeError
        given = [names] if isinstance(names, str) else names
        checked = tuple(name.item() if isinstance(name, np.generic) else name for name in given)
        distinct = len(set(checked))
    except TypeError:
        raise TypeError(f"{argument} must be a sequence of names, not {names!r:.60}") from None
    if p not in (None, len(checked)):
        raise ValueError(f"{argument} has {len(checked)} names, for {p} variables")
    if distinct < len(checked):
        repeated = Counter(checked).most_common(1)[0][0]
        raise ValueError(f"{argument} has the name {repeated!r} more than once; rename one")
    return checked


def names_at(names: Names, chosen: Iterable[int]) -> Names:
    """The names of the variables at these positions."""
    return None if names is None else tuple(names[i] for i in chosen)


def column_label(names: Names, position: int) -> str:
    """How a message refers to a variable: ``column 'age'``, or ``column 2``."""
    return f"column {position if names is None else names[position]!r}"


def first_column(mask: ArrayLike, names: Names, argument: str) -> str:
    """Where a mask of shape ``(..., p)`` is first true: ``column 'age' of x at index 3``."""
    *index, column = first_index(mask)
    return f"{column_label(names, column)} of {argument}{at_index(index)}"


def order_by_name(
    own: Names, wanted: Names, argument: str, *, extra: bool = False
) -> list[int] | None:
    """Where each of the `wanted` names lies in `own`, or None if nothing needs to move.

    Variables without names go by position. `own` may hold `extra` names only if that is set.
    """
    if own is None or wanted is None or own == wanted:
        return None
    places = {name: i for i, name in enumerate(own)}
    missing = [name for name in wanted if name not in places]
    if missing:
        raise ValueError(
            f"{argument} lacks the variables {missing!r:.200}; it has {list(own)!r:.200}. "
            "Rename them, or pass an array to match by position"
        )
    if len(own) > len(wanted) and not extra:
        known = set(wanted)
        unknown = [name for name in own if name not in known]
        raise ValueError(f"{argument} has the extra variables {unknown!r:.200}; drop them")
    return [places[name] for name in wanted]


def to_frame(
    values: ArrayLike | Mapping[str, ArrayLike],
    index: Sequence[Hashable] | None,
    columns: Sequence[Hashable] | None = None,
) -> DataFrame:
    """A pandas frame of a matrix, or of a mapping from column names to vectors."""
    pandas = import_extra("pandas")
    axes = (
        max(map(np.ndim, values.values())) + 1 if isinstance(values, Mapping) else np.ndim(values)
    )
    if axes > 2:
        raise ValueError("a frame holds one result, not a stack; use the arrays")
    labels = [None if axis is None else list(axis) for axis in (index, columns)]
    return pandas.DataFrame(values, index=labels[0], columns=labels[1], copy=True)


class Tabular:
    """Shows a result in a notebook as its summary and its `to_frame()`, with all text escaped."""

    def to_frame(self) -> DataFrame:
        raise NotImplementedError

    def _notebook_frame(self) -> DataFrame:
        """The table to show, or None. Override it where `to_frame()` can be slow or huge."""
        return self.to_frame()

    def _repr_html_(self) -> str | None:
        try:
            frame = self._notebook_frame()
        except (ImportError, ValueError):
            # Without pandas, or for a stack, the notebook shows the plain summary.
            return None
        table = "" if frame is None else frame.to_html(max_rows=60, max_cols=20, escape=True)
        # The classes keep MathJax from reading dollar signs in names as formulas.
        summary = f"<pre>{html.escape(repr(self))}</pre>"
        return f'<div class="tex2jax_ignore mathjax_ignore">{summary}{table}</div>'


class Named(Immutable, Tabular):
    """A result whose variables may have names. Subclasses set `names` and define `_table`."""

    names: Names

    def _notebook_frame(self) -> DataFrame:
        return None if getattr(self, "p", 0) > MOST_SHOWN else self.to_frame()

    def _table(self) -> FloatArray | Mapping[str, FloatArray]:
        """A matrix over the variables, or a mapping from headings to one value per variable."""
        raise NotImplementedError

    def to_frame(self) -> DataFrame:
        """The result as a pandas frame, with one row per variable."""
        table = self._table()
        return to_frame(table, self.names, None if isinstance(table, Mapping) else self.names)
