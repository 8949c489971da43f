"""The stand-in for the CUDA driver and NVRTC, which runs kernels on the host."""

import ctypes
import subprocess
from contextlib import contextmanager
from ctypes import byref, c_char_p, c_int, c_longlong, c_size_t, c_void_p
from functools import cache
from pathlib import Path

import numpy as np

from opsmith import _native

BUILD = Path(__file__).resolve().parents[1] / "stand_in" / "build"


class DriverError(Exception):
    """A misuse of the driver, or a kernel's fault."""


@cache
def path():
    return Path(subprocess.check_output([BUILD], text=True).strip())


@cache
def driver():
    """Once it is loaded, opsmith takes it for the driver. The frameworks do not."""
    library = ctypes.CDLL(str(path()))
    library.stand_in_take_failure.restype = c_char_p
    library.stand_in_count.restype = c_longlong
    library.cuInit(0)
    return library


@contextmanager
def in_use():
    """Has opsmith compile with the stand-in. Whatever that catches in this block is an error."""
    driver()
    _native.set_cuda_tools(path(), path().with_name("cubins"))
    try:
        yield
    finally:
        _native.set_cuda_tools(None, None)
        _native.set_cuda_sync(False)
        failure = take_failure()
    assert failure is None


def call(name, *args):
    if status := getattr(driver(), name)(*args):
        raise DriverError(take_failure() or f"{name} gave {status}")


def handle(name, *args):
    """Calls a function whose first parameter is its result."""
    result = c_void_p()
    call(name, byref(result), *args)
    return result


def take_failure():
    """The first thing that the stand-in has caught since it was last asked, or None."""
    failure = driver().stand_in_take_failure()
    return failure and failure.decode()


def count(what):
    """Of "compiles", "loads", "launches" or "waits", so far."""
    return driver().stand_in_count(what.encode())


def context_of(device):
    return handle("cuDevicePrimaryCtxRetain", device).value


def current_context():
    return handle("cuCtxGetCurrent").value


@contextmanager
def on_device(device):
    call("cuCtxPushCurrent_v2", c_void_p(context_of(device)))
    try:
        yield
    finally:
        call("cuCtxPopCurrent_v2", None)


@contextmanager
def in_order(reverse):
    """The order of blocks, warps and lanes, for work that is waited for in this block."""
    driver().stand_in_set_reversed(reverse)
    try:
        yield
    finally:
        driver().stand_in_set_reversed(False)


class Stream:
    """Its work runs only when something waits for it. All memory is in a stream's order."""

    def __init__(self, device=0, is_default=False):
        self.device = device
        with on_device(device):
            self.address = 0 if is_default else handle("cuStreamCreate", 0).value

    def _call(self, name, *args):
        with on_device(self.device):
            call(name, *args, c_void_p(self.address))

    def allocate(self, size):
        address = c_void_p()
        self._call("cuMemAllocAsync", byref(address), c_size_t(size))
        return address.value

    def free(self, address):
        self._call("cuMemFreeAsync", c_void_p(address))

    def write(self, address, data):
        self._call("cuMemcpyHtoDAsync_v2", c_void_p(address), data, c_size_t(len(data)))

    def read(self, address, size):
        data = np.empty(size, np.uint8)
        self._call("cuMemcpyDtoHAsync_v2", data.ctypes, c_void_p(address), c_size_t(size))
        return data

    def wait(self):
        self._call("cuStreamSynchronize")

    @contextmanager
    def capture(self):
        """It gives a function that, after the block, queues the captured work again."""
        graph = c_void_p()
        call("cuStreamBeginCapture_v2", c_void_p(self.address), 0)
        try:
            yield lambda: self._call("cuGraphLaunch", graph)
        finally:
            call("cuStreamEndCapture", c_void_p(self.address), byref(graph))

    def launch(self, function, words, blocks=1, threads=(32, 1), shared_bytes=0):
        parameter = np.array(words, np.uint64)
        size = c_size_t(parameter.nbytes)
        extra = (c_void_p * 5)(1, parameter.ctypes.data, 2, ctypes.addressof(size), 0)
        shape = (blocks, 1, 1, *threads, 1, shared_bytes)
        with on_device(self.device):
            call("cuLaunchKernel", function, *shape, c_void_p(self.address), None, extra)


def compile_function(entry, source, device=0):
    """Compiles and loads a kernel with no help from opsmith."""
    program = handle("nvrtcCreateProgram", source.encode(), entry.encode(), 0, None, None)
    options = (c_char_p * 2)(b"--gpu-architecture=sm_80", b"--fmad=false")

    def output(what):
        size = c_size_t()
        call(f"nvrtcGet{what}Size", program, byref(size))
        text = ctypes.create_string_buffer(size.value)
        call(f"nvrtcGet{what}", program, text)
        return text

    if driver().nvrtcCompileProgram(program, c_int(2), options):
        raise DriverError(output("ProgramLog").value.decode())
    with on_device(device):
        module = handle("cuModuleLoadData", output("CUBIN"))
    return handle("cuModuleGetFunction", module, entry.encode())
