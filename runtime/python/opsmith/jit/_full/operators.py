"""Python's operators and subscripts, on any of the interpreter's values."""

from __future__ import annotations

import enum
import operator
from collections import defaultdict, deque
from collections.abc import Callable, KeysView
from types import MappingProxyType, SimpleNamespace
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, calls, control, iteration, natives, numbers, prelude
from opsmith.jit._full.journal import Place
from opsmith.jit._full.trace import Liberty, trace
from opsmith.jit._full.values import (
    CONTAINERS,
    MAPPINGS,
    VIEWS,
    Choice,
    describe,
    is_built_in,
    is_constant,
    is_plain_class,
    is_symbolic,
    leaves,
    usable,
)
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Kind, Tensor

_MIRRORS = {"lt": "gt", "le": "ge", "gt": "lt", "ge": "le", "eq": "eq", "ne": "ne"}
_MOST_ITEMS_TO_PICK_FROM = 64


def on_options(function: Callable[..., Any], *values: Any) -> Any:
    """Calls it with each choice among the values split into its options."""
    for value in values:
        if type(value) is Choice:
            return control.split(
                value,
                lambda option, choice=value: on_options(  # type: ignore[misc]
                    function, *(option if it is choice else it for it in values)
                ),
            )
    return function(*values)


def truth(value: Any) -> Any:
    """A bool, or a tensor of one."""
    if type(value) is Tensor:
        return numbers.truth(value)
    if type(value) is Choice:
        return control.split(value, truth)
    if type(value) is Size:
        return truth(operator.ne(value, 0))
    if type(value) is iteration.Range:
        return truth(value.length > 0)
    for name in ("__bool__", "__len__"):
        if (method := attributes.special(value, name)) is not None:
            return truth(calls.call(method))
    has_own_truth = hasattr(type(value), "__bool__") or hasattr(type(value), "__len__")
    return bool(natives.operand(value)) if has_own_truth else True


def unary(name: str, value: Any) -> Any:
    if type(value) is Choice:
        return control.split(value, lambda it: unary(name, it))
    if (method := attributes.special(value, f"__{name}__")) is not None:
        return calls.call(method)
    return natives.adopt(getattr(operator, name)(natives.operand(value)))


def binary(name: str, a: Any, b: Any) -> Any:
    function = divmod if name == "divmod" else getattr(operator, f"__{name}__")
    if _is_number(a) and _is_number(b):
        return natives.adopt(function(a, b))
    if type(a) is Choice or type(b) is Choice:
        return on_options(lambda a, b: binary(name, a, b), a, b)
    if (result := _by_methods(a, f"__{name}__", b, f"__r{name}__")) is not NotImplemented:
        return result
    a, b = natives.operand(a), natives.operand(b)
    is_sequence = [issubclass(type(it), list | tuple | deque | dict) for it in (a, b)]
    repeats = name == "mul" and any(is_sequence) and int in (a.__class__, b.__class__)
    if repeats and Tensor in (type(a), type(b)):
        raise Untraceable("the length of this sequence would depend on the data")
    if repeats or all(is_sequence):
        return natives.adopt(function(a, b))
    if name == "mod" and issubclass(type(a), str | bytes):
        return natives.call_for_text(function, (a, b))
    return natives.call_on_data(function, (a, b))


def in_place(name: str, a: Any, b: Any) -> Any:
    function = getattr(operator, f"__i{name}__")
    if type(a) is Choice or type(b) is Choice:
        return on_options(lambda a, b: in_place(name, a, b), a, b)
    if type(a) is Tensor and a.kind is Kind.ARRAY:
        return natives.call_on_data(function, (a, b))
    if type(a) in CONTAINERS and hasattr(a, f"__i{name}__"):
        if isinstance(a, list | deque) and name == "add":
            if type(b) is Tensor:
                raise Untraceable("`+=` of a list and an array cannot be traced: use .extend()")
            b = items_of(b)
        trace.journal.touch(Place(usable(a)))
        return function(a, natives.operand(b))
    if (method := attributes.special(a, f"__i{name}__")) is not None:
        if (result := calls.call(method, (b,))) is not NotImplemented:
            return result
    elif hasattr(type(a), f"__i{name}__") and not is_symbolic(a):
        raise Untraceable(f"a graph cannot change {describe(a)}")
    return binary(name, a, b)


def compare(name: str, a: Any, b: Any) -> Any:
    if name in ("is", "is not"):
        return is_same(a, b) if name == "is" else control.negate(is_same(a, b))
    if name in ("in", "not in"):
        return contains(b, a) if name == "in" else control.negate(contains(b, a))
    function = getattr(operator, name)
    if type(a) is Choice or type(b) is Choice:
        return on_options(lambda a, b: compare(name, a, b), a, b)
    if (result := _by_methods(a, f"__{name}__", b, f"__{_MIRRORS[name]}__")) is not NotImplemented:
        return result
    if name == "ne" and (result := _by_methods(a, "__eq__", b, "__eq__")) is not NotImplemented:
        return control.negate(truth(result))
    if name in ("eq", "ne") and all(issubclass(type(it), SimpleNamespace) for it in (a, b)):
        return natives.call_on_data(function, (attributes.state_of(a), attributes.state_of(b)))
    if name in ("eq", "ne") and _compares_by_identity(a, b):
        return compare("is" if name == "eq" else "is not", a, b)
    return natives.call_on_data(function, (a, b))


def is_same(a: Any, b: Any) -> Any:
    """`a is b`."""
    if type(a) is Choice and b is None:
        return control.holds(a, [None])
    if type(a) is Choice or type(b) is Choice:
        return on_options(is_same, a, b)
    if a is b or attributes.class_of(a) is not attributes.class_of(b):
        return a is b
    if a.__class__ is bool:
        return a == b
    for value in filter(is_symbolic, (a, b)):
        if type(value) is Size or value.kind is not Kind.ARRAY or value.storage.origins:
            raise Untraceable("whether these are one object would depend on the data")
    trace.outside.distinguish(a, b)
    return False


def contains(container: Any, item: Any) -> Any:
    if type(container) is Choice or type(item) is Choice:
        return on_options(contains, container, item)
    if (method := attributes.special(container, "__contains__")) is not None:
        return truth(calls.call(method, (item,)))
    cls = type(container)
    if cls is Tensor:
        return truth(natives.call_on_data(lambda a, b: (a == b).any(), (container, item)))
    is_hashed = issubclass(attributes.class_of(container), dict | MappingProxyType | KeysView)
    # A string or a flag has parts that are not among its items.
    is_settled = (cls is set or is_constant(container)) and not is_symbolic(item)
    if is_hashed or cls is str or is_settled:
        return natives.key(item) in natives.operand(container)
    is_sequence = cls in (list, tuple) or cls in VIEWS
    if is_sequence and all(map(is_constant, leaves((container, item)))):
        return item in container
    return calls.call(prelude.contains, (container, item))


def get_item(owner: Any, key: Any) -> Any:
    cls = type(owner)
    if cls is Tensor:
        return natives.call_on_data(operator.getitem, (owner, key))
    if cls is Choice or type(key) is Choice:
        return on_options(get_item, owner, key)
    if owner is np.s_:
        return key
    if (method := attributes.special(owner, "__getitem__")) is not None:
        return calls.call(method, (key,))
    if issubclass(cls, type) and not (is_built_in(owner) or isinstance(owner, enum.EnumMeta)):
        raise Untraceable(f"a graph cannot subscript the class {owner.__name__}")
    owner = natives.operand(owner)
    if cls is defaultdict and owner.default_factory is not None and natives.key(key) not in owner:
        set_item(owner, key, calls.call(owner.default_factory))
    if type(key) is Tensor and issubclass(type(owner), list | tuple | deque | range):
        return _pick(owner, numbers.index(key))
    item = owner[key if issubclass(cls, type) else _subscript(key)]
    return trace.journal.made(item) if type(key) is slice and type(item) is list else usable(item)


def set_item(owner: Any, key: Any, value: Any) -> None:
    if type(owner) is Tensor:
        natives.call_on_data(operator.setitem, (owner, key, value))
    elif type(owner) is Choice or type(key) is Choice:
        on_options(lambda owner, key: set_item(owner, key, value), owner, key)
    elif type(owner) is attributes.Attributes:
        attributes.store(owner.owner, key, value)
    elif (method := attributes.special(owner, "__setitem__")) is not None:
        calls.call(method, (key, value))
    else:
        value = items_of(value) if type(key) is slice else value
        _to_change(owner)[_subscript(key)] = value


def delete_item(owner: Any, key: Any) -> None:
    if type(owner) is Choice or type(key) is Choice:
        on_options(delete_item, owner, key)
    elif (method := attributes.special(owner, "__delitem__")) is not None:
        calls.call(method, (key,))
    else:
        del _to_change(owner)[_subscript(key)]


def length(value: Any, /) -> Any:
    if type(value) is Tensor and value.shape:
        return value.shape[0]
    if type(value) is iteration.Range:
        return numbers.greatest(value.length, 0)
    if (method := attributes.special(value, "__len__")) is not None:
        return calls.call(method)
    return len(natives.operand(value))


def items_of(iterable: Any) -> list[Any]:
    return list(iteration.iterate(iterable))


def mapping_of(value: Any) -> dict[Any, Any]:
    """A copy, as `**value` takes it."""
    if type(value) in MAPPINGS:
        return dict(usable(value))
    keys = items_of(calls.call(attributes.read(value, "keys")))
    return {natives.key(key): get_item(value, key) for key in keys}


def _is_number(value: Any) -> bool:
    return is_symbolic(value) or type(value) in (int, float, bool)


def _by_methods(a: Any, name: str, b: Any, reflected: str) -> Any:
    is_numpys = type(a) is Tensor and a.kind is not Kind.PYTHON
    # NumPy gives way only to a class that asks it to.
    if is_numpys and getattr(type(b), "__array_ufunc__", True) is not None:
        return NotImplemented
    tries = [(a, name, b), (b, reflected, a)]
    if type(a) is not type(b) and issubclass(type(b), type(a)):
        overrides = getattr(type(b), reflected, None) is not getattr(type(a), reflected, None)
        tries = tries[:: -1 if overrides else 1]
    for owner, method_name, other in tries:
        method = attributes.special(owner, method_name)
        if method is not None and (result := calls.call(method, (other,))) is not NotImplemented:
            return result
    return NotImplemented


def _compares_by_identity(a: Any, b: Any) -> bool:
    if any(type(it) is Tensor and it.kind is not Kind.PYTHON for it in (a, b)):
        return False
    if any(is_symbolic(x) and (y is None or type(y) is str) for x, y in ((a, b), (b, a))):
        return True
    has_no_value = (not natives.is_data(it) and natives.is_identity_key(it) for it in (a, b))
    return any(has_no_value) or any(is_plain_class(type(it)) for it in (a, b))


def _subscript(key: Any) -> Any:
    return key if type(key) is slice else natives.key(key)


def _to_change(owner: Any) -> Any:
    if type(owner) in CONTAINERS:
        trace.journal.touch(Place(usable(owner)))
    elif not (is_constant(owner) or issubclass(type(owner), tuple)):
        raise Untraceable(f"a graph cannot change the items of {describe(owner)}")
    return owner


def _pick(sequence: Any, position: Any) -> Any:
    """The item at a position that depends on data, by a branch for each half."""
    count = len(sequence)
    if trace.has_taken(Liberty.LOOPS, Liberty.INTEGERS) or count > _MOST_ITEMS_TO_PICK_FROM:
        raise Untraceable("this index depends on the data, so it needs an array and not a list")
    is_within = numbers.both(position >= -count, position < count) if count else False
    control.require(is_within, IndexError("list index out of range"))
    position = position % count

    def among(start: int, stop: int) -> Any:
        if (middle := (start + stop) // 2) == start:
            return usable(sequence[start])
        return control.branch(
            position < middle, lambda: among(start, middle), lambda: among(middle, stop)
        )

    return among(0, count)
