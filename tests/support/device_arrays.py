"""A small array library over the stand-in's memory, which speaks DLPack as CuPy does.

Each device has a current stream, in whose order arrays are made and freed.
"""

import ctypes
import sys
import weakref
from contextlib import contextmanager
from functools import cache

import numpy as np
from numpy import bool_, float16, float32, float64, int8, int16, int32, int64, uint8  # noqa: F401
from numpy.lib.array_utils import byte_bounds

import opsmith
from support import AS_BITS, as_tuple, stand_in
from support.frameworks import Framework

_CUDA = 2
_TYPE_CODES = {"bfloat16": 4, "float8_e4m3fn": 10, "float8_e5m2": 12}
pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)
_devices = [0]
_streams = {}


class Device:
    """A `with` block makes it the one on which arrays are made."""

    def __init__(self, ordinal):
        self.ordinal = ordinal

    def __enter__(self):
        _devices.append(self.ordinal)

    def __exit__(self, *_):
        _devices.pop()


def current_stream(ordinal=None):
    ordinal = _devices[-1] if ordinal is None else ordinal
    return _streams.get(ordinal) or default_stream(ordinal)


@cache
def default_stream(ordinal):
    return stand_in.Stream(ordinal, is_default=True)


@contextmanager
def using(stream):
    before, _streams[stream.device] = _streams.get(stream.device), stream
    try:
        yield stream
    finally:
        _streams[stream.device] = before


class Array:
    def __init__(self, view, block):
        # A NumPy array at the device's addresses. It keeps the layout, and is never read.
        self._view = view
        self._block = block
        self.shape, self.dtype = view.shape, view.dtype
        self.device = Device(block.stream.device)

    def __getitem__(self, key):
        return type(self)(self._view[key], self._block)

    def __array_namespace__(self):
        return sys.modules[__name__]

    def __dlpack_device__(self):
        return _CUDA, self.device.ordinal

    def __dlpack__(self, *, stream=None, max_version=None):
        """NumPy's capsule, with this device written into it."""
        assert stream == _number(current_stream(self.device.ordinal)), "it would have to wait"
        view = self._view.view(AS_BITS.get(self.dtype.name, self.dtype))
        capsule = view.__dlpack__(max_version=max_version)
        name, offset = (b"dltensor_versioned", 32) if max_version else (b"dltensor", 0)
        tensor = pointer_in(capsule, name) + offset
        (ctypes.c_int32 * 2).from_address(tensor + 8)[:] = self.__dlpack_device__()
        if code := _TYPE_CODES.get(self.dtype.name):
            ctypes.c_uint8.from_address(tensor + 20).value = code
        return capsule

    def get(self):
        """Waits for the current stream, and copies to the host."""
        block, view = self._block, self._view
        data = current_stream(self.device.ordinal).read(block.address, block.size)
        offset = view.ctypes.data - block.address if view.size else 0
        return np.ndarray(view.shape, view.dtype, data, offset, view.strides)

    def set(self, values):
        """For a dense array."""
        data = np.broadcast_to(values, self.shape).astype(self.dtype).tobytes()
        current_stream(self.device.ordinal).write(self._view.ctypes.data, data)


class _Block:
    def __init__(self, size):
        self.stream, self.size = current_stream(), max(size, 1)
        self.address = self.stream.allocate(self.size)
        weakref.finalize(self, self.stream.free, self.address).atexit = False

    def view(self, shape, dtype, offset=0, strides=None):
        memory = (ctypes.c_char * self.size).from_address(self.address)
        return np.ndarray(shape, dtype, memory, offset, strides)


def empty(shape, dtype):
    block = _Block(int(np.prod(shape)) * np.dtype(dtype).itemsize)
    return Array(block.view(shape, dtype), block)


def zeros_like(array):
    return asarray(np.zeros(array.shape, array.dtype))


def asarray(values):
    """A copy with the same strides, gaps and alignment, in a block that ends where it does."""
    if values.size == 0:
        return empty(values.shape, values.dtype)
    low, high = byte_bounds(values)
    block = _Block(low % 16 + high - low)
    block.stream.write(block.address + low % 16, ctypes.string_at(low, high - low))
    offset = low % 16 + values.ctypes.data - low
    view = block.view(values.shape, values.dtype, offset, values.strides)
    view.flags.writeable = values.flags.writeable
    return Array(view, block)


def from_dlpack(array):
    array.__dlpack__(stream=_number(current_stream(array.__dlpack_device__()[1])))
    raise NotImplementedError("only opsmith's question about the stream is answered")


def _number(stream):
    return stream.address or 1


class OnStandIn(Framework):
    """It is not in `frameworks/`, as compiling and emulating every shared test takes too long."""

    layouts = Framework.layouts - {"packed"}

    def wrap(self, value):
        return asarray(value) if isinstance(value, np.ndarray) else value

    def unwrap(self, tensor):
        assert type(tensor) is Array
        return tensor.get()

    def vjp(self, op, args):
        results, pull_back = opsmith.vjp(op, *map(self.wrap, args))

        def float_gradients(upstream):
            return [self.unwrap(g) for g in pull_back(*map(self.wrap, upstream)) if g is not None]

        return self.unwrap_all(as_tuple(results)), float_gradients
