"""Each op beside its peers and a copy, on one device, and the cost of a launch."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import median
from typing import Any

import peers
import torch
from agreement import PEER_TOLERANCE, TOLERANCE, check_of_peers, disagreement
from peers.torch_eager import EXACT
from problem import Problem, Side, as_tuple, copy_side, least_traffic, torch_side
from workloads import WORKLOADS, arguments

import opsmith
from gpu import liger
from gpu.frameworks import make_current
from opsmith import ops

ROUNDS = 5
TURN_SECONDS = 0.01
# Few enough that the queue of launches does not fill.
LAUNCHES = 500

Run = Callable[[], object]


def warm_up(op: str, device: str, scale: int, chosen: Sequence[str]) -> tuple[None, list[str]]:
    """Fills the compilers' caches, which several processes can do at once."""
    for _, problem in problems(op, device, scale):
        torch_side("opsmith", getattr(ops, op), problem).run()
        for _ in peer_outputs(problem, [peer for peer in chosen if peer != "eager"], []):
            pass
    release_memory(device)
    return None, []


def measure(
    op: str, device: str, scale: int, chosen: Sequence[str]
) -> tuple[list[dict[str, Any]], list[str]]:
    rows, failures = [], []
    for dtype, problem in problems(op, device, scale):
        expected = torch_side("float64", EXACT[op], problem.widened()).outputs()
        which_pass = "forward" if problem.upstream is None else "backward"

        ours = torch_side("opsmith", getattr(ops, op), problem)
        outputs = ours.outputs()
        opsmith.synchronize()
        if complaint := disagreement(outputs, expected, TOLERANCE[dtype]):
            failures.append(f"{dtype}, {which_pass}: it was not timed, since {complaint}")
            continue
        traffic = least_traffic(problem, outputs)
        with torch.device(device):
            runs = {"opsmith": ours.run, "copy": copy_side(traffic).run}
        notes: list[str] = []
        for side, outputs in peer_outputs(problem, chosen, notes):
            if complaint := check_of_peers(op)(outputs, expected, PEER_TOLERANCE[dtype]):
                notes.append(f"{side.name} was not timed, since {complaint}")
            else:
                runs[side.name] = side.run
        row = {"op": op, "dtype": dtype, "pass": which_pass, "shape": shape_of(op, scale)}
        rows.append(row | {"traffic": traffic, "seconds": in_turns(runs, device), "notes": notes})
    release_memory(device)
    return rows, failures


def launch_cost(device: str) -> tuple[dict[str, float], list[str]]:
    """The host's seconds for a tiny call, without a wait for the device."""
    make_current(device)
    a, b, weight = (torch.randn(shape, device=device) for shape in ((2, 16), (2, 16), 16))
    runs: dict[str, Run] = {
        "torch.add": lambda: torch.add(a, b),
        "swiglu": lambda: ops.swiglu(a, b),
        "rms_norm": lambda: ops.rms_norm(a, weight),
    }
    turns: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(4 * ROUNDS):
        for name, run in runs.items():
            wait(device)
            turns[name].append(seconds_each(run, LAUNCHES, lambda: None))
    return {name: median(seconds) for name, seconds in turns.items()}, []


def shape_of(op: str, scale: int) -> tuple[int, ...]:
    first, *rest = WORKLOADS[op].large
    return (scale * first, *rest) if scale else WORKLOADS[op].tiny


def problems(op: str, device: str, scale: int) -> Iterator[tuple[str, Problem]]:
    make_current(device)
    for dtype in TOLERANCE:
        with torch.device(device):
            args = arguments(op, shape_of(op, scale), dtype)
        yield dtype, Problem(op, args, None)
        if WORKLOADS[op].differentiable:
            upstream = [torch.randn_like(y) for y in as_tuple(getattr(ops, op)(*args))]
            yield dtype, Problem(op, args, upstream)


def peer_outputs(
    problem: Problem, chosen: Sequence[str], notes: list[str]
) -> Iterator[tuple[Side, list[torch.Tensor]]]:
    """A peer that fails is noted, and is no fault of opsmith's."""
    for peer in chosen:
        if peer == "liger" and not problem.args[0].is_cuda:
            continue
        try:
            for side in liger.sides(problem) if peer == "liger" else peers.sides(peer, problem):
                yield side, side.outputs()
        except Exception as error:
            notes.append(f"{peer} was not timed, since it raised {error!r}"[:300])


def in_turns(runs: Mapping[str, Run], device: str) -> dict[str, float]:
    """Each one's seconds a call, from its first launch until the device is idle."""

    def turn(name: str, calls: int) -> float:
        wait(device)
        return seconds_each(runs[name], calls, lambda: wait(device))

    first = {name: min(turn(name, 1), turn(name, 1)) for name in runs}
    turns: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(ROUNDS):
        # A side this slow is a loop in Python, and more turns would only use up the time.
        for name in (name for name in runs if first[name] < 10 * TURN_SECONDS):
            turns[name].append(turn(name, max(3, int(TURN_SECONDS / first[name]))))
    return {name: median(turns[name] or [first[name]]) for name in runs}


def seconds_each(run: Run, calls: int, finish: Callable[[], None]) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        run()
    finish()
    return (time.perf_counter() - start) / calls


def wait(device: str) -> None:
    if device != "cpu":
        torch.cuda.synchronize(device)


def release_memory(device: str) -> None:
    if device != "cpu":
        torch.cuda.empty_cache()
