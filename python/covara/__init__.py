"""Fast, exact multivariate Gaussian statistics."""

from . import _core, graphical, linalg, nulls, spectral
from ._config import get_threads, set_threads, show_config, threads
from ._data import Moments
from ._errors import ConvergenceError, NoCompletionError, NotPositiveDefiniteError
from .distributions._asymptotics import cov_of_cov, delta_method, kurtosis
from .distributions._gaussian import Gaussian
from .distributions._wishart import InverseWishart, Wishart
from .simulation import Simulation, simulate

__version__ = _core.runtime.version()

__all__ = [
    "ConvergenceError",
    "Gaussian",
    "InverseWishart",
    "Moments",
    "NoCompletionError",
    "NotPositiveDefiniteError",
    "Simulation",
    "Wishart",
    "cov_of_cov",
    "delta_method",
    "get_threads",
    "graphical",
    "kurtosis",
    "linalg",
    "nulls",
    "set_threads",
    "show_config",
    "simulate",
    "spectral",
    "threads",
]
