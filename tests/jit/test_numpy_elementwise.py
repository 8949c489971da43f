"""Ufuncs, operators and casts on symbolic tensors, against NumPy."""

import itertools
import operator

import numpy as np
import pytest
from support import bfloat16, quick
from support.against_numpy import DTYPES, check, edges, sample, words

EXACT_UNARY = words("""
negative positive absolute fabs sign sqrt square floor ceil rint trunc isnan isinf isfinite
logical_not invert conjugate
""")
CLOSE_UNARY = words("""
exp expm1 exp2 log log2 log10 log1p sin cos tan tanh sinh cosh arcsin arccos arctan arcsinh
arccosh arctanh cbrt deg2rad rad2deg
""")
EXACT_BINARY = words("""
add subtract multiply divide floor_divide remainder fmod minimum maximum fmin fmax less
less_equal greater greater_equal equal not_equal logical_and logical_or logical_xor left_shift
right_shift heaviside divmod
""")
CLOSE_BINARY = ["power", "float_power", "arctan2", "logaddexp", "logaddexp2", "hypot"]
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "eq", "ge"]
SOME = quick(["bool", "int8", "int64", "float16", "float32"], DTYPES)
FIXED = ["fixed"]


@pytest.mark.parametrize("name", EXACT_UNARY + CLOSE_UNARY)
def test_unary_ufunc(name):
    for dtype in DTYPES:
        check(getattr(np, name), edges(dtype), exact=name in EXACT_UNARY, sizes=FIXED)


@pytest.mark.parametrize("name", EXACT_BINARY + CLOSE_BINARY)
def test_binary_ufunc(name):
    for first, second in itertools.product(SOME, repeat=2):
        a, b = edges(first)[:, None], edges(second)
        check(getattr(np, name), a, b, exact=name in EXACT_BINARY, sizes=FIXED)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "int64"])
def test_integer_powers_wrap(dtype):
    check(np.power, edges(dtype)[:, None], np.array([0, 1, 2, 7, 64, 127], dtype))


@pytest.mark.parametrize("name", OPERATORS)
def test_python_numbers_are_weak(name):
    function = getattr(operator, name)
    numbers = quick([True, 2, -3, 300, 0.1], [True, 0, 2, 49, -3, 300, 2**40, 0.1, -1.0, 1e300])
    for dtype, number in itertools.product(SOME, numbers):
        options = {"exact": name != "pow", "sizes": FIXED}
        check(lambda x, n=number: function(x, n), edges(dtype), **options)
        check(lambda x, n=number: function(n, x), edges(dtype), **options)
        check(
            function, edges(dtype), number, may_refuse=(name, dtype) == ("pow", "bool"), **options
        )


@pytest.mark.parametrize("name", OPERATORS)
def test_scalars_and_arrays_with_no_axes(name):
    values = [np.float32(1.5), np.int8(100), np.array(3), np.array(2.0), np.True_, 2, 0.5, 0]
    for a, b in itertools.product(values, repeat=2):
        check(getattr(operator, name), a, b, may_refuse=name == "pow", sizes=FIXED)


@pytest.mark.parametrize("source", [*DTYPES, bfloat16])
def test_astype(source):
    x = edges(source)
    for target in [*DTYPES, bfloat16]:
        # A float that the integer cannot hold has no defined cast.
        is_narrowing = x.dtype.kind in "fV" and np.dtype(target).kind in "iu"
        fitting = x[(x >= 0) & (x < 128)] if is_narrowing else x
        check(lambda x, target=target: x.astype(target), fitting, exact=True, sizes=FIXED)


@pytest.mark.parametrize(
    "expression",
    [
        "x + y * x - y",
        "x * 0.1",
        "x * 3",
        "np.exp(x)",
        "np.maximum(x, 0)",
        "x < y",
        "np.where(x > 0, x, y)",
        "x + y.astype('float32')",
        "x[::2], x.reshape(2, 3).T",
        "np.concatenate([x, y])",
        "x @ y",
        "x.max(), x.reshape(2, 3).min(0), x.argmax()",
    ],
)
def test_bfloat16(expression):
    check(eval(f"lambda x, y: ({expression})"), sample(6, bfloat16), sample(6, bfloat16, 1))


@pytest.mark.parametrize("dtype", SOME)
@pytest.mark.parametrize(
    "expression",
    [
        "np.where(x > 0, x, 0)",
        "np.where(x, 1, 2.5)",
        "np.where(x, 1, 0)",
        "np.where(x, True, False)",
        "np.where(x[:, None] > 1, x, np.float32(2))",
        "np.where(True, x, x[::-1])",
        "np.where(x[0] > 0, x[0], x[1])",
        "np.where(x > 1)",
        "np.clip(x, -1, 2)",
        "np.clip(x, 0.5, None)",
        "np.clip(x, -1000, 1000)",
        "np.clip(x, 2, 1)",
        "np.clip(x, x[::-1], 3)",
        "x.clip(max=1)",
        "np.clip(x[1], 0, 1)",
        "np.clip(x, 0, 1, out=x)",
        "np.nan_to_num(x)",
        "np.nan_to_num(x, nan=2, posinf=7)",
        "np.isclose(x, x[::-1]), np.isclose(x, 0.1), np.isclose(x, x, equal_nan=True)",
        "np.allclose(x, x), np.allclose(x[:2], x[:2])",
        "np.array_equal(x, x), np.array_equal(x, x[1:]), np.array_equal(x, x, True)",
        "np.isposinf(x), np.isneginf(x)",
        "np.select([x > 2, x > 0], [x, 5], 1)",
        "np.copysign(x, x[1]), np.copysign(3.0, x)",
        "(x > 0) & (x < 3) | ~(x == 1) ^ (x != 0)",
        "x & 1",
        "x >> 1, x << 3",
        "abs(x), +x",
        "-x",
        "divmod(x, 2)",
        "x + [1] * len(x)",
        "np.add(x, 1, dtype='float64')",
        "np.multiply.outer(x, x[:2])",
        "np.add(x, x, out=x)",
        "np.add(x, 1.5, out=x)",
        "np.add(x, 1, out=x, where=x > 1)",
        "np.less(x, 1, out=x)",
        "np.maximum(x[:-1], x[1:], x[1:])",
        "np.add(x, x, out=x[:1])",
        "x + x[:-1][None].T, x[:0] * 2",
        "x + np.ones(97)",
        "np.result_type(x, 1.0), np.can_cast(x, 'int16'), np.iscomplexobj(x)",
        "x.astype(x.dtype, copy=False), x.astype(x.dtype), x.copy(), np.copy(x), x.real, x.conj()",
        "x.astype('int16', casting='safe')",
    ],
)
def test_expression(expression, dtype):
    is_unsigned_select = dtype == "uint8" and "select" in expression
    check(eval(f"lambda x: ({expression})"), edges(dtype), may_refuse=is_unsigned_select)


@pytest.mark.parametrize("dtype", ["int32", "float16", "float32", "float64"])
def test_round(dtype):
    x = edges(dtype)
    check(lambda x: (np.round(x), x.round(1), np.around(x, 3), np.round(x[5])), x, exact=True)
    check(lambda x: (round(x[5]), round(x[6]), round(x[6], 1)), x, exact=True)
    check(lambda x: round(x[-1]), x)
    check(round, x)


@pytest.mark.parametrize("dtype", SOME)
def test_a_chain_on_large_arrays_rounds_and_wraps_at_each_step(dtype):
    def function(x, y):
        z = x * y + x * 3
        return np.where(z > y, z // 2 - 1, np.maximum(z, 0) * x).astype(x.dtype), z[1:] / 7

    x = np.resize(edges(dtype), (301, 131))
    check(function, x, sample(131, dtype), exact=True, sizes=FIXED)
    check(function, x.T, sample((131, 1), dtype), exact=True, sizes=FIXED)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [5, 5000])
def test_a_quotient_that_is_whole_stays_whole(dtype, length):
    x = np.arange(length, dtype=dtype) * 49
    check(lambda x: (x / 49, np.floor(x / 49.0), x / x[1], x / x[1:2], x // 49), x, exact=True)


@pytest.mark.parametrize(
    "expression",
    [
        "x.astype('complex64')",
        "x.astype('uint32')",
        "x + 1j",
        "x == None",
        "np.sort(x)",
        "np.nanmax(x.astype(bfloat16))",
        "np.add(x, 1, where=x > 0)",
        "np.add.at(x, [0, 0], 1)",
        "x.astype(int) | 4",
        "x.flags",
        "x.item(0)",
        "float(x[0])",
        "bool(x[0])",
        "np.asarray(x)",
        "str(x)",
    ],
)
def test_what_no_graph_holds_is_refused(expression):
    assert not check(eval(f"lambda x: {expression}"), sample(3), may_refuse=True)
