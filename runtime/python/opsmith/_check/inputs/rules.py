"""Evaluates shape rules and `requires` conditions on numbers."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from opsmith._signature import Rule, Signature, float_from_bits

Name = tuple[str, int]
"""A size or an argument, as `("Size", 0)` or `("Attr", 2)`."""
Settings = Mapping[Name, Any]
"""The value of each name. A tensor argument has True, or None if it is absent."""

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": operator.truediv,
    "FloorDiv": operator.floordiv,
    "Mod": operator.mod,
    # An int's power could fill the memory before it was found too large.
    "Pow": lambda base, exponent: float(base) ** exponent,
    "Min": min,
    "Max": max,
    "BitAnd": lambda a, b: int(a) & int(b),
    "BitOr": lambda a, b: int(a) | int(b),
    "BitXor": lambda a, b: int(a) ^ int(b),
    "ShiftLeft": lambda a, count: int(a) << int(count) if 0 <= count < 64 else 0,
    "ShiftRight": lambda a, count: int(a) >> (int(count) if 0 <= count < 64 else 63),
    "Less": operator.lt,
    "LessEqual": operator.le,
    "Greater": operator.gt,
    "GreaterEqual": operator.ge,
    "Equal": operator.eq,
    "NotEqual": operator.ne,
}


def evaluate(rule: Rule, signature: Signature, settings: Settings) -> Any:
    """It raises `ArithmeticError` as Python would, and `TypeError` if it reads a None."""

    def value(operand: Rule) -> Any:
        return evaluate(operand, signature, settings)

    [(kind, parts)] = rule.items()
    match kind, parts:
        case "Size" | "Attr", position:
            return settings[kind, position]
        case "FloatBits", bits:
            return float_from_bits(bits)
        case "IsNone", position:
            return settings["Attr", position] is None
        case "IsChoice", [position, choice]:
            return settings["Attr", position] == signature.args[position].choices[choice]
        case "Neg", operand:
            return -value(operand)
        case "Not", operand:
            return not value(operand)
        case "If", [condition, then, otherwise]:
            return value(then if value(condition) else otherwise)
        case "Binary", ["And", left, right]:
            return value(left) and value(right)
        case "Binary", ["Or", left, right]:
            return value(left) or value(right)
        case "Binary" | "Compare", [name, left, right]:
            return _OPERATORS[name](value(left), value(right))
    return parts


def names_in(rule: Rule) -> list[Name]:
    names = []
    for kind, parts in _nodes(rule):
        if kind in ("Size", "Attr", "IsNone", "IsChoice"):
            position = parts[0] if kind == "IsChoice" else parts
            names.append(("Size" if kind == "Size" else "Attr", position))
    return names


def constants_in(rule: Rule) -> list[Any]:
    ints = [parts for kind, parts in _nodes(rule) if kind == "Int"]
    return ints + [float_from_bits(parts) for kind, parts in _nodes(rule) if kind == "FloatBits"]


def _nodes(rule: Rule) -> Iterator[tuple[str, Any]]:
    [(kind, parts)] = rule.items()
    yield kind, parts
    for part in parts if isinstance(parts, list) else [parts]:
        if isinstance(part, dict):
            yield from _nodes(part)
