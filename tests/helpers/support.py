"""Helpers that several test files share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pytest
import scipy

DATA = Path(__file__).parents[1] / "data"
EPS = np.finfo(float).eps

# The system libraries of macOS may crash in a forked child, so Python spawns there.
needs_fork = pytest.mark.skipif(sys.platform in ("win32", "darwin"), reason="needs a safe fork")
needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals or permissions")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
needs_scipy_1_16 = pytest.mark.skipif(
    np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="needs SciPy 1.16"
)


def run_python(code, **environment):
    """Run `code` in a fresh interpreter, which sees these modules, and return what it printed."""
    paths = filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")])
    shared = {"PYTHONPATH": os.pathsep.join(paths), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | shared | environment,
        capture_output=True,
        encoding="utf-8",
        # This only ends a hang.
        timeout=1800,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def covariances(rng, p, batch=(), condition=100.0):
    """Random symmetric positive definite matrices with the given condition number."""
    vectors = np.linalg.qr(rng.standard_normal((*batch, p, p)))[0]
    matrices = vectors * np.geomspace(1, 1 / condition, p) @ vectors.mT
    return (matrices + matrices.mT) / 2


def layouts(array):
    """The same float64 values in each memory layout that users may hold."""
    backwards = (slice(None, None, -1),) * array.ndim
    read_only = array.copy()
    read_only.flags.writeable = False
    record = np.zeros(array.shape, dtype=[("pad", "u1"), ("value", "f8")])
    record["value"] = array
    unaligned = np.zeros(array.nbytes + 1, "u1")[1:].view("f8").reshape(array.shape)
    unaligned[...] = array
    return {
        "list": array.tolist(),
        "fortran": np.asfortranarray(array),
        "reversed": array[backwards].copy()[backwards],
        "strided": np.repeat(array, 3, axis=-1)[..., ::3],
        "read-only": read_only,
        "packed record": record["value"],
        "unaligned": unaligned,
        "byte-swapped": array.astype(array.dtype.newbyteorder()),
        "object": array.astype(object),
    }
