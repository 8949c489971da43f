"""The cache of full-graph mode: what makes a trace, and what a later call does."""

import copy
import gc
import sys
import weakref

import numpy as np
import pytest
from support.both_ways import agree, whole

from opsmith import jit
from opsmith.jit._full.engine import MOST_TRACES

X = np.arange(6.0).reshape(2, 3)


def helper(x):
    return x * 2


def test_a_later_call_runs_none_of_the_users_python():
    traced, files = whole(lambda x: helper(x) if x.sum() > 0 else x), []
    traced(X)
    sys.setprofile(
        lambda frame, event, _: event == "call" and files.append(frame.f_code.co_filename)
    )
    try:
        traced(X)
    finally:
        sys.setprofile(None)
    assert __file__ not in files and len(files) <= 3


def test_numbers_that_change_become_inputs():
    def function(x, rate, times, axis):
        for _ in range(times):
            x = x - rate * x
        return x.sum(axis)

    calls = [(X, 0.01 * it, it, it % 2) for it in range(1, 30)]
    assert agree(function, *calls).trace_count <= 3


def test_types_and_flags_each_get_a_trace():
    def function(x, factor, flip=False):
        return (-x if flip else x) * factor

    narrow = X.astype(np.float32)
    calls = [(X, 1), (X, 1.0), (X, True), (X, 1, True), (narrow, 1), (narrow, np.float64(1))]
    agree(function, *calls, *calls, traces=6)


def test_the_cache_is_bounded_and_keeps_what_is_in_use():
    traced = whole(lambda x, name: x + len(name))
    for count in range(1, MOST_TRACES + 10):
        assert traced(X, "")[0, 0] == 0
        assert traced(X, "a" * count)[0, 0] == count
    assert traced.trace_count == MOST_TRACES + 10
    traced(X, "a")
    assert traced.trace_count == MOST_TRACES + 11


def test_it_keeps_no_argument_alive():
    class Layer:
        def __init__(self):
            self.weight = np.ones(3)

        @whole
        def apply(self, x):
            return x * self.weight

    layer, first, second = Layer(), X.copy(), np.ones((5, 3))
    layer.apply(first), layer.apply(second)
    references = [weakref.ref(it) for it in (layer, layer.weight, first, second)]
    del layer, first, second
    gc.collect()
    assert not any(it() is not None for it in references)


def test_instances_and_closures_share_a_trace():
    def scaler(weight):
        return lambda x: x * weight

    traced = whole(lambda function, x: function(x))
    for weight in (X + 1, X + 2, X + 3):
        assert (traced(scaler(weight), X) == X * weight).all()
    assert traced.trace_count == 1


def test_state_that_each_call_changes_needs_no_new_trace():
    class Meter:
        def __init__(self):
            self.steps, self.mean, self.history = 0, np.zeros(3), []

        def __call__(self, x):
            self.steps += 1
            self.mean += (x.mean(axis=0) - self.mean) / self.steps
            self.history.append(x.sum())

    ours, theirs = Meter(), Meter()
    traced = whole(ours)
    for step in range(20):
        traced(X * step), theirs(X * step)
    assert (ours.steps, ours.history) == (theirs.steps, theirs.history)
    np.testing.assert_allclose(ours.mean, theirs.mean)
    assert traced.trace_count == 2


def test_a_copy_has_a_cache_of_its_own():
    traced = whole(helper)
    traced(X)
    twin = copy.deepcopy(traced)
    assert (twin(X) == X * 2).all() and (traced.trace_count, twin.trace_count) == (1, 1)


def test_other_kinds_of_array_run_the_plain_function():
    masked = np.ma.array(X, mask=X > 3)
    given, captured = whole(helper), whole(lambda x: x * masked)
    for _ in range(2):
        assert (given(masked).mask == masked.mask).all()
        assert (captured(X).mask == masked.mask).all()
    assert given.trace_count == captured.trace_count == 0


def test_floating_point_errors_are_raised_when_numpy_is_asked_to():
    traced = whole(lambda x: 1 / x)
    assert traced(X)[0, 0] == np.inf
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        traced(X)
    assert traced(X)[0, 0] == np.inf


def test_a_loop_adds_no_guards():
    log, factors = [], [2.0]
    marked = jit.not_to_static(lambda x: x * factors[0])

    def function(x, rounds):
        for _ in range(rounds):
            log.append(marked(x))

    traces = [whole(function).engine.trace_aside((X, it), {}) for it in (1, 20)]
    assert len({it.serve.__code__.co_nlocals for it in traces}) == 1
    assert len({len(it.guards) for it in traces}) == 1
