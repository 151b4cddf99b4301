"""Choosing variables by position or by name."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

Variables: TypeAlias = int | str | slice | Iterable[Hashable]
#: What ``by=`` takes: the columns that hold labels, or a label for each row.
Grouping: TypeAlias = Variables | ArrayLike | None


def positions(
    selection: Variables,
    p: int,
    argument: str,
    names: Sequence[Hashable] | None = None,
    *,
    names_first: bool = False,
) -> list[int]:
    """The positions, among `p` variables, that `selection` chooses, in its order.

    Integers are positions, from the end if negative, and all else is a name. Integer names that
    cannot be positions, such as years, work too, and with `names_first` all integer names do. A
    slice or a boolean mask also works. A set is taken in the variables' order.
    """
    if type(selection) is int and 0 <= selection < p and not names_first:
        return [selection]
    if isinstance(selection, slice):
        return list(range(p)[selection])
    given: Any = selection.tolist() if isinstance(selection, np.ndarray) else selection
    items = list(given) if hasattr(given, "__iter__") and not isinstance(given, str) else [given]
    kinds = set(map(type, items))
    if not items:
        return []
    if kinds <= {bool, np.bool_}:
        if len(items) != p:
            raise ValueError(f"{argument} is a mask of length {len(items)}, for {p} variables")
        return [i for i, wanted in enumerate(items) if wanted]
    chosen = items
    if names_first or kinds != {int} or min(items) < 0 or max(items) >= p:
        chosen = _looked_up(items, p, argument, () if names is None else names, names_first)
    if len(set(chosen)) < len(chosen):
        repeated = next(items[k] for k, i in enumerate(chosen) if i in chosen[:k])
        raise ValueError(f"{argument} chooses variable {repeated!r} twice")
    return sorted(chosen) if isinstance(selection, (set, frozenset)) else chosen


def _looked_up(
    items: Sequence[object], p: int, argument: str, names: Sequence[Hashable], names_first: bool
) -> list[int]:
    by_name = {name: i for i, name in enumerate(names)}
    ambiguous = any(isinstance(name, int) and -p <= name < p for name in names)
    only_names = names_first and ambiguous and tuple(names) != tuple(range(p))

    def position(item: object) -> int:
        if isinstance(item, Integral) and not isinstance(item, bool) and not only_names:
            if -p <= int(item) < p:
                return int(item) % p
            if ambiguous or item not in by_name:
                raise ValueError(
                    f"{argument} has position {item}, which is out of range for {p} variables"
                )
        if isinstance(item, Hashable) and not isinstance(item, bool) and item in by_name:
            return by_name[item]
        if isinstance(item, bool) or not isinstance(item, (str, Integral, *map(type, names))):
            raise TypeError(f"{argument} must hold integer positions or names, not {item!r:.60}")
        known = f"the names are {list(names)!r:.200}" if names else "there are no names"
        raise ValueError(f"{argument} has the unknown name {item!r}: {known}")

    return [position(item) for item in items]
