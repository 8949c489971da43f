"""Calls a function in the default mode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opsmith._native import LazyArray, LazyScalar
from opsmith.jit._containers import flatten, unflatten
from opsmith.jit._dynamic import SpecChecker, takes_self
from opsmith.jit._example import Example
from opsmith.jit._lazy.arguments import Restorer, wrap_arguments
from opsmith.jit._lazy.breaks import ARE_FORBIDDEN, Report
from opsmith.jit._lazy.plans import Plans
from opsmith.jit._lazy.session import Session
from opsmith.jit._lazy.steps import MEMO

_HINT = "Under to_static it stands for a NumPy value, and np.asarray() of it gives that."


class LazyGraphs:
    def __init__(self, function: Callable[..., Any], input_spec: Sequence[Any] | None) -> None:
        self._function = function
        self._check = SpecChecker(function, input_spec) if input_spec else None
        self._kept = int(takes_self(function))
        """How many arguments the function gets as they are."""
        self._plans = Plans()
        self._example: Example | None = None

    @property
    def trace_count(self) -> int:
        return self._plans.trace_count

    def call(
        self, args: tuple[Any, ...], kwargs: dict[str, Any], report: Report | None = None
    ) -> Any:
        function, plans = self._function, self._plans
        roots = [function, *args[:1]] if self._kept else [function]
        if report is None:
            session = Session(MEMO, plans.direct, plans, roots)
        else:
            session = Session(MEMO, {}, plans, roots)
            session.report = report
        lazy_kwargs, copies = kwargs, None
        if kwargs or (lazy_args := session.wrap_simple(args, self._kept)) is None:
            if (wrapped := wrap_arguments(session, args, kwargs, self._kept)) is None:
                return function(*args, **kwargs)
            lazy_args, lazy_kwargs, copies = wrapped
            del wrapped
        if self._check is not None:
            self._check(args, kwargs)
        result = None
        try:
            result = function(*lazy_args, **lazy_kwargs)
        except TypeError as error:
            _explain_type_error(error)
            raise
        finally:
            del lazy_args, lazy_kwargs
            try:
                result = session.close(result)
            finally:
                if session.population:
                    # Most often it is an attribute of `self`, which needs no search.
                    owner = getattr(function, "__self__", roots[-1])
                    session.realize(getattr(owner, "__dict__", None))
                if copies or session.population:
                    restorer = Restorer(session, copies or ())
                    del copies
                    restorer.write_back()
                    result = restorer.deeply(result)
                    restorer.sweep([result, *roots])
                    session.forget()
        if session.has_built or session.reads or not plans.trace_count:
            self._conclude(session, args, kwargs)
        return result

    def example(self) -> tuple[tuple[Any, ...], dict[str, Any]] | None:
        """The arguments of the latest call that needed a new plan. Its arrays hold only zeros."""
        return None if self._example is None else self._example.arguments()

    def _conclude(self, session: Session, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        if session.has_built or not self._plans.trace_count:
            self._plans.count_first_call()
            self._example = Example(args, kwargs)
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
        if not any(type(it) is np.ndarray for it in leaves):
            return value
        return unflatten(tree, [copied(it) if type(it) is np.ndarray else it for it in leaves])

    report, token = Report(), ARE_FORBIDDEN.set(False)
    try:
        engine = LazyGraphs(function, None)
        engine.call(tuple(map(copied, args)), {k: copied(v) for k, v in kwargs.items()}, report)
    finally:
        ARE_FORBIDDEN.reset(token)
    return report


def _explain_type_error(error: TypeError) -> None:
    """Compiled code that asks for exactly an array names the class that it got."""
    message = error.args[0] if len(error.args) == 1 else None
    names = (LazyArray.__name__, LazyScalar.__name__)
    if isinstance(message, str) and any(it in message for it in names) and _HINT not in message:
        error.args = (f"{message}. {_HINT}",)
