"""What a call must do beyond its values: streams, graphs, errors, determinism and devices."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.testing import assert_close

import opsmith
from gpu.frameworks import make_current
from opsmith import ops


def names(device: str) -> list[str]:
    checks: list[Callable[[str], None]] = [index_error, determinism, in_place, compiled]
    if device != "cpu":
        checks += [side_stream, graph_capture, no_waiting]
        checks += [another_device] if torch.cuda.device_count() > 1 else []
    return [check.__name__ for check in checks]


def check(name: str, device: str) -> tuple[int, list[str]]:
    make_current(device)
    torch.manual_seed(0)
    globals()[name](device)
    opsmith.synchronize()
    return 1, []


def plain_rms_norm(x: Tensor, weight: Tensor) -> Tensor:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + 1e-6) * weight


def index_error(device: str) -> None:
    """It is raised once, and the device goes on working."""
    x, ids = torch.ones(4, 8, device=device), torch.tensor([0, 1, 2**40, 1], device=device)
    try:
        ops.segment_sum(x, ids, 2).cpu()
        ops.silu(x)
    except IndexError as error:
        assert "segment_sum" in str(error) and str(2**40) in str(error), error
    else:
        raise AssertionError("an index out of range raised nothing")
    assert ops.segment_sum(x, ids.clamp(max=1), 2)[:, 0].tolist() == [1, 3]


def determinism(device: str) -> None:
    x, ids = torch.randn(100_000, 16, device=device), torch.randint(7, (100_000,), device=device)
    torch.use_deterministic_algorithms(True)
    try:
        first, *rest = (ops.segment_sum(x, ids, 7) for _ in range(5))
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(torch.equal(first, other) for other in rest), "the bits differ between runs"
    expected = x.new_zeros(7, 16).double().index_add(0, ids, x.double())
    assert_close(first.double(), expected, rtol=0, atol=1e-4 * float(expected.abs().max()))


def in_place(device: str) -> None:
    """The weight is a row of a destination."""
    x, residual = torch.randn(2, 300, 1000, device=device)
    total = x + residual
    expected = plain_rms_norm(total, x[7]), total
    ops.add_rms_norm_(x, residual, x[7])
    assert_close((x, residual), expected)


def compiled(device: str) -> None:
    x, weight = (torch.randn(shape, device=device, requires_grad=True) for shape in ((8, 512), 512))
    outputs = []
    for norm in (torch.compile(lambda x, w: ops.rms_norm(x, w), fullgraph=True), plain_rms_norm):
        y = norm(x, weight)
        outputs.append((y, *torch.autograd.grad(y, (x, weight), torch.ones_like(y))))
    assert_close(*outputs)


def side_stream(device: str) -> None:
    """A kernel on any other stream would run before its argument is written."""
    x, weight = torch.zeros(64, 512, device=device), torch.randn(512, device=device)
    values = torch.randn_like(x)
    ops.rms_norm(x, weight)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        y = ops.rms_norm(x.copy_(values), weight)
    torch.cuda.synchronize()
    assert_close(y, plain_rms_norm(values, weight))


def graph_capture(device: str) -> None:
    """No other check has a row of this kind, so its kernels may be first loaded in the capture."""
    x, weight = (
        torch.randn(shape, device=device, requires_grad=True) for shape in ((300, 777), 777)
    )
    upstream, graph = torch.randn_like(x), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = ops.rms_norm(x, weight)
        outputs = y, *torch.autograd.grad(y, (x, weight), upstream)
    for _ in range(2):
        x.detach().normal_()
        graph.replay()
        leaves = [leaf.detach().requires_grad_() for leaf in (x, weight)]
        y = plain_rms_norm(*leaves)
        assert_close(outputs, (y, *torch.autograd.grad(y, leaves, upstream)), rtol=1e-4, atol=1e-4)


def no_waiting(device: str) -> None:
    logits, target = torch.randn(64, 512, device=device), torch.randint(512, (64,), device=device)
    ops.cross_entropy(logits, target)
    torch.cuda._sleep(2_000_000_000)
    ops.cross_entropy(logits, target)
    assert not torch.cuda.current_stream().query(), "the call waited for its stream"


def another_device(device: str) -> None:
    current = torch.cuda.current_device()
    other = torch.device("cuda", 1 if current == 0 else 0)
    x, weight = torch.randn(64, 512, device=other), torch.randn(512, device=other)
    assert_close(ops.rms_norm(x, weight), plain_rms_norm(x, weight))
    assert torch.cuda.current_device() == current, "the current device changed"
