"""What a process does once: read settings, find the driver and NVRTC, compile, and keep cubins."""

import ctypes.util
import re
import shutil
import subprocess
from textwrap import dedent

import pytest
from support import library, processes, stand_in

from opsmith import _native, ops

PRELUDE = """
import numpy as np, opsmith, pytest
from opsmith import ops
from support import device_arrays, stand_in
from support.device_arrays import asarray
"""
SILU = """
x = np.linspace(-3, 3, 40, dtype=np.float32)
def check_silu():
    np.testing.assert_allclose(ops.silu(asarray(x)).get(), ops.silu(x), 1e-5)
"""
NO_NVRTC = {"OPSMITH_NVRTC": "/missing/libnvrtc.so"}


def run_script(script, cache, **variables):
    """Gives its stderr. The stand-in is its NVRTC, unless `variables` say otherwise."""
    usual = {"OPSMITH_NVRTC": stand_in.path(), "OPSMITH_CACHE_DIR": cache}
    return processes.run_script(PRELUDE + dedent(script), **usual | variables).stderr


def op_of(function, module=ops):
    return getattr(module, f"_{function}").__self__


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has a driver")
def test_no_driver(tmp_path):
    script = """
        class Array:
            device = None
            __array_namespace__ = lambda _: device_arrays
            __dlpack_device__ = lambda _: (2, 0)
            __dlpack__ = lambda *_, **__: np.ones(3).__dlpack__()
        device_arrays.empty = lambda *_, **__: Array()
        device_arrays.from_dlpack = lambda array: array.__dlpack__()

        assert ops.silu(np.zeros(3)).tolist() == [0] * 3
        maps = open("/proc/self/maps").read()
        assert "libcuda" not in maps and "libnvrtc" not in maps
        with pytest.raises(RuntimeError, match="^silu: no CUDA driver was found.*Install NVIDIA's"):
            ops.silu(Array())
        opsmith.synchronize()
        assert ops.silu(np.zeros(3)).tolist() == [0] * 3
    """
    run_script(script, tmp_path)


def test_a_toolkits_stub_on_the_loaders_path_is_not_taken_for_the_driver(tmp_path):
    stub = ["c++", "-shared", "-x", "c++", "/dev/null", "-o", tmp_path / "libcuda.so"]
    subprocess.run(stub, check=True)
    (tmp_path / "libcuda.so.1").symlink_to(stand_in.path())
    script = """
        assert "libcuda" not in open("/proc/self/maps").read()
        assert [device[1] for device in opsmith._native.cuda_driver()[1]] == [80, 86]
    """
    run_script(script, tmp_path, LD_LIBRARY_PATH=str(tmp_path))


def test_no_nvrtc_or_one_too_new_for_the_driver(tmp_path):
    real, (major, _), _ = _native.cuda_compiler(80)
    script = f"""
def refusal(nvrtc):
    opsmith._native.set_cuda_tools(nvrtc, None)
    with pytest.raises(RuntimeError, match="^silu: NVRTC.* was not found for sm_80") as error:
        check_silu()
    return str(error.value)
assert "/missing/libnvrtc.so: " in refusal(None)
assert "nvrtcVersion" in refusal("libm.so.6")
assert {major} == 12 or "is too new for a driver of CUDA 12" in refusal({str(real)!r})
opsmith._native.set_cuda_tools(stand_in.path(), None)
check_silu()
"""
    run_script(SILU + script, tmp_path, **NO_NVRTC)


def test_an_architecture_that_no_nvrtc_knows():
    with pytest.raises(
        RuntimeError, match=r"(?s)for sm_10: run `pip install nvidia.*does not know sm_10"
    ):
        _native.cuda_compiler(10)


def test_a_compile_error_has_the_log():
    with pytest.raises(
        RuntimeError, match=r'(?s)cannot compile f for sm_80.*"unknown" is undefined'
    ):
        _native.cuda_compile("f", "__global__ void f() { unknown(); }", 80)


def test_the_cache_spares_the_compiler_and_heals(tmp_path):
    compiles = SILU + "check_silu()\nassert stand_in.count('compiles') == 1"
    run_script(compiles, tmp_path)
    (cubin,) = (tmp_path / "cubins").iterdir()
    # The second device is sm_86, which runs what was compiled for sm_80.
    run_script(SILU + "with device_arrays.Device(1): check_silu()", tmp_path, **NO_NVRTC)

    whole = cubin.read_bytes()
    cubin.write_bytes(whole[:-40])
    run_script(compiles, tmp_path)
    assert cubin.read_bytes() == whole
    assert [path.stat().st_mode & 0o777 for path in (cubin.parent, cubin)] == [0o700, 0o600]
    # A cache that other users can write to is not read.
    cubin.parent.chmod(0o777)
    run_script(compiles, tmp_path)
    # A cache that cannot be written.
    run_script(compiles, cubin)


@pytest.mark.usefixtures("device")
def test_carried_cubins_serve_only_their_major_architecture(tmp_path):
    edges = library("edges")
    for architecture in (80, 90):
        package = tmp_path / f"carries_{architecture}"
        shutil.copytree(edges.__path__[0], package)
        entry, source = _native.cuda_programs(op_of("double", edges))[0]
        _native.cuda_compile(entry, source, architecture, package / "cubins")
    script = f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        import carries_80, carries_90
        x = asarray(np.ones(40, np.float32))
        with pytest.raises(RuntimeError, match="NVRTC"):
            carries_90.double(x)
        assert carries_80.double(x).get().tolist() == [2] * 40
    """
    run_script(script, tmp_path / "cache", **NO_NVRTC)


def test_the_first_call_may_be_captured(tmp_path):
    """It pins the report, compiles, loads, and opts in to more shared memory."""
    script = """
        values = np.linspace(0, 1, 20_000, dtype=np.float32).reshape(1, -1).repeat(16, 0)
        with device_arrays.using(stand_in.Stream()) as stream:
            x = asarray(values)
            with stream.capture() as replay:
                y = ops.softmax(x)
            replay()
            np.testing.assert_allclose(y.get(), ops.softmax(values), 1e-5)
        assert stand_in.take_failure() is None
    """
    run_script(script, tmp_path)


@pytest.mark.parametrize("deterministic", [0, 1])
def test_a_scatter_repeats_its_bits_only_if_asked_to(tmp_path, deterministic):
    script = f"""
        random = np.random.default_rng(0)
        x, ids, results = random.random((500, 40), np.float32), random.integers(3, size=500), []
        for reverse in (False, True):
            with stand_in.in_order(reverse):
                results.append(ops.segment_sum(asarray(x), asarray(ids), 3).get())
            np.testing.assert_allclose(results[-1], ops.segment_sum(x, ids, 3), 1e-5)
        assert np.array_equal(*results) == {deterministic}
    """
    run_script(script, tmp_path, OPSMITH_CUDA_DETERMINISTIC=str(deterministic))


def test_an_error_that_no_call_raised(tmp_path):
    call = "ops.segment_sum(asarray(np.ones((1, 40), np.float32)), asarray(np.array([3])), 2)"
    in_child = f"""
        import os
        {call}.get()
        if os.fork() == 0:
            with pytest.raises(RuntimeError, match="forked after its first use"):
                {call}
        else:
            assert os.wait()[1] == 0
    """
    assert run_script(in_child, tmp_path).count("IndexError: segment_sum: index 3") == 1
    assert not run_script(
        f"with pytest.raises(IndexError): {call}", tmp_path, OPSMITH_CUDA_SYNC="1"
    )
    refusal = "pytest.raises(ValueError, match='OPSMITH_CUDA_SYNC is \"yes\"')"
    run_script(f"with {refusal}: {call}", tmp_path, OPSMITH_CUDA_SYNC="yes")


@pytest.mark.usefixtures("device")
def test_the_stand_in_catches_a_missing_barrier_in_generated_source(tmp_path):
    script = """
        x = np.random.default_rng(0).random((2, 4096), np.float32)
        weight = np.ones(4096, np.float32)
        expected, is_right = ops.layer_norm(x, weight, weight), []
        for reverse in (False, True):
            with stand_in.in_order(reverse):
                y = ops.layer_norm(asarray(x), asarray(weight), asarray(weight)).get()
            is_right.append(np.allclose(y, expected, atol=1e-4))
        assert all(is_right) == {}
    """
    run_script(script.format(True), tmp_path)
    (cubin,) = (tmp_path / "cubins").iterdir()
    programs = _native.cuda_programs(op_of("layer_norm"))
    entry, source = next(it for it in programs if f" {it[0]} ".encode() in cubin.read_bytes())

    # A block's fold has one barrier before its reads, and one before the next fold's writes.
    barriers = list(re.finditer(r"^ *__syncthreads\(\);$", source, re.M))[:2]
    assert len(barriers) == 2
    for barrier in barriers:
        planted = source[: barrier.start()] + source[barrier.end() :]
        _native.cuda_compile(entry, planted, 80, tmp_path / "planted")
        # The faulty kernel takes the sound one's place in the cache.
        next((tmp_path / "planted").iterdir()).replace(cubin)
        run_script(script.format(False), tmp_path)
