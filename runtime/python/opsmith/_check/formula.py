"""An op's formula, as the reference interpreter runs it. That shares no code with any kernel."""

import re
from typing import Any, NamedTuple

import numpy as np

from opsmith._check.arrays import EPSILON, Array, Values, map_arrays, wide
from opsmith._native import Reference


class Expected(NamedTuple):
    """One result, before it is rounded to its dtype."""

    values: Array
    errors: Array
    """What rounding may do to each element. It is infinite where that could tip a comparison."""


class Interpreted(NamedTuple):
    results: tuple[Expected | None, ...]
    steps: int


class Slope(NamedTuple):
    value: float
    error: float


class Formula(NamedTuple):
    reference: Reference
    op: str
    text: str

    def mentions(self, name: str) -> bool:
        return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", self.text) is not None

    def run(self, args: Values, max_steps: int) -> Interpreted | None:
        """None if it takes too long. It raises `ValueError` where the op may raise."""
        outcome = self.reference.run(self.op, map_arrays(_pack, args), max_steps)
        if outcome is None:
            return None
        results, steps = outcome
        return Interpreted(tuple(result and _unpack(*result) for result in results), steps)

    def slope(self, args: Values, upstream: Values, position: int, along: Array) -> Slope | None:
        """A finite difference in float64, which stays on the smooth piece that holds `args`."""
        exact, weights = (map_arrays(lambda it: _pack(wide(it)), it) for it in (args, upstream))
        found = self.reference.slope(self.op, exact, weights, position, along.tobytes())
        return found and Slope(*found)


def _pack(array: Array) -> tuple[str, tuple[int, ...], bytes]:
    return array.dtype.name, array.shape, wide(array).tobytes()


def _unpack(tensor: Any, errors: bytes) -> Expected:
    dtype, shape, data = tensor
    values = np.frombuffer(data, np.float64 if dtype in EPSILON else np.int64)
    return Expected(values.reshape(shape), np.frombuffer(errors, np.float64).reshape(shape))
