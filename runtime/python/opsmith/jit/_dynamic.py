"""A function's arguments: their declared types, their dynamic axes, and their framework."""

import dataclasses
import functools
import inspect
import operator
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from opsmith.jit._containers import flatten

_MOST_KEYS = 4096
_ARRAY_PROTOCOLS = (
    "__array_function__",
    "__array_ufunc__",
    "__cuda_array_interface__",
    "__dlpack__",
    "__jax_array__",
    "__torch_function__",
)


class InputSpec:
    """The shape and dtype of an argument. A length of None or -1 may be any."""

    def __init__(
        self, shape: Sequence[int | None], dtype: Any = "float32", name: str | None = None
    ) -> None:
        lengths = [-1 if length is None else operator.index(length) for length in shape]
        if any(length < -1 for length in lengths):
            raise ValueError(f"InputSpec: the shape {list(shape)} has a negative length")
        self.shape = tuple(None if length == -1 else length for length in lengths)
        self.dtype = np.dtype(dtype)
        self.name = name

    @property
    def dynamic(self) -> set[int]:
        return {axis for axis, length in enumerate(self.shape) if length is None}

    def check(self, array: Any, name: str) -> None:
        if self.accepts(array):
            return
        start = f"{self.name or name} must match {self!r}, but"
        if not isinstance(array, np.ndarray | np.generic):
            raise TypeError(f"{start} is a {type(array).__name__}")
        if array.dtype != self.dtype:
            raise TypeError(f"{start} is {array.dtype}")
        raise ValueError(f"{start} has shape {array.shape}")

    def accepts(self, array: Any) -> bool:
        if not isinstance(array, np.ndarray | np.generic) or array.dtype != self.dtype:
            return False
        if array.ndim != len(self.shape):
            return False
        for wanted, length in zip(self.shape, array.shape, strict=True):
            if wanted is not None and wanted != length:
                return False
        return True

    def __repr__(self) -> str:
        return f"InputSpec({list(self.shape)}, {self.dtype.name!r})"


class Axes:
    """Makes an axis dynamic once it has had two lengths."""

    def __init__(self) -> None:
        self._seen: dict[Hashable, tuple[int | None, ...]] = {}

    def dynamic(self, key: Hashable, shape: tuple[int, ...]) -> set[int]:
        if len(self._seen) > _MOST_KEYS:
            self._seen.clear()
        before = self._seen.get((key, len(shape)), shape)
        merged = tuple(n if m == n else None for m, n in zip(before, shape, strict=True))
        self._seen[key, len(shape)] = merged
        return {axis for axis, length in enumerate(merged) if length is None}


class SpecChecker:
    """Checks a call's arguments, as `match_specs` does. It is quick if they come by position."""

    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any]) -> None:
        self._function, self._input_spec = function, input_spec
        self._pairs = [
            it for it in enumerate(input_spec, takes_self(function)) if it[1] is not None
        ]

    def __call__(self, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        for position, spec in self._pairs:
            if (
                position >= len(args)
                or type(spec) is not InputSpec
                or not spec.accepts(args[position])
            ):
                match_specs(self._function, self._input_spec, args, kwargs)
                return


def checked_specs(input_spec: Any) -> list[Any] | None:
    """What a user gave as `input_spec`, as a list."""
    if input_spec is None:
        return None
    specs = [input_spec] if isinstance(input_spec, InputSpec) else input_spec
    if not isinstance(specs, list | tuple):
        raise TypeError(f"input_spec must be a list, not {type(specs).__name__}")
    for leaf in flatten(specs)[0]:
        if leaf is not None and not isinstance(leaf, InputSpec):
            raise TypeError(f"input_spec must hold InputSpec or None, not {leaf!r}")
    return list(specs)


def takes_self(function: Callable[..., Any]) -> bool:
    try:
        return next(iter(inspect.signature(function).parameters), None) in ("self", "cls")
    except (TypeError, ValueError):
        return False


def is_foreign(value: Any) -> bool:
    """Whether it is like an array, but is not a plain NumPy array or scalar."""
    cls: Any = type(value)
    return _is_foreign_class(cls)


@functools.lru_cache(maxsize=1024)
def _is_foreign_class(cls: type) -> bool:
    if cls is np.ndarray or issubclass(cls, np.generic):
        return False
    is_paddles = str(cls.__module__).startswith("paddle.") and cls.__name__ in ("Value", "Variable")
    return is_paddles or any(getattr(cls, name, None) is not None for name in _ARRAY_PROTOCOLS)


def match_specs(
    function: Callable[..., Any],
    input_spec: Sequence[Any] | None,
    args: Sequence[Any],
    kwargs: dict[str, Any],
) -> dict[int, InputSpec]:
    """Checks each array against its spec, and gives the specs by the arrays' ids.

    Specs stand for the parameters in order, after any `self` or `cls`. They may be nested as the
    argument is, and None skips a parameter.
    """
    if not input_spec:
        return {}
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    values: list[tuple[str, Any]] = []
    for name, value in bound.arguments.items():
        kind = bound.signature.parameters[name].kind
        if kind is inspect.Parameter.VAR_POSITIONAL:
            values += ((f"{name}[{position}]", it) for position, it in enumerate(value))
        elif kind is inspect.Parameter.VAR_KEYWORD:
            values += value.items()
        elif values or name not in ("self", "cls"):
            values.append((name, value))
    if len(input_spec) > len(values):
        raise TypeError(f"input_spec has {len(input_spec)} items, for {len(values)} arguments")
    pairs = zip(input_spec, values, strict=False)
    return dict(it for spec, (name, value) in pairs for it in _match(spec, value, name))


def _match(spec: Any, value: Any, name: str) -> Iterator[tuple[int, InputSpec]]:
    if isinstance(spec, InputSpec):
        spec.check(value, name)
        yield id(value), spec
    elif isinstance(spec, dict) and isinstance(value, dict) and spec.keys() <= value.keys():
        for key, inner in spec.items():
            yield from _match(inner, value[key], f"{name}[{key!r}]")
    elif isinstance(spec, list | tuple) and isinstance(value, list | tuple):
        if len(spec) != len(value):
            raise ValueError(f"{name} has {len(value)} items, but its input_spec has {len(spec)}")
        for position, pair in enumerate(zip(spec, value, strict=True)):
            yield from _match(*pair, f"{name}[{position}]")
    elif dataclasses.is_dataclass(spec) and type(spec) is type(value):
        for field in dataclasses.fields(spec):
            inner, item = getattr(spec, field.name), getattr(value, field.name)
            yield from _match(inner, item, f"{name}.{field.name}")
    elif isinstance(spec, dict | list | tuple):
        raise TypeError(f"{name} is not nested as its input_spec is")
