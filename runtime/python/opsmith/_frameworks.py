"""Tells each framework's adapter of every library, once that framework has been imported."""

import importlib
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

from opsmith._native import Op


class Export(NamedTuple):
    """A generated function, and the op that it calls."""

    function: Callable[..., Any]
    op: Op


def announce(exports: Sequence[Export]) -> None:
    """Calls `register(exports)` of each adapter, now or when its framework arrives."""
    for framework in _waiting:
        if framework in sys.modules:
            _register(framework, exports)
        else:
            _waiting[framework].append(exports)
            if _Watcher not in sys.meta_path:
                sys.meta_path.insert(0, _Watcher)


# JAX needs nothing until an op meets one of its arrays.
_waiting: dict[str, list[Sequence[Export]]] = {"torch": [], "paddle": []}


def _register(framework: str, exports: Sequence[Export]) -> None:
    try:
        adapter = importlib.import_module(f"opsmith._{framework}")
    except ModuleNotFoundError:
        return
    if hasattr(adapter, "register"):
        adapter.register(exports)


class _Watcher:
    """Finds no module of its own. It adds a step to the end of a framework's import."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _waiting.get(name):
            return None
        finders = (it for it in sys.meta_path if it is not cls and hasattr(it, "find_spec"))
        spec = next(filter(None, (it.find_spec(name, path, target) for it in finders)), None)
        if spec is None or spec.loader is None:
            return spec
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_register(module: ModuleType) -> None:
            execute(module)
            while module.__name__ == name and _waiting[name]:
                _register(name, _waiting[name].pop(0))

        loader.exec_module = execute_and_register
        return spec
