"""A node's attributes, as 64-bit integers, since Paddle's own attributes lose precision."""

import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opsmith._dtypes import name_of
from opsmith._infer import Abstract, shape_of
from opsmith._signature import Arg

DTYPES = (
    *("bool", "int8", "uint8", "int16", "int32", "int64"),
    *("float16", "bfloat16", "float32", "float64", "float8_e4m3fn", "float8_e5m2"),
)
"""In the order of the runtime, and of the shim."""


def dtype_name(tensor: Any) -> str:
    return str(tensor.dtype).removeprefix("paddle.")


def argument_words(args: Sequence[Arg], letters: str, values: Sequence[Any]) -> list[int]:
    """One for each argument. For numbers that stand for a tensor, it says where they follow."""
    words = [0] * len(values)
    for at, (arg, letter, value) in enumerate(zip(args, letters, values, strict=True)):
        if letter == "a":
            words[at] = _attribute(arg, value)
        elif letter == "w":
            words[at], shape = len(words), shape_of(value)
            words += [len(shape), *shape, *_numbers(value)]
    return words


def result_words(results: Sequence[Abstract]) -> list[int]:
    """For each, its dtype, rank and shape."""
    described = ([DTYPES.index(it.dtype), len(it.shape), *it.shape] for it in results)
    return [word for words in described for word in words]


def _attribute(arg: Arg, value: Any) -> int:
    if arg.choices:
        return arg.choices.index(name_of(value))
    if arg.kind == "float":
        return _float_bits(value)
    return int(value) if isinstance(value, np.bool_) else int(operator.index(value))


def _numbers(value: Any) -> Iterator[int]:
    """For each element, 0 for a bool, 1 for an int or 2 for a float, and then its value."""
    if isinstance(value, list | tuple):
        for item in value:
            yield from _numbers(item)
    elif isinstance(value, bool | np.bool_):
        yield from (0, int(value))
    elif isinstance(value, int | np.integer) and -(2**63) <= int(value) < 2**63:
        yield from (1, int(value))
    else:
        yield from (2, _float_bits(value))


def _float_bits(value: Any) -> int:
    try:
        number = float(value)
    except OverflowError:
        number = np.inf if value > 0 else -np.inf
    bits: int = struct.unpack("q", struct.pack("d", number))[0]
    return bits
