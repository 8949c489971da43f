"""Records Python callbacks as the branches of an `if` node, or as the body of a `while` node."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from opsmith.jit._errors import TraceError, Untraceable
from opsmith.jit._full.forms import Form, Merger, Unmergeable, loose_axes
from opsmith.jit._full.journal import Items, Place, Variables
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import MAPPINGS, Choice, Lost, Mark, options_of
from opsmith.jit._ir import Scope, Value
from opsmith.jit._memory import Storage
from opsmith.jit._tensor import Tensor

IsDead = Callable[[Place, Any], bool]
"""Whether no code can read the place, after a path that ended with this outcome."""

_MOST_PASSES = 8
_ERRORS = {
    ValueError: "value",
    IndexError: "index",
    TypeError: "type",
    ZeroDivisionError: "zero_division",
    OverflowError: "overflow",
    AssertionError: "assertion",
}


@dataclass
class _Path:
    scope: Scope
    written: dict[Place, Any]
    result: Any = None
    error: Exception | None = None


def require(condition: Any, error: BaseException) -> None:
    """A run fails here unless the condition holds. Then the plain function raises the error."""
    if type(condition) is not Tensor:
        if not condition:
            raise error
        return
    kind = next((name for cls, name in _ERRORS.items() if isinstance(error, cls)), "runtime")
    # A saved graph holds this text, so it must name no path.
    texts = [] if isinstance(error, TraceError) else [it for it in error.args if type(it) is str]
    attributes = {"error": kind, "message": " ".join(texts) or type(error).__name__}
    trace.recorder.add_node("check", [condition], [], attributes)


def negate(condition: Any) -> Any:
    return condition == False if type(condition) is Tensor else not condition  # noqa: E712


def branch(
    condition: Any,
    then: Callable[[], Any],
    otherwise: Callable[[], Any],
    is_dead: IsDead | None = None,
) -> Any:
    """`then() if condition else otherwise()`, for a bool or a tensor of one."""
    if type(condition) is not Tensor:
        return then() if condition else otherwise()
    test, merger = condition.value, Merger()
    first = _follow(then)
    if first.error:
        require(negate(condition), first.error)
        return otherwise()
    second = _follow(otherwise)
    if second.error:
        require(condition, second.error)
        return then()

    paths = (first, second)
    forms = {place: Form() for path in paths for place in path.written}
    result, lost = Form(), dict[Place, Lost]()
    states = [_state(path, forms, is_dead) for path in paths]
    for path, state in zip(paths, states, strict=True):
        merger.next_path()
        merger.widen(result, path.result)
        lost |= _widen_places(merger, forms, state)
    storages = list({**first.scope.written, **second.scope.written})
    values = []
    for path, state in zip(paths, states, strict=True):
        with trace.recorder.reopened(path.scope):
            own = _extract(merger, storages, forms, state)
            values.append(own + merger.extract(result, path.result))
    outputs = iter(trace.recorder.add_if(test, first.scope, values[0], second.scope, values[1]))
    _commit(merger, storages, forms, lost, outputs)
    return merger.build(result, outputs)


def split(value: Any, function: Callable[[Any], Any]) -> Any:
    """`function(value)`, with a branch for each option of a choice."""
    if type(value) is not Choice:
        return function(value)
    key, option = next(iter(value.options.items()))
    if len(value.options) == 1:
        return _apply(function, option)
    rest = Choice(value.tag, {at: it for at, it in value.options.items() if at != key})
    return branch(value.tag == key, lambda: _apply(function, option), lambda: split(rest, function))


def _apply(function: Callable[[Any], Any], option: Any) -> Any:
    try:
        return split(option, function)
    except Exception as error:
        # Such code is nearly always behind a test for None, which the choice does not know of.
        if option is None and isinstance(error, TraceError):
            raise TypeError("an operand is None") from None
        raise


def proceed(outcome: Any, step: Callable[[], Any], is_dead: IsDead | None = None) -> Any:
    """Takes the step wherever no `break`, `continue` or `return` is under way."""
    if type(outcome) is not Choice:
        return step() if outcome is None else outcome
    return branch(holds(outcome, [None]), step, lambda: without(outcome, [None]), is_dead)


def may_proceed(outcome: Any) -> bool:
    return any(it is None for it in options_of(outcome))


def replaced(outcome: Any, old: Mark, new: Mark | None) -> Any:
    if type(outcome) is not Choice:
        return new if outcome is old else outcome
    options = {key: new if it is old else it for key, it in outcome.options.items()}
    return new if all(it is new for it in options.values()) else Choice(outcome.tag, options)


def holds(choice: Any, options: Collection[Any]) -> Any:
    """The condition that it is one of these singletons."""
    if type(choice) is not Choice:
        return any(choice is it for it in options)
    tests = [
        choice.tag == key for key, it in choice.options.items() if any(it is x for x in options)
    ]
    condition = tests[0] if tests else False
    for test in tests[1:]:
        condition = condition | test
    return condition


def without(choice: Choice, options: Collection[Any]) -> Any:
    """The choice, where it is known to be none of these singletons."""
    rest = {key: it for key, it in choice.options.items() if all(it is not x for x in options)}
    return Choice(choice.tag, rest) if len(rest) > 1 else next(iter(rest.values()), None)


def repeat(
    again: Tensor, result: Any, iteration: Callable[[], tuple[Any, Any]], is_dead: IsDead
) -> Any:
    """`while again: again, result = iteration()`. The body is traced until its forms settle."""
    recorder, merger = trace.recorder, Merger(is_loop=True)
    test, outcome = again.value, Form()
    forms: dict[Place, Form] = {}
    before: dict[Place, Any] = {}
    lost: dict[Place, Lost] = {}
    storages: list[Storage] = []
    first_values: dict[int, Value] = {}
    merger.widen(outcome, result)

    def body() -> tuple[Any, Any]:
        loose = [*[()] * len(storages), *(it for form in forms.values() for it in loose_axes(form))]
        loose += loose_axes(outcome)
        parameters = [recorder.parameter(*pair) for pair in zip(initial, loose, strict=True)]
        _commit(merger, storages, forms, lost, iter(parameters))
        return iteration()

    def progress() -> tuple[int, ...]:
        sources = (it for slot in merger.slots for it in slot.sources)
        stale = {it.storage for it in sources if it.storage.is_stale and it.storage.scope.is_open}
        return merger.changes, len(forms), len(lost), len(storages), len(stale)

    for _ in range(_MOST_PASSES):
        # A pass may leave an array marked as overwritten, which it is not yet at the start.
        merger.first_values = first_values
        initial = _extract(merger, storages, forms, before) + merger.extract(outcome, result)
        merger.first_values = None
        settled = progress()
        path = _follow(body)
        if path.error:
            require(negate(again), path.error)
            return result
        live = [place for place in path.written if not is_dead(place, None)]
        news = {place: place.get() for place in live if place not in before}
        before |= news
        forms |= {place: Form() for place in news}
        lost |= _widen_places(merger, forms, news)
        merger.next_path()
        merger.widen(outcome, path.result[1])
        lost |= _widen_places(merger, forms, path.written)
        storages[:] = dict.fromkeys([*storages, *path.scope.written])
        if progress() == settled:
            break
    else:
        raise Untraceable("a value has another type or structure after each round of this loop")

    with recorder.reopened(path.scope):
        following = _extract(merger, storages, forms, path.written)
        following += merger.extract(outcome, path.result[1])
        next_test = recorder.lift(path.result[0]).value
    outputs = iter(recorder.add_while(test, initial, path.scope, next_test, following))
    _commit(merger, storages, forms, lost, outputs)
    return merger.build(outcome, outputs)


def _follow(function: Callable[[], Any]) -> _Path:
    line = trace.recorder.line
    with trace.journal.scope() as written, trace.recorder.scope() as scope:
        path = _Path(scope, written)
        try:
            path.result = function()
        except (TraceError, RecursionError):
            raise
        except Exception as error:
            path.error = error
            trace.has_failing_path |= error is not trace.raised
    trace.recorder.line = line
    return path


def _state(path: _Path, places: Collection[Place], is_dead: IsDead | None) -> dict[Place, Any]:
    state = {it: path.written[it] if it in path.written else it.get() for it in places}
    return {it: Mark.UNUSED if is_dead and is_dead(it, path.result) else state[it] for it in places}


def _widen_places(
    merger: Merger, forms: dict[Place, Form], state: dict[Place, Any]
) -> dict[Place, Lost]:
    """Gives the function's own variables and containers that cannot be merged, and drops them."""
    lost = {}
    # Those come last, so that what cannot be given up has the first claim to an object.
    for place in sorted(filter(forms.__contains__, state), key=_may_be_lost):
        try:
            merger.widen(forms[place], state[place])
            if place.name is None and len(forms[place].options) > 1:
                raise Unmergeable(
                    f"the length or the keys of a {type(place.owner).__name__} depend on the data "
                    f"after {trace.recorder.line}: write into an array instead"
                )
        except Unmergeable as error:
            if not _may_be_lost(place):
                raise
            lost[place] = Lost(error.reason)
            del forms[place]
    return lost


def _may_be_lost(place: Place) -> bool:
    is_own = trace.journal.birth(place.owner) > 0
    return is_own and (place.name is None or type(place.owner) is Variables)


def _extract(
    merger: Merger, storages: list[Storage], forms: dict[Place, Form], state: dict[Place, Any]
) -> list[Value]:
    values = [storage.value for storage in storages]
    for place, form in forms.items():
        values += merger.extract(form, state[place])
    return values


def _commit(
    merger: Merger,
    storages: list[Storage],
    forms: dict[Place, Form],
    lost: dict[Place, Lost],
    values: Iterator[Value],
) -> None:
    for storage, value in zip(storages, islice(values, len(storages)), strict=True):
        trace.recorder.write(storage, value)
    for place, form in forms.items():
        trace.journal.write(place, merger.build(form, values))
    for place, marker in lost.items():
        has_keys = type(place.owner) in (*MAPPINGS, set)
        only_item = Items((marker,) if has_keys else None, (marker,))
        trace.journal.write(place, only_item if place.name is None else marker)
