"""Formulas, which formulaic parses and evaluates."""

from __future__ import annotations

import ast
import re
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from .._immutable import Attributes
from .._inputs._extras import import_extra
from .._samples._table import INDEX_HEADINGS

if TYPE_CHECKING:
    from formulaic.parser.types import Factor, Term

_Item = TypeVar("_Item")


class Expression(NamedTuple):
    """One variable of a formula: a column, or Python code over columns."""

    #: As the formula spells it.
    name: str
    columns: tuple[Hashable, ...]
    #: It calls the columns _0, _1, ..., so that their names are never run. None for a bare column.
    code: str | None = None
    #: For ``C(x, ...)``, the call without its first argument.
    coding: str | None = None

    def evaluate(self, code: str, names: Mapping[str, object], state: Attributes) -> Any:
        """The value of `code`. Transforms such as ``poly`` keep what they learn in `state`."""
        formulaic = import_extra("formulaic")
        known = {**formulaic.transforms.TRANSFORMS, **names}
        try:
            with np.errstate(all="ignore"):
                run = formulaic.utils.stateful_transforms.stateful_eval
                return run(code, known, None, state, None)
        except Exception as error:
            hint = "; join responses with +" if self.name.startswith("cbind(") else ""
            raise ValueError(f"cannot evaluate {self.name!r} in formula: {error}{hint}") from error


class Formula(NamedTuple):
    """The left side, and the terms of the right. The intercept is the empty term."""

    responses: tuple[Expression, ...]
    terms: tuple[tuple[Expression, ...], ...]

    @property
    def predictors(self) -> list[Expression]:
        """The variables of the right side, each once."""
        return list(dict.fromkeys(variable for term in self.terms for variable in term))


def subsets(items: Sequence[_Item]) -> list[tuple[_Item, ...]]:
    """All subsets, the smallest first."""
    return [chosen for size in range(len(items) + 1) for chosen in combinations(items, size)]


def crossed(columns: Sequence[Hashable]) -> Formula:
    """The formula ``a * b * ...`` of these columns."""
    return Formula((), tuple(subsets([Expression(str(name), (name,)) for name in columns])))


def parse(formula: object, columns: tuple[Hashable, ...], argument: str = "formula") -> Formula:
    """A formula over a frame with these `columns`."""
    if not isinstance(formula, str):
        raise TypeError(f'{argument} must be text such as "y1 + y2 ~ a * b", not {formula!r:.60}')
    return _parse(formula, columns, argument)


@lru_cache(maxsize=32)
def _parse(text: str, columns: tuple[Hashable, ...], argument: str) -> Formula:
    formulaic, by_text = import_extra("formulaic"), {str(name): name for name in columns}
    # These are what a dot stands for.
    context = {"__formulaic_variables_available__": [c for c in by_text if c not in INDEX_HEADINGS]}
    try:
        parsed = formulaic.Formula(text, _context=context)
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0]
        raise ValueError(
            f"cannot read {argument} {text!r:.200}: {reason} (a name with spaces or signs goes "
            "between backticks)"
        ) from None
    sides = getattr(parsed, "lhs", formulaic.SimpleFormula([])), getattr(parsed, "rhs", parsed)
    if not all(isinstance(side, formulaic.SimpleFormula) for side in sides):
        raise ValueError(f"{argument} must have one part on each side of ~, without |")

    def variables(term: Term) -> tuple[Expression, ...]:
        if str(term) == "1" and term.degree == 0:
            return ()
        return tuple(_expression(factor, by_text, argument) for factor in term.factors)

    left, right = ([variables(term) for term in side] for side in sides)
    if not right or any(len(term) != 1 for term in left):
        raise ValueError(f"{argument} must be responses joined by +, then ~ and at least one term")
    return Formula(tuple(response for (response,) in left), tuple(right))


def _expression(factor: Factor, by_text: Mapping[str, Hashable], argument: str) -> Expression:
    def column(text: str) -> Hashable:
        if text not in by_text:
            remedy = "a name with spaces or signs goes between backticks"
            if len(by_text) == 1:
                remedy = "if it comes from a file, check the separator and the header"
            raise ValueError(
                f"{argument} names {text!r}, but data has the columns {list(by_text)!r:.300}; "
                + remedy
            )
        return by_text[text]

    if factor.eval_method.value == "literal":
        raise ValueError(f"{argument} has the constant {factor.expr}; do arithmetic inside I(...)")
    if factor.eval_method.value == "lookup":
        return Expression(factor.expr, (column(factor.expr),))
    used: dict[Hashable, str] = {}

    class Renamed(ast.NodeTransformer):
        def named(self, text: str) -> ast.Name:
            return ast.Name(used.setdefault(column(text), f"_{len(used)}"))

        def visit_Name(self, node: ast.expr) -> ast.AST:
            text = ast.unparse(node)
            return self.named(text) if text in by_text else self.generic_visit(node)

        # R's names, such as Sepal.Length, look like attributes.
        visit_Attribute = visit_Name

        def visit_Call(self, node: ast.Call) -> ast.AST:
            match node:
                case ast.Call(ast.Name("Q"), [ast.Constant(text)]):
                    return self.named(str(text))
                case ast.Call(ast.Name() as function):
                    # A column may share its name with a function, such as C or scale.
                    self.generic_visit(arguments := ast.Call(ast.Pass(), node.args, node.keywords))  # type: ignore[arg-type]
                    return ast.Call(function, arguments.args, arguments.keywords)
            return self.generic_visit(node)

    quoted = re.sub("`([^`]*)`", lambda found: f"Q({found[1]!r})", factor.expr)
    tree, coding = Renamed().visit(ast.parse(quoted, mode="eval").body), None
    match tree:
        case ast.Call(ast.Name("C") as function, [inner, *others], keywords):
            tree, coding = inner, ast.unparse(ast.Call(function, others, keywords))
    code = ast.unparse(tree)
    return Expression(factor.expr, tuple(used), None if code == "_0" else code, coding)
