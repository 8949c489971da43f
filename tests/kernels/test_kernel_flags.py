"""`inplace`, `skip_transform` and `unified`, as a hand-written kernel sees them."""

import resource

import numpy as np
import pytest
from support import FLOAT_DTYPES, bfloat16, counting, f32, f64, i64
from support.compare import assert_all_same, assert_same
from support.kernels import kernel, kernels
from support.layouts import LAYOUTS, WRITABLE

both_languages = pytest.mark.parametrize("language", ["rust", "c++"])


@both_languages
@pytest.mark.parametrize("dtype", FLOAT_DTYPES.values())
def test_the_plain_function_updates_a_copy(framework, language, dtype):
    cache, rows = counting(3, 2, dtype=dtype), np.array([[8, 9]], dtype)
    out = framework.call(kernel(language, "append"), cache, rows, np.int32([1]))
    assert_all_same([out, cache], [[[0, 1], [8, 9], [4, 5]], counting(3, 2)])


@both_languages
@pytest.mark.parametrize("layout", WRITABLE)
def test_an_update_in_place(language, layout):
    cache = LAYOUTS[layout](counting(3, 2))
    assert kernel(language, "append_")(cache, f32([[8, 9]]), [1]) is cache
    assert_same(cache, [[0, 1], [8, 9], [4, 5]])
    x = LAYOUTS[layout](counting(200, 3, dtype=np.float16))
    kernel(language, "decay_")(x, [1, 2, 0.5])
    assert_same(x, counting(200, 3) * [1, 2, 0.5])


@both_languages
@pytest.mark.parametrize("dtype", [np.float16, bfloat16])
@pytest.mark.parametrize("rate", [0.75, 1.5])
def test_the_half_types_round_every_value_to_nearest(language, dtype, rate):
    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    with np.errstate(all="ignore"):
        assert_same(kernel(language, "decay")(x, rate), (x.astype(np.float32) * rate).astype(dtype))


@both_languages
def test_an_append_touches_only_its_rows(language):
    cache = np.zeros((1 << 18, 1024), np.float32)
    append, row = kernel(language, "append_"), np.ones((1, 1024), np.float32)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    append(cache, row, [77])
    # Even in huge pages, a gigabyte takes 512 faults to read.
    assert resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before < 200
    assert_same(cache[76:79, 0], [0, 1, 0])


@both_languages
def test_a_source_may_overlap_the_destination(language):
    cache = counting(3, 2)
    kernel(language, "append_")(cache, cache[:2], [1, 2])
    assert_same(cache, [[0, 1], [0, 1], [2, 3]])


@both_languages
def test_the_plain_function_broadcasts_and_promotes_its_destination(language):
    y = kernel(language, "decay")(f32([1, 2]), f64([[1], [3]]))
    assert y.dtype == np.float64
    assert_same(y, [[1, 2], [3, 6]])


@pytest.mark.parametrize("count", [0, 1, 30_000])
def test_batch_elements_share_a_destination_that_has_no_batch(count):
    table, calls, slots = f32([1, 1, 1]), i64(5), np.arange(count) % 3
    wanted = [1 + 2 * np.bincount(slots, minlength=3), 5 + count]
    assert_all_same(kernels().accumulate(table, calls, 2.0, slots), wanted)
    kernels().accumulate_(table, calls, 2.0, slots)
    assert_all_same([table, calls], wanted)


@both_languages
@pytest.mark.parametrize("layout", [it for it in LAYOUTS if it not in ("unaligned", "packed")])
def test_skip_transform_gives_the_callers_memory(language, layout):
    x = LAYOUTS[layout](counting(3, 4, dtype=np.float16))
    total, of_raw, of_plain = kernel(language, "inspect")(x, x)
    assert total == np.float16((x.ravel() * np.arange(1.0, 13)).sum())
    assert list(of_raw) == [x.ctypes.data, *(stride // 2 for stride in x.strides)]
    assert list(of_plain[1:]) == [4, 1]
    assert (of_plain[0] == x.ctypes.data) == x.flags.c_contiguous


@both_languages
def test_skip_transform_in_each_framework(framework, language):
    x = counting(2, 1, 3)
    assert_same(framework.call(kernel(language, "inspect"), x, x)[0], [8, 26])


@both_languages
def test_skip_transform_refuses_what_needs_a_copy(language):
    op, x = kernel(language, "inspect"), counting(2, 2)
    with pytest.raises(TypeError, match="raw is float32, but must be float64"):
        op(x, f64(x))
    with pytest.raises(ValueError, match="inspect: raw is unaligned"):
        op(LAYOUTS["unaligned"](x), x)
    assert op(x.tolist(), x.astype(np.float16)).total == 20


@pytest.mark.parametrize("layout", ["sliced", "reversed"])
def test_a_destination_can_skip_its_transform(layout):
    x = LAYOUTS[layout](f32([5, 5, 5]))
    assert kernels().stamp_(x).address == x.ctypes.data
    assert_all_same([kernels().stamp(x).y, x], [[5, 7, 9], [5, 6, 7]])


def test_side_effects_happen_on_every_call_and_in_order(framework):
    x = np.zeros(50_000, np.float32)
    first, second = (framework.call(kernels().ticket, x) for _ in range(2))
    assert_same(np.concatenate([first, second]) - first[0], np.arange(100_000))
