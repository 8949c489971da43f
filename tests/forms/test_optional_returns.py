"""Returns that may be None, in each framework."""

import jax
import numpy as np
import pytest
import torch
from support import f32
from support.compare import assert_all_same, assert_same
from support.frameworks import by_name
from support.tracers import TRACERS, Traced

X, SHIFT = f32([[1, 2, 3], [4, 5, 7]]), f32([[1, 1, 1], [2, 0, 2]])


def test_a_return_is_none_where_its_condition_is_false(caller, own):
    y, moved, head = caller.call(own.center, X, SHIFT, False, 2)
    assert moved is None
    assert_all_same([y, head], [X - SHIFT, X[:, :2] ** 2])
    # A length that would be negative belongs to no result.
    y, moved, head = caller.call(own.center, X, SHIFT, True, -1)
    assert head is None
    assert_all_same([y, moved], [X - SHIFT, 2 * SHIFT])


def test_gradients_past_an_absent_result(caller, own):
    ones = np.ones_like(X)
    gradients = caller.gradients(own.center, X, SHIFT, False, 1, upstream=[ones, None, ones[:, :1]])
    assert_all_same(gradients, [[[3, 1, 1], [9, 1, 1]], -ones])


def test_an_only_return_may_be_none(caller, own):
    def twice(x):
        return x + 1 if own.maybe(x) is None else x, own.maybe(x, 2.0)

    assert_all_same(caller.call(twice, X), [X + 1, 2 * X])
    if caller is not by_name("numpy"):
        assert_all_same(caller.gradients(twice, X), [np.full_like(X, 3)])


@pytest.mark.parametrize("name", ["numpy", "torch", "paddle"])
def test_a_skipped_pair_leaves_its_argument_alone(name, own):
    framework = by_name(name)
    x, shift = framework.wrap(X.copy()), framework.wrap(SHIFT.copy())
    y, moved, _ = own.center_(x, shift, False)
    assert y is x and moved is None
    assert_all_same(framework.unwrap_all([x, shift]), [X - SHIFT, SHIFT])
    if name != "numpy":
        counter = "_version" if name == "torch" else "inplace_version"
        assert getattr(x, counter) > getattr(shift, counter) == 0

    # Neither of these could be a destination.
    own.center_(x, [1, 1, 1], False)
    own.center_(x, x, False)
    assert_same(framework.unwrap(x), np.zeros_like(X))
    with pytest.raises(ValueError, match="cannot write into shift: it shares memory with x"):
        own.center_(x, x, True)
    assert own.center_(x, shift, True).moved is shift
    assert_all_same(framework.unwrap_all([x, shift]), [-SHIFT, 2 * SHIFT])


@pytest.mark.parametrize("name", ["torch", "paddle", "traced torch"])
def test_a_skipped_pair_with_gradients(name, own):
    caller = Traced("torch") if " " in name else by_name(name)

    # `shift` is a leaf, which autograd would not let a call write.
    def update(x, shift):
        return own.center_(x * 3, shift, False).y

    assert_all_same(caller.gradients(update, X, SHIFT), [np.full_like(X, 3), np.full_like(X, -1)])


def test_a_skipped_pair_in_a_compiled_graph(own):
    x, shift = torch.tensor(X), torch.tensor(SHIFT)
    function = TRACERS["torch"](lambda x, shift: own.center_(x, shift, False, 1), True)
    y, moved, head = function(x, shift)
    assert y is x and moved is None
    assert_all_same([x, shift, head], [X - SHIFT, SHIFT, X[:, :1] ** 2])


def test_a_size_that_decides_on_a_result_is_guarded(own):
    def function(x):
        head = own.center(x, x, False, x.shape[0] - 2).head
        return x if head is None else head

    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows in (4, 2, 3):
        x = torch.arange(rows * 5.0).view(rows, 5)
        assert_same(compiled(x), function(x))


@pytest.mark.parametrize(("name", "vmap"), [("torch", torch.vmap), ("jax", jax.vmap)])
def test_vmap_keeps_absent_results(own, name, vmap):
    def function(x, shift):
        y, moved, head = own.center(x, shift, False, 1)
        assert moved is None
        return y, head

    assert_all_same(by_name(name).call(vmap(function), X, SHIFT), [X - SHIFT, X[:, :1] ** 2])
