"""Four host devices. A batch stays where it is, and sums over it cross the devices."""

import re

import jax
import jax.numpy as jnp
import jax_support as ref
import numpy as np
import pytest
from jax import P
from jax.sharding import AxisType, NamedSharding
from jax_support import assert_alike, loss_of, normal

from opsmith import ops

meshes = pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit], ids=lambda it: it.name)


def make_mesh(kind, **sizes):
    return jax.make_mesh(tuple(sizes.values()), tuple(sizes), axis_types=(kind,) * len(sizes))


def place(mesh, args, specs):
    return [jax.device_put(x, NamedSharding(mesh, it)) for x, it in zip(args, specs, strict=True)]


def gradient(function, count=2):
    return jax.grad(loss_of(function), range(count))


def run(function, *args):
    """The results, and the kinds of collective in the compiled program."""
    compiled = jax.jit(function).lower(*args).compile()
    names = r"\b(all-gather|all-reduce|all-to-all|collective-permute|reduce-scatter)(?:-start)?\("
    return compiled(*args), set(re.findall(names, compiled.as_text()))


def assert_sharded_as(array, model):
    assert array.sharding.is_equivalent_to(model.sharding, model.ndim)


@meshes
@pytest.mark.parametrize("spec", [P("a"), P(None, ("b", "a")), P("b", "a")], ids=str)
def test_a_batch_stays_sharded(kind, spec):
    args = normal(4, 8, 6), normal(6)
    x, w = place(make_mesh(kind, a=2, b=2), args, [spec, P()])
    y, collectives = run(ops.rms_norm, x, w)
    assert collectives == set()
    assert_sharded_as(y, x)
    assert_alike(y, ref.rms_norm(*args))

    gradients, collectives = run(gradient(ops.rms_norm), x, w)
    assert collectives == {"all-reduce"}
    assert_sharded_as(gradients[0], x)
    assert_alike(gradients, jax.jit(gradient(ref.rms_norm))(*args))


@meshes
def test_without_jit(kind):
    args = normal(8, 6), normal(6)
    mesh = make_mesh(kind, a=4)
    x, w = place(mesh, args, [P("a"), P()])
    assert_sharded_as(ops.rms_norm(x, args[1]), x)
    with jax.set_mesh(mesh):
        gradients = gradient(ops.rms_norm)(x, w)
    assert_sharded_as(gradients[0], x)
    assert_alike(gradients, jax.jit(gradient(ref.rms_norm))(*args))


@meshes
@pytest.mark.parametrize("specs", [(P(None, "a"), P("a")), (P("a", "b"), P("a"))], ids=str)
def test_sharded_core_axes_give_the_right_values(kind, specs):
    args = normal(4, 8), normal(8)
    placed = place(make_mesh(kind, a=2, b=2), args, specs)
    assert_alike(jax.jit(gradient(ops.rms_norm))(*placed), jax.jit(gradient(ref.rms_norm))(*args))


@meshes
@pytest.mark.parametrize("other", [P(None, "b"), P(None, "a")], ids=["own axis", "same axis"])
def test_arguments_that_broadcast_against_each_other(kind, other):
    args = normal(4, 1), normal(1, 6)
    placed = place(make_mesh(kind, a=2, b=2), args, [P("a"), other])
    gradients, collectives = run(gradient(ops.swiglu), *placed)
    assert_alike(gradients, jax.jit(gradient(lambda a, b: jax.nn.silu(a) * b))(*args))
    if other == P(None, "b"):
        assert collectives == {"all-reduce"}


@meshes
def test_results_that_are_summed_over_the_batch(extra, kind):
    args = normal(8, 3) / 2, normal(3), normal()
    mesh = make_mesh(kind, a=4)
    placed = place(mesh, args, [P("a"), P(), P()])

    def both(function):
        return lambda *args: (function(*args), gradient(function, 3)(*args))

    results, collectives = run(both(extra.moments), *placed)
    assert collectives == {"all-reduce"}
    assert_alike(results, jax.jit(both(ref.moments))(*args))

    (ids,) = place(mesh, [jnp.arange(8) % 3], [P("a")])
    counts, collectives = run(lambda ids: extra.count(ids, 3).counts, ids)
    assert (counts.tolist(), collectives) == ([3, 3, 2], {"all-reduce"})


def test_a_reduced_weight_gets_an_unreduced_gradient():
    args = normal(8, 6), normal(6)
    mesh = make_mesh(AxisType.Explicit, a=4)
    x, w = place(mesh, args, [P("a"), P(reduced={"a"})])
    with jax.set_mesh(mesh):
        partial = jax.jit(gradient(ops.rms_norm))(x, w)[1]
        assert jax.typeof(partial).sharding.spec.unreduced == {"a"}
        with pytest.raises(TypeError, match="silu: x is unreduced"):
            ops.silu(partial)
        total = jax.sharding.reshard(partial, P())
    assert_alike(total, jax.jit(gradient(ref.rms_norm))(*args)[1])


def test_devices_in_another_order_and_half_precision():
    mesh = jax.sharding.Mesh(np.array(jax.devices())[[2, 0, 3, 1]].reshape(2, 2), ("a", "b"))
    args = normal(4, 6, 8, dtype=jnp.bfloat16), normal(8, dtype=jnp.bfloat16)
    step = jax.grad(lambda x, w: ops.rms_norm(x, w).sum(), (0, 1))
    gradients, collectives = run(step, *place(mesh, args, [P("b", "a"), P()]))
    assert collectives == {"all-reduce"}
    assert_alike(gradients, step(*args), 2**-6)


@meshes
@pytest.mark.parametrize("axes", [(0, None), (0, 0)], ids=["shared weight", "mapped weight"])
def test_vmap_along_the_sharded_axis(kind, axes):
    args = normal(4, 3, 6), normal(6) if axes[1] is None else normal(4, 6)
    placed = place(make_mesh(kind, a=4), args, [P("a"), P() if axes[1] is None else P("a")])

    def both(f):
        return lambda *args: (
            gradient(jax.vmap(f, axes))(*args),
            jax.vmap(gradient(f), axes)(*args),
        )

    gradients, collectives = run(both(ops.rms_norm), *placed)
    assert collectives <= {"all-reduce"}
    assert_alike(gradients, jax.jit(both(ref.rms_norm))(*args))


@meshes
@pytest.mark.parametrize("check_vma", [True, False])
def test_inside_shard_map(kind, check_vma):
    args = normal(8, 6), normal(6)
    mesh = make_mesh(kind, a=4)
    specs = P("a"), P()
    op = jax.shard_map(
        ops.rms_norm, mesh=mesh, in_specs=specs, out_specs=P("a"), check_vma=check_vma
    )
    placed = place(mesh, args, specs)
    assert_alike(op(*placed), ref.rms_norm(*args))
    gradients, collectives = run(gradient(op), *placed)
    assert collectives == {"all-reduce"}
    assert_alike(gradients, jax.jit(gradient(ref.rms_norm))(*args))


@meshes
def test_inside_shard_map_over_some_mesh_axes(kind):
    args = normal(4, 4, 6), normal(6)
    mesh = make_mesh(kind, a=2, b=2)
    partly = jax.shard_map(mesh=mesh, in_specs=(P("a"), P()), out_specs=P("a"), axis_names={"a"})
    op = partly(ops.rms_norm)
    placed = place(mesh, args, [P("a", "b"), P()])
    y, collectives = run(op, *placed)
    # On an explicit mesh, `shard_map` itself gathers the other axis.
    assert collectives == run(partly(ref.rms_norm), *placed)[1]
    assert_alike(y, ref.rms_norm(*args))
    assert_alike(jax.jit(gradient(op))(*placed), jax.jit(gradient(ref.rms_norm))(*args))


def test_inside_pmap():
    def step(function):
        def local(x, w):
            return jax.lax.psum(jax.grad(loss_of(function), 1)(x, w), "a")

        return jax.pmap(local, "a", in_axes=(0, None))

    args = normal(4, 2, 6), normal(6)
    assert_alike(step(ops.rms_norm)(*args), step(ref.rms_norm)(*args))


@meshes
def test_an_index_error_on_one_device_stops_them_all(kind):
    """The others would wait for it in the mean, until XLA ended the process."""
    mesh = make_mesh(kind, a=4)
    good = np.arange(8, dtype=np.int32) % 3
    bad = np.where(np.arange(8) == 5, 7, good)
    logits, good, bad = place(mesh, [normal(8, 3), good, bad], [P("a")] * 3)
    step = jax.value_and_grad(lambda x, target: ops.cross_entropy(x, target).mean())
    with pytest.raises(IndexError, match="cross_entropy: index 7 is out of range"):
        ops.cross_entropy(logits, bad)
    with pytest.raises(jax.errors.JaxRuntimeError, match="cross_entropy: index 7 is out of range"):
        jax.block_until_ready(jax.jit(step)(logits, bad))
    results, collectives = run(step, logits, good)
    assert collectives == {"all-reduce"}
    assert_alike(results, step(normal(8, 3), jnp.arange(8) % 3))


def test_an_index_error_from_a_float_argument_stops_every_device(extra):
    places = np.where(np.arange(8) == 5, 7, 1).astype(np.float32)
    args = place(make_mesh(AxisType.Auto, a=4), [normal(3), places], [P(), P("a")])
    with pytest.raises(jax.errors.JaxRuntimeError, match="sample: index 7 is out of range"):
        jax.block_until_ready(jax.jit(lambda *args: extra.sample(*args).mean())(*args))


@meshes
@pytest.mark.parametrize("spec", [P("a"), P(None, ("b", "a")), P("b", "a")], ids=str)
def test_batch_index_counts_in_the_whole_batch(kind, spec):
    def dropout(x, residual):
        return ops.dropout_add(x, residual, 0.5, 11)

    args = normal(4, 8, 6), normal(6)
    x, residual = place(make_mesh(kind, a=2, b=2), args, [spec, P()])
    y, collectives = run(dropout, x, residual)
    assert collectives == set()
    assert_sharded_as(y, x)
    assert_alike(y, dropout(*args), 0)

    gradients, collectives = run(gradient(dropout), x, residual)
    assert collectives == {"all-reduce"}
    assert_alike(gradients, jax.jit(gradient(dropout))(*args))
    mapped = jax.jit(jax.vmap(dropout, (0, None)))
    assert_alike(mapped(x, residual), mapped(*args), 0)


@meshes
def test_fp8_and_absent_results_stay_sharded(kind):
    def function(query, positions, cache):
        rotated, key = ops.rotary_embedding(positions, query, None, 4, cache)
        assert key is None
        return ops.quantize_groups_fp8(rotated, 4, jnp.float8_e5m2)

    args = normal(8, 12), jnp.arange(8) % 3, normal(3, 4)
    placed = place(make_mesh(kind, a=4), args, [P("a"), P("a"), P()])
    results, collectives = run(function, *placed)
    assert "all-gather" not in collectives
    assert_sharded_as(results.q, placed[0])
    assert_alike(results, function(*args), 0)
