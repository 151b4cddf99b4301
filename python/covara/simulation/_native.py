"""The core's types, under short names."""

from typing import TypeAlias

from .. import _core

Summary: TypeAlias = _core.simulation.Summary
Tally: TypeAlias = _core.simulation.Tally
Staircase: TypeAlias = _core.simulation.Staircase
