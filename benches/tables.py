"""Markdown tables, and the way that figures are written in them."""

import sys
from collections.abc import Iterable, Sequence

PASS_TITLES = {"forward": "forward", "backward": "forward and backward"}


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]], labels: int = 1) -> str:
    """The first `labels` columns are text. The rest are figures, and line up on the right."""
    body = list(rows)
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    rule = ["-" * (width - 1) + "-:"[k >= labels] for k, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        pairs = enumerate(zip(cells, widths, strict=True))
        padded = (cell.ljust(w) if k < labels else cell.rjust(w) for k, (cell, w) in pairs)
        return f"| {' | '.join(padded)} |"

    return "\n".join([f"### {title}", "", *map(line, [header, rule, *body])])


def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    unit, scale = ("µs", 1e6) if seconds < 1e-3 else ("ms", 1e3) if seconds < 1 else ("s", 1)
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def ratio(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}\N{MULTIPLICATION SIGN}"


def megabytes(count: int) -> str:
    return f"{count / 1e6:.1f} MB"


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
