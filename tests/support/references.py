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


def dtw(cost):
    best = {}
    for i, row in enumerate(cost.unbind(-2)):
        for j, cell in enumerate(row.unbind(-1)):
            before = [best[k] for k in ((i - 1, j), (i, j - 1), (i - 1, j - 1)) if k in best]
            best[i, j] = cell + (torch.stack(before).amin(0) if before else 0)
    return best[i, j]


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
