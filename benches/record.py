"""A run's figures, which can be saved, resumed and merged."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import speed_tables
from peers import TITLES
from speed_rows import CELLS, Key, Row


class RecordError(Exception):
    pass


@dataclass
class Record:
    machine: dict[str, str]
    # The passes of each standard op. A whole run has them all.
    passes: dict[str, list[str]]
    speed: dict[Key, Row] = field(default_factory=dict)
    # The other sections' rows, and their Markdown.
    figures: dict[str, list[Any]] = field(default_factory=dict)
    tables: dict[str, str] = field(default_factory=dict)

    @staticmethod
    def read(path: Path) -> "Record":
        try:
            data = {**json.loads(path.read_text(encoding="utf-8"))}
            machine, passes, tables = ({**data.pop(key)} for key in ("machine", "passes", "tables"))
            rows = [Row(**row) for row in data.pop("speed")]
        except (KeyError, TypeError, ValueError) as error:
            raise RecordError(f"{path} is not a whole file from --json: {error!r}") from None
        return Record(machine, passes, {row.key: row for row in rows}, data, tables)

    def save(self, path: Path | None) -> None:
        """The file is replaced in one step, so a run that is stopped never leaves half of one."""
        if path is None:
            return
        speed = [asdict(row) for row in self.rows()]
        data = {"machine": self.machine, "passes": self.passes, "speed": speed}
        draft = path.with_name(f"{path.name}.part")
        draft.write_text(json.dumps(data | self.figures | {"tables": self.tables}, indent=1) + "\n")
        draft.replace(path)

    def add(self, row: Row) -> None:
        """A row that was only checked does not take the place of one that was timed."""
        if row.seconds or row.key not in self.speed:
            self.speed[row.key] = row

    def merged(self, later: "Record") -> "Record":
        for fact in self.machine | later.machine:
            if (one := self.machine.get(fact)) != (other := later.machine.get(fact)):
                raise RecordError(f"runs cannot be mixed if {fact} differs: {one} and {other}")
        figures, tables = self.figures | later.figures, self.tables | later.tables
        record = Record(self.machine, later.passes, dict(self.speed), figures, tables)
        for row in later.speed.values():
            record.add(row)
        return record

    def rows(self) -> list[Row]:
        """In the order of the ops, whatever order they were measured in."""
        return [row for op in self.passes for row in self.speed.values() if row.op == op]

    def settled(self, peers: Iterable[str]) -> set[Key]:
        """The rows that a resumed run need not measure again."""
        asked = list(peers)
        return {key for key, row in self.speed.items() if row.covers(asked) and not row.disturbed}

    def missing(self) -> list[Key]:
        """What a whole run has, and this has not."""
        found = {key for key, row in self.speed.items() if row.covers(TITLES)}
        whole = ((op, *cell, it) for op in self.passes for it in self.passes[op] for cell in CELLS)
        return [key for key in whole if key not in found]

    def heading(self) -> str:
        return "; ".join(f"{key}: {value}" for key, value in self.machine.items())

    def markdown(self, section: str) -> str:
        return speed_tables.markdown(self.rows()) if section == "speed" else self.tables[section]
