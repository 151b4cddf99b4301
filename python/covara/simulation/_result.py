"""The result of a simulation."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._arguments import FloatArray, at_index, first_index, float_array, probability
from .._immutable import Immutable
from ._identity import Identity
from ._native import Summary

if TYPE_CHECKING:
    from ._counts import Counts
    from ._files import PathLike


class Interval(NamedTuple):
    """The ends of a confidence interval."""

    low: FloatArray
    high: FloatArray


class Simulation(Immutable):
    """The distribution of a statistic's draws, as `covara.simulate` returns it.

    Every method takes a number or an array. ``a + b`` joins disjoint ranges of one run, and gives
    exactly what a single call would have.

    Attributes
    ----------
    draws : int
        How many draws it summarises.
    seed : int
        The run's seed. Passing it as `rng` repeats or extends the run.
    ranges : tuple of (start, stop)
        The numbers of its draws.

    Examples
    --------
    >>> import covara
    >>> law = covara.nulls.ChiSquare(2)
    >>> first = covara.simulate(law, 400_000, rng=0)
    >>> both = first + covara.simulate(law, 600_000, rng=0, start=400_000)
    >>> both == covara.simulate(law, 10**6, rng=0)
    True
    >>> print(f"{both.mean:.1f} {both.isf(0.05):.1f}")
    2.0 6.0
    """

    draws: int
    seed: int
    ranges: tuple[tuple[int, int], ...]
    _identity: Identity
    _summary: Summary

    def __init__(self, identity: Identity, summary: Summary) -> None:
        self._set(_identity=identity, _summary=summary, seed=identity.seed)
        self._set(draws=summary.draws(), ranges=tuple(summary.ranges()))

    @cached_property
    def _counts(self) -> Counts:
        from ._counts import Counts

        return Counts(self._summary)

    @property
    def at(self) -> FloatArray:
        """The points at which counts are exact, ascending."""
        return np.array(self._counts.points)

    @cached_property
    def mean(self) -> float:
        """The mean of the draws, correctly rounded."""
        return self._counts.mean()

    @cached_property
    def var(self) -> float:
        """The variance of the draws, with their number as the divisor."""
        return self._counts.variance()

    def sf(self, x: ArrayLike) -> FloatArray:
        """The share of draws above `x`."""
        return _plain((self.draws - self._counts.up_to(_numbers(x, "x"))) / self.draws)

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The share of draws at or below `x`."""
        return _plain(self._counts.up_to(_numbers(x, "x")) / self.draws)

    def pvalue(self, x: ArrayLike) -> FloatArray:
        """(The number of draws at or above `x`, plus 1) / (draws + 1).

        It is exact at the points `at`. Elsewhere it errs upwards, so that the p-value is never
        understated.
        """
        reaching = self.draws - self._counts.surely_below(_numbers(x, "x"))
        return _plain((reaching + 1.0) / (self.draws + 1.0))

    def isf(self, q: ArrayLike) -> FloatArray:
        """The critical value: the least x with at most the share `q` of the draws above it."""
        rank = self.draws - np.floor(_expected(q, self.draws))
        return _plain(self._counts.order_statistic(rank))

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The least x with at least the share `q` of the draws at or below it."""
        return _plain(self._counts.order_statistic(np.ceil(_expected(q, self.draws))))

    def sf_interval(self, x: ArrayLike, level: float = 0.95) -> Interval:
        """The Clopper-Pearson interval for the true probability above `x`."""
        from scipy.special import betainccinv, betaincinv

        tail = (1 - probability(level, "level")) / 2
        fewest, most = self._counts.up_to_bounds(_numbers(x, "x"))
        low = np.where(most < self.draws, betaincinv(self.draws - most, most + 1, tail), 0.0)
        high = np.where(fewest > 0, betainccinv(self.draws - fewest + 1, fewest, tail), 1.0)
        return Interval(_plain(low), _plain(high))

    def isf_interval(self, q: ArrayLike, level: float = 0.95) -> Interval:
        """An interval for the true critical value: two order statistics, valid for any law."""
        ranks = interval_ranks(q, self.draws, level)
        return Interval(*(_plain(self._counts.order_statistic(rank)) for rank in ranks))

    def save(self, path: PathLike) -> None:
        """Write the run to an ``.npz`` file of exactly this name, in one step.

        It replaces an earlier simulation there, and refuses to replace any other file.
        """
        from . import _files

        target = _files.as_path(path)
        _files.check_replaceable(target)
        request = (self.ranges[0][0], self.ranges[-1][1])
        _files.write(target, _files.Record(self._identity, self._summary, request))

    @classmethod
    def load(cls, path: PathLike) -> Simulation:
        """Read a saved run, or the draws that a checkpoint holds so far."""
        from . import _files

        identity, summary, _ = _files.read(_files.as_path(path))
        if not summary.draws():
            raise ValueError(f"{str(path)!r} is a checkpoint with no draws yet; resume its run")
        return cls(identity, summary)

    def __add__(self, other: Simulation) -> Simulation:
        if not isinstance(other, Simulation):
            return NotImplemented
        own, theirs = (run._identity.informed_by(run._summary) for run in (self, other))
        if difference := own.difference(theirs):
            raise ValueError(f"only shards of the same run can be merged, but {difference}")
        identity = max(own, theirs, key=lambda known: len(known.pilot))
        return Simulation(identity, self._summary.merged(other._summary))

    def __radd__(self, other: int) -> Simulation:
        """Lets `sum` join shards."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Simulation):
            return NotImplemented
        return self._key == other._key and self._summary == other._summary

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> tuple[Any, ...]:
        return self.seed, self.ranges, self._identity.subject, self._identity.stream_version

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._identity, self._summary.to_parts())

    def __repr__(self) -> str:
        return f"<Simulation of {self._identity.subject}: {self.draws:,} draws, seed {self.seed}>"


def interval_ranks(q: ArrayLike, draws: int, level: float) -> tuple[Any, Any]:
    """The ranks of the two draws around the critical value, if so many `draws` have them."""
    from scipy.stats import binom

    tail = (1 - probability(level, "level")) / 2
    shares = _expected(q, draws) / draws
    low = draws - binom.isf(tail, draws, shares)
    high = draws - binom.ppf(tail, draws, shares) + 1
    _require_resolved((low >= 1) & (high <= draws), shares, draws, -np.log(tail))
    return low, high


def _expected(q: ArrayLike, draws: int) -> FloatArray:
    """The number of draws that the share `q` stands for."""
    shares = _numbers(q, "q")
    outside = (shares <= 0) | (shares >= 1)
    if outside.any():
        index = first_index(outside)
        raise ValueError(
            f"q must be strictly between 0 and 1, but is {shares[index]}{at_index(index)}"
        )
    count = shares * draws
    # 0.07 of 100 draws is 7, although the product rounds to a little more.
    whole = np.rint(count)
    count = np.where(np.abs(count - whole) <= 1e-15 * whole, whole, count)
    _require_resolved((count >= 1) & (count <= draws - 1), shares, draws, 1)
    return count


def _require_resolved(resolved: Any, shares: FloatArray, draws: int, beyond: float) -> None:
    if not np.all(resolved):
        share = float(np.asarray(shares)[first_index(~resolved)])
        raise ValueError(
            f"q = {share:.15g} is beyond what {draws:,} draws resolve; simulate more than "
            f"{float(beyond) / min(share, 1 - share):.3g}"
        )


def _restore(identity: Identity, parts: dict[str, Any]) -> Simulation:
    return Simulation(identity, Summary.from_parts(parts))


def _numbers(value: ArrayLike, name: str) -> FloatArray:
    array = float_array(value, name)
    missing = np.isnan(array)
    if missing.any():
        raise ValueError(f"{name} is NaN{at_index(first_index(missing))}")
    return array


def _plain(values: Any) -> FloatArray:
    """A scalar in place of an array with no axes."""
    return np.asarray(values, dtype=np.float64)[()]
