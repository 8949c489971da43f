"""Puts lazy arrays in place of those that a function is given, and real ones back afterwards."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._containers import Layout, assemble, take_apart
from opsmith.jit._dynamic import is_foreign
from opsmith.jit._lazy.reach import ATOMS, Reach, put
from opsmith.jit._lazy.session import Session

# A longer container is more likely a log or a data set, and is passed as it is.
_MOST_ITEMS = 1024


class _RunsPlainly(Exception):
    """An argument is another framework's tensor, or belongs to a trace that is under way."""


class _Copy(NamedTuple):
    """A mutable container that holds arrays, and the copy that holds lazy ones."""

    original: Any
    copy: Any
    layout: Layout
    items: list[Any]


def wrap_arguments(
    session: Session, args: tuple[Any, ...], kwargs: dict[str, Any], kept: int
) -> tuple[tuple[Any, ...], dict[str, Any], list[_Copy]] | None:
    """Also gives the containers that are copies. None if the plain function must run."""
    for copies_containers in (True, False):
        wrapper = _Wrapper(session, copies_containers)
        try:
            lazy_args = (*args[:kept], *map(wrapper.wrap, args[kept:]))
            lazy_kwargs = {name: wrapper.wrap(value) for name, value in kwargs.items()}
        except _RunsPlainly:
            return None
        if not wrapper.copies or not wrapper.has_aliases():
            break
    session.roots[:] = wrapper.roots
    return lazy_args, lazy_kwargs, wrapper.copies


class _Wrapper:
    def __init__(self, session: Session, copies_containers: bool) -> None:
        self.roots = list(session.roots)
        """All that the function gets as it is."""
        self.copies: list[_Copy] = []
        self._session, self._copies_containers = session, copies_containers
        self._wrapped: dict[int, Any] = {}

    def wrap(self, value: Any) -> Any:
        if type(value) in ATOMS:
            return value
        if id(value) not in self._wrapped:
            self._wrapped[id(value)] = value
            self._wrapped[id(value)] = self._wrap(value)
        return self._wrapped[id(value)]

    def _wrap(self, value: Any) -> Any:
        if type(value) is np.ndarray:
            return self._session.wrap(value)
        if isinstance(value, Lazy) and not value._tape.is_recording:
            value._tape.pause("another call uses this value")
            return self.wrap(self._session.value_of(value))
        if is_foreign(value):
            raise _RunsPlainly
        is_long = issubclass(type(value), list | dict) and len(value) > _MOST_ITEMS
        if not is_long and (parts := take_apart(value)) is not None:
            layout, items = parts
            wrapped = [self.wrap(item) for item in items]
            if not _are_identical(wrapped, items):
                if issubclass(layout.type, tuple):
                    return assemble(layout, wrapped)
                if self._copies_containers:
                    self.copies.append(_Copy(value, assemble(layout, wrapped), layout, items))
                    return self.copies[-1].copy
        self.roots.append(value)
        return value

    def has_aliases(self) -> bool:
        """Whether the function might reach a container that was copied, and see it unchanged."""
        originals, reach = {id(it.original) for it in self.copies}, Reach(self.roots)
        return any(id(value) in originals for _, _, value in reach) or not reach.is_complete


class Restorer:
    """Gives the caller what the plain call would have left, once nothing is pending."""

    def __init__(self, session: Session, copies: Sequence[_Copy]) -> None:
        self._session, self._copies = session, copies
        self._originals = {id(it.copy): it.original for it in copies}
        self._visited: dict[int, Any] = {}

    def write_back(self) -> None:
        """Repeats in each container what the function did to its copy."""
        for original, copy, layout, items in self._copies:
            parts = take_apart(copy)
            assert parts is not None
            new_layout, new_items = parts[0], [self.deeply(it) for it in parts[1]]
            if new_layout != layout or not _are_identical(new_items, items):
                _refill(original, layout, new_layout, new_items)

    def deeply(self, value: Any) -> Any:
        """The value with real arrays. A mutable container is changed, and so keeps its identity."""
        if (real := self._replacement(value, self.deeply)) is not value or id(
            value
        ) in self._visited:
            return real
        if not issubclass(type(value), tuple) and (parts := take_apart(value)) is not None:
            self._visited[id(value)] = value
            layout, items = parts
            if not _are_identical(new_items := [self.deeply(it) for it in items], items):
                _refill(value, layout, layout, new_items)
        return value

    def sweep(self, roots: Iterable[Any]) -> None:
        """Replaces what has escaped into attributes, globals and so on, where it can be found."""
        self._visited.clear()
        session, has_escaped = self._session, self._has_escaped_copy()
        if not has_escaped:
            self._copies, self._originals = (), {}
        if not session.population and not has_escaped:
            return
        for holder, key, value in Reach(roots, extra=session.population):
            if not session.population and not has_escaped:
                return
            if (real := self._shallowly(value)) is not value:
                put(holder, key, value, real)

    def _has_escaped_copy(self) -> bool:
        # Emptied of each other, a copy that nothing else holds has as many references as this one.
        probe = _Copy(None, [], Layout(list), [])
        for it in self._copies:
            if (parts := take_apart(it.copy)) is not None:
                _refill(it.copy, parts[0], parts[0], [self._shallowly(item) for item in parts[1]])
        parts = None
        return any(sys.getrefcount(it.copy) > sys.getrefcount(probe.copy) for it in self._copies)

    def _shallowly(self, value: Any) -> Any:
        return self._replacement(value, self._shallowly)

    def _replacement(self, value: Any, for_items: Callable[[Any], Any]) -> Any:
        cls = type(value)
        if issubclass(cls, Lazy):
            is_ready = value._real is not None and not value._tape.is_open
            return value._real if is_ready else value
        if issubclass(cls, tuple) and (parts := take_apart(value)) is not None:
            items = list(map(for_items, parts[1]))
            return value if _are_identical(items, parts[1]) else assemble(parts[0], items)
        return self._originals.get(id(value), value)


def _are_identical(a: list[Any], b: list[Any]) -> bool:
    return len(a) == len(b) and all(x is y for x, y in zip(a, b, strict=True))


def _refill(container: Any, before: Layout, after: Layout, items: list[Any]) -> None:
    if after.keys is None:
        container[:] = items
    elif isinstance(container, dict):
        if before.keys != after.keys:
            container.clear()
        for key, item in zip(after.keys, items, strict=True):
            container[key] = item
    else:
        for name in set(before.keys or ()) - set(after.keys):
            object.__delattr__(container, str(name))
        for name, item in zip(after.keys, items, strict=True):
            object.__setattr__(container, str(name), item)
