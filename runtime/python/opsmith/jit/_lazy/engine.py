"""Calls a function in the default mode."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from opsmith.jit._containers import flatten, unflatten
from opsmith.jit._dynamic import SpecChecker, takes_self
from opsmith.jit._lazy.arguments import Arguments, Restorer, RunsPlainly
from opsmith.jit._lazy.arrays import LazyArray, LazyScalar
from opsmith.jit._lazy.breaks import ARE_FORBIDDEN, Report
from opsmith.jit._lazy.plans import Plans
from opsmith.jit._lazy.reach import ATOMS
from opsmith.jit._lazy.session import Session
from opsmith.jit._lazy.steps import DEFAULT_ERROR_STATE, MEMO

_new_lock = type(threading.RLock())
_HINT = "Under to_static it stands for a NumPy value, and np.asarray() of it gives that."


class LazyGraphs:
    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        self._function = function
        self._check = SpecChecker(function, input_spec) if input_spec else None
        self._takes_self = takes_self(function)
        self._plans = Plans()
        self._example: tuple[Any, list[Any]] | None = None

    @property
    def trace_count(self) -> int:
        return self._plans.trace_count

    def call(
        self, args: Sequence[Any], kwargs: dict[str, Any], report: Report | None = None
    ) -> Any:
        session = Session(MEMO, DEFAULT_ERROR_STATE)
        session.plans, session.lock, session.report = self._plans, _new_lock(), report
        try:
            lazy_args, lazy_kwargs, copies = self._wrap(session, args, kwargs)
        except RunsPlainly:
            lazy_args = None
        if lazy_args is None:
            return self._function(*args, **kwargs)
        if self._check is not None:
            self._check(args, kwargs)
        result = None
        try:
            result = self._function(*lazy_args, **lazy_kwargs)
        except TypeError as error:
            _explain_type_error(error)
            raise
        finally:
            del lazy_args, lazy_kwargs
            try:
                session.run()
            finally:
                session.is_open = False
                if type(result) is LazyArray or type(result) is LazyScalar:
                    result = result._real
                if copies or session.population:
                    restorer = Restorer(session, copies)
                    del copies
                    restorer.write_back()
                    result = restorer.deeply(result)
                    restorer.sweep([result, *session.roots])
                    session.forget()
        if session.has_built or session.reads or not self._plans.trace_count:
            self._conclude(session, args, kwargs)
        return result

    def example(self) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """The arguments of the latest call that needed a new plan. Its arrays hold only zeros."""
        if self._example is None:
            return None
        tree, leaves = self._example
        if any(type(it) is _Weak and it() is None for it in leaves):
            return None
        args, kwargs = unflatten(tree, (it() if type(it) is _Weak else it for it in leaves))
        return args, kwargs

    def _wrap(self, session: Session, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """Gives the function's arguments, and the containers among them that are copies."""
        session.roots, lazies = [self._function], {}
        lazy_args, rest = [], args
        if self._takes_self and args:
            lazy_args, rest = [args[0]], args[1:]
            session.roots.append(args[0])
        for arg in rest:
            if type(arg) is np.ndarray:
                lazy_args.append(lazies.setdefault(id(arg), LazyArray(session, arg)))
            elif type(arg) in ATOMS:
                lazy_args.append(arg)
            else:
                break
        else:
            if not kwargs:
                return lazy_args, kwargs, ()
        kept = args[: len(args) - len(rest)]
        for copies_containers in (True, False):
            arguments = Arguments(session, self._function, copies_containers)
            arguments.roots += kept
            lazy_args = [*kept, *map(arguments.wrap, rest)]
            lazy_kwargs = {name: arguments.wrap(value) for name, value in kwargs.items()}
            if not arguments.copies or not arguments.has_aliases():
                break
        session.roots = arguments.roots
        return lazy_args, lazy_kwargs, arguments.copies

    def _conclude(self, session: Session, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        if session.has_built or not self._plans.trace_count:
            self._plans.count_first_call()
            kept = 1 if self._takes_self and args else 0
            leaves, tree = flatten(((None,) * kept + tuple(args[kept:]), kwargs))
            self._example = tree, [_stand_in(it) for it in (*args[:kept], *leaves[kept:])]
        if session.shared_at is not None:
            session.note_break("another thread uses a tensor", *session.shared_at)
        violation, session.violation = session.violation, None
        if violation is not None and ARE_FORBIDDEN.get():
            raise violation


def watch(function: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Report:
    """Calls the function once, on copies of its array arguments, and tells what happened."""
    copies: dict[int, Any] = {}

    def copied(value: Any) -> Any:
        if type(value) is np.ndarray:
            return copies.setdefault(id(value), value.copy("K"))
        leaves, tree = flatten(value)
        has_arrays = any(type(it) is np.ndarray for it in leaves)
        return (
            unflatten(tree, [it if type(it) is not np.ndarray else copied(it) for it in leaves])
            if has_arrays
            else value
        )

    report, token = Report(), ARE_FORBIDDEN.set(False)
    try:
        engine = LazyGraphs(function, None)
        engine.call(tuple(map(copied, args)), {k: copied(v) for k, v in kwargs.items()}, report)
    finally:
        ARE_FORBIDDEN.reset(token)
    return report


class _Weak(weakref.ref[Any]):
    pass


def _stand_in(value: Any) -> Any:
    if type(value) is np.ndarray:
        return np.broadcast_to(np.zeros((), value.dtype), value.shape)
    with suppress(TypeError):
        return _Weak(value)
    return value


def _explain_type_error(error: TypeError) -> None:
    """Compiled code that asks for exactly an array names the class that it got."""
    message = error.args[0] if len(error.args) == 1 else None
    names = (LazyArray.__name__, LazyScalar.__name__)
    if isinstance(message, str) and any(it in message for it in names) and _HINT not in message:
        error.args = (f"{message}. {_HINT}",)
