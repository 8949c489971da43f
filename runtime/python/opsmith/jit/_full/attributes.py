"""Python's rules for attributes, with each read of outer state guarded and each write held back."""

from __future__ import annotations

import enum
import functools
import types
from collections import namedtuple
from dataclasses import dataclass
from types import FunctionType, MethodType, ModuleType
from typing import Any

from opsmith.jit import _containers
from opsmith.jit._errors import Untraceable
from opsmith.jit._full import calls, control, iteration
from opsmith.jit._full.frames import Closure, bound
from opsmith.jit._full.journal import Place
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import (
    CONTAINERS,
    MAPPINGS,
    VIEWS,
    Bound,
    Choice,
    Mark,
    describe,
    is_built_in,
    is_constant,
    is_plain_class,
    is_symbolic,
    options_of,
    usable,
)
from opsmith.jit._function import Wrapper
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Tensor

_FIELD_OF_TUPLE = type(vars(namedtuple("Sample", "field"))["field"])
_NATIVE_FIELDS = (types.MemberDescriptorType, types.GetSetDescriptorType)


@dataclass(eq=False)
class Super:
    after: type
    owner: Any


@dataclass(eq=False)
class Attributes:
    """An instance's `__dict__`."""

    owner: Any


def read(owner: Any, name: str, only_to_append: bool = False) -> Any:
    cls = type(owner)
    if cls is Choice:
        return _of_choice(owner, name)
    if name == "__class__":
        return class_of(owner)
    if cls is Tensor:
        return (
            Bound(owner, name) if callable(getattr(owner.__class__, name)) else getattr(owner, name)
        )
    if cls is Size:
        return read(int(owner), name)
    if issubclass(cls, ModuleType):
        return _of_module(owner, name, only_to_append)
    if issubclass(cls, type):
        return _of_class(owner, name)
    if issubclass(cls, enum.Enum):
        return _of_enum_member(owner, name)
    if is_constant(owner) or cls in CONTAINERS or cls in VIEWS or cls in (tuple, slice):
        value = getattr(usable(owner), name)
        is_method = getattr(value, "__self__", None) is owner
        return Bound(owner, name) if callable(value) and is_method else value
    if cls is Attributes:
        return Bound(owner, getattr(dict, name).__name__)
    if cls is Super:
        return _of_super(owner, name)
    if cls is MethodType:
        return (
            getattr(owner, name) if name in ("__self__", "__func__") else read(owner.__func__, name)
        )
    if _forwards(owner, name):
        return read(trace.outside.part(owner, "function"), name, only_to_append)
    if cls is iteration.Range:
        return getattr(owner, name) if name in vars(owner) else read(owner.fixed(), name)
    try:
        if (hook := special(owner, "__getattribute__")) is not None:
            return calls.call(hook, (name,))
        return read_plainly(owner, name, only_to_append)
    except AttributeError:
        if (hook := special(owner, "__getattr__")) is None:
            raise
    return calls.call(hook, (name,))


def read_or(owner: Any, name: str, default: Any) -> Any:
    try:
        return read(owner, name)
    except AttributeError:
        return default


def read_plainly(owner: Any, name: str, only_to_append: bool = False) -> Any:
    """As `object.__getattribute__`."""
    if name == "__dict__":
        return trace.journal.made(Attributes(owner))
    cls = type(owner)
    member = _peek(cls, name)[1]
    looks_in_instance = _is_slot(member) or not hasattr(type(member), "__set__")
    if looks_in_instance and (value := _own(owner, name, only_to_append)) is not Mark.UNBOUND:
        return bound(value, AttributeError, name)
    if _is_slot(member) or (member := find(cls.__mro__, name)) is Mark.UNBOUND:
        raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
    return _bind(member, owner, cls, name)


def state_of(owner: Any) -> dict[str, Any]:
    """All of an instance's own attributes."""
    is_made = trace.journal.birth(owner) > 0
    names = _containers.attributes(owner) if is_made else trace.outside.namespace(owner).names()
    values = {name: _own(owner, name) for name in names}
    return {
        at: bound(it, AttributeError, at) for at, it in values.items() if it is not Mark.UNBOUND
    }


def write(owner: Any, name: str, value: Any) -> None:
    if type(owner) is Choice:
        control.split(owner, lambda it: write(it, name, value))
    elif _forwards(owner, name):
        write(trace.outside.part(owner, "function"), name, value)
    elif (hook := special(owner, "__setattr__")) is not None:
        calls.call(hook, (name, value))
    else:
        write_plainly(owner, name, value)


def write_plainly(owner: Any, name: str, value: Any) -> None:
    """As `object.__setattr__`."""
    member = _peek(type(owner), name)[1]
    if _is_slot(member) or not hasattr(type(member), "__set__"):
        store(owner, name, value)
    elif type(member := find(type(owner).__mro__, name)) is property:
        if member.fset is None:
            raise AttributeError(f"the property {name!r} has no setter")
        calls.call(member.fset, (owner, value))
    elif (hook := special(member, "__set__")) is not None:
        calls.call(hook, (owner, value))
    else:
        raise Untraceable(f"a graph cannot set .{name} of {describe(owner)}")


def delete(owner: Any, name: str) -> None:
    member = _peek(type(owner), name)[1]
    has_hook = hasattr(type(member), "__delete__") and not _is_slot(member)
    if type(owner) is Choice or has_hook or special(owner, "__delattr__") is not None:
        raise Untraceable(f"a graph cannot delete .{name} of {describe(owner)}")
    bound(_own(owner, name), AttributeError, name)
    store(owner, name, Mark.UNBOUND)


def store(owner: Any, name: str, value: Any) -> None:
    """Sets the instance's own attribute."""
    cls, is_made = type(owner), trace.journal.birth(owner) > 0
    if issubclass(cls, type):
        is_open = not is_made and not is_built_in(owner)
    else:
        is_open = is_plain_class(cls) or cls in (ModuleType, FunctionType, Closure)
    if not is_open and not (is_made and isinstance(owner, Exception)):
        raise Untraceable(f"a graph cannot set .{name} of {describe(owner)}")
    if not cls.__dictoffset__ and not _is_slot(_peek(cls, name)[1]):
        raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
    if is_made:
        trace.journal.write(Place(owner, name), value)
    else:
        trace.outside.namespace(owner).write(name, value)


def special(owner: Any, name: str) -> Any:
    """The bound method for a name such as `__add__`, if the class has it in Python. Else None."""
    cls = type(owner)
    if is_built_in(cls) or cls in CONTAINERS or str(cls.__module__).startswith("opsmith."):
        return None
    base, member = _peek(cls, name)
    if (is_constant(owner) and not _is_users_function(member)) or issubclass(cls, enum.EnumMeta):
        return None
    if base is None or member is None or is_built_in(base) or base in CONTAINERS:
        return None
    if getattr(member, "__module__", None) == "collections" and issubclass(cls, tuple):
        return None
    return _bind(find(cls.__mro__, name), owner, cls, name)


def class_of(value: Any) -> Any:
    """The type that the plain call would see."""
    cls = type(value)
    if cls is iteration.Range or cls is iteration.Steps:
        return range if cls is iteration.Range else types.GeneratorType
    if cls is Bound or cls is Attributes:
        return types.BuiltinMethodType if cls is Bound else dict
    return value.__class__ if is_symbolic(value) or cls is Closure else cls


def find(classes: tuple[type, ...], name: str) -> Any:
    for cls in classes:
        if is_built_in(cls) or trace.journal.birth(cls):
            member = vars(cls).get(name, Mark.UNBOUND)
        else:
            member = trace.outside.namespace(cls).read(name)
        if member is not Mark.UNBOUND:
            return bound(member, AttributeError, name)
    return Mark.UNBOUND


def _forwards(owner: Any, name: str) -> bool:
    """What `to_static` gives has the attributes of the object in it."""
    return issubclass(type(owner), Wrapper) and name not in vars(owner)


def _peek(cls: type, name: str) -> tuple[type | None, Any]:
    """With no guard. A class is taken never to gain hooks or descriptors."""
    return next(((it, vars(it)[name]) for it in cls.__mro__ if name in vars(it)), (None, None))


def _is_users_function(member: Any) -> bool:
    return type(member) is FunctionType and not calls.is_opaque(member)


def _is_slot(member: Any) -> bool:
    return type(member) is types.MemberDescriptorType and not is_built_in(member.__objclass__)


def _own(owner: Any, name: str, only_to_append: bool = False) -> Any:
    cls = type(owner)
    if trace.journal.birth(owner):
        return Place(owner, name).get()
    if issubclass(cls, tuple) or not (cls.__dictoffset__ or _is_slot(_peek(cls, name)[1])):
        return Mark.UNBOUND
    return trace.outside.namespace(owner).read(name, only_to_append)


def _bind(member: Any, instance: Any, cls: type, name: str) -> Any:
    """The instance is UNBOUND for a read from the class."""
    kind, is_on_class = type(member), instance is Mark.UNBOUND
    if kind is staticmethod:
        return member.__func__
    if kind is classmethod:
        return MethodType(member.__func__, cls)
    if kind is types.ClassMethodDescriptorType:
        return member.__get__(None, cls)
    if (hook := special(member, "__get__")) is not None and kind is not functools.cached_property:
        return calls.call(hook, (None if is_on_class else instance, cls))
    if is_on_class or not hasattr(kind, "__get__"):
        return member
    if issubclass(kind, Wrapper):
        return member.__get__(instance, cls)
    if callable(member):
        return MethodType(member, instance)
    if kind is property:
        return calls.call(member.fget, (instance,))
    if kind is functools.cached_property:
        store(instance, name, value := calls.call(member.func, (instance,)))
        return value
    if kind is _FIELD_OF_TUPLE or (kind in _NATIVE_FIELDS and trace.journal.birth(instance)):
        return usable(member.__get__(instance, cls))
    if kind in _NATIVE_FIELDS:
        return trace.outside.part(instance, name)
    raise Untraceable(f"a graph cannot read .{name}, which is {describe(member)}")


def _of_choice(owner: Choice, name: str) -> Any:
    are_mappings = all(type(it) in MAPPINGS for it in options_of(owner))
    if are_mappings and name in ("keys", "values", "items"):
        # A view cannot leave a branch, but a copy can.
        merged = control.split(owner, lambda it: trace.journal.made(dict(usable(it))))
        if type(merged) is not Choice:
            return read(merged, name)
    return control.split(owner, lambda it: read(it, name))


def _of_module(module: ModuleType, name: str, only_to_append: bool) -> Any:
    # A module's `__getattr__` may import a submodule, or make its answer anew each time.
    if hasattr(module, name) and name not in vars(module):
        return trace.outside.part(module, name)
    return bound(trace.outside.namespace(module).read(name, only_to_append), AttributeError, name)


def _of_class(cls: type, name: str) -> Any:
    is_of_type = name in ("__name__", "__qualname__", "__mro__", "__bases__")
    if is_of_type or is_built_in(cls) or cls in CONTAINERS or isinstance(cls, enum.EnumMeta):
        return getattr(cls, name)
    if (member := find(cls.__mro__, name)) is not Mark.UNBOUND:
        return _bind(member, Mark.UNBOUND, cls, name)
    if (member := find(type(cls).__mro__, name)) is not Mark.UNBOUND:
        return _bind(member, cls, type(cls), name)
    raise AttributeError(f"type object {cls.__name__!r} has no attribute {name!r}")


def _of_enum_member(owner: enum.Enum, name: str) -> Any:
    """A member is a constant, but what it holds and what its properties read may change."""
    cls = type(owner)
    if type(member := _peek(cls, name)[1]) is property and _is_users_function(member.fget):
        return _bind(find(cls.__mro__, name), owner, cls, name)
    value = getattr(owner, name)
    return value if is_constant(value) or callable(value) else trace.outside.part(owner, name)


def _of_super(proxy: Super, name: str) -> Any:
    owner = proxy.owner
    is_on_class = issubclass(type(owner), type) and issubclass(owner, proxy.after)
    cls = owner if is_on_class else type(owner)
    member = find(cls.__mro__[cls.__mro__.index(proxy.after) + 1 :], name)
    instance = Mark.UNBOUND if is_on_class else owner
    return _bind(bound(member, AttributeError, name), instance, cls, name)
