"""Fast, exact multivariate Gaussian statistics."""

import importlib

import lazy_loader

from . import _config, _core, _migrations  # noqa: F401
from ._pickles import _unpickle  # noqa: F401 (pickles name it here)

__version__ = _core.runtime.version()

# The public names are listed in __init__.pyi. Each subject loads when it is first used.
_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    # These need extras, so `from covara import *` must not reach them.
    if name in ("estimators", "plot"):
        return importlib.import_module(f".{name}", __name__)
    return _load(name)
