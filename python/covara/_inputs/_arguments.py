"""The checks that turn users' arguments into what the core takes."""

from __future__ import annotations

import numbers
import sys
from collections.abc import Collection, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import _core

FloatArray: TypeAlias = NDArray[np.float64]
RealArray: TypeAlias = NDArray[Any]

#: The relative rounding error of float64.
EPS = 2.0**-52
_COARSER = {"f": 2.0**-23, "e": 2.0**-10}

# The core converts these as it reads, so they need no copy.
_READ_IN_PLACE = frozenset("dfe?bhilqBHILQ")
# Each of these can be turned into a float, but is no real number.
_NOT_REAL = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)


def real_array(value: object, name: str) -> RealArray:
    """`value` as an array that the core can read, without a copy where possible.

    Complex numbers, text and masked entries are refused. Finiteness is not checked.
    """
    if type(value) is np.ndarray and value.dtype.char in _READ_IN_PLACE:
        return value
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**63):
        return np.asarray(value)
    if _has_masked_entries(value):
        raise ValueError(f"{name} has masked entries; fill them or drop them first")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers: {error}") from None
    if array.dtype.char in _READ_IN_PLACE:
        return array
    if array.dtype.kind == "f":
        return array.astype(np.float64)
    if array.dtype.kind == "O":
        for entry in array.flat:
            if isinstance(entry, _NOT_REAL) or not hasattr(entry, "__float__"):
                raise TypeError(f"{name} must hold real numbers, but holds {entry!r:.60}")
        try:
            return array.astype(np.float64)
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(f"{name} must hold real numbers: {error}") from None
    kinds = {"c": "complex numbers", "U": "text", "S": "text", "T": "text"}
    raise TypeError(
        f"{name} must hold real numbers, not {kinds.get(array.dtype.kind, array.dtype)}"
    )


def _has_masked_entries(value: object) -> bool:
    # np.asarray drops the masks of masked arrays, also of those inside a list.
    if isinstance(value, (list, tuple)):
        return any(
            _has_masked_entries(item) for item in value if not isinstance(item, (float, int))
        )
    return isinstance(value, np.ndarray) and bool(np.any(getattr(value, "_mask", False)))


def epsilon_of(values: RealArray) -> float:
    """The relative rounding error that `values` came with."""
    return _COARSER.get(values.dtype.char, EPS)


def float_array(value: object, name: str) -> FloatArray:
    """`value` as a native float64 array. It may share memory with `value`."""
    return np.asarray(real_array(value, name), dtype=np.float64)


def finite_array(value: object, name: str) -> FloatArray:
    """As `float_array`, and refuses NaN and infinity by position."""
    array = float_array(value, name)
    if not _core.data.is_finite(array):
        refuse_first(~np.isfinite(array), f"{name} must be finite, but is", array)
    return array


def any_of(mask: NDArray[np.bool_ | np.intp] | np.bool_) -> bool:
    """``mask.any()``, which costs as much for one NumPy boolean as a small kernel does."""
    return bool(np.count_nonzero(mask) if mask.ndim else mask)


def first_index(mask: ArrayLike) -> tuple[int, ...]:
    """The index of the first true entry."""
    return tuple(int(i) for i in np.unravel_index(np.argmax(mask), np.shape(mask)))


def at_index(index: Sequence[int]) -> str:
    """The words that place an error in a stack; none for a thing that stands alone."""
    return f" at index {index[0] if len(index) == 1 else tuple(index)}" if index else ""


def at_first(mask: ArrayLike) -> str:
    """As `at_index`, for the first true entry."""
    return at_index(first_index(mask))


def refuse_first(wrong: NDArray[np.bool_], message: str, values: ArrayLike, spec: str = "") -> None:
    """If any of `values` is `wrong`, ends the `message` with the first, and raises it."""
    if any_of(wrong):
        value = np.broadcast_to(values, wrong.shape)[first_index(wrong)]
        raise ValueError(f"{message} {value:{spec}}{at_first(wrong)}")


def integer(value: object, name: str, *, minimum: int = 0, maximum: int = 2**63 - 1) -> int:
    """`value` as an int within bounds. Whole floats, such as ``1e6``, are accepted."""
    whole = value if type(value) is int else _whole_number(value, name)
    if whole < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {whole}")
    if whole > maximum:
        raise ValueError(f"{name} must be at most {maximum}, not {whole}")
    return whole


def _whole_number(value: object, name: str) -> int:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise TypeError(f"{name} must be an integer, not {value!r:.60}")
    if not isinstance(value, numbers.Integral) and not float(value).is_integer():
        raise ValueError(f"{name} must be a whole number, not {value}")
    return int(value)  # type: ignore[call-overload,no-any-return]


def real_number(value: object, name: str) -> float:
    """`value` as one finite float."""
    if isinstance(value, (float, int)) and abs(value) <= sys.float_info.max:
        return float(value)
    array = finite_array(value, name)
    if array.ndim:
        raise TypeError(f"{name} must be one number, not an array of shape {array.shape}")
    return float(array)


def probability(value: object, name: str) -> float:
    """`value` as a number strictly between 0 and 1."""
    number = real_number(value, name)
    if not 0 < number < 1:
        raise ValueError(f"{name} must be between 0 and 1, not {number}")
    return number


def choice(value: object, name: str, options: Collection[str]) -> str:
    """The one of the lower-case `options` that `value` spells, in any letter case."""
    if isinstance(value, str) and (option := value.lower()) in options:
        return option
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
