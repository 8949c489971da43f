"""What autograd keeps of a call, and the backward pass that reads it.

For a plain call the native `TorchRecorder` does both, with the same notes on `ctx`. It leaves a
backward pass to this file if something must see that or record it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from opsmith._gradient import snapshot
from opsmith._native import Op, TorchRecorder, torch_run
from opsmith._torch.derivative import Blank, Derivative
from opsmith._torch.mode import Mode, Values, as_returned
from opsmith._torch.state import entry_point


def direct(op: Op, root: Derivative) -> Callable[..., Any]:
    """The `apply` of a function of the old style, which costs a fraction of the new one."""
    backward = Backward(root)
    native = TorchRecorder(op, snapshot, backward.from_saved)
    # The native notes have no blanks. An only result has a gradient if there is anything to do.
    needs_blanks = root.required and root.result_count > 1
    methods = {
        "forward": staticmethod(partial(_forward, op, root) if needs_blanks else native.forward),
        "backward": staticmethod(backward.backward),
    }
    function: Any = type(op.name, (torch.autograd.Function,), methods)
    if not needs_blanks:
        # The engine calls `apply`, whose default only looks for `backward`.
        function._backward_cls.apply = _apply
        function._backward_cls.opsmith_backward = native.backward
    record: Callable[..., Any] = super(torch.autograd.Function, function).apply
    return record


@entry_point
def _forward(op: Op, root: Derivative, ctx: Any, *args: Any) -> Any:
    results, in_float64 = torch_run(op, args, None, 0)
    remember(ctx, root, args, results, Mode(in_float64=in_float64))
    return as_returned(results)


@entry_point
def _apply(ctx: Any, *upstreams: Any) -> Any:
    return ctx.opsmith_backward(ctx, upstreams)


def remember(ctx: Any, derivative: Derivative, args: Values, results: Values, mode: Mode) -> None:
    values = args + results
    read = [values[at] for at in derivative.read]
    ctx.save_for_backward(*(value for value in read if isinstance(value, Tensor)))
    ctx.set_materialize_grads(False)
    models = (
        result if declared.like is None or declared.condition else args[declared.like]
        for declared, result in zip(derivative.signature.returns, results, strict=True)
    )
    ctx.opsmith_notes = (
        tuple(... if isinstance(value, Tensor) else snapshot(value) for value in read),
        mode.in_float64,
        mode,
        [(it.shape, it.dtype) if isinstance(it, Tensor) else None for it in models],
    )


def notes(ctx: Any) -> tuple[Values, Sequence[Blank], Mode]:
    """What the gradient reads, with `...` for each saved tensor; the results' types; the mode."""
    read, in_float64, *more = ctx.opsmith_notes
    return (read, more[1], more[0]) if more else (read, (), Mode(in_float64=in_float64))


class Backward:
    def __init__(self, derivative: Derivative) -> None:
        self._derivative = derivative

    @entry_point
    def backward(self, ctx: Any, *upstreams: Tensor | None) -> Values:
        return self.from_saved(ctx, ctx.saved_tensors, upstreams)

    def from_saved(self, ctx: Any, tensors: Values, upstreams: Values) -> Values:
        """Under checkpointing, saved tensors can be read only once."""
        derivative, needed = self._derivative, ctx.needs_input_grad
        read, blanks, mode = notes(ctx)
        saved = iter(tensors)
        values = {
            at: next(saved) if value is ... else value
            for at, value in zip(derivative.read, read, strict=True)
        }
        gradients = derivative.pull_back(values, blanks, upstreams, needed, mode)
        return tuple(gradients.get(at) for at in range(len(needed)))
