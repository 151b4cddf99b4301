"""The thread count and the instruction set."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from . import _core
from ._inputs._arguments import integer

_MAX_THREADS = 4096


def get_threads() -> int:
    """The most threads that a call made here would use."""
    return _core.runtime.get_threads()


def set_threads(n: int) -> None:
    """Use at most `n` threads from now on. Draws do not depend on it.

    It applies to the whole process, or, inside a `threads` block, to the rest of that block.
    """
    _core.runtime.set_threads(integer(n, "n", minimum=1, maximum=_MAX_THREADS))


@contextmanager
def threads(n: int) -> Iterator[None]:
    """Use at most `n` threads for the calls that this Python thread makes inside the block.

    Examples
    --------
    >>> import covara
    >>> with covara.threads(1):
    ...     covara.get_threads()
    1
    """
    previous = _core.runtime.swap_local_threads(integer(n, "n", minimum=1, maximum=_MAX_THREADS))
    try:
        yield
    finally:
        _core.runtime.swap_local_threads(previous)


def show_config() -> None:
    """Print the version, the instruction set and the thread count."""
    print(f"covara {_core.runtime.version()}")
    print(f"instruction set: {_core.runtime.instruction_set()}")
    print(f"threads: {get_threads()}")


def _default_threads() -> int:
    own = os.environ.get("COVARA_NUM_THREADS", "").strip()
    if own:
        count = int(own) if own.isdecimal() else 0
        if not 1 <= count <= _MAX_THREADS:
            raise ValueError(f"COVARA_NUM_THREADS must be from 1 to {_MAX_THREADS}, not {own!r}")
        return count
    # OpenMP allows a list, one count per level of nesting, and ignores what it cannot read.
    shared = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    count = int(shared) if shared.isdecimal() else 0
    return min(count or _core.runtime.available_cpus(), _MAX_THREADS)


# Asking once here turns a misspelt COVARA_SIMD into an error at import.
_core.runtime.instruction_set()
set_threads(_default_threads())
