"""Tensors' memory, for those that PyTorch's C shim cannot read, and for versions that lack it."""

from typing import Any

import torch
from torch import Tensor

from opsmith._torch.state import entry_point

_C: Any = torch._C


@entry_point
def describe(
    tensor: Tensor, is_destination: bool
) -> tuple[Tensor, int, str, torch.Size, tuple[int, ...]] | str:
    """The owner, address, dtype, shape and strides of a tensor's values, or why it has none."""
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return f"is a {type(tensor).__name__}, whose values are not in its memory"
    if not (tensor.is_cpu or tensor.is_cuda):
        return f"is on the device {tensor.device}, but opsmith runs only on the CPU and on CUDA"
    if tensor.is_nested:
        return "is a nested tensor, which opsmith does not support"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}: call .to_dense() first"
    if is_wrapper(tensor):
        return "belongs to a transform such as vmap, and has no memory of its own"
    if tensor._is_zerotensor() or tensor.is_neg():
        if is_destination:
            return "has values that are not those in its memory: clone it first"
        tensor = _resolved(tensor)

    shape, strides = tensor.shape, tensor.stride()
    span = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    end = (tensor.storage_offset() + span + 1) * tensor.element_size()
    if 0 not in shape and end > tensor.untyped_storage().nbytes():
        return "has lost its memory: its storage is too small for its shape"
    return tensor, tensor.data_ptr(), dtype_name(tensor), shape, strides


def _resolved(tensor: Tensor) -> Tensor:
    if tensor.is_neg():
        return tensor.detach().resolve_neg()
    return torch.zeros((), dtype=tensor.dtype, device=tensor.device).expand(tensor.shape)


@entry_point
def why_read_only(tensor: Tensor) -> str | None:
    if tensor.is_inference() and not torch.is_inference_mode_enabled():
        return "is an inference tensor, which only inference mode may change"
    return None


def is_wrapper(tensor: Tensor) -> bool:
    """Whether a strided tensor stands for another, on behalf of a transform."""
    return not _C._has_storage(tensor) or torch._is_functional_tensor(tensor)


def dtype_name(tensor: Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


@entry_point
def empty(shape: list[int], dtype: str) -> tuple[Tensor, int] | None:
    """A fresh tensor and its address, unless there is too little memory."""
    try:
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
    except RuntimeError:
        return None
    return tensor, tensor.data_ptr()


@entry_point
def empty_on_cuda(shape: list[int], dtype: str, ordinal: int) -> tuple[Tensor, int]:
    tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=torch.device("cuda", ordinal))
    return tensor, tensor.data_ptr()


@entry_point
def cuda_state(ordinal: int) -> tuple[int, bool]:
    """This thread's current stream on a device, and whether results must be deterministic."""
    return _C._cuda_getCurrentRawStream(ordinal), _C._get_deterministic_algorithms()
