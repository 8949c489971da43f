"""Calls at the limits: offsets past 2^31, results too large to hold, and very many calls."""

import ctypes
import gc
import mmap
import sys

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from support import FULL, as_tuple, f32, i64, quick
from support.cases import CASES
from support.compare import assert_all_same, assert_close, assert_same
from support.frameworks import by_name

import opsmith
from opsmith import ops

FEW = ["swiglu/column", "layer_norm", "cross_entropy", "segment_sum", "selective_scan"]
MAP_NORESERVE = 0x4000


def untouched(count, dtype):
    """Zeros that take no memory until they are written."""
    flags = mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | MAP_NORESERVE
    memory = mmap.mmap(-1, count * np.dtype(dtype).itemsize, flags=flags)
    return np.frombuffer(memory, dtype)


def spread(x, axis):
    """The same values, with the ends of one axis more than 2^32 elements apart."""
    if not isinstance(x, np.ndarray) or x.ndim == 0 or x.shape[axis] < 2:
        return x
    rows = np.ascontiguousarray(np.moveaxis(x, axis, 0))
    step = 2**32 // (len(rows) - 1) + rows[0].size
    memory = untouched(step * len(rows), x.dtype)
    far = as_strided(memory, rows.shape, (step * x.itemsize, *rows.strides[1:]))
    far[...] = rows
    return np.moveaxis(far, 0, axis)


@pytest.mark.parametrize("axis", [0, -1])
@pytest.mark.parametrize("name", quick(FEW, CASES))
@pytest.mark.parametrize("framework", ["numpy", "torch", "paddle"])
def test_a_view_whose_offsets_pass_32_bits(framework, name, axis):
    framework, case = by_name(framework), CASES[name]
    dense = case.arguments(3, 19, np.float32)

    def outcome(args):
        gradients = framework.gradients(case.op, *args) if case.differentiable else []
        return [*as_tuple(framework.call(case.op, *args)), *gradients]

    for got, want in zip(outcome([spread(x, axis) for x in dense]), outcome(dense), strict=True):
        assert_close(got, want)


@pytest.mark.parametrize("axis", [0, -1])
def test_a_destination_whose_offsets_pass_32_bits(axis):
    dense = CASES["add_rms_norm"].arguments(3, 19, np.float32)
    far = [spread(x, axis) for x in dense]
    ops.add_rms_norm_(*far)
    assert_all_same(far[:2], ops.add_rms_norm(*dense))


def test_a_lookup_past_32_bits(framework):
    table, row = untouched(2**32 + 8, np.float32).reshape(-1, 8), 2**29
    table[row] = np.arange(8)
    query = f32([range(8)])
    expected = ops.rotary_embedding([0], query, None, 8, table[row:])[0]
    if framework is by_name("jax"):
        # Any other way in may copy the table.
        table = sys.modules["jax"].dlpack.from_dlpack(table, copy=False)
    assert_same(
        framework.call(ops.rotary_embedding, i64([row]), query, None, 8, table)[0], expected
    )


def test_more_empty_rows_than_could_be_visited():
    assert ops.softmax(np.empty((2**44, 0), np.float32)).shape == (2**44, 0)


def test_a_result_that_is_too_large_then_a_working_call(framework):
    x, ids = np.ones((1, 2**16), np.float32), i64([0])
    with pytest.raises(MemoryError, match=f"^segment_sum: cannot allocate {2**58} bytes"):
        framework.call(ops.segment_sum, x, ids, 2**40)
    with pytest.raises(ValueError, match="^segment_sum: .* whose size overflows"):
        framework.call(ops.segment_sum, x, ids, 2**47)
    assert_same(framework.call(ops.segment_sum, x, ids, 1), x)


class HeapCounts(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def memory_in_use():
    """The bytes that malloc has handed out, and at least 16 for each of Python's small objects."""
    gc.collect()
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = HeapCounts
    counts = mallinfo().counts
    mapped, on_heap = counts[4], counts[7]
    return mapped + on_heap + 16 * sys.getallocatedblocks()


def calls(name, kind):
    """A function that makes one call."""
    framework = by_name(name)
    x, weight, wrong = (framework.wrap(np.ones(shape, np.float32)) for shape in ((2, 8), 8, 3))

    def failing():
        try:
            ops.rms_norm(x, wrong)
        except ValueError:
            return
        raise AssertionError("it did not raise")

    if kind != "backward":
        return failing if kind == "failing" else lambda: ops.add_rms_norm(x, x, weight)
    if name == "numpy":
        return lambda: opsmith.vjp(ops.rms_norm, x, weight)[1](x)
    if name == "jax":
        pull_back = sys.modules["jax"].vjp(ops.rms_norm, x, weight)[1]
        return lambda: pull_back(x)
    weight.requires_grad = True
    return lambda: ops.rms_norm(x, weight).backward(x)


MANY_CALLS = [("numpy", "forward", 10**6)]
if FULL:
    MANY_CALLS += [("torch", "forward", 10**6), ("paddle", "forward", 10**5)]
    MANY_CALLS += [(name, "backward", 10**4) for name in ("numpy", "torch", "paddle")]
    MANY_CALLS += [(name, "failing", 10**4) for name in ("numpy", "torch", "paddle")]
    MANY_CALLS += [("jax", "forward", 10**4), ("jax", "backward", 10**4)]


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="reads glibc's counters")
@pytest.mark.parametrize(("name", "kind", "count"), MANY_CALLS)
def test_memory_stays_flat(name, kind, count):
    call, levels = calls(name, kind), []
    for _ in range(4):
        for _ in range(count // 4):
            call()
        levels.append(memory_in_use())
    # A leak takes at least 16 bytes a call, in every round. A pool that fills up does not.
    assert min(np.diff(levels)) < 4 * (count // 4)
