"""Check an installed covara in a few seconds, with no package but its dependencies."""

import json
import subprocess
import sys
import sysconfig
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import covara
from covara import linalg

LAW, DRAWS = covara.nulls.Sphericity(p=10, df=19), 10**6
THREADS = 8
NEED_EXTRAS = {"plot", "estimators"}


def check_names() -> None:
    """Each subject loads on first use, with whichever libraries pip has chosen."""
    for name in set(covara.__all__) - NEED_EXTRAS:
        getattr(covara, name)


def check_simulation() -> None:
    """Python and the command make the same run, and it agrees with the exact law."""
    critical_value = covara.simulate(LAW, DRAWS, rng=0).isf(0.05)
    assert_allclose(LAW.sf(critical_value), 0.05, atol=4 * np.sqrt(0.05 * 0.95 / DRAWS))
    command = Path(sysconfig.get_path("scripts"), "covara")
    options = f"null sphericity --p 10 --df 19 --draws {DRAWS} --seed 0 --alpha 0.05 --json"
    printed = json.loads(subprocess.check_output([command, *options.split()]))
    assert printed["critical_values"][0]["value"] == critical_value


def check_linear_algebra() -> None:
    """Stacks use covara's own kernels. Large matrices use faer's, which differ by platform."""
    for p, count in (5, 100), (800, 1):
        cov = covara.Wishart(2 * p, np.eye(p) / p).rvs(count, rng=0)
        assert_allclose(linalg.precision(cov), np.linalg.inv(cov), atol=1e-11)


def check_threads() -> None:
    """Threads that make the first use of one law together get the results of a single thread."""
    together = threading.Barrier(THREADS)

    def work(law: covara.Wishart, seed: int) -> np.ndarray:
        return linalg.eigvalsh(linalg.precision(law.rvs(500, rng=seed)))

    def work_together(seed: int) -> np.ndarray:
        together.wait()
        return work(shared, seed)

    shared, own = (covara.Wishart(9, np.eye(4) + 0.5) for _ in range(2))
    with ThreadPoolExecutor(THREADS) as pool:
        results = list(pool.map(work_together, range(THREADS)))
    assert_array_equal(results, [work(own, seed) for seed in range(THREADS)])
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        assert not sys._is_gil_enabled(), "an import has switched the GIL on"


if __name__ == "__main__":
    check_names()
    check_threads()
    check_simulation()
    check_linear_algebra()
    covara.show_config()
    print(f"{Path(covara.__file__).parent} works")
