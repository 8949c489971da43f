"""What the rules may know of an operand, and the symbolic value that stands for it."""

import enum
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import NUMBER_DTYPES, DType
from opsmith.jit._layout import layout_of_array
from opsmith.jit._lazy.sizing import evaluate, terms_of
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Atom, Terms, hint, new_size
from opsmith.jit._tensor import Kind, Tensor


@dataclass(frozen=True, eq=False, slots=True)
class Form:
    """It is hashed by identity, which is quick. Equal ones are nearly always one object."""

    kind: Kind
    dtype: DType
    shape: tuple[Any, ...]
    """With None for a length that the data decides."""
    layout: tuple[Any, ...] | None
    is_writeable: bool


_shared_form = lru_cache(maxsize=4096)(Form)


class Role(enum.Enum):
    """How a Python number enters a graph. The earlier ones serve more calls."""

    OPAQUE = "an input, on which no shape depends"
    SIZE = "an input, which may be a length, an axis or an index"
    CONSTANT = "a part of the graph"


class Outline(NamedTuple):
    """The form of a result, in terms of the operands' sizes."""

    kind: Kind
    dtype: DType
    shape: list[Terms]
    layout: list[Terms] | None
    is_writeable: bool
    shows_data: bool

    @staticmethod
    def of(tensor: Tensor) -> "Outline":
        shape = list(map(terms_of, tensor.shape))
        layout = list(map(terms_of, tensor.layout)) if tensor.layout else None
        shows_data = tensor.kind is Kind.PYTHON or any(hint(it) is None for it in tensor.shape)
        return Outline(tensor.kind, tensor.dtype, shape, layout, tensor.is_writeable, shows_data)

    def form(self, atoms: dict[int, int]) -> Form:
        shape = tuple([evaluate(it, atoms) for it in self.shape])
        layout = self.layout and tuple([evaluate(it, atoms) for it in self.layout])
        return _shared_form(self.kind, self.dtype, shape, layout, self.is_writeable)  # type: ignore[arg-type]


def exists(operand: Any) -> bool:
    """Whether it has its values."""
    return not isinstance(operand, Lazy) or operand._real is not None


def form_of_operand(operand: Any) -> Form | Role:
    if type(operand) in NUMBER_DTYPES:
        return Role.OPAQUE
    if isinstance(operand, Lazy):
        if operand._real is None:
            return operand._form  # type: ignore[no-any-return]
        operand = operand._real
    if not Recorder.supports(operand):
        raise Untraceable(f"a graph has no dtype {operand.dtype}")
    if type(operand) is not np.ndarray:
        return _shared_form(Kind.SCALAR, operand.dtype, (), None, True)
    layout, is_writeable = layout_of_array(operand), operand.flags.writeable
    return _shared_form(Kind.ARRAY, operand.dtype, operand.shape, layout, is_writeable)


def declare(recorder: Recorder, form: Form | Role, operand: Any) -> Any:
    """A new input, unless it is a constant. No length gets into the graph."""
    if form is Role.CONSTANT:
        return operand
    if isinstance(form, Role):
        number = recorder.declare((), NUMBER_DTYPES[type(operand)], Kind.PYTHON)
        if form is Role.SIZE:
            return new_size(recorder, Atom(str(operand), operand, False, number.value))
        number.known = operand
        return number
    shape = tuple(Atom(str(it), it, True) for it in form.shape)
    tensor = recorder.declare(shape, form.dtype, form.kind)
    tensor.layout, tensor.is_writeable = form.layout, form.is_writeable
    return tensor
