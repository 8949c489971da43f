"""The memory that each op takes beyond its arguments and outputs, in float32."""

from collections.abc import Sequence
from dataclasses import dataclass

from footprint import SUPPORTED, Footprint, footprint
from plan import Plan
from tables import PASS_TITLES, megabytes, progress, table
from workloads import WORKLOADS, Shape

# Here a matrix of all pairs would take 10 GB.
BEYOND_LARGE = {"gaussian_sum": (50_000, 50_000)}


@dataclass
class Row:
    op: str
    shape: Shape
    passes: dict[str, Footprint]


def measure(plan: Plan) -> list[Row]:
    rows = []
    for op in plan.ops if SUPPORTED else ():
        progress(f"memory of {op}")
        shape = BEYOND_LARGE.get(op, WORKLOADS[op].large)
        if passes := {name: footprint(plan, op, shape, name) for name in plan.passes_of(op)}:
            rows.append(Row(op, shape, passes))
    return rows


def markdown(rows: Sequence[Row]) -> str:
    if not SUPPORTED:
        return "Memory is measured only on Linux."

    def line(row: Row) -> list[str]:
        given = megabytes(next(iter(row.passes.values())).arguments)
        extras = (megabytes(row.passes[p].extra) if p in row.passes else "" for p in PASS_TITLES)
        return [f"`{row.op}`", ", ".join(map(str, row.shape)), given, *extras]

    header = ["op", "sizes", "arguments", *PASS_TITLES.values()]
    return table("Peak memory beyond arguments and outputs", header, map(line, rows), labels=2)
