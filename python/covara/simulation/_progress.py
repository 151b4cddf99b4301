"""The progress bar."""

from __future__ import annotations

import importlib
import sys
import time
from typing import TYPE_CHECKING, NoReturn

import numpy as np

if TYPE_CHECKING:
    from tqdm import tqdm

_PATIENCE = 1.0


class Progress:
    """A bar on standard error. With ``wanted=None`` it appears if someone is left waiting."""

    def __init__(self, wanted: bool | None, total: int) -> None:
        if wanted is not None and not isinstance(wanted, bool | np.bool_):
            raise TypeError(f"progress must be True, False or None, not {wanted!r:.60}")
        self.total, self.done = total, 0
        self.bar: tqdm[NoReturn] | None = None
        self.due = 0.0 if wanted else float("inf")
        if wanted is None and ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
            self.due = time.monotonic() + _PATIENCE

    def advance(self, draws: int) -> None:
        self.done += draws
        if self.bar is not None:
            self.bar.update(draws)
        elif time.monotonic() >= self.due:
            # It is slow to import, and most runs are over before they need it.
            bar = importlib.import_module("tqdm.auto").tqdm
            self.bar = bar(total=self.total, initial=self.done, unit=" draws", unit_scale=True)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
