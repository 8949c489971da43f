"""What the rules may know of an operand, and the symbolic value that stands for it."""

import enum
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import NUMBER_DTYPES, DType
from opsmith.jit._layout import layout_of_array
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Atom, hint, new_size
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


def form_of_tensor(tensor: Tensor) -> Form:
    shape = tuple(map(hint, tensor.shape))
    layout = tensor.layout and tuple(map(hint, tensor.layout))
    return _shared_form(tensor.kind, tensor.dtype, shape, layout, tensor.is_writeable)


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


def declare(recorder: Recorder, form: Form | Role, operand: Any, is_dynamic: bool) -> Any:
    """A new input, unless it is a constant. With `is_dynamic`, no length gets into the graph."""
    if form is Role.CONSTANT:
        return operand
    if isinstance(form, Role):
        number = recorder.declare((), NUMBER_DTYPES[type(operand)], Kind.PYTHON)
        if form is Role.SIZE:
            return new_size(recorder, Atom(str(operand), operand, False, number.value))
        number.known = operand
        return number
    shape = tuple(Atom(str(it), it, True) for it in form.shape) if is_dynamic else form.shape
    tensor = recorder.declare(shape, form.dtype, form.kind)
    tensor.layout, tensor.is_writeable = form.layout, form.is_writeable
    return tensor
