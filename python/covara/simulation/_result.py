"""The results of a simulation, of one statistic or of several."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import Immutable, cached_property
from .._inputs._arguments import FloatArray, at_index, first_index, probability, real_array
from .._inputs._names import Tabular, to_frame
from .._inputs._types import DataFrame
from . import _files
from ._identity import Identity
from ._native import Parts, Staircase, Summary

_QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}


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
    omitted : int
        How many more were left out because the statistic was NaN.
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
    omitted: int
    seed: int
    ranges: tuple[tuple[int, int], ...]
    _identity: Identity
    _summary: Summary

    def __init__(self, identity: Identity, summary: Summary) -> None:
        self._set(_identity=identity, _summary=summary, seed=identity.seed)
        self._set(draws=summary.draws(), omitted=summary.omitted(), ranges=tuple(summary.ranges()))

    def _require_draws(self) -> None:
        if not self.draws:
            raise ValueError(f"the statistic was NaN on all {self.omitted:,} draws")

    @property
    def at(self) -> FloatArray:
        """The points at which counts are exact, ascending."""
        return self._summary.points()

    @cached_property
    def _moments(self) -> tuple[Fraction, Fraction]:
        """The mean and the variance, unrounded, if all draws are finite."""
        center, digits = self._summary.sums()
        mean, square = (
            Fraction(sum(digit << 32 * k for k, digit in enumerate(half)), self.draws << 1074)
            for half in (digits[: len(digits) // 2], digits[len(digits) // 2 :])
        )
        return mean, square - (mean - Fraction(center)) ** 2

    @cached_property
    def mean(self) -> float:
        """The mean of the draws, correctly rounded."""
        self._require_draws()
        infinite = set(filter(math.isinf, self._summary.extremes()))
        if len(infinite) > 1:
            raise ValueError("the mean does not exist: the statistic was both inf and -inf")
        return infinite.pop() if infinite else float(self._moments[0])

    @cached_property
    def var(self) -> float:
        """The variance of the draws, with their number as the divisor."""
        self._require_draws()
        least, greatest = self._summary.extremes()
        if math.isinf(least) or math.isinf(greatest):
            raise ValueError("the variance does not exist: the statistic was infinite")
        try:
            return max(float(self._moments[1]), 0.0) if least < greatest else 0.0
        except OverflowError:
            return math.inf

    @cached_property
    def _staircase(self) -> Staircase:
        self._require_draws()
        return Staircase(self._summary)

    def _answer(
        self, method: str, given: ArrayLike, name: str, tail: float = 0.5
    ) -> list[FloatArray]:
        values = real_array(given, name)
        answers, complete = self._staircase.answer(method, values, tail)
        if not complete:
            index = first_index(np.isnan(answers[0]))
            _refuse(name, float(values[index]), at_index(index), self.draws, tail)
        return answers

    def sf(self, x: ArrayLike) -> FloatArray:
        """The share of draws above `x`."""
        return self._answer("sf", x, "x")[0][()]

    def cdf(self, x: ArrayLike) -> FloatArray:
        """The share of draws at or below `x`."""
        return self._answer("cdf", x, "x")[0][()]

    def pvalue(self, x: ArrayLike) -> FloatArray:
        """(The number of draws at or above `x`, plus 1) / (draws + 1).

        It is exact at the points `at`. Elsewhere it errs upwards, so that the p-value is never
        understated.
        """
        return self._answer("pvalue", x, "x")[0][()]

    def isf(self, q: ArrayLike) -> FloatArray:
        """The critical value: the least x with at most the share `q` of the draws above it."""
        return self._answer("isf", q, "q")[0][()]

    def ppf(self, q: ArrayLike) -> FloatArray:
        """The least x with at least the share `q` of the draws at or below it."""
        return self._answer("ppf", q, "q")[0][()]

    def sf_interval(self, x: ArrayLike, level: float = 0.95) -> Interval:
        """The Clopper-Pearson interval for the true probability above `x`."""
        low, high = self._answer("sf_interval", x, "x", _tail(level))
        return Interval(low[()], high[()])

    def isf_interval(self, q: ArrayLike, level: float = 0.95) -> Interval:
        """An interval for the true critical value: two order statistics, valid for any law."""
        low, high = self._answer("isf_interval", q, "q", _tail(level))
        return Interval(low[()], high[()])

    def save(self, path: _files.PathLike) -> None:
        """Write the run to an ``.npz`` file of exactly this name, in one step.

        It replaces an earlier simulation there, and refuses to replace any other file.
        """
        _files.save(path, "Simulation", [_files.Entry(self._identity, self._summary)])

    @classmethod
    def load(cls, path: _files.PathLike) -> Simulation:
        """Read a saved run, or the draws that a checkpoint holds so far."""
        return cls(*_files.load(path, "Simulation")[0])

    def __add__(self, other: Simulation) -> Simulation:
        if not isinstance(other, Simulation):
            return NotImplemented
        own, theirs = (run._identity.informed_by(run._summary) for run in (self, other))
        if difference := own.difference(theirs):
            raise ValueError(f"only shards of the same run can be merged, but {difference}")
        identity = max(own, theirs, key=lambda known: len(known.pilot))
        identity = identity._replace(
            fingerprint=(theirs.fingerprint or {}) | (own.fingerprint or {}),
            name=own.name or theirs.name,
        )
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
    def _key(self) -> tuple[object, ...]:
        return self.seed, self.ranges, self._identity.subject, self._identity.stream_version

    def __reduce__(self) -> tuple[object, ...]:
        return _restore, (self._identity, self._summary.to_parts())

    def __repr__(self) -> str:
        counts = f"{self.draws:,} draws" + f" and {self.omitted:,} omitted" * bool(self.omitted)
        return f"<Simulation of {self._identity.subject}: {counts}, seed {self.seed}>"


def require_interval(q: float, draws: int, level: float) -> None:
    """Refuse as `Simulation.isf_interval` would, before the `draws` are made."""
    if not _core.simulation.resolves(q, draws, _tail(level)):
        _refuse("q", q, "", draws, _tail(level))


def _tail(level: float) -> float:
    return (1 - probability(level, "level")) / 2


def _refuse(name: str, value: float, place: str, draws: int, tail: float) -> NoReturn:
    """Say why a run has no answer for `value`."""
    if math.isnan(value):
        raise ValueError(f"{name} is NaN{place}")
    if not 0 < value < 1:
        raise ValueError(f"q must be strictly between 0 and 1, but is {value}{place}")
    needed = max(1, -math.log(tail)) / min(value, 1 - value)
    raise ValueError(
        f"q = {value:.15g} is beyond what {draws:,} draws resolve; simulate more than {needed:.3g}"
    )


def _restore(identity: Identity, parts: Parts) -> Simulation:
    return Simulation(identity, Summary.from_parts(parts))


class Simulations(Immutable, Tabular, Mapping[Hashable, Simulation]):
    """Several statistics of the same draws: a mapping from each one's key to its `Simulation`.

    ``a + b`` joins disjoint ranges of one run, as it does for a single statistic.

    Attributes
    ----------
    draws : int
        How many draws were made. A statistic's own `draws` leave out those where it was NaN.
    seed : int
    ranges : tuple of (start, stop)

    Examples
    --------
    >>> import covara
    >>> spectrum = covara.nulls.WishartEigenvalues(p=3, df=20)
    >>> runs = covara.simulate(
    ...     spectrum, 10**5, statistic=lambda x: {"largest": x[:, 0], "sum": x.sum(1)}, rng=0
    ... )
    >>> list(runs), round(runs["sum"].mean)
    (['largest', 'sum'], 60)
    """

    draws: int
    seed: int
    ranges: tuple[tuple[int, int], ...]
    _runs: dict[Hashable, Simulation]

    def __init__(self, runs: list[Simulation]) -> None:
        first = runs[0]
        self._set(
            _runs={run._identity.key: run for run in runs},
            draws=first.draws + first.omitted,
            seed=first.seed,
            ranges=first.ranges,
        )

    def __getitem__(self, key: Hashable) -> Simulation:
        if key not in self._runs:
            raise KeyError(f"there is no statistic {key!r}; they are {list(self._runs)}")
        return self._runs[key]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._runs)

    def __len__(self) -> int:
        return len(self._runs)

    def to_frame(self) -> DataFrame:
        """A row for each statistic: its draws, mean, standard deviation and three quantiles."""
        rows = [describe(run) for run in self.values()]
        frame = to_frame({name: [row[name] for row in rows] for name in rows[0]}, list(self))
        return frame.rename_axis("statistic")

    def save(self, path: _files.PathLike) -> None:
        """Write all the statistics to one ``.npz`` file, as `Simulation.save` does."""
        entries = [_files.Entry(run._identity, run._summary) for run in self.values()]
        _files.save(path, "Simulations", entries)

    @classmethod
    def load(cls, path: _files.PathLike) -> Simulations:
        """Read saved runs, or the draws that a checkpoint holds so far."""
        return cls([Simulation(*entry) for entry in _files.load(path, "Simulations")])

    def __add__(self, other: Simulations) -> Simulations:
        if not isinstance(other, Simulations):
            return NotImplemented
        if self.keys() != other.keys():
            raise ValueError(
                "only shards of the same run can be merged, but the statistics are "
                f"{list(self)} and {list(other)}"
            )
        return Simulations([self[key] + other[key] for key in self])

    def __radd__(self, other: int) -> Simulations:
        """Lets `sum` join shards."""
        return self if type(other) is int and other == 0 else NotImplemented

    def __repr__(self) -> str:
        names = ", ".join(map(repr, self))
        return f"<Simulations of {names}: {self.draws:,} draws, seed {self.seed}>"


def result_of(entries: list[_files.Entry]) -> Simulation | Simulations:
    """What `simulate` returns for the entries of one run."""
    runs = [Simulation(*entry) for entry in entries]
    return runs[0] if entries[0].identity.key is None else Simulations(runs)


def describe(run: Simulation) -> dict[str, float]:
    """A table's row, with NaN for what the draws do not determine."""
    is_finite = all(map(math.isfinite, run._summary.extremes()))
    row: dict[str, float] = {"draws": run.draws, "omitted": run.omitted}
    row["mean"] = run.mean if is_finite else math.nan
    row["sd"] = math.sqrt(run.var) if is_finite else math.nan
    for name, share in _QUANTILES.items():
        row[name] = float(run.ppf(share)) if run.draws >= 20 else math.nan
    return row
