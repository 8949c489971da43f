"""Branches and loops on dynamic sizes in full-graph mode."""

import functools
import math

import numpy as np
import pytest
from support.both_ways import agree, whole

from opsmith import jit, ops

BATCHES = [np.arange(n * 4, dtype=np.float32).reshape(n, 4) % 7 for n in (5, 3, *range(1, 13))]
DYNAMIC = []


def dynamic(function):
    DYNAMIC.append(function)
    return function


@dynamic
def sizes_in_arithmetic(x):
    n = len(x)
    assert x.shape[0] == n
    return x.reshape(n * 2, -1).sum(0) / n, np.zeros((n, 2)), x / math.sqrt(n), float(n), max(n, 4)


@dynamic
def range_of_a_size(x):
    out = np.empty_like(x)
    for i in range(x.shape[0]):
        out[i] = x[i] * i + (out[i - 1] if i else 0)
    return out


@dynamic
def while_up_to_a_size(x):
    i, total = 0, np.zeros(4, np.float32)
    while i < len(x):
        total += x[i]
        i += 2
    return total, i


@dynamic
def rows(x):
    total = x[0] * 0
    for k, (row, back) in enumerate(zip(x, reversed(x), strict=True)):
        total = total + row * back * k
    return total, sum(row.max() for row in x), max(x[:, 1])


@dynamic
def branch_on_a_size(x):
    if x.shape[0] > 6 and len(x) % 2 == 0:
        return x.sum(axis=0)
    return x[0] if len(x) == 1 else x.max(axis=0)


@dynamic
def checked_size(x):
    if len(x) > 100:
        raise ValueError(f"too many rows: {len(x)}")
    return ops.softmax(x)[: len(x) // 2].reshape(np.prod(x[: len(x) // 2].shape))


@pytest.mark.parametrize("function", DYNAMIC, ids=lambda it: it.__name__)
def test_batch_sizes_share_a_graph(function):
    agree(function, *BATCHES, traces=2)
    declared = functools.partial(whole, input_spec=[jit.InputSpec([None, 4], "float32")])
    agree(function, *BATCHES, static=declared, traces=1)


def test_a_size_that_python_needs_is_guarded():
    def function(x):
        halves = x.reshape(2, len(x) // 2, 4) if len(x) % 2 == 0 else x[None]
        return [row.sum() for row in x], halves.sum(axis=1)

    agree(function, *BATCHES)


def test_an_iterator_that_is_advanced_behind_its_users_back():
    def function(x):
        rows, total = iter(x), 0
        numbered = enumerate(rows)
        next(rows)
        for at, row in numbered:
            total = total + at * row
        return total

    agree(function, *BATCHES)


def test_a_declared_axis_is_checked():
    traced = whole(rows, [jit.InputSpec([None, 4], "float32")])
    traced(BATCHES[0])
    with pytest.raises(ValueError, match="must match"):
        traced(np.ones((2, 5), np.float32))
    with pytest.raises(TypeError, match="must match"):
        traced(np.ones((2, 4)))
