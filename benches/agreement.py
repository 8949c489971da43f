"""Whether a side's outputs are those of the float64 reference."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, finfo
from workloads import WORKLOADS, is_float

# The worst error allowed, as a share of the largest element. Peers may round after each step.
TOLERANCE = {"float32": 1e-4, "bfloat16": 2**-7}
PEER_TOLERANCE = {"float32": 1e-3, "bfloat16": 2**-3}

# Outputs are compared in pieces that stay in cache.
PIECE = 1 << 17


def disagreement(outputs: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> str:
    if [y.shape for y in outputs] != [y.shape for y in expected]:
        return f"its outputs have the shapes {[tuple(y.shape) for y in outputs]}"
    for position, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        worst, largest = worst_and_largest(got, want)
        # A quantized value at a tie may round either way. Wider integers are places and counts.
        is_quantized = want.itemsize == 1
        if is_float(want):
            allowed = (finfo(want.dtype).eps if is_quantized else tolerance) * largest
        else:
            allowed = int(is_quantized)
        if not worst <= allowed:
            return f"output {position} is off by {worst:.3g}, where {allowed:.3g} is allowed"
    return ""


def worst_and_largest(got: Tensor, want: Tensor) -> tuple[float, float]:
    """The largest error and the largest wanted element, in magnitude. A NaN stays a NaN."""
    errors, elements = [], []
    for ours, theirs in zip(*(y.reshape(-1).split(PIECE) for y in (got, want)), strict=True):
        exact = theirs.double()
        elements += exact.aminmax()
        errors += ours.to(torch.float64, copy=True).sub_(exact).aminmax()
    return float(torch.stack(errors).abs().max()), float(torch.stack(elements).abs().max())


def check_of_peers(op: str) -> Callable[[Sequence[Tensor], Sequence[Tensor], float], str]:
    return other_distribution if WORKLOADS[op].random else disagreement


def other_distribution(
    outputs: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float
) -> str:
    """Compares the deciles of each output, and allows for chance."""

    def deciles(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [
            y.double().flatten().sort().values[y.numel() // 20 :: max(y.numel() // 10, 1)]
            for y in tensors
        ]

    chance = 10 / expected[0].numel() ** 0.5
    return disagreement(deciles(outputs), deciles(expected), tolerance + chance)
