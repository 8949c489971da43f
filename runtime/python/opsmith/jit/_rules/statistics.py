"""Reductions that have no prim, written with those that do."""

from functools import partial
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    BOOL,
    FLOAT64,
    as_array,
    axis_of,
    into,
    is_float,
    refuse_bfloat16,
    result,
)
from opsmith.jit._rules.reductions import mean_dtype, reduced_axes
from opsmith.jit._sizes import decide, is_integer, maximum, product
from opsmith.jit._table import RULES, rule
from opsmith.jit._tensor import Kind


@rule(np.var, ".var")
def _var(
    recorder: Recorder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
) -> Any:
    x: Any = as_array(recorder, a)
    dtype = mean_dtype(x, dtype)
    if not is_integer(ddof):
        raise Untraceable("`ddof` must be an int")
    count = product(x.shape[it] for it in reduced_axes(x, axis))
    # NumPy rounds a float16 sum before it divides, which its own mean does not.
    is_half = dtype.itemsize == 2
    mean = (
        _divided(x.sum(axis, dtype, None, True), count)
        if is_half
        else x.mean(axis, dtype, None, True)
    )
    squares = np.square(x - mean)
    if type(ddof) is int and ddof == 0 and not is_half:
        return squares.mean(axis, dtype, out, keepdims)
    total = squares.sum(axis, dtype, None, keepdims)
    return into(recorder, _divided(total, maximum(count - ddof, 0)), out)


def _divided(total: Any, count: Any) -> Any:
    return np.divide(total, count, dtype=FLOAT64).astype(total.dtype)


@rule(np.std, ".std")
def _std(
    recorder: Recorder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    ddof: Any = 0,
    keepdims: Any = False,
) -> Any:
    return into(recorder, np.sqrt(_var(recorder, a, axis, dtype, None, ddof, keepdims)), out)


@rule(np.average)
def _average(
    recorder: Recorder, a: Any, axis: Any = None, weights: Any = None, *, keepdims: Any = False
) -> Any:
    x: Any = as_array(recorder, a)
    if weights is None:
        return x.mean(axis, keepdims=keepdims)
    w: Any = as_array(recorder, weights)
    if w.ndim == 1 < x.ndim and is_integer(axis):
        w = np.expand_dims(w, [it for it in range(x.ndim) if it != axis_of(axis, x.ndim)])
        pairs = [(x.shape[axis], w.shape[axis])]
    else:
        pairs = list(zip(x.shape, w.shape, strict=False))
    if w.ndim != x.ndim or not all(decide(m, "eq", n) for m, n in pairs):
        raise Untraceable("average cannot be traced with weights of this shape")
    dtype = np.result_type(x.dtype, w.dtype, *([] if is_float(x.dtype) else [FLOAT64]))
    total = w.sum(axis, dtype, keepdims=keepdims)
    recorder.require(
        (total != 0).all(), "zero_division", "Weights sum to zero, can't be normalized"
    )
    return np.multiply(x, w, dtype=dtype).sum(axis, keepdims=keepdims) / total


def _without_nans(x: Any, stand_in: float) -> Any:
    return np.where(np.isnan(x), stand_in, x) if x.dtype.kind == "f" else x


@rule(np.nansum)
def _nansum(recorder: Recorder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return _without_nans(as_array(recorder, a), 0).sum(axis, keepdims=keepdims)


@rule(np.nanmean)
def _nanmean(recorder: Recorder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x: Any = as_array(recorder, a)
    if x.dtype.kind != "f":
        return x.mean(axis, keepdims=keepdims)
    count = (x == x).sum(axis, keepdims=keepdims)
    return _divided(_nansum(recorder, x, axis, keepdims=keepdims), count)


def _nan_extreme(
    name: str, recorder: Recorder, a: Any, axis: Any = None, *, keepdims: Any = False
) -> Any:
    x: Any = as_array(recorder, a)
    refuse_bfloat16(x.dtype)
    numbers = _without_nans(x, np.inf if name == "min" else -np.inf)
    best = getattr(numbers, name)(axis, keepdims=keepdims)
    if x.dtype.kind != "f":
        return best
    chosen: Any = np.where((x != x).all(axis, keepdims=keepdims), np.nan, best)
    return chosen if chosen.shape else result(recorder, chosen.value)


RULES[np.nanmax], RULES[np.nanmin] = partial(_nan_extreme, "max"), partial(_nan_extreme, "min")


@rule(np.ptp)
def _ptp(recorder: Recorder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


@rule(np.count_nonzero)
def _count_nonzero(recorder: Recorder, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    count = as_array(recorder, a).astype(bool).sum(axis, keepdims=keepdims)
    # Older versions of NumPy give a Python number.
    is_number = axis is None and not keepdims and not hasattr(np.count_nonzero([]), "dtype")
    return recorder.wrap(count.value, Kind.PYTHON) if is_number else count


@rule(np.linalg.norm)
def _norm(
    recorder: Recorder, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False
) -> Any:
    x = as_array(recorder, x)
    x = x if is_float(x.dtype) else x.astype(FLOAT64)
    rank = len(reduced_axes(x, axis))
    is_euclidean = (ord is None and (axis is None or rank in (1, 2))) or (
        type(ord) is str and ord == "fro" and rank == 2
    )
    order: Any = 2 if is_euclidean else recorder.peek(ord) if rank == 1 else None
    if type(order) not in (int, float) or x.dtype.itemsize == 2:
        raise Untraceable("this norm cannot be traced")
    if order == 2:
        return np.sqrt((x * x).sum(axis, keepdims=keepdims))
    if order == 0:
        return (x != 0).astype(x.dtype).sum(axis, keepdims=keepdims)
    if order == -np.inf:
        return abs(x).min(axis, keepdims=keepdims)
    if order == np.inf:
        return abs(x).max(axis, keepdims=keepdims, initial=0)
    return (abs(x) ** order).sum(axis, keepdims=keepdims) ** (1 / order)


@rule((np.logaddexp, "reduce"))
def _logsumexp(recorder: Recorder, a: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    x: Any = as_array(recorder, a)
    if x.dtype.char not in "fd":
        raise Untraceable(f"logaddexp.reduce cannot be traced in {x.dtype}")
    largest = x.max(axis, keepdims=True, initial=-np.inf)
    shift: Any = np.where(np.isfinite(largest), largest, 0)
    total = np.log(np.exp(x - shift).sum(axis, keepdims=True)) + shift
    return total if keepdims else total.sum(axis)


@rule(np.diff)
def _diff(recorder: Recorder, a: Any, n: Any = 1, axis: Any = -1) -> Any:
    x = as_array(recorder, a)
    if int(n) < 1 or not x.shape:
        raise Untraceable("this difference cannot be traced")
    before = (slice(None),) * axis_of(axis, x.ndim)
    subtract = np.not_equal if x.dtype == BOOL else np.subtract
    for _ in range(n):
        x = subtract(x[(*before, slice(1, None))], x[(*before, slice(-1))])
    return x
