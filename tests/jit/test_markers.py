"""`marker.unified` and `not_to_static`."""

import collections
import dataclasses
import functools
import inspect
import operator
import pickle
import sys
import types
import weakref

import numpy as np
import pytest
from support.both_ways import agree, assert_same, refused, whole

from opsmith import jit, ops
from opsmith.jit.marker import unified

X = np.arange(6.0).reshape(2, 3)


@unified
def scaled(x, factor=2):
    """Doubles it."""
    return x * factor


def test_a_marked_function_is_the_same_outside_a_trace():
    assert_same(scaled(X, factor=3), X * 3)
    assert (scaled.__name__, scaled.__doc__) == ("scaled", "Doubles it.")
    assert list(inspect.signature(scaled).parameters) == ["x", "factor"]
    assert pickle.loads(pickle.dumps(scaled)) is scaled


@pytest.mark.parametrize(
    "mark, skips_in_default_mode",
    [
        (unified, True),
        (unified(), True),
        (unified(for_ast=False), True),
        (lambda it: unified(it, False, True), False),
        (unified(for_sot=False, for_ast=False), False),
        (jit.not_to_static, False),
        (jit.not_to_static(), False),
    ],
)
def test_how_often_the_default_mode_calls_it(mark, skips_in_default_mode):
    calls = []

    @mark
    def marked(x):
        calls.append(1)
        return ops.silu(x) + 1

    traced = jit.check_no_breakgraph(jit.to_static(lambda x: marked(x * 2)))
    for step in range(3):
        assert_same(traced(X + step), ops.silu((X + step) * 2) + 1)
    assert len(calls) == (1 if skips_in_default_mode else 3)


@pytest.mark.parametrize("mark", [unified, unified(for_sot=False), jit.not_to_static])
def test_full_graph_mode_calls_it_as_it_is(mark):
    calls = []

    @mark
    def marked(x):
        calls.append(inspect.currentframe().f_code.co_name)
        return {"y": np.exp(x)}

    traced = whole(lambda x: marked(x)["y"] + 1)
    for step in range(3):
        assert_same(traced(X + step), np.exp(X + step) + 1)
    assert (calls, traced.trace_count) == (["marked"], 1)


def test_only_for_ast_stops_the_rewriting():
    def branchy(x):
        if x.sum() > 0:  # here
            return x
        return -x

    rewritten, as_it_is = unified(branchy, for_ast=False), jit.not_to_static(branchy)
    agree(lambda x: rewritten(x), X, -X, traces=1)
    refused(lambda x: as_it_is(x), X, match="branch on data", within=branchy)
    agree(lambda x: branchy(x), X, -X, traces=1)


def test_it_lets_full_graph_mode_call_a_function_with_no_source():
    marked = unified(eval("lambda x: x + 1"))
    agree(lambda x: marked(x), X, X + 1, traces=1)


def test_methods(static):
    calls = []

    class Layer:
        def __init__(self, shift):
            self.shift = shift

        @unified
        def apply(self, x):
            calls.append("apply")
            return x + self.shift

        @unified
        @staticmethod
        def square(x):
            calls.append("square")
            return x * x

        @classmethod
        @unified
        def negate(cls, x):
            calls.append("negate")
            return -x

    layer = Layer(1.0)
    traced = static(lambda x: layer.negate(layer.square(layer.apply(x))))
    for step in range(3):
        assert_same(traced(X + step), -((X + step + 1) ** 2))
    assert calls == ["apply", "square", "negate"]


def test_classes(static):
    calls = []

    class Base:
        def finish(self, x):
            calls.append("finish")
            return x + 1

    @unified
    class Layer(Base):
        def __init__(self, weight):
            self.weight = weight

        def __call__(self, x):
            calls.append("call")
            return x @ self.weight

    first, second = Layer(np.eye(3)), Layer(np.eye(3) * 2)
    traced = static(lambda layer, x: layer.finish(layer(x)))
    for step in range(3):
        assert_same(traced(first, X + step), X + step + 1)
    assert calls == ["call", "finish"]
    assert_same(traced(second, X), X * 2 + 1)
    assert isinstance(first, Layer) and jit.marker.mark_of(Base.finish) is None


def test_signatures(static):
    calls = [(X, 2), (X, 3), (X.astype(np.float32), 2), (X[0], 2), (X, X)]
    agree(lambda x, factor: scaled(x, factor=factor), *calls, *calls, static=static)


def test_a_dataclass_is_part_of_the_signature(static):
    @dataclasses.dataclass
    class Batch:
        values: np.ndarray
        scaled: np.ndarray = None

    @unified
    def prepare(batch):
        batch.scaled = np.exp(batch.values) * 2
        return batch

    agree(lambda it: prepare(it).scaled + 1, Batch(X), Batch(X + 1), static=static, traces=1)


def test_what_it_reads_stays_fresh(static):
    class Layer:
        gain = 2.0

        def __init__(self):
            self.parts = [np.ones(3)]

        def part(self):
            return sum(self.parts)

        @unified
        def apply(self, x):
            return x * self.gain + np.exp(self.part()) + weight * 2 + x * weight

    layer, weight = Layer(), np.ones(3)
    traced = static(lambda x: layer.apply(x))
    for change in (
        lambda: None,
        lambda: setattr(layer, "gain", 3.0),
        lambda: layer.parts.append(np.ones(3)),
        lambda: layer.parts[0].fill(0),
        lambda: weight.fill(5),
    ):
        change()
        assert_same(traced(X), layer.apply(X))


def test_a_module_that_hides_one_of_pythons_is_the_users(static, monkeypatch, tmp_path):
    module = types.ModuleType("wave")
    module.__file__, module.gain = str(tmp_path / "wave.py"), 2.0
    monkeypatch.setitem(sys.modules, "wave", module)
    calls = []

    @unified
    def amplify(x):
        calls.append(None)
        return x * module.gain

    def function(x):
        return amplify(x)

    traced = static(function)
    for module.gain in (2.0, 2.0, 2.0, 3.0):
        assert_same(traced(X), X * module.gain)
    assert len(calls) == 2


def test_its_writes_to_arrays_are_kept(static):
    class Layer:
        def __init__(self):
            self.total = np.zeros(3)

        @unified
        def add(self, x):
            x[0] += 1
            self.total += x[0]

    ours, theirs = Layer(), Layer()
    traced, x, y = static(lambda x: ours.add(x)), X.copy(), X.copy()
    for _ in range(3):
        traced(x), theirs.add(y)
    assert_same((x, ours.total), (y, theirs.total))


def test_random_numbers_in_it_are_not_frozen(static):
    @unified
    def noisy(x):
        return x + np.random.rand(3)

    traced = static(lambda x: noisy(x))
    try:
        assert (traced(X) != traced(X)).all()
    except jit.TraceError as error:
        assert "random" in str(error)


def test_it_must_not_miss_a_pending_write():
    weight = np.ones(3)
    marked = unified(lambda x: x * weight)

    def function(x):
        weight[0] += 1
        return marked(x)  # here

    refused(function, X, match="would not see the change")


def test_it_may_call_back_into_traced_code():
    twice = unified(lambda function, x: function(function(x)))
    inner = whole(lambda x: x + 1 if x.sum() > 0 else x)
    agree(lambda x: twice(lambda y: y * 2 if y.max() < 6 else y, twice(inner, x)), X, -X, traces=1)


def test_bad_arguments():
    with pytest.raises(TypeError, match="a function, a method or a class"):
        unified(3)
    with pytest.raises(TypeError, match="for_sot must be True or False"):
        unified(for_sot="yes")


def test_old_copies_of_an_array_that_it_reads_are_dropped():
    weight = np.ones(3)
    marked = unified(lambda x: x * weight)
    traced = whole(lambda x: marked(x))
    for value in (1, 2, 1):
        weight.fill(value)
        assert_same(traced(X), X * value)
    assert traced.trace_count == 3


@pytest.mark.parametrize(
    "state, count, scale", [({"calls": 0, "scale": 2.0}, "calls", "scale"), ([0, 2.0], 0, 1)]
)
def test_a_count_of_its_calls_does_not_hide_a_change_beside_it(static, state, count, scale):
    state = state.copy()

    @unified
    def marked(x):
        state[count] += 1
        return x * state[scale]

    traced = static(lambda x: marked(x))
    for factor in (2.0, 2.0, 5.0, 5.0):
        state[scale] = factor
        assert_same(traced(X), X * factor)
    assert state[count] == 2


def test_each_traced_function_has_its_own_recordings(static):
    calls = []

    @unified
    def marked(x):
        calls.append(1)
        return x + 1

    for count in (1, 2):
        traced = static(lambda x: marked(x))
        traced(X), traced(X)
        assert len(calls) == count


def imports_random(x):
    import random

    return x + random.random()


def imports_from_numpy_random(x):
    from numpy.random import rand

    return x + rand()


class Noise:
    def __init__(self):
        self.values = np.random.rand(3)


@pytest.mark.parametrize(
    "function", [imports_random, imports_from_numpy_random, lambda x: x + Noise().values]
)
def test_random_numbers_from_an_import_or_a_new_object_are_not_frozen(function):
    noisy = unified(function)
    traced = jit.to_static(lambda x: noisy(x))
    assert (traced(X) != traced(X)).all()
    with pytest.raises(jit.TraceError, match="random"):
        whole(lambda x: noisy(x))(X)


def test_an_object_that_it_makes_stays_fresh(static):
    class Scale:
        def __init__(self):
            self.factor = factor

    marked = unified(lambda x: x * Scale().factor)
    traced = static(lambda x: marked(x))
    for factor in (2.0, 5.0):
        assert_same(traced(X), X * factor)


def test_a_class_with_random_weights_is_called_once(static):
    class Base(Noise):
        def apply(self, x):
            return x * self.values

    @unified
    class Layer(Base):
        calls = 0

        def apply(self, x):
            Layer.calls += 1
            return super().apply(x)

    layer = Layer()
    traced = static(lambda x: layer.apply(x))
    for step in range(3):
        assert_same(traced(X + step), (X + step) * layer.values)
    assert Layer.calls == 1


def test_it_is_called_once_with_named_tuples_and_dataclasses(unbroken):
    calls, Pair = [], collections.namedtuple("Pair", "first second")

    @dataclasses.dataclass
    class Output:
        value: np.ndarray
        notes: list = dataclasses.field(default_factory=list)

    @unified
    def marked(pair):
        calls.append(1)
        return Output(Pair(pair.second, pair.first).first * 2)

    traced = unbroken(lambda x: marked(Pair(x, x + 1)).value)
    for step in range(3):
        assert_same(traced(X + step), (X + step + 1) * 2)
    assert len(calls) == 1


class Settings:
    def __init__(self):
        self.gain_0 = 2.0


@pytest.mark.parametrize(
    "reader",
    [
        lambda it, k=0: lambda: getattr(it, f"gain_{k}"),
        lambda it: lambda: sum(vars(it).values()),
        lambda it: functools.partial(operator.attrgetter("gain_0"), it),
        lambda it: functools.partial(vars(it).get, "gain_0"),
        lambda it: functools.partial(sum, vars(it).values()),
        lambda it: functools.partial(operator.getitem, collections.ChainMap(vars(it)), "gain_0"),
        lambda it: functools.partial(operator.getitem, types.MappingProxyType(vars(it)), "gain_0"),
        lambda it: functools.partial(lambda reference: reference().gain_0, weakref.ref(it)),
        lambda it: np.errstate(all="ignore")(lambda: it.gain_0),
    ],
)
def test_what_it_reads_indirectly_stays_fresh(static, reader):
    settings = Settings()
    read = reader(settings)
    marked = unified(lambda x: x * read())
    traced = static(lambda x: marked(x))
    for gain in (2.0, 5.0):
        settings.gain_0 = gain
        assert_same(traced(X), X * gain)
