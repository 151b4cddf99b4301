"""Simulation studies: one statistic or several, over a grid of settings."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from .._immutable import Immutable
from .._inputs._arguments import integer, probability
from .._inputs._names import Tabular, to_frame
from .._inputs._random import Rng
from .._inputs._types import DataFrame
from .._samples import NanPolicy
from ._files import PathLike
from ._grid import Cell, Grid, cell_label, cells_of, difference, label, read_grid
from ._jobs import Statistic
from ._pools import Workers
from ._result import Simulation, Simulations, describe, result_of
from ._simulate import drive
from ._sources import Sources, check_source


class Row(NamedTuple):
    """One statistic in one cell, and numbers about it."""

    cell: Cell
    statistic: Hashable
    numbers: dict[str, float]


class Study(Immutable, Tabular):
    """The runs of `covara.study`, one for each cell of its grid.

    Attributes
    ----------
    grid : dict
        The values of each setting.
    draws : int
        How many were made in each cell.
    seed : int
        Passing it as `rng` repeats the study. Each cell has a seed of its own.
    """

    draws: int
    seed: int
    _grid: Grid
    _results: dict[str, Simulation | Simulations]

    @property
    def grid(self) -> Grid:
        return dict(self._grid)

    def cell(self, /, **values: object) -> Simulation | Simulations:
        """The run with these settings. One that has a single value may be left out."""
        self._require_in_grid(values, "cell")
        fixed = {name: known[0] for name, known in self._grid.items() if len(known) == 1}
        if missing := [name for name in self._grid if name not in fixed | values]:
            raise ValueError(f"cell also needs a value of {', '.join(missing)}")
        return self._results[cell_label(fixed | values)]

    def _require_in_grid(self, values: Mapping[str, object], argument: str) -> None:
        for name, value in values.items():
            if name not in self._grid:
                raise ValueError(f"{argument} has {name!r}, but the grid has {list(self._grid)}")
            known, text = {label(one): one for one in self._grid[name]}, label(value)
            if text not in known:
                listed = label(self._grid[name])
                raise ValueError(f"{argument} has {name}={text}, but the grid has {listed:.200}")
            if difference(value, known[text]):
                raise ValueError(f"{argument} has {name}={text}, but the grid has another {text}")

    def _runs_in(self, cell: Cell) -> Mapping[Hashable, Simulation]:
        result = self._results[cell_label(cell)]
        return {"statistic": result} if isinstance(result, Simulation) else result

    def _runs(self) -> Iterator[tuple[Cell, Hashable, Simulation]]:
        for cell in cells_of(self._grid):
            for key, run in self._runs_in(cell).items():
                yield cell, key, run

    def to_frame(self) -> DataFrame:
        """A row for each cell and statistic: its draws, mean, standard deviation and quantiles."""
        return _frame([Row(cell, key, describe(run)) for cell, key, run in self._runs()])

    def rejections(
        self, alpha: float = 0.05, null: Mapping[str, object] | None = None
    ) -> DataFrame:
        """How often each test rejects in each cell: its size or its power.

        Parameters
        ----------
        alpha : float
            The level.
        null : dict, optional
            Without it the values are p-values, and those of `alpha` or less reject. With it they
            are statistics. They reject above the critical value of the cell that has these
            settings in place of their own, so every test has the same size.

        Returns
        -------
        pandas.DataFrame
            The grid's columns, ``statistic``, ``rate`` and ``standard_error``. With `null`, the
            error includes that of the simulated critical value.

        See Also
        --------
        covara.plot.power
        """
        return _frame(self._rejections(alpha, null))

    def _rejections(self, alpha: float, null: Mapping[str, object] | None) -> list[Row]:
        alpha = probability(alpha, "alpha")
        if null is None:
            self._require_pvalues()
        elif isinstance(null, Mapping):
            self._require_in_grid(null, "null")
        else:
            raise TypeError(f"null must be a dict such as {{'rho': 0}}, not {null!r:.60}")
        rows = []
        for cell, key, run in self._runs():
            reference = None if null is None else self._runs_in({**cell, **null})[key]
            rate, error = _rejection_rate(run, alpha, reference)
            rows.append(Row(cell, key, {"rate": rate, "standard_error": error}))
        return rows

    def _require_pvalues(self) -> None:
        seen: dict[Hashable, list[np.ndarray]] = {}
        for cell, key, run in self._runs():
            if run.draws and (run.cdf(-1e-6) > 0 or run.sf(1 + 1e-6) > 0):
                raise ValueError(
                    f"{key!r} leaves [0, 1] in the cell {cell_label(cell)}, so it is no p-value; "
                    "for statistics, name the settings of the null hypothesis in null="
                )
            seen.setdefault(key, []).append(run._identity.pilot)
        for key, pilots in seen.items():
            values = np.concatenate(pilots)
            if np.any(values == 1) and not np.any((values > 0) & (values < 1)):
                raise ValueError(
                    f"{key!r} is only ever 0 or 1, so it is no p-value; the rate of a decision is "
                    "its mean, in to_frame()"
                )

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Study):
            return NotImplemented
        return self._results == other._results

    def __repr__(self) -> str:
        shape = " × ".join(f"{len(values)} {name}" for name, values in self._grid.items())
        return f"<Study over {shape}: {self.draws:,} draws in each cell, seed {self.seed}>"


def _rejection_rate(run: Simulation, alpha: float, null: Simulation | None) -> tuple[float, float]:
    """The rate and its standard error: of p-values, or of statistics against their `null` run."""
    if not run.draws or (null is not None and not null.draws):
        return math.nan, math.nan
    rate = float(run.cdf(alpha) if null is None else run.sf(null.isf(alpha)))
    variance = rate * (1 - rate) / run.draws
    if null is not None and null is not run:
        # The critical value's true level misses alpha by about `miss`, which moves the rate.
        miss = math.sqrt(alpha * (1 - alpha) / null.draws)
        levels = np.clip([alpha - 2 * miss, alpha + 2 * miss], 1 / null.draws, 1 - 1 / null.draws)
        low, high = run.sf(null.isf(levels))
        variance += (miss * (high - low) / max(levels[1] - levels[0], miss)) ** 2
    return rate, math.sqrt(variance)


def _frame(rows: list[Row]) -> DataFrame:
    results: dict[str, list[object]] = {"statistic": [row.statistic for row in rows]}
    results |= {name: [row.numbers[name] for row in rows] for name in rows[0].numbers}
    columns = {}
    for name in rows[0].cell:
        values = (row.cell[name] for row in rows)
        columns[f"grid_{name}" if name in results else name] = np.fromiter(values, object)
    columns |= {name: np.fromiter(values, object) for name, values in results.items()}
    frame = to_frame(columns, None).infer_objects()
    # Among numbers or text, pandas turns a setting of None into NaN.
    for name, column in columns.items():
        if nones := [row for row, value in enumerate(column) if value is None]:
            frame[name] = frame[name].astype(object)
            frame.loc[nones, name] = column[nones]
    return frame


def study(
    source: Callable[..., Sources],
    grid: Mapping[str, Iterable[object]],
    draws: int | float,
    *,
    statistic: Statistic | None = None,
    rng: Rng = None,
    nan_policy: NanPolicy = "raise",
    executor: Workers = None,
    checkpoint: PathLike | None = None,
    name: str | None = None,
    progress: bool | None = None,
) -> Study:
    """Simulate statistics under every combination of some settings.

    A cell's draws depend on the seed and on its settings alone. Adding or reordering values leaves
    the other cells as they were.

    Parameters
    ----------
    source : callable
        ``source(**cell)`` returns what `simulate` is to draw.
    grid : dict
        A list of values for each argument of `source`.
    draws : int
        How many draws to make in each cell.
    statistic, rng, nan_policy, executor, checkpoint, name, progress
        As for `simulate`. All cells share the executor, one file and one bar.

    Returns
    -------
    Study

    See Also
    --------
    simulate, source, covara.plot.power

    Examples
    --------
    >>> import covara
    >>> def rows(n, shift):
    ...     return covara.Gaussian([shift, 0]).samples(n)
    >>> def pvalue(x):
    ...     return covara.mean_test(x).pvalue
    >>> table = covara.study(rows, {"n": [20], "shift": [0, 1]}, 10**4, statistic=pvalue, rng=0)
    >>> [f"{rate:.1f}" for rate in table.rejections(alpha=0.1)["rate"]]
    ['0.1', '1.0']
    """
    if not callable(source):
        raise TypeError(
            f"source must be a function from a cell's settings to a source, not {source!r:.60}"
        )
    settings, count = read_grid(grid), integer(draws, "draws", minimum=1, maximum=2**53)
    sources = {}
    for cell in cells_of(settings):
        text = cell_label(cell)
        try:
            sources[text] = source(**cell)
        except Exception as error:
            error.add_note(f"The source was called for the cell {text}.")
            raise
        check_source(sources[text], f"source({text})")
    record = drive(
        sources,
        (0, count),
        statistic=statistic,
        rng=rng,
        at=np.empty(0),
        nan_policy=nan_policy,
        executor=executor,
        checkpoint=checkpoint,
        name=name,
        progress=progress,
    )
    by_cell = itertools.groupby(record.entries, lambda entry: entry.identity.cell)
    results = {text: result_of(list(entries)) for text, entries in by_cell}
    return Study()._set(draws=count, seed=record.seed, _grid=settings, _results=results)
