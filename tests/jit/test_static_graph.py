"""Graphs built by hand."""

import numpy as np
import pytest
from support.against_numpy import assert_same, check, sample

from opsmith import ops, static
from opsmith.jit import TraceError


def test_a_graph_runs_on_any_batch():
    weight = sample((8, 3))
    with static.Graph() as graph:
        x = graph.input("x", [None, 8], "float32")
        bias = graph.input("bias", [3])
        graph.output(np.tanh(x @ weight + bias).sum(axis=1), x.shape[0])
    for batch in 0, 1, 5:
        x, bias = sample((batch, 8)), sample(3)
        for total, length in graph.run(x, bias), graph(bias=bias, x=x):
            assert_same(total, np.tanh(x @ weight + bias).sum(axis=1))
            assert_same(length, batch)


def test_captured_arrays_are_copied_when_they_are_used():
    graph, weight = static.Graph(), np.ones(2, "float32")
    x = graph.input("x", [2])
    y = x * weight + weight
    weight[:] = 3
    graph.output(y * weight)
    weight[:] = 0
    assert graph.run(sample(2)).tolist() == ((sample(2) + 1) * 3).tolist()


def test_a_refused_output_adds_none_of_the_others():
    graph = static.Graph()
    x = graph.input("x", [2])
    with pytest.raises(TraceError, match="no values of type str"):
        graph.output(x + 1, "text")
    graph.output(x * 2)
    assert_same(graph.run(sample(2)), sample(2) * 2)


def test_a_constant_is_indexed_by_an_input():
    graph, table = static.Graph(), sample((5, 2))
    graph.output(graph.constant(table)[graph.input("ids", [None], "int64")])
    assert_same(graph.run(np.array([4, 0])), table[[4, 0]])
    with pytest.raises(IndexError, match="out of bounds"):
        graph.run(np.array([5]))


@pytest.mark.parametrize(
    "statement", ["x[0] = 1", "x[x > 0] = 1", "x[0][0] = 1", "x += 1", "np.exp(x, out=x)"]
)
def test_a_write_points_to_setitem(statement):
    x = static.Graph().input("x", [None, 2])
    with pytest.raises(TypeError, match=r"opsmith\.static\.setitem"):
        exec(statement, {"x": x, "np": np})


@pytest.mark.parametrize(
    "index", ["0", "(1, -1)", "slice(1, None)", "(..., 0)", "x > 0", "[0, 2]", "x[:, 0].argmax()"]
)
def test_setitem_gives_a_new_tensor(index):
    def function(x):
        return static.setitem(x, eval(index), 7), x

    x, graph = sample((3, 2)), static.Graph()
    expected = x.copy()
    expected[eval(index)] = 7
    graph.output(*function(graph.input("x", [None, 2])))
    for changed, original in function(x), graph.run(x):
        assert_same(changed, expected)
        assert_same(original, sample((3, 2)))
    check(function, x)


def test_setitem_puts_a_tensor_into_a_plain_array():
    graph, zeros = static.Graph(), np.zeros(3)
    graph.output(static.setitem(zeros, slice(1, None), graph.input("x", [2])))
    assert graph.run(np.ones(2, "float32")).tolist() == [0, 1, 1]
    assert not zeros.any()


def test_each_read_of_a_size_is_one_symbol():
    graph = static.Graph()
    x, y = graph.input("x", ["n", 8]), graph.input("y", ["n"])
    assert x.shape[0] is x.shape[0]
    assert (x.shape[0] == x.shape[0]) is True
    assert (x + y[:, None]).shape == x.shape
    assert np.concatenate([x, x]).reshape(-1, 4).shape == (4 * y.shape[0], 4)
    assert x[1:].shape == x[:-1].shape
    assert (x.T @ x).shape == (8, 8)
    with pytest.raises(TraceError, match="only at run time"):
        len(x)


def test_shape_rules_of_ops_carry_symbols():
    graph = static.Graph()
    x = graph.input("x", ["batch", "n"])
    batch, n = x.shape
    gated = ops.silu_and_mul(np.concatenate([x, x], 1))
    pooled = ops.avg_pool1d(ops.rms_norm(gated, x[0]), 2, stride=2)
    assert gated.shape == (batch, n)
    assert pooled.shape == (batch, (n - 2) // 2 + 1)
    graph.output(pooled, pooled.shape[1])
    for shape in (2, 6), (1, 9):
        x = sample(shape)
        gated = ops.silu_and_mul(np.concatenate([x, x], 1))
        expected = ops.avg_pool1d(ops.rms_norm(gated, x[0]), 2, stride=2)
        found, length = graph.run(x)
        assert_same(found, expected)
        assert length == expected.shape[1]
    with pytest.raises(ValueError, match="avg_pool1d"):
        graph.run(sample((2, 1)))


@pytest.mark.parametrize(
    "expression",
    [
        "ops.muladd(x, x[0], 2), ops.muladd(x[0, 0], 0.5, 1), ops.gelu(x, 'tanh')",
        "ops.muladd(x, [1, 2, 3, 4], x.shape[0]), ops.cross_entropy(x, [0, 1, 3])",
        "ops.muladd(x.astype('float16'), x, 0.1), ops.silu(x.T).reshape(-1)",
        "ops.layer_norm(x, x[0]), ops.layer_norm(x, x[0], x[1], eps=np.float32(0.5))",
        "ops.rms_norm(x, x[0], abs(x).max()), ops.avg_pool1d(x, x.shape[0])",
        "ops.segment_sum(x, x.argmax(1), x.argmax(1).max() + 1)",
        "ops.softmax(x[x > 0]), ops.muladd(x[x > 0], x[x > 0], 1)",
        "ops.quantize_rows(x)[0], ops.quantize_rows(x[0])[1]",
        "ops.add_rms_norm_(x[:2], x[1:] * 2, x[0])[0]",
        "ops.rms_norm(x, x[:, 0])",
        "ops.cross_entropy(x, x.argmax(1) + 4)",
        "ops.softmax(x > 0)",
        "ops.gelu(x, 'other')",
        "ops.rms_norm(x, x[0], 'small')",
    ],
)
def test_ops_act_as_on_arrays(expression):
    function = eval(f"lambda x: ({expression})")
    check(function, sample((3, 4)), sizes=["fixed", "dynamic", "exact"])


def test_bad_use_is_explained():
    graph = static.Graph()
    x, _ = graph.input("x", ["n", 2]), graph.input("y", ["n"])
    with pytest.raises(ValueError, match="already has an input named 'x'"):
        graph.input("x", [1])
    with pytest.raises(TypeError, match="no dtype complex64"):
        graph.input("z", [1], "complex64")
    with pytest.raises(ValueError, match="no outputs"):
        graph.run(sample((1, 2)), sample(1))
    with pytest.raises(TraceError, match="another graph"):
        x + static.Graph().input("x", [2])
    with pytest.raises(TraceError, match=r"(?s)test_static_graph.py.*branch on data"):
        bool(x.sum() > 0)
    graph.output(x)
    with pytest.raises(TypeError, match=r"inputs are \['x', 'y'\]"):
        graph.run(sample((1, 2)))
    with pytest.raises(TypeError, match="is float64"):
        graph.run(sample((1, 2), "float64"), sample(1))
    with pytest.raises(ValueError, match=r"has shape \(1, 3\)"):
        graph.run(sample((1, 3)), sample(1))
    with pytest.raises(ValueError, match=r"\by\b"):
        graph.run(sample((1, 2)), sample(2))


def test_a_graph_prints_its_nodes():
    graph = static.Graph()
    graph.output(np.exp(graph.input("x", ["n", 2])).sum(1))
    assert str(graph).splitlines() == [
        "graph(%0: float32[n, 2]):",
        "  %1: float32[n, 2] = exp(%0)",
        "  %2: float32[n] = sum(%1, axes=(1,), keepdims=False)",
        "  return %2",
    ]


@pytest.mark.parametrize("step", ["x + 1", "x[1:]", "x.T", "np.concatenate([x[1:], x[:1]])"])
def test_a_long_graph_needs_no_recursion(step):
    def function(x):
        code = compile(step, "step", "eval")
        for _ in range(1200):
            x = eval(code, {"x": x, "np": np})
        return x, x.shape[0]

    check(function, sample(1300), sizes=["dynamic"])
