"""A call without its operands, which are its arrays, NumPy scalars, ints and floats.

The native tape finds the same operands, in the same order.
"""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple

import numpy as np

from opsmith._native import Lazy

Kwargs = dict[str, Any] | None


class _Hole:
    pass


_HOLE = _Hole()
_OPERAND_TYPES = frozenset({np.ndarray, int, float, _Hole})


class Call(NamedTuple):
    function: Callable[..., Any]
    args: tuple[Any, ...]
    kwargs: dict[str, Any]

    def filled(self, operands: Iterable[Any]) -> "Call":
        rest = iter(operands)
        return self._changed(lambda _: next(rest))

    def make(self, operands: Iterable[Any]) -> Any:
        function, args, kwargs = self.filled(operands)
        return function(*args, **kwargs)

    def key(self) -> Hashable:
        """It holds while the call is kept."""
        return id(self.function), _key(self.args), _key(tuple(self.kwargs.items()))

    def _changed(self, change: Callable[[Any], Any]) -> "Call":
        args = _map_operands(self.args, change)
        kwargs = {name: _map_operands(value, change) for name, value in self.kwargs.items()}
        return Call(self.function, args, kwargs)


def split(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: Kwargs
) -> tuple[Call, list[Any]]:
    operands: list[Any] = []

    def remove(operand: Any) -> _Hole:
        operands.append(operand)
        return _HOLE

    return Call(function, args, kwargs or {})._changed(remove), operands


def _key(value: Any) -> Any:
    cls = type(value)
    if cls is slice:
        return cls, *map(_key, (value.start, value.stop, value.step))
    return (cls, *map(_key, value)) if cls is tuple or cls is list else (cls, value)


def _map_operands(value: Any, change: Callable[[Any], Any]) -> Any:
    cls = type(value)
    if cls in _OPERAND_TYPES or issubclass(cls, (Lazy, np.generic)):
        return change(value)
    if issubclass(cls, tuple):
        return tuple([_map_operands(item, change) for item in value])
    if issubclass(cls, list):
        return [_map_operands(item, change) for item in value]
    if cls is slice:
        return slice(*_map_operands((value.start, value.stop, value.step), change))
    return value
