"""What the benchmarks are written with. The timer is that of ``covara bench``."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from covara._bench._kernels import covariances as covariances
from covara._bench._timer import Contest as Contest
from covara._bench._timer import close as close
from covara._bench._timer import same_law as same_law
from covara._bench._timer import within as within

#: The targets of a benchmark that only must not lose.
AT_LEAST_EVEN = {10**9: 1}


class _Library:
    """A peer's module, imported at its first use, so that its absence skips only its own rows."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        # Keeping the attribute spares the peer this look-up in its timed calls.
        value = vars(self)[attribute] = getattr(importlib.import_module(self._name), attribute)
        return value


def library(name: str) -> Any:
    """In place of ``import name``, for a library that covara does not require."""
    return _Library(name)


@dataclass
class Benchmark:
    name: str
    build: Callable[[int], Contest]
    sizes: Sequence[int]
    #: The least ratio wanted, by the largest size that it applies to.
    targets: Mapping[int, float]
    #: The size at which agreement alone is checked. By default, the least of `sizes`.
    tiny: int | None = None

    def target(self, size: int) -> float | None:
        return next((ratio for limit, ratio in sorted(self.targets.items()) if size <= limit), None)


BENCHMARKS: list[Benchmark] = []
#: The runner sets this when it only checks agreement.
is_checking = False


def workload(count: int) -> int:
    """A count that is large only to steady the timing. A check takes a hundredth of it."""
    return max(1, count // 100) if is_checking else count


def benchmark(
    name: str, sizes: Sequence[int], targets: Mapping[int, float], tiny: int | None = None
) -> Callable[[Callable[[int], Contest]], Callable[[int], Contest]]:
    """Register a function from a size to a contest."""

    def register(build: Callable[[int], Contest]) -> Callable[[int], Contest]:
        BENCHMARKS.append(Benchmark(name, build, sizes, targets, tiny))
        return build

    return register


def differ_by_less_than(gap: float) -> Callable[[Any, Any], None]:
    """For p-values, of which one is approximate or simulated."""

    def agree(ours: float, theirs: float) -> None:
        assert abs(ours - theirs) < gap, (ours, theirs)

    return agree


def same_shape(ours: Any, theirs: Any) -> None:
    """One draw cannot be compared in law; the stacked benchmarks do that."""
    assert np.squeeze(ours).shape == np.squeeze(theirs).shape


def normal(*shape: int, seed: int = 0) -> Any:
    return np.random.default_rng(seed).standard_normal(shape)
