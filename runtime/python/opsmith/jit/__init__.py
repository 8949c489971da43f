"""The tracer: one function, run at once or as a static graph."""

import importlib
from typing import TYPE_CHECKING, Any

from opsmith import _native
from opsmith.jit import _ops, marker
from opsmith.jit._dynamic import InputSpec
from opsmith.jit._errors import BreakGraphError, TraceError
from opsmith.jit._function import StaticFunction, check_no_breakgraph, to_static
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Tensor
from opsmith.jit.marker import not_to_static

if TYPE_CHECKING:
    from opsmith.jit._explain import explain
    from opsmith.jit._saving import load, save
    from opsmith.jit._to_spec import to_spec

__all__ = [
    "BreakGraphError",
    "InputSpec",
    "StaticFunction",
    "TraceError",
    "check_no_breakgraph",
    "explain",
    "load",
    "marker",
    "not_to_static",
    "save",
    "to_spec",
    "to_static",
]

_IMPORTED_ON_USE = {
    "explain": "_explain",
    "load": "_saving",
    "save": "_saving",
    "to_spec": "_to_spec",
}

_native.trace_ops([_native.LazyArray, _native.LazyScalar, Tensor, Size], _ops.record)


def __getattr__(name: str) -> Any:
    if name not in _IMPORTED_ON_USE:
        raise AttributeError(f"module 'opsmith.jit' has no attribute {name!r}")
    return getattr(importlib.import_module(f"opsmith.jit.{_IMPORTED_ON_USE[name]}"), name)


def __dir__() -> list[str]:
    return __all__
