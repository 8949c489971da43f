"""What `to_static` takes, and what it gives."""

import copy
import functools
import gc
import inspect
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pytest
from support.both_ways import agree, assert_same

from opsmith import jit
from opsmith.static import Graph

X = np.arange(6.0).reshape(2, 3)


@jit.to_static
def affine(x, scale=2.0, *, shift=1):
    """Scales and shifts."""
    return x * scale + shift


class Scaler:
    def __init__(self, scale):
        self.scale = scale

    def __call__(self, x):
        return x * self.scale


def test_it_passes_for_the_function():
    assert (affine.__name__, affine.__doc__) == ("affine", "Scales and shifts.")
    assert list(inspect.signature(affine).parameters) == ["x", "scale", "shift"]
    assert pickle.loads(pickle.dumps(affine)) is affine


def test_arguments_by_position_and_by_name(static):
    traced = static(affine)
    assert traced.trace_count == 0
    assert_same(traced(X), X * 2 + 1)
    assert_same(traced(shift=X, x=X + 1), (X + 1) * 2 + X)
    assert_same(traced(3, 4), 13)
    with pytest.raises(TypeError, match="missing .*'x'"):
        traced()


def test_methods(static):
    class Model(Scaler):
        @static
        def forward(self, x):
            return x * self.scale

        @static()
        @staticmethod
        def double(x):
            return x * 2

        @static
        @classmethod
        def named(cls, x):
            return x + len(cls.__name__)

    first, second = Model(X.copy()), Model(X + 1)
    assert_same((first.forward(X), second.forward(X)), (X * X, X * (X + 1)))
    assert_same((Model.forward(first, X), first.double(X), first.named(X)), (X * X, X * 2, X + 5))
    assert first.forward.trace_count == 1


def test_an_instance_is_not_kept_alive():
    class Model(Scaler):
        @jit.to_static
        def forward(self, x):
            self.last = x * self.scale
            return self.last

    model = Model(X)
    model.forward(X)
    gone = weakref.ref(model)
    del model
    gc.collect()
    assert gone() is None


def test_callable_objects(static):
    scaler = Scaler(3.0)
    traced = static(scaler)
    assert_same(traced(X), X * 3)
    traced.scale = 4.0
    assert traced.scale == scaler.scale == 4
    for twin in (traced, copy.deepcopy(traced), pickle.loads(pickle.dumps(traced))):
        assert_same(twin(X), X * 4)
    assert_same(static(scaler.__call__)(X), X * 4)
    assert_same(static(functools.partial(np.add, X))(X), X * 2)


@pytest.mark.parametrize("full_graph", [False, True])
def test_an_inner_function_joins_the_outer_graph(unbroken, full_graph):
    inner = jit.to_static(lambda x: np.tanh(x) + 1, full_graph=full_graph)
    outer = agree(lambda x: inner(x * 2) - inner(x), X, X + 1, static=unbroken)
    assert outer.trace_count == len(jit.explain(outer, X).graphs) == 1


def test_an_inner_function_may_capture_the_outer_ones_values():
    def outer(x):
        y = x * 2

        @jit.to_static
        def inner(z):
            y[0] += (z + 1)[1]
            return z * y

        return inner(np.ones((2, 3))) + y

    agree(outer, X, X + 1, static=jit.to_static)


def test_recursion(static):
    @static
    def power(x, count):
        return x if count == 1 else x * power(x, count - 1)

    assert_same(power(X, 4), X * X * X * X)


def test_in_a_graph_built_by_hand():
    graph = Graph()
    graph.output(affine(graph.input("x", [None, 3], "float64")))
    assert_same(graph.run(X), X * 2 + 1)


def test_a_subclass_of_ndarray_gets_the_plain_function(static):
    traced = static(lambda inputs: (inputs["x"] * 2).sum())
    assert traced({"x": np.ma.masked_less(X, 4)}) == 18
    assert traced.trace_count == 0


def test_bad_arguments():
    with pytest.raises(TypeError, match="takes a function, not ndarray"):
        jit.to_static(X)
    with pytest.raises(TypeError, match="an instance of Scaler"):
        jit.to_static(Scaler)
    with pytest.raises(TypeError, match="full_graph must be True or False"):
        jit.to_static(full_graph="yes")


def test_the_tracer_is_imported_on_first_use():
    script = (
        "import sys, opsmith\n"
        "assert 'opsmith.jit' not in sys.modules and 'numpy' not in sys.modules\n"
        "assert opsmith.static.Graph and opsmith.jit.marker.unified\n"
        "assert all(hasattr(opsmith.jit, name) for name in opsmith.jit.__all__)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
