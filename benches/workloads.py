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


def rows(make: Callable[..., tuple[Any, ...]], **options: Any) -> Workload:
    return Workload(make, (2048, 4096), (64, 4096), (2, 16), **options)


def boxes(count: int) -> Tensor:
    corner = torch.rand(count, 2)
    return torch.cat([corner, corner + 0.1 + torch.rand(count, 2)], 1)


def state_space(batch: int, steps: int, channels: int, states: int) -> tuple[Tensor, ...]:
    u, delta = randn(batch, steps, channels), randn(batch, steps, channels).sigmoid()
    b, c = randn(batch, steps, states), randn(batch, steps, states)
    return u, delta, -randn(channels, states).exp(), b, c


WORKLOADS = {
    "muladd": rows(lambda r, n: (randn(r, n), randn(r, n), 2.0)),
    "silu": rows(lambda r, n: (randn(r, n),)),
    "swiglu": rows(lambda r, n: (randn(r, n), randn(r, n))),
    "gelu": rows(lambda r, n: (randn(r, n),)),
    "rms_norm": rows(lambda r, n: (randn(r, n), randn(n))),
    "add_rms_norm": rows(lambda r, n: (randn(r, n), randn(r, n), randn(n))),
    "layer_norm": rows(lambda r, n: (randn(r, n), randn(n), randn(n))),
    "softmax": rows(lambda r, n: (randn(r, n),)),
    "quantize_rows": rows(lambda r, n: (randn(r, n),), differentiable=False),
    "silu_and_mul": Workload(lambda r, h: (randn(r, 2 * h),), (2048, 4096), (32, 4096), (2, 8)),
    "rope": Workload(
        lambda heads, t, h: (randn(heads, t, 2 * h), randn(t, h), randn(t, h)),
        (32, 2048, 64),
        (8, 256, 64),
        (2, 2, 4),
    ),
    "cross_entropy": Workload(
        lambda r, v: (randn(r, v), randint(v, (r,))), (256, 32000), (8, 32000), (2, 16)
    ),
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
}


def arguments(op: str, shape: Shape, dtype: str = "float32") -> tuple[Any, ...]:
    torch.manual_seed(0)
    made = WORKLOADS[op].make(*shape)
    return tuple(x.to(getattr(torch, dtype)) if is_float(x) else x for x in made)


def is_float(value: object) -> bool:
    return isinstance(value, Tensor) and value.is_floating_point()
