"""Which local variables may still be read after each statement. The others need no merging."""

import ast
from functools import lru_cache
from typing import NamedTuple

from opsmith.jit._full.source import Definition

Live = frozenset[str]


class Exits(NamedTuple):
    """What is live after each way of leaving a statement."""

    normal: Live
    on_break: Live = frozenset()
    on_continue: Live = frozenset()
    always: Live = frozenset()
    """What a handler, or the code after it, may read at any point."""


class Liveness:
    def __init__(self, definition: Definition) -> None:
        self.after: dict[ast.stmt, Exits] = {}
        self.after_round: dict[ast.stmt, Exits] = {}
        """For each loop, the exits of its body."""
        if isinstance(definition, ast.FunctionDef):
            self._block(definition.body, Exits(frozenset()))

    def _block(self, body: list[ast.stmt], exits: Exits) -> Live:
        for statement in reversed(body):
            self.after[statement] = exits
            exits = exits._replace(normal=self._before(statement, exits) | exits.always)
        return exits.normal

    def _before(self, node: ast.stmt, exits: Exits) -> Live:
        match node:
            case ast.Return() | ast.Raise():
                return _read(node)
            case ast.Break():
                return exits.on_break
            case ast.Continue():
                return exits.on_continue
            case ast.Assign():
                return exits.normal.difference(*map(_bound, node.targets)) | _read(node)
            case ast.If():
                branches = self._block(node.body, exits) | self._block(node.orelse, exits)
                return branches | _read(node.test)
            case ast.While():
                return self._loop(node, exits, _read(node.test), frozenset())
            case ast.For():
                head = self._loop(node, exits, _read(node.target), _bound(node.target))
                return head | _read(node.iter)
            case ast.Try() | ast.With() | ast.Match():
                live = _read(node).union(*exits)
                parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
                for part in parts:
                    for field in ("body", "orelse", "finalbody"):
                        always = frozenset().union(*exits)
                        self._block(getattr(part, field, []), Exits(live, always, always, always))
                return live
        return exits.normal | _read(node)

    def _loop(self, node: ast.For | ast.While, exits: Exits, read: Live, bound: Live) -> Live:
        head = self._block(node.orelse, exits) | exits.normal | read
        # The first pass finds what a round needs of the round before.
        for _ in range(2):
            self.after_round[node] = inner = Exits(head, exits.normal, head, exits.always)
            head |= self._block(node.body, inner) - bound
        return head


@lru_cache(maxsize=256)
def liveness_of(definition: Definition) -> Liveness:
    return Liveness(definition)


def _read(node: ast.AST) -> Live:
    names = set()
    for it in ast.walk(node):
        if isinstance(it, ast.Name) and not isinstance(it.ctx, ast.Store):
            names.add(it.id)
        elif isinstance(it, ast.AugAssign) and isinstance(it.target, ast.Name):
            names.add(it.target.id)
    return frozenset(names)


def _bound(target: ast.expr) -> Live:
    if isinstance(target, ast.Tuple | ast.List):
        return frozenset().union(*map(_bound, target.elts))
    return frozenset([target.id] if isinstance(target, ast.Name) else [])
