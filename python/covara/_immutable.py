"""The base of objects that never change."""

from typing import Any, NoReturn, TypeVar

import numpy as np

_Value = TypeVar("_Value")


def read_only(value: _Value) -> _Value:
    """`value`, locked against writing if it is an array. The array must not be a user's own."""
    if isinstance(value, np.ndarray):
        value.flags.writeable = False
    return value


class Immutable:
    """Sets its attributes once, through `_set`. `functools.cached_property` still works."""

    def _set(self, **attributes: Any) -> None:
        vars(self).update({name: read_only(value) for name, value in attributes.items()})

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._set(**state)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name}")
