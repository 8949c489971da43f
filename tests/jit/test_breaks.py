"""The default mode tolerates graph breaks, and `check_no_breakgraph` reports them."""

import copy
import json
import math
import pickle
import statistics
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import ml_dtypes
import numpy as np
import pytest
from support.both_ways import agree, assert_same, marked_line

from opsmith import jit
from opsmith.jit import BreakGraphError, check_no_breakgraph, to_static

X = np.array([[3.0, -1.0, 2.0], [0.5, 4.0, -2.5]])
TABLE = np.arange(10.0)


class Offset:
    __array_ufunc__ = None

    def __radd__(self, other):
        return np.asarray(other) + 5


def sorts_in_place(y):
    y.sort(axis=1)
    return y


def sets_an_attribute(y):
    y.flat = [1, 2]
    return y


BREAKS = {
    "branch": lambda y: y if y.sum() > 0 else -y,
    "item": lambda y: y.max().item(),
    "float": lambda y: float(y[0, 0]),
    "math": lambda y: math.sqrt(abs(y).sum()) + math.floor(y[0, 1]),
    "builtins": lambda y: max(y[0, 0], y[1, 0]) + round(y[1, 2], 1),
    "range": lambda y: sum(range((y > 0).sum())),
    "tolist": lambda y: np.array(json.loads(json.dumps(y.tolist()))),
    "format": lambda y: len(f"{y.mean():.2f} {y} {y!r}"),
    "hash": lambda y: {y[0, 0]: 1}[y[0, 0]],
    "contains": lambda y: 6.0 in y,
    "asarray": lambda y: np.asarray(y),
    "list of scalars": lambda y: np.array([y.min(), y.max()]),
    "function": lambda y: np.median(y, axis=0),
    "named results": lambda y: np.linalg.svd(y).S,
    "ufunc": lambda y: np.nextafter(y, 0),
    "ufunc method": lambda y: np.subtract.reduceat(y[0], [0, 2]),
    "method": sorts_in_place,
    "attribute": lambda y: y.flat[4] + y.strides[0],
    "set attribute": sets_an_attribute,
    "dtype": lambda y: abs(y * 1j),
    "other container": lambda y: np.stack(deque([y, y])),
    "other operand": lambda y: y + Offset(),
    "subclass": lambda y: (y + np.ma.masked_less(X, 0)).filled(0),
    "take from a plain array": lambda y: TABLE.take((y > 0).sum(axis=1)),
    "index of a list": lambda y: [1, 2, 3][y[0].argmax()],
    "pickle": lambda y: pickle.loads(pickle.dumps(y)),
    "dlpack": lambda y: np.from_dlpack(y),
}


@pytest.mark.parametrize("name", BREAKS)
def test_a_break_keeps_the_result_right(name):
    def function(x):
        y = x * 2
        return BREAKS[name](y) + 1, y - x

    traced = agree(function, X, -X, static=to_static)
    count = traced.trace_count
    traced(X)
    assert traced.trace_count == count
    with pytest.raises(BreakGraphError, match=r"test_breaks.py:\d+.*graph break"):
        check_no_breakgraph(traced)(X)


def test_print_shows_the_values_in_order(capsys):
    def function(x):
        for _ in range(2):
            x = x + 1
            print("x is", x, [x.sum()])
        return x

    function(X)
    expected = capsys.readouterr().out
    to_static(function)(X)
    assert capsys.readouterr().out == expected


def test_each_stretch_between_breaks_is_a_graph():
    @to_static
    def function(x):
        if (x * 2).sum() > 0:
            return np.exp(x)
        return x - 1

    counts = [(function(x), function.trace_count)[1] for x in (X, X + 1, -X, X, -X)]
    assert counts == [2, 2, 3, 3, 3]


def branches(x):
    y = x * 2
    if y.sum() > 0:  # here
        return y
    return -y


def under_a_block(x):
    with check_no_breakgraph():
        return to_static(branches)(x)


def calls_it(x):
    return branches(x + 1)


def swallows_it(x):
    with suppress(Exception):
        branches(x)
    return x


@pytest.mark.parametrize(
    "strict",
    [
        check_no_breakgraph(to_static(branches)),
        to_static(check_no_breakgraph(branches)),
        check_no_breakgraph()(lambda x: to_static(branches)(x)),
        under_a_block,
        check_no_breakgraph(to_static(calls_it)),
        check_no_breakgraph(to_static(swallows_it)),
    ],
)
def test_the_error_names_the_line(strict):
    for _ in range(2):
        with pytest.raises(BreakGraphError, match="a branch on data") as caught:
            strict(X)
        assert f"{__file__}:{marked_line(branches)}" in str(caught.value)
        assert "if y.sum() > 0:" in str(caught.value)
    assert_same(to_static(branches)(X), X * 2)


def test_a_break_inside_pythons_own_library_names_the_callers_line():
    def function(x):
        return statistics.fmean(x[0] * 2)  # here

    found = jit.explain(to_static(function), X)
    assert {it.line for it in found.breaks} == {(__file__, marked_line(function))}


def test_an_argument_of_fp8_is_named_as_the_cause():
    def function(x):
        return x.astype(np.float32) + 1

    x, reason = X.astype(ml_dtypes.float8_e4m3fn), "a graph has no dtype float8_e4m3fn"
    assert [it.reason for it in jit.explain(to_static(function), x).breaks] == [reason]
    with pytest.raises(jit.TraceError, match=reason):
        to_static(function, full_graph=True)(x)


def test_it_passes_for_the_function_that_it_checks():
    class Model:
        @check_no_breakgraph
        @to_static
        def forward(self, x):
            """Doubles."""
            return x * 2

    model = Model()
    assert_same(model.forward(X), X * 2)
    assert (model.forward.trace_count, model.forward.__doc__) == (1, "Doubles.")
    assert_same(check_no_breakgraph(branches)(X), X * 2)
    with pytest.raises(TypeError, match="takes a function"):
        check_no_breakgraph(X)


def test_what_needs_no_value_is_no_break():
    def function(x):
        y = copy.deepcopy(x * 2)
        assert isinstance(y, np.ndarray) and isinstance(y.sum(), np.float64)
        assert np.isscalar(y[0, 0]) and not hasattr(y, "detach")
        rows = [row * len(y) for row in y]
        return np.stack(rows), y.shape, y.dtype, y.ndim, y.size, y.nbytes, np.shape(y), np.ndim(x)

    with check_no_breakgraph():
        agree(function, X, static=to_static)


def test_errors_come_where_the_plain_call_has_them():
    def function(x, index, log):
        y = x + 1
        log.append("before")
        try:
            y = y[index]
        except IndexError as error:
            log.append(str(error))
        try:
            y @ y
        except ValueError as error:
            log.append(str(error))
        return y

    with check_no_breakgraph():
        agree(function, (X, np.array([1]), []), (X, np.array([2]), []), static=to_static)


def test_errstate_is_honoured():
    @to_static
    def function(x, action):
        with np.errstate(divide=action):
            return (x + 1) / 0

    with check_no_breakgraph():
        assert np.isinf(function(X + 9, "ignore")).all()
    with pytest.raises(FloatingPointError):
        function(X + 9, "raise")


@pytest.mark.filterwarnings("ignore:you are shuffling")
def test_shuffle_keeps_every_row():
    def function(x):
        y = np.concatenate([x, x * 2, x * 3])
        np.random.default_rng(0).shuffle(y)
        return y

    assert_same(to_static(function)(X), function(X))


def test_code_that_wants_exactly_an_array_says_what_to_do():
    with pytest.raises(TypeError, match=r"np\.asarray\(\) of it"):
        to_static(lambda x: memoryview(x + 1))(X)


def test_other_threads_may_use_the_values():
    def function(x):
        y = x * 2
        with ThreadPoolExecutor(3) as pool:
            parts = [pool.submit(lambda k=k: np.exp(y + k)) for k in range(6)]
            own = [y - k for k in range(50)]
        return sum(part.result() for part in parts) + sum(own)

    agree(function, *[X] * 5, static=to_static)
    with pytest.raises(BreakGraphError, match="another thread"):
        check_no_breakgraph(to_static(function))(X)


def test_explain_has_the_graphs_and_breaks():
    found = jit.explain(to_static(branches), -X)
    names = [[node.name for node in graph.nodes] for graph in found.graphs]
    assert [it[0] for it in names] == ["multiply", "negative"]
    assert [it.line.number for it in found.breaks] == [marked_line(branches)]


def test_a_captured_table_takes_index_arrays_and_masks(unbroken):
    def function(ids, x):
        return TABLE[ids] * 2, TABLE[x.argmax(axis=1)] + 1, X[x > 0], X[ids % 2, 1:]

    agree(function, (np.array([3, 9]), X), (np.array([0, 4]), -X), static=unbroken)
