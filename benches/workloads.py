"""The arguments that each op is measured on.

`large` is what users bring. `cache` has about a megabyte of float32 in its largest tensor, or
as many pairs. `tiny` leaves only the cost of the call.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, randint, randn

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Workload:
    make: Callable[..., tuple[Any, ...]]
    large: Shape
    cache: Shape
    tiny: Shape
    # The entry of the shape that the scaling section grows. The work is linear in it.
    grows: int = 1
    differentiable: bool = True
    # The gradient of a linear op need not read the op's float arguments.
    linear: bool = False
    # Each peer draws its own numbers, so only the distribution of its results can be checked.
    random: bool = False
    # The positions that hold float32 even beside bfloat16.
    wide_arguments: tuple[int, ...] = ()
    wide_results: tuple[int, ...] = ()


def rows(make: Callable[..., tuple[Any, ...]], **options: Any) -> Workload:
    return Workload(make, (2048, 4096), (64, 4096), (2, 16), **options)


def boxes(count: int) -> Tensor:
    corner = torch.rand(count, 2)
    return torch.cat([corner, corner + 0.1 + torch.rand(count, 2)], 1)


def state_space(batch: int, steps: int, channels: int, states: int) -> tuple[Tensor, ...]:
    u, delta = randn(batch, steps, channels), randn(batch, steps, channels).sigmoid()
    b, c = randn(batch, steps, states), randn(batch, steps, states)
    return u, delta, -randn(channels, states).exp(), b, c


def attention_heads(tokens: int, heads: int, size: int) -> tuple[Any, ...]:
    """Grouped-query attention, with four query heads to a key head."""
    query, key = randn(tokens, 4 * heads * size), randn(tokens, heads * size)
    return randint(tokens, (tokens,)), query, key, size, randn(tokens, size)


def regions(count: int, channels: int, side: int, bins: int) -> tuple[Any, ...]:
    """The boxes are whole pixels of an image eight times as large, so they have no gradient."""
    corner = randint(4 * side, (count, 2))
    rows = torch.cat([randint(2, (count, 1)), corner, corner + randint(8, 4 * side, (count, 2))], 1)
    return randn(2, channels, side, side), rows, bins, bins, 0.125, 2


def segments(rows: int, width: int, count: int) -> tuple[Any, ...]:
    """None is empty."""
    return randn(rows, width), torch.randperm(rows) % count, count


def gates(batch: int, steps: int, hidden: int) -> tuple[Tensor, ...]:
    weight = randn(4 * hidden, hidden) / hidden**0.5
    return randn(batch, steps, 4 * hidden), weight, randn(batch, hidden), randn(batch, hidden)


def signals(rows: int, n: int) -> tuple[Tensor, ...]:
    """A stable filter of the fourth order."""
    return randn(5), torch.tensor([1, -0.5, 0.25, -0.125, 0.0625]), randn(rows, n)


def vocabulary(make: Callable[..., tuple[Any, ...]]) -> Workload:
    return Workload(make, (256, 32000), (8, 32000), (2, 16))


def attention_states(tokens: int, heads: int, size: int) -> tuple[Tensor, ...]:
    shapes = (tokens, heads, size), (tokens, heads)
    return tuple(randn(shape) for shape in shapes * 2)


def optimizer_state(*shape: int) -> tuple[Any, ...]:
    """The rate is high, so that a wrong step shows beside the parameter."""
    return randn(shape), randn(shape), randn(shape), torch.rand(shape) + 0.1, 100, 0.5


def warp(images: int, channels: int, side: int) -> tuple[Tensor, ...]:
    """Moves each pixel a little. The grid is exact in bfloat16, as its gradient has jumps."""
    centres = (2 * torch.arange(side) + 1) / side - 1
    identity = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), -1)
    grid = identity + 4 / side * randn(images, side, side, 2)
    return randn(images, channels, side, side), (grid * 128).round() / 128


def detections(images: int, count: int) -> tuple[Any, ...]:
    """Whole pixels, so that no rounding decides which boxes stay."""
    corner, size = randint(192, (images, count, 2)), randint(16, 64, (images, count, 2))
    return torch.cat([corner, corner + size], 2).float(), torch.rand(images, count), 0.5


QUANTIZED: dict[str, Any] = {"differentiable": False, "wide_results": (1,)}

WORKLOADS = {
    "muladd": rows(lambda r, n: (randn(r, n), randn(r, n), 2.0)),
    "silu": rows(lambda r, n: (randn(r, n),)),
    "swiglu": rows(lambda r, n: (randn(r, n), randn(r, n))),
    "gelu": rows(lambda r, n: (randn(r, n),)),
    "rms_norm": rows(lambda r, n: (randn(r, n), randn(n))),
    "add_rms_norm": rows(lambda r, n: (randn(r, n), randn(r, n), randn(n))),
    "layer_norm": rows(lambda r, n: (randn(r, n), randn(n), randn(n))),
    "softmax": rows(lambda r, n: (randn(r, n),)),
    "quantize_rows": rows(lambda r, n: (randn(r, n),), **QUANTIZED),
    "silu_and_mul": Workload(lambda r, h: (randn(r, 2 * h),), (2048, 4096), (32, 4096), (2, 8)),
    "rope": Workload(
        lambda heads, t, h: (randn(heads, t, 2 * h), randn(t, h), randn(t, h)),
        (32, 2048, 64),
        (8, 256, 64),
        (2, 2, 4),
    ),
    "cross_entropy": vocabulary(lambda r, v: (randn(r, v), randint(v, (r,)))),
    "causal_conv1d": Workload(
        lambda b, c, t: (randn(b, c, t), randn(c, 4), randn(c)),
        (4, 1024, 2048),
        (2, 256, 512),
        (1, 2, 16),
        grows=2,
    ),
    "avg_pool1d": rows(lambda r, n: (randn(r, n), 4, 2), linear=True),
    "box_iou": Workload(lambda n, m: (boxes(n), boxes(m)), (2000, 2000), (500, 500), (4, 8)),
    "gaussian_sum": Workload(
        lambda n, m: (randn(n, 3), randn(m, 3), randn(m), 0.7), (4000, 4000), (500, 500), (4, 8)
    ),
    "segment_sum": Workload(
        lambda n, d, segments: (randn(n, d), randint(segments, (n,)), segments),
        (65536, 128, 4096),
        (2048, 128, 128),
        (4, 8, 2),
        grows=0,
        linear=True,
    ),
    "linear_scan": Workload(
        lambda *shape: (randn(shape).sigmoid(), randn(shape)),
        (8, 1024, 512),
        (4, 256, 256),
        (1, 4, 8),
    ),
    "selective_scan": Workload(state_space, (2, 512, 768, 16), (2, 128, 128, 16), (1, 4, 4, 4)),
    "dtw": Workload(lambda *shape: (randn(shape).abs(),), (64, 128, 128), (32, 64, 64), (2, 4, 4)),
    "rotary_embedding": Workload(attention_heads, (2048, 8, 128), (64, 8, 128), (2, 1, 4), grows=0),
    "llama_rms_norm": rows(lambda r, n: (randn(r, n), randn(n))),
    "dropout_add": rows(lambda r, n: (randn(r, n), randn(r, n), 0.1, 7), linear=True, random=True),
    "quantize_groups_int8": rows(lambda r, n: (randn(r, n), min(n, 128)), **QUANTIZED),
    "quantize_groups_fp8": rows(lambda r, n: (randn(r, n), min(n, 128)), **QUANTIZED),
    "unpack_int4": rows(
        lambda r, n: (randint(256, (r, n // 2), dtype=torch.uint8), randn(r, max(n // 128, 1))),
        linear=True,
    ),
    "group_norm": Workload(
        lambda b, c, n: (randn(b, c, n), min(c // 2, 32), randn(c), randn(c)),
        (8, 256, 4096),
        (2, 128, 1024),
        (1, 4, 8),
        grows=2,
    ),
    "roi_align": Workload(
        regions, (256, 256, 50, 7), (32, 64, 32, 7), (2, 2, 4, 2), grows=0, linear=True
    ),
    "scatter_max": Workload(segments, (65536, 128, 4096), (2048, 128, 128), (4, 8, 2), grows=0),
    "segment_softmax": Workload(segments, (524288, 8, 32768), (32768, 8, 2048), (4, 8, 2), grows=0),
    "lstm": Workload(gates, (32, 128, 256), (8, 64, 64), (1, 4, 4)),
    "lfilter": Workload(signals, (512, 8192), (64, 2048), (2, 16)),
    "geglu": rows(lambda r, n: (randn(r, n), randn(r, n))),
    "mixed_rms_norm": rows(lambda r, n: (randn(r, n), randn(n)), wide_arguments=(1,)),
    "mixed_add_rms_norm": rows(
        lambda r, n: (randn(r, n), randn(r, n), randn(n)), wide_arguments=(2,)
    ),
    "mixed_layer_norm": rows(lambda r, n: (randn(r, n), randn(n), randn(n)), wide_arguments=(1, 2)),
    "merge_attn_states": Workload(
        attention_states,
        (2048, 32, 128),
        (64, 32, 128),
        (2, 1, 8),
        grows=0,
        wide_arguments=(1, 3),
        wide_results=(1,),
    ),
    "kl_div": vocabulary(lambda r, v: (randn(r, v).log_softmax(1), randn(r, v).softmax(1))),
    "js_div": vocabulary(lambda r, v: (randn(r, v).log_softmax(1), randn(r, v).log_softmax(1))),
    "soft_dtw": Workload(
        lambda *shape: (randn(shape).abs(),), (64, 128, 128), (32, 64, 64), (2, 4, 4)
    ),
    "adamw_step": rows(optimizer_state, differentiable=False),
    "grid_sample": Workload(warp, (8, 64, 128), (2, 32, 64), (1, 2, 4), grows=0),
    "nms": Workload(detections, (4, 2000), (1, 500), (1, 8), grows=0, differentiable=False),
}


def arguments(op: str, shape: Shape, dtype: str = "float32") -> tuple[Any, ...]:
    torch.manual_seed(0)
    made, wide = WORKLOADS[op].make(*shape), WORKLOADS[op].wide_arguments
    return tuple(
        x.to(getattr(torch, dtype)) if is_float(x) and k not in wide else x
        for k, x in enumerate(made)
    )


def is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
