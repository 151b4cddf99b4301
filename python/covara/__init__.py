"""Fast, exact multivariate Gaussian statistics."""

from . import _core, graphical, nulls
from ._config import get_threads, set_threads, show_config, threads
from ._errors import ConvergenceError, NoCompletionError, NotPositiveDefiniteError

__version__ = _core.runtime.version()

__all__ = [
    "ConvergenceError",
    "NoCompletionError",
    "NotPositiveDefiniteError",
    "get_threads",
    "graphical",
    "nulls",
    "set_threads",
    "show_config",
    "threads",
]
