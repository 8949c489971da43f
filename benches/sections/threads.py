"""The speed-up of ops that are bound by arithmetic, from one thread to all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any

from plan import Plan
from problem import pose, torch_side
from tables import PASS_TITLES, duration, progress, ratio, table
from timing import interleave
from workloads import WORKLOADS, arguments

import opsmith

# Arithmetic takes these longer than memory does.
USUAL_OPS = ("gelu", "softmax", "cross_entropy", "box_iou", "gaussian_sum", "selective_scan", "dtw")
# It halves the traffic, and leaves the arithmetic.
DTYPE = "bfloat16"


@dataclass
class Row:
    op: str
    which_pass: str
    threads: int
    alone: float
    together: float


def measure(plan: Plan) -> list[Row]:
    ops = USUAL_OPS if len(plan.ops) == len(WORKLOADS) else plan.ops
    threads, rows = opsmith.get_num_threads(), []
    for op, which_pass in product(ops, plan.passes):
        if which_pass not in plan.passes_of(op):
            continue
        args = arguments(op, WORKLOADS[op].large, DTYPE)
        problem = pose(op, args, plan.op(op)(*args), which_pass)
        run = torch_side("opsmith", plan.op(op), problem).run
        runs = {"alone": partial(on, 1, run), "together": partial(on, threads, run)}
        try:
            seconds = interleave(runs, plan.rounds)
        finally:
            opsmith.set_num_threads(threads)
        if seconds:
            rows.append(Row(op, which_pass, threads, **seconds))
            progress(f"{op} {which_pass}: {ratio(seconds['alone'] / seconds['together'])}")
    return rows


def on(threads: int, run: Callable[[], Any]) -> None:
    opsmith.set_num_threads(threads)
    run()


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        figures = [duration(row.alone), duration(row.together), ratio(row.alone / row.together)]
        return [f"`{row.op}`", PASS_TITLES[row.which_pass], *figures]

    if not rows:
        return "No op was timed on one thread."
    header = ["op", "pass", "one thread", f"{rows[0].threads} threads", "speed-up"]
    return table(f"Threads, large {DTYPE}", header, map(line, rows), labels=2)
