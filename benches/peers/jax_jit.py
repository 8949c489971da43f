"""The ops under `jax.jit`. Both passes go in one program, so XLA may fuse across them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import torch
from jax import Array, lax
from problem import Problem, Side, as_tuple
from workloads import WORKLOADS, is_float

# A call is timed until its results are ready, so a hand-over to another thread only adds to it.
jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


def sides(problem: Problem) -> Iterator[Side]:
    for name, function in WAYS[problem.op].items():
        yield jitted(name, function, problem)


def jitted(name: str, function: Callable[..., Any], problem: Problem) -> Side:
    floats = {k: to_jax(x) for k, x in enumerate(problem.args) if is_float(x)}
    integers = {
        k: to_jax(x.int() if x.dtype == torch.int64 else x)
        for k, x in enumerate(problem.args)
        if isinstance(x, torch.Tensor) and k not in floats
    }
    float_count, constants = len(floats), dict(enumerate(problem.args))
    dtype, wide_results = floats[min(floats)].dtype, WORKLOADS[problem.op].wide_results
    if function is llama_rms_norm:
        function = partial(function, dtype=dtype)
    arrays = [*floats.values(), *integers.values()]
    upstream = [to_jax(g) for g in problem.upstream or ()]

    def forward(*tensors: Array) -> tuple[Array, ...]:
        # Like opsmith: compute in float32, and round once.
        wide = [x.astype(jnp.float32) for x in tensors[:float_count]] + [*tensors[float_count:]]
        args = constants | dict(zip([*floats, *integers], wide, strict=True))
        return tuple(
            y.astype(dtype) if y.dtype == jnp.float32 and k not in wide_results else y
            for k, y in enumerate(as_tuple(function(*args.values())))
        )

    def both(*tensors: Array) -> tuple[Array, ...]:
        fixed = tensors[float_count : len(arrays)]
        results, pull_back = jax.vjp(lambda *xs: forward(*xs, *fixed), *tensors[:float_count])
        return *results, *pull_back(tensors[len(arrays) :])

    call = partial(jax.jit(both if upstream else forward), *arrays, *upstream)

    def run() -> tuple[Array, ...]:
        results: tuple[Array, ...] = call()
        for result in results:
            result.block_until_ready()
        return results

    return Side(name, run, torch.utils.dlpack.from_dlpack)


def to_jax(x: torch.Tensor) -> Array:
    return jnp.from_dlpack(x)


def gelu(x: Array) -> Array:
    return 0.5 * x * (1 + lax.erf(x * 0.5**0.5))


def rms_norm(x: Array, weight: Array) -> Array:
    return x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6) * weight


def layer_norm(x: Array, weight: Array, bias: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + 1e-5) * weight + bias


def quantize_rows(x: Array) -> tuple[Array, Array]:
    scale = jnp.maximum(jnp.abs(x).max(-1), 1e-10) / 127
    return jnp.round(x / scale[..., None]).astype(jnp.int8), scale


def silu_and_mul(x: Array) -> Array:
    gate, up = jnp.split(x, 2, -1)
    return jax.nn.silu(gate) * up


def rope(x: Array, cos: Array, sin: Array) -> Array:
    first, second = jnp.split(x, 2, -1)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], -1)


def cross_entropy(logits: Array, target: Array) -> Array:
    picked = jnp.take_along_axis(logits, target[:, None], -1, mode="clip")[:, 0]
    return jnp.where(target == -100, 0, jax.nn.logsumexp(logits, -1) - picked)


def causal_conv1d(x: Array, weight: Array, bias: Array) -> Array:
    steps, width = x.shape[-1], weight.shape[1]
    padded = jnp.pad(x, [(0, 0), (0, 0), (width - 1, 0)])
    taps = (weight[:, k, None] * padded[..., k : k + steps] for k in range(width))
    return sum(taps, bias[:, None])


def window_pool(x: Array, size: int, stride: int) -> Array:
    total: Array = lax.reduce_window(x, 0.0, lax.add, (1, size), (1, stride), "VALID")
    return total / size


def sliced_pool(x: Array, size: int, stride: int) -> Array:
    span = x.shape[-1] - size + 1
    first, *rest = (lax.slice_in_dim(x, k, k + span, stride, axis=1) for k in range(size))
    return sum(rest, first) / size


def box_iou(a: Array, b: Array) -> Array:
    (ax1, ay1, ax2, ay2), (bx1, by1, bx2, by2) = a.T[:, :, None], b.T
    w = jnp.maximum(jnp.minimum(ax2, bx2) - jnp.maximum(ax1, bx1), 0)
    h = jnp.maximum(jnp.minimum(ay2, by2) - jnp.maximum(ay1, by1), 0)
    iou: Array = w * h / ((ax2 - ax1) * (ay2 - ay1) + (bx2 - bx1) * (by2 - by1) - w * h)
    return iou


def gaussian_sum(query: Array, centre: Array, weight: Array, sigma: float) -> Array:
    dist2 = sum((q[:, None] - c) ** 2 for q, c in zip(query.T, centre.T, strict=True))
    return (jnp.exp(dist2 * (-0.5 / sigma**2)) * weight).sum(-1)


def matmul_gaussian_sum(query: Array, centre: Array, weight: Array, sigma: float) -> Array:
    q, c = query / sigma, centre / sigma
    return jnp.exp(q @ c.T - 0.5 * (c * c).sum(1) - 0.5 * (q * q).sum(1, keepdims=True)) @ weight


def linear_scan(a: Array, b: Array) -> Array:
    def step(state: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        state = now[0] * state + now[1]
        return state, state

    return lax.scan(step, jnp.zeros_like(b[0]), (a, b))[1]


def selective_scan(u: Array, delta: Array, a: Array, b: Array, c: Array, *, remat: bool) -> Array:
    # The state is (batch, states, channels), so that the long axis is the inner one.
    def step(state: Array, now: tuple[Array, ...]) -> tuple[Array, Array]:
        ut, dt, bt, ct = now
        state = jnp.exp(dt[:, None] * a.T) * state + (dt * ut)[:, None] * bt[..., None]
        return state, (state * ct[..., None]).sum(1)

    start = jnp.zeros((len(u), *a.T.shape))
    by_step = tuple(x.swapaxes(0, 1) for x in (u, delta, b, c))
    body = jax.checkpoint(step, prevent_cse=False) if remat else step
    return lax.scan(body, start, by_step)[1].swapaxes(0, 1)


def dtw(cost: Array) -> Array:
    """Scans the anti-diagonals, with the batch as the inner axis."""
    batch, n, m = cost.shape
    padded = jnp.pad(cost, [(0, 0), (0, 0), (0, n)], constant_values=jnp.inf).reshape(batch, -1)
    diagonals = padded[:, : n * (n + m - 1)].reshape(batch, n, n + m - 1).T

    def step(carry: tuple[Array, Array], diagonal: Array) -> tuple[tuple[Array, Array], None]:
        last, older = carry
        above = jnp.pad(last[:-1], [(1, 0), (0, 0)], constant_values=jnp.inf)
        return (diagonal + jnp.minimum(jnp.minimum(last, above), older), above), None

    start = diagonals[0], jnp.full_like(diagonals[0], jnp.inf)
    return lax.scan(step, start, diagonals[1:])[0][0][-1]


def rotary_embedding(
    positions: Array, query: Array, key: Array, head_size: int, cache: Array
) -> tuple[Array, ...]:
    cos, sin = jnp.split(cache[positions, None], 2, -1)
    return tuple(
        rope(x.reshape(len(x), -1, head_size), cos, sin).reshape(x.shape) for x in (query, key)
    )


def llama_rms_norm(x: Array, weight: Array, dtype: Any) -> Array:
    return weight * (x * lax.rsqrt(jnp.mean(x * x, -1, keepdims=True) + 1e-6)).astype(dtype)


def dropout_add(x: Array, residual: Array, p: float, seed: int, *, generator: str) -> Array:
    # The key depends on the data, or XLA could draw the mask while it compiles.
    key = jax.random.key(seed + jnp.isnan(x[0, 0]), impl=generator)
    return residual + jnp.where(jax.random.bernoulli(key, 1 - p, x.shape), x / (1 - p), 0)


def quantize_groups(x: Array, size: int, *, dtype: Any, largest: int) -> tuple[Array, Array]:
    groups = x.reshape(len(x), -1, size)
    scale = jnp.maximum(jnp.abs(groups).max(-1), 1e-10) / largest
    q = (groups / scale[..., None]).reshape(x.shape)
    return (jnp.round(q) if dtype is jnp.int8 else q).astype(dtype), scale


def unpack_int4(packed: Array, scale: Array) -> Array:
    codes = jnp.stack([packed & 15, packed >> 4], -1).reshape(*scale.shape, -1)
    return ((codes.astype(scale.dtype) - 8) * scale[..., None]).reshape(len(packed), -1)


def group_norm(x: Array, groups: int, weight: Array, bias: Array) -> Array:
    rows = x.reshape(len(x), groups, -1)
    centred = rows - rows.mean(-1, keepdims=True)
    normal = centred * lax.rsqrt(jnp.mean(centred**2, -1, keepdims=True) + 1e-5)
    return normal.reshape(x.shape) * weight[:, None] + bias[:, None]


def roi_align(
    images: Array, boxes: Array, height: int, width: int, scale: float, ratio: int
) -> Array:
    """For boxes inside the image. With the channels last, each corner of a sample is one row."""
    pixels, (x1, y1, x2, y2) = images.transpose(0, 2, 3, 1), boxes[:, 1:].T * scale

    def neighbours(low: Array, high: Array, bins: int, length: int) -> list[tuple[Array, ...]]:
        samples = (jnp.arange(bins * ratio) + 0.5) / (bins * ratio)
        places = jnp.minimum(
            low[:, None] + jnp.maximum(high - low, 1)[:, None] * samples, length - 1
        )
        first = places.astype(jnp.int32)
        return [(first, 1 - places % 1), (jnp.minimum(first + 1, length - 1), places % 1)]

    first, *rest = (
        pixels[boxes[:, :1, None], y[:, :, None], x[:, None]]
        * (dy[:, :, None] * dx[:, None])[..., None]
        for y, dy in neighbours(y1, y2, height, pixels.shape[1])
        for x, dx in neighbours(x1, x2, width, pixels.shape[2])
    )
    bins = sum(rest, first).reshape(len(boxes), height, ratio, width, ratio, -1).mean((2, 4))
    return bins.transpose(0, 3, 1, 2)


def segment_softmax(x: Array, ids: Array, segments: int) -> Array:
    e = jnp.exp(x - jax.ops.segment_max(lax.stop_gradient(x), ids, segments)[ids])
    return e / jax.ops.segment_sum(e, ids, segments)[ids]


def lstm(x: Array, weight: Array, h0: Array, c0: Array) -> tuple[Array, ...]:
    def step(state: tuple[Array, Array], now: Array) -> tuple[Any, Any]:
        enter, forget, cell, leave = jnp.split(now + state[0] @ weight.T, 4, 1)
        c = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(enter) * jnp.tanh(cell)
        state = jax.nn.sigmoid(leave) * jnp.tanh(c), c
        return state, state

    return tuple(each.swapaxes(0, 1) for each in lax.scan(step, (h0, c0), x.swapaxes(0, 1))[1])


def lfilter(b: Array, a: Array, x: Array) -> Array:
    """Direct form II transposed, with the batch as the inner axis. The two orders are equal."""
    b, a = b / a[0], a / a[0]

    def step(state: Array, now: Array) -> tuple[Array, Array]:
        y = b[0] * now + state[0]
        shifted = jnp.pad(state[1:], [(0, 1), (0, 0)])
        return shifted + b[1:, None] * now - a[1:, None] * y, y

    return lax.scan(step, jnp.zeros((len(a) - 1, len(x))), x.T)[1].T


def merge_attn_states(a: Array, a_lse: Array, b: Array, b_lse: Array) -> tuple[Array, Array]:
    """For sets of keys that are not empty."""
    return b + jax.nn.sigmoid(a_lse - b_lse)[..., None] * (a - b), jnp.logaddexp(a_lse, b_lse)


def js_div(log_q: Array, log_p: Array) -> Array:
    """For probabilities above zero. The slopes through the two log ratios cancel."""
    p, q = jnp.exp(log_p), jnp.exp(log_q)
    log_m = jnp.log(0.5 * (p + q))
    return 0.5 * (p * lax.stop_gradient(log_p - log_m) + q * lax.stop_gradient(log_q - log_m)).sum(
        -1
    )


def soft_dtw(cost: Array) -> Array:
    """As `dtw`. The padding is finite, or its gradient would be NaN."""
    (batch, n, m), never = cost.shape, -1e30
    padded = jnp.pad(-cost, [(0, 0), (0, 0), (0, n)], constant_values=never).reshape(batch, -1)
    diagonals = padded[:, : n * (n + m - 1)].reshape(batch, n, n + m - 1).T

    def step(carry: tuple[Array, Array], diagonal: Array) -> tuple[tuple[Array, Array], None]:
        last, older = carry
        above = jnp.pad(last[:-1], [(1, 0), (0, 0)], constant_values=never)
        top = lax.stop_gradient(jnp.maximum(jnp.maximum(last, above), older))
        total = jnp.exp(last - top) + jnp.exp(above - top) + jnp.exp(older - top)
        return (diagonal + top + jnp.log(total), above), None

    start = diagonals[0], jnp.full_like(diagonals[0], never)
    return -lax.scan(step, start, diagonals[1:])[0][0][-1]


def adamw_step(
    param: Array, grad: Array, mean: Array, square: Array, step: int, lr: float
) -> tuple[Array, ...]:
    mean, square = 0.9 * mean + 0.1 * grad, 0.999 * square + 0.001 * grad * grad
    spread = jnp.sqrt(square) * (1 - 0.999**step) ** -0.5 + 1e-8
    return (1 - 0.01 * lr) * param - lr / (1 - 0.9**step) * mean / spread, mean, square


def grid_sample(image: Array, grid: Array) -> Array:
    """One image. With the channels last, each corner of a sample is one row."""
    pixels = image.transpose(1, 2, 0)

    def neighbours(coordinate: Array, length: int) -> list[tuple[Array, Array]]:
        place = ((coordinate + 1) * length - 1) / 2
        first = jnp.floor(place).astype(jnp.int32)
        pairs = (first, first + 1 - place), (first + 1, place - first)
        return [(k.clip(0, length - 1), w * ((k >= 0) & (k < length))) for k, w in pairs]

    first, *rest = (
        pixels[y, x] * (dy * dx)[..., None]
        for y, dy in neighbours(grid[..., 1], pixels.shape[0])
        for x, dx in neighbours(grid[..., 0], pixels.shape[1])
    )
    return sum(rest, first).transpose(2, 0, 1)


def nms(boxes: Array, scores: Array, threshold: float) -> tuple[Array, Array]:
    """One image. Each step keeps the best box left, and drops those that it covers."""
    order = jnp.argsort(scores, descending=True, stable=True)
    ranked = boxes[order]

    def step(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        is_left, keep, count = state
        best = is_left.argmax()
        is_clear = box_iou(ranked[best, None], ranked)[0] <= threshold
        return (is_left & is_clear).at[best].set(False), keep.at[count].set(order[best]), count + 1

    start = jnp.ones(len(order), bool), jnp.full_like(order, -1), jnp.int32(0)
    return lax.while_loop(lambda state: state[0].any(), step, start)[1:]


WAYS: dict[str, dict[str, Callable[..., Any]]] = {
    "muladd": {"plain": lambda a, b, c: a * b + c},
    "silu": {"plain": jax.nn.silu},
    "swiglu": {"plain": lambda gate, up: jax.nn.silu(gate) * up},
    "gelu": {"plain": gelu, "built-in": partial(jax.nn.gelu, approximate=False)},
    "rms_norm": {"plain": rms_norm},
    "add_rms_norm": {"plain": lambda x, r, weight: (rms_norm(x + r, weight), x + r)},
    "layer_norm": {"plain": layer_norm},
    "softmax": {"plain": jax.nn.softmax},
    "quantize_rows": {"plain": quantize_rows},
    "silu_and_mul": {"plain": silu_and_mul},
    "rope": {"plain": rope},
    "cross_entropy": {"plain": cross_entropy},
    "causal_conv1d": {"plain": causal_conv1d},
    "avg_pool1d": {"window": window_pool, "slices": sliced_pool},
    "box_iou": {"plain": box_iou},
    "gaussian_sum": {"plain": gaussian_sum, "matmul": matmul_gaussian_sum},
    "segment_sum": {"plain": jax.ops.segment_sum},
    "linear_scan": {
        "scan": jax.vmap(linear_scan),
        "scan each": lambda a, b: lax.map(lambda pair: linear_scan(*pair), (a, b)),
    },
    "selective_scan": {
        "scan": partial(selective_scan, remat=False),
        "remat": partial(selective_scan, remat=True),
    },
    "dtw": {"scan": dtw},
    "rotary_embedding": {"plain": rotary_embedding},
    "llama_rms_norm": {"plain": llama_rms_norm},
    "dropout_add": {it: partial(dropout_add, generator=it) for it in ("threefry2x32", "rbg")},
    "quantize_groups_int8": {"plain": partial(quantize_groups, dtype=jnp.int8, largest=127)},
    "quantize_groups_fp8": {
        "plain": partial(quantize_groups, dtype=jnp.float8_e4m3fn, largest=448)
    },
    "unpack_int4": {"plain": unpack_int4},
    "group_norm": {"plain": group_norm},
    "roi_align": {"plain": roi_align},
    "scatter_max": {"plain": jax.ops.segment_max},
    "segment_softmax": {"plain": segment_softmax},
    "lstm": {"scan": lstm},
    "lfilter": {"scan": lfilter},
    "geglu": {"plain": lambda gate, up: gelu(gate) * up},
    "mixed_rms_norm": {"plain": rms_norm},
    "mixed_add_rms_norm": {"plain": lambda x, r, weight: (rms_norm(x + r, weight), x + r)},
    "mixed_layer_norm": {"plain": layer_norm},
    "merge_attn_states": {"plain": merge_attn_states},
    "kl_div": {"plain": lambda log_q, p: (p * (jnp.log(p) - log_q)).sum(-1)},
    "js_div": {"plain": js_div},
    "soft_dtw": {"scan": soft_dtw},
    "adamw_step": {"plain": adamw_step},
    "grid_sample": {"plain": jax.vmap(grid_sample)},
    "nms": {
        "loop": lambda boxes, scores, most: lax.map(
            lambda it: nms(it[0], it[1], most), (boxes, scores)
        )
    },
}
