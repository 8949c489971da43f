"""What marked code does with its names, since neither mode watches it run."""

import dis
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType

REFLECTION = frozenset({"getattr", "setattr", "vars", "__dict__", "__setattr__", "attrgetter"})
"""Code with one of these names may use attributes that it does not name."""

_LOADS = frozenset({"LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF", "LOAD_CLASSDEREF"})
_ATTRIBUTES = frozenset({"LOAD_ATTR", "LOAD_METHOD", "STORE_ATTR"})
_PADDING = frozenset({"COPY", "DUP_TOP", "EXTENDED_ARG"})


@lru_cache(maxsize=1024)
def callable_names(code: CodeType) -> frozenset[str]:
    """The outer names that it may call: all that it uses for more than their attributes."""
    steps = list(_instructions(code))
    return frozenset(
        step.argval
        for before, step, after in zip([steps[-1], *steps], steps, steps[1:], strict=False)
        if step.opname in _LOADS and after.opname not in _ATTRIBUTES and before.argval != "super"
    )


@lru_cache(maxsize=1024)
def imported_modules(code: CodeType) -> tuple[str, ...]:
    return tuple(it.argval for it in _instructions(code) if it.opname == "IMPORT_NAME")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (it for it in dis.get_instructions(code) if it.opname not in _PADDING)
    for inner in code.co_consts:
        if type(inner) is CodeType:
            yield from _instructions(inner)
