"""The ops that Liger-Kernel has. Several write over their inputs, so each side gets copies."""

from collections.abc import Iterator
from typing import Any

import torch
from problem import Problem, Side, torch_side
from torch import Tensor


def sides(problem: Problem) -> Iterator[Side]:
    from liger_kernel import ops

    def cross_entropy(logits: Tensor, target: Tensor) -> Any:
        return ops.LigerCrossEntropyFunction.apply(logits, target, None, -100, 0.0, 0.0, "none")[0]

    functions = {
        "swiglu": ops.LigerSiLUMulFunction.apply,
        "rms_norm": lambda *args: ops.LigerRMSNormFunction.apply(*args, 1e-6),
        "add_rms_norm": lambda *args: ops.LigerFusedAddRMSNormFunction.apply(*args, 1e-6),
        "layer_norm": lambda *args: ops.LigerLayerNormFunction.apply(*args, 1e-5),
        "softmax": ops.LigerSoftmaxFunction.apply,
        "cross_entropy": cross_entropy,
    }
    args = tuple(x.clone() if isinstance(x, Tensor) else x for x in problem.args)
    if problem.op in functions:
        upstream = problem.upstream and [g.clone() for g in problem.upstream]
        yield torch_side("liger:own", functions[problem.op], Problem(problem.op, args, upstream))
    # Its rotation has no gradient for the angles.
    elif problem.op == "rope" and problem.upstream is None:
        # It takes queries and keys, with the heads of a token side by side.
        halves = [x.transpose(0, 1).contiguous().transpose(0, 1)[None] for x in args[0].chunk(2)]
        angles = [torch.cat([angle, angle], -1)[None] for angle in args[1:]]
        yield Rotation("liger:own", lambda: ops.LigerRopeFunction.apply(*halves, *angles))


class Rotation(Side):
    def outputs(self) -> list[Tensor]:
        return [torch.cat(super().outputs(), 1)[0]]
