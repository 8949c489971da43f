"""The real NVRTC compiles the standard kernels, and none spills. It runs nothing."""

import re
from functools import cache

import pytest
from support import FULL, library, quick

from opsmith import _native

LIBRARY = _native.Library("standard", None)
# Each op lists the kernels that copy and cast, and they need only one turn.
compile_once = cache(_native.cuda_compile)


def programs(name):
    """Every variant in a full run, and else each kernel's first: that for dense float32."""
    listed = _native.cuda_programs(LIBRARY.op(name).__self__)
    return listed if FULL else list(dict(reversed(listed)).items())


def usage(log):
    """Registers for each thread, and the bytes that are spilled and read back."""
    (registers,) = re.findall(r"Used (\d+) registers", log)
    spills = re.findall(r"(\d+) bytes spill (?:stores|loads)", log)
    assert spills, log
    return int(registers), sum(map(int, spills))


@pytest.mark.parametrize("architecture", quick([90], [80, 90]))
@pytest.mark.parametrize("name", quick(LIBRARY.names()[::2], LIBRARY.names()))
def test_no_standard_kernel_spills(name, architecture, record_testsuite_property):
    assert programs(name), "it has no CUDA kernel"
    for entry, source in programs(name):
        log = compile_once(entry, source, architecture)
        registers, spilled = usage(log)
        record_testsuite_property(f"{entry} sm_{architecture} registers", registers)
        assert spilled == 0, f"{source[:200]}\n{log}"


@pytest.mark.parametrize("name", quick(["names"], ["names", "functions", "numbers", "formulas"]))
def test_it_takes_awkward_names_and_every_function_and_form(name):
    """The host's compiler accepts some code that NVRTC does not."""
    owners = [getattr(value, "__self__", None) for value in vars(library(name)).values()]
    ops = [owner for owner in owners if isinstance(owner, _native.Op)]
    assert ops
    for op in ops:
        listed = _native.cuda_programs(op)
        assert listed, f"{op.name} has no CUDA kernel"
        for entry, source in dict(reversed(listed)).items():
            assert "warning" not in compile_once(entry, source, 80)


def test_a_spill_would_show():
    source = """
        extern "C" __global__ void __launch_bounds__(1024, 2) crowded(float *x) {
            float kept[64];
            #pragma unroll
            for (int k = 0; k < 64; k++) kept[k] = x[k * 1024 + threadIdx.x];
            __syncthreads();
            #pragma unroll
            for (int k = 0; k < 64; k++) x[k * 1024 + (threadIdx.x ^ 1)] = kept[63 - k];
        }"""
    registers, spilled = usage(_native.cuda_compile("crowded", source, 80))
    assert registers == 32 and spilled > 0
