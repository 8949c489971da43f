"""Lets a backward pass meet a node that an earlier one has run.

Paddle 3.3 takes the context from a `PyLayer`'s node when it has run, even in a graph that is
retained, and crashes when it next meets that node. So opsmith puts its own contexts back.
"""

import ctypes
import threading
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import paddle

from opsmith._native import paddle_restore_contexts


class _Current(threading.local):
    contexts: list[Any] | None = None
    """Those that have run in this `backward()`. It is None in `paddle.grad`, which runs copies."""
    retains_graph = True


current = _Current()


@cache
def watch() -> None:
    eager, offsets = paddle.framework.core.eager, _offsets()
    run_backward: Callable[..., Any] = eager.run_backward
    run_partial_grad: Callable[..., Any] = eager.run_partial_grad

    @wraps(run_backward)
    def backward(tensors: Any, gradients: Any, retain_graph: bool, *rest: Any) -> Any:
        outer = current.contexts, current.retains_graph
        contexts: list[Any] = []
        current.contexts, current.retains_graph = contexts, retain_graph
        try:
            return run_backward(tensors, gradients, retain_graph, *rest)
        finally:
            current.contexts, current.retains_graph = outer
            if offsets:
                paddle_restore_contexts(contexts, *offsets)

    @wraps(run_partial_grad)
    def grad(*args: Any) -> Any:
        outer, current.contexts = current.contexts, None
        try:
            return run_partial_grad(*args)
        finally:
            current.contexts = outer

    eager.run_backward, eager.run_partial_grad = backward, grad


def _offsets() -> tuple[int, int] | None:
    """Where a context points to its node, and where that points back, as found in a known pair."""
    contexts = []

    def forward(ctx: Any, tensor: Any) -> Any:
        contexts.append(ctx)
        return tensor + 1

    layer: Any = type("Probe", (paddle.autograd.PyLayer,), {"forward": staticmethod(forward)})
    with paddle.enable_grad():
        node = layer.apply(paddle.to_tensor(0.0, place="cpu", stop_gradient=False)).grad_fn
    context, address = id(contexts[0]), node.node_ptr()
    to_node = _find(address, context, paddle.framework.core.eager.PyLayer.__basicsize__)
    to_context = _find(context, address, _LARGEST_NODE)
    return (to_node, to_context) if to_node and to_context else None


_LARGEST_NODE = 2048


def _find(pointer: int, start: int, size: int) -> int | None:
    offsets = range(0, size, ctypes.sizeof(ctypes.c_void_p))
    matches = (at for at in offsets if ctypes.c_void_p.from_address(start + at).value == pointer)
    return next(matches, None)
