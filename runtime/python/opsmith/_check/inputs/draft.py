"""From a wish to the shapes and dtypes of a call, and from those to its arguments."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

from opsmith._check.arrays import EPSILON, Array, Values, usable
from opsmith._check.inputs.case import Kind, OutOfReach
from opsmith._check.inputs.domains import Domain, Shape, fill_floats, fill_integers
from opsmith._check.inputs.rules import Name, Settings, evaluate
from opsmith._check.inputs.sizes import axes_of, pick, solve
from opsmith._check.subject import Subject
from opsmith._infer import Abstract, infer
from opsmith._signature import Arg, Rule, Signature

_NEEDS_ML_DTYPES = "NumPy has bfloat16 and fp8 only with the package ml_dtypes"


@dataclass(frozen=True)
class Wish:
    """What a case should have. All else is chosen at random."""

    kind: Kind = "plain"
    pinned: Mapping[Name, Any] = field(default_factory=dict)
    near: Mapping[Name, int] = field(default_factory=dict)
    """Sizes that may move to meet `requires`."""
    meets: tuple[Rule, ...] = ()
    """Conditions besides those of `requires`."""
    batch: Shape = (3,)
    broadcast: bool = False
    dtypes: Mapping[str | int, str] = field(default_factory=dict)
    """By type variable, or by an argument's position. The others are at their widest."""
    style: str | None = None
    """For the float tensors that it suits."""
    scale: float = 1.0
    defaults: bool = False
    """Whether attributes have their defaults."""
    most_elements: float = 1 << 22
    """In all the arguments and results."""


class Draft:
    """A call that the runtime accepts, but for its tensors' values."""

    def __init__(self, subject: Subject, wish: Wish, rng: Generator) -> None:
        self._signature, self._wish, self._rng = subject.signature, wish, rng
        wished = {**_random_settings(subject, wish, rng), **wish.near, **wish.pinned}
        settings = None
        for least in (0,) if wish.kind == "empty" else (1, 0):
            settings = settings or solve(
                self._signature, wished, wish.pinned, wish.meets, least, rng
            )
        if settings is None:
            raise OutOfReach("no sizes and attributes were found that meet `requires`")
        self.settings = settings
        dtypes = choose_dtypes(self._signature, wish.dtypes)
        try:
            args = enumerate(self._signature.args)
            self._args = [self._describe(at, arg, dtypes.get(at)) for at, arg in args]
            results, _ = infer(subject.op, self._args)
        except (TypeError, ValueError) as error:
            raise OutOfReach(str(error)) from None
        if not all(usable([it.dtype]) for it in results if it):
            raise OutOfReach(_NEEDS_ML_DTYPES)
        shapes = [it.shape for it in (*self._args, *results) if isinstance(it, Abstract)]
        self.elements = sum(map(math.prod, shapes))
        self.largest = max(map(math.prod, shapes), default=0)
        if self.elements > wish.most_elements:
            raise OutOfReach("the sizes that meet `requires` are too large")

    def fill(self, domains: Mapping[int, Domain], scale: float = 1.0) -> Values:
        return tuple(
            self._tensor(arg, domains[at], scale) if isinstance(arg, Abstract) else arg
            for at, arg in enumerate(self._args)
        )

    def lacks_subscripts(self) -> bool:
        """Whether some integers may stand for places on an axis that has none."""
        tensors = (arg for arg in self._args if isinstance(arg, Abstract))
        return self._bound(None) == 0 and any(
            "int" in tensor.dtype and math.prod(tensor.shape) for tensor in tensors
        )

    def _describe(self, position: int, arg: Arg, dtype: str | None) -> Any:
        value = self.settings["Attr", position]
        if arg.tensor is None or value is None:
            return value
        if dtype is None:
            raise OutOfReach(_NEEDS_ML_DTYPES)
        batch = self._wish.batch if arg.tensor.batched else ()
        if self._wish.broadcast:
            batch = tuple(pick((length, length, 1), self._rng) for length in batch)
            batch = batch[pick((0, 0, 1, 2), self._rng) :]
        core = [evaluate(axis, self._signature, self.settings) for axis in arg.tensor.axes]
        return Abstract((*batch, *core), dtype)

    def _tensor(self, tensor: Abstract, domain: Domain, scale: float) -> Array:
        shape, rng = tensor.shape, self._rng
        if tensor.dtype == "bool":
            return np.asarray(rng.random(shape) < 0.5)
        if tensor.dtype in EPSILON:
            values = fill_floats(domain.style, shape, rng) * scale
            values = values.round() + 0.0 if self._wish.kind == "ties" else values
            if tensor.dtype == "float8_e4m3fn":
                # NumPy's cast would give NaN beyond the largest.
                values = np.clip(values, -448, 448)
            return np.array(values).astype(tensor.dtype)
        attributes = [it for it in self._args if type(it) is int]
        marks = [pick([-1, *attributes], rng)]
        values = fill_integers(domain.style, shape, self._bound(domain.bound), marks, rng)
        limits = np.iinfo(tensor.dtype)
        return np.array(values.clip(limits.min, limits.max), tensor.dtype)

    def _bound(self, rule: Rule | None) -> int:
        sizes = [{"Size": at} for at in range(len(self._signature.sizes))]
        lengths = []
        for axis in [rule] if rule else sizes + axes_of(self._signature):
            try:
                lengths.append(int(evaluate(axis, self._signature, self.settings)))
            except (ArithmeticError, TypeError):
                continue
        return min(lengths, default=4)


def choose_dtypes(signature: Signature, wished: Mapping[str | int, str]) -> dict[int, str]:
    """One for each tensor argument that NumPy can hold."""
    chosen, computed = {}, []
    for at, arg in enumerate(signature.args):
        if arg.tensor is None or not (dtypes := usable(arg.tensor.dtypes)):
            continue
        if arg.tensor.type_var is None and len(dtypes) > 1:
            computed.append(at)
        else:
            chosen[at] = wished.get(at) or wished.get(arg.tensor.type_var or "", dtypes[0])
    # A tensor of the type `float` follows the others.
    floats = [dtype for dtype in chosen.values() if dtype in EPSILON]
    compute = "float64" if "float64" in floats or not floats else "float32"
    return chosen | dict.fromkeys(computed, compute)


def _random_settings(subject: Subject, wish: Wish, rng: Generator) -> Settings:
    signature = subject.signature
    # They differ where they can, so that a kernel cannot take one for another.
    count = len(signature.sizes)
    lengths = rng.permutation(max(count, 3) if wish.defaults else 6) % 6 + 2
    settings: dict[Name, Any] = {("Size", at): int(lengths[at % 6]) for at in range(count)}
    for at, arg in enumerate(signature.args):
        if arg.kind == "tensor":
            settings["Attr", at] = True
        elif arg.default is not None and (wish.defaults or rng.random() < 0.3):
            settings["Attr", at] = arg.default
        else:
            is_read = subject.formula is not None and subject.formula.mentions(arg.name)
            settings["Attr", at] = _random_attribute(arg, is_read, rng)
    return settings


def _random_attribute(arg: Arg, is_read: bool, rng: Generator) -> Any:
    """One that no formula reads may be a solver's tolerance, so it stays near its default."""
    if arg.kind in ("bool", "literal", "dtype"):
        return pick(arg.choices or (False, True), rng)
    if arg.default and not (is_read and rng.random() < 0.5):
        return arg.default + 1 if arg.kind == "int" else arg.default * pick((0.5, 0.75, 1.5), rng)
    return int(rng.integers(1, 5)) if arg.kind == "int" else pick((0.3, 0.45, 0.7, 1.25, 2.5), rng)
