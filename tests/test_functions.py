"""The accuracy and the slope of each built-in function, as a formula sees it."""

import math
from math import inf, nan

import numpy as np
import pytest
import torch
from support import f32
from support.compare import assert_all_same, assert_close, assert_same
from support.frameworks import by_name

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
compute_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])

# These run in long double, where NumPy has it.
NUMPY_NAMES = ["abs", "sign", "sqrt", "exp", "expm1", "log", "log2", "log1p", "sin", "cos", "tan"]
UNARY = {name: getattr(np, name) for name in NUMPY_NAMES} | {
    "tanh": np.tanh,
    "atan": np.arctan,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": np.vectorize(math.erf),
    "erfc": np.vectorize(math.erfc),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "softplus": lambda x: np.logaddexp(x, 0),
}
SPECIAL = [0.0, -0.0, inf, -inf, nan, 1, -1, 2, -2, 0.5, -0.5, 3, -3]


@pytest.fixture
def ops(on_each_device):
    return on_each_device("functions")


def samples(dtype, count=3000):
    """Every magnitude, more densely where the functions bend and where `exp` overflows."""
    info, random = np.finfo(dtype), np.random.default_rng(0)
    magnitudes = np.exp2(random.uniform(info.minexp - info.nmant, info.maxexp, count))
    spans = [random.uniform(0, top, count) for top in (2, 30, 1.1 * np.log(info.max))]
    positive = np.concatenate([magnitudes, *spans, np.arange(1, 50) * np.pi / 2, [info.max]])
    return np.concatenate([positive, -positive, SPECIAL]).astype(dtype)


def assert_within_8_ulp(got, exact, scale=0):
    info, rounded = np.finfo(got.dtype), exact.astype(got.dtype)
    _, exponent = np.frexp(np.maximum(np.abs(rounded), scale))
    ulp = np.ldexp(np.longdouble(info.eps), exponent - 1).clip(info.smallest_subnormal)
    near = np.isfinite(rounded) & (rounded != 0) & (np.abs(got - exact) <= 8 * ulp)
    flushed = (np.abs(exact) < info.smallest_normal) & (np.abs(got) <= 8 * info.smallest_subnormal)
    cancelled = (rounded == 0) & (np.abs(got) <= 8 * info.eps * scale)
    wrong = ~(near | flushed | cancelled | (got == rounded) | (np.isnan(got) & np.isnan(exact)))
    assert not wrong.any(), (
        f"at {wrong.nonzero()[0][:5]}: {got[wrong][:5]} for {rounded[wrong][:5]}"
    )


@compute_types
@pytest.mark.parametrize("name", UNARY)
def test_functions_of_one_value(ops, name, dtype):
    x = samples(dtype)
    assert_within_8_ulp(getattr(ops.unary(x), name), UNARY[name](x.astype(np.longdouble)))


@compute_types
@pytest.mark.parametrize("name", ["sqrt", "expm1", "log1p", "sin", "tan", "tanh", "atan", "erf"])
def test_a_zero_keeps_its_sign(ops, name, dtype):
    y = getattr(ops.unary(np.array([0.0, -0.0], dtype)), name)
    assert_all_same([y, np.signbit(y)], [[0, 0], [False, True]])


@compute_types
def test_functions_of_two_values(ops, dtype):
    side = np.concatenate([samples(dtype, 30), np.array([1.001, 0.999], dtype)])
    a, b = (grid.ravel() for grid in np.meshgrid(side, side))
    results, (a, b) = ops.binary(a, b), (x.astype(np.longdouble) for x in (a, b))
    assert_within_8_ulp(results.power, a**b)
    assert_within_8_ulp(results.atan2, np.arctan2(a, b))
    top = np.maximum(np.abs(np.maximum(a, b)), 1)
    assert_within_8_ulp(results.logaddexp, np.logaddexp(a, b), top)


@compute_types
def test_powers_with_a_literal(ops, dtype):
    x = samples(dtype)
    wide = x.astype(np.longdouble)
    exponents = (np.full_like(wide, exponent) for exponent in (0.5, -2, 20))
    expected = [*(np.power(wide, exponent) for exponent in exponents), np.exp2(wide)]
    for got, exact in zip(ops.literal_powers(x), expected, strict=True):
        assert_within_8_ulp(got, exact)


@compute_types
def test_powers_of_two_are_exact(ops, dtype):
    k = np.arange(np.finfo(dtype).minexp, np.finfo(dtype).maxexp)
    powers = np.ldexp(dtype(1), k)
    assert_same(ops.unary(powers).log2, k)
    assert_same(ops.literal_powers(k.astype(dtype)).of_two, powers)


@compute_types
@pytest.mark.parametrize("n", [1, 3, 70])
def test_logsumexp_is_accurate_and_does_not_overflow(ops, dtype, n):
    x = samples(dtype)[: 300 * 70].reshape(-1, n)
    wide = x.astype(np.longdouble)
    top = np.maximum(np.abs(wide.max(1)), 1)
    assert_within_8_ulp(ops.row_logsumexp(x), np.logaddexp.reduce(wide, 1), top)


def test_classifying_and_converting(ops):
    results = ops.classify(f32([nan, inf, -inf, -2.5]))
    assert_all_same(results, [[1, 0, 0, 0], [0, 1, 1, 0], [0, 2.0**63, -(2.0**63), -2]])


@compute_types
@pytest.mark.parametrize("name", [*UNARY, "power", "atan2", "logaddexp"])
@pytest.mark.cpu_only
def test_slopes(ops, name, dtype):
    """The other results get no gradient, so their NaNs must not reach this one."""
    x = np.linspace(-3.1, 2.9, 23).astype(dtype)
    op, args = (ops.unary, [x]) if name in UNARY else (ops.binary, [np.abs(x), x[::-1].copy()])
    upstream = [np.ones_like(x) if field == name else None for field in op(*args)._fields]
    gradients = by_name("numpy").gradients(op, *args, upstream=upstream)

    others = {"softplus": torch.nn.functional.softplus, "power": torch.pow}
    reference = others.get(name) or getattr(torch, name)
    wide = [arg.astype(np.float64) for arg in args]
    defined = np.isfinite(by_name("torch").call(reference, *wide))
    for got, want in zip(gradients, by_name("torch").gradients(reference, *wide), strict=True):
        assert_close(got[defined], want[defined])
