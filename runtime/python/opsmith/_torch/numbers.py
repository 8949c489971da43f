"""Python numbers and lists that stand for tensors, as the constants that an operator takes.

Dynamo traces this file.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor

_RANGES = {
    "int8": (-(2**7), 2**7),
    "uint8": (0, 2**8),
    "int16": (-(2**15), 2**15),
    "int32": (-(2**31), 2**31),
}


def constant(value: Any, dtype: str, beside: Sequence[Any]) -> Tensor:
    """It keeps every bit, for an argument of the same kind as `dtype` in a call on `beside`."""
    wide = torch.float64 if "float" in dtype else torch.bool if dtype == "bool" else torch.int64
    if isinstance(value, (list, tuple)):
        # A copy to a CUDA device would wait for it. The op's launcher needs no wait.
        tensor = torch.tensor(value, dtype=wide, device="cpu")
    else:
        # A CPU tensor would keep the op out of Inductor's CUDA graphs.
        devices = [it.device for it in beside if isinstance(it, Tensor) and it.is_cuda]
        tensor = torch.scalar_tensor(value, dtype=wide, device=devices[0] if devices else "cpu")
    for other in beside:
        if type(other).__name__ == "DTensor":
            replicated: Tensor = type(other).from_local(tensor, other.device_mesh)
            return replicated
    return tensor


def are_python_numbers(value: Any, dtype: str) -> bool:
    """Whether `value` is made of Python's own numbers, of a kind that `dtype` accepts."""
    if isinstance(value, (list, tuple)):
        return all(are_python_numbers(item, dtype) for item in value)
    if isinstance(value, (bool, SymBool)):
        return True
    if isinstance(value, (int, SymInt)) and dtype != "bool":
        return dtype not in _RANGES or bool(_RANGES[dtype][0] <= value < _RANGES[dtype][1])
    return isinstance(value, (float, SymFloat)) and "float" in dtype
