"""`raise`, `assert`, `try` and `with`.

An exception that depends on data is a check in the graph. When a check fails, the plain function
runs, so the exception and its handlers are the real ones.
"""

from __future__ import annotations

import ast
import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import attributes, calls, control, expressions, statements
from opsmith.jit._full.frames import Frame
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Mark, describe, options_of

_NOT_THE_USERS = (TraceError, RecursionError)


def run_raise(frame: Frame, node: ast.Raise) -> None:
    if node.exc is None:
        error = sys.exc_info()[1] or RuntimeError("No active exception to reraise")
    elif isinstance(node.exc, ast.Call) and not trace.handlers:
        cls = expressions.evaluate(frame, node.exc.func)
        is_class = isinstance(cls, type) and issubclass(cls, Exception)
        error = _sketch(cls, node.exc.args) if is_class else expressions.evaluate(frame, node.exc)
    else:
        error = expressions.evaluate(frame, node.exc)
    error = calls.call(error) if isinstance(error, type) else error
    if not isinstance(error, Exception):
        raise Untraceable(f"a graph cannot raise {describe(error)}")
    trace.raised = error
    raise error


def run_assert(frame: Frame, node: ast.Assert) -> None:
    if sys.flags.optimize or (condition := expressions.test(frame, node.test)) is True:
        return
    if condition is False and trace.handlers and node.msg:
        trace.raised = AssertionError(expressions.evaluate(frame, node.msg))
    else:
        trace.raised = _sketch(AssertionError, [node.msg] if node.msg else [])
    control.require(condition, trace.raised)


def _sketch(cls: type[Exception], args: list[ast.expr]) -> Exception:
    """One that no code will read. Its real message may need values, so it has only the words."""
    parts = [it for arg in args[:1] for it in getattr(arg, "values", [arg])]
    words = (str(it.value) if isinstance(it, ast.Constant) else "..." for it in parts)
    return cls.__new__(cls, "".join(words))


def run_try(frame: Frame, node: ast.Try) -> Any:
    if not node.finalbody:
        return _run_handled(frame, node)
    try:
        outcome = _run_handled(frame, node)
    except _NOT_THE_USERS:
        raise
    except Exception:
        _run_finally(frame, node)
        raise
    _run_finally(frame, node)
    return outcome


def _run_finally(frame: Frame, node: ast.Try) -> None:
    if any(it is not None for it in options_of(statements.run_block(frame, node.finalbody))):
        raise Untraceable("a graph has no `return`, `break` or `continue` out of `finally`")


def _run_handled(frame: Frame, node: ast.Try) -> Any:
    try:
        with _handling():
            outcome = statements.run_block(frame, node.body)
    except _NOT_THE_USERS:
        raise
    except Exception as error:
        for handler in node.handlers:
            if handler.type is None or isinstance(error, expressions.evaluate(frame, handler.type)):
                if handler.name:
                    frame.store(handler.name, trace.journal.made(error))
                outcome = statements.run_block(frame, handler.body)
                if handler.name:
                    frame.store(handler.name, Mark.UNBOUND)
                return outcome
        raise
    if not node.orelse:
        return outcome
    return control.proceed(outcome, lambda: statements.run_block(frame, node.orelse))


def run_with(frame: Frame, node: ast.With, position: int = 0) -> Any:
    if position == len(node.items):
        return statements.run_block(frame, node.body)
    item = node.items[position]
    manager = expressions.evaluate(frame, item.context_expr)
    is_native = type(manager) in (np.errstate, contextlib.nullcontext, contextlib.suppress)
    is_native = is_native and trace.journal.knows(manager)

    def call(name: str, *args: Any) -> Any:
        if is_native:
            return getattr(manager, name)(*args)
        if (method := attributes.special(manager, name)) is None:
            raise Untraceable(f"{describe(manager)} cannot be entered in a graph")
        return calls.call(method, args)

    entered = call("__enter__")
    try:
        with _handling():
            if item.optional_vars is not None:
                statements.assign(frame, item.optional_vars, entered)
            outcome = run_with(frame, node, position + 1)
    except BaseException as error:
        if isinstance(error, _NOT_THE_USERS) or not isinstance(error, Exception):
            if is_native:
                call("__exit__", None, None, None)
        elif call("__exit__", type(error), trace.journal.made(error), None):
            return None
        raise
    call("__exit__", None, None, None)
    return outcome


@contextlib.contextmanager
def _handling() -> Iterator[None]:
    trace.handlers += 1
    try:
        yield
    finally:
        trace.handlers -= 1
