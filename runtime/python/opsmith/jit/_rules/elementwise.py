"""Ufuncs, `where` and casts, with NumPy's choice of dtypes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import DType, Shape, Value, is_supported
from opsmith.jit._layout import elementwise_order, order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import (
    BOOL,
    FLOAT32,
    INT64,
    as_array,
    broadcast,
    convert,
    destination,
    dtype_of,
    fill,
    is_float,
    number_type,
    operand,
    result,
    result_type,
    sample_of,
    shape_of,
)
from opsmith.jit._table import RULES, in_numpy, rule
from opsmith.jit._tensor import Kind, Tensor

_UNARY = "negative absolute sign"
_BINARY = "add subtract multiply floor_divide remainder power minimum maximum"
_TESTS = "less less_equal equal not_equal"
_OF_FLOATS = (
    "sqrt exp expm1 log log2 log1p sin cos tan tanh arctan floor ceil rint trunc divide arctan2 "
    "logaddexp isnan isinf isfinite"
)
_LOGICAL = ("logical_and", "logical_or", "logical_xor", "logical_not")

_ON_FLOATS = {name: name for name in f"{_UNARY} {_BINARY} {_TESTS} {_OF_FLOATS}".split()}
_ON_FLOATS["fabs"] = "absolute"
_ON_INTEGERS = {name: f"int_{name}" for name in f"{_UNARY} {_BINARY} {_TESTS}".split()}
_ON_BOOLS = _ON_INTEGERS | {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "bitwise_xor": "logical_xor",
    "invert": "logical_not",
}
_MIRRORED = {"greater": "less", "greater_equal": "less_equal"}
_GIVE_BOOLS = frozenset([*_TESTS.split(), *_LOGICAL, "isnan", "isinf", "isfinite"])
_COMPARE_INTEGERS = frozenset(f"int_{name}" for name in _TESTS.split())

COMPOSED: dict[str, Callable[..., Any]] = {}
"""Ufuncs that are written with others. Each gets tensors of its loop's dtypes."""


def call_ufunc(
    ufunc: np.ufunc,
    recorder: Recorder,
    /,
    *inputs: Any,
    out: Any = None,
    dtype: Any = None,
    where: Any = True,
    casting: str = "same_kind",
) -> Any:
    if len(inputs) == ufunc.nin + 1 and out is None:
        inputs, out = inputs[:-1], inputs[-1]
    if len(inputs) != ufunc.nin:
        raise TypeError(f"{ufunc.__name__}() takes {ufunc.nin} operands, not {len(inputs)}")
    operands = [operand(recorder, it) for it in inputs]
    out = out[0] if type(out) is tuple else out
    target = None if out is None else destination(recorder, out)
    kinds = tuple(it if it in (int, float) else None for it in map(number_type, operands))
    given = tuple(kind or dtype_of(it) for kind, it in zip(kinds, operands, strict=True))
    wanted = None if dtype is None else np.dtype(dtype)
    into = None if target is None else target.dtype
    loop = _loop(ufunc, _Exactly((*given, into)), wanted, casting)
    shape = broadcast(recorder, [shape_of(it) for it in operands])
    value = recorder.cast(_compute(recorder, ufunc.__name__, operands, loop, shape), loop[-1])
    if target is None:
        if where is not True:
            raise Untraceable("`where` with no `out` leaves elements unset")
        return result(recorder, value, elementwise_order(_tensors(operands)))
    value = recorder.cast(value, target.dtype)
    if where is not True:
        if (mask := recorder.lift(where)).dtype != BOOL:
            raise TypeError(f"Cannot cast array data from {mask.dtype!r} to dtype('bool')")
        value = _where(recorder, mask, recorder.wrap(value), target).value
    fill(recorder, target, value)
    return target


class _Exactly(tuple[Any, ...]):
    """A key that tells `float` from float64, which compare equal."""

    def __eq__(self, other: Any) -> bool:
        return all(type(a) is type(b) and a == b for a, b in zip(self, other, strict=True))

    __hash__ = tuple.__hash__


@cache
def _loop(ufunc: np.ufunc, given: _Exactly, wanted: DType | None, casting: Any) -> Sequence[DType]:
    options: dict[str, Any] = {"casting": casting}
    if wanted is not None:
        options["signature"] = (*[None] * ufunc.nin, wanted)
    if all(isinstance(it, type) for it in given[:-1]):
        given = _Exactly((*map(np.dtype, given[:-1]), given[-1]))
    loop = ufunc.resolve_dtypes(tuple(given), **options)
    if unsupported := [it for it in loop if not is_supported(it)]:
        raise Untraceable(f"a graph has no dtype {unsupported[0]}")
    return loop


def _tensors(operands: Sequence[Any]) -> list[Tensor]:
    return [it for it in operands if type(it) is Tensor]


def _compute(
    recorder: Recorder, name: str, operands: list[Any], loop: Sequence[DType], shape: Shape
) -> Value:
    if name in _MIRRORED:
        name, operands = _MIRRORED[name], operands[::-1]
    dtype = BOOL if name in _LOGICAL else loop[0]
    if is_float(dtype):
        if name == "power" and (shortcut := _SHORTCUTS.get(recorder.peek(operands[1]))):
            return shortcut(recorder.wrap(convert(recorder, operands[0], dtype))).value  # type: ignore[no-any-return]
        prim, computed = _ON_FLOATS.get(name), FLOAT32 if dtype.kind == "V" else dtype
    else:
        prims = _ON_BOOLS if dtype == BOOL else _ON_INTEGERS
        prim, computed = name if name in _LOGICAL else prims.get(name), INT64
        if name == "power":
            exponent = recorder.peek(operands[1])
            recorder.doubts += exponent is None or exponent < 0
        elif name == "bitwise_and" and dtype != BOOL:
            return _low_bits(recorder, operands, dtype, shape)
    if prim is None:
        if name not in COMPOSED:
            raise Untraceable(f"numpy.{name} cannot be traced in {dtype}")
        tensors = [recorder.wrap(convert(recorder, it, dtype)) for it in operands]
        return COMPOSED[name](*tensors).value  # type: ignore[no-any-return]

    # Integers are compared exactly, whether or not they fit each other's dtypes.
    inputs = operands if prim in _COMPARE_INTEGERS else _inputs(recorder, operands, dtype)
    if dtype.kind == "V":
        inputs = [recorder.cast(it, FLOAT32) for it in inputs]
    gives = BOOL if prim.removeprefix("int_") in _GIVE_BOOLS else computed
    return recorder.emit("prim", inputs, shape, gives, name=prim)


def _low_bits(recorder: Recorder, operands: list[Any], dtype: DType, shape: Shape) -> Value:
    """No prim works on bits, but a mask of the lowest ones is a remainder."""
    for x, mask in (operands, operands[::-1]):
        if type(mask) is int and 0 <= mask < 2**62 and not mask & (mask + 1):
            np.array(mask, dtype)
            return recorder.emit("prim", [x, mask + 1], shape, INT64, name="int_remainder")
    raise Untraceable("& on integers can be traced only with a mask such as 1, 3 or 255")


_SHORTCUTS: dict[Any, Callable[[Any], Any]] = {
    1: lambda x: x,
    2: lambda x: x * x,
    0.5: np.sqrt,
    -1: lambda x: 1 / x,
}


def _inputs(recorder: Recorder, operands: Sequence[Any], dtype: DType) -> list[Any]:
    """A prim rounds a number as NumPy does only beside a tensor of 32 or 64 bits."""
    keeps_numbers = (dtype == INT64 or dtype.char in "fd") and not all(map(number_type, operands))
    kept = (int, float) if is_float(dtype) else (int,)
    return [
        it if keeps_numbers and number_type(it) in kept else convert(recorder, it, dtype)
        for it in operands
    ]


def register(name: str) -> None:
    ufunc = getattr(np, name)
    RULES[ufunc] = partial(call_ufunc, ufunc)
    if ufunc.nin == 2:
        RULES[ufunc, "outer"] = partial(_outer, ufunc)


def _outer(ufunc: np.ufunc, recorder: Recorder, a: Any, b: Any, /) -> Any:
    x, y = as_array(recorder, a), as_array(recorder, b)
    return ufunc(x[(..., *[None] * y.ndim)], y)


for _name in {*_ON_FLOATS, *_ON_BOOLS, *_MIRRORED, *_LOGICAL}:
    register(_name)


@rule(np.where)
def _where(recorder: Recorder, condition: Any, x: Any = None, y: Any = None, /) -> Any:
    if x is None and y is None:
        return np.nonzero(as_array(recorder, condition))
    operands = [operand(recorder, it) for it in (condition, x, y)]
    dtype = result_type(*operands[1:])
    shape = broadcast(recorder, [shape_of(it) for it in operands])
    if not is_float(dtype):
        # Unlike a ufunc, `where` wraps a Python integer that does not fit.
        name, computed, branches = "int_where", INT64, operands[1:]
    else:
        name, computed = "where", FLOAT32 if dtype.kind == "V" else dtype
        branches = _inputs(recorder, operands[1:], dtype)
        branches = (
            branches if computed == dtype else [recorder.cast(it, computed) for it in branches]
        )
    inputs = [recorder.cast(operands[0], BOOL), *branches]
    value = recorder.cast(recorder.emit("prim", inputs, shape, computed, name=name), dtype)
    return recorder.wrap(value, order=elementwise_order(_tensors(operands)))


def copy_of(recorder: Recorder, tensor: Tensor, dtype: DType, order: Any = "K") -> Tensor:
    layout = order_like(lambda it: it.copy(order), tensor, always=order not in ("C", "K"))
    return recorder.wrap(recorder.cast(tensor, dtype), order=layout)


@rule(".astype", *in_numpy("astype"))
def _astype(
    recorder: Recorder,
    x: Any,
    dtype: Any,
    order: Any = "K",
    casting: Any = "unsafe",
    *,
    copy: Any = True,
) -> Any:
    tensor, dtype = recorder.lift(x), np.dtype(dtype)
    if casting == "same_value":
        raise Untraceable("casting='same_value' cannot be traced")
    np.empty(0, tensor.dtype).astype(dtype, casting=casting)
    if tensor.kind is not Kind.ARRAY:
        return result(recorder, recorder.cast(tensor, dtype))
    if not copy and dtype == tensor.dtype:
        if order != "K":
            raise Untraceable("astype cannot be traced with both `order` and `copy=False`")
        return tensor
    return copy_of(recorder, tensor, dtype, order)


@rule(".copy")
def _copy_method(recorder: Recorder, x: Tensor, order: Any = "C") -> Any:
    return _astype(recorder, x, x.dtype, order)


@rule(np.copy)
def _copy(recorder: Recorder, a: Any, order: Any = "K") -> Any:
    tensor = recorder.lift(a)
    return copy_of(recorder, tensor, tensor.dtype, order)


@rule(np.result_type)
def _result_type(recorder: Recorder, *things: Any) -> Any:
    return result_type(*things)


@rule(np.can_cast)
def _can_cast(recorder: Recorder, from_: Any, to: Any, casting: Any = "safe") -> bool:
    return np.can_cast(sample_of(from_), to, casting)


@rule(np.iscomplexobj)
def _iscomplexobj(recorder: Recorder, x: Any) -> bool:
    return np.iscomplexobj(sample_of(x))


@rule(np.isrealobj)
def _isrealobj(recorder: Recorder, x: Any) -> bool:
    return np.isrealobj(sample_of(x))
