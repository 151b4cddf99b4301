"""A statistic of a source, as a function of independent standard normal scores."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from .. import _core
from .._immutable import read_only
from .._inputs._arguments import FloatArray
from .._samples import Moments
from ..distributions._gaussian import Gaussian
from ..distributions._gaussian_results import SampleMoments
from ..distributions._geometry import Geometry
from ..distributions._student import StudentT
from ..distributions._vector import RowMoments, Samples, VectorLaw
from ..distributions._wishart import InverseWishart, Wishart
from ._jobs import Statistic, check_statistic, read_result
from ._sources import Source

#: The χ tables reach this score on either side.
FARTHEST_SCORE = 30
_SPACING = 1 / 8
#: The limit on a draw's scores. The least number of chains then takes about 200 MB.
_MOST_SCORES = 100_000
_BATCH_NUMBERS = 1 << 18


class Part(NamedTuple):
    """One array of one law, as the core takes it: a matrix, or with a `center`, rows."""

    factor: FloatArray
    rank: int
    diagonal: list[FloatArray]
    inverse: bool = False
    rows: int = 0
    center: FloatArray | None = None
    mixing: FloatArray | None = None


class _Array(NamedTuple):
    """An array of a draw: its shape, and a part for each law of the stack."""

    shape: tuple[int, ...]
    parts: list[Part]


class _Argument(NamedTuple):
    """One source's arrays, and how they make the statistic's argument."""

    arrays: list[_Array]
    wrap: Callable[..., object] = lambda array: array


@functools.lru_cache(256)
def _log_chi(df: float) -> FloatArray:
    """The logarithm of the χ quantile at evenly spaced normal scores."""
    z = np.arange(-FARTHEST_SCORE - _SPACING, FARTHEST_SCORE + 1.5 * _SPACING, _SPACING)
    shape, special = df / 2, scipy.special
    if shape > 1e4:
        # SciPy's inverse loses digits at huge shapes, where Cornish and Fisher's series is exact.
        terms = z**0, z, (z**2 - 1) / 3, (z**3 - 7 * z) / 36, (16 - 7 * z**2 - 3 * z**4) / 810
        logs = np.log(sum(term * shape ** (-k / 2) for k, term in enumerate(terms)) * shape)
    else:
        lower, upper = special.ndtr(z[z < 0]), special.ndtr(-z[z >= 0])
        gamma = np.append(special.gammaincinv(shape, lower), special.gammainccinv(shape, upper))
        # The leading term of the lower tail takes over before the quantile underflows.
        logs = (special.log_ndtr(z) + math.lgamma(shape + 1)) / shape
        np.log(gamma, out=logs, where=gamma > 1e-30)
    return read_only((logs + math.log(2)) / 2)  # type: ignore[no-any-return]


def _each_law(batch: tuple[int, ...], *stacks: tuple[ArrayLike, int]) -> Iterator[list[Any]]:
    """For each law of a stack, its item of each array. An item has the given number of axes."""
    whole = [np.broadcast_to(x, batch + np.shape(x)[np.ndim(x) - axes :]) for x, axes in stacks]
    return ([np.array(x[index], order="C")[()] for x in whole] for index in np.ndindex(batch))


def _require_size(scores: int) -> None:
    if scores > _MOST_SCORES:
        raise ValueError(
            f"a draw of source takes about {scores:,} random numbers, and simulate_tail allows "
            f"{_MOST_SCORES:,}; for Gaussian data, moments(n) takes as few for any n"
        )


def _matrices(
    batch: tuple[int, ...],
    dfs: ArrayLike,
    factors: FloatArray,
    geometry: Geometry,
    inverse: bool = False,
) -> _Array:
    p, parts = factors.shape[-1], []
    _require_size(math.prod(batch) * p * (p + 1) // 2)
    for df, factor, rank in _each_law(batch, (dfs, 0), (factors, 2), (geometry.rank, 0)):
        diagonal = [_log_chi(df - j) for j in range(min(int(rank), math.ceil(df)))]
        parts.append(Part(factor, int(rank), diagonal, inverse))
    return _Array((*batch, p, p), parts)


def _rows(
    batch: tuple[int, ...], dfs: ArrayLike, factors: FloatArray, geometry: Geometry, *rows: int
) -> _Array:
    """t vectors, which are Gaussian for infinite `dfs`. One vector has no number of `rows`."""
    n, parts = math.prod(rows), []
    _require_size(math.prod(batch) * n * geometry.p)
    stacks = (dfs, 0), (geometry.center, 1), (factors, 2), (geometry.rank, 0)
    for df, center, factor, rank in _each_law(batch, *stacks):
        diagonal = [_log_chi(n - 1.0 - j) for j in range(min(int(rank), n - 1))]
        mixing = None if df == math.inf else _log_chi(df) - math.log(df) / 2
        parts.append(Part(factor, int(rank), diagonal, rows=n, center=center, mixing=mixing))
    return _Array((*batch, *rows, geometry.p), parts)


def _vectors(law: VectorLaw, *rows: int) -> _Argument:
    dfs, geometry = law.df if isinstance(law, StudentT) else math.inf, law._geometry
    return _Argument([_rows(law.batch_shape, dfs, geometry.factor, geometry, *rows)])


def _moments(source: SampleMoments) -> _Argument:
    geometry, (of_mean, of_cov, dfs) = source._geometry, source._parts
    arrays = [
        _rows(geometry.batch_shape, math.inf, of_mean, geometry),
        _matrices(geometry.batch_shape, dfs, of_cov, geometry),
    ]
    return _Argument(arrays, lambda mean, cov: Moments._of(source.n, mean, cov, geometry.names))


def _argument(source: Any) -> _Argument:
    # A subclass with its own rvs has another law.
    draw = getattr(type(source), "rvs", None)
    if isinstance(source, Wishart | InverseWishart) and draw is Wishart.rvs:
        batch, geometry = source.batch_shape, source._geometry
        return _Argument([_matrices(batch, source.df, geometry.factor, geometry, source._INVERSE)])
    if isinstance(source, Gaussian | StudentT) and draw is VectorLaw.rvs:
        return _vectors(source)
    if draw is Samples.rvs and isinstance(source.law, Gaussian | StudentT):
        return _vectors(source.law, source.n)
    if draw is SampleMoments.rvs:
        return _moments(source)
    if draw is RowMoments.rvs:
        rows, names = _argument(source.samples), source.samples.law.names
        return _Argument(rows.arrays, lambda x: Moments.from_data(x)._mapped(names=names))
    raise TypeError(
        "source must be a Wishart, InverseWishart, Gaussian or StudentT law, its samples(n) or "
        f"moments(n), or a tuple of them, not {source!r:.60}; covara.simulate takes any source"
    )


class ScoredStatistic:
    """Evaluates a statistic on the draws that the core makes from scores, and counts them."""

    def __init__(self, sources: tuple[Source, ...], statistic: Statistic | None) -> None:
        self._arguments = [_argument(source) for source in sources]
        arrays = [array for argument in self._arguments for array in argument.arrays]
        numbers = sum(math.prod(array.shape) for array in arrays)
        if not all(array.parts for array in arrays):
            raise ValueError("source is an empty stack of laws")
        check_statistic(statistic, numbers == 1)
        self._statistic = (lambda draws: draws) if statistic is None else statistic
        parts = [part for array in arrays for part in array.parts]
        self.chart = _core.tail.Chart(parts, _SPACING)
        #: Marks the scores of which only the direction counts, so that they must not all be 0.
        self.is_frame = np.concatenate(
            [
                np.arange(size) >= size - part.rows * len(part.diagonal)
                for part, size in zip(parts, self.chart.dimensions(), strict=True)
            ]
        )
        self.dimension = len(self.is_frame)
        _require_size(self.dimension // 2)
        self._batch = max(_BATCH_NUMBERS // max(numbers, self.dimension) // 16, 1) * 16
        self.evaluations = 0

    def batches(self, count: int) -> list[range]:
        """`count` draws, cut into batches that stay in the cache."""
        firsts = range(0, count, self._batch)
        return [range(first, min(first + self._batch, count)) for first in firsts]

    def of_draws(self, draws: list[FloatArray]) -> FloatArray:
        """The values on a batch, given as the core's array for each part."""
        size, remaining = len(draws[0]), iter(draws)

        def joined(array: _Array) -> FloatArray:
            pieces = [next(remaining) for _ in array.parts]
            return (np.hstack(pieces) if pieces[1:] else pieces[0]).reshape(size, *array.shape)

        self.evaluations += size
        result = self._statistic(*(one.wrap(*map(joined, one.arrays)) for one in self._arguments))
        values, *others = read_result(result, size).values()
        if others:
            raise ValueError(
                f"statistic must return one number per draw, not {len(others) + 1}; the chains "
                "follow one statistic, so call simulate_tail for each"
            )
        return values

    def at(self, points: FloatArray) -> FloatArray:
        """The values at rows of scores."""
        return self.of_draws(self.chart.draws(np.ascontiguousarray(points)))
