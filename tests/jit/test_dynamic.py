"""Dynamic axes and changing numbers, in both modes."""

from typing import NamedTuple

import numpy as np
import pytest
from support import quick
from support.both_ways import agree, assert_same

from opsmith import ops
from opsmith.jit import InputSpec

WEIGHT = np.linspace(-1, 1, 8, dtype=np.float32)
MATRIX = np.outer(WEIGHT, WEIGHT[:3])


def batch(rows, columns=8, dtype=np.float32):
    return np.random.default_rng(rows).standard_normal((rows, columns)).astype(dtype)


def layer(x):
    return ops.softmax(ops.rms_norm(np.tanh(x) * WEIGHT, WEIGHT) @ MATRIX).sum(axis=0)


def reads_its_size(x):
    rows = x.shape[0]
    assert x.shape[0] == rows
    return (x + 1).reshape(rows, 2, -1).sum(axis=1) / rows


def slices_by_its_size(x):
    y = x * 2
    return np.concatenate([y[: x.shape[0] // 2], y[-1:], np.zeros_like(y)])


def flattens(x):
    return (x * x).reshape([x.shape[0] * 8]).cumsum() / x.size


def masks(x):
    y = x.T + 1
    y[y < 0] = 0
    return (y[y > 1] * 2).sum(), y.max(axis=1, keepdims=True)


@pytest.mark.parametrize("function", [layer, reads_its_size, slices_by_its_size, flattens, masks])
def test_fifty_batch_sizes_make_at_most_two_traces(unbroken, function):
    sizes = quick([3, 1, 2, 8, 50], range(1, 51)) if function is not layer else range(1, 51)
    assert agree(function, *map(batch, sizes), static=unbroken).trace_count <= 2


def test_a_declared_axis_makes_one_trace(unbroken):
    traced = unbroken(layer, input_spec=[InputSpec([None, 8], "float32")])
    for rows in (4, 1, 0, 9):
        assert_same(traced(batch(rows)), layer(batch(rows)))
    assert traced.trace_count == 1


def test_two_axes_change(unbroken):
    calls = [(batch(rows, rows + 2), batch(1, rows + 2)) for rows in range(2, 12)]
    assert agree(lambda x, y: (x - y).mean(axis=1), *calls, static=unbroken).trace_count <= 2


def test_a_branch_on_a_size_follows_it(unbroken):
    def function(x):
        return x * 2 if x.shape[0] > 4 else x.sum(axis=0)

    assert agree(function, *map(batch, [2, 3, 5, 4, 9, 1]), static=unbroken).trace_count <= 3


def test_sizes_that_do_not_fit_raise_as_they_do_plainly(unbroken):
    calls = [(batch(m), batch(n)) for m, n in [(2, 2), (3, 3), (3, 4), (3, 1), (1, 5), (0, 2)]]
    agree(lambda x, y: np.zeros_like(x + y) + (x * y).max(axis=0), *calls, static=unbroken)


def test_a_new_dtype_or_rank_is_a_new_trace(unbroken):
    calls = [batch(2), batch(2, dtype=np.float64), batch(2)[0], batch(2)]
    assert agree(lambda x: x * 2 + 1, *calls, static=unbroken).trace_count == 3


@pytest.mark.parametrize("kind", [float, int, np.float32, np.int64])
def test_a_changing_number_does_not_retrace_without_end(unbroken, kind):
    def function(x, number):
        return ops.muladd(np.clip(x * number, -number, 4), x, 0.5) - 1 / (number + 1)

    calls = [(batch(2), kind(number)) for number in range(20)]
    assert agree(function, *calls, static=unbroken).trace_count <= 2


def test_a_changing_index_does_not_retrace_without_end(unbroken):
    def function(x, position):
        y = x * 2
        y[position] = position
        return y[position] + x[position - 1] + y[: position + 1].sum(axis=0)

    calls = [(batch(12), position) for position in range(13)]
    assert agree(function, *calls, static=unbroken).trace_count <= 3


def test_a_number_whose_value_matters_is_followed(unbroken):
    def function(x, axis, power):
        return (abs(x) + 1).sum(axis=axis) ** power

    cases = [(0, 2), (1, 2), (0, 0.5), (0, 3), (-1, -1), (0, 2.0), (2, 1)]
    agree(function, *((batch(3), *case) for case in cases), static=unbroken)


def test_an_integer_must_fit_on_each_call(unbroken):
    x = np.arange(3, dtype=np.int8)
    agree(lambda x, n: x + n, (x, 1), (x, 2), (x, 100), (x, 300), (x, 5), static=unbroken)


@pytest.mark.parametrize(
    "argument, error, message",
    [
        (batch(2, 7), ValueError, r"x must match InputSpec\(\[None, 8\], 'float32'\).*\(2, 7\)"),
        (batch(2)[0], ValueError, r"has shape \(8,\)"),
        (batch(2, dtype=np.float64), TypeError, "is float64"),
        ([1.0] * 8, TypeError, "is a list"),
    ],
)
def test_an_argument_must_match_its_spec(static, argument, error, message):
    traced = static(lambda x: x * 2, input_spec=[InputSpec([None, 8], "float32")])
    traced(batch(3))
    with pytest.raises(error, match=message):
        traced(argument)
    with pytest.raises(error, match=message):
        traced(x=argument)


def test_specs_skip_self_and_nest(unbroken):
    class Pair(NamedTuple):
        first: object
        second: object

    rows = InputSpec([-1, 8], np.float32)

    class Model:
        @unbroken(input_spec=[None, Pair(rows, {"y": rows})])
        def __call__(self, scale, pair):
            return pair.first * scale + pair.second["y"]

    model = Model()
    for x in map(batch, (2, 5)):
        assert_same(model(2, Pair(x, {"y": x + 1})), x * 2 + (x + 1))
    assert Model.__call__.trace_count == 1
    with pytest.raises(ValueError, match=r"pair\[1\]\['y'\] must match"):
        model(2, Pair(x, {"y": batch(5, 1)}))


def test_bad_specs(static):
    with pytest.raises(ValueError, match="negative length"):
        InputSpec([-2])
    with pytest.raises(TypeError, match="must hold InputSpec or None, not 8"):
        static(layer, input_spec=[[None, 8]])
    with pytest.raises(TypeError, match="must be a list"):
        static(layer, input_spec="float32")
    with pytest.raises(TypeError, match="2 items, for 1 arguments"):
        static(layer, input_spec=[InputSpec([None, 8])] * 2)(batch(2))
