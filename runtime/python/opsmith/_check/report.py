"""Prints the table row by row, and then the notes and failures."""

import os
import sys
from collections import Counter
from textwrap import indent

from opsmith._check.subject import Target
from opsmith._check.verdict import Verdict

_COLOURS = {"ok": 32, "FAIL": 31, "unchecked": 33}
_TOTALS = {"ok": "passed", "FAIL": "failed"} | {
    it: it for it in ("refused", "unchecked", "skipped")
}


class Report:
    def __init__(self, target: Target, ops: list[str], columns: list[str]) -> None:
        self._target, self._columns = target, columns
        self._rows: dict[str, dict[str, Verdict]] = {}
        self._widths = [max(map(len, ["op", *ops]))]
        self._widths += [max(len(column), len("unchecked")) for column in columns]
        self._print_line(["op", *columns])

    def add(self, op: str, row: dict[str, Verdict]) -> None:
        self._rows[op] = {column: row[column] for column in self._columns}
        self._print_line([op, *(verdict.status for verdict in self._rows[op].values())])

    def finish(self, strict: bool) -> int:
        """Gives the exit status. An op that could not be called at all is no success."""
        self._print_notes()
        self._print_failures()
        counts = Counter(it.status for row in self._rows.values() for it in row.values())
        totals = [f"{count} {_TOTALS[status]}" for status, count in counts.items() if status != "-"]
        ops = f"{len(self._rows)} {'op' if len(self._rows) == 1 else 'ops'}"
        print(f"\n{ops}, seed {self._target.seed}: {', '.join(totals) or 'nothing to check'}")
        is_untested = any(row["calls"].status == "unchecked" for row in self._rows.values())
        return int(bool(counts["FAIL"] or is_untested or (strict and counts["unchecked"])))

    def _print_line(self, cells: list[str]) -> None:
        colours = _COLOURS if sys.stdout.isatty() and not os.environ.get("NO_COLOR") else {}
        line = ""
        for cell, width in zip(cells, self._widths, strict=True):
            line += f"\x1b[{colours[cell]}m{cell}\x1b[0m" if cell in colours else cell
            line += " " * (width - len(cell) + 1)
        print(line.rstrip(), flush=True)

    def _print_notes(self) -> None:
        notes: dict[tuple[str, str, str], list[str]] = {}
        for op, row in self._rows.items():
            for column, (status, detail, _) in row.items():
                if detail and status != "FAIL":
                    key = "note" if status == "ok" else status, op, detail
                    notes.setdefault(key, []).append(column)
        if notes:
            print()
        for (label, op, detail), columns in notes.items():
            print(f"{label}: {op} ({', '.join(columns)}): {detail}")

    def _print_failures(self) -> None:
        for op, row in self._rows.items():
            for column, (status, detail, script) in row.items():
                if status == "FAIL":
                    print(f"\nFAIL: {op} ({column}): {detail}")
                    if script is not None:
                        print("\n" + indent(script.text(self._target.statement(), op), "    "))
