"""Makes one trace of a call. If it fails, it is tried again with fewer liberties."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from opsmith.jit._dynamic import InputSpec
from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full import calls
from opsmith.jit._full.effects import Effects
from opsmith.jit._full.journal import Journal
from opsmith.jit._full.outside import Foreign, History, Outside
from opsmith.jit._full.snapshots import Snapshot
from opsmith.jit._full.trace import Liberty, Recording, trace
from opsmith.jit._ir import Graph
from opsmith.jit._program import Program

Result = TypeVar("Result")

_MOST_SINGLE_TRIES = 8
_MERGES = (Liberty.MERGED_INPUTS, Liberty.MERGED_ARRAYS, Liberty.MERGED_NUMBERS)


@dataclass(eq=False)
class Traced:
    serve: Callable[[tuple[Any, ...], dict[str, Any]], Any]
    """Gives the result, MISS or FAILED."""
    graph: Graph | None = None
    """None if the plain function serves the calls that pass the guards."""
    guards: tuple[str, ...] = ()
    effects: tuple[str, ...] = ()
    snapshots: tuple[Snapshot, ...] = ()

    def is_outdated(self) -> bool:
        """An array seldom gets its old contents back, and the copy of them may be large."""
        return any(it.differs() for it in self.snapshots)


def trace_call(
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    history: History,
    specs: dict[int, InputSpec],
) -> Traced:
    def record() -> Traced:
        outside, script = trace.outside, trace.outside.script
        try:
            result = calls.call(read_function(function), *read_arguments(function, args, kwargs))
        except Foreign:
            return Traced(script.compile(None))
        effects = Effects(result)
        # What marked code has changed is its own side effect, and not something that it relies on.
        for items in outside.watched_containers.values():
            items.excuse_changes()
        for differs, guard in outside.watched_facts.values():
            if not script.is_true(differs):
                script.miss_if(differs, guard)
        program = trace.recorder.finish(effects.leaves)
        serve = script.compile(_code_to_run(program))
        guards = dict.fromkeys([*script.guards, *map(str, program.guards)])
        snapshots = tuple(it for it in outside.watched_arrays.values() if not it.differs())
        return Traced(serve, program.graph, tuple(guards), tuple(effects.written), snapshots)

    return with_retries(record, history, specs)


def with_retries(
    record: Callable[[], Result], history: History, specs: dict[int, InputSpec]
) -> Result:
    """First one liberty at a time is denied, and then whole kinds of them."""
    errors: list[tuple[frozenset[Hashable], Exception]] = []
    taken: dict[tuple[Liberty, Hashable], None] = {}

    def denials() -> Iterator[frozenset[Hashable]]:
        yield frozenset()
        in_order = sorted(taken, key=lambda it: list(Liberty).index(it[0]))
        yield from (frozenset([it]) for it in in_order[:_MOST_SINGLE_TRIES] if len(in_order) > 1)
        denied: frozenset[Hashable] = frozenset()
        while left := [it for it in Liberty if it not in denied and it in dict(taken.keys())]:
            yield (denied := denied | {left[0]})

    for denied in denials():
        with _started(history, specs, denied):
            try:
                result = record()
                # Sizes that do not take a branch may be why it fails, so a guard must decide it.
                if not (trace.has_failing_path and trace.has_taken(Liberty.COMPARISONS)):
                    return result
            except RecursionError:
                errors.append((denied, Untraceable("the calls nest too deep", trace.recorder.line)))
            except TraceError as error:
                trace.locate(error, trace.recorder.line)
                errors.append((denied, error))
            except Exception as error:
                # Code that needs a real number may have met a symbolic one.
                if not trace.has_taken(Liberty.INTEGERS, Liberty.FLOATS, Liberty.LOOPS):
                    raise
                errors.append((denied, error))
            finally:
                taken |= trace.taken
    # The plainest try says best what the user must change.
    plainest = [it for denied, it in errors if denied.isdisjoint(_MERGES) and _has_kinds(denied)]
    raise (plainest or [errors[-1][1]])[-1].with_traceback(None)


def _has_kinds(denied: frozenset[Hashable]) -> bool:
    return all(type(it) is Liberty for it in denied)


def read_function(function: Callable[..., Any]) -> Any:
    outside = trace.outside
    outside.module = getattr(function, "__module__", None)
    name = getattr(function, "__name__", "function")
    return outside.read(function, outside.script.constant(function), name)


def read_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    outside, script = trace.outside, trace.outside.script
    other_names = f"[*kwargs] != {script.constant(list(kwargs))}" if kwargs else "kwargs"
    guard = f"the call has {len(args)} positional arguments, and the keywords {list(kwargs)}"
    script.miss_if(f"len(args) != {len(args)} or {other_names}", guard)
    names = _positional_names(function)
    names += (f"args[{at}]" for at in range(len(args) - len(names)))
    return (
        tuple(outside.read(it, f"args[{at}]", names[at]) for at, it in enumerate(args)),
        {at: outside.read(it, f"kwargs[{script.constant(at)}]", at) for at, it in kwargs.items()},
    )


def _positional_names(function: Callable[..., Any]) -> list[str]:
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return []
    return [
        it.name for it in parameters if it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD)
    ]


def _code_to_run(program: Program) -> str:
    script, inputs = trace.outside.script, trace.outside.inputs
    native = program.native
    if program.is_direct and not program.has_checks:
        operands = [*inputs, *map(script.constant, program.constants)]
        return f"{script.constant(native.try_run)}({', '.join(operands)})"
    return f"{script.constant(program.call)}([{', '.join(inputs)}])"


@contextmanager
def _started(
    history: History, specs: dict[int, InputSpec], denied: frozenset[Hashable]
) -> Iterator[None]:
    outer = dict(vars(trace))
    trace.recorder, trace.journal = Recording(_capture), Journal()
    trace.outside = Outside(history, specs)
    trace.definitions, trace.denied, trace.taken, trace.identities = {}, denied, {}, {}
    trace.handlers, trace.located, trace.raised, trace.has_failing_path = 0, None, None, False
    trace.is_active = True
    try:
        with trace.recorder:
            yield
    finally:
        # A graph's sizes lead back to the recorder, which must not keep the caller's arrays alive.
        for it in trace.recorder.inputs:
            it.example = None
        trace.recorder.is_recording = False
        vars(trace).clear()
        vars(trace).update(outer)


def _capture(recorder: Any, array: Any) -> Any:
    return trace.outside.capture(array)
