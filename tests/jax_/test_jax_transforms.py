"""Derivatives, `vmap` and control flow, against the same maths in plain JAX."""

import itertools

import jax
import jax.numpy as jnp
import jax_support as ref
import numpy as np
import pytest
from jax_support import assert_alike, assert_transforms_alike, calls, loss_of, normal
from support import quick

from opsmith import ops


def gradient(function, count=2):
    return jax.value_and_grad(loss_of(function), range(count))


def scanned(function):
    return lambda x, w: jax.lax.scan(lambda w, row: (function(row, w),) * 2, w, x)


def branched(function):
    return lambda x, w: jax.lax.cond(x.sum() > -99, function, lambda x, w: x, x, w)


def looped(function):
    def step(state):
        return state[0] + 1, function(*state[1:]), state[2]

    return lambda x, w: jax.lax.while_loop(lambda state: state[0] < 3, step, (0, x, w))


FIRST_ORDER = {
    "grad": gradient,
    "jacrev": lambda f: jax.jacrev(f, (0, 1)),
    "scan": lambda f: gradient(scanned(f)),
    "cond": lambda f: gradient(branched(f)),
    "while": looped,
    "checkpoint": lambda f: gradient(jax.checkpoint(f)),
    "checkpoint in scan": lambda f: gradient(scanned(jax.checkpoint(f))),
    "inner jit": lambda f: gradient(jax.jit(f)),
    "vmap of grad": lambda f: jax.vmap(gradient(f), (0, None)),
    "grad of vmap": lambda f: gradient(jax.vmap(f, (0, None))),
    "grad of vmap of checkpoint": lambda f: gradient(jax.vmap(jax.checkpoint(f), (0, None))),
    "ensemble": lambda f: gradient(lambda x, w: jax.vmap(f, (None, 0))(x, x * w)),
}


@pytest.mark.parametrize("name", FIRST_ORDER)
def test_first_order(name):
    assert_transforms_alike(FIRST_ORDER[name], ops.rms_norm, ref.rms_norm, normal(3, 5), normal(5))


@pytest.mark.parametrize("name", quick(["grad", "vmap of grad", "ensemble"], FIRST_ORDER))
def test_first_order_without_jit(name):
    args = normal(3, 5), normal(5)
    transform = FIRST_ORDER[name]
    assert_alike(transform(ops.rms_norm)(*args), jax.jit(transform(ref.rms_norm))(*args))


def pushed(function):
    return lambda *args: jax.jvp(function, args, tuple(map(jnp.cos, args)))


def transposed_map_of_pushed(function):
    def apply(*args):
        def push(*tangents):
            return jax.vmap(lambda *them: jax.jvp(function, args, them)[1])(*tangents)

        tangents = [jnp.stack([it, it * it]) for it in args]
        return jax.linear_transpose(push, *tangents)(push(*tangents))

    return apply


SECOND_ORDER = {
    "grad of grad": lambda f: gradient(gradient(f, 3), 3),
    "grad of one grad": lambda f: gradient(jax.grad(loss_of(f), 1), 3),
    "jvp": pushed,
    "jacfwd": lambda f: jax.jacfwd(f, 1),
    "hessian": lambda f: jax.hessian(loss_of(f), (0, 1, 2)),
    "mixed hessian": lambda f: jax.jacfwd(jax.grad(loss_of(lambda *args: f(*args)[0]), 1), 0),
    "hessian of vmap": lambda f: jax.hessian(loss_of(jax.vmap(f, (0, None, None))), (0, 1, 2)),
    "transposed vmap of jvp": transposed_map_of_pushed,
}


@pytest.mark.parametrize("name", SECOND_ORDER)
def test_second_order_and_forward_mode(extra, name):
    args = normal(2, 3) / 2, normal(3), normal()
    assert_transforms_alike(SECOND_ORDER[name], extra.moments, ref.moments, *args)


def test_a_backward_op_that_reads_the_result(extra):
    first = jax.grad(extra.root)
    assert (first(4.0), jax.grad(first)(4.0)) == (0.25, -1 / 32)
    assert jax.jvp(extra.root, (4.0,), (2.0,)) == (2, 0.5)
    with pytest.raises(NotImplementedError, match="root: forward mode.* backward op"):
        jax.hessian(extra.root)(4.0)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_derivatives_beyond_grad_order(wrap):
    with pytest.raises(RuntimeError, match="gelu: a second derivative .* grad_order is 1"):
        wrap(jax.grad(jax.grad(ops.gelu)))(1.0)
    with pytest.raises(RuntimeError, match="silu: a third derivative .* grad_order is 2"):
        wrap(jax.grad(jax.grad(jax.grad(ops.silu))))(1.0)
    with pytest.raises(NotImplementedError, match="gelu: forward mode.* grad_order: 2"):
        wrap(jax.jacfwd(ops.gelu))(1.0)
    with pytest.raises(RuntimeError, match="gelu: .*grad_order"):
        wrap(jax.hessian(ops.gelu))(1.0)
    with pytest.raises(NotImplementedError, match="silu: .* jax.hessian"):
        wrap(jax.jacrev(jax.jacfwd(ops.silu)))(1.0)


def test_a_gradient_that_is_held_constant_needs_no_second_order():
    slope = jax.grad(ops.gelu)
    assert jax.grad(lambda x: x * jax.lax.stop_gradient(slope(x)))(1.0) == slope(1.0)


def test_grad_order_0_gives_constants():
    x = normal(4)
    scale = ops.quantize_rows(x).scale
    assert_alike(jax.grad(lambda x: (x * ops.quantize_rows(x).scale).sum())(x), scale + 0 * x)


def test_only_the_wanted_gradients_are_computed():
    x, w = normal(3, 5), normal(5)
    loss = loss_of(ops.rms_norm)
    assert 'wanted = "01"' in calls(jax.grad(loss, 1), x, w)[-1]
    assert 'wanted = "10"' in calls(lambda x, w: jax.grad(loss, (0, 1))(x, w)[0], x, w)[-1]


def test_each_gradient_has_its_arguments_dtype():
    x, w = jnp.ones((4096, 8), jnp.bfloat16), jnp.ones(8)
    grad_x, grad_w = jax.grad(lambda x, w: ops.rms_norm(x, w, 0.0).sum(), (0, 1))(x, w)
    assert_alike((grad_x, grad_w), (0 * x, 4096 * w))


# The first of the product maps no argument.
AXES = list(itertools.product([None, 0, 1], [None, 1], [None, 0]))[1:]
FEW_AXES = [(0, None, None), (None, None, 0), (None, 1, 0), (1, None, None), (1, 1, 0)]


@pytest.mark.parametrize("axes", quick(FEW_AXES, AXES))
def test_vmap_with_sums_and_like_results(extra, axes):
    shapes = [[2, 3], [3], []]
    args = [
        normal(*(shape if axis is None else [*shape[:axis], 4, *shape[axis:]])) / 2
        for shape, axis in zip(shapes, axes, strict=True)
    ]

    def transform(function):
        return gradient(jax.vmap(function, axes), 3)

    assert_transforms_alike(transform, extra.moments, ref.moments, *args)


@pytest.mark.parametrize("order", [[(0, None), (None, 0)], [(None, 0), (1, None)], [(0, 0)] * 2])
def test_nested_vmap(order):
    def transform(function):
        return jax.vmap(jax.vmap(gradient(function), order[1]), order[0])

    def both(function):
        return lambda *args: (
            transform(function)(*args),
            jax.vmap(jax.vmap(function, order[1]), order[0])(*args),
        )

    weight = normal(2, 3, 5) if order[0] == (0, 0) else normal(4, 5)
    assert_transforms_alike(both, ops.rms_norm, ref.rms_norm, normal(2, 3, 5), weight)


def test_vmap_uses_batch_axes_where_they_serve():
    def transform(function):
        return jax.vmap(jax.vmap(gradient(function), (0, None)), (None, 1))

    args = normal(2, 3, 5), normal(5, 4)
    assert_transforms_alike(transform, ops.swiglu, lambda a, b: jax.nn.silu(a) * b, *args)
    lines = calls(transform(ops.swiglu), *args)
    lines += calls(gradient(jax.vmap(ops.rms_norm, (0, None))), normal(3, 5), normal(5))
    assert len(lines) == 4
    assert all('mapped = "0"' in line for line in lines)


def test_vmap_over_nothing():
    assert jax.vmap(ops.rms_norm)(normal(0, 3, 5), normal(0, 5)).shape == (0, 3, 5)


def test_many_mapped_calls_share_the_threads_and_report_the_first_error():
    x, ids = normal(3000, 4, 2), np.tile(np.int32([0, 1, 1, 0]), (3000, 1))
    mapped = jax.vmap(lambda x, ids: ops.segment_sum(x, ids, 2))
    assert_alike(mapped(x, jnp.asarray(ids)), x[:, :2] + x[:, :1:-1], 0)
    ids[2000:, 0] = np.arange(2000, 3000)
    with pytest.raises(IndexError, match="segment_sum: index 2000 is out of range"):
        mapped(x, jnp.asarray(ids))
