"""Computes the tensors that depend on no input, so that any of NumPy's functions can take them."""

from __future__ import annotations

from typing import Any

import numpy as np

from opsmith import _native
from opsmith.jit._errors import Untraceable
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import describe, leaves
from opsmith.jit._ir import Node, Value
from opsmith.jit._layout import Strides
from opsmith.jit._lower import Lowering
from opsmith.jit._sizes import Size, hint
from opsmith.jit._tensor import Kind, Tensor


def is_known(symbol: Tensor | Size) -> bool:
    if type(symbol) is Size:
        return symbol.hint is not None
    return _nodes_behind(symbol.value) is not None


def value_of(thing: Any) -> Any:
    """A size is fixed by a guard. An array is read-only, since a write would be lost."""
    if type(thing) is not Tensor:
        return int(thing) if type(thing) is Size else thing
    recorder, lowering, value = trace.recorder, Lowering(), thing.value
    for constant in recorder.constants:
        lowering.add_input(constant, [None] * len(constant.shape), None)
    text = lowering.text(_nodes_behind(value) or [], [(value, thing.kind is Kind.SCALAR)], [])
    graph = _native.Graph(text, list(recorder.libraries.values()))
    (result,) = graph.run(*recorder.constants.values())
    if type(result) is np.ndarray:
        result = _with_layout(result, thing.layout)
        result.flags.writeable = False
    return result


def call_now(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    arrays = [it for it in leaves((args, kwargs)) if type(it) is np.ndarray]
    is_at = getattr(function, "__name__", None) == "at"
    try:
        result = None if is_at else function(*args, **kwargs)
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        result = None
    results = [it for it in leaves(result) if type(it) is np.ndarray]
    if result is None or any(np.may_share_memory(a, b) for a in arrays for b in results):
        raise Untraceable(f"{describe(function)} cannot be traced")
    return result


def _with_layout(array: Any, layout: Strides | None) -> Any:
    """The strides show in `flatten("K")` and the like, and a graph's results are row-major."""
    steps = [hint(it) for it in layout or ()]
    if not steps or None in steps or not array.size:
        return array
    spans = [step * (length - 1) for step, length in zip(steps, array.shape, strict=True)]
    memory = np.empty(sum(map(abs, spans)) + 1, array.dtype)
    first = -sum(it for it in spans if it < 0)
    strides = [step * array.itemsize for step in steps]
    laid_out = np.lib.stride_tricks.as_strided(memory[first:], array.shape, strides)
    laid_out[...] = array
    return laid_out


def _nodes_behind(value: Value) -> list[Node] | None:
    """None if it depends on an input, a branch or a loop."""
    needed, nodes = {value}, []
    for node in trace.recorder.open_nodes_backwards():
        if needed.intersection(node.outputs):
            if node.scopes:
                return None
            needed.difference_update(node.outputs)
            needed.update(it for it in node.inputs if type(it) is Value)
            nodes.append(node)
    return nodes[::-1] if all(it in trace.recorder.constants for it in needed) else None
