"""The functions and classes that traced code defines."""

from __future__ import annotations

import abc
import ast
import types
import typing
from typing import Any

from opsmith.jit._errors import Untraceable
from opsmith.jit._full import calls, expressions, statements
from opsmith.jit._full.frames import Closure, Frame
from opsmith.jit._full.source import Definition, names_of
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Mark, is_built_in


def closure(frame: Frame, node: Definition) -> Closure:
    made, parameters = Closure(node, frame, calls.call_from_native_code), node.args
    made.defaults = tuple(expressions.evaluate(frame, it) for it in parameters.defaults)
    for parameter, default in zip(parameters.kwonlyargs, parameters.kw_defaults, strict=True):
        if default is not None:
            made.keyword_defaults[parameter.arg] = expressions.evaluate(frame, default)
    trace.journal.made(made)
    return made


def define_function(frame: Frame, node: ast.FunctionDef) -> None:
    decorators = expressions.items(frame, node.decorator_list)
    frame.store(node.name, _decorate(closure(frame, node), decorators))


def define_class(frame: Frame, node: ast.ClassDef) -> None:
    decorators = expressions.items(frame, node.decorator_list)
    bases = tuple(expressions.items(frame, node.bases))
    if node.keywords or not all(map(_is_simple_base, bases)):
        raise Untraceable(f"making the class {node.name} runs other code: define it outside")
    around = frame.inner(frozenset({"__class__"}))
    body = Frame(frame.function, node, names_of(node), around)
    statements.run_block(body, node.body)
    members = {name: it for name, it in body.variables.items() if it is not Mark.UNBOUND}
    members["__module__"] = frame.function.__module__
    members["__annotations__"] = {
        it.target.id: ast.unparse(it.annotation)
        for it in node.body
        if isinstance(it, ast.AnnAssign) and isinstance(it.target, ast.Name)
    }
    cls = types.new_class(node.name, bases, None, lambda namespace: namespace.update(members))
    around.store("__class__", trace.journal.made(cls))
    frame.store(node.name, _decorate(cls, decorators))


def _is_simple_base(base: Any) -> bool:
    if type(base) not in (type, abc.ABCMeta):
        return base is typing.NamedTuple
    return not any("__init_subclass__" in vars(it) and not is_built_in(it) for it in base.__mro__)


def _decorate(value: Any, decorators: list[Any]) -> Any:
    for decorator in reversed(decorators):
        value = calls.call(decorator, (value,))
    return value
