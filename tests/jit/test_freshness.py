"""Nothing that has changed gives a stale result, in either mode, and no side effect is lost."""

import enum
import random
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
from support.both_ways import agree, assert_same

from opsmith import jit

X = np.arange(6.0).reshape(2, 3)
THIS = sys.modules[__name__]
SCALE, WEIGHT, CALLS = 2.0, np.ones(3), 0


def activation(x):
    return np.tanh(x)


def stays_fresh(static, function, *changes, args=(X,)):
    traced = static(function)
    for change in (lambda: None, *changes):
        change()
        for _ in range(2):
            assert_same(traced(*args), function(*args))


def setting(owner, name, *values):
    return [lambda it=it: setattr(owner, name, it) for it in values]


def test_globals(static, monkeypatch):
    monkeypatch.setattr(THIS, "SCALE", 2.0)
    values = (3.0, 4.5, 3, True, -0.0, 0.0, np.float32(2), np.ones(3), np.ones((2, 1), np.int8))
    stays_fresh(static, lambda x: np.copysign(x, SCALE) * SCALE, *setting(THIS, "SCALE", *values))


def test_a_global_that_hides_a_builtin(static, monkeypatch):
    def hide():
        monkeypatch.setattr(THIS, "abs", np.negative, raising=False)

    stays_fresh(static, lambda x: abs(x), hide)


def test_callees(static, monkeypatch):
    monkeypatch.setattr(THIS, "activation", activation)
    monkeypatch.setattr(np, "tanh", np.tanh)
    changes = [*setting(np, "tanh", np.exp), *setting(THIS, "activation", lambda x: x + 1, np.sin)]
    stays_fresh(static, lambda x: activation(x), *changes)


def test_code_and_defaults(static):
    def callee(x, shift=1.0, *, weight=WEIGHT):
        return x * weight + shift

    def other(x, shift=1.0, *, weight=None):
        return x - weight * shift

    stays_fresh(
        static,
        lambda x: callee(x),
        *setting(callee, "__defaults__", (2.0,), (X,)),
        lambda: callee.__kwdefaults__.update(weight=X + 1),
        *setting(callee, "__code__", other.__code__),
    )


def test_closures(static):
    shift, weight = 1, np.ones(3)

    def rebind():
        nonlocal shift, weight
        shift, weight = shift + 1, weight * 3

    stays_fresh(static, lambda x: x * weight + shift, rebind, rebind, lambda: weight.fill(7))


def test_captured_arrays_used_apart_from_the_arguments(static):
    weight = np.ones(3)
    changes = (lambda: weight.fill(2), lambda: weight.__setitem__(0, -1))
    stays_fresh(static, lambda x: x * np.exp(weight * 2) + float(weight[0]), *changes)


def test_attributes(static):
    class Layer:
        gain = 2

        def __init__(self):
            self.options = SimpleNamespace(is_on=True)

        @property
        def shift(self):
            return getattr(self, "extra", 0)

        def finish(self, x):
            return x

        def __call__(self, x):
            return self.finish(x * self.gain + self.shift) if self.options.is_on else x

    layer = Layer()
    stays_fresh(
        static,
        layer,
        *setting(Layer, "gain", 3),
        *setting(layer, "gain", 4, X),
        lambda: delattr(layer, "gain"),
        *setting(layer, "extra", 5),
        *setting(Layer, "finish", lambda self, x: -x),
        *setting(layer, "finish", np.sqrt),
        *setting(layer.options, "is_on", False),
    )


def test_containers(static):
    config = {"layers": [np.ones(3)], "skip": set()}

    def function(x):
        for at, weight in enumerate(config["layers"]):
            x = x if at in config["skip"] else x * weight + config.get("bias", 0)
        return x

    stays_fresh(
        static,
        function,
        lambda: config["layers"].append(X),
        lambda: config.update(bias=2),
        lambda: config["layers"].reverse(),
        lambda: config["skip"].add(0),
        lambda: config["layers"][1].fill(9),
    )


def test_arguments(static):
    def function(x, how, axis=None, scale=1):
        return getattr(x, how)(axis=axis) * scale

    calls = [(X, "sum"), (X, "max"), (X, "sum", 0), (X, "sum", 1), (X.T, "sum", 1)]
    calls += [(X, "sum", 0, it) for it in (-1, -2, -1.0, -2.0, True, X[0])]
    agree(function, *calls, *calls, static=static)


def test_subclasses_of_tuple(static):
    class Shape(tuple):
        pass

    calls = [Shape([2, 3]), Shape([3, 2]), Shape([3]), time.gmtime(0), time.gmtime(10**9)]
    agree(lambda x, items: x * items[0] + len(items), *((X, it) for it in calls), static=static)


def test_what_the_member_of_an_enum_reads(static, monkeypatch):
    class Level(enum.Enum):
        LOW = [1.0]

        @property
        def gain(self):
            return SCALE

    stays_fresh(
        static,
        lambda x: x * Level.LOW.gain + sum(Level.LOW.value),
        lambda: monkeypatch.setattr(THIS, "SCALE", 5.0),
        lambda: Level.LOW.value.append(2.0),
    )


def test_one_array_or_two(static):
    def function(a, b):
        a += 1
        return a * b, a is b

    agree(function, (X, X + 1), (X, X), (X, X + 0), static=static)


def test_one_object_or_two(static):
    def function(x, a, b):
        a.value = x + 1
        return b.value * 2

    a, b = SimpleNamespace(value=X), SimpleNamespace(value=X)
    agree(function, (X, a, b), (X, a, a), (X, a, b), static=static)


def test_a_write_that_is_undone(static):
    def function(x, a, b):
        before, a.value = a.value, 5
        x, a.value = x * b.value, before
        return x

    a, b = SimpleNamespace(value=2), SimpleNamespace(value=2)
    agree(function, (X, a, b), (X, a, a), static=static)


@pytest.mark.parametrize(
    "draw", [np.random.rand, random.random, np.random.default_rng(0).random], ids=range(3)
)
def test_random_numbers_are_not_frozen(static, mode, draw):
    traced = static(lambda x: x + draw())
    if mode == "full":
        with pytest.raises(jit.TraceError, match="random numbers"):
            traced(X)
    else:
        assert len({traced(X)[0, 0] for _ in range(4)}) == 4


def test_side_effects_are_repeated(static, monkeypatch):
    monkeypatch.setattr(THIS, "CALLS", 0)
    log, state, seen, total = [], {"sum": 0}, SimpleNamespace(), 0

    @static
    def function(x):
        global CALLS
        nonlocal total
        CALLS += 1
        log.append((CALLS, x.max()))
        state["sum"] = state["sum"] + x.sum()
        seen.last = x * 2
        if x.max() > 10:
            total += 1

    for step in range(1, 6):
        function(X * step)
    assert (CALLS, total, state) == (5, 3, {"sum": 225})
    assert log == [(it, 5 * it) for it in range(1, 6)]
    assert_same(seen.last, X * 10)


def test_parameters_are_updated_in_place(static):
    class Model:
        def __init__(self):
            self.weight, self.layers = np.ones(3), [{"bias": np.zeros(3)}]

        def step(self, x):
            self.weight -= 0.1 * x.mean(axis=0)
            for layer in self.layers:
                layer["bias"][self.weight < 0.7] += 1
            return x @ self.weight

    ours, theirs = Model(), Model()
    traced, weight = static(ours.step), ours.weight
    for _ in range(4):
        assert_same(traced(X), theirs.step(X))
    assert_same(ours, theirs)
    assert ours.weight is weight


def test_threads_share_one_function(static):
    def function(x, scale):
        return np.tanh(x * scale).sum(axis=0) if x.sum() > 20 else x[0]

    traced, start = static(function), threading.Barrier(4)

    def work(seed):
        start.wait()
        for step in range(30):
            x = np.full((1 + (seed + step) % 5, 3), seed, ("f4", "f8")[step % 2])
            assert_same(traced(x, 0.1 * step), function(x, 0.1 * step))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)


def test_a_view_of_a_dict(static):
    parameters = {"a": np.ones(3), "b": 2.0}
    items = parameters.items()
    stays_fresh(
        static,
        lambda x, values: x * sum(values) + sum(it for _, it in items),
        lambda: parameters.update(b=3.0),
        lambda: parameters["a"].fill(4),
        lambda: parameters.update(c=1.0),
        args=(X, parameters.values()),
    )
