"""Stacks of null laws, which differ in their degrees of freedom."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Generic, Protocol, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._immutable import read_only
from .._inputs._arguments import FloatArray, RealArray, at_index, integer, real_array, refuse_first
from .._inputs._parameters import batch_shape
from .._inputs._random import Request, spawn_seeds

#: One number of degrees of freedom, or one for each law of a stack.
Degrees: TypeAlias = int | NDArray[np.int64]


def read_degrees(value: ArrayLike, name: str) -> Degrees:
    """`value` as a positive int, or as an array of them."""
    if not isinstance(value, (list, tuple, range)) and getattr(value, "ndim", 0) == 0:
        return integer(value, name, minimum=1)
    array = real_array(value, name)
    whole = (array >= 1) & (array < 2.0**63) & (array == np.floor(array))
    refuse_first(~whole, f"{name} must hold whole numbers from 1 on, but is", array)
    return array.astype(np.int64)


class _Drawn(Protocol):
    def rvs(self, size: int, *, rng: int, start: int) -> FloatArray: ...


Law = TypeVar("Law", bound=_Drawn)


class LawStack(Generic[Law]):
    """The distinct laws of a stack, and which of them stands at each place."""

    def __init__(self, make: Callable[..., Law], parameters: Mapping[str, object]) -> None:
        arrays = {name: x for name, x in parameters.items() if isinstance(x, np.ndarray)}
        # Box's M has a last axis, of groups, that belongs to one law.
        rows = {name: x if name == "dfs" else x[..., None] for name, x in arrays.items()}
        self.shape = batch_shape(**{name: x.shape[:-1] for name, x in rows.items()})
        table = np.concatenate(
            [np.broadcast_to(x, (*self.shape, x.shape[-1])) for x in rows.values()], axis=-1
        ).reshape(math.prod(self.shape), sum(x.shape[-1] for x in rows.values()))
        distinct, firsts, numbers = np.unique(table, return_index=True, return_inverse=True, axis=0)
        self.numbers = numbers.reshape(self.shape)
        self.laws: list[Law] = []
        for row, first in zip(distinct.tolist(), firsts, strict=True):
            own = {"dfs": row} if "dfs" in rows else dict(zip(rows, row, strict=True))
            try:
                self.laws.append(make(**{**parameters, **own}))
            except ValueError as error:
                index = tuple(map(int, np.unravel_index(first, self.shape)))
                raise ValueError(f"the law{at_index(index)}: {error}") from None

    def places(self, shape: tuple[int, ...]) -> Iterator[tuple[Law, NDArray[np.intp]]]:
        """Each law, and its flat positions when the stack is broadcast to `shape`."""
        numbers = np.broadcast_to(self.numbers, shape).ravel()
        ends = np.bincount(numbers, minlength=len(self.laws)).cumsum()
        return zip(self.laws, np.split(np.argsort(numbers, kind="stable"), ends), strict=False)

    def each(self, attribute: str) -> FloatArray:
        """That number of every law."""
        distinct = np.array([getattr(law, attribute) for law in self.laws], float)
        return read_only(distinct[self.numbers])

    def evaluate(self, method: str, x: RealArray) -> FloatArray:
        """That method of each law, at its own points."""
        shape = batch_shape(**{"the law": self.shape, "the points": x.shape})
        points, result = np.broadcast_to(x, shape).ravel(), np.empty(math.prod(shape))
        for law, places in self.places(shape):
            result[places] = getattr(law, method)(points[places])
        return result.reshape(shape)

    def draw(self, wanted: Request, each: tuple[int, ...], out: FloatArray | None) -> FloatArray:
        """Independent draws of shape `each` from every law. Equal laws share out one stream."""
        count = math.prod(wanted.shape[: len(wanted.shape) - len(self.shape) - len(each)])
        draws = np.empty((count, self.numbers.size, *each))
        seeds = spawn_seeds(wanted.seed, len(self.laws))
        for (law, places), seed in zip(self.places(self.shape), seeds, strict=True):
            own = law.rvs(count * len(places), rng=seed, start=wanted.start * len(places))
            draws[:, places] = own.reshape(count, len(places), *each)
        return written(draws.reshape(wanted.shape), out)


def written(draws: FloatArray, out: FloatArray | None) -> FloatArray:
    """The `draws`, in `out` if there is one."""
    if out is None:
        return draws
    if not isinstance(out, np.ndarray) or out.shape != draws.shape or out.dtype != float:
        raise ValueError(f"out must be a float64 array of shape {draws.shape}")
    out[...] = draws
    return out
