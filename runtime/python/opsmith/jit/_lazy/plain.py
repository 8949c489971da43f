"""The memo's entries for operations that NumPy does itself. Each gets the session and the call."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opsmith import _native
from opsmith.jit._lazy.breaks import WRITE
from opsmith.jit._lazy.calls import Kwargs, split
from opsmith.jit._lazy.forms import exists

if TYPE_CHECKING:
    from opsmith.jit._lazy.session import Session


class Breaking(NamedTuple):
    """An operation that no graph can hold."""

    reason: str

    def __call__(self, session: Session, *call: Any) -> Any:
        session.break_graph(self.reason)
        return session.call_plainly(*call)


class Failing(NamedTuple):
    """A rule has raised. The plain call should too, in NumPy's own words."""

    reason: str

    def __call__(self, session: Session, *call: Any) -> Any:
        session.run()
        result = session.call_plainly(*call)
        session.break_graph(self.reason)
        return result


def write(session: Session, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
    """Plain code may read an array that exists, so a write to it cannot wait."""
    if session.is_observed:
        session.reads += any(type(it) is np.ndarray for it in split(function, args, kwargs)[1])
    session.run(WRITE)
    return session.call_plainly(function, args, kwargs)


def view(session: Session, function: Any, args: tuple[Any, ...], kwargs: Kwargs) -> Any:
    """A view of an array that exists costs nothing, so NumPy makes it at once."""
    operands = split(function, args, kwargs)[1]
    if not all(map(exists, operands)):
        session.pause("the data decides where a view lies")
    return session.call_plainly(function, args, kwargs)


DIRECT_WRITE = _native.Direct(WRITE, write)
DIRECT_VIEW = _native.Direct(None, view)
