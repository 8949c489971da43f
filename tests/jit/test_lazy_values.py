"""Lazy values stay right: beside plain code, in the caller's containers, and after the call."""

import copy
import tracemalloc
import weakref
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest
from support.both_ways import agree, assert_same

from opsmith import jit
from opsmith.jit import to_static
from opsmith.jit._lazy import plans
from opsmith.jit._recorder import Recorder

X = np.array([1.0, -2.0, 3.0])
SIZES = [3, 20_000]
LATEST = None


@pytest.mark.parametrize("size", SIZES)
def test_plain_code_writes_to_a_captured_array(size):
    def function(x):
        buffer, results = np.zeros(size), []
        for step in range(3):
            buffer[-1] = step
            results.append(x * buffer + buffer[::-1])
            buffer += 1
        return results

    with jit.check_no_breakgraph():
        agree(function, np.ones(size), np.arange(size), static=to_static)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("view", [lambda it: it, lambda it: it[1:]])
def test_plain_code_writes_to_an_argument(size, view):
    class Model:
        def __init__(self):
            self.state = {"history": [np.ones(size)]}

        def step(self, x):
            y, part = x * 2, x[1:]
            self.clear()
            return y, part + 1

        def clear(self):
            self.state["history"][0][-1] = 0

    ours, theirs = Model(), Model()
    found = to_static(ours.step)(view(ours.state["history"][0]))
    assert_same(found, theirs.step(view(theirs.state["history"][0])))


@pytest.mark.parametrize("size", SIZES)
def test_plain_code_writes_to_what_it_got_at_a_break(size):
    def function(x):
        y = x + 1
        plain = np.asarray(y)
        z = y * 2
        plain[0] = 100
        return y + z

    agree(function, np.ones(size), static=to_static)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("kind", [np.uint64, np.recarray])
def test_plain_code_writes_to_a_view_that_no_graph_holds(size, kind):
    def function(x):
        plain = x.view(kind)
        y = x * 2
        plain[0] = 0
        return y

    agree(function, np.ones(size), static=to_static)


def test_what_escapes_becomes_a_plain_array():
    class Slots:
        __slots__ = ("value",)

    class Model:
        def forward(self, x, log):
            global LATEST
            nonlocal total
            y = x * 2
            self.hidden, self.pair, LATEST, total = y, (y + 1, [y.sum()]), y[1:], y.max()
            slots.value = Model.shared = y - 1
            log.append({"y": y})
            recent.append(x)
            return SimpleNamespace(y=y)

    model, log, slots, recent, total = Model(), [], Slots(), deque(), None
    result = to_static(model.forward)(X, log)
    y = X * 2
    escaped = model.hidden, model.pair, LATEST, total, slots.value, Model.shared, log
    assert_same(escaped, (y, (y + 1, [y.sum()]), y[1:], y.max(), y - 1, y - 1, [{"y": y}]))
    assert result.y is model.hidden is log[0]["y"]
    assert recent[0] is X
    assert np.shares_memory(LATEST, model.hidden)


def test_what_escapes_out_of_sight_still_acts_as_an_array():
    def function(x):
        y = x * 2
        return (y + step for step in range(2)), iter([y]), iter([y.sum()])

    later, (y,), (total,) = to_static(function)(X)
    assert_same(list(later), [X * 2, X * 2 + 1])
    assert isinstance(y, np.ndarray) and isinstance(total, np.float64)
    with jit.check_no_breakgraph():
        y += 1
        assert (str(y), float(total)) == (str(X * 2 + 1), 4)
        assert_same(to_static(lambda x: y * x + total)(X), (X * 2 + 1) * X + 4)
        for full_graph in (False, True):
            assert_same(to_static(lambda x: x * 2, full_graph=full_graph)(y), X * 4 + 2)


def test_state_is_carried_from_call_to_call():
    class Average:
        mean = np.zeros(3)

        def update(self, x):
            self.mean = 0.9 * self.mean + 0.1 * x
            return x - self.mean

    ours, theirs = Average(), Average()
    update = jit.check_no_breakgraph(to_static(ours.update))
    for step in range(5):
        assert_same((update(X + step), ours.mean), (theirs.update(X + step), theirs.mean))
    assert update.trace_count == 1


def test_what_escapes_before_an_error_has_its_values():
    kept = []

    @to_static
    def function(x):
        kept.append(x + 1)
        return x[x.argmax() + np.array([5])]

    with pytest.raises(IndexError):
        function(X)
    assert_same(kept, [X + 1])


def test_the_callers_containers_keep_their_identity():
    @dataclass
    class State:
        value: object
        steps: int = 0

    kept = SimpleNamespace()

    def function(items, named, state):
        items.append(items.pop(0) * 2)
        named["new"] = named.pop("inner")[0] + 1
        state.value, state.steps = state.value - 1, state.steps + 1
        kept.items = items
        return named, [state]

    arguments = [X, X + 1], {"inner": [X], "same": X}, State(X)
    expected = copy.deepcopy(arguments)
    function(*expected)
    named, (state,) = to_static(function)(*arguments)
    assert_same(arguments, expected)
    assert kept.items is arguments[0] and named is arguments[1] and state is arguments[2]
    assert named["same"] is X


def test_a_container_that_is_also_captured():
    shared = [X]

    def function(items):
        items.append(items[0] * 2)
        shared[0] = shared[-1] + 1
        return items[0] * len(shared)

    assert_same(to_static(function)(shared), (X * 2 + 1) * 2)
    assert_same(shared, [X * 2 + 1, X * 2])


def test_one_array_given_twice_is_one_object():
    traced = to_static(lambda a, b: a is b)
    assert traced(X, X) and traced(X, b=X) and not traced(X, X.copy())


def test_a_large_chain_is_one_stage():
    def chain(x, y):
        a = np.tanh(x * 2 + y) - x
        return np.sqrt(a * a + 1) / 3 - y * 0.5

    x, y = np.random.default_rng(0).random((2, 500_000))
    traced = agree(chain, (x, y), static=to_static)
    report = jit._lazy.watch(chain, (x, y), {})
    assert [len(graph.outputs) for graph in report.graphs] == [1]
    assert not report.pauses
    tracemalloc.start()
    try:
        traced(x, y)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 1.5 * x.nbytes


def test_a_long_loop():
    def function(x):
        for _ in range(2500):
            x = x * 0.999 + 0.25
        return x

    assert agree(function, X, X + 1, static=to_static).trace_count == 1


def test_the_cache_is_bounded(monkeypatch):
    def function(x, count):
        for _ in range(count):
            x = x + 1
        return x

    monkeypatch.setattr(plans, "_MOST_PLANS", 4)
    traced = agree(function, *((X, count) for count in range(1, 9)), static=to_static)
    assert_same(traced(X, 8), X + 8)
    assert traced.trace_count == 8
    assert_same(traced(X, 1), X + 1)
    assert traced.trace_count == 9


def test_threads_share_a_function_and_an_object():
    class Model:
        weight = np.linspace(0, 1, 5000)

        def forward(self, x):
            self.latest = np.tanh(x[:, None] * self.weight)
            return x * 2 if self.latest.sum() > -np.inf else None

    model = Model()
    forward = to_static(model.forward)
    inputs = [np.full(1 + count % 7, float(count)) for count in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(forward, inputs)), [x * 2 for x in inputs])


def test_a_marked_function_that_keeps_what_it_computes_is_called_each_time():
    class Cache:
        def __init__(self):
            self.rows = []

        @jit.marker.unified
        def extend(self, x):
            self.rows.append(x * 2)
            return np.stack(self.rows)

    ours, theirs = Cache(), Cache()
    traced = to_static(lambda x: ours.extend(x + 1))
    for step in range(3):
        assert_same(traced(X + step), theirs.extend(X + step + 1))


def test_new_sizes_and_indices_do_not_run_the_rules_again(monkeypatch):
    def function(x, position):
        y = np.tanh(x * 2).reshape(x.shape[0], 3, -1).sum(axis=1)
        return y[position] - y[:position].mean(axis=0)

    calls = [(np.arange(6.0 * rows).reshape(rows, 6), rows - 1) for rows in range(3, 9)]
    traced = agree(function, calls[0], static=to_static)
    monkeypatch.delattr(Recorder, "add_node")
    with jit.check_no_breakgraph():
        for call in calls:
            assert_same(traced(*call), function(*call))


def boxed(array):
    box = np.empty(1, object)
    box[0] = array
    return box


@pytest.mark.parametrize(
    "hide, find",
    [
        (lambda it: (it for _ in range(1)), next),
        (lambda it: iter([it]), next),
        (memoryview, np.asarray),
        (weakref.ref, lambda it: it()),
        (boxed, lambda it: it[0]),
    ],
)
def test_a_write_to_a_large_argument_by_a_hidden_way(hide, find):
    large = np.ones(50_000)
    hidden = hide(large)

    def function(x):
        doubled = x * 2
        find(hidden).fill(7)
        return doubled

    assert_same(to_static(function)(large), np.full(50_000, 2.0))
