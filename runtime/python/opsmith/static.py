"""Graphs built by hand, from symbolic tensors that cannot be changed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opsmith.jit._dynamic import InputSpec
from opsmith.jit._program import Program
from opsmith.jit._recorder import Recorder
from opsmith.jit._rules.indexing import with_items_set
from opsmith.jit._sizes import Atom, Size
from opsmith.jit._tensor import Kind, Tensor

__all__ = ["Graph", "InputSpec", "Tensor", "setitem"]


class Graph:
    """Declare inputs, compute with them as with NumPy arrays, name the outputs, and run it.

    >>> graph = Graph()
    >>> x = graph.input("x", [None, 8], "float32")
    >>> graph.output(np.tanh(x).sum(axis=1))
    >>> y = graph.run(x=np.ones((3, 8), "float32"))
    """

    def __init__(self) -> None:
        self._recorder = Recorder(allows_writes=False)
        self._specs: dict[str, InputSpec] = {}
        self._named_sizes: dict[str, Size] = {}
        self._outputs: list[Any] = []
        self._program: Program | None = None

    def __enter__(self) -> "Graph":
        return self

    def __exit__(self, *error: object) -> None:
        """A `with` block only groups the lines that build a graph."""

    def input(self, name: str, shape: Sequence[int | str | None], dtype: Any = "float32") -> Tensor:
        """A length of None may be any. So may a string, but it is the same wherever it stands."""
        if name in self._specs:
            raise ValueError(f"the graph already has an input named {name!r}")
        spec = InputSpec([None if isinstance(it, str) else it for it in shape], dtype, name)
        if not Recorder.supports(np.empty(0, spec.dtype)):
            raise TypeError(f"{name}: a graph has no dtype {spec.dtype}")
        atoms: dict[str, Any] = dict(self._named_sizes)
        labels = [it if isinstance(it, str) else f"{name}.shape[{k}]" for k, it in enumerate(shape)]
        lengths = [
            atoms.setdefault(label, Atom(label, None, True)) if length is None else length
            for label, length in zip(labels, spec.shape, strict=True)
        ]
        tensor = self._recorder.declare(tuple(lengths), spec.dtype, Kind.ARRAY, name)
        self._named_sizes |= {
            label: size for label, size in zip(labels, tensor.shape, strict=True) if label in atoms
        }
        self._specs[name], self._program = spec, None
        return tensor

    def constant(self, array: Any) -> Tensor:
        """A copy of an array, as a tensor. Arrays that meet a tensor become one on their own."""
        return self._recorder.constant(np.asarray(array))

    def output(self, *tensors: Any) -> None:
        """Adds to what `run` returns."""
        self._outputs += [self._recorder.lift(tensor) for tensor in tensors]
        self._program = None

    def run(self, /, *arrays: Any, **named: Any) -> Any:
        """Takes the inputs in order or by name. Gives the one output, or a tuple of them."""
        names = list(self._specs)
        if len(arrays) > len(names) or set(named) != set(names[len(arrays) :]):
            given = f"{len(arrays)} by position and {sorted(named)} by name"
            raise TypeError(f"the graph's inputs are {names}, but it was given {given}")
        inputs = [*arrays, *(named[name] for name in names[len(arrays) :])]
        for (name, spec), array in zip(self._specs.items(), inputs, strict=True):
            spec.check(array, name)
        results = self._compiled().run(inputs)
        return results[0] if len(results) == 1 else tuple(results)

    __call__ = run

    def __str__(self) -> str:
        return str(Program(self._recorder, self._outputs, plain=True).graph)

    def _compiled(self) -> Program:
        if not self._outputs:
            raise ValueError("the graph has no outputs: name them with graph.output(...)")
        if self._program is None:
            self._program = Program(self._recorder, self._outputs, plain=True)
        return self._program


def setitem(x: Any, index: Any, value: Any) -> Any:
    """A copy of `x` in which `x[index] = value`. It takes symbolic tensors and plain arrays."""
    parts = [x, value, *(index if isinstance(index, tuple) else [index])]
    parts += [it for part in parts if type(part) is slice for it in (part.start, part.stop)]
    recorder = next((it.recorder for it in parts if type(it) in (Tensor, Size)), None)
    if recorder is not None:
        return recorder.wrap(with_items_set(recorder, recorder.lift(x), index, value))
    if hasattr(x, "at"):
        return x.at[index].set(value)
    if hasattr(x, "clone"):
        copy = x.clone()
    else:
        copy = x.copy() if isinstance(x, np.ndarray) else np.array(x)
    copy[index] = value
    return copy
