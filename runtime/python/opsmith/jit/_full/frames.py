"""The variables of an interpreted call, and the functions that it defines."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable
from dataclasses import dataclass, field
from types import FunctionType, MethodType
from typing import Any

from opsmith.jit._errors import Line, TraceError
from opsmith.jit._full import control, prelude
from opsmith.jit._full.journal import Place, Variables
from opsmith.jit._full.liveness import Exits, Liveness, liveness_of
from opsmith.jit._full.namespaces import Namespace
from opsmith.jit._full.source import Definition, Names
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Choice, Mark, options_of, peek, usable


@dataclass(eq=False)
class Frame:
    function: FunctionType
    """The real function that is, or that holds, this code. It has the globals and the cells."""
    node: Definition | ast.ClassDef | None
    """None for a comprehension."""
    names: Names
    parent: Frame | None = None
    first_argument: Any = Mark.UNBOUND
    variables: Variables = field(default_factory=lambda: trace.journal.made(Variables()))

    def inner(self, local: frozenset[str]) -> Frame:
        """A scope that has only these variables."""
        names = Names(local, frozenset(), frozenset(), False)
        return Frame(self.function, None, names, self, self.first_argument)

    def line(self, node: Any) -> Line | None:
        """The prelude has none: its nodes and errors belong to its caller's line."""
        if self.function.__module__ == prelude.__name__:
            return None
        return Line(self.function.__code__.co_filename, node.lineno)

    def load(self, name: str, only_to_append: bool = False) -> Any:
        home, key = self._home(name)
        if isinstance(home, Namespace):
            if self.function.__module__ == prelude.__name__:
                return getattr(prelude if hasattr(prelude, name) else builtins, name)
            value = home.read(key, only_to_append)
            if value is Mark.UNBOUND and type(home.owner) is dict:
                value = trace.outside.namespace(peek(self.function, "__builtins__")).read(name)
            return bound(value, NameError, name)
        value = home.get(name, Mark.UNBOUND)
        if value is Mark.UNBOUND and isinstance(self.node, ast.ClassDef) and self.parent:
            return self.parent.load(name)
        return bound(value, UnboundLocalError, name)

    def store(self, name: str, value: Any) -> None:
        home, key = self._home(name)
        if isinstance(home, Namespace):
            home.write(key, value)
        else:
            trace.journal.write(Place(home, name), value)

    def _home(self, name: str) -> tuple[Variables | Namespace, str]:
        frame: Frame | None = self
        while frame and name not in frame.names.declared_global:
            is_hidden = frame is not self and isinstance(frame.node, ast.ClassDef)
            if name in frame.names.local and not is_hidden:
                return frame.variables, name
            frame = frame.parent
        if frame is None and name in self.function.__code__.co_freevars:
            return trace.outside.cell(self.function, name), "cell_contents"
        return trace.outside.namespace(self.function.__globals__), name

    def deadness(self, find: Callable[[Liveness], Exits]) -> control.IsDead:
        def is_dead(place: Place, outcome: Any) -> bool:
            if place.owner is not self.variables or place.name in self.names.lasting:
                return False
            if not isinstance(self.node, ast.FunctionDef):
                return False
            exits = find(liveness_of(self.node))
            ways = ((None, exits.normal), (Mark.BREAK, exits.on_break))
            ends = options_of(outcome)
            return place.name not in exits.always and not any(
                place.name in live and any(it is way for it in ends)
                for way, live in (*ways, (Mark.CONTINUE, exits.on_continue))
            )

        return is_dead


def bound(value: Any, error: type[Exception], name: str) -> Any:
    """The value of a variable or an attribute, which some paths may have left without one."""
    if value is Mark.UNBOUND or value is Mark.UNUSED:
        raise error(f"{name!r} has no value")
    if type(value) is Choice and any(it is Mark.UNBOUND for it in value.options.values()):
        is_bound = control.negate(control.holds(value, [Mark.UNBOUND]))
        control.require(is_bound, error(f"{name!r} has no value"))
        value = control.without(value, [Mark.UNBOUND])
    return usable(value)


class Closure:
    """A function that the traced code has defined. Code that is not interpreted can call it too."""

    __slots__ = ("__dict__", "__weakref__", "defaults", "frame", "keyword_defaults", "node", "run")

    def __init__(self, node: Definition, frame: Frame, run: Callable[..., Any]) -> None:
        self.node, self.frame, self.run = node, frame, run
        self.defaults: tuple[Any, ...] = ()
        self.keyword_defaults: dict[str, Any] = {}
        self.__name__ = self.__qualname__ = getattr(node, "name", "<lambda>")
        self.__module__, self.__doc__ = frame.function.__module__, None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return FunctionType

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not trace.is_active or not trace.journal.knows(self):
            raise TraceError(f"{self.__name__} was defined in a trace, and cannot run after it")
        return self.run(self, args, kwargs)

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)
