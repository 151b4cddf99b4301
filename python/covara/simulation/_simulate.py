"""The Monte Carlo driver."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import float_array, integer
from .._inputs._random import Rng, resolve_seed
from ._jobs import Job, Source, Statistic, check_job, make_job
from ._native import Summary, Tally
from ._progress import Progress
from ._result import Simulation

if TYPE_CHECKING:
    from ._files import PathLike


def simulate(
    source: Source | tuple[Source, ...],
    draws: int | float,
    *,
    statistic: Statistic | None = None,
    rng: Rng = None,
    at: ArrayLike = (),
    start: int = 0,
    executor: Any = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Simulation:
    """Summarise the distribution of a statistic over many draws, in constant memory.

    The result is the same, bit for bit, for any number of threads, workers or shards.

    Parameters
    ----------
    source : object with ``rvs``, or a tuple of them
        What to draw. Source k of a tuple uses child k of ``SeedSequence(seed).spawn``.
    draws : int
        How many draws to make.
    statistic : callable, optional
        Maps a batch of draws, one argument per source, to one number per draw. Each number must
        depend on its own draw only. Without it the source must be scalar.
    rng : int, SeedSequence or Generator, optional
        The seed. By default a fresh one, or the checkpoint's.
    at : array_like
        Points at which counts are exact, such as an observed statistic.
    start : int
        The number of the first draw. Shards of a run share a seed and differ in this.
    executor : concurrent.futures.Executor or distributed.Client, optional
        Where to run. Each task uses one thread.
    checkpoint : path, optional
        A file that is kept up to date. The same call resumes from it; another is refused.
    progress : bool, optional
        Whether to show a bar. By default, on a terminal or in a notebook after one second.

    Returns
    -------
    Simulation

    Examples
    --------
    >>> import covara
    >>> spectrum = covara.nulls.WishartEigenvalues(p=3, df=20)
    >>> run = covara.simulate(spectrum, 10**5, statistic=lambda x: x[:, 0] / x[:, -1], rng=0)
    >>> print(f"95% of condition numbers are below {run.isf(0.05):.0f}")
    95% of condition numbers are below 5
    """
    check_job(source, statistic)
    start = integer(start, "start", maximum=2**62)
    stop = start + integer(draws, "draws", minimum=1, maximum=2**53)
    points = float_array(at, "at").flatten()
    if progress is not None and not isinstance(progress, bool | np.bool_):
        raise TypeError(f"progress must be True, False or None, not {progress!r:.60}")
    workers = keeper = None
    if executor is not None:
        from ._executors import Workers

        workers = Workers(executor)
    if checkpoint is not None:
        from ._checkpoint import Checkpoint

        keeper = Checkpoint(checkpoint)
    found = keeper.found if keeper else None
    seed = found.identity.seed if found and rng is None else resolve_seed(rng)

    job = make_job(source, statistic, seed)
    # A new run from draw 0 needs no look ahead: its summary will keep its first values.
    identity = job.identify(stop - start if start or found else 0)
    empty = Summary(identity.pilot[: job.pilot_size], job.smooth, points)
    begun = keeper.begin(identity, empty, (start, stop)) if keeper else empty
    tally = Tally(begun)
    missing = _gaps(begun.ranges(), start, stop)
    steps = (
        workers.run(job, tally, empty, missing)
        if workers
        else _run_here(job, tally, identity.pilot, missing)
    )
    try:
        with closing(Progress(progress, stop - start, begun.draws())) as bar, closing(steps):
            for done in steps:
                bar.advance(done)
                if keeper:
                    keeper.update(tally)
    finally:
        if keeper:
            keeper.update(tally, now=True)
    return Simulation(identity, tally.summary())


def _gaps(ranges: list[tuple[int, int]], start: int, stop: int) -> list[tuple[int, int]]:
    """What the ascending `ranges` leave of the numbers from `start` up to `stop`."""
    gaps = []
    for low, high in [*ranges, (stop, stop)]:
        if start < low:
            gaps.append((start, low))
        start = high
    return gaps


def _run_here(
    job: Job, tally: Tally, pilot: Any, ranges: list[tuple[int, int]]
) -> Generator[int, None, None]:
    for start, stop in ranges:
        known = pilot[start:stop]
        if len(known):
            tally.add(start, known)
            yield len(known)
        yield from job.run(tally, start + len(known), stop)
