"""Has JAX's CPU programs call opsmith's CUDA handler, on the stand-in. See as_gpu.cc."""

import ctypes
import subprocess
import threading
from contextlib import contextmanager
from ctypes import CFUNCTYPE, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import jax
from support import stand_in
from support.device_arrays import pointer_in

from opsmith import _native
from opsmith._jax import function

_WIDTHS = {4: 4, 5: 8, 10: 2, 11: 4}


class Hooks(ctypes.Structure):
    _fields_ = (
        ("handler", c_void_p),
        ("stream", c_void_p),
        ("lend", CFUNCTYPE(None, c_void_p, c_int, c_int64)),
        ("allocate", CFUNCTYPE(c_void_p, c_size_t, c_size_t)),
        ("free", CFUNCTYPE(None, c_void_p, c_size_t)),
        ("finish", CFUNCTYPE(None)),
    )


class Gpu:
    def __init__(self):
        self.stream = stand_in.Stream(1)
        self.allocated, self.freed = [], []
        self._lent = set()
        # XLA may run two calls at once, which would withdraw each other's buffers.
        self._turn, self._holder = threading.Lock(), None

    def lend(self, data, dtype, count):
        if self._holder != threading.get_ident():
            self._turn.acquire()
            self._holder = threading.get_ident()
        self._lent.add(data)
        stand_in.driver().stand_in_lend(c_void_p(data), c_size_t(count * _WIDTHS[dtype]), 1)

    def allocate(self, size, alignment):
        self.allocated.append((self.stream.allocate(size), size))
        return self.allocated[-1][0] if alignment == 16 else None

    def free(self, data, size):
        self.freed.append((data, size))
        self.stream.free(data)

    def finish(self):
        try:
            self.stream.wait()
        finally:
            while self._lent:
                stand_in.driver().stand_in_withdraw(c_void_p(self._lent.pop()))
            self._holder = None
            self._turn.release()


@cache
def _hooks():
    with TemporaryDirectory() as folder:
        source, path = Path(__file__).with_suffix(".cc"), Path(folder, "as_gpu.so")
        options = ["-shared", "-fPIC", "-I", jax.ffi.include_dir()]
        subprocess.run(["c++", *options, source, "-o", path], check=True)
        library = ctypes.CDLL(str(path))
    hooks = Hooks.in_dll(library, "hooks")
    hooks.handler = pointer_in(_native.xla_handlers()[1], None)
    jax.ffi.register_ffi_target("as_gpu", jax.ffi.pycapsule(library.as_gpu))
    return hooks


@contextmanager
def as_gpu():
    """For programs that are lowered in this block."""
    with stand_in.in_use(), mock.patch.object(function.lowering, "TARGET", "as_gpu"):
        gpu, hooks = Gpu(), _hooks()
        hooks.stream = gpu.stream.address
        for name, prototype in Hooks._fields_[2:]:
            setattr(hooks, name, prototype(getattr(gpu, name)))
        yield gpu
