"""How a view is made from its parent, and how a write to the view gets back there."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit._ir import Shape, Value

if TYPE_CHECKING:
    from opsmith.jit._recorder import Recorder


@dataclass(eq=False, slots=True)
class View:
    op: str
    """`index`, `transpose`, `reshape`, `broadcast`, or `diagonal` of the last two axes."""
    attrs: dict[str, Any]
    operands: list[Any]

    def read(self, recorder: Recorder, parent: Value, shape: Shape) -> Value:
        if self.op == "diagonal":
            starts = (max(-self.attrs["offset"], 0), max(self.attrs["offset"], 0))
            steps = ([start, start + shape[-1], 1] for start in starts)
            places = [recorder.emit("arange", it, shape[-1:], np.dtype(np.int64)) for it in steps]
            key = ["...", "at", "at"]
            return recorder.emit("index", [parent, *places], shape, parent.dtype, key=key)
        return recorder.emit(self.op, [parent, *self.operands], shape, parent.dtype, **self.attrs)

    def write(self, recorder: Recorder, parent: Value, value: Value) -> Value:
        """The parent, once the view holds `value`."""
        if self.op == "index":
            op, inputs, attrs = "setitem", [parent, value, *self.operands], self.attrs
        elif self.op == "transpose":
            op, inputs, attrs = "transpose", [value], {"axes": inverse(self.attrs["axes"])}
        else:
            op, inputs, attrs = "reshape", [value, *parent.shape], {}
        return recorder.emit(op, inputs, parent.shape, parent.dtype, **attrs)

    def of_array(self, array: Any, operands: list[Any]) -> Any:
        """The same view of a real array, given the values of the operands."""
        if self.op == "transpose":
            return array.transpose(self.attrs["axes"])
        if self.op == "reshape":
            return array.reshape(operands)
        if self.op == "broadcast":
            return np.broadcast_to(array, operands)
        if self.op == "diagonal":
            return array.diagonal(self.attrs["offset"], -2, -1)
        parts = iter(operands)
        key: list[Any] = []
        for kind in self.attrs["key"]:
            if kind == "slice":
                key.append(slice(next(parts), next(parts), next(parts)))
            else:
                key.append(next(parts) if kind == "at" else None if kind == "new" else ...)
        return array[tuple(key)]


def inverse(axes: Any) -> list[int]:
    return sorted(range(len(axes)), key=axes.__getitem__)
