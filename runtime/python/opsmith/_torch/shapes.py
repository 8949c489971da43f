"""The fake kernel: results with no values, for fake and meta tensors and symbolic sizes."""

from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor

from opsmith._infer import Abstract, Sizes, infer, settled
from opsmith._native import Op, Shaped
from opsmith._torch.derivative import Derivative
from opsmith._torch.memory import dtype_name
from opsmith._torch.mode import Mode, Values

SYMBOLS = (SymInt, SymFloat, SymBool)


def allocate(derivative: Derivative, args: Values, mode: Mode, op: Op | None = None) -> Values:
    """`op` is the derivative's own, or its twin that works in place."""
    own = derivative.signature
    # A fake mode with no symbols, such as DTensor's, only asks for shapes.
    if not own.unified and getattr(torch._guards.active_fake_mode(), "shape_env", None):
        raise not_unified(derivative.op)
    device = _device(derivative, args, mode)
    lead = next((arg.shape[: mode.loops] for arg in args if isinstance(arg, Tensor)), ())
    results: list[Tensor | None] = []
    found: dict[str, Any] = {}
    for declared, result in zip(own.returns, types(derivative, args, mode, op)[0], strict=True):
        if result is None:
            results.append(None)
            continue
        shape = list(result.shape)
        for axis, name in zip(declared.found_axes, declared.found_names, strict=True):
            if name not in found:
                found[name] = _found_size(own.name, shape[axis])
            shape[axis] = found[name]
        dtype = getattr(torch, result.dtype)
        results.append(torch.empty((*lead, *shape), dtype=dtype, device=device))
    return tuple(results)


def types(
    derivative: Derivative, args: Values, mode: Mode, op: Op | None = None
) -> tuple[list[Abstract | None], bool]:
    """Checks a call, and gives what `infer` does for one turn of its loops."""
    abstract = [
        Abstract(tuple(arg.shape[mode.loops :]), dtype_name(arg))
        if isinstance(arg, Tensor)
        else arg
        for arg in args
    ]
    return infer(op or derivative.op, abstract, derivative.inherited(mode), mode.weak, _SIZES)


def computes_in_float64(derivative: Derivative, args: Values, mode: Mode) -> bool:
    known = list(map(stand_in, settled(derivative.op, args, _SIZES)))
    return derivative.op.infer_dtypes(known, derivative.inherited(mode), mode.weak)[1]


def skipped(op: Op, args: Values) -> list[bool]:
    """For each return, whether these arguments make it None."""
    return op.skipped([True if isinstance(it, SYMBOLS) else it for it in settled(op, args, _SIZES)])


def stand_in(value: Any) -> Any:
    """What `Op.infer_dtypes` takes for an argument. Every kind of number accepts a bool."""
    if isinstance(value, Tensor):
        return Shaped([], dtype_name(value))
    if isinstance(value, list | tuple):
        return [item if isinstance(item, Tensor) else stand_in(item) for item in value]
    return True if isinstance(value, SYMBOLS) else value


def not_unified(op: Op) -> RuntimeError:
    return RuntimeError(
        f"{op.name}: its spec says unified: false, so it must run on every call, and cannot be a "
        "node of a graph"
    )


def _device(derivative: Derivative, args: Values, mode: Mode) -> torch.device:
    own = derivative.signature
    devices = {at: arg.device for at, arg in enumerate(args) if isinstance(arg, Tensor)}
    first = next((at for at, device in devices.items() if device.type != "cpu"), None)
    if first is None:
        return torch.device("cpu")
    for at, device in devices.items():
        # Constants and `skip_transform` arguments may be on the CPU in any call.
        may_stay = mode.weak >> at & 1 or at in own.skip_transform
        if device != devices[first] and not (device.type == "cpu" and may_stay):
            a, b = (f"{own.args[k].name} is on {devices[k]}" for k in sorted((first, at)))
            raise TypeError(f"{own.name}: {a}, but {b}: a call cannot mix devices")
    return devices[first]


def _found_size(name: str, bound: Any) -> Any:
    if not torch._guards.active_fake_mode():
        raise RuntimeError(f"{name}: a result's size depends on the data, which meta tensors lack")
    size = torch.library.get_ctx().new_dynamic_size()
    torch._check(size <= bound)
    return size


class _SymbolicSizes(Sizes):
    def is_symbol(self, value: Any) -> bool:
        return isinstance(value, SYMBOLS)

    def hint(self, symbol: Any) -> Any:
        return symbol.node.hint

    def settle(self, symbol: Any) -> Any:
        return symbol.node.pytype(symbol)

    def broadcast(self, a: Any, b: Any) -> Any:
        return torch.broadcast_shapes((a,), (b,))[0]  # type: ignore[no-untyped-call]

    def expect_equal(self, length: Any, expected: Any) -> None:
        torch._check(length == expected)

    def minimum(self, a: Any, b: Any) -> Any:
        return torch.sym_min(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return torch.sym_max(a, b)


_SIZES = _SymbolicSizes()
