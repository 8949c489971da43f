"""Interprets statements. Each gives its outcome: None, BREAK, CONTINUE, a `Return` or a choice."""

from __future__ import annotations

import ast
import importlib
from collections.abc import Callable
from itertools import islice
from typing import Any

from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import (
    attributes,
    control,
    definitions,
    exceptions,
    expressions,
    iteration,
    loops,
    operators,
    patterns,
)
from opsmith.jit._full.frames import Frame
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Choice, Mark, Return, options_of
from opsmith.jit._tensor import Tensor

_JUMPS = (ast.Return, ast.Break, ast.Continue)
_DEEPEST_FOLD = 8


def run_block(frame: Frame, body: list[ast.stmt]) -> Any:
    """After a jump that depends on data, each stretch up to the next jump is a branch."""
    last, outcome = -1, None

    def run_stretch() -> Any:
        nonlocal last
        for last in range(start, len(body)):
            if (ending := execute(frame, body, last)) is not None:
                if type(ending) is _Folded:
                    last, ending = len(body) - 1, ending.outcome
                return ending
        return None

    while last + 1 < len(body) and control.may_proceed(outcome):
        start = last + 1
        is_dead = None if outcome is None else frame.deadness(lambda it: it.after[body[last]])
        outcome = control.proceed(outcome, run_stretch, is_dead)
    return outcome


class _Folded:
    """The outcome of an `if` that took the rest of its block as its `else`."""

    def __init__(self, outcome: Any) -> None:
        self.outcome = outcome


def execute(frame: Frame, body: list[ast.stmt], position: int) -> Any:
    node = body[position]
    line = frame.line(node)
    trace.recorder.line = line or trace.recorder.line
    try:
        if type(node) is ast.If:
            return _if(frame, node, body, position)
        if (handler := _HANDLERS.get(type(node))) is None:
            raise Untraceable(f"a graph has no statement of the kind {type(node).__name__}")
        return handler(frame, node)
    except TraceError as error:
        trace.locate(error, line)
        raise


def assign(frame: Frame, target: ast.expr, value: Any) -> None:
    if isinstance(target, ast.Name):
        frame.store(target.id, value)
    elif isinstance(target, ast.Attribute):
        attributes.write(expressions.evaluate(frame, target.value), target.attr, value)
    elif isinstance(target, ast.Subscript):
        owner = expressions.evaluate(frame, target.value)
        operators.set_item(owner, expressions.evaluate(frame, target.slice), value)
    else:
        assert isinstance(target, ast.Tuple | ast.List)
        items = control.split(value, lambda it: _unpack(it, target.elts))
        for inner, item in zip(target.elts, items, strict=True):
            assign(frame, inner.value if isinstance(inner, ast.Starred) else inner, item)


def _unpack(value: Any, targets: list[ast.expr]) -> tuple[Any, ...]:
    count, steps = len(targets), iteration.iterate(value)
    star = next((at for at, it in enumerate(targets) if isinstance(it, ast.Starred)), None)
    items = list(islice(steps, count + 1 if star is None else None))
    if star is not None and len(items) >= count - 1:
        rest = slice(star, len(items) - (count - 1 - star))
        items[rest] = [trace.journal.made(items[rest])]
    if len(items) != count:
        raise ValueError(f"wrong number of values to unpack (expected {count})")
    return tuple(items)


def _if(frame: Frame, node: ast.If, body: list[ast.stmt], position: int) -> Any:
    checks_sizes = isinstance(node.body[-1], ast.Raise)
    condition = expressions.test(frame, node.test, None if checks_sizes else "if")
    if type(condition) is not Tensor:
        return run_block(frame, node.body if condition else node.orelse)
    folds = isinstance(node.body[-1], _JUMPS) and trace.journal.depth < _DEEPEST_FOLD
    otherwise = [*node.orelse, *body[position + 1 :]] if folds else node.orelse
    outcome = control.branch(
        condition,
        lambda: run_block(frame, node.body),
        lambda: run_block(frame, otherwise),
        frame.deadness(lambda it: it.after[body[-1] if folds else node]),
    )
    return _Folded(outcome) if folds else outcome


def _while(frame: Frame, node: ast.While) -> Any:
    outcome = loops.run_while(
        lambda: expressions.test(frame, node.test, "while"),
        lambda: _round(frame, node),
        frame.deadness(lambda it: it.after_round[node]),
    )
    return _after_loop(frame, node, outcome)


def _for(frame: Frame, node: ast.For) -> Any:
    def visit(item: Any) -> Any:
        assign(frame, node.target, item)
        return _round(frame, node)

    is_dead = frame.deadness(lambda it: it.after_round[node])
    iterable = expressions.evaluate(frame, node.iter)
    outcome = control.split(
        iterable, lambda it: loops.run_for(iteration.iterate(it), visit, is_dead)
    )
    return _after_loop(frame, node, outcome)


def _round(frame: Frame, node: ast.For | ast.While) -> Any:
    line = trace.recorder.line
    outcome = control.replaced(run_block(frame, node.body), Mark.CONTINUE, None)
    trace.recorder.line = line
    return outcome


def _after_loop(frame: Frame, node: ast.For | ast.While, outcome: Any) -> Any:
    outcome = control.replaced(outcome, Mark.BREAK, Mark.LEFT)
    if node.orelse:
        outcome = control.proceed(outcome, lambda: run_block(frame, node.orelse))
    return control.replaced(outcome, Mark.LEFT, None)


def _return(frame: Frame, node: ast.Return) -> Return:
    return Return(expressions.evaluate(frame, node.value) if node.value else None)


def returned(outcome: Any) -> Any:
    """The result of a function whose body ended so."""
    values = [it.value if type(it) is Return else None for it in options_of(outcome)]
    if type(outcome) is not Choice:
        return values[0]
    return control.split(
        Choice(outcome.tag, dict(zip(outcome.options, values, strict=True))), _same
    )


def _same(value: Any) -> Any:
    return value


def _expression(frame: Frame, node: ast.Expr) -> None:
    expressions.evaluate(frame, node.value)


def _assign(frame: Frame, node: ast.Assign) -> None:
    value = expressions.evaluate(frame, node.value)
    for target in node.targets:
        assign(frame, target, value)


def _annotated(frame: Frame, node: ast.AnnAssign) -> None:
    if node.value is not None:
        assign(frame, node.target, expressions.evaluate(frame, node.value))


def _augmented(frame: Frame, node: ast.AugAssign) -> None:
    def updated(current: Any) -> Any:
        operand = expressions.evaluate(frame, node.value)
        return operators.in_place(expressions.OPERATORS[type(node.op)], current, operand)

    target = node.target
    if isinstance(target, ast.Name):
        frame.store(target.id, updated(frame.load(target.id)))
        return
    owner = expressions.evaluate(frame, target.value)
    if isinstance(target, ast.Attribute):
        attributes.write(owner, target.attr, updated(attributes.read(owner, target.attr)))
    else:
        key = expressions.evaluate(frame, target.slice)
        operators.set_item(owner, key, updated(operators.get_item(owner, key)))


def _delete(frame: Frame, node: ast.Delete) -> None:
    pending = list(reversed(node.targets))
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Tuple | ast.List):
            pending += reversed(target.elts)
        elif isinstance(target, ast.Subscript):
            owner = expressions.evaluate(frame, target.value)
            operators.delete_item(owner, expressions.evaluate(frame, target.slice))
        elif isinstance(target, ast.Attribute):
            attributes.delete(expressions.evaluate(frame, target.value), target.attr)
        elif isinstance(target, ast.Name):
            frame.load(target.id)
            frame.store(target.id, Mark.UNBOUND)


def _import(frame: Frame, node: ast.Import) -> None:
    for alias in node.names:
        module, top = importlib.import_module(alias.name), alias.name.partition(".")[0]
        frame.store(alias.asname or top, module if alias.asname else importlib.import_module(top))


def _import_from(frame: Frame, node: ast.ImportFrom) -> None:
    names = [it.name for it in node.names]
    module = __import__(node.module or "", frame.function.__globals__, None, names, node.level)
    for alias in node.names:
        try:
            frame.store(alias.asname or alias.name, attributes.read(module, alias.name))
        except AttributeError as error:
            raise ImportError(str(error)) from None


_HANDLERS: dict[type, Callable[[Frame, Any], Any]] = {
    ast.Expr: _expression,
    ast.Assign: _assign,
    ast.AnnAssign: _annotated,
    ast.AugAssign: _augmented,
    ast.Delete: _delete,
    ast.While: _while,
    ast.For: _for,
    ast.Return: _return,
    ast.Break: lambda frame, node: Mark.BREAK,
    ast.Continue: lambda frame, node: Mark.CONTINUE,
    **dict.fromkeys((ast.Pass, ast.Global, ast.Nonlocal), lambda frame, node: None),
    ast.Import: _import,
    ast.ImportFrom: _import_from,
    # The modules of the interpreter import each other, so these are looked up when they run.
    ast.FunctionDef: lambda frame, node: definitions.define_function(frame, node),
    ast.ClassDef: lambda frame, node: definitions.define_class(frame, node),
    ast.Raise: lambda frame, node: exceptions.run_raise(frame, node),
    ast.Assert: lambda frame, node: exceptions.run_assert(frame, node),
    ast.Try: lambda frame, node: exceptions.run_try(frame, node),
    ast.With: lambda frame, node: exceptions.run_with(frame, node),
    ast.Match: lambda frame, node: patterns.run_match(frame, node),
}
