"""Whether a value is stored, computed again or streamed never shows in a result."""

import numpy as np
import pytest
from support import bfloat16, f64, i64, library
from support.compare import assert_same

import opsmith.ops


@pytest.fixture(scope="module")
def ops():
    return library("storage")


def test_the_batch_reads_whole_sums_of_large_shared_tensors(ops):
    x, terms = np.ones((3, 2), np.float32), 10**6
    y = ops.shared_statistics(x, np.zeros(terms, np.float32), np.zeros(terms, np.int64))
    assert_same(y, [[2 * terms, terms]] * 3)


@pytest.mark.parametrize(("n", "d"), [(300, 40), (2, 700)], ids=["stored", "too large to store"])
def test_a_reduction_whose_shape_no_tensor_has(ops, n, d):
    query, key, value = np.random.default_rng(0).integers(-9, 9, (3, n, d)).astype(np.float64)
    assert_same(ops.linear_attention(query, key, value), query @ (key.T @ value))


@pytest.mark.parametrize("entries", [3, 2**40], ids=["stored", "too large to store"])
def test_a_table_costs_no_more_than_its_reads(ops, entries):
    ids = i64([2, 0, 1, 2])
    np.testing.assert_allclose(ops.look_up(ids, entries), np.exp(-ids / 8), rtol=1e-14)
    with pytest.raises(IndexError, match=rf"\b{entries}\b.*\btable\b"):
        ops.look_up(i64([0, entries, 0, 0]), entries)


def test_a_stored_element_raises_only_when_it_is_read(ops):
    x, inner, outer = f64([0]), np.zeros(100, np.int64), np.zeros(100, np.int64)
    inner[[37, 38]] = 7, 8
    assert_same(ops.gather_twice(x, inner, outer), np.ones(100))
    outer[99] = 38
    with pytest.raises(IndexError, match=r"index 8 .*\bx\b"):
        ops.gather_twice(x, inner, outer)


def test_a_loop_that_no_element_needs_never_starts(ops):
    assert_same(ops.guarded_series(f64([1, 2]), 2**62), [1, 2])
    assert_same(ops.guarded_series(f64([1, 9]), 2), [1, 1.5])
    assert ops.repeat(np.zeros((2, 0)), 2**40).shape == (2, 0)
    assert_same(ops.repeat(f64([1, 2]), 2), [1, 2, 1, 2])


@pytest.mark.parametrize("dtype", [np.float32, bfloat16])
def test_results_larger_than_any_cache_with_rows_at_every_alignment(dtype):
    x = np.random.default_rng(0).integers(-9, 9, (4001, 2003), np.int8).astype(dtype)
    whole = opsmith.ops.add_rms_norm(x, x, x[0])
    for start in range(0, len(x), 100):
        rows = x[start : start + 100]
        for part, result in zip(opsmith.ops.add_rms_norm(rows, rows, x[0]), whole, strict=True):
            assert part.tobytes() == result[start : start + 100].tobytes()
