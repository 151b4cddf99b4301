"""What a benchmark is, and how its contestants are timed."""

import contextlib
import importlib
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import covara

Call = Callable[[], Any]

#: The targets of a benchmark that only must not lose.
AT_LEAST_EVEN = {10**9: 1}
#: The targets of `against_repeats`: a large job may take 1.4 times what its size calls for.
IN_PROPORTION = {10**9: 1 / 1.4}
#: Other forms in which users hold an array.
LAYOUTS: dict[str, Callable[[Any], Any]] = {
    "Fortran": np.asfortranarray,
    "float32": lambda array: array.astype(np.float32),
}


class NoSuchSize(Exception):
    """A benchmark does not exist at the size that was asked for."""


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
class Contest:
    """One job at one size. The ratio is the fastest peer's time over ours."""

    ours: Call
    peers: Mapping[str, Call]
    #: Raises unless our result (first) agrees with a peer's (second). None if the jobs differ.
    agree: Callable[[Any, Any], None] | None
    #: How many matrices or draws one call handles.
    items: int = 1
    #: Timed and printed, but not part of the ratio. Each comes with its own count of items.
    shown: Mapping[str, tuple[Call, int]] = field(default_factory=dict)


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


def close(ours: Any, theirs: Any, tolerance: float = 1e-8) -> None:
    """Arrays, or tuples of them, agree relative to their largest entry."""
    if isinstance(ours, tuple):
        for pair in zip(ours, theirs, strict=True):
            close(*pair, tolerance)
    else:
        ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
        assert ours.shape == theirs.shape, (ours.shape, theirs.shape)
        error = np.abs(ours - theirs).max()
        assert error <= tolerance * np.abs(theirs).max(), f"the results differ by {error:.1e}"


def same_law(ours: Any, theirs: Any) -> None:
    """Two samples of numbers pass a Kolmogorov-Smirnov test."""
    from scipy.stats import ks_2samp

    pvalue = ks_2samp(np.ravel(ours), np.ravel(theirs), method="asymp").pvalue
    assert pvalue > 1e-6, f"the samples differ in law (p = {pvalue:.1e})"


def same_shape(ours: Any, theirs: Any) -> None:
    """One draw cannot be compared in law; the stacked benchmarks do that."""
    assert np.squeeze(ours).shape == np.squeeze(theirs).shape


def covariances(count: int, p: int, seed: int = 0) -> Any:
    """Sample covariances of 2p + 2 rows, with correlated variables."""
    rng = np.random.default_rng(seed)
    data = rng.standard_normal((count, 2 * p + 2, p))
    data += 0.5 * rng.standard_normal((count, 2 * p + 2, 1))
    return data.mT @ data / (2 * p + 2)


def check_agreement(contest: Contest) -> None:
    """Call each contestant once, and raise unless the results agree."""
    result = contest.ours()
    for call in contest.peers.values():
        theirs = call()
        if contest.agree:
            contest.agree(result, theirs)


def available(shown: Mapping[str, tuple[Call, int]]) -> dict[str, tuple[Call, int]]:
    """Those whose libraries are installed. Each is called once."""
    found = {}
    for name, entry in shown.items():
        with contextlib.suppress(ModuleNotFoundError):
            entry[0]()
            found[name] = entry
    return found


def measure(contest: Contest, seconds: float) -> dict[str, float]:
    """The median nanoseconds per item of each contestant, taking turns for about `seconds`."""
    entries = {"covara": (contest.ours, contest.items)}
    entries |= {name: (call, contest.items) for name, call in contest.peers.items()}
    # The first calls also warm caches and compilers.
    check_agreement(contest)
    entries |= available(contest.shown)

    repeats = dict.fromkeys(entries, 1)
    times: dict[str, list[float]] = {name: [] for name in entries}
    deadline = time.perf_counter() + seconds
    while len(times["covara"]) < 3 or time.perf_counter() < deadline:
        for name, (call, items) in entries.items():
            began = time.perf_counter()
            for _ in range(repeats[name]):
                call()
            each = (time.perf_counter() - began) / repeats[name]
            times[name].append(each / items * 1e9)
            repeats[name] = max(1, int(2e-3 / each))
    return {name: statistics.median(values) for name, values in times.items()}
