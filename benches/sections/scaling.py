"""Time and memory at ten times the input, along an axis in which the work is linear."""

from collections.abc import Sequence
from dataclasses import dataclass

from footprint import SUPPORTED, footprint
from plan import Plan
from problem import copy_side, least_traffic, pose, torch_side
from tables import PASS_TITLES, megabytes, progress, ratio, table
from timing import interleave
from workloads import WORKLOADS, Shape, arguments


@dataclass
class Row:
    op: str
    which_pass: str
    shapes: list[Shape]
    seconds: list[float]
    # The smaller size may fit in a cache. A copy of as many bytes shows what that is worth.
    copy_seconds: list[float]
    extra_bytes: list[int]


def measure(plan: Plan) -> list[Row]:
    # The last pass includes the first.
    return [scale(plan, op, name) for op in plan.ops for name in plan.passes_of(op)[-1:]]


def scale(plan: Plan, op: str, which_pass: str) -> Row:
    progress(f"scaling of {op}")
    large, axis = WORKLOADS[op].large, WORKLOADS[op].grows
    shapes = [(*large[:axis], large[axis] // 4 * k, *large[axis + 1 :]) for k in (1, 10)]
    runs = {}
    for shape in shapes:
        args = arguments(op, shape)
        problem = pose(op, args, plan.op(op)(*args), which_pass)
        side = torch_side("opsmith", plan.op(op), problem)
        runs[f"op {shape}"] = side.run
        runs[f"copy {shape}"] = copy_side(least_traffic(problem, side.outputs())).run
    seconds = list(interleave(runs, 3).values())
    extra = [footprint(plan, op, shape, which_pass).extra for shape in shapes if SUPPORTED]
    return Row(op, which_pass, shapes, seconds[::2], seconds[1::2], extra)


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        growth = (ratio(after / before) for before, after in (row.seconds, row.copy_seconds))
        extra = " to ".join(map(megabytes, row.extra_bytes))
        return [f"`{row.op}`", PASS_TITLES[row.which_pass], *growth, extra]

    header = ["op", "pass", "time", "a copy's time", "extra memory"]
    return table("Ten times the input", header, map(line, rows), labels=2)
