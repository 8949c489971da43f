"""`torch.ops.<library>`, and what reaches it through the dispatcher in eager mode."""

import math

import numpy as np
import pytest
import torch
from support import as_tuple, quick
from support.cases import CASES
from torch.fx.experimental.proxy_tensor import make_fx
from torch.jit._trace import trace as jit_trace
from torch.library import opcheck
from torch.overrides import TorchFunctionMode
from torch.testing import assert_close
from torch.testing._internal.two_tensor import TwoTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch_support import assert_like, case_arguments, own, randn

from opsmith import _native, _v1, ops

FEW = ["add_rms_norm", "layer_norm/no-bias", "gelu/tanh", "cross_entropy", "quantize_rows"]


@pytest.mark.parametrize("name", quick([*FEW, "segment_sum"], CASES))
def test_opcheck(name):
    case = CASES[name]
    namespace = getattr(torch.ops, "opsmith" if case.library == "standard" else case.library)
    function = case.op
    packet, args = getattr(namespace, function.__name__), case_arguments(name)
    opcheck(packet.default, args)
    assert_like(packet, function, *args)


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("moments", lambda: (randn(2, 3, 4, grad=True), randn(3, grad=True))),
        ("options", lambda: (randn(2, 3, grad=True),)),
        ("growth", lambda: (randn(2, 3, grad=True), randn(3))),
        ("update_", lambda: (randn(3), randn(2, 3))),
        ("update_", lambda: (randn(3, grad=True), randn(2, 3))),
        ("größe_", lambda: (torch.ones(3), torch.ones(3), 2.0)),
    ],
)
def test_opcheck_on_each_kind_of_signature(name, make):
    own()
    opcheck(getattr(torch.ops.kinds, name), make())


def test_the_schema_is_the_specs():
    schema = torch.ops.opsmith.layer_norm.default._schema
    assert [arg.name for arg in schema.arguments] == ["x", "weight", "bias", "eps"]
    x, weight = randn(2, 3), randn(3)
    assert_close(
        torch.ops.opsmith.layer_norm(x, eps=2, weight=weight), ops.layer_norm(x, weight, None, 2)
    )
    assert "rms_norm" in torch.ops.opsmith


@pytest.mark.parametrize(
    "given",
    [{}, {"limit": 0.5}, {"limit": math.inf, "floor": 0.0}, {"mode": "plain", "negate": True}],
)
def test_defaults_that_a_schema_cannot_spell(given):
    x = randn(2, 3)
    expected = own().options(x, **given)
    assert_close(torch.ops.kinds.options(x, **given), expected)


@pytest.mark.parametrize(
    ("library", "namespace"),
    [
        ("my-ops", "my_ops"),
        ("class", "class_"),
        ("aten", "aten_"),
        ("load_library", "load_library_"),
    ],
)
def test_a_library_whose_name_pytorch_cannot_take(library, namespace):
    builtin = _native.Library(library, None).op("silu")
    _v1.export((lambda x: builtin(x), builtin))
    x = randn(3)
    graph = make_fx(lambda x: builtin(x))(x)
    assert getattr(torch.ops, namespace).silu.default in [node.target for node in graph.graph.nodes]
    assert_close(graph(x), ops.silu(x))
    assert torch.ops.aten.silu.default.name() == "aten::silu"


def test_another_librarys_operator_keeps_its_name():
    with torch.library._scoped_library("crowded", "FRAGMENT") as theirs:
        theirs.define("silu(Tensor x) -> Tensor")
        builtin = _native.Library("crowded", None).op("silu")
        _v1.export((lambda x: builtin(x), builtin))
        assert torch.ops.crowded.silu.default.name() == "crowded::silu"
        assert_close(make_fx(lambda x: builtin(x))(randn(3))(randn(3)), ops.silu(randn(3)))


@pytest.mark.parametrize("name", quick(FEW, CASES))
def test_meta_tensors(name):
    op, args = CASES[name].op, case_arguments(name)
    on_meta = [x.to("meta") if isinstance(x, torch.Tensor) else x for x in args]
    for got, want in zip(as_tuple(op(*on_meta)), as_tuple(op(*args)), strict=True):
        assert got.is_meta
        for attribute in ("shape", "dtype", "requires_grad"):
            assert getattr(got, attribute) == getattr(want, attribute)


def test_gradients_and_errors_on_meta_tensors():
    x = torch.ones(2, 3, device="meta", requires_grad=True)
    ops.rms_norm(x, [1, 2, 3]).sum().backward()
    assert (x.grad.shape, x.grad.is_meta) == ((2, 3), True)
    with pytest.raises(ValueError, match="rms_norm: weight has 2 elements on axis 0, but n is 3"):
        ops.rms_norm(x, x[:, 0])
    with pytest.raises(TypeError, match="rms_norm: x is on meta, but weight is on cpu"):
        ops.rms_norm(x, torch.ones(3))


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        self.seen.append(func)
        return func(*args, **(kwargs or {}))


class FunctionCalls(TorchFunctionMode):
    def __init__(self):
        self.seen = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        self.seen.append(func)
        return func(*args, **(kwargs or {}))


@pytest.fixture(params=[True, False], ids=["native", "python"])
def probes(request):
    _native.allow_torch_shim(request.param)
    yield
    _native.allow_torch_shim(True)


@pytest.mark.usefixtures("probes")
@pytest.mark.parametrize("mode", [Calls, FunctionCalls])
def test_a_mode_sees_one_operator(mode):
    x = randn(3, grad=True)
    with mode() as calls:
        y = ops.silu(x)
    assert calls.seen == [torch.ops.opsmith.silu.default]
    assert_close(torch.autograd.grad(y.sum(), x), torch.autograd.grad(ops.silu(x).sum(), x))


@pytest.mark.usefixtures("probes")
def test_the_profiler_sees_both_passes():
    x = randn(3, grad=True)
    before = ops.gelu(x)
    with torch.profiler.profile() as profile:
        (ops.silu(x) + before).sum().backward()
    names = {event.name.rpartition("_")[0] for event in profile.events()}
    assert {"opsmith::silu", "opsmith::_silu_grad", "opsmith::_gelu_grad"} <= names


def test_numbers_and_lists_through_the_dispatcher():
    half = torch.tensor([3.0, 1000.0], dtype=torch.float16, requires_grad=True)

    def calls(x):
        return (
            ops.muladd(x, 1e-5, np.float32(0)),
            ops.muladd([[1], [np.int8(2)]], x, True),
            ops.cross_entropy(x, 1),
            ops.segment_sum(x[:, None], (1, 1), torch.tensor(3)),
        )

    def watched(x):
        with Calls():
            return calls(x)

    assert_like(watched, calls, half)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: ops.muladd(x, x, x[0]), TypeError, "c must be a float, not torch.Tensor"),
        (lambda x: ops.muladd(x, None, 1), TypeError, "b must be a tensor, not None"),
        (lambda x: ops.muladd(x, [[1], [2, 3]], 1), ValueError, "b is ragged"),
        (lambda x: ops.cross_entropy(x, 1.0), TypeError, "target must hold integers"),
        (lambda x: ops.gelu(x, "fast"), ValueError, "approximate must be"),
        (lambda x: ops.cross_entropy(x, 7), IndexError, "index 7 is out of range"),
    ],
)
def test_the_dispatcher_gives_the_same_errors(call, error, message):
    with Calls(), pytest.raises(error, match=message):
        call(randn(3))


def test_a_wrapper_subclass():
    a, b, weight = randn(2, 3), randn(2, 3) + 1, randn(3, grad=True)
    y = ops.rms_norm(TwoTensor(a, b), weight)
    assert_close((y.a, y.b), (ops.rms_norm(a, weight), ops.rms_norm(b, weight)))


def test_autocast_changes_nothing():
    x, weight = (
        randn(2, 8, grad=True, dtype=torch.bfloat16),
        randn(8, grad=True, dtype=torch.float32),
    )
    for function in (ops.rms_norm, torch.ops.opsmith.rms_norm):
        assert_like(torch.autocast("cpu")(function), ops.rms_norm, x, weight)


def test_inference_mode():
    weight = randn(3, grad=True)
    with torch.inference_mode():
        results = [f(randn(2, 3), weight) for f in (ops.rms_norm, torch.ops.opsmith.rms_norm)]
    assert [(y.is_inference(), y.requires_grad) for y in results] == [(True, False)] * 2
    assert_close(*results)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
def test_tracers_that_run_the_function():
    def model(x, weight):
        return ops.muladd(ops.add_rms_norm(x, x, weight).y, 0.1, 2)

    for traced in (jit_trace(model, (randn(2, 3), randn(3))), torch.fx.symbolic_trace(model)):
        assert_like(traced, model, randn(4, 5, grad=True), randn(5, grad=True))

    noisy = own().noisy
    for trace in (lambda f: jit_trace(f, torch.ones(2)), torch.fx.symbolic_trace):
        with pytest.raises(RuntimeError, match="noisy: its spec says unified: false"):
            trace(lambda x: noisy(x))
