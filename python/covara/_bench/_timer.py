"""What a contest is, and how its contestants are compared and timed."""

import contextlib
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
from scipy import stats

Call: TypeAlias = Callable[[], Any]


class Disagreement(Exception):
    """covara and a peer give different results."""


class NoSuchSize(Exception):
    """A benchmark does not exist at the size that was asked for."""


@dataclass
class Contest:
    """One job at one size. The ratio is the fastest peer's time over ours."""

    ours: Call
    peers: Mapping[str, Call]
    #: Raises unless our result (first) agrees with a peer's (second). None if the jobs differ.
    agree: Callable[[Any, Any], None] | None
    #: How many matrices or draws one call handles.
    items: int = 1
    #: Timed if their libraries are installed, but not part of the ratio. Each has its own items.
    shown: Mapping[str, tuple[Call, int]] = field(default_factory=dict)


def close(ours: Any, theirs: Any, tolerance: float = 1e-8) -> None:
    """Arrays, or tuples of them, agree relative to their largest entry."""
    if isinstance(ours, tuple):
        for own, other in zip(ours, theirs, strict=True):
            close(own, other, tolerance)
        return
    ours, theirs = np.asarray(ours, float), np.asarray(theirs, float)
    if ours.shape != theirs.shape:
        raise Disagreement(f"the results have the shapes {ours.shape} and {theirs.shape}")
    error = np.abs(ours - theirs).max()
    if not error <= tolerance * np.abs(theirs).max():
        raise Disagreement(f"the results differ by {error:.1e}")


def within(tolerance: float) -> Callable[[Any, Any], None]:
    """`close`, with that tolerance."""
    return lambda ours, theirs: close(ours, theirs, tolerance)


def same_law(ours: Any, theirs: Any) -> None:
    """Two samples of numbers pass a Kolmogorov-Smirnov test."""
    pvalue = stats.ks_2samp(np.ravel(ours), np.ravel(theirs), method="asymp").pvalue
    if not pvalue > 1e-6:
        raise Disagreement(f"the samples differ in law (p = {pvalue:.1e})")


def check_agreement(contest: Contest) -> None:
    """Call each contestant once, and raise unless the results agree."""
    result = contest.ours()
    for call in contest.peers.values():
        theirs = call()
        if contest.agree:
            contest.agree(result, theirs)


def median_times(entries: Mapping[str, tuple[Call, int]], seconds: float) -> dict[str, float]:
    """The nanoseconds per item of calls that take turns for `seconds`, and at least three times."""
    repeats = dict.fromkeys(entries, 1)
    times: dict[str, list[float]] = {name: [] for name in entries}
    deadline = time.perf_counter() + seconds
    while min(map(len, times.values())) < 3 or time.perf_counter() < deadline:
        for name, (call, items) in entries.items():
            began = time.perf_counter()
            for _ in range(repeats[name]):
                call()
            each = (time.perf_counter() - began) / repeats[name]
            times[name].append(each / items * 1e9)
            repeats[name] = max(1, int(2e-3 / each))
    return {name: statistics.median(values) for name, values in times.items()}


def measure(contest: Contest, seconds: float) -> dict[str, Any]:
    """Check agreement, and return the fastest ``peer``, the ``ratio`` and all ``nanoseconds``."""
    entries = {"covara": (contest.ours, contest.items)}
    entries |= {name: (call, contest.items) for name, call in contest.peers.items()}
    # The first calls also warm caches and compilers.
    check_agreement(contest)
    for name, (call, items) in contest.shown.items():
        with contextlib.suppress(ModuleNotFoundError):
            call()
            entries[name] = call, items
    times = median_times(entries, seconds)
    peer = min(contest.peers, key=times.__getitem__)
    return {"peer": peer, "ratio": times[peer] / times["covara"], "nanoseconds": times}
