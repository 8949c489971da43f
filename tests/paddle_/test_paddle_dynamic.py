"""Dynamic mode: what the cases that all frameworks share leave out."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import paddle
import pytest
from paddle_support import leaf, own_ops
from support.compare import assert_close, assert_same

from opsmith import ops


def test_views_are_read_where_they_lie():
    x = paddle.arange(24, dtype="float32").reshape([4, 6])
    for view in x.T, x[1:3, ::2], x[::-1], x[2, 3], x[:0], x.as_strided([3, 6], [0, 1]):
        assert_same(ops.muladd(view, view, 1.0).numpy(), view.numpy() ** 2 + 1)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32", "int64"])
def test_integers_and_bools(dtype):
    y = own_ops().widen(paddle.to_tensor([3, 100], dtype), paddle.to_tensor([False, True]))
    assert (y.dtype, y.tolist()) == (getattr(paddle, dtype), [0, 100])


def test_numbers_and_lists_stand_for_tensors():
    x, weights = leaf([1, 2], "float16"), [3, 0.5]
    y = ops.muladd(x, weights, 0.0)
    weights[0] = 100
    y.backward()
    assert (y.dtype, y.tolist(), x.grad.tolist()) == (paddle.float16, [3, 1], [3, 0.5])
    assert ops.muladd(2, x, 1.0).tolist() == [3, 5]


def test_results_are_named_and_only_floats_have_history():
    x = leaf([[1, -2], [3, 4]])
    result = own_ops().scale_at(paddle.to_tensor([1, 0]), x, 2)
    assert (result.y.tolist(), result.positive.tolist()) == ([-4, 6], [False, True])
    assert (result.y.stop_gradient, result.positive.stop_gradient) == (False, True)
    result.y.backward()
    assert x.grad.tolist() == [[0, 2], [2, 0]]


def test_nothing_is_recorded_without_need():
    x = leaf([1, 2])
    with paddle.no_grad():
        assert ops.silu(x).stop_gradient
    assert ops.silu(x.detach()).stop_gradient
    assert own_ops().bump(x, x).stop_gradient


def test_only_wanted_gradients():
    x, weight = leaf([3, 4]), paddle.ones([2])
    ops.muladd(weight, x, 0.0).backward()
    assert (x.grad.tolist(), weight.grad) == ([1, 1], None)
    assert paddle.grad(ops.muladd(leaf([5, 6]), x, 0.0), x)[0].tolist() == [5, 6]


def test_an_empty_batch_gives_a_weight_zeros():
    x, weight = leaf(np.ones((3, 0, 2))), leaf([1, 2])
    ops.rms_norm(x, weight).sum().backward()
    assert (x.grad.shape, weight.grad.tolist()) == ([3, 0, 2], [0, 0])


def test_an_unused_result():
    x, residual, weight = leaf([np.inf, 1]), leaf([1, 2]), leaf([1, 2])
    ops.add_rms_norm(x, residual, weight).total.sum().backward()
    assert x.grad.tolist() == residual.grad.tolist() == [1, 1]


def test_a_parameter_trains():
    paddle.seed(0)
    x, weight = paddle.randn([16, 4]), paddle.create_parameter([4], "float32")
    target = ops.rms_norm(x, [1, 2, 3, 4])
    optimizer = paddle.optimizer.SGD(1.0, [weight])
    for _ in range(60):
        ((ops.rms_norm(x, weight) - target) ** 2).mean().backward()
        optimizer.step()
        optimizer.clear_grad()
    assert_close(weight.numpy(), [1, 2, 3, 4])


@pytest.mark.parametrize("level", ["O1", "O2"])
def test_amp_changes_nothing(level):
    x, weight = leaf([[1, 2]], "bfloat16"), leaf([1, 3])
    with paddle.amp.auto_cast(dtype="bfloat16", level=level):
        y = ops.rms_norm(x, weight)
    y.backward()
    assert (y.dtype, x.grad.dtype, weight.grad.dtype) == (weight.dtype, x.dtype, weight.dtype)
    assert y.tolist() == ops.rms_norm(x, weight).tolist()


def derivatives(y, x, count):
    for _ in range(count):
        (y,) = paddle.grad(y, x, create_graph=True)
        yield y.item()


def test_derivatives_end_at_grad_order():
    x = leaf(2.0)
    assert list(derivatives(own_ops().cube(x), x, 2)) == [12, 12]
    with pytest.raises(Exception, match="cube: a third derivative .* grad_order is 2"):
        list(derivatives(own_ops().cube(x), x, 3))
    with pytest.raises(Exception, match="gelu: a second derivative .* grad_order is 1"):
        list(derivatives(ops.gelu(x), x, 2))


def test_a_saved_result_is_no_constant():
    x = leaf(1.0)
    assert_close(np.float32(list(derivatives(own_ops().exp_gradual(x), x, 2))), [np.e, np.e])


def test_a_retained_graph_runs_again():
    a, b, upstream = leaf([1, 2]), leaf([3, 4]), paddle.to_tensor([1.0, 10.0])
    y = ops.muladd(ops.muladd(a, b, 0.0), b, 0.0)
    y.backward(upstream, retain_graph=True)
    assert paddle.grad(y, a, upstream, retain_graph=True)[0].tolist() == [9, 160]
    paddle.autograd.backward([y], [upstream], retain_graph=True)
    y.backward(upstream)
    assert (a.grad.tolist(), upstream.tolist()) == ([27, 480], [1, 10])
    for again in y.backward, lambda: paddle.grad(y, a):
        with pytest.raises(Exception, match="muladd: an earlier backward.* retain_graph=True"):
            again()


def test_backward_passes_on_several_threads():
    def slope(k):
        x, weight = paddle.full([100, 1000], float(k)), leaf([1])
        y = ops.muladd(x, weight, 0.0)
        y.backward(retain_graph=True)
        y.backward()
        return weight.grad.item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(slope, range(40))) == [200_000 * k for k in range(40)]


def test_what_was_saved_is_freed():
    x = leaf([1, 2]) * 1
    saved, y = weakref.ref(x), ops.silu(x)
    del x
    assert saved() is not None
    y.backward()
    assert saved() is None

    x = leaf([1, 2]) * 1
    saved, y = weakref.ref(x), own_ops().exp_gradual(x)
    del x, y
    gc.collect()
    assert saved() is None


def test_a_recorded_result_is_freed_before_the_next_call():
    result = weakref.ref(ops.silu(leaf([1, 2])))
    assert result() is None


def test_only_a_tensor_of_integers_stands_for_an_int():
    x, ids = paddle.ones([1, 2]), paddle.to_tensor([0])
    assert ops.segment_sum(x, ids, ids.max() + 2).shape == [2, 2]
    with pytest.raises(TypeError, match="^segment_sum: .* must be an int, not paddle.Tensor"):
        ops.segment_sum(x, ids, paddle.to_tensor(2.7))


def test_a_result_outlives_a_round_trip_through_dlpack():
    y = paddle.from_dlpack(ops.muladd(paddle.ones([2]), 2, 1.0))
    assert y.tolist() == [3, 3]


def test_a_write_to_a_saved_tensor_is_noticed():
    x = leaf([1, 2]) * 1
    y = ops.silu(x)
    x.scale_(2.0)
    with pytest.raises(Exception, match="silu: .* modified by an inplace operation"):
        y.backward()


def test_recompute():
    x = leaf([1, 2])
    paddle.distributed.fleet.utils.recompute(own_ops().cube, x, preserve_rng_state=False).backward()
    assert x.grad.tolist() == [3, 12]


def cleared(method):
    x = paddle.ones([2])
    getattr(x, method)()
    return x


@pytest.mark.parametrize(
    ("make", "problem"),
    [
        (lambda: paddle.ones([2], "complex64"), "is complex64"),
        (lambda: paddle.eye(2).to_sparse_coo(2), "is sparse"),
        (lambda: cleared("_clear_data"), "has lost its memory"),
        (lambda: cleared("_clear_dataptr"), "has lost its memory"),
        (lambda: cleared("_clear_to_zero_allocation"), "has lost its memory"),
    ],
)
def test_tensors_that_cannot_be_read(make, problem):
    with pytest.raises(TypeError, match=f"silu: x {problem}"):
        ops.silu(make())


def test_wrong_calls():
    x = paddle.ones([2])
    with pytest.raises(TypeError, match="a is a Paddle tensor, but b is a NumPy array"):
        ops.muladd(x, np.ones(2), 0.0)
    with pytest.raises(TypeError, match="muladd: c must be a float"):
        ops.muladd(x, x, leaf(1.0))
    with pytest.raises(ValueError, match="muladd: a result has 10 axes, but Paddle's limit is 9"):
        ops.muladd(x, np.ones((1,) * 10).tolist(), 0.0)
    with pytest.raises(MemoryError, match="segment_sum: cannot allocate"):
        ops.segment_sum(paddle.ones([1, 1]), paddle.to_tensor([0]), 2**47)
