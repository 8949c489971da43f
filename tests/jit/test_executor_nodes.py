"""Each kind of node gives what NumPy does."""

import itertools
import operator
import os
import random

import numpy as np
import pytest
from support import bfloat16, quick
from support.graphs import Builder, run_node

from opsmith import _native

FLOATS = [np.float16, np.float32, np.float64]
INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.int64]
SPECIAL = [0.0, -0.0, 0.1, 0.5, -0.5, 1, -1, 1.5, 2, 2.5, -3, 7, 100, np.inf, -np.inf, np.nan]
ROUNDED = ["exp", "expm1", "log", "log2", "log1p", "logaddexp", "power"]
ROUNDED += ["sin", "cos", "tan", "tanh", "arctan", "arctan2"]
OF_INTEGERS = ["negative", "absolute", "sign", "add", "subtract", "multiply", "floor_divide"]
OF_INTEGERS += ["remainder", "minimum", "maximum", "less", "less_equal", "equal", "not_equal"]
EXACT = [*OF_INTEGERS, "divide", "sqrt", "floor", "ceil", "rint", "trunc"]
EXACT += ["isnan", "isinf", "isfinite"]
OF_NUMBERS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "eq", "min", "max"]


@pytest.fixture(autouse=True)
def no_warnings():
    with np.errstate(all="ignore"):
        yield


@pytest.fixture(params=quick(["avx2", "avx512"], ["portable", "avx2", "avx512"]))
def instruction_set(request):
    """A cap above what the machine has changes nothing."""
    best = _native.current_isa()
    if os.environ.get("OPSMITH_HOST_ONLY") != "1":
        _native.set_max_isa(request.param)
    yield
    _native.set_max_isa(best)


def assert_equal(found, expected):
    np.testing.assert_array_equal(found, expected, strict=True)


def assert_close(found, expected, steps=4):
    step = steps * np.finfo(expected.dtype).eps
    np.testing.assert_allclose(found, expected, step, np.finfo(expected.dtype).tiny, strict=True)


def whole_numbers(shape, dtype=np.float32, seed=0):
    """Sums of these are exact in any order."""
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(dtype)


def layouts(x):
    """The same values: row-major, column-major, backwards, spaced out, and unaligned."""
    spaced = np.zeros((*x.shape, 2), x.dtype)[..., 0]
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(x.dtype).reshape(x.shape)
    spaced[...] = unaligned[...] = x
    return [x, x.T.copy().T, np.flip(np.flip(x).copy()), spaced, unaligned]


@pytest.mark.parametrize("name", EXACT + ROUNDED)
def test_float_prims(name, instruction_set):
    ufunc = getattr(np, name)
    # A dense row and a strided one take different kernels.
    for dtype, step in itertools.product(FLOATS, [1, 2]):
        x = np.repeat(np.array(SPECIAL, dtype), step)[::step]
        args = [x[:, None], x][: ufunc.nin]
        found, expected = run_node("prim", *args, name=name), ufunc(*args)
        if name == "logaddexp":
            # Near 0 its two terms cancel, so the error is relative to them.
            found, expected = found + 1, expected + 1
        (assert_equal if name in EXACT else assert_close)(found, expected)


@pytest.mark.parametrize("length", [100, 100_000])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_arithmetic_is_exact_with_numbers_and_subnormals(dtype, length):
    x = np.arange(length, dtype=dtype)
    x[::3] *= np.finfo(dtype).smallest_subnormal
    for name, b in itertools.product(["add", "multiply", "divide"], [49.0, 0.1, dtype(10)]):
        assert_equal(run_node("prim", x, b, name=name), getattr(np, name)(x, b))


@pytest.mark.parametrize(("dtype", "least"), [(np.float32, -110), (np.float64, -750)])
def test_exp_gives_subnormal_numbers(dtype, least):
    x, limits = np.linspace(least, 0, 3000, dtype=dtype), np.finfo(dtype)
    found = run_node("prim", x, name="exp")
    np.testing.assert_allclose(found, np.exp(x), 4 * limits.eps, limits.smallest_subnormal)


def test_one_graph_follows_changing_numbers_and_layouts(instruction_set):
    builder = Builder()
    a, b = builder.input(np.ones((1, 1), "f4")), builder.input(np.ones((1, 1), "f4"))
    graph = builder.graph(builder.prim("multiply", builder.prim("add", a, b), builder.input(0.0)))
    for shape in [(1, 1), (3, 40), (200, 3), (0, 4), (200, 300)]:
        x = whole_numbers(shape)
        others = [*layouts(x), x[:1], x[:, :1], x[:1, :1]]
        for y, factor in itertools.product(others, [0.0, -0.0, 0.1, 0.0]):
            assert graph.run(x, y, factor)[0].tobytes() == ((x + y) * factor).tobytes()


@pytest.mark.parametrize("name", OF_INTEGERS)
def test_integer_prims_wrap_once_cast(name, instruction_set):
    ufunc = getattr(np, name)
    for dtype in INTEGERS:
        limits = np.iinfo(dtype)
        x = np.array([0, 1, -1, 2, -7, 100, limits.min, limits.max]).astype(dtype)
        args = [x[:, None], x][: ufunc.nin]
        expected, builder = ufunc(*args), Builder()
        wide = builder.prim(f"int_{name}", *args)
        assert_equal(builder.run(builder.node("cast", wide, dtype=expected.dtype.name)), expected)


@pytest.mark.parametrize("repeats", [1, 5000])
def test_casts(repeats):
    dtypes = [np.bool_, *INTEGERS, *FLOATS, bfloat16]
    for source, target in itertools.product(dtypes, dtypes):
        x = np.tile([0, 1, 0.4, 2.5, 100.7, 127, -0.9], repeats).astype(source)
        if source in INTEGERS:
            x[:2] = np.iinfo(source).min, np.iinfo(source).max
        found = run_node("cast", x, dtype=np.dtype(target).name)
        assert (found.dtype, found.tobytes()) == (target, x.astype(target).tobytes())


def test_a_number_that_a_dtype_cannot_hold():
    with pytest.raises(OverflowError, match="Python integer 300 out of bounds for int8"):
        run_node("cast", 300, dtype="int8")


@pytest.mark.parametrize("name", ["sum", "max", "min", "mean", "int_sum", "int_max", "any", "all"])
def test_reductions(name):
    dtype = {"int_sum": np.int32, "int_max": np.int64, "any": bool, "all": bool}.get(name, "f4")
    x = whole_numbers((3, 1, 5, 18), dtype)
    subsets = [it for count in range(5) for it in itertools.combinations(range(4), count)]
    for axes, keepdims, view in itertools.product(subsets, [False, True], layouts(x)):
        expected = np.asarray(getattr(np, name.removeprefix("int_"))(x, axes, keepdims=keepdims))
        found = run_node("reduce", view, name=name, axes=axes, keepdims=keepdims)
        (assert_close if name == "mean" else assert_equal)(found, expected)


@pytest.mark.parametrize("name", ["argmax", "argmin", "max", "min"])
def test_extremes_find_the_first_and_keep_nan(name):
    x = whole_numbers((40, 70))
    x[3, 50] = x[3, 60] = x[20, 50] = np.nan
    x[5], x[6] = np.inf, -np.inf
    for view, axis in itertools.product(layouts(x), [0, 1, None]):
        axes = [0, 1] if axis is None else [axis]
        found = run_node("reduce", view, name=name, axes=axes, keepdims=False)
        assert_equal(found, np.asarray(getattr(np, name)(x, axis)))
    with pytest.raises(ValueError, match="zero-size array|empty sequence"):
        run_node("reduce", x[:0], name=name, axes=[0], keepdims=False)


def test_a_long_sum_stays_accurate():
    x = np.full(3_000_000, 0.1, np.float32)
    found = run_node("reduce", x, name="sum", axes=[0], keepdims=False)
    assert_close(found, np.asarray(x.sum(dtype=np.float64), np.float32), steps=16)


MATMUL_SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((3, 5), (5,)),
    ((3, 5), (5, 4)),
    ((40, 33), (33, 21)),
    ((7, 1, 30), (30, 20)),
    ((2, 20, 30), (30,)),
    ((30,), (2, 30, 20)),
    ((2, 1, 20, 30), (3, 30, 10)),
    ((2, 1, 2, 3), (3, 3, 2)),
    ((0, 3), (3, 2)),
    ((30, 0), (0, 20)),
    ((0, 30, 30), (30, 30)),
    ((30, 30), (30, 0)),
    ((3, 101, 90), (3, 90, 110)),
]


@pytest.mark.parametrize("dtype", [*FLOATS, np.int8, np.int64, np.bool_])
def test_matmul(dtype):
    for left, right in MATMUL_SHAPES:
        a, b = whole_numbers(left, dtype), whole_numbers(right, dtype, seed=1)
        for views in zip(layouts(a), layouts(b), strict=True):
            assert_equal(run_node("matmul", *views), np.asarray(a @ b))
    with pytest.raises(ValueError, match=r"\(2,3\) and \(2,3\) do not fit"):
        run_node("matmul", np.ones((2, 3), dtype), np.ones((2, 3), dtype))


def test_one_graph_follows_changing_layouts():
    builder = Builder()
    a, b = builder.input(np.ones((1, 1))), builder.input(np.ones((1, 1)))
    graph = builder.graph(builder.node("matmul", a, b), builder.reduce("sum", a, [0]))
    squares = [it for n in (2, 3, 40, 2) for it in layouts(whole_numbers((n, n), np.float64))]
    for x in squares + squares[::-1]:
        product, total = graph.run(x, x)
        assert_equal(product, x @ x)
        assert_equal(total, x.sum(0))


def random_key(chance, shape):
    def bound():
        return chance.choice([None, None, *range(-6, 7)])

    def integers():
        lengths = chance.choice([(), (2,), (2,), (1,), (3, 1), (3,)])
        count, dtype = int(np.prod(lengths)), chance.choice(["int64", "int32", "int8"])
        return np.array([chance.randint(-3, 3) for _ in range(count)], dtype).reshape(lengths)

    def mask():
        lengths = shape[len(key) :][: chance.randint(1, 2)]
        count = int(np.prod(lengths))
        return np.array([chance.random() < 0.5 for _ in range(count)], bool).reshape(lengths)

    def step():
        return chance.choice([None, None, 1, 2, -1, -2, 9])

    makers = [integers, mask, lambda: chance.randint(-3, 3), lambda: chance.choice([None, True])]
    makers += [lambda: slice(bound(), bound(), step())] * 2
    key = []
    for _ in range(chance.randint(0, 4)):
        key.append(chance.choice(makers)())
    if chance.random() < 0.3:
        key.insert(chance.randint(0, len(key)), ...)
    return tuple(key)


@pytest.mark.parametrize("seed", quick([0], range(10)))
def test_random_subscripts(seed):
    chance, compared = random.Random(seed), 0
    for _ in range(600):
        shape = tuple(chance.randint(3, 5) for _ in range(chance.randint(1, 4)))
        x = np.arange(np.prod(shape)).reshape(shape).astype(chance.choice(["f2", "f4", "i8"]))
        x, key, builder = chance.choice(layouts(x)), random_key(chance, shape), Builder()
        try:
            picked = np.asarray(x[key])
        except IndexError:
            with pytest.raises(IndexError):
                builder.run(builder.subscript("index", key, x))
            continue
        value = -whole_numbers(picked.shape[chance.randint(0, picked.ndim) :], np.float64) / 2
        before, written = x.copy(), x.copy()
        written[key] = value
        outputs = builder.subscript("index", key, x), builder.subscript("setitem", key, x, value)
        for found, expected in zip(
            (*builder.run(*outputs), x), (picked, written, before), strict=True
        ):
            assert_equal(found, expected)
        compared += 1
    assert compared > 200


def test_setitem_reads_its_value_before_it_writes():
    builder, x = Builder(), np.arange(10.0)
    y = builder.prim("negative", x)
    shifted = builder.subscript("setitem", np.s_[1:], y, builder.subscript("index", np.s_[:-1], y))
    assert_equal(builder.run(shifted), -np.r_[0.0, x[:-1]])


def test_setitem_leaves_other_readers_their_values():
    builder, x = Builder(), np.arange(6.0)
    y = builder.prim("negative", x)
    view = builder.subscript("index", np.s_[:3], y)
    ones = builder.node("broadcast", builder.node("cast", 1, dtype="float64"), 3)
    outputs = [builder.subscript("setitem", 0, it, 9) for it in (y, ones)]
    found = builder.run(view, *outputs)
    assert [it.tolist() for it in found] == [[0, -1, -2], [9, -1, -2, -3, -4, -5], [9, 1, 1]]


def test_reshape():
    x = whole_numbers((2, 3, 4))
    shapes = [(24,), (6, 4), (2, 12), (4, -1), (1, 2, 1, 3, 2, 2), (3, 8), (2, 3, 4, 1)]
    for view, shape in itertools.product([*layouts(x), np.broadcast_to(x[:1], x.shape)], shapes):
        assert_equal(run_node("reshape", view, *shape), view.reshape(shape))
    with pytest.raises(ValueError, match=r"cannot reshape array of size 24 into shape \(5,-1\)"):
        run_node("reshape", x, 5, -1)


@pytest.mark.parametrize("shape", [(3, 4), (0, 4), (701, 803)])
def test_concatenate(shape):
    parts = layouts(whole_numbers(shape))
    for axis in (0, 1):
        assert_equal(run_node("concatenate", *parts, axis=axis), np.concatenate(parts, axis))
    with pytest.raises(ValueError, match="must match exactly"):
        run_node("concatenate", parts[0], parts[0][:, 1:], axis=0)


def test_arange_and_nonzero():
    for args in [(0, 5, 1), (5, 0, 1), (5, -6, -3), (2, 3, 10)]:
        assert_equal(run_node("arange", *args), np.arange(*args))
    for mask in layouts(whole_numbers((4, 5)) > 0):
        assert_equal(np.array(run_node("nonzero", mask, outs=2)), np.array(mask.nonzero()))


@pytest.mark.parametrize("name", OF_NUMBERS)
def test_numbers_follow_python(name):
    function = {"min": min, "max": max}.get(name) or getattr(operator, name)
    numbers = [0, 1, -1, 7, -3, True, 0.0, 2.0, -4.0, 7.5]
    for a, b in itertools.product(numbers, numbers):
        try:
            expected = function(a, b)
        except ZeroDivisionError:
            expected = ZeroDivisionError
        if expected is ZeroDivisionError or type(expected) is complex:
            with pytest.raises(expected if expected is ZeroDivisionError else ValueError):
                run_node("number", a, b, name=name)
        else:
            assert repr(run_node("number", a, b, name=name)) == repr(expected)


def test_an_int_that_leaves_int64_is_an_error():
    with pytest.raises(OverflowError, match="int64"):
        run_node("number", 2**62, 2, name="mul")
