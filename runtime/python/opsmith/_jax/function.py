"""A user's call: from its arguments to a primitive."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from opsmith._dtypes import name_of
from opsmith._infer import Abstract, infer
from opsmith._jax import batching, derivatives, eager, lowering, register_targets
from opsmith._jax.kernel import Kernel
from opsmith._jax.node import SIZES, Node, Operand, weak_mask
from opsmith._jax.primitive import bind
from opsmith._native import Op
from opsmith._signature import Arg, TensorType

Values = tuple[Any, ...]

register_targets()
for rules in (eager, lowering, batching, derivatives):
    rules.register()

_functions: dict[Op, Callable[[Values], Any]] = {}


def call(op: Op, args: Values) -> Any:
    function = _functions.get(op) or _functions.setdefault(op, _function(op))
    return function(args)


def _function(op: Op) -> Callable[[Values], Any]:
    if op.in_place:
        raise TypeError(
            f"{op.function_name}: JAX arrays cannot be changed. "
            f"Use {op.name}, which returns new ones"
        )
    kernel = Kernel(op)
    general = partial(_apply, kernel)
    return general if kernel.obstacle else eager.Shortcut(kernel, general).call


def _apply(kernel: Kernel, args: Values) -> Any:
    op, declared = kernel.op, kernel.signature.args
    kinds = [_kind(kernel, at, args) for at in range(len(args))]
    described = [_describe(op, arg, value) for arg, value in zip(declared, args, strict=True)]
    # This raises what a call on NumPy arrays would.
    types, in_float64 = infer(op, described, None, weak_mask(kinds), SIZES)

    static = (kind or _plain(*pair) for kind, *pair in zip(kinds, declared, args, strict=True))
    node = Node(kernel, tuple(static), tuple(it is not None for it in types), in_float64)
    results = iter(bind(node, [_operand(op, declared[at], args[at]) for at in node.positions]))
    # The `like` of a Python number has the dtype of its variable, and not that of its stand-in.
    return op.pack(tuple(it and _as_dtype(next(results), it.dtype) for it in types))


def _kind(kernel: Kernel, position: int, args: Values) -> Operand | None:
    value, declared = args[position], kernel.signature.args
    tensor = declared[position].tensor
    if tensor is None or value is None:
        return None
    if _is_strong(value):
        return Operand.ARRAY
    # Without x64, JAX's weak float32 and int32 are its default dtypes. They fix a variable that
    # no other array does, which would otherwise be 64 bits wide.
    if isinstance(value, jax.Array) and value.dtype.itemsize == 4 and _is_free(tensor, value):
        sharing = (it.tensor and it.tensor.type_var == tensor.type_var for it in declared)
        if not any(shares and _is_strong(it) for shares, it in zip(sharing, args, strict=True)):
            return Operand.ARRAY
    return Operand.NUMBERS


def _is_strong(value: Any) -> bool:
    if not isinstance(value, jax.Array):
        return False
    # JAX's own operators give weak half-precision arrays, which no Python number stands for.
    return not jax.typeof(value).weak_type or value.dtype.itemsize < 4


def _is_free(tensor: TensorType, value: Any) -> bool:
    return tensor.type_var is not None and value.dtype.name in tensor.dtypes


def _describe(op: Op, arg: Arg, value: Any) -> Any:
    if arg.tensor is None and isinstance(value, jax.core.Tracer):
        raise TypeError(
            f"{op.name}: {arg.name} is an attribute, so its value must be known, but JAX is "
            "tracing it. Close over it, or name it in static_argnums or static_argnames"
        )
    if arg.tensor and isinstance(value, jax.Array):
        return Abstract(value.shape, value.dtype.name)
    return value


def _plain(arg: Arg, value: Any) -> Any:
    """An attribute that binding has accepted, as a built-in value."""
    if value is None or SIZES.is_symbol(value):
        return value
    if arg.choices:
        return arg.choices[arg.choices.index(name_of(value))]
    if arg.kind == "float":
        return _float(value)
    return operator.index(value) if arg.kind == "int" else bool(value)


def _float(number: Any) -> float:
    try:
        return float(number)
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def _operand(op: Op, arg: Arg, value: Any) -> Any:
    if isinstance(value, jax.Array):
        return value
    if SIZES.is_symbol(value):
        return jnp.asarray(value)
    assert arg.tensor
    if arg.tensor.is_float:
        with np.errstate(over="ignore"):
            return np.array(value, jax.dtypes.canonicalize_dtype(np.float64))
    numbers = np.array(value, np.bool_ if arg.tensor.dtypes == ("bool",) else np.int64)
    narrow = numbers.astype(jax.dtypes.canonicalize_dtype(numbers.dtype))
    if (lost := numbers[narrow != numbers]).size:
        raise ValueError(
            f"{op.name}: {arg.name} holds {lost[0]}, which does not fit in int32: "
            "turn on jax_enable_x64"
        )
    return narrow


def _as_dtype(array: Any, name: str) -> Any:
    dtype = jax.dtypes.canonicalize_dtype(jnp.dtype(name))
    return array if array.dtype == dtype else array.astype(dtype)
