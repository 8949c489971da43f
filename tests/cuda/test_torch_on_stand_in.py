"""PyTorch's CUDA tensors, over the stand-in's memory.

The tensors, the dispatcher and the C shim are PyTorch's own. What needs a driver is replaced: the
kernels that allocate, and the question for the current stream. Autograd's engine needs one too, so
these tests call a result's node themselves.
"""

import numpy as np
import pytest
import torch
from support import device_arrays, stand_in
from support.compare import assert_close, assert_same
from support.on_stand_in import depends_on_order, normal, per_length

import opsmith
from opsmith import _native, ops

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*Overriding a previously registered kernel")


class Memory:
    """It frees nothing before the test ends, as a tensor does not own it."""

    def __init__(self):
        self.arrays = []

    def put(self, values, ordinal=1):
        with device_arrays.Device(ordinal):
            return self._tensor(device_arrays.asarray(np.asarray(values)))

    def get(self, tensor):
        assert tensor.is_cuda and tensor.is_contiguous()
        stream = device_arrays.current_stream(tensor.device.index)
        data = stream.read(tensor.data_ptr(), tensor.nbytes)
        return data.view(_name(tensor.dtype)).reshape(tensor.shape)

    def empty(self, shape, *_, dtype, device, **__):
        if np.prod(shape) > 2**40:
            raise torch.OutOfMemoryError("CUDA out of memory")
        with device_arrays.Device(device.index):
            return self._tensor(device_arrays.empty(tuple(shape), _name(dtype)))

    def scalar_tensor(self, value, *, dtype, device, **_):
        return self.put(np.array(value, _name(dtype)), device.index)

    def _tensor(self, array):
        self.arrays.append(array)
        view, device = array._view, torch.device("cuda", array.device.ordinal)
        address, size = view.ctypes.data, view.nbytes
        storage = torch._C._construct_storage_from_data_pointer(address, device, size)
        metadata = {
            "nbytes": size,
            "data_ptr": address,
            "size": view.shape,
            "stride": [stride // view.itemsize for stride in view.strides],
            "dtype": getattr(torch, view.dtype.name),
            "device": device,
            "storage_offset": 0,
        }
        return torch._C._construct_CUDA_Tensor_From_Storage_And_Metadata(metadata, storage)


def _name(dtype):
    return str(dtype).removeprefix("torch.")


@pytest.fixture(params=[True, False], ids=["shim", "python"])
def memory(request, device, monkeypatch):
    def current_stream(ordinal):
        return device_arrays.current_stream(ordinal).address

    assert callable(torch._C._cuda_getCurrentRawStream)
    monkeypatch.setattr(torch._C, "_cuda_getCurrentRawStream", current_stream)
    monkeypatch.setattr(torch.cuda, "_lazy_init", lambda: None)
    torch._C._ensureCUDADeviceGuardSet()
    memory = Memory()
    _native.allow_torch_shim(request.param)
    # The stand-in runs a stream only when it is waited for, so work on any other is never seen.
    with torch.library._scoped_library("aten", "IMPL") as aten, side_stream():
        aten.impl("empty.memory_format", memory.empty, "CUDA")
        aten.impl("empty_strided", memory.empty, "CUDA")
        aten.impl("scalar_tensor", memory.scalar_tensor, "CUDA")
        yield memory
        opsmith.synchronize()
    _native.allow_torch_shim(True)


def side_stream():
    return device_arrays.using(stand_in.Stream(1))


BOTH = pytest.mark.parametrize("space", [ops, torch.ops.opsmith], ids=["function", "ops"])


@BOTH
def test_both_passes_run_on_the_callers_stream_and_do_not_wait(memory, space):
    x, weight, upstream = normal(19, 5), normal(19), normal(5, 19)
    expected, pull_back = opsmith.vjp(ops.rms_norm, x.T, weight)
    args = [memory.put(it).requires_grad_() for it in (x.T, weight)]
    waits = stand_in.count("waits")
    y = space.rms_norm(*args)
    with torch.no_grad():
        gradients = y.grad_fn.apply(memory.put(upstream))[:2]
    assert stand_in.count("waits") == waits
    assert {it.device for it in (y, *gradients)} == {torch.device("cuda", 1)}
    for got, want in zip((y, *gradients), (expected, *pull_back(upstream)), strict=True):
        assert_close(memory.get(got), want)


@BOTH
def test_in_place_with_an_overlapping_argument(memory, space):
    x, residual = normal(3, 8), normal(8, 3).T.copy()
    expected = ops.add_rms_norm(x, residual, x[0])
    a, b = memory.put(x), memory.put(residual)
    results = space.add_rms_norm_(a, b, a[0])
    assert results[0] is a and results[1] is b and (a._version, b._version) == (1, 1)
    for got, want in zip(results, expected, strict=True):
        assert_close(memory.get(got), want)


def test_numbers_and_lists_directly_and_through_the_dispatcher(memory):
    x = memory.put(np.float32([1, 2]))
    for mode in torch.no_grad, torch.overrides.BaseTorchFunctionMode:
        with mode():
            results = ops.muladd(x, 3, 1.0), ops.muladd(x, [[3, 0.5]], 1.0)
        assert [memory.get(y).tolist() for y in results] == [[4, 7], [[4, 2]]]


def test_vmap(memory):
    x, weight = normal(5, 19), normal(19)
    y = torch.vmap(ops.rms_norm, (0, None))(memory.put(x), memory.put(weight))
    assert_close(memory.get(y), ops.rms_norm(x, weight))


def test_a_compiled_graph(memory):
    def function(x, weight):
        return ops.muladd(ops.rms_norm(x, weight), 3, 1.0)

    args = normal(5, 19), normal(19)
    torch.compiler.reset()
    compiled = torch.compile(function, backend="aot_eager", fullgraph=True, dynamic=True)
    assert_close(memory.get(compiled(*map(memory.put, args))), function(*args))


@BOTH
def test_devices_do_not_mix(memory, space):
    x = memory.put(normal(4))
    with pytest.raises(TypeError, match="swiglu: gate is on the CPU, but up is on cuda:1"):
        space.swiglu(torch.ones(4), x)
    with pytest.raises(TypeError, match="swiglu: gate is on cuda:1, but up is on cuda:0"):
        space.swiglu(x, memory.put(normal(4), 0))


def test_a_skip_transform_argument_may_stay_on_the_cpu(memory):
    x = memory.put(np.float32([2, 4])).requires_grad_()
    y = per_length()(x, torch.tensor([7, 7]))
    assert_same(memory.get(y), [1, 2])
    with torch.no_grad():
        assert_same(memory.get(y.grad_fn.apply(x)[0]), [1, 2])


def test_deterministic_algorithms(memory):
    def sum_rows(x, ids):
        return memory.get(ops.segment_sum(memory.put(x), memory.put(ids), 1))

    assert depends_on_order(sum_rows)
    torch.use_deterministic_algorithms(True)
    try:
        assert not depends_on_order(sum_rows)
    finally:
        torch.use_deterministic_algorithms(False)


def test_errors(memory):
    x, ids = memory.put(normal(300, 4)), memory.put(np.full(300, 5, np.int32))
    with pytest.raises(torch.OutOfMemoryError):
        ops.segment_sum(x, ids, 2**44)
    memory.get(ops.segment_sum(x, ids, 1))
    with pytest.raises(IndexError, match="segment_sum: index 5 is out of range.* earlier call"):
        ops.segment_sum(x, ids, 6)
