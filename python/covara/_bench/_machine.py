"""The hardware and the libraries that a timing depends on."""

import contextlib
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import scipy.linalg
import threadpoolctl

from .. import __version__, _core, get_threads

#: These can hold one side to slower code than the CPU could run.
LIMITS = "COVARA_SIMD", "OPENBLAS_CORETYPE", "MKL_ENABLE_INSTRUCTIONS", "NPY_DISABLE_CPU_FEATURES"


def _output_of(*command: str) -> str:
    in_english = os.environ | {"LC_ALL": "C"}
    return subprocess.run(command, capture_output=True, errors="replace", env=in_english).stdout


def _model_in(listing: str) -> str:
    found = re.search(r"^\s*model name\s*:(.*)", listing, re.IGNORECASE | re.MULTILINE)
    return found[1].strip(" -") if found else ""


if sys.platform == "win32":
    import winreg

    def _cpu_model() -> str:
        place = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0"
        with winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, place) as key:
            return str(winreg.QueryValueEx(key, "ProcessorNameString")[0])

else:

    def _cpu_model() -> str:
        if platform.system() == "Darwin":
            return _output_of("/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string")
        # On ARM the kernel lists only part numbers, and lscpu knows their names.
        return _model_in(Path("/proc/cpuinfo").read_text()) or _model_in(_output_of("lscpu"))


def cpu() -> str:
    with contextlib.suppress(OSError):
        if model := _cpu_model().strip():
            return model
    return platform.processor() or platform.machine()


def blas_libraries() -> list[dict[str, Any]]:
    """Those that NumPy and SciPy have loaded. What a library does not tell is None."""
    loaded = [
        {
            "name": library["internal_api"],
            "version": library["version"],
            "kernel": library.get("architecture"),
            "threads": library["num_threads"],
        }
        for library in threadpoolctl.threadpool_info()
        if library["user_api"] == "blas"
    ]
    if loaded:
        return sorted(loaded, key=str)
    # threadpoolctl does not see Accelerate, or the reference BLAS.
    built = np.show_config(mode="dicts")["Build Dependencies"]["blas"]
    return [{"name": built["name"], "version": None, "kernel": None, "threads": None}]


def machine() -> dict[str, Any]:
    return {
        "cpu": cpu(),
        "system": f"{platform.system()} {platform.machine()}",
        "covara": __version__,
        "instruction_set": _core.runtime.instruction_set(),
        "threads": get_threads(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
        "blas": blas_libraries(),
        "limits": {name: os.environ[name] for name in LIMITS if os.environ.get(name)},
    }
