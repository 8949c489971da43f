"""The kinds of value that the interpreter holds, besides tensors and ordinary objects."""

import enum
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from types import (
    EllipsisType,
    GenericAlias,
    MappingProxyType,
    MethodType,
    NoneType,
    NotImplementedType,
    SimpleNamespace,
    UnionType,
)
from typing import Any, NamedTuple, NoReturn

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Tensor

MAPPINGS = (dict, OrderedDict, defaultdict, Counter)
CONTAINERS = frozenset({list, set, deque, *MAPPINGS})
"""The mutable ones."""
VIEWS: frozenset[type] = frozenset(
    type(view)
    for it in (dict[str, int](), OrderedDict[str, int]())
    for view in (it.keys(), it.values(), it.items())
) | {MappingProxyType}
_BY_VALUE = frozenset({bool, int, float, complex, str, bytes, range})
_SINGLETONS = frozenset({NoneType, EllipsisType, NotImplementedType, GenericAlias, UnionType})
_IS_IMMUTABLE, _IS_ON_HEAP = 1 << 8, 1 << 9


class Mark(enum.Enum):
    UNBOUND = "a variable or attribute that has no value"
    UNUSED = "what no later code can read"
    BREAK = "break"
    CONTINUE = "continue"
    LEFT = "a loop has ended by its own `break`"


class Return(NamedTuple):
    """How a block ended. It may also be None, BREAK, CONTINUE, or a `Choice` of these."""

    value: Any


@dataclass(eq=False)
class Choice:
    """One of several values that no tensor can stand for, such as None or an array."""

    tag: Any
    """An integer tensor: the key of the option that holds in a run."""
    options: dict[int, Any]

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise Untraceable("this needs a value whose type depends on the data")

    __bool__ = __eq__ = __hash__ = __iter__ = __index__ = __array__ = __repr__ = _refuse


@dataclass(eq=False)
class Lost:
    """What two paths left that cannot be merged. Reading it is an error.

    It is a variable's value, or the only item of a container.
    """

    reason: str


@dataclass(eq=False)
class Bound:
    """A method of a tensor, a constant or a built-in container."""

    owner: Any
    name: str


def options_of(value: Any) -> list[Any]:
    return list(value.options.values()) if type(value) is Choice else [value]


def usable(value: Any) -> Any:
    first = next(iter(value), None) if type(value) in CONTAINERS else value
    if type(first) is Lost:
        raise Untraceable(first.reason)
    return value


def is_symbolic(value: Any) -> bool:
    return type(value) is Tensor or type(value) is Size


def is_constant(value: Any) -> bool:
    """Whether it can never change, and its methods have no effects."""
    cls = type(value)
    if cls in _BY_VALUE or cls in _SINGLETONS:
        return True
    if cls is frozenset:
        return all(map(is_constant, value))
    return cls is not Mark and issubclass(
        cls, np.number | np.bool_ | np.str_ | np.dtype | np.finfo | np.iinfo | enum.Enum
    )


def is_equal(a: Any, b: Any) -> bool:
    """Whether one can stand for the other. 0.0 and -0.0 differ, and so do 1 and True."""
    if a is b:
        return True
    if type(a) is not type(b) or not is_constant(a):
        return False
    if isinstance(a, float | complex | np.inexact):
        return bool(np.array(a).tobytes() == np.array(b).tobytes())
    return bool(a == b) and (type(a) not in (range, frozenset) or repr(a) == repr(b))


def contents(value: Any) -> Iterator[Any]:
    """All that is in nested built-in containers, with the containers themselves."""
    pending, seen = [value], dict[int, Any]()
    while pending:
        yield (value := pending.pop())
        cls = type(value)
        if (cls in CONTAINERS or cls in VIEWS or issubclass(cls, tuple)) and id(value) not in seen:
            seen[id(value)] = value
            pending += tuple.__iter__(value) if issubclass(cls, tuple) else value
            pending += value.values() if cls in MAPPINGS or cls is MappingProxyType else ()
        elif cls is slice:
            pending += (value.start, value.stop, value.step)


def leaves(value: Any) -> Iterator[Any]:
    for item in contents(value):
        cls = type(item)
        if not (cls in CONTAINERS or cls in VIEWS or cls is slice or issubclass(cls, tuple)):
            yield item


def is_plain_class(cls: type) -> bool:
    """Whether an instance's attributes are all of its state."""
    is_ours = str(cls.__module__).startswith("opsmith.")
    bases = (it for it in cls.__mro__ if it not in (object, SimpleNamespace))
    return not is_ours and not any(is_built_in(it) and it.__module__ != "typing" for it in bases)


def is_built_in(cls: type) -> bool:
    """Whether the class is written in C, so that it cannot change."""
    return bool(cls.__flags__ & _IS_IMMUTABLE) or not cls.__flags__ & _IS_ON_HEAP


def describe(thing: Any) -> str:
    if type(thing) is np.ndarray:
        return f"an array of {thing.dtype}"
    thing = thing.__func__ if type(thing) is MethodType else thing
    name = peek(thing, "__qualname__") or peek(thing, "__name__")
    if not isinstance(name, str):
        return f"an object of type {thing.__class__.__name__}"
    module, name = peek(thing, "__module__"), name.rpartition("<locals>.")[2]
    return name if module in (None, "builtins", "__main__") else f"{module}.{name}"


def peek(thing: Any, name: str) -> Any:
    """An attribute or None, without running the object's own `__getattr__`."""
    try:
        return (type if issubclass(type(thing), type) else object).__getattribute__(thing, name)
    except AttributeError:
        return None
