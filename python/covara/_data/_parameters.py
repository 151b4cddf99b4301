"""What a sample's moments and a law's parameters share: a centre, a matrix and names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from .._arguments import FloatArray, RealArray
from ._names import Names, checked_names
from ._points import point_names, read_matrix, read_points


def read_parameters(
    vector: tuple[Any, str], matrix: tuple[Any, str], names: Iterable[Hashable] | None
) -> tuple[FloatArray | None, RealArray | None, Names]:
    """A copy of a centre, a matrix of spread, and their names. Each comes with its argument's."""
    (center, center_name), (spread, spread_name) = vector, matrix
    labels = checked_names(names) or point_names(center, center_name)
    p = None if labels is None else len(labels)
    if spread is not None:
        spread, labels = read_matrix(spread, labels, spread_name)
        p = spread.shape[-1]
    if center is not None:
        center = np.array(read_points(center, p, labels, center_name, scalar=True), np.float64)
        if center.shape[-1] == 0:
            raise ValueError(f"{center_name} must have at least one variable")
    return center, spread, labels


def batch_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that these arguments' batch shapes broadcast to."""
    distinct = set(shapes.values()) - {()}
    if len(distinct) < 2:
        return next(iter(distinct), ())
    try:
        return np.broadcast_shapes(*shapes.values())
    except ValueError:
        listed = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
        raise ValueError(f"the batch axes of {listed} do not broadcast together") from None


def default_rtol(p: int, single: bool) -> float:
    """The `rtol` of `covara.linalg` for a matrix that came in single or in double precision."""
    return 4 * p * 2.0**-23 if single else 16 * p * 2.0**-52


def symmetric_copy(matrices: RealArray) -> FloatArray:
    """The float64 average of matrices and their transposes, which is exact if they are equal."""
    copy = np.array(matrices, dtype=np.float64, order="C")
    copy += (copy.mT - copy) / 2
    return np.where(np.tri(copy.shape[-1], dtype=bool), copy, copy.mT)


def require_in_range(result: str, *arrays: FloatArray) -> None:
    """Refuses a result that has overflowed."""
    if not all(np.isfinite(array).all() for array in arrays):
        raise ValueError(f"{result} is beyond the range of float64; rescale the variables")


def outer(vectors: FloatArray) -> FloatArray:
    """v vᵀ for each vector."""
    return vectors[..., :, None] * vectors[..., None, :]


def describe(p: int, names: Names, batch: tuple[int, ...]) -> str:
    """The part of a ``repr`` that says which variables there are."""
    variables = f"p={p}" if names is None or p > 8 else f"names={list(names)}"
    return variables + (f", batch_shape={batch}" if batch else "")
