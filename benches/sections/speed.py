"""Each op beside its peers, and beside a copy of as many bytes as it must move."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from statistics import geometric_mean

import peers
from peers.torch_eager import EXACT, PLAIN
from plan import Plan
from problem import Problem, Side, copy_side, least_traffic, numpy_side, pose, torch_side
from tables import PASS_TITLES, duration, progress, ratio, table
from timing import foreign_seconds, interleave
from torch import Tensor, finfo
from workloads import WORKLOADS, arguments, is_float

SIZE_TITLES = {"large": "Large", "cache": "In cache", "tiny": "Tiny"}

# The sides of opsmith: on PyTorch tensors, and on NumPy arrays.
OURS = ("opsmith", "arrays")

# The worst error allowed, as a share of the largest element. Peers may round after each step.
TOLERANCE = {"float32": 1e-4, "bfloat16": 2**-7}
PEER_TOLERANCE = {"float32": 1e-3, "bfloat16": 2**-3}


@dataclass
class Row:
    op: str
    size: str
    dtype: str
    which_pass: str
    traffic: int
    seconds: dict[str, float]
    # Another process took a core. That slows a pool that spins, such as PyTorch's, many times over.
    disturbed: bool

    def fastest(self, *names: str) -> float | None:
        return fastest(self.seconds, names)

    def lead(self) -> float | None:
        """How many times faster opsmith is than its fastest peer."""
        pairs = (
            (self.fastest(peer), self.fastest("arrays" if peer == "numba" else "opsmith"))
            for peer in peers.TITLES
        )
        return min((theirs / ours for theirs, ours in pairs if theirs and ours), default=None)


def measure(plan: Plan) -> list[Row]:
    rows = []
    for size, dtype, op in product(plan.sizes, plan.dtypes, plan.ops):
        # A tiny call's cost does not depend on its dtype, so one is enough.
        if size == "tiny" and dtype != plan.dtypes[0]:
            continue
        args = arguments(op, getattr(WORKLOADS[op], size), dtype)
        for which_pass in plan.passes_of(op):
            label = f"{op} {size} {dtype} {which_pass}"
            results = None if which_pass == "forward" else PLAIN[op](*args)
            problem = pose(op, args, results, which_pass)
            sides, traffic = checked_sides(plan, problem, dtype, label)
            runs = {side.name: side.run for side in [*sides, copy_side(traffic)]}
            start, foreign = time.perf_counter(), foreign_seconds()
            seconds = interleave(runs, plan.rounds, outclassed)
            disturbed = foreign_seconds() - foreign > 0.03 + 0.2 * (time.perf_counter() - start)
            rows.append(Row(op, size, dtype, which_pass, traffic, seconds, disturbed))
            figures = (f"{name} {duration(seconds.get(name))}".strip() for name in runs)
            verdict = ratio(rows[-1].lead()) + " (machine busy)" * disturbed
            progress(f"{label}: {', '.join(figures)}  {verdict}")
    return rows


def checked_sides(plan: Plan, problem: Problem, dtype: str, label: str) -> tuple[list[Side], int]:
    """The sides that agree with float64, and the bytes that the op must move."""
    wide = Problem(
        problem.op,
        tuple(x.double() if is_float(x) else x for x in problem.args),
        problem.upstream and [g.double() for g in problem.upstream],
    )
    expected = torch_side("float64", EXACT[problem.op], wide).outputs()
    candidates = [] if plan.peers_only else [torch_side("opsmith", plan.op(problem.op), problem)]
    candidates += [side for peer in plan.peers for side in peers.sides(peer, problem)]
    # Numba takes NumPy arrays and pays for no autograd engine, so it meets opsmith on arrays.
    if not plan.peers_only and any(side.name.startswith("numba") for side in candidates):
        candidates.append(numpy_side("arrays", plan.op(problem.op), problem))

    sides, traffic = [], 0
    for side in candidates:
        tolerance = (TOLERANCE if side.name in OURS else PEER_TOLERANCE)[dtype]
        outputs = side.outputs()
        traffic = least_traffic(problem, outputs)
        compare = disagreement if side.name in OURS else check_of_peers(problem.op)
        if complaint := compare(outputs, expected, tolerance):
            plan.failures.append(f"{label}: {side.name} was not timed, since {complaint}")
            progress(plan.failures[-1])
        else:
            sides.append(side)
    return sides, traffic


def disagreement(outputs: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float) -> str:
    if [y.shape for y in outputs] != [y.shape for y in expected]:
        return f"its outputs have the shapes {[tuple(y.shape) for y in outputs]}"
    for position, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        worst = float((got.double() - want.double()).abs_().max())
        # A value at a tie may round to either integer, or to either 8-bit float.
        share = finfo(want.dtype).eps if is_float(want) and want.itemsize == 1 else tolerance
        allowed = share * float(want.double().abs().max()) if is_float(want) else 1
        if not worst <= allowed:
            return f"output {position} is off by {worst:.3g}, where {allowed:.3g} is allowed"
    return ""


def check_of_peers(op: str) -> Callable[[Sequence[Tensor], Sequence[Tensor], float], str]:
    return other_distribution if WORKLOADS[op].random else disagreement


def other_distribution(
    outputs: Sequence[Tensor], expected: Sequence[Tensor], tolerance: float
) -> str:
    """Compares the deciles of each output, and allows for chance."""

    def deciles(tensors: Sequence[Tensor]) -> list[Tensor]:
        return [
            y.double().flatten().sort().values[y.numel() // 20 :: max(y.numel() // 10, 1)]
            for y in tensors
        ]

    chance = 10 / expected[0].numel() ** 0.5
    return disagreement(deciles(outputs), deciles(expected), tolerance + chance)


def fastest(seconds: Mapping[str, float], names: Sequence[str]) -> float | None:
    return min((s for side, s in seconds.items() if side.partition(":")[0] in names), default=None)


def outclassed(name: str, seconds: Mapping[str, float]) -> bool:
    """Whether more turns would be wasted on this side, since it cannot be the fastest peer."""
    best = fastest(seconds, list(peers.TITLES))
    return ":" in name and best is not None and seconds[name] > 2 * best


def markdown(rows: Sequence[Row]) -> str:
    def group_of(row: Row) -> tuple[int, bool, bool]:
        return (
            list(SIZE_TITLES).index(row.size),
            row.which_pass != "forward",
            row.dtype != "float32",
        )

    timed = sorted((row for row in rows if row.seconds), key=group_of)
    if not timed:
        return f"Checked {len(rows)} problems."
    groups = [list(group) for _, group in groupby(timed, group_of)]
    compared = [group for group in groups if any(row.lead() for row in group)]
    parts = [*([summary(compared)] if compared else []), *map(details, groups)]
    if disturbed := sum(row.disturbed for row in timed):
        parts.append(f"Other processes were busy during {disturbed} of these {len(timed)} rows.")
    return "\n\n".join(parts)


def title_of(row: Row) -> str:
    return f"{SIZE_TITLES[row.size]}, {row.dtype}, {PASS_TITLES[row.which_pass]}"


def summary(groups: Sequence[Sequence[Row]]) -> str:
    def line(title: str, rows: Sequence[Row]) -> list[str]:
        leads = [(lead, row.op) for row in rows if (lead := row.lead())]
        lowest, op = min(leads)
        level = sum(lead >= 1 for lead, _ in leads)
        mean = geometric_mean(lead for lead, _ in leads)
        return [title, ratio(mean), f"{level} of {len(leads)}", f"{op} {ratio(lowest)}"]

    lines = [line(title_of(group[0]), group) for group in groups]
    if sized := [row for group in groups for row in group if row.size != "tiny"]:
        lines.append(line("All but tiny", sized))
    header = ["", "geometric mean", "level or ahead", "lowest"]
    return table("Speed-up over the fastest peer", header, lines)


def details(rows: Sequence[Row]) -> str:
    titles = peers.TITLES | {"arrays": "opsmith on arrays"}
    shown = [side for side in titles if any(row.fastest(side) for row in rows)]

    def line(row: Row) -> list[str]:
        ours = row.fastest("opsmith")
        share = f"{row.seconds['copy'] / ours:.0%}" if ours else ""
        copy = f"{row.traffic / row.seconds['copy'] / 1e9:.1f}"
        times = (duration(row.fastest(name)) for name in ["opsmith", *shown])
        return [f"`{row.op}`", *times, ratio(row.lead()), share, copy]

    header = ["op", "opsmith", *(titles[side] for side in shown), "speed-up"]
    header += ["share of copy", "copy, GB/s"]
    columns = len(header) - 2 * (rows[0].size == "tiny")
    return table(title_of(rows[0]), header[:columns], (line(row)[:columns] for row in rows))
