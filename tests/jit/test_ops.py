"""Generated ops under `to_static`, in both modes."""

import numpy as np
import pytest
from support import bfloat16, load_text, quick
from support.both_ways import agree, assert_same, marked_line
from support.frameworks import by_name
from support.kernels import kernels

import opsmith
from opsmith import jit, ops

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.standard_normal((2, 5, 6))
WEIGHT = RANDOM.standard_normal(6)
IDS = np.array([0, 2, 2, 1, 0])

CALLS = {
    "silu_and_mul": lambda x: ops.silu_and_mul(x),
    "rope": lambda x: ops.rope(x, np.cos(x[:, :3]), np.sin(x[:, :3])),
    "cross_entropy": lambda x: ops.cross_entropy(x, IDS, ignore_index=1),
    "avg_pool1d": lambda x: ops.avg_pool1d(x, 3, stride=2),
    "box_iou": lambda x: ops.box_iou(x[:, :4], x[:2, 2:]),
    "segment_sum": lambda x: ops.segment_sum(x, IDS, 3),
    "linear_scan": lambda x: ops.linear_scan(x, x.T.T),
    "dtw": lambda x: ops.dtw(x * x),
    "muladd": lambda x: ops.muladd(x, 2, 0.5),
    "swiglu": lambda x: ops.swiglu(WEIGHT, up=x),
    "gelu": lambda x: ops.gelu(x, approximate="tanh") + ops.gelu(x),
    "rms_norm": lambda x: ops.rms_norm(x, WEIGHT, eps=0.1),
    "add_rms_norm": lambda x: ops.add_rms_norm(x, x + 1, WEIGHT),
    "layer_norm": lambda x: ops.layer_norm(x, WEIGHT) - ops.layer_norm(x, x[0], x[1]),
    "quantize_rows": lambda x: ops.quantize_rows(x.astype(np.float32)),
}


@pytest.mark.parametrize("name", CALLS)
def test_an_op_is_one_node(unbroken, name):
    def function(x):
        return CALLS[name](x + 1)

    traced = agree(function, X, Y, static=unbroken)
    assert traced.trace_count == 1
    (graph,) = jit.explain(traced, X).graphs
    assert name in [node.name for node in graph.nodes]


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
def test_dtypes_are_those_of_the_plain_call(unbroken, dtype):
    def function(x, weight):
        return ops.softmax(ops.rms_norm(x, weight))

    args = X.astype(dtype), WEIGHT.astype(np.float32)
    np.testing.assert_array_equal(unbroken(function)(*args), function(*args), strict=True)


def test_several_results_keep_their_names(unbroken):
    function = CALLS["quantize_rows"]
    found, expected = unbroken(function)(X), function(X)
    assert type(found) is type(expected)
    assert_same(found, expected)


def test_an_attribute_may_come_from_the_data_or_a_size(unbroken):
    def function(x):
        return ops.muladd(x, x, x.mean()), ops.avg_pool1d(x, x.shape[0] - 1)

    agree(function, X, Y[:3], Y[:4], static=unbroken)


def test_in_place(unbroken):
    def function(x, residual):
        before = x * 1
        ops.add_rms_norm_(x, residual, WEIGHT)
        own, other = x * 2, residual * 2
        results = ops.add_rms_norm_(own[1:], other[1:], WEIGHT)
        return before, own, other, results

    agree(function, (X, Y), (Y, X), static=unbroken)


@pytest.mark.parametrize(
    "function, error",
    [
        (lambda x: ops.rms_norm(x + 1, WEIGHT[:5]), ValueError),
        (lambda x: ops.silu(x > 0), TypeError),
        (lambda x: ops.gelu(x, "other"), ValueError),
        (lambda x: ops.cross_entropy(x, x.argmax(axis=1) + 6), IndexError),
    ],
)
def test_errors_are_the_plain_ones(unbroken, function, error):
    with pytest.raises(error) as expected:
        function(X)
    with pytest.raises(error) as found:
        unbroken(function)(X)
    assert str(found.value) == str(expected.value)


OPTIONAL_RETURNS = """
- op: both
  dtypes: {T: [float32]}
  args: {x: "T[...]", with_sum: bool, with_product: bool}
  returns:
    total: T[...] if with_sum else None
    product: T[...] if with_product else None
  formula: |
    total = x + 2
    product = x * 2
"""


def test_an_absent_return_amid_large_elementwise_steps(unbroken):
    both, x = load_text("optional_returns", OPTIONAL_RETURNS).both, np.ones(100_000, np.float32)
    calls = [(x, True, False), (x, False, True), (x, True, True)]
    agree(lambda x, *wanted: both(x + 1, *wanted), *calls, static=unbroken)


def test_a_hand_written_kernel_that_finds_a_size(unbroken):
    library = kernels()

    def function(x):
        values, places = library.above(x[0] - 0.5, -1.0)
        return ops.silu(values) + places

    assert agree(function, X, Y, static=unbroken).trace_count == 1


def test_an_op_that_is_not_unified_runs_on_each_call():
    library = kernels()

    def function(x):
        library.ticket(x * 2)  # here
        return library.ticket(x) + 1

    traced, x = jit.to_static(function), np.zeros(1)
    first = traced(x)
    assert traced(x) == first + 2
    message = f":{marked_line(function)}.*ticket has `unified: false`"
    with pytest.raises(jit.BreakGraphError, match=message):
        jit.check_no_breakgraph(traced)(x)
    with pytest.raises(jit.TraceError, match=message):
        jit.to_static(function, full_graph=True)(x)
    assert traced(x) == first + 4


def test_vjp_breaks_the_graph():
    def function(x):
        y, pullback = opsmith.vjp(ops.rms_norm, x * 2, WEIGHT)
        return y, pullback(x + 1)

    agree(function, X, static=jit.to_static)


@pytest.mark.parametrize("name", quick(["torch"], ["torch", "jax", "paddle"]))
def test_another_frameworks_tensors_keep_their_gradients(static, name):
    def function(x):
        return ops.silu(x * 2) + x

    traced, framework, x = static(function), by_name(name), X.astype(np.float32)
    assert_same(*(framework.gradients(it, x) for it in (traced, function)))
    assert traced.trace_count == 0
