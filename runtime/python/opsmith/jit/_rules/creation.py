"""Functions that make arrays. Most do not dispatch on their arguments: see `BY_FUNCTION`."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import DType, Value
from opsmith.jit._layout import Order, Undecided, is_row_major, mark_as_copy, order_like
from opsmith.jit._recorder import Recorder, current
from opsmith.jit._rules.elementwise import copy_of
from opsmith.jit._rules.indexing import with_items_set
from opsmith.jit._rules.joining import stack
from opsmith.jit._rules.operands import (
    INT64,
    as_array,
    as_item,
    check_broadcasts_to,
    convert,
    dtype_of,
    integer,
    lengths,
    number_type,
    operand,
    result,
    result_type,
    shape_of,
    static,
)
from opsmith.jit._rules.shapes import check_lengths, check_order, diagonal
from opsmith.jit._sizes import Size, is_integer, maximum
from opsmith.jit._table import RULES, call, rule
from opsmith.jit._tensor import Tensor

_FILLS = {"zeros": 0, "ones": 1, "empty": 0}
_SCALAR_TYPES = (np.bool_, np.int8, np.uint8, np.int16, np.int32, np.int64)
_SCALAR_TYPES += (np.float16, np.float32, np.float64)  # type: ignore[assignment]


def _filled(recorder: Recorder, shape: Any, fill: Any, dtype: DType, order: Order = None) -> Tensor:
    sizes = lengths(recorder, shape)
    check_lengths(recorder, sizes)
    check_broadcasts_to(recorder, shape_of(fill), static(sizes))
    if number_type(fill) is float and dtype.kind in "iu":
        # Unlike an assignment, this does not check that the number fits.
        fill = as_array(recorder, fill)
    inputs = [convert(recorder, fill, dtype), *sizes]
    value = recorder.emit("broadcast", inputs, static(sizes), dtype)
    return recorder.wrap(value, order=order)


@rule(np.full)
def _full(recorder: Recorder, shape: Any, fill_value: Any, dtype: Any = None) -> Tensor:
    fill = operand(recorder, fill_value)
    return _filled(recorder, shape, fill, dtype_of(fill) if dtype is None else np.dtype(dtype))


@rule(np.full_like)
def _full_like(
    recorder: Recorder, a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None
) -> Tensor:
    x, fill = recorder.lift(a), operand(recorder, fill_value)
    dtype = x.dtype if dtype is None else np.dtype(dtype)
    shape = x.shape if shape is None else lengths(recorder, shape)
    order = order_like(np.empty_like, x) if len(shape) == x.ndim else None
    return _filled(recorder, shape, fill, dtype, order)


def _uniform(
    fill: int, recorder: Recorder, shape: Any, dtype: Any = None, order: Any = "C"
) -> Tensor:
    check_order(order)
    return _filled(recorder, shape, fill, np.dtype(dtype))


def _uniform_like(
    fill: int, recorder: Recorder, a: Any, dtype: Any = None, *, shape: Any = None
) -> Tensor:
    return _full_like(recorder, a, fill, dtype, shape=shape)


for _name, _fill in _FILLS.items():
    RULES[getattr(np, _name)] = partial(_uniform, _fill)
    RULES[getattr(np, f"{_name}_like")] = partial(_uniform_like, _fill)


def _is_symbolic(thing: Any) -> bool:
    if isinstance(thing, list | tuple):
        return any(map(_is_symbolic, thing))
    return type(thing) in (Tensor, Size, np.ndarray)


@rule(np.arange)
def _arange(
    recorder: Recorder, start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None
) -> Tensor:
    start = 0 if start is None and stop is not None else start
    bounds = [0, start, step] if stop is None else [start, stop, step]
    if not _is_symbolic(bounds):
        return recorder.constant(np.arange(*bounds, dtype=dtype))
    if any(dtype_of(operand(recorder, it)).kind not in "iu" for it in bounds):
        raise Untraceable("arange can be traced only with integers")
    first, last, step = (integer(recorder, it) for it in bounds)
    if type(step) is not int or not step:
        raise Untraceable("arange can be traced only with a fixed step that is not 0")
    length = None
    if type(first) is not Value and type(last) is not Value:
        span = last - first if step > 0 else first - last
        length = (maximum(span, 0) + abs(step) - 1) // abs(step)
    value = recorder.emit("arange", [first, last, step], (length,), INT64)
    return recorder.wrap(recorder.cast(value, INT64 if dtype is None else np.dtype(dtype)))


@rule(np.linspace)
def _linspace(
    recorder: Recorder,
    start: Any,
    stop: Any,
    num: Any = 50,
    endpoint: Any = True,
    *,
    dtype: Any = None,
) -> Any:
    if not _is_symbolic([start, stop, num]):
        return recorder.constant(np.linspace(start, stop, num, endpoint, dtype=dtype))
    ends = [operand(recorder, it) for it in (start, stop)]
    computed = result_type(*ends, 1.0)
    is_to_float = dtype is None or np.dtype(dtype).kind == "f"
    if any(map(shape_of, ends)) or computed.itemsize < 4 or not is_to_float or not is_integer(num):
        raise Untraceable(
            "linspace can be traced only between scalars, to floats, with a set count"
        )
    check_lengths(recorder, [num])
    first, last = (recorder.wrap(convert(recorder, it, computed)) for it in ends)
    steps: Any = _arange(recorder, num)
    values = (
        steps.astype(computed) * (np.subtract(last, first) / maximum(num - bool(endpoint), 1))
        + first
    )
    if endpoint:
        values = np.where(steps == maximum(num - 1, 1), last, values)
    return values.astype(computed if dtype is None else dtype)


@rule(np.meshgrid)
def _meshgrid(recorder: Recorder, *xi: Any, indexing: Any = "xy", sparse: Any = False) -> Any:
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[1::-1]
    elif indexing != "ij":
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    if sparse:
        raise Untraceable("a sparse meshgrid cannot be traced")
    lines = [as_array(recorder, it).flatten() for it in xi]
    shape = [lines[it].shape[0] for it in axes]
    keys = [(..., *[None] * (len(xi) - 1 - it)) for it in axes]
    return tuple(
        np.broadcast_to(it[key], shape).copy() for it, key in zip(lines, keys, strict=True)
    )


@rule(np.eye)
def _eye(recorder: Recorder, N: Any, M: Any = None, k: Any = 0, dtype: Any = float) -> Any:
    sizes = lengths(recorder, [N, N if M is None else M])
    check_lengths(recorder, sizes)
    rows, columns = _arange(recorder, N), _arange(recorder, N if M is None else M)
    return (rows[:, None] + k == columns).astype(dtype)


@rule(np.diag)
def _diag(recorder: Recorder, v: Any, k: Any = 0) -> Any:
    x, k = as_array(recorder, v), operator.index(k)
    if x.ndim == 2:
        return diagonal(recorder, x, k)
    if x.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    matrix = _filled(recorder, [x.shape[0] + abs(k)] * 2, 0, x.dtype)
    steps: Any = _arange(recorder, x.shape[0])
    return recorder.wrap(
        with_items_set(recorder, matrix, (steps + max(-k, 0), steps + max(k, 0)), x)
    )


@rule(np.pad)
def _pad(
    recorder: Recorder, array: Any, pad_width: Any, mode: Any = "constant", constant_values: Any = 0
) -> Tensor:
    x, value = as_array(recorder, array), operand(recorder, constant_values)
    if mode != "constant" or shape_of(value) or not x.shape:
        raise Untraceable("pad can be traced only with one constant, on an array with axes")
    sides = list(zip(_pad_widths(pad_width, x.ndim), x.shape, strict=True))
    if not all(recorder.may_hold(it, "ge", 0) for widths, _ in sides for it in widths):
        raise ValueError("index can't contain negative values")
    # NumPy assigns the constant as a NumPy scalar.
    blank = _filled(
        recorder, [before + length + after for (before, after), length in sides], 0, x.dtype
    )
    if type(value) is not int or value:
        blank = recorder.wrap(with_items_set(recorder, blank, ..., as_array(recorder, value)[()]))
    inside = tuple(slice(before, before + length) for (before, _), length in sides)
    padded = with_items_set(recorder, blank, inside, x)
    return recorder.wrap(padded, order=order_like(lambda it: np.pad(it, 1), x))


def _pad_widths(widths: Any, rank: int) -> list[Any]:
    """How much goes before and after each axis."""

    def pair(it: Any) -> list[Any]:
        sides = list(it) if isinstance(it, list | tuple) else [it]
        if len(sides) not in (1, 2) or not all(map(is_integer, sides)):
            raise Untraceable("pad can be traced only with widths that are ints, or pairs of them")
        return [sides[0], sides[-1]]

    is_nested = isinstance(widths, list | tuple) and all(
        isinstance(it, list | tuple) for it in widths
    )
    pairs = [pair(it) for it in (widths if is_nested else [widths])]
    if len(pairs) not in (1, rank):
        raise ValueError(f"pad_width has {len(pairs)} pairs, for an array with {rank} axes")
    return pairs if len(pairs) == rank else pairs * rank


@rule(np.identity)
def _identity(recorder: Recorder, n: Any, dtype: Any = None) -> Any:
    return _eye(recorder, n, dtype=dtype)


@rule(np.array)
def _array(
    recorder: Recorder, object: Any, dtype: Any = None, *, copy: Any = True, ndmin: Any = 0
) -> Tensor:
    if ndmin:
        made = _array(recorder, object, dtype, copy=copy)
        return made[(*[None] * (ndmin - made.ndim), ...)] if ndmin > made.ndim else made
    if not _is_symbolic(object):
        return recorder.constant(np.array(object, dtype))
    if isinstance(object, list | tuple):
        if dtype is not None:
            object = [as_item(recorder, it, np.dtype(dtype)) for it in object]
        rows = [_array(recorder, it, dtype) for it in object]
        return recorder.wrap(stack(recorder, rows).value)
    thing = operand(recorder, object)
    dtype = dtype_of(thing) if dtype is None else np.dtype(dtype)
    if number_type(thing):
        return recorder.wrap(convert(recorder, thing, dtype))
    if not copy and dtype == thing.dtype:
        return as_array(recorder, thing)
    if copy is not None and not copy:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return copy_of(recorder, thing, dtype)


@rule(np.asarray, np.asanyarray)
def _asarray(recorder: Recorder, a: Any, dtype: Any = None) -> Tensor:
    return _array(recorder, a, dtype, copy=None)


@rule(np.ascontiguousarray)
def _ascontiguousarray(recorder: Recorder, a: Any, dtype: Any = None) -> Any:
    x: Any = np.atleast_1d(_asarray(recorder, a, dtype))
    try:
        with recorder.finding_layout():
            is_dense = is_row_major(x)
        return x if is_dense else mark_as_copy(x.copy())
    except Undecided:
        recorder.may_alias(either := x.copy(), [x])
        return either


def _scalar(kind: type, recorder: Recorder, value: Any = 0, /) -> Tensor:
    array = _asarray(recorder, value, kind)
    return array if array.shape else result(recorder, array.value)


RULES.update({kind: partial(_scalar, kind) for kind in _SCALAR_TYPES})


def _in_current_graph(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    recorder = current()
    assert recorder is not None
    return call(recorder, function, *args, **kwargs)


BY_FUNCTION: dict[Any, Callable[..., Any]] = {
    function: partial(_in_current_graph, function)
    for function in (
        *(getattr(np, name + suffix) for name in (*_FILLS, "full") for suffix in ("", "_like")),
        *(np.arange, np.linspace, np.eye, np.identity, np.array, np.asarray, np.asanyarray),
        np.ascontiguousarray,
        *_SCALAR_TYPES,
    )
}
"""What full-graph mode calls in place of each, to get a tensor of the graph being recorded."""
