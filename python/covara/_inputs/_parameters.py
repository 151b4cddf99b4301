"""What a sample's moments and a law's parameters share: a center, a matrix and names."""

from __future__ import annotations

from collections.abc import Hashable, Iterable

import numpy as np

from .. import _core
from ._arguments import FloatArray, RealArray
from ._frames import as_frame, own_index_names
from ._names import Names, checked_names
from ._points import point_names, read_matrix, read_points

default_rtol, symmetric_copy = _core.data.default_rtol, _core.data.symmetric_copy


def read_parameters(
    center: object,
    center_name: str,
    spread: object,
    spread_name: str,
    names: Iterable[Hashable] | None,
) -> tuple[FloatArray | None, RealArray | None, Names]:
    """A copy of a center, a matrix of spread, and their names. Each comes with its argument's."""
    labels = checked_names(names) or _center_names(center, center_name, spread)
    point, matrix, p = None, None, None if labels is None else len(labels)
    if spread is not None:
        matrix, labels = read_matrix(spread, labels, spread_name)
        p = matrix.shape[-1]
    if center is not None:
        point = read_points(center, p, labels, center_name, scalar=True).astype(np.float64)
        if not point.shape[-1]:
            raise ValueError(f"{center_name} must have at least one variable")
    return point, matrix, labels


def _center_names(center: object, argument: str, spread: object) -> Names:
    """The names of a center. A matrix with names decides whether its integer labels count."""
    if center is None or isinstance(center, np.ndarray):
        return None
    if matrix := as_frame(spread, argument):
        return point_names(center, argument, matrix.names)
    frame = as_frame(center, argument)
    return own_index_names(frame) if frame and frame.is_series else point_names(center, argument)


def batch_shape(**shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that these arguments' batch shapes broadcast to."""
    batch: tuple[int, ...] = ()
    for shape in shapes.values():
        if shape and shape != batch:
            try:
                batch = np.broadcast_shapes(batch, shape) if batch else shape
            except ValueError:
                listed = " and ".join(f"{name} {shape}" for name, shape in shapes.items())
                raise ValueError(f"the batch axes of {listed} do not broadcast together") from None
    return batch


def require_in_range(result: str, *arrays: FloatArray) -> None:
    """Refuses a result that has overflowed."""
    if not all(map(_core.data.is_finite, arrays)):
        raise ValueError(f"{result} is beyond the range of float64; rescale the variables")


def outer(vectors: FloatArray) -> FloatArray:
    """v vᵀ for each vector."""
    return vectors[..., :, None] * vectors[..., None, :]


def describe(p: int, names: Names, batch: tuple[int, ...]) -> str:
    """The part of a ``repr`` that says which variables there are."""
    variables = f"p={p}" if names is None or p > 8 else f"names={list(names)}"
    return variables + (f", batch_shape={batch}" if batch else "")
