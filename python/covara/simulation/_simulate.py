"""The Monte Carlo driver."""

from __future__ import annotations

import itertools
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from .._inputs._arguments import float_array, integer
from .._inputs._random import Rng
from ._checkpoint import open_checkpoint
from ._executors import complete_on
from ._files import PathLike
from ._fingerprint import Observer
from ._identity import Identity
from ._jobs import Statistic, make_job
from ._pools import make_pool
from ._progress import Progress
from ._result import Simulation
from ._runs import Run
from ._sources import Source, check_source

if TYPE_CHECKING:
    from distributed import Client


def simulate(
    source: Source | tuple[Source, ...],
    draws: int | float,
    *,
    statistic: Statistic | None = None,
    rng: Rng = None,
    at: ArrayLike = (),
    start: int = 0,
    executor: Executor | Client | None = None,
    checkpoint: PathLike | None = None,
    name: str | None = None,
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
    name : str, optional
        Vouches that runs with this name have the same source and statistic, so that they resume
        and merge after a change to the code. Their first values must still agree.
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
    check_source(source)
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic must be a function, not {statistic!r:.60}")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r:.60}")
    start = integer(start, "start", maximum=2**62)
    stop = start + integer(draws, "draws", minimum=1, maximum=2**53)
    points = float_array(at, "at").flatten()
    with ExitStack() as stack:
        bar = stack.enter_context(closing(Progress(progress, stop - start)))
        pool = None if executor is None else stack.enter_context(closing(make_pool(executor)))
        file = stack.enter_context(open_checkpoint(checkpoint, rng))
        sources = source if isinstance(source, tuple) else (source,)
        observer = Observer(statistic=statistic, source=[one.rvs for one in sources])
        job = make_job(source, statistic, file.seed)
        # A new run from draw 0 needs no look ahead: its summary will keep its first values.
        pilot = job.pilot(stop - start if start or file.found else 0)
        identity = Identity(job.seed, job.subject, pilot.values[0], job.first_draw)
        identity = identity._replace(fingerprint=observer.fingerprint(), name=name)
        run = Run(job, [identity], [points], (start, stop))
        file.begin("Simulation", [run])
        stack.callback(file.update, now=True)
        costs = [pilot.seconds_per_draw]
        steps = run.complete_here() if pool is None else complete_on(pool, [run], costs)
        for done in itertools.chain([run.done], steps):
            bar.advance(done)
            file.update()
    return Simulation(*run.entries()[0])
