"""The right side of a formula on rows of data: its span, and the hypothesis of each term."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from functools import reduce
from itertools import accumulate, product
from typing import TypeAlias

import numpy as np

from .._immutable import cached_property
from .._inputs._arguments import FloatArray, integer
from ..inference._checks import counted
from ._columns import Columns, cells_of
from ._formula import Formula, subsets
from ._pieces import (
    Term,
    independent,
    interaction,
    owners,
    parents_of,
    spanned,
    sum_contrasts,
)
from ._variables import Covariate, Factor, variable_of

#: The values of some variables, by position, on the same rows.
Points: TypeAlias = Mapping[int, np.ndarray]

_MOST_COLUMNS, _MOST_ENTRIES = 5000, 3 * 10**8
# A column this close to the span of others is aliased. Coarser data raise it, up to the second.
_ALIASED, _COARSEST = 1e-9, 1e-2
# Columns beyond this and its inverse would make coefficients overflow.
_LEAST = 1e-250


def anova_type(value: object) -> int:
    """1, 2 or 3, also from Roman numerals."""
    if isinstance(value, str):
        value = {"I": 1, "II": 2, "III": 3}.get(value.upper(), value)
    return integer(value, "type", minimum=1, maximum=3)


class Design:
    """A design whose factors sum to zero, and whose covariates are centered where that is free.

    Responses are reduced to their effects, the coordinates on the orthonormal `basis`. An estimate
    or a hypothesis is then a matrix of directions, which multiplies the effects.
    """

    def __init__(self, formula: Formula, columns: Columns, n: int) -> None:
        expressions = formula.predictors
        self.n, self.variables = n, [variable_of(e, columns, n) for e in expressions]
        self.terms = [tuple(map(expressions.index, term)) for term in formula.terms]
        self.factors = {v: x for v, x in enumerate(self.variables) if isinstance(x, Factor)}
        self.covariates = {v: x for v, x in enumerate(self.variables) if isinstance(x, Covariate)}
        self.parents = parents_of(self.variables, self.terms)
        self.owners = owners(self.terms, self.parents)
        # The constant comes first, and where columns are aliased a covariate's gives way.
        self.pieces = sorted(self.owners, key=lambda p: (len(p & self.covariates.keys()), bool(p)))
        self.has_constant = not self.pieces[0]
        self._nest()
        self._center()
        self._lay_out()
        with np.errstate(over="ignore", invalid="ignore"):
            matrix = self.matrix({v: x.values for v, x in enumerate(self.variables)}, n)
        peaks = np.abs(matrix).max(axis=0)
        if not (usable := (peaks == 0) | ((peaks > _LEAST) & (peaks < 1 / _LEAST))).all():
            name = self.name(self._term_at(int(usable.argmin())))
            raise ValueError(f"the term {name!r} is beyond the range of float64; rescale it")
        self._scales = np.where(peaks > 0, peaks, 1.0)
        matrix /= self._scales
        self.basis, self.kept = independent(matrix, self._tolerance)
        self.rank = len(self.kept)
        self.df_error = n - self.rank
        if not self.rank or not self.df_error:
            raise ValueError(
                f"the design has {counted(self.rank, 'parameter')} for {counted(n, 'row')}; it "
                "needs at least one, and more rows than that to estimate the error"
            )
        self.aliased = np.setdiff1d(np.arange(matrix.shape[1]), self.kept)
        #: The scaled columns in the coordinates of the basis.
        self._reduced = self.basis.T @ matrix
        self._reduced[:, self.kept] = np.triu(self._reduced[:, self.kept])
        self._inverse = np.linalg.inv(self._reduced[:, self.kept])

    def _nest(self) -> None:
        """Number the levels of each factor within its parents."""
        self._first_rows, self._parent_of_level = {}, {}
        for v in self.factors:
            above = [self.factors[w].values for w in self.parents[v]]
            first, _ = cells_of([*above, self.factors[v].values], self.n)
            self._first_rows[v], self._parent_of_level[v] = first, cells_of(above, self.n)[1][first]

    def _center(self) -> None:
        """Center each covariate whose origin does not change the span."""
        self.centers, self._constant, self._tolerance = {}, {}, _ALIASED
        for v, covariate in self.covariates.items():
            values = covariate.values
            free = all(piece - {v} in self.owners for piece in self.pieces if v in piece)
            self.centers[v] = (values / self.n).sum(axis=0) * free
            rounding = 4 * covariate.epsilon * np.abs(values).max(axis=0)
            spread = values.max(axis=0) / 2 - values.min(axis=0) / 2
            if free:
                self._constant[v] = spread <= rounding / 2
            shares = rounding / np.where(spread > rounding / 2, spread, np.inf)
            self._tolerance = min(max(self._tolerance, shares.max()), _COARSEST)

    def _lay_out(self) -> None:
        self.widths = {v: len(covariate.headings) for v, covariate in self.covariates.items()}
        self.widths |= {v: len(of) - int(of[-1]) - 1 for v, of in self._parent_of_level.items()}
        sizes = [math.prod(self.widths[v] for v in piece) for piece in self.pieces]
        if sum(sizes) > min(_MOST_COLUMNS, _MOST_ENTRIES // self.n):
            widest = self.name(self.owners[self.pieces[sizes.index(max(sizes))]])
            raise ValueError(
                f"the design has {sum(sizes):,} columns for {self.n:,} rows, {max(sizes):,} of "
                f"them for {widest!r}; the limits are {_MOST_COLUMNS:,} columns and "
                f"{_MOST_ENTRIES:,} entries"
            )
        ends = zip(self.pieces, sizes, accumulate(sizes), strict=True)
        #: The columns of each piece.
        self.places = {piece: range(end - size, end) for piece, size, end in ends}
        self.width = sum(sizes)

    def name(self, term: Sequence[int]) -> str:
        """Such as ``a:b``."""
        return ":".join(self.variables[v].expression.name for v in term) or "Intercept"

    def coded(self, v: int, points: Points, n: int) -> FloatArray:
        """The columns of a variable. Zeros, which average over it, if `points` lacks a factor."""
        if v in self.covariates:
            return np.where(self._constant.get(v, False), 0.0, points[v] - self.centers[v])
        if v not in points:
            return np.zeros((n, self.widths[v]))
        levels, first = points[v], self._first_rows[v]
        if self.parents[v]:
            family = (*self.parents[v], v)
            codes = [np.append(self.factors[w].values[first], points[w]) for w in family]
            starts, cells = cells_of(codes, len(first) + n)
            if len(starts) > len(first):
                row = int(starts.max()) - len(first)
                cell = self._cell_text(family, [points[w][row] for w in family])
                raise ValueError(f"row {row} of data has {cell}, which the fitted rows lack")
            levels = cells[len(first) :]
        return sum_contrasts(self._parent_of_level[v], levels)

    def matrix(self, points: Points, n: int) -> FloatArray:
        """The columns on `n` rows."""
        blocks = {v: self.coded(v, points, n) for v in frozenset().union(*self.pieces)}
        return np.vstack([interaction([blocks[v] for v in sorted(p)], n).T for p in self.pieces]).T

    def uncentering(self, sign: float = -1.0) -> FloatArray:
        """The matrix from the coefficients to those of the raw covariates; with +1, its inverse."""
        change = np.eye(self.width)
        for piece in self.pieces:
            for removed in subsets([v for v in piece if v in self._constant])[1:]:
                parts = [
                    sign * self.centers[v][None] if v in removed else np.eye(self.widths[v])
                    for v in sorted(piece, reverse=True)
                ]
                places = np.ix_(self.places[piece.difference(removed)], self.places[piece])
                change[places] = reduce(np.kron, parts)
        return change

    def directions(self, weights: FloatArray) -> FloatArray:
        """Those of the combinations of coefficients in the rows of `weights`."""
        return (weights / self._scales)[:, self.kept] @ self._inverse

    def estimable(self, weights: FloatArray, subject: str) -> FloatArray:
        """As `directions`, and refuses combinations that the rows do not determine."""
        if self.aliased.size:
            scaled, copies = weights / self._scales, self._copies
            own, implied = scaled[:, self.aliased], scaled[:, self.kept]
            slack = 100 * self._tolerance * (np.abs(own) + np.abs(implied) @ np.abs(copies))
            if (wrong := (np.abs(own - implied @ copies) > slack).any(axis=0)).any():
                reason = self.why_aliased(int(wrong.argmax()))
                raise ValueError(f"{subject} cannot be estimated, since {reason}")
        return self.directions(weights)

    @cached_property
    def _copies(self) -> FloatArray:
        """Each aliased column as a combination of the kept ones."""
        weights = self._inverse @ self._reduced[:, self.aliased]
        return np.where(np.abs(weights) > 10 * self._tolerance, weights, 0.0)

    def _term_at(self, column: int) -> Term:
        return next(self.owners[piece] for piece, own in self.places.items() if column in own)

    def _cell_text(self, factors: Sequence[int], codes: Sequence[int]) -> str:
        pairs = zip(factors, codes, strict=True)
        return ", ".join(f"{self.name([v])} = {self.factors[v].levels[c]!r}" for v, c in pairs)

    def why_aliased(self, which: int = 0) -> str:
        """The cause of one of the `aliased` columns, in words."""
        term = self._term_at(self.aliased[which])
        factors = [v for v in term if v in self.factors]
        if len(factors) > 1 and not any(set(self.parents[v]) >= {*factors} - {v} for v in factors):
            filled = set(zip(*(self.factors[v].values.tolist() for v in factors), strict=True))
            cells = product(*(range(len(self.factors[v].levels)) for v in factors))
            if empty := next((cell for cell in cells if cell not in filled), None):
                cell = self._cell_text(factors, empty)
                return f"the term {self.name(term)!r} has an empty cell, {cell}"
        partners = dict.fromkeys(map(self._term_at, self.kept[self._copies[:, which] != 0]))
        others = ", ".join(repr(self.name(other)) for other in partners if other not in (term, ()))
        fault = f"is aliased with {others}" if others else "is constant, or constant in a group"
        return f"the term {self.name(term)!r} {fault}"

    def zero_effect(self, term: Term) -> FloatArray:
        """Picks the uncentered coefficients that are zero in the type 3 hypothesis of `term`."""
        own = [j for piece in self.pieces if self.owners[piece] == term for j in self.places[piece]]
        return np.eye(self.width)[own]

    def hypothesis(self, term: Term, kind: int) -> FloatArray:
        """Orthonormal directions whose effects make up the H of `term`, for this ANOVA type."""
        if kind == 3:
            if self.aliased.size:
                raise ValueError(
                    f"type 3 tests are undefined, since {self.why_aliased()}; use type=2, or "
                    "leave that term out"
                )
            weights = self.zero_effect(term) @ self.uncentering()
            found = independent(self.directions(weights).T, 0.0)[0].T
        elif kind == 1:
            found = self._added(term, self.terms[: self.terms.index(term)])
        else:
            found = self._added(term, [other for other in self.terms if not {*term} <= {*other}])
        if not len(found):
            reasons = [self.why_aliased(which) for which in range(min(self.aliased.size, 20))]
            named = [reason for reason in reasons if repr(self.name(term)) in reason]
            reason = next(iter(named + reasons), "the other terms span it")
            raise ValueError(
                f"the term {self.name(term)!r} has nothing left to test, since {reason}; leave a "
                "term out, or write a / b if b is nested in a"
            )
        return found

    def _added(self, term: Term, given: Sequence[Term]) -> FloatArray:
        """An orthonormal basis, in rows, of what `term` adds to the terms `given`."""
        before = {piece for other in given for piece in spanned(other, self.parents)}
        after = before.union(spanned(term, self.parents))
        old = [j for piece in self.pieces if piece in before for j in self.places[piece]]
        new = [j for piece in self.pieces if piece in after - before for j in self.places[piece]]
        columns = self._reduced
        if any(p - {v} not in s for s in (before, after) for p in s for v in p & {*self._constant}):
            # Without the lower terms, the covariates' own origin is part of the hypothesis.
            columns = (columns * self._scales) @ self.uncentering(+1.0) / self._scales
        basis, kept = independent(columns[:, old + new], self._tolerance)
        found = basis[:, kept >= len(old)].T
        if frozenset() in before:
            # Rounding must not let in the responses' offsets.
            found[:, 0] = 0.0
        return found

    def marginal_means(self, factors: Sequence[int]) -> tuple[list[Hashable], FloatArray]:
        """The levels of `factors` that occur together, and the weights that give their means.

        The other factors' levels count equally, and the covariates are at their means.
        """
        factors = list(dict.fromkeys(w for v in factors for w in (*self.parents[v], v)))
        first, _ = cells_of([self.factors[v].values for v in factors], self.n)
        points: dict[int, np.ndarray] = {v: self.factors[v].values[first] for v in factors}
        levels = [[self.factors[v].levels[code] for code in points[v]] for v in factors]
        for v, covariate in self.covariates.items():
            points[v] = np.tile((covariate.values / self.n).sum(axis=0), (len(first), 1))
        labels = levels[0] if len(factors) == 1 else zip(*levels, strict=True)
        return list(labels), self.matrix(points, len(first))

    def remarks(self, kind: int | None = None) -> list[str]:
        """What a reader of the tests of type `kind` could otherwise mistake."""
        remarks = []
        if self.aliased.size:
            remarks.append(f"Only what is estimable is tested: {self.why_aliased()}")
        for v, covariate in self.covariates.items():
            name, values = self.name([v]), covariate.values
            if kind == 3 and any(v in term and len(term) > 1 for term in self.terms):
                remarks.append(f"Terms that interact with {name!r} are tested where it is 0")
            is_whole = covariate.expression.code is None and (values == values.round()).all()
            if is_whole and 2 < len(np.unique(values)) <= min(6, self.n // 3):
                remarks.append(f"{name!r} is a covariate; wrap it in C(...) if it is a factor")
        return remarks
