"""`vmap`. Its axis becomes one more batch axis where that means the same, and else a mapped one."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.interpreters import batching

from opsmith._jax.node import Node
from opsmith._jax.primitive import bind, call_p

MAX_RANK = 32

Axes = Sequence[int | None]


def register() -> None:
    batching.fancy_primitive_batchers[call_p] = _batch


def to_front(axis_data: Any, array: Any, axis: int | None) -> Any:
    """Repeats an array that lacks the axis."""
    return batching.bdim_at_front(array, axis, axis_data.size, axis_data.explicit_mesh_axis)


def _batch(
    axis_data: Any, operands: Sequence[Any], axes: Axes, *, node: Node, mapped: int
) -> tuple[list[Any], Axes]:
    pairs = list(zip(operands, axes, strict=True))
    if all(axis is None for axis in axes):
        results = bind(node, operands, mapped)
        return results, [None] * len(results)
    node.kernel.check_traceable()

    batch_rank = node.batch_rank((jnp.ndim(it) - (axis is not None) for it, axis in pairs), mapped)
    if _folds(node, axes, batch_rank):
        results = _fold(axis_data, pairs, node, mapped, batch_rank)
        return results, [mapped] * len(results)
    leading = [
        jax.lax.expand_dims(it, [0]) if axis is None else jnp.moveaxis(it, axis, 0)
        for it, axis in pairs
    ]
    results = bind(node, leading, mapped + 1)
    return results, [0] * len(results)


def _folds(node: Node, axes: Axes, batch_rank: int) -> bool:
    """A mapped weight, or a result that is summed over the batch, needs a call for each place.

    So does `batch_index`, which counts in the batch that the mapped function sees.
    """
    if node.kernel.signature.reads_batch_index:
        return False
    operands = zip(node.operand_types, axes, strict=True)
    tensors = [it for it, axis in operands if axis is not None] + [it.tensor for it in node.returns]
    widest = max(len(tensor.axes) for tensor in node.operand_types + tensors)
    return all(tensor.batched for tensor in tensors) and batch_rank + widest < MAX_RANK


def _fold(
    axis_data: Any, pairs: list[tuple[Any, int | None]], node: Node, mapped: int, batch_rank: int
) -> list[Any]:
    """Puts the new axis before all batch axes. Those that an operand lacks get length 1."""
    # The `like` of an operand that lacked the new axis would be summed along it.
    models = {result.like for result in node.returns}
    operands, added = [], {}
    for at, tensor, (operand, axis) in zip(node.positions, node.operand_types, pairs, strict=True):
        if axis is not None or at in models:
            if axis is None:
                operand, axis = to_front(axis_data, operand, None), 0
            operand = jnp.moveaxis(operand, axis, mapped)
            missing = batch_rank - (operand.ndim - 1 - mapped - len(tensor.axes))
            added[at] = range(mapped + 1, mapped + 1 + missing)
            operand = jax.lax.expand_dims(operand, added[at]) if missing else operand
        operands.append(operand)
    results = zip(bind(node, operands, mapped), node.returns, strict=True)
    return [it if own.like is None else jax.lax.squeeze(it, added[own.like]) for it, own in results]
