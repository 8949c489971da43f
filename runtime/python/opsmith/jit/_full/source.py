"""Finds the syntax tree of a function, and makes sure that it is the code that Python would run."""

import __future__

import ast
import copy
import dis
import linecache
import sys
import warnings
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NamedTuple

Definition = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


class Names(NamedTuple):
    """How a function or a class body uses its variables."""

    local: frozenset[str]
    declared_global: frozenset[str]
    lasting: frozenset[str]
    """Those that may be read after a `return`."""
    is_generator: bool


def definition_of(function: FunctionType) -> Definition | None:
    code = function.__code__
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    if not text and code.co_filename == "<string>" and "-c" in sys.orig_argv[:-1]:
        text = sys.orig_argv[sys.orig_argv.index("-c") + 1]
    if (found := _find(code, text)) is None:
        linecache.checkcache(code.co_filename)
        found = _find(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))
    return found


@lru_cache(maxsize=1024)
def names_of(node: Definition | ast.ClassDef) -> Names:
    bound, outer, declared_global, lasting = (set[str]() for _ in range(4))
    inside = list(own_nodes(node.body if isinstance(node.body, list) else [node.body]))
    if not isinstance(node, ast.ClassDef):
        bound = {it.arg for it in ast.iter_child_nodes(node.args) if isinstance(it, ast.arg)}
    for it in inside:
        if isinstance(it, ast.Name) and not isinstance(it.ctx, ast.Load):
            bound.add(it.id)
        elif isinstance(it, ast.alias):
            bound.add(it.asname or it.name.partition(".")[0])
        elif isinstance(it, ast.Global):
            declared_global.update(it.names)
        elif isinstance(it, ast.Nonlocal):
            outer.update(it.names)
        elif isinstance(name := getattr(it, "name", getattr(it, "rest", None)), str):
            bound.add(name)
        if isinstance(it, (*_SCOPES, ast.GeneratorExp, ast.Try)):
            lasting.update(inner.id for inner in ast.walk(it) if isinstance(inner, ast.Name))
    local = frozenset(bound - outer - declared_global)
    return Names(local, frozenset(declared_global), frozenset(lasting), yields(inside))


def yields(nodes: Any) -> bool:
    return any(isinstance(it, ast.Yield | ast.YieldFrom) for it in nodes)


def own_nodes(nodes: list[Any]) -> Iterator[ast.AST]:
    """These and all below them, but not the bodies of definitions or comprehensions' targets."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += [node.iter, *node.ifs]
        elif not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


@lru_cache(maxsize=1024)
def _find(code: CodeType, text: str) -> Definition | None:
    for node, owner in _definitions(text).get((code.co_name, code.co_firstlineno), ()):
        if _compiles_to(node, owner, code):
            return _mangle(node, owner)
    return None


@lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[str, int], list[tuple[Definition, str]]]:
    """By name and first line. Each comes with the name of the class around it."""
    found: dict[tuple[str, int], list[tuple[Definition, str]]] = {}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pending: list[tuple[ast.AST, str]] = [(ast.parse(text), "")]
    except (SyntaxError, ValueError):
        return found
    while pending:
        node, owner = pending.pop()
        if isinstance(node, Definition):
            first = min(it.lineno for it in (node, *getattr(node, "decorator_list", ())))
            found.setdefault((getattr(node, "name", "<lambda>"), first), []).append((node, owner))
        owner = node.name if isinstance(node, ast.ClassDef) else owner
        pending += ((it, owner) for it in ast.iter_child_nodes(node))
    return found


def _compiles_to(node: Definition, owner: str, code: CodeType) -> bool:
    """The file may have been edited since its import, and a line may hold several lambdas."""
    if any(it.co_names.count("@pytest_ar") for it in nested_code(code)):
        return True  # pytest compiled its own version of each `assert`.
    free = ", ".join(code.co_freevars)
    inner = f"class {owner}: pass" if owner else "if 1: pass"
    module: Any = ast.parse(f"def _({free}):\n {inner}")
    is_lambda = isinstance(node, ast.Lambda)
    statement = ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
    module.body[0].body[0].body = [statement]
    # These would become the wrapper's own variables.
    if hidden := {owner, "" if is_lambda else code.co_name} - {"", *code.co_freevars}:
        module.body[0].body[:0] = ast.parse(f"global {', '.join(hidden)}").body
    future = code.co_flags & __future__.annotations.compiler_flag
    try:
        compiled = compile(module, code.co_filename, "exec", future, dont_inherit=True)
    except SyntaxError:
        return False
    place = (code.co_name, code.co_firstlineno)
    matches = [it for it in nested_code(compiled) if (it.co_name, it.co_firstlineno) == place]
    # A lambda's own code comes after that of its defaults, and before the lambdas within it.
    inside = {it for match in matches for it in list(nested_code(match))[1:]}
    outermost = [it for it in matches if it not in inside]
    return bool(outermost) and _essence(outermost[-1]) == _essence(code)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if type(constant) is CodeType:
            yield from nested_code(constant)


def _essence(code: CodeType) -> list[Any]:
    """The instructions, less what depends on the code around the function."""
    steps = [
        it
        for it in dis.get_instructions(code)
        if it.opname not in ("NOP", "PUSH_NULL", "EXTENDED_ARG", "NOT_TAKEN")
    ]
    offsets = [it.offset for it in steps]
    essence: list[Any] = [code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]]
    for step in steps:
        operand = step.argval
        if step.opcode in dis.hasjrel or step.opcode in dis.hasjabs:
            operand = bisect_left(offsets, operand)
        elif type(operand) is CodeType:
            operand = _essence(operand)
        elif type(operand) is str:
            operand = operand.rpartition("<locals>.")[2]
        elif type(operand) is not frozenset:
            operand = repr(operand)
        essence.append((step.opname.replace("METHOD", "ATTR"), operand))
    return essence


def _mangle(node: Definition, owner: str) -> Definition:
    """Gives private names, such as `self.__cache`, the class's prefix."""
    mangled = copy.deepcopy(node) if owner.strip("_") else None
    for it in ast.walk(mangled) if mangled else ():
        for field in ("id", "attr", "arg") if not isinstance(it, ast.keyword) else ():
            name = getattr(it, field, "")
            if name.startswith("__") and not name.endswith("__"):
                setattr(it, field, f"_{owner.lstrip('_')}{name}")
    return mangled or node
