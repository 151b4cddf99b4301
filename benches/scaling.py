"""covara against itself: on more threads, and on larger jobs."""

from typing import Any

import covara
from covara._bench._timer import Call, Contest, close

#: The targets of `against_repeats`: a large job may take 1.4 times what its size calls for.
IN_PROPORTION = {10**9: 1 / 1.4}


def two_threads_against_one(call: Call, items: int) -> Contest:
    def on_two_threads() -> Any:
        with covara.threads(2):
            return call()

    return Contest(on_two_threads, {"one thread": call}, close, items)


def against_repeats(large: Call, small: Call, repeats: int = 10) -> Contest:
    """A job that needs `repeats` times the work of a small one, against that many small ones."""

    def repeated() -> list[Any]:
        return [small() for _ in range(repeats)]

    return Contest(large, {f"{repeats} small jobs": repeated}, agree=None)
