"""What an op costs inside a PyTorch program, beside PyTorch's own operators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from time import perf_counter

import torch
from plan import Plan, load_library
from tables import duration, ratio, table
from timing import interleave, settle


@dataclass
class Row:
    what: str
    beside: str
    seconds: float
    beside_seconds: float


def measure(plan: Plan) -> list[Row]:
    rounds = 2 * max(plan.rounds, 1)
    return [*small_calls(rounds), *in_turns(rounds)]


def small_calls(rounds: int) -> list[Row]:
    ops = load_library(None)
    x, y = torch.linspace(-1, 1, 16), torch.linspace(1, 2, 16)
    a, b = x.clone().requires_grad_(), y.clone().requires_grad_()
    state, residual = x.clone(), y.clone()

    def both_passes(function: Callable[..., torch.Tensor], *rest: float) -> Callable[[], object]:
        return lambda: torch.autograd.grad(function(a, b, *rest), (a, b), x)

    def compiled(function: Callable[..., torch.Tensor]) -> Callable[[], object]:
        run = partial(torch.compile(function, fullgraph=True), x, y)
        run()
        return run

    groups: dict[str, tuple[Callable[[], object], dict[str, Callable[[], object]]]] = {
        "`torch.add`": (
            partial(torch.add, x, y),
            {
                "`muladd`": partial(ops.muladd, x, y, 2.0),
                "`rms_norm`": partial(ops.rms_norm, x, y),
                "`add_rms_norm_`": partial(ops.add_rms_norm_, state, residual, x),
                "`torch.ops.opsmith.rms_norm`": partial(torch.ops.opsmith.rms_norm.default, x, y),
            },
        ),
        "`torch.mul`, both passes": (
            both_passes(torch.mul),
            {
                "`muladd`, both passes": both_passes(ops.muladd, 2.0),
                "`rms_norm`, both passes": both_passes(ops.rms_norm),
            },
        ),
        "`torch.add`, compiled": (
            compiled(lambda x, y: x + y),
            {"`rms_norm`, compiled": compiled(lambda x, y: ops.rms_norm(x, y))},
        ),
    }
    rows = []
    for beside, (peer, runs) in groups.items():
        seconds = interleave(runs | {beside: peer}, rounds)
        rows += [Row(f"{it}, 16 elements", beside, seconds[it], seconds[beside]) for it in runs]
    return rows


def in_turns(rounds: int) -> list[Row]:
    """Each side follows itself, and then the other. Two pools of threads would slow both."""
    ops = load_library(None)
    # Both sides read the same matrix, so that neither takes the cache from the other.
    x, weight = torch.randn(512, 512), torch.randn(512, 64)
    runs = {"`gelu`": partial(ops.gelu, x), "a matmul": partial(torch.mm, x, weight)}
    turns: dict[tuple[str, str], list[float]] = {(a, b): [] for a in runs for b in runs}
    for _ in range(rounds):
        for (timed, before), seconds in turns.items():
            settle()
            samples = []
            for _ in range(40):
                runs[before]()
                start = perf_counter()
                runs[timed]()
                samples.append(perf_counter() - start)
            seconds.append(median(samples))
    return [
        Row(f"{a} after {b}", "after itself", median(turns[a, b]), median(turns[a, a]))
        for a, b in turns
        if a != b
    ]


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        times = duration(row.seconds), duration(row.beside_seconds)
        return [row.what, row.beside, *times, ratio(row.seconds / row.beside_seconds)]

    header = ["what", "beside", "time", "its time", "cost"]
    return table("In a PyTorch program", header, map(line, rows), labels=2)
