"""The core's types, under short names."""

from typing import Any, TypeAlias

from .. import _core

Summary: TypeAlias = _core.simulation.Summary
Tally: TypeAlias = _core.simulation.Tally
Staircase: TypeAlias = _core.simulation.Staircase
#: A `Summary` as plain arrays and numbers, by their names in a file.
Parts: TypeAlias = dict[str, Any]
