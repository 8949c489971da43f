"""Lets a backward pass meet a node that an earlier one has run.

Paddle 3.3 takes the context from a `PyLayer`'s node when it has run, even in a graph that is
retained, and crashes when it next meets that node. So opsmith puts its own contexts back.
"""

import ctypes
from functools import cache
from typing import Any

import paddle

from opsmith._native import PaddlePass


@cache
def watch() -> None:
    eager, offsets = paddle.framework.core.eager, _offsets()
    eager.run_backward = PaddlePass(eager.run_backward, False, offsets)
    eager.run_partial_grad = PaddlePass(eager.run_partial_grad, True, offsets)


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
