"""What a trace records: immutable values, and the nodes that compute them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit._errors import Line

if TYPE_CHECKING:
    from opsmith.jit._memory import Storage

Shape = tuple[Any, ...]
"""Each length is an `int` or a `Size`."""

DType = np.dtype[Any]

NUMBER_DTYPES: dict[type, DType] = {it: np.dtype(it) for it in (bool, int, float)}
NUMBER_TYPES: dict[DType, type] = {dtype: it for it, dtype in NUMBER_DTYPES.items()}
_DTYPES = frozenset(map(np.dtype, ("?", "i1", "u1", "i2", "i4", "i8", "f2", "f4", "f8")))
_BLOCK_NAMES = {"if": ("then", "else"), "while": ("body",)}


def is_supported(dtype: DType) -> bool:
    return dtype in _DTYPES or (dtype.kind == "V" and dtype.name == "bfloat16")


@dataclass(eq=False, slots=True)
class Value:
    shape: Shape
    dtype: DType
    scope: Scope = field(repr=False)
    is_number: bool = False
    """Whether it is a Python number at run time, and not a tensor."""

    def describe(self) -> str:
        if self.is_number:
            return NUMBER_TYPES[self.dtype].__name__
        return f"{self.dtype.name}[{', '.join(map(_length_text, self.shape))}]"


@dataclass(eq=False, slots=True)
class Node:
    op: str
    """One of the executor's kinds of node."""
    inputs: list[Any]
    """Values and constants."""
    attrs: dict[str, Any]
    outputs: list[Value]
    line: Line | None
    scopes: tuple[Scope, ...] = ()

    @property
    def name(self) -> str:
        return str(self.attrs.get("name", self.op))

    @property
    def blocks(self) -> dict[str, Scope]:
        """Its scopes, by the executor's names for them."""
        return dict(zip(_BLOCK_NAMES.get(self.op, ()), self.scopes, strict=True))


@dataclass(eq=False, repr=False)
class Scope:
    """The whole graph, a branch, or the body of a loop."""

    params: list[Value] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    results: list[Any] = field(default_factory=list)
    written: dict[Storage, Value] = field(default_factory=dict)
    """What the scope left in each storage from outside that it wrote."""
    is_open: bool = True


@dataclass(eq=False, repr=False)
class Graph:
    inputs: list[Value]
    nodes: list[Node]
    outputs: list[Value]

    def __str__(self) -> str:
        names: dict[Value, str] = {}
        return "\n".join(_lines("graph", Scope(self.inputs, self.nodes, self.outputs), names))


def all_nodes(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for scope in node.scopes:
            yield from all_nodes(scope.nodes)


def _length_text(length: Any) -> str:
    return str(length) if type(length) is int else str(length.text)


def _lines(title: str, scope: Scope, names: dict[Value, str]) -> Iterator[str]:
    def use(operand: Any) -> str:
        if type(operand) is Value:
            return names.setdefault(operand, f"%{len(names)}")
        return repr(operand)

    def define(values: list[Value]) -> str:
        return ", ".join(f"{use(value)}: {value.describe()}" for value in values)

    yield f"{title}({define(scope.params)}):"
    for node in scope.nodes:
        hidden = ("name", "library", "fingerprint")
        attrs = [f"{key}={value}" for key, value in node.attrs.items() if key not in hidden]
        call = f"{node.name}({', '.join([*map(use, node.inputs), *attrs])})"
        yield f"  {define(node.outputs)} = {call}" if node.outputs else f"  {call}"
        for inner_title, inner in node.blocks.items():
            yield from (f"    {line}" for line in _lines(inner_title, inner, names))
    yield f"  return {', '.join(map(use, scope.results))}"
