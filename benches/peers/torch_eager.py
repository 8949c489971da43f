"""The ops in PyTorch: as plain compositions, and on its built-in fused ops where there are any."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from problem import Problem, Side, torch_side
from torch import Tensor


def sides(problem: Problem) -> Iterator[Side]:
    yield torch_side("plain", PLAIN[problem.op], problem)
    if problem.op in FUSED:
        yield torch_side("fused", FUSED[problem.op], problem)
    if problem.op == "adamw_step":
        yield Side("in place", fused_adamw(*problem.args))


def widen(x: Tensor) -> Tensor:
    """For the steps whose results would be of no use in half precision."""
    return x.float() if x.dtype == torch.bfloat16 else x


def silu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(x)


def gelu(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.erf(x * math.sqrt(0.5)))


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


def rotary_embedding(
    positions: Tensor, query: Tensor, key: Tensor, head_size: int, cache: Tensor
) -> tuple[Tensor, ...]:
    cos, sin = cache[positions, None].chunk(2, -1)
    return tuple(rope(x.unflatten(1, (-1, head_size)), cos, sin).flatten(1) for x in (query, key))


def llama_rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    wide = widen(x)
    return weight * (wide * torch.rsqrt((wide * wide).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)


def philox_dropout_add(x: Tensor, residual: Tensor, p: float, seed: int) -> Tensor:
    """With opsmith's own mask, to check against. The seed and the counters fit in 32 bits."""
    blocks, word = torch.arange(-(-x.numel() // 4), device=x.device), 2**32 - 1
    c0, (c1, c2, c3) = blocks, [torch.zeros_like(blocks)] * 3
    for step in range(10):
        first, second = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0 = (second >> 32 ^ c1 ^ seed + step * 0x9E3779B9) & word
        c2 = (first >> 32 ^ c3 ^ step * 0xBB67AE85) & word
        c1, c3 = second & word, first & word
    words = torch.stack([c0, c1, c2, c3], 1).flatten()[: x.numel()].view(x.shape)
    return residual + x * ((words >> 8) >= math.ceil(p * 2**24)) / (1 - p)


def dropout_add(x: Tensor, residual: Tensor, p: float, _seed: int) -> Tensor:
    return residual + x * (torch.rand(x.shape, device=x.device) >= p) / (1 - p)


def quantize_groups(dtype: torch.dtype, largest: int) -> Callable[..., Any]:
    def quantize(x: Tensor, size: int) -> tuple[Tensor, Tensor]:
        groups = x.unflatten(1, (-1, size))
        scale = groups.abs().amax(-1).float().clamp_min(1e-10) / largest
        q = (groups.float() / scale[..., None]).flatten(1)
        return (q if dtype.is_floating_point else q.round()).to(dtype), scale

    return quantize


def unpack_int4(packed: Tensor, scale: Tensor) -> Tensor:
    codes = torch.stack([packed & 15, packed >> 4], -1).view(*scale.shape, -1)
    return ((codes.to(scale.dtype) - 8) * scale[..., None]).flatten(1)


def group_norm(x: Tensor, groups: int, weight: Tensor, bias: Tensor) -> Tensor:
    rows = x.view(len(x), groups, -1)
    centred = rows - rows.mean(-1, keepdim=True)
    normal = centred * torch.rsqrt((centred * centred).mean(-1, keepdim=True) + 1e-5)
    return normal.view(x.shape) * weight[:, None] + bias[:, None]


def roi_align(
    images: Tensor, boxes: Tensor, height: int, width: int, scale: float, ratio: int
) -> Tensor:
    """For boxes inside the image. With the channels last, each corner of a sample is one row."""
    wide = widen(images).permute(0, 2, 3, 1).contiguous()
    x1, y1, x2, y2 = (boxes[:, 1:].to(wide.dtype) * scale).unbind(1)

    def neighbours(low: Tensor, high: Tensor, bins: int, length: int) -> list[tuple[Tensor, ...]]:
        samples = (torch.arange(bins * ratio).to(low) + 0.5) / (bins * ratio)
        places = (low[:, None] + (high - low).clamp_min(1)[:, None] * samples).clamp_max(length - 1)
        first = places.long()
        return [(first, 1 - places.frac()), ((first + 1).clamp_max(length - 1), places.frac())]

    first, *rest = (
        wide[boxes[:, :1, None], y[:, :, None], x[:, None]]
        * (dy[:, :, None] * dx[:, None])[..., None]
        for y, dy in neighbours(y1, y2, height, wide.shape[1])
        for x, dx in neighbours(x1, x2, width, wide.shape[2])
    )
    bins = sum(rest, first).view(len(boxes), height, ratio, width, ratio, -1).mean((2, 4))
    return bins.permute(0, 3, 1, 2).contiguous().to(images.dtype)


def torchvision_roi_align(
    images: Tensor, boxes: Tensor, height: int, width: int, scale: float, ratio: int
) -> Tensor:
    import torchvision

    # It has no bfloat16 kernel.
    wide = widen(images)
    bins: Tensor = torchvision.ops.roi_align(wide, boxes.to(wide), (height, width), scale, ratio)
    return bins.to(images.dtype)


def scatter_max(x: Tensor, ids: Tensor, segments: int) -> Tensor:
    start = x.new_full((segments, x.shape[1]), -math.inf)
    return start.scatter_reduce_(0, ids[:, None].expand_as(x), x, "amax")


def segment_softmax(x: Tensor, ids: Tensor, segments: int) -> Tensor:
    e = torch.exp(widen(x) - scatter_max(x.detach(), ids, segments).index_select(0, ids))
    return (e / scatter_segment_sum(e, ids, segments).index_select(0, ids)).to(x.dtype)


def lstm(x: Tensor, weight: Tensor, h: Tensor, c: Tensor) -> tuple[Tensor, ...]:
    """`nn.LSTM` gives only the last cell state, and cannot leave out the input's weights."""
    weight, h, c, states = widen(weight), widen(h), widen(c), []
    for step in widen(x).unbind(1):
        enter, forget, cell, leave = torch.addmm(step, h, weight.T).chunk(4, 1)
        c = torch.addcmul(forget.sigmoid() * c, enter.sigmoid(), cell.tanh())
        h = leave.sigmoid() * c.tanh()
        states.append((h, c))
    return tuple(torch.stack(each, 1).to(x.dtype) for each in zip(*states, strict=True))


def lfilter(b: Tensor, a: Tensor, x: Tensor) -> Tensor:
    """The numerator is a convolution. The denominator takes a step for each sample."""
    b, a, order = widen(b) / widen(a[0]), widen(a) / widen(a[0]), len(a) - 1
    driven = causal_conv1d(widen(x), b.flip(0)[None], b.new_zeros(1)).T.contiguous()
    taps, outputs = -a[1:].flip(0), [torch.zeros_like(driven[0])] * order
    for step in driven.unbind():
        outputs.append(torch.addmv(step, torch.stack(outputs[-order:], 1), taps))
    return torch.stack(outputs[order:], 1).to(x.dtype)


def mixed(norm: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda x, *weights: norm(widen(x), *weights).to(x.dtype)


def fused_layer_norm(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return F.layer_norm(x, weight.shape, weight, bias)


def merge_attn_states(a: Tensor, a_lse: Tensor, b: Tensor, b_lse: Tensor) -> tuple[Tensor, ...]:
    """For sets of keys that are not empty."""
    share = torch.sigmoid(a_lse - b_lse)[..., None].to(a.dtype)
    return torch.lerp(b, a, share), torch.logaddexp(a_lse, b_lse)


def kl_div(log_q: Tensor, p: Tensor) -> Tensor:
    """For probabilities above zero."""
    return (p * (widen(p).log() - log_q)).sum(-1).to(p.dtype)


def js_div(log_q: Tensor, log_p: Tensor) -> Tensor:
    """For probabilities above zero. The slopes through the two log ratios cancel."""
    p, q = widen(log_p).exp(), widen(log_q).exp()
    log_m = (0.5 * (p + q)).detach().log()
    terms = p * (log_p.detach() - log_m) + q * (log_q.detach() - log_m)
    return (0.5 * terms.sum(-1)).to(log_q.dtype)


def soft_dtw(cost: Tensor) -> Tensor:
    """As `dtw`. The padding is finite, or its gradient would be NaN."""
    (batch, n, m), never = cost.shape, -1e30
    padded = F.pad(-widen(cost), (0, n), value=never).flatten(1)
    diagonals = padded[:, : n * (n + m - 1)].view(batch, n, n + m - 1).unbind(2)
    last, older = diagonals[0], torch.full_like(diagonals[0], never)
    for diagonal in diagonals[1:]:
        above = F.pad(last, (1, -1), value=never)
        last, older = diagonal + torch.logaddexp(torch.logaddexp(last, above), older), above
    return -last[:, -1].to(cost.dtype)


def adamw_step(
    param: Tensor, grad: Tensor, mean: Tensor, square: Tensor, step: int, lr: float
) -> tuple[Tensor, ...]:
    mean, square = mean.lerp(grad, 0.1), torch.addcmul(0.999 * square, grad, grad, value=0.001)
    spread = square.sqrt() * (1 - 0.999**step) ** -0.5 + 1e-8
    decayed = (1 - 0.01 * lr) * param
    return torch.addcdiv(decayed, mean, spread, value=-lr / (1 - 0.9**step)), mean, square


def fused_adamw(
    param: Tensor, grad: Tensor, mean: Tensor, square: Tensor, step: int, lr: float
) -> Callable[[], tuple[Tensor, ...]]:
    """The kernel of `AdamW(fused=True)`. Each call goes on from the last, in tensors of its own."""
    param, mean, square = param.clone(), mean.clone(), square.clone()
    steps = [torch.tensor(float(step), device=param.device)]
    update = partial(
        torch._fused_adamw_, lr=lr, beta1=0.9, beta2=0.999, weight_decay=0.01, eps=1e-8
    )

    def run() -> tuple[Tensor, ...]:
        update([param], [grad], [mean], [square], [], steps, amsgrad=False, maximize=False)
        return param, mean, square

    return run


def grid_sample(images: Tensor, grid: Tensor) -> Tensor:
    batch, channels, height, width = images.shape
    pixels, (across, down) = widen(images).flatten(2), widen(grid).flatten(1, 2).unbind(2)

    def neighbours(coordinate: Tensor, length: int) -> list[tuple[Tensor, Tensor]]:
        place = ((coordinate + 1) * length - 1) / 2
        first = place.detach().floor()
        pairs = (first, first + 1 - place), (first + 1, place - first)
        return [(k.long().clamp(0, length - 1), w * ((k >= 0) & (k < length))) for k, w in pairs]

    first, *rest = (
        pixels.gather(2, (y * width + x)[:, None].expand(-1, channels, -1)) * (dy * dx)[:, None]
        for y, dy in neighbours(down, height)
        for x, dx in neighbours(across, width)
    )
    return sum(rest, first).view(batch, channels, *grid.shape[1:3]).to(images.dtype)


def fused_grid_sample(images: Tensor, grid: Tensor) -> Tensor:
    return F.grid_sample(widen(images), widen(grid), align_corners=False).to(images.dtype)


def greedy_nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    order = scores.argsort(descending=True, stable=True)
    clashes = box_iou(boxes[order], boxes[order]).triu(1) > threshold
    is_dropped = torch.zeros_like(order, dtype=torch.bool)
    for place, row in enumerate(clashes):
        if not is_dropped[place]:
            is_dropped |= row
    return order[~is_dropped]


def torchvision_nms(boxes: Tensor, scores: Tensor, threshold: float) -> Tensor:
    import torchvision

    keep: Tensor = torchvision.ops.nms(boxes, scores, threshold)
    return keep


def each_image(nms: Callable[[Tensor, Tensor, float], Tensor]) -> Callable[..., Any]:
    def padded(boxes: Tensor, scores: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
        lists = [nms(*image, threshold) for image in zip(widen(boxes), widen(scores), strict=True)]
        keep = torch.stack([F.pad(it, (0, scores.shape[1] - len(it)), value=-1) for it in lists])
        return keep, keep.new_tensor([len(it) for it in lists])

    return padded


PLAIN: dict[str, Callable[..., Any]] = {
    "muladd": lambda a, b, c: a * b + c,
    "silu": silu,
    "swiglu": lambda gate, up: silu(gate) * up,
    "gelu": gelu,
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
    "rotary_embedding": rotary_embedding,
    "llama_rms_norm": llama_rms_norm,
    "dropout_add": dropout_add,
    "quantize_groups_int8": quantize_groups(torch.int8, 127),
    "quantize_groups_fp8": quantize_groups(torch.float8_e4m3fn, 448),
    "unpack_int4": unpack_int4,
    "group_norm": group_norm,
    "roi_align": roi_align,
    "scatter_max": scatter_max,
    "segment_softmax": segment_softmax,
    "lstm": lstm,
    "lfilter": lfilter,
    "geglu": lambda gate, up: gelu(gate) * up,
    "mixed_rms_norm": mixed(rms_norm),
    "mixed_add_rms_norm": after_residual(mixed(rms_norm)),
    "mixed_layer_norm": mixed(layer_norm),
    "merge_attn_states": merge_attn_states,
    "kl_div": kl_div,
    "js_div": js_div,
    "soft_dtw": soft_dtw,
    "adamw_step": adamw_step,
    "grid_sample": grid_sample,
    "nms": each_image(greedy_nms),
}

# What each op must compute. The peers of a random op draw numbers of their own.
EXACT = PLAIN | {"dropout_add": philox_dropout_add}

FUSED: dict[str, Callable[..., Any]] = {
    "muladd": lambda a, b, c: torch.addcmul(a.new_full((), c), a, b),
    "silu": F.silu,
    "swiglu": lambda gate, up: F.silu(gate) * up,
    "gelu": F.gelu,
    "rms_norm": fused_rms_norm,
    "add_rms_norm": after_residual(fused_rms_norm),
    "layer_norm": fused_layer_norm,
    "softmax": lambda x: x.softmax(-1),
    "silu_and_mul": gated_halves(F.silu),
    "cross_entropy": lambda logits, target: F.cross_entropy(logits, target, reduction="none"),
    "causal_conv1d": fused_causal_conv1d,
    "avg_pool1d": F.avg_pool1d,
    "gaussian_sum": matmul_gaussian_sum,
    "segment_sum": scatter_segment_sum,
    "llama_rms_norm": lambda x, weight: weight * F.rms_norm(x, weight.shape, None, 1e-6),
    "dropout_add": lambda x, residual, p, _seed: residual + F.dropout(x, p),
    "group_norm": F.group_norm,
    "roi_align": torchvision_roi_align,
    "geglu": lambda gate, up: F.gelu(gate) * up,
    "mixed_rms_norm": mixed(fused_rms_norm),
    "mixed_add_rms_norm": after_residual(mixed(fused_rms_norm)),
    "mixed_layer_norm": fused_layer_norm,
    "kl_div": lambda log_q, p: F.kl_div(log_q, p, reduction="none").sum(-1),
    "grid_sample": fused_grid_sample,
    "nms": each_image(torchvision_nms),
}
