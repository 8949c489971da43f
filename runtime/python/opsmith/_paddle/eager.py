"""What the native module needs of Paddle. It imports this when it first meets a tensor."""

from typing import Any

import paddle
from paddle import Tensor, in_dynamic_mode
from paddle.pir import Value

from opsmith._paddle.autograd import is_grad_enabled, layers
from opsmith._paddle.graph import add_to_graph
from opsmith._paddle.in_place import record_in_place
from opsmith._paddle.words import DTYPES, dtype_name

__all__ = [
    "CPU",
    "PADDLE_DTYPES",
    "Tensor",
    "Value",
    "add_to_graph",
    "empty",
    "in_dynamic_mode",
    "is_grad_enabled",
    "problem_with",
    "record_in_place",
    "layers",
]

CPU = paddle.CPUPlace()
PADDLE_DTYPES = [getattr(paddle, name) for name in DTYPES]
empty = paddle.framework.core.eager.ops.empty


def problem_with(tensor: Any) -> str:
    """Why the native module cannot read a tensor."""
    if tensor.is_dist():
        return "is a distributed tensor, which opsmith does not support"
    if tensor.is_sparse():
        return "is sparse: call .to_dense() first"
    if tensor.is_selected_rows():
        return "is a sparse gradient, which opsmith does not support"
    if tensor.is_dense() and tensor._is_initialized():
        if not tensor.place.is_cpu_place():
            return f"is on the device {tensor.place}, but opsmith runs only on the CPU"
        if dtype_name(tensor) not in DTYPES:
            return f"is {dtype_name(tensor)}, which opsmith does not support"
    return "has lost its memory, or has too little for its shape"
