"""Calls a function marked `for_sot` once for each signature, and then repeats its operations."""

from __future__ import annotations

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from opsmith._native import Lazy
from opsmith.jit._containers import Tree, flatten, unflatten
from opsmith.jit._lazy.calls import Call, Kwargs, split
from opsmith.jit._lazy.plans import trim
from opsmith.jit._lazy.session import Session
from opsmith.jit._lazy.state import Effects, State, is_immutable, stamp

_MOST_FUNCTIONS = 256
_MOST_SIGNATURES = 128


class _Earlier(NamedTuple):
    """A lazy argument, or a leaf of an earlier call's result."""

    position: int


class _Recording(NamedTuple):
    state: State
    calls: list[tuple[Call, list[Any]]]
    tree: Tree
    leaves: list[Any]

    def repeat(self, session: Session, values: list[Any]) -> Any:
        def resolve(things: list[Any]) -> list[Any]:
            return [values[it.position] if type(it) is _Earlier else it for it in things]

        for call, operands in self.calls:
            values += flatten(session.apply(*call.filled(resolve(operands))))[0]
        return unflatten(self.tree, resolve(self.leaves))


class _Observer:
    """Stands between the lazy arrays and their session, and notes each operation."""

    def __init__(self, session: Session, lazies: list[Lazy], state: State) -> None:
        self.calls: list[tuple[Call, list[Any]]] = []
        self.is_repeatable = True
        self._session, self._state = session, state
        self._earlier: dict[int, _Earlier] = {}
        self._count = 0
        self._add(lazies)

    def __call__(self, function: Any, args: tuple[Any, ...], kwargs: Kwargs = None) -> Any:
        call, operands = split(function, args, kwargs)
        self.calls.append((call, [self.describe(it) for it in operands]))
        self._session.observe(None)
        try:
            result = self._session.apply(function, args, kwargs)
        except BaseException:
            self.is_repeatable = False
            raise
        finally:
            self._session.observe(self)
        self._add(flatten(result)[0])
        return result

    def describe(self, value: Any) -> Any:
        if isinstance(value, Lazy):
            self.is_repeatable &= id(value) in self._earlier
            return self._earlier.get(id(value))
        if type(value) is np.ndarray and not self._state.holds(value):
            return value.copy("K")
        return value

    def _add(self, leaves: list[Any]) -> None:
        # Only ids are kept, so that a value dies when it would unobserved.
        for position, leaf in enumerate(leaves, self._count):
            if isinstance(leaf, Lazy):
                self._earlier[id(leaf)] = _Earlier(position)
        self._count += len(leaves)


class _History:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.effects = Effects()
        self.recordings: dict[Hashable, _Recording] = {}


_lock = threading.RLock()


def call_unified(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """With no lazy argument, this is the plain call."""
    leaves, tree = flatten((args, kwargs))
    session = next((it._tape for it in leaves if isinstance(it, Lazy)), None)
    if session is None or not session.is_recording or session.is_observed:
        return function(*args, **kwargs)
    if any(type(it) is np.ndarray for it in (*args, *kwargs.values())):
        args, kwargs = _with_lazy_arrays(session, args, kwargs)
        leaves, tree = flatten((args, kwargs))
    lazies = [it for it in leaves if isinstance(it, Lazy)]
    if any(it._tape is not session for it in lazies):
        return function(*args, **kwargs)

    history = session.plans.histories.get(id(function)) or _History(function)
    firsts = {id(lazy): position for position, lazy in enumerate(lazies)}
    signature: Any = (
        tree,
        *(
            (type(it), it.dtype, it.shape, firsts[id(it)]) if isinstance(it, Lazy) else stamp(it)
            for it in leaves
        ),
    )
    roots = [function, *(it for it in leaves if not isinstance(it, Lazy))]
    before = State(roots, history.effects)
    recording = history.recordings.get(signature)
    if recording is not None and before.matches(recording.state):
        return recording.repeat(session, lazies)
    if not before.is_known:
        return function(*args, **kwargs)

    observer, reads = _Observer(session, lazies, before), session.reads
    session.observe(observer)
    try:
        result = function(*args, **kwargs)
    finally:
        session.observe(None)
    outputs, output_tree = flatten(result)
    leaves_now, tree_now = flatten((args, kwargs))
    if (
        session.is_recording
        and session.reads == reads
        and (tree, *map(id, leaves)) == (tree_now, *map(id, leaves_now))
        and all(isinstance(it, Lazy) or is_immutable(it) for it in outputs)
        and (state := before.after_call(lazies)) is not None
    ):
        outputs = [observer.describe(it) for it in outputs]
        if observer.is_repeatable:
            recording = _Recording(state, observer.calls, output_tree, outputs)
            _keep(session, history, signature, recording)
    return result


def _with_lazy_arrays(session: Session, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    wrapped: dict[int, Lazy] = {}

    def wrap(value: Any) -> Any:
        if type(value) is not np.ndarray:
            return value
        session.share(value)
        return wrapped.setdefault(id(value), session.wrap(value))

    return tuple(map(wrap, args)), {name: wrap(value) for name, value in kwargs.items()}


def _keep(session: Session, history: _History, signature: Hashable, recording: _Recording) -> None:
    with _lock:
        session.plans.histories[id(history.function)] = history
        history.recordings[signature] = recording
        trim(session.plans.histories, _MOST_FUNCTIONS)
        trim(history.recordings, _MOST_SIGNATURES)
