"""Dtypes and arguments, as NumPy holds them."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opsmith._infer import Abstract

Array = NDArray[Any]
Values = tuple[Any, ...]
"""A call's arguments or results, by position."""

EPSILON = {"float64": 2.0**-52, "float32": 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
EPSILON |= {"float8_e4m3fn": 2.0**-3, "float8_e5m2": 2.0**-2}
FROM_ML_DTYPES = ("bfloat16", "float8_e4m3fn", "float8_e5m2")
_WIDEST_FIRST = [*EPSILON, "int64", "int32", "int16", "int8", "uint8", "bool"]


def usable(dtypes: Sequence[str]) -> list[str]:
    """Those that NumPy can hold, widest first. It has some only once ml_dtypes is imported."""
    try:
        import_module("ml_dtypes")
    except ImportError:
        dtypes = [dtype for dtype in dtypes if dtype not in FROM_ML_DTYPES]
    return sorted(dtypes, key=_WIDEST_FIRST.index)


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.name in EPSILON


def arrays_in(values: Sequence[Any]) -> list[Array]:
    return [value for value in values if isinstance(value, np.ndarray)]


def map_arrays(change: Callable[[Array], Any], values: Sequence[Any]) -> Values:
    return tuple(change(it) if isinstance(it, np.ndarray) else it for it in values)


def abstract(args: Values) -> Values:
    return map_arrays(lambda array: Abstract(array.shape, array.dtype.name), args)


def replaced(values: Values, position: int, value: Any) -> Values:
    return (*values[:position], value, *values[position + 1 :])


def is_same(one: Array | None, other: Array | None) -> bool:
    if one is None or other is None:
        return one is other
    return np.array_equal(wide(one), wide(other), equal_nan=True)


def coarsest(values: Sequence[Any]) -> str:
    """The least precise of the floats' dtypes."""
    dtypes = (value.dtype.name for value in values if is_float(value))
    return max(dtypes, key=EPSILON.__getitem__, default="float64")


def wide(array: Array) -> Array:
    """A copy in float64, or in int64, which hold every value exactly."""
    return array.astype(np.float64 if is_float(array) else np.int64)


def magnitude(array: Array) -> float:
    """The root mean square of the finite elements."""
    finite = np.abs(wide(array)[np.isfinite(wide(array))]).astype(np.float64)
    top = float(finite.max(initial=0))
    return top and top * float(np.sqrt(np.mean((finite / top) ** 2)))


def element(name: str, index: Sequence[Any]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if len(index) else name
