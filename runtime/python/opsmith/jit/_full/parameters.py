"""Binds a call's arguments. Defaults are read, and so guarded, only when they are needed."""

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple

from opsmith.jit._full import prelude
from opsmith.jit._full.frames import Closure
from opsmith.jit._full.trace import trace


class _Parameters(NamedTuple):
    positional: tuple[str, ...]
    first_named: int
    keyword_only: tuple[str, ...]
    rest: str | None
    named_rest: str | None


def bind_function(
    function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    code = function.__code__
    end = code.co_argcount + code.co_kwonlyargcount
    others = iter(code.co_varnames[end:])
    parameters = _Parameters(
        code.co_varnames[: code.co_argcount],
        code.co_posonlyargcount,
        code.co_varnames[code.co_argcount : end],
        next(others) if code.co_flags & inspect.CO_VARARGS else None,
        next(others) if code.co_flags & inspect.CO_VARKEYWORDS else None,
    )
    # What the trace has made holds the interpreter's values already.
    is_own = function.__module__ == prelude.__name__ or trace.journal.birth(function)
    read: Callable[[Any, str], Any] = getattr if is_own else trace.outside.part
    return _bind(parameters, args, kwargs, lambda name: read(function, name))


def bind_closure(closure: Closure, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    node = closure.node.args
    parameters = _Parameters(
        tuple(it.arg for it in (*node.posonlyargs, *node.args)),
        len(node.posonlyargs),
        tuple(it.arg for it in node.kwonlyargs),
        node.vararg.arg if node.vararg else None,
        node.kwarg.arg if node.kwarg else None,
    )
    defaults = {"__defaults__": closure.defaults, "__kwdefaults__": closure.keyword_defaults}
    return _bind(parameters, args, kwargs, defaults.__getitem__)


def _bind(
    parameters: _Parameters,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    defaults: Callable[[str], Any],
) -> dict[str, Any]:
    """In the order of the parameters."""
    positional, first_named, keyword_only, rest, named_rest = parameters
    bound, unused, count = {}, dict(kwargs), len(positional)
    for position, name in enumerate(positional):
        is_named = position >= first_named and name in unused
        if position < len(args) and not is_named:
            bound[name] = args[position]
        elif position < len(args):
            raise TypeError(f"got multiple values for argument {name!r}")
        elif is_named:
            bound[name] = unused.pop(name)
        elif count - position <= len(last := defaults("__defaults__") or ()):
            bound[name] = last[position - count]
        else:
            raise TypeError(f"missing required argument: {name!r}")
    for name in keyword_only:
        source = unused if name in unused else dict(defaults("__kwdefaults__") or {})
        if name not in source:
            raise TypeError(f"missing required keyword-only argument: {name!r}")
        bound[name] = source.pop(name)
    if (len(args) > count and not rest) or (unused and not named_rest):
        raise TypeError("got an unexpected argument")
    if rest:
        bound[rest] = args[count:]
    if named_rest:
        bound[named_rest] = trace.journal.made(unused)
    return bound
