"""Sharding rules for `DTensor`: any batch axis may be split between ranks."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from opsmith._signature import Signature
from opsmith._torch.derivative import Derivative
from opsmith._torch.mode import Mode, Values, split_call
from opsmith._torch.numbering import WHOLE, mesh_name
from opsmith._torch.shapes import skipped

Strategy = tuple[list[Any], list[Any]]
"""The placement of each result and of each argument, on one axis of a mesh."""


def register(roots: Sequence[Derivative]) -> None:
    from torch.distributed.tensor import DTensor
    from torch.distributed.tensor._op_schema import RuntimeSchemaInfo
    from torch.distributed.tensor.experimental import register_sharding

    propagator = DTensor._op_dispatcher.sharding_propagator
    for derivative in (derivative for root in roots for derivative in root.chain()):
        for overload in filter(None, (derivative.plain, derivative.general)):
            register_sharding(overload)(partial(_strategies, derivative))
            # Its cache would not tell which optional tensor is None.
            propagator.op_to_schema_info[overload] = RuntimeSchemaInfo(0, needs_pytree=True)
            if derivative.on_shard:
                handlers = DTensor._op_dispatcher._custom_op_handlers
                handlers[overload] = partial(_run_numbered, derivative)


def _strategies(derivative: Derivative, *given: Any) -> list[Strategy]:
    from torch.distributed.tensor import Partial, Replicate, Shard

    own = derivative.signature
    args, mode = split_call(own, given)
    batches = _batch_shapes(derivative, args, mode)
    rank = max(map(len, batches.values()), default=0)
    computed = [
        not is_skipped and (own.returns[k].like is None or mode.wanted >> k & 1)
        for k, is_skipped in enumerate(skipped(derivative.op, args))
    ]

    def strategy(axes: dict[int, int], result_axis: int | None) -> Strategy:
        """`axes` has the axis on which each split argument is split."""
        results: list[Any] = []
        for result, is_computed in zip(own.returns, computed, strict=True):
            axis = result_axis if result.like is None else axes.get(result.like)
            is_summed = result.like is None and not result.tensor.batched
            if not is_computed or not axes:
                results.append(Replicate() if is_computed else None)
            elif axis is None or (is_summed and axis >= mode.loops):
                results.append(Partial())
            else:
                results.append(Shard(axis))
        return results, [
            None
            if not arg.tensor or value is None
            else Shard(axes[at])
            if at in axes
            else Replicate()
            for at, (arg, value) in enumerate(zip(own.args, args, strict=True))
        ]

    tensors = [at for at, arg in enumerate(own.args) if arg.tensor and args[at] is not None]
    strategies = [strategy({}, None)]
    strategies += [strategy(dict.fromkeys(tensors, loop), loop) for loop in range(mode.loops)]
    for back in range(rank, 0, -1):
        axes = {
            at: mode.loops + len(batch) - back
            for at, batch in batches.items()
            if len(batch) >= back and batch[-back] != 1
        }
        results, operands = strategy(axes, mode.loops + rank - back)
        if axes and all(_adds_up(own, k) for k, place in enumerate(results) if place == Partial()):
            strategies.append((results, operands))
    return strategies


def _run_numbered(derivative: Derivative, overload: Any, given: Values, keywords: Any) -> Any:
    """What `DTensor` does with any operator, but it tells the kernel which part this rank has."""
    from torch.distributed.tensor import DTensor

    dispatcher: Any = DTensor._op_dispatcher
    call = dispatcher.unwrap_to_op_info(overload, given, keywords)
    dispatcher.sharding_propagator.propagate(call)
    plan, schema = call.output_sharding, call.schema
    if call.compute_mesh.get_coordinate() is None:
        nothing = dispatcher._dispatch_get_local_results_slow_path(overload, given, call)
        return dispatcher.wrap(nothing, plan.output_spec)
    if plan.needs_redistribute:
        schema = plan.redistribute_schema
        dispatcher.redistribute_local_args(call, schema, False)

    args, mode = split_call(derivative.signature, tuple(call.local_args))
    specs, _ = split_call(derivative.signature, tuple(schema.args_schema))
    split = _split_batch(derivative, specs, mode, call.compute_mesh)
    results = derivative.on_shard(*split, *args, *mode)
    return dispatcher.wrap(results, plan.output_spec)


def _split_batch(derivative: Derivative, specs: Values, mode: Mode, mesh: Any) -> Values:
    """The arguments of `numbering`."""
    batches = _batch_shapes(derivative, specs, mode)
    rank = max(map(len, batches.values()), default=0)
    lengths, axes = [1] * rank, [WHOLE] * mesh.ndim
    for at, batch in batches.items():
        missing = rank - len(batch)
        for axis, length in enumerate(batch, missing):
            if length != 1:
                lengths[axis] = length
        for mesh_axis, placement in enumerate(specs[at].placements):
            if placement.is_shard() and placement.dim >= mode.loops:
                axes[mesh_axis] = missing + placement.dim - mode.loops
    return mesh_name(mesh), lengths, axes


def _batch_shapes(derivative: Derivative, args: Values, mode: Mode) -> dict[int, Values]:
    return {
        at: tuple(args[at].shape[mode.loops : len(args[at].shape) - len(arg.tensor.axes)])
        for at, arg in enumerate(derivative.signature.args)
        if arg.tensor and arg.tensor.batched and args[at] is not None
    }


def _adds_up(own: Signature, position: int) -> bool:
    """Whether a sum over the batch is the sum of its parts.

    Narrow integers and fp8 saturate, and a hand-written kernel starts a pair from its argument.
    """
    ty = own.returns[position].tensor
    is_wide_float = ty.is_float and not any("float8" in dtype for dtype in ty.dtypes)
    return (is_wide_float or ty.dtypes == ("int64",)) and position not in dict(own.inplace)
