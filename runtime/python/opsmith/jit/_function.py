"""`to_static` and `check_no_breakgraph`."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Sequence
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from opsmith.jit._dynamic import InputSpec, checked_specs
from opsmith.jit._lazy import LazyGraphs
from opsmith.jit._lazy.breaks import ARE_FORBIDDEN

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Specs = Sequence[Any] | InputSpec | None


class Wrapper:
    """Passes for the callable that it holds, also as a method."""

    __name__: str
    __qualname__: str
    __call__: Callable[..., Any]

    def __init__(self, function: Callable[..., Any]) -> None:
        functools.update_wrapper(self, function, updated=())
        # A callable object in a class is not bound to the instance.
        self._binds = (
            hasattr(type(unwrap(function)[0]), "__get__") and type(function) is not MethodType
        )
        self.function = function

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return MethodType(self, instance) if instance is not None and self._binds else self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "function":
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return getattr(self.function, name)

    def __setattr__(self, name: str, value: Any) -> None:
        """An attribute of a callable object stays its own, or the call would not see the change."""
        function = vars(self).get("function")
        is_theirs = name not in vars(self) and not name.startswith("__") and hasattr(function, name)
        if is_theirs:
            setattr(function, name, value)
        else:
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<{type(self).__name__.lstrip('_')} of {self.function!r}>"


class StaticFunction(Wrapper, Generic[Parameters, Result]):
    """What `to_static` gives."""

    def __init__(
        self, function: Callable[Parameters, Result], input_spec: Specs, full_graph: bool
    ) -> None:
        self.input_spec, self.full_graph = checked_specs(input_spec), full_graph
        self.engine: Any
        if full_graph:
            from opsmith.jit._full import FullGraph

            self.engine = FullGraph(unwrap(function)[0], self.input_spec)
        else:
            self.engine = LazyGraphs(function, self.input_spec)
        self._call = self.engine.call
        super().__init__(function)

    def __call__(self, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Result:
        return self._call(args, kwargs)  # type: ignore[no-any-return]

    @property
    def trace_count(self) -> int:
        """How many graphs have been built. The instances of a class share those of a method."""
        return self.engine.trace_count  # type: ignore[no-any-return]

    def __reduce__(self) -> Any:
        """Graphs are not pickled. As a decorator's result it goes by name, as a function does."""
        found: Any = sys.modules.get(self.__module__)
        for name in getattr(self, "__qualname__", "").split("."):
            found = getattr(found, name, None)
        if found is self:
            return self.__qualname__
        return StaticFunction, (self.function, self.input_spec, self.full_graph)


@overload
def to_static(
    function: Callable[Parameters, Result], input_spec: Specs = None, *, full_graph: bool = False
) -> StaticFunction[Parameters, Result]: ...
@overload
def to_static(
    *, input_spec: Specs = None, full_graph: bool = False
) -> Callable[[Callable[Parameters, Result]], StaticFunction[Parameters, Result]]: ...
def to_static(function: Any = None, input_spec: Specs = None, *, full_graph: bool = False) -> Any:
    """Runs array code as graphs. It returns what the plain call returns, or raises.

    By default the function's Python runs on every call, and its operations are recorded. They run
    when a value is needed, so anything that cannot be traced only breaks the graph. With
    `full_graph`, there is one graph, with branches and loops as nodes, and later calls skip the
    Python. `input_spec` has an `InputSpec` or None for each parameter, in order.

    It takes a function, a method or a callable object, and is a decorator with or without
    arguments. Given another framework's tensors, the plain function runs.
    """
    if not isinstance(full_graph, bool):
        raise TypeError(f"to_static: full_graph must be True or False, not {full_graph!r}")
    again = functools.partial(
        to_static, input_spec=checked_specs(input_spec), full_graph=full_graph
    )
    if function is None:
        return again
    if isinstance(function, staticmethod | classmethod):
        return type(function)(again(function.__func__))
    if isinstance(function, type):
        raise TypeError(
            f"to_static takes an instance of {function.__name__}, or one of its methods"
        )
    if not callable(function):
        raise TypeError(f"to_static takes a function, not {type(function).__name__}")
    inner = function.__func__ if type(function) is MethodType else function
    if isinstance(inner, StaticFunction):
        input_spec = inner.input_spec if input_spec is None else input_spec
        is_bound = inner is not function
        function = MethodType(inner.function, function.__self__) if is_bound else inner.function
    return StaticFunction(function, input_spec, full_graph)


class _Unbroken(Wrapper):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        with _NoBreaks():
            return self.function(*args, **kwargs)


class _NoBreaks:
    def __init__(self) -> None:
        self._tokens: list[Any] = []

    def __enter__(self) -> None:
        self._tokens.append(ARE_FORBIDDEN.set(True))

    def __exit__(self, *error: object) -> None:
        ARE_FORBIDDEN.reset(self._tokens.pop())

    def __call__(self, function: Callable[..., Any]) -> Any:
        return check_no_breakgraph(function)


def check_no_breakgraph(function: Any = None) -> Any:
    """Turns any graph break into a `BreakGraphError`, which names its line.

    As a decorator it may stand above or below `to_static`, or on code that calls such functions.
    With no argument it is also a context manager.
    """
    if function is None:
        return _NoBreaks()
    if isinstance(function, staticmethod | classmethod):
        return type(function)(check_no_breakgraph(function.__func__))
    if not callable(function):
        raise TypeError(f"check_no_breakgraph takes a function, not {type(function).__name__}")
    return _Unbroken(function)


def unwrap(function: Any) -> tuple[Any, StaticFunction[..., Any] | None]:
    """The plain callable, and the outermost `to_static` around it. A bound method stays bound."""
    if type(function) is MethodType and isinstance(function.__func__, Wrapper):
        plain, static = unwrap(function.__func__)
        return MethodType(plain, function.__self__), static
    if not isinstance(function, Wrapper):
        return function, None
    plain, static = unwrap(function.function)
    return plain, function if isinstance(function, StaticFunction) else static
