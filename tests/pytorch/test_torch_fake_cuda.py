"""Tracing with fake CUDA tensors. tests/cuda runs the kernels."""

import pytest
import torch
from support.on_stand_in import per_length
from torch._subclasses import FakeTensorMode
from torch.export import Dim, export
from torch_support import Module, own

from opsmith import ops

CUDA = torch.device("cuda", 0)


def model(x, weight):
    y, total = ops.add_rms_norm_(x + 1, x + 2, weight)
    mapped = torch.vmap(ops.rms_norm, (None, 0))(y, total)
    return ops.muladd(mapped, 0.5, 1.0), ops.muladd(y, [2.0], 1.0)


def fakes():
    with FakeTensorMode():
        return torch.empty(5, 3, device=CUDA), torch.empty(3, device=CUDA)


@pytest.mark.parametrize("strict", [False, True])
def test_an_exported_graph_keeps_its_results_and_numbers_on_the_device(strict):
    program = export(Module(model), fakes(), dynamic_shapes=[({0: Dim("b")}, None)], strict=strict)
    nodes = program.graph.nodes
    calls = [node for node in nodes if getattr(node.target, "namespace", None) == "opsmith"]
    assert len(calls) == 4
    values = torch.utils._pytree.tree_leaves([node.meta["val"] for node in calls])
    assert {value.device for value in values} == {CUDA}
    number, numbers = (node.args[1].meta["val"] for node in calls[2:])
    assert (number.device.type, numbers.device.type) == ("cuda", "cpu")


def test_gradients_are_on_the_device():
    with FakeTensorMode(), torch.no_grad():
        x, scale = (torch.empty(shape, device=CUDA, requires_grad=True) for shape in [(2, 3), (2,)])
        with torch.enable_grad():
            y = own().moments(x, scale).y
        gradients = y.grad_fn.apply(y, None, None, None)[:2]
    assert [(it.shape, it.device) for it in gradients] == [(x.shape, CUDA), (scale.shape, CUDA)]


def test_only_a_skip_transform_argument_may_stay_on_the_cpu():
    op = per_length()
    with FakeTensorMode():
        x, lengths = torch.empty(3, device=CUDA), torch.empty(2, dtype=torch.int64)
        assert op(x, lengths).device == CUDA
        with pytest.raises(TypeError, match="per_length: x is on cpu, but lengths is on cuda:0"):
            op(torch.empty(3), torch.empty(2, dtype=torch.int64, device=CUDA))
        with pytest.raises(TypeError, match="swiglu: gate is on cuda:0, but up is on cpu"):
            ops.swiglu(x, torch.empty(3))
