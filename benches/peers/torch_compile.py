"""The PyTorch ops under `torch.compile`, specialised to each shape."""

from collections.abc import Iterator

import torch
from problem import Problem, Side, torch_side

from peers.torch_eager import FUSED, PLAIN

# Their Python loops would be unrolled into graphs of thousands of nodes.
RECURRENCES = {"linear_scan", "selective_scan", "dtw", "soft_dtw", "lstm", "lfilter", "nms"}
# Inductor lowers these built-in ops in a way of their own, not as the plain composition.
LOWERED_APART = {
    "layer_norm",
    "softmax",
    "cross_entropy",
    "avg_pool1d",
    "dropout_add",
    "group_norm",
    "mixed_layer_norm",
    "grid_sample",
}


def sides(problem: Problem) -> Iterator[Side]:
    if problem.op in RECURRENCES:
        return
    # Otherwise each call would first try the guards of every earlier shape.
    torch.compiler.reset()
    ways = {"plain": PLAIN[problem.op]}
    if problem.op in LOWERED_APART:
        ways["fused"] = FUSED[problem.op]
    for name, function in ways.items():
        yield torch_side(name, torch.compile(function, dynamic=False, fullgraph=True), problem)
