"""Finds the variables, attributes and items that some code can reach, without running any of it."""

import dataclasses
import functools
import gc
import operator
import sys
import weakref
from collections import deque
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    EllipsisType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._bytecode import REFLECTION, callable_names, imported_modules
from opsmith.jit._libraries import is_library

Place = tuple[Any, Any, Any]
"""A holder, a key, and the value there. The holder is a tuple if the place cannot be changed."""

ATOMS = frozenset({NoneType, bool, int, float, complex, str, bytes, range, EllipsisType})

_FRAMEWORKS = ("scipy", "torch", "jax", "paddle")
_PARTS = {
    MethodType: ("__self__", "__func__"),
    BuiltinMethodType: ("__self__",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
}
_LISTED = (dict, list, tuple, deque)
_MAKERS = ("__new__", "__init__", "__post_init__")
_MOST_PLACES = 4096
_MOST_ITEMS = 512


class _Uncalled(tuple[Any, Any, Any]):
    """The place of a class that some code names, but makes no instance of."""


class Reach:
    """Gives the nearest places first. An attribute counts once code that was reached names it."""

    def __init__(self, roots: Iterable[Any], extra: int = 0, skip: Container[int] = ()) -> None:
        """`extra` raises the limits. It does not look into the objects whose ids are in `skip`."""
        self.is_complete = True
        self.names: set[str] = set()
        self._extra, self._skip = extra, skip
        self._queue: deque[Place] = deque(((), *root) for root in enumerate(roots))
        self._seen: dict[int, Any] = {}
        self._spaces: dict[int, tuple[Any, Any]] = {}
        """The holders whose variables are reached by name, with a mapping of those."""

    def __iter__(self) -> Iterator[Place]:
        queue = self._queue
        for _ in range(_MOST_PLACES + 4 * self._extra):
            if not queue:
                return
            yield queue[0]
            value = (place := queue.popleft())[2]
            if type(place) is _Uncalled:
                self._open_class(value, with_makers=False)
                continue
            cls = type(value)
            if issubclass(cls, np.ndarray) and value.dtype.hasobject:
                self.is_complete = False
            is_leaf = cls in ATOMS or issubclass(cls, (np.ndarray, np.generic, Lazy))
            if not is_leaf and id(value) not in self._seen and id(value) not in self._skip:
                self._seen[id(value)] = value
                self._open(value, cls)
        self.is_complete = self.is_complete and not queue

    def _open(self, value: Any, cls: type) -> None:
        if cls is FunctionType:
            self._open_function(value)
        elif cls in _PARTS:
            self._queue += (((), (id(value), it), getattr(value, it)) for it in _PARTS[cls])
        elif issubclass(cls, ModuleType):
            if not is_unread(value.__name__):
                self._add_space(vars(value), vars(value))
        elif issubclass(cls, type):
            self._open_class(value, with_makers=True)
        elif cls is operator.attrgetter:
            self._add_names((cls.__name__,))
        elif cls is weakref.ref:
            self._queue.append(((), id(value), value()))
        elif _is_sealed(cls):
            held = gc.get_referents(value)
            self.is_complete &= len(held) <= _MOST_ITEMS
            self._queue += (((), (id(value), k), it) for k, it in enumerate(held[:_MOST_ITEMS]))
        else:
            self._open_items(value, cls)
            if cls.__module__ not in ("builtins", "logging"):
                self._open_instance(value, cls)

    def _open_items(self, value: Any, cls: type) -> None:
        """The latest items come first, since a log grows at its end."""
        most = _MOST_ITEMS + self._extra
        for base in _LISTED:
            if issubclass(cls, base):
                count = base.__len__(value)
                self.is_complete &= count <= most
                if base is dict:
                    items: Any = reversed(dict.items(value))
                else:
                    items = zip(range(count - 1, -1, -1), reversed(value), strict=False)
                self._queue += [(value, *item) for item in list(islice(items, most))]

    def _open_function(self, function: FunctionType) -> None:
        code, space = function.__code__, function.__globals__
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                self._add_variable(code, name, (cell, None, cell.cell_contents))
        if not is_unread(space.get("__name__")):
            names = _names(code)
            self._add_names(names)
            self._add(space, space, space.copy() if "globals" in names else ())
            for name in filter(space.__contains__, names):
                self._add_variable(code, name, (space, name, space.get(name)))
            for name in imported_modules(code):
                self._queue.append(((), name, sys.modules.get(name)))
            for name in ("__defaults__", "__kwdefaults__", "__dict__"):
                if part := getattr(function, name):
                    self._queue.append(((), (id(function), name), part))

    def _add_variable(self, code: CodeType, name: str, place: Place) -> None:
        is_uncalled = (
            issubclass(type(place[2]), type)
            and name not in callable_names(code)
            and not _has_class_methods(place[2])
        )
        self._queue.append(_Uncalled(place) if is_uncalled else place)

    def _open_instance(self, value: Any, cls: type) -> None:
        if str(cls.__module__).startswith("opsmith."):
            self._queue.append(((), id(value), getattr(value, "function", None)))
            return
        # The code of a library names attributes too, and is not looked at.
        takes_all = is_unread(cls.__module__) or dataclasses.is_dataclass(cls)
        try:
            state = object.__getattribute__(value, "__dict__")
        except (AttributeError, TypeError):
            state = None
        if type(state) is dict and takes_all:
            self._open_items(state, dict)
        elif type(state) is dict:
            self._add_space(state, state)
        for slot in _slots(cls):
            with suppress(AttributeError):
                self._queue.append((value, slot, slot.__get__(value)))
        self._open_class(cls, with_makers=False)

    def _open_class(self, cls: type, with_makers: bool) -> None:
        for base in cls.__mro__:
            if not is_unread(base.__module__):
                members = vars(base)
                if id(base) not in self._spaces:
                    self._add_space(base, members)
                    special = [it for it in members if it.endswith("__") and it not in _MAKERS]
                    self._add(base, members, [it for it in special if callable(members[it])])
                self._add(base, members, _MAKERS if with_makers else ())

    def _add_space(self, holder: Any, mapping: Any) -> None:
        if id(holder) not in self._spaces:
            self._spaces[id(holder)] = holder, mapping
            takes_all = not self.names.isdisjoint(REFLECTION)
            self._add(
                holder, mapping, [it for it in list(mapping) if takes_all or it in self.names]
            )

    def _add_names(self, names: tuple[str, ...]) -> None:
        if self.names.isdisjoint(REFLECTION) and (
            new := [it for it in names if it not in self.names]
        ):
            takes_all = not REFLECTION.isdisjoint(new)
            for holder, mapping in self._spaces.values():
                self._add(holder, mapping, list(mapping) if takes_all else new)
        self.names.update(names)

    def _add(self, holder: Any, mapping: Any, names: Iterable[str]) -> None:
        self._queue += [(holder, name, mapping.get(name)) for name in names if name in mapping]


def put(holder: Any, key: Any, old: Any, new: Any) -> None:
    """Changes a place that still holds `old`, where that can be done with no code of the user's."""
    cls = type(holder)
    if cls is CellType:
        holder.cell_contents = new
    elif type(key) is MemberDescriptorType:
        key.__set__(holder, new)
    elif issubclass(cls, type):
        type.__setattr__(holder, key, new)
    elif issubclass(cls, dict):
        if dict.get(holder, key) is old:
            dict.__setitem__(holder, key, new)
    elif issubclass(cls, list | deque) and key < len(holder) and holder[key] is old:
        (list if issubclass(cls, list) else deque).__setitem__(holder, key, new)


def is_unread(module: Any) -> bool:
    """Whether its code is not looked at. That of a framework is too large."""
    return is_library(module) or str(module).partition(".")[0] in _FRAMEWORKS


def _has_class_methods(cls: type) -> bool:
    bases = (vars(base) for base in cls.__mro__ if not is_unread(base.__module__))
    return any(type(it) is classmethod for members in bases for it in members.values())


def _is_sealed(cls: type) -> bool:
    """Whether only the collector knows what an instance holds, as for an iterator."""
    is_open = _slots(cls) or cls.__dictoffset__ or issubclass(cls, _LISTED)
    return not is_open and is_unread(cls.__module__)


@functools.lru_cache(maxsize=1024)
def _names(code: CodeType) -> tuple[str, ...]:
    inner = (name for it in code.co_consts if type(it) is CodeType for name in _names(it))
    return tuple(dict.fromkeys([*code.co_names, *inner]))


@functools.lru_cache(maxsize=1024)
def _slots(cls: type) -> list[MemberDescriptorType]:
    bases = [vars(base) for base in cls.__mro__ if "__slots__" in vars(base)]
    return [it for members in bases for it in members.values() if type(it) is MemberDescriptorType]
