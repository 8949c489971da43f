"""A Python program that shows a failure again."""

import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opsmith._check.arrays import FROM_ML_DTYPES, Array, Values, is_float, wide

_MOST_PRINTED = 48
"""An array with more elements goes into a file."""


@dataclass(frozen=True)
class Script:
    """Its lines may use `np`, `opsmith`, `ops`, `op`, the list `args`, and the names in `data`."""

    args: Values
    names: Sequence[str]
    lines: tuple[str, ...] = ()
    data: dict[str, Any] = field(default_factory=dict)

    def then(self, *lines: str, **data: Any) -> "Script":
        return replace(self, lines=(*self.lines, *lines), data=self.data | data)

    def text(self, library: str, op: str) -> str:
        """`library` is the statement that defines `ops`."""
        literals = _Literals()
        args = zip(self.args, self.names, strict=True)
        body = [library, f"op = ops.{op}", "args = ["]
        body += [f"    {literals.of(value)},  # {name}" for value, name in args]
        body += ["]", *(f"{name} = {literals.of(value)}" for name, value in self.data.items())]
        imports = [line for line in self.lines if line.startswith("from ")]
        body += [line for line in self.lines if line not in imports]
        head = ["import numpy as np", "import opsmith", *imports]
        if any(dtype in line for line in body for dtype in FROM_ML_DTYPES):
            head.insert(0, "import ml_dtypes")
        if literals.large:
            with tempfile.NamedTemporaryFile(
                prefix="opsmith-", suffix=".npz", delete=False
            ) as file:
                np.savez(file, *literals.large)
            head.append(f"saved = list(np.load({file.name!r}).values())")
        return "\n".join(head + body)


def literal(value: Any) -> str:
    """Of a number or a string."""
    if isinstance(value, float) and not math.isfinite(value):
        return {"nan": "np.nan", "inf": "np.inf", "-inf": "-np.inf"}[str(value)]
    return repr(value)


class _Literals:
    def __init__(self) -> None:
        self.large: list[Array] = []

    def of(self, value: Any) -> str:
        if isinstance(value, list | tuple):
            return f"[{', '.join(map(self.of, value))}]"
        if not isinstance(value, np.ndarray):
            return literal(value)
        dtype = repr(value.dtype.name)
        if value.size == 0:
            return f"np.zeros({value.shape}, {dtype})"
        if value.size > _MOST_PRINTED:
            self.large.append(wide(value))
            return f"saved[{len(self.large) - 1}].astype({dtype})"
        if is_float(value) and value.itemsize == 4:
            # The fewest digits that give the same float32.
            value = value.astype(str).astype(np.float64)
        return f"np.array({self.of(wide(value).tolist())}, {dtype})"
