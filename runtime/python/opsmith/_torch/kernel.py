"""The kernel of an operator, for tensors that have values."""

from collections.abc import Sequence
from itertools import repeat

import torch
from torch import Tensor

from opsmith._native import torch_run
from opsmith._torch.derivative import Derivative
from opsmith._torch.mode import Mode, Values
from opsmith._torch.shapes import allocate


def run(derivative: Derivative, args: Values, mode: Mode, numbering: Sequence[int] = ()) -> Values:
    """For a shard, `numbering` has the first `batch_index`, and its step along each batch axis."""
    op, inherited, part = derivative.op, derivative.inherited(mode), None
    if numbering:
        devices = (arg.device for arg in args if isinstance(arg, Tensor) and arg.is_cuda)
        first = torch.full((), numbering[0], dtype=torch.int64, device=next(devices, "cpu"))
        part = first.data_ptr(), numbering[1:]
    if not mode.loops:
        return torch_run(op, args, inherited, mode.weak, part)[0]

    results = allocate(derivative, args, mode)
    calls = [args]
    for _ in range(mode.loops):
        calls = [inner for outer in calls for inner in _unbind(outer)]
    parts = [torch_run(op, each, inherited, mode.weak, part)[0] for each in calls]
    for result, slices in zip(results, zip(*parts, strict=True), strict=False):
        if result is not None:
            torch.stack(slices, out=result.view(len(slices), *slices[0].shape))
    return results


def _unbind(args: Values) -> list[Values]:
    columns = (arg.unbind() if isinstance(arg, Tensor) else repeat(arg) for arg in args)
    return list(zip(*columns, strict=False))
