"""The speed section's tables: each side's times, and then those of docs/performance.md."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from peers import TITLES
from speed_rows import CELLS, SIZE_TITLES, Row, compared, mean_lead
from tables import PASS_TITLES, duration, ratio, table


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
    with_peers = [group for group in groups if any(row.lead() for row in group)]
    parts = [*([summary(with_peers)] if with_peers else []), *map(details, groups)]
    if {(row.size, row.dtype) for row in compared(timed)} == {*CELLS}:
        parts.append(for_the_docs(compared(timed)))
    if disturbed := sum(row.disturbed for row in timed):
        parts.append(f"Other processes were busy during {disturbed} of these {len(timed)} rows.")
    return "\n\n".join(parts)


def title_of(row: Row) -> str:
    return f"{SIZE_TITLES[row.size].capitalize()}, {row.dtype}, {PASS_TITLES[row.which_pass]}"


def summary(groups: Sequence[Sequence[Row]]) -> str:
    def line(title: str, rows: Sequence[Row]) -> list[str]:
        leads = [(lead, row.op) for row in rows if (lead := row.lead())]
        lowest, op = min(leads)
        level = sum(lead >= 1 for lead, _ in leads)
        return [title, ratio(mean_lead(rows)), f"{level} of {len(leads)}", f"{op} {ratio(lowest)}"]

    lines = [line(title_of(group[0]), group) for group in groups]
    if sized := [row for group in groups for row in group if row.size != "tiny"]:
        lines.append(line("All but tiny", sized))
    header = ["", "geometric mean", "level or ahead", "lowest"]
    return table("Speed-up over the fastest peer", header, lines)


def details(rows: Sequence[Row]) -> str:
    titles = TITLES | {"arrays": "opsmith on arrays", "in place": "opsmith in place"}
    shown = [side for side in titles if any(row.fastest(side) for row in rows)]

    def line(row: Row) -> list[str]:
        share = percent(row.share_of_copy())
        copy = f"{row.traffic / row.seconds['copy'] / 1e9:.1f}"
        times = (duration(row.fastest(name)) for name in ["opsmith", *shown])
        return [f"`{row.op}`", *times, ratio(row.lead()), share, copy]

    header = ["op", "opsmith", *(titles[side] for side in shown), "speed-up"]
    header += ["share of copy", "copy, GB/s"]
    columns = len(header) - 2 * (rows[0].size == "tiny")
    return table(title_of(rows[0]), header[:columns], (line(row)[:columns] for row in rows))


def for_the_docs(rows: Sequence[Row]) -> str:
    parts = []
    for which_pass, title in PASS_TITLES.items():
        if own := [row for row in rows if row.which_pass == which_pass]:
            parts += [f"## {title.capitalize()}", by_op(own)]
    if behind := [row for row in rows if (row.lead() or 0) < 1]:
        parts += ["## Where opsmith is behind", losses(behind)]
    return "\n\n".join(parts)


def by_op(rows: Sequence[Row]) -> str:
    found = {(row.op, row.size, row.dtype): row for row in rows}

    def line(op: str) -> list[str]:
        cells = [found.get((op, *cell)) for cell in CELLS]
        first = cells[0]
        return [
            f"`{op}`",
            duration(first.fastest("opsmith") if first else None),
            rival_of(first),
            *(speed_up(row.lead() if row else None) for row in cells),
            *(percent(row.share_of_copy() if row else None) for row in cells[:2]),
        ]

    means = (mean_lead(row for row in rows if (row.size, row.dtype) == cell) for cell in CELLS)
    bold = (f"**{speed_up(mean)}**" if mean else "" for mean in means)
    header = ["op", "time, large float32", "its fastest peer"]
    header += [f"{SIZE_TITLES[size]} {dtype}" for size, dtype in CELLS]
    header += [f"share of copy, {dtype}" for _, dtype in CELLS[:2]]
    lines = [*map(line, dict.fromkeys(row.op for row in rows))]
    return compact(header, [*lines, ["**geometric mean**", "", "", *bold, "", ""]], text={0, 2})


def losses(rows: Sequence[Row]) -> str:
    def line(row: Row) -> list[str]:
        case = [PASS_TITLES[row.which_pass], f"{SIZE_TITLES[row.size]} {row.dtype}"]
        figures = speed_up(row.lead()), percent(row.share_of_copy())
        return [f"`{row.op}`", *case, rival_of(row), *figures]

    header = ["op", "pass", "case", "its fastest peer", "speed-up", "share of copy"]
    return compact(header, map(line, sorted(rows, key=lambda row: row.lead() or 0)), {0, 1, 2, 3})


def compact(header: Sequence[str], lines: Iterable[Sequence[str]], text: set[int]) -> str:
    """A table with no padding, so that a new figure changes one line of the page."""

    def line(cells: Sequence[str]) -> str:
        return "|" + "".join(f" {cell} |" if cell else " |" for cell in cells)

    rule = "|" + "".join("---|" if k in text else "--:|" for k in range(len(header)))
    return "\n".join([line(header), rule, *map(line, lines)])


def rival_of(row: Row | None) -> str:
    return TITLES[rival] if row and (rival := row.rival()) else ""


def speed_up(lead: float | None) -> str:
    """A loss is never rounded up to a draw."""
    return "" if lead is None else f"{min(lead, 0.99) if lead < 1 else lead:.2f}"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"
