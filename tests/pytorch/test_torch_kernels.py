"""What only hand-written kernels have. tests/kernels has what they do under every tracer."""

import pytest
import torch
from support.kernels import kernels
from torch.export import Dim, export
from torch.library import opcheck
from torch.testing import assert_close
from torch_support import Module, assert_like, compiled, randn, saved_and_loaded

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("above", lambda: (randn(9, grad=True), 0.0)),
        ("scale_rows", lambda: (randn(2, 3, grad=True), randn(3, grad=True))),
        ("append_", lambda: (randn(4, 2), randn(1, 2), torch.tensor([2]))),
        ("type", lambda: (randn(2, 3), 1)),
    ],
)
def test_opcheck(name, make):
    kernels()
    opcheck(getattr(torch.ops.kernels, name), make())


def test_results_share_a_found_size():
    above = kernels().above

    def function(x):
        values, places = above(x, 0.0)
        return values * places

    program = export(Module(function), (randn(9),), dynamic_shapes=[({0: Dim("n")},)])
    for traced in (compiled(function), saved_and_loaded(program)):
        for x in (randn(9), randn(12), -randn(9).abs()):
            assert_like(traced, function, x.requires_grad_())


def test_a_found_size_stays_out_of_cuda_graphs():
    kernels()
    assert torch.Tag.cudagraph_unsafe in torch.ops.kernels.above.default.tags
    assert torch.Tag.cudagraph_unsafe not in torch.ops.kernels.scale_rows.default.tags


def test_a_found_size_needs_data():
    with pytest.raises(RuntimeError, match="above: a result's size depends on the data"):
        kernels().above(torch.ones(3, device="meta"), 0.0)
    with pytest.raises(RuntimeError, match="above: vmap cannot stack"):
        torch.vmap(kernels().above, (0, None))(randn(2, 3), 0.0)


def test_a_kernel_with_no_gradient_writes_straight_into_its_destination():
    cache, rows = randn(4, 2), randn(1, 2, grad=True)
    with torch.profiler.profile() as profile:
        kernels().append_(cache, rows, torch.tensor([2]))
    assert not {"aten::copy_", "aten::clone"} & {event.name for event in profile.events()}
    assert_close(cache[2], rows[0])
    assert not cache.requires_grad


def test_inductor_gives_a_kernel_the_callers_strides():
    inspect = kernels().inspect

    def function(x):
        return inspect(x.mT, x.mT).of_raw[1:]

    assert_close(compiled(function, "inductor")(randn(3, 4)), function(randn(3, 4)))
