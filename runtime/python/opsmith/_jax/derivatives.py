"""Differentiation. An op's tangent is a linear primitive, whose transpose calls the gradient op.

So a derivative that the spec does not offer is an error only if something uses it.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive, unmapped_aval
from jax.interpreters import ad, batching, mlir, partial_eval

from opsmith._jax.batching import to_front
from opsmith._jax.node import Node
from opsmith._jax.primitive import bind, call_p
from opsmith._jax.slope import Slope

# Its operands are what the slope saves, and then the tangents. `batches` says, for each `vmap` that
# came later, which of the saved arrays have its axis first. Every tangent has.
tangent_p: Any = Primitive("opsmith_tangent")
tangent_p.multiple_results = True

Batches = tuple[tuple[int | None, ...], ...]


def register() -> None:
    ad.primitive_jvps[call_p] = _jvp
    partial_eval.dce_rules[call_p] = _drop_unused_gradients
    tangent_p.def_abstract_eval(lambda *_, avals, **params: avals)
    tangent_p.def_impl(_push_forward)
    mlir.register_lowering(tangent_p, mlir.lower_fun(_push_forward))
    ad.primitive_transposes[tangent_p] = _pull_back
    ad.primitive_jvps[tangent_p] = _jvp_of_tangent
    batching.fancy_primitive_batchers[tangent_p] = _batch_tangent


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, node: Node, mapped: int
) -> tuple[list[Any], list[Any]]:
    kernel = node.kernel
    pairs = zip(node.positions, primals, tangents, strict=True)
    moving = {at: it for at, primal, it in pairs if _is_float(primal) and not _is_zero(it)}
    if kernel.plan:
        moving = {at: tangent for at, tangent in moving.items() if at in kernel.plan.targets}
    elif kernel.order == 0:
        moving = {}

    read = Slope.results_read(node) if moving else []
    wide = node.with_results([*node.result_positions, *read])
    found = dict(zip(wide.result_positions, bind(wide, primals, mapped), strict=True))
    results = {at: found[at] for at in node.result_positions}
    avals = {at: jax.typeof(it).to_tangent_aval() for at, it in results.items()}
    outputs = {at: ad.Zero(aval) for at, aval in avals.items()}
    floats = tuple(at for at, result in results.items() if _is_float(result))
    if moving and floats:
        slope = Slope(node, mapped, tuple(moving), floats, tuple(avals[at] for at in floats))
        operands = *primals, *(found[at] for at in read), *moving.values()
        moved = tangent_p.bind(*operands, slope=slope, batches=(), avals=slope.avals)
        outputs.update(zip(floats, moved, strict=True))
    return list(results.values()), list(outputs.values())


def _push_forward(*operands: Any, slope: Slope, batches: Batches, avals: Any) -> Any:
    saved, tangents = _split(slope, operands)
    return _mapped(slope.push_forward, batches)(saved, tangents)


def _pull_back(
    upstreams: Sequence[Any], *operands: Any, slope: Slope, batches: Batches, avals: Any
) -> list[Any]:
    saved, tangents = _split(slope, operands)
    linear = [at for at, tangent in enumerate(tangents) if ad.is_undefined_primal(tangent)]
    gradients: list[Any] = [None] * len(operands)
    if not all(map(_is_zero, upstreams)):
        pull_back = partial(slope.pull_back, [slope.moving[at] for at in linear])
        present = [None if _is_zero(upstream) else upstream for upstream in upstreams]
        for at, gradient in zip(linear, _mapped(pull_back, batches)(saved, present), strict=True):
            gradients[len(saved) + at] = _sharded_as(gradient, tangents[at].aval)
    return gradients


def _jvp_of_tangent(
    primals: Sequence[Any], tangents: Sequence[Any], *, slope: Slope, **params: Any
) -> tuple[Any, Any]:
    saved, _ = _split(slope, primals)
    of_saved, of_tangents = _split(slope, tangents)
    if not all(map(_is_zero, of_saved)):
        raise slope.beyond_forward_mode()
    moved = map(ad.instantiate_zeros, of_tangents)
    return (
        tangent_p.bind(*primals, slope=slope, **params),
        tangent_p.bind(*saved, *moved, slope=slope, **params),
    )


def _batch_tangent(
    axis_data: Any, operands: Any, axes: Any, *, slope: Slope, batches: Batches, avals: Any
) -> tuple[Any, list[int | None]]:
    axis = None
    if any(it is not None for it in axes):
        axis = 0
        saved, tangents = _split(slope, list(zip(operands, axes, strict=True)))
        operands = [it if own is None else to_front(axis_data, it, own) for it, own in saved]
        operands += [to_front(axis_data, *pair) for pair in tangents]
        batches += (tuple(None if own is None else 0 for _, own in saved),)
        size, mesh_axis = axis_data.size, axis_data.explicit_mesh_axis
        avals = tuple(unmapped_aval(size, 0, aval, mesh_axis) for aval in avals)
    results = tangent_p.bind(*operands, slope=slope, batches=batches, avals=avals)
    return results, [axis] * len(results)


def _drop_unused_gradients(used: list[bool], *rest: Any) -> tuple[list[bool], Any]:
    # JAX 0.12 also passes which operands are live, before the equation.
    equation = rest[-1]
    if not any(used):
        return [False] * len(equation.invars), None
    node = equation.params["node"]
    if node.inherited and not all(used):
        kept = [at for at, is_used in enumerate(used) if is_used]
        node = node.with_results(node.result_positions[at] for at in kept)
        outputs = [equation.outvars[at] for at in kept]
        equation = equation.replace(outvars=outputs, params=equation.params | {"node": node})
    return [True] * len(equation.invars), equation


def _mapped(function: Callable[..., Any], batches: Batches) -> Callable[..., Any]:
    for axes in batches:
        function = jax.vmap(function, in_axes=(list(axes), 0))
    return function


def _split(slope: Slope, operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    count = len(operands) - len(slope.moving)
    return list(operands[:count]), list(operands[count:])


def _sharded_as(array: Any, aval: Any) -> Any:
    """On an explicit mesh, the sharding is part of a gradient's type."""
    if aval.sharding.mesh.explicit_axes and jax.typeof(array).sharding != aval.sharding:
        return jax.sharding.reshard(array, aval.sharding)
    return array


def _is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(jax.typeof(array).dtype, jnp.floating))


def _is_zero(tangent: Any) -> bool:
    return type(tangent) is ad.Zero
