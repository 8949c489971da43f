"""`jit.save` and `jit.load`. The file is described in docs/graphs.md."""

from __future__ import annotations

import inspect
import json
import os
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

from opsmith import _native
from opsmith.jit._containers import flatten
from opsmith.jit._dynamic import InputSpec
from opsmith.jit._errors import TraceError
from opsmith.jit._full.exporting import Export, export
from opsmith.jit._function import unwrap
from opsmith.jit._saving import interface
from opsmith.jit._saving.graph import standalone_text
from opsmith.jit._saving.loaded import LoadedGraph

__all__ = ["LoadedGraph", "load", "save"]


def save(
    fn: Callable[..., Any],
    /,
    path: str | os.PathLike[str],
    *args: Any,
    input_spec: Sequence[Any] | InputSpec | None = None,
    **kwargs: Any,
) -> None:
    """Writes a function as one graph, with the arrays that it captures as its weights.

    The types of the arguments come from the examples in `args` and `kwargs`, or else from
    `input_spec`, or else from the function's latest trace or its own `input_spec`. Arguments that
    are not arrays are fixed at their values. The function is traced as with `full_graph=True`,
    and is not run. `path` is replaced atomically.
    """
    if not callable(fn):
        raise TypeError(f"save takes a function, not {type(fn).__name__}")
    path = os.fspath(path)
    if len(args) == 1 and any(isinstance(it, InputSpec) for it in flatten(args[0])[0]):
        if input_spec is not None:
            raise TypeError("save got input_spec twice")
        input_spec, args = args[0], ()
    exported = _export(fn, args or None, kwargs, input_spec)
    described = interface.describe(exported, inspect.signature(unwrap(fn)[0]))
    graph = _native.Graph(standalone_text(exported.program), exported.program.libraries)
    graph.save(path, exported.weights, json.dumps(described))


def load(path: str | os.PathLike[str], libraries: Any = (), *, types: Any = ()) -> LoadedGraph:
    """Reads what `save` wrote, as a callable. It runs no code from the file, and imports none.

    `libraries` has the modules of the op libraries that the graph calls, apart from the standard
    one. A named tuple or dataclass in the result gets the class of its name in `types`, or else a
    new class with the same fields.

    Raises `ValueError` for a damaged file, and `ImportError` if an op is missing or has changed.
    """
    found = [library for given in _as_list(libraries) for library in _libraries_of(given)]
    graph, weights, metadata = _native.load_graph(os.fspath(path), [*found, *_standard_library()])
    classes = _as_list(types)
    if others := [it for it in classes if not isinstance(it, type)]:
        raise TypeError(f"load: types must hold classes, not {others[0]!r}")
    try:
        return LoadedGraph(graph, weights, json.loads(metadata), classes)
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError) as error:
        problem = "its arguments and results cannot be rebuilt"
        raise ValueError(f"{os.fsdecode(path)}: {problem}: {error}") from error


def _export(fn: Any, args: Any, kwargs: dict[str, Any], input_spec: Any) -> Export:
    static = unwrap(fn)[1]
    if static and not (static.full_graph or static.input_spec or input_spec):
        # In the default mode every axis is dynamic, so each stays so if one graph can allow it.
        try:
            return export(fn, args, kwargs, dynamic_axes=True)
        except TraceError:
            pass
    return export(fn, args, kwargs, input_spec)


def _as_list(things: Any) -> list[Any]:
    if isinstance(things, dict):
        return list(things.values())
    return list(things) if isinstance(things, list | tuple | set) else [things]


def _libraries_of(given: Any) -> list[_native.Library]:
    """Takes a module of ops, a package that exports them, or one op."""
    items = vars(given).values() if isinstance(given, ModuleType) else [given]
    scopes = {id(it.__globals__): it.__globals__ for it in items if type(it) is FunctionType}
    inner = (it for scope in scopes.values() for it in scope.values())
    if found := [it for it in (*items, *inner) if type(it) is _native.Library]:
        return found
    raise TypeError(f"load: libraries must hold modules of ops, not {given!r}")


def _standard_library() -> Iterator[_native.Library]:
    try:
        from opsmith import ops
    except ImportError:
        # This opsmith was built without them.
        return
    yield from _libraries_of(ops)
