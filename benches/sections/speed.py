"""Each op beside its peers, and beside a copy of as many bytes as it must move."""

import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import peers
from agreement import PEER_TOLERANCE, TOLERANCE, check_of_peers, disagreement
from peers.torch_eager import EXACT, PLAIN
from plan import Plan
from problem import (
    Problem,
    Side,
    copy_side,
    in_place_side,
    least_traffic,
    numpy_side,
    pose,
    torch_side,
)
from speed_rows import Key, Row, fastest
from tables import duration, progress, ratio
from timing import foreign_seconds, interleave
from torch import Tensor
from workloads import WORKLOADS, arguments

# The sides of opsmith: on PyTorch tensors, on NumPy arrays, and over its arguments.
OURS = ("opsmith", "arrays", "in place")


def measure(plan: Plan, done: Collection[Key] = ()) -> Iterator[Row]:
    for size, dtype, op in product(plan.sizes, plan.dtypes, plan.ops):
        passes = [name for name in plan.passes_of(op) if (op, size, dtype, name) not in done]
        # A tiny call's cost does not depend on its dtype, so one is enough.
        if not passes or (size == "tiny" and dtype != plan.dtypes[0]):
            continue
        args = arguments(op, getattr(WORKLOADS[op], size), dtype)
        problems = solved_problems(plan, op, args, with_backward="backward" in passes)
        for name in passes:
            yield measure_row(plan, (op, size, dtype, name), *problems[name])


def solved_problems(
    plan: Plan, op: str, args: tuple[Any, ...], with_backward: bool
) -> dict[str, tuple[Problem, list[Tensor]]]:
    """Each pass's problem and its answer. One run in float64 serves both."""
    forward = Problem(op, args, None)
    if not with_backward:
        return {"forward": (forward, in_float64(forward))}
    # Only the results' shapes are taken from this call.
    backward = pose(op, args, (PLAIN[op] if plan.peers_only else plan.op(op))(*args), "backward")
    expected = in_float64(backward)
    results = expected[: len(backward.upstream or ())]
    return {"forward": (forward, results), "backward": (backward, expected)}


def in_float64(problem: Problem) -> list[Tensor]:
    return torch_side("float64", EXACT[problem.op], problem.widened()).outputs()


def measure_row(plan: Plan, key: Key, problem: Problem, expected: Sequence[Tensor]) -> Row:
    label, failures = " ".join(key), len(plan.failures)
    sides, traffic = checked_sides(plan, problem, key[2], label, expected)
    runs = {side.name: side.run for side in [*sides, copy_side(traffic)]}
    start, foreign = time.perf_counter(), foreign_seconds()
    seconds = interleave(runs, plan.rounds, outclassed)
    disturbed = foreign_seconds() - foreign > 0.03 + 0.2 * (time.perf_counter() - start)
    row = Row(*key, traffic, seconds, disturbed, [*plan.peers], len(plan.failures) > failures)
    figures = (f"{name} {duration(seconds.get(name))}".strip() for name in runs)
    progress(f"{label}: {', '.join(figures)}  {ratio(row.lead())}{' (machine busy)' * disturbed}")
    return row


def checked_sides(
    plan: Plan, problem: Problem, dtype: str, label: str, expected: Sequence[Tensor] | None = None
) -> tuple[list[Side], int]:
    """The sides that agree with float64, and the bytes that the op must move."""
    expected = in_float64(problem) if expected is None else expected
    candidates = [] if plan.peers_only else [torch_side("opsmith", plan.op(problem.op), problem)]
    candidates += [side for peer in plan.peers for side in peers.sides(peer, problem)]
    # Numba takes NumPy arrays and pays for no autograd engine, so it meets opsmith on arrays.
    if not plan.peers_only and any(side.name.startswith("numba") for side in candidates):
        candidates.append(numpy_side("arrays", plan.op(problem.op), problem))
    # A kernel that overwrites its arguments touches less memory, so it meets opsmith's that does.
    if not plan.peers_only and any(side.name == "eager:in place" for side in candidates):
        candidates.append(in_place_side("in place", plan.op(f"{problem.op}_"), problem))

    sides, traffic = [], 0
    for side in candidates:
        tolerance = (TOLERANCE if side.name in OURS else PEER_TOLERANCE)[dtype]
        compare = disagreement if side.name in OURS else check_of_peers(problem.op)
        try:
            outputs = side.outputs()
        except Exception as error:
            # One broken side must not end a long run.
            complaint = f"it raised {type(error).__name__}: {error}"
        else:
            traffic = traffic or least_traffic(problem, outputs)
            complaint = compare(outputs, expected, tolerance)
        if complaint:
            plan.failures.append(f"{label}: {side.name} was not timed, since {complaint}")
            progress(plan.failures[-1])
        else:
            sides.append(side)
    return sides, traffic


def outclassed(name: str, seconds: Mapping[str, float], factor: float) -> bool:
    """Whether more turns would be wasted on this side, since it cannot be the fastest peer."""
    best = fastest(seconds, list(peers.TITLES))
    return ":" in name and best is not None and seconds[name] > factor * best
