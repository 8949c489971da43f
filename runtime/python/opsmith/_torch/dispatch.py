"""A user's call, as a call of an operator. Dynamo traces `dispatching` in place of the builtin."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import torch
from torch import SymBool, SymFloat, SymInt, Tensor
from torch.fx import Proxy

from opsmith._dtypes import name_of
from opsmith._native import Op
from opsmith._signature import Arg, signature
from opsmith._torch import recording
from opsmith._torch.memory import is_wrapper
from opsmith._torch.mode import PLAIN, Values
from opsmith._torch.numbers import are_python_numbers, constant
from opsmith._torch.operators import operator_of
from opsmith._torch.shapes import SYMBOLS, not_unified, stand_in
from opsmith._torch.state import entry_point

_ATTRIBUTES = {
    "int": (int, SymInt, Proxy),
    "float": (float, int, SymFloat, SymInt, Proxy),
    "bool": (bool, SymBool, Proxy),
}


@entry_point
def call(op: Op, args: Values) -> Any:
    """For a call that the native module does not run itself."""
    if any(isinstance(arg, list | tuple) for arg in args):
        _check_values(op, args)
    if not _is_unified(op) and _is_tracing(args):
        raise not_unified(op)
    try:
        return _eager(op)(*args)
    except NotImplementedError:
        # A jagged tensor says only that it does not know the operator.
        for arg, value in zip(signature(op).args, args, strict=True):
            if isinstance(value, Tensor) and value.is_nested:
                problem = f"{arg.name} is a nested tensor, which opsmith does not support"
                raise TypeError(f"{op.name}: {problem}") from None
        raise


@entry_point
def needs_dispatcher(args: Values) -> bool:
    """Whether the dispatcher can serve tensors whose memory the native module has refused."""
    tensors = (arg for arg in args if isinstance(arg, Tensor) and not arg.is_nested)
    strided = (tensor for tensor in tensors if tensor.layout == torch.strided)
    return any(tensor.is_meta or tensor.is_neg() or is_wrapper(tensor) for tensor in strided)


@entry_point
def recorder(op: Op) -> Callable[..., Any]:
    """A function that runs a plain call and records it for autograd, without the dispatcher."""
    return recording.direct(op, operator_of(op))


def dispatching(op: Op, otherwise: Callable[..., Any]) -> Callable[..., Any]:
    """A function like the op's builtin. `otherwise` gets calls that an operator cannot take.

    It closes over constants only, so that Dynamo has nothing to guard.
    """
    own, root = signature(op), operator_of(op)
    forms = root.in_place if op.in_place else root
    plain, general, rest_of_mode = forms.plain, forms.general, tuple(PLAIN[1:])
    declared = tuple(map(_declaration, own.args))
    count = len(own.returns)
    result_type: Any = type(op.pack((None,) * count)) if count > 1 else None
    destinations = tuple(dict(own.inplace if op.in_place else ()).get(at) for at in range(count))

    def dispatch(*args: Any) -> Any:
        prepared = _prepare(declared, args)
        if prepared is None:
            return otherwise(*args)
        operands, weak = prepared
        results = general(*operands, weak, *rest_of_mode) if weak else plain(*operands)
        if result_type is None:
            return _returned(results, destinations[0], args)
        return result_type(*[_returned(results[k], at, args) for k, at in enumerate(destinations)])

    return dispatch


def _returned(result: Any, destination: int | None, args: Values) -> Any:
    return result if result is None or destination is None else args[destination]


Declaration = tuple[str, bool, Any]
"""An argument's kind, whether it may be None, and its widest dtype or its choices."""


def _declaration(arg: Arg) -> Declaration:
    if arg.tensor is None:
        return arg.kind, arg.optional, arg.choices
    is_any_integer = arg.tensor.type_var is not None and not arg.tensor.is_float
    return arg.kind, arg.optional, "int64" if is_any_integer else arg.tensor.dtypes[0]


def _prepare(declared: tuple[Declaration, ...], args: Values) -> tuple[list[Any], int] | None:
    """An operator's arguments, and which are weak. The dispatcher's own conversions are too lax."""
    operands, weak, has_tensor = list(args), 0, False
    for at, (kind, optional, detail) in enumerate(declared):
        value = args[at]
        if value is None:
            fits = optional
        elif kind == "tensor" and isinstance(value, (Tensor, Proxy)):
            fits = has_tensor = True
        elif kind == "tensor":
            fits = are_python_numbers(value, detail)
            if fits:
                operands[at] = constant(value, detail, args)
                weak += 1 << at
        elif kind == "literal":
            fits = isinstance(value, str) and value in detail
        elif kind == "dtype":
            name = str(value)[len("torch.") :] if isinstance(value, torch.dtype) else value
            fits = isinstance(name, str) and name in detail
            if fits:
                operands[at] = getattr(torch, name)
        elif kind == "int" and isinstance(value, Tensor):
            fits = value.numel() == 1 and not (value.is_floating_point() or value.is_complex())
            if fits:
                operands[at] = value.item()
        else:
            fits = isinstance(value, _ATTRIBUTES[kind])
            if kind != "bool" and isinstance(value, bool):
                operands[at] = int(value)
        if not fits:
            return None
    return (operands, weak) if has_tensor else None


@cache
def _eager(op: Op) -> Callable[..., Any]:
    def refuse(*args: Any) -> Any:
        raise TypeError(f"{op.function_name}: PyTorch's operator cannot take these arguments")

    return dispatching(op, partial(_convert_and_call, op, dispatching(op, refuse)))


def _convert_and_call(op: Op, dispatch: Callable[..., Any], *args: Any) -> Any:
    _check_values(op, args)
    return dispatch(*map(_python_value, args))


def _check_values(op: Op, args: Values) -> None:
    """Raises what a plain call would, for all but the tensors' shapes."""
    if not any(isinstance(arg, Proxy) for arg in args):
        pairs = zip(signature(op).args, args, strict=True)
        known = [
            value if isinstance(value, Tensor) and not arg.tensor else stand_in(value)
            for arg, value in pairs
        ]
        op.infer_dtypes(known, None, 0)


def _python_value(value: Any) -> Any:
    """Converts NumPy's scalars, other frameworks' dtypes, and whatever has `__index__`."""
    if isinstance(value, list | tuple):
        return [_python_value(item) for item in value]
    if value is None or isinstance(value, (Tensor, Proxy, int, float, str, *SYMBOLS)):
        return value
    if name := name_of(value):
        return name
    return value.item() if hasattr(value, "item") else operator.index(value)


@cache
def _is_unified(op: Op) -> bool:
    return signature(op).unified


def _is_tracing(args: Values) -> bool:
    """These tracers run no fake kernel, which would refuse."""
    is_symbolic = any(isinstance(arg, Proxy) for arg in args)
    return is_symbolic or torch._C._get_tracing_state() is not None
