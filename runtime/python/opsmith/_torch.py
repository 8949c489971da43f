"""The Python half of the PyTorch adapter: whatever is not a plain call on plain tensors.

The native module imports this when it first meets a tensor.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch import Tensor, is_grad_enabled
from torch.autograd import forward_ad
from torch.nn import Parameter
from torch.overrides import handle_torch_function, has_torch_function

from opsmith._native import Op
from opsmith._torch_autograd import needs_gradient, recorder

__all__ = [
    "STATE_PROBES",
    "Parameter",
    "Tensor",
    "call_subclass",
    "check_state",
    "describe",
    "empty",
    "forward_ad",
    "is_grad_enabled",
    "recorder",
]

# These names are private. If one goes, importing fails, which beats missing a tracer.
_C: Any = torch._C

STATE_PROBES: list[Callable[[], object]] = [
    _C._are_functorch_transforms_active,
    _C._len_torch_dispatch_stack,
    _C._is_torch_function_mode_enabled,
    _C._is_tracing,
]
"""A call goes through `check_state` if any of these is true, or inside a dual level."""


def check_state(name: str, args: tuple[Any, ...]) -> None:
    """Refuses a call whose kernel would run unseen by something that has to see it."""
    if _C._are_functorch_transforms_active():
        feature = "torch.func transforms"
    elif _C._is_tracing():
        feature = "TorchScript tracing"
    elif _is_building_graph():
        feature = "fake tensors, make_fx or torch.export"
    elif any(_has_tangent(arg) for arg in args):
        feature = "forward-mode differentiation"
    else:
        return
    raise NotImplementedError(f"{name}: opsmith ops do not support {feature} yet")


def _is_building_graph() -> bool:
    keys = _C._TorchDispatchModeKey
    modes = (_C._get_dispatch_mode(key) for key in (keys.FAKE, keys.PROXY, keys.FUNCTIONAL))
    ops: Any = torch._ops
    return (
        any(mode is not None for mode in modes) or ops._len_torch_dispatch_stack_pre_dispatch() > 0
    )


def _has_tangent(value: Any) -> bool:
    unpack: Callable[[Tensor], Any] = forward_ad.unpack_dual
    return isinstance(value, Tensor) and unpack(value).tangent is not None


def call_subclass(op: Op, args: tuple[Any, ...]) -> Any:
    """Gives subclasses their say through `__torch_function__`, as PyTorch's own functions do."""
    results = _overridable(op)(*args)
    # PyTorch cannot rebuild a named tuple, so the overrides see a plain one.
    return op.pack(results) if len(op.return_names) > 1 else results


@cache
def _overridable(op: Op) -> Callable[..., Any]:
    record = recorder(op) if op.gradient() else None

    def function(*args: Any) -> Any:
        if has_torch_function(args):
            return handle_torch_function(function, args, *args)
        results = record(*args) if record and needs_gradient(args) else op.run(args)[0]
        return results if len(results) > 1 else results[0]

    function.__name__ = function.__qualname__ = op.name
    return function


def describe(tensor: Tensor) -> tuple[Tensor, int, str, torch.Size, tuple[int, ...]] | str:
    """The owner, address, dtype, shape and strides of a tensor's values, or why it has none."""
    if type(tensor).__torch_dispatch__ is not Tensor.__torch_dispatch__:
        return f"is a {type(tensor).__name__}, which opsmith does not support yet"
    if not tensor.is_cpu:
        return f"is on the device {tensor.device}, but opsmith runs only on the CPU"
    if tensor.is_nested:
        return "is a nested tensor, which opsmith does not support"
    if tensor.layout != torch.strided:
        return f"has the layout {tensor.layout}: call .to_dense() first"
    if not _C._has_storage(tensor) or torch._is_functional_tensor(tensor):
        return "belongs to a transform such as vmap, which opsmith does not support yet"
    if tensor._is_zerotensor():
        tensor = torch.zeros((), dtype=tensor.dtype, device="cpu").expand(tensor.shape)
    elif tensor.is_neg():
        tensor = tensor.detach().resolve_neg()

    shape, strides = tensor.shape, tensor.stride()
    span = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
    end = (tensor.storage_offset() + span + 1) * tensor.element_size()
    if 0 not in shape and end > tensor.untyped_storage().nbytes():
        return "has lost its memory: its storage is too small for its shape"
    return tensor, tensor.data_ptr(), str(tensor.dtype).removeprefix("torch."), shape, strides


def empty(shape: list[int], dtype: str) -> tuple[Tensor, int] | None:
    """A fresh tensor and its address, unless there is too little memory."""
    try:
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
    except RuntimeError:
        return None
    return tensor, tensor.data_ptr()
