"""Lets a recording with symbolic lengths serve other lengths, wherever its guards hold."""

import operator
from collections.abc import Sequence
from typing import Any

from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import FUNCTIONS, Size, Terms
from opsmith.jit._tensor import Tensor


class Sizing:
    def __init__(self, recorder: Recorder, symbols: dict[int, Any]) -> None:
        """`symbols` are the recorder's inputs, by the positions of the operands behind them."""
        sources = {}
        for position, symbol in symbols.items():
            lengths = enumerate(symbol.shape) if type(symbol) is Tensor else [(None, symbol)]
            for axis, size in lengths:
                if type(size) is Size:
                    sources[size.terms[0][0][0]] = position, axis
        self._sources = list(sources.items())
        self._derived: list[tuple[Any, ...]] = [
            (k, FUNCTIONS[atom.function], *map(terms_of, atom.operands))
            for k, atom in enumerate(recorder.atoms)
            if atom.function is not None and atom.hint is not None
        ]
        self._guards = [
            (getattr(operator, comparison), left, right)
            for left, comparison, right in recorder.guards_by_key | recorder.layout_guards
        ]

    def measure(self, operands: Sequence[Any]) -> dict[int, int] | None:
        """The value of each atom that the data does not decide. None if a guard fails."""
        atoms = {
            atom: operands[position] if axis is None else operands[position].shape[axis]
            for atom, (position, axis) in self._sources
        }
        try:
            for atom, function, left, right in self._derived:
                atoms[atom] = function(evaluate(left, atoms), evaluate(right, atoms))
        except ZeroDivisionError:
            return None
        for compare, left, right in self._guards:
            if not compare(evaluate(left, atoms), evaluate(right, atoms)):
                return None
        return atoms


def terms_of(size: Any) -> Terms:
    return size.terms if type(size) is Size else (((), size),)


def evaluate(terms: Terms, atoms: dict[int, int]) -> Any:
    """None if the data decides it."""
    total = 0
    for factors, product in terms:
        for atom in factors:
            if atom not in atoms:
                return None
            product *= atoms[atom]
        total += product
    return total
