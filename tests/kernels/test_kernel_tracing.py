"""Hand-written kernels under each framework's tracer."""

import numpy as np
import pytest
from support import f32, i64
from support.compare import assert_all_same, assert_same
from support.frameworks import by_name
from support.kernels import kernels
from support.tracers import TRACERS, jax_jit

every_tracer = pytest.mark.parametrize("name", TRACERS)


@every_tracer
def test_kernels_and_their_gradients_are_nodes(name):
    ops = kernels()

    def function(x, w):
        return ops.cpp_axpy(ops.scale_rows(x, w), ops.c_scale_rows(x, x), 3.0)

    traced, args = TRACERS[name](function, True), (f32([[1, 2], [3, 4]]), f32([5, 6]))
    assert_same(by_name(name).call(traced, *args), [[16, 40], [54, 88]])
    assert_all_same(by_name(name).gradients(traced, *args), [[[17, 22], [21, 26]], [12, 18]])


@every_tracer
def test_flags_about_data_do_not_stop_a_tracer(name):
    ops = kernels()

    def function(cache, rows, at):
        updated = ops.append(cache, rows, at)
        return ops.inspect(updated, cache).total

    args = f32([[1, 1], [1, 1]]), f32([[2, 3]]), i64([1])
    assert_same(by_name(name).call(TRACERS[name](function, True), *args), 21)


@pytest.mark.parametrize("name", ["torch", "paddle"])
def test_a_found_size_differs_from_call_to_call(name):
    ops = kernels()

    def function(x):
        return ops.above(x, 2.0).values * 2

    traced, framework = TRACERS[name](function, True), by_name(name)
    assert_same(framework.call(traced, f32([1, 3, 4])), [6, 8])
    assert_same(framework.call(traced, f32([5, 0, 0])), [10])
    assert_all_same(framework.gradients(traced, f32([1, 3, 4])), [[0, 2, 2]])


def test_jax_says_that_it_cannot_trace_a_found_size():
    with pytest.raises(Exception, match=r"positive_places: .*size"):
        by_name("jax").call(jax_jit(kernels().positive_places, True), f32([1]))


@pytest.mark.parametrize("name", ["torch", "paddle"])
def test_side_effects_break_the_graph(name):
    ops = kernels()

    def function(x):
        ops.ticket(x)
        return ops.ticket(x) + x

    traced = TRACERS[name](function, False)
    numbers = [by_name(name).call(traced, f32([0])) for _ in range(3)]
    assert_same(np.diff(np.concatenate(numbers)), [2, 2])


@every_tracer
def test_side_effects_are_refused_where_a_graph_cannot_break(name):
    ops = kernels()

    def function(x):
        return ops.ticket(x) + x

    with pytest.raises(Exception, match=r"(?s)ticket: .*unified"):
        by_name(name).call(TRACERS[name](function, True), f32([0]))


@every_tracer
def test_a_failure_inside_a_graph_names_the_op(name):
    ops = kernels()

    def function(x):
        return ops.fragile(x) + x

    traced = TRACERS[name](function, True)
    with pytest.raises(Exception, match="fragile: -2 is negative"):
        by_name(name).call(traced, f32([-2]))
    assert_same(by_name(name).call(traced, f32([2])), [4])
