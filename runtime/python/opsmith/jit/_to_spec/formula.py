"""Writes steps as the statements of a formula."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import chain, count
from typing import Any

import numpy as np

from opsmith.jit._ir import DType, Value
from opsmith.jit._to_spec import terms
from opsmith.jit._to_spec.axes import Axes
from opsmith.jit._to_spec.steps import Step, refusal
from opsmith.jit._to_spec.terms import Term

_LONGEST_TERM = 50
_REDUCED_TYPES = {"argmax": int, "argmin": int, "any": bool, "all": bool}


class Names:
    def __init__(self) -> None:
        # An argument would hide a constant, and YAML reads the others as no strings.
        self._taken = {"pi", "inf", "nan", "null", "true", "false"}
        self._numbers: dict[str, Iterable[int]] = {}

    def fresh(self, *stems: str) -> str:
        """The first that is free, or else the first with a number."""
        numbers = self._numbers.setdefault(stems[0], count(2))
        candidates = chain(stems, (f"{stems[0]}{number}" for number in numbers))
        name = next(it for it in candidates if it not in self._taken)
        self._taken.add(name)
        return name


def formula_type(dtype: DType) -> type:
    return {"b": bool, "i": int, "u": int}.get(dtype.kind, float)


class Formula:
    def __init__(self, axes: Axes, names: Names, stored: set[DType]) -> None:
        """`stored` has the dtypes of the op's tensor arguments."""
        self._axes, self._names, self._stored = axes, names, stored
        self._index = names.fresh("i", "j", "k")
        self._sizes: dict[Hashable, str] = {1: "1"}
        self._terms: dict[Value, Term] = {}
        self._locals: dict[Term, Term] = {}
        self.statements: list[str] = []

    def declare(self, value: Value, name: str) -> None:
        """An argument. This names the size of its core axis."""
        term = Term(name, formula_type(value.dtype))
        if self._axes.has_core(value):
            key = self._axes.size_of(value)
            if key not in self._sizes:
                self._sizes[key] = self._names.fresh("n", "m", "p")
            subscript = "0" if key == 1 else self._index
            term = term._replace(text=f"{name}[{subscript}]", varies=key != 1)
        self._terms[value] = term

    def fix(self, value: Value, number: Any) -> None:
        self._terms[value] = terms.literal(number)

    def size(self, key: Hashable) -> str:
        if key not in self._sizes:
            raise refusal("an axis whose size is that of no argument")
        return self._sizes[key]

    def write(self, steps: Sequence[Step], returns: dict[str, Value]) -> None:
        reads = [step.operands for step in steps if step.kind != "size"]
        uses = Counter(it for it in chain(*reads) if type(it) is Value)
        results = Counter(returns.values())
        for step in steps:
            term, value = self._compute(step, is_read=uses[step.output] > 0), step.output
            is_shared = uses[value] + results[value] > 1 and not self._is_plain(term)
            is_large = step.kind in ("reduce", "dot") or len(term.text) > _LONGEST_TERM
            if term in self._locals:
                term = self._locals[term]
            elif is_shared or (is_large and uses[value]):
                term = self._local(step.name if step.kind == "reduce" else "t", term)
            self._terms[value] = term
        for name, value in returns.items():
            subscript = f"[{self._index}]" if self._axes.has_core(value) else ""
            self.statements.append(f"{name}{subscript} = {self._terms[value].text}")

    def _is_plain(self, term: Term) -> bool:
        return term.level == terms.ATOM and "(" not in term.text

    def _local(self, stem: str, term: Term) -> Term:
        stem = {"sum": "total", "max": "largest", "min": "least"}.get(stem, stem)
        text = self._names.fresh(stem) + (f"[{self._index}]" if term.varies else "")
        self.statements.append(f"{text} = {term.text}")
        self._locals[term] = Term(text, term.type, terms.ATOM, term.varies)
        return self._locals[term]

    def _compute(self, step: Step, is_read: bool) -> Term:
        if step.kind == "size":
            key = self._axes.size_at(step.operands[0], step.node.attrs["axis"], step.node)
            return Term(self.size(key), int)
        operands = [
            self._terms[it] if type(it) is Value else terms.literal(it) for it in step.operands
        ]
        if step.kind in ("reduce", "dot"):
            return self._reduce(step, operands)
        if step.name == "cast":
            return self._cast(step, operands[0], is_read)
        if step.name not in terms.FUNCTIONS:
            raise refusal(step.name.removeprefix("int_"), step.node)
        first, *others = step.operands
        if step.name == "multiply" and others[0] is first and type(first) is Value:
            return terms.FUNCTIONS["power"](operands[0], terms.literal(2))
        return terms.FUNCTIONS[step.name](*operands)

    def _reduce(self, step: Step, operands: list[Term]) -> Term:
        body = terms.FUNCTIONS["multiply"](*operands) if step.kind == "dot" else operands[0]
        if step.name not in ("any", "all") and body.type is bool:
            body = terms.convert(body, int)
        size = self.size(self._axes.size_of(step.operands[0]))
        text = f"{step.name}({body.at(terms.OR)} for {self._index} in range({size}))"
        return Term(text, _REDUCED_TYPES.get(step.name, body.type))

    def _cast(self, step: Step, term: Term, is_read: bool) -> Term:
        source, dtype = step.operands[0], step.output.dtype
        wanted = formula_type(dtype)
        if type(source) is not Value:
            return terms.literal(wanted(source))
        if wanted is float and dtype.itemsize == 2 and is_read and dtype not in self._stored:
            raise refusal(f"rounding to {dtype} on the way to a result", step.node)
        if wanted is term.type is int and not np.can_cast(source.dtype, dtype):
            return terms.wrapped(term, int(np.iinfo(dtype).min), 256**dtype.itemsize)
        return terms.convert(term, wanted)
