"""Merges the values that several paths leave in one place.

A form is what they have in common. `widen` makes it cover one more value, `extract` gives the graph
values that tell which, and `build` makes the merged value from the results of an `if` or a `while`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from opsmith.jit import _containers
from opsmith.jit._containers import Layout
from opsmith.jit._errors import Untraceable
from opsmith.jit._full.journal import Items
from opsmith.jit._full.trace import Identity, Liberty, trace
from opsmith.jit._full.values import Bound, Choice, Lost, Mark, describe, is_equal, is_plain_class
from opsmith.jit._ir import NUMBER_DTYPES, Value
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Size, atoms_in, same
from opsmith.jit._tensor import Kind, Tensor

_MOST_OPTIONS = 24


class Unmergeable(Untraceable):
    pass


@dataclass(eq=False)
class Same:
    """A value from before the paths, or a constant."""

    value: Any


@dataclass(eq=False)
class Slot:
    """A tensor or a number. A length of None differs between paths."""

    kind: Kind
    dtype: Any
    shape: tuple[Any, ...]
    sources: list[Tensor] = field(default_factory=list)
    inputs: set[int] = field(default_factory=set)
    """The input arrays that it may be. If there are any, a second value tells which, or is -1."""

    def add_source(self, value: Any) -> None:
        if type(value) is Tensor:
            self.sources.append(value)
            self.inputs |= _identity(value)[1]


@dataclass(eq=False)
class Compound:
    """A tuple, or an object that a path has made."""

    layout: Layout
    items: list[Form]


Option = Same | Slot | Compound


class Form:
    def __init__(self) -> None:
        self.options: list[Option] = []
        self.whole: Choice | None = None
        """Set while every path gave this one choice, which then needs no merging."""


class Merger:
    """Serves one `if` or `while`. Call `widen` only while the paths' scopes are closed."""

    def __init__(self, is_loop: bool = False) -> None:
        self._is_loop = is_loop
        self.start = trace.journal.clock + 1
        self.changes = 0
        self.slots: list[Slot] = []
        self._seen: set[int] = set()
        self._chosen: dict[tuple[int, int], tuple[Option, Any]] = {}
        self.first_values: dict[int, Value] | None = None
        """If set, each tensor is read once only."""

    def next_path(self) -> None:
        self._seen = set()

    def widen(self, form: Form, value: Any) -> None:
        if value is Mark.UNUSED or (value is form.whole and value is not None):
            return
        if type(value) is Lost:
            raise Unmergeable(value.reason)
        if form.whole is not None:
            whole, form.whole = form.whole, None
            self._widen_by_each(form, whole)
            self.changes += 1
        if type(value) is Choice and not form.options and self._is_visible(value):
            form.whole = value
        else:
            self._widen_by_each(form, value)

    def _widen_by_each(self, form: Form, value: Any) -> None:
        if type(value) is Choice:
            for option in value.options.values():
                self._widen_by_each(form, option)
            return
        option = self._absorb(form, value)
        self._chosen[id(form), id(value)] = option, value
        if len(form.options) > _MOST_OPTIONS:
            raise Unmergeable("a value here has too many possible types or structures")

    def _absorb(self, form: Form, value: Any) -> Option:
        for option in form.options:
            if type(option) is Same and _is_same(option.value, value):
                return option
        new: Option
        if (parts := self._parts(value)) is not None:
            compounds = (it for it in form.options if type(it) is Compound)
            alike = [
                it for it in compounds if (it.layout, len(it.items)) == (parts[0], len(parts[1]))
            ]
            new = alike[0] if alike else Compound(parts[0], [Form() for _ in parts[1]])
            for inner, item in zip(new.items, parts[1], strict=True):
                self.widen(inner, item)
            if alike:
                return new
        elif (slot := self._join_slot(form, value)) is not None:
            return slot
        elif self._is_visible(value):
            new = Same(value)
        elif (wanted := _type_of(value)) is not None:
            new = self._new_slot(value, wanted)
        else:
            raise Unmergeable(f"{describe(value)} cannot leave a branch or a loop on data")
        form.options.append(new)
        self.changes += 1
        return new

    def _join_slot(self, form: Form, value: Any) -> Slot | None:
        """Lets the value share a slot with an option of its type."""
        if (wanted := _type_of(value)) is None:
            return None
        for position, option in enumerate(form.options):
            if type(option) is Same and _type_of(option.value) == wanted:
                if self._keeps_identity(option.value) or self._keeps_identity(value):
                    continue
                first = option.value
                form.options[position] = option = self._new_slot(first, wanted)
                self._chosen[id(form), id(first)] = option, first
                self.changes += 1
            if type(option) is Slot and (option.kind, option.dtype, len(option.shape)) == wanted:
                if self._keeps_identity(value):
                    continue
                pairs = zip(option.shape, _shape_of(value), strict=True)
                shape = tuple(m if same(m, n) else None for m, n in pairs)
                before = _count_loose(option.shape), len(option.inputs)
                option.shape = shape
                option.add_source(value)
                self.changes += before != (_count_loose(shape), len(option.inputs))
                return option
        return None

    def _new_slot(self, value: Any, its_type: tuple[Kind, Any, int]) -> Slot:
        kind, dtype, _ = its_type
        shape = tuple(it if self._is_visible(it) else None for it in _shape_of(value))
        self.slots.append(Slot(kind, dtype, shape))
        self.slots[-1].add_source(value)
        return self.slots[-1]

    def _keeps_identity(self, value: Any) -> bool:
        if type(value) in (int, float) and not self._is_loop:
            return not trace.may(Liberty.MERGED_NUMBERS)
        if type(value) is not Tensor or value.kind is not Kind.ARRAY or not self._is_visible(value):
            return False
        is_input = value.storage.input is not None
        return not trace.may(Liberty.MERGED_INPUTS if is_input else Liberty.MERGED_ARRAYS)

    def _is_visible(self, value: Any) -> bool:
        """Whether it means the same outside the paths."""
        cls = type(value)
        if cls is Value:
            return bool(value.scope.is_open)
        if cls is Size:
            atoms = (trace.recorder.atoms[it] for it in atoms_in([value]))
            return all(it.value is None or it.value.scope.is_open for it in atoms)
        if cls is Tensor:
            made_of = (
                [*value.shape, *value.view_step.operands, value.parent]
                if value.parent is not None
                else []
            )
            return value.storage.scope.is_open and all(map(self._is_visible, made_of))
        if cls is Choice:
            return all(map(self._is_visible, [value.tag, *value.options.values()]))
        if cls is slice:
            return all(map(self._is_visible, (value.start, value.stop, value.step)))
        if cls is MethodType or cls is Bound:
            return self._is_visible(value.owner if cls is Bound else value.__self__)
        if issubclass(cls, tuple):
            return all(map(self._is_visible, tuple.__iter__(value)))
        return trace.journal.birth(value) < self.start

    def _parts(self, value: Any) -> tuple[Layout, list[Any]] | None:
        cls = type(value)
        if not issubclass(cls, tuple):
            if trace.journal.birth(value) < self.start:
                return None
            if id(value) in self._seen:
                raise Unmergeable(
                    "two names for one object cannot leave a branch or a loop on data"
                )
            self._seen.add(id(value))
        return _take_apart(value)

    def extract(self, form: Form, value: Any) -> list[Value]:
        if form.whole is not None:
            return []
        if type(value) is Choice:
            return self._extract_choice(form, value)
        chosen = None if value is Mark.UNUSED else self._option_for(form, value)
        values = []
        if len(form.options) > 1:
            tag = 0 if chosen is None else form.options.index(chosen)
            values.append(trace.recorder.emit_number("item", [tag], int))
        for option in form.options:
            if type(option) is Slot:
                values.append(self._read(value) if option is chosen else _filler(option))
                if option.inputs:
                    which = _identity(value if option is chosen else None)[0]
                    values.append(trace.recorder.lift(which).value)
            elif type(option) is Compound:
                parts = _take_apart(value) if option is chosen else None
                items = parts[1] if parts else [Mark.UNUSED] * len(option.items)
                for inner, item in zip(option.items, items, strict=True):
                    values += self.extract(inner, item)
        return values

    def _option_for(self, form: Form, value: Any) -> Option:
        option = self._chosen[id(form), id(value)][0]
        if option in form.options:
            return option
        # It has become a slot since.
        wanted = _type_of(value)
        slots = (it for it in form.options if type(it) is Slot)
        return next(it for it in slots if (it.kind, it.dtype, len(it.shape)) == wanted)

    def _read(self, value: Any) -> Value:
        if self.first_values is None:
            return trace.recorder.lift(value).value
        if id(value) not in self.first_values:
            self.first_values[id(value)] = trace.recorder.lift(value).value
        return self.first_values[id(value)]

    def _extract_choice(self, form: Form, choice: Choice) -> list[Value]:
        recorder = trace.recorder
        *others, (_, last) = choice.options.items()
        values = self.extract(form, last)
        for key, option in others if values else ():
            own, test = self.extract(form, option), (choice.tag == key).value
            with recorder.scope() as then:
                pass
            with recorder.scope() as otherwise:
                pass
            values = recorder.add_if(test, then, own, otherwise, values)
        return values

    def build(self, form: Form, values: Iterator[Value]) -> Any:
        if form.whole is not None:
            return form.whole
        if len(form.options) < 2:
            return self._build(form.options[0], values) if form.options else Mark.UNUSED
        tag = trace.recorder.wrap(next(values), Kind.PYTHON)
        return Choice(tag, {key: self._build(it, values) for key, it in enumerate(form.options)})

    def _build(self, option: Option, values: Iterator[Value]) -> Any:
        if isinstance(option, Same):
            return option.value
        if isinstance(option, Slot):
            tensor = trace.recorder.wrap(next(values), option.kind)
            if option.kind is Kind.ARRAY:
                trace.recorder.may_alias(tensor, option.sources)
                tensor.is_writeable = all(it.is_writeable for it in option.sources)
            if option.inputs:
                which = trace.recorder.wrap(next(values), Kind.PYTHON)
                trace.identities[id(tensor)] = Identity(tensor, which, frozenset(option.inputs))
            return tensor
        items = [self.build(it, values) for it in option.items]
        if option.layout.type is Items:
            return Items(option.layout.keys, tuple(items))
        if option.layout.type is SimpleNamespace:
            keys = map(str, option.layout.keys or ())
            return trace.journal.made(SimpleNamespace(**dict(zip(keys, items, strict=True))))
        built = _containers.assemble(option.layout, items)
        return built if isinstance(built, tuple) else trace.journal.made(built)


def loose_axes(form: Form) -> Iterator[set[int]]:
    """For each value that `extract` gives, the axes whose length may change."""
    if len(form.options) > 1:
        yield set()
    for option in form.options:
        if type(option) is Slot:
            yield {axis for axis, length in enumerate(option.shape) if length is None}
            yield from [set()] * bool(option.inputs)
        elif type(option) is Compound:
            for item in option.items:
                yield from loose_axes(item)


def _take_apart(value: Any) -> tuple[Layout, list[Any]] | None:
    if type(value) is Items:
        return Layout(Items, value.keys), list(value.values)
    if (parts := _containers.take_apart(value)) is None and is_plain_class(type(value)):
        state = _containers.attributes(value)
        return Layout(type(value), tuple(state)), list(state.values())
    return parts


def _identity(value: Any) -> tuple[Any, frozenset[int]]:
    """Which input it is, and which it may be."""
    if (merged := trace.identities.get(id(value))) is not None:
        return merged.which, merged.inputs
    is_whole_array = type(value) is Tensor and value.kind is Kind.ARRAY and value.parent is None
    if is_whole_array and (position := value.storage.input) is not None:
        return position, frozenset([position])
    return -1, frozenset()


def _is_same(a: Any, b: Any) -> bool:
    return same(a, b) if type(a) is Size and type(b) is Size else is_equal(a, b)


def _type_of(value: Any) -> tuple[Kind, Any, int] | None:
    cls = type(value)
    if cls is Tensor:
        return value.kind, value.dtype, value.ndim
    if cls is int and not -(2**63) <= value < 2**63:
        return None
    if cls is Size or cls in NUMBER_DTYPES:
        return Kind.PYTHON, NUMBER_DTYPES[value.__class__], 0
    if issubclass(cls, np.generic) and Recorder.supports(value):
        return Kind.SCALAR, value.dtype, 0
    return None


def _shape_of(value: Any) -> tuple[Any, ...]:
    return value.shape if type(value) is Tensor else ()


def _count_loose(shape: tuple[Any, ...]) -> int:
    return sum(length is None for length in shape)


def _filler(slot: Slot) -> Value:
    """Takes a slot's place on a path that does not use it."""
    recorder = trace.recorder
    if slot.kind is Kind.PYTHON:
        return recorder.constant(slot.dtype.type(0).item()).value
    zero, shape = recorder.cast(0, slot.dtype), tuple(0 if it is None else it for it in slot.shape)
    return recorder.emit("broadcast", [zero, *shape], shape, slot.dtype) if shape else zero
