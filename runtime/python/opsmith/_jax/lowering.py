"""From the primitive to XLA's custom call. `src/adapters/jax/request.rs` reads its attributes."""

import json
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.mlir import ir, lower_with_sharding_in_types
from jax.extend.mlir.dialects import sdy, stablehlo
from jax.interpreters import mlir

from opsmith._jax import SHARDED_TARGET, TARGET
from opsmith._jax.node import SIZES, Node, Operand
from opsmith._jax.primitive import Factors, call_p, factors
from opsmith._signature import Arg


def register() -> None:
    mlir.register_lowering(call_p, _lower)


def _lower(ctx: Any, *operands: Any, node: Node, mapped: int) -> list[Any]:
    for platform in _platforms(ctx) - {"cpu", "cuda"}:
        raise TypeError(
            f"{node.kernel.root.name}: it runs only on the CPU and on CUDA, and not on {platform}. "
            'Move its arrays with jax.device_put(x, jax.devices("cpu")[0])'
        )
    if not ctx.avals_out:
        return []

    attributes = _attributes(node, mapped)
    # Without x64, JAX's results may be narrower than the kernel's.
    types = zip(ctx.avals_out, node.result_types(ctx.avals_in, mapped), strict=True)
    inner = ctx.replace(avals_out=[aval.update(dtype=jnp.dtype(it.dtype)) for aval, it in types])
    sizes = [arg for arg in node.args if SIZES.is_symbol(arg)]
    if sizes:
        inner, operands = _with_sizes(inner, operands, node)

    target, extra = TARGET, None
    if not sizes and (sharding := _sharding(inner, node, mapped)):
        target = SHARDED_TARGET
        if node.kernel.signature.reads_batch_index:
            inner, operands = _with_places(inner, operands, node, mapped, sharding[0], attributes)
        attributes["sharding"] = json.dumps(sharding)
        if jax.config.values.get("jax_use_shardy_partitioner", True):
            extra = {"sdy.sharding_rule": _shardy_rule(inner, *sharding[:2])}
    results = jax.ffi.ffi_lowering(target, extra_attributes=extra)(inner, *operands, **attributes)
    return [
        lower_with_sharding_in_types(ctx, _narrow(result, wide.dtype, aval.dtype), aval)
        for result, wide, aval in zip(results, inner.avals_out, ctx.avals_out, strict=True)
    ]


def _platforms(ctx: Any) -> set[str]:
    return set(ctx.platforms or ctx.module_context.platforms)


def _attributes(node: Node, mapped: int) -> dict[str, str]:
    words = map(_word, node.kernel.signature.args, node.args)
    attributes = {"op": node.kernel.name, "args": " ".join(words), "mapped": str(mapped)}
    if node.inherited:
        attributes["compute"] = "float64" if node.in_float64 else "float32"
        attributes["wanted"] = "".join(str(int(wanted)) for wanted in node.wanted)
    return attributes


def _word(arg: Arg, value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, Operand):
        return value.value
    if SIZES.is_symbol(value):
        return "size"
    if arg.choices:
        return str(arg.choices.index(value))
    return repr(value if arg.kind == "float" else int(value))


def _with_sizes(ctx: Any, operands: Sequence[Any], node: Node) -> tuple[Any, tuple[Any, ...]]:
    """Makes an operand of each attribute that is a symbolic size. Its shape holds the value."""
    given = dict(zip(node.positions, zip(ctx.avals_in, operands, strict=True), strict=True))
    for at, arg in enumerate(node.args):
        if SIZES.is_symbol(arg):
            shape = SIZES.maximum(arg, 0), SIZES.maximum(-arg, 0), 0
            aval = jax.core.ShapedArray(shape, np.dtype(np.int8))
            rule = mlir.lower_fun(partial(jnp.zeros, shape, aval.dtype), multiple_results=False)
            given[at] = aval, rule(ctx.replace(avals_in=[], avals_out=[aval], tokens_out=None))[0]
    avals, values = zip(*(given[at] for at in sorted(given)), strict=True)
    return ctx.replace(avals_in=avals), values


def _with_places(
    ctx: Any,
    operands: Sequence[Any],
    node: Node,
    mapped: int,
    of_operands: list[Factors],
    attributes: dict[str, str],
) -> tuple[Any, tuple[Any, ...]]:
    """Adds an operand that counts along each batch axis which may be split, and its factors.

    A shard finds its first `batch_index` from its parts of those, and XLA never stores them.
    """
    pairs = zip(ctx.avals_in, node.operand_types, strict=True)
    batch = np.broadcast_shapes(*(it.shape[mapped : it.ndim - len(ty.axes)] for it, ty in pairs))
    steps = [math.prod(batch[axis + 1 :]) for axis in range(len(batch))]
    axes = [axis for axis in range(len(batch)) if any(mapped + axis in it for it in of_operands)]
    if not axes:
        return ctx, tuple(operands)
    attributes["places"] = str(len(axes))
    attributes["numbering"] = json.dumps([steps, axes])
    of_operands += [[mapped + axis] for axis in axes]
    avals = [jax.core.ShapedArray((batch[axis],), np.dtype(np.int64)) for axis in axes]
    types = (ir.RankedTensorType.get(it.shape, mlir.dtype_to_ir_type(it.dtype)) for it in avals)
    places = (stablehlo.iota(it, mlir.i64_attr(0)) for it in types)
    return ctx.replace(avals_in=[*ctx.avals_in, *avals]), (*operands, *places)


def _narrow(value: Any, wide: Any, narrow: Any) -> Any:
    if wide == narrow:
        return value
    if wide == np.int64:
        limits: list[Any] = [np.array(limit, np.int64) for limit in (-(2**31), 2**31 - 1)]
        low, high = (stablehlo.constant(ir.DenseElementsAttr.get(limit)) for limit in limits)
        value = stablehlo.clamp(low, value, high)
    shape = ir.RankedTensorType(value.type).shape
    return stablehlo.convert(ir.RankedTensorType.get(shape, mlir.dtype_to_ir_type(narrow)), value)


def _sharding(
    ctx: Any, node: Node, mapped: int
) -> tuple[list[Factors], list[Factors], bool] | None:
    """What the partitioner must know, unless the call stays whole.

    That is the factors of the operands and of the results, and whether one shard can fail alone.
    """
    context = ctx.module_context.axis_context
    is_manual = isinstance(context, mlir.SPMDAxisContext) and bool(context.manual_axes)
    if is_manual and set(context.manual_axes) == set(context.mesh.axis_names):
        return None
    if isinstance(context, mlir.ShardingContext) and context.num_devices == 1:
        return None
    shapes = [[aval.shape for aval in avals] for avals in (ctx.avals_in, ctx.avals_out)]
    lengths = [length for shape in shapes[0] + shapes[1] for length in shape]
    if any(SIZES.is_symbol(length) or length == 0 for length in lengths):
        return None

    of_operands, of_results = factors(node, shapes[0], shapes[1], mapped)
    shared = {factor for own in of_operands for factor in own} - {None}
    for at, aval, own in zip(node.result_positions, ctx.avals_out, of_results, strict=True):
        # Where some mesh axes are manual, the partitioner does not learn the devices' numbers.
        if is_manual or not _adds_up(node, at, aval.dtype):
            shared &= set(own)
    if not shared:
        return None
    kept = [[[it if it in shared else None for it in own] for own in tensors]
            for tensors in (of_operands, of_results)]  # fmt: skip
    # A CUDA kernel's error comes after its handler has returned, too late for a ticket.
    agrees = not is_manual and _platforms(ctx) == {"cpu"}
    return kept[0], kept[1], node.kernel.signature.may_fail and agrees


def _adds_up(node: Node, position: int, dtype: Any) -> bool:
    """Whether a return that lacks a batch axis is the sum of what each part of that axis gives.

    A narrow integer or fp8 may have saturated. A hand-written kernel starts a pair from its
    argument.
    """
    is_narrow = dtype.itemsize < (4 if dtype.kind in "biu" else 2)
    return not is_narrow and position not in dict(node.kernel.signature.inplace)


def _shardy_rule(ctx: Any, of_operands: list[Factors], of_results: list[Factors]) -> Any:
    """Tells Shardy along which axes a sharding spreads. Every other axis has a factor to itself."""
    indices: dict[object, int] = {}
    lengths: list[int] = []

    def mapping(aval: Any, own: Factors) -> Any:
        axes = []
        for factor, length in zip(own, aval.shape, strict=True):
            index = indices.setdefault(object() if factor is None else factor, len(indices))
            lengths[index : index + 1] = [length]
            axes.append(sdy.DimMappingAttr.get(factor_indices=[index]))
        return sdy.TensorMappingAttr.get(dim_mappings=axes)

    operands = list(map(mapping, ctx.avals_in, of_operands))
    results = list(map(mapping, ctx.avals_out, of_results))
    return sdy.OpShardingRuleAttr.get(
        factor_sizes=lengths, operand_mappings=operands, result_mappings=results, is_custom=True
    )
