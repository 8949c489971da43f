"""The kinds of values that a tensor can be filled with."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from opsmith._check.arrays import Array
from opsmith._signature import Rule

Shape = tuple[int, ...]


class Domain(NamedTuple):
    style: str
    bound: Rule | None = None
    """What integers stay below. None stands for the call's shortest axis, which is safest."""


def fill_floats(style: str, shape: Shape, rng: Generator) -> Array:
    values = np.asarray(FLOATS[style](shape, rng))
    # Such values print briefly. Large tensors keep more digits, and so have no more ties.
    return np.asarray(values.round(4 if values.size <= 64 else 12))


def fill_integers(style: str, shape: Shape, bound: int, marks: list[int], rng: Generator) -> Array:
    """`marks` are values that may have a meaning of their own, such as an `ignore_index`."""
    values = np.asarray(rng.integers(0, max(bound, 1), shape))
    if style == "signed":
        return np.asarray(rng.integers(-100, 101, shape))
    if style == "positive":
        return np.asarray(values + 1)
    if style == "marked":
        return np.where(rng.random(shape) < 0.3, rng.choice(marks), values)
    if values.ndim == 0 or values.size == 0:
        return values
    if style == "distinct":
        return np.asarray(rng.random(shape).argsort(axis=-1) % max(bound, 1))
    if style in ("sorted", "offsets"):
        values.sort(axis=-1)
    if style == "offsets":
        values[..., -1], values[..., 0] = bound, 0
    return values


def _increasing(shape: Shape, rng: Generator) -> Array:
    """Such rows are also boxes that overlap, as (x1, y1, x2, y2)."""
    return np.asarray(rng.uniform(0.1, 1, shape or (1,)).cumsum(axis=-1).reshape(shape))


def _probabilities(shape: Shape, rng: Generator) -> Array:
    values = rng.uniform(0.1, 1, shape or (2,))
    return np.asarray((values / values.sum(axis=-1, keepdims=True))[... if shape else 0])


def _definite(shape: Shape, rng: Generator) -> Array:
    """Symmetric and positive definite, if the last two axes are square."""
    values = rng.uniform(-1, 1, shape)
    if len(shape) < 2 or shape[-1] != shape[-2]:
        return values
    return np.asarray((values + values.swapaxes(-1, -2)) / 2 + (shape[-1] + 1) * np.eye(shape[-1]))


FLOATS: dict[str, Callable[[Shape, Generator], Array]] = {
    "normal": lambda shape, rng: rng.normal(0, 1.5, shape),
    "positive": lambda shape, rng: rng.uniform(0.1, 3, shape),
    "from 0 to 1": lambda shape, rng: rng.uniform(0.05, 0.9, shape),
    "from -1 to 1": lambda shape, rng: rng.uniform(-0.9, 0.9, shape),
    "increasing": _increasing,
    "above 1": lambda shape, rng: rng.uniform(1.2, 8, shape),
    "negative": lambda shape, rng: rng.uniform(-8, -0.1, shape),
    "probabilities": _probabilities,
    "definite": _definite,
}

SAFE_INTEGERS = ("any", "sorted", "distinct")
"""The styles that stay below the bound. A C kernel may not check its subscripts."""
INTEGERS = (*SAFE_INTEGERS, "positive", "offsets", "marked", "signed")
