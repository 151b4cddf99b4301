"""Monte Carlo in constant memory."""

from ._function_source import source
from ._result import Interval, Simulation, Simulations
from ._simulate import simulate
from ._study import Study, study
from ._tail import simulate_tail
from ._tail_result import SimulatedTail

__all__ = [
    "Interval",
    "SimulatedTail",
    "Simulation",
    "Simulations",
    "Study",
    "simulate",
    "simulate_tail",
    "source",
    "study",
]
