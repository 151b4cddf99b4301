"""The columns of a design, in pieces that do not overlap.

A term such as a:b:x spans a piece for each subset of its factors: x, a:x, b:x and a:b:x, in which
every factor stands for its contrasts. A piece belongs to the first term that spans it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._inputs._arguments import FloatArray, RealArray
from ._formula import subsets
from ._variables import Factor, Variable

#: Positions among the variables.
Term: TypeAlias = tuple[int, ...]
Piece: TypeAlias = frozenset[int]

# The columns that are projected in one product.
_BLOCK = 64


def parents_of(variables: Sequence[Variable], terms: Sequence[Term]) -> dict[int, Term]:
    """For each factor, those that it is nested in: it never comes without them, but they do."""
    factors = [v for v, variable in enumerate(variables) if isinstance(variable, Factor)]
    holders = {v: {term for term in terms if v in term} for v in factors}
    return {v: tuple(w for w in factors if holders[v] < holders[w]) for v in factors}


def spanned(term: Term, parents: Mapping[int, Term]) -> list[Piece]:
    """The pieces of a term. A nested factor has contrasts of its own in each parent, so it stands
    for them too."""
    covariates = frozenset(term).difference(parents)
    pieces = (
        covariates.union(chosen).difference(*(parents[v] for v in chosen))
        for chosen in subsets([v for v in term if v in parents])
    )
    return list(dict.fromkeys(pieces))


def owners(terms: Sequence[Term], parents: Mapping[int, Term]) -> dict[Piece, Term]:
    """The term that each piece belongs to."""
    found: dict[Piece, Term] = {}
    for term in terms:
        for piece in spanned(term, parents):
            found.setdefault(piece, term)
    return found


def interaction(blocks: Sequence[FloatArray], n: int) -> FloatArray:
    """The products of one column from each of the `blocks`, with the first varying fastest."""
    # Each column is contiguous, which a design of many rows needs to be quick.
    columns = np.ones((1, n))
    for block in blocks:
        columns = np.multiply(block.T[:, None], columns, order="C").reshape(-1, n)
    return columns.T


def sum_contrasts(parent_of_level: NDArray[np.intp], levels: NDArray[np.intp]) -> FloatArray:
    """For each of the `levels`, its row of the contrasts that sum to zero within each parent.

    The levels of one parent are numbered together. Each but the last has a column.
    """
    is_last = np.append(np.diff(parent_of_level) != 0, True)
    columns = np.flatnonzero(~is_last)
    against = is_last[levels, None] & (parent_of_level[levels, None] == parent_of_level[columns])
    return np.asarray(levels[:, None] == columns, np.float64) - np.asarray(against, np.float64)


def independent(columns: FloatArray, tolerance: float) -> tuple[FloatArray, RealArray]:
    """Gram and Schmidt's basis, and the columns in it: those that earlier ones do not span.

    A column is spanned if its distance from the others is below `tolerance` times its length.
    """
    peaks = np.abs(columns).max(axis=0, initial=0)
    units = columns / np.where(peaks > 0, peaks, 1)
    units /= np.sqrt(np.maximum(np.einsum("ij,ij->j", units, units), 1))
    outer, triangle = np.linalg.qr(units)
    # A coordinate that is exactly zero stays so, since it may multiply a huge offset.
    outer[~units.any(axis=1)] = 0.0
    size, count = triangle.shape
    if size == count and (np.abs(triangle.diagonal()) > tolerance).all():
        return outer, np.arange(count)
    rows, kept = np.zeros((size, size)), list[int]()
    for start in range(0, count, _BLOCK):
        done = len(kept)
        for j, column in enumerate(_away(triangle.T[start : start + _BLOCK], rows[:done]), start):
            column = _away(column, rows[done : len(kept)])
            if len(kept) < size and (length := np.linalg.norm(column)) > tolerance:
                if length < 1e-3:
                    column = _away(column, rows[: len(kept)])
                rows[len(kept)] = column / np.linalg.norm(column)
                kept.append(j)
    return outer @ rows[: len(kept)].T, np.array(kept, np.intp)


def _away(vectors: FloatArray, rows: FloatArray) -> FloatArray:
    """The parts at right angles to orthonormal `rows`. A second pass removes the rounding."""
    for _ in range(2):
        vectors = vectors - vectors @ rows.T @ rows
    return vectors
