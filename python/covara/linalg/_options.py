"""The keywords that the functions share, and the forms of their results."""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from .._inputs._arguments import FloatArray, RealArray, choice, real_array, real_number
from .._inputs._frames import as_frame, index_names
from .._inputs._names import order_by_name
from .._inputs._points import named_matrices, read_points
from .._inputs._variables import Variables, positions

OnError: TypeAlias = Literal["raise", "nan"]
Out: TypeAlias = FloatArray | None


def gives_nan(on_error: OnError) -> bool:
    """Whether a bad item of a stack gets NaN, and is not refused."""
    return choice(on_error, "on_error", ("raise", "nan")) == "nan"


def settings(on_error: OnError, rtol: float | None = None) -> tuple[bool, float | None]:
    """Whether bad matrices give NaN, and the tolerance."""
    return gives_nan(on_error), None if rtol is None else real_number(rtol, "rtol")


def with_block(cov: ArrayLike, selection: Variables, argument: str) -> tuple[RealArray, list[int]]:
    """The matrices, and the chosen positions. A frame's columns give the names."""
    matrices, names = named_matrices(cov, "cov")
    if matrices.ndim < 2 or matrices.shape[-2] != matrices.shape[-1]:
        return matrices, []  # The kernel names the fault in the shape.
    return matrices, positions(selection, matrices.shape[-1], argument, names)


def matched(
    a: ArrayLike, b: ArrayLike, arguments: tuple[str, str] = ("a", "b")
) -> tuple[RealArray, RealArray]:
    """Two stacks of matrices. If both have names, `b` is put in the order of `a`."""
    matrices, names = named_matrices(a, arguments[0])
    return matrices, named_matrices(b, arguments[1], names)[0]


def with_sides(
    matrix: ArrayLike, sides: ArrayLike, arguments: tuple[str, str], *, by_rows: bool = False
) -> tuple[RealArray, RealArray]:
    """The matrices, and points in the order of a frame's columns; or a matrix's rows, `by_rows`."""
    first, second = arguments
    matrices, names = named_matrices(matrix, first)
    if names is None:
        return matrices, real_array(sides, second)
    if not by_rows:
        return matrices, read_points(sides, matrices.shape[-1], names, second, finite=False)
    order = order_by_name(index_names(as_frame(sides, second), names), names, second)
    values = real_array(sides, second)
    return matrices, values if order is None else values[order]


def per_matrix(values: FloatArray, out: Out) -> FloatArray:
    """One number per matrix: as in NumPy, a scalar when there is no stack."""
    return values[()] if out is None else values


def per_matrix_as(
    dtype: DTypeLike, values: FloatArray, nan: bool, out: NDArray[np.generic] | None
) -> RealArray:
    """As `per_matrix`, converted to `dtype` unless it must be able to hold NaN."""
    converted = values if nan else values.astype(dtype)
    if out is None:
        return converted[()]
    if not isinstance(out, np.ndarray) or out.shape != values.shape:
        raise ValueError(f"out must be a NumPy array of shape {values.shape}")
    np.copyto(out, converted, casting="same_kind")
    return out
