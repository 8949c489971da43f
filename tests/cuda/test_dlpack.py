"""CUDA arrays of libraries that opsmith knows only by DLPack and the array API."""

import sys
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
import torch
from support import device_arrays, f32, i64
from support.cases import Random
from support.compare import assert_close
from support.device_arrays import Array, Device, asarray

import opsmith
from opsmith import ops

pytestmark = pytest.mark.usefixtures("device")

X = f32(Random(0)(3, 40))
SILU = ops.silu(X.astype(float))


class Wrapper:
    """It predates `max_version`, and its device is a plain value."""

    def __init__(self, array):
        self.array, self.device = array, array.device.ordinal

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__(stream=stream)


def library_of_wrappers(make=device_arrays.empty):
    def empty(shape, *, dtype, device):
        with Device(device):
            return kind(make(shape, dtype))

    namespace = SimpleNamespace(**{**vars(device_arrays), "empty": empty})
    kind = type("Tensor", (Wrapper,), {"__array_namespace__": lambda _: namespace})
    return kind


def test_a_library_that_takes_its_device_by_keyword():
    kind = library_of_wrappers()
    with Device(1):
        x = kind(asarray(X))
    y = ops.silu(x)
    assert (type(y), y.device) == (kind, 1)
    assert_close(y.array.get(), SILU)


def test_a_library_is_found_by_its_package_as_cupy_is(monkeypatch):
    members = {
        name: getattr(Array, name) for name in vars(Array) if name.startswith(("__dl", "__init__"))
    }
    kind = type("ndarray", (), {**members, "get": Array.get, "__module__": "cupy_like._core"})
    package = ModuleType("cupy_like")
    vars(package).update(float32=np.float32, from_dlpack=device_arrays.from_dlpack)
    package.empty = lambda shape, dtype: recast(device_arrays.empty(shape, dtype), kind)
    monkeypatch.setitem(sys.modules, "cupy_like", package)

    y = ops.silu(recast(asarray(X), type("Subclass", (kind,), {})))
    assert type(y) is kind
    assert_close(y.get(), SILU)


def recast(array, kind):
    return kind(array._view, array._block)


def test_what_is_refused():
    x, other = asarray(X), library_of_wrappers()(asarray(X))
    with pytest.raises(
        TypeError, match="gate is a .*Array, but up is a .*Tensor: a call cannot mix"
    ):
        ops.swiglu(x, other)
    with pytest.raises(TypeError, match="but up is a PyTorch tensor: a call cannot mix frameworks"):
        ops.swiglu(x, torch.ones(3, 40))
    with pytest.raises(TypeError, match="^silu: x is complex64, which opsmith does not support"):
        ops.silu(asarray(X.astype(np.complex64)))
    with pytest.raises(TypeError, match="Wrapper is a CUDA array, but its library has no `empty`"):
        ops.silu(Wrapper(x))
    with pytest.raises(
        TypeError, match="`empty` gave a .*Tensor that is not writable, row-major float32"
    ):
        ops.silu(library_of_wrappers(lambda shape, _: device_arrays.empty(shape, np.float16))(x))


def test_the_librarys_own_error_for_scratch_comes_through():
    class OutOfMemory(Exception):
        pass

    def empty(shape, dtype):
        if dtype is np.uint8:
            raise OutOfMemory
        return device_arrays.empty(shape, dtype)

    with pytest.raises(OutOfMemory):
        ops.muladd(library_of_wrappers(empty)(asarray(X)), [2.0] * 40, 0.0)


def test_vjp():
    logits, target = asarray(X), asarray(i64([0, 39, -100]))
    loss, pull_back = opsmith.vjp(ops.cross_entropy, logits, target)
    on_cpu = opsmith.vjp(ops.cross_entropy, X.astype(float), i64([0, 39, -100]))[1]
    for upstream, same in ((loss, loss.get()), ([1, 2, 3], [1, 2, 3]), (None, None)):
        gradient, nothing = pull_back(upstream)
        assert nothing is None
        assert_close(gradient.get(), on_cpu(same)[0])
    with pytest.raises(
        TypeError, match="loss must be an array of support.device_arrays, not ndarray"
    ):
        pull_back(np.ones(3))
    with pytest.raises(ValueError, match=r"the gradient of loss has shape \(3, 40\)"):
        pull_back(logits)
