"""What the inputs of a call must be like, for a recorded graph to serve it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsmith.jit._ir import Value
from opsmith.jit._layout import order_of_array
from opsmith.jit._memory import address
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import FORMATS, SIGNS, Guard, Size, atoms_in, hint
from opsmith.jit._tensor import Kind

Check = Callable[[Sequence[Any]], bool]


class Guards:
    """The executor checks dtypes and `axes`. The rest is in `checks`."""

    def __init__(self, recorder: Recorder, written: list[int], layout_matters: bool) -> None:
        by_key = recorder.guards_by_key | (recorder.layout_guards if layout_matters else {})
        self.on_sizes = list(by_key.values())
        self._recorder = recorder
        self._equal_to: dict[int, Any] = {}
        """For an axis's atom, a number or another such size."""
        others = [guard for guard in self.on_sizes if not self._unify(guard)]
        self.checks: list[Check] = [self._compile(others)] if others else []
        examples = [it.example for it in recorder.inputs]
        for position, it in enumerate(recorder.inputs):
            if it.example is None or it.tensor.kind is Kind.PYTHON:
                continue
            if not it.value.shape:
                self.checks.append(_has_type(position, type(it.example)))
            elif layout_matters:
                self.checks.append(_has_layout(position, it.example))
        if written and len(examples) > 1:
            self.checks.append(_overlaps_alike(written, examples))

    def axes(self, value: Value) -> list[Any]:
        """A number for each fixed axis, and a name for each dynamic one."""
        lengths = map(self._representative, value.shape)
        return [it if type(it) is int else f"s{it.terms[0][0][0]}" for it in lengths]

    def _representative(self, size: Any) -> Any:
        while (atom := self._axis_atom(size)) in self._equal_to:
            size = self._equal_to[atom]
        return size

    def _axis_atom(self, size: Any) -> int:
        """The position of the atom, if the size is just an input's axis. Otherwise -1."""
        if type(size) is Size and len(size.terms) == 1:
            ((atoms, coefficient),) = size.terms
            if coefficient == len(atoms) == 1 and self._recorder.atoms[atoms[0]].axis is not None:
                return atoms[0]
        return -1

    def _unify(self, guard: Guard) -> bool:
        sides = [self._representative(it) for it in (guard.left, guard.right)]
        atoms = [self._axis_atom(it) for it in sides]
        is_plain = all(type(it) is int or atom >= 0 for it, atom in zip(sides, atoms, strict=True))
        if guard.comparison != "eq" or not is_plain:
            return False
        if atoms[0] != atoms[1]:
            later = int(atoms[1] > atoms[0])
            self._equal_to[atoms[later]] = sides[1 - later]
        return True

    def _compile(self, guards: list[Guard]) -> Check:
        """The source holds only numbers and names made here."""

        def source(size: Any) -> str:
            return size.format("s{}".format) if type(size) is Size else str(hint(size))

        positions = {it.value: position for position, it in enumerate(self._recorder.inputs)}
        lines = []
        for position in atoms_in(it for guard in guards for it in (guard.left, guard.right)):
            atom = self._recorder.atoms[position]
            if atom.value is not None:
                lines.append(f"s{position} = inputs[{positions[atom.value]}].shape[{atom.axis}]")
            elif atom.function is not None:
                formula = FORMATS[atom.function].format(*map(source, atom.operands))
                lines.append(f"s{position} = {formula}")
        for guard in guards:
            test = f"{source(guard.left)} {SIGNS[guard.comparison]} {source(guard.right)}"
            lines.append(f"if not {test}: return False")
        names: dict[str, Check] = {}
        exec("\n    ".join(["def check(inputs):", *lines, "return True"]), names)
        return names["check"]


def _has_type(position: int, kind: type) -> Check:
    return lambda inputs: type(inputs[position]) is kind


def _has_layout(position: int, example: Any) -> Check:
    if example.flags.c_contiguous:
        return lambda inputs: inputs[position].flags.c_contiguous
    if (order := order_of_array(example)) is not None:
        return lambda inputs: inputs[position].transpose(order).flags.c_contiguous
    strides = example.strides
    return lambda inputs: inputs[position].strides == strides


def _overlaps_alike(written: list[int], examples: list[Any]) -> Check:
    arrays = [position for position, it in enumerate(examples) if type(it) is np.ndarray]

    def overlaps(inputs: Sequence[Any]) -> list[Any]:
        owners = set()
        for at in arrays:
            array = inputs[at]
            base = array.base
            if base is None or (type(base) is np.ndarray and base.base is None):
                owners.add(id(array if base is None else base))
        if len(owners) == len(arrays):
            return []
        pairs = ((i, j, inputs[i], inputs[j]) for i in written for j in arrays if i != j)
        return [
            (i, j, address(a) - address(b), a.shape, a.strides, b.shape, b.strides)
            for i, j, a, b in pairs
            if np.may_share_memory(a, b)
        ]

    expected = overlaps(examples)
    return lambda inputs: overlaps(inputs) == expected
