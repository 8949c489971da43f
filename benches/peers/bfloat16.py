"""Numba has no bfloat16. These let one loop serve float32, and bfloat16 held as uint16."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

WORD = ir.IntType(32)


def lower_widen(_typing: Any, stored: Any) -> Any:
    """An element as a float32."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if stored == types.float32:
            return args[0]
        return builder.bitcast(builder.shl(builder.zext(args[0], WORD), WORD(16)), ir.FloatType())

    return types.float32(stored), emit


def lower_narrow(_typing: Any, _value: Any, array: Any) -> Any:
    """A finite float32 as an element of `array`, rounded to nearest even."""

    def emit(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        if array.dtype == types.float32:
            return args[0]
        bits = builder.bitcast(args[0], WORD)
        odd = builder.and_(builder.lshr(bits, WORD(16)), WORD(1))
        rounded = builder.add(bits, builder.add(odd, WORD(0x7FFF)))
        return builder.trunc(builder.lshr(rounded, WORD(16)), ir.IntType(16))

    return array.dtype(types.float32, array), emit


widen: Any = intrinsic(lower_widen)
narrow: Any = intrinsic(lower_narrow)
