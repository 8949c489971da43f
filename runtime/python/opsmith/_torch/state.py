"""What PyTorch is doing on this thread. The native module reads most of it without Python."""

from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, TypeVar

import torch
from torch import Tensor, is_grad_enabled
from torch.autograd import forward_ad
from torch.fx import Proxy as Proxy
from torch.nn import Parameter as Parameter

from opsmith import _native

# These names are private. If one goes, importing fails, which beats missing a tracer.
_C: Any = torch._C
Key = _C.DispatchKey
transforms_active: Callable[[], bool] = _C._are_functorch_transforms_active
increment_version: Callable[[Sequence[Tensor]], None] = _C._increment_version
_included = _C._dispatch_tls_local_include_set
_excluded = _C._dispatch_tls_local_exclude_set

INFERENCE_KEY: int = _C.DispatchKeySet(Key.ADInplaceOrView).raw_repr()
"""The one included key that may differ from its default in a plain call."""
AUTOGRAD_KEY: int = _C.DispatchKeySet(Key.AutogradFunctionality).raw_repr()
_DEFAULT_KEYS: int = _C.DispatchKeySet(Key.BackendSelect).raw_repr() | INFERENCE_KEY

ENTRY_POINTS: list[CodeType] = []
Function = TypeVar("Function", bound=Callable[..., Any])


def entry_point(function: Function) -> Function:
    """Marks a function that native code calls, which Dynamo would trace as the user's.

    It must be defined when its module is imported, since `dynamo.register` reads the list then.
    """
    ENTRY_POINTS.append(function.__code__)
    return function


@entry_point
def is_watched() -> bool:
    """Whether a tracer, a transform, a mode or the profiler must see each operator."""
    return bool(
        _included().raw_repr() & ~_DEFAULT_KEYS
        or _C._is_torch_function_mode_enabled()
        or _C._autograd._profiler_enabled()
        or forward_ad._current_level >= 0
    )


@entry_point
def is_recording() -> bool:
    return is_grad_enabled() and not _excluded().raw_repr() & AUTOGRAD_KEY


@entry_point
def check_keys(read: Callable[[], tuple[int, int]]) -> bool:
    """Whether `read` gives this thread's included and excluded keys, less their defaults."""
    python = _C.DispatchKeySet(Key.Python)
    with _C._ForceDispatchKeyGuard(python, _C.DispatchKeySet(Key.AutogradFunctionality)):
        included, excluded = read()
    return included == python.raw_repr() | _DEFAULT_KEYS and excluded & AUTOGRAD_KEY != 0


def needs_gradient(args: Sequence[Any]) -> bool:
    return is_grad_enabled() and any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)


def may_have_tangents() -> bool:
    """Whether a dual level is open. A compiled graph opens one without telling `forward_ad`."""
    is_open = _native.torch_has_dual_level()
    return forward_ad._current_level >= 0 or transforms_active() if is_open is None else is_open
