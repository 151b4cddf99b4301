"""The coefficients in the coding that the formula asks for, with formulaic's names."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import FloatArray, finite_array
from .._inputs._extras import import_extra
from .._inputs._frames import as_frame, index_names
from .._inputs._names import Names, order_by_name
from .._inputs._points import point_names, read_points
from ._columns import cells_of
from ._design import Design
from ._pieces import independent, interaction, owners
from ._variables import Factor

# The entries of a change of coding are simple fractions, so anything below this is rounding.
_ROUNDING = 1e-10


class Coding(NamedTuple):
    """The names of the coefficients, and each as a combination of the design's uncentered ones."""

    names: tuple[str, ...]
    weights: FloatArray
    #: Those that are left out, since the others span their columns.
    aliased: tuple[str, ...]


def _blocks(design: Design) -> list[dict[int, bool]]:
    """Runs of columns: for the variables of each, whether every level has a column.

    Two pieces that differ by one factor merge into a run that has all its levels, as in R.
    """
    runs = []
    pieces = owners(design.terms, dict.fromkeys(design.factors, ()))
    for term in design.terms:
        blocks: list[dict[int, bool]] = []
        for piece in (piece for piece, owner in pieces.items() if owner == term):
            block = {v: False for v in term if v in piece}
            while partners := [b for b in blocks if _lacks_one_factor(b, block)]:
                blocks.remove(partners[0])
                block |= dict.fromkeys(block.keys() - partners[0].keys(), True)
            blocks.append(block)
        runs += blocks
    return runs


def _lacks_one_factor(smaller: dict[int, bool], larger: dict[int, bool]) -> bool:
    extra = [is_full for _, is_full in larger.items() - smaller.items()]
    return extra == [False] and len(smaller) == len(larger) - 1


def _contrasts(factor: Factor, is_full: bool) -> tuple[FloatArray, list[str]]:
    """A row for each level, and the names of the columns."""
    kinds, name = import_extra("formulaic").transforms.contrasts, factor.expression.name
    contrasts = kinds.TreatmentContrasts if factor.contrasts is None else factor.contrasts
    if isinstance(contrasts, type):
        contrasts = contrasts()
    elif not isinstance(contrasts, kinds.Contrasts):
        contrasts = kinds.CustomContrasts(contrasts)
    if is_full:
        return np.eye(len(factor.levels)), [f"{name}[{level}]" for level in factor.levels]
    levels = list(factor.levels)
    matrix, form = contrasts.get_coding_matrix(levels), contrasts.get_factor_format(levels)
    fields = contrasts.get_coding_column_names(levels)
    return matrix.to_numpy(np.float64), [form.format(name=name, field=field) for field in fields]


def _headings(parts: Sequence[Sequence[str]]) -> list[str]:
    """The names of the columns of an `interaction`."""
    return [":".join(names[::-1]) or "Intercept" for names in product(*parts[::-1])]


def coding_of(design: Design) -> Coding:
    """The coefficients that R and formulaic would give."""
    runs = _blocks(design)
    tables = {
        (v, is_full): _contrasts(design.factors[v], is_full)
        if v in design.factors
        else (np.eye(design.widths[v]), list(design.covariates[v].headings))
        for v, is_full in {item for block in runs for item in block.items()}
    }
    headings = [_headings([tables[item][1] for item in block.items()]) for block in runs]
    names = [name for run in headings for name in run]
    starts = np.cumsum([0, *map(len, headings)])
    change = np.zeros((len(names), design.width))
    first, _ = cells_of([factor.values for factor in design.factors.values()], design.n)
    # Both codings multiply the same products of covariates, so they are matched product by product,
    # in the cells that occur. The covariates' values, and their offsets, play no part.
    for group in dict.fromkeys(piece.difference(design.factors) for piece in design.pieces):
        shape = (len(first), *(design.widths[v] for v in group))
        cells, *units = np.indices(shape).reshape(len(shape), -1)
        codes = {v: factor.values[first[cells]] for v, factor in design.factors.items()}
        codes |= dict(zip(group, units, strict=True))
        chosen = [r for r, b in enumerate(runs) if b.keys() - design.factors.keys() == group]
        pieces = [piece for piece in design.pieces if piece.difference(design.factors) == group]
        n = len(cells)
        theirs = np.hstack(
            [interaction([tables[i][0][codes[i[0]]] for i in runs[r].items()], n) for r in chosen]
        )
        coded = {v: design.coded(v, codes, n) for v in design.factors}
        coded |= {v: np.eye(design.widths[v])[codes[v]] for v in group}
        ours = np.hstack([interaction([coded[v] for v in sorted(piece)], n) for piece in pieces])
        basis, kept = independent(theirs, _ROUNDING)
        solution = np.linalg.solve(basis.T @ theirs[:, kept], basis.T @ ours)
        if not np.allclose(theirs[:, kept] @ solution, ours):
            raise ValueError("a factor's contrasts in formula must span all its differences")
        rows = np.concatenate([np.arange(starts[r], starts[r + 1]) for r in chosen])[kept]
        sizes = np.abs(solution)
        solution[sizes < _ROUNDING * sizes.max(1, keepdims=True, initial=0)] = 0
        columns = np.array([j for piece in pieces for j in design.places[piece]], np.intp)
        change[np.ix_(rows, columns)] = solution
    used = np.asarray((change @ design.uncentering())[:, design.kept].any(axis=1))
    return Coding(
        tuple(name for name, keep in zip(names, used, strict=True) if keep),
        change[used],
        tuple(name for name, keep in zip(names, used, strict=True) if not keep),
    )


def read_hypothesis(
    contrasts: object, value: ArrayLike, r: int, names: Names, design: Design, coding: Coding
) -> tuple[FloatArray, FloatArray]:
    """L B M = C, for `r` columns with `names`, as orthonormal directions and their effects."""
    items = [contrasts] if isinstance(contrasts, str | Mapping) else contrasts
    weights, constants = _read_contrasts(items, design, coding)
    shape, given = (len(weights), r), _read_value(value, items, r, names)
    if given.any():
        _refuse_factors(items, design, coding)
    is_column = given.shape == shape[:1] and r == 1
    try:
        target = np.broadcast_to(given[:, None] if is_column else given, shape)
    except ValueError:
        raise ValueError(f"value must broadcast to shape {shape}, but has {given.shape}") from None
    target, peaks = target + constants[:, None], np.abs(weights).max(axis=0, initial=0)
    if not peaks.any():
        raise ValueError("contrasts must have a row that is not zero")
    # Rows that repeat others are found here, before the design can blur them.
    balanced = weights / np.where(peaks > 0, peaks, 1)
    basis, kept = independent(balanced.T, _ROUNDING)
    shares = np.linalg.solve((balanced[kept] @ basis).T, (balanced @ basis).T).T
    if (np.abs(shares @ target[kept] - target) > 1e-8 * np.abs(target).max(axis=0)).any():
        raise ValueError("the rows of contrasts are dependent, and value contradicts itself")
    directions = design.estimable(weights[kept] @ design.uncentering(), "a row of contrasts")
    basis = independent(directions.T, 0.0)[0]
    return basis.T, np.asarray(np.linalg.solve(np.tril(directions @ basis), target[kept]), float)


def _read_value(value: ArrayLike, contrasts: object, r: int, names: Names) -> FloatArray:
    """C, with labelled columns in the order of `names`, and rows in that of named `contrasts`."""
    frame = as_frame(value, "value")
    own = point_names(value, "value", names)
    is_column = frame is not None and frame.is_series and r == 1 and own != names
    is_labelled = own is not None and names is not None and not is_column
    given = finite_array(read_points(value, r, names, "value") if is_labelled else value, "value")
    if frame is None or (frame.is_series and not is_column):
        return given
    if isinstance(contrasts, Sequence) and all(isinstance(row, str) for row in contrasts):
        rows: Names = tuple(contrasts)
    else:
        table = as_frame(contrasts, "contrasts")
        rows = index_names(table, None) if table and not table.is_series else None
    order = order_by_name(index_names(frame, None), rows, "value", extra=True)
    return given if order is None else given[order]


def _refuse_factors(contrasts: object, design: Design, coding: Coding) -> None:
    """A term with a factor stands for a set of contrasts, so only 0 means anything for it."""
    named = [c for c in contrasts if isinstance(c, str)] if isinstance(contrasts, Sequence) else []
    for term in design.terms:
        name = design.name(term)
        if design.factors.keys() & term and name in named:
            raise ValueError(
                f"value must be 0 if contrasts has the term {name!r}; for other values name its "
                f"coefficients, among {list(coding.names)!r:.400}"
            )


def _read_contrasts(items: object, design: Design, coding: Coding) -> tuple[FloatArray, FloatArray]:
    """The rows of L on the design's coefficients, and the constants that equations state."""
    if isinstance(items, Sequence) and items and all(isinstance(i, str | Mapping) for i in items):
        rows, constants = zip(*(_named(item, design, coding) for item in items), strict=True)
        return np.vstack(rows), np.concatenate(constants)
    matrix = np.atleast_2d(read_points(items, len(coding.names), coding.names, "contrasts"))
    if matrix.ndim > 2:
        raise ValueError(f"contrasts must have shape (q, {len(coding.names)}), not {matrix.shape}")
    return matrix @ coding.weights, np.zeros(len(matrix))


def _named(
    item: str | Mapping[str, float], design: Design, coding: Coding
) -> tuple[FloatArray, FloatArray]:
    """A coefficient, a term, an equation, or a mapping from coefficients to their weights."""
    terms = {design.name(term): term for term in design.terms}
    known = f"the coefficients are {list(coding.names)!r:.400}"
    if isinstance(item, str) and item not in coding.names + coding.aliased:
        if item in terms:
            rows = design.zero_effect(terms[item])
            return rows, np.zeros(len(rows))
        formulaic = import_extra("formulaic")
        # Names such as a[T.q]:b[T.v] need backticks, unless they have them.
        longest_first = "|".join(map(re.escape, sorted(coding.names, key=len, reverse=True)))
        quoted = re.sub(rf"(?<![\w`.])({longest_first})(?![\w`.])", r"`\1`", item)
        try:
            stated = formulaic.utils.constraints.LinearConstraints.from_spec(quoted, coding.names)
        except (formulaic.errors.FormulaicError, KeyError, RuntimeError, SyntaxError):
            raise ValueError(
                f"contrasts has {item!r}, which is no coefficient, term or linear equation; {known}"
            ) from None
        return stated.constraint_matrix @ coding.weights, np.ravel(stated.constraint_values)
    shares = {item: 1.0} if isinstance(item, str) else dict(item)
    if unknown := [name for name in shares if name not in coding.names]:
        fault = "aliased" if unknown[0] in coding.aliased else "unknown"
        raise ValueError(f"contrasts has the {fault} coefficient {unknown[0]!r}; {known}")
    filled = dict.fromkeys(coding.names, 0.0) | shares
    rows = np.atleast_2d(read_points(filled, len(filled), coding.names, "contrasts"))
    return rows @ coding.weights, np.zeros(len(rows))
