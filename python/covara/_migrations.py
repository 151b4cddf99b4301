"""Loading what earlier releases pickled. No other module knows of their layouts."""

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

#: Modules that 0.1.0 and 0.2.0 named in pickles, and where their classes are now.
_MOVED = {
    "covara._data": "covara._samples",
    "covara._data._moments": "covara._samples._moments",
    "covara._data._rows": "covara._samples._rows",
    "covara._data._samples": "covara._samples._data",
    "covara.graphical._graph": "covara._graphs._graph",
    "covara.graphical._sparse": "covara._graphs._sparse",
}

#: For a class's name, what brings a pickled object's attributes up to date, in place.
UPGRADES: dict[str, Callable[[dict[str, Any]], None]] = {}


class _MovedModules:
    """Imports a module that has moved as a view of its successor."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        successor = importlib.import_module(_MOVED[module.__name__])
        vars(module)["__getattr__"] = lambda name: getattr(successor, name)


sys.meta_path.append(_MovedModules())
