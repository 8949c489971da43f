"""Calls that the driver packs, at its usual thresholds, beside the same calls on dense tensors."""

import numpy as np
import pytest
from support import bfloat16, normal

import opsmith
from opsmith import ops

DTYPES = [np.float32, bfloat16, np.float16, np.float64]


def assert_close(got, expected):
    """Sums may be grouped differently, which moves a result by a few of its own roundings."""
    tolerance = {2: 2**-7, 4: 1e-5, 8: 1e-12}[got.itemsize]
    assert got.dtype == expected.dtype
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    np.testing.assert_allclose(got, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [*range(1, 11), 15, 17, 32])
def test_many_short_rows_give_what_a_few_do(length, dtype):
    x, weight = normal((1501, length), dtype), normal(length, dtype, 1)
    for op, others in [(ops.softmax, ()), (ops.rms_norm, (weight,))]:
        few_at_a_time = [op(part, *others) for part in np.array_split(x, 150)]
        assert_close(op(x, *others), np.concatenate(few_at_a_time))


def test_the_gradient_of_a_weight_sums_all_short_rows():
    x, weight, upstream = normal((9001, 3), "f"), normal(3, "f", 1), normal((9001, 3), "f", 2)
    got = opsmith.vjp(ops.rms_norm, x, weight)[1](upstream)
    wide = opsmith.vjp(ops.rms_norm, x.astype("d"), weight.astype("d"))[1](upstream.astype("d"))
    for ours, expected in zip(got, wide, strict=True):
        assert_close(ours, expected.astype("f"))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(301, 515), (70, 5000), (2000, 5), (3, 2000), (5, 67, 130)])
def test_a_transposed_argument_gives_what_a_dense_one_does(shape, dtype):
    x, other = normal(shape, dtype), normal(shape, dtype, 1)
    for transposed in (np.asfortranarray(x), np.ascontiguousarray(x.mT).mT):
        np.testing.assert_array_equal(ops.swiglu(transposed, other), ops.swiglu(x, other))
        assert_close(ops.softmax(transposed), ops.softmax(x))


@pytest.mark.parametrize("dtype", DTYPES)
def test_transposed_core_axes_give_the_same_bits(dtype):
    x, weights = normal((2, 203, 517), dtype), (normal((203, 4), dtype, 1), normal(203, dtype, 2))
    transposed = np.ascontiguousarray(x.mT).mT
    got, expected = (ops.causal_conv1d(given, *weights) for given in (transposed, x))
    np.testing.assert_array_equal(got, expected)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("length", [3, 9, 100, 200, 5000])
def test_a_broadcast_argument_gives_the_bits_of_one_written_out(length, dtype):
    x = normal((2, 40_000 // length + 1, length), dtype)
    for shape in [(length,), (x.shape[1], 1), (2, 1, length), (2, 1, 1), ()]:
        up = normal(shape, dtype, 1)
        whole = np.broadcast_to(up, x.shape).copy()
        np.testing.assert_array_equal(ops.swiglu(x, up), ops.swiglu(x, whole))


@pytest.mark.parametrize("shape", [(301, 515), (2000, 3)])
def test_a_transposed_destination_gets_the_plain_results(shape):
    x, residual = (np.asfortranarray(normal(shape, "f", seed)) for seed in (0, 1))
    weight = normal(shape[1], "f", 2)
    expected = ops.add_rms_norm(x, residual, weight)
    ops.add_rms_norm_(x, residual, weight)
    np.testing.assert_array_equal([x, residual], expected)
