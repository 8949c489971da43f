"""A finished trace: the executor's graph, and how its results become the function's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from opsmith import _native
from opsmith.jit._guards import Guards
from opsmith.jit._ir import NUMBER_TYPES, Graph, Value, all_nodes
from opsmith.jit._lower import Lowering
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import Size
from opsmith.jit._tensor import Kind, Tensor
from opsmith.jit._views import View, inverse


class Place(NamedTuple):
    """An item of the call's `inputs`, the graph's `results`, or the `views` made of those."""

    group: str
    position: int


class Program:
    def __init__(self, recorder: Recorder, leaves: Sequence[Any], plain: bool = False) -> None:
        """With `plain`, each leaf is a result of the graph, and so is each written input."""
        self._results: list[tuple[Value, bool]] = []
        self._views: list[tuple[Place, View, list[Any]]] = []
        self._places: dict[int, Place] = {}
        tensors = [recorder.lift(leaf) for leaf in leaves]
        users = Counter(it.storage for it in {id(it): it for it in tensors}.values())
        self.outputs = [
            self._result(it.value, it.kind) if plain else self._place(it, users[it.storage] == 1)
            for it in tensors
        ]
        written = [
            (position, it.tensor.storage.value)
            for position, it in enumerate(recorder.inputs)
            if it.tensor.storage.value is not it.value
        ]
        self.writes = [
            (position, len(self._results) + k) for k, (position, _) in enumerate(written)
        ]
        self.is_direct = self.outputs == [Place("results", k) for k in range(len(self._results))]
        """Whether the graph's results are the leaves, as they are."""
        outputs = [value for value, _ in self._results] + [value for _, value in written]
        if plain:
            self._results += [(value, False) for _, value in written]
        self._is_plain = plain

        nodes = list(recorder.root.nodes)
        used = _values_read(nodes) | set(outputs)
        self.positions = [
            position
            for position, it in enumerate(recorder.inputs)
            if it.value in used or not recorder.is_exact
        ]
        """The recorder's inputs that the graph takes. The constants follow them."""
        inputs = [recorder.inputs[position] for position in self.positions]
        constants = {value: it for value, it in recorder.constants.items() if value in used}
        self.constants = tuple(constants.values())
        self.graph = Graph([it.value for it in inputs] + list(constants), nodes, outputs)
        self.libraries = list(recorder.libraries.values())

        lowering = Lowering()
        guards, self.depends_on_layout = None, False
        if not recorder.is_exact:
            # Whether a reshape made a view shows only in a write, or in a result's memory.
            shared = [it for it in users if users[it] > 1 or it.input is not None or it.is_copy]
            shows = recorder.has_writes or (not plain and recorder.by_layout.intersection(shared))
            self.depends_on_layout = bool(shows and recorder.by_layout)
            guards = Guards(recorder, [at for at, _ in written], self.depends_on_layout)
        self._checks = guards.checks if guards else []
        self.guards = guards.on_sizes if guards else recorder.guards
        self._expected = [(it.value, guards.axes(it.value)) for it in inputs] if guards else []
        for k, it in enumerate(inputs):
            axes = self._expected[k][1] if guards else [None] * len(it.value.shape)
            lowering.add_input(it.value, axes, it.name)
        for k, value in enumerate(constants):
            lowering.add_input(value, [None] * len(value.shape), f"constant.{k}")
        self.text = lowering.text(nodes, self._results, [] if plain else written)

    @property
    def has_checks(self) -> bool:
        """Whether it asks more of its inputs than the executor checks."""
        return bool(self._checks)

    @cached_property
    def native(self) -> Any:
        return _native.Graph(self.text, self.libraries)

    def accepts(self, inputs: Sequence[Any]) -> bool:
        lengths: dict[str, int] = {}
        for it, (value, axes) in zip(inputs, self._expected, strict=True):
            if value.is_number:
                if type(it) is not NUMBER_TYPES[value.dtype]:
                    return False
            elif not Recorder.supports(it) or (it.dtype, it.ndim) != (value.dtype, len(axes)):
                return False
            for length, axis in zip(np.shape(it), axes, strict=True):
                if length != (axis if type(axis) is int else lengths.setdefault(axis, length)):
                    return False
        return self._passes_checks(inputs)

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        return self._leaves(inputs, self.native.run(*inputs, *self.constants))

    def call(self, inputs: Sequence[Any]) -> list[Any] | None:
        """Runs it, or gives None if it does not accept the inputs."""
        if self._checks and not self._passes_checks(inputs):
            return None
        results = self.native.try_run(*inputs, *self.constants)
        return None if results is None else self._leaves(inputs, results)

    def _passes_checks(self, inputs: Sequence[Any]) -> bool:
        try:
            for check in self._checks:
                if not check(inputs):
                    return False
        except (AttributeError, IndexError, ValueError, ZeroDivisionError):
            # An input of another type or rank, or a size that the trace had ruled out.
            return False
        return True

    def _leaves(self, inputs: Sequence[Any], results: Sequence[Any]) -> list[Any]:
        if self._is_plain:
            for position, result in self.writes:
                inputs[position][...] = results[result]
            return list(results[: len(self.outputs)])
        if self.is_direct:
            return list(results)
        views: list[Any] = []
        groups = {"inputs": inputs, "results": results, "views": views}
        for (group, position), step, operands in self._views:
            numbers = [results[it.position] if type(it) is Place else it for it in operands]
            views.append(step.of_array(groups[group][position], numbers))
        return [groups[group][position] for group, position in self.outputs]

    def _result(self, value: Value, kind: Kind) -> Place:
        self._results.append((value, kind is Kind.SCALAR))
        return Place("results", len(self._results) - 1)

    def _view(self, parent: Place, step: View, operands: list[Any]) -> Place:
        self._views.append((parent, step, operands))
        return Place("views", len(self._views) - 1)

    def _place(self, tensor: Tensor, is_sole_user: bool) -> Place:
        """Results share memory with each other and with the inputs, as the plain call's do."""
        recorder, storage = tensor.recorder, tensor.storage
        storage.check_is_current()
        is_alone = is_sole_user and storage.input is None and id(tensor) not in self._places
        if is_alone and tensor.is_view and tensor.is_writeable and tensor.layout is None:
            self._places[id(tensor)] = self._result(tensor.value, tensor.kind)
        chain = []
        while id(tensor) not in self._places and tensor.parent is not None:
            chain.append(tensor)
            tensor = tensor.parent
        if id(tensor) not in self._places:
            self._places[id(tensor)] = self._place_whole(tensor)
        place = self._places[id(tensor)]
        for view in reversed(chain):
            assert view.view_step is not None
            operands = [
                self._result(recorder.operand(it), Kind.SCALAR) if type(it) in (Size, Value) else it
                for it in view.view_step.operands
            ]
            place = self._places[id(view)] = self._view(place, view.view_step, operands)
        return place

    def _place_whole(self, tensor: Tensor) -> Place:
        storage, recorder = tensor.storage, tensor.recorder
        if storage.input is not None:
            return Place("inputs", storage.input)
        value = recorder.operand(tensor)
        if storage.order is None:
            return self._result(value, tensor.kind)
        shape = tuple(value.shape[axis] for axis in storage.order)
        dense = recorder.emit("transpose", [value], shape, value.dtype, axes=list(storage.order))
        back = View("transpose", {"axes": inverse(storage.order)}, [])
        return self._view(self._result(dense, Kind.ARRAY), back, [])


def _values_read(nodes: list[Any]) -> set[Value]:
    read: set[Value] = set()
    for node in all_nodes(nodes):
        for operands in (node.inputs, *(scope.results for scope in node.scopes)):
            read.update(it for it in operands if type(it) is Value)
    return read
