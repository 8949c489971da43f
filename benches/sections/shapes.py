"""Awkward shapes and layouts, forward, beside the fastest peer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import peers
from plan import Plan
from problem import Problem
from speed_rows import fastest
from tables import duration, progress, ratio, table
from timing import interleave
from torch import Tensor
from workloads import WORKLOADS, arguments

from sections.speed import checked_sides, outclassed

Arguments = tuple[Any, ...]

# Two elementwise ops and three row ops, of which one has no large result.
USUAL_OPS = ("muladd", "swiglu", "rms_norm", "softmax", "cross_entropy")
ELEMENTWISE = {"muladd", "silu", "swiglu", "gelu", "geglu", "dropout_add", "adamw_step"}
PAIRWISE = {"box_iou", "gaussian_sum", "nms"}
GROUPED = {"quantize_groups_int8", "quantize_groups_fp8", "unpack_int4", "avg_pool1d"}
# The share of the fastest peer's time that an awkward call may take.
TARGET = 1.25


@dataclass
class Row:
    op: str
    case: str
    dtype: str
    seconds: dict[str, float]

    def best_peer(self) -> str | None:
        timed = [peer for peer in peers.TITLES if fastest(self.seconds, [peer])]
        return min(timed, key=lambda peer: fastest(self.seconds, [peer]) or 0, default=None)

    def relative_time(self) -> float | None:
        ours, theirs = self.seconds.get("opsmith"), fastest(self.seconds, list(peers.TITLES))
        return ours / theirs if ours and theirs else None


def as_they_are(args: Arguments) -> Arguments:
    return args


def transposed(args: Arguments) -> Arguments:
    """Lays the first argument that has rows out by columns."""
    at = next(at for at, x in enumerate(args) if isinstance(x, Tensor) and x.ndim > 1)
    return *args[:at], args[at].mT.contiguous().mT, *args[at + 1 :]


def broadcast(index: tuple[Any, ...]) -> Callable[[Arguments], Arguments | None]:
    """Cuts the second argument down to a part, if it has the first one's shape."""

    def cut(args: Arguments) -> Arguments | None:
        if len(args) < 2 or not isinstance(args[1], Tensor) or args[1].shape != args[0].shape:
            return None
        return args[0], args[1][index].contiguous(), *args[2:]

    return cut


# Each has its rows, their length, and what it does to the arguments.
CASES: dict[str, tuple[int, int, Callable[[Arguments], Arguments | None]]] = {
    "rows of 3": (700_000, 3, as_they_are),
    "rows of 100": (21_000, 100, as_they_are),
    "rows of 1,000,000": (4, 1_000_000, as_they_are),
    "one row of 4,096": (1, 4096, as_they_are),
    "one row of 1,000,000": (1, 1_000_000, as_they_are),
    "transposed": (1024, 2048, transposed),
    "a broadcast column": (1024, 2048, broadcast((slice(None), slice(1)))),
    "a broadcast row of 3": (700_000, 3, broadcast((0,))),
    "a broadcast row of 100": (21_000, 100, broadcast((0,))),
}


def measure(plan: Plan) -> list[Row]:
    ops = USUAL_OPS if len(plan.ops) == len(WORKLOADS) else plan.ops
    rows = []
    for dtype, op, case in product(plan.dtypes, ops, CASES):
        if (args := posed(op, case, dtype)) is None:
            continue
        label = f"{op}, {case}, {dtype}"
        sides = checked_sides(plan, Problem(op, args, None), dtype, label)[0]
        seconds = interleave({side.name: side.run for side in sides}, plan.rounds, outclassed)
        rows.append(Row(op, case, dtype, seconds))
        progress(f"{label}: {duration(seconds.get('opsmith'))} {ratio(rows[-1].relative_time())}")
    return rows


def posed(op: str, case: str, dtype: str) -> Arguments | None:
    """None if the case does not apply to the op."""
    count, length, change = CASES[case]
    # A dense elementwise call has no rows.
    if op in ELEMENTWISE and change is as_they_are and count > 1:
        return None
    # Other workloads do not take a number of rows and their length, or not any length.
    if len(WORKLOADS[op].large) != 2 or op in PAIRWISE or (op in GROUPED and length % 128):
        return None
    return change(arguments(op, (count, length), dtype))


def markdown(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        peer = row.best_peer()
        times = row.seconds.get("opsmith"), fastest(row.seconds, list(peers.TITLES))
        labels = [f"`{row.op}`", row.case, row.dtype, peers.TITLES[peer] if peer else ""]
        return [*labels, *map(duration, times), ratio(row.relative_time())]

    timed = [row for row in rows if row.seconds]
    if not timed:
        return f"Checked {len(rows)} awkward calls."
    header = ["op", "case", "dtype", "fastest peer", "opsmith", "peer", "opsmith's time over it"]
    text = table("Awkward shapes", header, map(line, timed), labels=4)
    if shares := [share for row in timed if (share := row.relative_time())]:
        met = sum(share <= TARGET for share in shares)
        text += f"\n\n{met} of {len(shares)} take at most {ratio(TARGET)} the fastest peer's time."
    return text
