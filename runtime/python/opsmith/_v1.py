"""What generated Python calls. That code lives on in users' wheels, hence the version."""

from collections.abc import Callable
from os import PathLike
from typing import Any

from opsmith._frameworks import Export, announce
from opsmith._native import Library
from opsmith._results import named_tuple

__all__ = ["export", "load", "named_tuple"]


def load(name: str, path: str | PathLike[str] | None) -> Library:
    """Loads a built library. With no path, it is the standard one."""
    return Library(name, path)


def export(*pairs: tuple[Callable[..., Any], Any]) -> None:
    """Takes each function of a library with its builtin, and makes them known to the frameworks."""
    announce([Export(function, builtin.__self__, builtin) for function, builtin in pairs])
