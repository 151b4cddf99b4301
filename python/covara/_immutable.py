"""The base of objects that never change."""

import functools
from typing import TYPE_CHECKING, Any, NoReturn, Self, TypeAlias, TypeVar

from numpy import ndarray

_Value = TypeVar("_Value")
#: Values by the names of their attributes.
Attributes: TypeAlias = dict[str, Any]


def read_only(value: _Value) -> _Value:
    """`value`, locked against writing if it is an array. The array must not be a user's own."""
    if isinstance(value, ndarray):
        value.setflags(write=False)
    return value


if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """Without Python 3.11's lock, which makes threads wait for each other's objects."""

        def __get__(self, instance, owner=None):
            if instance is None:
                return self
            value = instance.__dict__[self.attrname] = self.func(instance)
            return value


class Immutable:
    """Sets its attributes once, through `_set`. `cached_property` still works."""

    def _set(self, **attributes: object) -> Self:
        for value in attributes.values():
            if type(value) is ndarray:
                value.setflags(write=False)
        vars(self).update(attributes)
        return self

    def __setstate__(self, state: Attributes) -> None:
        self._set(**state)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name}")
