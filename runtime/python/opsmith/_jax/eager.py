"""Calls on arrays that are not traced. On the CPU they wait, to raise the op's own errors."""

import builtins
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from opsmith._gradient import picker
from opsmith._jax.kernel import Kernel
from opsmith._jax.node import Node
from opsmith._jax.primitive import call_p

Values = tuple[Any, ...]

# Each set of attribute values costs a compilation. An op that is given more than this many is run
# on the CPU without XLA, since its values probably change with every call.
MOST_PROGRAMS = 16

_PLAIN = {int, float, bool, str, type(None)}
_DTYPES = (np.dtype, type)
_SEVERAL = (tuple, list)
_OURS = re.compile(r"\b(Type|Value|Index|ZeroDivision|Memory|Import|Runtime)Error: (.*)", re.S)
_NO_MEMORY = re.compile(r"Out of memory allocating (\d+) bytes")

_programs: dict[Kernel, dict[tuple[Node, int], Any]] = {}


def register() -> None:
    call_p.def_impl(_run)


class Shortcut:
    """Goes straight to a compiled program, when a call has only arrays and plain attributes."""

    def __init__(self, kernel: Kernel, general: Callable[[Values], Any]) -> None:
        self._kernel, self._general = kernel, general
        self._tensors = kernel.op.tensor_positions
        self._attributes = [at for at, arg in enumerate(kernel.signature.args) if not arg.tensor]
        self._pick_tensors, self._pick_attributes = picker(self._tensors), picker(self._attributes)
        self._suits: dict[tuple[type, ...], bool] = {}
        self._programs: dict[str, Any] = {}

    def call(self, args: Values) -> Any:
        types = tuple(map(type, args))
        suits = self._suits.get(types)
        if suits is None:
            suits = self._suits[types] = self._is_plain(args)
        if not suits:
            return self._general(args)

        # Unlike the values, their text tells 1 from 1.0, and 0.0 from -0.0.
        key = repr(self._pick_attributes(args))
        program = self._programs.get(key)
        if program is None:
            if len(self._programs) >= MOST_PROGRAMS:
                return self._general(args)
            program = self._programs[key] = self._program(args)
        return _finish(self._kernel, program, self._pick_tensors(args))

    def _is_plain(self, args: Values) -> bool:
        tensors = (args[at] for at in self._tensors if args[at] is not None)
        return all(map(_is_concrete, tensors)) and all(
            type(args[at]) in _PLAIN or isinstance(args[at], _DTYPES) for at in self._attributes
        )

    def _program(self, args: Values) -> Any:
        attributes = {at: args[at] for at in self._attributes}

        def apply(*tensors: Any) -> Any:
            values = attributes | dict(zip(self._tensors, tensors, strict=True))
            return self._general(tuple(values[at] for at in sorted(values)))

        return _jit(self._kernel, apply)


def _run(*operands: Any, node: Node, mapped: int) -> Any:
    kernel = node.kernel
    programs = _programs.setdefault(kernel, {})
    program = programs.get((node, mapped))
    if program is None:
        is_crowded = len(programs) >= MOST_PROGRAMS and not mapped
        if kernel.obstacle or (is_crowded and _is_one_cpu(_devices(operands))):
            return _run_directly(node, operands)
        apply: Any = partial(call_p.bind, node=node, mapped=mapped)
        # Or `jax_debug_nans` would look inside for the source of a NaN, and come back here.
        apply._apply_primitive = True
        program = programs[node, mapped] = _jit(kernel, apply)
    with jax.disable_jit(False):
        return _finish(kernel, program, operands)


def _jit(kernel: Kernel, function: Any) -> Any:
    function.__name__ = function.__qualname__ = kernel.op.name
    return jax.jit(function, inline=True)


def _finish(kernel: Kernel, program: Any, operands: Sequence[Any]) -> Any:
    try:
        results = program(*operands)
        for result in results if isinstance(results, _SEVERAL) else (results,):
            # A tracer lacks this. Under `jit`, even a call on constants gives those.
            if wait := getattr(result, "block_until_ready", None):
                if result.platform() == "cpu":
                    wait()
                break
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if found := _OURS.search(str(error)):
            raise getattr(builtins, f"{found[1]}Error")(found[2]) from None
        if found := _NO_MEMORY.search(str(error)):
            raise MemoryError(f"{kernel.op.name}: cannot allocate {found[1]} bytes") from None
        _check_devices(kernel, operands)
        raise
    return results


def _run_directly(node: Node, operands: Sequence[Any]) -> list[Any]:
    """Runs the kernel on NumPy's views of the arrays."""
    _check_devices(node.kernel, operands)
    for device in _devices(operands):
        if device.platform != "cpu":
            raise TypeError(
                f"{node.kernel.op.name}: in JAX it runs only on the CPU, since "
                f"{node.kernel.obstacle}. Move its arrays from {device} with "
                'jax.device_put(x, jax.devices("cpu")[0])'
            )
    args = tuple(node.with_operands(map(np.asarray, operands)))
    results, _ = node.kernel.op.run(args, node.inherited, node.weak)
    place = next((_whole(it.sharding) for it in operands if _is_committed(it)), None)
    return [jax.device_put(_narrow(result), place) for result in results if result is not None]


def _narrow(array: Any) -> Any:
    dtype = jax.dtypes.canonicalize_dtype(array.dtype)
    if array.dtype == np.int64 and dtype == np.int32:
        array = np.clip(array, -(2**31), 2**31 - 1)
    with np.errstate(over="ignore"):
        return np.asarray(array, dtype)


def _whole(sharding: Any) -> Any:
    if isinstance(sharding, NamedSharding):
        return NamedSharding(sharding.mesh, PartitionSpec())
    return min(sharding.device_set, key=lambda device: device.id)


def _check_devices(kernel: Kernel, operands: Sequence[Any]) -> None:
    places = {frozenset(it.devices()) for it in operands if _is_committed(it)}
    if len(places) > 1:
        shown = sorted(", ".join(sorted(map(str, place))) for place in places)
        raise TypeError(
            f"{kernel.op.name}: one array is on {shown[0]}, but another is on {shown[1]}: "
            "a call cannot mix devices"
        ) from None


def _devices(operands: Sequence[Any]) -> set[Any]:
    return {device for it in operands if _is_concrete(it) for device in it.devices()}


def _is_one_cpu(devices: set[Any]) -> bool:
    return len(devices) <= 1 and all(device.platform == "cpu" for device in devices)


def _is_concrete(value: Any) -> bool:
    return isinstance(value, jax.Array) and not isinstance(value, jax.core.Tracer)


def _is_committed(value: Any) -> bool:
    return _is_concrete(value) and value.committed
