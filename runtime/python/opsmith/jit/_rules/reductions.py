"""The reductions and running sums that have prims.

Each rule spells out NumPy's parameters, since a call that does not bind to them is refused.
"""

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
from opsmith.jit._sizes import is_integer
from opsmith.jit._table import RULES, call, rule
from opsmith.jit._tensor import Tensor

_NEED_ELEMENTS = ("max", "min", "argmax", "argmin")


def reduced_axes(x: Tensor, axis: Any) -> tuple[int, ...]:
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
    axes, keepdims = reduced_axes(x, axis), bool(keepdims)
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
        if name not in ("max", "min") or not number_type(initial) or not reduced_axes(x, axis):
            raise Untraceable(f"{name} cannot be traced with this `initial`")
        widths = [(int(it in reduced_axes(x, axis)), 0) for it in range(x.ndim)]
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


def mean_dtype(x: Tensor, dtype: Any) -> DType:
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
    return _reduce(recorder, "mean", x, axis, mean_dtype(x, dtype), out, keepdims)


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
