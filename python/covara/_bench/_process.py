"""Timing in a process of its own.

A BLAS reads its settings when NumPy loads, and Apple's Accelerate has no portable way to change its
threads afterwards. A separate process can also be stopped in the middle of a long LAPACK call.
"""

import json
import os
import subprocess
import sys
from collections.abc import Generator, Sequence
from typing import Any


def thread_variables(count: int) -> dict[str, str]:
    """The environment that holds covara and any BLAS to that many threads."""
    libraries = "COVARA", "OMP", "OPENBLAS", "MKL", "BLIS"
    return {f"{library}_NUM_THREADS": str(count) for library in libraries} | {
        "VECLIB_MAXIMUM_THREADS": str(count),
        # Idle BLAS threads would spin through the next contestant's turn.
        "OPENBLAS_THREAD_TIMEOUT": "20",
    }


def results(
    pattern: str, sizes: Sequence[int], seconds: float, threads: int
) -> Generator[dict[str, Any], None, None]:
    """The machine, and then each row as soon as it is timed. Closing this stops the process."""
    request = json.dumps({"pattern": pattern, "sizes": sizes, "seconds": seconds})
    # With this path and -P, it imports what this process does, whatever the working folder holds.
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "covara._bench", request],
        env=os.environ | thread_variables(threads) | path,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    ) as process:
        last_words = ""
        try:
            for line in process.stdout or ():
                if line.startswith('{"'):
                    last_words = ""
                    yield json.loads(line)
                else:
                    last_words = line.strip() or last_words
            status = process.wait()
        finally:
            process.kill()
            process.wait()
    if status:
        unexplained = f"the timing process ended with status {status}; it may have lacked memory"
        raise ChildProcessError(last_words or unexplained)
