"""`name_` on tensors of which some need a gradient. Other in-place calls need no Python."""

from functools import cache
from typing import Any

import paddle

from opsmith._native import Op
from opsmith._paddle.autograd import Values, record
from opsmith._signature import signature

# The nodes of Paddle's ops that give views.
_VIEWS = (
    "AsReal AsStrided Diagonal Expand Flatten Imag IndexSelectStrided Real Reshape Slice Split "
    "SplitWithNum Squeeze StridedSlice TensorUnfold Transpose Unbind Unsqueeze ViewDtype ViewShape "
    "ViewSlice"
)
_VIEW_NODES = frozenset(f"{name}GradNode" for name in _VIEWS.split())
# Paddle rounds each allocation on a CUDA device up to a multiple of this many bytes.
_CUDA_BLOCK = 256


def record_in_place(op: Op, args: Values) -> Any:
    """Records the plain op on copies, lets the kernel write, and hands the history on."""
    skipped = op.skipped(args)
    pairs = [
        (position, at)
        for position, at in signature(op).inplace
        if isinstance(args[at], paddle.Tensor) and not skipped[position]
    ]
    has_gradient = op.gradient() is not None
    for _, at in pairs:
        _check_destination(op, at, args[at], has_gradient)
    if not has_gradient:
        constants = op.run(args)[0]
        for _, at in pairs:
            args[at].stop_gradient = True
        return op.pack(constants)

    destinations = [args[at] for _, at in pairs]
    copies = tuple(arg.clone() if _shares_memory(arg, destinations) else arg for arg in args)
    results, in_float64 = op.run(args)
    # The layer gets aliases, since Paddle may take a destination for a leaf.
    aliases = list(results)
    for position, at in pairs:
        aliases[position] = args[at].detach()
    plain = _plain(op)
    record(plain, copies, (tuple(aliases), in_float64), plain, 0)
    for position, at in pairs:
        _take_history(args[at], aliases[position])
    return op.pack(results)


def _take_history(tensor: Any, alias: Any) -> None:
    name, persistable = tensor.name, tensor.persistable
    tensor._inplace_assign(alias)
    tensor.name, tensor.persistable = name, persistable


@cache
def _plain(op: Op) -> Op:
    twin = op.twin()
    assert twin
    return twin


def _shares_memory(value: Any, tensors: list[Any]) -> bool:
    return isinstance(value, paddle.Tensor) and any(
        value is tensor or value._is_shared_buffer_with(tensor) for tensor in tensors
    )


def _check_destination(op: Op, at: int, tensor: Any, has_gradient: bool) -> None:
    start = f"{op.function_name}: cannot write into {op.arg_names[at]}: it"
    if tensor.is_leaf and not tensor.stop_gradient:
        raise ValueError(f"{start} is a leaf that needs a gradient")
    if (has_gradient or not tensor.stop_gradient) and _is_view(tensor):
        raise ValueError(
            f"{start} is a view, and Paddle would give wrong gradients through its base: "
            f"call {op.name}, or clone() it first"
        )


def _is_view(tensor: Any) -> bool:
    if not tensor.is_dense() or 0 in tensor.shape:
        return False
    size = tensor.size * tensor.element_size()
    if tensor.place.is_gpu_place():
        size += -size % _CUDA_BLOCK
    if not tensor.is_contiguous() or tensor._offset() or tensor._holder_size() > size:
        return True
    return not tensor.stop_gradient and tensor.grad_fn.name() in _VIEW_NODES
