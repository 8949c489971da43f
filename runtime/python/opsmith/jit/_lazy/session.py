"""One call of a function in the default mode: its pending steps, and when they must run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith import _native
from opsmith._native import Lazy
from opsmith.jit._containers import flatten, unflatten
from opsmith.jit._error_state import is_quiet
from opsmith.jit._errors import BreakGraphError, Line, TraceError, user_line
from opsmith.jit._ir import is_supported
from opsmith.jit._lazy import steps
from opsmith.jit._lazy.breaks import ARE_FORBIDDEN, Report
from opsmith.jit._lazy.calls import Kwargs, split
from opsmith.jit._lazy.plans import Batch
from opsmith.jit._lazy.reach import Reach
from opsmith.jit._recorder import Recorder

_MOST_SHARED = 256


class Session(_native.Tape):
    """Its `roots` are the function, and the arguments that this gets as they are."""

    report: Report | None = None
    violation: BreakGraphError | None = None
    """Kept, since NumPy or the function may swallow it."""
    shared_at: tuple[Line | None] | None = None
    """Where another thread first used a value. That closes the session."""
    has_built = False
    is_exposed = False
    """Whether plain code may hold the memory of a lazy array."""
    reads = 0
    """Counts the ways in which Python has learnt of the data."""
    _has_counted = False
    _has_searched = False
    _shared: Sequence[Any] = ()

    def forget(self) -> None:
        """A value that has escaped keeps its session, which must not keep the caller's objects."""
        self.roots.clear()
        self._shared = ()

    def break_graph(self, reason: str) -> None:
        if self._settle():
            self.note_break(reason)

    def note_break(self, reason: str, line: Line | None = None) -> None:
        self.reads += 1
        self._has_counted = False
        if self.report is not None:
            self.report.add_break(reason, line or user_line())
        if ARE_FORBIDDEN.get():
            error = BreakGraphError(f"graph break: {reason}", line)
            self.violation = self.violation or error
            raise error

    def pause(self, reason: str) -> None:
        """Like a break, where no Python code gets to see a value."""
        self.reads += 1
        self._settle(reason)

    def _settle(self, pause: str | None = None) -> bool:
        """Runs what is pending, from any thread. Says whether this one goes on recording."""
        if self.is_open and not self.is_recording:
            self.is_open, self.shared_at = False, (user_line(),)
        self.run(pause)
        return self.is_open

    def share(self, array: Any) -> None:
        """Says that plain code holds this memory too."""
        self.is_exposed |= len(self._shared) > _MOST_SHARED
        if not self.is_exposed:
            self._shared = [*self._shared, array]

    def value_of(self, lazy: Lazy) -> Any:
        """Once nothing is pending."""
        if lazy._real is None:
            raise TraceError("this array has no values, since the operation that makes it failed")
        return lazy._real

    def call_plainly(self, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
        """Calls it on the real values, which must exist. The arrays that it gives are lazy."""
        given: dict[int, Any] = {}

        def real(operand: Any) -> Any:
            value = self.value_of(operand) if isinstance(operand, Lazy) else operand
            if type(value) is np.ndarray:
                given.setdefault(id(value), operand)
            return value

        def lazy(value: Any) -> Any:
            if not issubclass(type(value), np.ndarray) or id(value) in given:
                return given.get(id(value), value)
            stays_plain = not Recorder.supports(value)
            has_plain_operand = any(type(it) is np.ndarray for it in given.values())
            if value.base is not None and (stays_plain or has_plain_operand):
                self.share(value)
            return value if stays_plain else self.wrap(value)

        call, operands = split(function, args, kwargs)
        result = call.make(list(map(real, operands)))
        if not self.is_open:
            return result
        if not isinstance(result, tuple | list):
            return lazy(result)
        leaves, tree = flatten(result)
        return unflatten(tree, map(lazy, leaves))

    # What the native tape calls

    learn = staticmethod(steps.learn)
    allows = staticmethod(is_quiet)

    def run_batch(self, structure: bytes, *rest: Any) -> None:
        """For a batch whose plan is missing, needs Python, or has failed."""
        batch, pause = Batch(structure, *rest[:-1]), rest[-1]
        try:
            if (plan := self.plans.find(structure)) is None:
                plan, is_new = self.plans.add(batch, counts=not self._has_counted)
                self._has_counted |= is_new
                self.has_built = True
            results = plan.run(batch.inputs)
        except BaseException as error:
            failure = error
        else:
            for lazy, real in zip(batch.live, results, strict=True):
                lazy._resolve(real)
            if self.report is not None:
                self.report.add_stage(batch.record().program.graph, pause)
            return
        # This raises what the plain call would, and leaves the earlier results in place.
        batch.run_plainly()
        if not isinstance(failure, Exception):
            raise failure
        self.note_break(f"the graph gave {failure!r}, so NumPy did its work")

    def finish(
        self,
        step: steps.Step,
        new: tuple[Lazy, ...],
        operands: tuple[Any, ...],
        large: list[Any],
        is_full: bool,
    ) -> Any:
        """For a step that is on the tape. `large` are the arrays that it reads with no copy."""
        if step.pattern.pause is not None:
            self.reads += step.pattern.shows_data
            self.run(step.pattern.pause)
        elif any(map(self._may_change, large)):
            self.run("this reads a large array that plain code could change")
        elif is_full:
            self.run("many operations are pending")
        return step.result(new, operands)

    def fall_back(self, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
        """For a call that the tape cannot take as it is."""
        call, operands = split(function, args, kwargs)
        sessions = dict.fromkeys([self, *(it._tape for it in operands if isinstance(it, Lazy))])
        chosen = next((it for it in sessions if it.is_recording), self)
        for other in sessions.keys() - {chosen}:
            other.pause("another call uses this value")
            other.is_exposed = True
        if len(sessions) > 1:
            operands = [_unless_of(chosen, it) for it in operands]
            return chosen.apply(*call.filled(operands))
        self.break_graph(self._why_not(operands) if self.is_recording else "")
        self.is_exposed = True
        return self.call_plainly(function, args, kwargs)

    def _why_not(self, operands: list[Any]) -> str:
        if not is_quiet():
            return "np.errstate asks for floating-point errors, which a graph does not notice"
        for dtype in (it.dtype for it in operands if isinstance(it, np.ndarray)):
            if not is_supported(dtype):
                return f"a graph has no dtype {dtype}"
        return "an operand of this is not an array or a number that a graph can hold"

    def _may_change(self, array: Any) -> bool:
        if type(array) is np.ndarray or self.is_exposed:
            return True
        if not self._has_searched:
            reach = Reach(self.roots)
            found = [it for _, _, it in reach if issubclass(type(it), np.ndarray)]
            self._shared = [*self._shared, *found]
            self._has_searched, self.is_exposed = True, not reach.is_complete
        return self.is_exposed or any(np.may_share_memory(array._real, it) for it in self._shared)


def _unless_of(session: Session, operand: Any) -> Any:
    """The real value, for a lazy one of another session."""
    is_foreign = isinstance(operand, Lazy) and operand._tape is not session
    return session.value_of(operand) if is_foreign else operand
