"""The iterators of a trace. Those that can be read by position may become `while` nodes."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple

from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, calls, control, natives, numbers
from opsmith.jit._full.control import IsDead
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Choice, usable
from opsmith.jit._tensor import Tensor

Visit = Callable[[Any], Any]


class Indexed(NamedTuple):
    length: Any
    """An int, a size or a tensor, and maybe negative. None is endless."""
    item: Callable[[Any], Any]


@dataclass(eq=False)
class Range:
    """One whose bounds are not all known."""

    start: Any
    stop: Any
    step: Any

    @property
    def length(self) -> Any:
        if type(self.step) is int and self.step == 1:
            return self.stop if _is(self.start, 0) else self.stop - self.start
        return -((self.start - self.stop) // self.step)

    def fixed(self) -> range:
        return range(self.start, self.stop, self.step)


class Steps:
    def __init__(
        self, items: Iterable[Any], indexed: Indexed | None = None, sources: Sequence[Steps] = ()
    ) -> None:
        """`sources` are those that it advances."""
        self._items, self._indexed, self.position = iter(items), indexed, 0
        self.feed: Callable[[Visit, IsDead], Any] | None = None
        """For a generator expression: runs its own loops, and visits each item within them."""
        self._starts = {source: source.position for source in sources}
        self._is_spent = False
        trace.journal.made(self)

    @property
    def indexed(self) -> Indexed | None:
        """None too once other code has advanced a source, which shifts the items."""
        for source, start in self._starts.items():
            if source.position != start + self.position or source.indexed is None:
                return None
        return self._indexed

    def __iter__(self) -> Steps:
        return self

    def __next__(self) -> Any:
        self._check_can_advance()
        item = next(self._items)
        self.position += 1
        return item

    def spend(self) -> None:
        """How far it has gone now depends on the data."""
        self._check_can_advance()
        self._is_spent = True
        for source in self._starts:
            source.spend()

    def rest(self) -> Indexed | None:
        if self.indexed is None or not (start := self.position):
            return self.indexed
        length, item = self.indexed
        return Indexed(None if length is None else length - start, lambda at: item(at + start))

    def _check_can_advance(self) -> None:
        if self._is_spent or trace.journal.is_older_than_scope(self):
            raise Untraceable("how far this iterator has gone would depend on the data")


def iterate(value: Any) -> Steps:
    cls = type(usable(value))
    if cls is Steps:
        return value  # type: ignore[no-any-return]
    if cls is Choice:
        if type(items := control.split(value, lambda it: tuple(iterate(it)))) is Choice:
            raise Untraceable("the number of items depends on the data")
        return Steps(items)
    if (indexed := _indexed(value)) is not None:
        return _by_position(indexed)
    if (method := attributes.special(value, "__iter__")) is not None:
        iterator = calls.call(method)
        return iterator if type(iterator) is Steps else _by_calls(iterator)
    method = attributes.special(value, "__getitem__")
    if method is not None and not issubclass(cls, dict | list | tuple):
        return Steps(_until(IndexError, method, ((at,) for at in itertools.count())))
    return Steps(natives.operand(value))


def advance(iterator: Any, /, *default: Any) -> Any:
    return next(iterator if type(iterator) is Steps else _by_calls(iterator), *default)


def make_range(*bounds: Any) -> Any:
    indices = [numbers.index(it) for it in bounds]
    if not 1 <= len(indices) <= 3 or all(type(it) is int for it in indices):
        return range(*indices)
    start, stop, step = (0, *indices, 1) if len(indices) == 1 else (*indices, 1)[:3]
    if _is(step, 0):
        raise ValueError("range() arg 3 must not be zero")
    return trace.journal.made(Range(start, stop, step))


def count(start: Any = 0, step: Any = 1) -> Steps:
    return _by_position(Indexed(None, _line_through(numbers.index(start), numbers.index(step))))


def numbered(iterable: Any, start: Any = 0) -> Steps:
    return zipped(count(start), iterable)


def zipped(*iterables: Any, strict: bool = False) -> Steps:
    iterators = [iterate(it) for it in iterables]
    parts, indexed = [rest for it in iterators if (rest := it.rest())], None
    if parts and len(parts) == len({id(it) for it in iterators}) == len(iterators):
        lengths = [it.length for it in parts if it.length is not None]
        if strict and not all(_are_equal(it, lengths[0]) for it in lengths[1:]):
            raise ValueError("zip() arguments have different lengths")
        length = reduce(numbers.least, lengths) if lengths else None
        indexed = Indexed(length, lambda at: tuple(it.item(at) for it in parts))
    return Steps(zip(*iterators, strict=strict), indexed, iterators)


def backwards(sequence: Any, /) -> Any:
    sequence = tuple(iterate(sequence)) if type(sequence) is Choice else sequence
    if (indexed := _indexed(sequence)) is not None:
        length, item = indexed
        return _by_position(Indexed(length, lambda at: item(length - 1 - at)))
    if (method := attributes.special(sequence, "__reversed__")) is not None:
        return calls.call(method)
    return Steps(reversed(natives.operand(sequence)))


def _indexed(value: Any) -> Indexed | None:
    if type(value) is range:
        return Indexed(len(value), _line_through(value.start, value.step))
    if type(value) is Range:
        return Indexed(value.length, _line_through(value.start, value.step))
    if type(value) is Tensor and value.shape:
        return Indexed(value.shape[0], value.__getitem__)
    return None


def _line_through(start: Any, step: Any) -> Callable[[Any], Any]:
    def item(at: Any) -> Any:
        offset = at if _is(step, 1) else at * step
        return offset if _is(start, 0) else start + offset

    return item


def _by_position(indexed: Indexed) -> Steps:
    def items() -> Iterator[Any]:
        length = indexed.length
        if type(length) is Tensor or getattr(length, "hint", 0) is None:
            raise Untraceable("the number of items depends on the data, which only `for` allows")
        for position in itertools.count():
            if length is not None and position >= length:
                return
            yield indexed.item(position)

    return Steps(items(), indexed)


def _by_calls(iterator: Any) -> Steps:
    if (method := attributes.special(iterator, "__next__")) is None:
        raise Untraceable("an iterator from outside the function cannot be advanced in a graph")
    return Steps(_until(StopIteration, method, itertools.repeat(())))


def _until(end: type[Exception], method: Any, arguments: Iterator[Any]) -> Iterator[Any]:
    for args in arguments:
        try:
            item = calls.call(method, args)
        except end:
            return
        yield item


def _are_equal(a: Any, b: Any) -> bool:
    return bool(numbers.greatest(a, 0) == numbers.greatest(b, 0))


def _is(value: Any, number: int) -> bool:
    return type(value) is int and value == number
