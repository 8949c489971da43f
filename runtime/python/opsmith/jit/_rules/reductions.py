"""Reductions and running sums."""

from functools import partial
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import DType
from opsmith.jit._layout import order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    BOOL,
    FLOAT32,
    FLOAT64,
    INT64,
    as_array,
    axes_of,
    axis_of,
    convert,
    into,
    is_float,
    number_type,
    refuse_bfloat16,
    result,
)
from opsmith.jit._sizes import decide, is_integer, maximum, product
from opsmith.jit._table import RULES, call, rule
from opsmith.jit._tensor import Kind, Tensor

_NEED_ELEMENTS = ("max", "min", "argmax", "argmin")


def _axes(x: Tensor, axis: Any) -> tuple[int, ...]:
    if isinstance(axis, list) or (axis is not None and not x.shape):
        raise Untraceable("this `axis` cannot be traced")
    return tuple(range(x.ndim) if axis is None else sorted(axes_of(axis, x.ndim)))


def _reduce(
    recorder: Recorder, name: str, x: Tensor, axis: Any, dtype: DType, out: Any, keepdims: Any
) -> Any:
    """It reads `x` as `dtype`, and gives that too unless it finds a position."""
    if dtype.kind == "V" and name in _NEED_ELEMENTS:
        found = _reduce(recorder, name, x.astype(FLOAT32), axis, FLOAT32, None, keepdims)
        return into(recorder, found if name.startswith("arg") else found.astype(dtype), out)
    refuse_bfloat16(dtype)
    if not x.shape and name != "mean" and is_integer(axis) and axis in (0, -1):
        axis = None
    axes, keepdims = _axes(x, axis), bool(keepdims)
    if name in _NEED_ELEMENTS and not all(recorder.may_hold(x.shape[it], "gt", 0) for it in axes):
        getattr(np, name)(np.empty(0))
    kept = [it for it in range(x.ndim) if keepdims or it not in axes]
    shape = tuple(1 if it in axes else x.shape[it] for it in kept)
    is_position = name.startswith("arg")
    if is_float(dtype) or name in ("any", "all"):
        gives = INT64 if is_position else dtype
    else:
        name, gives = f"int_{name}", INT64
    reads_as_it_is = name.startswith("int_") and np.can_cast(x.dtype, dtype)
    value = x.value if reads_as_it_is else recorder.cast(x, dtype)
    value = recorder.emit("reduce", [value], shape, gives, name=name, axes=axes, keepdims=keepdims)
    if is_position:
        return into(recorder, result(recorder, value), out)
    order = order_like(lambda it: it.sum(axes, keepdims=keepdims), x)
    return into(recorder, result(recorder, recorder.cast(value, dtype), order), out)


def _sum_dtype(x: Tensor, dtype: Any) -> DType:
    return np.empty(0, x.dtype).sum(dtype=dtype).dtype  # type: ignore[no-any-return]


def _total(
    name: str,
    recorder: Recorder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
    *,
    where: Any = True,
) -> Any:
    x: Any = as_array(recorder, a)
    if where is not True:
        kept = np.broadcast_to(as_array(recorder, where).astype(bool, casting="safe"), x.shape)
        x = np.where(kept, x, x.dtype.type(name == "prod"))
    if (dtype := _sum_dtype(x, dtype)) == BOOL:
        name = "any" if name == "sum" else "all"
    return _reduce(recorder, name, x, axis, dtype, out, keepdims)


def _extreme(
    name: str,
    recorder: Recorder,
    a: Any,
    axis: Any = None,
    out: Any = None,
    keepdims: Any = False,
    initial: Any = None,
) -> Any:
    x: Any = as_array(recorder, a)
    if initial is not None:
        if name not in ("max", "min") or not number_type(initial) or not _axes(x, axis):
            raise Untraceable(f"{name} cannot be traced with this `initial`")
        widths = [(int(it in _axes(x, axis)), 0) for it in range(x.ndim)]
        x = np.pad(x, widths, constant_values=recorder.wrap(convert(recorder, initial, x.dtype)))
    if name.startswith("arg") and axis is not None:
        axis = axis_of(axis, max(x.ndim, 1))
    dtype = BOOL if name in ("any", "all") else x.dtype
    return _reduce(recorder, name, x, axis, dtype, out, keepdims)


for _name in ("sum", "prod", "any", "all", *_NEED_ELEMENTS):
    _rule = partial(_total if _name in ("sum", "prod") else _extreme, _name)
    rule(getattr(np, _name), f".{_name}")(_rule)
RULES[np.amax], RULES[np.amin] = RULES[np.max], RULES[np.min]


def _ufunc_reduce(
    name: str,
    recorder: Recorder,
    a: Any,
    axis: Any = 0,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
) -> Any:
    options = {} if dtype is None else {"dtype": dtype}
    return call(recorder, f".{name}", a, axis, out=out, keepdims=keepdims, **options)


for _name, _ufunc in {
    "sum": np.add,
    "prod": np.multiply,
    "max": np.maximum,
    "min": np.minimum,
    "any": np.logical_or,
    "all": np.logical_and,
}.items():
    RULES[_ufunc, "reduce"] = partial(_ufunc_reduce, _name)


@rule((np.logaddexp, "reduce"))
def _logsumexp(recorder: Recorder, a: Any, axis: Any = 0, *, keepdims: Any = False) -> Any:
    x: Any = as_array(recorder, a)
    if x.dtype.char not in "fd":
        raise Untraceable(f"logaddexp.reduce cannot be traced in {x.dtype}")
    largest = x.max(axis, keepdims=True, initial=-np.inf)
    shift: Any = np.where(np.isfinite(largest), largest, 0)
    total = np.log(np.exp(x - shift).sum(axis, keepdims=True)) + shift
    return total if keepdims else total.sum(axis)


def _mean_dtype(x: Tensor, dtype: Any) -> DType:
    found = np.dtype(dtype) if dtype is not None else x.dtype if is_float(x.dtype) else FLOAT64
    if not is_float(found):
        raise Untraceable(f"a mean cannot be traced in {found}")
    return found


@rule(np.mean, ".mean")
def _mean(
    recorder: Recorder,
    a: Any,
    axis: Any = None,
    dtype: Any = None,
    out: Any = None,
    keepdims: Any = False,
) -> Any:
    x = as_array(recorder, a)
    return _reduce(recorder, "mean", x, axis, _mean_dtype(x, dtype), out, keepdims)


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
    dtype = _mean_dtype(x, dtype)
    if not is_integer(ddof):
        raise Untraceable("`ddof` must be an int")
    count = product(x.shape[it] for it in _axes(x, axis))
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
        w = w[(..., *[None] * (x.ndim - 1 - axis_of(axis, x.ndim)))][
            (None,) * axis_of(axis, x.ndim)
        ]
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
    best = _extreme(
        name, recorder, _without_nans(x, np.inf if name == "min" else -np.inf), axis, None, keepdims
    )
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
    rank = len(_axes(x, axis))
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


@rule(np.cumsum, ".cumsum")
def _cumsum(
    recorder: Recorder, a: Any, axis: Any = None, dtype: Any = None, out: Any = None
) -> Any:
    x = as_array(recorder, a)
    if axis is None or not x.shape:
        x, axis = x.flatten(), axis or 0
    axis, dtype = axis_of(axis, x.ndim), _sum_dtype(x, dtype)
    if dtype.itemsize == 2 and is_float(dtype):
        raise Untraceable(f"cumsum cannot be traced in {dtype}")
    last = recorder.wrap(recorder.cast(x, dtype)).swapaxes(axis, -1)
    name, gives = ("cumsum", dtype) if is_float(dtype) else ("int_cumsum", INT64)
    sums = recorder.wrap(recorder.emit("prim", [last], last.shape, gives, name=name))
    value = recorder.cast(sums.swapaxes(axis, -1), dtype)
    return into(
        recorder, recorder.wrap(value, order=order_like(lambda it: it.cumsum(axis), x)), out
    )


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
