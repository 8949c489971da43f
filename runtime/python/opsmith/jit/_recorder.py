"""Collects the nodes of one graph, as operations on its tensors run."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from opsmith.jit import _table
from opsmith.jit._errors import Line, TraceError, Untraceable, user_line
from opsmith.jit._ir import NUMBER_DTYPES, DType, Node, Scope, Shape, Value, is_supported
from opsmith.jit._layout import Order, dense_strides, layout_of_array, order_of_array
from opsmith.jit._memory import Storage, copy_shared_elements, share_memory
from opsmith.jit._sizes import Atom, Guard, Size, atoms_in, decide, holds_now, new_size, prove, same
from opsmith.jit._tensor import Kind, Tensor

if TYPE_CHECKING:
    from opsmith.jit._program import Program

HAS_NUMPY_2 = int(np.__version__.partition(".")[0]) >= 2


class _Active(threading.local):
    def __init__(self) -> None:
        self.recorders: list[Recorder] = []


_active = _Active()


def current() -> Recorder | None:
    return _active.recorders[-1] if _active.recorders else None


@dataclass(eq=False, repr=False)
class Input:
    tensor: Tensor
    value: Value
    """What it holds when the graph starts."""
    name: str | None
    example: Any = None


class Recorder:
    def __init__(
        self,
        capture: Callable[[Recorder, Any], Tensor] | None = None,
        allows_writes: bool = True,
        is_exact: bool = False,
    ) -> None:
        """`capture` takes each NumPy array that meets a tensor. By default it is copied.

        With `is_exact`, the caller runs the graph only with the hints as its sizes, so guards are
        free. Symbols then serve only to keep the sizes out of the graph.
        """
        if not HAS_NUMPY_2:
            raise Untraceable(f"tracing needs NumPy 2, and this is {np.__version__}")
        self._capture = capture or Recorder._snapshot
        self.allows_writes, self.is_exact = allows_writes, is_exact
        self.is_recording = True
        self.root = Scope()
        self._scopes = [self.root]
        self.inputs: list[Input] = []
        self._inputs_by_id: dict[int, Tensor] = {}
        self.written_inputs: list[Storage] = []
        self.constants: dict[Value, Any] = {}
        self._snapshots: dict[int, Value] = {}
        self.libraries: dict[tuple[str, str], Any] = {}
        self.line: Line | None = None
        """Given to new nodes, in place of the line that is running."""
        self.doubts = 0
        """Counts the nodes that may raise when they run."""
        self.peeks = 0
        """Counts the looks at the value of a float input."""

        self.atoms: list[Atom] = []
        self.applied: dict[Any, Size] = {}
        self.guards_by_key: dict[Any, Guard] = {}
        self._numbers: dict[Any, Value] = {}
        self.has_writes = False
        self.knows_layouts = True
        """False once the data has decided an array's strides, which later results inherit."""
        self.by_layout: set[Storage] = set()
        """Those of which NumPy made a view or a copy, as their strides decided."""
        self.layout_guards: dict[Any, Guard] = {}
        """What strides were worked out from. They count only if the sharing of memory shows."""

    def __enter__(self) -> Recorder:
        _active.recorders.append(self)
        return self

    def __exit__(self, *error: object) -> None:
        _active.recorders.pop()

    @property
    def guards(self) -> list[Guard]:
        return list(self.guards_by_key.values())

    @staticmethod
    def supports(array: Any) -> bool:
        kind = type(array)
        return (kind is np.ndarray or issubclass(kind, np.generic)) and is_supported(array.dtype)

    def finish(self, leaves: Sequence[Any], plain: bool = False) -> Program:
        from opsmith.jit._program import Program

        program = Program(self, leaves, plain)
        self.is_recording = False
        return program

    # Inputs and constants

    def declare(self, shape: Shape, dtype: DType, kind: Kind, name: str | None = None) -> Tensor:
        """An input with no example. A length may be a new `Atom`, which becomes its symbol."""
        value = Value((), dtype, self.root, kind is Kind.PYTHON)
        value.shape = self._with_symbols(value, shape)
        tensor = Tensor(self, Storage(value, self.root, input=len(self.inputs)), value, kind)
        self.inputs.append(Input(tensor, value, name))
        return tensor

    def input(self, array: Any, dynamic: Any = (), name: str | None = None) -> Tensor:
        if type(array) in NUMBER_DTYPES:
            tensor = self.declare((), NUMBER_DTYPES[type(array)], Kind.PYTHON, name)
        elif id(array) in self._inputs_by_id:
            return self._inputs_by_id[id(array)]
        else:
            _check_is_supported(array)
            label = name or f"input{len(self.inputs)}"
            shape = tuple(
                Atom(f"{label}.shape[{axis}]", length, True) if axis in dynamic else length
                for axis, length in enumerate(array.shape)
            )
            kind = Kind.ARRAY if type(array) is np.ndarray else Kind.SCALAR
            tensor = self.declare(shape, array.dtype, kind, name)
        self.inputs[-1].example = array
        if tensor.kind is Kind.ARRAY:
            order = order_of_array(array)
            tensor.layout = dense_strides(tensor.shape, order) if order else layout_of_array(array)
            tensor.is_writeable = array.flags.writeable
            self._catch_up(tensor.storage)
            self._inputs_by_id[id(array)] = tensor
        return tensor

    def _catch_up(self, storage: Storage) -> None:
        """Gives a new input what has been written to the memory that it shares with others."""
        for written in self.written_inputs:
            if share_memory(self, written, storage):
                if len(self._scopes) > 1:
                    raise Untraceable("this array overlaps one that was written before")
                written.overlaps.append(storage)
                copy_shared_elements(self, written, storage)

    def constant(self, array: Any) -> Tensor:
        if type(array) in NUMBER_DTYPES:
            tensor = self.wrap(self.emit_number("item", [array], type(array)), Kind.PYTHON)
            tensor.known = array
            return tensor
        _check_is_supported(array)
        if not array.shape:
            kind = Kind.ARRAY if type(array) is np.ndarray else Kind.SCALAR
            return self.wrap(self.cast(array.item(), array.dtype), kind)
        value = Value(array.shape, array.dtype, self.root)
        self.constants[value] = copy = array.copy("K")
        tensor = self.wrap(value)
        tensor.layout = layout_of_array(copy)
        return tensor

    def _snapshot(self, array: Any) -> Tensor:
        """A constant, which is kept once however often the unchanged array is used."""
        value = self._snapshots.get(id(array))
        if value is not None and _is_same_array(self.constants[value], array):
            tensor = self.wrap(value)
            tensor.layout = layout_of_array(self.constants[value])
        elif (tensor := self.constant(array)).shape:
            self._snapshots[id(array)] = tensor.value
        return tensor

    def capture(self, array: Any) -> Tensor:
        return self._capture(self, array)

    def lift(self, thing: Any) -> Tensor:
        """The tensor for anything that NumPy would take as an array."""
        kind = type(thing)
        if kind is Tensor or kind is Size:
            if thing.recorder is not self:
                raise Untraceable("this tensor belongs to another graph")
            return thing if kind is Tensor else self.wrap(self.number(thing), Kind.PYTHON)  # type: ignore[no-any-return]
        if kind is np.ndarray:
            return self.capture(thing)
        if issubclass(kind, list | tuple | range):
            return _table.call(self, np.array, thing)  # type: ignore[no-any-return]
        return self.constant(thing)

    def wrap(self, value: Value, kind: Kind = Kind.ARRAY, order: Order = None) -> Tensor:
        """A tensor with memory of its own."""
        if kind is Kind.PYTHON and not value.is_number:
            number = type(value.dtype.type(0).item())
            value = self.emit_number("item", [value], number)
        elif kind is not Kind.PYTHON:
            value = self.cast(value, value.dtype)
        tensor = Tensor(self, Storage(value, self._scopes[-1], order), value, kind)
        tensor.layout = order and dense_strides(value.shape, order)
        return tensor

    # Nodes

    def emit(
        self, op: str, inputs: Sequence[Any], shape: Shape, dtype: DType, /, **attrs: Any
    ) -> Value:
        """A length of None in `shape` is one that only the run decides."""
        value = self.new_value(shape, dtype)
        self.add_node(op, inputs, [value], attrs)
        return value

    def emit_number(self, op: str, inputs: Sequence[Any], number: type, /, **attrs: Any) -> Value:
        value = self.emit(op, inputs, (), NUMBER_DTYPES[number], **attrs)
        value.is_number = True
        return value

    def new_value(self, shape: Shape, dtype: DType, is_number: bool = False) -> Value:
        if not is_supported(dtype):
            raise Untraceable(f"a graph has no dtype {dtype}")
        value = Value((), dtype, self._scopes[-1], is_number)
        value.shape = self._with_symbols(value, shape)
        return value

    def add_node(
        self,
        op: str,
        inputs: Sequence[Any],
        outputs: list[Value],
        attrs: dict[str, Any],
        scopes: tuple[Scope, ...] = (),
    ) -> None:
        if not self.is_recording:
            raise TraceError("this tensor was left over from a trace, and has no values")
        operands = [self.operand(it) for it in inputs]
        line = self.line or user_line()
        self._scopes[-1].nodes.append(Node(op, operands, attrs, outputs, line, scopes))

    def operand(self, thing: Any) -> Any:
        """The Value or constant that a node takes for it."""
        if type(thing) is Size:
            return self.number(thing)
        if type(thing) is int and not -(2**63) <= thing < 2**63:
            raise Untraceable(f"the integer {thing} does not fit in 64 bits")
        thing = thing.value if type(thing) is Tensor else thing
        if type(thing) is Value and not thing.scope.is_open:
            raise TraceError("this tensor was made in a branch or a loop, and is used outside it")
        return thing

    def cast(self, thing: Any, dtype: DType) -> Value:
        """A tensor of this dtype, for a tensor or a number."""
        thing = self.operand(thing)
        if type(thing) is not Value:
            return self.emit("cast", [thing], (), dtype, dtype=dtype.name)
        if thing.dtype == dtype and not thing.is_number:
            return thing
        return self.emit("cast", [thing], thing.shape, dtype, dtype=dtype.name)

    def truth(self, thing: Any) -> Value:
        tensor = self.lift(thing)
        for length in tensor.shape:
            if prove(length, "eq", 1) is False:
                bool(np.empty(2 * bool(prove(length, "ne", 0))))
        value = self.cast(tensor, np.dtype(bool))
        return self.emit("reshape", [value], (), value.dtype) if value.shape else value

    def require(self, condition: Any, error: str, message: str) -> None:
        """A run fails here unless the condition holds. `error` is one of the executor's kinds."""
        self.doubts += 1
        self.add_node("check", [condition], [], {"error": error, "message": message})

    # Sizes

    def _with_symbols(self, value: Value, shape: Shape) -> Shape:
        lengths = list(shape)
        for axis, length in enumerate(shape):
            if type(length) is Atom and length.value is value:
                lengths[axis] = lengths[length.axis or 0]
            elif length is None or type(length) is Atom:
                atom = length or Atom(f"s{len(self.atoms)}", None, True)
                atom.value, atom.axis = value, axis
                lengths[axis] = new_size(self, atom)
        return tuple(lengths)

    def number(self, size: Size) -> Value:
        """Computes a size in the graph."""
        if not self._has_number(size.terms):
            for position in atoms_in([size], skip=self._has_number):
                self._numbers[position] = self._compute_atom(self.atoms[position])
            total = None
            for atoms, coefficient in size.terms:
                term: Any = coefficient if coefficient != 1 or not atoms else None
                for position in atoms:
                    term = self._combine("mul", term, self._numbers[position])
                total = self._combine("add", total, term)
            assert total is not None
            self._numbers[size.terms] = total
        return self._numbers[size.terms]

    def _has_number(self, key: Any) -> bool:
        return key in self._numbers and self._numbers[key].scope.is_open

    def _compute_atom(self, atom: Atom) -> Value:
        if atom.value is None:
            return self.emit_number("number", atom.operands, int, name=atom.function)
        if atom.axis is None:
            return atom.value
        return self.emit_number("size", [atom.value], int, axis=atom.axis)

    def _combine(self, name: str, a: Any, b: Any) -> Any:
        return b if a is None else self.emit_number("number", [a, b], int, name=name)

    def may_hold(self, a: Any, comparison: str, b: Any) -> bool:
        """Checks what a node requires of sizes. What is not known yet, the executor checks."""
        is_guarded = self.is_exact or holds_now(a, comparison, b) is False
        outcome = (decide if is_guarded else prove)(a, comparison, b)
        self.doubts += outcome is None
        return outcome is not False

    @contextmanager
    def finding_layout(self) -> Iterator[None]:
        """Sends new guards to `layout_guards`."""
        before, self.guards_by_key = self.guards_by_key, self.layout_guards
        try:
            yield
        finally:
            self.guards_by_key = before

    def peek(self, thing: Any) -> Any:
        """The value of a Python number, if it is the same in each run. Otherwise None."""
        if type(thing) is Size:
            return int(thing) if self.is_exact and thing.hint is not None else None
        if type(thing) is Tensor:
            self.peeks += thing.known is not None
            return thing.known
        return thing

    # Branches and loops

    @contextmanager
    def scope(self) -> Iterator[Scope]:
        """Records apart. Afterwards, each storage from outside holds what it held before."""
        scope = Scope()
        self._scopes.append(scope)
        try:
            yield scope
        finally:
            self._scopes.pop().is_open = False
            # While the scope is open, `written` holds the values to restore.
            for storage, before in scope.written.items():
                scope.written[storage], storage.value = storage.value, before

    def write(self, storage: Storage, value: Value) -> None:
        if storage.scope is not self._scopes[-1]:
            self._scopes[-1].written.setdefault(storage, storage.value)
        storage.value = value

    def parameter(self, like: Value, loose: Any = ()) -> Value:
        shape = tuple(None if axis in loose else it for axis, it in enumerate(like.shape))
        self._scopes[-1].params.append(self.new_value(shape, like.dtype, like.is_number))
        return self._scopes[-1].params[-1]

    def add_if(
        self,
        condition: Value,
        then: Scope,
        then_values: Sequence[Value],
        otherwise: Scope,
        else_values: Sequence[Value],
    ) -> list[Value]:
        then.results, otherwise.results = list(then_values), list(else_values)
        outputs = [self._either(*pair) for pair in zip(then_values, else_values, strict=True)]
        self.add_node("if", [condition], outputs, {}, (then, otherwise))
        return outputs

    def add_while(
        self,
        condition: Value,
        initial: Sequence[Value],
        body: Scope,
        again: Value,
        following: Sequence[Value],
    ) -> list[Value]:
        body.results = [again, *following]
        outputs = [self._either(*pair) for pair in zip(initial, following, strict=True)]
        self.add_node("while", [condition, *initial], outputs, {}, (body,))
        return outputs

    def _either(self, a: Value, b: Value) -> Value:
        shape = tuple(m if same(m, n) else None for m, n in zip(a.shape, b.shape, strict=True))
        return self.new_value(shape, a.dtype, a.is_number and b.is_number)

    def may_alias(self, tensor: Tensor, candidates: Sequence[Tensor]) -> None:
        """Says that only the run decides whether `tensor` shares memory with each of them."""
        for candidate in candidates:
            self.knows_layouts &= candidate.layout is None
            if candidate.kind is Kind.ARRAY and candidate.storage is not tensor.storage:
                tensor.storage.origins.append(candidate.storage)
                candidate.storage.heirs.append(tensor.storage)


def _check_is_supported(array: Any) -> None:
    if not Recorder.supports(array):
        kind = type(array)
        what = f"dtype {array.dtype}" if kind is np.ndarray else f"values of type {kind.__name__}"
        raise Untraceable(f"a graph has no {what}")


def _is_same_array(a: Any, b: Any) -> bool:
    return (a.dtype, a.shape) == (b.dtype, b.shape) and bool(a.tobytes() == b.tobytes())


# The rules need the class above, and a recorder needs the table that they fill.
import opsmith.jit._rules  # noqa: E402, F401
