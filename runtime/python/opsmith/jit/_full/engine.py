"""Serves the calls of one function from a bounded cache of traces."""

from __future__ import annotations

import copy
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from opsmith.jit import _containers
from opsmith.jit._dynamic import is_foreign, match_specs
from opsmith.jit._error_state import error_state, is_quiet
from opsmith.jit._errors import TraceError
from opsmith.jit._example import Example
from opsmith.jit._full import calls
from opsmith.jit._full.outside import History
from opsmith.jit._full.script import FAILED, MISS
from opsmith.jit._full.trace import trace
from opsmith.jit._full.tracing import Traced, trace_call

MOST_TRACES = 64


class FullGraph:
    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        self.function, self.input_spec = function, input_spec
        self.trace_count = 0
        self._history = History()
        self._traces: tuple[Traced, ...] = ()
        """The latest used comes first. It is replaced, never changed, so a call needs no lock."""
        self._example: Example | None = None
        self._quiet_error_state: Any = None
        self._lock = threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        return FullGraph, (self.function, self.input_spec)

    def call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if trace.is_active:
            return calls.call_from_native_code(self.function, args, kwargs)
        if error_state() is not self._quiet_error_state and self._asks_for_errors():
            return self.run_plainly(args, kwargs)
        traces = self._traces
        for traced in traces:
            if (result := traced.serve(args, kwargs)) is not MISS:
                if traced is not traces[0]:
                    self._move_to_front(traced)
                return self.run_plainly(args, kwargs) if result is FAILED else result
        return self._call_anew(args, kwargs, traces)

    def run_plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """For another framework's tensors, and for the real error where the graph has failed."""
        return self.function(*args, **kwargs)

    def example(self) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """The arguments of the latest call that built a graph, with stand-ins for its arrays."""
        return self._example.arguments() if self._example else None

    def history(self) -> History:
        """A copy of what has been seen to change."""
        with self._lock:
            return copy.deepcopy(self._history)

    def trace_aside(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Traced:
        """The trace that such a call would make now. Nothing runs, and nothing is kept."""
        specs = match_specs(self.function, self.input_spec, args, kwargs)
        return trace_call(self.function, args, kwargs, self.history(), specs)

    def _asks_for_errors(self) -> bool:
        self._quiet_error_state = error_state() if (quiet := is_quiet()) else None
        return not quiet

    def _call_anew(self, args: Any, kwargs: dict[str, Any], tried: tuple[Traced, ...]) -> Any:
        if any(map(is_foreign, _containers.flatten((args, kwargs))[0])):
            return self.run_plainly(args, kwargs)
        specs = match_specs(self.function, self.input_spec, args, kwargs)
        problem = None
        with self._lock:
            if set(self._traces) <= set(tried):
                try:
                    traced = self._add(args, kwargs, specs)
                except TraceError as error:
                    raise error.with_traceback(None) from error.__cause__
                except Exception as error:
                    traced, problem = None, repr(error)
            else:
                traced = None
        if traced is None and problem is None:
            # Another thread has traced in the meantime.
            return self.call(args, kwargs)
        result = FAILED if traced is None else traced.serve(args, kwargs)
        if result is FAILED or result is MISS:
            # The plain function raises the real error, after the side effects that come before it.
            result = self.run_plainly(args, kwargs)
            if problem is not None:
                message = f"the plain function ran, because its trace raised {problem}"
                warnings.warn(message, RuntimeWarning, stacklevel=4)
        return result

    def _add(self, args: Any, kwargs: dict[str, Any], specs: Any) -> Traced:
        traced = trace_call(self.function, args, kwargs, self._history, specs)
        others = [it for it in self._traces if not it.is_outdated()]
        self._traces = (traced, *others[: MOST_TRACES - 1])
        if traced.graph is not None:
            self.trace_count += 1
            self._example = Example(args, kwargs)
        return traced

    def _move_to_front(self, traced: Traced) -> None:
        if self._lock.acquire(blocking=False):
            others = [it for it in self._traces if it is not traced]
            self._traces = (traced, *others[: MOST_TRACES - 1])
            self._lock.release()
