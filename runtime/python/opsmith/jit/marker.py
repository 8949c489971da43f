"""Tells the tracer that some code already works on both real and symbolic tensors."""

import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar, overload

__all__ = ["not_to_static", "unified"]

Marked = TypeVar("Marked")

_ATTRIBUTE = "_opsmith_mark"
# An instance is made, compared and read as it would be without the marker.
_UNMARKED_METHODS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "post_init", "del", "init_subclass", "class_getitem", "set_name"),
        *("getattribute", "getattr", "setattr", "delattr", "eq", "hash", "repr", "annotate_func"),
    )
)


class Mark(NamedTuple):
    for_sot: bool
    for_ast: bool
    function: Callable[..., Any]
    """What was marked."""
    wrapper: Callable[..., Any]
    """What `unified` gave for it."""


@overload
def unified(fn: Marked, for_sot: bool = True, for_ast: bool = True) -> Marked: ...
@overload
def unified(*, for_sot: bool = True, for_ast: bool = True) -> Callable[[Marked], Marked]: ...
def unified(fn: Any = None, for_sot: bool = True, for_ast: bool = True) -> Any:
    """Marks a function, a method, or each method of a class, so the tracer does not look inside.

    With `for_sot`, the default mode calls it once for each signature, and reuses what it recorded.
    With `for_ast`, full-graph mode calls it as it is, with no rewriting. Outside a trace it is
    called as before. Its side effects happen only when it is called, so it should have none.
    """
    for name, flag in (("for_sot", for_sot), ("for_ast", for_ast)):
        if not isinstance(flag, bool):
            raise TypeError(f"unified: {name} must be True or False, not {flag!r}")
    if fn is None:
        return functools.partial(unified, for_sot=for_sot, for_ast=for_ast)
    if isinstance(fn, type):
        return _mark_class(fn, for_sot, for_ast)
    if isinstance(fn, staticmethod | classmethod):
        return type(fn)(unified(fn.__func__, for_sot, for_ast))
    if isinstance(fn, property):
        return fn.getter(unified(fn.fget, for_sot, for_ast)) if fn.fget else fn
    if not callable(fn):
        raise TypeError(f"unified takes a function, a method or a class, not {fn!r}")
    earlier = mark_of(fn)
    return _mark_function(earlier.function if earlier else fn, for_sot, for_ast)


@overload
def not_to_static(fn: Marked) -> Marked: ...
@overload
def not_to_static() -> Callable[[Marked], Marked]: ...
def not_to_static(fn: Any = None) -> Any:
    """`unified(for_sot=False, for_ast=True)`: full-graph mode calls it as it is."""
    return unified(fn, for_sot=False, for_ast=True)


def mark_of(function: Any) -> Mark | None:
    """The mark, if this very function came from `unified`. A decorator around it has none."""
    mark = vars(function).get(_ATTRIBUTE) if type(function) is FunctionType else None
    return mark if mark is not None and mark.wrapper is function else None


def _mark_function(function: Callable[..., Any], for_sot: bool, for_ast: bool) -> Any:
    from opsmith.jit._lazy import call_unified

    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return call_unified(function, args, kwargs) if for_sot else function(*args, **kwargs)

    is_function = type(function) is FunctionType
    functools.update_wrapper(wrapper, function, updated=("__dict__",) if is_function else ())
    setattr(wrapper, _ATTRIBUTE, Mark(for_sot, for_ast, function, wrapper))
    return wrapper


def _mark_class(cls: type, for_sot: bool, for_ast: bool) -> type:
    """A method keeps its own mark. One that is inherited is marked for this class only."""
    members = {name: it for base in reversed(cls.__mro__) for name, it in vars(base).items()}
    for name, member in members.items():
        function = getattr(member, "fget", None) or getattr(member, "__func__", member)
        is_own_code = type(function) is FunctionType and function.__module__ != "collections"
        if is_own_code and name not in _UNMARKED_METHODS and not mark_of(function):
            setattr(cls, name, unified(member, for_sot, for_ast))
    return cls
