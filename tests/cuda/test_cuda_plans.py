"""Which kernels a call launches, and what makes it compile one."""

import numpy as np
import pytest
from support import stand_in
from support.cases import Random
from support.compare import assert_close
from support.frameworks import by_name

from opsmith import ops


def floats(*shapes):
    random = Random(0)
    return [random(*shape).astype(np.float32) for shape in shapes]


def counted(what, run):
    before = stand_in.count(what)
    result = run()
    return stand_in.count(what) - before, result


@pytest.mark.parametrize(
    ("rows", "n", "launches"),
    [(40, 8, 1), (40, 1024, 1), (40, 40_000, 1), (1, 200_000, 5)],
    ids=["a thread or two", "a block", "too long to keep", "two stages for each reduction"],
)
def test_softmax_is_one_kernel_unless_rows_are_few_and_long(device, rows, n, launches):
    (x,) = floats((rows, n))
    count, y = counted("launches", lambda: device.call(ops.softmax, x))
    assert count == launches
    assert_close(y, ops.softmax(x.astype(np.float64)))


def test_a_weights_gradient_is_added_up_by_the_kernel_that_has_the_row(device):
    args = floats((24, 1024), (1024,))
    count, gradients = counted("launches", lambda: device.gradients(ops.rms_norm, *args))
    assert count == 3, "the op, its gradient, and the sum of the groups' shares"
    exact = by_name("numpy").gradients(ops.rms_norm, *(x.astype(np.float64) for x in args))
    for got, wanted in zip(gradients, exact, strict=True):
        assert_close(got, wanted)


@pytest.mark.parametrize("shape", [(1, 4_000_000), (500_000, 8)])
def test_long_sums_keep_their_accuracy(device, shape):
    x = np.full(shape, 0.1, np.float32)
    _, grad_weight = device.gradients(ops.rms_norm, x, np.ones(shape[1], np.float32), 0.0)
    np.testing.assert_allclose(grad_weight, shape[0], rtol=2e-6)


def test_no_size_or_attribute_needs_another_kernel(device):
    device.call(ops.rms_norm, *floats((40, 64), (64,)), 1e-6)
    for shape, eps in [((40, 64), 0.5), ((3, 7, 2048), 1e-6), ((900, 8), 0.0)]:
        args = (*floats(shape, shape[-1:]), eps)
        count, y = counted("loads", lambda args=args: device.call(ops.rms_norm, *args))
        assert count == 0
        assert_close(y, ops.rms_norm(*args))


@pytest.mark.parametrize("is_neox", [True, False])
def test_a_rotation_of_slices_of_one_buffer_copies_nothing(device, is_neox):
    qkv, cache = floats((9, 8 * 24), (7, 16))
    positions = Random(1).below(7, 9)

    def arguments(positions, qkv, cache):
        return positions, qkv[:, :96], qkv[:, 96:144], 24, cache, is_neox

    expected = np.hstack([*ops.rotary_embedding(*arguments(positions, qkv, cache)), qkv[:, 144:]])
    tensors = [device.wrap(array) for array in (positions, qkv, cache)]
    count, _ = counted("launches", lambda: ops.rotary_embedding_(*arguments(*tensors)))
    assert count == 4, "the rotated part and the rest, of the query and of the key"
    assert_close(device.unwrap(tensors[1]), expected.astype(np.float64))
