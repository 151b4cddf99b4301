"""The progress bar."""

from __future__ import annotations

import sys
import time
from typing import Any

_PATIENCE = 1.0


class Progress:
    """A bar on standard error. With ``wanted=None`` it appears if someone is left waiting."""

    def __init__(self, wanted: bool | None, total: int, done: int) -> None:
        self.total, self.done = total, done
        self.bar: Any = None
        self.due = 0.0 if wanted else float("inf")
        if wanted is None and ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty())):
            self.due = time.monotonic() + _PATIENCE
        self.advance(0)

    def advance(self, draws: int) -> None:
        self.done += draws
        if self.bar is not None:
            self.bar.update(draws)
        elif time.monotonic() >= self.due:
            from tqdm.auto import tqdm

            self.bar = tqdm(total=self.total, initial=self.done, unit=" draws", unit_scale=True)

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()
