"""Tells each framework's adapter of every library, once that framework has been imported."""

import importlib
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, ClassVar, NamedTuple

from opsmith._native import Op


class Export(NamedTuple):
    """A generated function, and the op that it calls."""

    function: Callable[..., Any]
    op: Op
    builtin: Callable[..., Any]
    """What the function calls, with all arguments by position."""


def announce(exports: Sequence[Export]) -> None:
    """Calls `register(exports)` of each adapter, now or when its framework arrives."""
    for framework in ("paddle", "torch", "jax"):
        adapter = f"opsmith._{framework}"
        # Two steps, since it may be the adapter's own import that brings in the framework.
        when_imported(adapter, partial(_register, adapter, exports))
        when_imported(framework, partial(_import_adapter, adapter))


def when_imported(name: str, callback: Callable[[], object]) -> None:
    """Runs `callback` now if that module is there, and else at the end of its import.

    Under `paddle.enable_compat`, `import torch` may give Paddle. Such a proxy does not count, and
    the callback's own imports give the real PyTorch.
    """
    hidden = getattr(sys.modules.get(_COMPAT), "TORCH_MODULES_CACHE", {})
    if _is_real(sys.modules.get(name)) or name in hidden:
        _run(name, callback)
        return
    _waiting.setdefault(name, []).append(callback)
    if _Watcher not in sys.meta_path:
        sys.meta_path.insert(0, _Watcher)


_COMPAT = "paddle.compat.proxy"
_waiting: dict[str, list[Callable[[], object]]] = {}


def _import_adapter(adapter: str) -> None:
    with suppress(ModuleNotFoundError):
        importlib.import_module(adapter)


def _register(adapter: str, exports: Sequence[Export]) -> None:
    # This waits for any other thread that is still importing it.
    module = importlib.import_module(adapter)
    if hasattr(module, "register"):
        module.register(exports)


def _is_real(module: ModuleType | None) -> bool:
    return module is not None and type(module).__module__ != _COMPAT


def _run(name: str, callback: Callable[[], object]) -> None:
    """A framework that opsmith cannot work with must still import, and so must the library."""
    try:
        with _real_torch(name):
            callback()
    except Exception as error:
        message = f"opsmith could not register its ops with {name}: {error!r}"
        warnings.warn(message, RuntimeWarning, stacklevel=1)


@contextmanager
def _real_torch(name: str) -> Iterator[None]:
    compat: Any = sys.modules.get(_COMPAT)
    finder: Any = getattr(compat, "TORCH_PROXY_FINDER", None)
    with ExitStack() as guards:
        if "torch" in name and finder in sys.meta_path:
            # Paddle takes PyTorch out of `sys.modules` as it comes back, even in mid-import.
            visible = {key: it for key, it in sys.modules.items() if key.split(".")[0] == "torch"}
            guards.callback(sys.modules.update, visible)
            # Paddle adds its finder again each time that it is enabled.
            for _ in range(sys.meta_path.count(finder)):
                guards.enter_context(compat.use_torch_proxy_guard(enable=False))
        yield


class _Watcher:
    """Finds no module of its own. It adds a step to the end of an import that is waited for."""

    _searching: ClassVar[set[str]] = set()

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        # Paddle's finder asks all finders again.
        if not _waiting.get(name) or name in cls._searching:
            return None
        # Paddle gives its proxy to any import that has a marked module on the stack, and a scope
        # that names opsmith marks this one.
        globals().pop(getattr(sys.modules.get(_COMPAT), "MAGIC_ENABLED_MODULE_ATTR", ""), None)
        finders = [it for it in sys.meta_path if hasattr(it, "find_spec")]
        cls._searching.add(name)
        try:
            spec = next(filter(None, (it.find_spec(name, path, target) for it in finders)), None)
        finally:
            cls._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            loader: Any = _Loader(spec)
            spec.loader = loader
        return spec


class _Loader:
    """Stands in for a module's own loader, until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        name = self._spec.name
        while _is_real(module) and _waiting.get(name):
            _run(name, _waiting[name].pop(0))
