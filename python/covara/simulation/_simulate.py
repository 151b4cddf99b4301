"""Monte Carlo: from sources to finished runs."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import ExitStack, closing
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._inputs._arguments import float_array, integer
from .._inputs._random import Rng, resolve_seed
from .._samples import NanPolicy
from .._samples._rows import omits
from ._checkpoint import Checkpoint
from ._executors import Schedule
from ._files import PathLike, Record
from ._fingerprint import Observer
from ._jobs import Statistic, make_job, stays_in_core
from ._pools import Workers, make_pool
from ._progress import Progress
from ._result import Simulation, result_of
from ._runs import Points, Run
from ._sources import Sources, as_tuple, check_source


def simulate(
    source: Sources,
    draws: int | float,
    *,
    statistic: Statistic | None = None,
    rng: Rng = None,
    at: ArrayLike | Mapping[Any, ArrayLike] = (),
    start: int = 0,
    nan_policy: NanPolicy = "raise",
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    name: str | None = None,
    progress: bool | None = None,
) -> Any:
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
        depend on its own draw only. For several statistics, return a dict of such arrays, or one
        array with a column for each. Without it the source must be scalar.
    rng : int, SeedSequence or Generator, optional
        The seed. By default a fresh one, or the checkpoint's.
    at : array_like or dict
        Points at which counts are exact, such as an observed statistic. A dict gives each of
        several statistics its own.
    start : int
        The number of the first draw. Shards of a run share a seed and differ in this.
    nan_policy : {"raise", "omit"}
        Whether a NaN value is an error, or is left out and counted in the result's `omitted`.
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
    Simulation, or Simulations if there are several statistics

    See Also
    --------
    source : Draw from any NumPy sampler.
    study : Simulate over a grid of settings.

    Examples
    --------
    >>> import covara
    >>> spectrum = covara.nulls.WishartEigenvalues(p=3, df=20)
    >>> run = covara.simulate(spectrum, 10**5, statistic=lambda x: x[:, 0] / x[:, -1], rng=0)
    >>> print(f"95% of condition numbers are below {run.isf(0.05):.0f}")
    95% of condition numbers are below 5
    """
    check_source(source)
    start = integer(start, "start", maximum=2**62)
    stop = start + integer(draws, "draws", minimum=1, maximum=2**53)
    points: Points
    if isinstance(at, Mapping):
        points = {key: float_array(at[key], f"at[{key!r}]").flatten() for key in at}
    else:
        points = float_array(at, "at").flatten()
    record = drive(
        {"": source},
        (start, stop),
        statistic=statistic,
        rng=rng,
        at=points,
        nan_policy=nan_policy,
        executor=executor,
        checkpoint=checkpoint,
        name=name,
        progress=progress,
    )
    return result_of(record.entries)


def drive(
    cells: Mapping[str, Sources],
    request: tuple[int, int],
    *,
    statistic: Statistic | None,
    rng: Rng,
    at: Points,
    nan_policy: NanPolicy,
    executor: Workers,
    checkpoint: PathLike | None,
    name: str | None,
    progress: bool | None,
) -> Record:
    """Make the draws of each cell's source. Outside a study there is one cell, named ""."""
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r:.60}")
    omits_nan, (start, stop) = omits(nan_policy), request
    with ExitStack() as stack:
        bar = stack.enter_context(closing(Progress(progress, (stop - start) * len(cells))))
        pool = None if executor is None else stack.enter_context(closing(make_pool(executor)))
        file = Checkpoint(checkpoint, rng, stack)

        runs: list[Run] = []
        of_statistic = Observer("statistic", statistic)
        for cell, source in cells.items():
            # A null law is known by its parameters, and has no code to fingerprint.
            sources = () if stays_in_core(source, statistic) else as_tuple(source)
            of_source = Observer("source", [one.rvs for one in sources] or None)
            job = make_job(source, statistic, _seed_of(cell, file.seed), omits_nan, cell)
            run = Run(job, request, at, name)
            if not runs:
                # A new run from draw 0 needs no look ahead: its summary keeps its first values.
                run.begin(job.pilot(stop - start if start or file.found else 0))
                shared = of_statistic.fingerprint()
            run.fingerprint = shared | of_source.fingerprint()
            runs.append(run)

        file.begin(runs)
        here = itertools.chain.from_iterable(run.complete_here() for run in runs)
        bar.advance(sum(run.done for run in runs))
        for draws in here if pool is None else Schedule(pool, runs).steps():
            bar.advance(draws)
            file.update()
    return file.record()


def summarize(
    source: Sources, draws: int, statistic: Statistic | None, seed: int, at: ArrayLike = ()
) -> Simulation:
    """`simulate` for covara's own use. The run has no fingerprint, so it must not reach a user."""
    run = Run(make_job(source, statistic, seed), (0, draws), np.array(at, float, ndmin=1), None)
    with closing(Progress(None, draws)) as bar:
        for count in run.complete_here():
            bar.advance(count)
    return Simulation(*run.entries()[0])


def _seed_of(cell: str, seed: int) -> int:
    """A cell's stream depends on its values, and not on its place in the grid."""
    if not cell:
        return seed
    key = int.from_bytes(hashlib.sha256(cell.encode()).digest())
    return resolve_seed(np.random.SeedSequence(seed, spawn_key=(key,)))
