"""Reads the state that is older than the call, and guards each read.

An array becomes an input, and a container a copy that stands for it. Other objects stay themselves,
and their attributes are read through a `Namespace`. Nothing outside changes during a trace.
"""

from __future__ import annotations

import functools
import gc
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from types import BuiltinMethodType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from opsmith.jit._containers import is_named_tuple
from opsmith.jit._dynamic import Axes, InputSpec, is_foreign
from opsmith.jit._errors import Untraceable
from opsmith.jit._full.journal import Items, Place
from opsmith.jit._full.namespaces import Namespace
from opsmith.jit._full.script import Script
from opsmith.jit._full.snapshots import ItemsSnapshot, Snapshot
from opsmith.jit._full.trace import Liberty, trace
from opsmith.jit._full.values import (
    CONTAINERS,
    MAPPINGS,
    VIEWS,
    Bound,
    contents,
    describe,
    is_constant,
    is_equal,
    leaves,
)
from opsmith.jit._recorder import Recorder
from opsmith.jit._tensor import Tensor

_PINNED = (type, ModuleType, BuiltinMethodType, np.ufunc, type(np.sum), property)
_PINNED += (staticmethod, classmethod, functools.cached_property, type(slice.start))  # type: ignore[assignment]
_MOST_NUMBERS = 4096


class Foreign(Untraceable):
    """The function has met another framework's tensor."""


class History:
    """What earlier traces have seen, so that what changes can become an input."""

    def __init__(self) -> None:
        self.axes = Axes()
        self._numbers: dict[tuple[str, type], Any] = {}

    def has_changed(self, path: str, number: Any) -> bool:
        if len(self._numbers) > _MOST_NUMBERS:
            self._numbers.clear()
        key = path, type(number)
        if not is_equal(self._numbers.setdefault(key, number), number):
            self._numbers[key] = None
        return self._numbers[key] is None


@dataclass(eq=False)
class Known:
    """An outer object, and what stands for it in the trace."""

    real: Any
    stand_in: Any
    variable: str
    initial: Items | None = None
    is_pinned: bool = False


@dataclass(eq=False)
class Log:
    """An outer list that is only appended to. It is not read, so it may grow with no new trace."""

    real: list[Any]
    variable: str
    items: list[Any] = field(default_factory=list)


class Outside:
    def __init__(self, history: History, specs: dict[int, InputSpec]) -> None:
        self.script = Script()
        self.inputs: list[str] = []
        """The variable that holds each of the recorder's inputs."""
        self.by_real: dict[int, Known] = {}
        self.by_stand_in: dict[int, Known] = {}
        self.namespaces: dict[int, Namespace] = {}
        self.logs: dict[int, Log] = {}
        self.watched_arrays: dict[int, Snapshot] = {}
        """Those that marked code can reach."""
        self.watched_containers: dict[int, ItemsSnapshot] = {}
        self.watched_facts: dict[Place, tuple[str, str]] = {}
        """The conditions under which marked code would read something else, with their guards."""
        self.module: str | None = None
        """That of the traced function. Paths leave it out."""
        self.varying: tuple[type, ...] = ()
        """The classes of the numbers that are inputs though they have not been seen to change."""
        self._input_names: set[str] = set()
        self._history, self._specs = history, specs
        self._cells: dict[tuple[int, str], Namespace] = {}
        self._parts: dict[tuple[int, str], Any] = {}

    def read(self, value: Any, expression: str, path: str) -> Any:
        """What stands for the value, which the script finds with this expression."""
        script, cls = self.script, type(value)
        variable = script.read(expression, path)
        is_number = cls in (int, float) or (
            issubclass(cls, np.generic) and Recorder.supports(value)
        )
        if is_number and self._is_input(value, path):
            self._guard_type(variable, cls, path)
            return self._input(value, variable, set())
        if is_constant(value):
            constant, equal = script.constant(value), script.constant(is_equal)
            differs = f"{variable} is not {constant} and not {equal}({variable}, {constant})"
            script.miss_if(differs, f"{path} == {value!r}")
            return value
        if (known := self.by_real.get(id(value))) is not None:
            if known.variable != variable:
                other = script.paths[known.variable]
                script.miss_if(f"{variable} is not {known.variable}", f"{path} is {other}")
            return known.stand_in
        if is_foreign(value):
            self._guard_type(variable, cls, path)
            raise Foreign(f"{path} is another framework's tensor")
        is_method = cls is BuiltinMethodType and type(value.__self__) in (*CONTAINERS, np.ndarray)
        if issubclass(cls, _PINNED) and not is_method:
            self.pin(self._register(value, value, variable).real)
            return value
        if cls is np.ndarray and Recorder.supports(value):
            return self._read_array(value, variable, path)
        if cls is FunctionType:
            code, space = script.constant(value.__code__), script.constant(value.__globals__)
            differs = f"{variable}.__code__ is not {code} or {variable}.__globals__ is not {space}"
            script.miss_if(differs, f"{path} has the same code")
            return self._register(value, value, variable).real
        self._guard_type(variable, cls, path)
        if cls in CONTAINERS:
            return self._read_container(value, variable, path)
        if cls is tuple or is_named_tuple(cls):
            stand_in = tuple.__new__(cls, self._read_items(value, variable, path))
            # Equal tuples may or may not be one object, so this is no ground for a guard.
            self.by_stand_in[id(stand_in)] = Known(value, stand_in, variable)
            return stand_in
        if is_method:
            name = script.constant(value.__name__)
            script.miss_if(f"{variable}.__name__ != {name}", f"{path} is .{value.__name__}")
            return Bound(self.read(value.__self__, f"{variable}.__self__", path), value.__name__)
        if cls is MethodType or cls is slice:
            names = ("__func__", "__self__") if cls is MethodType else ("start", "stop", "step")
            return cls(
                *(self.read(getattr(value, it), f"{variable}.{it}", f"{path}.{it}") for it in names)
            )
        if cls is MappingProxyType:
            return cls(self.read(dict(value), f"dict({variable})", path))
        if cls in VIEWS:
            mapping = self.read(viewed(value), f"{script.constant(viewed)}({variable})", path)
            if type(mapping) not in MAPPINGS:
                raise Untraceable(f"{path} is a view of a subclass of dict: make it a list")
            return trace.journal.made(getattr(mapping, cls.__name__.rpartition("_")[2])())
        if issubclass(cls, tuple):
            self._guard_items(value, variable, path)
        return self._register(value, value, variable).real

    def known(self, thing: Any) -> Known:
        """An object that was reached by no guarded path can only be that very object."""
        if id(thing) not in self.by_stand_in:
            variable = self.script.constant(thing)
            self.script.paths.setdefault(variable, describe(thing))
            self._register(thing, thing, variable).is_pinned = True
        return self.by_stand_in[id(thing)]

    def pin(self, thing: Any) -> None:
        """Guards that it is this very object."""
        known = self.by_stand_in.get(id(thing))
        if known is not None and not known.is_pinned:
            known.is_pinned, constant = True, self.script.constant(known.real)
            guard = f"{self.path(thing)} is the same object"
            self.script.miss_if(f"{known.variable} is not {constant}", guard)

    def path(self, thing: Any) -> str:
        return self.script.paths[self.known(thing).variable]

    def part(self, thing: Any, name: str) -> Any:
        """An attribute of a built-in object, such as a function's defaults."""
        if (id(thing), name) not in self._parts:
            expression = self.script.attribute(self.known(thing).variable, name)
            value = self.read(getattr(thing, name), expression, f"{self.path(thing)}.{name}")
            self._parts[id(thing), name] = value
        return self._parts[id(thing), name]

    def namespace(self, owner: Any) -> Namespace:
        """That of an instance, a class, a module, or a module's dict."""
        owner = vars(owner) if issubclass(type(owner), ModuleType) else owner
        if id(owner) not in self.namespaces:
            if type(owner) is dict:
                variable, prefix = self.script.constant(owner), ""
                if (name := owner.get("__name__")) != self.module:
                    prefix = f"{name}."
            else:
                variable, prefix = self.known(owner).variable, f"{self.path(owner)}."
            self.namespaces[id(owner)] = Namespace(self, owner, variable, prefix)
        return self.namespaces[id(owner)]

    def cell(self, function: FunctionType, name: str) -> Namespace:
        if (id(function), name) not in self._cells:
            position = function.__code__.co_freevars.index(name)
            cell = (function.__closure__ or ())[position]
            self.read(
                cell,
                f"{self.known(function).variable}.__closure__[{position}]",
                f"the cell of {name}",
            )
            space = Namespace(self, cell, self.known(cell).variable, name)
            self._cells[id(function), name] = self.namespaces.setdefault(id(cell), space)
        return self._cells[id(function), name]

    def log(self, value: Any, expression: str, path: str) -> Log | None:
        if type(value) is not list or id(value) in self.by_real or trace.journal.depth:
            return None
        variable = self.script.read(expression, path)
        log = self.logs.setdefault(id(value), Log(value, variable))
        differs = f"type({variable}) is not list or {variable} is not {log.variable}"
        self.script.miss_if(differs, f"{path} is a list")
        return log

    def append(self, log: Log, item: Any) -> None:
        # The code that gave the item may have read the list.
        known = self.by_real.get(id(log.real))
        (log.items if known is None else known.stand_in).append(item)
        trace.journal.writes += 1

    def capture(self, array: Any) -> Tensor:
        """The tensor for an array from code that the interpreter has not run."""
        if id(array) not in self.watched_arrays or not Recorder.supports(array):
            return trace.recorder.constant(array)
        path = self.watched_arrays[id(array)].path
        tensor: Tensor = self.read(array, self.script.constant(array), path)
        return tensor

    def items(self, thing: Any) -> Any:
        """A copy of what an instance of a subclass of `dict` or `list` holds."""
        if (id(thing), "[]") not in self._parts:
            copy = _dict_of if isinstance(thing, dict) else list.copy
            expression = f"{self.script.constant(copy)}({self.known(thing).variable})"
            self._parts[id(thing), "[]"] = self.read(copy(thing), expression, self.path(thing))
        return self._parts[id(thing), "[]"]

    def distinguish(self, a: Any, b: Any) -> None:
        """Guards that two objects stay two."""
        first, second = (self.by_stand_in.get(id(it)) for it in (a, b))
        if first and second and type(first.real) is type(second.real):
            guard = f"{self.path(a)} is not {self.path(b)}"
            self.script.miss_if(f"{first.variable} is {second.variable}", guard)

    def _guard_type(self, variable: str, cls: type, path: str) -> None:
        differs = f"type({variable}) is not {self.script.constant(cls)}"
        self.script.miss_if(differs, f"{path} is of type {cls.__name__}")

    def _guard_items(self, value: tuple[Any, ...], variable: str, path: str) -> None:
        """For a subclass of tuple that no stand-in can be made of, such as `torch.Size`."""
        if any(type(it) in CONTAINERS for it in contents(value)):
            raise Untraceable(f"{path} is a subclass of tuple that holds a container")
        constant = self.script.constant
        differs = f"not {constant(_has_items)}({variable}, {constant([*tuple.__iter__(value)])})"
        self.script.miss_if(differs, f"{path} has the same items")

    def _register(self, real: Any, stand_in: Any, variable: str) -> Known:
        known = self.by_real[id(real)] = Known(real, stand_in, variable)
        self.by_stand_in[id(stand_in)] = known
        return known

    def _is_input(self, number: Any, path: str) -> bool:
        if isinstance(number, np.inexact):
            return trace.may(Liberty.FLOATS, path)
        if type(number) is int and abs(number) >= 2**63:
            return False
        liberty = Liberty.FLOATS if type(number) is float else Liberty.INTEGERS
        varies = isinstance(number, self.varying) or self._history.has_changed(path, number)
        return varies and trace.may(liberty, path)

    def _input(self, value: Any, variable: str, dynamic: set[int]) -> Tensor:
        self.inputs.append(variable)
        name = self.script.paths[variable]
        name = f"{name}#{len(self.inputs)}" if name in self._input_names else name
        self._input_names.add(name)
        return trace.recorder.input(value, dynamic, name)

    def _read_array(self, array: Any, variable: str, path: str) -> Tensor:
        if id(array) in self._specs:
            dynamic = self._specs[id(array)].dynamic
        elif (dynamic := self._history.axes.dynamic(path, array.shape)) and not trace.may(
            Liberty.AXES, path
        ):
            dynamic = set()
        tensor = self._input(array, variable, dynamic)
        self.script.guards.append(f"{path} is {tensor.value.describe()}")
        self._register(array, tensor, variable)
        return tensor

    def _read_items(self, items: Any, variable: str, path: str) -> list[Any]:
        self.script.miss_if(f"len({variable}) != {len(items)}", f"len({path}) == {len(items)}")
        return [self.read(it, f"{variable}[{at}]", f"{path}[{at}]") for at, it in enumerate(items)]

    def _read_container(self, real: Any, variable: str, path: str) -> Any:
        script, cls = self.script, type(real)
        stand_in = trace.journal.existed(deque(maxlen=real.maxlen) if cls is deque else cls())
        known = self._register(real, stand_in, variable)
        if cls is deque:
            script.miss_if(f"{variable}.maxlen != {real.maxlen}", f"{path}.maxlen == {real.maxlen}")
        if cls is defaultdict:
            stand_in.default_factory = self.read(
                real.default_factory, f"{variable}.default_factory", f"{path}.default_factory"
            )
        if cls in MAPPINGS or cls is set:
            keys = list(real)
            differs = f"not {script.constant(_has_keys)}({variable}, {script.constant(keys)})"
            if all(type(key) is str for key in keys):
                differs = f"[*{variable}] != {script.constant(keys)}"
            script.miss_if(differs, f"{path} has the keys [{', '.join(map(_key_text, keys))}]")
            if cls is set:
                stand_in |= real
            for key in keys if cls is not set else ():
                expression = f"{variable}[{script.constant(key)}]"
                stand_in[key] = self.read(real[key], expression, f"{path}[{_key_text(key)}]")
        else:
            stand_in.extend(self._read_items(real, variable, path))
        known.initial = Place(stand_in).get()
        if (log := self.logs.pop(id(real), None)) is not None:
            script.miss_if(f"{variable} is not {log.variable}", f"{path} is one list")
            stand_in += log.items
        return stand_in


def viewed(view: Any) -> Any:
    """The mapping itself, where the view's `mapping` would give a proxy of it."""
    return gc.get_referents(view)[0]


def _key_text(key: Any) -> str:
    return repr(key) if all(map(is_constant, leaves(key))) else describe(key)


def _dict_of(mapping: Any) -> dict[Any, Any]:
    return dict((OrderedDict if isinstance(mapping, OrderedDict) else dict).items(mapping))


def _has_items(value: tuple[Any, ...], items: list[Any]) -> bool:
    found = [*tuple.__iter__(value)]
    return len(found) == len(items) and all(map(is_equal, found, items))


def _has_keys(mapping: Any, keys: list[Any]) -> bool:
    return list(mapping) == keys and list(map(type, mapping)) == list(map(type, keys))
