"""The rule for `torch.vmap`.

The mapped axis becomes one more batch axis where it can. Where a weight is mapped, a result adds up
over the batch, or the op reads `batch_index`, it becomes a loop inside the operator, which a graph
still sees as one node.
"""

from typing import Any

import torch
from torch import Tensor

from opsmith._torch.derivative import Derivative
from opsmith._torch.mode import Mode, Values
from opsmith._torch.shapes import types

_C: Any = torch._C
_functorch = _C._functorch
_VMAP = _C.DispatchKeySet(_C.DispatchKey.FuncTorchBatched)


def kernel(derivative: Derivative, args: Values, mode: Mode) -> Values:
    level = _functorch.current_level()
    unwrapped = [
        _functorch._unwrap_batched(arg, level) if isinstance(arg, Tensor) else (arg, None)
        for arg in args
    ]
    mapped = {at for at, (_, axis) in enumerate(unwrapped) if axis is not None}
    if not mapped:
        with _C._ExcludeDispatchKeyGuard(_VMAP):
            return derivative.call(args, mode)

    own = derivative.signature
    if any(result.found_axes for result in own.returns):
        raise RuntimeError(f"{own.name}: vmap cannot stack results whose sizes depend on the data")
    # With the mapped axis, an argument that lacks a core axis would pass for a good one.
    results, _ = types(derivative, args, mode)
    shapes = [result and result.shape for result in results]
    with _C._ExcludeDispatchKeyGuard(_VMAP):
        moved = tuple(arg if axis is None else arg.movedim(axis, 0) for arg, axis in unwrapped)
        if not mode.loops and _can_join_batch(derivative, mapped, shapes):
            stacked = _as_batch_axis(derivative, moved, mapped, shapes, mode)
        else:
            stacked = _as_loop(derivative, moved, mapped, mode)
    return tuple(it if it is None else _functorch._add_batch_dim(it, 0, level) for it in stacked)


def _can_join_batch(derivative: Derivative, mapped: set[int], shapes: list[Any]) -> bool:
    own = derivative.signature
    if own.reads_batch_index:
        return False
    pairs = zip(own.returns, shapes, strict=True)
    computed = [result.tensor for result, shape in pairs if shape is not None]
    return all(ty and ty.batched for ty in [*(own.args[at].tensor for at in mapped), *computed])


def _as_batch_axis(
    derivative: Derivative, args: Values, mapped: set[int], shapes: list[Any], mode: Mode
) -> Values:
    own, size = derivative.signature, args[min(mapped)].shape[0]
    batch_ranks = {
        at: args[at].dim() - (at in mapped) - len(arg.tensor.axes)
        for at, arg in enumerate(own.args)
        if arg.tensor and arg.tensor.batched and args[at] is not None
    }
    # A `like` return would add up over the mapped axis if its argument lacked that.
    pairs = list(zip(own.returns, shapes, strict=True))
    likes = {result.like for result, shape in pairs if shape is not None}
    aligned = list(args)
    for at, rank in batch_ranks.items():
        if at in mapped or at in likes:
            arg = args[at] if at in mapped else args[at].expand(size, *args[at].shape)
            for _ in range(max(batch_ranks.values()) - rank):
                arg = arg.unsqueeze(1)
            aligned[at] = arg
    results = derivative.call(tuple(aligned), mode)
    return tuple(
        result if shape is None or declared.like is None else result.reshape(size, *shape)
        for result, (declared, shape) in zip(results, pairs, strict=True)
    )


def _as_loop(derivative: Derivative, args: Values, mapped: set[int], mode: Mode) -> Values:
    size = args[min(mapped)].shape[0]
    expanded = tuple(
        arg.expand(size, *arg.shape) if isinstance(arg, Tensor) and at not in mapped else arg
        for at, arg in enumerate(args)
    )
    return derivative.call(expanded, mode._replace(loops=mode.loops + 1))
