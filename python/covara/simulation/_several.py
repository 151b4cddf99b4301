"""The result of simulating several statistics at once."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping

from .._immutable import Immutable
from .._inputs._names import Tabular, to_frame
from .._inputs._types import DataFrame
from . import _files
from ._result import Simulation

_QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}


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
