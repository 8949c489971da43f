"""The methods of tensors, constants and built-in containers."""

from __future__ import annotations

from collections import Counter
from typing import Any

from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, calls, folding, natives, numbers, operators
from opsmith.jit._full.journal import Place
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import (
    CONTAINERS,
    VIEWS,
    describe,
    is_constant,
    is_symbolic,
    leaves,
    options_of,
    usable,
)
from opsmith.jit._tensor import Tensor

_STORE_ITEMS = {"append", "appendleft", "insert"}
_TAKE_KEYS = {"get", "pop", "setdefault", "add", "discard", "move_to_end"}
_TAKE_ITERABLES = {"extend", "extendleft"}
_ONLY_READ = {"get", "keys", "values", "items", "copy", "index", "count", "most_common", "total"}
_ONLY_READ |= {"union", "intersection", "difference", "symmetric_difference", "elements"}
_ONLY_READ |= {"issubset", "issuperset", "isdisjoint"}
_IGNORE_ITEMS = {
    "keys",
    "values",
    "items",
    "copy",
    "clear",
    "reverse",
    "popleft",
    "popitem",
    "rotate",
}
_SUBSCRIPTS = {"__getitem__": "get_item", "__setitem__": "set_item", "__delitem__": "delete_item"}
_SUBSCRIPTS |= {"__contains__": "contains", "__len__": "length"}


def handles(owner: Any, descriptor: Any) -> bool:
    """Whether an unbound method of a built-in class can be called on it."""
    is_known = is_symbolic(owner) or is_constant(owner) or type(owner) in CONTAINERS
    is_known = is_known or issubclass(type(owner), tuple | dict | list)
    return is_known and issubclass(attributes.class_of(owner), descriptor.__objclass__)


def call(owner: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if type(owner) is Tensor:
        return _of_tensor(owner, name, args, kwargs)
    if type(owner) is attributes.Attributes and name == "update":
        for key, value in pairs(*args, **kwargs).items():
            attributes.store(owner.owner, key, value)
        return None
    if issubclass(type(owner), tuple):
        owner = tuple(tuple.__iter__(owner))
    elif (contents := natives.operand(owner)) is not owner:
        if name not in _ONLY_READ and name not in ("__getitem__", "__contains__", "__len__"):
            raise Untraceable(f"a graph cannot change {describe(owner)}")
        owner = contents
    if name in _SUBSCRIPTS:
        return getattr(operators, _SUBSCRIPTS[name])(owner, *args)
    if type(owner) in CONTAINERS or type(owner) in VIEWS:
        return _of_container(usable(owner), name, args, kwargs)
    return _on_data(owner, name, args, kwargs)


def ordered(items: list[Any], key: Any = None, reverse: Any = False) -> list[Any]:
    keys = items if key is None else [calls.call(key, (it,)) for it in items]

    def sort(keys: list[Any], reverse: Any) -> tuple[int, ...]:
        return tuple(sorted(range(len(keys)), key=keys.__getitem__, reverse=reverse))

    return [items[at] for at in natives.call_on_data(sort, (keys, reverse))]


def pairs(*sources: Any, **named: Any) -> dict[Any, Any]:
    """As `dict(...)`."""
    if len(sources) > 1:
        raise TypeError(f"expected at most 1 argument, got {len(sources)}")
    found = {}
    for source in sources:
        if all(hasattr(attributes.class_of(it), "keys") for it in options_of(source)):
            found = operators.mapping_of(source)
        else:
            found = {
                natives.key(k): v for k, v in map(operators.items_of, operators.items_of(source))
            }
    return found | named


def _of_tensor(tensor: Tensor, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name == "item":
        single = tensor if not args else tensor[args] if len(args) > 1 else tensor.ravel()[args[0]]
        return numbers.item(single)
    if name == "tolist":
        if not tensor.shape:
            return numbers.item(tensor)
        return trace.journal.made([_of_tensor(it, name, args, kwargs) for it in tensor])

    def record(*args: Any, **kwargs: Any) -> Any:
        try:
            return getattr(tensor, name)(*args, **kwargs)
        except Untraceable:
            symbols = filter(is_symbolic, leaves((tensor, args, kwargs)))
            if not all(map(folding.is_known, symbols)):
                raise
        given = natives.with_leaves(((tensor, *args), kwargs), folding.value_of)
        return folding.call_now(getattr(tensor.__class__, name), *given)

    return natives.call_on_data(record, args, kwargs)


def _of_container(owner: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name.startswith("_"):
        raise Untraceable(f"a graph cannot call .{name} of a {type(owner).__name__}")
    if name in _TAKE_ITERABLES:
        args = tuple(map(operators.items_of, args))
    elif name == "update" and isinstance(owner, dict) and type(owner) is not Counter:
        args, kwargs = (pairs(*args, **kwargs),), {}
    elif name == "sort":
        args, kwargs, name = (slice(None), ordered(owner, *args, **kwargs)), {}, "__setitem__"
    elif name in _TAKE_KEYS and args:
        args = (natives.key(args[0]), *args[1:])
    elif name not in _STORE_ITEMS and name not in _IGNORE_ITEMS and name != "pop":
        natives.call_on_data(lambda _: None, (owner,))
        return natives.call_on_data(lambda *args: _apply(owner, name, args, kwargs), args)
    result = _apply(owner, name, args, kwargs)
    return trace.journal.made(result) if name == "copy" or type(result) in VIEWS else usable(result)


def _apply(owner: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name not in _ONLY_READ:
        trace.journal.touch(Place(owner))
    return getattr(owner, name)(*args, **kwargs)


def _on_data(owner: Any, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if name in ("tofile", "dump"):
        raise Untraceable(f"the method {name}() has a side effect, which a graph cannot repeat")

    def call_method(owner: Any, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs)

    if name in ("format", "format_map"):
        return natives.call_for_text(call_method, (owner, *args), kwargs)
    return natives.call_on_data(call_method, (owner, *args), kwargs)
