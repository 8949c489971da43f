"""One call of a kernel, apart from its arrays: the static part of a primitive."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from typing import Any

import jax

from opsmith._infer import Abstract, Inherited, Sizes, infer
from opsmith._jax.kernel import Kernel
from opsmith._signature import Return, TensorType


class Operand(Enum):
    """Marks the place of an array among a node's arguments."""

    ARRAY = "array"
    NUMBERS = "numbers"
    """It stands for Python numbers, and takes no part in promotion."""


@dataclass(frozen=True, eq=False)
class Node:
    kernel: Kernel
    args: tuple[Any, ...]
    """For each argument: None, an `Operand`, or an attribute's value."""
    wanted: tuple[bool, ...]
    """For each return, whether the primitive gives it."""
    in_float64: bool

    @cached_property
    def positions(self) -> list[int]:
        """Which argument each operand is."""
        return [at for at, arg in enumerate(self.args) if isinstance(arg, Operand)]

    @cached_property
    def result_positions(self) -> list[int]:
        return [at for at, wanted in enumerate(self.wanted) if wanted]

    @property
    def operand_types(self) -> list[TensorType]:
        types = (self.kernel.signature.args[at].tensor for at in self.positions)
        return [tensor for tensor in types if tensor]

    @property
    def returns(self) -> list[Return]:
        return [self.kernel.signature.returns[at] for at in self.result_positions]

    @property
    def inherited(self) -> Inherited | None:
        return (self.in_float64, self.wanted) if self.kernel.order else None

    @property
    def weak(self) -> int:
        return weak_mask(self.args)

    def with_operands(self, operands: Iterable[Any]) -> list[Any]:
        """All the op's arguments."""
        args = list(self.args)
        for at, operand in zip(self.positions, operands, strict=True):
            args[at] = operand
        return args

    def with_results(self, positions: Iterable[int]) -> "Node":
        """Only a gradient op can leave returns out."""
        chosen = set(positions)
        return replace(self, wanted=tuple(at in chosen for at in range(len(self.wanted))))

    def result_types(self, avals: Sequence[Any], mapped: int) -> list[Abstract]:
        """What the kernel writes. Every operand and result starts with `mapped` axes of `vmap`."""
        args = self.with_operands(Abstract(it.shape[mapped:], it.dtype.name) for it in avals)
        results, _ = infer(self.kernel.op, args, self.inherited, self.weak, SIZES)
        leading = jax.lax.broadcast_shapes(*(aval.shape[:mapped] for aval in avals))
        return [Abstract((*leading, *it.shape), it.dtype) for it in results if it]

    def batch_rank(self, ranks: Iterable[int], mapped: int) -> int:
        """How many axes `...` stands for, with operands of these ranks."""
        pairs = zip(ranks, self.operand_types, strict=True)
        return max(rank - mapped - len(tensor.axes) for rank, tensor in pairs)

    @cached_property
    def _key(self) -> tuple[Any, ...]:
        # As floats, 0.0 equals -0.0, and NaN equals nothing.
        args = tuple(repr(arg) if isinstance(arg, float) else arg for arg in self.args)
        return self.kernel, args, self.wanted, self.in_float64

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Node) and self._key == other._key

    def __repr__(self) -> str:
        pairs = zip(self.kernel.signature.args, self.args, strict=True)
        shown = (it.name if isinstance(arg, Operand) else f"{it.name}={arg!r}" for it, arg in pairs)
        results = ", ".join(result.name for result in self.returns)
        return f"{self.kernel.op.name}({', '.join(shown)}) -> {results}"


def weak_mask(args: Iterable[Any]) -> int:
    return sum(1 << at for at, arg in enumerate(args) if arg is Operand.NUMBERS)


class _ExportSizes(Sizes):
    """The symbolic sizes of `jax.export`. The handler binds the call again, with their values."""

    def is_symbol(self, value: Any) -> bool:
        return not isinstance(value, int) and jax.export.is_symbolic_dim(value)

    def minimum(self, a: Any, b: Any) -> Any:
        return jax.core.min_dim(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return jax.core.max_dim(a, b)


SIZES = _ExportSizes()
