"""Pickles that do not depend on the layout of the package.

Every instance of a class defined in covara is pickled as a call of `covara._unpickle`, with the
version and a key such as ``"spectral.PCA"``: the class's subject and name. An import hook arranges
this, because named tuples, errors and estimators can share no base class. A class's own
``__reduce__``, ``__getstate__`` and ``__setstate__`` work as usual.
"""

import copyreg
import functools
import importlib
import importlib.util
import pickle
import pkgutil
import re
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import FunctionType, ModuleType
from typing import Any, SupportsIndex

from . import _core

VERSION = _core.runtime.version()

#: The present key of whatever was stored under another.
ALIASES: dict[str, str] = {}
_DEFINED: dict[str, Callable[..., object]] = {}
_PREPARATIONS: list[Callable[[ModuleType], None]] = []


def key_of(module: str, name: str) -> str:
    """The key of `name` in a module of covara. A move within its subject does not change it."""
    return f"{module.split('.')[1].lstrip('_')}.{name}"


def definitions(module: ModuleType) -> dict[str, Callable[..., object]]:
    """The classes and functions that `module` defines, by key."""
    return {
        key_of(module.__name__, name): value
        for name, value in list(vars(module).items())
        # Unlike `isinstance`, this does not wake a lazily loaded library.
        if issubclass(type(value), type | FunctionType)
        and (value.__module__, value.__name__) == (module.__name__, name)
    }


def find(key: str) -> Any:
    """The class or function with this key, or None."""
    key = ALIASES.get(key, key)
    if key not in _DEFINED:
        subject = key.partition(".")[0]
        for name in filter(importlib.util.find_spec, [f"covara.{subject}", f"covara._{subject}"]):
            package = importlib.import_module(name)
            _register(package)
            for module in pkgutil.walk_packages(vars(package).get("__path__", []), f"{name}."):
                importlib.import_module(module.name)
    return _DEFINED.get(key)


def _unpickle(version: str, maker: Any, is_called: bool, *arguments: object) -> object:
    """An object from its class or a function, or their key. Stored pickles fix this signature."""
    if version != VERSION and _series(version) > _series(VERSION):
        raise pickle.UnpicklingError(
            f"this object was pickled by covara {version}, and this is covara {VERSION}; "
            "upgrade covara to load it"
        )
    found = find(maker) if isinstance(maker, str) else maker
    if found is None:
        raise pickle.UnpicklingError(
            f"covara {VERSION} has no {maker}; load this object with covara {version}"
        )
    return found(*arguments) if is_called else found.__new__(found, *arguments)


_unpickle.__module__ = "covara"


def _series(version: str) -> list[int]:
    """The major and minor numbers. A patch release changes nothing that is stored."""
    return [int(number) for number in re.findall(r"\d+", version)[:2]]


def _reference(maker: Callable[..., object]) -> object:
    """The key of one of our classes or functions. Others, such as users' subclasses, stay."""
    module = getattr(maker, "__module__", None) or ""
    key = key_of(module, maker.__qualname__) if module.startswith("covara.") else None
    return key if key in _DEFINED else maker


class _Partial(functools.partial[Any]):
    """A partial call that stores the key of its function."""

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[object, ...]:
        parts = _reference(self.func), self.args, self.keywords
        return _unpickle, (VERSION, _reference(_bind), True, *parts)


def _bind(key: str, arguments: tuple[object, ...], keywords: dict[str, object]) -> _Partial:
    return _Partial(find(key), *arguments, **keywords)


def _storable(attribute: object) -> object:
    """Pickle has no hook for functions, so an attribute that is one of ours needs a wrapper."""
    function: Any = attribute.func if type(attribute) is functools.partial else attribute
    is_maker = type(function) is FunctionType or (
        function is not attribute and type(function) is type
    )
    if is_maker and _reference(function) is not function:
        arguments, keywords = getattr(attribute, "args", ()), getattr(attribute, "keywords", {})
        return _Partial(function, *arguments, **keywords)
    return attribute


def _reduce_through_loader(kind: Any) -> None:
    ordinary = kind.__reduce_ex__
    if getattr(ordinary, "names_loader", False):
        return

    @functools.wraps(ordinary)
    def reduce(self: object, protocol: int) -> str | tuple[object, ...]:
        # Protocols 0 and 1 would put the class among the arguments.
        recipe: str | tuple[Any, ...] = ordinary(self, max(protocol, 2))
        if isinstance(recipe, str) or recipe[0] is _unpickle:
            return recipe
        maker, arguments, *rest = recipe
        if rest and isinstance(rest[0], dict):
            rest[0] = {name: _storable(value) for name, value in rest[0].items()}
        is_called = maker is not copyreg.__newobj__  # type: ignore[attr-defined]
        if not is_called:
            maker, *arguments = arguments
        return _unpickle, (VERSION, _reference(maker), is_called, *arguments), *rest

    reduce.names_loader = True  # type: ignore[attr-defined]
    kind.__reduce_ex__ = reduce


def _register(module: ModuleType) -> None:
    defined = definitions(module)
    for value in defined.values():
        if isinstance(value, type):
            _reduce_through_loader(value)
    _DEFINED.update(defined)


def for_every_module(prepare: Callable[[ModuleType], None]) -> None:
    """Call `prepare` on each module of covara: now if it is loaded, and otherwise once it is."""
    # `_register` stays last, so that no other thread finds a class before it is prepared.
    _PREPARATIONS.insert(0, prepare)
    for name, module in list(sys.modules.items()):
        if name.startswith("covara.") and not name.startswith("covara._core"):
            prepare(module)


class _Loader:
    """A module's own loader, followed by the preparations."""

    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __getattr__(self, name: str) -> object:
        return getattr(self.loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        for prepare in _PREPARATIONS:
            prepare(module)


class _Finder:
    """Leaves the search to the other finders, and gives covara's modules a `_Loader`."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.startswith("covara."):
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                if spec := finder.find_spec(name, path, target):
                    spec.loader = spec.loader and _Loader(spec.loader)  # type: ignore[assignment]
                    return spec
        return None


sys.meta_path.insert(0, _Finder())
for_every_module(_register)
