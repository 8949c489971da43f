"""The cost of a call on a few Paddle tensors, beside Paddle's own `add` and `multiply`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import paddle
from plan import Plan, load_library
from tables import PASS_TITLES, duration, ratio, table
from timing import interleave


@dataclass
class Row:
    call: str
    direction: str
    seconds: float
    peer: str
    peer_seconds: float


def measure(plan: Plan) -> list[Row]:
    ops = load_library(None)
    rows = []
    for direction, peer in ("forward", "add"), ("backward", "multiply"):
        a, b, upstream = (paddle.linspace(-1, 1, 16) for _ in range(3))
        a.stop_gradient = b.stop_gradient = direction == "forward"
        calls = {
            "muladd(a, b, 2.0)": partial(ops.muladd, a, b, 2.0),
            "swiglu(gate, up)": partial(ops.swiglu, a, b),
            "rms_norm(x, weight)": partial(ops.rms_norm, a, b),
        }
        runs = calls | {peer: partial(getattr(paddle, peer), a, b)}
        if direction == "backward":
            runs = {name: partial(train, run, upstream) for name, run in runs.items()}
        seconds = interleave(runs, 2 * max(plan.rounds, 1))
        rows += [Row(call, direction, seconds[call], peer, seconds[peer]) for call in calls]
    return rows


def train(forward: Callable[[], Any], upstream: Any) -> None:
    forward().backward(upstream)


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        labels = f"`{row.call}`", PASS_TITLES[row.direction], f"`paddle.{row.peer}`"
        times = duration(row.seconds), duration(row.peer_seconds)
        return [*labels, *times, ratio(row.seconds / row.peer_seconds)]

    header = ["call", "pass", "beside", "opsmith", "Paddle", "cost"]
    return table("A call on 16 elements in Paddle", header, map(line, rows), labels=3)
