"""Prints a traced function as a YAML op."""

import inspect
import json
import keyword
import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from opsmith import _native
from opsmith.jit import _containers
from opsmith.jit._errors import TraceError
from opsmith.jit._full import export
from opsmith.jit._full.exporting import Output
from opsmith.jit._ir import DType, Value
from opsmith.jit._sizes import FORMATS, SIGNS, Size, atoms_in, hint
from opsmith.jit._to_spec.axes import Axes, batch_size_refusal
from opsmith.jit._to_spec.formula import Formula, Names, formula_type
from opsmith.jit._to_spec.steps import refusal, steps_for


def to_spec(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str:
    """The YAML of an op that computes what `fn` does on arguments like these.

    `fn` may use elementwise maths, and reductions of the last axis. Its arrays and floats become
    the op's arguments, followed by any arrays that it captures. Other arguments are fixed.
    """
    text = _Spec(fn, export(fn, args, kwargs, generic=True)).text()
    try:
        _native.check_specs([("to_spec.yaml", text)], False)
    except _native.SpecError as error:
        raise TraceError(f"the op language cannot hold this function:\n{error}") from None
    return text


class _Spec:
    def __init__(self, function: Callable[..., Any], traced: Any) -> None:
        self._function, self._guards = function, traced.program.guards
        graph = traced.program.graph
        if traced.program.writes:
            raise refusal("a write to an argument or to a captured array")
        results = list(_results(traced))
        self._steps = steps_for(graph.nodes, [value for _, value in results])
        self._axes = Axes(self._steps)

        names, fixed = Names(), {}
        self._args: dict[str, Value] = {}
        inputs = zip(json.loads(traced.program.text)["inputs"], graph.inputs, strict=True)
        for label, value in sorted(
            ((it["name"], value) for it, value in inputs), key=lambda it: it[0] in traced.weights
        ):
            if label in traced.weights and not value.shape:
                fixed[value] = np.asarray(traced.weights[label]).item()
            else:
                self._args[names.fresh(_identifier(label))] = value
        self._returns = {names.fresh(*stems): value for stems, value in results}
        self._tensors = [it for it in self._args.values() if not it.is_number]
        floats = [it.dtype for it in self._tensors if formula_type(it.dtype) is float]
        self._promoted = _promoted(floats)

        self._formula = Formula(self._axes, names, {it.dtype for it in self._tensors})
        for name, value in self._args.items():
            self._formula.declare(value, name)
        for value, number in fixed.items():
            self._formula.fix(value, number)

    def text(self) -> str:
        self._check_batches()
        self._formula.write(self._steps, self._returns)
        name = getattr(self._function, "__name__", type(self._function).__name__)
        lines = [f"- op: {'traced' if name == '<lambda>' else Names().fresh(_identifier(name))}"]
        if summary := (getattr(self._function, "__doc__", None) or "").strip().split("\n\n")[0]:
            words = "".join(it if it.isprintable() else " " for it in summary).split()
            lines.append(f"  doc: {json.dumps(' '.join(words), ensure_ascii=False)}")
        lines += ["  args:", *(f"    {line}" for line in self._arguments()), "  returns:"]
        for name, value in self._returns.items():
            is_promoted = value.dtype == self._promoted
            dtype = "T" if self._promoted is not None and is_promoted else value.dtype.name
            lines.append(f"    {name}: {dtype}[{', '.join(['...', *self._core(value)])}]")
        if conditions := list(dict.fromkeys(self._conditions())):
            lines.append(f"  requires: {json.dumps(conditions, ensure_ascii=False)}")
        lines += ["  formula: |", *(f"    {it}" for it in self._formula.statements)]
        return "\n".join(lines) + "\n"

    def _arguments(self) -> list[str]:
        has_batch = any(self._axes.batch_of(it) for it in self._tensors)
        lines = []
        for name, value in self._args.items():
            dtype = "T" if formula_type(value.dtype) is float else value.dtype.name
            batch = ["..."] if self._axes.batch_of(value) or not has_batch else []
            axes = ", ".join(batch + self._core(value)) or "()"
            lines.append(f"{name}: {'float' if value.is_number else f'{dtype}[{axes}]'}")
        # Only the last arguments can have defaults.
        parameters = inspect.signature(self._function).parameters
        for position, (name, value) in reversed(list(enumerate(self._args.items()))):
            default = parameters[name].default if name in parameters else None
            if not value.is_number or type(default) not in (int, float):
                break
            lines[position] += f" = {float(default)!r}"  # type: ignore[arg-type]
        return lines

    def _core(self, value: Value) -> list[str]:
        return [self._formula.size(self._axes.size_of(value))] if self._axes.has_core(value) else []

    def _check_batches(self) -> None:
        def batch(value: Value) -> tuple[Any, ...]:
            return tuple(map(hint, self._axes.batch_of(value)))

        problem = "results that do not all have the batch axes of all the arguments"
        try:
            whole = np.broadcast_shapes(*map(batch, self._tensors))
        except ValueError:
            raise refusal(problem) from None
        for found in map(batch, self._returns.values()):
            # None is a length that only a run decides.
            pairs = zip(found, whole, strict=False)
            if len(found) != len(whole) or any(a not in (None, b) for a, b in pairs):
                raise refusal(problem)

    def _conditions(self) -> Iterator[str]:
        """What the function's Python took for granted about sizes."""
        for guard in self._guards:
            sides = guard.left, guard.right
            is_broadcast = guard.comparison == "eq" and all(type(it) is Size for it in sides)
            if not is_broadcast:
                yield f" {SIGNS[guard.comparison]} ".join(map(self._size_text, sides))

    def _size_text(self, size: Any) -> str:
        if type(size) is not Size:
            return str(size)
        texts: dict[int, str] = {}
        for position in atoms_in([size]):
            atom = size.recorder.atoms[position]
            if atom.value is not None and atom.axis is not None:
                texts[position] = self._formula.size(
                    self._axes.size_at(atom.value, atom.axis, None)
                )
            elif atom.function is None:
                raise batch_size_refusal(None)
            else:
                operands = (
                    it.format(texts.__getitem__) if type(it) is Size else it for it in atom.operands
                )
                texts[position] = FORMATS[atom.function].format(*operands)
        return size.format(texts.__getitem__)


def _results(traced: Any) -> Iterator[tuple[tuple[str, ...], Value]]:
    """Each with the names that would suit it."""
    leaves, outputs = traced.result_leaves, traced.program.graph.outputs
    if not leaves or not all(type(it) is Output and not outputs[it[0]].is_number for it in leaves):
        raise refusal("a result that is no array")
    shape = _containers.unflatten(traced.results, leaves)
    labels = list(getattr(shape, "_fields", shape)) if type(shape) is not Output else []
    if len(labels) != len(leaves) or not all(type(it) is str for it in labels):
        labels = ["y"] if len(leaves) == 1 else [f"y{k}" for k in range(len(leaves))]
    for label, leaf in zip(labels, leaves, strict=True):
        yield (_identifier(label), "out"), outputs[leaf[0]]


def _identifier(label: str) -> str:
    name = re.sub(r"\W+", "_", label.removeprefix("self.")).strip("_")
    name = name if name.isidentifier() else "value"
    return f"{name}_" if keyword.iskeyword(name) else name


def _promoted(dtypes: list[DType]) -> DType | None:
    """The dtype that `T` takes."""
    widest = max(dtypes, key=lambda it: it.itemsize, default=None)
    is_mixed = len(set(dtypes)) > 1 and widest is not None and widest.itemsize == 2
    return np.dtype("float32") if is_mixed else widest
