"""Joining arrays, cutting them apart, and repeating them."""

from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._layout import order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    as_array,
    axis_of,
    into,
    lengths,
    number_type,
    operand,
    reshaped_copy,
    result_type,
    shape_text,
)
from opsmith.jit._rules.shapes import broadcast_to
from opsmith.jit._sizes import is_integer, maximum, minimum
from opsmith.jit._table import call, rule
from opsmith.jit._tensor import Tensor


def _arrays(recorder: Recorder, arrays: Any) -> list[Tensor]:
    if not isinstance(arrays, list | tuple) and type(arrays) is not Tensor:
        raise Untraceable("the arrays to join must be in a list or a tuple")
    if not len(arrays):
        raise ValueError("need at least one array to concatenate")
    return [as_array(recorder, it) for it in arrays]


@rule(np.concatenate)
def _concatenate(
    recorder: Recorder, arrays: Any, /, axis: Any = 0, out: Any = None, *, dtype: Any = None
) -> Any:
    parts = _arrays(recorder, arrays)
    if axis is None:
        if any(map(number_type, arrays)):
            # Python numbers are weak here.
            common = result_type(*(operand(recorder, it) for it in arrays))
            parts = [it.astype(common) for it in parts]
        parts, axis = [it.flatten() for it in parts], 0
    if not all(it.shape for it in parts):
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    shape, axis = list(parts[0].shape), axis_of(axis, parts[0].ndim)
    for part in parts[1:]:
        others = [it for it in range(len(shape)) if it != axis]
        if part.ndim != len(shape) or not all(
            recorder.may_hold(part.shape[it], "eq", shape[it]) for it in others
        ):
            raise ValueError(
                "all the input array dimensions except for the concatenation axis must match "
                f"exactly, but two shapes are {shape_text(parts[0].shape)} and "
                f"{shape_text(part.shape)}"
            )
        shape[axis] += part.shape[axis]
    dtype = np.concatenate(
        [np.empty(0, it) for it in {it.dtype for it in parts}], dtype=dtype
    ).dtype
    values = [recorder.cast(it, dtype) for it in parts]
    value = recorder.emit("concatenate", values, tuple(shape), dtype, axis=axis)

    def join(*miniatures: Any) -> Any:
        return np.concatenate(miniatures, axis)

    return into(recorder, recorder.wrap(value, order=order_like(join, *parts)), out)


@rule(np.stack)
def stack(
    recorder: Recorder, arrays: Any, axis: Any = 0, out: Any = None, *, dtype: Any = None
) -> Any:
    parts = _arrays(recorder, arrays)
    if any(it.ndim != parts[0].ndim for it in parts):
        raise ValueError("all input arrays must have the same shape")
    return _concatenate(
        recorder, [np.expand_dims(it, axis) for it in parts], axis, out, dtype=dtype
    )


@rule(np.vstack)
def _vstack(recorder: Recorder, tup: Any) -> Any:
    return _concatenate(recorder, [np.atleast_2d(it) for it in _arrays(recorder, tup)])


@rule(np.hstack)
def _hstack(recorder: Recorder, tup: Any) -> Any:
    parts = [np.atleast_1d(it) for it in _arrays(recorder, tup)]
    return _concatenate(recorder, parts, int(parts[0].ndim > 1))


@rule(np.dstack)
def _dstack(recorder: Recorder, tup: Any) -> Any:
    return _concatenate(recorder, [np.atleast_3d(it) for it in _arrays(recorder, tup)], 2)


@rule(np.column_stack)
def _column_stack(recorder: Recorder, tup: Any) -> Any:
    parts = [it if it.ndim > 1 else np.atleast_2d(it).T for it in _arrays(recorder, tup)]
    return _concatenate(recorder, parts, 1)


@rule(np.append)
def _append(recorder: Recorder, arr: Any, values: Any, axis: Any = None) -> Any:
    return _concatenate(recorder, _arrays(recorder, [arr, values]), axis)


@rule(np.array_split)
def _array_split(recorder: Recorder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    x = as_array(recorder, ary)
    length, before = x.shape[axis], (slice(None),) * axis_of(axis, x.ndim)
    if is_integer(indices_or_sections):
        if (count := int(indices_or_sections)) <= 0:
            raise ValueError("number sections must be larger than 0.")
        cuts = [k * (length // count) + minimum(k, length % count) for k in range(1, count)]
    elif isinstance(indices_or_sections, list | tuple):
        cuts = list(indices_or_sections)
    else:
        raise Untraceable("the places to split at must be an int, a list or a tuple")
    return [x[(*before, slice(*it))] for it in zip([None, *cuts], [*cuts, None], strict=True)]


@rule(np.split)
def _split(recorder: Recorder, ary: Any, indices_or_sections: Any, axis: Any = 0) -> Any:
    if is_integer(indices_or_sections) and ary.shape[axis] % int(indices_or_sections):
        raise ValueError("array split does not result in an equal division")
    return _array_split(recorder, ary, indices_or_sections, axis)


@rule(np.vsplit)
def _vsplit(recorder: Recorder, ary: Any, indices_or_sections: Any) -> Any:
    if ary.ndim < 2:
        raise ValueError("vsplit only works on arrays of 2 or more dimensions")
    return _split(recorder, ary, indices_or_sections)


@rule(np.hsplit)
def _hsplit(recorder: Recorder, ary: Any, indices_or_sections: Any) -> Any:
    if not ary.ndim:
        raise ValueError("hsplit only works on arrays of 1 or more dimensions")
    return _split(recorder, ary, indices_or_sections, int(ary.ndim > 1))


def _spread(recorder: Recorder, x: Tensor, counts: list[Any], is_tiled: bool) -> Tensor:
    """Repeats along each axis: the whole axis if it is tiled, and else each element."""
    if not all(map(is_integer, counts)):
        raise Untraceable("a count of repeats cannot depend on data")
    step = -1 if is_tiled else 1
    pairs = list(zip(x.shape, counts, strict=True))
    spaced = x[(*(slice(None), None)[::step] * x.ndim, ...)]
    spread = broadcast_to(recorder, spaced, [it for pair in pairs for it in pair[::step]])
    shape = tuple(length * count for length, count in pairs)
    return reshaped_copy(recorder, spread, shape)


@rule(np.tile)
def _tile(recorder: Recorder, A: Any, reps: Any) -> Any:
    x, counts = as_array(recorder, A), lengths(recorder, reps)
    if all(type(it) is int and it == 1 for it in counts):
        return np.copy(x[(*[None] * (len(counts) - x.ndim), ...)])
    x = x[(*[None] * (len(counts) - x.ndim), ...)]
    return _spread(recorder, x, [1] * (x.ndim - len(counts)) + counts, is_tiled=True)


@rule(np.repeat, ".repeat")
def _repeat(recorder: Recorder, a: Any, repeats: Any, axis: Any = None) -> Tensor:
    x = as_array(recorder, a)
    if axis is None or not x.shape:
        x, axis = x.flatten(), axis or 0
    counts = [repeats if it == axis_of(axis, x.ndim) else 1 for it in range(x.ndim)]
    return _spread(recorder, x, counts, is_tiled=False)


@rule(np.roll)
def _roll(recorder: Recorder, a: Any, shift: Any, axis: Any = None) -> Any:
    x = as_array(recorder, a)
    if not is_integer(shift) or isinstance(axis, tuple | list):
        raise Untraceable("roll can be traced only by one int, along one axis")
    if axis is None:
        return reshaped_copy(recorder, _roll(recorder, x.flatten(), shift, 0), x.shape)
    axis = axis_of(axis, x.ndim)
    cut, before = -shift % maximum(x.shape[axis], 1), (slice(None),) * axis
    parts = [x[(*before, slice(cut, None))], x[(*before, slice(cut))]]
    value = recorder.emit("concatenate", parts, x.shape, x.dtype, axis=axis)
    return recorder.wrap(value, order=order_like(np.copy, x))


def _triangle(recorder: Recorder, m: Any, k: Any) -> tuple[Tensor, Any]:
    """The matrices, and how far each element is above diagonal `k`."""
    x = as_array(recorder, m)
    if not x.shape:
        raise Untraceable("a triangle can be traced only of an array with axes")
    rows, columns = (call(recorder, np.arange, it) for it in (x.shape * 2)[-2:])
    return x, columns - rows[:, None] - k


@rule(np.tril)
def _tril(recorder: Recorder, m: Any, k: Any = 0) -> Any:
    x, height = _triangle(recorder, m, k)
    return np.where(height <= 0, x, x.dtype.type(0))


@rule(np.triu)
def _triu(recorder: Recorder, m: Any, k: Any = 0) -> Any:
    x, height = _triangle(recorder, m, k)
    return np.where(height >= 0, x, x.dtype.type(0))
