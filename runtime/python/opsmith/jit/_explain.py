"""`explain`: what the tracer makes of one call, as text or for Graphviz."""

from __future__ import annotations

import inspect
import linecache
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from types import MethodType
from typing import Any

from opsmith.jit import _containers, _lazy
from opsmith.jit._dynamic import is_foreign, match_specs
from opsmith.jit._errors import TraceError
from opsmith.jit._function import StaticFunction, unwrap
from opsmith.jit._ir import Graph, Node, Value, all_nodes
from opsmith.jit._lazy.breaks import Break

_FORMATS = ("text", "dot", "graphviz")
_FOREIGN = "another framework's tensor is among the inputs, so the plain function runs"


@dataclass
class _Facts:
    title: str
    graphs: Sequence[Graph] = ()
    guards: Sequence[str] = ()
    breaks: Sequence[Break] = ()
    notes: dict[str, Sequence[str]] = field(default_factory=dict)

    def sections(self) -> dict[str, Sequence[str]]:
        found = {"guards": self.guards, "breaks": list(map(_break_text, self.breaks)), **self.notes}
        return {title: items for title, items in found.items() if items}


class Explanation(str):
    """The text. It also has the parts that the text was made from."""

    graphs: list[Graph]
    guards: list[str]
    breaks: list[Break]
    _facts: _Facts

    def to_dot(self) -> str:
        """The same in Graphviz's language."""
        return "\n".join(_dot(self._facts))

    def __repr__(self) -> str:
        return str(self)


def explain(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Explanation:
    """Shows the graphs, guards and breaks of `fn(*args, **kwargs)`.

    With `format="dot"` the text is for Graphviz, unless `fn` itself has a parameter of that name.
    A plain function is explained as the default mode would trace it. That mode calls the function,
    on copies of its array arguments. Full-graph mode only traces it, and shows what it cannot
    convert as a break. Neither changes `fn.trace_count` or the cache.
    """
    if not callable(fn):
        raise TypeError(f"explain takes a function, not {type(fn).__name__}")
    function, static = unwrap(fn)
    form = "text" if _has_parameter(function, "format") else kwargs.pop("format", "text")
    if form not in _FORMATS:
        raise ValueError(f"explain: format must be 'text' or 'dot', not {form!r}")
    if static and type(function) is MethodType and type(static.function) is not MethodType:
        args = (function.__self__, *args)
        function = function.__func__
    is_full = static is not None and static.full_graph
    name = getattr(function, "__name__", type(function).__name__)
    facts = _Facts(f"{name}, in {'full-graph' if is_full else 'the default'} mode")
    if any(map(is_foreign, _containers.flatten((args, kwargs))[0])):
        facts.breaks = [Break(None, _FOREIGN, 0)]
    elif static is not None and is_full:
        _trace_whole(facts, static, args, kwargs)
    else:
        match_specs(function, static.input_spec if static else None, args, kwargs)
        report = _lazy.watch(function, args, kwargs)
        facts.graphs, facts.guards, facts.breaks = report.graphs, report.guards, report.breaks
        facts.notes["the pending nodes run early"] = list(map(_break_text, report.pauses))
    result = Explanation("\n".join((_text if form == "text" else _dot)(facts)))
    result.graphs, result.guards = list(facts.graphs), list(facts.guards)
    result.breaks, result._facts = list(facts.breaks), facts
    return result


def _has_parameter(function: Callable[..., Any], name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False


def _trace_whole(
    facts: _Facts, static: StaticFunction[..., Any], args: Any, kwargs: dict[str, Any]
) -> None:
    try:
        traced = static.engine.trace_aside(args, kwargs)
    except TraceError as error:
        facts.breaks = [Break(error.line, f"{error.reason} (a call raises TraceError)", 0)]
        return
    if traced.graph is None:
        facts.breaks = [Break(None, _FOREIGN, 0)]
    else:
        facts.graphs, facts.guards = [traced.graph], traced.guards
        facts.notes["each call also changes"] = traced.effects


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _headline(facts: _Facts) -> str:
    counts = {"graph": facts.graphs, "guard": facts.guards, "break": facts.breaks}
    return f"{facts.title}: {', '.join(_count(len(it), noun) for noun, it in counts.items())}"


def _break_text(it: Break) -> str:
    if it.line is None:
        return it.reason
    source = linecache.getline(*it.line).strip()
    return f"{it.line} (line {it.line.number}): {it.reason}" + f"\n  {source}" * bool(source)


def _text(facts: _Facts) -> Iterator[str]:
    yield _headline(facts)
    for number, graph in enumerate(facts.graphs, 1):
        yield f"\ngraph {number}, of {_count(len(list(all_nodes(graph.nodes))), 'node')}:"
        yield textwrap.indent(str(graph), "  ")
    for title, items in facts.sections().items():
        yield f"\n{title}:"
        yield from (textwrap.indent(it, "  ") for it in items)


def _dot(facts: _Facts) -> Iterator[str]:
    yield "digraph trace {"
    yield f"  label={_label(_headline(facts))}; labelloc=t; node [shape=box, fontname=monospace];"
    drawing = _Drawing()
    for number, graph in enumerate(facts.graphs, 1):
        drawing.block(f"graph {number}", graph.inputs, graph.nodes, graph.outputs)
    for title, items in facts.sections().items():
        drawing.box("\n".join([f"{title}:", *items]), "note")
    yield from drawing.lines
    # An edge within a cluster would pull its ends into that cluster.
    yield from drawing.edges
    yield "}"


class _Drawing:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.edges: list[str] = []
        self._sources: dict[Value, str] = {}
        self._indent = "  "

    def box(self, text: str, shape: str, operands: Sequence[Any] = ()) -> str:
        name = f"n{len(self.lines)}"
        self.lines.append(f"{self._indent}{name} [label={_label(text)}, shape={shape}];")
        sources = (self._sources.get(it) for it in operands if type(it) is Value)
        self.edges += (f"  {it} -> {name};" for it in sources if it)
        return name

    def block(self, title: str, inputs: list[Value], nodes: list[Node], results: list[Any]) -> str:
        """Gives the name of the box that takes its results."""
        outer, self._indent = self._indent, f"{self._indent}  "
        self.lines.append(f"{outer}subgraph cluster_{len(self.lines)} {{")
        self.lines.append(f"{self._indent}label={_label(title)};")
        for value in inputs:
            self._sources[value] = self.box(value.describe(), "ellipse")
        for node in nodes:
            self._node(node)
        end = self.box("return", "ellipse", results)
        self._indent = outer
        self.lines.append(f"{outer}}}")
        return end

    def _node(self, node: Node) -> None:
        blocks = node.blocks.items()
        ends = [self.block(title, it.params, it.nodes, it.results) for title, it in blocks]
        operands = ", ".join("_" if type(it) is Value else repr(it) for it in node.inputs)
        text = "\n".join([f"{node.name}({operands})", *(it.describe() for it in node.outputs)])
        name = self.box(text, "hexagon" if ends else "box", node.inputs)
        self.edges += (f"  {it} -> {name} [style=dashed];" for it in ends)
        self._sources |= dict.fromkeys(node.outputs, name)


def _label(text: str) -> str:
    """Graphviz reads escapes and HTML entities in a quoted string. A user's text must stay text."""
    lines = []
    for line in text.split("\n"):
        shown = "".join(it if it.isprintable() else repr(it)[1:-1] for it in line)
        lines.append(shown.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;"))
    return '"' + "".join(f"{it}\\l" for it in lines) + '"'
