"""Interprets expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import (
    attributes,
    calls,
    control,
    definitions,
    generators,
    natives,
    numbers,
    operators,
)
from opsmith.jit._full.frames import Frame
from opsmith.jit._full.outside import Log
from opsmith.jit._full.trace import Liberty, trace
from opsmith.jit._sizes import SIGNS, Size, is_integer

OPERATORS: dict[type, str] = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.Div: "truediv",
    ast.Pow: "pow",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.MatMult: "matmul",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.BitXor: "xor",
    ast.LShift: "lshift",
    ast.RShift: "rshift",
    ast.USub: "neg",
    ast.UAdd: "pos",
    ast.Invert: "invert",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_CONVERSIONS: dict[int, Callable[[Any], str]] = {ord("s"): str, ord("r"): repr, ord("a"): ascii}

Use = Literal["if", "while"] | None
"""The statement that a condition decides, if it may compare sizes in the graph."""


def evaluate(frame: Frame, node: ast.expr) -> Any:
    try:
        if (handler := _HANDLERS.get(type(node))) is None:
            raise Untraceable(f"a graph has no expression of the kind {type(node).__name__} here")
        return handler(frame, node)
    except TraceError as error:
        trace.locate(error, frame.line(node))
        raise


def test(frame: Frame, node: ast.expr, use: Use = None) -> Any:
    """A condition: a bool, or a tensor of one."""
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return control.negate(test(frame, node.operand, use))
    if isinstance(node, ast.BoolOp):
        condition = test(frame, node.values[0], use)
        for operand in node.values[1:]:
            second = partial(test, frame, operand, use)
            condition = _short_circuit(node, condition, type(node.op) is ast.Or, second)
        return condition
    if isinstance(node, ast.Compare):
        return operators.truth(_compare(frame, node, use))
    return operators.truth(evaluate(frame, node))


def _compare(frame: Frame, node: ast.Compare, use: Use = None) -> Any:
    def compare(name: str, a: Any, b: Any) -> Any:
        if use and name in SIGNS and is_integer(a) and is_integer(b) and Size in (type(a), type(b)):
            liberty = Liberty.LOOPS if use == "while" else Liberty.COMPARISONS
            if trace.may(liberty, frame.line(node)):
                return numbers.compare(name, a, b)
        return operators.compare(name, a, b)

    def from_link(position: int, left: Any) -> Any:
        right = evaluate(frame, node.comparators[position])
        result = compare(OPERATORS[type(node.ops[position])], left, right)
        if position + 1 == len(node.ops):
            return result
        holds = operators.truth(result)
        return control.branch(holds, lambda: from_link(position + 1, right), lambda: result)

    return from_link(0, evaluate(frame, node.left))


def _boolean(frame: Frame, node: ast.BoolOp) -> Any:
    def decide(second: ast.expr, first: Any) -> Any:
        return _short_circuit(node, operators.truth(first), first, partial(evaluate, frame, second))

    value = evaluate(frame, node.values[0])
    for operand in node.values[1:]:
        value = control.split(value, partial(decide, operand))
    return value


def _short_circuit(node: ast.BoolOp, condition: Any, first: Any, second: Callable[[], Any]) -> Any:
    if isinstance(node.op, ast.Or):
        return control.branch(condition, lambda: first, second)
    return control.branch(condition, second, lambda: first)


def _conditional(frame: Frame, node: ast.IfExp) -> Any:
    return control.branch(
        test(frame, node.test, "if"),
        lambda: evaluate(frame, node.body),
        lambda: evaluate(frame, node.orelse),
    )


def _binary(frame: Frame, node: ast.BinOp) -> Any:
    # A long sum is a deep tree, which recursion could not descend.
    chain = [node]
    while isinstance(first := chain[-1].left, ast.BinOp):
        chain.append(first)
    value = evaluate(frame, first)
    for link in reversed(chain):
        value = operators.binary(OPERATORS[type(link.op)], value, evaluate(frame, link.right))
    return value


def _unary(frame: Frame, node: ast.UnaryOp) -> Any:
    if isinstance(node.op, ast.Not):
        return test(frame, node)
    return operators.unary(OPERATORS[type(node.op)], evaluate(frame, node.operand))


def _call(frame: Frame, node: ast.Call) -> Any:
    callee = node.func
    if isinstance(callee, ast.Attribute) and callee.attr == "append" and len(node.args) == 1:
        owner = _to_append_to(frame, callee.value)
        if type(owner) is Log:
            (item,) = items(frame, node.args)
            return trace.outside.append(owner, item)
        function = attributes.read(owner, "append")
    else:
        function = evaluate(frame, callee)
    if function is super and not node.args:
        return calls.call(super, (frame.load("__class__"), frame.first_argument))
    args, kwargs = items(frame, node.args), keywords(frame, node.keywords)
    line = trace.recorder.line
    trace.recorder.line = frame.line(node) or line
    result = calls.call(function, args, kwargs)
    trace.recorder.line = line
    return result


def _to_append_to(frame: Frame, node: ast.expr) -> Any:
    if isinstance(node, ast.Name):
        return frame.load(node.id, only_to_append=True)
    if isinstance(node, ast.Attribute):
        return attributes.read(evaluate(frame, node.value), node.attr, only_to_append=True)
    return evaluate(frame, node)


def items(frame: Frame, nodes: list[ast.expr]) -> list[Any]:
    found = []
    for node in nodes:
        if isinstance(node, ast.Starred):
            found += operators.items_of(evaluate(frame, node.value))
        else:
            found.append(evaluate(frame, node))
    return found


def keywords(frame: Frame, nodes: list[ast.keyword]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for node in nodes:
        value = evaluate(frame, node.value)
        more = {node.arg: value} if node.arg else operators.mapping_of(value)
        if repeated := found.keys() & more.keys():
            raise TypeError(f"got multiple values for keyword argument {repeated.pop()!r}")
        found |= more
    return found


def _dict(frame: Frame, node: ast.Dict) -> Any:
    found: dict[Any, Any] = {}
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            found |= operators.mapping_of(evaluate(frame, value))
        else:
            hashable = natives.key(evaluate(frame, key))
            found[hashable] = evaluate(frame, value)
    return trace.journal.made(found)


def _slice(frame: Frame, node: ast.Slice) -> slice:
    return slice(*(it and evaluate(frame, it) for it in (node.lower, node.upper, node.step)))


def _named(frame: Frame, node: ast.NamedExpr) -> Any:
    frame.store(node.target.id, value := evaluate(frame, node.value))
    return value


def _formatted(frame: Frame, node: ast.FormattedValue) -> Any:
    value = evaluate(frame, node.value)
    if node.conversion in _CONVERSIONS:
        value = calls.call(_CONVERSIONS[node.conversion], (value,))
    spec = evaluate(frame, node.format_spec) if node.format_spec else ""
    return calls.call(format, (value, spec))


_HANDLERS: dict[type, Callable[[Frame, Any], Any]] = {
    ast.Constant: lambda frame, node: node.value,
    ast.Name: lambda frame, node: frame.load(node.id),
    ast.Attribute: lambda frame, node: attributes.read(evaluate(frame, node.value), node.attr),
    ast.Subscript: lambda frame, node: operators.get_item(
        evaluate(frame, node.value), evaluate(frame, node.slice)
    ),
    ast.Slice: _slice,
    ast.Call: _call,
    ast.BinOp: _binary,
    ast.UnaryOp: _unary,
    ast.BoolOp: _boolean,
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.NamedExpr: _named,
    ast.Tuple: lambda frame, node: tuple(items(frame, node.elts)),
    ast.List: lambda frame, node: trace.journal.made(items(frame, node.elts)),
    ast.Set: lambda frame, node: trace.journal.made(set(map(natives.key, items(frame, node.elts)))),
    ast.Dict: _dict,
    ast.JoinedStr: lambda frame, node: natives.call_on_data("".join, (items(frame, node.values),)),
    ast.FormattedValue: _formatted,
    ast.Lambda: lambda frame, node: definitions.closure(frame, node),
    **dict.fromkeys(
        (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
        lambda frame, node: generators.comprehension(frame, node),
    ),
}
