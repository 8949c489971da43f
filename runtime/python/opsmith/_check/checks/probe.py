"""Holds the gradient at one point against the slope in one direction."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from numpy.random import Generator

from opsmith._check.arrays import EPSILON, Array, Values, coarsest, is_float, map_arrays, wide
from opsmith._check.checks.differences import most_precise, slopes
from opsmith._check.formula import Slope
from opsmith._check.subject import KERNEL_ERRORS, Subject, pull_back

_LEEWAY = {"float64": 2e-6, "float32": 1e-3, "float16": 0.03, "bfloat16": 0.1}
_LEEWAY |= {"float8_e4m3fn": 0.15, "float8_e5m2": 0.3}
"""The relative error of a right gradient."""

_MARGIN = 5
"""How many times its estimated error a slope must be off, for that to be the gradient's fault."""


class Outcome(NamedTuple):
    status: Literal["right", "wrong", "unclear"]
    found: float = 0.0
    expected: float = 0.0
    allowed: float = 0.0


class Point:
    """Arguments, upstream gradients, and the gradients that the op gives for them."""

    def __init__(
        self, subject: Subject, args: Values, upstream: Values, by_formula: bool, rng: Generator
    ) -> None:
        self.subject, self.args, self.upstream = subject, args, upstream
        self.by_formula = by_formula
        self.gradients = pull_back(subject.op, args, upstream)
        results = subject.call(args)
        self._precision = coarsest([*args, *results])
        self._leeway = max(_LEEWAY[self._precision], 10 * (subject.target.rtol or 0))
        self._is_finite = all(np.isfinite(wide(it)).all() for it in results if is_float(it))
        # What the last bits of the arguments do to the gradient is no fault of its own.
        try:
            nudged = shaken(args, 4 * EPSILON[self._precision], rng)
            self._nudged = pull_back(subject.op, nudged, upstream)
        except KERNEL_ERRORS:
            self._nudged = self.gradients
        self._exact = args if by_formula else _in_float64(subject, args)

    def probe(self, position: int, along: Array) -> Outcome:
        is_moved = along != 0
        gradient = wide(self.gradients[position])
        terms = gradient[is_moved] * along[is_moved]
        found = float(terms.sum())
        noise = np.abs(terms - wide(self._nudged[position])[is_moved] * along[is_moved]).sum()
        largest = np.abs(gradient[np.isfinite(gradient)]).max(initial=1.0)
        floor = 32 * EPSILON[self._precision] * largest * np.linalg.norm(along) + 4 * noise
        allowed = float(self._leeway * np.abs(terms).sum() + floor)
        allowed = allowed if np.isfinite(allowed) else 0.0

        estimates = []
        for slope in self._slopes(position, along):
            if abs(found - slope.value) <= allowed:
                is_telling = self._precision == "float64" or floor <= 0.02 * np.abs(terms).sum()
                return Outcome("right" if is_telling or found == slope.value else "unclear")
            estimates.append(slope)
        best = most_precise(estimates)
        if best is None or not (np.isfinite(found) or self._is_finite):
            return Outcome("unclear")
        limit = allowed + best.error * (2 if self.by_formula else _MARGIN)
        if not abs(found - best.value) <= limit:
            return Outcome("wrong", found, best.value, limit)
        is_sharp = best.error <= max(10 * allowed, 1e-9 * float(np.linalg.norm(along)))
        return Outcome("right" if is_sharp and limit <= 0.05 * abs(found) + 1e-8 else "unclear")

    def _slopes(self, position: int, along: Array) -> Iterator[Slope]:
        formula = self.subject.formula
        if formula is None or not self.by_formula:
            yield from slopes(self.subject, self._exact, self.upstream, position, along)
        elif slope := formula.slope(self.args, self.upstream, position, along):
            yield slope


def direction(array: Array, rng: Generator) -> Array:
    """Each element moves in proportion to its size, so that none steps over zero."""
    sizes = np.abs(wide(array))
    is_finite = np.isfinite(sizes)
    least = 0.1 * (float(np.median(sizes[is_finite])) if is_finite.any() else 0) or 1.0
    signs = rng.choice([-1.0, 1.0], array.shape) * rng.uniform(0.5, 1, array.shape)
    return np.asarray(np.where(is_finite, signs * np.maximum(sizes, least), 0.0))


def shaken(args: Values, amount: float, rng: Generator) -> Values:
    def shake(array: Array) -> Array:
        if not is_float(array):
            return array
        return np.asarray(wide(array) + amount * direction(array, rng)).astype(array.dtype)

    return map_arrays(shake, args)


def _in_float64(subject: Subject, args: Values) -> Values:
    """As far as the op allows, so that differences are more precise than the gradient."""
    tensors = (arg.tensor for arg in subject.signature.args)
    return tuple(
        wide(value) if tensor and value is not None and "float64" in tensor.dtypes else value
        for tensor, value in zip(tensors, args, strict=True)
    )
