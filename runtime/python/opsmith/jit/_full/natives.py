"""Calls code that is not interpreted, and is known to be pure. It is given nothing but data."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator
from types import BuiltinFunctionType, FunctionType, MappingProxyType
from typing import Any

import numpy as np

from opsmith.jit import _containers, _table
from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, control, folding, iteration
from opsmith.jit._full.frames import Closure
from opsmith.jit._full.journal import Items, Place
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import (
    CONTAINERS,
    MAPPINGS,
    VIEWS,
    Bound,
    Choice,
    describe,
    is_constant,
    is_plain_class,
    is_symbolic,
    leaves,
    peek,
    usable,
)
from opsmith.jit._rules.creation import BY_FUNCTION
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Tensor

_NUMPY_MODULES = (np, np.linalg, np.fft, np.lib.stride_tricks)
_IMPURE_IN_NUMPY = (
    *("save", "load", "set_", "seterr", "setbuf", "get", "show", "from", "gen", "info", "test"),
    *("print", "array2string", "array_repr", "array_str", "shares_memory", "may_share_memory"),
)
"""How the names start of the functions that use more than their arguments' values."""
_NUMPY_CLASSES = (np.generic, np.dtype, np.finfo, np.iinfo)


def call_on_data(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None = None
) -> Any:
    given = tuple(map(_as_data, args)), {at: _as_data(it) for at, it in (kwargs or {}).items()}
    for leaf in leaves(given):
        if type(leaf) is Choice:
            return control.split(
                leaf,
                lambda option, choice=leaf: call_on_data(  # type: ignore[misc]
                    function, *with_leaves(given, lambda it: option if it is choice else it)
                ),
            )
        if not is_data(usable(leaf)):
            raise _unusable(leaf)
    return adopt(function(*given[0], **given[1]))


def call_for_text(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any] | None = None
) -> Any:
    """For one that may print its arguments. A symbol would print as its own description."""

    def checked(*args: Any, **kwargs: Any) -> Any:
        for leaf in leaves((args, kwargs)):
            if type(leaf) is Tensor or (type(leaf) is Size and leaf.hint is None):
                raise Untraceable("text needs a tensor's values, which a graph does not have yet")
        return function(*args, **kwargs)

    return call_on_data(checked, args, kwargs)


def is_of_numpy(function: Any) -> bool:
    """Whether it is one of NumPy's pure functions, or a ufunc of any library."""
    if type(function) is np.ufunc:
        return any("O" not in types for types in function.types)
    if issubclass(type(function), type):
        return issubclass(function, _NUMPY_CLASSES) and function.__module__.startswith("numpy")
    if peek(function, "__objclass__") is np.ufunc:
        return True
    if type(function) not in (FunctionType, BuiltinFunctionType, type(np.sum)):
        return False
    name = function.__name__
    is_there = any(vars(module).get(name) is function for module in _NUMPY_MODULES)
    return is_there and not name.startswith(_IMPURE_IN_NUMPY)


def call_numpy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Records it if it can. Otherwise it must not depend on data, and it runs now."""
    found = [it for it in leaves((args, kwargs)) if is_symbolic(it)]
    try:
        if function in BY_FUNCTION and (found or not isinstance(function, type)):
            return BY_FUNCTION[function](*args, **kwargs)
        if found and function in _table.RULES and not any(map(is_symbolic, args)):
            return _call_on_lists(function, args, kwargs)
        if not found or type(function) is np.ufunc or Tensor in map(type, found):
            return function(*args, **kwargs)
    except Untraceable:
        if not all(map(folding.is_known, found)):
            raise
    return folding.call_now(function, *with_leaves((args, kwargs), folding.value_of))


def _call_on_lists(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """NumPy looks for tensors within a list only where it expects several arrays."""
    try:
        if Tensor in map(type, leaves((args, kwargs))):
            return function(*args, **kwargs)
    except Untraceable:
        if not args or not isinstance(args[0], list | tuple):
            raise
    return _table.call(trace.recorder, function, trace.recorder.lift(args[0]), *args[1:], **kwargs)


def is_of_math(function: Any) -> bool:
    return type(function) is BuiltinFunctionType and function.__self__ is math


def operand(value: Any) -> Any:
    """What a built-in operation can take for it, if that does not look at its items."""
    cls = type(usable(value))
    if cls in CONTAINERS or cls in VIEWS or issubclass(cls, tuple) or is_data(value):
        return value
    if cls is iteration.Range:
        return value.fixed()
    if cls is attributes.Attributes:
        return trace.journal.made(attributes.state_of(value.owner))
    if issubclass(cls, dict | list) and not trace.journal.birth(value):
        return trace.outside.items(value)
    raise _unusable(value)


def key(value: Any) -> Any:
    """Checks that hashing it runs none of the user's code."""
    for leaf in leaves(value):
        if not is_data(leaf):
            if not is_identity_key(leaf):
                raise Untraceable(f"{describe(leaf)} cannot be a key or an index in a graph")
            trace.outside.pin(leaf)
    return with_leaves(value, lambda it: int(it) if type(it) is Size else it)


def is_data(value: Any) -> bool:
    cls = type(value)
    if is_symbolic(value) or is_constant(value) or cls is np.ufunc or issubclass(cls, type):
        return True
    return (
        issubclass(cls, Exception) and cls.__module__ == "builtins" and trace.journal.knows(value)
    )


def is_identity_key(value: Any) -> bool:
    cls: Any = type(value)
    return cls.__eq__ is object.__eq__ and cls not in (
        Bound,
        iteration.Range,
        attributes.Attributes,
    )


def adopt(value: Any) -> Any:
    """What the interpreter holds for a result. Arrays become tensors, and new objects its own."""
    cls = type(value)
    if is_data(value) or trace.journal.knows(value) or id(value) in trace.outside.by_stand_in:
        return value
    if issubclass(cls, np.ndarray):
        return trace.recorder.capture(value)
    if issubclass(cls, tuple):
        items = list(map(adopt, tuple.__iter__(value)))
        is_unchanged = all(a is b for a, b in zip(items, tuple.__iter__(value), strict=True))
        return value if is_unchanged else tuple.__new__(cls, items)
    if cls in (Choice, Bound, Closure, slice, FunctionType, BuiltinFunctionType):
        return value
    if issubclass(cls, Iterator):
        return iteration.Steps(map(adopt, value))
    trace.journal.made(value)
    if cls in CONTAINERS and cls is not set:
        keys, values = Place(value).get()
        Place(value).set(Items(keys, tuple(map(adopt, values))))
    elif is_plain_class(cls):
        for name, item in _containers.attributes(value).items():
            Place(value, name).set(adopt(item))
    return value


def with_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of nested containers."""
    cls = type(value)
    if cls is slice:
        return slice(*with_leaves((value.start, value.stop, value.step), change))
    if cls in MAPPINGS or cls is MappingProxyType:
        return {at: with_leaves(it, change) for at, it in value.items()}
    if cls in (list, deque) or cls in VIEWS:
        return [with_leaves(it, change) for it in value]
    if issubclass(cls, tuple):
        return tuple.__new__(cls, [with_leaves(it, change) for it in tuple.__iter__(value)])
    return change(value)


def _as_data(value: Any) -> Any:
    if type(value) is iteration.Steps:
        return list(value)
    is_other_form = issubclass(type(value), iteration.Range | attributes.Attributes | dict | list)
    return operand(value) if is_other_form else value


def _unusable(value: Any) -> Untraceable:
    if type(value) is np.ndarray:
        return Untraceable(f"a graph has no dtype {value.dtype}")
    what = "an iterator" if type(value) is iteration.Steps else describe(value)
    return Untraceable(f"a graph cannot compute with {what}")
