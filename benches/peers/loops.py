"""The recurrences as parallel Numba loops, with backward passes written by hand."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import njit, prange
from numpy.typing import NDArray
from problem import Problem, Side

from peers.bfloat16 import narrow, widen

Array = NDArray[Any]

# All of fast maths but the promise of no infinities, which dtw uses.
FAST = {"reassoc", "contract", "arcp", "afn", "nsz", "nnan"}
kernel = njit(parallel=True, cache=True, fastmath=FAST, error_model="numpy")

# The channels that one task takes.
BLOCK = 64
# The rows that one task of a filter takes.
LANES = 16


def sides(problem: Problem) -> Iterator[Side]:
    ways: dict[str, Callable[..., Any]] = {
        "linear_scan": linear_scan,
        "selective_scan": selective_scan,
        "dtw": dtw,
        "lfilter": lfilter,
        "soft_dtw": soft_dtw,
        "nms": nms,
    }
    if problem.op in ways:
        given = (*problem.args, *(problem.upstream or ()))
        arrays = [to_numpy(x) if isinstance(x, torch.Tensor) else x for x in given]
        yield Side("loop", partial(ways[problem.op], *arrays), to_torch)


def to_numpy(x: torch.Tensor) -> Array:
    """Numba has no bfloat16, so it gets the bits."""
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).numpy()


def to_torch(x: Array) -> torch.Tensor:
    tensor = torch.from_numpy(x)
    return tensor.view(torch.bfloat16) if x.dtype == np.uint16 else tensor


def linear_scan(*arrays: Array) -> tuple[Array, ...]:
    a, b, *upstream = arrays
    h = linear_scan_forward(a, b)
    return (h, *linear_scan_backward(a, h, *upstream)) if upstream else (h,)


def selective_scan(*arrays: Array) -> tuple[Array, ...]:
    y = selective_scan_forward(*arrays[:5])
    return (y, *selective_scan_backward(*arrays)) if len(arrays) > 5 else (y,)


def dtw(*arrays: Array) -> tuple[Array, ...]:
    cost, *upstream = arrays
    total, best = dtw_forward(cost, bool(upstream))
    return (total, dtw_backward(best, *upstream)) if upstream else (total,)


def soft_dtw(*arrays: Array) -> tuple[Array, ...]:
    cost, *upstream = arrays
    total, shares = soft_dtw_forward(cost, bool(upstream))
    return (total, soft_dtw_backward(shares, *upstream)) if upstream else (total,)


def lfilter(*arrays: Array) -> tuple[Array, ...]:
    b, a, x, *upstream = arrays
    y = lfilter_forward(b, a, x)
    return (y, *lfilter_backward(b, a, x, y, *upstream)) if upstream else (y,)


@kernel
def linear_scan_forward(a: Array, b: Array) -> Array:
    batch, steps, channels = a.shape
    h = np.empty_like(a)
    for k in prange(batch):
        state = np.zeros(channels, np.float32)
        for t in range(steps):
            for c in range(channels):
                state[c] = widen(a[k, t, c]) * state[c] + widen(b[k, t, c])
                h[k, t, c] = narrow(state[c], h)
    return h


@kernel
def linear_scan_backward(a: Array, h: Array, grad_h: Array) -> tuple[Array, Array]:
    batch, steps, channels = a.shape
    grad_a, grad_b = np.empty_like(a), np.empty_like(a)
    for k in prange(batch):
        carried = np.zeros(channels, np.float32)
        for t in range(steps - 1, -1, -1):
            before, keep = h[k, max(t - 1, 0)], np.float32(t > 0)
            for c in range(channels):
                g = carried[c] + widen(grad_h[k, t, c])
                grad_b[k, t, c] = narrow(g, a)
                grad_a[k, t, c] = narrow(g * widen(before[c]) * keep, a)
                carried[c] = g * widen(a[k, t, c])
    return grad_a, grad_b


@kernel
def selective_scan_forward(u: Array, delta: Array, a: Array, b: Array, c: Array) -> Array:
    batch, steps, channels = u.shape
    states, blocks = a.shape[1], (channels + BLOCK - 1) // BLOCK
    y = np.empty_like(u)
    for task in prange(batch * blocks):
        k, first = np.int64(task) // blocks, np.int64(task) % blocks * BLOCK
        h = np.zeros((BLOCK, states), np.float32)
        for t in range(steps):
            for d in range(first, min(first + BLOCK, channels)):
                dt, state = widen(delta[k, t, d]), h[d - first]
                drive, total = dt * widen(u[k, t, d]), np.float32(0)
                for s in range(states):
                    state[s] = np.exp(dt * widen(a[d, s])) * state[s] + drive * widen(b[k, t, s])
                    total += state[s] * widen(c[k, t, s])
                y[k, t, d] = narrow(total, y)
    return y


@kernel
def selective_scan_backward(
    u: Array, delta: Array, a: Array, b: Array, c: Array, grad_y: Array
) -> tuple[Array, ...]:
    batch, steps, channels = u.shape
    states, blocks = a.shape[1], (channels + BLOCK - 1) // BLOCK
    grad_u, grad_delta = np.empty_like(u), np.empty_like(u)
    part_a = np.zeros((batch, channels, states), np.float32)
    part_b = np.zeros((blocks, batch, steps, states), np.float32)
    part_c = np.zeros((blocks, batch, steps, states), np.float32)
    for task in prange(batch * blocks):
        k, block = np.int64(task) // blocks, np.int64(task) % blocks
        # One channel's history fits in the cache, so it is recomputed here.
        h = np.zeros((steps + 1, states), np.float32)
        decay = np.empty((steps, states), np.float32)
        for d in range(block * BLOCK, min((block + 1) * BLOCK, channels)):
            for t in range(steps):
                dt = widen(delta[k, t, d])
                drive = dt * widen(u[k, t, d])
                for s in range(states):
                    decay[t, s] = np.exp(dt * widen(a[d, s]))
                    h[t + 1, s] = decay[t, s] * h[t, s] + drive * widen(b[k, t, s])
            carried = np.zeros(states, np.float32)
            for t in range(steps - 1, -1, -1):
                dt, ut, gy = widen(delta[k, t, d]), widen(u[k, t, d]), widen(grad_y[k, t, d])
                by_drive, by_decay = np.float32(0), np.float32(0)
                for s in range(states):
                    g = carried[s] + gy * widen(c[k, t, s])
                    carried[s] = g * decay[t, s]
                    by_drive += g * widen(b[k, t, s])
                    by_decay += carried[s] * h[t, s] * widen(a[d, s])
                    part_a[k, d, s] += carried[s] * h[t, s] * dt
                    part_b[block, k, t, s] += g * dt * ut
                    part_c[block, k, t, s] += gy * h[t + 1, s]
                grad_u[k, t, d] = narrow(by_drive * dt, u)
                grad_delta[k, t, d] = narrow(by_drive * ut + by_decay, u)
    return grad_u, grad_delta, add_up(part_a, a), add_up(part_b, b), add_up(part_c, c)


@njit(cache=True)
def add_up(parts: Array, like: Array) -> Array:
    total = np.empty_like(like)
    for k, value in enumerate(parts.sum(0).ravel()):
        total.flat[k] = narrow(value, like)
    return total


@kernel
def dtw_forward(cost: Array, keep: bool) -> tuple[Array, Array]:
    """The table has a border of infinities. Unless it is kept, two rows take turns."""
    batch, n, m = cost.shape
    rows = n + 1 if keep else 2
    total, best = np.empty(batch, cost.dtype), np.empty((batch, rows, m + 1), np.float32)
    for k in prange(batch):
        best[k, 0] = np.inf
        best[k, 0, 0] = 0
        for i in range(n):
            above, row, left = best[k, i % rows], best[k, (i + 1) % rows], np.float32(np.inf)
            row[0] = left
            for j in range(m):
                left = widen(cost[k, i, j]) + min(left, min(above[j], above[j + 1]))
                row[j + 1] = left
        total[k] = narrow(best[k, n % rows, m], cost)
    return total, best


@kernel
def dtw_backward(best: Array, grad_total: Array) -> Array:
    batch, n, m = best.shape[0], best.shape[1] - 1, best.shape[2] - 1
    grad_cost = np.empty((batch, n, m), grad_total.dtype)
    for k in prange(batch):
        flow = np.zeros((n + 1, m + 1), np.float32)
        flow[n, m] = widen(grad_total[k])
        for i in range(n - 1, -1, -1):
            for j in range(m - 1, -1, -1):
                g = flow[i + 1, j + 1]
                grad_cost[k, i, j] = narrow(g, grad_cost)
                if g != 0:
                    up, left, corner = best[k, i, j + 1], best[k, i + 1, j], best[k, i, j]
                    least = min(up, left, corner)
                    share = g / ((up == least) + (left == least) + (corner == least))
                    flow[i, j + 1] += share * (up == least)
                    flow[i + 1, j] += share * (left == least)
                    flow[i, j] += share * (corner == least)
    return grad_cost


@kernel
def soft_dtw_forward(cost: Array, keep: bool) -> tuple[Array, Array]:
    """It can keep the shares of each cell's paths that come from above and from the left."""
    batch, n, m = cost.shape
    total, shares = np.empty(batch, cost.dtype), np.empty((batch, n * keep, m, 2), np.float32)
    for k in prange(batch):
        row = np.full(m, np.inf, np.float32)
        for i in range(n):
            corner, left = np.float32(np.inf if i else 0), np.float32(np.inf)
            for j in range(m):
                up = row[j]
                least = min(left, min(up, corner))
                by_up, by_left = np.exp(least - up), np.exp(least - left)
                paths = by_up + by_left + np.exp(least - corner)
                corner, left = up, widen(cost[k, i, j]) + least - np.log(paths)
                row[j] = left
                if keep:
                    shares[k, i, j, 0], shares[k, i, j, 1] = by_up / paths, by_left / paths
        total[k] = narrow(row[m - 1], cost)
    return total, shares


@kernel
def soft_dtw_backward(shares: Array, grad_total: Array) -> Array:
    batch, n, m, _ = shares.shape
    grad_cost = np.empty((batch, n, m), grad_total.dtype)
    for k in prange(batch):
        flow = np.zeros((n + 1, m + 1), np.float32)
        flow[n, m] = widen(grad_total[k])
        for i in range(n - 1, -1, -1):
            for j in range(m - 1, -1, -1):
                g = flow[i + 1, j + 1]
                grad_cost[k, i, j] = narrow(g, grad_cost)
                up, left = g * shares[k, i, j, 0], g * shares[k, i, j, 1]
                flow[i, j + 1] += up
                flow[i + 1, j] += left
                flow[i, j] += g - up - left
    return grad_cost


@kernel
def nms(boxes: Array, scores: Array, threshold: float) -> tuple[Array, Array]:
    """Each box that stays is tested against all later ones, in vectors."""
    batch, n = scores.shape
    keep, count = np.full((batch, n), -1), np.zeros(batch, np.int64)
    for k in prange(batch):
        keys, ranked = np.empty(n, np.float32), np.empty((4, n), np.float32)
        for i in range(n):
            keys[i] = -widen(scores[k, i])
        order, is_dropped = np.argsort(keys, kind="mergesort"), np.zeros(n, np.bool_)
        for i in range(n):
            for side in range(4):
                ranked[side, i] = widen(boxes[k, order[i], side])
        for i in range(n):
            if not is_dropped[i]:
                keep[k, count[k]] = order[i]
                count[k] += 1
                drop_covered(ranked, i, np.float32(threshold), is_dropped[i:])
    return keep, count


@njit(cache=True, fastmath=FAST)
def drop_covered(ranked: Array, first: int, threshold: np.float32, is_dropped: Array) -> None:
    x1, y1, x2, y2 = ranked[0, first:], ranked[1, first:], ranked[2, first:], ranked[3, first:]
    left, top, right, bottom, zero = x1[0], y1[0], x2[0], y2[0], np.float32(0)
    area = (right - left) * (bottom - top)
    for j in range(len(is_dropped)):
        width = max(min(right, x2[j]) - max(left, x1[j]), zero)
        overlap = width * max(min(bottom, y2[j]) - max(top, y1[j]), zero)
        is_dropped[j] |= overlap > threshold * (area + (x2[j] - x1[j]) * (y2[j] - y1[j]) - overlap)


@kernel
def lfilter_forward(b: Array, a: Array, x: Array) -> Array:
    """The two orders are equal. A task takes several rows, whose steps fill a vector."""
    (rows, n), order, y = x.shape, len(a) - 1, np.empty_like(x)
    for task in prange((rows + LANES - 1) // LANES):
        first, lead = np.int64(task) * LANES, np.float32(1) / widen(a[0])
        count = min(LANES, rows - first)
        state = np.zeros((order + 1, LANES), np.float32)
        now, out = np.zeros(LANES, np.float32), np.zeros(LANES, np.float32)
        for t in range(n):
            for r in range(count):
                now[r] = widen(x[first + r, t])
                out[r] = (widen(b[0]) * now[r] + state[0, r]) * lead
                y[first + r, t] = narrow(out[r], y)
            for k in range(order):
                forward, back = widen(b[k + 1]), widen(a[k + 1])
                for r in range(LANES):
                    state[k, r] = state[k + 1, r] + forward * now[r] - back * out[r]
    return y


@kernel
def lfilter_backward(b: Array, a: Array, x: Array, y: Array, grad_y: Array) -> tuple[Array, ...]:
    (rows, n), order, grad_x = x.shape, len(a) - 1, np.empty_like(x)
    part_b, part_a = (
        np.zeros((rows, order + 1), np.float32),
        np.zeros((rows, order + 1), np.float32),
    )
    for r in prange(rows):
        g, lead = np.zeros(n + order, np.float32), np.float32(1) / widen(a[0])
        for t in range(n - 1, -1, -1):
            total, through = widen(grad_y[r, t]), np.float32(0)
            for k in range(order, 0, -1):
                total -= widen(a[k]) * g[t + k]
                through += widen(b[k]) * g[t + k]
            g[t] = total * lead
            grad_x[r, t] = narrow(through + widen(b[0]) * g[t], x)
        for k in range(order + 1):
            by_b, by_a, later = np.float32(0), np.float32(0), g[k:]
            for t in range(n):
                by_b += later[t] * widen(x[r, t])
                by_a -= later[t] * widen(y[r, t])
            part_b[r, k], part_a[r, k] = by_b, by_a
    return add_up(part_b, b), add_up(part_a, a), grad_x
