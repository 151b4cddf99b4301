"""Optional dependencies."""

import importlib
from types import ModuleType


def import_extra(name: str, extra: str | None = None) -> ModuleType:
    """The library of this name. One of covara's extras, by default of that name, installs it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}: pip install 'covara[{extra or name}]'") from error
