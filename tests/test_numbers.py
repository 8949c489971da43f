"""Precision, integers, rounding and NaN."""

from itertools import product
from math import inf, nan

import numpy as np
import pytest
from support import bfloat16, f32, f64, i64
from support.compare import assert_all_same, assert_same

LOWEST, HIGHEST = -(2**63), 2**63 - 1

compute_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])


@pytest.fixture
def ops(on_each_device):
    return on_each_device("numbers")


def wrap(value):
    return (value - LOWEST) % 2**64 + LOWEST


def pairs(first, second, dtype):
    return np.array(list(product(first, second)), dtype).T.copy()


def test_one_float64_tensor_makes_the_compute_type_float64(ops):
    narrow = ops.add_and_take_away(f32(1), f32(2**-30)).left
    wide = ops.add_and_take_away(f32(1), f64(2**-30)).left
    assert (narrow.dtype, narrow) == (np.float32, 0)
    assert (wide.dtype, wide) == (np.float64, 2**-30)


@pytest.mark.parametrize(("dtype", "big"), [(bfloat16, 256), (np.float16, 2048)])
def test_half_precision_is_rounded_once_even_through_a_return_or_a_call(ops, dtype, big):
    results = ops.add_and_take_away(np.array([big, big + 2], dtype), np.ones(2, dtype))
    assert [y.dtype for y in results] == [dtype, np.float32, dtype]
    assert_all_same(results, [[big, big + 4], [1, 1], [big + 2, big + 4]])


@pytest.mark.parametrize(("dtype", "half_step"), [(bfloat16, 2**-8), (np.float16, 2**-11)])
def test_float64_is_rounded_to_half_precision_in_one_step(ops, dtype, half_step):
    total = ops.add_and_take_away(np.ones(20, dtype), f64(half_step + 2**-40)).total
    assert_same(total, [1 + 2 * half_step] * 20)


def test_what_depends_only_on_attributes_sizes_and_literals_is_float64(ops):
    assert_same(ops.constant_part(f32([1, 2]), 1e12), [2.5, 5])


def test_integers_are_int64_and_wrap(ops):
    a, b = pairs(*[[LOWEST, -(2**31), -3, 1, 2**31 - 1, 2**53 + 1, HIGHEST]] * 2, np.int64)
    exact_a, exact_b = a.astype(object), b.astype(object)
    results = ops.integer_arithmetic(a, b)[:3]
    expected = exact_a + exact_b, exact_a * exact_b, -exact_a
    assert [y.tolist() for y in results] == [wrap(y).tolist() for y in expected]
    top = np.array([2**31 - 1], np.int32)
    assert ops.integer_arithmetic(top, top).total.tolist() == [2**32 - 2]


def test_true_division_and_a_literal_negative_power_give_floats(ops):
    r = ops.integer_arithmetic(i64([1, -4, 2, 0]), i64([2, 8, 0, 0]))
    assert_all_same([r.ratio, r.inverse], [[0.5, -0.5, inf, nan], [1, -0.25, 0.5, inf]])


def test_a_bool_counts_as_zero_or_one(ops):
    assert_same(ops.integer_arithmetic(i64([1, 1, -1]), i64([1, -1, -1])).truths, [3, 2, 1])


def test_integer_division_rounds_down(ops):
    a, b = pairs([LOWEST, -7, -6, 0, 7, HIGHEST], [LOWEST, -3, -1, 1, 2, HIGHEST], np.int64)
    quotient, remainder = ops.integer_division(a, b)
    assert quotient.tolist() == wrap(a.astype(object) // b.astype(object)).tolist()
    assert remainder.tolist() == (a.astype(object) % b.astype(object)).tolist()


def test_integer_division_by_zero(ops):
    with pytest.raises(ZeroDivisionError, match="integer_division"):
        ops.integer_division(i64([1, 2, 3]), i64([1, 0, 1]))


def test_an_integer_power_is_an_integer(ops):
    a, b = pairs([-3, -1, 0, 2, 7], [0, 1, 2, 39, 63, 64, HIGHEST], np.int64)
    expected = [wrap(pow(int(base), int(power), 2**64)) for base, power in zip(a, b, strict=True)]
    assert ops.integer_power(a, b).tolist() == expected
    with pytest.raises(ValueError, match="integer_power"):
        ops.integer_power(i64([2, 2]), i64([1, -1]))


@compute_types
def test_floor_ceil_and_round_half_to_even(ops, dtype):
    x = np.array([-2.5, -1.5, -0.5, -0.0, 0.5, 1.5, 2.5, 2.7, 2**23 + 1, 1e30, -inf, nan], dtype)
    x = np.append(x, np.nextafter(dtype(0.5), 0))
    assert_all_same(ops.roundings(x)[:3], [np.floor(x), np.ceil(x), np.rint(x)])


@compute_types
def test_int_truncates_and_saturates(ops, dtype):
    x = np.array([-2.7, -0.5, 2.7, 2**40, -(2**62), 2.0**63, 1e30, -1e30, inf, -inf, nan], dtype)
    expected = [-2, 0, 2, 2**40, -(2**62), HIGHEST, HIGHEST, LOWEST, HIGHEST, LOWEST, 0]
    assert ops.roundings(x).whole.tolist() == expected


def test_writing_to_a_narrower_integer_saturates(ops):
    x = i64([LOWEST, -(2**31) - 1, -40000, -129, -1, 0, 128, 256, 40000, 2**32 + 5, HIGHEST] * 3)
    for y, dtype in zip(ops.narrowed(x), [np.int8, np.uint8, np.int16, np.int32], strict=True):
        assert y.dtype == dtype
        assert_same(y, x.clip(np.iinfo(dtype).min, np.iinfo(dtype).max))


@compute_types
def test_float_arithmetic_raises_nothing_and_a_nan_wins(ops, dtype):
    a, b = pairs(*[[-inf, -7.5, -2, -0.0, 0, 0.25, 2, 7, inf, nan]] * 2, dtype)
    with np.errstate(all="ignore"):
        expected = [a / b, a // b, a % b, np.minimum(a, b), np.maximum(a, b), a < b, a != b]
    expected += [a.clip(-1, 1), np.maximum(a, 0), np.minimum(a, 0)]
    assert_all_same(ops.float_arithmetic(a, b), expected)


@compute_types
def test_a_multiply_is_not_fused_with_an_add_across_a_name(ops, dtype):
    a, b = np.random.default_rng(0).standard_normal((2, 100)).astype(dtype)
    assert_same(ops.product_minus(a, b, a * b), np.zeros(100))


@compute_types
def test_no_reciprocal_on_the_way_to_a_rounding_or_a_comparison(ops, dtype):
    d, multiples = np.arange(1, 200, dtype=dtype), np.tile(np.arange(40, dtype=dtype), (199, 1))
    r = ops.divide_row(d[:, None] * multiples, d)
    assert_all_same([r.down, r.whole, r.one], [multiples, multiples, multiples == 1])


@compute_types
def test_no_reciprocal_unless_it_is_a_normal_number(ops, dtype):
    info = np.finfo(dtype)
    d = np.array([info.smallest_subnormal, info.max, 0, inf], dtype)
    ratio = ops.divide_row(np.tile(d[:, None], 40), d).ratio
    assert_same(ratio, [[value] * 40 for value in (1, 1, nan, nan)])


def test_a_recurrence_rounds_to_the_compute_type_at_each_step(ops):
    assert_same(ops.running_sum(f32([2**24, 1, 1, 1])), [2**24] * 4)
    assert ops.running_sum(np.ones(1024, bfloat16))[-1] == 1024


@pytest.fixture(scope="module")
def tenths():
    """Equal terms are the hard case, since their rounding errors all lean one way."""
    return np.full(10**8, 0.1, np.float32)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("row_total", -1),
        ("column_totals", (-1, 1)),
        ("column_totals", (-1, 20)),
        ("batch_total", (-1, 1)),
        ("batch_total", (-1, 20)),
        ("scalar_scatter", -1),
        ("static_scatter", -1),
    ],
)
@pytest.mark.cpu_only
def test_a_hundred_million_terms_keep_their_accuracy(ops, tenths, name, shape):
    total = getattr(ops, name)(tenths.reshape(shape))
    np.testing.assert_allclose(total, float(tenths[0]) * tenths.size / total.size, rtol=1e-5)
