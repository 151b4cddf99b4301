"""Optional dependencies."""

import importlib
from types import ModuleType


def import_extra(name: str) -> ModuleType:
    """The library of this name, which covara's extra of the same name installs."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"this needs {name}: pip install 'covara[{name}]'") from error
