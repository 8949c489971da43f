"""Symbolic integers. Each is a polynomial in normal form, so equal ones need no guard."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit import _table
from opsmith.jit._errors import Untraceable

if TYPE_CHECKING:
    from opsmith.jit._ir import Value
    from opsmith.jit._recorder import Recorder

Terms = tuple[tuple[tuple[int, ...], int], ...]
"""Each term is the positions of the atoms that it multiplies, and a coefficient."""

SIGNS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}
_OPPOSITES = {"lt": "ge", "le": "gt", "gt": "le", "ge": "lt", "eq": "ne", "ne": "eq"}
FUNCTIONS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "mul": operator.mul,
    "floordiv": operator.floordiv,
    "mod": operator.mod,
    "min": min,
    "max": max,
}
FORMATS = {
    "add": "({} + {})",
    "mul": "({}) * ({})",
    "floordiv": "(({}) // ({}))",
    "mod": "(({}) % ({}))",
    "min": "min({}, {})",
    "max": "max({}, {})",
}
_LONGEST_TEXT = 60
_MOST_TERMS = 24
"""A longer polynomial becomes one atom, so that a step of arithmetic takes bounded time."""


@dataclass(eq=False, slots=True)
class Atom:
    """The length of an axis, an integer input, or a function of two sizes."""

    text: str
    hint: int | None
    is_non_negative: bool
    value: Value | None = None
    axis: int | None = None
    function: str | None = None
    operands: tuple[Any, ...] = ()
    least: int = 0
    """A lower bound, if it is not negative."""


@dataclass(eq=False, repr=False, slots=True)
class Guard:
    """A comparison that held in the traced call, and that the graph relies on."""

    left: Any
    comparison: str
    right: Any

    def __str__(self) -> str:
        return f"{text(self.left)} {SIGNS[self.comparison]} {text(self.right)}"


class Size:
    """An integer that may differ between calls of one graph."""

    __slots__ = ("hint", "recorder", "terms")

    def __init__(self, recorder: Recorder, terms: Terms) -> None:
        self.recorder, self.terms = recorder, terms
        self.hint: int | None = 0
        for atoms, product in terms:
            for position in atoms:
                if (factor := recorder.atoms[position].hint) is None:
                    self.hint = None
                    return
                product *= factor
            self.hint += product

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return int

    @property
    def text(self) -> str:
        return self.format(lambda position: self.recorder.atoms[position].text)

    def format(self, name_of: Callable[[int], str]) -> str:
        parts = []
        for atoms, coefficient in reversed(self.terms):
            factors = [str(abs(coefficient))] if abs(coefficient) != 1 or not atoms else []
            parts += ["-" if coefficient < 0 else "+", " * ".join([*factors, *map(name_of, atoms)])]
        return " ".join(parts).removeprefix("+ ")

    def __index__(self) -> int:
        if self.hint is None:
            raise Untraceable("this needs the value of a size that is known only at run time")
        _guard(self, "eq", self.hint)
        return self.hint

    __int__ = __trunc__ = __floor__ = __ceil__ = __index__

    def __float__(self) -> float:
        return float(int(self))

    def __bool__(self) -> bool:
        return bool(operator.ne(self, 0))

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return self.text if self.hint is None else repr(int(self))

    def __format__(self, spec: str) -> str:
        return self.text if self.hint is None else format(int(self), spec)

    def __round__(self, digits: int | None = None) -> Any:
        return self if digits is None else round(int(self), digits)

    def __neg__(self) -> Any:
        return _multiply(self, -1)

    def __pos__(self) -> Size:
        return self

    def __abs__(self) -> Any:
        return maximum(self, -self)

    def __invert__(self) -> Any:
        return -self - 1

    def __deepcopy__(self, memo: Any) -> Size:
        return self

    def __array__(self, dtype: Any = None, copy: Any = None) -> Any:
        return np.array(int(self), dtype)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        return _table.call_ufunc(self.recorder, ufunc, method, inputs, kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(int, name):
            raise AttributeError(f"'int' object has no attribute {name!r}")
        return getattr(int(self), name)


def new_size(recorder: Recorder, atom: Atom) -> Size:
    recorder.atoms.append(atom)
    return Size(recorder, (((len(recorder.atoms) - 1,), 1),))


def is_integer(value: Any) -> bool:
    return type(value) is int or type(value) is Size


def hint(size: Any) -> Any:
    return size.hint if type(size) is Size else size


def text(size: Any) -> str:
    return size.text if type(size) is Size else str(size)


def same(a: Any, b: Any) -> bool:
    """Whether they are equal in every call."""
    if type(a) is int and type(b) is int:
        return a == b
    return a is b or (a is not None and b is not None and _terms(a) == _terms(b))


def same_shape(a: tuple[Any, ...], b: tuple[Any, ...]) -> bool:
    return len(a) == len(b) and all(map(same, a, b))


def prove(a: Any, comparison: str, b: Any) -> bool | None:
    """The outcome of a comparison, if it is the same in every call."""
    difference = a - b if a is not b else 0
    if type(difference) is not Size:
        return bool(getattr(operator, comparison)(difference, 0))
    for sign in (1, -1):
        if (least := _least(_multiply(difference, sign))) is not None and least >= 0:
            nearest, far = (
                getattr(operator, comparison)(sign * it, 0) for it in (least, least + 1)
            )
            return bool(far) if nearest == far else None
    return None


def holds_now(a: Any, comparison: str, b: Any) -> bool | None:
    """The outcome in the call that is being traced. None if it depends on data."""
    if hint(a) is None or hint(b) is None:
        return None
    return bool(getattr(operator, comparison)(hint(a), hint(b)))


def decide(a: Any, comparison: str, b: Any) -> bool | None:
    """The outcome of a comparison, under a guard if need be. None if it depends on data."""
    if (outcome := prove(a, comparison, b)) is not None:
        return outcome
    if (outcome := holds_now(a, comparison, b)) is not None:
        _guard(a, comparison if outcome else _OPPOSITES[comparison], b)
    return outcome


def minimum(a: Any, b: Any) -> Any:
    return a if prove(a, "le", b) else b if prove(b, "le", a) else _apply("min", a, b)


def maximum(a: Any, b: Any) -> Any:
    return a if prove(a, "ge", b) else b if prove(b, "ge", a) else _apply("max", a, b)


def product(sizes: Iterable[Any]) -> Any:
    total = 1
    for size in sizes:
        total = total * size
    return total


def exact_quotient(a: Any, b: Any) -> Any:
    """`a / b` if `b` is one term that divides each of `a`'s, and else None."""
    if len(divisor := _terms(b)) != 1:
        return None
    quotient = {}
    for atoms, coefficient in _terms(a):
        rest = list(atoms)
        for atom in divisor[0][0]:
            if atom not in rest:
                return None
            rest.remove(atom)
        if coefficient % divisor[0][1]:
            return None
        quotient[tuple(rest)] = coefficient // divisor[0][1]
    return _build(a, b, quotient)


def atoms_in(sizes: Iterable[Any], skip: Callable[[int], bool] = lambda _: False) -> list[int]:
    """The positions of all atoms that these depend on. Operands come before their users."""
    found: set[int] = set()
    pending = [size for size in sizes if type(size) is Size]
    while pending:
        size = pending.pop()
        for position in (it for atoms, _ in size.terms for it in atoms):
            if position not in found and not skip(position):
                found.add(position)
                pending += (it for it in size.recorder.atoms[position].operands if type(it) is Size)
    return sorted(found)


def _terms(size: Any) -> Terms:
    return size.terms if type(size) is Size else (((), size),) if size else ()


def _recorder_of(a: Any, b: Any) -> Recorder:
    recorder: Recorder = (a if type(a) is Size else b).recorder
    return recorder


def _build(a: Any, b: Any, coefficients: dict[tuple[int, ...], int]) -> Any:
    terms = tuple(sorted(term for term in coefficients.items() if term[1]))
    if not terms or not terms[-1][0]:
        return terms[0][1] if terms else 0
    return Size(_recorder_of(a, b), terms)


def _add(a: Any, b: Any) -> Any:
    total = dict(_terms(a))
    for atoms, coefficient in _terms(b):
        total[atoms] = total.get(atoms, 0) + coefficient
    return _build(a, b, total) if len(total) <= _MOST_TERMS else _apply("add", a, b)


def _multiply(a: Any, b: Any) -> Any:
    total: dict[tuple[int, ...], int] = {}
    for left, left_coefficient in _terms(a):
        for right, right_coefficient in _terms(b):
            atoms = tuple(sorted(left + right))
            total[atoms] = total.get(atoms, 0) + left_coefficient * right_coefficient
    return _build(a, b, total) if len(total) <= _MOST_TERMS else _apply("mul", a, b)


def _divide(function: str, a: Any, b: Any) -> Any:
    if is_zero := decide(b, "eq", 0):
        raise ZeroDivisionError("integer division or modulo by zero")
    if is_zero is not None and (quotient := exact_quotient(a, b)) is not None:
        return quotient if function == "floordiv" else 0
    return _apply(function, a, b)


def _apply(function: str, a: Any, b: Any) -> Size:
    recorder, key = _recorder_of(a, b), (function, _terms(a), _terms(b))
    if key not in recorder.applied:
        value = (
            None if hint(a) is None or hint(b) is None else FUNCTIONS[function](hint(a), hint(b))
        )
        leasts = [_least(it) if type(it) is Size else it for it in (a, b)]
        signs = [it is not None and it >= 0 for it in leasts]
        is_non_negative = {"max": any(signs), "mod": signs[1]}.get(function, all(signs))
        name = FORMATS[function].format(text(a), text(b))
        name = name if len(name) <= _LONGEST_TEXT else f"s{len(recorder.atoms)}"
        atom = Atom(name, value, is_non_negative, function=function, operands=(a, b))
        if function == "max":
            atom.least = max(0, *(it if type(it) is int else 0 for it in (a, b)))
        recorder.applied[key] = new_size(recorder, atom)
    return recorder.applied[key]


def _least(size: Size) -> int | None:
    """A lower bound, if there is a plain one."""
    atoms, total = size.recorder.atoms, 0
    for factors, coefficient in size.terms:
        if factors and (coefficient < 0 or not all(atoms[it].is_non_negative for it in factors)):
            return None
        total += coefficient * product(atoms[it].least for it in factors)
    return total


def _guard(a: Any, comparison: str, b: Any) -> None:
    key = (_terms(a), comparison, _terms(b))
    _recorder_of(a, b).guards_by_key.setdefault(key, Guard(a, comparison, b))


def _power(a: Any, b: Any) -> Any:
    return product([a] * b) if type(b) is int and 0 <= b <= 8 else None


def _on_values(name: str) -> Callable[[Any, Any], Any]:
    return lambda a, b: getattr(operator, name)(int(a), int(b))


_ON_INTEGERS: dict[str, Callable[[Any, Any], Any]] = {
    "add": _add,
    "sub": lambda a, b: _add(a, -b),
    "mul": _multiply,
    "floordiv": lambda a, b: _divide("floordiv", a, b),
    "mod": lambda a, b: _divide("mod", a, b),
    "divmod": lambda a, b: (a // b, a % b),
    "truediv": lambda a, b: None,
    "pow": _power,
    **{name: _on_values(f"__{name}__") for name in ("and", "or", "xor", "lshift", "rshift")},
    **{name: (lambda a, b, name=name: decide(a, name, b)) for name in SIGNS},
}


def _operator(name: str, is_reflected: bool) -> Callable[[Size, Any], Any]:
    def method(self: Size, other: Any) -> Any:
        other = int(other) if type(other) is bool else other
        operands = (other, self) if is_reflected else (self, other)
        if is_integer(other):
            if (result := _ON_INTEGERS[name](*operands)) is not None:
                return result
        elif type(other) is not float and not issubclass(type(other), np.generic | np.ndarray):
            return NotImplemented
        return _table.call_operator(self.recorder, name, *operands)

    return method


for _name in _ON_INTEGERS:
    setattr(Size, f"__{_name}__", _operator(_name, is_reflected=False))
    if _name not in SIGNS:
        setattr(Size, f"__r{_name}__", _operator(_name, is_reflected=True))
