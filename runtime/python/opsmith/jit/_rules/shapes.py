"""Reshapes, transposes and broadcasts. Each is a view just where NumPy's is."""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import Shape, Value
from opsmith.jit._layout import Undecided, is_row_major, mark_as_copy, reshaped, strides_of
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    as_array,
    axes_of,
    axis_of,
    check_broadcasts_to,
    lengths,
    result,
    shape_text,
    static,
)
from opsmith.jit._sizes import decide, exact_quotient, hint, maximum, minimum, product
from opsmith.jit._table import in_numpy, rule
from opsmith.jit._tensor import Kind, Tensor
from opsmith.jit._views import View


def _keeps_scalars(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """A scalar's method gives a scalar, where an array's gives an array with no axes."""

    @wraps(function)
    def method(recorder: Recorder, a: Any, *args: Any, **kwargs: Any) -> Tensor:
        made = function(recorder, as_array(recorder, a), *args, **kwargs)
        is_scalar = type(a) is Tensor and a.kind is Kind.SCALAR and not made.shape
        return result(recorder, made.value) if is_scalar else made

    return method


@rule(np.shape)
def _shape(recorder: Recorder, a: Tensor) -> Shape:
    return a.shape


@rule(np.ndim)
def _ndim(recorder: Recorder, a: Tensor) -> int:
    return a.ndim


@rule(np.size)
def _size(recorder: Recorder, a: Tensor, axis: Any = None) -> Any:
    return a.size if axis is None else product(a.shape[it] for it in axes_of(axis, a.ndim))


def _resolve(recorder: Recorder, x: Tensor, sizes: list[Any]) -> Shape:
    """Finds the length that is given as -1."""
    free = [k for k, it in enumerate(sizes) if type(it) is not Value and decide(it, "lt", 0)]
    if len(free) > 1:
        raise ValueError("can only specify one unknown dimension")
    if free and not decide(sizes[free[0]], "eq", -1):
        raise Untraceable("a negative length other than -1 cannot be traced")
    shape = list(static(sizes))
    if any(it is None for it in shape):
        recorder.doubts += 1
        return tuple(None if k in free else it for k, it in enumerate(shape))
    given = product(it for k, it in enumerate(shape) if k not in free)
    fits = not free or (hint(given) != 0 and recorder.may_hold(given, "ne", 0))
    if free and fits:
        quotient = exact_quotient(x.size, given)
        shape[free[0]] = x.size // given if quotient is None else quotient
    if not fits or not recorder.may_hold(product(shape), "eq", x.size):
        size = shape_text((x.size,))[1:-2]
        raise ValueError(
            f"cannot reshape array of size {size} into shape {shape_text(tuple(sizes))}"
        )
    return tuple(shape)


def _reshaped_copy(recorder: Recorder, x: Tensor, sizes: list[Any], shape: Shape) -> Tensor:
    return recorder.wrap(recorder.emit("reshape", [x, *sizes], shape, x.dtype))


def _reshape_to(recorder: Recorder, x: Tensor, sizes: list[Any], needs_row_major: bool) -> Tensor:
    shape = _resolve(recorder, x, sizes)
    try:
        with recorder.finding_layout():
            is_view, layout = is_row_major(x), None
            if not is_view and not needs_row_major:
                is_view = (layout := reshaped(x, shape)) is not None
    except Undecided:
        either = _reshaped_copy(recorder, x, sizes, shape)
        recorder.may_alias(either, [x])
        return either
    if is_view:
        return x.make_view(View("reshape", {}, sizes), shape, layout)
    return mark_as_copy(_reshaped_copy(recorder, x, sizes, shape))


def check_order(order: Any) -> None:
    if order != "C":
        raise Untraceable(f"order={order!r} cannot be traced")


@rule(np.reshape)
@_keeps_scalars
def _reshape(recorder: Recorder, a: Tensor, shape: Any, order: Any = "C") -> Tensor:
    sizes = lengths(recorder, shape)
    if order == "F":
        made = _reshape_to(recorder, a.T, sizes[::-1], needs_row_major=False)
        return _transpose(recorder, made)
    check_order(order)
    return _reshape_to(recorder, a, sizes, needs_row_major=False)


@rule(".reshape")
def _reshape_method(recorder: Recorder, a: Tensor, first: Any, *rest: Any, order: Any = "C") -> Any:
    return _reshape(recorder, a, (first, *rest) if rest else first, order)


@rule(np.ravel, ".ravel")
def _ravel(recorder: Recorder, a: Any, order: Any = "C") -> Tensor:
    if order == "F":
        return _ravel(recorder, as_array(recorder, a).T)
    check_order(order)
    return _reshape_to(recorder, as_array(recorder, a), [-1], needs_row_major=True)


@rule(".flatten")
def _flatten(recorder: Recorder, a: Tensor, order: Any = "C") -> Tensor:
    if order == "F":
        return _flatten(recorder, _transpose(recorder, a))
    check_order(order)
    return _reshaped_copy(recorder, a, [-1], (a.size,))


def _permute(x: Tensor, axes: Any) -> Tensor:
    strides, axes = strides_of(x), list(axes)
    layout = x.layout if axes == sorted(axes) else tuple(strides[it] for it in axes)
    shape = tuple(x.shape[it] for it in axes)
    return x.make_view(View("transpose", {"axes": axes}, []), shape, layout)


@rule(np.transpose)
@_keeps_scalars
def _transpose(recorder: Recorder, a: Tensor, axes: Any = None) -> Tensor:
    if axes is None:
        return _permute(a, reversed(range(a.ndim)))
    if len(axes := list(axes) if np.iterable(axes) else [axes]) != a.ndim:
        raise ValueError("axes don't match array")
    return _permute(a, axes_of(axes, a.ndim))


@rule(".transpose")
def _transpose_method(recorder: Recorder, a: Tensor, *axes: Any) -> Tensor:
    return _transpose(recorder, a, axes[0] if len(axes) == 1 else axes or None)


@rule(np.swapaxes, ".swapaxes")
def _swapaxes(recorder: Recorder, a: Any, axis1: Any, axis2: Any) -> Tensor:
    x = as_array(recorder, a)
    axes, first, second = list(range(x.ndim)), axis_of(axis1, x.ndim), axis_of(axis2, x.ndim)
    axes[first], axes[second] = second, first
    return _permute(x, axes)


@rule(*in_numpy("matrix_transpose"))
def _matrix_transpose(recorder: Recorder, x: Tensor, /) -> Tensor:
    if x.ndim < 2:
        raise ValueError(f"Input array must be at least 2-dimensional, but it is {x.ndim}")
    return _swapaxes(recorder, x, -1, -2)


@rule(np.moveaxis)
@_keeps_scalars
def _moveaxis(recorder: Recorder, a: Tensor, source: Any, destination: Any) -> Tensor:
    sources, destinations = axes_of(source, a.ndim), axes_of(destination, a.ndim)
    axes = [it for it in range(a.ndim) if it not in sources]
    for position, axis in sorted(zip(destinations, sources, strict=True)):
        axes.insert(position, axis)
    return _permute(a, axes)


@rule(np.expand_dims)
def _expand_dims(recorder: Recorder, a: Any, axis: Any) -> Any:
    x = as_array(recorder, a)
    rank = x.ndim + (len(axis) if isinstance(axis, tuple | list) else 1)
    new = axes_of(axis, rank)
    return x[(*(None if it in new else slice(None) for it in range(rank)), ...)]


@rule(np.squeeze, ".squeeze")
@_keeps_scalars
def _squeeze(recorder: Recorder, a: Tensor, axis: Any = None) -> Any:
    if axis is None:
        axes = tuple(it for it in range(a.ndim) if a.shape[it] == 1)
    elif not a.shape or isinstance(axis, list):
        raise Untraceable("this `axis` cannot be traced")
    elif not all(a.shape[it] == 1 for it in axes_of(axis, a.ndim)):
        raise ValueError("cannot select an axis to squeeze out which has size not equal to one")
    else:
        axes = axes_of(axis, a.ndim)
    return a[(*(0 if it in axes else slice(None) for it in range(a.ndim)), ...)] if axes else a


@rule(np.atleast_1d)
def _atleast_1d(recorder: Recorder, a: Any, /) -> Any:
    x = as_array(recorder, a)
    return x if x.ndim else x[None]


@rule(np.atleast_2d)
def _atleast_2d(recorder: Recorder, a: Any, /) -> Any:
    x = as_array(recorder, a)
    return x if x.ndim > 1 else x[(None,) * (2 - x.ndim)]


@rule(np.atleast_3d)
def _atleast_3d(recorder: Recorder, a: Any, /) -> Any:
    x = _atleast_2d(recorder, a)
    return x if x.ndim > 2 else x[..., None]


@rule(np.flip)
def _flip(recorder: Recorder, m: Any, axis: Any = None) -> Any:
    x = as_array(recorder, m)
    axes = range(x.ndim) if axis is None else axes_of(axis, x.ndim)
    return x[tuple(slice(None, None, -1 if it in axes else None) for it in range(x.ndim))]


@rule(np.flipud)
def _flipud(recorder: Recorder, m: Any) -> Any:
    return _flip(recorder, m, 0)


@rule(np.fliplr)
def _fliplr(recorder: Recorder, m: Any) -> Any:
    return _flip(recorder, m, 1)


@rule(np.diagonal, ".diagonal")
def diagonal(recorder: Recorder, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    x, offset = as_array(recorder, a), operator.index(offset)
    if x.ndim < 2:
        raise ValueError("diag requires an array of at least two dimensions")
    x = _moveaxis(recorder, x, (axis1, axis2), (-2, -1))
    (*batch, rows, columns), (*outer, down, across) = x.shape, strides_of(x)
    length = maximum(minimum(rows - max(-offset, 0), columns - max(offset, 0)), 0)
    step = View("diagonal", {"offset": offset}, [])
    return x.make_view(step, (*batch, length), (*outer, down + across))


@rule(np.trace, ".trace")
def _trace(recorder: Recorder, a: Any, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
    return diagonal(recorder, a, offset, axis1, axis2).sum(-1)


@rule(np.broadcast_to)
def broadcast_to(recorder: Recorder, array: Any, shape: Any) -> Tensor:
    x, sizes = as_array(recorder, array), lengths(recorder, shape)
    check_lengths(recorder, sizes)
    check_broadcasts_to(recorder, x.shape, static(sizes))
    old = zip(x.shape, strides_of(x), strict=True)
    with recorder.finding_layout():
        kept = [0 if decide(length, "eq", 1) else stride for length, stride in old]
    layout = (*[0] * (len(sizes) - x.ndim), *kept)
    return x.make_view(View("broadcast", {}, sizes), static(sizes), layout or None)


def check_lengths(recorder: Recorder, sizes: list[Any]) -> None:
    recorder.doubts += any(type(it) is Value for it in sizes)
    if not all(type(it) is Value or recorder.may_hold(it, "ge", 0) for it in sizes):
        raise ValueError("negative dimensions are not allowed")


@rule(".view")
def _view(recorder: Recorder, a: Tensor) -> Any:
    return a[...] if a.kind is Kind.ARRAY else a
