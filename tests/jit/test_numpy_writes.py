"""Item assignment and in-place operators, through aliases and views, against NumPy."""

import numpy as np
import pytest
from support import quick
from support.against_numpy import DTYPES, check, sample

STATEMENTS = """
x[0] = 1
x[1, 2] = 2.7
x[0, 0] = 300
x[0, 0] = np.nan
x[0, 0] = np.int64(300)
x[0, :2] = np.float64(2.5)
x[0, 0] = y[1, 1]
x[0, 0] = y[1]
x[0] = [1, 2, 3, 4]
x[0] = [y[0, 0], 2, 3, y[1, 1]]
x[0] = [y[0, 0].astype(int) * 0 + 300] * 4
x[0] = y[None, None, 1]
x[0] = y[:2]
x[3] = 0
x[...] = y
x[:] = y[0]
x[:, ::2] = y[:, 1::2]
x[1:] = x[:-1]
x[::-1] = x
x[:, :3] = x[:, :3].T
x[x > 0] = 0
x[x > 0] = y[x > 0]
x[x > 0] = y[0, :1]
x[x > 0] = y[0, :3]
x[x[:, 0] > 0] = y[0]
x[[0, 2, 0]] = y
x[[0, 1], [1, 2]] = 5
x[[0, 5]] = 1
x[y[:, 0].argmax()] = 7
x[: y[0].argmax()] = 7
x += y
x += 1
x += 0.5
x *= y[0]
x[0] += y
x -= x[::-1]
x /= 2
x //= 2
x **= 2
x[:, :3] @= y[:, :3]
x[0] += 1
x[0, 0] += 1
x[1:] += x[:-1]
x[x > 0] += 1
x[[0, 0, 1]] += 1
x[0], x[1] = x[1], x[0]
x[0, 0], x[1, 1] = x[1, 1], x[0, 0]
x[0:2][0] = 5
x[0][1] = 5
x[[0, 1]][0] = 5
x.T[1] = 5
x.reshape(-1)[5] = 9
x.T.reshape(-1)[5] = 9
x.ravel()[::2] = 9
x.flatten()[0] = 9
x[:, ::2].reshape(-1)[1] = 9
x[None, :, 1, None].squeeze()[0] = 9
x.fill(3)
x[0, 0].fill(3)
np.copyto(x, y)
np.copyto(x, y[None, :1])
np.fill_diagonal(x, 0)
np.put_along_axis(x, y.argmax(1)[:, None], 9, 1)
np.split(x, 2, 1)[1][...] = 0
np.broadcast_to(x, (2, 3, 4))[0] = 1
x.diagonal()[0] = 1
r = x; r += 1
r = x[0]; x[0, 1] = 7
r = x[0, 1]; x[0, 1] = 7
r = x[0, 1]; r += 1
r = x[0, 1, ...]; r += 1
r = x[0, 1]; r[...] = 1
r = x.diagonal(); x[1] = 7
r = np.broadcast_to(x[0], (2, 4)); x[0] = 7
r = x * 1; x[0] = 7
r = x.copy(); r[0] = 7
r = x.astype(x.dtype, copy=False); r[0] = 7
z = x * 1; r = z, z[0], z.T; z[0] = 7
z = x * 1; a, b = z[:2], z[1:]; a[1] = 7; b[0] += 1; r = a * 1, b
z = x * y; z.reshape(-1)[1] = 7; r = z
z = x.T * 1; z.reshape(-1)[1] = 7; r = z
z = np.zeros_like(x); z.ravel()[1] = 7; r = z
z = x[:, [0, 1]]; z.reshape(-1)[1] = 7; r = z
z = np.concatenate([x, x]); z.reshape(-1)[1] = 7; r = z
z = np.where(x > 0, x, 0); z.reshape(-1)[1] = 7; r = z
z = x[x > 0]; z[1:] = 7; z[0] += 1; r = z
r = [row.__iadd__(row[0]) for row in x]
""".strip().splitlines()


def function_of(statements):
    names = {"np": np}
    exec(f"def function(x, y):\n    r = None\n    {statements}\n    return r", names)
    return names["function"]


@pytest.mark.parametrize("statements", STATEMENTS)
def test_statements(statements):
    function = function_of(statements)
    for dtype in quick(["int8", "float32"], DTYPES):
        y = sample((3, 4), "float32" if dtype == "int8" else dtype, 1)
        for x in sample((3, 4), dtype), sample((4, 3), dtype).T, sample((3, 9), dtype)[:, :8:2]:
            check(function, x, y, sizes=quick(["dynamic"], ["fixed", "dynamic"]))


@pytest.mark.parametrize(
    "statements",
    [
        "x[1] = 7; r = y * 1",
        "x += y; y *= 2; r = x + y",
        "y[0] = x[2]; x[1] += 1; r = y[0], x.sum()",
    ],
)
@pytest.mark.parametrize("views", ["a, a", "a[:3], a[1:]", "a, a.T", "a[:3], a[:0:-1]"])
def test_arguments_that_overlap(statements, views):
    check(function_of(statements), *eval(views, {"a": sample((4, 4))}))


def test_arguments_that_interleave():
    a = sample((4, 4))
    check(function_of("x += y; y[0] = 1"), a[:, ::2], a[:, 1::2])


def test_read_only_argument():
    x = sample((3, 4))
    x.flags.writeable = False
    for statements in "x[0] = 1", "x += 1", "x[0][0] = 1", "r = x[0]", "r = x + 1; r[0] = 1":
        check(function_of(statements), x, sample(4))


def test_memory_that_is_shared_in_odd_ways_is_refused():
    a = sample(8)
    windows = np.ndarray((3, 3), a.dtype, a, 0, (4, 4))
    assert not check(function_of("x[0] = 1"), windows, sample(1), may_refuse=True)
    assert not check(function_of("x[0] = 1"), a, a.view("int32"), may_refuse=True)
