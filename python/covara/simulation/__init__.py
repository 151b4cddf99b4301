"""Monte Carlo in constant memory."""

from ._result import Interval, Simulation
from ._simulate import simulate

__all__ = ["Interval", "Simulation", "simulate"]
