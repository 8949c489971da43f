"""Paddle's adapter, over the stand-in.

A CPU build of Paddle has no GPU tensors, streams or flags. So these tests have DLPack's exchange
API call its tensors a device's, supply the rest, and play the C++ bridge of static graphs.
"""

import ctypes
from ctypes import POINTER, c_bool, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p

import numpy as np
import paddle
import pytest
from support import device_arrays, stand_in
from support.compare import assert_close, assert_same
from support.device_arrays import pointer_in
from support.on_stand_in import depends_on_order, normal, per_length

import opsmith
from opsmith import _native, ops
from opsmith._paddle import eager, words

View = ctypes.PYFUNCTYPE(c_int, ctypes.py_object, c_void_p)


class Gpu:
    """Every tensor is on its device 1, unless `put` says otherwise."""

    def __init__(self, view):
        self.flags = {"FLAGS_cudnn_deterministic": False}
        self.stream = stand_in.Stream(1)
        self.lent = {}
        self._view, self._ordinals = view, {}

    def put(self, values, ordinal=1):
        tensor = paddle.to_tensor(values)
        self._ordinals[tensor.data_ptr()] = ordinal, tensor
        return tensor

    def get(self, tensor):
        self.stream.wait()
        return tensor.numpy()

    def view(self, tensor, described):
        status, address = self._view(tensor, described), tensor.data_ptr()
        ordinal, _ = self._ordinals.get(address, (1, None))
        if ordinal is not None:
            (c_int * 2).from_address(described + 8)[:] = 2, ordinal
            size = c_size_t(tensor.size * tensor.element_size())
            stand_in.driver().stand_in_lend(c_void_p(address), size, ordinal)
            self.lent[address] = tensor.detach()
        return status


@pytest.fixture
def gpu(device, monkeypatch):
    table = pointer_in(paddle.Tensor.__dlpack_c_exchange_api__, b"dlpack_exchange_api")
    slot = c_void_p.from_address(table + 40)
    own = slot.value
    gpu = Gpu(View(own))
    streams = {1: gpu.stream.address}
    monkeypatch.setattr(paddle.base.libpaddle, "_get_current_raw_stream", streams.get)
    monkeypatch.setattr(paddle, "get_flags", lambda _: gpu.flags)
    monkeypatch.setattr(eager, "_cuda_place", lambda _: paddle.CPUPlace())
    view = View(gpu.view)
    slot.value = ctypes.cast(view, c_void_p).value
    yield gpu
    slot.value = own
    opsmith.synchronize()
    for address in gpu.lent:
        stand_in.driver().stand_in_withdraw(c_void_p(address))


def test_a_call_runs_on_the_callers_stream_and_does_not_wait(gpu):
    x, weight = normal(19, 5), normal(19)
    waits = stand_in.count("waits")
    y = ops.rms_norm(gpu.put(x).T, gpu.put(weight))
    assert stand_in.count("waits") == waits
    assert_close(gpu.get(y), ops.rms_norm(x.T, weight))


def test_gradients(gpu):
    x, weight, upstream = normal(5, 19), normal(19), normal(19, 5).T.copy()
    args = [gpu.put(x), gpu.put(weight)]
    for arg in args:
        arg.stop_gradient = False
    # The engine reads gradients on the host.
    _native.set_cuda_sync(True)
    y = ops.rms_norm(*args)
    launches = stand_in.count("launches")
    gradients = paddle.grad(y, args, gpu.put(upstream))
    assert stand_in.count("launches") > launches
    for got, want in zip(gradients, opsmith.vjp(ops.rms_norm, x, weight)[1](upstream), strict=True):
        assert_close(gpu.get(got), want)


def test_in_place(gpu):
    args = normal(3, 8), normal(8, 3).T.copy(), normal(8)
    x, residual, weight = map(gpu.put, args)
    assert ops.add_rms_norm_(x, residual, weight).y is x
    assert x.inplace_version == residual.inplace_version == 1
    for got, want in zip((x, residual), ops.add_rms_norm(*args), strict=True):
        assert_close(gpu.get(got), want)


def test_only_a_skip_transform_argument_may_stay_on_the_cpu(gpu):
    x = gpu.put(np.float32([2, 4]))
    assert_same(gpu.get(per_length()(x, gpu.put([7, 7], None))), [1, 2])
    with pytest.raises(TypeError, match="swiglu: gate is on the CPU, but up is on cuda:1"):
        ops.swiglu(gpu.put(normal(2), None), x)
    with pytest.raises(TypeError, match="swiglu: gate is on cuda:1, but up is on cuda:0"):
        ops.swiglu(x, gpu.put(normal(2), 0))


def test_the_deterministic_flag(gpu):
    def sum_rows(x, ids):
        return gpu.get(ops.segment_sum(gpu.put(x), gpu.put(ids), 1))

    assert depends_on_order(sum_rows)
    gpu.flags["FLAGS_cudnn_deterministic"] = True
    assert not depends_on_order(sum_rows)


class Tensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("dtype", c_size_t),
        ("rank", c_size_t),
        ("shape", POINTER(c_int64)),
        ("device", c_int64),
    )


Allocate = ctypes.CFUNCTYPE(c_bool, c_void_p, c_size_t, POINTER(Tensor))
Fail = ctypes.CFUNCTYPE(None, c_void_p, c_int, POINTER(ctypes.c_char), c_size_t)


class Node(ctypes.Structure):
    _fields_ = (
        ("context", c_void_p),
        ("inputs", POINTER(Tensor)),
        ("input_count", c_size_t),
        ("words", c_char_p),
        ("word_count", c_size_t),
        ("stream", c_size_t),
        ("deterministic", c_bool),
        ("allocate", Allocate),
        ("fail", Fail),
    )


class Kernel(ctypes.Structure):
    _fields_ = (("run", ctypes.CFUNCTYPE(c_bool, c_void_p, POINTER(Node))), ("on_cpu", c_uint64))


def run_node(arrays, deterministic):
    """`segment_sum`, with a count of segments that the graph computes."""
    op = _native.Library("opsmith", None).op("segment_sum").__self__
    address = _native.PaddleKernel(op, [("t", 0), ("t", 1), ("i", 2)], [0], None).address
    kernel, outputs, errors = Kernel.from_address(address), [], []
    assert kernel.on_cpu == 0b100

    def describe(array):
        view, on_cpu = getattr(array, "_view", array), isinstance(array, np.ndarray)
        shape = (c_int64 * view.ndim)(*view.shape)
        dtype = words.DTYPES.index(view.dtype.name)
        return Tensor(view.ctypes.data, dtype, view.ndim, shape, -1 if on_cpu else 1)

    def allocate(_, output, tensor):
        asked = tensor.contents
        with device_arrays.Device(asked.device):
            array = device_arrays.empty(asked.shape[: asked.rank], words.DTYPES[asked.dtype])
        asked.data = array._view.ctypes.data
        outputs.append((output, array))
        return True

    node = Node(
        inputs=(Tensor * 3)(*map(describe, arrays)),
        input_count=3,
        stream=device_arrays.current_stream(1).address,
        deterministic=deterministic,
        allocate=Allocate(allocate),
        fail=Fail(lambda _, kind, text, length: errors.append(text[:length].decode())),
    )
    return dict(outputs)[0].get() if kernel.run(address, node) else errors[0]


@pytest.fixture
def side_stream(device):
    with device_arrays.using(stand_in.Stream(1)):
        yield


@pytest.mark.usefixtures("side_stream")
def test_a_node_of_a_static_graph():
    def sum_rows(x, ids, deterministic=False):
        with device_arrays.Device(1):
            arrays = device_arrays.asarray(x), device_arrays.asarray(ids), np.array(1)
        return run_node(arrays, deterministic)

    # In half precision it adds up in scratch.
    x, ids = np.ones((300, 4), np.float16), np.zeros(300, np.int32)
    assert_same(sum_rows(x, ids), [[300] * 4])
    assert depends_on_order(sum_rows)
    assert not depends_on_order(lambda x, ids: sum_rows(x, ids, True))
    with device_arrays.Device(1):
        mixed = run_node((device_arrays.asarray(x), ids, np.array(1)), False)
    assert mixed.startswith("segment_sum: x is on cuda:1, but ids is on the CPU")


def test_paddle_exports_the_stream_that_the_bridge_asks_for():
    core = ctypes.CDLL(f"{paddle.sysconfig.get_lib()}/libphi_core.so")
    assert hasattr(core, "_ZNK6paddle6Tensor6streamEv")
