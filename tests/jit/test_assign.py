"""Item assignment and `+=` act as in NumPy, in both modes and with no break."""

from dataclasses import dataclass

import numpy as np
import pytest
from support.both_ways import agree, assert_same

X = np.arange(12.0).reshape(3, 4) - 5
OTHER = np.cos(X)


def by_integers(y):
    y[0] = 1.5
    y[-1, 2] = y[1, 1] * 2
    y[1][3] = 7


def by_slices(y):
    y[:, ::2] = y[:, 1::2] + 1
    y[1:] = y[:-1]
    y[..., -1] = [1, 2, 3]


def by_masks(y):
    y[y > 0] = 0
    y[y < -3] *= 2
    y[y.sum(axis=1) < 0, 0] = 9


def by_index_arrays(y):
    y[[0, 0, 2]] += 1
    y[np.array([1, 2]), np.array([3, 0])] = -y[0, :2]
    y[y[:, 0].argmax()] = 4


def with_operators(y):
    y += 1
    y *= y
    y /= 4
    y -= y[0]
    y **= 2


def through_an_alias(y):
    z = y
    z += 1
    z[0, 0] = y[1, 1]


def through_views(y):
    y[0:2][0] = 5
    row, column = y[1], y.T[2]
    row += 1
    column[:] = row[:3]
    y.reshape(-1)[::5] = 0
    y[:, None][2] -= 3


def after_a_read(y):
    before, element = y * 1, y[0, 0]
    y[...] = 1
    y[2] = before[1] + element


def not_through_copies(y):
    y.copy()[0] = 100
    y[[0, 1]][0] = 100
    y.T.reshape(-1)[0] = 100
    total = y.sum()
    alias = total
    alias += 1
    y[0, 0] = total


def in_a_loop(y):
    for position in range(1, 3):
        y[position] += y[position - 1]
    for row in y:
        row -= row.mean()


def in_a_callee(y):
    with_operators(y[1:])
    by_integers(y)


def with_out(y):
    np.multiply(y, 3, out=y)
    np.exp(y[0] / 10, out=y[1])
    y[2].fill(0.25)


WRITES = [
    by_integers,
    by_slices,
    by_masks,
    by_index_arrays,
    with_operators,
    through_an_alias,
    through_views,
    after_a_read,
    not_through_copies,
    in_a_loop,
    in_a_callee,
    with_out,
]


@pytest.mark.parametrize("write", WRITES)
def test_to_an_array_made_inside(unbroken, write):
    def function(x):
        y = x * 2
        write(y)
        return y

    assert agree(function, X, OTHER, static=unbroken).trace_count == 1


@pytest.mark.parametrize("write", WRITES)
def test_to_the_callers_array(unbroken, write):
    def function(x):
        before = x + 1
        write(x)
        return before, x * 2

    assert agree(function, X, OTHER, static=unbroken).trace_count == 1


@pytest.mark.parametrize("write", WRITES)
def test_to_an_objects_parameter(unbroken, write):
    class Model:
        def __init__(self):
            self.weight = X.copy()

        def step(self, x):
            before = self.weight * x
            self.weight += x
            write(self.weight)
            self.weight[0] = before[1]
            self.weight[1, 1] = before.sum()
            return before + self.weight, self.weight.sum()

    plain, model = Model(), Model()
    weight, step = model.weight, unbroken(model.step)
    for x in (OTHER, X):
        assert_same(step(x), plain.step(x))
        assert model.weight is weight
        assert_same(weight, plain.weight)


def test_in_branches_and_loops_on_data(static):
    def function(x):
        y = x.copy()
        if x.sum() > 0:
            y[0] = 1
        else:
            x[1, :2] = -1
        while y.max() < 20:
            y[1:] += 4
            x[0, 0] += 1
        return y

    agree(function, X, -X, OTHER, static=static)


def test_the_result_is_the_callers_array_or_a_view_of_it(unbroken):
    def function(x):
        x += 1
        return x, x[1:]

    x = X.copy()
    same, view = unbroken(function)(x)
    assert same is x
    view[...] = 0
    assert_same(x, np.concatenate([X[:1] + 1, np.zeros((2, 4))]))


def test_results_share_memory_as_they_do_plainly(unbroken):
    def function(x):
        y = x + 1
        return y, y, y.T, y * 1

    y, same, view, other = unbroken(function)(X)
    assert same is y
    assert np.shares_memory(view, y)
    assert not np.shares_memory(other, y)


@pytest.mark.parametrize(
    "pair", [lambda x: (x, x), lambda x: (x[:2], x[1:]), lambda x: (x[:, :3], x[:, :3].T)]
)
def test_arguments_that_overlap(unbroken, pair):
    def function(a, b):
        before = b * 1
        a += 10
        a[0] = -1
        return before, b * 1

    traced = unbroken(function)
    traced(*(it.copy() for it in pair(X)))
    ours, theirs = X.copy(), X.copy()
    assert_same(traced(*pair(ours)), function(*pair(theirs)))
    assert_same(ours, theirs)


def test_an_argument_that_is_also_captured(unbroken):
    captured = X.copy()

    def function(x):
        x[0] = 100
        seen = captured.sum()
        doubled = x * 2
        captured[1] = -7
        return seen, doubled, x + 0

    expected, after = function(captured), captured.copy()
    captured[...] = X
    assert_same(unbroken(function)(captured), expected)
    assert_same(captured, after)


def test_to_arrays_in_containers(unbroken):
    @dataclass
    class State:
        mean: np.ndarray

    def function(parameters, state, x):
        parameters["w"] -= 0.5 * x
        parameters["b"][0][1] = x.sum()
        state.mean *= 0.9

    agree(function, ({"w": X, "b": [X[0] + 1]}, State(OTHER), X * 3), static=unbroken)


def test_casts_are_numpys(unbroken):
    def function(x, counts):
        counts[:] = x[0] * 1.7
        small = x.astype(np.float32)
        small += x
        return small

    agree(function, (X, np.zeros(4, np.int32)), static=unbroken)


def adds_floats_to_integers(x):
    y = x.astype(np.int64)
    y += 0.5


def assigns_another_shape(x):
    x[0] = x[:, 0]


def assigns_out_of_bounds(x):
    (x + 1)[x.argmax()] = 0


def writes_to_a_broadcast(x):
    np.broadcast_to(x * 2, (2, 3, 4))[0] = 1


@pytest.mark.parametrize(
    "function",
    [adds_floats_to_integers, assigns_another_shape, assigns_out_of_bounds, writes_to_a_broadcast],
)
def test_errors_are_numpys(unbroken, function):
    with pytest.raises((TypeError, ValueError, IndexError)) as expected:
        function(X.copy())
    with pytest.raises(expected.type):
        unbroken(function)(X.copy())


def test_a_read_only_argument(unbroken):
    @unbroken
    def function(x):
        x += 1

    function(X.copy())
    frozen = X.copy()
    frozen.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        function(frozen)


def test_writes_before_an_error_are_kept(static):
    def function(x, index):
        x[0] = 0
        x[index] += 1
        x[1] = 0

    agree(function, (X, np.array([2])), (X, np.array([3])), static=static)
