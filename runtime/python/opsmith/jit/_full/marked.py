"""Calls code that is marked `unified`, as it is. The state that it may read is guarded.

Its reads are not seen, so they are worked out from the names in its code. It may compute with an
outer array in plain NumPy, so the guard on such an array is on its contents.
"""

from __future__ import annotations

import dataclasses
import functools
import operator
import sys
import weakref
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import BuiltinMethodType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from opsmith.jit import _containers
from opsmith.jit._bytecode import REFLECTION, callable_names, imported_modules
from opsmith.jit._errors import TraceError, Untraceable, user_line
from opsmith.jit._full import attributes, calls, effects, natives, operators, records
from opsmith.jit._full.journal import Place
from opsmith.jit._full.outside import viewed
from opsmith.jit._full.snapshots import ItemsSnapshot, Snapshot
from opsmith.jit._full.source import nested_code
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import (
    CONTAINERS,
    VIEWS,
    Mark,
    describe,
    is_built_in,
    is_constant,
    is_equal,
    is_plain_class,
    is_symbolic,
    peek,
)
from opsmith.jit._function import Wrapper
from opsmith.jit._libraries import is_installed, is_library
from opsmith.jit.marker import mark_of

_PARTS = {
    MethodType: ("__func__", "__self__"),
    BuiltinMethodType: ("__self__",),
    functools.partial: ("func", "args", "keywords"),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    functools.cached_property: ("func",),
}


def call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def call_once(*values: Any) -> Any:
        shadows: dict[int, tuple[Any, Any, dict[str, Any]]] = {}
        values = tuple(_shadow(it, shadows) for it in values)
        named = dict(zip(kwargs, values[len(args) :], strict=True))
        result = _call(function, values[: len(args)], named)
        originals = {id(copy): original for original, copy, _ in shadows.values()}
        for original, copy, before in shadows.values():
            for name, value in _containers.attributes(copy).items():
                if value is not before.get(name, Mark.UNBOUND):
                    attributes.store(original, name, originals.get(id(value), natives.adopt(value)))
        return originals.get(id(result), result)

    return operators.on_options(call_once, *args, *kwargs.values())


@contextmanager
def outside_the_trace() -> Iterator[None]:
    trace.is_active = False
    try:
        yield
    finally:
        trace.is_active = True


def _shadow(value: Any, shadows: dict[int, tuple[Any, Any, dict[str, Any]]]) -> Any:
    """A copy of an outer dataclass that holds tensors, so a new instance needs no new trace."""
    if not dataclasses.is_dataclass(type(value)) or trace.journal.birth(value):
        return value
    if id(value) not in shadows:
        copy, state = records.new_object(type(value)), dict[str, Any]()
        shadows[id(value)] = value, copy, state
        state |= {at: _shadow(it, shadows) for at, it in attributes.state_of(value).items()}
        records.init_namespace(copy, **state)
    return shadows[id(value)][1]


def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    watch = _Watch(function, (*args, *kwargs.values()))
    line, trace.recorder.line = trace.recorder.line, None
    try:
        result = function(*args, **kwargs)
    except TraceError as error:
        if error.line != user_line():
            trace.located = error
        raise
    except (TypeError, AttributeError) as error:
        reason = f"{describe(function)} is marked unified, but failed on symbolic tensors: {error}"
        raise Untraceable(reason) from error
    finally:
        trace.recorder.line = line
        watch.take_back_tensors()
    return watch.adopt(result)


class _Watch:
    def __init__(self, function: Any, arguments: tuple[Any, ...]) -> None:
        self._function, self._outside, self._script = function, trace.outside, trace.outside.script
        self._names: set[str] = set()
        self._seen: dict[int, tuple[Any, str]] = {}
        self._owners: list[tuple[Any, str, dict[str, Any]]] = []
        """Each module, class and instance, with its path and its attributes before the call."""
        for value in (function, *arguments):
            self._visit_argument(value)
        visited: set[tuple[int, str]] = set()
        count = None
        while count != (count := (len(self._names), len(self._owners))):
            for owner, path, state in list(self._owners):
                for name in list(state):
                    if self._may_read(owner, name) and (id(owner), name) not in visited:
                        visited.add((id(owner), name))
                        self._visit_attribute(owner, name, state[name], f"{path}.{name}")
        for owner, path, _ in self._owners:
            space = self._outside.namespaces.get(id(owner))
            for name in self._names.intersection(effects.changes(space) if space else ()):
                self._check_is_unchanged(False, f"{path}.{name}")
        if "random" in self._names and id(np) in self._seen:
            self._visit(np.random, "numpy.random")

    def take_back_tensors(self) -> None:
        """A tensor that the code has stored in outer state is a write to repeat on each call."""
        for owner, _, before in self._owners:
            for name, value in _state_of(owner).items():
                if is_symbolic(value) and value is not before.get(name):
                    effects.set_or_delete(owner, name, before.get(name, Mark.UNBOUND))
                    self._outside.namespace(owner).write(name, value)

    def adopt(self, result: Any) -> Any:
        if id(result) in self._seen and not trace.journal.knows(result):
            path = self._seen[id(result)][1]
            return self._outside.read(result, self._script.constant(result), path)
        return natives.adopt(result)

    def _may_read(self, owner: Any, name: str) -> bool:
        if name in self._names or _is_method_hook(owner, name):
            return True
        if type(owner) is dict or name.startswith("__"):
            return False
        # The methods that a container inherits from Python's library are not looked at.
        return not REFLECTION.isdisjoint(self._names) or issubclass(type(owner), Collection)

    def _visit_argument(self, value: Any) -> None:
        """What the interpreter holds is guarded already, but the code may change it."""
        cls, is_made = type(value), trace.journal.birth(value) > 0
        if is_symbolic(value) or is_constant(value) or id(value) in self._seen:
            return
        if issubclass(cls, tuple):
            items = list(tuple.__iter__(value))
        elif cls in CONTAINERS:
            trace.journal.touch(Place(value))
            items = list(Place(value).get().values)
        elif cls is MethodType:
            items = [value.__func__, value.__self__]
        elif is_made:
            state = _containers.attributes(value) if is_plain_class(cls) else {}
            for name in state:
                trace.journal.touch(Place(value, name))
            items = list(state.values())
        else:
            self._outside.pin(value)
            self._visit(value, self._outside.path(value))
            return
        self._seen[id(value)] = value, ""
        self._visit(cls, cls.__name__)
        for item in items:
            self._visit_argument(item)

    def _visit(self, value: Any, path: str) -> None:
        cls = type(value)
        if is_constant(value) or is_symbolic(value) or id(value) in self._seen:
            return
        if trace.journal.birth(value) or calls.op_of(value) is not None:
            return
        self._seen[id(value)] = value, path
        if not is_plain_class(cls) and calls.is_random(value):
            raise Untraceable(
                f"{describe(self._function)} is marked unified, so a graph would freeze the random "
                f"numbers that it draws from {path}: draw them outside, and pass them in"
            )
        self._visit(peek(value, "__wrapped__"), path)
        if issubclass(cls, np.ndarray):
            self._visit_array(value, path)
        elif cls in VIEWS or cls is weakref.ref:
            self._visit(viewed(value) if cls in VIEWS else value(), path)
        elif cls is operator.attrgetter:
            self._names.add(cls.__name__)
        elif cls in CONTAINERS or issubclass(cls, tuple):
            self._visit_container(value, path)
        elif cls is FunctionType:
            self._visit_function(value)
        elif cls in _PARTS or issubclass(cls, Wrapper):
            for name in _PARTS.get(cls, ("function",)):
                self._visit(getattr(value, name), path)
        elif issubclass(cls, ModuleType):
            if not is_library(value.__name__) and self._is_users(vars(value)):
                self._owners.append((vars(value), path, _state_of(vars(value))))
        elif issubclass(cls, type):
            if not is_built_in(value):
                self._owners.append((value, path, _state_of(value)))
                for base in value.__mro__:
                    self._visit(base, base.__name__)
        elif is_plain_class(cls) or issubclass(cls, dict | list):
            self._owners.append((value, path, _state_of(value)))
            self._visit(cls, cls.__name__)
            constant = self._script.constant
            names = f"[*{constant(_state_of)}({constant(value)})]"
            self._guard(value, "__dict__", f"{names} != {constant([*_state_of(value)])}", path)
            if issubclass(cls, dict | list):
                self._visit_container(value, path)

    def _is_users(self, module: dict[str, Any]) -> bool:
        """An installed package is taken not to change, unless the marked code is part of it."""
        package = str(module.get("__name__")).partition(".")[0]
        is_own = package == str(peek(self._function, "__module__")).partition(".")[0]
        return is_own or not is_installed(module.get("__file__") or "")

    def _visit_function(self, function: FunctionType) -> None:
        if (mark := mark_of(function)) is not None:
            self._visit(mark.function, describe(function))
        if calls.is_opaque(function) or not self._is_users(function.__globals__):
            return
        names: set[str] = set()
        for code in nested_code(function.__code__):
            names.update(code.co_names)
            self._names.update(it for it in code.co_consts if type(it) is str)
        self._names |= names
        space, path = function.__globals__, describe(function)
        variables = {name: space[name] for name in sorted(names & space.keys())}
        if "globals" in names:
            self._owners.append((space, path, _state_of(space)))
        for name, value in variables.items():
            self._visit_attribute(space, name, value, name)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            if _state_of(cell):
                self._visit_attribute(cell, "cell_contents", cell.cell_contents, name)
                variables[name] = cell.cell_contents
        for name in sorted(callable_names(function.__code__) & variables.keys()):
            self._visit_initializers(variables[name])
        for name in imported_modules(function.__code__):
            self._visit(np.random if name == "numpy.random" else sys.modules.get(name), name)
        for name in ("__code__", "__defaults__", "__kwdefaults__"):
            if (part := getattr(function, name)) is not None:
                self._visit_attribute(function, name, part, f"{path}.{name}")
        if vars(function):
            self._owners.append((function, path, _state_of(function)))

    def _visit_initializers(self, value: Any) -> None:
        for base in value.__mro__ if issubclass(type(value), type) else ():
            if type(initializer := vars(base).get("__init__")) is FunctionType:
                self._visit_attribute(base, "__init__", initializer, f"{base.__name__}.__init__")

    def _visit_attribute(self, owner: Any, name: str, value: Any, path: str) -> None:
        space = self._outside.namespaces.get(id(owner))
        self._check_is_unchanged(not space or name not in effects.changes(space), path)
        script = self._script
        if type(owner) is dict or issubclass(type(owner), type):
            mapping = owner if type(owner) is dict else vars(owner)
            found = f"{script.constant(mapping)}[{script.constant(name)}]"
        else:
            found = script.attribute(script.constant(owner), name)
        expected, equal = script.constant(value), script.constant(is_equal)
        differs = f"{found} is not {expected} and not {equal}({found}, {expected})"
        self._guard(owner, name, differs, path)
        self._visit(value, path)

    def _visit_array(self, array: Any, path: str) -> None:
        if (known := self._outside.by_real.get(id(array))) and is_symbolic(known.stand_in):
            storage = known.stand_in.storage
            self._check_is_unchanged(
                storage.value is trace.recorder.inputs[storage.input].value, path
            )
        if id(array) not in self._outside.watched_arrays:
            self._outside.watched_arrays[id(array)] = snapshot = Snapshot(array, path)
            self._guard(array, None, f"{self._script.constant(snapshot)}.differs()", path)

    def _visit_container(self, container: Any, path: str) -> None:
        if (known := self._outside.by_real.get(id(container))) and known.initial is not None:
            self._check_is_unchanged(not effects.has_changed(known), path)
        watched = self._outside.watched_containers
        if not isinstance(container, tuple) and id(container) not in watched:
            watched[id(container)] = snapshot = ItemsSnapshot(container)
            self._guard(container, None, f"{self._script.constant(snapshot)}.differs()", path)
        for item in _items(container):
            self._visit(item, f"{path}[...]")

    def _guard(self, owner: Any, name: str | None, differs: str, path: str) -> None:
        guard = f"{path} is unchanged, for {describe(self._function)}"
        self._outside.watched_facts.setdefault(Place(owner, name), (differs, guard))

    def _check_is_unchanged(self, is_unchanged: bool, path: str) -> None:
        if not is_unchanged:
            raise Untraceable(
                f"{describe(self._function)} is marked unified, so it would not see the change "
                f"that this function has made to {path}: pass that as an argument"
            )


def _is_method_hook(owner: Any, name: str) -> bool:
    is_function = isinstance(owner, type) and type(vars(owner)[name]) is FunctionType
    return is_function and name.startswith("__") and name not in ("__init__", "__repr__")


def _state_of(owner: Any) -> dict[str, Any]:
    if type(owner) is CellType:
        try:
            return {"cell_contents": owner.cell_contents}
        except ValueError:
            return {}
    if type(owner) is dict:
        return dict(owner)
    return dict(vars(owner)) if issubclass(type(owner), type) else _containers.attributes(owner)


def _items(container: Any) -> list[Any]:
    return (
        [*dict.keys(container), *dict.values(container)]
        if isinstance(container, dict)
        else [*container]
    )
