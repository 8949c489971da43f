"""The one table from NumPy's functions to the rules that record them. `_rules` fills it."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from opsmith.jit._errors import Untraceable

if TYPE_CHECKING:
    from opsmith.jit._recorder import Recorder

Rule = TypeVar("Rule", bound=Callable[..., Any])

RULES: dict[Any, Callable[..., Any]] = {}
"""By function, by a ufunc and its method, or by name. Each takes the recorder first."""

OPERATORS: dict[str, np.ufunc] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "matmul": np.matmul,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
COMPARISONS: dict[str, np.ufunc] = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}
UNARY_OPERATORS: dict[str, np.ufunc] = {
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}


def rule(*keys: Any) -> Callable[[Rule], Rule]:
    """A key such as `".sum"` is a method of arrays."""

    def register(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(keys, function))
        return function

    return register


def in_numpy(name: str) -> list[Any]:
    """The function, if this version has it. The table must load under NumPy 1 too."""
    return [getattr(np, name)] if hasattr(np, name) else []


def call(recorder: Recorder, key: Any, /, *args: Any, **kwargs: Any) -> Any:
    if (found := RULES.get(key)) is None:
        raise Untraceable(f"{_describe(key)} cannot be traced")
    if (problem := _misfit(found, len(args), tuple(kwargs))) is not None:
        raise Untraceable(f"{_describe(key)} cannot be traced with these arguments: {problem}")
    return found(recorder, *args, **kwargs)


def call_ufunc(
    recorder: Recorder, ufunc: Any, method: str, inputs: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    return call(recorder, ufunc if method == "__call__" else (ufunc, method), *inputs, **kwargs)


def call_operator(recorder: Recorder, name: str, *operands: Any) -> Any:
    return RULES["operator"](recorder, name, *operands)


@cache
def _misfit(found: Callable[..., Any], count: int, names: tuple[str, ...]) -> str | None:
    try:
        inspect.signature(found).bind(None, *[None] * count, **dict.fromkeys(names))
    except TypeError as error:
        return str(error)
    return None


def _describe(key: Any) -> str:
    if isinstance(key, str):
        return f"the method {key}()"
    if isinstance(key, tuple):
        return f"{_describe(key[0])}.{key[1]}"
    module = getattr(key, "__module__", None)
    return f"{module}.{key.__name__}" if module else str(key.__name__)
