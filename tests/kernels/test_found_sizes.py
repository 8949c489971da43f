"""Returns with an axis `k <= n`."""

import numpy as np
import pytest
from support import FLOAT_DTYPES, f32
from support.compare import assert_all_same, assert_same
from support.kernels import kernel, kernels

both_languages = pytest.mark.parametrize("language", ["rust", "c++"])


@both_languages
@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values())
def test_results_are_cut_to_size(framework, language, dtype):
    x = np.array([1, 5, 2, 7], dtype)
    for threshold, places in [(0.0, [0, 1, 2, 3]), (3.0, [1, 3]), (9.0, [])]:
        results = framework.call(kernel(language, "above"), x, threshold)
        assert results[0].dtype == dtype
        assert_all_same(results, [x[places], places])


@pytest.mark.parametrize("language", ["rust", "c"])
def test_an_integer_result_alone(framework, language):
    assert_same(framework.call(kernel(language, "positive_places"), f32([1, -1, 2])), [0, 2])
    assert_same(framework.call(kernel(language, "positive_places"), f32([])), [])


@both_languages
def test_gradients_pass_through_a_found_size(framework, language):
    op, x = kernel(language, "above"), f32([1, 5, 2, 7])
    assert_all_same(framework.gradients(op, x, 3.0, upstream=[f32([2, 3]), None]), [[0, 2, 0, 3]])
    assert_all_same(framework.gradients(op, x, 9.0), [[0, 0, 0, 0]])


def test_the_bound_is_not_allocated():
    x = np.arange(1_000_000, dtype=np.float32)
    x[8] = 7.25
    pairs, count = kernels().close_pairs(x, 0.5)
    assert pairs.flags.c_contiguous and pairs.flags.owndata
    assert_all_same([pairs, count], [[[7, 8]], 1])


def test_two_axes_can_be_found():
    x = np.arange(12, dtype=np.float32).reshape(3, 4)
    assert_same(kernels().cpp_corner(x, 2, 3), x[:2, :3])


@pytest.mark.parametrize(
    ("op", "args", "message"),
    [
        (
            "any_sizes",
            (f32([1, 2]), 3, 3),
            "gave a 3 elements on axis 0, but k must be from 0 to 2",
        ),
        ("any_sizes", (f32([1, 2]), 1, 2), "gave b 2 elements on axis 0, but k is 1 in a"),
        ("cpp_corner", (f32([[1]]), 1, 2**40), "on axis 1, but b must be from 0 to 1"),
        ("cpp_corner", (f32([[1]]), -1, 1), "gave y -1 elements on axis 0"),
    ],
)
def test_a_size_that_breaks_the_spec_is_an_error(op, args, message):
    with pytest.raises(RuntimeError, match=f"^{op}: the kernel .*{message}"):
        getattr(kernels(), op)(*args)
