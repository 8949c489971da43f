"""Writes a recorded graph in the executor's format."""

import json
from typing import Any

from opsmith.jit._ir import NUMBER_TYPES, Node, Scope, Value


class Lowering:
    """Values are numbered as they are met, so equal structures give equal texts."""

    def __init__(self) -> None:
        self._ids: dict[Value, int] = {}
        self._inputs: list[dict[str, Any]] = []

    def add_input(self, value: Value, axes: list[Any], name: str | None) -> None:
        described: dict[str, Any] = {"id": self._operand(value)}
        if name is not None:
            described["name"] = name
        if value.is_number:
            described["number"] = NUMBER_TYPES[value.dtype].__name__
        else:
            described |= {"dtype": value.dtype.name, "shape": axes}
        self._inputs.append(described)

    def text(
        self, nodes: list[Node], outputs: list[tuple[Value, bool]], writes: list[tuple[int, Value]]
    ) -> str:
        """Each output says whether it is a NumPy scalar."""
        graph = {
            "inputs": self._inputs,
            "nodes": [self._node(node) for node in nodes],
            "outputs": [{"value": self._operand(it), "scalar": scalar} for it, scalar in outputs],
            "writes": [{"input": at, "value": self._operand(value)} for at, value in writes],
        }
        return json.dumps(graph, separators=(",", ":"))

    def _node(self, node: Node) -> dict[str, Any]:
        described = {"op": node.op, **node.attrs, "args": self._operands(node.inputs)}
        for name, scope in node.blocks.items():
            described[name] = self._block(scope)
        return described | {"out": self._operands(node.outputs)}

    def _block(self, scope: Scope) -> dict[str, Any]:
        return {
            "params": self._operands(scope.params),
            "nodes": [self._node(node) for node in scope.nodes],
            "results": self._operands(scope.results),
        }

    def _operands(self, operands: list[Any]) -> list[Any]:
        return [self._operand(operand) for operand in operands]

    def _operand(self, operand: Any) -> Any:
        if type(operand) is Value:
            return self._ids.setdefault(operand, len(self._ids))
        if operand is None:
            return None
        if isinstance(operand, float):
            return {"float": repr(operand)}
        return {"text" if isinstance(operand, str) else type(operand).__name__: operand}
