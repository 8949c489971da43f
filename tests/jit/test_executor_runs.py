"""Whole graphs: chains, control flow, errors and validation."""

import json
import random
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import TESTS, quick
from support.graphs import Builder

import opsmith
from opsmith import _native, ops

STANDARD = _native.Library("opsmith", None)


def assert_equal(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def normal(shape, dtype=np.float32, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


@pytest.mark.parametrize("seed", quick(range(8), range(80)))
def test_random_chains(seed):
    chance, builder = random.Random(seed), Builder()
    shape = chance.choice([(70_001,), (301, 257), (9001, 5), (3, 20_011), (37, 41, 29), (7, 9)])
    dtype = chance.choice([np.float32, np.float64])
    whole = normal(shape, dtype, seed)
    arrays = [whole, whole.T.copy().T, whole[::-1], normal(shape[-1:], dtype), whole[..., :1]]
    values = [(builder.input(it), it) for it in arrays]
    for _ in range(chance.choice([10, 100])):
        (a, x), (b, y) = chance.choice(values[-3:]), chance.choice(values)
        kind = chance.choice(["add", "subtract", "maximum", "scale", "where", "cast", "flip"])
        if kind == "scale":
            values.append((builder.prim("multiply", a, 0.3), x * 0.3))
        elif kind == "where":
            chosen = builder.prim("where", builder.prim("less", a, b), a, 1.5)
            values.append((chosen, np.where(x < y, x, 1.5)))
        elif kind == "cast":
            half = builder.node("cast", a, dtype="float16")
            values.append(
                (builder.node("cast", half, dtype=x.dtype.name), x.astype("f2").astype(dtype))
            )
        elif kind == "flip":
            values.append((builder.subscript("index", np.s_[::-1], a), x[::-1]))
        else:
            values.append((builder.prim(kind, a, b), getattr(np, kind)(x, y)))
    kept = [values[-1], *chance.sample(values, 3)]
    for found, (_, expected) in zip(builder.run(*(it for it, _ in kept)), kept, strict=True):
        assert_equal(found, expected)


@pytest.mark.parametrize("shape", [(3, 8), (300, 400)])
def test_ops_give_the_bits_of_a_plain_call(shape):
    builder, x, weight = Builder(), normal(shape), normal(shape[1:])
    y = builder.call(ops.muladd, builder.call(ops.silu, x), weight, 2.0)
    y = builder.call(ops.rms_norm, y, weight, 1e-6)
    expected = ops.rms_norm(ops.muladd(ops.silu(x), weight, 2.0), weight, 1e-6)
    assert_equal(builder.run(y, libraries=[STANDARD]), expected)


PEAK = """
import re, numpy as np
from support.graphs import Builder

def peak():
    return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

builder, x = Builder(), np.ones(8_000_000, np.float32)
first = builder.input(x)
terms = [builder.prim("multiply", first, float(k)) for k in range(10)]
while len(terms) > 1:
    terms.append(builder.prim("add", terms.pop(), terms.pop()))
graph, before = builder.graph(*terms), peak()
(y,) = graph.run(x)
print(y[-1], (peak() - before) / x.nbytes)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_chain_makes_no_full_size_temporary():
    command = [sys.executable, "-c", PEAK]
    printed = subprocess.run(command, cwd=TESTS, capture_output=True, text=True, check=True).stdout
    total, arrays = map(float, printed.split())
    assert total == 45
    assert arrays < 1.5


def test_outputs_share_no_memory():
    builder, x = Builder(), normal(100_000)
    first = builder.input(x)
    y = builder.prim("negative", first)
    found = [x, *builder.run(first, y, y, builder.subscript("index", np.s_[1:], y))]
    assert all(it.flags.writeable and it.flags.c_contiguous for it in found)
    assert not any(np.shares_memory(a, b) for k, a in enumerate(found) for b in found[:k])


@pytest.mark.parametrize("length", [4, 100_000])
def test_the_first_node_that_fails_is_reported(length):
    builder, late, early = Builder(), np.ones(length, np.int64), np.ones(length, np.int64)
    late[-1] = early[0] = -1
    powers = builder.prim("int_power", builder.prim("int_power", 2, late, tag=7), early, tag=8)
    builder.node("check", False, outs=0, error="assertion", message="later", tag=9)
    with pytest.raises(ValueError, match="negative") as raised:
        builder.run(powers)
    assert raised.value.node == 7


def test_writes_happen_only_if_the_run_succeeds():
    builder, x = Builder(), np.arange(8.0)
    first, position = builder.input(x[::2]), builder.input(0)
    negated = builder.prim("negative", first)
    graph = builder.graph(builder.subscript("index", position, negated), writes=[(0, negated)])
    with pytest.raises(IndexError, match="index 4 is out of bounds for axis 0 with size 4"):
        graph.run(x[::2], 4)
    assert x.tolist() == list(range(8))
    assert graph.run(x[::2], 1) == (-2,)
    assert x.tolist() == [0, 1, -2, 3, -4, 5, -6, 7]
    with pytest.raises(ValueError, match="read-only"):
        graph.run(np.broadcast_to(1.0, 4), 0)


@pytest.mark.parametrize("steps", [1, 7, 500])
@pytest.mark.parametrize("keeps_old", [False, True])
def test_writes_into_a_large_input(steps, keeps_old):
    builder, x = Builder(), normal((500, 40))
    first, last = builder.input(x), builder.input(0)

    def body(row, y):
        y = builder.subscript("setitem", row, y, builder.subscript("index", np.s_[-1, ::-1], y))
        y = builder.subscript("setitem", (picks, 3), y, row)
        row = builder.number("add", row, 1)
        return [builder.number("lt", row, steps), row, y]

    picks = builder.input(np.array([4, -1, 4]))
    _, y = builder.loop(True, [0, first], body)
    outputs = builder.subscript("index", last, y), y, first if keeps_old else None
    graph, before, expected = builder.graph(*outputs, writes=[(0, y)]), x.copy(), x.copy()
    for row in range(steps):
        expected[row] = expected[-1, ::-1]
        expected[[4, -1, 4], 3] = row

    with pytest.raises(IndexError):
        graph.run(x, 500, builder.examples[2])
    assert_equal(x, before)
    _, new, old = graph.run(*builder.examples)
    assert_equal(np.array([x, new]), np.array([expected, expected]))
    assert not np.shares_memory(new, x)
    assert old is None or np.array_equal(old, before)


def test_an_input_that_overlaps_a_written_one_keeps_its_old_values():
    builder, x = Builder(), np.zeros(10_000)
    y = builder.subscript("setitem", -1, x, 5.0)
    graph = builder.graph(builder.subscript("index", 0, x[::-1]), writes=[(0, y)])
    assert (graph.run(*builder.examples), x[-1]) == ((0,), 5)


@pytest.mark.parametrize("length", [3, 40_000])
@pytest.mark.parametrize("steps", [0, 1, 150])
def test_a_branch_in_a_loop(length, steps):
    builder, x = Builder(), normal(length)
    outer = builder.prim("negative", x)

    def body(count, a, b):
        a = builder.branch(
            builder.number("mod", count, 3),
            lambda: [builder.prim("add", a, outer)],
            lambda: [builder.subscript("setitem", 0, a, count)],
        )
        count = builder.number("add", count, 1)
        return [builder.number("lt", count, steps), count, b, a]

    found = builder.run(*builder.loop(steps > 0, [0, outer, outer], body))
    a, b = -x, -x
    for count in range(steps):
        a, b = b, a + -x if count % 3 else np.r_[np.float32(count), a[1:]]
    assert found[0] == steps
    assert_equal(np.array(found[1:]), np.array([a, b]))


def test_a_condition_must_have_one_element():
    builder = Builder()
    with pytest.raises(ValueError, match="more than one element is ambiguous"):
        builder.run(builder.branch(np.ones(2), lambda: [1], lambda: [2]))


def test_a_signal_stops_an_endless_loop():
    builder = Builder()
    builder.loop(True, [], lambda: [True])
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            builder.run()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


def test_threads_share_a_graph():
    builder = Builder()
    y = builder.prim("add", builder.prim("multiply", np.ones(1), 2.0), 1.0)
    graph = builder.graph(y, builder.reduce("max", y, [0]))

    def work(seed):
        x = normal(10 + seed % 4 * 30_000, np.float64, seed)
        found, largest = graph.run(x)
        return np.array_equal(found, x * 2 + 1) and largest == found.max()

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(60)))


def test_the_number_of_threads_changes_no_bit():
    builder = Builder()
    x = builder.input(normal((701, 600)))
    y = builder.node("matmul", builder.prim("tanh", builder.prim("add", x, x)), normal((600, 45)))
    outputs = y, builder.reduce("sum", x, [0, 1]), builder.node("concatenate", x, x, axis=1)
    results, before = [], opsmith.get_num_threads()
    try:
        for count in (1, 3):
            opsmith.set_num_threads(count)
            results.append([it.tobytes() for it in builder.run(*outputs)])
    finally:
        opsmith.set_num_threads(before)
    assert results[0] == results[1]


def test_ten_thousand_nodes():
    builder = Builder()
    y = builder.input(np.zeros(3))
    for _ in range(10_000):
        y = builder.prim("add", y, 1.0)
    assert builder.run(y).tolist() == [10_000] * 3


def test_nesting_has_a_limit():
    def nested(depth):
        builder = Builder()

        def inside(left):
            return [builder.branch(True, lambda: inside(left - 1), lambda: [0]) if left else 5]

        return builder.run(*inside(depth))

    assert nested(100) == 5
    for refused in (lambda: nested(101), lambda: _native.Graph("[" * 100_000)):
        with pytest.raises(ValueError, match="nest deeper than 100"):
            refused()


def test_inputs_are_checked():
    builder = Builder()
    a = builder.input(np.ones((1, 2)), name="a", shape=["n", 2])
    graph = builder.graph(a, builder.input(np.ones(1), name="b", shape=["n"]))
    for args, error, message in [
        ((np.ones((3, 2)),), TypeError, "takes 2 inputs, but got 1"),
        ((np.ones((3, 2)), np.ones(4)), ValueError, r"b must be float64\[a.shape\[0\]\]"),
        ((np.ones((3, 3)), np.ones(3)), ValueError, r"a must be float64\[any, 2\]"),
        ((np.ones((3, 2), "f4"), np.ones(3)), TypeError, "not float32"),
        ((np.ones((3, 2), ">f8"), np.ones(3)), TypeError, "cannot take"),
        (([1.0], np.ones(3)), TypeError, "is a list"),
    ]:
        assert graph.try_run(*args) is None
        with pytest.raises(error, match=message):
            graph.run(*args)


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ({"op": "eval"}, "unknown variant `eval`"),
        ({"op": "item", "args": [0], "out": [1], "more": 1}, "unknown field `more`"),
        ({"op": "item", "args": [1], "out": [1]}, "reads value 1 where it is not defined"),
        ({"op": "item", "args": [0], "out": [0]}, "defines value 0 twice"),
        ({"op": "matmul", "args": [0], "out": [1]}, "has 1 arguments, where it takes 2"),
        ({"op": "prim", "name": "none", "args": [0], "out": [1]}, "no prim named"),
        ({"op": "transpose", "axes": [0, 0], "args": [0], "out": [1]}, "not a permutation"),
    ],
)
def test_a_malformed_graph_is_refused(node, message):
    graph = {"inputs": [{"id": 0, "number": "int"}], "nodes": [node], "outputs": []}
    with pytest.raises(ValueError, match=message):
        _native.Graph(json.dumps(graph))


def test_nodes_with_senseless_arguments_raise_and_never_panic():
    chance, outcomes = random.Random(0), set()
    tensors = [np.ones(shape, it) for shape in [(), (0,), (3,), (2, 3), (0, 3)] for it in "?lf"]
    things = [*tensors, *tensors, None, "text", True, 0, 1, -1, 3, 2**62, -(2**63), 0.5, np.inf]
    kinds = [("reshape", {}), ("broadcast", {}), ("matmul", {}), ("arange", {}), ("item", {})]
    kinds += [("nonzero", {}), ("size", {"axis": 1}), ("transpose", {"axes": [1, 0]})]
    kinds += [("concatenate", {"axis": 1}), ("cast", {"dtype": "int8"})]
    kinds += [("prim", {"name": it}) for it in ("add", "where", "int_power", "cumsum", "dot")]
    kinds += [("reduce", {"name": it, "axes": [1], "keepdims": True}) for it in ("sum", "argmax")]
    keys = [["at"], ["at", "at"], ["slice"], ["...", "at", "new"]]
    kinds += [(op, {"key": key}) for op in ("index", "setitem") for key in keys]
    for _ in range(quick([6000], [60_000])[0]):
        builder, (op, attrs) = Builder(), chance.choice(kinds)
        args = chance.choices(things, k=chance.choice([1, 1, 2, 2, 3, 3, 4, 5]))
        try:
            builder.run(builder.node(op, *args, **attrs))
            outcomes.add(None)
        except (TypeError, ValueError, IndexError, ArithmeticError, MemoryError) as error:
            outcomes.add(type(error))
    assert outcomes >= {None, TypeError, ValueError, IndexError}
