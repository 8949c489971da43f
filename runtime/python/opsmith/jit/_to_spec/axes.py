"""Finds which values end in a core axis, and which of those axes have one size.

It goes by how values meet, and not by their lengths, which in an example may be equal by chance.
"""

from collections.abc import Hashable, Sequence
from typing import Any

from opsmith.jit._errors import TraceError
from opsmith.jit._ir import Node, Value
from opsmith.jit._sizes import Size, same
from opsmith.jit._to_spec.steps import Step, refusal

_CORE, _BATCH = "core", "batch"


class _Groups:
    def __init__(self) -> None:
        self._parents: dict[Hashable, Hashable] = {}

    def find(self, item: Hashable) -> Hashable:
        while (parent := self._parents.get(item, item)) != item:
            self._parents[item] = self._parents.get(parent, parent)
            item = parent
        return item

    def join(self, a: Hashable, b: Hashable) -> None:
        self._parents[self.find(a)] = self.find(b)


class Axes:
    def __init__(self, steps: Sequence[Step]) -> None:
        self._roles, self._sizes = _Groups(), _Groups()
        for step in steps:
            self._follow(step)
            if self._roles.find(_CORE) == self._roles.find(_BATCH):
                what = "an axis that is both reduced and part of the batch: try keepdims=True"
                raise refusal(what, step.node)

    def has_core(self, value: Value) -> bool:
        return self._roles.find(value) == self._roles.find(_CORE)

    def batch_of(self, value: Value) -> tuple[Any, ...]:
        return value.shape[:-1] if self.has_core(value) else value.shape

    def size_of(self, value: Value) -> Hashable:
        """What stands for the size of its core axis: 1, or the same key for all of that size."""
        return 1 if same(value.shape[-1], 1) else self._sizes.find(value)

    def size_at(self, value: Value, axis: int, node: Node | None) -> Hashable:
        if axis != len(value.shape) - 1 or not self.has_core(value):
            raise batch_size_refusal(node)
        return self.size_of(value)

    def _follow(self, step: Step) -> None:
        tensors = [it for it in step.operands if type(it) is Value and it.shape]
        if step.kind in ("map", "fill"):
            self._align([*tensors, step.output] if step.output.shape else [])
            if step.kind == "fill" and step.output.shape:
                self._align([step.output, *_source_of(step.output.shape[-1])])
        elif step.kind == "size":
            if step.node.attrs["axis"] == len(tensors[0].shape) - 1:
                self._mark(tensors[0], _CORE)
        elif step.kind == "expand":
            self._mark(step.operands[0], _BATCH)
            self._mark(step.output, _CORE)
        else:
            self._align(tensors)
            self._mark(tensors[0], _CORE)
            self._mark(step.output, _CORE if step.node.attrs.get("keepdims") else _BATCH)

    def _mark(self, value: Value, role: str) -> None:
        if value.shape:
            self._roles.join(value, role)

    def _align(self, values: list[Value]) -> None:
        """Their last axes are broadcast against each other."""
        full = [it for it in values if not same(it.shape[-1], 1)]
        for groups, members in ((self._roles, values), (self._sizes, full)):
            for member in members[1:]:
                groups.join(member, members[0])


def batch_size_refusal(node: Node | None) -> TraceError:
    return refusal("a result that depends on the size of another axis", node)


def _source_of(length: Any) -> list[Value]:
    """The value whose last axis it is, if there is one."""
    atoms = length.recorder.atoms if type(length) is Size else []
    return [
        atom.value
        for position, atom in enumerate(atoms)
        if length.terms == (((position,), 1),)
        if atom.value is not None and atom.axis == len(atom.value.shape) - 1
    ]
