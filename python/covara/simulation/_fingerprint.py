"""Telling functions apart by their code and by the values that it refers to.

A pickle or its hash would not do: it changes with line numbers, with every counter or cache in a
closure, and with the last bit of a number that another processor computed.
"""

from __future__ import annotations

import collections
import decimal
import enum
import functools
import inspect
import itertools
import math
import numbers
import pathlib
import sysconfig
import time
from collections.abc import Callable, Hashable, Iterable
from types import CellType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import TypeAlias

import numpy as np

from ._bytecode import Reference, Step, digest, read_code

#: For each path, such as ``statistic.alpha``: a digest, or numbers that may differ by rounding.
Fingerprint: TypeAlias = dict[str, str | list[float]]

_MOST_ENTRIES, _MOST_DEPTH = 20_000, 40
#: Longer arrays are known by so many sums, of about so many entries at the most.
_SUMS, _MOST_SUMMED = 64, 1 << 24
_INSTALLED = (sysconfig.get_path("stdlib"), str(pathlib.Path(__file__).parents[1]))
#: Other libraries' objects, such as loggers and progress bars, are known by their type alone.
_PACKAGES_OF_VALUES = ("argparse", "covara", "numpy", "scipy", "sklearn", "statsmodels", "types")
#: Other arrays, such as Dask's, may be on disk or not computed yet.
_PACKAGES_OF_FRAMES = ("jax", "jaxlib", "numpy", "pandas", "polars", "pyarrow", "torch")
_CLOCKS = ("time", "monotonic", "perf_counter", "process_time", "thread_time")
_PLAIN = (str, bytes, range, slice, complex, enum.Enum, decimal.Decimal, pathlib.PurePath, np.dtype)
_MISSING = object()


class Observer:
    """Fingerprints a `subject` before and after it is used, to leave out what it changes."""

    def __init__(self, path: str, subject: object) -> None:
        self.path, self.subject = path, subject
        self.written: set[tuple[int, Hashable]] = set()
        self.before = _Walk(path, subject, self.written)

    def fingerprint(self) -> Fingerprint:
        before = self.before.entries
        if self.before.is_immutable:
            return before
        after = _Walk(self.path, self.subject, self.written).entries
        return {path: entry for path, entry in after.items() if before.get(path) == entry}


def first_difference(first: Fingerprint, second: Fingerprint) -> str | None:
    """In words, the first thing that both know of and disagree on."""
    for path, own in first.items():
        theirs = second.get(path, own)
        if isinstance(own, str) or isinstance(theirs, str) or len(own) != len(theirs):
            if own != theirs:
                return f"{path} differs"
        elif not np.allclose(own, theirs, rtol=1e-10, atol=1e-13 * max(map(abs, own), default=0)):
            values = f" ({own[0]:.12g} and {theirs[0]:.12g})" if len(own) == 1 else ""
            return f"{path} differs{values}"
    return None


class _Walk:
    """One visit to everything that a `subject` refers to.

    `written` collects what its code assigns to, which is state and no parameter: the id of a
    container with one of its keys, or with None for all of it.
    """

    def __init__(self, path: str, subject: object, written: set[tuple[int, Hashable]]) -> None:
        self.entries: Fingerprint = {}
        self.written = written
        #: Whether all the code is covara's, which changes none of the values.
        self.is_immutable = True
        self.enclosing: list[object] = []
        self.functions: set[tuple[int, int]] = set()
        if subject is not None:
            self.visit(subject, path)

    def visit(self, value: object, path: str) -> None:
        if (
            (id(value), None) in self.written
            or len(self.entries) > _MOST_ENTRIES
            or len(self.enclosing) > _MOST_DEPTH
            or id(value) in map(id, self.enclosing)
        ):
            return
        self.is_immutable &= not callable(value) or _package(value) == "covara"
        self.enclosing.append(value)
        self._record(value, path)
        self.enclosing.pop()

    def _record(self, value: object, path: str) -> None:
        if isinstance(value, np.ndarray):
            self._array(value, path)
        elif value is None or isinstance(value, (_PLAIN, np.datetime64, np.timedelta64)):
            self.entries[path] = digest(str(value))
        elif isinstance(value, (numbers.Real, np.bool_)):
            self.entries[path] = _number(value)
        elif isinstance(value, ModuleType):
            self.entries[path] = value.__name__
        elif isinstance(value, MethodType):
            self._function(value.__func__, path, value.__self__)
        elif isinstance(value, functools.partial):
            self.visit(value.func, path)
            self.visit((value.args, value.keywords), f"{path}'s arguments")
        elif isinstance(value, (dict, collections.UserDict, MappingProxyType)):
            self._collection(value, path, value.items())
        elif isinstance(value, (set, frozenset)):
            self.entries[path] = digest(repr(sorted(map(_key_text, value))))
        elif isinstance(value, (list, tuple, collections.deque)):
            if len(value) > _SUMS and all(isinstance(item, float | int) for item in value):
                self._array(value, path)
            else:
                self._collection(value, path, enumerate(value))
        elif isinstance(value, (FunctionType, type)) or inspect.isroutine(value):
            self._function(value, path)
        elif _package(type(value)) in _PACKAGES_OF_FRAMES and hasattr(value, "__array__"):
            self._array(value, path)
        else:
            self._instance(value, path)

    def _is_internal(self) -> bool:
        """Whether the value in hand is a private part of a library's object."""
        for outer in self.enclosing[-2::-1]:
            if _is_installed_instance(outer) or isinstance(outer, FunctionType | MethodType):
                return _is_installed_instance(outer)
        return False

    def _collection(self, whole: object, path: str, items: Iterable[tuple[object, object]]) -> None:
        named = {
            _key_text(key): item
            for key, item in itertools.islice(items, _MOST_ENTRIES)
            if (id(whole), key) not in self.written
        }
        if not self._is_internal():
            self.entries[path] = digest(repr(sorted(named)))
        outer = self.entries
        self.entries = outer if len(named) <= _SUMS else {}
        for key, item in named.items():
            self.visit(item, f"{path}[{key}]")
        # A long collection takes two entries, so that it cannot crowd out other values.
        if self.entries is not outer:
            inner, self.entries = sorted(self.entries.items()), outer
            texts = [entry for _, entry in inner if isinstance(entry, str)]
            floats = [x for _, entry in inner if isinstance(entry, list) for x in entry]
            outer[f"{path}'s text"] = digest(repr(texts))
            outer[f"{path}'s content"] = _sums(np.array(floats))

    def _array(self, value: object, path: str) -> None:
        try:
            array = np.asarray(value)
        except (TypeError, ValueError, RuntimeError):  # It may be on another device.
            return
        self.entries[f"{path}.shape"] = str(array.shape)
        if array.size > _MOST_SUMMED:
            array = array.flat[:: array.size // _MOST_SUMMED | 1]
        if array.dtype.kind in "biuf":
            self.entries[path] = _sums(array.ravel())
        else:
            self.entries[path] = digest(repr(list(map(_key_text, array.ravel().tolist()))))

    def _instance(self, value: object, path: str) -> None:
        kind, attributes = type(value), _attributes(value)
        # Numba's functions, and those of many other decorators, keep the original here.
        if "__wrapped__" in attributes:
            return self.visit(attributes["__wrapped__"], path)
        if not self._is_internal():
            self.entries[f"{path}'s type"] = _name(value) or kind.__name__
        if callable(value) and not _is_installed(kind):
            return self._function(kind.__call__, path, value)
        if _package(kind) in _PACKAGES_OF_VALUES or not _is_installed(kind):
            for name, item in attributes.items():
                if item is not None and (id(value), name) not in self.written:
                    self.visit(item, f"{path}.{name}")

    def _function(self, function: object, path: str, owner: object = _MISSING) -> None:
        if (id(function), id(owner)) in self.functions:
            return
        self.functions.add((id(function), id(owner)))
        if isinstance(function, FunctionType) and not _is_installed(function):
            self._own_function(function, path, owner)
        elif hasattr(function, "__wrapped__"):
            self._function(function.__wrapped__, path, owner)
        elif isinstance(function, type) and not _is_installed(function):
            members = {k: v for k, v in vars(function).items() if k == "__init__" or k[0] != "_"}
            self._collection(function, path, members.items())
        else:
            self.entries[f"{path}'s code"] = _name(function)
            if isinstance(function, FunctionType):
                self._collection(function, path, enumerate(map(_held, function.__closure__ or ())))
            if (owner := getattr(function, "__self__", owner)) is not _MISSING:
                self.visit(owner, f"{path}'s object")

    def _own_function(self, function: FunctionType, path: str, owner: object) -> None:
        code = function.__code__
        self.entries[f"{path}'s code"], references = read_code(code)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        parameters = reversed(code.co_varnames[: code.co_argcount])
        given = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
        given |= function.__kwdefaults__ or {}
        if owner is not _MISSING and code.co_argcount:
            given[code.co_varnames[0]] = owner
        found: dict[str, object] = {}
        for reference in references:
            name = reference.variable
            if reference.is_global:
                slot, value = (id(function.__globals__), name), function.__globals__.get(name)
            elif name in cells:
                slot, value = (id(cells[name]), name), _held(cells[name])
            else:
                slot, value = (id(function), name), given.get(name, _MISSING)
            if value is not _MISSING:
                found |= self._follow(reference, slot, value)
        clocks = [value for value in found.values() if _is_clock(value)]
        for name, value in found.items():
            if not any(_is_reading(value, clock) for clock in clocks):  # type: ignore[arg-type]
                self.visit(value, f"{path}.{name}")

    def _follow(
        self, reference: Reference, slot: tuple[int, Hashable], value: object
    ) -> dict[str, object]:
        """What a reference leads to, under its name; or nothing, if that is state."""
        name, steps = reference.variable, list(reference.steps)
        while steps and slot not in self.written and (id(value), None) not in self.written:
            inner = _take(value, steps[0])
            if inner is _MISSING and not (reference.assigns and len(steps) == 1):
                break
            step = steps.pop(0)
            slot, value = (id(_namespace(value)), step.name), inner
            name += f".{step.name}" if step.is_attribute else f"[{step.name!r}]"
        is_container = isinstance(value, (list, dict, set, collections.deque, np.ndarray))
        if reference.assigns and not steps:
            self.written.add(slot)
        elif is_container and (reference.assigns or reference.fills or reference.calls_mutator):
            self.written.add((id(value), None))
        return {} if slot in self.written else {name: value}


def _take(value: object, step: Step) -> object:
    """One step from `value`, if it can be taken without running any code."""
    if not step.is_attribute:
        is_there = isinstance(value, dict) and step.name in value
        is_there |= isinstance(value, (list, tuple)) and step.name in range(len(value))
        return value[step.name] if is_there else _MISSING  # type: ignore[index]
    name = str(step.name)
    if isinstance(value, ModuleType):
        is_followed = value is time or not _is_installed(value)
        return vars(value).get(name, _MISSING) if is_followed else _MISSING
    # Such objects and properties store what they compute, so their first use would move the path.
    if _is_installed_instance(value):
        return _MISSING
    member = inspect.getattr_static(value if isinstance(value, type) else type(value), name, None)
    if name in _attributes(value) and not isinstance(member, functools.cached_property):
        return _attributes(value)[name]
    if member is None or _is_installed(value if isinstance(value, type) else type(value)):
        return _MISSING
    if isinstance(member, staticmethod):
        return member.__func__
    for holder in ("fget", "func", "__func__"):
        member = getattr(member, holder, member)
    return MethodType(member, value) if isinstance(member, FunctionType) else member


def _namespace(value: object) -> object:
    return vars(value) if isinstance(value, ModuleType) else value


def _attributes(value: object) -> dict[str, object]:
    if isinstance(value, type):
        return {}
    slots = getattr(type(value), "__slots__", ()) or getattr(type(value), "_fields", ())
    return {name: getattr(value, name, None) for name in slots} | getattr(value, "__dict__", {})


def _held(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_installed(thing: object) -> bool:
    """Whether a module, class or function belongs to a library, and so is known by its name."""
    if isinstance(thing, FunctionType):
        file = thing.__code__.co_filename
    else:
        module = thing if isinstance(thing, ModuleType) else inspect.getmodule(thing)
        if module is None or module.__name__ in ("__main__", "__mp_main__"):
            return False
        file = vars(module).get("__file__") or "<frozen"
    return file.startswith((*_INSTALLED, "<frozen")) or "-packages" in file


def _is_installed_instance(value: object) -> bool:
    """Such an object may fill caches of its own, so only the entries that both runs have count."""
    return _package(type(value)) in ("covara", "scipy")


def _package(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def _name(thing: object) -> str:
    return str(getattr(thing, "__name__", "")) if callable(thing) else ""


def _key_text(key: object) -> str:
    """Text that is the same in every process."""
    text = repr(key)
    return type(key).__name__ if " at 0x" in text else text


def _number(value: numbers.Real | np.bool_) -> str | list[float]:
    # Rounding does not excuse a difference between large integers, such as seeds.
    is_plain = abs(value) < 10**9 or (isinstance(value, float) and np.isfinite(value))  # type: ignore[operator]
    return [float(value)] if is_plain else digest(str(value))


@np.errstate(all="ignore")
def _sums(values: np.ndarray) -> list[float]:
    """The `values` if they are few, and otherwise sums in which each has a weight of its own."""
    if values.size <= _SUMS and math.isfinite(sum(few := values.astype(float).tolist())):
        return list(few)
    rows, rest = divmod(values.size, _SUMS)
    if not np.isfinite(values).all():
        values = np.where(np.isfinite(values), values, np.sign(np.nan_to_num(values)) + np.pi)
    weights = 1 + np.arange(rows) * 0.6180339887498949 % 1
    sums = np.einsum("i,ij->j", weights, values[rest:].reshape(rows, _SUMS))
    sums[:rest] += values[:rest]
    return list(np.nan_to_num(sums[: values.size]).astype(float).tolist())


def _is_clock(value: object) -> bool:
    return inspect.isbuiltin(value) and value.__name__.removesuffix("_ns") in _CLOCKS


def _is_reading(value: object, clock: Callable[[], float]) -> bool:
    """Whether `value` looks like a start or a deadline that was taken from `clock`."""
    now = clock()
    day = 86_400 * (10**9 if isinstance(now, int) else 1)
    is_round = isinstance(value, float) and value == round(value, 3)
    return isinstance(value, type(now)) and not is_round and now / 2 < value < now + 7 * day
