"""The state of the trace that this thread is making."""

from __future__ import annotations

import enum
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

from opsmith.jit._errors import Line, TraceError
from opsmith.jit._ir import Node, Scope, Value
from opsmith.jit._memory import Storage
from opsmith.jit._recorder import Recorder
from opsmith.jit._tensor import Tensor

if TYPE_CHECKING:
    from opsmith.jit._full.journal import Journal
    from opsmith.jit._full.outside import Outside
    from opsmith.jit._full.source import Definition


class Liberty(enum.Enum):
    """What makes a graph more general or faster, but may fail. A later try goes without it."""

    INTEGERS = "a Python integer that has changed is an input"
    COMPARISONS = "a comparison of sizes is a node, and not a guard"
    LOOPS = "a loop that could be unrolled is a node"
    FLOATS = "a Python float that has changed is an input"
    AXES = "an axis that has changed is dynamic"
    MERGED_INPUTS = "an argument and another array share one value after a branch"
    MERGED_ARRAYS = "any two arrays do"
    MERGED_NUMBERS = "two constants do"


class Identity(NamedTuple):
    """An array from a branch or a loop, which in some runs is one of the caller's."""

    tensor: Tensor
    which: Tensor
    """The position of that input, or -1."""
    inputs: frozenset[int]


class Recording(Recorder):
    """Also counts its work, and can add to a branch once the other branch is known."""

    node_count = 0
    write_count = 0

    def add_node(self, *args: Any, **kwargs: Any) -> None:
        self.node_count += 1
        super().add_node(*args, **kwargs)

    def write(self, storage: Storage, value: Value) -> None:
        self.write_count += 1
        super().write(storage, value)

    def open_nodes_backwards(self) -> Iterator[Node]:
        for scope in reversed(self._scopes):
            yield from reversed(scope.nodes)

    @contextmanager
    def reopened(self, scope: Scope) -> Iterator[None]:
        def swap_values() -> None:
            for storage, other in scope.written.items():
                scope.written[storage], storage.value = storage.value, other

        swap_values()
        scope.is_open = True
        self._scopes.append(scope)
        try:
            yield
        finally:
            self._scopes.pop().is_open = False
            swap_values()


class Trace(threading.local):
    is_active = False
    recorder: Recording
    journal: Journal
    outside: Outside
    definitions: dict[int, tuple[Definition, Any]]
    """By the id of a function's code, which is kept with it."""
    identities: dict[int, Identity]
    """By the id of the tensor."""
    denied: frozenset[Hashable]
    taken: dict[tuple[Liberty, Hashable], None]
    handlers: int
    """How many `try` and `with` blocks are open."""
    located: TraceError | None
    """The error whose line is settled."""
    has_failing_path: bool
    """Whether a branch or a loop's body is known to raise, other than by `raise` or `assert`."""
    raised: BaseException | None
    """What the latest `raise` or `assert` made."""

    def may(self, liberty: Liberty, where: Hashable = None) -> bool:
        if liberty in self.denied or (liberty, where) in self.denied:
            return False
        self.taken[liberty, where] = None
        return True

    def has_taken(self, *liberties: Liberty) -> bool:
        return any(liberty in liberties for liberty, _ in self.taken)

    def locate(self, error: TraceError, line: Line | None) -> None:
        """The innermost line wins."""
        if self.located is not error and line is not None:
            self.located, error.line = error, line


trace = Trace()
