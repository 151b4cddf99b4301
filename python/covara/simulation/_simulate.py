"""Monte Carlo for one source."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from .._inputs._arguments import float_array, integer
from .._inputs._random import Rng
from .._samples import NanPolicy
from ._driver import drive
from ._files import PathLike
from ._jobs import Statistic
from ._pools import Workers
from ._runs import Points
from ._several import result_of
from ._sources import Sources, check_source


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
