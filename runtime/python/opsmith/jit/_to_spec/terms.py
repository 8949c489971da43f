"""Expressions of the op language, with no more brackets than they need."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

CONDITIONAL, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(10)


class Term(NamedTuple):
    text: str
    type: type
    """`bool`, `int` or `float`."""
    level: int = ATOM
    varies: bool = False
    """Whether it reads the index of the core axis."""

    def at(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def literal(number: Any) -> Term:
    is_negative = type(number) is not bool and math.copysign(1, number) < 0
    return Term(repr(number), type(number), SIGN if is_negative else ATOM)


def call(function: str, gives: type, *operands: Term) -> Term:
    text = f"{function}({', '.join(it.text for it in operands)})"
    return Term(text, gives, ATOM, any(it.varies for it in operands))


def infix(sign: str, level: int, gives: type, a: Term, b: Term) -> Term:
    left, right = {COMPARISON: (SUM, SUM), POWER: (ATOM, SIGN)}.get(level, (level, level + 1))
    return Term(f"{a.at(left)} {sign} {b.at(right)}", gives, level, a.varies or b.varies)


def choice(condition: Term, a: Term, b: Term) -> Term:
    text = f"{a.at(OR)} if {convert(condition, bool).at(OR)} else {b.text}"
    return Term(text, _widest(a, b), CONDITIONAL, condition.varies or a.varies or b.varies)


def convert(term: Term, wanted: type) -> Term:
    if term.type is wanted:
        return term
    if wanted is bool:
        return infix("!=", COMPARISON, bool, term, literal(0))
    if term.text.lstrip("-").isdigit():
        return literal(wanted(term.text))
    return call(wanted.__name__, wanted, term)


def wrapped(term: Term, least: int, count: int) -> Term:
    """NumPy wraps an integer that does not fit its dtype, and the op language saturates it."""
    shifted = infix("+", SUM, int, term, literal(-least)) if least else term
    inside = infix("%", PRODUCT, int, shifted, literal(count))
    return infix("-", SUM, int, inside, literal(-least)) if least else inside


def _widest(*terms: Term) -> type:
    return max((it.type for it in terms), key=(bool, int, float).index)


def _numeric(term: Term) -> Term:
    return convert(term, int) if term.type is bool else term


def _function(name: str, gives: type | None = None) -> Callable[..., Term]:
    def build(*operands: Term) -> Term:
        numbers = [_numeric(it) for it in operands]
        return call(name, gives or _widest(*numbers), *numbers)

    return build


def _operator(sign: str, level: int, gives: type | None = None) -> Callable[[Term, Term], Term]:
    def build(a: Term, b: Term) -> Term:
        if level in (AND, OR):
            return infix(sign, level, bool, convert(a, bool), convert(b, bool))
        a, b = _numeric(a), _numeric(b)
        return infix(sign, level, gives or _widest(a, b), a, b)

    return build


def _zero_for_zero(divide: Callable[[Term, Term], Term]) -> Callable[[Term, Term], Term]:
    def build(a: Term, b: Term) -> Term:
        is_safe = b.text.isdigit() and b.text != "0"
        return divide(a, b) if is_safe else choice(b, divide(a, b), literal(0))

    return build


def _negative(x: Term) -> Term:
    return Term(f"-{_numeric(x).at(POWER)}", _numeric(x).type, SIGN, x.varies)


def _not(x: Term) -> Term:
    return Term(f"not {convert(x, bool).at(NOT)}", bool, NOT, x.varies)


def _trunc(x: Term) -> Term:
    is_negative = infix("<", COMPARISON, bool, x, literal(0))
    return choice(is_negative, call("ceil", float, x), call("floor", float, x))


def _isfinite(x: Term) -> Term:
    return infix("<", COMPARISON, bool, call("abs", float, x), literal(math.inf))


_OF_FLOATS = "sqrt exp expm1 log log2 log1p sin cos tan tanh floor ceil logaddexp"

# Each has the names of a prim, and of Python's operator on numbers.
_BY_NAMES: dict[str, Callable[..., Term]] = {
    **{name: _function(name, float) for name in _OF_FLOATS.split()},
    "arctan": _function("atan", float),
    "arctan2": _function("atan2", float),
    "rint": _function("round", float),
    "trunc": _trunc,
    "absolute int_absolute abs": _function("abs"),
    "sign int_sign": _function("sign"),
    "minimum int_minimum min": _function("min"),
    "maximum int_maximum max": _function("max"),
    "isnan": _function("isnan", bool),
    "isinf": _function("isinf", bool),
    "isfinite": _isfinite,
    "negative int_negative neg": _negative,
    "add int_add": _operator("+", SUM),
    "subtract int_subtract sub": _operator("-", SUM),
    "multiply int_multiply mul": _operator("*", PRODUCT),
    "divide truediv": _operator("/", PRODUCT, float),
    "floor_divide floordiv": _operator("//", PRODUCT),
    "remainder mod": _operator("%", PRODUCT),
    "int_floor_divide": _zero_for_zero(_operator("//", PRODUCT)),
    "int_remainder": _zero_for_zero(_operator("%", PRODUCT)),
    "power int_power pow": _operator("**", POWER),
    "less int_less lt": _operator("<", COMPARISON, bool),
    "less_equal int_less_equal le": _operator("<=", COMPARISON, bool),
    "gt": _operator(">", COMPARISON, bool),
    "ge": _operator(">=", COMPARISON, bool),
    "equal int_equal eq": _operator("==", COMPARISON, bool),
    "not_equal int_not_equal ne logical_xor": _operator("!=", COMPARISON, bool),
    "logical_and": _operator("and", AND),
    "logical_or": _operator("or", OR),
    "logical_not not": _not,
    "where int_where if": choice,
    "bool": lambda x: convert(x, bool),
    "int": lambda x: convert(x, int),
    "float": lambda x: convert(x, float),
}
FUNCTIONS = {name: build for names, build in _BY_NAMES.items() for name in names.split()}
