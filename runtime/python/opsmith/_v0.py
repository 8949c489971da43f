"""What generated Python calls. That code lives on in users' wheels, hence the version."""

from os import PathLike

from opsmith._native import Library
from opsmith._results import named_tuple

__all__ = ["load", "named_tuple"]


def load(name: str, path: str | PathLike[str] | None) -> Library:
    """Loads a built library. With no path, it is the standard one."""
    return Library(name, path)
