"""Who wants to hear of graph breaks."""

from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import NamedTuple

from opsmith.jit._errors import Line, user_line
from opsmith.jit._ir import Graph

ARE_FORBIDDEN = ContextVar("opsmith.jit.breaks_are_forbidden", default=False)
WRITE = "this writes to an array that exists already"


class Break(NamedTuple):
    line: Line | None
    reason: str
    after: int
    """How many graphs came before it."""


@dataclass
class Report:
    """What happened in one call."""

    graphs: list[Graph] = field(default_factory=list)
    """Each runs from one break to the next."""
    breaks: list[Break] = field(default_factory=list)
    pauses: list[Break] = field(default_factory=list)
    """Where the graph so far ran early, though no Python needed a value."""
    guards: list[str] = field(default_factory=list)

    def add_stage(self, stage: Graph, pause: str | None) -> None:
        if len(self.graphs) == (self.breaks[-1].after if self.breaks else 0):
            self.graphs.append(Graph([], [], []))
        graph = self.graphs[-1]
        for position, value in enumerate(stage.inputs, len(graph.inputs)):
            rank = "" if value.is_number else f" with {len(value.shape)} axes"
            kind = value.describe().partition("[")[0]
            self.guards.append(f"input {position} of graph {len(self.graphs)} is {kind}{rank}")
        graph.inputs += stage.inputs
        graph.nodes += stage.nodes
        graph.outputs += stage.outputs
        if pause is not None:
            self.pauses.append(Break(user_line(), pause, len(self.graphs)))

    def add_break(self, reason: str, line: Line | None) -> None:
        self.breaks.append(Break(line, reason, len(self.graphs)))
