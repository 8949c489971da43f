"""Returns that may be None, fp8, dtype attributes and split axes, in hand-written kernels."""

import ml_dtypes
import numpy as np
import pytest
from support import FLOAT8, f32, stand_in
from support.compare import assert_all_same, assert_same
from support.device_arrays import OnStandIn
from support.frameworks import by_name
from support.kernels import PREFIXES, kernel, kernels

import opsmith


@pytest.fixture(params=[*PREFIXES, "cuda"])
def side(request):
    """A language whose kernel of an op is wanted, and the arrays that reach it."""
    if request.param != "cuda":
        yield request.param, by_name("numpy")
        return
    with stand_in.in_use():
        yield "rust", OnStandIn()
        opsmith.synchronize()


@pytest.mark.parametrize("name", FLOAT8)
def test_a_kernel_reads_and_writes_every_code_of_fp8(side, name):
    (language, arrays), top = side, float(ml_dtypes.finfo(name).max)
    codes = np.arange(256, dtype=np.uint8).view(name)
    values = np.unique(f32(codes))
    values = values[np.isfinite(values)]
    ties = (values[1:] + values[:-1]) / 2
    special = f32([1.07 * top, 1e30, np.inf, np.nan, 1e-30])
    x = np.concatenate([values, ties, np.nextafter(ties, 0), np.nextafter(ties, top), special])
    expected = np.clip(x, -top, top).astype(name)

    before = np.resize(codes, len(x))
    cache, mirror = arrays.wrap(before.copy()), arrays.wrap(before.copy())
    results = kernel(language, "store_")(cache, mirror, arrays.wrap(x), True)
    assert results.out is cache and results.mirrored is mirror
    assert_all_same(arrays.unwrap_all(results), [expected, -f32(expected), before])


@pytest.mark.parametrize("name", ["float16", "float8_e5m2"])
def test_a_kernel_gets_none_for_what_is_absent(side, name):
    language, arrays = side
    for op in "store", "store_":
        args = np.zeros(2, name), None, f32([1, 2]), False
        out, mirrored, old = arrays.call(kernel(language, op), *args)
        assert (out.dtype, mirrored, old) == (name, None, None)
        assert_same(out, [1, 2])


@pytest.mark.parametrize("side", ["rust", "cuda"], indirect=True)
@pytest.mark.parametrize("source", ["float32", "float8_e4m3fn"])
def test_a_dtype_attribute_is_its_name_and_a_split_axis_is_whole(side, source):
    x = np.array([[1, 3, 6, 448], [-2, 0, 5, 1]], source)
    q, count = side[1].call(kernels().shrink, x, 2, ml_dtypes.float8_e5m2)
    assert (q.dtype, count) == ("float8_e5m2", None)
    assert_same(q, [[2, 6, 6, 448], [-4, 0, 5, 1]])
    q, count = side[1].call(kernels().shrink, x, 4, "float8_e4m3fn", True)
    assert q.dtype == "float8_e4m3fn"
    assert_all_same([q, count], [x, [1, 1]])
