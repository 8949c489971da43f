"""Python's numbers, where they may be sizes or depend on data."""

import operator
from typing import Any

import numpy as np

from opsmith.jit import _sizes, _table
from opsmith.jit._full import control
from opsmith.jit._full.trace import trace
from opsmith.jit._sizes import Size, is_integer
from opsmith.jit._tensor import Kind, Tensor


def item(tensor: Tensor) -> Tensor:
    """As `.item()`."""
    if tensor.kind is Kind.PYTHON:
        return tensor
    single = tensor.reshape(()) if tensor.shape else tensor
    return trace.recorder.wrap(single.value, Kind.PYTHON)


def convert(value: Tensor | Size, cls: type) -> Any:
    """`int(value)` or `float(value)`."""
    if isinstance(value, Tensor) and value.shape:
        cls(np.zeros([1 if type(it) is Size else min(it, 2) for it in value.shape]))
    number = item(value) if isinstance(value, Tensor) else value
    return number if number.__class__ is cls else compute(cls.__name__, cls, number)


def index(value: Any) -> Any:
    """As `operator.index`."""
    if type(value) is not Tensor:
        return value if type(value) is Size else operator.index(value)
    if value.shape or (value.dtype.kind not in "iu" and value.__class__ is not bool):
        raise TypeError(f"{value.__class__.__name__!r} object cannot be interpreted as an integer")
    return convert(value, int)


def truth(tensor: Tensor) -> Tensor:
    if tensor.__class__ is bool:
        return tensor
    if tensor.kind is Kind.PYTHON:
        return compute("bool", bool, tensor)
    return trace.recorder.wrap(trace.recorder.truth(tensor), Kind.PYTHON)


def compare(name: str, a: Any, b: Any) -> Any:
    """A bool if it is the same in every run, and else a tensor. It never makes a guard."""
    outcome = _sizes.prove(a, name, b) if is_integer(a) and is_integer(b) else None
    return _table.call_operator(trace.recorder, name, a, b) if outcome is None else outcome


def both(a: Any, b: Any) -> Any:
    """`a and b`, for conditions."""
    if type(a) is Tensor and type(b) is Tensor:
        return operator.and_(a, b)
    return (b and a) if type(a) is Tensor else (a and b)


def least(a: Any, b: Any) -> Any:
    return _sizes.minimum(a, b) if is_integer(a) and is_integer(b) else compute("min", int, a, b)


def greatest(a: Any, b: Any) -> Any:
    return _sizes.maximum(a, b) if is_integer(a) and is_integer(b) else compute("max", int, a, b)


def compute(name: str, gives: type, *operands: Any) -> Tensor:
    recorder = trace.recorder
    return recorder.wrap(recorder.emit_number("number", operands, gives, name=name), Kind.PYTHON)


def through_numpy(ufunc: Any, *values: Any) -> Any:
    """A function of `math`. Where that would raise, NumPy gives NaN or an infinity."""
    operands = [convert(it, float) if type(it) in (Tensor, Size) else float(it) for it in values]
    result = ufunc(*(_table.call(trace.recorder, np.float64, it) for it in operands))
    if result.dtype.kind == "f":
        control.require(truth(np.isfinite(result)), ValueError("math domain error"))
    return item(result)
