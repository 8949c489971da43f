"""Decides how each call is traced: interpreted, replaced, called as it is, or refused."""

from __future__ import annotations

import ast
import enum
import functools
from collections.abc import Callable, Mapping, Sequence
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from opsmith import _native
from opsmith._signature import signature
from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import (
    attributes,
    control,
    expressions,
    generators,
    marked,
    methods,
    natives,
    parameters,
    prelude,
    records,
    replacements,
    statements,
)
from opsmith.jit._full.frames import Closure, Frame
from opsmith.jit._full.source import Definition, definition_of, names_of
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Bound, Choice, Mark, describe, is_constant, leaves, peek
from opsmith.jit._function import Wrapper
from opsmith.jit._ir import is_supported
from opsmith.jit._libraries import is_generated, is_installed, is_library
from opsmith.jit.marker import mark_of

_CACHED_FUNCTION = type(functools.lru_cache(len))
_NATIVE_METHODS = (type(list.append), type(list.__len__))


def call(function: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None) -> Any:
    args, kwargs, cls = tuple(args), dict(kwargs or {}), type(function)
    if cls is MethodType:
        return call(function.__func__, (function.__self__, *args), kwargs)
    if cls is Choice:
        return control.split(function, lambda it: call(it, args, kwargs))
    if cls is Closure:
        return _call_closure(function, args, kwargs)
    if cls is Bound:
        return methods.call(function.owner, function.name, args, kwargs)
    if (replacement := replacements.find(function)) is not None:
        trace.outside.pin(function)
        return replacement(*args, **kwargs)
    if natives.is_of_numpy(function):
        return natives.call_on_data(functools.partial(natives.call_numpy, function), args, kwargs)
    if (op := op_of(function)) is not None:
        trace.outside.pin(function)
        if not signature(op).unified:
            raise Untraceable(
                f"{op.function_name} has `unified: false`, so it must run on each call"
            )
        return natives.call_on_data(function, args, kwargs)
    if cls is FunctionType:
        return _call_function(function, args, kwargs)
    if issubclass(cls, Wrapper):
        return call(trace.outside.part(function, "function"), args, kwargs)
    if cls is functools.partial:
        inner, first, named = (attributes.read(function, it) for it in ("func", "args", "keywords"))
        return call(inner, (*first, *args), {**named, **kwargs})
    if cls is _CACHED_FUNCTION:
        return _call_cached(function, args, kwargs)
    if cls in _NATIVE_METHODS and args and methods.handles(args[0], function):
        return methods.call(args[0], function.__name__, args[1:], kwargs)
    if cls in _NATIVE_METHODS and args and _has_other_dtype(args[0]):
        raise Untraceable(f"a graph has no dtype {args[0].dtype}")
    if (
        cls is BuiltinMethodType
        and is_constant(function.__self__)
        and function.__self__ is not None
    ):
        return methods.call(function.__self__, function.__name__, args, kwargs)
    if (method := attributes.special(function, "__call__")) is not None:
        return call(method, args, kwargs)
    if issubclass(cls, enum.EnumMeta):
        return natives.call_on_data(function, args, kwargs)
    if issubclass(cls, type):
        return records.instantiate(function, *args, **kwargs)
    if not callable(function) or is_constant(function):
        raise TypeError(f"{attributes.class_of(function).__name__!r} object is not callable")
    raise refusal(function)


def call_from_native_code(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Such code, which is marked, may pass arrays and containers of its own."""
    return call(function, natives.adopt(args), {at: natives.adopt(it) for at, it in kwargs.items()})


def refusal(function: Any) -> Untraceable:
    if is_random(function):
        return Untraceable(
            f"{describe(function)} gives random numbers, which a graph would freeze: draw them "
            "outside, and pass them in"
        )
    if function is print:
        return Untraceable("print has a side effect, which a graph cannot repeat")
    return Untraceable(
        f"the tracer cannot see into {describe(function)}, and does not know it to be pure. If it "
        "works on symbolic tensors, mark it with opsmith.jit.marker.unified"
    )


def is_random(thing: Any) -> bool:
    owner = peek(thing, "__objclass__") or peek(thing, "__self__")
    for it in (thing, type(thing), owner, type(owner)):
        name = peek(it, "__name__" if type(it) is ModuleType else "__module__")
        if isinstance(name, str) and (name in ("random", "_random") or "numpy.random" in name):
            return True
    return False


def op_of(function: Any) -> Any:
    """The op of a generated function, or of its builtin."""
    if type(function) is FunctionType and is_generated(function.__globals__):
        builtins = (function.__globals__.get(it) for it in function.__code__.co_names)
        return next(
            filter(None, (op_of(it) for it in builtins if type(it) is BuiltinMethodType)), None
        )
    is_op = type(function) is BuiltinMethodType and type(function.__self__) is _native.Op
    return function.__self__ if is_op else None


def is_opaque(function: FunctionType) -> bool:
    """Whether it belongs to Python or NumPy, whose insides say nothing to a user."""
    module = function.__globals__.get("__name__")
    return is_library(module) and module != prelude.__name__


def _has_other_dtype(thing: Any) -> bool:
    return type(thing) is np.ndarray and not is_supported(thing.dtype)


def _call_function(function: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if (mark := mark_of(function)) is not None:
        trace.outside.pin(function)
        if mark.for_ast:
            return marked.call(mark.function, args, kwargs)
        return call(mark.function, args, kwargs)
    if (generated := records.stand_in_for(function, args)) is not None:
        return generated(function, args, kwargs)
    if is_opaque(function):
        raise refusal(function)
    frame = Frame(function, node := _definition(function), names_of(node))
    arguments, line = parameters.bind_function(function, args, kwargs), trace.recorder.line
    if not line or is_installed(line.file) or not is_installed(function.__code__.co_filename):
        return _run(frame, node, arguments)
    # In another's library, the line that matters to the user is that of the call.
    try:
        return _run(frame, node, arguments)
    except TraceError as error:
        reason = f"{error.reason} (in {describe(function)}, at {error.line})"
    except Exception as error:
        if error is trace.raised:
            raise
        reason = f"{describe(function)} fails on symbolic tensors, with {error!r}"
    raise Untraceable(reason)


def _definition(function: FunctionType) -> Definition:
    code = function.__code__
    if id(code) not in trace.definitions:
        if (found := definition_of(function)) is None:
            raise Untraceable(
                f"the source of {describe(function)} cannot be found, or is not what was imported. "
                "Full-graph mode needs it: define the function with `def` or `lambda` in a file"
            )
        trace.definitions[id(code)] = found, code
    return trace.definitions[id(code)][0]


def _call_closure(closure: Closure, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    frame = Frame(closure.frame.function, closure.node, names_of(closure.node), closure.frame)
    return _run(frame, closure.node, parameters.bind_closure(closure, args, kwargs))


def _run(frame: Frame, node: Definition, arguments: dict[str, Any]) -> Any:
    frame.variables.update(arguments)
    frame.first_argument = next(iter(arguments.values()), Mark.UNBOUND)
    line = trace.recorder.line
    if isinstance(node, ast.Lambda):
        trace.recorder.line = frame.line(node) or line
        result = expressions.evaluate(frame, node.body)
    elif frame.names.is_generator:
        result = generators.generator(frame, node.body)
    else:
        result = statements.returned(statements.run_block(frame, node.body))
    trace.recorder.line = line or trace.recorder.line
    return result


def _call_cached(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """`functools.lru_cache` keeps its result, which is outer state. Each call asks it again."""
    args, kwargs = natives.key(args), {at: natives.key(it) for at, it in kwargs.items()}
    if not all(is_constant(it) or isinstance(it, type | np.ufunc) for it in leaves((args, kwargs))):
        raise Untraceable(f"{describe(function)} is cached, so its arguments must be constants")
    outside, script = trace.outside, trace.outside.script
    given = f"*{script.constant(args)}, **{script.constant(kwargs)}"
    path = f"{describe(function)}({', '.join(map(repr, (*args, *kwargs.values())))})"
    with marked.outside_the_trace():
        value = function(*args, **kwargs)
    return outside.read(value, f"{outside.known(function).variable}({given})", path)
