"""Choosing variables by position or by name."""

from __future__ import annotations

import numbers
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

Variables: TypeAlias = int | str | slice | Iterable[Any]


def positions(
    selection: Variables, p: int, argument: str, names: Sequence[Hashable] | None = None
) -> list[int]:
    """The positions, among `p` variables, that `selection` chooses, in its order.

    Integers are positions, from the end if negative, and strings are names. A slice or a boolean
    mask also works. A set has no order of its own, and is taken in the variables' order.
    """
    if type(selection) is int and 0 <= selection < p:
        return [selection]
    if isinstance(selection, slice):
        return list(range(p)[selection])
    if isinstance(selection, range) and 0 <= selection.start <= selection.stop <= p:
        return list(selection)
    if isinstance(selection, np.ndarray):
        selection = selection.tolist()
    if type(selection) is list and set(map(type, selection)) == {int}:
        # Plain, distinct positions are the common case.
        inside = min(selection) >= 0 and max(selection) < p
        if inside and len(set(selection)) == len(selection):
            return selection.copy()
    one = isinstance(selection, str) or not isinstance(selection, Iterable)
    items: list[Any] = [selection] if one else list(selection)  # type: ignore[arg-type]
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != p:
            raise ValueError(f"{argument} is a mask of length {len(items)}, for {p} variables")
        return [i for i, chosen in enumerate(items) if chosen]

    by_name: dict[Hashable, int] = {}
    if names is not None and any(isinstance(item, str) for item in items):
        by_name = {name: i for i, name in enumerate(names)}
        if len(by_name) < len(names):
            raise ValueError(f"{argument} cannot choose by name, since some names are repeated")
    chosen = [
        item if type(item) is int and 0 <= item < p else _position(item, p, argument, by_name)
        for item in items
    ]
    if len(set(chosen)) < len(chosen):
        repeated = next(items[k] for k, i in enumerate(chosen) if i in chosen[:k])
        raise ValueError(f"{argument} chooses variable {repeated!r} twice")
    return sorted(chosen) if isinstance(selection, set | frozenset) else chosen


def _position(item: Any, p: int, argument: str, by_name: dict[Hashable, int]) -> int:
    if isinstance(item, str):
        if item not in by_name:
            known = f"the names are {list(by_name)!r:.200}" if by_name else "there are no names"
            raise ValueError(f"{argument} has the unknown name {item!r}: {known}")
        return by_name[item]
    if isinstance(item, bool) or not isinstance(item, numbers.Integral):
        raise TypeError(f"{argument} must hold integer positions or names, not {item!r:.60}")
    if not -p <= int(item) < p:
        raise ValueError(f"{argument} has position {item}, which is out of range for {p} variables")
    return int(item) % p
