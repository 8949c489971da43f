"""The shared cases on the stand-in, forward and backward, against the CPU's references."""

import numpy as np
import pytest
from support import bfloat16, quick, stand_in
from support.cases import BASIC, CASES, Random
from support.compare import assert_all_same, assert_close, assert_same, check_case
from support.device_arrays import Device, OnStandIn
from support.frameworks import by_name
from support.layouts import LAYOUTS

from opsmith import ops

NAMES = quick([*(case.name for case in BASIC), "dropout_add", "quantize_groups_fp8"], CASES)
FEW = ["layer_norm", "segment_sum"]


@pytest.mark.parametrize("name", NAMES)
def test_float32(device, name):
    check_case(device, CASES[name], "float32", n=40)
    with stand_in.in_order(reverse=True):
        check_case(device, CASES[name], "float32", b=2, n=1056)


@pytest.mark.parametrize("dtype", ["float64", "bfloat16", "float16"])
@pytest.mark.parametrize("name", quick(FEW, CASES))
def test_other_dtypes(device, name, dtype):
    if dtype not in CASES[name].dtypes:
        pytest.skip("the op has no such dtype")
    for n in quick([40], [19, 40]):
        check_case(device, CASES[name], dtype, n=n)


@pytest.mark.parametrize("layout", sorted(OnStandIn.layouts - {"dense"}))
@pytest.mark.parametrize("name", quick(FEW, CASES))
def test_layouts(device, name, layout):
    check_case(device, CASES[name], "float32", n=37, layouts=[layout])


@pytest.mark.parametrize(("b", "n"), [(0, 40), (5, 0), (0, 0)])
@pytest.mark.parametrize("name", NAMES)
def test_empty(device, name, b, n):
    """The stand-in refuses an empty grid."""
    check_case(device, CASES[name], "float32", b, n)


@pytest.mark.parametrize(("b", "n"), [(131, 1032), (1, 100_004), (5003, 8)])
@pytest.mark.parametrize("name", quick([*FEW, "softmax", "cross_entropy"], CASES))
def test_many_rows_and_long_rows(device, name, b, n):
    with Device(1):
        check_case(device, CASES[name], "float32", b, n)


def test_unaligned_rows(device):
    random = Random(0)
    aligned = [random(*shape).astype(bfloat16) for shape in ((7, 46), (7, 46), (46,))]
    shifted = [np.append(x.flat[0], x)[1:].reshape(x.shape) for x in aligned]
    for run in (device.call, device.gradients):
        assert_all_same(run(ops.add_rms_norm, *shifted), run(ops.add_rms_norm, *aligned))
    wide = [x.astype(np.float64) for x in aligned]
    assert_close(device.call(ops.add_rms_norm, *shifted)[0], ops.add_rms_norm(*wide).y)


def test_an_empty_batch(device):
    x, weight = np.empty((3, 0, 2520), np.float32), np.ones(2520, np.float32)
    launches = stand_in.count("launches")
    assert device.call(ops.rms_norm, x, weight).shape == (3, 0, 2520)
    assert stand_in.count("launches") == launches
    assert_all_same(device.gradients(ops.rms_norm, x, weight), [x, np.zeros(2520)])


def test_a_masked_row_spoils_only_itself(device):
    inf, nan = np.inf, np.nan
    x = np.float32([[1] * 4, [-inf] * 4, [0, nan, 0, 0], [0, 0, 0, inf], [0, -inf, 0, -inf]])
    assert_same(device.call(ops.softmax, x), [[0.25] * 4, *[[nan] * 4] * 3, [0.5, 0, 0.5, 0]])


def test_a_half_precision_scatter_adds_up_in_float32(device):
    x, ids = np.ones((4096, 8), bfloat16), np.zeros(4096, np.int64)
    assert_same(device.call(ops.segment_sum, x, ids, 1), np.full((1, 8), 4096))


@pytest.mark.parametrize("weight", [2.0, [0.1 * k for k in range(40)], [[0.3] * 2000] * 3])
def test_numbers_and_lists_go_to_the_device(device, weight):
    x = Random(0)(3, np.shape(weight)[-1] if np.ndim(weight) else 40).astype(np.float32)
    assert_close(device.call(ops.muladd, x, weight, 1.0), x.astype(float) * weight + 1)


def test_an_unused_result_has_no_gradient(device):
    random = Random(0)
    args = [random(*shape).astype(np.float32) for shape in ((3, 40), (3, 40), (40,))]
    upstream = [None, LAYOUTS["broadcast"](np.ones((3, 40), np.float32))]
    on_cpu = by_name("numpy").gradients(ops.add_rms_norm, *args, upstream=upstream)
    assert_all_same(device.gradients(ops.add_rms_norm, *args, upstream=upstream), on_cpu)
