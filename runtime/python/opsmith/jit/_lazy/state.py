"""All that a marked function can read besides its arguments, so that no recording goes stale."""

from __future__ import annotations

import enum
import hashlib
from collections import deque, namedtuple
from collections.abc import Hashable, Sequence
from itertools import islice
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._containers import flatten
from opsmith.jit._lazy.reach import ATOMS, Reach, is_unread

_PURE_MODULES = {"builtins", "collections", "copy", "dataclasses", "enum", "functools", "itertools"}
_PURE_MODULES |= {"cmath", "math", "numbers", "numpy", "operator", "opsmith", "scipy", "typing"}
_CONTAINERS = (dict, list, tuple, deque, set, frozenset, slice, SimpleNamespace)
_FIELD_GETTER = type(vars(namedtuple("Single", "field"))["field"])
_STATELESS_MODULES = ("collections", "dataclasses", "logging")
_LOGS = (list, deque, set)
_MOST_BYTES = 4 << 20
_MOST_EFFECTS = 1024


class Effects:
    """What a function changes itself, such as a count of its calls. The marker lets that go."""

    def __init__(self) -> None:
        self.logs: dict[int, Any] = {}
        self.places: dict[Hashable, Any] = {}
        """Each with its holder, whose id must not be reused."""


class State:
    def __init__(self, roots: Sequence[Any], effects: Effects) -> None:
        self._roots, self._effects = roots, effects
        self._stamps: dict[Hashable, Any] = {}
        self._places: dict[Hashable, tuple[Any, Any]] = {}
        self.is_known = False
        """Whether it holds all that matters: no clock, no random numbers, nothing too large."""
        reach, size = Reach(roots, skip=effects.logs), 0
        for holder, key, value in reach:
            size += value.nbytes if type(value) is np.ndarray else 0
            if size > _MOST_BYTES or _is_opaque(value):
                return
            self._places[id(holder), key] = holder, value
            is_log = id(value) in effects.logs
            self._stamps[id(holder), key] = stamp(value), None if is_log else _contents(value)
        self.is_known = reach.is_complete and "random" not in reach.names
        self._lengths = [(it, len(it)) for _, it in self._places.values() if type(it) in _LOGS]

    def holds(self, array: Any) -> bool:
        return any(value is array for _, value in self._places.values())

    def matches(self, earlier: State) -> bool:
        return self.is_known and all(it in self._effects.places for it in self._changes(earlier))

    def after_call(self, arguments: Sequence[Lazy]) -> State | None:
        """The state now. None if the call has changed it in a way that must happen each time."""
        effects = self._effects
        if len(effects.logs) + len(effects.places) > _MOST_EFFECTS:
            return None
        grown = [(it, length) for it, length in self._lengths if len(it) > length]
        logged = flatten([list(islice(it, length, None)) for it, length in grown])[0]
        given = set(map(id, arguments))
        if any(isinstance(it, np.ndarray | Lazy) and id(it) not in given for it in logged):
            return None
        effects.logs |= {id(it): it for it, _ in grown}
        after = State(self._roots, effects)
        changes = [it for it in after._changes(self) if it in after._places]
        changes = [it for it in changes if id(after._places[it][1]) not in effects.logs]
        if not after.is_known or not all(is_immutable(after._places[it][1]) for it in changes):
            return None
        effects.places |= {it: after._places[it][0] for it in changes}
        return after

    def _changes(self, other: State) -> list[Hashable]:
        ours, theirs = self._stamps, other._stamps
        return [it for it in ours.keys() | theirs.keys() if ours.get(it) != theirs.get(it)]


def is_immutable(value: Any) -> bool:
    cls = type(value)
    return cls in ATOMS or issubclass(cls, np.number | np.bool_ | np.dtype | type | enum.Enum)


def stamp(value: Any) -> Any:
    """Equal for values that can stand for each other. It holds only while the value lives."""
    cls = type(value)
    if issubclass(cls, float | complex | np.generic | slice):
        return cls, repr(value) if cls is slice else np.array(value).tobytes()
    return (cls, value) if cls in ATOMS else id(value)


def _contents(value: Any) -> Any:
    """What can change in a value, and is not a place of its own."""
    cls = type(value)
    if issubclass(cls, np.ndarray):
        return value.dtype, value.shape, hashlib.blake2b(value.tobytes()).digest()
    if cls is set:
        return frozenset(value)
    return value.__code__ if cls is FunctionType else None


def _is_opaque(value: Any) -> bool:
    """Whether it may have state that cannot be seen, as a generator or a clock has."""
    cls = type(value)
    if issubclass(cls, np.ndarray | Lazy):
        return cls is not np.ndarray or bool(value.dtype.hasobject)
    if is_immutable(value) or issubclass(cls, (*_CONTAINERS, property, _FIELD_GETTER)):
        return False
    if issubclass(cls, ModuleType):
        module = value.__name__
    elif callable(value) or cls in (staticmethod, classmethod):
        module = str(getattr(value, "__module__", None) or "builtins")
    else:
        return is_unread(cls.__module__) and cls.__module__ not in _STATELESS_MODULES
    parts = module.lstrip("_").split(".")
    return "random" in parts or (is_unread(module) and parts[0] not in _PURE_MODULES)
