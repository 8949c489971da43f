"""`name_` on Paddle's tensors: version counters, autograd, views and static modes."""

import numpy as np
import paddle
import pytest
from paddle.jit.sot.utils import min_graph_size_guard
from paddle_support import MODES, in_ast, leaf, own_ops
from support.compare import assert_close

from opsmith import ops


def test_it_writes_through_a_view_and_counts_the_write():
    x = paddle.zeros([2, 3])
    column = x[:, 1]
    assert own_ops().bump_(column, 5) is column
    assert (x.tolist(), x.inplace_version) == ([[0, 5, 0], [0, 5, 0]], 1)


def test_a_refused_call_changes_nothing():
    x = paddle.zeros([3])
    with pytest.raises(ValueError, match="bump_: cannot write into x"):
        own_ops().bump_(x, paddle.ones([2, 3]))
    assert (x.tolist(), x.inplace_version) == ([0, 0, 0], 0)


def test_a_leaf_is_refused_unless_gradients_are_off():
    x = leaf([0, 0])
    with pytest.raises(ValueError, match="exp_gradual_: cannot write into x: it is a leaf"):
        own_ops().exp_gradual_(x)
    assert (x.tolist(), x.inplace_version) == ([0, 0], 0)
    with paddle.no_grad():
        own_ops().exp_gradual_(x)
    assert (x.tolist(), x.stop_gradient) == ([1, 1], False)


def test_an_op_that_saved_the_destination_notices():
    x = leaf([[1, 2]]) * 1
    y = paddle.sin(x)
    ops.add_rms_norm_(x, x.clone(), paddle.ones([2]))
    with pytest.raises(Exception, match="modified by an inplace operation"):
        y.backward()


@pytest.mark.parametrize("needed", [(0, 1, 2), (0,), (1,), (2,)])
def test_gradients_are_those_of_the_plain_op(needed):
    def gradients(function, keeps_results):
        values = [[1.0, 2.0]], [[0.5, -4.0]], [2.0, 3.0]
        leaves = [paddle.to_tensor(x, stop_gradient=k not in needed) for k, x in enumerate(values)]
        x, residual = leaves[0].clone(), leaves[1].clone()
        results = function(x, residual, leaves[2])
        y, total = results if keeps_results else (x, residual)
        (y * total).sum().backward()
        return [y.tolist(), total.tolist(), *(leaves[k].grad.tolist() for k in needed)]

    assert gradients(ops.add_rms_norm_, False) == gradients(ops.add_rms_norm, True)


def test_second_derivative_with_a_saved_result():
    x = leaf(1.0)
    y = own_ops().exp_gradual_(x * 2)
    (first,) = paddle.grad(y, x, create_graph=True)
    (second,) = paddle.grad(first, x)
    assert_close(np.float32([y, first, second]), np.exp(2) * np.array([1, 2, 4]))


def test_a_result_without_gradient_cuts_the_history():
    y = own_ops().bump_(leaf([1, 2]) * 1, 1)
    assert (y.tolist(), y.stop_gradient) == ([2, 3], True)


@pytest.mark.parametrize("view", [lambda x: x[:1], lambda x: x.T, lambda x: x.reshape([4])])
def test_a_view_is_refused_when_a_gradient_is_recorded(view):
    base = leaf([[0, 0], [0, 0]]) * 1
    with pytest.raises(ValueError, match="exp_gradual_: cannot write into x: it is a view"):
        own_ops().exp_gradual_(view(base))
    assert not base.numpy().any()


def test_so_is_a_view_that_has_no_history_yet():
    rows = paddle.zeros([2, 2])
    with pytest.raises(ValueError, match="cannot write into x: it is a view"):
        ops.add_rms_norm_(rows[0], paddle.ones([2]), leaf([1, 2]))


def test_sot_keeps_the_gradient_of_a_write():
    def function(x):
        y = x * 2
        [total] = [ops.add_rms_norm_(it, x + 1, [1, 2]).total for it in [y]]
        return y * total

    def gradient(call):
        x = leaf([1, 2])
        return paddle.grad(call(x), x)[0].tolist()

    with min_graph_size_guard(0):
        assert gradient(paddle.jit.to_static(function, full_graph=False)) == gradient(function)


def test_sot_keeps_writes_through_views():
    bump_ = own_ops().bump_

    def bump_row(row):
        bump_(row, 5)

    def function(x):
        y = x + 1
        bump_row(y[0])
        bump_(x, 1)
        return y * 2

    x, static = paddle.zeros([2, 2]), paddle.jit.to_static(function, full_graph=False)
    with min_graph_size_guard(0):
        assert static(x).tolist() == [[12, 12], [2, 2]]
        assert static(x).tolist() == [[14, 14], [4, 4]]
    assert x.tolist() == [[2, 2], [2, 2]]


def test_whole_graphs_refuse():
    bump_ = own_ops().bump_

    def function(x):
        return bump_(x, 1)

    with pytest.raises(RuntimeError, match="bump_: .* Call bump"):
        in_ast(function)(paddle.zeros([2]))
    with pytest.raises(RuntimeError, match="bump_: .* Call bump"):
        MODES["executor"].call(function, np.zeros(2, np.float32))
