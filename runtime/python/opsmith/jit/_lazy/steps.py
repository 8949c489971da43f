"""Works out what an operation gives, by trying it alone on symbolic tensors.

The native memo keeps the answer for operands of exactly those shapes. A `Pattern` keeps it for all
shapes under which the trial's guards hold, so the rules do not run again for a new batch size.
"""

from __future__ import annotations

import contextvars
import operator
from collections.abc import Hashable, Sequence
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from opsmith import _native
from opsmith.jit._containers import flatten, unflatten
from opsmith.jit._error_state import error_state
from opsmith.jit._errors import Untraceable
from opsmith.jit._lazy import plain
from opsmith.jit._lazy.calls import Call, Kwargs, split
from opsmith.jit._lazy.forms import Form, Outline, Role, declare, exists, form_of_operand
from opsmith.jit._lazy.sizing import Sizing, evaluate, terms_of
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Size, Terms
from opsmith.jit._tensor import Kind, Tensor

Levels = list[tuple[int, ...]]
"""The positions of the numbers whose values an entry depends on: the ints, and then the floats."""

_MOST_FAMILIES = 4096
_MOST_PATTERNS = 16
# More than these are a list that stands for an array.
_MOST_NUMBER_INPUTS = 32


MEMO = _native.Memo(
    (bool, type, np.dtype, EllipsisType, range),
    np.generic,
    error_state,
    contextvars.Context().run(error_state),
)
_families: dict[Hashable, tuple[Pattern, ...]] = {}


class Step(_native.Step):
    """An operation that a graph can hold, on operands of certain shapes."""

    pattern: Pattern
    forms: list[Form | Role]
    leaves: list[Any]

    def result(self, new: Sequence[Any], operands: Sequence[Any]) -> Any:
        leaves = [operands[it.position] if type(it) is _Operand else it for it in self.leaves]
        for position, lazy in zip(self.pattern.new, new, strict=True):
            leaves[position] = lazy._real if lazy._form.kind is Kind.PYTHON else lazy
        return unflatten(self.pattern.tree, leaves)


class _Operand(NamedTuple):
    position: int


class _Length(NamedTuple):
    terms: Terms


class Pattern:
    """What a trial has found."""

    entry: Any = None
    """For the memo, if it is not a step."""
    pause: str | None = None
    """Why the step cannot wait, if so."""
    shows_data = False
    """Whether Python can learn of the data from its results, with no break."""
    has_failed = False

    def __init__(self, call: Call, operands: list[Any], forms: list[Form | Role]) -> None:
        self.call = call
        self.levels: Levels = []
        self._roles = [it if type(it) is Role else None for it in forms]
        recorder = Recorder(is_exact=True)
        symbols = [declare(recorder, *pair) for pair in zip(forms, operands, strict=True)]
        self._try(recorder, symbols, operands)
        self.has_peeked = recorder.peeks > 0
        self._sizing = Sizing(recorder, dict(enumerate(symbols)))
        self._fixed: dict[int, str] = {}

    def _try(self, recorder: Recorder, symbols: list[Any], operands: list[Any]) -> None:
        existing = {}
        for symbol, operand in zip(symbols, operands, strict=True):
            if type(symbol) is Tensor and symbol.kind is Kind.ARRAY:
                symbol.storage.input = None
                if exists(operand):
                    existing[symbol.storage] = symbol.value
        try:
            with recorder:
                leaves, self.tree = flatten(self.call.make(symbols))
        except Untraceable as error:
            self.has_failed, self.entry = True, plain.Breaking(error.reason)
        except Exception as error:
            self.has_failed, self.entry = True, plain.Failing(f"tracing this raised {error!r}")
        else:
            if any(storage.value is not value for storage, value in existing.items()):
                self.entry = plain.write if self.tree else plain.DIRECT_WRITE
            elif any(type(it) is Tensor and it.storage in existing for it in leaves):
                self.entry = plain.view if self.tree else plain.DIRECT_VIEW
            else:
                self._describe(leaves, symbols, may_raise=recorder.doubts > 0)

    def _describe(self, leaves: list[Any], symbols: list[Any], may_raise: bool) -> None:
        given = {id(it): _Operand(k) for k, it in enumerate(symbols) if type(it) is Tensor}
        self.new = [k for k, it in enumerate(leaves) if type(it) is Tensor and id(it) not in given]
        self._outlines = [Outline.of(leaves[position]) for position in self.new]
        self._leaves = [
            given.get(id(it))
            if type(it) is Tensor
            else _Length(terms_of(it))
            if type(it) is Size
            else it
            for it in leaves
        ]
        self.shows_data = any(it.shows_data for it in self._outlines)
        if self.shows_data or may_raise:
            self.pause = "the data decides a size" if self.shows_data else "an operation may raise"

    def depend_on(
        self, ints: tuple[int, ...], floats: tuple[int, ...], operands: list[Any]
    ) -> None:
        """Guards speak of the ints that are sizes. Any other of these must stay as it is."""
        self.levels = [ints, floats]
        fixed = (it for it in ints + floats if self._roles[it] is not Role.SIZE)
        self._fixed = {position: repr(operands[position]) for position in fixed}

    def entry_for(self, operands: list[Any], forms: list[Form | Role]) -> Any:
        """None if it does not serve these operands."""
        if any(repr(operands[position]) != it for position, it in self._fixed.items()):
            return None
        if (atoms := self._sizing.measure(operands)) is None:
            return None
        if self.entry is not None:
            return self.entry
        results = [(it.kind is Kind.ARRAY, it.form(atoms)) for it in self._outlines]
        leaves = [evaluate(it.terms, atoms) if type(it) is _Length else it for it in self._leaves]
        gives = leaves[0].position if leaves and type(leaves[0]) is _Operand else None
        is_simple = (
            self.tree is None and not self.pause and (leaves[0] is None or gives is not None)
        )
        step = Step(results, is_simple, gives)
        step.pattern, step.leaves = self, leaves
        step.forms = [role or form for role, form in zip(self._roles, forms, strict=True)]
        return step

    def new_values(self, operands: Sequence[Any]) -> list[Any]:
        """Makes the call, on real or symbolic operands."""
        result = self.call.make(operands)
        leaves = [result] if self.tree is None else flatten(result)[0]
        return [leaves[position] for position in self.new]


def learn(function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> tuple[Levels, Any]:
    """The memo's entry for a call."""
    call, operands = split(function, args, kwargs)
    if function is operator.setitem and exists(args[0]):
        return [], plain.DIRECT_WRITE
    if function is operator.getitem and exists(args[0]) and _is_basic_index(args[1]):
        return [], plain.DIRECT_VIEW
    try:
        forms = [form_of_operand(it) for it in operands]
    except Untraceable as error:
        return [], plain.Breaking(error.reason)
    family = call.key(), *map(_without_sizes, forms, operands)
    known = _families.get(family, ())
    for pattern in known:
        if (entry := pattern.entry_for(operands, forms)) is not None:
            return pattern.levels, entry
    pattern = _find_pattern(call, operands, forms)
    if type(pattern.entry) is plain.Failing:
        return pattern.levels, pattern.entry
    if len(_families) >= _MOST_FAMILIES:
        _families.clear()
    _families[family] = (pattern, *known[: _MOST_PATTERNS - 1])
    return pattern.levels, pattern.entry_for(operands, forms)


def _find_pattern(call: Call, operands: list[Any], forms: list[Form | Role]) -> Pattern:
    """Lets the numbers be as free as the rules allow."""
    ints, floats = (
        tuple(k for k, operand in enumerate(operands) if type(operand) is cls)
        for cls in (int, float)
    )

    def attempt(role: Role, positions: tuple[int, ...]) -> Pattern:
        chosen = set(positions)
        return Pattern(call, operands, [role if k in chosen else it for k, it in enumerate(forms)])

    opaque = None
    if len(ints + floats) <= _MOST_NUMBER_INPUTS:
        opaque = Pattern(call, operands, forms)
        is_free = not opaque.has_failed and not opaque.has_peeked and not (ints and opaque.pause)
        if is_free or not ints + floats:
            return opaque
        sized = attempt(Role.SIZE, ints) if ints else opaque
        if not sized.has_failed:
            sized.depend_on(ints, floats if sized.has_peeked else (), operands)
            return sized
    constant = attempt(Role.CONSTANT, ints + floats)
    is_breaking = type(constant.entry) is plain.Breaking
    if opaque and not opaque.has_peeked and is_breaking and constant.entry == opaque.entry:
        return opaque
    constant.depend_on(ints, floats, operands)
    return constant


def _without_sizes(form: Form | Role, operand: Any) -> Any:
    if isinstance(form, Role):
        return type(operand)
    return form.kind, form.dtype, len(form.shape), form.layout, form.is_writeable, exists(operand)


def _is_basic_index(key: Any) -> bool:
    """Whether it selects a view or an element, and holds nothing lazy."""
    if type(key) is slice:
        return all(map(_is_basic_index, (key.start, key.stop, key.step)))
    if type(key) is tuple:
        return all(type(it) is not tuple and _is_basic_index(it) for it in key)
    return key is None or key is ... or type(key) is int or issubclass(type(key), np.integer)
