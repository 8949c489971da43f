"""Fast custom tensor ops, with gradients, from a few lines of YAML."""

import atexit
import importlib
from typing import TYPE_CHECKING, Any

from opsmith import _native
from opsmith._native import SpecError, __version__, get_num_threads, set_num_threads, synchronize
from opsmith._vjp import vjp

if TYPE_CHECKING:
    from opsmith import jit as jit
    from opsmith import static as static
    from opsmith._load import load

__all__ = [
    "SpecError",
    "__version__",
    "get_num_threads",
    "load",
    "set_num_threads",
    "synchronize",
    "vjp",
]

# No later call will raise what the last CUDA kernels met, so Python prints it.
atexit.register(_native.raise_cuda_error)


def __getattr__(name: str) -> Any:
    # A package of built ops imports opsmith too, and has no use for the toolchain or the tracer.
    if name == "load":
        from opsmith._load import load

        return load
    if name in ("jit", "static"):
        return importlib.import_module(f"opsmith.{name}")
    raise AttributeError(f"module 'opsmith' has no attribute {name!r}")
