"""A function as one graph that stands alone, with no guards on Python state and no effects."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import MethodType
from typing import Any, NamedTuple

import numpy as np

from opsmith.jit import _containers, _table
from opsmith.jit._containers import Layout, Tree, flatten, unflatten
from opsmith.jit._dynamic import InputSpec, checked_specs, match_specs, takes_self
from opsmith.jit._errors import Untraceable
from opsmith.jit._full import attributes, calls, control, effects, tracing
from opsmith.jit._full.outside import History
from opsmith.jit._full.trace import trace
from opsmith.jit._full.values import Choice, describe, is_constant, is_symbolic, usable
from opsmith.jit._function import unwrap
from opsmith.jit._program import Program
from opsmith.jit._tensor import Kind, Tensor

_EXAMPLE_LENGTH = 12
"""For a dynamic axis with no example. It is not 1, so it does not broadcast."""


class Input(NamedTuple):
    position: int


class Output(NamedTuple):
    position: int


class Constant(NamedTuple):
    value: Any


@dataclasses.dataclass(eq=False)
class Export:
    program: Program
    parameters: list[str]
    arguments: Tree
    """Of the tuple that has a value for each parameter."""
    argument_leaves: list[Input | Constant]
    weights: dict[str, Any]
    """The graph's other inputs, by name."""
    results: Tree
    result_leaves: list[Output | Constant]


def export(
    fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: dict[str, Any] | None = None,
    input_spec: Sequence[Any] | None = None,
    generic: bool = False,
    dynamic_axes: bool = False,
) -> Export:
    """Runs nothing. With no arguments it takes those of the latest trace, or makes some up.

    With `dynamic_axes`, each axis of an argument is dynamic. With `generic`, each is unless its
    length is 1, and a float argument is an input unless the trace needs its value. Without it, that
    goes for a NumPy scalar.
    """
    function, static = unwrap(fn)
    specs = checked_specs(input_spec) or (static.input_spec if static else None)
    history = History()
    if static is not None and static.full_graph:
        history.axes = static.engine.history().axes
    if args is None and not kwargs:
        args, kwargs = _example(fn, specs, prefers_specs=input_spec is not None)
    args, kwargs = tuple(args or ()), kwargs or {}
    if args and type(function) is not MethodType and takes_self(function):
        function, args = MethodType(function, args[0]), args[1:]
    bound = inspect.signature(function).bind(*args, **kwargs)
    bound.apply_defaults()
    names = list(bound.arguments)
    leaves, tree = flatten(tuple(bound.arguments.values()))
    # Each array must be an input of its own, however the example's arrays share memory.
    leaves = [np.zeros(it.shape, it.dtype) if type(it) is np.ndarray else it for it in leaves]
    values = dict(zip(names, unflatten(tree, leaves), strict=True))
    bound.arguments.update(values)
    by_id = match_specs(function, specs, bound.args, bound.kwargs)
    for leaf in leaves if generic or dynamic_axes else ():
        if type(leaf) is np.ndarray:
            lengths = [1 if generic and it == 1 else None for it in leaf.shape]
            by_id[id(leaf)] = InputSpec(lengths, leaf.dtype)

    def record() -> Export:
        outside, recorder = trace.outside, trace.recorder
        callee = tracing.read_function(function)
        outside.varying = (float,) if generic else (np.generic,)
        for name, value in values.items():
            bound.arguments[name] = outside.read(value, outside.script.constant(value), name)
        given = list(_leaves(tuple(bound.arguments.values()), tree))
        outside.varying = ()
        result_leaves, results = flatten(_settled(calls.call(callee, bound.args, bound.kwargs)))
        if written := effects.Effects(None).written:
            raise Untraceable(f"a graph that stands alone cannot change {written[0]}")

        positions = {id(it.tensor): at for at, it in enumerate(recorder.inputs)}
        inputs = {id(it) for it in given}
        weights = {
            str(it.name): np.asarray(it.example)
            for it in recorder.inputs
            if id(it.tensor) not in inputs
        }
        tensors = list(filter(is_symbolic, result_leaves))
        program, outputs = recorder.finish(tensors, plain=True), iter(range(len(tensors)))
        weights |= {f"constant.{at}": it for at, it in enumerate(program.constants)}
        return Export(
            program,
            names,
            tree,
            [Input(positions[id(it)]) if is_symbolic(it) else Constant(it) for it in given],
            weights,
            results,
            [Output(next(outputs)) if is_symbolic(it) else Constant(it) for it in result_leaves],
        )

    return tracing.with_retries(record, history, by_id)


def _example(fn: Any, specs: Any, prefers_specs: bool) -> tuple[Sequence[Any], dict[str, Any]]:
    function, static = unwrap(fn)
    example = static.engine.example() if static and not prefers_specs else None
    if example is not None and static is not None:
        was_unbound = type(function) is MethodType and type(static.function) is not MethodType
        return example[0][was_unbound:], example[1]
    leaves, tree = flatten(list(specs or ()))
    if not leaves or None in leaves:
        raise TypeError(
            f"the types of the arguments of {describe(function)} are not known: call it first, or "
            "give example arguments or an input_spec for each"
        )
    shapes = ([_EXAMPLE_LENGTH if it is None else it for it in spec.shape] for spec in leaves)
    return unflatten(tree, map(np.zeros, shapes, (it.dtype for it in leaves))), {}


def _leaves(value: Any, tree: Tree) -> Iterator[Any]:
    if tree is None:
        yield value
    else:
        for item, child in zip((_take_apart(value) or ((), ()))[1], tree.children, strict=True):
            yield from _leaves(item, child)


def _take_apart(value: Any) -> tuple[Layout, list[Any]] | None:
    if dataclasses.is_dataclass(type(value)):
        state = attributes.state_of(value)
        return Layout(type(value), tuple(state)), list(state.values())
    return _containers.take_apart(usable(value))


def _settled(value: Any) -> Any:
    """A copy of the result whose structure and types do not depend on the data."""
    if type(value) is Choice:
        merged = control.split(value, _settled)
        return _settled(_main_option(merged) if type(merged) is Choice else merged)
    if (parts := _take_apart(value)) is not None:
        copy = _containers.assemble(parts[0], list(map(_settled, parts[1])))
        return copy if isinstance(copy, tuple) else trace.journal.made(copy)
    if not is_symbolic(value) and not is_constant(value):
        raise Untraceable(f"a graph that stands alone cannot return {describe(value)}")
    return value


def _main_option(choice: Choice) -> Any:
    """The others are what an accumulator starts as, or the None at the end of a function."""
    options = {key: it for key, it in choice.options.items() if it is not None}
    for lesser in ((bool,), (bool, int), (bool, int, float)):
        options = {at: it for at, it in options.items() if it.__class__ not in lesser} or options
    if len(options) != 1:
        raise Untraceable("the type or the structure of the result depends on the data")
    ((key, main),) = options.items()
    is_number = main.__class__ in (int, float) or (
        type(main) is Tensor and main.kind is Kind.SCALAR
    )
    if not is_number or any(it is None for it in choice.options.values()):
        control.require(choice.tag == key, ValueError("the result has another type for this input"))
        return main
    if isinstance(main, np.generic):
        return control.split(choice, lambda it: _table.call(trace.recorder, main.__class__, it))
    return control.split(choice, lambda it: calls.call(main.__class__, (it,)))
