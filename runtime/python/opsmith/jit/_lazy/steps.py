"""Works out what an operation gives, by trying it alone on symbolic tensors, and remembers that."""

from __future__ import annotations

import contextvars
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opsmith import _native
from opsmith.jit._containers import flatten, unflatten
from opsmith.jit._errors import Untraceable
from opsmith.jit._lazy.arrays import WRITE
from opsmith.jit._lazy.calls import Call, Kwargs, split
from opsmith.jit._lazy.forms import Form, Role, declare, form_of_operand, form_of_tensor
from opsmith.jit._recorder import Recorder
from opsmith.jit._sizes import hint
from opsmith.jit._tensor import Kind, Tensor

if TYPE_CHECKING:
    from opsmith.jit._lazy.session import Session

# More than these are a list that stands for an array.
_MOST_NUMBER_INPUTS = 32


def _error_state_getter() -> Callable[[], Any]:
    """NumPy 2 keeps what `np.errstate` sets in a context variable, which is quick to read."""
    module = getattr(getattr(np, "_core", None), "umath", None)
    variable = getattr(module, "_extobj_contextvar", None)
    return np.geterr if variable is None else variable.get


_error_state = _error_state_getter()
MEMO = _native.Memo(
    (bool, type, np.dtype, EllipsisType, range, _native.Op),
    np.generic,
    _error_state,
    contextvars.Context().run(_error_state),
)


class Step(_native.Step):
    """An operation that a graph can hold."""

    call: Call
    forms: Sequence[Form | Role]
    pause: str | None
    """Why it cannot wait, if so."""
    shows_data: bool
    """Whether Python can learn of the data from its results, with no break."""
    _tree: Any
    _leaves: list[Any]
    _new: list[int]

    def __new__(cls, trial: _Trial) -> Step:
        leaves, tree = flatten(trial.result)
        given = {id(it): _Operand(k) for k, it in enumerate(trial.symbols) if type(it) is Tensor}
        new = [k for k, it in enumerate(leaves) if type(it) is Tensor and id(it) not in given]
        forms = [form_of_tensor(leaves[position]) for position in new]
        shows_data = any(None in form.shape or form.kind is Kind.PYTHON for form in forms)
        pause = "the data decides a result's size" if shows_data else None
        pause = pause or ("an operation may raise" if trial.recorder.doubts else None)
        results = [(it.kind is Kind.ARRAY, it) for it in forms]
        step = super().__new__(cls, results, tree is None and bool(new) and pause is None)
        step.call, step.forms, step.pause = trial.call, trial.forms, pause
        step.shows_data, step._tree, step._new = shows_data, tree, new
        step._leaves = [
            None if k in new else given.get(id(it), hint(it)) for k, it in enumerate(leaves)
        ]
        return step

    def new_values(self, operands: Sequence[Any]) -> list[Any]:
        """Makes the call, on real or symbolic operands."""
        result = self.call.make(operands)
        leaves = [result] if self._tree is None else flatten(result)[0]
        return [leaves[position] for position in self._new]

    def result(self, new: Sequence[Any], operands: Sequence[Any]) -> Any:
        leaves = [operands[it.position] if type(it) is _Operand else it for it in self._leaves]
        for position, lazy in zip(self._new, new, strict=True):
            leaves[position] = lazy._real if lazy._form.kind is Kind.PYTHON else lazy
        return unflatten(self._tree, leaves)


class _Operand(NamedTuple):
    position: int


class Breaking(NamedTuple):
    """An operation that no graph can hold."""

    reason: str

    def __call__(self, session: Session, *call: Any) -> Any:
        session.break_graph(self.reason)
        return session.call_plainly(*call)


class _Failing(NamedTuple):
    """A rule has raised. The plain call should too, in NumPy's own words."""

    reason: str

    def __call__(self, session: Session, *call: Any) -> Any:
        session.run()
        result = session.call_plainly(*call)
        session.break_graph(self.reason)
        return result


def _write(session: Session, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
    """Plain code may read an array that exists, so a write to it cannot wait."""
    if any(type(it) is np.ndarray for it in split(function, args, kwargs)[1]):
        session.reads += 1
    session.run(WRITE)
    return session.call_plainly(function, args, kwargs)


def _view(session: Session, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
    """A view of an array that exists costs nothing, so NumPy makes it at once."""
    operands = split(function, args, kwargs)[1]
    if any(isinstance(it, _native.Lazy) and it._real is None for it in operands):
        session.reads += 1
        session.run("the data decides where a view lies")
    return session.call_plainly(function, args, kwargs)


class _Trial:
    """The operation on symbolic operands, and the memo's entry for that."""

    def __init__(self, call: Call, operands: list[Any], forms: list[Form | Role]) -> None:
        self.call, self.forms, self.recorder = call, forms, Recorder(is_exact=True)
        pairs = zip(forms, operands, strict=True)
        self.symbols = [declare(self.recorder, *pair, is_dynamic=False) for pair in pairs]
        existing = {}
        for symbol, operand in zip(self.symbols, operands, strict=True):
            if type(symbol) is Tensor and symbol.kind is Kind.ARRAY:
                symbol.storage.input = None
                if type(operand) is np.ndarray or operand._real is not None:
                    existing[symbol.storage] = symbol.value
        self.entry: Any
        self.has_failed = True
        try:
            with self.recorder:
                self.result = call.make(self.symbols)
        except Untraceable as error:
            self.entry = Breaking(error.reason)
            return
        except Exception as error:
            self.entry = _Failing(f"tracing this raised {error!r}")
            return
        self.has_failed = False
        tensors = [it for it in flatten(self.result)[0] if type(it) is Tensor]
        if any(storage.value is not value for storage, value in existing.items()):
            self.entry = _write
        elif any(tensor.storage in existing for tensor in tensors):
            self.entry = _view
        else:
            self.entry = Step(self)

    @property
    def is_certain(self) -> bool:
        """Whether it needs nothing from a run, or is NumPy's to do anyway."""
        return not self.has_failed and getattr(self.entry, "pause", None) is None


def learn(
    function: Any, args: tuple[Any, ...], kwargs: Kwargs
) -> tuple[list[tuple[int, ...]], Any]:
    """Gives the numbers that the memo's entry depends on, by their positions, and the entry."""
    call, operands = split(function, args, kwargs)
    try:
        forms = [form_of_operand(it) for it in operands]
    except Untraceable as error:
        return [], Breaking(error.reason)
    ints, floats = (
        tuple(k for k, operand in enumerate(operands) if type(operand) is cls)
        for cls in (int, float)
    )

    def attempt(role: Role, positions: tuple[int, ...]) -> _Trial:
        chosen = set(positions)
        return _Trial(call, operands, [role if k in chosen else it for k, it in enumerate(forms)])

    if len(ints + floats) > _MOST_NUMBER_INPUTS:
        return [ints, floats], attempt(Role.CONSTANT, ints + floats).entry
    opaque = _Trial(call, operands, forms)
    is_blind = not opaque.recorder.peeks
    if not ints + floats or (is_blind and (opaque.is_certain or not (ints or opaque.has_failed))):
        return [], opaque.entry
    sized = attempt(Role.SIZE, ints) if ints else opaque
    if not sized.has_failed:
        return [ints, floats if sized.recorder.peeks else ()], sized.entry
    constant = attempt(Role.CONSTANT, ints + floats)
    if is_blind and type(constant.entry) is Breaking and constant.entry == opaque.entry:
        return [], constant.entry
    return [ints, floats], constant.entry
