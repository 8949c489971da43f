"""The test suite's cases on a device: values and gradients, against float64 references."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from problem import as_tuple
from support.cases import CASES, Case, Random
from torch import Tensor
from workloads import is_float

import opsmith
from gpu import frameworks

LIBRARIES = {"standard": "opsmith.ops", "custom": "custom_ops"}
SIZES = [(0, 19), (5, 0), (1, 1), (131, 1031), (1, 300_007), (20_011, 5)]
LAYOUTS: dict[str, Callable[[Tensor], Tensor]] = {
    "dense": lambda x: x,
    "transposed": lambda x: x.transpose(0, -1).contiguous().transpose(0, -1),
    "sliced": lambda x: torch.stack([x, torch.full_like(x, 99)], -1)[..., 0],
    "shifted": lambda x: torch.cat([x.new_zeros(1), x.flatten()])[1:].view(x.shape),
}

Trial = tuple[str, int, int, str]
"""A dtype, a number of rows, a length and a layout."""


def check(framework: str, name: str, device: str) -> tuple[int, list[str]]:
    """Gives the number of calls that it checked."""
    frameworks.make_current(device)
    case, call = CASES[name], frameworks.MAKERS[framework](device)
    op = getattr(importlib.import_module(LIBRARIES[case.library]), name.partition("/")[0])
    chosen, problems = list(trials(case, framework)), []
    for trial in chosen:
        label = "{} at {} by {}, {}".format(*trial)
        try:
            problems += [
                f"{label}: {problem}" for problem in compare(call, op, case, trial, device)
            ]
        except Exception as error:
            raise RuntimeError(f"{label}: {error}") from error
    return len(chosen), problems


def trials(case: Case, framework: str) -> Iterator[Trial]:
    if framework != "torch":
        # These share PyTorch's kernels, so a few calls try what is their own.
        few = ("float32", 5, 19, "dense"), ("float16", 64, 1024, "dense")
        # Not all of them can exchange fp8 through DLPack.
        yield from (trial for trial in few if trial[0] in case.dtypes and not case.gives_fp8)
        return
    yield from ((dtype, 5, 19, "dense") for dtype in case.dtypes)
    yield from (
        (dtype, 64, 1024, "dense") for dtype in ("float32", "bfloat16") if dtype in case.dtypes
    )
    yield from (("float32", b, n, "dense") for b, n in SIZES)
    yield from (("float32", 5, 40, layout) for layout in LAYOUTS if layout != "dense")


def compare(
    call: frameworks.Call, op: Callable[..., Any], case: Case, trial: Trial, device: str
) -> Iterator[str]:
    name, b, n, layout = trial
    dtype, random = getattr(torch, name), TorchRandom(b, n)

    def place(x: Any) -> Any:
        return LAYOUTS[layout](x.to(device, copy=True)) if isinstance(x, Tensor) else x

    args = [x.to(dtype) if is_float(x) else x for x in case.draw(random, b, n)]
    wide = [x.double() if is_float(x) else x for x in args]
    results, upstream = as_tuple(case.reference(*wide)), None
    if case.differentiable:
        upstream = [random(*y.shape).to(dtype) for y in results]
        results = tuple(frameworks.in_torch(case.reference, wide, [g.double() for g in upstream]))

    placed = list(map(place, args))
    outputs = call(op, placed, upstream and list(map(place, upstream)))
    opsmith.synchronize()
    for position, (got, want) in enumerate(zip(outputs, results, strict=True)):
        # A reference that leaves float64 does so because its op returns a fixed dtype.
        wanted_dtype = dtype if want.dtype == torch.float64 else want.dtype
        if (got.device, got.dtype) != (torch.empty(0, device=device).device, wanted_dtype):
            yield f"output {position} is {got.dtype} on {got.device}"
        elif problem := difference(got.cpu(), want):
            yield f"output {position} {problem}"
    if any(
        isinstance(x, Tensor) and not torch.equal(x, y.cpu())
        for x, y in zip(args, placed, strict=True)
    ):
        yield "an argument changed"


def difference(got: Tensor, want: Tensor) -> str:
    """It allows what the tests do: the compute type's error at the data's scale, and a rounding."""
    if got.shape != want.shape:
        return f"has shape {tuple(got.shape)}, not {tuple(want.shape)}"
    relative = absolute = 0.0
    if got.is_floating_point() and got.numel():
        scale = max(1.0, float(want.double().nan_to_num(0, 0, 0).abs().max()))
        relative = torch.finfo(got.dtype).eps / 2
        absolute = scale * (1e-13 if got.dtype == torch.float64 else 1e-5)
    wrong = ~torch.isclose(got.double(), want.double(), relative, absolute, equal_nan=True)
    if not wrong.any():
        return ""
    at = tuple(wrong.nonzero()[0].tolist())
    example = f"at {at}, {got[at].item()} for {want[at].item()}"
    return f"is wrong in {int(wrong.sum())} of {got.numel()}: {example}"


class TorchRandom(Random):
    def __init__(self, b: int, n: int) -> None:
        self.arrays = torch
        self.generator = torch.Generator().manual_seed(1_000_003 * b + n)

    def __call__(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, dtype=torch.float64)

    def unit(self, *shape: int) -> Tensor:
        return 0.05 + 0.9 * torch.rand(shape, generator=self.generator, dtype=torch.float64)

    def below(self, limit: int, *shape: int) -> Tensor:
        return torch.randint(limit, [int(length) for length in shape], generator=self.generator)
