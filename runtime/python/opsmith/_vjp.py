"""Gradients for arrays that have no autograd: NumPy's, and CUDA arrays such as CuPy's."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from opsmith._dlpack import LIBRARIES
from opsmith._gradient import beyond_order, gradient_plan, snapshot
from opsmith._native import Intercept, Lazy, Op

Results = TypeVar("Results")


def vjp(
    op: Callable[..., Results], /, *args: Any, **kwargs: Any
) -> tuple[Results, Callable[..., tuple[Any, ...]]]:
    """Calls `op` on NumPy or CuPy arrays, and returns its results and their pullback.

    The pullback takes one gradient for each result, with None for zeros. It returns a tuple with
    one gradient for each tensor argument, which is None for an integer or absent one. It reads the
    arguments and results again, so do not change them in between.

        y, pullback = opsmith.vjp(rms_norm, x, weight)
        grad_x, grad_weight = pullback(np.ones_like(y))
    """
    import numpy as np

    native, args = _intercept(op, args, kwargs)
    args = tuple(map(_real, args))
    if native.in_place:
        raise TypeError(f"vjp takes {native.name}, not {native.function_name}, which is in place")
    results, in_float64 = native.run(args)
    if not all(y is None or isinstance(y, np.ndarray) or type(y) in LIBRARIES for y in results):
        raise TypeError(
            f"{native.name}: vjp takes NumPy arrays, and CUDA arrays such as CuPy's. "
            "Other tensors have their framework's autograd"
        )
    plan = gradient_plan(native)
    args = tuple(map(snapshot, args))

    def pullback(*gradients: Any) -> tuple[Any, ...]:
        upstreams = _check_upstreams(native, results, _real(gradients))
        if native.grad_order == 0:
            raise beyond_order(native)
        found = {}
        if plan is not None:
            for at in plan.required:
                if upstreams[at] is None and (result := results[at]) is not None:
                    upstreams[at] = _zeros_like(result)
            wanted = [not _holds_integers(args[at]) for at in plan.targets]
            values = (*args, *results, *upstreams)
            operands = tuple(values[at] for at in plan.sources)
            returned, _ = plan.op.run(operands, (in_float64, wanted))
            found = dict(zip(plan.targets, returned, strict=True))
        return tuple(found.get(at) for at in native.tensor_positions)

    return native.pack(results), pullback


def _intercept(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Op, tuple[Any, ...]]:
    """The op behind a generated function, and all its arguments by position."""
    name = getattr(function, "__name__", None)
    refusal = TypeError(f"vjp takes an opsmith op, not {name or type(function).__name__}")
    if not _is_generated(function):
        raise refusal
    found = function(*map(Intercept, args), **{key: Intercept(kwargs[key]) for key in kwargs})
    match found:
        case (Op() as op, tuple() as positional):
            return op, tuple(arg.value if isinstance(arg, Intercept) else arg for arg in positional)
    raise refusal


def _real(value: Any) -> Any:
    """Under `to_static`, gradients are computed outside the graph."""
    if type(value) is tuple:
        return tuple(map(_real, value))
    return value._expose("vjp") if isinstance(value, Lazy) else value


def _is_generated(function: Callable[..., Any]) -> bool:
    """Whether a function names an op's builtin, as only generated code does."""
    if not isinstance(function, FunctionType):
        return False
    named = (function.__globals__.get(name) for name in function.__code__.co_names)
    return any(isinstance(getattr(value, "__self__", None), Op) for value in named)


def _check_upstreams(op: Op, results: tuple[Any, ...], gradients: tuple[Any, ...]) -> list[Any]:
    import numpy as np

    if len(results) > 1 and len(gradients) == 1 and isinstance(gradients[0], tuple):
        gradients = gradients[0]
    if len(gradients) != len(results):
        raise TypeError(
            f"{op.name}: the pullback takes one gradient for each result "
            f"({', '.join(op.return_names)}), but got {len(gradients)}"
        )
    upstreams: list[Any] = []
    for name, result, gradient in zip(op.return_names, results, gradients, strict=True):
        if gradient is None or result is None or _holds_integers(result):
            upstreams.append(None)
            continue
        subject = f"{op.name}: the gradient of {name}"
        library = LIBRARIES.get(type(result))
        if isinstance(gradient, np.generic | int | float | list | tuple):
            array = np.asanyarray(gradient)
        elif isinstance(gradient, type(result) if library else np.ndarray):
            array = gradient
        else:
            wanted = f"an array of {library.namespace.__name__}" if library else "a NumPy array"
            raise TypeError(f"{subject} must be {wanted}, not {type(gradient).__name__}")
        # To NumPy, bfloat16 and fp8 may be of the kind "V".
        if getattr(array.dtype, "kind", "f") not in "biufV":
            raise TypeError(f"{subject} must be real, not {array.dtype}")
        if array.shape != result.shape:
            raise ValueError(
                f"{subject} has shape {array.shape}, but {name} has shape {result.shape}"
            )
        upstreams.append(gradient)
    return upstreams


def _zeros_like(result: Any) -> Any:
    import numpy as np

    if library := LIBRARIES.get(type(result)):
        return library.zeros_like(result)
    return np.broadcast_to(np.zeros((), result.dtype), result.shape)


def _holds_integers(value: Any) -> bool:
    """A list of ints that stands for a float tensor does not."""
    if library := LIBRARIES.get(type(value)):
        return library.holds_integers(value)
    return hasattr(value, "dtype") and value.dtype.kind in "biu"
