"""Records a call of a generated op, of any library, as one node."""

import operator
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from opsmith import _infer
from opsmith._dtypes import name_of
from opsmith._native import Op
from opsmith._signature import Arg, Signature, signature
from opsmith.jit import _sizes
from opsmith.jit._errors import Untraceable
from opsmith.jit._ir import Value
from opsmith.jit._memory import share_memory
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.operands import broadcast, destination, number_type, operand
from opsmith.jit._sizes import Size
from opsmith.jit._table import call
from opsmith.jit._tensor import Kind, Tensor


class _Symbols(_infer.Sizes):
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder

    def is_symbol(self, value: Any) -> bool:
        return type(value) is Size

    def hint(self, symbol: Size) -> Any:
        return symbol.hint

    def broadcast(self, a: Any, b: Any) -> Any:
        (length,) = broadcast(self._recorder, [(a,), (b,)])
        # Either may turn out to be 1, and the other 0.
        both = _sizes.minimum(_sizes.minimum(a, b), 1) if length is None else None
        return length if both is None else _sizes.maximum(a, b) * both

    def minimum(self, a: Any, b: Any) -> Any:
        return _sizes.minimum(a, b)

    def maximum(self, a: Any, b: Any) -> Any:
        return _sizes.maximum(a, b)


def record(op: Op, args: Sequence[Any]) -> Any:
    """The native dispatch calls this when an argument is a `Tensor` or a `Size`."""
    recorder: Recorder = next(it.recorder for it in args if type(it) in (Tensor, Size))
    own = signature(op)
    if not own.unified:
        raise Untraceable(f"{op.function_name} has `unified: false`, so it must run on each call")
    given = [_operand(recorder, own, *pair) for pair in zip(own.args, args, strict=True)]
    operands = [
        _list_as_tensor(recorder, own, at, given) if isinstance(it, list | tuple) else it
        for at, it in enumerate(given)
    ]
    described = [_describe(recorder, own, at, it) for at, it in enumerate(operands)]
    results, _ = _infer.infer(op, described, sizes=_Symbols(recorder))
    recorder.doubts += own.may_fail

    values = _new_values(recorder, own, results)
    recorder.libraries[op.library_name, op.fingerprint] = op.library
    names = {"library": op.library_name, "name": op.name, "fingerprint": op.fingerprint}
    recorder.add_node("call", operands, values, names)
    tensors = [it and recorder.wrap(value) for it, value in zip(results, values, strict=True)]
    if op.in_place:
        written = [pair for pair in own.inplace if results[pair[0]] is not None]
        targets = {position: destination(recorder, args[at]) for position, at in written}
        pairs = combinations((it.storage for it in targets.values()), 2)
        if any(share_memory(recorder, *pair) for pair in pairs):
            raise Untraceable(f"the destinations of {op.function_name} may share elements")
        for position, target in targets.items():
            target.assign(values[position])
            tensors[position] = target
    return op.pack(tuple(tensors))


def _operand(recorder: Recorder, own: Signature, arg: Arg, thing: Any) -> Any:
    """Lists stay as they are, until the other operands have settled their dtypes."""
    if thing is None or type(thing) is str or isinstance(thing, list | tuple):
        return thing
    if arg.kind == "dtype" and (name := name_of(thing)):
        return name
    if arg.tensor is None:
        if type(thing) is Tensor and thing.kind is Kind.SCALAR:
            return recorder.wrap(recorder.lift(thing).value, Kind.PYTHON)
        if issubclass(type(thing), np.generic):
            return thing.item()
        if number_type(thing) is None:
            raise Untraceable(f"{own.name}: {arg.name} must be a number to be traced")
    return operand(recorder, thing)


def _list_as_tensor(recorder: Recorder, own: Signature, at: int, operands: list[Any]) -> Any:
    """A list has no say in promotion, so it takes a dtype that changes nothing."""
    dtypes: list[Any] = []
    if (declared := own.args[at].tensor) is not None:
        dtypes = [
            it.dtype.name
            for arg, it in zip(own.args, operands, strict=True)
            if type(it) is Tensor and it.kind is not Kind.PYTHON
            if arg.tensor and declared.type_var and arg.tensor.type_var == declared.type_var
        ] or [it for it in declared.dtypes if it == "int64" and not declared.is_float]
    kind = call(recorder, np.array, operands[at]).dtype.kind
    wanted = set(dtypes)
    if len(wanted) != 1 or not (
        wanted < {"float32", "float64"} or (kind, *wanted) == ("i", "int64")
    ):
        raise Untraceable(
            f"{own.name}: {own.args[at].name} must be an array to be traced, not a list"
        )
    return call(recorder, np.array, operands[at], dtypes[0])


def _reads(rule: Any, position: int) -> bool:
    """Whether a part of a signature reads this attribute."""
    if isinstance(rule, dict):
        return rule.get("Attr") == position or _reads(list(rule.values()), position)
    return isinstance(rule, list | tuple) and any(_reads(it, position) for it in rule)


def _describe(recorder: Recorder, own: Signature, position: int, thing: Any) -> Any:
    """An argument, as shape inference takes it."""
    if type(thing) not in (Tensor, Size):
        return thing
    if (number := number_type(thing)) is None:
        return _infer.Abstract(thing.shape, thing.dtype.name)
    if own.args[position].tensor is not None:
        return number(1)
    if not _reads((own.args, own.returns, own.requires), position):
        return number(1)
    decides = position in own.deciding
    if type(thing) is Size and not recorder.is_exact and not decides:
        return thing
    if (known := recorder.peek(thing)) is not None:
        return known
    if number is not int or decides:
        raise Untraceable(f"{own.name}: {own.args[position].name} cannot depend on data")
    recorder.doubts += 1
    return _sizes.new_size(recorder, _sizes.Atom(own.args[position].name, None, False, thing.value))


def _new_values(
    recorder: Recorder, own: Signature, results: list[_infer.Abstract | None]
) -> list[Value]:
    found: dict[str, Any] = {}
    values = []
    for declared, result in zip(own.returns, results, strict=True):
        result = result or _infer.Abstract((), "bool")
        shape: list[Any] = [it if type(it) is Size else operator.index(it) for it in result.shape]
        named = list(zip(declared.found_axes, declared.found_names, strict=True))
        for axis, name in named:
            shape[axis] = found.get(name)
        values.append(recorder.new_value(tuple(shape), np.dtype(result.dtype)))
        found |= {name: values[-1].shape[axis] for axis, name in named}
    return values
