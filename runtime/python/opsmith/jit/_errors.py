"""The tracer's errors, and the line of the user's code that they name."""

import sys
from types import FrameType
from typing import NamedTuple

from opsmith.jit._libraries import is_generated, is_library


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def user_frame() -> FrameType | None:
    """The innermost frame outside libraries and generated modules."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (is_library(frame.f_globals.get("__name__")) or is_generated(frame.f_globals)):
        frame = frame.f_back
    return frame


def user_line() -> Line | None:
    frame = user_frame()
    return frame and Line(frame.f_code.co_filename, frame.f_lineno)


class TraceError(RuntimeError):
    """The tracer cannot give what the plain call would."""

    def __init__(self, reason: str, line: Line | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.line = line or user_line()

    def __str__(self) -> str:
        if self.line is None:
            return self.reason
        import linecache

        source = linecache.getline(*self.line).strip()
        quoted = f"\n    {source}" if source else ""
        return f"{self.line} (line {self.line.number}): {self.reason}{quoted}"


class Untraceable(TraceError):
    """An operation that no graph can hold. The default mode breaks its graph there."""


class BreakGraphError(TraceError):
    """A graph break under `check_no_breakgraph`."""
