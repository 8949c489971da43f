"""The shapes and dtypes of an op's results, for a tracer that has no data.

Known sizes are bound by the runtime, which raises what a real call would. Symbolic ones go through
the shape rules here. What cannot be checked on symbols is checked when the kernel runs.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from opsmith._native import Op, Shaped
from opsmith._signature import Rule, Signature, signature

Inherited = tuple[bool, Sequence[bool]]


@dataclass(frozen=True)
class Abstract:
    """A tensor without its values."""

    shape: tuple[Any, ...]
    dtype: str


class Sizes:
    """What a framework knows of its symbolic sizes. They have `+ - * // %`, and are not `int`s."""

    def is_symbol(self, value: Any) -> bool:
        """Tells a symbolic size or attribute from any other value."""
        return False

    def hint(self, symbol: Any) -> Any:
        """Its value in the call that is being traced, or None. It serves only to find errors."""
        return None

    def settle(self, symbol: Any) -> Any:
        """Its value, on which the trace then depends, or None if a trace cannot."""
        return None

    def broadcast(self, a: Any, b: Any) -> Any:
        """Neither is the number 1."""
        return b if self.is_symbol(a) else a

    def expect_equal(self, length: Any, expected: Any) -> None:
        """Says that the call fails unless they are equal. At least one is a symbol."""

    def minimum(self, a: Any, b: Any) -> Any:
        return min(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return max(a, b)


def infer(
    op: Op,
    args: Sequence[Any],
    inherited: Inherited | None = None,
    weak: int = 0,
    sizes: Sizes | None = None,
) -> tuple[list[Abstract | None], bool]:
    """What `op.run` would give, for tensors that are `Abstract`. A found size is at its bound."""
    sizes = sizes or Sizes()
    args = settled(op, args, sizes)
    parts = (part for arg in args for part in (arg.shape if isinstance(arg, Abstract) else [arg]))
    hints = [sizes.hint(part) for part in parts if sizes.is_symbol(part)]
    known = [_with_hints(arg, sizes) for arg in args]
    if all(hint is not None for hint in hints):
        results, in_float64 = op.infer(known, inherited, weak)
        if not hints:
            return [it and Abstract(tuple(it[0]), it[1]) for it in results], in_float64

    dtypes, in_float64 = op.infer_dtypes(known, inherited, weak)
    shapes = _Shapes(signature(op), args, sizes)
    found = [
        None if dtype is None else Abstract(shapes.of_return(position), dtype)
        for position, dtype in enumerate(dtypes)
    ]
    if op.in_place:
        _check_destinations(op, args, found, sizes)
    return found, in_float64


def settled(op: Op, args: Sequence[Any], sizes: Sizes) -> list[Any]:
    """The arguments, with a number for each symbol that decides whether a result is None."""
    own, values = signature(op), list(args)
    for at in own.deciding:
        if sizes.is_symbol(values[at]):
            values[at] = sizes.settle(values[at])
            if values[at] is None:
                raise TypeError(
                    f"{op.name}: {own.args[at].name} must be a Python {own.args[at].kind}, and "
                    "not symbolic, since it decides whether a result is None"
                )
    return values


def shape_of(value: Any) -> tuple[Any, ...]:
    """Of an `Abstract`, or of the number or nested lists that stand for a tensor."""
    if isinstance(value, Abstract):
        return value.shape
    if isinstance(value, list | tuple):
        return (len(value), *(shape_of(value[0]) if value else ()))
    return ()


def _with_hints(value: Any, sizes: Sizes) -> Any:
    if isinstance(value, Abstract):
        return Shaped([_with_hints(length, sizes) for length in value.shape], value.dtype)
    if not sizes.is_symbol(value):
        return value
    hint = sizes.hint(value)
    return 1 if hint is None else hint


def _check_destinations(
    op: Op, args: Sequence[Any], results: list[Abstract | None], sizes: Sizes
) -> None:
    own = signature(op)
    for position, at in own.inplace:
        arg, result, name = args[at], results[position], own.returns[position].name
        if result is None:
            continue
        start = f"{op.function_name}: cannot write into {own.args[at].name}: it"
        if not isinstance(arg, Abstract):
            raise TypeError(f"{start} is a number or a list, and not a tensor")
        if arg.dtype != result.dtype:
            raise TypeError(f"{start} is {arg.dtype}, and {name} is {result.dtype}")
        lengths = zip(arg.shape, result.shape, strict=True)
        if len(arg.shape) != len(result.shape) or any(_differ(*it, sizes) for it in lengths):
            raise ValueError(f"{start} has shape {arg.shape}, and {name} has shape {result.shape}")


def _differ(length: Any, expected: Any, sizes: Sizes) -> bool:
    if sizes.is_symbol(length) or sizes.is_symbol(expected):
        sizes.expect_equal(length, expected)
        return False
    return bool(length != expected)


class _Unsolved(Exception):
    """A rule reads a size that is not known yet, or an attribute that is None."""


class _Shapes:
    """The batch and the size names of one call."""

    def __init__(self, own: Signature, args: Sequence[Any], sizes: Sizes) -> None:
        self._own, self._args, self._sizes = own, args, sizes
        self._batch: list[Any] = []
        self._cores: dict[int, list[tuple[Any, Rule]]] = {}
        self._solved: dict[int, Any] = {}
        for position, (arg, value) in enumerate(zip(own.args, args, strict=True)):
            if arg.tensor is None or value is None:
                continue
            shape, axes = shape_of(value), arg.tensor.axes
            batch_rank = len(shape) - len(axes)
            if batch_rank < 0 or (batch_rank > 0 and not arg.tensor.batched):
                least = "at least " if arg.tensor.batched else ""
                wanted = f"{least}{len(axes)} {'axis' if len(axes) == 1 else 'axes'}"
                raise self._error(f"{arg.name} has shape {shape}, but must have {wanted}")
            self._broadcast(arg.name, shape[:batch_rank])
            self._cores[position] = list(zip(shape[batch_rank:], axes, strict=True))
        while self._solve():
            pass
        self._check_axes()

    def of_return(self, position: int) -> tuple[Any, ...]:
        result = self._own.returns[position]
        if result.like is not None:
            return shape_of(self._args[result.like])
        core = [self._length(rule) for rule in result.tensor.axes]
        if any(not self._sizes.is_symbol(length) and length < 0 for length in core):
            raise self._error(f"{result.name} has the axes {tuple(core)}, and one is negative")
        return (*(self._batch if result.tensor.batched else ()), *core)

    def _broadcast(self, name: str, own: tuple[Any, ...]) -> None:
        batch, is_symbol = self._batch, self._sizes.is_symbol
        batch[:0] = [1] * (len(own) - len(batch))
        for axis, length in enumerate(own, len(batch) - len(own)):
            if not is_symbol(batch[axis]) and batch[axis] == 1:
                batch[axis] = length
            elif not is_symbol(length) and length == 1:
                continue
            elif is_symbol(length) or is_symbol(batch[axis]):
                batch[axis] = self._sizes.broadcast(batch[axis], length)
            elif length != batch[axis]:
                raise self._error(f"the batch axes of {name}, {own}, do not broadcast")

    def _solve(self) -> bool:
        """Finds one more size, if it can. A number is better than a symbol."""
        found = []
        for step in self._own.solve:
            if step.size in self._solved or step.arg not in self._cores:
                continue
            try:
                scale, offset = self._evaluate(step.scale), self._evaluate(step.offset)
            except _Unsolved:
                continue
            if self._sizes.is_symbol(scale) or scale != 0:
                length = self._cores[step.arg][step.axis][0]
                is_bare = step.scale == {"Int": 1} and step.offset == {"Int": 0}
                found.append((step.size, length if is_bare else (length - offset) // scale))
        if found:
            size, value = min(found, key=lambda pair: self._sizes.is_symbol(pair[1]))
            self._solved[size] = value
        return bool(found)

    def _check_axes(self) -> None:
        for position, core in self._cores.items():
            first = len(shape_of(self._args[position])) - len(core)
            for axis, (length, rule) in enumerate(core, first):
                if _differ(length, expected := self._length(rule), self._sizes):
                    name = self._own.args[position].name
                    raise self._error(
                        f"{name} has {length} elements on axis {axis}, but must have {expected}"
                    )

    def _length(self, rule: Rule) -> Any:
        try:
            return self._evaluate(rule)
        except _Unsolved:
            raise self._error("its sizes cannot be found from these arguments") from None

    def _evaluate(self, rule: Rule) -> Any:
        match rule:
            case {"Int": value}:
                return value
            case {"Size": size} if size in self._solved:
                return self._solved[size]
            case {"Attr": position} if (value := self._args[position]) is not None:
                return value if self._sizes.is_symbol(value) else operator.index(value)
            case {"Neg": operand}:
                return -self._evaluate(operand)
            case {"Binary": [name, *operands]}:
                try:
                    return reduce(self._operation(name), map(self._evaluate, operands))
                except ZeroDivisionError:
                    raise self._error("the length of an axis divides by zero") from None
        raise _Unsolved

    def _operation(self, name: str) -> Callable[[Any, Any], Any]:
        extremes = {"Min": self._sizes.minimum, "Max": self._sizes.maximum}
        return extremes.get(name) or getattr(operator, name.lower())

    def _error(self, message: str) -> ValueError:
        return ValueError(f"{self._own.name}: {message}")
