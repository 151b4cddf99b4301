"""Fast, exact multivariate Gaussian statistics."""

from . import _core, graphical, linalg, nulls, spectral
from ._config import get_threads, set_threads, show_config, threads
from ._data import Moments
from ._errors import ConvergenceError, NoCompletionError, NotPositiveDefiniteError
from .distributions._wishart import InverseWishart, Wishart
from .simulation import Simulation, simulate

__version__ = _core.runtime.version()

__all__ = [
    "ConvergenceError",
    "InverseWishart",
    "Moments",
    "NoCompletionError",
    "NotPositiveDefiniteError",
    "Simulation",
    "Wishart",
    "get_threads",
    "graphical",
    "linalg",
    "nulls",
    "set_threads",
    "show_config",
    "simulate",
    "spectral",
    "threads",
]
