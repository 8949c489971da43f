"""The ops in PyTorch: as plain compositions, and on its built-in fused ops where there are any."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.nn.functional as F
from problem import Problem, Side, torch_side
from torch import Tensor


def sides(problem: Problem) -> Iterator[Side]:
    yield torch_side("plain", PLAIN[problem.op], problem)
    if problem.op in FUSED:
        yield torch_side("fused", FUSED[problem.op], problem)


def widen(x: Tensor) -> Tensor:
    """For the steps whose results would be of no use in half precision."""
    return x.float() if x.dtype == torch.bfloat16 else x


def silu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(x)


def rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6) * weight


def fused_rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return F.rms_norm(x, weight.shape, weight, 1e-6)


def after_residual(norm: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Any]:
    def add_norm(x: Tensor, residual: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        total = x + residual
        return norm(total, weight), total

    return add_norm


def gated_halves(activation: Callable[[Tensor], Tensor]) -> Callable[..., Any]:
    def gated(x: Tensor) -> Tensor:
        gate, up = x.chunk(2, -1)
        return activation(gate) * up

    return gated


def layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    centred = x - x.mean(-1, keepdim=True)
    return centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5) * weight + bias


def softmax(x: Tensor) -> Tensor:
    e = torch.exp(x - x.detach().amax(-1, keepdim=True))
    return e / e.sum(-1, keepdim=True)


def quantize_rows(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = x.abs().amax(-1).float().clamp_min(1e-10) / 127
    return (x / scale[..., None]).round().to(torch.int8), scale


def rope(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


def cross_entropy(logits: Tensor, target: Tensor) -> Tensor:
    ignored = target == -100
    picked = logits.gather(-1, target.masked_fill(ignored, 0)[:, None])[:, 0]
    return (logits.logsumexp(-1) - picked).masked_fill(ignored, 0)


def causal_conv1d(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    steps, width = x.shape[-1], weight.shape[1]
    padded, y = F.pad(x, (width - 1, 0)), bias[:, None]
    for k in range(width):
        y = y + weight[:, k, None] * padded[..., k : k + steps]
    return y


def fused_causal_conv1d(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    channels, width = weight.shape
    return F.conv1d(x, weight[:, None], bias, padding=width - 1, groups=channels)[..., : 1 - width]


def avg_pool1d(x: Tensor, size: int, stride: int) -> Tensor:
    span = x.shape[-1] - size + 1
    first, *rest = (x[..., k : k + span : stride] for k in range(size))
    return sum(rest, first) / size


def box_iou(a: Tensor, b: Tensor) -> Tensor:
    # With one row for each coordinate, the inner loop reads adjacent elements.
    ax1, ay1, ax2, ay2 = a.T.contiguous()[:, :, None]
    bx1, by1, bx2, by2 = b.T.contiguous()
    zero = a.new_zeros(())
    w = torch.maximum(torch.minimum(ax2, bx2) - torch.maximum(ax1, bx1), zero)
    h = torch.maximum(torch.minimum(ay2, by2) - torch.maximum(ay1, by1), zero)
    overlap = w * h
    union: Tensor = (ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - overlap
    return overlap / union


def gaussian_sum(query: Tensor, centre: Tensor, weight: Tensor, sigma: float) -> Tensor:
    columns = zip(query.T, centre.T.contiguous(), strict=True)
    first, *rest = ((q[:, None] - c) ** 2 for q, c in columns)
    return (torch.exp(sum(rest, first) * (-0.5 / sigma**2)) * weight).sum(-1)


def matmul_gaussian_sum(query: Tensor, centre: Tensor, weight: Tensor, sigma: float) -> Tensor:
    q, c = widen(query) / sigma, widen(centre) / sigma
    exponent = torch.addmm(-0.5 * (c * c).sum(1), q, c.T) - 0.5 * (q * q).sum(1, keepdim=True)
    return (exponent.exp_() @ widen(weight)).to(query.dtype)


def segment_sum(x: Tensor, ids: Tensor, segments: int) -> Tensor:
    return x.new_zeros(segments, x.shape[1]).index_add_(0, ids, x)


def scatter_segment_sum(x: Tensor, ids: Tensor, segments: int) -> Tensor:
    return x.new_zeros(segments, x.shape[1]).scatter_add_(0, ids[:, None].expand_as(x), x)


def linear_scan(a: Tensor, b: Tensor) -> Tensor:
    states = [torch.zeros_like(b[:, 0])]
    for gate, value in zip(a.unbind(1), b.unbind(1), strict=True):
        states.append(torch.addcmul(value, gate, states[-1]))
    return torch.stack(states[1:], 1)


def selective_scan(u: Tensor, delta: Tensor, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
    a, outputs = widen(a), []
    state = torch.zeros_like(a)
    for ut, dt, bt, ct in zip(*(widen(x).unbind(1) for x in (u, delta, b, c)), strict=True):
        state = torch.exp(dt[..., None] * a) * state + (dt * ut)[..., None] * bt[:, None]
        outputs.append((state * ct[:, None]).sum(-1))
    return torch.stack(outputs, 1).to(u.dtype)


def dtw(cost: Tensor) -> Tensor:
    """Sweeps the anti-diagonals, whose cells do not depend on one another."""
    batch, n, m = cost.shape
    padded = F.pad(widen(cost), (0, n), value=math.inf).flatten(1)
    diagonals = padded[:, : n * (n + m - 1)].view(batch, n, n + m - 1).unbind(2)
    last, older = diagonals[0], torch.full_like(diagonals[0], math.inf)
    for diagonal in diagonals[1:]:
        above = F.pad(last, (1, -1), value=math.inf)
        last, older = diagonal + torch.stack([last, above, older]).amin(0), above
    return last[:, -1].to(cost.dtype)


PLAIN: dict[str, Callable[..., Any]] = {
    "muladd": lambda a, b, c: a * b + c,
    "silu": silu,
    "swiglu": lambda gate, up: silu(gate) * up,
    "gelu": lambda x: 0.5 * x * (1 + torch.erf(x * math.sqrt(0.5))),
    "rms_norm": rms_norm,
    "add_rms_norm": after_residual(rms_norm),
    "layer_norm": layer_norm,
    "softmax": softmax,
    "quantize_rows": quantize_rows,
    "silu_and_mul": gated_halves(silu),
    "rope": rope,
    "cross_entropy": cross_entropy,
    "causal_conv1d": causal_conv1d,
    "avg_pool1d": avg_pool1d,
    "box_iou": box_iou,
    "gaussian_sum": gaussian_sum,
    "segment_sum": segment_sum,
    "linear_scan": linear_scan,
    "selective_scan": selective_scan,
    "dtw": dtw,
}

FUSED: dict[str, Callable[..., Any]] = {
    "muladd": lambda a, b, c: torch.addcmul(a.new_full((), c), a, b),
    "silu": F.silu,
    "swiglu": lambda gate, up: F.silu(gate) * up,
    "gelu": F.gelu,
    "rms_norm": fused_rms_norm,
    "add_rms_norm": after_residual(fused_rms_norm),
    "layer_norm": lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias),
    "softmax": lambda x: x.softmax(-1),
    "silu_and_mul": gated_halves(F.silu),
    "cross_entropy": lambda logits, target: F.cross_entropy(logits, target, reduction="none"),
    "causal_conv1d": fused_causal_conv1d,
    "avg_pool1d": F.avg_pool1d,
    "gaussian_sum": matmul_gaussian_sum,
    "segment_sum": scatter_segment_sum,
}
