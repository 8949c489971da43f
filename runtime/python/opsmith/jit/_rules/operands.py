"""What the rules share: NumPy's ways with operands, dtypes, axes and `out`."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import NUMBER_DTYPES, NUMBER_TYPES, DType, Shape, Value
from opsmith.jit._layout import Order
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Size, decide, hint, same, same_shape, text
from opsmith.jit._tensor import Kind, Tensor

BOOL, INT64, FLOAT32, FLOAT64 = map(np.dtype, ("bool", "int64", "float32", "float64"))


def operand(recorder: Recorder, thing: Any) -> Any:
    """A tensor, or a Python number, which is weak in promotion."""
    is_own_size = type(thing) is Size and thing.recorder is recorder
    return thing if type(thing) in NUMBER_DTYPES or is_own_size else recorder.lift(thing)


def as_array(recorder: Recorder, thing: Any) -> Tensor:
    """As `np.asarray`."""
    tensor = recorder.lift(thing)
    return tensor if tensor.kind is Kind.ARRAY else recorder.wrap(tensor.value)


def number_type(thing: Any) -> type | None:
    """`bool`, `int` or `float`, if an operand stands for a Python number."""
    if type(thing) is Tensor:
        return NUMBER_TYPES[thing.dtype] if thing.kind is Kind.PYTHON else None
    return int if type(thing) is Size else type(thing) if type(thing) in NUMBER_DTYPES else None


def dtype_of(thing: Any) -> DType:
    number = number_type(thing)
    return thing.dtype if number is None else NUMBER_DTYPES[number]


def shape_of(thing: Any) -> Shape:
    return thing.shape if type(thing) in (Tensor, Value) else ()


def result_type(*operands: Any) -> DType:
    return np.result_type(*map(sample_of, operands))


def sample_of(thing: Any) -> Any:
    """Something real that NumPy promotes as it would the operand."""
    if (number := number_type(thing)) is not None:
        return number()
    return np.zeros((), thing.dtype) if type(thing) is Tensor else thing


def is_float(dtype: DType) -> bool:
    return dtype.kind in "fV"


def refuse_bfloat16(*dtypes: DType) -> None:
    if any(dtype.kind == "V" for dtype in dtypes):
        raise Untraceable("this function cannot be traced in bfloat16")


def convert(recorder: Recorder, thing: Any, dtype: DType) -> Value:
    """Casts an operand. As in NumPy, a Python number must fit an integer dtype."""
    number = number_type(thing)
    if type(thing) in NUMBER_DTYPES:
        with np.errstate(all="ignore"):
            thing = np.array(thing, dtype).item()
    elif number is float and dtype.kind in "iu":
        recorder.doubts += 1
        thing = recorder.emit_number("number", [thing], int, name="int")
    elif number is int and dtype.kind in "iu" and dtype != INT64:
        if (known := recorder.peek(thing)) is None:
            recorder.doubts += 1
        else:
            np.array(known, dtype)
    return recorder.cast(thing, dtype)


def as_item(recorder: Recorder, thing: Any, dtype: DType) -> Any:
    """NumPy checks that a scalar fits a signed element, as it does for a Python number."""
    is_scalar = type(thing) is Tensor and thing.kind is Kind.SCALAR
    if is_scalar and dtype.kind == "i" and not np.can_cast(thing.dtype, dtype):
        return recorder.wrap(recorder.lift(thing).value, Kind.PYTHON)
    return thing


def integer(recorder: Recorder, thing: Any) -> Any:
    """An `int`, a `Size`, or the Value of an integer that depends on data."""
    if type(thing) is not Tensor:
        return thing if type(thing) is Size else operator.index(thing)
    if thing.shape or thing.dtype.kind not in "iu":
        raise TypeError("only integer scalar arrays can be converted to a scalar index")
    return recorder.lift(thing).value


def lengths(recorder: Recorder, shape: Any) -> list[Any]:
    is_sequence = type(shape) is not Size and (isinstance(shape, Sequence) or np.ndim(shape) > 0)
    return [integer(recorder, it) for it in (shape if is_sequence else [shape])]


def static(sizes: Sequence[Any]) -> Shape:
    """With None for each length that depends on data."""
    return tuple(None if type(it) is Value else it for it in sizes)


def axis_of(axis: Any, rank: int) -> int:
    if type(axis) is bool:
        raise TypeError("an integer is required")
    return int(np.lib.array_utils.normalize_axis_index(operator.index(axis), rank))


def axes_of(axes: Any, rank: int) -> tuple[int, ...]:
    found = tuple(axis_of(it, rank) for it in (axes if isinstance(axes, tuple | list) else [axes]))
    if len(set(found)) != len(found):
        raise ValueError("duplicate value in 'axis'")
    return found


def shape_text(shape: Shape) -> str:
    parts = [text(it) if hint(it) is None else str(hint(it)) for it in shape]
    return f"({','.join(parts)}{',' * (len(parts) == 1)})"


def broadcast(recorder: Recorder, shapes: Sequence[Shape], error: type = ValueError) -> Shape:
    result: list[Any] = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for axis, length in enumerate(shape, len(result) - len(shape)):
            fits, result[axis] = _broadcast_lengths(recorder, result[axis], length)
            if not fits:
                listed = " ".join(map(shape_text, shapes))
                raise error(f"operands could not be broadcast together with shapes {listed} ")
    return tuple(result)


def _broadcast_lengths(recorder: Recorder, a: Any, b: Any) -> tuple[bool, Any]:
    if same(a, b) or same(b, 1):
        return True, a
    if same(a, 1):
        return True, b
    fixed = [it for it in (a, b) if type(it) is int]
    fits_now = hint(a) == hint(b) or 1 in (hint(a), hint(b))
    if None in (hint(a), hint(b)) or (len(fixed) == 1 and fits_now and not recorder.is_exact):
        recorder.doubts += 1
        return True, fixed[0] if fixed else None
    if decide(a, "eq", b) or decide(b, "eq", 1):
        return True, a
    return bool(decide(a, "eq", 1)), b


def check_broadcasts_to(recorder: Recorder, shape: Shape, target: Shape) -> None:
    def fits(length: Any, wanted: Any) -> bool:
        if wanted is None or length is None:
            recorder.doubts += not same(length, 1)
            return True
        options = (1, wanted) if hint(length) == 1 != hint(wanted) else (wanted, 1)
        return same(length, 1) or any(recorder.may_hold(length, "eq", it) for it in options)

    if len(shape) > len(target) or not all(map(fits, reversed(shape), reversed(target))):
        shapes = f"from shape {shape_text(shape)} into shape {shape_text(target)}"
        raise ValueError(f"could not broadcast input array {shapes}")


def result(recorder: Recorder, value: Value, order: Order = None) -> Tensor:
    """Most functions give a scalar in place of an array with no axes."""
    return recorder.wrap(value, Kind.ARRAY if value.shape else Kind.SCALAR, order)


def destination(recorder: Recorder, out: Any) -> Tensor:
    if type(out) is not np.ndarray and (type(out) is not Tensor or out.kind is not Kind.ARRAY):
        raise Untraceable("`out` must be an array")
    tensor = recorder.lift(out)
    if type(out) is np.ndarray and tensor.storage.input is None:
        raise Untraceable("this writes to a NumPy array that is not an input of the graph")
    tensor.check_is_writeable("output array")
    return tensor


def fill(recorder: Recorder, target: Tensor, value: Value) -> None:
    """Writes a value of the target's dtype to all of it."""
    if not same_shape(value.shape, target.shape):
        check_broadcasts_to(recorder, value.shape, target.shape)
        value = recorder.emit("broadcast", [value, *target.shape], target.shape, target.dtype)
    target.assign(value)


def into(recorder: Recorder, made: Any, out: Any) -> Any:
    """Honours the `out` of a function that is not elementwise."""
    if out is None:
        return made
    target = destination(recorder, out[0] if type(out) is tuple else out)
    lengths = zip(target.shape, made.shape, strict=False)
    if (target.dtype, target.ndim) != (made.dtype, made.ndim) or not all(
        decide(a, "eq", b) for a, b in lengths
    ):
        raise Untraceable("`out` can be traced only if it has the result's dtype and shape")
    target.assign(made.value)
    return target


def reshaped_copy(recorder: Recorder, x: Tensor, shape: Sequence[Any]) -> Tensor:
    """It shares no memory with `x` in the user's eyes. The executor copies only if it must."""
    return recorder.wrap(recorder.emit("reshape", [x, *shape], tuple(shape), x.dtype))
