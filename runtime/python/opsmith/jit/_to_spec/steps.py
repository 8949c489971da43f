"""Picks the nodes that the results need, and refuses those that no formula can express."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from opsmith.jit._errors import TraceError
from opsmith.jit._ir import Node, Value
from opsmith.jit._sizes import same, same_shape

Kind = Literal["map", "fill", "reduce", "dot", "expand", "size"]

_WHAT = {
    "call": "a call of another op",
    "index": "indexing",
    "matmul": "a product with a matrix",
    "setitem": "assignment to part of an array",
    "while": "a loop on tensors",
}


class Step(NamedTuple):
    kind: Kind
    name: str
    operands: list[Any]
    output: Value
    node: Node


def refusal(what: str, node: Node | None = None) -> TraceError:
    scope = "to_spec takes elementwise maths and reductions of the last axis"
    return TraceError(f"{scope}, but not {what}", node.line if node else None)


def steps_for(nodes: list[Node], results: Sequence[Value]) -> list[Step]:
    needed, steps = set(results), []
    for node in reversed(list(_flattened(nodes))):
        for position, output in enumerate(node.outputs):
            if output in needed:
                steps.append(_step(node, position))
                needed.update(it for it in steps[-1].operands if type(it) is Value)
    return steps[::-1]


def _flattened(nodes: list[Node]) -> Iterator[Node]:
    """A formula's locals are lazy, so a branch's statements can stand outside it."""
    for node in nodes:
        for scope in node.scopes if node.op == "if" else ():
            yield from _flattened(scope.nodes)
        yield node


def _step(node: Node, position: int) -> Step:
    output, inputs = node.outputs[position], node.inputs

    def step(kind: Kind, name: str, operands: list[Any]) -> Step:
        return Step(kind, name, operands, output, node)

    match node.op:
        case "prim" | "number":
            return step("map", node.name, inputs)
        case "cast" | "item":
            return step("map", "cast", inputs)
        case "if":
            return step("map", "if", [inputs[0], *(it.results[position] for it in node.scopes)])
        case "size":
            return step("size", "size", inputs)
        case "broadcast":
            return step("fill", "cast", inputs[:1])
        case "reduce":
            if list(node.attrs["axes"]) != [len(inputs[0].shape) - 1]:
                raise refusal("a reduction of other axes: give it axis=-1", node)
            return step("reduce", node.name.removeprefix("int_"), inputs)
        case "matmul" if len(inputs[1].shape) == 1:
            return step("dot", "sum", inputs)
        case "reshape" | "index" if node.op == "reshape" or _takes_all(node):
            before, after = inputs[0].shape, output.shape
            if same_shape(before, after):
                return step("map", "cast", inputs[:1])
            if after and same_shape(before, after[:-1]) and same(after[-1], 1):
                return step("expand", "cast", inputs[:1])
    raise refusal(_WHAT.get(node.op, node.op), node)


def _takes_all(node: Node) -> bool:
    return "at" not in node.attrs["key"] and all(it is None for it in node.inputs[1:])
