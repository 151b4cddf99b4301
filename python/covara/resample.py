"""Sources of resampled rows, and of their moments, for `covara.simulate`.

Draw i depends only on the data, the seed and i. A source keeps its own copy of the rows.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from itertools import accumulate
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._immutable import Attributes, Immutable, cached_property
from ._inputs._arguments import EPS, FloatArray
from ._inputs._names import Names
from ._inputs._random import Rng, Size, request
from ._inputs._variables import Grouping, Variables
from ._samples import Data, Moments, NanPolicy, read, read_groups

__all__ = ["ResampledMoments", "Resamples", "bootstrap", "permutations", "sign_flips"]

_Scheme: TypeAlias = Literal["bootstrap", "permutations", "sign_flips"]


class Resamples(Immutable):
    """A source of resampled rows, as `bootstrap`, `permutations` and `sign_flips` return it.

    Attributes
    ----------
    n, p : int
        The rows of all groups together, and the variables.
    names : tuple or None
        The variables' names.
    groups : dict
        Each group's number of rows, by its label and in the order of a draw. Empty without `by`.
    omitted : int
        The rows that ``nan_policy="omit"`` dropped.
    """

    n: int
    p: int
    names: Names
    groups: dict[Hashable, int]
    omitted: int
    _scheme: _Scheme
    _rows: FloatArray
    _epsilon: float
    _enumerated: bool

    def __init__(self, scheme: _Scheme, samples: Sequence[Data], grouped: bool) -> None:
        if shape := samples[0].batch_shape:
            raise ValueError(f"x must be one data set, not a stack of shape {shape}; pass x[i]")
        rows = np.concatenate([sample.rows for sample in samples], dtype=np.float64)
        self._set(
            n=len(rows),
            p=samples[0].p,
            names=samples[0].names,
            groups={sample.key: sample.n for sample in samples if grouped},
            omitted=sum(sample.omitted for sample in samples),
            _scheme=scheme,
            _rows=rows,
            _epsilon=max(sample.epsilon for sample in samples),
            _enumerated=False,
        )

    @property
    def _sizes(self) -> list[int]:
        return list(self.groups.values()) or [self.n]

    @cached_property
    def _kernel(self) -> _core.resampling.Resampler:
        return _core.resampling.Resampler(self._rows, self._scheme, self._sizes, self._enumerated)

    def __getstate__(self) -> Attributes:
        state = vars(self).copy()
        state.pop("_kernel", None)
        return state

    @property
    def arrangements(self) -> int:
        """The number of equally likely draws."""
        sizes = self._sizes
        if self._scheme == "bootstrap":
            return math.prod(size**size for size in sizes)
        if self._scheme == "sign_flips":
            return 1 << self.n
        return math.prod(map(math.comb, accumulate(sizes), sizes))

    def enumerated(self) -> Resamples:
        """The source whose draw i is arrangement i, whatever the seed.

        Draw 0 is the data as given, and after `arrangements` draws they repeat. Simulating that
        many gives an exact permutation law.
        """
        if self._scheme == "bootstrap":
            raise ValueError("a bootstrap cannot be enumerated; draw from it at random")
        # The logarithm is quick where the count itself would have millions of digits.
        logarithm = math.lgamma(self.n + 1) - sum(math.lgamma(size + 1) for size in self._sizes)
        if logarithm > 50 or self.arrangements >= 2**64:
            raise ValueError(f"{self!r} has 2**64 arrangements or more; draw from it at random")
        source = object.__new__(Resamples)
        source._set(**self.__getstate__() | {"_enumerated": True})
        return source

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0
    ) -> FloatArray | tuple[FloatArray, ...]:
        """Draws of shape ``size + (n, p)``. With `by`, a tuple of such arrays, one per group."""
        rows = self._kernel.rows(request(size, rng, start, (self.n, self.p)), None)
        if not self.groups:
            return rows
        return tuple(np.split(rows, np.cumsum(self._sizes[:-1], dtype=int), axis=-2))

    def moments(self) -> ResampledMoments:
        """The source of the same draws' `Moments`, which is many times faster than their rows."""
        return ResampledMoments(self)

    def __repr__(self) -> str:
        groups = f", groups={len(self.groups)}" if self.groups else ""
        return f"{self._scheme}(n={self.n}, p={self.p}{groups}){'.enumerated()' * self._enumerated}"


class ResampledMoments(Immutable):
    """A source of the `Moments` of resampled rows, as `Resamples.moments` returns it."""

    _source: Resamples

    def __init__(self, source: Resamples) -> None:
        rows = source._rows
        # This refuses a variance beyond the range of float64.
        Moments.from_data(np.vstack([rows, -rows]) if source._scheme == "sign_flips" else rows)
        self._set(_source=source)

    def rvs(
        self, size: Size = None, *, rng: Rng = None, start: int = 0
    ) -> Moments | tuple[Moments, ...]:
        """A stack of moments with batch shape `size`. With `by`, a tuple of one per group."""
        source = self._source
        p, sizes = source.p, source._sizes
        packed = source._kernel.moments(request(size, rng, start, (len(sizes), p + 2, p)))
        groups = tuple(
            Moments._of(n, packed[..., group, 0, :], packed[..., group, 2:, :], source.names)._set(
                _remainder=packed[..., group, 1, :], _epsilons=(source._epsilon, EPS)
            )
            for group, n in enumerate(sizes)
        )
        return groups if source.groups else groups[0]

    def __repr__(self) -> str:
        return f"{self._source!r}.moments()"


def bootstrap(
    x: ArrayLike,
    by: Grouping = None,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> Resamples:
    """Draw the rows of `x` with replacement (Efron, 1979).

    Parameters
    ----------
    x : array_like of shape (n, p), or frame
    by : column names or positions, or an array of labels, optional
        Each group then draws from its own rows, and a draw is a tuple with one item per group.
    columns : names or positions, optional
        The variables to use. By default, all.
    nan_policy : {"raise", "omit"}
        Whether rows with a missing value are refused, or dropped and counted.

    Returns
    -------
    Resamples

    See Also
    --------
    permutations, sign_flips, covara.simulate

    Examples
    --------
    >>> bootstrap([[1, 2], [3, 5], [8, 4]]).moments().rvs(100, rng=0).cov.shape
    (100, 2, 2)
    """
    groups = read_groups([x], by, nan_policy, columns, ["x"])
    return Resamples("bootstrap", groups, grouped=by is not None)


def permutations(
    x: ArrayLike,
    by: ArrayLike | Variables,
    *,
    columns: Variables | None = None,
    nan_policy: NanPolicy = "raise",
) -> Resamples:
    """Deal the rows of `x` out afresh to groups of the sizes that `by` gives.

    A draw is a tuple with one item per group. The arguments are those of `bootstrap`.

    Returns
    -------
    Resamples

    Examples
    --------
    >>> source = permutations([1, 2, 3], by=["a", "b", "b"]).enumerated()
    >>> source.rvs(source.arrangements)[0].ravel()
    array([1., 2., 3.])
    """
    groups = [] if by is None else read_groups([x], by, nan_policy, columns)
    if len(groups) < 2:
        raise ValueError("by must give at least two groups, whose rows are then exchanged")
    return Resamples("permutations", groups, grouped=True)


def sign_flips(
    x: ArrayLike, *, columns: Variables | None = None, nan_policy: NanPolicy = "raise"
) -> Resamples:
    """Multiply each row of `x` by 1 or -1, as for rows that are symmetric about zero.

    The arguments are those of `bootstrap`.

    Returns
    -------
    Resamples

    Examples
    --------
    >>> sign_flips([1, 3]).enumerated().moments().rvs(4).mean.ravel()
    array([ 2.,  1., -1., -2.])
    """
    return Resamples("sign_flips", [read(x, "x", nan_policy, columns)], grouped=False)
