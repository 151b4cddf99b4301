"""What a function's code does and refers to, apart from where and how it was written down."""

from __future__ import annotations

import bisect
import dis
import functools
import hashlib
from types import CodeType
from typing import NamedTuple

#: These depend on the layout of the text, or on whether a module was imported in the same cell.
_IGNORED = frozenset({"NOP", "RESUME", "EXTENDED_ARG", "PUSH_NULL", "PRECALL", "NOT_TAKEN"})
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_MUTATORS = frozenset(
    {"add", "append", "appendleft", "clear", "extend", "insert", "pop", "setdefault", "update"}
)


class Step(NamedTuple):
    """``.name`` if `is_attribute`, and otherwise ``[name]``."""

    name: str | int
    is_attribute: bool


class Reference(NamedTuple):
    """A variable and the steps taken from it, as in ``config.levels["low"]``."""

    variable: str
    is_global: bool
    steps: tuple[Step, ...]
    #: Whether the code assigns to what the steps lead to.
    assigns: bool
    #: Whether it assigns to an item of it that no constant names.
    fills: bool

    @property
    def calls_mutator(self) -> bool:
        return bool(self.steps) and self.steps[-1].name in _MUTATORS


class Reading(NamedTuple):
    digest: str
    references: tuple[Reference, ...]


@functools.lru_cache(maxsize=256)
def read_code(code: CodeType) -> Reading:
    """Comments, docstrings, line numbers and the names of local variables do not count."""
    instructions = [one for one in dis.get_instructions(code) if one.opname not in _IGNORED]
    offsets = [one.offset for one in instructions]
    references = _references(instructions)
    words = []
    for one in instructions:
        argument = one.arg if one.opcode in dis.haslocal else one.argval
        if one.opcode in dis.hasjrel:
            argument = bisect.bisect_left(offsets, one.argval)
        elif one.opcode in dis.hasconst:
            argument = code.co_consts[one.arg or 0]
        if isinstance(argument, CodeType):
            argument, inner = read_code(argument)
            references += inner
        elif isinstance(argument, frozenset):
            argument = sorted(map(repr, argument))
        words.append((one.opname.replace("METHOD", "ATTR"), argument))
    return Reading(digest(repr(words)), tuple(dict.fromkeys(references)))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:32]


def _references(instructions: list[dis.Instruction]) -> list[Reference]:
    # In ``a.b[i] = v`` the assignment starts at the same place in the text as ``a``.
    stores = {
        _start(one): one
        for one in instructions
        if one.opname in ("STORE_ATTR", "STORE_SUBSCR", "STORE_SLICE", "DELETE_SUBSCR")
    }
    references = []
    for index, one in enumerate(instructions):
        is_global = one.opname.endswith("_GLOBAL")
        if not (is_global or "_DEREF" in one.opname or "LOAD_FAST" in one.opname):
            continue
        # Some instructions name two variables. The steps that follow are from the last.
        *others, variable = one.argval if isinstance(one.argval, tuple) else [one.argval]
        references += [Reference(other, False, (), False, False) for other in others]
        if "LOAD" not in one.opname:
            references.append(Reference(variable, is_global, (), True, False))
            continue
        steps, after = _steps(instructions, index + 1)
        store = stores.get(_start(one))
        target = None
        if store and store.opname == "STORE_ATTR":
            target = Step(store.argval, True)
        elif store and after[0].opname in _CONSTANTS and after[1].opname in (store.opname, "COPY"):
            target = Step(after[0].argval, False)
        steps += [target] if target else []
        fills = bool(store and not target)
        references.append(Reference(variable, is_global, tuple(steps), bool(target), fills))
    return references


def _steps(
    instructions: list[dis.Instruction], index: int
) -> tuple[list[Step], list[dis.Instruction]]:
    """The attributes and constant items taken from `index` on, and the two instructions after."""
    steps = []
    while len(pair := instructions[index : index + 2]) == 2:
        first, second = pair
        is_item = second.opname == "BINARY_SUBSCR" or second.argrepr == "[]"
        if first.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            steps.append(Step(first.argval, True))
            index += 1
        elif first.opname in _CONSTANTS and isinstance(first.argval, str | int) and is_item:
            steps.append(Step(first.argval, False))
            index += 2
        else:
            break
    return steps, pair


def _start(instruction: dis.Instruction) -> tuple[int | None, int | None] | None:
    place = instruction.positions
    return place and (place.lineno, place.col_offset)
