"""What the native module needs of Paddle. It imports this when it first meets a tensor."""

from functools import cache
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
    "cuda_state",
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


def cuda_state(ordinal: int) -> tuple[Any, int, bool]:
    """A device's place and current stream, and whether results must be deterministic."""
    stream = paddle.base.libpaddle._get_current_raw_stream(ordinal)
    return _cuda_place(ordinal), stream, paddle.get_flags(_DETERMINISTIC)[_DETERMINISTIC]


_DETERMINISTIC = "FLAGS_cudnn_deterministic"


@cache
def _cuda_place(ordinal: int) -> Any:
    return paddle.CUDAPlace(ordinal)


def problem_with(tensor: Any) -> str:
    """Why the native module cannot read a tensor."""
    if tensor.is_dist():
        return "is a distributed tensor, which opsmith does not support"
    if tensor.is_sparse():
        return "is sparse: call .to_dense() first"
    if tensor.is_selected_rows():
        return "is a sparse gradient, which opsmith does not support"
    if tensor.is_dense() and tensor._is_initialized():
        if not (tensor.place.is_cpu_place() or tensor.place.is_gpu_place()):
            return f"is on the device {tensor.place}, but opsmith runs only on the CPU and on CUDA"
        if dtype_name(tensor) not in DTYPES:
            return f"is {dtype_name(tensor)}, which opsmith does not support"
    return "has lost its memory, or has too little for its shape"
