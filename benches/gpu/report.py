"""The outcomes of a run, as Markdown."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import geometric_mean
from typing import Any

from tables import PASS_TITLES, duration, ratio, table

from gpu.workers import Outcome

PEERS = {"eager": "PyTorch", "compile": "torch.compile", "liger": "Liger-Kernel"}
SHARE_OF_COPY = 0.85
# Arithmetic or a chain of dependent steps limits these, so a copy is no target for them.
NOT_MEMORY_BOUND = {
    "box_iou",
    "gaussian_sum",
    "nms",
    "selective_scan",
    "lstm",
    "lfilter",
    "dtw",
    "soft_dtw",
}

Row = Mapping[str, Any]


def markdown(facts: Mapping[str, str], outcomes: Sequence[Outcome]) -> str:
    def values(function: str) -> list[Any]:
        return [it.value for it in outcomes if it.job.function == function and it.value]

    rows = [row for rows in values("measure") for row in rows]
    parts = ["; ".join(f"{key}: {value}" for key, value in facts.items()), *checks(outcomes)]
    parts += [*speed(rows), *map(launches, values("launch_cost"))]
    problems = [f"{it.job}: {problem}" for it in outcomes for problem in it.problems]
    if problems:
        parts.append("### Problems\n\n```text\n{}\n```".format("\n".join(problems)))
    return "\n\n".join([*parts, f"{len(problems)} problems." if problems else "No problems."])


def checks(outcomes: Sequence[Outcome]) -> Iterator[str]:
    groups: dict[str, list[Outcome]] = {}
    for outcome in (it for it in outcomes if it.job.function == "check"):
        name = f"cases, {outcome.job.args[0]}" if outcome.job.module == "cases" else "behaviour"
        groups.setdefault(name, []).append(outcome)

    def line(name: str, group: Sequence[Outcome]) -> list[str]:
        passed = [it for it in group if not it.problems]
        return [name, f"{len(passed)} of {len(group)}", str(sum(it.value for it in passed))]

    if groups:
        yield table(
            "Checks", ["", "passed", "trials in those"], (line(*it) for it in groups.items())
        )


def fastest(row: Row, *sides: str) -> float | None:
    times = (s for name, s in row["seconds"].items() if name.partition(":")[0] in sides)
    return min(times, default=None)


def lead(row: Row) -> float | None:
    theirs = fastest(row, *PEERS)
    return theirs and theirs / row["seconds"]["opsmith"]


def share(row: Row) -> float:
    return float(row["seconds"]["copy"] / row["seconds"]["opsmith"])


def label(row: Row) -> str:
    return f"{row['op']} ({row['dtype']}, {row['pass']})"


def speed(rows: Sequence[Row]) -> Iterator[str]:
    header = ["op", "shape", "opsmith", *PEERS.values(), "speed-up", "share of copy", "copy, GB/s"]

    def line(row: Row) -> list[str]:
        times = (duration(fastest(row, side)) for side in ("opsmith", *PEERS))
        copy = f"{row['traffic'] / row['seconds']['copy'] / 1e9:.0f}"
        return [
            f"`{row['op']}`",
            str(row["shape"]),
            *times,
            ratio(lead(row)),
            f"{share(row):.0%}",
            copy,
        ]

    for key in dict.fromkeys((row["dtype"], row["pass"]) for row in rows):
        lines = (line(row) for row in rows if (row["dtype"], row["pass"]) == key)
        yield table(f"{key[0]}, {PASS_TITLES[key[1]]}", header, lines, labels=2)
    if leads := [(value, row) for row in rows if (value := lead(row))]:
        behind = [f"{label(row)} {ratio(value)}" for value, row in leads if value < 1]
        mean = ratio(geometric_mean(value for value, _ in leads))
        yield verdict(f"Level with the fastest peer (geometric mean {mean})", len(leads), behind)
    if bound := [row for row in rows if row["op"] not in NOT_MEMORY_BOUND]:
        short = [f"{label(row)} {share(row):.0%}" for row in bound if share(row) < SHARE_OF_COPY]
        yield verdict(
            f"At {SHARE_OF_COPY:.0%} of a copy, where memory is the limit", len(bound), short
        )
    if notes := [f"- {label(row)}: {note}" for row in rows for note in row["notes"]]:
        yield "\n".join(notes)


def verdict(target: str, count: int, missed: Sequence[str]) -> str:
    score = f"{target}: {count - len(missed)} of {count}."
    return f"{score} Missed: {', '.join(missed)}." if missed else score


def launches(seconds: Mapping[str, float]) -> str:
    lines = (
        [f"`{name}`", duration(s), ratio(s / seconds["torch.add"])] for name, s in seconds.items()
    )
    return table("The cost of a launch", ["call", "host time", "beside torch.add"], lines)
