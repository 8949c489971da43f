"""Hand-written kernels, and the flags that come with them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax_support import assert_alike, assert_transforms_alike, loss_of, normal
from support.kernels import kernels

TRACERS = {
    "jit": jax.jit,
    "vmap": lambda f: lambda x: jax.vmap(f)(x[None]),
    "scan": lambda f: lambda x: jax.lax.map(f, x[None]),
    "eval_shape": lambda f: lambda x: jax.eval_shape(f, x),
    "jit on a constant": lambda f: lambda x: jax.jit(lambda: f(x))(),
}


def sharded(array):
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("a",))
    return jax.device_put(array, jax.NamedSharding(mesh, jax.P("a")))


@pytest.mark.parametrize("tracer", TRACERS)
def test_what_cannot_be_traced_says_why(tracer):
    with pytest.raises(NotImplementedError, match="ticket: .*unified: false"):
        TRACERS[tracer](kernels().ticket)(jnp.ones(2))
    with pytest.raises(NotImplementedError, match="positive_places: .*places depends on the data"):
        TRACERS[tracer](kernels().positive_places)(jnp.ones(2))


def test_an_op_that_is_not_unified_runs_on_every_call():
    x = jnp.ones(())
    first = kernels().ticket(x)
    assert [kernels().ticket(x) - first for _ in range(3)] == [1, 2, 3]


@pytest.mark.parametrize("place", [jnp.asarray, sharded], ids=["one device", "sharded"])
def test_a_found_size_and_its_gradient_outside_jit(place):
    x = place(np.float32([3, -1, 2, 0]))
    found = kernels().above(x, 1.0)
    assert_alike(found, (np.float32([3, 2]), np.int32([0, 2])), 0)
    assert found.values.devices() == x.devices()
    gradient = jax.grad(lambda x: (kernels().above(x, 1.0).values ** 2).sum())(x)
    assert_alike(gradient, np.float32([6, 0, 4, 0]), 0)


def test_a_hand_written_backward_mapped_and_sharded():
    def transform(function):
        mapped = jax.vmap(function, (0, None, None))
        return jax.value_and_grad(loss_of(mapped), (0, 1, 2))

    args = sharded(normal(4, 2, 3)), normal(3), normal(3)
    assert_transforms_alike(transform, kernels().scale_rows, lambda x, w, b: x * w + b, *args)


def test_skip_transform_sees_the_callers_memory_and_refuses_a_cast():
    x = normal(2, 3)
    assert_alike(
        jax.jit(kernels().inspect)(x, x).total, kernels().inspect(*[np.asarray(x)] * 2).total
    )
    with pytest.raises(TypeError, match="inspect: raw is bfloat16.*skip_transform"):
        kernels().inspect(x.astype("bfloat16"), x)


def test_a_table_that_a_sharded_batch_updates_is_counted_once():
    args = jnp.full(2, 10.0), jnp.array(100), sharded(jnp.ones(8)), sharded(jnp.arange(8) % 2)
    assert_alike(jax.jit(kernels().accumulate)(*args), (np.float32([14, 14]), np.int32(108)), 0)


@pytest.mark.parametrize(("how", "error"), [("value", ValueError), ("panic", RuntimeError)])
def test_a_kernels_failure_names_the_op(how, error):
    x = -jnp.ones(3)
    with pytest.raises(error, match="^fragile: "):
        kernels().fragile(x, how)
    with pytest.raises(jax.errors.JaxRuntimeError, match="fragile: "):
        jax.jit(lambda x: kernels().fragile(x, how))(x).block_until_ready()
