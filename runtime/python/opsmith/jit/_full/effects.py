"""Writes the code that follows the graph: it builds the result, and repeats the writes."""

from collections import defaultdict, deque
from functools import partial
from types import MethodType, SimpleNamespace
from typing import Any

from opsmith.jit import _containers
from opsmith.jit._errors import Untraceable
from opsmith.jit._full.frames import Closure
from opsmith.jit._full.journal import Items, Place
from opsmith.jit._full.namespaces import Namespace
from opsmith.jit._full.outside import Known
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import (
    CONTAINERS,
    Bound,
    Choice,
    Mark,
    describe,
    is_plain_class,
    is_symbolic,
    options_of,
    usable,
)


class Effects:
    def __init__(self, result: Any) -> None:
        self.leaves: list[Any] = []
        """The tensors that the graph must give."""
        self.written: list[str] = []
        """The outer state that each call changes, in the user's terms."""
        self._outside, self._script = trace.outside, trace.outside.script
        self._built: dict[int, tuple[str, Any]] = {}
        self._claimed: set[type] = set()
        returned = self._build(result)
        for space in list(self._outside.namespaces.values()):
            self._write_namespace(space)
        for known in list(self._outside.by_real.values()):
            self._write_container(known)
        for log in self._outside.logs.values():
            self._claim(log.real, log.variable)
            self._script.after(f"{log.variable} += {self._list(log.items)}")
        self._script.after(f"return {returned}")

    def _write_namespace(self, space: Namespace) -> None:
        script, owner = self._script, space.owner
        changed = changes(space)
        if trace.journal.has_touched(space.values):
            self._claim(owner, space.variable, bool(changed))
        for name, value in changed.items():
            key, built = script.constant(name), self._build(value)
            if any(it is Mark.UNBOUND for it in options_of(value)):
                script.after(f"{script.constant(set_or_delete)}({space.variable}, {key}, {built})")
            elif type(owner) is dict:
                script.after(f"{space.variable}[{key}] = {built}")
            else:
                script.after(f"{script.constant(_setter(owner))}({space.variable}, {key}, {built})")

    def _write_container(self, known: Known) -> None:
        if known.initial is None:
            return
        if (is_changed := has_changed(known)) or trace.journal.has_touched(known.stand_in):
            self._claim(known.real, known.variable, is_changed)
        if not is_changed:
            return
        now, before = Place(known.stand_in).get(), known.initial
        if type(known.real) is list and _are_same(now.values[: len(before.values)], before.values):
            self._script.after(
                f"{known.variable} += {self._list(now.values[len(before.values) :])}"
            )
            return
        if now.keys != before.keys or len(now.values) != len(before.values):
            self._fill(known.variable, now)
            return
        keys = now.keys or range(len(now.values))
        for key, new, old in zip(keys, now.values, before.values, strict=True):
            if new is not old:
                self._script.after(
                    f"{known.variable}[{self._script.constant(key)}] = {self._build(new)}"
                )

    def _claim(self, real: Any, variable: str, is_changed: bool = True) -> None:
        """Guards that no other path leads to an object that is written, even if it is restored."""
        outside, paths = self._outside, self._script.paths
        path = paths.get(variable, "a global variable")
        self.written += [path] * is_changed
        if (cls := type(real)) not in self._claimed:
            self._claimed.add(cls)
            known: list[Any] = [*outside.by_real.values(), *outside.logs.values()]
            alike = [it.variable for it in known if type(it.real) is cls]
            if len(alike) > 1:
                ids = ", ".join(f"id({it})" for it in alike)
                guard = f"{', '.join(paths[it] for it in alike)} are different objects"
                self._script.miss_if(f"len({{{ids}}}) != {len(alike)}", guard)
        if type(real) is dict and id(real) in outside.by_real and _is_namespace(real):
            raise Untraceable(f"{path} is used both as a dict and as attributes")

    def _build(self, value: Any) -> str:
        if id(value) not in self._built:
            self._built[id(value)] = self._expression(value), value
        return self._built[id(value)][0]

    def _expression(self, value: Any) -> str:
        script, cls = self._script, type(value)
        if (known := self._outside.by_stand_in.get(id(usable(value)))) is not None:
            return known.variable
        if is_symbolic(value):
            self.leaves.append(value)
            result = f"r[{len(self.leaves) - 1}]"
            if (identity := trace.identities.get(id(value))) is None:
                return result
            inputs = ", ".join(f"{at}: {self._outside.inputs[at]}" for at in identity.inputs)
            return f"{{{inputs}}}.get({self._build(identity.which)}, {result})"
        if cls is Choice:
            options = ", ".join(f"{key}: {self._build(it)}" for key, it in value.options.items())
            return script.keep(f"{{{options}}}[{self._build(value.tag)}]")
        if cls is tuple:
            return script.keep(f"({self._list(value)[1:-1]})")
        if issubclass(cls, tuple) and _is_lasting_class(cls):
            return script.keep(f"tuple.__new__({script.constant(cls)}, {self._list(value)})")
        if issubclass(cls, tuple):
            raise Untraceable(f"the class {cls.__name__} has methods that cannot outlive the call")
        if cls is slice:
            return script.keep(f"slice(*{self._list([value.start, value.stop, value.step])})")
        if cls is MethodType:
            return script.keep(
                f"{script.constant(cls)}(*{self._list([value.__func__, value.__self__])})"
            )
        if cls is not Bound and (not trace.journal.birth(value) or _is_lasting_class(value)):
            return script.constant(value)
        if cls in CONTAINERS:
            make: Any = partial(deque, maxlen=value.maxlen) if cls is deque else cls
            factory = self._build(value.default_factory) if cls is defaultdict else ""
            variable = script.keep(f"{script.constant(make)}({factory})")
            self._built[id(value)] = variable, value
            self._fill(variable, Place(value).get(), is_empty=True)
            return variable
        if is_plain_class(cls) and _is_lasting_class(cls):
            base = SimpleNamespace if issubclass(cls, SimpleNamespace) else object
            variable = script.keep(f"{script.constant(base.__new__)}({script.constant(cls)})")
            self._built[id(value)] = variable, value
            setter = script.constant(object.__setattr__)
            for name, item in _containers.attributes(value).items():
                script.after(f"{setter}({variable}, {script.constant(name)}, {self._build(item)})")
            return variable
        raise Untraceable(f"{describe(value)} is made in the function, and cannot outlive the call")

    def _list(self, items: Any) -> str:
        return f"[{''.join(f'{self._build(it)}, ' for it in items)}]"

    def _fill(self, variable: str, items: Items, is_empty: bool = False) -> None:
        script = self._script
        if not is_empty:
            script.after(f"{variable}.clear()")
        if items.keys is None:
            script.after(f"{variable} += {self._list(items.values)}")
        elif not items.values:
            script.after(f"{variable}.update({self._list(items.keys)})")
        else:
            for key, value in zip(items.keys, items.values, strict=True):
                script.after(f"{variable}[{self._build(key)}] = {self._build(value)}")


def changes(space: Namespace) -> dict[str, Any]:
    unread = object()
    return {at: it for at, it in space.values.items() if it is not space.initial.get(at, unread)}


def has_changed(known: Known) -> bool:
    now, before = Place(known.stand_in).get(), known.initial
    assert before is not None
    return now.keys != before.keys or not _are_same(now.values, before.values)


def _are_same(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return list(map(id, a)) == list(map(id, b))


def _is_lasting_class(cls: Any) -> bool:
    """One that the function defines can be kept only if it holds nothing of the trace."""
    if not issubclass(type(cls), type):
        return False
    members = (
        it for base in cls.__mro__ if trace.journal.birth(base) for it in vars(base).values()
    )
    inner = (getattr(it, "fget", None) or getattr(it, "__func__", it) for it in members)
    return not any(is_symbolic(it) or type(it) is Closure for it in inner)


def _is_namespace(mapping: dict[str, Any]) -> bool:
    owners = (it.owner for it in trace.outside.namespaces.values())
    return any(it is mapping or getattr(it, "__dict__", None) is mapping for it in owners)


def _setter(owner: Any) -> Any:
    """One that skips the class's own `__setattr__`, which has been traced."""
    return type.__setattr__ if isinstance(owner, type) else object.__setattr__


def set_or_delete(owner: Any, name: str, value: Any) -> None:
    if type(owner) is dict:
        owner[name] = value
    else:
        _setter(owner)(owner, name, value)
    if value is Mark.UNBOUND and type(owner) is dict:
        del owner[name]
    elif value is Mark.UNBOUND:
        (type.__delattr__ if isinstance(owner, type) else object.__delattr__)(owner, name)
