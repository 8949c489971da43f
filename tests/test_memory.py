"""Peak memory beyond a call's arguments and outputs. Each is measured in a process of its own."""

import ctypes
import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import as_tuple, library, quick
from support.cases import CASES, Random
from support.frameworks import by_name
from support.layouts import lay_out

import opsmith
from opsmith import ops

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads Linux's counters")

MB = 10**6
ROW_OPS = ["muladd", "silu", "swiglu", "gelu", "add_rms_norm", "layer_norm", "softmax", "rms_norm"]


@pytest.fixture(params=["numpy", "torch"])
def framework(request):
    """The others copy the arrays that a test gives them."""
    return by_name(request.param)


def extra_bytes(framework, name, make_arguments, backward, op=None):
    op, small = op or CASES[name].op, CASES[name].arguments(2, 8, np.float32)
    return in_child(measure, framework, op, small, make_arguments, backward)


def in_child(function, *args):
    context = multiprocessing.get_context("forkserver")
    # Autograd imports the last of these on first use, which is slow.
    context.set_forkserver_preload(["pytest", "torch", "torch.fx.experimental.symbolic_shapes"])
    with ProcessPoolExecutor(1, context) as child:
        return child.submit(function, *args).result()


def measure(framework, op, small, make_arguments, backward):
    # Scratch memory is per thread, so the bounds need a fixed number of them.
    opsmith.set_num_threads(2)
    # The warm-up is small, since scratch kept from a large call would hide the next one's.
    rise(framework, op, small, backward)
    return rise(framework, op, make_arguments(), backward)


def rise(framework, op, args, backward):
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak()

    def beyond(*arrays):
        return peak() - before - sum(array.nbytes for array in arrays)

    if not backward:
        return beyond(*as_tuple(framework.call(op, *args)))
    results, pull_back = framework.vjp(op, args)
    # Read now, or a temporary of the forward pass would pass for a gradient.
    forward = beyond(*results)
    upstream = [np.ones_like(y, order="C") for y in results]
    return max(forward, beyond(*results, *upstream, *pull_back(upstream)))


def peak():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def laid_out(name, b, n, layout):
    return lay_out(CASES[name].arguments(b, n, np.float32), [layout])


def sized(name, b, n, layout="dense"):
    return partial(laid_out, name, b, n, layout)


def long_state_space():
    return [x.astype(np.float32) for x in Random(0).state_space(2, 2048, 512, 16)]


def silu_twice(x):
    return ops.silu(ops.silu(x))


def test_the_measure_sees_a_temporary(framework):
    arguments = sized("silu", 2048, 4096)
    assert extra_bytes(framework, "silu", arguments, backward=False, op=silu_twice) > 30 * MB


@pytest.mark.parametrize("name", quick(["numpy"], ["numpy", "torch"]))
def test_gaussian_sum_builds_no_matrix_of_pairs(name):
    arguments = sized("gaussian_sum", 50_000, 50_000)
    assert extra_bytes(by_name(name), "gaussian_sum", arguments, backward=True) < 100 * MB


def test_selective_scan_keeps_no_history_in_its_forward_pass(framework):
    # The history would take 134 MB, and even one state's history takes 8 MB.
    assert extra_bytes(framework, "selective_scan", long_state_space, backward=False) < 4 * MB


def test_selective_scan_keeps_one_block_of_its_history_for_its_gradient():
    # The histories of the state and of its gradient would take 268 MB.
    extra = extra_bytes(by_name("numpy"), "selective_scan", long_state_space, backward=True)
    assert extra < 40 * MB


def test_cross_entropy_allocates_nothing_of_the_logits_size_but_their_gradient(framework):
    arguments = sized("cross_entropy", 256, 32_000)
    assert extra_bytes(framework, "cross_entropy", arguments, backward=True) < 4 * MB


@pytest.mark.parametrize("layout", ["dense", "transposed"])
@pytest.mark.parametrize("name", quick(["layer_norm", "softmax"], ROW_OPS))
def test_row_ops_make_no_temporary_as_large_as_an_input(framework, name, layout):
    # An input takes 34 MB.
    assert extra_bytes(framework, name, sized(name, 2048, 4096, layout), backward=True) < 8 * MB


def written_over(name, shape):
    """The rise in peak memory over an in-place call. Its arguments take 34 MB each."""
    opsmith.set_num_threads(2)
    op, x = getattr(library("in_place"), name), np.ones(shape, np.float32)
    args = [x.copy() for _ in range(op.__code__.co_argcount - len(op.__defaults__ or ()))]
    return rise(by_name("numpy"), op, args, backward=False) + x.nbytes


@pytest.mark.parametrize(
    ("name", "shape"), [("axpy_", 2**23), ("swap_halves_", (2048, 4096)), ("normalize_", 2**23)]
)
def test_an_in_place_call_makes_no_copy(name, shape):
    assert in_child(written_over, name, shape) < 1 * MB


def rotated_in_place(is_neox):
    """The rise in peak memory over a call on slices of one buffer, which takes 50 MB."""
    opsmith.set_num_threads(2)
    qkv, cache = np.ones((2048, 48 * 128), np.float32), np.ones((2048, 64), np.float32)
    query, key = qkv[:, : 32 * 128], qkv[:, 32 * 128 : 40 * 128]
    args = np.arange(2048), query, key, 128, cache, is_neox
    return rise(by_name("numpy"), ops.rotary_embedding_, args, False) + query.nbytes + key.nbytes


@pytest.mark.parametrize("is_neox", [True, False])
def test_rotary_embedding_copies_no_slice_of_a_buffer(is_neox):
    assert in_child(rotated_in_place, is_neox) < 2 * MB


def counted_by_columns():
    """The rise in peak memory over a call on a few panels, each of whose rows the threads share."""
    opsmith.set_num_threads(2)
    x, ids = np.ones((128_000, 200), np.float32).T, np.arange(128_000) % 20_000
    return rise(by_name("numpy"), library("storage").histograms, (x, ids, 20_000), False)


def test_the_copies_of_a_scatter_serve_every_row():
    # A packed panel takes 16 MB, and fresh copies for each row would take ten times that.
    assert in_child(counted_by_columns) < 50 * MB


def test_dropout_holds_no_mask(framework):
    # A mask of bits would take 2 MB.
    arguments = sized("dropout_add", 4096, 4096)
    assert extra_bytes(framework, "dropout_add", arguments, backward=True) < 2 * MB


def test_a_broadcast_arguments_gradient_is_never_held_at_full_size(framework):
    arguments = sized("swiglu/column", 2048, 4096)
    assert extra_bytes(framework, "swiglu/column", arguments, backward=True) < 8 * MB
