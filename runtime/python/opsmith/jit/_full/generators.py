"""Comprehensions and generator functions. Both are as lazy as Python's."""

from __future__ import annotations

import ast
from collections.abc import Generator, Iterator
from functools import lru_cache
from typing import Any

from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import control, expressions, iteration, loops, natives, statements
from opsmith.jit._full.frames import Frame
from opsmith.jit._full.journal import Place
from opsmith.jit._full.source import own_nodes, yields
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Choice, Mark


def comprehension(outer: Frame, node: Any) -> Any:
    clauses: list[ast.comprehension] = node.generators
    targets = (it for clause in clauses for it in ast.walk(clause.target))
    frame = outer.inner(
        frozenset(it.id for it in targets if isinstance(it, ast.Name) and type(it.ctx) is ast.Store)
    )
    first = iteration.iterate(expressions.evaluate(outer, clauses[0].iter))

    def source(level: int) -> Any:
        return (
            iteration.iterate(expressions.evaluate(frame, clauses[level].iter)) if level else first
        )

    def element() -> Any:
        if isinstance(node, ast.DictComp):
            key = natives.key(expressions.evaluate(frame, node.key))
            return key, expressions.evaluate(frame, node.value)
        return expressions.evaluate(frame, node.elt)

    def items(level: int) -> Iterator[Any]:
        for item in source(level):
            statements.assign(frame, clauses[level].target, item)
            if all(_decided(frame, it) for it in clauses[level].ifs):
                yield from items(level + 1) if level + 1 < len(clauses) else [element()]

    def feed(visit: Any, outer_is_dead: control.IsDead, level: int = 0) -> Any:
        def is_dead(place: Place, outcome: Any) -> bool:
            return place.owner is frame.variables or outer_is_dead(place, outcome)

        def after_tests(passed: int) -> Any:
            if passed < len(tests := clauses[level].ifs):
                condition = expressions.test(frame, tests[passed])
                return control.branch(condition, lambda: after_tests(passed + 1), lambda: None)
            is_last = level + 1 == len(clauses)
            return visit(element()) if is_last else feed(visit, outer_is_dead, level + 1)

        def take(item: Any) -> Any:
            statements.assign(frame, clauses[level].target, item)
            return after_tests(0)

        return loops.run_for(source(level), take, is_dead)

    if isinstance(node, ast.GeneratorExp):
        steps = iteration.Steps(items(0))
        steps.feed = feed
        return steps
    if isinstance(node, ast.SetComp):
        return trace.journal.made(set(map(natives.key, items(0))))
    return trace.journal.made((dict if isinstance(node, ast.DictComp) else list)(items(0)))


def generator(frame: Frame, body: list[ast.stmt]) -> Any:
    return iteration.Steps(_generate(frame, body))


def _generate(frame: Frame, body: list[ast.stmt]) -> Generator[Any, None, Any]:
    for node in body:
        try:
            if _has_yield(node):
                outcome = yield from _generate_from(frame, node)
            else:
                outcome = statements.run_block(frame, [node])
            if type(outcome) is Choice:
                raise Untraceable("how many items this generator gives would depend on the data")
        except TraceError as error:
            trace.locate(error, frame.line(node))
            raise
        if outcome is not None:
            return outcome
    return None


def _generate_from(frame: Frame, node: ast.stmt) -> Generator[Any, None, Any]:
    match node:
        case ast.Expr(ast.Yield(value)):
            yield value and expressions.evaluate(frame, value)
        case ast.Expr(ast.YieldFrom(value)):
            yield from iteration.iterate(expressions.evaluate(frame, value))
        case ast.If():
            chosen = node.body if _decided(frame, node.test) else node.orelse
            return (yield from _generate(frame, chosen))
        case ast.For() | ast.While():
            for _ in _rounds(frame, node):
                outcome = yield from _generate(frame, node.body)
                if outcome is not None and outcome is not Mark.CONTINUE:
                    return None if outcome is Mark.BREAK else outcome
            return (yield from _generate(frame, node.orelse))
        case _:
            raise Untraceable("in a graph, `yield` must be a statement, outside `try` and `with`")
    return None


def _rounds(frame: Frame, node: ast.For | ast.While) -> Iterator[None]:
    if isinstance(node, ast.While):
        while _decided(frame, node.test):
            yield None
    else:
        for item in iteration.iterate(expressions.evaluate(frame, node.iter)):
            statements.assign(frame, node.target, item)
            yield None


def _decided(frame: Frame, node: ast.expr) -> bool:
    if type(condition := expressions.test(frame, node)) is not bool:
        raise Untraceable("how many items this gives would depend on the data: use a mask")
    return condition


@lru_cache(maxsize=4096)
def _has_yield(node: ast.stmt) -> bool:
    return yields(own_nodes([node]))
