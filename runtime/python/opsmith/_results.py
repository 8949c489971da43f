"""The class of an op's result, when it has several returns."""

from collections import namedtuple
from typing import Any, cast


def named_tuple(name: str, fields: list[str], module: str) -> type[tuple[Any, ...]]:
    """A `namedtuple` that also takes fields with a leading underscore.

    A field named like one of the class's own attributes, such as `_make`, is read by position.
    """
    cls = cast(Any, namedtuple(name, fields, rename=True, module=module))
    for position, field in enumerate(fields):
        is_placeholder = field in cls._fields
        if field.startswith("_") and (is_placeholder or not hasattr(cls, field)):
            setattr(cls, field, _field(position))
    if cls._fields != tuple(fields):
        cls._fields = tuple(fields)
        cls.__repr__ = _represent
    return cast(type[tuple[Any, ...]], cls)


def _field(position: int) -> property:
    # `torch.compile` cannot trace an `itemgetter` here.
    return property(lambda result: result[position])


def _represent(result: Any) -> str:
    items = ", ".join(f"{field}={value!r}" for field, value in result._asdict().items())
    return f"{type(result).__name__}({items})"
