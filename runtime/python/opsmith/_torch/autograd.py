"""The kernel on the Autograd key.

`torch.library.register_autograd` would not do: `torch.func.grad` refuses it, and forward mode gives
zeros. A single-level function works as PyTorch's own nodes do, once for each transform.
"""

from typing import Any

import torch
from torch import Tensor
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd.forward_ad import _set_fwd_grad_enabled
from torch.autograd.function import _SingleLevelFunction

from opsmith._native import torch_is_unwatched
from opsmith._torch import recording, shapes
from opsmith._torch.derivative import Derivative
from opsmith._torch.forward_mode import push_forward
from opsmith._torch.mode import Mode, Values, as_tuple
from opsmith._torch.state import entry_point, may_have_tangents, needs_gradient

_C: Any = torch._C
_PLAIN_KEYS = (
    _C.DispatchKeySet(_C.DispatchKey.CPU).add(_C.DispatchKey.AutogradCPU),
    _C.DispatchKeySet(_C.DispatchKey.CUDA).add(_C.DispatchKey.AutogradCUDA),
)


class Kernel:
    def __init__(self, derivative: Derivative, overload: Any, is_plain: bool) -> None:
        self._derivative, self._overload, self._is_plain = derivative, overload, is_plain
        self._function: Any = None
        self._direct: Any = None
        # The last order is recorded too, so that the next is an error, and not zero.
        self._is_recorded = bool(derivative.gradient or derivative.order)

    def __call__(self, keys: Any, args: Values, mode: Mode) -> Values:
        derivative = self._derivative
        if results := derivative.run_if_plain(args, mode):
            return results
        if not (self._is_recorded and (needs_gradient(args) or may_have_tangents())):
            return self._redispatch(keys, args, mode)
        if self._is_plain and keys in _PLAIN_KEYS and torch_is_unwatched(derivative.op, args):
            self._direct = self._direct or recording.direct(derivative.op, derivative)
            return as_tuple(self._direct(*args), derivative.result_count)
        self._function = self._function or self._make_function()
        call = _Call(keys, mode, torch.is_grad_enabled(), _C._is_fwd_grad_enabled())
        with enable_single_level_autograd_function():
            recorded: Values = self._function.apply(*args, call)
        return recorded

    def _redispatch(self, keys: Any, args: Values, mode: Mode) -> Values:
        results = below_autograd(self._overload, keys, args if self._is_plain else args + mode)
        return as_tuple(results, self._derivative.result_count)

    def _make_function(self) -> Any:
        methods = {
            "forward": self._forward,
            "backward": recording.Backward(self._derivative).backward,
            "jvp": self._jvp,
        }
        static = {name: staticmethod(method) for name, method in methods.items()}
        return type(self._derivative.op.name, (_SingleLevelFunction,), static)

    def _forward(self, ctx: Any, *given: Any) -> Values:
        derivative, args, call = self._derivative, given[:-1], given[-1]
        # A function turns both modes off, which outer transforms still need.
        with torch.set_grad_enabled(call.reverse), _set_fwd_grad_enabled(call.forward):
            results = self._redispatch(call.keys, args, call.mode)
        mode = call.mode
        if not derivative.order:
            mode = mode._replace(in_float64=shapes.computes_in_float64(derivative, args, mode))
        recording.remember(ctx, derivative, args, results, mode)
        if may_have_tangents():
            values = args + results
            ctx.save_for_forward(*(value for value in values if isinstance(value, Tensor)))
            ctx.opsmith_call = [Tensor if isinstance(value, Tensor) else value for value in values]
        return results

    @entry_point
    def _jvp(self, ctx: Any, *tangents: Tensor | None) -> Values:
        _, blanks, mode = recording.notes(ctx)
        # Outer transforms must see this work too, or they would take its derivative for zero.
        with _set_fwd_grad_enabled(True):
            primals = (torch._unpack_dual(tensor, 0)[0] for tensor in ctx.saved_tensors)
            values = tuple(next(primals) if it is Tensor else it for it in ctx.opsmith_call)
            return push_forward(self._derivative, values, blanks, tangents[:-1], mode)


def below_autograd(overload: Any, keys: Any, args: Values) -> Any:
    with _C._AutoDispatchBelowAutograd():
        return overload.redispatch(keys & _C._after_autograd_keyset, *args)


class _Call:
    """What a function's `forward` needs of the kernel's call."""

    def __init__(self, keys: Any, mode: Mode, reverse: bool, forward: bool) -> None:
        self.keys, self.mode, self.reverse, self.forward = keys, mode, reverse, forward
