"""What each op must compute, in plain PyTorch. The tests run these in float64."""

import math

import torch
import torch.nn.functional as F


def rms_norm(x, weight, eps=1e-6):
    return x / (x.square().mean(-1, keepdim=True) + eps).sqrt() * weight


def add_rms_norm(x, residual, weight, eps=1e-6):
    return rms_norm(x + residual, weight, eps), x + residual


def layer_norm(x, weight, bias=None, eps=1e-5):
    y = rms_norm(x - x.mean(-1, keepdim=True), weight, eps)
    return y if bias is None else y + bias


def quantize_rows(x):
    # Which way a tie goes depends on the quotient's last bit, so this keeps to the compute type.
    x = x.float()
    scale = F.pad(x.abs(), (0, 1), value=1e-10).amax(-1) / 127
    return (x / scale[..., None]).round().to(torch.int8), scale


def silu_and_mul(x):
    gate, up = x.tensor_split(2, -1)
    return F.silu(gate) * up


def rope(x, cos, sin):
    turned = torch.complex(*x.tensor_split(2, -1)) * torch.complex(cos, sin)
    return torch.cat([turned.real, turned.imag], -1)


def causal_conv1d(x, weight, bias):
    channels, width = weight.shape
    # The extra step lets PyTorch accept an empty sequence.
    return F.conv1d(F.pad(x, (width, 0)), weight[:, None], bias, groups=channels)[..., 1:]


def box_iou(a, b):
    area_a, area_b = ((x[:, 2:] - x[:, :2]).prod(-1) for x in (a, b))
    sides = torch.minimum(a[:, None, 2:], b[:, 2:]) - torch.maximum(a[:, None, :2], b[:, :2])
    overlap = torch.maximum(sides, sides.new_zeros(())).prod(-1)
    return overlap / (area_a[:, None] + area_b - overlap)


def gaussian_sum(query, centre, weight, sigma=1.0):
    return torch.exp(-(query[:, None] - centre).square().sum(-1) / (2 * sigma**2)) @ weight


def linear_scan(a, b):
    state, states = 0, []
    for gate, value in zip(a.unbind(-2), b.unbind(-2), strict=True):
        state = gate * state + value
        states.append(state)
    return torch.stack(states, -2) if states else a * b


def selective_scan(u, delta, a, b, c):
    decay, drive = torch.exp(delta[..., None] * a), (delta * u)[..., None] * b[..., None, :]
    states = linear_scan(decay.flatten(-2), drive.flatten(-2)).view(decay.shape)
    return (states * c[..., None, :]).sum(-1)


def dtw(cost, least=lambda totals: totals.amin(0)):
    best = {}
    for i, row in enumerate(cost.unbind(-2)):
        for j, cell in enumerate(row.unbind(-1)):
            before = [best[k] for k in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if k in best]
            best[i, j] = cell + (least(torch.stack(before)) if before else 0)
    return best[i, j]


def soft_dtw(cost, gamma):
    return dtw(cost, lambda totals: -gamma * (-totals / gamma).logsumexp(0))


def embedding_bag(table, ids, offsets):
    bags = torch.arange(len(offsets) - 1).repeat_interleave(offsets.diff())
    rows = table[ids[offsets[0] : offsets[-1]]]
    return table.new_zeros(len(offsets) - 1, table.shape[1]).index_add(0, bags, rows)


def moving_average(x, rate):
    keep = (1 - rate[..., None]).expand_as(x)
    return linear_scan(keep[..., None], (rate[..., None] * x)[..., None])[..., 0]


def causal_attention(q, k, v):
    scores = q @ k.mT / math.sqrt(q.shape[-1])
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    return scores.masked_fill(future, -math.inf).softmax(-1) @ v


def hidden_markov(emission, transition):
    alpha, *later = emission.unbind(-2)
    for step in later:
        alpha = step + (alpha[..., None] + transition).logsumexp(-2)
    return alpha.logsumexp(-1)


def standardize_columns(x, eps):
    return layer_norm(x.T, 1, eps=eps).T, x.mean(0)


def rotary_embedding(positions, query, key, head_size, cos_sin_cache, is_neox=True):
    cos, sin = cos_sin_cache[positions][..., None, :].tensor_split(2, -1)
    turn, size = torch.complex(cos, sin), cos_sin_cache.shape[1]

    def rotate(x):
        heads = x.unflatten(-1, (x.shape[-1] // head_size, head_size))
        head, rest = heads[..., :size], heads[..., size:]
        pair = head.tensor_split(2, -1) if is_neox else (head[..., ::2], head[..., 1::2])
        turned = torch.complex(*pair) * turn
        joined = torch.stack([turned.real, turned.imag], -2 if is_neox else -1).flatten(-2)
        return torch.cat([joined, rest], -1).flatten(-2)

    return rotate(query), None if key is None else rotate(key)


def philox(key, counter):
    """Philox4x32-10, from two words and four. An int64 product keeps the low 64 bits."""
    (k0, k1), (c0, c1, c2, c3), word = key, counter, 2**32 - 1
    for _ in range(10):
        first, second = 0xD2511F53 * c0, 0xCD9E8D57 * c2
        c0, c2 = (second >> 32 ^ c1 ^ k0) & word, (first >> 32 ^ c3 ^ k1) & word
        c1, c3 = second & word, first & word
        k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
    return c0, c1, c2, c3


def uniform(seed, counters):
    block, zero = counters >> 2, torch.zeros_like(counters)
    words = philox((seed, seed >> 32), (block & 2**32 - 1, block >> 32 & 2**30 - 1, zero, zero))
    chosen = torch.stack(words, -1).gather(-1, counters[..., None] & 3)[..., 0]
    return (chosen >> 8).double() / 2**24


def dropout_add(x, residual, p, seed):
    x, residual = torch.broadcast_tensors(x, residual)
    is_kept = uniform(seed, torch.arange(x.numel()).view(x.shape)) >= p
    return residual + x * is_kept / (1 - p)


def quantize_groups(x, group_size, dtype="int8"):
    dtype, groups = (
        getattr(torch, dtype),
        x.float().unflatten(-1, (x.shape[-1] // group_size, group_size)),
    )
    largest = torch.finfo(dtype).max if dtype.is_floating_point else 127
    scale = groups.abs().amax(-1).clamp_min(1e-10) / largest
    q = (groups / scale[..., None]).clamp(-largest, largest).flatten(-2)
    return (q if dtype.is_floating_point else q.round()).to(dtype), scale


def unpack_int4(packed, scale):
    codes = torch.stack([packed % 16, packed // 16], -1).flatten(-2).double()
    return (codes - 8) * scale.repeat_interleave(codes.shape[-1] // scale.shape[-1], -1)


def roi_align(images, boxes, out_height, out_width, spatial_scale, sampling_ratio):
    """For boxes inside the image. Each bin is a weighted sum, whose weights factor by axis."""

    def weights(low, high, bins, length):
        step = (high - low).clamp_min(1)[:, None, None] / bins
        samples = (torch.arange(bins * sampling_ratio).double() + 0.5) / sampling_ratio
        places = (low[:, None, None] + step * samples[:, None]).clamp_max(length - 1)
        hats = (1 - (places - torch.arange(length)).abs()).clamp_min(0)
        return hats.unflatten(1, (bins, sampling_ratio)).mean(2)[:, None]

    x1, y1, x2, y2 = (boxes[:, 1:].double() * spatial_scale).unbind(1)
    rows = weights(y1, y2, out_height, images.shape[2])
    return rows @ images[boxes[:, 0]] @ weights(x1, x2, out_width, images.shape[3]).mT


def scatter_max(x, ids, segments):
    start = x.new_full((segments, x.shape[1]), -math.inf)
    return start.scatter_reduce(0, ids[:, None].expand_as(x), x, "amax")


def segment_softmax(x, ids, segments):
    e = torch.exp(x - scatter_max(x.detach(), ids, segments)[ids])
    return e / e.new_zeros(segments, x.shape[1]).index_add(0, ids, e)[ids]


def lstm(x, weight_hh, h, c):
    states = []
    for step in x.unbind(-2):
        enter, forget, cell, leave = (step + h @ weight_hh.T).tensor_split(4, -1)
        c = forget.sigmoid() * c + enter.sigmoid() * cell.tanh()
        h = leave.sigmoid() * c.tanh()
        states.append((h, c))
    return tuple(torch.stack(each, -2) for each in zip(*states, strict=True))


def lfilter(b, a, x):
    """Solves the difference equation as a banded triangular system."""
    n = x.shape[-1]
    lags = torch.arange(n)[:, None] - torch.arange(n)

    def banded(taps):
        return sum(tap * (lags == lag) for lag, tap in enumerate(taps))

    return x @ torch.linalg.solve_triangular(banded(a), banded(b), upper=False).T


def mixed_rms_norm(x, weight, eps=1e-6, offset=0.0):
    return rms_norm(x, offset + weight, eps)


def mixed_add_rms_norm(x, residual, weight, eps=1e-6, offset=0.0):
    return add_rms_norm(x, residual, offset + weight, eps)


def cross_entropy(logits, target, ignore_index=-100, label_smoothing=0.0, softcap=None):
    capped = logits if softcap is None else softcap * torch.tanh(logits / softcap)
    return F.cross_entropy(
        capped, target, ignore_index=ignore_index, reduction="none", label_smoothing=label_smoothing
    )


def kl_div(log_q, p, log_target=False):
    return F.kl_div(log_q, p, reduction="none", log_target=log_target).sum(-1)


def js_div(log_q, log_p, beta):
    log_m = torch.lerp(log_q.exp(), log_p.exp(), beta).log()
    return beta * kl_div(log_m, log_p, True) + (1 - beta) * kl_div(log_m, log_q, True)


def merge_attn_states(prefix, prefix_lse, suffix, suffix_lse):
    both = torch.stack([prefix_lse, suffix_lse])
    return (both.softmax(0)[..., None] * torch.stack([prefix, suffix])).sum(0), both.logsumexp(0)


def adamw_step(param, grad, exp_avg, exp_avg_sq, step, lr, beta1, beta2, eps, weight_decay):
    param = param.detach().clone()
    optimizer = torch.optim.AdamW([param], lr, (beta1, beta2), eps, weight_decay)
    param.grad, state = grad.detach(), optimizer.state[param]
    averages = exp_avg.detach().clone(), exp_avg_sq.detach().clone()
    state.update(step=torch.tensor(step - 1.0), exp_avg=averages[0], exp_avg_sq=averages[1])
    optimizer.step()
    return param, *averages


def grid_sample(images, grid, padding_mode="zeros", align_corners=False):
    return F.grid_sample(images, grid, "bilinear", padding_mode, align_corners)


def nms(boxes, scores, threshold):
    """Takes one box from each image at every step."""
    images, is_left = torch.arange(len(scores)), torch.ones_like(scores, dtype=torch.bool)
    keep = torch.full(scores.shape, -1)
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(-1)
    for place in range(scores.shape[1]):
        best = scores.masked_fill(~is_left, -math.inf).argmax(1)
        keep[:, place] = best.where(is_left.any(1), -1)
        box = boxes[images, best, None]
        sides = box[..., 2:].minimum(boxes[..., 2:]) - box[..., :2].maximum(boxes[..., :2])
        overlap = sides.clamp_min(0).prod(-1)
        is_left &= overlap / (areas[images, best, None] + areas - overlap) <= threshold
    return keep, (keep >= 0).sum(1)
