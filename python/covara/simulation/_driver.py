"""What `simulate` and `study` share: from sources to finished runs."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Mapping
from contextlib import ExitStack, closing

import numpy as np

from .._inputs._arguments import choice
from .._inputs._random import Rng, resolve_seed
from .._samples import NanPolicy
from ._checkpoint import open_checkpoint
from ._executors import Schedule
from ._files import PathLike, Record
from ._fingerprint import Observer
from ._jobs import Statistic, make_job, stays_in_core
from ._pools import Workers, make_pool
from ._progress import Progress
from ._runs import Points, Run
from ._sources import Sources, as_tuple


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
    if statistic is not None and not callable(statistic):
        raise TypeError(f"statistic must be a function, not {statistic!r:.60}")
    if name is not None and not isinstance(name, str):
        raise TypeError(f"name must be text, not {name!r:.60}")
    omits_nan = choice(nan_policy, "nan_policy", ("raise", "omit")) == "omit"
    start, stop = request
    with ExitStack() as stack:
        bar = stack.enter_context(closing(Progress(progress, (stop - start) * len(cells))))
        pool = None if executor is None else stack.enter_context(closing(make_pool(executor)))
        file = stack.enter_context(open_checkpoint(checkpoint, rng))

        runs: list[Run] = []
        of_statistic = Observer(statistic=statistic)
        for cell, source in cells.items():
            # A null law is known by its parameters, and has no code to fingerprint.
            sources = () if stays_in_core(source, statistic) else as_tuple(source)
            of_source = Observer(**({"source": [one.rvs for one in sources]} if sources else {}))
            job = make_job(source, statistic, _seed_of(cell, file.seed), omits_nan, cell)
            run = Run(job, request, at, name)
            if not runs:
                # A new run from draw 0 needs no look ahead: its summary keeps its first values.
                run.begin(job.pilot(stop - start if start or file.found else 0))
                shared = of_statistic.fingerprint()
            run.fingerprint = shared | of_source.fingerprint()
            runs.append(run)

        file.begin(runs)
        stack.callback(file.update, now=True)
        here = itertools.chain.from_iterable(run.complete_here() for run in runs)
        bar.advance(sum(run.done for run in runs))
        for draws in here if pool is None else Schedule(pool, runs).steps():
            bar.advance(draws)
            file.update()
    return file.record()


def _seed_of(cell: str, seed: int) -> int:
    """A cell's stream depends on its values, and not on its place in the grid."""
    if not cell:
        return seed
    key = int.from_bytes(hashlib.sha256(cell.encode()).digest())
    return resolve_seed(np.random.SeedSequence(seed, spawn_key=(key,)))
