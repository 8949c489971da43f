"""What `np.errstate` has set. A graph notices no floating-point error."""

from collections.abc import Callable
from typing import Any

import numpy as np

_VARIABLE = getattr(getattr(getattr(np, "_core", None), "umath", None), "_extobj_contextvar", None)

error_state: Callable[[], Any] = np.geterr if _VARIABLE is None else _VARIABLE.get
"""Gives the same object until the state changes. NumPy 2's context variable is quick to read."""


def is_quiet() -> bool:
    """Whether a floating-point error is at most a warning."""
    return set(np.geterr().values()) <= {"ignore", "warn"}
