"""The strides that NumPy would give each array. They decide whether a reshape is a view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit._ir import Shape
from opsmith.jit._sizes import decide, hint
from opsmith.jit._views import inverse

if TYPE_CHECKING:
    from opsmith.jit._tensor import Tensor

Strides = tuple[Any, ...]
"""In elements."""

Order = tuple[int, ...] | None


class Undecided(Exception):
    """The answer depends on the data."""


def dense_strides(shape: Shape, order: Order = None) -> Strides:
    strides, step = [1] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], step = step, step * shape[axis]
    return tuple(strides)


def strides_of(tensor: Tensor) -> Strides:
    return tensor.layout or dense_strides(tensor.shape)


def layout_of_array(array: Any) -> Strides | None:
    if array.flags.c_contiguous:
        return None
    return tuple(stride // array.itemsize for stride in array.strides)


def order_of_array(array: Any) -> Order:
    """Its axes, slowest first, if it is dense in an order other than row-major."""
    if array.flags.c_contiguous:
        return None
    order = tuple(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
    return order if array.transpose(order).flags.c_contiguous else None


def order_like(function: Callable[..., Any], *tensors: Tensor, always: bool = False) -> Order:
    """How NumPy lays out the result of `function`, found by calling it on tiny arrays."""
    if not always and all(tensor.layout is None for tensor in tensors):
        return None
    with tensors[0].recorder.finding_layout():
        miniatures = [_miniature(it) for it in tensors]
    return order_of_array(np.asarray(function(*miniatures)))


def elementwise_order(tensors: Sequence[Tensor]) -> Order:
    def allocate(*arrays: Any) -> Any:
        return np.nditer([*arrays, None]).operands[-1]

    for tensor in tensors:
        if tensor.layout is not None:
            return order_like(allocate, *tensors) if any(it.ndim > 1 for it in tensors) else None
    return None


def is_row_major(tensor: Tensor) -> bool:
    """Like `reshaped`, it is for use in `Recorder.finding_layout`."""
    tensor.recorder.by_layout.add(tensor.storage)
    if not tensor.recorder.knows_layouts and tensor.storage.input is None:
        raise Undecided
    if tensor.layout is None or _is_empty(tensor.shape):
        return True
    axes = zip(tensor.shape, tensor.layout, dense_strides(tensor.shape), strict=True)
    return all(_equal(length, 1) or _equal(stride, dense) for length, stride, dense in axes)


def reshaped(tensor: Tensor, shape: Shape) -> Strides | None:
    """The strides of a view of this shape, for a tensor that is not row-major. None for a copy."""
    if any(hint(length) is None for length in shape):
        raise Undecided
    old = [it for it in zip(tensor.shape, strides_of(tensor), strict=True) if not _equal(it[0], 1)]
    strides: list[Any] = []
    # From the last axis on, each new axis is cut from a run of old axes that merge.
    run, used, step = 1, 1, 1
    for length in reversed(shape):
        if not _equal(length, 1):
            if _equal(run, used):
                (run, step), used = old.pop(), 1
            while not _equal(run % (used * length), 0):
                outer, stride = old.pop()
                if not _equal(stride, run * step):
                    return None
                run = run * outer
        strides.append(used * step)
        used = used * length
    return tuple(reversed(strides))


def mark_as_copy(tensor: Tensor) -> Tensor:
    """Notes that with other strides it would have been a view."""
    tensor.storage.is_copy = True
    tensor.recorder.by_layout.add(tensor.storage)
    return tensor


def _equal(a: Any, b: Any) -> bool:
    if (outcome := decide(a, "eq", b)) is None:
        raise Undecided
    return outcome


def _is_empty(shape: Shape) -> bool:
    return any(_equal(length, 0) for length in shape)


def _miniature(tensor: Tensor) -> Any:
    """An array with axes of 1 or 2 elements, whose strides are in the same order."""
    shape = [1 if decide(length, "eq", 1) else 2 for length in tensor.shape]
    if tensor.layout is None:
        return np.zeros(shape, np.int8)
    # A stride that depends on data spans an axis of unknown length, so it is taken as large.
    strides = [np.inf if hint(it) is None else abs(hint(it)) for it in tensor.layout]
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    dense = np.zeros([shape[axis] if strides[axis] else 1 for axis in order], np.int8)
    return np.broadcast_to(dense.transpose(inverse(order)), shape)
