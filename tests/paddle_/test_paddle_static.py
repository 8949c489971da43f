"""`to_static` in both modes, and the executor."""

import numpy as np
import paddle
import pytest
from paddle.jit.dy2static.utils import TransformOptions
from paddle.jit.sot.utils import min_graph_size_guard
from paddle_support import MODES, in_ast, in_sot, leaf, own_ops
from support import f32, f64, i64, quick
from support.cases import CASES
from support.compare import assert_all_same, assert_close, assert_same, check_case
from support.kernels import kernels

from opsmith import ops

FEW = [
    ("muladd/outer", "float64"),
    ("add_rms_norm", "float32"),
    ("layer_norm/no-bias", "bfloat16"),
    ("gelu/tanh", "float16"),
    ("quantize_rows", "float32"),
    ("segment_sum", "float32"),
]
ALL = [(name, dtype) for name, case in CASES.items() for dtype in case.dtypes]


@pytest.fixture(params=MODES)
def mode(request):
    return MODES[request.param]


@pytest.mark.parametrize(("name", "dtype"), quick(FEW, ALL))
def test_cases(mode, name, dtype):
    if CASES[name].gives_fp8 and mode is MODES["executor"]:
        pytest.skip("Paddle's executor cannot fetch fp8")
    check_case(mode, CASES[name], dtype)


@pytest.mark.parametrize("name", ["ast", "executor"])
def test_an_empty_batch(name):
    check_case(MODES[name], CASES["rms_norm"], "float32", b=0)


def test_tensors_without_axes_after_an_integer_one(mode):
    def function(at, x, scale):
        return own.scale_at(at, x, scale, 0.5, True).y

    own, args = own_ops(), (i64(1), f32([2, 3]), f32(4))
    assert_same(mode.call(function, *args), -12.5)
    assert_all_same(mode.gradients(function, *args, upstream=[f32(1)]), [[0, -4], -3])


def test_numbers_keep_their_precision_and_have_no_say(mode):
    assert_same(mode.call(ops.muladd, f64([1, 1]), [0.1, np.inf], 1e-300), [0.1, np.inf])
    assert_same(mode.call(ops.muladd, f64([0]), 2, 0.1), [0.1])
    assert mode.call(ops.muladd, np.ones(1, np.float16), 0.1, 0.0).dtype == np.float16
    assert_all_same(mode.gradients(ops.muladd, 0.1, f64([1]), 0.0, upstream=[f64([1])]), [[0.1]])


def test_errors_name_the_op(mode):
    with pytest.raises(IndexError, match="cross_entropy: index 7 is out of range for logits"):
        mode.call(ops.cross_entropy, f32([[1, 2]]), i64([7]))
    with pytest.raises(Exception, match="rms_norm: weight has 3 elements on axis 0, but n is 2"):
        mode.call(ops.rms_norm, f32([[1, 2]]), f32([1, 2, 3]))


def test_functions_are_marked_as_their_spec_says():
    for mode in TransformOptions.ToStaticMode:
        assert not TransformOptions.check_fn_need_transform(ops.rms_norm, mode)
        assert TransformOptions.check_fn_need_transform(own_ops().triple, mode)


def test_an_op_that_is_not_unified_stays_out_of_graphs():
    triple = own_ops().triple

    def function(x):
        return triple(x + 1) * 2

    x = leaf([1, 2])
    with min_graph_size_guard(0):
        y = paddle.jit.to_static(function, full_graph=False)(x)
    y.backward()
    assert (y.tolist(), x.grad.tolist()) == ([12, 18], [6, 6])
    with pytest.raises(RuntimeError, match="triple: its spec says `unified: false`"):
        in_ast(function)(x)
    with pytest.raises(RuntimeError, match="triple: its spec says `unified: false`"):
        MODES["executor"].call(function, f32([1]))


def test_a_kernel_with_side_effects_runs_on_every_call():
    ticket = kernels().ticket

    def function(x):
        ticket(x)
        return ticket(x) + 0

    static = paddle.jit.to_static(function, full_graph=False)
    with min_graph_size_guard(0):
        first, second, third = (static(paddle.ones([1])).item() for _ in range(3))
    assert (second - first, third - second) == (2, 2)


def test_sizes_found_from_data(mode):
    def function(x, threshold):
        return above(x, threshold).values * 2

    above, x = kernels().above, f32([1, 5, 2, 7])
    assert_all_same(mode.call(above, x, 3.0), [[5, 7], [1, 3]])
    assert_same(mode.call(function, x, 9.0), [])
    assert_all_same(mode.gradients(function, x, 3.0, upstream=[f32([1, 2])]), [[0, 2, 0, 4]])


def test_hand_written_kernels(mode):
    fragile, inspect = kernels().fragile, kernels().inspect
    with pytest.raises(RuntimeError, match="fragile: "):
        mode.call(fragile, f32([-1]), "panic")
    with pytest.raises(Exception, match="inspect: raw .*skip_transform"):
        mode.call(inspect, f32([[1]]), f64([[1]]))


def test_sot_follows_changing_sizes_and_attributes():
    def function(x, size, shift):
        return ops.muladd(ops.avg_pool1d(x, size, 1), 2, shift)

    static = paddle.jit.to_static(function, full_graph=False)
    for size in 2, 3, 4, 5:
        x = paddle.arange(4 * size, dtype="float32").reshape([2, 1, -1])
        with min_graph_size_guard(0):
            assert static(x, size, size).tolist() == function(x, size, size).tolist()


def test_a_size_of_the_graph_as_an_attribute():
    def function(x, ids):
        return ops.segment_sum(x, ids, x.shape[0] + 1)

    specs = [paddle.static.InputSpec([None, 1]), paddle.static.InputSpec([None], "int64")]
    static = paddle.jit.to_static(function, specs, full_graph=True)
    assert static(paddle.ones([2, 1]), paddle.to_tensor([2, 2])).tolist() == [[0], [0], [2]]


@pytest.mark.parametrize("convert", [in_sot, in_ast])
def test_captured_tensors_and_keywords(convert):
    weight, bias = paddle.create_parameter([2], "float32"), paddle.ones([2])

    def function(x):
        return ops.add_rms_norm(x, ops.silu(bias), weight=weight, eps=0.5).y

    def outcome(call):
        y = call(leaf([[1, 2]]))
        return y.tolist(), paddle.grad(y, weight)[0].tolist()

    assert outcome(convert(function)) == outcome(function)


def test_control_flow():
    def branch(x, weight):
        if x.sum() > 0:
            x = ops.muladd(x, weight, 0.0)
        return x

    def loop(x, steps):
        step = paddle.zeros([], "int64")
        while step < steps:
            x = ops.muladd(x, 2, 1.0)
            step += 1
        return x

    x, weight = leaf([1, 2]), leaf([3, 4])
    in_ast(branch)(x, weight).backward()
    assert (x.grad.tolist(), weight.grad.tolist()) == ([3, 4], [1, 2])
    assert in_ast(loop)(paddle.ones([1]), paddle.to_tensor(3)).item() == 15


def test_a_gradient_penalty():
    cube = own_ops().cube

    def function(x):
        (slope,) = paddle.grad(cube(x), x, create_graph=True)
        return slope + x

    x = leaf([2, 3])
    in_ast(function)(x).backward()
    assert x.grad.tolist() == [13, 19]


def second_derivative(op, x):
    def build(value):
        return paddle.static.gradients(paddle.static.gradients(op(value), value), value)

    return MODES["executor"].execute(build, [x])[0]


def test_derivatives_end_at_grad_order():
    assert_same(second_derivative(own_ops().cube, f32([2, 3])), [12, 18])
    assert_close(second_derivative(own_ops().exp_gradual, f32(1)), np.e)
    with pytest.raises(RuntimeError, match="gelu: a second derivative .* grad_order is 1"):
        second_derivative(ops.gelu, f32([2]))


def test_append_backward():
    def build(x):
        weight = paddle.create_parameter([2], "float32")
        gradients = paddle.static.append_backward(ops.muladd(x, weight, 0.0).sum())
        paddle.static.Executor().run(paddle.static.default_startup_program())
        return [gradient for _, gradient in gradients]

    assert_all_same(MODES["executor"].execute(build, [f32([[1, 2], [3, 4]])]), [[4, 6]])
