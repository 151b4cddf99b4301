"""The command's benchmarks, and a run of them."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from . import _jobs, _kernels, _null_draws
from ._machine import machine
from ._timer import Contest, Disagreement, NoSuchSize, measure


class Entry(NamedTuple):
    title: str
    build: Callable[[int], Contest]
    sizes: Sequence[int] = (3, 10, 20, 50)


#: The keys are the names of the same benchmarks in the repository's suite.
SUITE = {
    "Wishart.rvs": Entry("Wishart draws", _kernels.wishart),
    "precision": Entry("Inverses", _kernels.precision),
    "schur_complement": Entry("Schur complements", _kernels.schur_complement),
    "eigh": Entry("Eigendecompositions", _kernels.eigh),
    "perturbation": Entry("Eigenvector perturbation", _kernels.perturbation),
    "complete.stack.precision": Entry(
        "Maximum-entropy completion", _kernels.completion, (5, 12, 30)
    ),
    "null sphericity": Entry("Null draws: sphericity", _null_draws.sphericity_draws, (3, 10, 50)),
    "null Roy": Entry("Null draws: Roy's largest root", _null_draws.roy_draws, (5, 20)),
    "precision, against LAPACK": Entry(
        "Inverse of one matrix", _kernels.precision_against_lapack, (1500,)
    ),
    "permutation null of Box's M": Entry("Permutation null of Box's M", _jobs.permutation, (5,)),
    "bootstrap of a correlation matrix": Entry("Bootstrap of correlations", _jobs.bootstrap, (5,)),
}


def matching(pattern: str) -> dict[str, Entry]:
    """Those with a match in the name or the title, in any letter case."""
    search = re.compile(pattern, re.IGNORECASE).search
    chosen = {name: entry for name, entry in SUITE.items() if search(name) or search(entry.title)}
    if not chosen:
        titles = "; ".join(entry.title for entry in SUITE.values())
        raise ValueError(f"no benchmark matches {pattern!r}. They are: {titles}")
    return chosen


def run(pattern: str, sizes: Sequence[int], seconds: float) -> Iterator[dict[str, Any]]:
    """The machine, and then each row."""
    chosen = matching(pattern)
    yield machine()
    for name, entry in chosen.items():
        for size in sizes or entry.sizes:
            try:
                outcome = {"status": "agrees"} | measure(entry.build(size), seconds)
            except NoSuchSize as reason:
                outcome = {"status": "skipped", "reason": str(reason)}
            except Disagreement as reason:
                outcome = {"status": "disagrees", "reason": str(reason)}
            yield {"name": name, "title": entry.title, "size": size} | outcome
