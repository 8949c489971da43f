"""Reading and writing by integers, slices, masks and index arrays."""

from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import Shape, Value
from opsmith.jit._layout import order_like, strides_of
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    BOOL,
    INT64,
    as_array,
    as_item,
    axis_of,
    broadcast,
    check_broadcasts_to,
    convert,
    destination,
    integer,
    operand,
    result,
    sample_of,
    shape_of,
    shape_text,
)
from opsmith.jit._sizes import Size, decide, hint, is_integer, maximum, minimum, same, same_shape
from opsmith.jit._table import call, rule
from opsmith.jit._tensor import Kind, Tensor
from opsmith.jit._views import View

_BAD_INDEX = (
    "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
    "boolean arrays are valid indices"
)


class _Selection:
    """What a key selects from a tensor."""

    def __init__(self, recorder: Recorder, x: Tensor, key: Any) -> None:
        self._recorder, self._x = recorder, x
        self.items = [self._item(it) for it in (key if isinstance(key, tuple) else [key])]
        self.arrays = [it for it in self.items if type(it) is Tensor]
        self.key: list[str] = []
        self.operands: list[Any] = []
        self._axes: list[tuple[Any, Any]] = []
        """The length and stride of each axis that slices and None give."""
        self._picked: list[Shape] = []

        taken = sum(map(_axes_taken, self.items))
        if sum(it is ... for it in self.items) > 1:
            raise IndexError("an index can only have a single ellipsis ('...')")
        if taken > x.ndim:
            counts = f"array is {x.ndim}-dimensional, but {taken} were indexed"
            raise IndexError(f"too many indices for array: {counts}")
        source = list(zip(x.shape, strides_of(x), strict=True))
        axis, picks = 0, []
        for position, item in enumerate(self.items):
            count = x.ndim - taken if item is ... else _axes_taken(item)
            if self._add(item, axis, source[axis : axis + count]):
                picks.append((position, len(self._axes)))
            axis += count
        self._axes += source[axis:]

        shape = [length for length, _ in self._axes]
        if self.arrays:
            are_adjacent = picks[-1][0] - picks[0][0] == len(picks) - 1
            start = picks[0][1] if are_adjacent else 0
            shape[start:start] = broadcast(recorder, self._picked, IndexError)
        self.shape = tuple(shape)
        self.is_element = not shape and not any(it is ... for it in self.items)

    def _item(self, item: Any) -> Any:
        """Index arrays become tensors. An integer becomes what `integer` gives."""
        if item is None or item is ... or type(item) in (int, Size, slice):
            return item
        if isinstance(item, list | tuple) and not len(item):
            item = self._recorder.constant(np.empty(0, INT64))
        elif issubclass(type(item), np.integer):
            return int(item)
        elif isinstance(item, float | str):
            raise IndexError(_BAD_INDEX)
        tensor = self._recorder.lift(item)
        if tensor.dtype.kind not in "biu":
            raise IndexError("arrays used as indices must be of integer (or boolean) type")
        if tensor.kind is Kind.ARRAY or tensor.dtype == BOOL:
            return as_array(self._recorder, tensor)
        return tensor.value

    def _add(self, item: Any, axis: int, source: list[tuple[Any, Any]]) -> bool:
        """Says whether the item counts as an index array, where there are any."""
        if item is None or item is ...:
            self.key.append("new" if item is None else "...")
            self._axes += [(1, 0)] if item is None else source
            return False
        if type(item) is slice:
            self._add_slice(item, *source[0])
            return False
        self.key.append("at")
        self.operands.append(item.value if type(item) is Tensor else item)
        may_hold = self._recorder.may_hold
        if type(item) is Tensor and item.dtype == BOOL:
            if not all(may_hold(n, "eq", it[0]) for n, it in zip(item.shape, source, strict=True)):
                shapes = f"{shape_text(item.shape)} against {shape_text(self._x.shape)}"
                raise IndexError(f"boolean index did not match indexed array: {shapes}")
            self._picked.append((None,))
        elif type(item) in (Tensor, Value):
            self._recorder.doubts += 1
            self._picked.append(item.shape)
        elif not (may_hold(item, "lt", size := source[0][0]) and may_hold(item, "ge", -size)):
            where = f"for axis {axis} with size {hint(size)}"
            raise IndexError(f"index {hint(item)} is out of bounds {where}")
        return True

    def _add_slice(self, item: slice, length: Any, stride: Any) -> None:
        parts = (item.start, item.stop, item.step)
        start, stop, step = (it if it is None else integer(self._recorder, it) for it in parts)
        if type(step) is Value:
            raise Untraceable("a slice's step cannot depend on data")
        step = None if step is None else int(step)
        if step == 0:
            raise ValueError("slice step cannot be zero")
        self.key.append("slice")
        self.operands += [start, stop, step]
        self._axes.append((_slice_length(length, start, stop, step or 1), stride * (step or 1)))

    def layout(self) -> tuple[Any, ...] | None:
        """Of the view that a key with no index arrays gives."""
        if self._x.layout is None:
            # Integers, then at most one slice with no step, and then whole axes.
            items = [it for it in self.items if it is not None]
            while items and type(items[0]) in (int, Size, Value):
                items.pop(0)
            if items and type(items[0]) is slice and items[0].step is None:
                items.pop(0)
            if all(it is ... or _is_whole(it) for it in items):
                return None
        return tuple(stride for _, stride in self._axes) or None

    def order(self) -> tuple[int, ...] | None:
        """Of the copy that index arrays give."""

        def select(x: Any, *arrays: Any) -> Any:
            rest = iter(arrays)
            key: list[Any] = []
            for item in self.items:
                if type(item) is Tensor:
                    array = next(rest)
                    if item.dtype != BOOL:
                        key.append(array)
                    else:
                        key += [[0, 0]] * item.ndim if item.ndim else [True]
                elif type(item) is slice:
                    key.append(slice(None))
                else:
                    key.append(item if item is None or item is ... else 0)
            return x[tuple(key)]

        return order_like(select, self._x, *self.arrays, always=True) if self.shape[1:] else None


def _axes_taken(item: Any) -> int:
    if type(item) is Tensor and item.dtype == BOOL:
        return item.ndim
    return int(item is not None and item is not ...)


def _is_whole(item: Any) -> bool:
    return type(item) is slice and item.start is item.stop is item.step is None


def _slice_length(length: Any, start: Any, stop: Any, step: int) -> Any:
    if type(start) is Value or type(stop) is Value:
        return None
    from_end = [it is not None and decide(it, "lt", 0) for it in (start, stop)]
    if None in from_end:
        return None
    # Each bound is clamped only on the side where it could lengthen the slice.
    first, last = (0, length) if step > 0 else (-1, length - 1)
    (low, low_from_end), (high, high_from_end) = list(zip((start, stop), from_end, strict=True))[
        :: 1 if step > 0 else -1
    ]
    low = first if low is None else maximum(low + length, first) if low_from_end else low
    high = last if high is None else high + length if high_from_end else minimum(high, last)
    return (maximum(high - low, 0) + abs(step) - 1) // abs(step)


@rule("getitem")
def _getitem(recorder: Recorder, a: Tensor, key: Any) -> Tensor:
    if a.kind is Kind.PYTHON:
        raise TypeError(f"{a.__class__.__name__!r} object is not subscriptable")
    x = as_array(recorder, a)
    chosen = _Selection(recorder, x, key)
    if not chosen.arrays and not chosen.is_element:
        step = View("index", {"key": chosen.key}, chosen.operands)
        return x.make_view(step, chosen.shape, chosen.layout())
    value = recorder.emit("index", [x, *chosen.operands], chosen.shape, x.dtype, key=chosen.key)
    return recorder.wrap(value, Kind.SCALAR if chosen.is_element else Kind.ARRAY, chosen.order())


def with_items_set(recorder: Recorder, x: Tensor, key: Any, value: Any) -> Value:
    """What `x` would hold after `x[key] = value`."""
    chosen = _Selection(recorder, x, key)
    if isinstance(value, list | tuple):
        value = call(recorder, np.array, value, x.dtype)
    value = operand(recorder, value)
    if not chosen.arrays:
        value = as_item(recorder, value, x.dtype)
    shape = shape_of(value)
    is_one_mask = len(chosen.items) == len(chosen.arrays) == 1 and chosen.arrays[0].dtype == BOOL
    fills_mask = is_one_mask and chosen.arrays[0].ndim == x.ndim
    if chosen.is_element and any(decide(length, "eq", 1) is False for length in shape):
        raise ValueError("setting an array element with a sequence.")
    if (chosen.is_element and shape) or (fills_mask and len(shape) > 1):
        raise Untraceable("this assigns an array that has too many axes")
    extra = max(len(shape) - len(chosen.shape), 0)
    check_broadcasts_to(recorder, shape, (1,) * extra + chosen.shape)
    converted = convert(recorder, value, x.dtype)
    if fills_mask and not shape and same_shape(chosen.arrays[0].shape, x.shape):
        return np.where(chosen.arrays[0], recorder.wrap(converted), x).value  # type: ignore[attr-defined,no-any-return]
    is_all = all(it is ... or _is_whole(it) for it in chosen.items)
    if is_all and same_shape(shape, x.shape):
        return converted
    inputs = [x, converted, *chosen.operands]
    return recorder.emit("setitem", inputs, x.shape, x.dtype, key=chosen.key)


@rule("setitem")
def _setitem(recorder: Recorder, x: Tensor, key: Any, value: Any) -> None:
    if x.kind is not Kind.ARRAY:
        raise TypeError(f"{x.__class__.__name__!r} object does not support item assignment")
    x.check_is_writeable("assignment destination")
    if not _is_view_at(recorder, x, key, value):
        x.assign(with_items_set(recorder, x, key, value))


def _is_view_at(recorder: Recorder, x: Tensor, key: Any, value: Any) -> bool:
    """Whether `value` is the view `x[key]`, as it is in the last step of `x[key] += y`."""
    if type(value) is not Tensor or value.parent is not x or value.view_step is None:
        return False
    chosen, step = _Selection(recorder, x, key), value.view_step
    if step.attrs.get("key") != chosen.key:
        return False
    pairs = zip(step.operands, chosen.operands, strict=True)
    return all(a is b or (is_integer(a) and is_integer(b) and same(a, b)) for a, b in pairs)


@rule(".fill")
def _fill(recorder: Recorder, x: Tensor, value: Any, /) -> None:
    if shape_of(operand(recorder, value)):
        raise ValueError("setting an array element with a sequence.")
    # A scalar fills a temporary copy of itself.
    _setitem(recorder, as_array(recorder, x), ..., value)


@rule(np.copyto)
def _copyto(recorder: Recorder, dst: Any, src: Any) -> None:
    target, source = destination(recorder, dst), operand(recorder, src)
    np.copyto(np.zeros((), target.dtype), sample_of(source))
    value = recorder.wrap(convert(recorder, source, target.dtype))
    target.assign(with_items_set(recorder, target, ..., value))


@rule(np.take, ".take")
def _take(recorder: Recorder, a: Any, indices: Any, axis: Any = None) -> Tensor:
    x, positions = as_array(recorder, a), as_array(recorder, indices)
    if positions.dtype.kind not in "iu" or not x.shape:
        raise Untraceable("take can be traced only with integers, from an array with axes")
    if axis is None:
        x, axis = x.flatten(), 0
    return result(recorder, x[(*[slice(None)] * axis_of(axis, x.ndim), positions)].value)


@rule(np.take_along_axis)
def _take_along_axis(recorder: Recorder, arr: Any, indices: Any, axis: Any = -1) -> Any:
    x = as_array(recorder, arr)
    if axis is None:
        x, axis = x.flatten(), 0
    return x[_key_along(recorder, x, indices, axis)]


def _key_along(recorder: Recorder, x: Tensor, indices: Any, axis: Any) -> tuple[Any, ...]:
    positions = as_array(recorder, indices)
    if axis is None:
        raise Untraceable("axis=None cannot be traced here")
    if positions.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if positions.ndim != x.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    key = [
        call(recorder, np.arange, length)[(..., *[None] * (x.ndim - 1 - it))]
        for it, length in enumerate(x.shape)
    ]
    key[axis_of(axis, x.ndim)] = positions
    return tuple(key)


@rule(np.nonzero, ".nonzero")
def _nonzero(recorder: Recorder, a: Any) -> tuple[Tensor, ...]:
    if not (a := as_array(recorder, a)).shape:
        raise ValueError("Calling nonzero on 0d arrays is not allowed")
    first = recorder.new_value((None,), INT64)
    values = [first, *(recorder.new_value(first.shape, INT64) for _ in a.shape[1:])]
    recorder.add_node("nonzero", [recorder.cast(a, BOOL)], values, {})
    return tuple(map(recorder.wrap, values))


@rule(np.flatnonzero)
def _flatnonzero(recorder: Recorder, a: Any) -> Tensor:
    return _nonzero(recorder, as_array(recorder, a).flatten())[0]


@rule(np.argwhere)
def _argwhere(recorder: Recorder, a: Any) -> Any:
    if not (x := as_array(recorder, a)).shape:
        raise Untraceable("argwhere can be traced only on an array with axes")
    return np.stack(_nonzero(recorder, x)).T


@rule(np.put_along_axis)
def _put_along_axis(recorder: Recorder, arr: Any, indices: Any, values: Any, axis: Any) -> None:
    x = destination(recorder, arr)
    _setitem(recorder, x, _key_along(recorder, x, indices, axis), values)


@rule(np.fill_diagonal)
def _fill_diagonal(recorder: Recorder, a: Any, val: Any) -> None:
    x = destination(recorder, a)
    if x.ndim != 2 or shape_of(operand(recorder, val)):
        raise Untraceable("fill_diagonal can be traced only with one value, in a matrix")
    steps = call(recorder, np.arange, minimum(*x.shape))
    _setitem(recorder, x, (steps, steps), val)
