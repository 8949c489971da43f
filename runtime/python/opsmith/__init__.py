"""Fast custom tensor ops, with gradients, from a few lines of YAML."""

from typing import TYPE_CHECKING, Any

from opsmith._native import SpecError, __version__, get_num_threads, set_num_threads
from opsmith._vjp import vjp

if TYPE_CHECKING:
    from opsmith._load import load

__all__ = ["SpecError", "__version__", "get_num_threads", "load", "set_num_threads", "vjp"]


def __getattr__(name: str) -> Any:
    # A package of built ops imports opsmith too, and has no use for the toolchain.
    if name == "load":
        from opsmith._load import load

        return load
    raise AttributeError(f"module 'opsmith' has no attribute {name!r}")
