"""`name_`, where the native module does not run it itself.

The kernel writes straight into its destinations, unless autograd, a transform or a subclass has to
follow the write. Then it is the op itself and `copy_`, which all of those know.
"""

from typing import Any

import torch
from torch import Tensor

from opsmith._native import Op, torch_check_destinations, torch_run
from opsmith._torch import shapes
from opsmith._torch.autograd import below_autograd
from opsmith._torch.derivative import Derivative
from opsmith._torch.memory import is_wrapper, why_read_only
from opsmith._torch.mode import Mode, Values, as_tuple
from opsmith._torch.state import (
    increment_version,
    may_have_tangents,
    needs_gradient,
    transforms_active,
)

_C: Any = torch._C


class Writer:
    # `operators` sets these.
    plain: Any = None
    general: Any = None
    write: Any = None

    def __init__(self, root: Derivative, op: Op) -> None:
        self.root, self._op = root, op
        self._destinations = dict(root.signature.inplace)
        self._may_skip = any(
            root.signature.returns[k].condition or root.signature.args[at].optional
            for k, at in root.signature.inplace
        )
        self._others = [k for k in range(root.result_count) if k not in self._destinations]

    def composite(self, args: Values, mode: Mode) -> Values:
        pairs = self._pairs(args)
        if self._must_copy(args):
            others = iter(self._call_and_copy(args, mode))
        else:
            operands = list(args)
            for at in pairs.values():
                operands[at] = _with_computed_offset(args[at])
            others = iter(as_tuple(self.write(*operands, *mode), len(self._others)))
        return tuple(
            args[pairs[k]] if k in pairs else None if k in self._destinations else next(others)
            for k in range(self.root.result_count)
        )

    def on_autograd(self, keys: Any, args: Values, mode: Mode) -> Values:
        # A graph that was traced without gradients may be run with them.
        if self._must_copy(args):
            return self._call_and_copy(args, mode)
        return as_tuple(below_autograd(self.write, keys, args + mode), len(self._others))

    def count_versions(self, keys: Any, args: Values, mode: Mode) -> Values:
        self._check(args, mode)
        increment_version([args[at] for at in self._pairs(args).values()])
        with _C._AutoDispatchBelowADInplaceOrView():
            others = self.write.redispatch(keys & _C._after_ADInplaceOrView_keyset, *args, *mode)
        return as_tuple(others, len(self._others))

    def run(self, args: Values, mode: Mode) -> Values:
        return self._without_destinations(torch_run(self._op, args, None, mode.weak)[0])

    def allocate(self, args: Values, mode: Mode) -> Values:
        return self._without_destinations(shapes.allocate(self.root, args, mode, self._op))

    def _pairs(self, args: Values) -> dict[int, int]:
        """From each return that this call writes to its destination."""
        if not self._may_skip:
            return self._destinations
        skipped = shapes.skipped(self._op, args)
        return {k: at for k, at in self._destinations.items() if not skipped[k]}

    def _without_destinations(self, results: Values) -> Values:
        return tuple(results[k] for k in self._others)

    def _must_copy(self, args: Values) -> bool:
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        # Constant results matter to autograd only where they replace something that it tracks.
        tracked = tensors if self.root.gradient else [args[at] for at in self._pairs(args).values()]
        return (
            needs_gradient(tracked)
            or transforms_active()
            or may_have_tangents()
            or any(hasattr(it, "__tensor_flatten__") or it.is_neg() for it in tensors)
        )

    def _call_and_copy(self, args: Values, mode: Mode) -> Values:
        self._check(args, mode)
        pairs = self._pairs(args)
        written = [args[at] for at in pairs.values()]
        operands = list(args)
        if needs_gradient(args):
            for at in pairs.values():
                if problem := _why_untracked(args[at]):
                    raise self._refusal(RuntimeError, at, problem)
        # Under `vmap`, only the tensor inside says that it requires a gradient.
        if needs_gradient([layer for arg in args for layer in _layers(arg)]):
            for at, arg in enumerate(args):
                is_saved = at in self.root.read and isinstance(arg, Tensor)
                if is_saved and any(_may_alias(arg, other) for other in written):
                    operands[at] = arg.clone()

        results = self.root.call(tuple(operands), mode)
        is_mapped = _C._functorch.is_batchedtensor
        for k, at in pairs.items():
            if is_mapped(results[k]) and not is_mapped(args[at]):
                raise self._refusal(ValueError, at, "is not mapped by vmap, and its new value is")
        for k, at in pairs.items():
            args[at].copy_(results[k])
        return self._without_destinations(results)

    def _check(self, args: Values, mode: Mode) -> None:
        """Refuses a call before it changes anything."""
        names, seen = self.root.signature.args, dict[int, int]()
        for at in self._pairs(args).values():
            arg = args[at]
            if mode.weak >> at & 1 or arg is None:
                raise self._refusal(TypeError, at, "is a number or a list, and not a tensor")
            if problem := why_read_only(arg):
                raise self._refusal(RuntimeError, at, problem)
            if (other := seen.setdefault(id(arg), at)) != at:
                raise self._refusal(ValueError, at, f"shares memory with {names[other].name}")
        if all(_has_values(arg) for arg in args if isinstance(arg, Tensor)):
            return torch_check_destinations(self._op, args, mode.weak)
        shapes.types(self.root, args, mode, self._op)
        for at in self._pairs(args).values():
            axes = zip(args[at].shape, args[at].stride(), strict=True)
            if any(isinstance(step, int) and step == 0 and length > 1 for length, step in axes):
                raise self._refusal(ValueError, at, "is broadcast: copy it first")

    def _refusal(self, kind: type[Exception], at: int, problem: str) -> Exception:
        name = self.root.signature.args[at].name
        return kind(f"{self._op.function_name}: cannot write into {name}: it {problem}")


def _with_computed_offset(tensor: Any) -> Any:
    """The same view. Inductor 2.16 reads a view's symbolic offset as 0, and would write elsewhere.

    It gets the offset right where that is the result of arithmetic.
    """
    if tensor is None or isinstance(tensor.storage_offset(), int):
        return tensor
    if tensor._base is None and getattr(tensor, "_inference_mode_base", None) is None:
        return tensor
    return tensor.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset() + 1 - 1)


def _has_values(tensor: Tensor) -> bool:
    is_ordinary = type(tensor).__torch_dispatch__ is Tensor.__torch_dispatch__
    is_special = tensor.is_meta or tensor.is_neg()
    is_strided = tensor.layout == torch.strided
    return is_ordinary and not is_special and not (is_strided and is_wrapper(tensor))


def _why_untracked(tensor: Tensor) -> str | None:
    """Why autograd would refuse a write. It finds out itself only after earlier ones are done."""
    base = tensor._base
    if tensor.requires_grad and (tensor if base is None else base).is_leaf:
        return f"is {'' if base is None else 'a view of '}a leaf that requires a gradient"
    kinds = _C._autograd.CreationMeta
    if base is not None and _C._autograd._get_creation_meta(tensor) != kinds.DEFAULT:
        return (
            "is a view that autograd cannot follow through an in-place change, such as one of "
            "several from chunk or unbind, or one made with gradients off: clone it first"
        )
    return None


def _layers(value: Any) -> list[Any]:
    """A value, and what each `torch.func` transform has wrapped in it."""
    layers = [value]
    while isinstance(value, Tensor) and _C._functorch.is_functorch_wrapped_tensor(value):
        layers.append(value := _C._functorch.get_unwrapped(value))
    return layers


def _may_alias(a: Tensor, b: Tensor) -> bool:
    if a is b or transforms_active():
        return True
    try:
        return bool(_C._is_alias_of(a, b)) or _root(a) is _root(b)
    except RuntimeError:
        # A wrapper may have no storage to compare.
        return True


def _root(tensor: Tensor) -> Tensor:
    return tensor if tensor._base is None else tensor._base
