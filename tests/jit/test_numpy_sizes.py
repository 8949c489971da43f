"""Symbolic sizes: their arithmetic, and the guards under which one graph serves other shapes."""

import itertools

import numpy as np
import pytest
from support.against_numpy import check, compare, sample

from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.creation import BY_FUNCTION


def traced(function, *args):
    with Recorder() as recorder:
        results = function(*(recorder.input(it, dynamic={0}) for it in args))
        return recorder.finish(results if type(results) is tuple else [results])


def served(function, example, others):
    """Which of the arrays the graph accepts. On those it must do what the function does."""
    program = traced(function, example)
    accepted = [program.accepts([it]) for it in others]
    for x in itertools.compress(others, accepted):
        compare(function, lambda x: program.call([x]), [x])
    return accepted


@pytest.mark.parametrize(
    "expression",
    [
        "x * (x.shape[0] == x.shape[0])",
        "x - x.mean(0), x / x.shape[0], x.var(0, ddof=1)",
        "x[1:] - x[:-1], x[::2], x[::-3], x[: x.shape[0] // 2], x[-2:], x[0], x[-1]",
        "-x.reshape(x.shape[0], -1), -x.reshape(-1, 2, 2).swapaxes(0, 1), (-x).reshape(-1, 2)",
        "x.reshape(-1, 2, 2).transpose(0, 2, 1).reshape(-1, 4) + x",
        "(x.T * 2).reshape(-1) * 1",
        "np.concatenate([x, x]) + np.tile(x, (2, 1)), np.repeat(x, 2, 0), np.roll(x, 2, 0)",
        "x @ x.T, np.einsum('ij,kj->ik', x, x), np.tril(x @ x.T), np.pad(x, 1), x.diagonal()",
        "np.zeros_like(x), x[x > 0], np.array_split(x * 1, 2)[1]",
    ],
)
def test_one_graph_serves_every_batch(expression):
    function = eval(f"lambda x: ({expression})")
    assert not traced(function, sample((3, 4))).guards
    assert all(served(function, sample((3, 4)), [sample((n, 4)) for n in range(7)]))


@pytest.mark.parametrize(
    ("expression", "lengths"),
    [
        ("x * 2 if x.shape[0] > 2 else x * 3", [3, 4, 5]),
        ("x * 2 if x.shape[0] % 2 else x * 3", [1, 3, 5]),
        ("x * len(x)", [3]),
        ("x.squeeze() * 1", [0, 2, 3, 4, 5]),
        ("x[: x.shape[0] - 2] * 1", [2, 3, 4, 5]),
    ],
)
def test_a_decision_on_a_size_is_guarded(expression, lengths):
    accepted = served(eval(f"lambda x: {expression}"), sample(3), [sample(n) for n in range(6)])
    assert list(itertools.compress(range(6), accepted)) == lengths


@pytest.mark.parametrize(
    "expression",
    [
        "zeros((n, 2)), ones(n, 'int8'), full((2, n), x[:1].sum()), eye(n, k=1), identity(n)",
        "arange(n), arange(n, -1, -2), arange(stop=n, dtype='float32'), arange((x > 0).sum())",
        "linspace(0, 1, n), linspace(0.1, x.sum(), n, endpoint=False), linspace(n, 0, 3)",
        "array([n, x.sum()]), array([x, x], 'int32'), array(x, ndmin=2), asarray(x), float32(n)",
        "ascontiguousarray(x), ascontiguousarray(x[::-1]) * 1, asarray([[n], [1]])",
    ],
)
def test_functions_that_make_arrays_take_sizes(expression):
    def function(x):
        is_plain = type(x) is np.ndarray
        names = {it.__name__: it if is_plain else made for it, made in BY_FUNCTION.items()}
        return eval(expression, {**names, "x": x, "n": x.shape[0]})

    assert not traced(function, sample(3)).guards or "contiguous" in expression
    for length in 0, 1, 2, 7:
        check(function, sample(length), exact=True)


def test_a_sum_of_many_sizes():
    def function(*parts):
        whole = np.concatenate(parts)
        return whole[1:] * whole.size, whole.size * whole.size - whole.size

    check(function, *(sample(n % 4) for n in range(60)), sizes=["dynamic", "exact"])


def test_strides_are_guarded_only_if_a_view_would_show():
    def writes(x):
        x.reshape(-1)[0] = 99
        return x * 1

    others = [sample((5, 4)), sample((4, 5)).T, sample((4, 6)).T, sample((5, 8))[:, :4]]
    assert all(served(lambda x: x.reshape(-1) * 2, sample((3, 4)), others))
    for function in writes, lambda x: x.ravel():
        assert served(function, sample((3, 4)), others) == [True, False, False, False]
        assert served(function, sample((4, 3)).T, others) == [False, True, True, False]


def test_a_graph_that_writes_is_guarded_against_overlap():
    def function(x, y):
        x += 1
        return y * 2

    a = sample(6)
    program = traced(function, sample(3), sample(3))
    assert program.accepts([a[:3], a[3:]])
    assert not program.accepts([a[:3], a[1:4]])
    assert not program.accepts([a, a])


@pytest.mark.parametrize(
    "expression",
    [
        "n + m, n - m, n * m, -n, abs(m - n), n // m, n % m, divmod(-n, m), n**2, ~n",
        "n / m, n * 0.5, 2.0**n, n**0.5, n**-1, float(n), int(m), round(n), n + True",
        "n == m, n != m, n < m, n >= 2.5, bool(n), max(n, m), min(n, 1)",
        "n & 1, n | m, n << 2, n.bit_length(), f'{n:03}', [0] * n, list(range(m))",
        "n + np.int8(1), np.float32(2) * n, np.sqrt(n), np.ones(2, 'int8') * n",
        "n // (m - 2)",
        "isinstance(n, int), {5: 'five'}[n]",
    ],
)
def test_a_size_acts_as_an_int(expression):
    function = eval(f"lambda n, m: ({expression})")
    check(lambda x: function(*x.shape), sample((5, 2)), sizes=["dynamic", "exact"])
