"""Python's operators: NumPy's ufuncs, or Python's own arithmetic where no operand is an array."""

import operator
from typing import Any

import numpy as np

from opsmith.jit import _table
from opsmith.jit._errors import Untraceable
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import BOOL, number_type, operand
from opsmith.jit._tensor import Kind, Tensor

_UFUNCS = _table.OPERATORS | _table.COMPARISONS | _table.UNARY_OPERATORS
_OF_BOOLS = {"and": "min", "or": "max", "xor": "ne"}


@_table.rule("operator")
def _operator(recorder: Recorder, name: str, *things: Any) -> Any:
    is_sequence = any(isinstance(it, list | tuple) for it in things)
    if is_sequence and any(type(it) is Tensor and it.kind is not Kind.ARRAY for it in things):
        raise Untraceable("an operator on a scalar and a sequence cannot be traced")
    operands = [operand(recorder, it) for it in things]
    if name == "divmod":
        return _operator(recorder, "floordiv", *operands), _operator(recorder, "mod", *operands)
    if all(map(number_type, operands)):
        return _of_numbers(recorder, name, operands)
    base = operands[0]
    if name == "pow" and _is_array_of_bools(base) and number_type(operands[1]) is int:
        # NumPy picks another ufunc, with another dtype, for some exponents.
        if (exponent := recorder.peek(operands[1])) is None:
            raise Untraceable("bools to a power that changes cannot be traced")
        operands[0] = base.astype((np.zeros(0, bool) ** exponent).dtype)
    return _table.call(recorder, _UFUNCS[name], *operands)


def _is_array_of_bools(thing: Any) -> bool:
    return type(thing) is Tensor and thing.kind is Kind.ARRAY and thing.dtype == BOOL


@_table.rule("round")
def _round(recorder: Recorder, x: Tensor, digits: Any) -> Any:
    if x.kind is Kind.ARRAY or (x.kind is Kind.SCALAR and x.dtype == BOOL):
        raise TypeError(f"type {x.__class__.__name__} doesn't define __round__ method")
    if digits is not None and x.kind is Kind.SCALAR:
        return np.round(x, digits)
    if digits is not None or x.dtype.kind == "V":
        raise Untraceable("this round() cannot be traced")
    whole = np.rint(x) if x.dtype.kind == "f" else x
    recorder.doubts += 1
    return recorder.wrap(recorder.emit_number("number", [whole], int, name="int"), Kind.PYTHON)


@_table.rule(np.divmod)
def _divmod(recorder: Recorder, a: Any, b: Any) -> Any:
    return _table.call(recorder, np.floor_divide, a, b), _table.call(recorder, np.remainder, a, b)


def _as_arithmetic(name: str, a: Any, b: Any) -> tuple[str, list[Any]]:
    if type(b) is int and name in ("lshift", "rshift") and 0 <= b < 63:
        return "mul" if name == "lshift" else "floordiv", [a, 2**b]
    if type(b) is int and name == "and" and b >= 0 and not b & (b + 1):
        return "mod", [a, b + 1]
    raise Untraceable("this operation on the bits of integers cannot be traced")


def _is_safe(name: str, operands: list[Any]) -> bool:
    return name != "pow" and type(operands[1]) in (int, float) and operands[1] != 0


def _of_numbers(recorder: Recorder, name: str, operands: list[Any]) -> Tensor:
    samples = [(number_type(it) or int)(1) for it in operands]
    if name == "pow" and not any(type(it) is float for it in samples):
        if (exponent := recorder.peek(operands[1])) is None:
            raise Untraceable("an int to a power that changes may be an int or a float")
        samples[1] = exponent
    gives = type(getattr(operator, f"__{name}__")(*samples))
    if name == "pos":
        name = gives.__name__
    elif name == "invert":
        name, operands = "sub", [-1, *operands]
    elif gives is bool:
        name = _OF_BOOLS.get(name, name)
    elif name in (*_OF_BOOLS, "lshift", "rshift"):
        name, operands = _as_arithmetic(name, *operands)
    recorder.doubts += name in ("truediv", "floordiv", "mod", "pow") and not _is_safe(
        name, operands
    )
    return recorder.wrap(recorder.emit_number("number", operands, gives, name=name), Kind.PYTHON)
