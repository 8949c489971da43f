"""Elementwise functions that have no prim, written with those that do."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from opsmith.jit._errors import Untraceable
from opsmith.jit._layout import order_like
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.elementwise import COMPOSED, register
from opsmith.jit._rules.operands import (
    as_array,
    dtype_of,
    into,
    is_float,
    number_type,
    operand,
    refuse_bfloat16,
    result,
    result_type,
)
from opsmith.jit._sizes import decide
from opsmith.jit._table import call, rule
from opsmith.jit._tensor import Kind

_LN_2 = math.log(2)


def _of_floats(function: Callable[..., Any]) -> Callable[..., Any]:
    """It computes in float64, so that narrower results are rounded once."""

    def widened(*tensors: Any) -> Any:
        if not is_float(tensors[0].dtype):
            raise Untraceable(f"this function cannot be traced in {tensors[0].dtype}")
        return function(*(it.astype(np.float64) for it in tensors))

    return widened


def _signbit(x: Any) -> Any:
    return (x < 0) | (1 / x < 0)


def _odd(x: Any, of_magnitude: Any) -> Any:
    return np.where(x == 0, x, np.where(x < 0, -of_magnitude, of_magnitude))


def _log10(x: Any) -> Any:
    estimate = np.log2(x) * math.log10(2)
    nearest = np.rint(estimate)
    # Powers of ten come out exact.
    return np.where(abs(estimate - nearest) <= 5e-16 * abs(nearest), nearest, estimate)


def _cosh(x: Any) -> Any:
    root = np.exp(abs(x) / 2)
    return root / 2 * root + 0.5 / root / root


def _arcsinh(x: Any) -> Any:
    a = abs(x)
    small = np.log1p(a + a * a / (1 + np.sqrt(1 + a * a)))
    return _odd(x, np.where(a > 1e150, np.log(a) + _LN_2, small))


def _arccosh(x: Any) -> Any:
    small = np.log1p(x - 1 + np.sqrt(x - 1) * np.sqrt(x + 1))
    return np.where(x > 1e150, np.log(x) + _LN_2, small)


def _hypot(x: Any, y: Any) -> Any:
    large, small = np.maximum(abs(x), abs(y)), np.minimum(abs(x), abs(y))
    scale = np.where(large > 1e150, 2.0**-600, np.where(large < 1e-150, 2.0**600, 1.0))
    length = np.sqrt((large * scale) ** 2 + (small * scale) ** 2) / scale
    return np.where(np.isinf(x) | np.isinf(y), np.inf, length)


def _cosine_of_arcsine(x: Any) -> Any:
    return np.sqrt((1 - x) * (1 + x))


def _reciprocal(x: Any) -> Any:
    if not is_float(x.dtype):
        raise Untraceable(f"numpy.reciprocal cannot be traced in {x.dtype}")
    return 1 / x


def _fmod(x: Any, y: Any) -> Any:
    if x.dtype == np.int64:
        rest = x % y
        return np.where((rest != 0) & ((x < 0) != (y < 0)), rest - y, rest)
    if not is_float(x.dtype):
        return _fmod(x.astype(np.int64), y.astype(np.int64))
    return np.copysign(abs(x) % abs(y), x)


def _shift(x: Any, count: Any, is_left: bool) -> Any:
    """A count outside the dtype's width shifts every bit out."""
    fits = (count >= 0) & (count < 8 * x.itemsize)
    wide, power = x.astype(np.int64), 2 ** np.where(fits, count, 0).astype(np.int64)
    if is_left:
        return np.where(fits, wide * power, 0)
    return np.where(fits & (count < 63), wide // power, np.where(x < 0, -1, 0))


def _cbrt(x: Any) -> Any:
    root = abs(x) ** (1 / 3)
    # A step of Newton's method makes up for the rounded exponent.
    better = root + (abs(x) / (root * root) - root) / 3
    return _odd(x, np.where(np.isinf(x), root, better))


COMPOSED.update(
    fmod=_fmod,
    left_shift=lambda x, count: _shift(x, count, is_left=True),
    right_shift=lambda x, count: _shift(x, count, is_left=False),
    cbrt=_of_floats(_cbrt),
    logaddexp2=_of_floats(lambda x, y: np.logaddexp(x * _LN_2, y * _LN_2) / _LN_2),
    positive=lambda x: x,
    conjugate=lambda x: x,
    square=lambda x: x * x,
    reciprocal=_reciprocal,
    fmax=lambda x, y: np.where((x >= y) | (y != y), x, y),
    fmin=lambda x, y: np.where((x <= y) | (y != y), x, y),
    float_power=lambda x, y: x**y,
    heaviside=lambda x, y: np.where(x == 0, y, np.where(x != x, x, x > 0)),
    exp2=_of_floats(lambda x: 2.0**x),
    log10=_of_floats(_log10),
    sinh=_of_floats(lambda x: np.tanh(x) * _cosh(x)),
    cosh=_of_floats(_cosh),
    arcsin=_of_floats(lambda x: np.arctan2(x, _cosine_of_arcsine(x))),
    arccos=_of_floats(lambda x: np.arctan2(_cosine_of_arcsine(x), x)),
    arcsinh=_of_floats(_arcsinh),
    arccosh=_of_floats(_arccosh),
    arctanh=_of_floats(lambda x: (np.log1p(x) - np.log1p(-x)) / 2),
    hypot=_of_floats(_hypot),
    copysign=_of_floats(lambda x, y: np.where(_signbit(y), -abs(x), abs(x))),
    **dict.fromkeys(("deg2rad", "radians"), _of_floats(lambda x: x * (math.pi / 180))),
    **dict.fromkeys(("rad2deg", "degrees"), _of_floats(lambda x: x * (180 / math.pi))),
    # Floats have prims for the rest.
    **dict.fromkeys(("floor", "ceil", "trunc"), lambda x: x),
    **dict.fromkeys(("isnan", "isinf"), lambda x: x != x),
    isfinite=lambda x: x == x,
    invert=lambda x: -1 - x.astype(np.int64),
)
for _name in COMPOSED:
    register(_name)


@rule(np.clip, ".clip")
def _clip(
    recorder: Recorder,
    a: Any,
    a_min: Any = None,
    a_max: Any = None,
    out: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> Any:
    x = as_array(recorder, a)
    steps = []
    for function, first, second in ((np.maximum, a_min, min), (np.minimum, a_max, max)):
        if first is not None and second is not None:
            raise Untraceable("clip was given one bound twice")
        if (bound := second if first is None else first) is not None:
            bound = operand(recorder, bound)
            if not _is_past_all_values(recorder, bound, x.dtype, function is np.minimum):
                steps.append((function, bound))
    dtype = result_type(x, *(bound for _, bound in steps))
    for function, bound in steps:
        x = function(x, bound, dtype=dtype)
    return x if steps and out is None else np.positive(x, out=out)


def _is_past_all_values(recorder: Recorder, bound: Any, dtype: Any, is_upper: bool) -> bool:
    """NumPy drops such a bound, where a ufunc would refuse it."""
    if number_type(bound) is not int or dtype.kind not in "iu" or dtype.itemsize == 8:
        return False
    if (known := recorder.peek(bound)) is None:
        raise Untraceable(f"clip in {dtype} cannot be traced with a bound that changes")
    return bool(known >= np.iinfo(dtype).max if is_upper else known <= np.iinfo(dtype).min)


@rule(np.round, np.around, ".round")
def _round(recorder: Recorder, a: Any, decimals: Any = 0, out: Any = None) -> Any:
    x, decimals = as_array(recorder, a), operator.index(decimals)
    if x.dtype.kind in "iu" and decimals >= 0:
        # Older versions of NumPy give the array itself.
        is_copied = np.round(sample := np.zeros(1, x.dtype)) is not sample
        return into(recorder, np.positive(x) if is_copied or not x.shape else x, out)
    if x.dtype.kind != "f" or abs(decimals) > 22:
        raise Untraceable(f"round to {decimals} decimals cannot be traced in {x.dtype}")
    if decimals == 0:
        return np.rint(x, out=out)
    scale = 10.0 ** abs(decimals)
    made = np.rint(x * scale) / scale if decimals > 0 else np.rint(x / scale) * scale
    return into(
        recorder, result(recorder, made.value, order_like(lambda it: (it * 1.0).round(1), x)), out
    )


@rule(np.nan_to_num)
def _nan_to_num(
    recorder: Recorder, x: Any, *, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    x = np.copy(recorder.lift(x))
    refuse_bfloat16(x.dtype)
    if is_float(x.dtype):
        largest = float(np.finfo(x.dtype).max)
        masks = np.isnan(x), x == np.inf, x == -np.inf
        fills = nan, largest if posinf is None else posinf, -largest if neginf is None else neginf
        for mask, value in zip(masks, fills, strict=True):
            x = np.where(mask, value, x).astype(x.dtype, copy=False)
    return x if x.shape else result(recorder, x.value)


@rule(np.isclose)
def _isclose(
    recorder: Recorder, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Any:
    x, y = operand(recorder, a), operand(recorder, b)
    refuse_bfloat16(dtype_of(x), dtype_of(y))
    y = y * 1.0 if number_type(y) else y.astype(np.result_type(y, 1.0))
    close = (abs(x - y) <= atol + rtol * abs(y)) & np.isfinite(y) | (x == y)
    return close | np.isnan(x) & np.isnan(y) if equal_nan else close


@rule(np.allclose)
def _allclose(
    recorder: Recorder, a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: Any = False
) -> Any:
    close = as_array(recorder, _isclose(recorder, a, b, rtol, atol, equal_nan))
    return recorder.wrap(close.all().value, Kind.PYTHON)


@rule(np.array_equal)
def _array_equal(recorder: Recorder, a1: Any, a2: Any, equal_nan: Any = False) -> Any:
    x, y = as_array(recorder, a1), as_array(recorder, a2)
    agree = [decide(m, "eq", n) for m, n in zip(x.shape, y.shape, strict=False)]
    if x.ndim != y.ndim or False in agree:
        return False
    if None in agree:
        raise Untraceable("array_equal cannot be traced on shapes that depend on data")
    equal = (x == y) | np.isnan(x) & np.isnan(y) if equal_nan else x == y
    return recorder.wrap(equal.all().value, Kind.PYTHON)


@rule(np.isposinf)
def _isposinf(recorder: Recorder, x: Any) -> Any:
    return as_array(recorder, x) == np.inf


@rule(np.isneginf)
def _isneginf(recorder: Recorder, x: Any) -> Any:
    return as_array(recorder, x) == -np.inf


@rule(np.select)
def _select(recorder: Recorder, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    conditions = [as_array(recorder, it) for it in condlist]
    choices = [operand(recorder, it) for it in (*choicelist, default)]
    if not conditions or len(choices) != len(conditions) + 1:
        raise ValueError("list of cases must be same length as list of conditions")
    if any(it.dtype != bool for it in conditions):
        raise TypeError("invalid entry in condlist: should be boolean ndarray")
    dtype = result_type(*choices)
    if dtype.kind == "u" and any(map(number_type, choices)):
        raise Untraceable("select cannot be traced on unsigned arrays and Python numbers")
    chosen = call(recorder, np.array, choices.pop(), dtype)
    for condition, choice in reversed(list(zip(conditions, choices, strict=True))):
        chosen = np.where(condition, call(recorder, np.array, choice, dtype), chosen)
    return recorder.wrap(chosen.value)


@rule(".conj", ".conjugate")
def _conjugate(recorder: Recorder, a: Any) -> Any:
    return a


@rule(np.real)
def _real(recorder: Recorder, val: Any) -> Any:
    return val
