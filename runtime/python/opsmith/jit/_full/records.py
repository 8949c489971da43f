"""Makes and copies instances. Generated methods have no source, so they are written out here."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable
from types import FunctionType, SimpleNamespace
from typing import Any

from opsmith.jit import _containers
from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, calls, control, natives, operators, parameters
from opsmith.jit._full.journal import Items, Place
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import CONTAINERS, Choice, describe, is_plain_class, usable
from opsmith.jit._tensor import Kind, Tensor

StandIn = Callable[[FunctionType, tuple[Any, ...], dict[str, Any]], Any]

_FACTORY_MARKER = type(vars(dataclasses)["_HAS_DEFAULT_FACTORY"])
_INIT_VAR = vars(dataclasses)["_FIELD_INITVAR"]
_CLASS_VAR = vars(dataclasses)["_FIELD_CLASSVAR"]


def instantiate(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    """As `type.__call__`."""
    if issubclass(cls, BaseException):
        instance = trace.journal.made(cls.__new__(cls, *args))
    elif is_plain_class(cls) or issubclass(cls, tuple):
        instance = calls.call(attributes.read(cls, "__new__"), (cls, *args), kwargs)
    else:
        raise calls.refusal(cls)
    if isinstance(instance, cls):
        if (init := attributes.special(instance, "__init__")) is not None:
            calls.call(init, args, kwargs)
        elif issubclass(cls, SimpleNamespace):
            init_namespace(instance, *args, **kwargs)
        elif (args or kwargs) and cls.__new__ is object.__new__:
            raise TypeError(f"{cls.__name__}() takes no arguments")
    return instance


def new_object(cls: Any, /, *args: Any, **kwargs: Any) -> Any:
    if not is_plain_class(cls):
        raise calls.refusal(cls)
    base = SimpleNamespace if issubclass(cls, SimpleNamespace) else object
    return trace.journal.made(base.__new__(cls))


def new_tuple(cls: Any, iterable: Any = (), /) -> Any:
    return tuple.__new__(cls, operators.items_of(iterable))


def init_namespace(instance: Any, /, **values: Any) -> None:
    for name, value in values.items():
        attributes.store(instance, name, value)


def new_class(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `namedtuple`, or `dataclass` on a class that the trace has defined."""
    args = tuple(list(it) if isinstance(it, collections.abc.Iterator) else it for it in args)
    cls = trace.journal.made(function(*args, **kwargs))
    for member in vars(cls).values():
        if type(inner := getattr(member, "__func__", member)) is FunctionType:
            trace.journal.made(inner)
    return cls


def stand_in_for(function: FunctionType, args: tuple[Any, ...]) -> StandIn | None:
    """For the methods of a named tuple or a dataclass."""
    name, file = function.__name__, function.__code__.co_filename
    if "_tuple_new" in function.__globals__:
        return _new_named_tuple
    if file == collections.__file__ and name in ("_make", "_replace", "_asdict"):
        return _of_named_tuple
    if file == "<string>" and args and _dataclass_with(function, args[0]):
        return _OF_DATACLASSES.get(name)
    return None


def _new_named_tuple(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> Any:
    cls, *items = parameters.bind_function(function, args, kwargs).values()
    return tuple.__new__(cls, items)


def _of_named_tuple(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> Any:
    if function.__name__ == "_make":
        args = (args[0], *map(operators.items_of, args[1:]))
    result = function(*args, **kwargs)
    return trace.journal.made(result) if type(result) is dict else result


def _dataclass_with(function: FunctionType, instance: Any) -> Any:
    classes = (it for it in type(instance).__mro__ if "__dataclass_fields__" in vars(it))
    return next((it for it in classes if vars(it).get(function.__name__) is function), None)


def _init_dataclass(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> None:
    instance, cls = args[0], _dataclass_with(function, args[0])
    given, passed_on = parameters.bind_function(function, args, kwargs), []
    write = attributes.write_plainly if cls.__dataclass_params__.frozen else attributes.write
    for field in cls.__dataclass_fields__.values():
        has_factory = field.default_factory is not dataclasses.MISSING
        if field._field_type is _INIT_VAR:
            passed_on.append(given[field.name])
        elif field._field_type is _CLASS_VAR:
            continue
        elif field.init and type(given[field.name]) is not _FACTORY_MARKER:
            write(instance, field.name, given[field.name])
        elif has_factory:
            write(instance, field.name, calls.call(field.default_factory))
        elif "__slots__" in vars(cls) and field.default is not dataclasses.MISSING:
            write(instance, field.name, natives.adopt(field.default))
    if hasattr(cls, "__post_init__"):
        calls.call(attributes.read(instance, "__post_init__"), tuple(passed_on))


def _compare_dataclasses(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> Any:
    if type(args[0]) is not type(args[1]):
        return NotImplemented
    names = [it.name for it in dataclasses.fields(_dataclass_with(function, args[0])) if it.compare]
    a, b = (tuple(attributes.read(it, name) for name in names) for it in args)
    return operators.compare(function.__name__.strip("_"), a, b)


def _write_frozen(function: FunctionType, args: Any, kwargs: dict[str, Any]) -> None:
    instance, name, value = args
    if (
        type(instance) is _dataclass_with(function, instance)
        or name in instance.__dataclass_fields__
    ):
        raise dataclasses.FrozenInstanceError(f"cannot assign to field {name!r}")
    attributes.write_plainly(instance, name, value)


_OF_DATACLASSES: dict[str, StandIn] = {
    "__init__": _init_dataclass,
    "__setattr__": _write_frozen,
    **{f"__{it}__": _compare_dataclasses for it in ("eq", "lt", "le", "gt", "ge")},
}


def replace(instance: Any, /, **changes: Any) -> Any:
    """As `dataclasses.replace`."""
    for field in dataclasses.fields(type(instance)):
        if field.init and field.name not in changes:
            changes[field.name] = attributes.read(instance, field.name)
    return calls.call(type(instance), (), changes)


def unpacked(as_dict: bool, value: Any, /) -> Any:
    """As `dataclasses.asdict` or `astuple`."""

    def convert(item: Any) -> Any:
        if dataclasses.is_dataclass(type(item)):
            names = [it.name for it in dataclasses.fields(type(item))]
            items = [convert(attributes.read(item, name)) for name in names]
            return (
                trace.journal.made(dict(zip(names, items, strict=True))) if as_dict else (*items,)
            )
        if type(item) in CONTAINERS or issubclass(type(item), tuple):
            return _rebuilt(item, convert)
        return deep_copy(item)

    dataclasses.fields(type(value))
    return convert(value)


def shallow_copy(value: Any, /) -> Any:
    if (method := attributes.special(value, "__copy__")) is not None:
        return calls.call(method)
    return _rebuilt(value, lambda it: it)


def deep_copy(value: Any, /) -> Any:
    copies: dict[int, tuple[Any, Any]] = {}

    def copy(item: Any) -> Any:
        if type(item) is Choice:
            return control.split(item, deep_copy)
        if attributes.special(item, "__deepcopy__") is not None:
            raise Untraceable(f"a graph cannot copy {describe(item)}")
        if id(item) not in copies:
            copies[id(item)] = _rebuilt(item, copy), item
        return copies[id(item)][0]

    return copy(value)


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    cls = type(usable(value))
    if cls is Tensor:
        return value.__copy__() if value.kind is Kind.ARRAY else value
    if issubclass(cls, tuple):
        return tuple.__new__(cls, map(change, tuple.__iter__(value)))
    if cls in CONTAINERS:
        keys, items = Place(copy := trace.journal.made(value.copy())).get()
        Place(copy).set(Items(keys, tuple(map(change, items))))
        return copy
    if natives.is_data(value) or isinstance(value, FunctionType):
        return value
    hooks = ("__reduce_ex__", "__reduce__", "__getstate__", "__setstate__")
    has_hooks = any(attributes.special(value, it) for it in hooks)
    if not is_plain_class(cls) or (has_hooks and not _containers.take_apart(value)):
        raise Untraceable(f"a graph cannot copy {describe(value)}")
    copy = new_object(cls)
    init_namespace(copy, **{at: change(it) for at, it in attributes.state_of(value).items()})
    return copy
