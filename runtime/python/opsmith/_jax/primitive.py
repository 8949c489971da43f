"""The primitive that runs a kernel, and the types of its results.

Its parameters are a `Node`, and `mapped`: a count of leading axes that the handler loops over. Each
result has them all. An operand has them too, with length 1 where all the calls share it.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.sharding import PartitionSpec

from opsmith._jax.node import Node

call_p: Any = Primitive("opsmith")
call_p.multiple_results = True

Factors = list[int | None]
"""For each axis of a tensor, which of the call's mapped and batch axes it is. None for the rest."""


def bind(node: Node, operands: Sequence[Any], mapped: int = 0) -> list[Any]:
    if not node.result_positions and not node.kernel.obstacle:
        return []
    return list(call_p.bind(*_vary_alike(operands), node=node, mapped=mapped))


def _vary_alike(operands: Sequence[Any]) -> Sequence[Any]:
    """Inside `shard_map`, the transpose of this cast sums a shared weight's gradient."""
    own = [jax.typeof(operand).manual_axis_type.varying for operand in operands]
    varying = frozenset().union(*own)
    return [
        operand if axes == varying else jax.lax.pcast(operand, tuple(varying - axes), to="varying")
        for operand, axes in zip(operands, own, strict=True)
    ]


def _abstract_eval(*avals: Any, node: Node, mapped: int) -> list[Any]:
    node.kernel.check_traceable()
    for at, aval in zip(node.positions, avals, strict=True):
        if aval.sharding.spec.unreduced or aval.manual_axis_type.unreduced:
            name = node.kernel.signature.args[at].name
            raise TypeError(f"{node.kernel.op.name}: {name} is unreduced: sum it first")
    types = node.result_types(avals, mapped)
    specs = _result_specs(node, avals, [it.shape for it in types], mapped)
    model = next((aval for aval in avals if not aval.sharding.mesh.empty), avals[0])
    return [
        model.update(
            shape=it.shape,
            dtype=jax.dtypes.canonicalize_dtype(jnp.dtype(it.dtype)),
            weak_type=False,
            sharding=model.sharding.update(spec=spec),
        )
        for it, spec in zip(types, specs, strict=True)
    ]


call_p.def_abstract_eval(_abstract_eval)


def factors(
    node: Node, operands: Sequence[Any], results: Sequence[Any], mapped: int
) -> tuple[list[Factors], list[Factors]]:
    """Of the operands and results with these shapes. An axis of length 1 is never split."""
    batch_rank = node.batch_rank(map(len, operands), mapped)

    def of(shape: Sequence[Any], core_rank: int) -> Factors:
        own = len(shape) - mapped - core_rank
        leading = [*range(mapped), *range(mapped + batch_rank - own, mapped + batch_rank)]
        found = [None if length == 1 else it for it, length in zip(leading, shape, strict=False)]
        return found + [None] * core_rank

    return (
        [of(shape, len(it.axes)) for shape, it in zip(operands, node.operand_types, strict=True)],
        [of(shape, len(it.tensor.axes)) for shape, it in zip(results, node.returns, strict=True)],
    )


def _result_specs(node: Node, avals: Sequence[Any], shapes: list[Any], mapped: int) -> list[Any]:
    """On an explicit mesh, a batch axis is sharded as in the first operand that shards it."""
    if not any(any(aval.sharding.spec.partitions) for aval in avals):
        return [PartitionSpec(*[None] * len(shape)) for shape in shapes]
    of_operands, of_results = factors(node, [aval.shape for aval in avals], shapes, mapped)
    chosen: dict[int | None, Any] = {}
    for aval, own in zip(avals, of_operands, strict=True):
        for factor, part in zip(own, aval.sharding.spec.partitions, strict=True):
            if factor is not None and part and _is_unused(part, chosen.values()):
                chosen.setdefault(factor, part)

    specs = []
    for result, own in zip(node.returns, of_results, strict=True):
        parts = [chosen.get(factor) for factor in own]
        if result.like is not None:
            model = avals[node.positions.index(result.like)].sharding.spec.partitions[mapped:]
            parts[mapped:] = [it if _is_unused(it, parts[:mapped]) else None for it in model]
        specs.append(PartitionSpec(*parts))
    return specs


def _is_unused(part: Any, others: Any) -> bool:
    """A part of a `PartitionSpec` is None, a mesh axis, or a tuple of them."""
    return all(_mesh_axes(part).isdisjoint(_mesh_axes(other)) for other in others)


def _mesh_axes(part: Any) -> set[Any]:
    return set(part) if isinstance(part, tuple) else {part} - {None}
