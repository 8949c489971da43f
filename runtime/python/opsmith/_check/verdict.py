"""What a check can come to."""

from typing import Literal, NamedTuple

from opsmith._check.script import Script


class Verdict(NamedTuple):
    status: Literal["ok", "FAIL", "refused", "unchecked", "skipped", "-"]
    detail: str = ""
    script: Script | None = None


OK = Verdict("ok")
NOT_APPLICABLE = Verdict("-")


class Failure(Exception):
    """The op is wrong. With no script of its own, the last one announced shows it."""

    def __init__(self, message: str, script: Script | None = None) -> None:
        super().__init__(message)
        self.script = script


class Unchecked(Exception):
    """The check cannot be made, for the reason given."""


def describe(error: BaseException) -> str:
    """Its start and its end, as a framework's error can fill a page."""
    lines = [line for line in f"{type(error).__name__}: {error}".splitlines() if line.strip()]
    return "\n".join(lines if len(lines) <= 7 else [*lines[:3], "...", *lines[-3:]])
