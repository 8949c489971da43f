"""The `match` statement. Only a comparison with a value, or a case's guard, may depend on data."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from opsmith.jit._full import attributes, control, expressions, numbers, operators, statements
from opsmith.jit._full.frames import Frame
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Mark

_MATCH_THEMSELVES = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


def run_match(frame: Frame, node: ast.Match) -> Any:
    subject = expressions.evaluate(frame, node.subject)

    def from_case(position: int) -> Any:
        if position == len(node.cases):
            return None
        case = node.cases[position]
        fits = _matches(frame, case.pattern, subject)
        if (guard := case.guard) is not None:
            fits = control.branch(fits, lambda: expressions.test(frame, guard), lambda: False)
        return control.branch(
            fits, lambda: statements.run_block(frame, case.body), lambda: from_case(position + 1)
        )

    return from_case(0)


def _matches(frame: Frame, pattern: Any, subject: Any) -> Any:
    if isinstance(pattern, ast.MatchAs | ast.MatchStar):
        inner = getattr(pattern, "pattern", None)
        fits = True if inner is None else _matches(frame, inner, subject)
        if pattern.name is not None and fits is not False:
            frame.store(pattern.name, subject)
        return fits
    if isinstance(pattern, ast.MatchOr):
        fits = False
        for option in pattern.patterns:
            fits = control.branch(fits, lambda: True, partial(_matches, frame, option, subject))
        return fits
    if isinstance(pattern, ast.MatchSingleton):
        return operators.is_same(subject, pattern.value)
    if isinstance(pattern, ast.MatchValue):
        value = expressions.evaluate(frame, pattern.value)
        return operators.truth(operators.compare("eq", subject, value))
    return control.split(subject, lambda it: _all(frame, _PARTS[type(pattern)](frame, pattern, it)))


Pairs = Iterable[tuple[Any, Any]] | None


def _all(frame: Frame, pairs: Pairs) -> Any:
    fits: Any = pairs is not None
    for pattern, item in pairs or ():
        if fits is False or item is Mark.UNBOUND:
            return False
        fits = numbers.both(fits, _matches(frame, pattern, item))
    return fits


def _of_sequence(frame: Frame, pattern: ast.MatchSequence, subject: Any) -> Pairs:
    cls = attributes.class_of(subject)
    if not issubclass(cls, Sequence) or issubclass(cls, str | bytes | bytearray):
        return None
    items, count = list(operators.items_of(subject)), len(pattern.patterns)
    for at, inner in enumerate(pattern.patterns):
        if isinstance(inner, ast.MatchStar) and len(items) >= count - 1:
            rest = slice(at, len(items) - (count - 1 - at))
            items[rest] = [trace.journal.made(items[rest])]
    return zip(pattern.patterns, items, strict=True) if len(items) == count else None


def _of_mapping(frame: Frame, pattern: ast.MatchMapping, subject: Any) -> Pairs:
    if not issubclass(attributes.class_of(subject), Mapping):
        return None
    rest = trace.journal.made(operators.mapping_of(subject))
    items = [rest.pop(expressions.evaluate(frame, key), Mark.UNBOUND) for key in pattern.keys]
    return [*zip(pattern.patterns, items, strict=True), (ast.MatchAs(None, pattern.rest), rest)]


def _of_class(frame: Frame, pattern: ast.MatchClass, subject: Any) -> Pairs:
    if not isinstance(subject, cls := expressions.evaluate(frame, pattern.cls)):
        return None
    if cls in _MATCH_THEMSELVES and pattern.patterns:
        return [(pattern.patterns[0], subject)]
    in_order = attributes.read(cls, "__match_args__") if pattern.patterns else ()
    names = [*in_order[: len(pattern.patterns)], *pattern.kwd_attrs]
    items = [attributes.read_or(subject, name, Mark.UNBOUND) for name in names]
    return zip([*pattern.patterns, *pattern.kwd_patterns], items, strict=True)


_PARTS: dict[type, Callable[[Frame, Any, Any], Pairs]] = {
    ast.MatchSequence: _of_sequence,
    ast.MatchMapping: _of_mapping,
    ast.MatchClass: _of_class,
}
