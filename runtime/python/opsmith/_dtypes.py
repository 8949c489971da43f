"""The name of any framework's dtype, for a `dtype` attribute."""

import sys
from functools import lru_cache
from typing import Any


def name_of(value: Any) -> str | None:
    """None for what is neither a dtype nor a name."""
    if isinstance(value, str):
        return value
    try:
        return _name_of(value)
    except TypeError:
        # Only an object that has no hash gets here.
        return _name_of.__wrapped__(value)


@lru_cache(typed=True)
def _name_of(value: Any) -> str | None:
    numpy: Any = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.dtype):
        return str(value)
    if isinstance(value, type):
        # NumPy's scalar types, and JAX's stand-ins for them. `float` means another dtype to each.
        is_scalar_type = numpy and (issubclass(value, numpy.generic) or hasattr(value, "dtype"))
        try:
            return str(numpy.dtype(value)) if is_scalar_type else None
        except (TypeError, ValueError):
            return None
    kind = type(value).__name__.lower()
    # The last two are Paddle's.
    is_dtype = "dtype" in kind or kind in ("datatype", "vartype")
    return str(value).rpartition(".")[2] if is_dtype else None
