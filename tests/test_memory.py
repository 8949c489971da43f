"""Peak memory beyond a call's arguments and outputs. Each is measured in a process of its own."""

import ctypes
import multiprocessing
import platform
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from support import as_tuple, quick
from support.cases import CASES, Random
from support.layouts import lay_out

import opsmith

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="reads Linux's counters")

MB = 10**6
ROW_OPS = ["muladd", "silu", "swiglu", "gelu", "add_rms_norm", "layer_norm", "softmax", "rms_norm"]


def extra_bytes(framework, name, make_arguments, backward):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch"])
    with ProcessPoolExecutor(1, context) as child:
        return child.submit(measure, framework, name, make_arguments, backward).result()


def measure(framework, name, make_arguments, backward):
    case = CASES[name]
    # Scratch memory is per thread, so the bounds need a fixed number of them.
    opsmith.set_num_threads(2)

    def prepare(args):
        upstream = [np.ones_like(y) for y in as_tuple(case.op(*args))] if backward else None

        def run():
            if not backward:
                return as_tuple(framework.call(case.op, *args))
            results, pull_back = framework.vjp(case.op, args)
            return *results, *pull_back(upstream)

        return run

    prepare(case.arguments(2, 8, np.float32))()
    run = prepare(make_arguments())
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak()
    outputs = run()
    return peak() - before - sum(y.nbytes for y in outputs)


def peak():
    return 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])


def laid_out(name, b, n, layout):
    return lay_out(CASES[name].arguments(b, n, np.float32), [layout])


def sized(name, b, n, layout="dense"):
    return partial(laid_out, name, b, n, layout)


def long_state_space():
    return [x.astype(np.float32) for x in Random(0).state_space(2, 2048, 512, 16)]


def test_gaussian_sum_builds_no_matrix_of_pairs(framework):
    arguments = sized("gaussian_sum", 50_000, 50_000)
    assert extra_bytes(framework, "gaussian_sum", arguments, backward=True) < 100 * MB


def test_selective_scan_keeps_no_history_in_its_forward_pass(framework):
    # The history would take 134 MB, and even one state's history takes 8 MB.
    assert extra_bytes(framework, "selective_scan", long_state_space, backward=False) < 4 * MB


def test_cross_entropy_allocates_nothing_of_the_logits_size_but_their_gradient(framework):
    arguments = sized("cross_entropy", 256, 32_000)
    assert extra_bytes(framework, "cross_entropy", arguments, backward=True) < 4 * MB


@pytest.mark.parametrize("layout", ["dense", "transposed"])
@pytest.mark.parametrize("name", quick(["layer_norm", "softmax"], ROW_OPS))
def test_row_ops_make_no_temporary_as_large_as_an_input(framework, name, layout):
    # An input takes 34 MB.
    assert extra_bytes(framework, name, sized(name, 2048, 4096, layout), backward=True) < 8 * MB


def test_a_broadcast_arguments_gradient_is_never_held_at_full_size(framework):
    arguments = sized("swiglu/column", 2048, 4096)
    assert extra_bytes(framework, "swiglu/column", arguments, backward=True) < 8 * MB
