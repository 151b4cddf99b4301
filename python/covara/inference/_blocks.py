"""Reading the variables that are in blocks, and no others."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from .._inputs._names import Names, column_label, names_at
from .._inputs._variables import Variables, positions
from .._samples import Data, DataLike, NanPolicy, read, with_columns
from ._result import abridged


def read_blocks(
    x: DataLike, blocks: Iterable[Variables] | None, nan_policy: NanPolicy
) -> tuple[Data, Names, tuple[int, ...], str]:
    """The blocks' variables in order, their labels, the blocks' sizes, and the blocks in words."""
    whole = with_columns(x, None, "x")
    p, names = whole.p, whole.names
    chosen = _positions(blocks, p, names)
    sizes, order = tuple(map(len, chosen)), list(chain.from_iterable(chosen))
    if len(set(order)) < len(order):
        repeated = Counter(order).most_common(1)[0][0]
        raise ValueError(f"{column_label(names, repeated)} of x is in two blocks")
    if len(order) > 12:
        listed = f"of sizes {abridged(sizes)}"
    else:
        named = chosen if names is None else [[names[i] for i in block] for block in chosen]
        listed = str(named)[1:-1]
    data = read(whole.marginal(order), "x", nan_policy)
    return data, names_at(names, order) or tuple(order), sizes, listed


def _positions(blocks: Any, p: int, names: Names) -> list[list[int]]:
    if isinstance(blocks, str) or not hasattr(blocks, "__iter__"):
        raise TypeError(f"blocks must be a sequence of lists of variables, not {blocks!r:.60}")
    given = list(blocks.values() if isinstance(blocks, dict) else blocks)
    flat = len(given) > 1 and not isinstance(given[0], (list, range))
    flat = flat and all(isinstance(block, (int, np.integer)) for block in given)
    if flat and min(given) > 0 and sum(given) == p:
        raise ValueError(
            f"blocks={given!r:.60} could be sizes or positions; list each block's variables, as in "
            "[[0, 1], [2, 3]]"
        )
    chosen = [positions(block, p, f"blocks[{i}]", names) for i, block in enumerate(given)]
    if len(chosen) < 2 or not all(chosen):
        raise ValueError("blocks must have at least two blocks, and none may be empty")
    return chosen
