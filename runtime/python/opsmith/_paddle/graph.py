"""Adds an op to the static graph that Paddle is building, for `to_static` or for the executor."""

import sys
from typing import Any

import paddle
from paddle.base.dygraph.base import in_to_static_mode
from paddle.pir import Value

from opsmith._infer import Abstract, Sizes, infer
from opsmith._native import Op
from opsmith._paddle import nodes, shim
from opsmith._paddle.words import DTYPES, argument_words, dtype_name, result_words
from opsmith._signature import Arg, signature


def add_to_graph(op: Op, args: tuple[Any, ...]) -> Any:
    own = signature(op)
    _check_mode(op)
    values = [_as_value(op, arg, value) for arg, value in zip(own.args, args, strict=True)]
    abstract = [_abstract(op, arg, value) for arg, value in zip(own.args, values, strict=True)]
    results, in_float64 = infer(op, abstract, sizes=_Sizes())
    if not any(results):
        return op.pack(tuple(results))

    letters = "".join(map(_letter, own.args, values))
    node = nodes.find(op, letters, "".join("t" if it else "n" for it in results), in_float64)
    inputs = [
        values[at] if letters[at] == "t" else values[at].astype("int64")
        for at in nodes.operands(node.args)
    ]
    present = nodes.operands(node.results)
    types = [_declared(results[at], own.returns[at].found_axes) for at in present]
    words = argument_words(own.args, letters, values)
    outputs = dict(
        zip(present, shim.add(node.name, inputs, words, result_words(types)), strict=True)
    )
    for value in outputs.values():
        if "float" not in dtype_name(value) or op.gradient() is None:
            value.stop_gradient = True
    return op.pack(tuple(outputs.get(at) for at in range(len(results))))


def _check_mode(op: Op) -> None:
    if not paddle.framework.in_pir_mode():
        problem = "needs Paddle's new IR" if not paddle.in_dynamic_mode() else "is in dynamic mode"
        raise TypeError(f"{op.function_name}: this call {problem}, so it cannot join a graph")
    if not signature(op).unified:
        raise RuntimeError(
            f"{op.function_name}: its spec says `unified: false`, so it cannot be part of a "
            "static graph. Call it in dynamic mode, or under to_static(full_graph=False)"
        )
    if op.in_place:
        message = (
            f"{op.function_name}: Paddle's static graphs would lose an in-place write. "
            f"Call {op.name}, or use to_static(full_graph=False)"
        )
        if _is_sot_simulating():
            raise _whole_function_fallback(message)
        raise RuntimeError(message)


def _whole_function_fallback(message: str) -> Exception:
    """A mere break would turn the views that were taken before it into copies."""
    from paddle.jit.sot.opcode_translator.executor.opcode_executor import OpcodeExecutorBase
    from paddle.jit.sot.utils import ConditionalFallbackError

    # Only this kind passes through inlined calls. It needs a guard, so it gets one that holds.
    executor = OpcodeExecutorBase.call_stack[0]
    executor._graph.add_global_guarded_variable(executor.vframe.builtins["len"])
    error: Exception = ConditionalFallbackError(message, disable_eval_frame=True)
    return error


def _is_sot_simulating() -> bool:
    """SOT tries each call in a program of its own, to learn the shapes."""
    module: Any = sys.modules.get("paddle.jit.sot.infer_meta")
    program = paddle.static.default_main_program()
    return module is not None and program is module.VariableCreator().main_program


def _as_value(op: Op, arg: Arg, value: Any) -> Any:
    if not isinstance(value, paddle.Tensor):
        return value
    if not in_to_static_mode():
        raise TypeError(f"{op.name}: {arg.name} is a tensor of dynamic mode, in a static graph")
    return paddle.pir.core._convert_into_value(value)


def _abstract(op: Op, arg: Arg, value: Any) -> Any:
    if not isinstance(value, Value):
        return value
    start = f"{op.name}: {arg.name}"
    if not value.is_dense_tensor_type() or value.is_dist():
        raise TypeError(f"{start} is sparse or distributed, which opsmith does not support")
    dtype = dtype_name(value)
    if arg.tensor:
        if dtype not in DTYPES:
            raise TypeError(f"{start} is {dtype}, which opsmith does not support")
        return Abstract(tuple(_UNKNOWN if size < 0 else size for size in value.shape), dtype)
    if arg.kind == "int" and "int" in dtype and list(value.shape) in ([], [1]):
        return _UNKNOWN
    # SOT answers this by trying again with the number.
    raise TypeError(f"{start} must be a Python {arg.kind}, not a tensor of {dtype}")


def _letter(arg: Arg, value: Any) -> str:
    """See `nodes`."""
    if value is None:
        return "n"
    if isinstance(value, Value):
        return "t" if arg.tensor else "i"
    return "w" if arg.tensor else "a"


def _declared(result: Abstract | None, found_axes: tuple[int, ...]) -> Abstract:
    """An op that finds sizes has no batch axes."""
    assert result
    axes = enumerate(result.shape)
    shape = tuple(-1 if size is _UNKNOWN or axis in found_axes else size for axis, size in axes)
    return Abstract(shape, result.dtype)


class _Unknown:
    """A size that Paddle shows as -1. So is whatever is computed from it."""

    def _absorb(self, *_: Any) -> "_Unknown":
        return self

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _absorb
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _absorb

    def __repr__(self) -> str:
        return "-1"


_UNKNOWN = _Unknown()


class _Sizes(Sizes):
    def is_symbol(self, value: Any) -> bool:
        return value is _UNKNOWN

    def minimum(self, a: Any, b: Any) -> Any:
        return _UNKNOWN if _UNKNOWN in (a, b) else min(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return _UNKNOWN if _UNKNOWN in (a, b) else max(a, b)
