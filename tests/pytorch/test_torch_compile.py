"""`torch.compile` and `torch.export`."""

import numpy as np
import pytest
import torch
from support import quick
from support.cases import CASES
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.utils import run_and_get_code
from torch.export import Dim, export
from torch.func import grad, vmap
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint
from torch_support import (
    Module,
    assert_like,
    case_arguments,
    compiled,
    own,
    randn,
    saved_and_loaded,
)

from opsmith import ops

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "error:Dynamo")

FEW = ["muladd/outer", "layer_norm/no-bias", "gelu/tanh", "silu_and_mul", "segment_sum"]


@pytest.mark.parametrize("name", quick(FEW, CASES))
def test_each_case_in_one_graph(name):
    op = CASES[name].op
    function = compiled(op)
    for b, n in [(3, 7), (6, 9)]:
        assert_like(function, op, *case_arguments(name, b, n))


def model(x, weight):
    """It has named tuples, numbers, lists, sizes as attributes, and integer results."""
    y, total = ops.add_rms_norm(x, x.cos(), weight=weight, eps=1)
    moments = own_ops.moments(ops.muladd(y, 0.1, 2), [0.5])
    options = own_ops.options(total, None, x.shape[0], floor=-0.5, shift=x.shape[1])
    odd = own_ops.größe(1.5, x.float(), 2.0)
    return (
        moments.y + moments.total + moments.shares,
        moments.positive,
        options,
        odd.résultat,
        odd._count,
    )


@pytest.fixture(autouse=True, scope="module")
def load_own_ops():
    global own_ops
    own_ops = own()


@pytest.mark.parametrize("backend", quick(["aot_eager"], ["aot_eager", "inductor"]))
def test_each_kind_of_argument_and_result(backend):
    counter = CompileCounterWithBackend(backend)
    function = compiled(model, counter)
    for b, n in [(5, 7), (6, 9)]:
        assert_like(function, model, randn(b, n, grad=True), randn(n, grad=True))
    assert counter.frame_count == 1


def test_a_named_tuple_comes_out_with_its_type():
    x = randn(2, 3)
    assert type(compiled(lambda x: ops.add_rms_norm(x, x, x[0]))(x)) is ops.AddRmsNormResult


def test_new_sizes_compile_nothing():
    counter = CompileCounterWithBackend("aot_eager")
    function = compiled(lambda x: ops.avg_pool1d(x, 4, 3), counter)
    for n in range(8, 21):
        assert_like(function, lambda x: torch.avg_pool1d(x, 4, 3), randn(2, n, grad=True))
    assert counter.frame_count == 1


def test_inductor_keeps_the_strides_of_eager_mode():
    x, weight = randn(5, 4, grad=True), randn(5, grad=True)
    function = compiled(ops.rms_norm, "inductor")
    assert function(x.T, weight).stride() == ops.rms_norm(x.T, weight).stride() == (5, 1)
    assert_like(function, ops.rms_norm, x.T, weight)


def test_inductor_writes_in_place_with_no_copy():
    x, table, weight = randn(4, 5), randn(3, 4, 5), randn(5)
    expected = ops.add_rms_norm(x, table[1], weight)
    # The second destination is a view, at an offset that is a product of symbols.
    function = compiled(lambda x, table: ops.add_rms_norm_(x, table[1], weight).y, "inductor")
    y, (code,) = run_and_get_code(function, x, table)
    assert_close((x, table[1], table[::2]), (*expected, randn(3, 4, 5)[::2]))
    assert y is x
    assert "empty_strided_cpu(" not in code and "copy_(" not in code


@pytest.mark.parametrize("backend", quick(["aot_eager"], ["aot_eager", "inductor"]))
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_in_place_on_views_and_inputs(backend, needs_gradient):
    def function(step, state):
        buffer = step.sin()
        old = own_ops.update_(step[0], buffer[1:]).old
        own_ops.update_(2.0, state)
        return old, buffer * state

    def on_a_copy(function):
        return lambda step: (*function(step, state := randn(4)), state)

    step = randn(3, 4, grad=needs_gradient)
    assert_like(on_a_copy(compiled(function, backend)), on_a_copy(function), step)


def test_a_compiled_write_to_a_saved_tensor_is_noticed():
    state = randn(3)
    loss = (state * randn(3, grad=True)).sum()
    compiled(lambda state: own_ops.update_(1.0, state).old)(state)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()


def test_transforms_and_checkpoints_inside_the_graph():
    def function(x, weight):
        per_sample = vmap(grad(lambda w, x: ops.rms_norm(x, w).sin().sum()), (None, 0))
        gradients = per_sample(weight.detach(), x.detach())
        return gradients, checkpoint(ops.rms_norm, x, weight, use_reentrant=False)

    assert_like(compiled(function), function, randn(5, 3, grad=True), randn(3, grad=True))


def test_forward_mode_inside_the_graph():
    x = randn(3)
    tangent = compiled(lambda x: torch.func.jvp(ops.silu, (x,), (x,))[1])(x)
    assert_close(tangent, torch.func.jvp(torch.nn.functional.silu, (x,), (x,))[1])


def test_errors_name_the_op():
    with pytest.raises(RuntimeError, match="rms_norm: weight has 4 elements on axis 0, but n is 3"):
        compiled(ops.rms_norm)(randn(2, 3), randn(4))
    with pytest.raises(IndexError, match="cross_entropy: index 9 is out of range"):
        compiled(ops.cross_entropy)(randn(2, 3), torch.tensor([0, 9]))
    with pytest.raises(ValueError, match="gelu: approximate must be"):
        torch.compile(lambda x: ops.gelu(x, "fast"), backend="eager")(randn(3))


def test_numpy_arrays_stay_outside_the_graph():
    x = np.ones(3)
    assert_close(torch.compile(lambda x: ops.silu(x + 1), backend="eager")(x), ops.silu(x + 1))


def test_an_op_that_is_not_unified_breaks_the_graph():
    def function(x):
        y = own_ops.noisy(x.sin()).cos()
        y.sum().backward(retain_graph=True)
        return y

    x, counter = randn(3, grad=True, dtype=torch.float32), CompileCounterWithBackend("eager")
    torch.compiler.reset()
    assert_like(torch.compile(function, backend=counter), function, x)
    assert counter.graphs and not any("noisy" in str(graph.graph) for graph in counter.graphs)
    for refuse in (compiled(own_ops.noisy), lambda x: export(Module(own_ops.noisy), (x,))):
        with pytest.raises(RuntimeError, match="noisy: its spec says unified: false"):
            refuse(x)


@pytest.mark.parametrize("strict", [False, True])
def test_export_with_dynamic_shapes(strict):
    b, n = Dim("b"), Dim("n")
    program = export(
        Module(model),
        (randn(5, 7), randn(7)),
        dynamic_shapes=[({0: b, 1: n}, {0: n})],
        strict=strict,
    )
    assert torch.ops.opsmith.add_rms_norm.default in [node.target for node in program.graph.nodes]
    loaded = saved_and_loaded(program)
    for shape in [(1, 4), (6, 3)]:
        assert_like(loaded, model, randn(*shape, grad=True), randn(shape[1], grad=True))


@pytest.mark.parametrize("decompose", [False, True])
def test_export_in_place(decompose):
    program = export(Module(own_ops.update_), (randn(3), randn(2, 3)))
    loaded = saved_and_loaded(program.run_decompositions() if decompose else program)
    state = randn(2, 3)
    assert_close(loaded(randn(3), state).old, randn(2, 3))
    assert_close(state, randn(2, 3) ** 2 + randn(3))
