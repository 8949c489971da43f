"""Makes a program's graph hold what the program does around it: its guards and its writes."""

import itertools
import json
from typing import Any

from opsmith.jit._program import Program
from opsmith.jit._sizes import Size, atoms_in


def standalone_text(program: Program) -> str:
    """The program must be `plain`, so that its last outputs are the values of written inputs."""
    graph = json.loads(program.text)
    outputs = graph["outputs"]
    graph["writes"] = [{"input": at, "value": outputs[k]["value"]} for at, k in program.writes]
    del outputs[len(program.outputs) :]
    graph["nodes"] = _Checks(program, graph).nodes + graph["nodes"]
    return json.dumps(graph)


class _Checks:
    """The nodes that refuse the sizes which the trace did not follow."""

    def __init__(self, program: Program, graph: dict[str, Any]) -> None:
        self.nodes: list[dict[str, Any]] = []
        ids = [it["id"] for it in graph["inputs"]]
        self._inputs = dict(zip(program.graph.inputs, ids, strict=True))
        self._ids = itertools.count(max([*ids, _largest_id(graph["nodes"])]) + 1)
        self._atoms: dict[int, int] = {}
        for guard in program.guards:
            holds = self._number(guard.comparison, self._size(guard.left), self._size(guard.right))
            message = f"the graph was saved only for inputs where {guard}"
            self.nodes.append(
                {"op": "check", "error": "value", "message": message, "args": [holds]}
            )

    def _size(self, size: Any) -> Any:
        if type(size) is not Size:
            return {"int": size}
        for position in atoms_in([size], skip=self._atoms.__contains__):
            atom = size.recorder.atoms[position]
            if atom.function is not None:
                found = self._number(atom.function, *map(self._size, atom.operands))
            else:
                assert atom.value is not None, "a guard reads only the inputs"
                found = self._add("size", [self._inputs[atom.value]], axis=atom.axis)
            self._atoms[position] = found
        total: Any = {"int": 0}
        for factors, coefficient in size.terms:
            term: Any = {"int": coefficient}
            for position in factors:
                term = self._number("mul", term, self._atoms[position])
            total = self._number("add", total, term)
        return total

    def _number(self, name: str, *args: Any) -> int:
        return self._add("number", list(args), name=name)

    def _add(self, op: str, args: list[Any], **attributes: Any) -> int:
        out = next(self._ids)
        self.nodes.append({"op": op, **attributes, "args": args, "out": [out]})
        return out


def _largest_id(nodes: list[dict[str, Any]]) -> int:
    ids = [0]
    for node in nodes:
        ids += node["out"]
        for block in (node[key] for key in ("then", "else", "body") if key in node):
            ids += [*block["params"], _largest_id(block["nodes"])]
    return max(ids)
