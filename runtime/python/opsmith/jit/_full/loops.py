"""Runs loops. They are unrolled until the data, or their length, calls for a `while` node.

A round ends with None to go on, or with BREAK or a `Return`. So does the loop.
"""

from collections.abc import Callable
from typing import Any

from opsmith.jit._errors import Untraceable
from opsmith.jit._full import control, numbers
from opsmith.jit._full.control import IsDead
from opsmith.jit._full.journal import Place, Variables
from opsmith.jit._full.trace import Liberty, trace
from opsmith.jit._full.values import Choice
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Tensor

_FEW_ROUNDS = 8
_MOST_UNROLLED_NODES = 20_000
_MOST_UNCERTAIN_ROUNDS = 10_000
_END = object()


def run_for(steps: Any, visit: Callable[[Any], Any], is_dead: IsDead) -> Any:
    if steps.feed is not None and not steps.position:
        steps.spend()
        return steps.feed(visit, is_dead)
    line, first_node = trace.recorder.line, trace.recorder.node_count
    outcome, rounds, uncertain_rounds = None, 0, 0
    while control.may_proceed(outcome):
        nodes_a_round = (trace.recorder.node_count - first_node) / max(rounds, 1)
        if steps.indexed and _should_roll(steps, outcome, nodes_a_round, line):
            return _roll(steps, outcome, visit, is_dead)
        if (item := next(steps, _END) if outcome is None else _look_ahead(steps)) is _END:
            break
        rounds, uncertain_rounds = rounds + 1, uncertain_rounds + (outcome is not None)
        if uncertain_rounds > _MOST_UNCERTAIN_ROUNDS:
            raise Untraceable("this loop ends on data, so it needs a range or a shorter sequence")
        outcome = control.proceed(outcome, lambda item=item: visit(item), is_dead)  # type: ignore[misc]
    if uncertain_rounds:
        steps.spend()
    return outcome


def run_while(test: Callable[[], Any], body: Callable[[], Any], is_dead: IsDead) -> Any:
    line, first_node = trace.recorder.line, trace.recorder.node_count

    def test_after(outcome: Any) -> Any:
        return control.branch(control.holds(outcome, [None]), test, lambda: False)

    def one_round() -> tuple[Any, Any]:
        outcome = body()
        return test_after(outcome), outcome

    again, outcome = test(), None
    while again is True:
        is_long = trace.recorder.node_count - first_node > _MOST_UNROLLED_NODES
        if is_long and trace.may(Liberty.LOOPS, line):
            again = trace.recorder.constant(True)
        else:
            again, outcome = one_round()
    return outcome if again is False else control.repeat(again, outcome, one_round, is_dead)


def _should_roll(steps: Any, outcome: Any, nodes_a_round: float, line: Any) -> bool:
    length = steps.indexed.length
    if length is None:
        return type(outcome) is Choice
    if type(length) is Tensor or (type(length) is Size and length.hint is None):
        return True
    if type(length) is int:
        left = length - steps.position
        is_long = nodes_a_round * length > _MOST_UNROLLED_NODES
        if left <= _FEW_ROUNDS or not (is_long or type(outcome) is Choice):
            return False
    return trace.may(Liberty.LOOPS, line)


def _roll(steps: Any, outcome: Any, visit: Callable[[Any], Any], is_dead: IsDead) -> Any:
    length, item = steps.indexed
    counter = Place(trace.journal.made(Variables(position=steps.position)), "position")
    steps.spend()

    def goes_on(outcome: Any) -> Any:
        is_within = length is None or numbers.compare("lt", counter.get(), length)
        return numbers.both(control.holds(outcome, [None]), is_within)

    def one_round() -> tuple[Any, Any]:
        outcome = visit(item(position := counter.get()))
        trace.journal.write(counter, position + 1)
        return goes_on(outcome), outcome

    if (again := goes_on(outcome)) is False:
        return outcome
    return control.repeat(trace.recorder.lift(again), outcome, one_round, is_dead)


def _look_ahead(steps: Any) -> Any:
    """The next item, which the plain call may not ask for."""
    before = trace.journal.writes, trace.recorder.write_count
    item = next(steps, _END)
    if before != (trace.journal.writes, trace.recorder.write_count):
        raise Untraceable("this loop ends on data, so its iterator must have no side effects")
    return item
