"""The cells of a study."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from ._fingerprint import Observer, first_difference
from ._sources import is_ours

Grid: TypeAlias = dict[str, tuple[object, ...]]
Cell: TypeAlias = dict[str, object]

_MOST_CELLS = 100_000


def label(value: object) -> str:
    """A value in words that are the same in every process, and for 1, 1.0 and NumPy's 1."""
    # The printed form of a frame or a tensor is rounded, and follows the display options.
    if hasattr(value, "__array__") and not isinstance(value, np.generic | type):
        value = np.asarray(value).tolist()
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, numbers.Integral):
        return str(int(value))
    if isinstance(value, numbers.Real):
        # So 0.3 is also the 0.30000000000000004 of a linspace, and float32's 0.3.
        number = float(str(value)) if isinstance(value, np.floating) else float(value)
        return str(int(number)) if number.is_integer() else f"{number:.13g}"
    if isinstance(value, str):
        return repr(str(value))
    if isinstance(value, list | tuple):
        return f"({', '.join(map(label, value))})"
    if isinstance(value, Mapping):
        return label(sorted((label(key), label(item)) for key, item in value.items()))
    return getattr(value, "__name__", None) or repr(value)


def difference(value: object, other: object) -> str | None:
    """How two values with one `label` differ, as two laws or functions that print alike can."""
    own, theirs = (Observer("value", _objects_in(one)).fingerprint() for one in (value, other))
    return first_difference(own, theirs)


def _objects_in(value: object) -> list[object]:
    """The parts of a value that its label only names."""
    if isinstance(value, Mapping):
        value = [value[key] for key in sorted(value, key=label)]
    if isinstance(value, list | tuple):
        return [part for item in value for part in _objects_in(item)]
    if isinstance(value, str | numbers.Real) or hasattr(value, "__array__"):
        return []
    # Two laws may hold their parameters in forms that have nothing to compare.
    return [value, value.rvs(1, rng=0, start=0)] if is_ours(value) else [value]


def cell_label(cell: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={label(cell[name])}" for name in sorted(cell))


def cells_of(grid: Grid) -> list[Cell]:
    """Every combination, the last name varying fastest."""
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]


def read_grid(given: Mapping[str, Iterable[object]]) -> Grid:
    if not isinstance(given, Mapping) or not all(isinstance(name, str) for name in given):
        raise TypeError(f"grid must map the source's arguments to lists, not {given!r:.60}")
    if not given:
        raise ValueError("grid is empty; for a single source use covara.simulate")
    grid, count = {}, 1
    for name, values in given.items():
        if isinstance(values, str | bytes | Mapping | set) or not np.iterable(values):
            raise TypeError(f"grid[{name!r}] must be a list of values, not {values!r:.60}")
        grid[name] = tuple(itertools.islice(values, _MOST_CELLS + 1))
        count *= len(grid[name])
        if not 0 < count <= _MOST_CELLS:
            problem = f"takes the study past {_MOST_CELLS:,} cells" if count else "is empty"
            raise ValueError(f"grid[{name!r}] {problem}")
        seen: set[str] = set()
        for text in map(label, grid[name]):
            if text in seen or " at 0x" in text:
                problem = "twice" if text in seen else "which differs from one process to the next"
                raise ValueError(
                    f"grid[{name!r}] has {text:.60}, {problem}; a cell's draws depend on its "
                    "values, so list distinct numbers or names, and look objects up in source"
                )
            seen.add(text)
    return grid
